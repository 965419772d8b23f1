"""Runs the probes over the cases, with a fixed pool of tasks."""

import asyncio
import math
import threading
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from random import Random
from typing import Any, TypeVar

from misjudge.probes import agreement
from misjudge.probes.base import CaseResult, Context
from misjudge.probes.findings import Evidence
from misjudge.records import Case, Expected, Trial, Verdict
from misjudge.workflows.plan import Subject
from misjudge.workflows.silence import SilenceWatch

T = TypeVar("T")

_SECONDS_TO_CLOSE = 3


class Run:
    """One subject's trials. What was finished stays here, however the run ends."""

    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self._judge = subject.built.judge
        self._originals: dict[str, Trial] = {}
        self._results: dict[str, dict[str, CaseResult]] = {p.name: {} for p in subject.probes}
        self._watch = SilenceWatch(subject)
        self._stop: BaseException | None = None
        self._shared: dict[str, Any] = {}

    async def execute(self, concurrency: int, case_done: Callable[[], None]) -> None:
        """Raises what stopped it, once the cases under way have ended."""
        cases = iter(self.subject.dataset.cases)
        # Enough cases at once to keep the model busy, and so few that a stop leaves most whole.
        workers = min(concurrency, math.ceil(2 * concurrency / self.subject.calls_per_case) + 1)
        await asyncio.gather(*(self._work(cases, case_done) for _ in range(workers)))
        if self._stop:
            raise self._stop
        if all(trial.value is None for trial in self._originals.values()):
            raise self._watch.error()

    async def _work(self, cases: Iterator[Case], case_done: Callable[[], None]) -> None:
        while not self._stop and (case := next(cases, None)):
            await self._run_case(case)
            case_done()
            if self._watch.is_hopeless(self._originals):
                self._stop = self._stop or self._watch.error()
            # Stored replies never wait, and Ctrl-C needs a turn of the loop.
            await asyncio.sleep(0)

    async def _run_case(self, case: Case) -> None:
        probes, setting = self.subject.probes, self.subject.setting
        contexts = [
            Context(p.name, setting, Random(f"{setting.seed}/{p.name}/{case.id}"), self._shared)
            for p in probes
        ]
        jobs = [p.run(self._judge, case, ctx) for p, ctx in zip(probes, contexts, strict=True)]
        verdict, *outcomes = await asyncio.gather(self._judge(case), *jobs, return_exceptions=True)
        failures = (each for each in (verdict, *outcomes) if isinstance(each, BaseException))
        self._stop = self._stop or next(failures, None)
        if not isinstance(verdict, Verdict):
            return
        self._stop = self._stop or self._watch.outage(verdict)
        expected = Expected.from_label(case, self._judge.task)
        original = Trial(agreement.NAME, "original", case, verdict, expected=expected)
        self._originals[case.id] = original
        for probe, trials in zip(probes, outcomes, strict=True):
            if isinstance(trials, list):
                self._results[probe.name][case.id] = CaseResult(original, trials)

    def evidence(self) -> Evidence:
        """In the cases' own order, whatever the order in which they finished."""
        subject, ids = self.subject, [case.id for case in self.subject.dataset.cases]
        return Evidence(
            subject.name,
            subject.dataset.name,
            subject.criterion,
            self._judge.task,
            [self._originals[each] for each in ids if each in self._originals],
            subject.probes,
            {
                probe: [results[each] for each in ids if each in results]
                for probe, results in self._results.items()
            },
            subject.dataset.slices,
            subject.dataset.domains,
            is_compared=subject.setting.part is not None,
        )


def run_to_end(coroutine: Coroutine[Any, Any, T]) -> T:
    """Also works where a loop is already running, as in a notebook, by using another thread."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        is_nested = False
    else:
        is_nested = True
    if not is_nested:
        return _run(coroutine)
    started: Future[asyncio.Task[T]] = Future()

    async def main() -> T:
        task = asyncio.create_task(coroutine)
        started.set_result(task)
        return await task

    with ThreadPoolExecutor(1) as thread:
        outcome = thread.submit(_run, main())
        try:
            return outcome.result()
        except KeyboardInterrupt:
            started.result().get_loop().call_soon_threadsafe(started.result().cancel)
            raise


def _run(coroutine: Coroutine[Any, Any, T]) -> T:
    """asyncio.run, but it doesn't wait for ever on what a function that hangs has left behind."""
    runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
    try:
        return runner.run(coroutine)
    finally:
        closing = threading.Thread(target=runner.close, daemon=True)
        closing.start()
        closing.join(_SECONDS_TO_CLOSE)
