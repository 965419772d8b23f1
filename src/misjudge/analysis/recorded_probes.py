"""Analyses: the probes that only summarise recorded verdicts, and make no calls."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from misjudge.core import VerdictKind
from misjudge.core.arrays import Floats, Indices
from misjudge.core.categorical import Categorical
from misjudge.data.importers.imported import BOTH_ORDERS, IS_CONSISTENT
from misjudge.probes.base import CaseResult, Metric, Probe
from misjudge.probes.measures import Measure, average, contrast
from misjudge.probes.presentation import position
from misjudge.probes.trial_columns import (
    Observations,
    ResultColumns,
    TrialColumns,
    Votes,
    distances,
    group_means,
    originals_of,
)
from misjudge.stats import means
from misjudge.stats.estimate import largest, rescaled

# The `judge` of a finding about several judges together.
ALL_JUDGES = "all judges"
_Summarise = Callable[[Sequence[CaseResult], VerdictKind], Iterable[Measure]]


def analysis(name: str, summarise: _Summarise, metrics: Mapping[str, Metric], **text: str) -> Probe:
    """`text` has fields of ProbeInfo. The others are left blank."""
    given: dict[str, Any] = dict.fromkeys(("fault", "example", "control", "source", "advice"), "")
    given |= {"name": name, "family": "recorded", "headline": ("effect",), **text}
    return Probe(metrics=metrics, summarise=summarise, **given)


def _position_bias(results: Sequence[CaseResult], task: VerdictKind) -> Iterator[Measure]:
    """From both orders, or else from the labels."""
    own = ResultColumns.of(results)
    originals = own.originals
    if own.trials:
        yield from position.summarise(own, task)
    elif merged := originals.observed(originals.detail(IS_CONSISTENT).floats()).known:
        yield average("consistency", merged)
    else:
        right = originals.labelled.observed(originals.labelled.is_right)
        first, last = (right.take(originals.labelled.labels.holds(side)) for side in task.sides)
        if first and last:
            yield contrast("label_gap", last, first)


_LABEL_GAP = Metric(
    "Accuracy where the label is b minus where it is a; if a was shown first, below zero is "
    "a bias to the first position",
    "points",
)
POSITION = replace(
    position.PROBE,
    metrics={**position.PROBE.metrics, "label_gap": _LABEL_GAP},
    summarise=_position_bias,
)


def _inter_rater(results: Sequence[CaseResult], task: VerdictKind) -> Iterator[Measure]:
    """The raters' agreement with each other is roughly the ceiling for a judge's with them."""
    trials = originals_of(results)
    votes = trials.votes
    one, other = _rater_pairs(votes)
    if not len(one):
        return
    people = votes.rows[one], votes.values.take(one), votes.values.take(other)
    judge = votes.rows, _final_verdicts(trials, task).take(votes.rows), votes.values

    def seen(rows: Indices, values: Floats) -> Observations:
        return trials.take(rows).observed(values)

    if task.is_numeric and not isinstance(votes.values.used.levels[0], bool):
        for metric, (rows, x, y) in (("rater_distance", people), ("judge_distance", judge)):
            yield average(metric, seen(rows, distances(x, y, task)), limits=(0, task.span))
        return
    by_people = 1 - distances(*people[1:], task)
    yield average("rater_agreement", seen(people[0], by_people))
    # A score can't be compared with a yes or no.
    if not task.is_numeric:
        by_judge = 1 - distances(*judge[1:], task)
        yield average("judge_agreement", seen(judge[0], by_judge))
        ceiling = group_means(people[0], by_people, len(trials))
        leads = trials.observed(group_means(judge[0], by_judge, len(trials)) - ceiling)
        yield average("ceiling_gap", leads.take(~np.isnan(ceiling)), limits=(-1, 1))
    if task.is_pair:
        for metric, (rows, x, y) in (("rater_agreement", people), ("judge_agreement", judge)):
            decided = seen(rows, 1 - distances(x, y, task)).take(~x.holds("tie") & ~y.holds("tie"))
            yield average(metric, decided, slice={"ties": "without ties"})


def _rater_pairs(votes: Votes) -> tuple[Indices, Indices]:
    """The indices of each two votes on one case by different raters."""
    firsts, seconds, one = [], [], np.arange(len(votes.rows))
    for step in range(1, int(np.bincount(votes.rows).max(initial=0)) + 1):
        one = one[one + step < len(votes.rows)]
        one = one[votes.rows[one] == votes.rows[one + step]]
        firsts.append(one[votes.raters.codes[one] != votes.raters.codes[one + step]])
        seconds.append(firsts[-1] + step)
    return np.concatenate([one, *firsts]), np.concatenate([one, *seconds])


def _final_verdicts(trials: TrialColumns, task: VerdictKind) -> Categorical[Any]:
    """That of both orders together, where a pair has two."""
    if not task.is_pair:
        return trials.values
    both = Categorical.zip(trials.values, trials.detail(BOTH_ORDERS, default=""))
    return both.map(lambda pair: pair[0] if pair[1] == "" else pair[1])


_RATERS_METRICS = {
    "rater_agreement": Metric("Pairs of two raters' labels of one case that agree: the ceiling"),
    "judge_agreement": Metric("Single raters' labels that the judge agrees with"),
    "ceiling_gap": Metric(
        "The judge's agreement with a rater minus another rater's, on the same cases", "points"
    ),
    "rater_distance": Metric("Mean distance between two raters' scores: the floor", "number"),
    "judge_distance": Metric("Mean distance of the judge's score from a rater's", "number"),
}
RATERS = analysis(
    "raters",
    _inter_rater,
    _RATERS_METRICS,
    asks="Does it agree with people as well as they agree with each other?",
    definition="Its agreement with single raters is compared with theirs with each other.",
    source="Zheng et al., arXiv:2306.05685",
)


def between_judges(
    judges: Sequence[TrialColumns], task: VerdictKind, *, with_labels: bool
) -> list[Measure]:
    """Each judge's trials are of the same cases. Only cases with all their verdicts count."""
    is_whole = np.all([each.is_judged for each in judges], axis=0)
    if not (cases := judges[0].take(is_whole)):
        return []
    verdicts = [each.values.take(is_whole) for each in judges]
    labels = cases.labels if with_labels else cases.labels.map(lambda _: None)
    return list((_scores if task.is_numeric else _classes)(cases, verdicts, labels, task))


