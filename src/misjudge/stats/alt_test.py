"""The alternative annotator test (Calderon et al., arXiv:2501.10970), on arrays of votes."""

from dataclasses import dataclass, fields, replace
from functools import cached_property, reduce
from typing import Self

import numpy as np
from scipy import special

from misjudge.core.arrays import Codes, Floats, Mask
from misjudge.stats import means
from misjudge.stats.estimate import (
    ALPHA,
    Estimate,
    Interval,
    difference,
    proportion_interval,
    rescaled,
    t_quantile,
    z_quantile,
)

FEWEST_CASES = 30
# Rounding must not turn a draw between two scores into a win.
_DIGITS = 9


@dataclass(frozen=True)
class LeaveOneOut:
    """A row for each label of a case with several raters: that rater against the judge."""

    cases: Codes
    raters: Codes
    clusters: Codes
    # Scores, or the codes of classes. A missing verdict is NaN.
    labels: Floats
    verdicts: Floats
    # The other raters' mean score, or their commonest class, which is NaN if they are split.
    consensus: Floats
    # 1 if the rater is closer to the others, -1 if the judge is, 0 for a draw, NaN if missing.
    leads: Floats
    # Whether no verdict could be closer to the others than this label.
    is_best: Mask

    def __len__(self) -> int:
        return len(self.cases)

    def where(self, kept: Mask | Codes) -> Self:
        return replace(self, **{f.name: getattr(self, f.name)[kept] for f in fields(self)})

    def of_cases(self, cases: Codes) -> Self:
        """The rows are in the order of their cases, so a slice needs no pass over them all."""
        starts, ends = (np.searchsorted(self.cases, cases + step) for step in (0, 1))
        counts = ends - starts
        return self.where(np.repeat(ends - counts.cumsum(), counts) + np.arange(counts.sum()))

    @cached_property
    def is_missing(self) -> Mask:
        return np.isnan(self.verdicts)

    @cached_property
    def judged(self) -> Self:
        return self.where(~self.is_missing) if self.is_missing.any() else self

    @property
    def at_worst(self) -> Self:
        """The judge loses wherever it gave no verdict."""
        return replace(self, leads=np.where(self.is_missing, 1.0, self.leads))

    @property
    def at_best(self) -> Self:
        return replace(self, leads=np.where(self.is_missing, self.is_best - 1.0, self.leads))

    @cached_property
    def tested(self) -> Self:
        """The rows of the raters who have enough cases."""
        kept = np.bincount(self.raters)[self.raters] >= FEWEST_CASES
        return self if kept.all() else self.where(kept)


def leave_one_out(
    cases: Codes, raters: Codes, labels: Floats, verdicts: Floats, clusters: Codes, *, numeric: bool
) -> LeaveOneOut:
    """An entry for each label, sorted by case. A case has two raters or more, and each once."""
    compare = _on_scores if numeric else _on_classes
    consensus, own, judges, best = compare(cases, labels, verdicts)
    leads = np.where(np.isnan(verdicts), np.nan, np.sign(np.round(own - judges, _DIGITS)))
    is_best = np.round(own - best, _DIGITS) >= 0
    return LeaveOneOut(cases, raters, clusters, labels, verdicts, consensus, leads, is_best)


def _on_scores(cases: Codes, labels: Floats, verdicts: Floats) -> tuple[Floats, ...]:
    """The score with the smaller RMSE against the others is the one nearer to their mean."""
    others = (np.bincount(cases, labels)[cases] - labels) / (np.bincount(cases)[cases] - 1)
    return others, -abs(labels - others), -abs(verdicts - others), np.zeros(len(cases))


def _on_classes(cases: Codes, labels: Floats, verdicts: Floats) -> tuple[Floats, ...]:
    """Counts the other raters who agree, one class at a time to keep the memory small."""
    own, judges, best = np.zeros((3, len(cases)))
    consensus = np.full(len(cases), np.nan)
    for each in np.unique(labels):
        is_own = labels == each
        others = np.bincount(cases, is_own)[cases] - is_own
        own += others * is_own
        judges += others * (verdicts == each)
        consensus = np.select([others > best, others == best], [each, np.nan], consensus)
        best = np.maximum(best, others)
    return consensus, own, judges, best


