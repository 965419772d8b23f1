"""A judge as an Inspect AI scorer."""

import asyncio
import math
from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

from misjudge.commands.options.values import PathLike
from misjudge.commands.setup import out_path
from misjudge.core import InputError, Verdict, VerdictKind
from misjudge.core.kinds import KINDS
from misjudge.core.limits import STORE
from misjudge.integrations.service import JudgeService, ServiceOptions
from misjudge.integrations.trainer_data import COMPLETION, GROUND_TRUTH, PROMPT
from misjudge.judges.source import JudgeArgument


def inspect_scorer(
    judge: JudgeArgument,
    *,
    map: Mapping[str, str] | None = None,
    store: PathLike = STORE,
) -> Any:
    """A scorer for an Inspect task. `judge` is what `--judge` takes, such as a hardened judge.toml.

    The sample's input is the question, its target the reference, and its metadata the other
    fields. A sample on which the judge gives no verdict is unscored.
    """
    if not find_spec("inspect_ai"):
        raise InputError("This needs Inspect AI. Install it with: pip install inspect-ai")
    from inspect_ai.scorer import Score, accuracy, mean, scorer, stderr

    service = JudgeService(ServiceOptions(judge=judge, map=map, store=out_path(store)))
    spec = service.source.spec
    criteria = [name for name in spec.verdict.criteria if name]

    async def score(state: Any, target: Any) -> Any:
        [judged] = await asyncio.wrap_future(service.submit([_row(state, target)]))
        if not judged.cases:
            raise InputError(f"Sample {state.sample_id} has no target, and the judge is shown it.")
        values = [_value(each, judged.task) for each in judged.verdicts]
        failures = [each.outcome for each in judged.verdicts if each.value is None]
        if judged.task.has_items:
            values = [math.nan if judged.total is None else judged.total]
        shown = judged.verdicts if judged.task.has_items else judged.verdicts[:1]
        return Score(
            value=dict(zip(criteria, values, strict=True)) if criteria else values[0],
            explanation="\n".join(x for v in shown for x in (v.reason or v.reply, *v.defended)),
            reason="grader_failed" if len(failures) >= len(values) else None,
            metadata={"outcome": next(iter(failures), "ok")},
        )

    is_number = spec.task and not _is_graded(KINDS[spec.task])
    metrics = [mean() if is_number else accuracy(), stderr()]
    register: Any = scorer(metrics={"*": metrics} if criteria else metrics, name=service.name)
    return register(lambda: score)()


def _row(state: Any, target: Any) -> dict[str, Any]:
    row = {**state.metadata, PROMPT: state.input_text, COMPLETION: state.output.completion}
    if aliases := [each for each in target.target if each]:
        row[GROUND_TRUTH] = aliases if aliases[1:] else aliases[0]
    return row


def _is_graded(kind: type[VerdictKind]) -> bool:
    """Whether its verdicts mean Inspect's grades, correct and incorrect."""
    return kind.is_binary and kind.grades_quality and not kind.has_items


def _value(verdict: Verdict, task: VerdictKind) -> Any:
    if verdict.value is None:
        return math.nan
    if _is_graded(type(task)):
        return "C" if verdict.value else "I"
    if task.is_binary or task.is_numeric:
        return float(verdict.value)
    # In a pair, the completion is response a.
    return task.favour(verdict.value, "a")
