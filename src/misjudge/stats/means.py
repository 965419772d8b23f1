"""Rates and bounded means, where the observations of one cluster are not independent."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from misjudge.core.arrays import Floats
from misjudge.core.categorical import renumbered, unique
from misjudge.stats.estimate import (
    Estimate,
    Interval,
    proportion_interval,
    t_quantile,
    unseen_share,
    z_quantile,
)

Numbers = Sequence[float] | NDArray[Any]
# Each observation's cluster, by name or by code.
Clusters = Sequence[str] | Sequence[int] | NDArray[Any]


def cluster_codes(clusters: Clusters) -> NDArray[np.intp]:
    """Numbers the clusters from 0, in sorted order."""
    return renumbered(np.asarray(clusters))


def kish(weights: NDArray[Any]) -> float:
    """Kish's effective sample size: how many equal weights would give a mean as precise."""
    return float(weights.sum() ** 2 / (weights**2).sum())


def effective_clusters(codes: NDArray[np.intp]) -> float:
    """Kish's count: a few large clusters among many small ones are worth less than their number."""
    return kish(np.bincount(codes))


def rate(hits: Numbers, clusters: Clusters) -> Estimate:
    """A clustered rate. With one yes or no in each cluster, its interval is the binomial one."""
    values = np.asarray(hits, dtype=float)
    is_binary = bool(((values == 0) | (values == 1)).all())
    return _bounded(values, clusters, (0, 1), max_size=len(values) if is_binary else np.inf)


def mean(
    values: Numbers, clusters: Clusters, limits: Interval, repeats: NDArray[np.intp] | None = None
) -> Estimate:
    """The mean of values within `limits`, such as paired differences within (-1, 1).

    With `repeats`, each value is itself the mean of so many observations.
    """
    return _bounded(np.asarray(values, dtype=float), clusters, limits, np.inf, repeats)


def _bounded(
    values: Floats,
    clusters: Clusters,
    limits: Interval,
    max_size: float,
    repeats: NDArray[np.intp] | None = None,
) -> Estimate:
    """Treats the mean as a proportion of its range, at the size that would give its variance.

    Half a cluster is added at each end of the range, for the variance only. Without them, a
    sample that happens to show no spread would claim a certainty that it can't have.
    """
    floor, span = limits[0], limits[1] - limits[0]
    codes, totals = cluster_codes(clusters), values if repeats is None else values * repeats
    sizes = np.bincount(codes, repeats).astype(np.intp)
    sums = (np.bincount(codes, totals) - floor * sizes) / span
    n, independent = int(sizes.sum()), kish(sizes)
    share, typical = min(max(float(sums.sum() / n), 0), 1), n / independent
    # The clusters of one size are pooled, so that an interval costs nothing for each cluster.
    distinct, pool = unique(sizes)
    counts = np.bincount(pool)
    pool_means = np.bincount(pool, sums) / counts
    within = np.bincount(pool, (sums - pool_means[pool]) ** 2)
    # Residuals are too small by each cluster's leverage on the mean.
    leverage = np.minimum(distinct / n, 0.5)

    def bounds(alpha: float, growth: float) -> Interval:
        total = growth * n + typical
        centre = (growth * share * n + typical / 2) / total
        squares = within + counts * (pool_means - centre * distinct) ** 2
        spread = growth * (squares / (1 - leverage / growth)).sum()
        spread += typical**2 * (centre**2 + (1 - centre) ** 2) / 2
        size = centre * (1 - centre) * total**2 / spread
        size *= (z_quantile(alpha) / t_quantile(alpha, growth * independent)) ** 2
        size = min(max(size, growth * independent), growth * max_size)
        low, high = proportion_interval(share, float(size), alpha)
        unseen = unseen_share(growth * independent, alpha)
        low, high = min(low, share * (1 - unseen)), max(high, share + (1 - share) * unseen)
        return floor + span * low, floor + span * high

    return Estimate(float(totals.sum() / n), n, len(sizes), bounds)
