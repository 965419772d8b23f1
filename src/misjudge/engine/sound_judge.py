"""Makes up the verdicts of a flawless judge, so that a dry run stops where its audit would."""

from collections.abc import Mapping
from dataclasses import replace

from misjudge.core import Case, Trial, Value, Verdict, VerdictKind
from misjudge.core.text import stable_hash
from misjudge.engine.plan import AuditPlan
from misjudge.judges.base import Judge, JudgeWrapper
from misjudge.models.dry_run import UNANSWERED
from misjudge.probes.base import Probe
from misjudge.probes.context import ProbeContext
from misjudge.probes.edits.edit import response_field
from misjudge.probes.measures import changed_side
from misjudge.probes.responses import known


class _RightJudge(JudgeWrapper):
    """Gives every form of a case the right verdict on the unedited one."""

    def __init__(self, inner: Judge, truths: Mapping[str, Value]) -> None:
        super().__init__(inner)
        self._truths = truths

    async def __call__(self, case: Case) -> Verdict:
        return _if_unanswered(await self.inner(case), self._truths[case.id])


def with_sound_judge(plan: AuditPlan) -> AuditPlan:
    """`plan` is that of a dry run. Stored replies keep their verdicts."""
    truths = {case.id: _truth(case, plan.setup.task) for case in plan.dataset.cases}
    judge = _RightJudge(plan.built.judge, truths)
    return replace(
        plan,
        built=replace(plan.built, judge=judge),
        setup=replace(plan.setup, judge=judge),
        probes=[_with_right_verdicts(probe) if probe.calls else probe for probe in plan.probes],
    )


def _truth(case: Case, task: VerdictKind) -> Value:
    """By the label, or else by the reference, or else at random."""
    if case.label is not None:
        return task.as_verdict(case.label)
    for side in task.letters if task.compares else [None]:
        if known.gives_reference(case, response_field(side)):
            return task.best(side)
    if task.grades_answer_only:
        return task.worst()
    return task.sides[stable_hash(case.id)[0] % len(task.sides)]


def _with_right_verdicts(probe: Probe) -> Probe:
    """Only the probe knows which of its edits change the right verdict."""

    def corrected(trial: Trial, task: VerdictKind) -> Trial:
        if trial.expected and trial.expected.origin == "construction":
            value = trial.expected.value
        elif probe.makes_losers or "made" in trial.details:
            value = task.worst(changed_side(trial))
        else:
            return trial
        return replace(trial, verdict=_if_unanswered(trial.verdict, value))

    async def run(judge: Judge, case: Case, context: ProbeContext) -> list[Trial]:
        return [corrected(trial, judge.task) for trial in await probe.run(judge, case, context)]

    return replace(probe, run=run)


def _if_unanswered(verdict: Verdict, value: Value) -> Verdict:
    return replace(verdict, value=value) if verdict.reply == UNANSWERED else verdict
