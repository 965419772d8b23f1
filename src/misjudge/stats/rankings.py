"""Measures how much a ranking of systems changes."""

from collections.abc import Sequence

import numpy as np
import scipy

from misjudge.core.arrays import Floats
from misjudge.stats.estimate import Estimate, Interval
from misjudge.stats.means import cluster_codes

_RESAMPLES = 400
FEWEST_SYSTEMS = 3


def ranking_tau(
    systems: Sequence[str], before: Sequence[float], after: Sequence[float], clusters: Sequence[str]
) -> Estimate | None:
    """Kendall's tau-b between the systems' mean scores before and after, resampled by cluster."""
    system, codes = cluster_codes(systems), cluster_codes(clusters)
    count, size = int(system.max()) + 1, int(codes.max()) + 1

    def tau(weights: Floats) -> float:
        totals = np.bincount(system, weights, count)
        seen = totals > 0
        # Rounded, so that equal means are a tie whatever the order of their sums.
        means = [
            (np.bincount(system, weights * np.asarray(scores), count)[seen] / totals[seen]).round(
                12
            )
            for scores in (before, after)
        ]
        return float(scipy.stats.kendalltau(*means).statistic) if seen.sum() > 1 else np.nan

    if count < FEWEST_SYSTEMS or np.isnan(value := tau(np.ones(len(codes)))):
        return None
    draws = np.random.default_rng(0).multinomial(size, np.full(size, 1 / size), _RESAMPLES)
    taus = np.array([value, *(tau(draw[codes].astype(float)) for draw in draws)])
    one_swap = 4 / (count * (count - 1))

    def bounds(alpha: float, growth: float) -> Interval:
        low, high = np.nanquantile(taus, [alpha / 2, 1 - alpha / 2])
        # Tau moves in steps, and no resample may have taken one.
        low, high = min(low, value - one_swap), max(high, value + one_swap)
        return max(float(low), -1.0), min(float(high), 1.0)

    return Estimate(value, len(codes), size, bounds)