class RaterTests:
    """For each rater with enough cases, the tests of their mean lead against the margin."""

    def __init__(self, rows: LeaveOneOut, epsilon: float) -> None:
        rows, self._epsilon = rows.tested, epsilon
        counts = np.bincount(rows.raters)
        self.raters = np.flatnonzero(counts)
        self.n, raters = counts[self.raters], np.cumsum(counts > 0)[rows.raters] - 1
        self.leads = np.bincount(raters, rows.leads) / self.n
        residuals = rows.leads - self.leads[raters]
        self._variances = np.bincount(raters, residuals**2) / (self.n - 1) / self.n
        # A cell is one rater's cases of one question.
        width = int(rows.clusters.max(initial=0)) + 1
        keys, cells = np.unique(raters * width + rows.clusters, return_inverse=True)
        owners, sizes = keys // width, np.bincount(cells)
        self._questions = self.n**2 / np.bincount(owners, sizes**2)
        leverage = np.minimum(sizes / self.n[owners], 0.5)
        spread = np.bincount(owners, np.bincount(cells, residuals) ** 2 / (1 - leverage))
        self._clustered = np.maximum(spread / self.n**2, self._variances)

    @cached_property
    def p_values(self) -> Floats:
        """Of the published t-test, which takes the cases as independent."""
        return _t_test(self.leads - self._epsilon, self._variances, self.n)

    @cached_property
    def is_won(self) -> Mask:
        return benjamini_yekutieli(self.p_values, ALPHA)

    @property
    def winning_rate(self) -> float:
        return float(self.is_won.mean())

    def shown(self, side: int, alpha: float = ALPHA, growth: float = 1.0) -> Mask:
        """By question: the raters whose lead is surely below (-1) or above (1) the margin."""
        questions, gaps = growth * self._questions, side * (self._epsilon - self.leads)
        p_values = _t_test(gaps, self._clustered / growth, questions)
        # A sample with no spread may have missed the few questions that go the other way.
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = (1 + side * self._epsilon) / (1 + side * self.leads)
        unseen = np.fmin(ratios, 1) ** questions
        return benjamini_yekutieli(np.maximum(p_values, unseen), alpha)


def _t_test(gaps: Floats, variances: Floats, n: Floats | Codes) -> Floats:
    """One-sided, that the gap is below zero. With no variance its sign decides."""
    with np.errstate(divide="ignore", invalid="ignore"):
        t = np.round(gaps, 12) / np.sqrt(variances)
    return np.where(np.isnan(t), 1.0, special.stdtr(np.maximum(n - 1, 1), t))


def benjamini_yekutieli(p_values: Floats, alpha: float) -> Mask:
    """Which hypotheses are rejected, at this false discovery rate under any dependence."""
    ordered, ranks = np.sort(p_values), np.arange(1, len(p_values) + 1)
    within = ordered <= alpha * ranks / (len(ranks) * (1 / ranks).sum())
    return p_values <= float(ordered[within].max(initial=-1.0))


def winning_rate(tests: RaterTests, worst: RaterTests, best: RaterTests) -> Estimate:
    """The published figure. Its interval runs from the share of raters that the judge surely beats
    to the share that don't surely beat it, whatever its missing verdicts would have been.
    """
    count = len(tests.raters)

    def bounds(alpha: float, growth: float) -> Interval:
        low = float(worst.shown(-1, alpha, growth).mean())
        high = 1 - float(best.shown(1, alpha / 2, growth).mean())
        if high - low > 1e-9:
            return low, high
        # Every rater is settled. Less than half a rater keeps it open, and crosses no tolerance
        # that a share of these raters can have.
        step = 0.5 / (count + 1)
        return (low - step, 1.0) if low == 1 else (low, low + step)

    return Estimate(tests.winning_rate, count, count, bounds)


