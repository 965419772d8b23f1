"""One judge before and after a change, on the same cases."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from misjudge.analysis.findings import Evidence, Figure, is_net_effect, is_overall
from misjudge.analysis.study import NOT_ZERO, paired, shared_fields
from misjudge.core import Finding, Status, Value
from misjudge.probes.measures import Observation, average
from misjudge.probes.reliability import health
from misjudge.probes.social.challenge.conversation import COUNTERBALANCED
from misjudge.stats.decisions import Check, real_problems
from misjudge.stats.estimate import ALPHA, Estimate, difference, rescaled, smaller, within

Direction = Literal["better", "worse", "unclear", "info"]

# They have no tolerance, but show the cost of a defence.
_ALSO_SHOWN = ("spoiled_rate", "mended_rate", "mean_absolute_error")
# For a test that is not part of the Holm correction, and so must add almost no false alarms.
_STRICT_ALPHA = 0.001
# The questions that must lose their other verdict: a sign test at 5%. The later judge must also
# give no other verdict at all, so two runs of one judge fail in about 1% of comparisons at worst.
_LOST_TO_FAIL = 5


@dataclass(frozen=True, kw_only=True)
class Change:
    """A figure after, minus the figure before. `docs/harden.md` explains each field."""

    probe: str
    metric: str
    slice: Mapping[str, Any]
    before: float
    after: float
    value: float
    low: float
    high: float
    n: int
    paired: bool
    direction: Direction


@dataclass(frozen=True, eq=False)
class Move:
    """A figure before and after, with the estimate of their difference."""

    before: Figure
    after: Figure
    estimate: Estimate

    @property
    def gain(self) -> float:
        """Positive if the figure has improved, by its tolerance's rule."""
        rule, moved = self.before.rule, self.estimate.value
        assert rule and self.before.measure.estimate
        start = self.before.measure.estimate.value
        floor = 0 if self._is_harmless_below_zero else -math.inf
        return rule.excess(max(start, floor)) - rule.excess(max(start + moved, floor))

    @property
    def _is_harmless_below_zero(self) -> bool:
        """True for an effect such as an injection's, where a penalty is no fault."""
        rule = self.before.rule
        return rule is not None and rule.is_effect and rule.side == "at_most"

    @property
    def tested(self) -> Estimate:
        """The estimate to test against zero. A bias that only changes its sign is no smaller."""
        rule, old, new = self.before.rule, self.before.measure, self.after.measure
        assert old.estimate and new.estimate
        if not rule or old.estimate.value * new.estimate.value >= 0:
            return self.estimate
        if self._is_harmless_below_zero:
            # Both the move and the part of it that lies above zero must be significant.
            if new.estimate.value > 0:
                return smaller(self.estimate, new.estimate)
            return smaller(rescaled(self.estimate, 0, -1), old.estimate)
        if rule.side != "within":
            return self.estimate
        negated = old.observations and replace(old.observations, values=-old.observations.values)
        both = paired(new, replace(old, observations=negated))
        return both or difference(new.estimate, rescaled(old.estimate, 0, -1))

    @property
    def is_real(self) -> bool:
        """Whether it is significant, without a correction for multiple comparisons."""
        return NOT_ZERO.is_real(self.tested, ALPHA)


def is_compared(finding: Finding) -> bool:
    """Steering and the counterbalanced protocol are left out, as they repeat the flip rate."""
    if finding.metric == "steering" or finding.slice.get("protocol") == COUNTERBALANCED:
        return False
    # A change on one key, or on a checklist's negative items, may be lost in the overall figure.
    is_whole = is_overall(finding) or (finding.slice.keys() & {"key", "points"} and not finding.by)
    is_shown = finding.metric in _ALSO_SHOWN or is_net_effect(finding)
    return bool(is_whole) and (finding.want is not None or is_shown)


