"""An interval for any smooth statistic of whole rows, by leaving clusters out."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from misjudge.core.arrays import Codes, Floats
from misjudge.stats.estimate import Estimate, Interval, t_quantile, unseen_share
from misjudge.stats.means import Clusters, cluster_codes, effective_clusters

# More groups than this cost time and add little.
_GROUPS = 100
_MIN_CLUSTERS = 3


def left_out_variance(statistic: Callable[[NDArray[np.bool_]], float], codes: Codes) -> float:
    """The jackknife variance, or 0 if it is undefined. `statistic` takes a mask of rows to keep."""
    groups = codes % _GROUPS
    left = np.array([statistic(groups != group) for group in np.flatnonzero(np.bincount(groups))])
    left = left[np.isfinite(left)]
    return float((len(left) - 1) * left.var()) if len(left) > 1 else 0.0


def left_out_variance_of_pairs(
    statistic: Callable[[Codes, Codes, Floats], float], x: Codes, y: Codes, codes: Codes
) -> float:
    """The same for a statistic of two columns of codes, and of how often each row counts.

    Equal rows of a group become one, so that a scale of few steps costs nothing for each row.
    """
    pairs = cluster_codes(x * (y.max() + 1) + y)
    merged = cluster_codes(pairs * _GROUPS + codes % _GROUPS)
    rows, counts = np.zeros(merged.max() + 1, np.intp), np.bincount(merged).astype(float)
    rows[merged] = np.arange(len(merged))
    x, y = x[rows], y[rows]
    return left_out_variance(lambda kept: statistic(x, y, counts * kept), codes[rows])


def jackknife(
    statistic: Callable[[Floats], float], rows: Floats, clusters: Clusters, limits: Interval
) -> Estimate | None:
    """The statistic with its interval. None if it is undefined, or the clusters are too few."""
    codes = cluster_codes(clusters)
    if codes.max(initial=0) + 1 < _MIN_CLUSTERS or math.isnan(value := statistic(rows)):
        return None
    independent = effective_clusters(codes)
    variance = left_out_variance(lambda kept: statistic(rows[kept]), codes)

    def bounds(alpha: float, growth: float) -> Interval:
        half = t_quantile(alpha, growth * independent) * math.sqrt(variance / growth)
        # A sample that happens to show no spread must not claim certainty.
        unseen = unseen_share(growth * independent, alpha)
        low, high = (value + unseen * (end - value) for end in limits)
        return max(min(value - half, low), limits[0]), min(max(value + half, high), limits[1])

    return Estimate(value, len(rows), int(codes.max()) + 1, bounds)
