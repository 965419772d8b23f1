"""How scores spread over their scale. Each function gives NaN where its figure is undefined."""

import math

import numpy as np

from misjudge.core.arrays import Floats


def same_value_rate(values: Floats) -> float:
    """The chance that two different observations are equal."""
    counts, n = np.unique(values, return_counts=True)[1], len(values)
    return float((counts * (counts - 1)).sum() / (n * (n - 1))) if n > 1 else math.nan


def mean_distance(values: Floats) -> float:
    """Gini's mean difference: the mean distance between two different observations."""
    n = len(values)
    weights = 2 * np.arange(n) - (n - 1)
    return float(2 * (weights @ np.sort(values)) / (n * (n - 1))) if n > 1 else math.nan


def interval_alpha(units: Floats) -> float:
    """Krippendorff's alpha. A row is a unit, and NaN is a missing value."""
    counts = (~np.isnan(units)).sum(axis=1)
    units, counts = units[counts > 1], counts[counts > 1]
    values = units[~np.isnan(units)]
    if len(values) < 2 or np.ptp(values) == 0:
        return math.nan
    within = (counts * np.nanvar(units, axis=1, ddof=1)).sum() / len(values)
    return float(1 - within / values.var(ddof=1))