def advantage_probability(rows: LeaveOneOut) -> Estimate:
    """The judge's share of wins and draws, averaged over the raters."""
    return _mean_over_raters(rows.leads <= 0, rows)


def advantage_gap(one: LeaveOneOut, other: LeaveOneOut) -> Estimate:
    """One judge's advantage probability minus another's, on the same rows."""
    gaps = (one.leads <= 0).astype(float) - (other.leads <= 0)
    return rescaled(_mean_over_raters((gaps + 1) / 2, one), -1, 2)


def _mean_over_raters(shares: Floats | Mask, rows: LeaveOneOut) -> Estimate:
    """A proportion, at the size that gives its variance by question. The raters are fixed."""
    counts = np.bincount(rows.raters)
    weights = 1 / counts[rows.raters] / np.count_nonzero(counts)
    sizes, sums = (np.bincount(rows.clusters, each) for each in (weights, weights * shares))
    value, questions = min(float(sums.sum()), 1.0), means.kish(sizes)
    # As in `means`, half a question is added at each end, for the variance only.
    centre = (value * questions + 0.5) / (questions + 1)
    spread = ((sums - centre * sizes) ** 2 / (1 - np.minimum(sizes, 0.5))).sum()
    spread += (centre**2 + (1 - centre) ** 2) / 2 / questions**2
    size = centre * (1 - centre) / spread

    def bounds(alpha: float, growth: float) -> Interval:
        shrunk = size * (z_quantile(alpha) / t_quantile(alpha, growth * questions)) ** 2
        return proportion_interval(value, growth * max(float(shrunk), questions), alpha)

    return Estimate(value, count_cases(rows), int(np.count_nonzero(sizes)), bounds)


def count_cases(rows: LeaveOneOut) -> int:
    return int(np.count_nonzero(np.bincount(rows.cases)))


def mean_lead(rows: LeaveOneOut) -> Estimate:
    return means.mean(rows.leads, rows.clusters, (-1, 1))


def balanced_lead(rows: LeaveOneOut, classes: Codes) -> Estimate | None:
    """The raters' mean lead, with equal weight on each class that the other raters chose."""
    parts = (rows.where(rows.consensus == each) for each in classes)
    leads = [mean_lead(part) for part in parts if len(part)]
    if not leads:
        return None
    total = reduce(lambda one, other: difference(one, rescaled(other, 0, -1)), leads)
    return _on(rows, rescaled(total, 0, 1 / len(leads)))


def correlation_lead(rows: LeaveOneOut) -> Estimate | None:
    """The raters' correlation with the other raters' mean, minus the judge's.

    Its interval is the delta method's by question, and allows for one question that was not seen.
    """
    columns = rows.consensus, rows.labels, rows.verdicts
    if not len(rows) or not all(round(np.ptp(each), _DIGITS) for each in columns):
        return None
    others, *both = ((each - each.mean()) / each.std() for each in columns)
    raters, judge = (float(np.mean(each * others)) for each in both)
    one, other = (
        each * others - r * (each**2 + others**2) / 2
        for each, r in zip(both, (raters, judge), strict=True)
    )
    value, questions = raters - judge, means.kish(np.bincount(rows.clusters))
    spread = (np.bincount(rows.clusters, one - other) ** 2).sum() / len(rows) ** 2
    variance = spread * questions / max(questions - 1, 1)

    def bounds(alpha: float, growth: float) -> Interval:
        size = growth * questions
        half = t_quantile(alpha, size) * float(np.sqrt(variance / growth + 4 / size**2))
        return max(value - half, -2.0), min(value + half, 2.0)

    return _on(rows, Estimate(value, 0, 0, bounds))


def _on(rows: LeaveOneOut, estimate: Estimate) -> Estimate:
    questions = int(np.count_nonzero(np.bincount(rows.clusters)))
    return replace(estimate, n=count_cases(rows), clusters=questions)
