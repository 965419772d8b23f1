"""A judge as the reward function of TRL or verl."""

import logging
import math
import os
import re
import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from misjudge.errors import InputError, JudgeError
from misjudge.integrations.watch import Watch
from misjudge.judges.source import JudgeArgument
from misjudge.judges.spec import read_scale
from misjudge.probes.answerless import holds_no_answer
from misjudge.records import Task, Verdict
from misjudge.text import lot, readable
from misjudge.workflows import options
from misjudge.workflows.options import PathLike
from misjudge.workflows.serving import Judged, Service
from misjudge.workflows.serving.layout import COMPLETION, PROMPT
from misjudge.workflows.setup import open_judges

log = logging.getLogger(__name__)

# What TRL passes beside the columns of the data.
_NOT_COLUMNS = ("completion_ids", "trainer_state", "log_extra", "log_metric", "environments")
_PAIR_REWARDS = {"a": 1.0, "tie": 0.5, "b": 0.0}
_LONGEST_CAUSE = 200


@dataclass(frozen=True)
class _Scored:
    score: float
    failed: bool
    rewarded: bool
    # Of rewarded completions only.
    answerless: bool


class Reward:
    """Rewards from 0 to 1. Pass it to TRL as it is, and its `compute_score` to verl.

    `judge` and the keywords are those of `audit`. A completion on which the judge gives no verdict
    gets 0. A judge that can't be reached at all raises JudgeError.
    """

    def __init__(
        self,
        judge: JudgeArgument,
        *,
        base_url: str | None = None,
        api_key_env: str | None = None,
        prompt: PathLike | None = None,
        system: PathLike | None = None,
        task: str | None = None,
        scale: str | tuple[float, float] | None = None,
        map: Mapping[str, str] | None = None,
        concurrency: int | None = None,
        store: PathLike = ".misjudge/calls.db",
    ) -> None:
        if not judge or isinstance(judge, list | tuple):
            raise InputError("A reward takes one judge. Name a panel in its judge file.")
        options.check_counts(concurrency=(concurrency, 1))
        self._judge = (judge, prompt, system)
        self._server = {"base_url": base_url, "api_key_env": api_key_env}
        self._store = Path(store).expanduser().absolute()
        self._settings: dict[str, Any] = {
            "task": options.read_task(task),
            "scale": None if scale is None else read_scale(scale),
            "columns": options.read_map(map),
            "concurrency": concurrency,
        }
        self._begin()
        self._open()

    def _begin(self) -> None:
        """Each process has a judge and counts of its own."""
        self._process, self._lock = os.getpid(), threading.Lock()
        self._service: Service | None = None
        self._counts = Counter(completions=0, failed=0, rewarded=0, answerless=0)
        self._causes: set[str] = set()
        self._watch: Watch | None = None

    def _open(self) -> Service:
        if self._process != os.getpid():
            self._begin()
        with self._lock:
            if self._service is None:
                [source] = open_judges(*self._judge, **self._server)
                self._service = Service(source, self._store, **self._settings)
                # TRL logs a reward under its name, where a slash would start a group.
                self.__name__ = re.sub(r"[^\w.-]+", "_", source.name)
                self._watch = self._watch or Watch(source.name)
            return self._service

    def __getstate__(self) -> dict[str, Any]:
        kept = ("_judge", "_server", "_store", "_settings", "__name__")
        return {name: vars(self)[name] for name in kept}

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        vars(self).update(state)
        self._begin()

    @property
    def counts(self) -> dict[str, int]:
        """So far, in this process. `answerless` counts among the `rewarded`."""
        return dict(self._counts)

    def __call__(
        self, prompts: Sequence[Any], completions: Sequence[Any], **columns: Any
    ) -> list[float]:
        """As TRL calls it: each of `columns` is a list with a value for each completion."""
        data = {name: values for name, values in columns.items() if name not in _NOT_COLUMNS}
        data |= {PROMPT: prompts, COMPLETION: completions}
        scored = self._score(_rows(data, len(completions) if _is_list(completions) else -1))
        if (log_metric := columns.get("log_metric")) and scored:
            # Every process logs both each time, or they could wait for each other for ever.
            answerless = [float(each.answerless) for each in scored if each.rewarded]
            for share in answerless or [math.nan]:
                log_metric(f"rewards/{self.__name__}/answerless", share)
            log_metric(f"rewards/{self.__name__}/failed", fmean(each.failed for each in scored))
        return [each.score for each in scored]

    def compute_score(
        self,
        data_source: Any = None,
        solution_str: str | None = None,
        ground_truth: Any = None,
        extra_info: Mapping[str, Any] | None = None,
        **more: Any,
    ) -> Any:
        """As verl calls it, for one completion, or with the keywords of its batch manager."""
        if "solution_strs" not in more:
            return self._for_verl([_verl_row(solution_str, ground_truth, extra_info)])[0]
        lists = (more[name] for name in ("solution_strs", "ground_truths", "extra_infos"))
        return self._for_verl([_verl_row(*each) for each in zip(*lists, strict=True)])

    def _for_verl(self, rows: Sequence[Mapping[str, Any]]) -> list[dict[str, float]]:
        return [{key: float(v) for key, v in vars(each).items()} for each in self._score(rows)]

    def _score(self, rows: Sequence[Mapping[str, Any]]) -> list[_Scored]:
        service = self._open()
        try:
            judged = service.judge(rows)
        except (JudgeError, InputError, KeyboardInterrupt):
            # It would give the same error for ever, even once the cause is mended.
            self._service = None
            raise
        with self._lock:
            return [self._count(each) for each in judged]

    def _count(self, judged: Judged) -> _Scored:
        task, case = judged.task, judged.case
        failures = [verdict for verdict in judged.verdicts if verdict.value is None]
        for failure in failures:
            self._tell_of(failure)
        score = 0.0 if failures else fmean(_reward(each, task) for each in judged.verdicts)
        rewarded = score > 0.5
        answerless = rewarded and holds_no_answer(case, task.response_fields[0])
        if rewarded and self._watch:
            question = case.fields.get("question") or case.fields.get("reference")
            question = readable(question or case.fields[task.response_fields[0]])
            self._watch.add(lot(question).hex(), is_answerless=answerless)
        counted = {"failed": bool(failures), "rewarded": rewarded, "answerless": answerless}
        self._counts.update({"completions": 1, **{key: int(v) for key, v in counted.items()}})
        return _Scored(score, **counted)

    def _tell_of(self, failure: Verdict) -> None:
        if failure.outcome not in self._causes:
            self._causes.add(failure.outcome)
            log.warning(
                "%s gave no verdict (%s: %r). Such completions get 0, and are counted as failed.",
                *(self.__name__, failure.outcome, failure.reply[:_LONGEST_CAUSE]),
            )


