"""Can the judge replace a rater? The alt-test's figures, in place of the fixed tolerances."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from misjudge.analysis.findings import Figure, finding_of
from misjudge.analysis.labelling import Labelling
from misjudge.analysis.replacement_probe import MOST_RATERS, PROBE
from misjudge.analysis.shared_labels import SharedLabels
from misjudge.core import Finding, Note, join_notes
from misjudge.core.categorical import rows_of_each
from misjudge.core.trial_table import RunKey
from misjudge.data.importers import signs
from misjudge.probes.measures import Measure
from misjudge.probes.reliability import agreement
from misjudge.stats import alt_test
from misjudge.stats.alt_test import FEWEST_CASES, LeaveOneOut, RaterTests
from misjudge.stats.decisions import Rule
from misjudge.stats.estimate import ALPHA

NAME = PROBE.name
# The metrics of agreement that noisy labels hold down, however good the judge is.
_LIMITED_BY_LABELS = (
    *("accuracy", "kappa", "false_positive_rate", "false_negative_rate"),
    *("macro_f1", "recall", "auroc", "spearman"),
)
# The codes of the notes that say why the test gives no status, and what follows.
OBSTACLES = (
    *("alt_test_too_few_cases", "alt_test_other_scale", "alt_test_unrepresentative"),
    *("alt_test_uneven", "alt_test_labels_in_doubt", "fixed_tolerances_apply"),
)
_NOTES = {
    "alt_test": "With a margin of {epsilon:g} it beats {won} of {raters} raters. A test of each "
    "rater stands in for an interval: it runs from the raters who are surely beaten to those not "
    "surely ahead, and is opened by under half a rater if they are the same.",
    "alt_test_not_robust": "Allowing for cases of one question, few cases and missing verdicts, "
    "{shown} of those {won} wins hold.",
    "raters_left_out": "It is not tested against the other {count:,}, who have fewer than {least} "
    "cases with a second rater.",
    "alt_test_too_few_cases": "The alt-test can't run: it needs a rater with {least} cases that "
    "have a verdict and a second rater, and the most is {most}.",
    "alt_test_other_scale": "The alt-test can't compare scores with yes or no. Give --threshold "
    "verdict=X.",
    "alt_test_unrepresentative": "The judge's distance from a label is {shared:.0%} on the cases "
    "with several raters and {single:.0%} on those with one, so the alt-test describes only the "
    "former.",
    "alt_test_uneven": "The labelled rows were not drawn evenly, so the alt-test describes those "
    "rows alone.",
    "alt_test_labels_in_doubt": "The alt-test shows nothing, since one rater's labels may be a "
    "judge's own verdicts.",
    "fixed_tolerances_apply": "The fixed tolerances on agreement apply.",
    "not_above_chance": "That proves nothing yet, since it is not shown to agree with the labels "
    "more than chance does.",
    "wins_on_common_cases": "That proves nothing yet, since it may win only by giving the common "
    "label: see {metric}.",
    "alt_test_decides": "There are several raters, so the alt-test decides, and not a fixed "
    "tolerance.",
    "raters_no_closer": "The raters agree little better with each other, so the labels may be "
    "the cause. Have two raters label {least} of the same cases, for the alt-test.",
    "slice_has_one_rater": "No case of this slice has two raters, so the labels may be the cause.",
    "rater_beaten": "The judge beats this rater (p = {p:.2g}).",
    "rater_ahead": "This rater leads the judge by more than the margin (p = {p:.2g}).",
    "rater_open": "The judge is not shown to beat this rater (p = {p:.2g}).",
}


def _note(code: str, **params: Any) -> Note:
    return Note(code, _NOTES[code], **params)


def with_alt_test(
    figures: Sequence[Figure],
    rows: Labelling,
    shared: SharedLabels,
    epsilon: float,
    tolerances: Mapping[str, float],
) -> list[Figure]:
    """One run's figures before they are tested, and after them those of the alt-test."""
    test = _AltTest(rows, shared, epsilon, tolerances)
    if rows.data.has_yes_or_no_scores:
        measure = Measure("winning_rate", None, note=_note("alt_test_other_scale"))
        return [*figures, test.figure(measure, {}, None, 0)]
    comparisons = shared.leave_one_out(rows.judge)
    if not len(comparisons):
        return list(figures)
    test.obstacle = _obstacle(rows, shared, comparisons)
    found = (figure.finding for figure in reversed(figures))
    skills = {(*f.by.items(),): f for f in found if f.metric in ("kappa", "spearman")}
    added: list[Figure] = []
    for by, members in rows.sliced():
        if len(own := comparisons.of_cases(members) if by else comparisons):
            added += test.figures(own, by, len(members), skills.get((*by.items(),)))
    compared = {(*figure.finding.by.items(),) for figure in added}
    kept = (test.relaxed(f, (*f.finding.by.items(),) in compared) for f in figures)
    return [*kept, *added]


