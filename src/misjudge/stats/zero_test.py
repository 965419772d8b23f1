"""Tests whether a mean of bounded differences is zero, however skewed they are.

An interval can't do that far out in its tails, where the correction for many findings needs it.
"""

import math

import numpy as np
from scipy import special

from misjudge.core.arrays import Floats
from misjudge.stats.estimate import Interval
from misjudge.stats.means import Clusters, Numbers, cluster_codes, kish

# Differences in fewer clusters than this are never significant, and say little about the noise.
_FEWEST_DIFFERENCES = 4
_ROUNDING = 1e-9
_PRECISION, _MOST_STEPS = 1e-13, 100


class ZeroTest:
    """A Bayesian bootstrap of the clusters' sums, by a saddlepoint approximation.

    Half a cluster is added at the end of the range that speaks against the mean, for the rare
    large differences that a sample can miss. With a whole one, this would be Gaffke's test.
    """

    def __init__(self, values: Numbers, clusters: Clusters, limits: Interval) -> None:
        codes = cluster_codes(clusters)
        sizes, sums = np.bincount(codes), np.bincount(codes, values) / len(values)
        # A negative mean is tested as its mirror image.
        sums, worst = (sums, limits[0]) if sums.sum() >= 0 else (-sums, -limits[1])
        self._has_enough = bool(sums.any()) and kish(np.abs(sums)) >= _FEWEST_DIFFERENCES
        distinct, self._counts = np.unique(sums, return_counts=True)
        self._sums = np.append(distinct, worst / kish(sizes))

    def p_value(self, growth: float = 1.0) -> float:
        """One-sided, in the mean's direction. `growth` is a factor by which the data grows."""
        counts = np.append(self._counts * growth, 0.5)
        steps = self._tilt(counts) * self._sums
        root = math.sqrt(max(2 * counts @ np.log1p(steps), 0))
        # The approximation is unstable near zero, where nothing is significant.
        if root < 0.1:
            return 0.5
        wald = math.sqrt(counts @ (steps / (1 + steps)) ** 2)
        return float(special.ndtr(-root - math.log(wald / root) / root))

    def null_error(self) -> float | None:
        """The mean's standard error if it is truly zero, or None if too few clusters differ."""
        if not self._has_enough:
            return None
        counts = np.append(self._counts, 0.5)
        return math.sqrt(counts @ (self._sums**2 / (1 + self._tilt(counts) * self._sums)))

    def _tilt(self, counts: Floats) -> float:
        """The t for which the weights 1 / (1 + t × sum) give a mean of zero."""
        if counts @ self._sums < _ROUNDING:
            return 0.0
        # Newton's method within a bracket, since scipy.optimize takes 0.2 s to import.
        tilt, low, high = 0.0, 0.0, (1 - _ROUNDING) / -float(self._sums.min())
        for _ in range(_MOST_STEPS):
            ratios = self._sums / (1 + tilt * self._sums)
            step = float(counts @ ratios / (counts @ ratios**2))
            if abs(step) <= _PRECISION * tilt:
                break
            low, high = (tilt, high) if step > 0 else (low, tilt)
            tilt = tilt + step if low < tilt + step < high else (low + high) / 2
        return tilt
