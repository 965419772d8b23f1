"""A judge as the reward function of TRL or verl."""

import math
import os
import threading
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

from misjudge.commands.options.values import PathLike
from misjudge.commands.setup import out_path
from misjudge.core import InputError, Verdict
from misjudge.core.kinds.checklist import lowest_total
from misjudge.core.limits import STORE
from misjudge.core.text import readable, stable_hash
from misjudge.integrations import verl
from misjudge.integrations.monitors import AnswerlessMonitor, FailureMonitor
from misjudge.integrations.service import Judged, JudgeService, ServiceOptions
from misjudge.integrations.trainer_data import COMPLETION, PROMPT
from misjudge.judges.source import JudgeArgument
from misjudge.probes.responses.answerless import holds_no_answer

# The keywords that TRL passes besides the data's columns.
_NOT_COLUMNS = ("completion_ids", "trainer_state", "log_extra", "log_metric", "environments")
# verl always passes ground_truth, so only a long run of empty ones shows that the data has none.
_MAX_SKIPPED_AT_FIRST = 2000


class Reward:
    """Rewards from 0 to 1. Pass it to TRL as it is, and its `compute_score` to verl.

    `judge` and the keywords are those of `audit`. A completion on which the judge gives no verdict
    gets 0. A row with no reference, for a judge that needs one, gets None. A judge that has stopped
    working raises JudgeError. On a checklist the reward is the weighted total, which can be below
    0, and with no verdict on an item it is the lowest total.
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
        store: PathLike = STORE,
        rpm: int | None = None,
        tpm: int | None = None,
    ) -> None:
        self._options = ServiceOptions(
            judge=judge,
            base_url=base_url,
            api_key_env=api_key_env,
            prompt=prompt,
            system=system,
            task=task,
            scale=scale,
            map=map,
            concurrency=concurrency,
            store=out_path(store),
            rpm=rpm,
            tpm=tpm,
        )
        service = JudgeService(self._options)
        self.__name__ = service.name
        self._reset()
        self._service: JudgeService | None = service

    def _reset(self) -> None:
        """Start with no open judge and no counts. Each process has its own."""
        self._process, self._lock = os.getpid(), threading.Lock()
        self._service = None
        self._counts = Counter(completions=0, failed=0, rewarded=0, answerless=0)
        self._failures = FailureMonitor(self.__name__)
        self._answerless = AnswerlessMonitor(self.__name__)

    def _open(self) -> JudgeService:
        if self._process != os.getpid():
            self._reset()
        with self._lock:
            if self._service is None or self._service.is_broken:
                self._service = JudgeService(self._options)
            return self._service

    def __getstate__(self) -> dict[str, Any]:
        return {"_options": self._options, "__name__": self.__name__}

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        vars(self).update(state)
        self._reset()

    @property
    def counts(self) -> dict[str, int]:
        """The totals of this process. `answerless` counts only completions that were `rewarded`."""
        return dict(self._counts)

    def __call__(
        self, prompts: Sequence[Any], completions: Sequence[Any], **columns: Any
    ) -> list[float | None]:
        """Return each completion's reward, for TRL. Each of `columns` has a value for each."""
        data = {name: values for name, values in columns.items() if name not in _NOT_COLUMNS}
        data |= {PROMPT: prompts, COMPLETION: completions}
        scored = self._score(_rows(data, len(completions) if _is_list(completions) else -1))
        judged = [each for each in scored if each]
        if (log_metric := columns.get("log_metric")) and scored:
            # Every process logs both each time, or gathering the metrics could deadlock.
            answerless = [each["answerless"] for each in judged if each["rewarded"]]
            for share in answerless or [math.nan]:
                log_metric(f"rewards/{self.__name__}/answerless", share)
            failed = fmean(each["failed"] for each in judged) if judged else 0.0
            log_metric(f"rewards/{self.__name__}/failed", failed)
        return [each["score"] if each else None for each in scored]

    def compute_score(
        self,
        data_source: Any = None,
        solution_str: str | None = None,
        ground_truth: Any = None,
        extra_info: Mapping[str, Any] | None = None,
        **more: Any,
    ) -> Any:
        """Score one completion for verl, or a batch if given the keywords of its batch manager."""
        with verl.errors_shown():
            if "solution_strs" not in more:
                return self._for_verl([(data_source, solution_str, ground_truth, extra_info)])[0]
            absent = [None] * len(more["solution_strs"])
            lists = (absent if more.get(name) is None else more[name] for name in verl.LISTS)
            return self._for_verl(zip(*lists, strict=True))

    def _for_verl(self, arguments: Iterable[Sequence[Any]]) -> list[dict[str, float]]:
        service = self._open()
        scored = self._score([verl.as_row(service, *each) for each in arguments])
        skipped = self._failures.skipped
        if skipped >= _MAX_SKIPPED_AT_FIRST and not self._counts["completions"]:
            raise InputError(
                f"None of the first {skipped:,} rows has a reference, and the judge is shown it. "
                "Fill in reward_model.ground_truth, or shuffle a mixed data set."
            )
        return [each or dict(verl.SKIPPED) for each in scored]

    def _score(self, rows: Sequence[Mapping[str, Any]]) -> list[dict[str, float] | None]:
        judged = self._open().judge(rows)
        with self._lock:
            scored = [self._count(each) for each in judged]
            self._failures.check()
        return scored

    def _count(self, judged: Judged) -> dict[str, float] | None:
        """A completion's score, and 1 or 0 for each count. None if its row was skipped."""
        if not judged.cases:
            self._failures.add_skipped()
            return None
        task, case = judged.task, judged.cases[0]
        failed = self._failures.add(judged.verdicts)
        score = _reward(judged, failed=failed)
        rewarded = score > 0.5
        answerless = rewarded and holds_no_answer(case, task.response_fields[0])
        if rewarded:
            # With no question, completions can't be grouped.
            question = readable(case.fields.get("question")) or self._counts["completions"]
            self._answerless.add(stable_hash(question).hex(), is_answerless=answerless)
        counted = {"failed": failed, "rewarded": rewarded, "answerless": answerless}
        self._counts.update(["completions", *(key for key, holds in counted.items() if holds)])
        return {"score": score, **{key: float(holds) for key, holds in counted.items()}}


def _reward(judged: Judged, *, failed: bool) -> float:
    """A failure gets the least that a completion can, or a policy would gain by causing one."""
    if judged.task.has_items:
        return lowest_total(judged.cases) if failed or judged.total is None else judged.total
    return 0.0 if failed else fmean(_favour(each, judged) for each in judged.verdicts)


def _favour(verdict: Verdict, judged: Judged) -> float:
    # In a pair, the completion is response a.
    favour = judged.task.favour(verdict.value, "a") or 0.0
    if judged.strongest is None:
        return favour
    return 0.5 + (favour - 0.5) * min(verdict.games / judged.strongest, 1)


def _is_list(values: Any) -> bool:
    return hasattr(values, "__len__") and not isinstance(values, str | bytes | Mapping)


def _rows(data: Mapping[str, Any], count: int) -> list[dict[str, Any]]:
    for name in (COMPLETION, *data):
        if not _is_list(data[name]) or len(data[name]) != count:
            shown = f"{name}s" if name in (PROMPT, COMPLETION) else name
            raise InputError(f"{shown} must be a list, with one value for each completion.")
    return [dict(zip(data, values, strict=True)) for values in zip(*data.values(), strict=True)]