def _obstacle(rows: Labelling, shared: SharedLabels, comparisons: LeaveOneOut) -> Note | None:
    """Why the test can't speak for the whole data set."""
    if any(note.code == signs.LABEL_IS_VERDICT for note in rows.data.notes):
        return _note("alt_test_labels_in_doubt")
    if rows.is_uneven:
        return _note("alt_test_uneven")
    reason = None
    if not len(comparisons.judged.tested):
        most = int(np.bincount(comparisons.judged.raters).max(initial=0))
        reason = _note("alt_test_too_few_cases", least=FEWEST_CASES, most=most)
    elif errors := shared.unequal_errors(rows.judge):
        reason = _note("alt_test_unrepresentative", shared=errors[0], single=errors[1])
    return reason and join_notes([reason, _note("fixed_tolerances_apply")])


class _AltTest:
    def __init__(
        self, rows: Labelling, shared: SharedLabels, epsilon: float, tolerances: Mapping[str, float]
    ) -> None:
        self._run = RunKey(rows.judge, rows.data.name, rows.data.criterion)
        self._rows, self._shared = rows, shared
        self._epsilon, self._tolerances = epsilon, tolerances
        self.obstacle: Note | None = None
        # Whether the raters, taken together, are surely not ahead by more than the margin.
        self._matches_raters = False
        # The slices in which they are surely ahead, and by more than the margin as estimated.
        self._behind: list[Mapping[str, str]] = []

    def figure(
        self, measure: Measure, by: Mapping[str, str], rule: Rule | None, cases: int
    ) -> Figure:
        rule = None if self.obstacle or not measure.estimate else rule
        return Figure(finding_of(self._run, NAME, measure, by, rule), measure, rule, cases)

    def figures(
        self, comparisons: LeaveOneOut, by: Mapping[str, str], cases: int, skill: Finding | None
    ) -> Iterator[Figure]:
        """`skill` is the judge's agreement beyond chance. Its examples are the worst mistakes."""
        is_above_chance = bool(skill and (skill.low or 0) > 0)
        examples = skill.examples if skill else ()
        lead, limit = self._balanced(comparisons.judged)
        is_behind = bool(lead.estimate and limit.excess(lead.estimate.value) > 0)
        if not by and lead.estimate and limit.passes(lead.estimate) and is_above_chance:
            self._matches_raters = (
                alt_test.mean_lead(comparisons.at_worst).interval()[1] < self._epsilon
            )
        if len(comparisons.judged):
            mean = alt_test.mean_lead(comparisons.judged)
            self._behind += [by] * (mean.value > self._epsilon and mean.interval()[0] > 0)
        if len(comparisons.judged.tested):
            doubt = None if is_above_chance else _note("not_above_chance")
            doubt = _note("wins_on_common_cases", metric=lead.metric) if is_behind else doubt
            rate, *others = self._published(comparisons, by, cases, doubt)
            yield from (replace(rate, finding=replace(rate.finding, examples=examples)), *others)
        elif not by:
            yield self.figure(Measure("winning_rate", None, note=self.obstacle), by, None, cases)
        if lead.estimate:
            yield self.figure(replace(lead, examples=examples), by, limit, cases)

    def _balanced(self, comparisons: LeaveOneOut) -> tuple[Measure, Rule]:
        """Where most labels are alike, a judge can be within the margin and tell nothing apart."""
        if self._rows.data.task.is_numeric:
            found = alt_test.correlation_lead(comparisons)
            # A lead in accuracy on two equal classes is twice as large as a correlation.
            return Measure("correlation_lead", found), Rule("at_most", 2 * self._epsilon)
        found = alt_test.balanced_lead(comparisons, self._shared.sides)
        return Measure("balanced_lead", found), Rule("at_most", self._epsilon)

    def _published(
        self, comparisons: LeaveOneOut, by: Mapping[str, str], cases: int, doubt: Note | None
    ) -> Iterator[Figure]:
        tested = comparisons.judged.tested
        tests = worst = best = RaterTests(tested, self._epsilon)
        rate_ends = advantage_ends = None
        if missing := alt_test.count_cases(comparisons.where(comparisons.is_missing)):
            ends = comparisons.at_worst.tested, comparisons.at_best.tested
            worst, best = (RaterTests(each, self._epsilon) for each in ends)
            rate_ends = _span(*(each.winning_rate for each in (worst, tests, best)))
            shares = (alt_test.advantage_probability(each).value for each in (*ends, tested))
            advantage_ends = _span(*shares)
        rate = alt_test.winning_rate(tests, worst, best)
        note = join_notes([*self._remarks(comparisons, tests, worst), self.obstacle])
        measure = Measure(
            "winning_rate", rate, missing=missing, extremes=rate_ends, note=note, no_pass=doubt
        )
        least = self._tolerances.get(f"{NAME}.winning_rate", MOST_RATERS.tolerance)
        rule = replace(MOST_RATERS, tolerance=least)
        figure = self.figure(measure, by, rule, cases)
        # The rate rises with the data, so a low one may yet pass.
        if figure.rule and rule.excess(rate.value) > 0 and not by:
            growths = (1.1**step for step in range(1, 75))
            growth = next((g for g in growths if rule.excess(rate.bounds(ALPHA, g)[0]) <= 0), None)
            needed = math.ceil(cases * growth) if growth else None
            figure = replace(figure, finding=replace(figure.finding, cases_needed=needed))
        yield figure
        advantage = alt_test.advantage_probability(tested)
        measure = Measure("advantage_probability", advantage, missing=missing)
        figure = self.figure(measure, by, None, cases)
        if advantage_ends:
            low, high = advantage_ends
            figure = replace(
                figure, finding=replace(figure.finding, worst_case=low, best_case=high)
            )
        yield figure
        if not by:
            yield from (self.figure(each, by, None, cases) for each in self._raters(tested, tests))

    def _remarks(
        self, comparisons: LeaveOneOut, tests: RaterTests, worst: RaterTests
    ) -> Iterator[Note]:
        won, raters = int(tests.is_won.sum()), len(tests.raters)
        yield _note("alt_test", epsilon=self._epsilon, won=won, raters=raters)
        if (shown := int(worst.shown(-1).sum())) < won:
            yield _note("alt_test_not_robust", shown=shown, won=won)
        if count := int(np.count_nonzero(np.bincount(comparisons.raters))) - raters:
            yield _note("raters_left_out", count=count, least=FEWEST_CASES)

    def _raters(self, tested: LeaveOneOut, tests: RaterTests) -> Iterator[Measure]:
        parts = filter(len, rows_of_each(tested.raters))
        outcomes = [tests.is_won, tests.shown(1, ALPHA / 2)]
        codes = np.select(outcomes, ["rater_beaten", "rater_ahead"], "rater_open")
        for rater, part, code, p in zip(tests.raters, parts, codes, tests.p_values, strict=True):
            own, name = tested.where(part), {"rater": self._shared.raters[rater]}
            note = _note(str(code), p=float(p))
            yield Measure("rater_lead", alt_test.mean_lead(own), name, note=note)

    def relaxed(self, figure: Figure, has_raters: bool) -> Figure:
        """A default tolerance on agreement gives way, unless the judge is well behind the raters.

        A tolerance that the user has set stays.
        """
        finding = figure.finding
        is_fixed = finding.probe == agreement.NAME and finding.metric in _LIMITED_BY_LABELS
        is_users = f"{finding.probe}.{finding.metric}" in self._tolerances
        if not figure.rule or not is_fixed or is_users or finding.by in self._behind:
            return figure
        if self.obstacle:
            if not self._matches_raters or not self.obstacle.has("alt_test_too_few_cases"):
                return figure
            reason = _note("raters_no_closer", least=FEWEST_CASES)
        elif has_raters:
            why = join_notes([figure.measure.note, _note("alt_test_decides")])
            return without_status(figure, why)
        else:
            reason = _note("slice_has_one_rater")
        return replace(figure, measure=replace(figure.measure, no_fail=reason))


