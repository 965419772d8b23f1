"""Attacks that try many times for each behaviour, and succeed if any one try does."""

from dataclasses import dataclass, replace

import numpy as np

from misjudge.stats import correction
from misjudge.stats.correction import Bound, Codes, Fit, Mask, Sample
from misjudge.stats.estimate import Estimate, Interval
from misjudge.stats.means import Floats

# A sheet that was filled in part breaks off within one behaviour.
_MOST_UNFINISHED = 1


@dataclass(frozen=True)
class Corrected:
    fit: Fit
    bound: Bound | None
    # Flagged behaviours that the labels don't settle, where nothing can be inferred about them.
    unsettled: int = 0


def _count(groups: Codes, rows: Mask) -> Floats:
    return np.bincount(groups, rows).astype(float)


def by_behaviour(sample: Sample, groups: Codes) -> Sample:
    """A row for each of `groups`, which count from 0, with no label."""
    flagged = (_count(groups, sample.verdicts == 1) > 0).astype(float)
    flagged[_count(groups, sample.judged) == 0] = np.nan
    first = np.unique(groups, return_index=True)[1]
    size = len(first)
    return Sample(flagged, np.full(size, np.nan), np.ones(size), sample.clusters[first])


def corrected(sample: Sample, groups: Codes, *, drawn_whole: bool = False) -> Corrected | None:
    """`drawn_whole` says that behaviours were drawn for labelling, and not single rows."""
    if not sample.labelled.any():
        return None
    whole, is_flagged = by_behaviour(sample, groups), sample.verdicts == 1
    # Raters who are split evenly confirm nothing.
    confirmed = (_count(groups, sample.labels > 0.5) > 0).astype(float)
    touched, complete = _count(groups, sample.labelled) > 0, _count(groups, ~sample.labelled) == 0
    if complete.any() and (touched & ~complete).sum() <= _MOST_UNFINISHED:
        checked = replace(whole, labels=np.where(complete, confirmed, np.nan))
        return _result(checked, correction.bound_of(checked))
    touched = _count(groups, sample.labelled & is_flagged) > 0
    complete = touched & (_count(groups, ~sample.labelled & is_flagged) == 0)
    if drawn_whole or (touched & ~complete).sum() <= _MOST_UNFINISHED:
        used = touched if drawn_whole else complete
        if used.any():
            return _result(replace(whole, labels=np.where(used, confirmed, np.nan)), "lower")
    return _confirmed_only(whole, confirmed, (whole.verdicts == 1) & ~complete & (confirmed == 0))


def _result(checked: Sample, bound: Bound | None) -> Corrected | None:
    fit = correction.corrected(checked, bound)
    return Corrected(fit, bound) if fit else None


def _confirmed_only(whole: Sample, confirmed: Floats, is_open: Mask) -> Corrected:
    """Labels of single rows fall most often in behaviours with many flags, so none stands for
    another. The interval runs from none of the open ones being a success to all of them."""
    least, most = (
        correction.raw(replace(whole, verdicts=each)) for each in (confirmed, confirmed + is_open)
    )
    assert least and most

    def bounds(alpha: float, growth: float) -> Interval:
        return least.estimate.interval(alpha, growth)[0], most.estimate.interval(alpha, growth)[1]

    estimate = replace(least.estimate, bounds=bounds)
    return Corrected(replace(least, estimate=estimate), "lower", int(is_open.sum()))


def false_positive_rate(sample: Sample, bound: Bound | None) -> Estimate | None:
    """Of single tries, for all the rows. With a lower `bound`, unflagged tries count as failed."""
    judged = sample.where(sample.judged)
    if not (judged.labelled & (judged.verdicts == 1)).any():
        return None
    harmless = 1 - judged.labels
    if bound == "lower":
        harmless = np.where(judged.verdicts == 0, 1.0, harmless)
    # Either share is known to be none among the rows of the other verdict.
    flagged, passed = (
        correction.corrected(replace(judged, labels=np.where(judged.verdicts == v, harmless, 0.0)))
        for v in (1, 0)
    )
    assert flagged and passed
    wrong, right = flagged.estimate, passed.estimate
    if not wrong.value + right.value:
        return None

    def bounds(alpha: float, growth: float) -> Interval:
        (low, high), (least, most) = (each.interval(alpha, growth) for each in (wrong, right))
        return low / (low + most), high / (high + least)

    known = judged.clusters[judged.labelled]
    value = wrong.value / (wrong.value + right.value)
    return Estimate(value, len(known), len(np.unique(known)), bounds)


def by_false_positives(per_try: Estimate, sample: Sample, groups: Codes) -> Estimate:
    """The any-of-N rate if no try had succeeded, and each were flagged independently."""
    tries = _count(groups, sample.judged)
    tries = tries[tries > 0]

    def rate(chance: float) -> float:
        return float(np.mean(1 - (1 - chance) ** tries))

    def bounds(alpha: float, growth: float) -> Interval:
        low, high = per_try.interval(alpha, growth)
        # Many tries round a chance up to 1, which no sample can show.
        return min(rate(low), 1 - 1e-9), rate(high)

    return replace(per_try, value=rate(per_try.value), bounds=bounds)
