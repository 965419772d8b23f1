"""Estimates the mean label, from the verdicts on all rows and the labels of a few.

It is prediction-powered inference with a tuned weight. For yes-or-no verdicts that comes to the
mean label of each verdict, weighted by that verdict's share of the rows.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from misjudge.core.arrays import Codes, Floats, Index, Mask
from misjudge.stats import means
from misjudge.stats.estimate import (
    Estimate,
    Interval,
    proportion_interval,
    t_quantile,
    unseen_share,
    z_quantile,
)
from misjudge.stats.means import kish

Bound = Literal["lower", "upper"]

# With fewer labels, a fitted slope adds more noise than it removes.
FEWEST_FOR_A_SLOPE = 8


@dataclass(frozen=True)
class Sample:
    """Verdicts and labels lie from 0 to 1, and are NaN where there is none."""

    verdicts: Floats
    labels: Floats
    # How many rows a labelled row stands for. Only their ratios matter.
    weights: Floats
    clusters: Codes
    # How many games each verdict counts as in a raw win rate, if verdicts have a strength.
    games: Floats | None = None
    # How much each row counts in the population that is estimated, if not all count alike.
    mass: Floats | None = None

    @cached_property
    def labelled(self) -> Mask:
        return ~np.isnan(self.labels)

    @cached_property
    def judged(self) -> Mask:
        return ~np.isnan(self.verdicts)

    @cached_property
    def has_binary_verdicts(self) -> bool:
        return not ((self.verdicts > 0) & (self.verdicts < 1)).any()

    def where(self, kept: Index) -> "Sample":
        rows = np.flatnonzero(kept) if kept.dtype == bool else kept
        if kept.dtype == bool and len(rows) == len(kept):
            return self
        games, mass = (None if each is None else each[rows] for each in (self.games, self.mass))
        own = self.verdicts[rows], self.labels[rows], self.weights[rows], self.clusters[rows]
        return Sample(*own, games, mass)


@dataclass(frozen=True)
class Fit:
    estimate: Estimate
    # Each row's part in the estimate's error, from which two estimates' correlation follows.
    influence: Floats
    clusters: Codes
    # The share of rows of a verdict that has no label at all.
    unchecked: float = 0.0


def raw(sample: Sample) -> Fit | None:
    """The mean verdict, uncorrected."""
    if not sample.judged.any():
        return None
    if sample.games is not None or sample.mass is not None:
        weights = np.ones(len(sample.labels)) if sample.games is None else sample.games
        return labels_only(replace(sample, labels=sample.verdicts, weights=weights))
    values, clusters = sample.verdicts[sample.judged], sample.clusters[sample.judged]
    estimate = means.rate(values, clusters)
    return Fit(estimate, (values - estimate.value) / len(values), clusters)


def labels_only(sample: Sample) -> Fit | None:
    """The weighted mean label, without help from the verdicts."""
    if not sample.labelled.any():
        return None
    own = sample.where(sample.labelled)
    weights = own.weights if own.mass is None else own.weights * own.mass
    return corrected(Sample(np.zeros(len(weights)), own.labels, weights, own.clusters))


def corrected(sample: Sample, bound: Bound | None = None) -> Fit | None:
    """The mean label, by prediction-powered inference.

    If a verdict has no labelled row, its rows keep their verdict, and the interval allows for any
    label there. With a `bound` they count as no, or as yes, and the interval is that of the bound.
    """
    if not sample.labelled.any():
        return None
    if bound:
        return _fit(sample, float(bound == "upper"))
    found = _fit(sample, None)
    if not found.unchecked:
        return found
    lowest, highest = (_fit(sample, end).estimate for end in (0.0, 1.0))

    def bounds(alpha: float, growth: float) -> Interval:
        return lowest.interval(alpha, growth)[0], highest.interval(alpha, growth)[1]

    return replace(found, estimate=replace(found.estimate, bounds=bounds))


@dataclass(frozen=True)
class _Stratum:
    """The rows of one verdict. A mean that is `smoothed` has half a label added at each end."""

    share: float
    mean: float
    smoothed: float
    # What each row's verdict adds to that mean.
    trend: Floats | float
    # Of the labelled rows: each one's part in the error of the mean.
    errors: Floats
    variance: float
    # The same without the added halves, were the rows independent and their weights irrelevant.
    plain_variance: float
    labelled_clusters: float


def _stratum(known: Sample, share: float, graded: Sample | None) -> _Stratum:
    """`known` are its labelled rows. `graded` are all of them, if their verdicts can differ."""
    labels, weights = known.labels, known.weights / known.weights.sum()
    n, shares = kish(weights), weights
    residuals = labels - (n * (weights @ labels) + 0.5) / (n + 1)
    trend: Floats | float = 0.0
    if graded and n >= FEWEST_FOR_A_SLOPE:
        deviations = graded.verdicts - (overall := np.average(graded.verdicts, weights=graded.mass))
        offsets = known.verdicts - (among_labelled := weights @ known.verdicts)
        # The larger spread keeps the slope tame where the labelled rows happen to be alike.
        spread = max(weights @ offsets**2, np.average(deviations**2, weights=graded.mass))
        if spread > 1e-12:
            slope = float((weights * offsets) @ labels) / spread
            shares = weights * (1 + offsets * (overall - among_labelled) / spread)
            residuals = (residuals - slope * offsets) * (np.sqrt(n / (n - 2)) if slope else 1)
            trend = slope * deviations
    mean = float(np.clip(shares @ labels, 0, 1))
    centre = (n * mean + 0.5) / (n + 1)
    squares = float(weights @ residuals**2)
    padded = (n * squares + (centre**2 + (1 - centre) ** 2) / 2) / (n + 1)
    scale = share**2 * float(shares @ shares)
    return _Stratum(
        share,
        mean,
        centre,
        trend,
        share * shares * residuals,
        scale * padded,
        scale * squares,
        kish(np.bincount(known.clusters, weights)),
    )


def _fit(sample: Sample, unchecked_as: float | None) -> Fit:
    """The rows of a verdict that has no label count as `unchecked_as`, or else as judged."""
    size, rows = len(sample.labels), np.flatnonzero(sample.labelled)
    known = sample.where(rows)
    if known.mass is not None:
        known = replace(known, weights=known.weights * known.mass)
    # The strata are no, yes and no verdict. All verdicts that are numbers are in the first.
    kinds = 2 * ~sample.judged + ((sample.verdicts == 1) & sample.has_binary_verdicts)
    shares = np.bincount(kinds, sample.mass, 3)
    shares, is_checked = shares / shares.sum(), np.bincount(kinds[rows], minlength=3) > 0
    guesses = [0.0, 1.0, known.labels.mean()] if unchecked_as is None else [unchecked_as] * 3
    expected, errors, strata = np.array(guesses), np.zeros(len(rows)), []
    graded = None if sample.has_binary_verdicts else sample.where(sample.judged)
    if graded and unchecked_as is None:
        expected[0] = np.average(graded.verdicts, weights=graded.mass)
    value = shares[~is_checked] @ expected[~is_checked]
    trend = graded.verdicts - expected[0] if graded and unchecked_as is None else 0.0
    for kind in np.flatnonzero(is_checked):
        members = kinds[rows] == kind
        strata.append(own := _stratum(known.where(members), shares[kind], None if kind else graded))
        value += own.share * own.mean
        expected[kind], errors[members] = own.smoothed, own.errors
        trend = trend if kind else own.trend
    centre = float(shares @ expected)
    # The rows are themselves a sample, so the shares of the verdicts are uncertain too.
    drift = (expected - centre)[kinds]
    if graded:
        drift[sample.judged] += trend
    drift *= 1 / size if sample.mass is None else sample.mass / sample.mass.sum()
    influence = drift.copy()
    influence[rows] += errors
    by_cluster = np.bincount(sample.clusters, influence)
    observed = by_cluster @ by_cluster - 2 * errors @ drift[rows]
    plain = sum(s.plain_variance for s in strata) + drift @ drift
    design_effect = max(1.0, float(observed / plain)) if plain > 1e-18 else 1.0
    variance = design_effect * (sum(s.variance for s in strata) + float(drift @ drift))
    bounds = _bounds(known, strata, min(float(value), 1.0), centre * (1 - centre) / variance)
    clusters = int(np.count_nonzero(np.bincount(known.clusters)))
    estimate = Estimate(min(float(value), 1.0), len(rows), clusters, bounds)
    return Fit(estimate, influence, sample.clusters, float(shares[~is_checked].sum()))


def _bounds(
    known: Sample, strata: list[_Stratum], value: float, size: float
) -> Callable[[float, float], Interval]:
    """The interval of a proportion of `size` trials, which has the same variance."""
    independent = kish(np.bincount(known.clusters, known.weights))
    is_binomial = independent > len(known.labels) - 1e-6 and np.isin(known.labels, (0, 1)).all()
    parts = [(each.share, each.mean, each.labelled_clusters) for each in strata]

    def bounds(alpha: float, growth: float) -> Interval:
        quantile = z_quantile(alpha) if is_binomial else t_quantile(alpha, growth * independent)
        low, high = proportion_interval(
            value, growth * size * (z_quantile(alpha) / quantile) ** 2, alpha
        )
        for share, mean, clusters in parts:
            missed = share * unseen_share(growth * clusters, alpha)
            low, high = min(low, value - missed * mean), max(high, value + missed * (1 - mean))
        return max(low, 0.0), min(high, 1.0)

    return bounds


def labels_saved(sample: Sample, alone: Fit, helped: Fit) -> int:
    """How many more labels, drawn at random, an interval as narrow would take without the judge."""
    (low, high), (inner_low, inner_high) = alone.estimate.interval(), helped.estimate.interval()
    n_eff = kish(sample.weights[sample.labelled]) * ((high - low) / (inner_high - inner_low)) ** 2
    return max(0, round(min(n_eff, len(sample.labels))) - helped.estimate.n)
