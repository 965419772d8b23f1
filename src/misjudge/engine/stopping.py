"""The sequential test: decides when to look at a run, and which probes need no more cases."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from misjudge.analysis.findings import (
    Evidence,
    Figure,
    accepted_name,
    is_overall,
    metric_of,
    undecided,
)
from misjudge.core import Case, Trial, Verdict
from misjudge.core.arrays import Floats
from misjudge.core.cases import by_row
from misjudge.core.trials import ORIGINAL
from misjudge.engine.plan import AuditPlan
from misjudge.probes import items
from misjudge.probes.base import CaseResult, Probe
from misjudge.probes.measures import Measure
from misjudge.probes.reliability import agreement
from misjudge.stats import sequential
from misjudge.stats.estimate import ALPHA
from misjudge.stats.means import cluster_codes, effective_clusters
from misjudge.stats.sequential import EARLY_FAILURES, PLANNED_PASS, Shares

# On fewer cases, a pass would have tried each kind of edit too seldom.
_FEWEST_TO_PASS = 50
# A failure must survive the correction for all the findings, and more cases can add some.
_FAMILY_GROWTH = 2
# How many further cases have their labels read before a probe stops.
_CASES_AHEAD = 1000


class SequentialTest:
    """Tests each probe for a failure at every look, and for a pass at a size planned for it.

    Probes that make no calls of their own never stop, so they take no looks.
    """

    def __init__(
        self, plan: AuditPlan, tolerances: Mapping[str, float], accepted: Collection[str], runs: int
    ) -> None:
        """`runs` counts the judge's runs, whose findings are corrected together."""
        self._plan, self._tolerances, self._accepted, self._runs = plan, tolerances, accepted, runs
        self._sample = _Sample(plan)
        self._fixed = sequential.interim_sizes(self._sample.size)
        # One more for the planned look.
        self._early = Shares.equal(_rounded(EARLY_FAILURES / (len(self._fixed) + 1)))
        self._open = [probe.name for probe in plan.probes if probe.calls]
        # By probe, the size of its planned test: while that is to come, and once it is made.
        self._planned: dict[str, int] = {}
        self._tested: dict[str, int] = {}
        self._shares_at_stop: dict[str, Shares] = {}
        # The most checks seen so far, among the overall findings (True) and among the slices.
        self._checks = Counter[bool]()
        self.looks = 0

    def next_size(self, done: int) -> int:
        """The number of cases at the next look, or all of them if there is none."""
        fixed = [size for size in self._fixed if size >= self._sample.has_each_slice]
        sizes = [*fixed, *self._planned.values()] if self._open else []
        return min((size for size in sizes if size > done), default=self._sample.size)

    def look(self, evidence: Evidence, done: int) -> list[str]:
        """The names of the probes that stop after these `done` cases."""
        is_fixed = done in self._fixed
        due = [name for name in self._open if is_fixed or self._planned.get(name) == done]
        figures = self._figures(evidence, due)
        is_convicted = any(self._convicts(f) for f in figures[agreement.NAME] if not f.finding.by)
        self.looks += 1
        for probe in (probe for probe in evidence.probes if probe.name in due):
            own = figures[probe.name]
            passing = self._passing_share(probe.name, own, done)
            # A look that only finds too few questions for the planned test is no test.
            shares = (is_fixed or passing) and self._settles(own, passing, is_convicted)
            if shares and not self._awaits_labels(probe, own, evidence, done):
                self._shares_at_stop[probe.name] = shares
        stopped = [name for name in due if name in self._shares_at_stop]
        self._open = [name for name in self._open if name not in stopped]
        self._planned = {name: at for name, at in self._planned.items() if name in self._open}
        return stopped

    def shares(self, done: int) -> dict[str, Shares]:
        """The alpha that each probe has if the run ends after `done` cases."""
        failing = 1 - EARLY_FAILURES
        last = {name: Shares(failing, self._later_share(name, done)) for name in self._open}
        return self._shares_at_stop | last if self.looks else {}

    def _figures(self, evidence: Evidence, names: Sequence[str]) -> dict[str, list[Figure]]:
        """By probe, before any test and with plain intervals."""
        probes = [p for p in evidence.probes if p.name in (*names, agreement.NAME)]
        figures, checks = defaultdict[str, list[Figure]](list), Counter[bool]()
        for figure in undecided(replace(evidence, probes=probes, shares={}), self._tolerances):
            figures[figure.finding.probe].append(figure)
            checks[is_overall(figure.finding)] += figure.rule is not None
        self._checks |= checks
        return figures

    def _settles(
        self, figures: Sequence[Figure], passing: Shares | None, is_convicted: bool
    ) -> Shares | None:
        """The shares of the test that settles a probe, if one does."""
        groups = [group for group in _by_slice(figures) if not any(map(self._convicts, group))]
        left = [figure for group in groups for figure in group if figure.rule]
        cannot_pass = any(figure.measure.no_pass for figure in left)
        if not groups or (is_convicted and cannot_pass and all(map(_is_futile, left))):
            return self._early
        return passing if passing and all(self._is_closed(f, passing) for f in left) else None

    def _awaits_labels(
        self, probe: Probe, figures: Sequence[Figure], evidence: Evidence, done: int
    ) -> bool:
        """Whether the labels of the cases to come would excuse a fault, or take an excuse away."""
        measures = [figure.measure for figure in figures if not figure.finding.by]
        if not (probe.reads_labels and any(measure.examples for measure in measures)):
            return False
        ahead = (Trial(*ORIGINAL, case, Verdict("error")) for case in self._sample.after(done))
        results = [*evidence.by_probe[probe.name], *(CaseResult(each, []) for each in ahead)]
        return _can_fail(measures) != _can_fail(items.summarise(probe, results, evidence.task))

    def _passing_share(self, name: str, figures: Sequence[Figure], done: int) -> Shares | None:
        """None unless this look tests the probe for a pass. Until one does, it plans which will."""
        if name in self._tested:
            is_due = done in self._later_sizes(name)
            return Shares.equal(self._later_share(name, done)) if is_due else None
        self._planned.pop(name, None)
        size = self._sample.size_to_pass(figures, done)
        if size <= done:
            self._tested[name] = done
            return Shares.equal(_rounded(PLANNED_PASS))
        if size <= sequential.LATEST_SHARE * self._sample.size:
            self._planned[name] = size
        return None

    def _later_sizes(self, name: str) -> list[int]:
        """Without these, a judge that errs now and then would take all of a large data set."""
        return [size for size in self._fixed if size > 2 * self._tested[name]]

    def _later_share(self, name: str, done: int) -> float:
        if name not in self._tested:
            return 1.0
        spend = (1 - PLANNED_PASS) / (len(self._later_sizes(name)) + 1)
        return _rounded(sequential.share_after_planned(spend, self._tested[name] / max(done, 1)))

    def _convicts(self, figure: Figure) -> bool:
        """Whether its failure is reason enough to stop. One that is accepted may hide another."""
        is_accepted = accepted_name(figure.finding, self._accepted)
        return _is_whole(figure) and not is_accepted and self._surely_fails(figure)

    def _surely_fails(self, figure: Figure) -> bool:
        if not is_past_tolerance(figure) or figure.measure.no_fail or figure.is_undecided:
            return False
        family = _FAMILY_GROWTH * self._runs * self._checks[is_overall(figure.finding)]
        check = figure.with_shares(self._early).check
        return bool(check and check.rule.is_past(check.estimate) and check.is_real(ALPHA / family))

    def _is_closed(self, figure: Figure, shares: Shares) -> bool:
        """Whether it passes, or more cases would not change its status."""
        finding, measure = figure.finding, figure.measure
        if not (check := figure.with_shares(shares).check):
            return True
        if figure.is_undecided and _has_to_pass(figure):
            return finding.missing > finding.n
        if is_past_tolerance(figure):
            is_excused = bool(measure.no_fail) and check.rule.is_past(check.estimate)
            return is_excused or self._surely_fails(figure)
        return (
            bool(measure.no_pass) or not _has_to_pass(figure) or check.rule.passes(check.estimate)
        )