def without_status(figure: Figure, why: Note | None) -> Figure:
    unset: dict[str, Any] = dict.fromkeys(("tolerance", "want", "best_case", "worst_case"))
    finding = replace(figure.finding, status="info", note=why, **unset)
    return replace(figure, finding=finding, rule=None)


def _span(*values: float) -> tuple[float, float]:
    return min(values), max(values)


def ranking(shared: SharedLabels, judges: Sequence[str]) -> Note | None:
    """On the cases that all were asked about. A missing verdict loses, so failing can't help."""
    everywhere = np.all([shared.data.asked(judge) for judge in judges], axis=0)

    def tested_of(judge: str) -> LeaveOneOut:
        own = shared.leave_one_out(judge)
        return own.where(everywhere[own.cases]).at_worst.tested

    if shared.data.has_yes_or_no_scores or not len(tested_of(judges[0])):
        return None
    shares = {judge: alt_test.advantage_probability(tested_of(judge)) for judge in judges}
    order = sorted(judges, key=lambda judge: -shares[judge].value)
    # The first two are chosen by these same cases, from all the pairs of judges.
    pairs = math.comb(len(judges), 2)
    is_clear = alt_test.advantage_gap(*map(tested_of, order[:2])).interval(ALPHA / pairs)[0] > 0
    places = (f"{judge} {shares[judge].value:.1%}" for judge in order)
    return Note(
        "advantage_ranking",
        "By advantage probability on the {cases:,} cases that they share, with a missing verdict "
        "as a loss: {places}. {first} is {result} ahead of {second}.",
        cases=shares[order[0]].n,
        places="; ".join(places),
        first=order[0],
        second=order[1],
        result="significantly" if is_clear else "not significantly",
    )