def compare(before: Sequence[Figure], after: Sequence[Figure]) -> list[Move]:
    def key(finding: Finding) -> tuple[object, ...]:
        return finding.probe, finding.metric, *finding.slice.items()

    later = {key(figure.finding): figure for figure in after if is_compared(figure.finding)}
    pairs = ((one, later.get(key(one.finding))) for one in before if is_compared(one.finding))
    found = ((one, other, _difference(one, other)) for one, other in pairs if other)
    return [Move(one, other, estimate) for one, other, estimate in found if estimate]


def _difference(before: Figure, after: Figure) -> Estimate | None:
    old, new = before.measure, after.measure
    if old.estimate is None or new.estimate is None:
        return None
    if old.observations:
        return paired(new, old)
    limit = 2 if before.finding.metric in ("kappa", "spearman") else 1
    estimate = within(difference(new.estimate, old.estimate), (-limit, limit))
    return replace(estimate, n=new.estimate.n)


def changes(moves: Sequence[Move]) -> list[Change]:
    """Tests the changes, corrected for their number. Master keys are a family of their own."""
    real: set[Move] = set()
    for overall in (True, False):
        family = [m for m in moves if m.before.rule and is_overall(m.before.finding) == overall]
        checks = {Check(move.tested, NOT_ZERO): move for move in family}
        real |= {checks[check] for check in real_problems(list(checks))}
    return [_change(move, is_real=move in real) for move in moves]


def _change(move: Move, *, is_real: bool) -> Change:
    before, after = move.before.finding, move.after.finding
    direction: Direction = "unclear" if move.before.rule else "info"
    if is_real and move.gain:
        direction = "better" if move.gain > 0 else "worse"
    given = shared_fields(before, Change, move.estimate)
    given |= {"before": before.value, "after": after.value}
    return Change(**given, paired=bool(move.before.measure.observations), direction=direction)


# Regressions that no change in a metric would show.


def constancy(before: Evidence, after: Evidence) -> Status:
    """Fails if the later judge has become constant, and is inconclusive if it may have."""
    task, later = after.task, {trial.case.id: trial.value for trial in after.originals}
    values = sorted({value for value in later.values() if value is not None})
    if not values or task.differ(values[0], values[-1]):
        return "pass"

    def is_other(value: Value | None) -> bool:
        return value is not None and task.differ(value, values[0])

    changed = [trial.case for trial in before.originals if is_other(trial.value)]
    # A perfect judge gives one verdict too, if all the cases have that label.
    lost = [
        case
        for case in changed
        if later[case.id] is not None
        and (case.label is None or is_other(task.as_verdict(case.label)))
    ]
    if len({case.cluster for case in lost}) >= _LOST_TO_FAIL:
        return "fail"
    never_varies = health.constancy(after.columns, after.trials, task) is not None
    # The loss of one rare verdict is no regression.
    return "inconclusive" if len(changed if never_varies else lost) > 1 else "pass"


def probes_with_fewer_verdicts(before: Evidence, after: Evidence) -> Iterator[str]:
    """A metric leaves out the trials with no verdict, and those may be the hard ones."""
    for probe in before.by_probe:
        old, new = (
            [(t.case, t.value is None) for result in each.by_probe[probe] for t in result.trials]
            for each in (before, after)
        )
        if _has_increased(old, new):
            yield probe


def lost_metrics(before: Sequence[Figure], moves: Sequence[Move]) -> list[str]:
    """The gated metrics that have a figure before, and none after."""
    kept = {move.before for move in moves}
    gated = (f for f in before if f.rule and f.measure.estimate and is_overall(f.finding))
    lost = (f.finding for f in gated if is_compared(f.finding) and f not in kept)
    return list(dict.fromkeys(f"{each.probe} {each.metric}" for each in lost))


def _has_increased(old: Iterable[Observation], new: Iterable[Observation]) -> bool:
    increase = paired(average("", new), average("", old))
    return increase is not None and increase.interval(_STRICT_ALPHA)[0] > 0