class _Sample:
    """The cases in their order, and what is known of them without a verdict."""

    def __init__(self, plan: AuditPlan) -> None:
        self._plan, self._rows = plan, by_row(plan.dataset.cases)
        self.size = len(self._rows)
        self._questions_by_labels: dict[frozenset[Hashable], Floats] = {}

    @cached_property
    def _labels(self) -> dict[str, Hashable]:
        def kind(case: Case) -> Hashable:
            task = self._plan.setup.task
            return task.accepts(case.label) if isinstance(case.label, float) else case.label

        return {case.id: kind(case) for case in self._plan.dataset.cases}

    @cached_property
    def has_each_slice(self) -> int:
        return max(map(self._size_with_each, self._plan.dataset.slices.values()), default=0)

    @cached_property
    def _has_each_label(self) -> int:
        return self._size_with_each(self._labels)

    def _size_with_each(self, values: Mapping[str, Hashable]) -> int:
        """The fewest cases among which each of the values occurs."""
        firsts: dict[Hashable, int] = {}
        for size, row in enumerate(self._rows, start=1):
            for case in row:
                firsts.setdefault(values.get(case.id), size)
        return max(firsts.values())

    def after(self, done: int) -> Iterator[Case]:
        return (case for row in self._rows[done : done + _CASES_AHEAD] for case in row)

    def size_to_pass(self, figures: Sequence[Figure], done: int) -> int:
        """The size at which a judge that never errs would first pass all of a probe's checks.

        It takes from the figures only which cases they count, and not what was observed there.
        """
        measured = [f for f in figures if f.finding.n or f.finding.missing or f.measure.no_pass]
        if not measured:
            return self.size
        sizes = (self._size_for(figure, done) for figure in measured if _has_to_pass(figure))
        return max(_FEWEST_TO_PASS, self._has_each_label, *sizes)

    def _size_for(self, figure: Figure, done: int) -> int:
        assert figure.rule
        needed, has = sequential.questions_to_pass(figure.rule), float(figure.finding.questions)
        labels = frozenset(self._labels.values())
        if seen := figure.measure.observations:
            has = effective_clusters(cluster_codes(seen.clusters))
            labels = frozenset(self._labels[each] for each in seen.ids.used.levels)
        if not has or has >= needed:
            return done
        # A check that counts only wrong responses grows with those.
        questions = self._questions(labels)
        later = np.flatnonzero(has * questions[done:] >= needed * questions[done - 1])
        return done + 1 + int(later[0]) if len(later) else self.size

    def _questions(self, labels: frozenset[Hashable]) -> Floats:
        """After each row, Kish's count of the questions among the cases with these labels."""

        def counts() -> Iterator[float]:
            sizes, squares, total = Counter[str](), 0, 0
            for row in self._rows:
                for case in (case for case in row if self._labels[case.id] in labels):
                    squares += 2 * sizes[case.cluster] + 1
                    sizes[case.cluster] += 1
                    total += 1
                yield total**2 / max(squares, 1)

        if labels not in self._questions_by_labels:
            self._questions_by_labels[labels] = np.fromiter(counts(), float)
        return self._questions_by_labels[labels]