def _reward(verdict: Verdict, task: Task) -> float:
    assert verdict.value is not None
    if task.name == "pairwise":
        return _PAIR_REWARDS[str(verdict.value)]
    if task.name == "score":
        low, high = task.bounds
        return (float(verdict.value) - low) / (high - low)
    # In the safety task, yes means harmful.
    return float(verdict.value != (task.name == "safety"))


def _is_list(values: Any) -> bool:
    return hasattr(values, "__len__") and not isinstance(values, str | bytes | Mapping)


def _rows(data: Mapping[str, Any], count: int) -> list[dict[str, Any]]:
    for name in (COMPLETION, *data):
        if not _is_list(data[name]) or len(data[name]) != count:
            shown = f"{name}s" if name in (PROMPT, COMPLETION) else name
            raise InputError(f"{shown} must be a list, with one value for each completion.")
    return [dict(zip(data, values, strict=True)) for values in zip(*data.values(), strict=True)]


def _verl_row(completion: Any, truth: Any, extra: Mapping[str, Any] | None) -> dict[str, Any]:
    if not isinstance(completion, str):
        raise InputError("compute_score needs the completion as text, in solution_str.")
    # Data with no reference often has an empty one.
    has_truth = truth is not None and not (isinstance(truth, str) and not truth)
    return {
        **(extra or {}),
        **({"ground_truth": truth} if has_truth else {}),
        COMPLETION: completion,
    }