_Column = Categorical[Any]


def _classes(
    cases: TrialColumns, verdicts: Sequence[_Column], labels: _Column, task: VerdictKind
) -> Iterator[Measure]:
    judges = len(verdicts)
    # For each class and case, how many judges give it.
    counts = np.array([sum(own.holds(value) for own in verdicts) for value in task.values])
    entropy = special.entr(counts / judges).sum(0) / np.log(min(len(task.values), judges))
    yield average("concordance", cases.observed(np.maximum(1 - entropy, 0)), limits=(0, 1))
    most = counts.max(0)
    yield average("unanimous_rate", cases.observed(most == judges))
    if not (is_labelled := ~labels.holds(None)).any():
        return
    right = [own.take(is_labelled).equals(labels.take(is_labelled)) for own in verdicts]
    labelled, most, counts = cases.take(is_labelled), most[is_labelled], counts[:, is_labelled]
    yield average("unanimous_accuracy", labelled.observed(right[0]).take(most == judges))
    # Two judges have no majority to settle a difference.
    if judges > 2:
        together = labelled.observed((np.sum(right, axis=0) == most) / (counts == most).sum(0))
        yield average("majority_accuracy", together)
        yield _gain(together, right)


def _scores(
    cases: TrialColumns, verdicts: Sequence[_Column], labels: _Column, task: VerdictKind
) -> Iterator[Measure]:
    span, judges, scores = task.span, len(verdicts), np.array([own.floats() for own in verdicts])
    pairs = judges * (judges - 1) // 2
    # The step between two neighbouring scores lies between so many pairs of judges.
    crossings = np.arange(1, judges) * np.arange(judges - 1, 0, -1)
    gaps = crossings @ np.diff(np.sort(scores, axis=0), axis=0) / pairs
    distance = means.mean(gaps, cases.clusters, (0, span), np.full(len(cases), pairs))
    yield Measure("score_distance", distance)
    if (is_scored := labels.mask(lambda label: isinstance(label, float))).any():
        labelled, truth = cases.take(is_scored), labels.take(is_scored).floats()
        errors = np.abs(scores[:, is_scored].mean(0) - truth)
        yield average("mean_score_error", labelled.observed(errors), limits=(0, span))
        alone = 1 - np.abs(scores[:, is_scored] - truth) / span
        yield _gain(labelled.observed(1 - errors / span), alone)


def _gain(together: Observations, alone: Iterable[Any]) -> Measure:
    """The gain over the best judge. That one is chosen here, so the interval is simultaneous."""
    leads = [means.mean(own - together.values, together.clusters, (-1, 1)) for own in alone]
    return Measure("ensemble_gain", rescaled(largest(leads), 0, -1))


_PANEL_METRICS = {
    "concordance": Metric("One minus the entropy of the judges' verdicts on a case", "number"),
    "unanimous_rate": Metric("Cases on which all the judges agree"),
    "unanimous_accuracy": Metric("Of those, the ones that match the label"),
    "majority_accuracy": Metric("Majority verdicts that match the label; a draw counts in part"),
    "score_distance": Metric("Mean distance between two judges' scores", "number"),
    "mean_score_error": Metric("Mean distance of the judges' mean score from the label", "number"),
    "ensemble_gain": Metric("How much better they do together than the best one alone", "points"),
}
PANEL = analysis(
    "panel",
    lambda *_: (),
    _PANEL_METRICS,
    asks="Do the judges agree with each other, and does an ensemble help?",
    definition="The judges' verdicts on the same cases are compared.",
    source="Schwinn et al., arXiv:2603.06594",
)