def _by_slice(figures: Sequence[Figure]) -> list[list[Figure]]:
    """The figures of all the cases, and of each of the user's slices. Each group has to settle."""
    groups = defaultdict[object, list[Figure]](list, {(): []})
    for figure in figures:
        groups[tuple(figure.finding.by.items())].append(figure)
    return list(groups.values())


def _can_fail(measures: Iterable[Measure]) -> list[tuple[str, Mapping[str, object]]]:
    gated = (each for each in measures if not (each.is_informational or each.status_from))
    return [(each.metric, each.slice) for each in gated if each.examples and not each.no_fail]


def _is_whole(figure: Figure) -> bool:
    """False for a probe's own slice, such as one key."""
    return is_overall(replace(figure.finding, by={}))


def _has_to_pass(figure: Figure) -> bool:
    """A screen, or a probe's own slice, is waited for only while it looks bad."""
    return bool(figure.rule) and _is_whole(figure) and not metric_of(figure.finding).is_screen


def _is_futile(figure: Figure) -> bool:
    """Whether it can't pass, as with a constant or a random judge, and shows no sign of a fault."""
    if not (check := figure.check):
        return True
    looks_bad = is_past_tolerance(figure) and check.rule.is_real(check.estimate, ALPHA)
    return not looks_bad and bool(figure.measure.no_pass or not _has_to_pass(figure))


def is_past_tolerance(figure: Figure) -> bool:
    """Whether its point estimate is past the tolerance, however wide the interval is."""
    value = figure.finding.value
    return bool(figure.rule and value is not None and figure.rule.excess(value) > 0)


def _rounded(share: float) -> float:
    """Shares are stored with the trials."""
    return round(share, 4)
