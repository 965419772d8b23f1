"""One audit from its plan to its report: the judges in turn, under one store and one budget."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from misjudge.data.labels import Meanings
from misjudge.data.tables import Table
from misjudge.judges.rehearsed import RehearsedJudge
from misjudge.judges.source import Source
from misjudge.models.prices import cost_usd
from misjudge.models.rehearsal import Rehearsal
from misjudge.models.store import Store
from misjudge.models.stored import Budget, BudgetSpentError, StoredModel
from misjudge.probes import PROBES, agreement
from misjudge.probes.findings import Evidence, find
from misjudge.probes.study import study
from misjudge.report.progress import Meter
from misjudge.report.report import Report, Section
from misjudge.report.trials import trial_rows
from misjudge.workflows.notes import notes
from misjudge.workflows.plan import Choices, Subject, plan
from misjudge.workflows.runner import Run
from misjudge.workflows.silence import SilentJudgeError

_SENT = {"system", "prompt", "messages", "params", "read"}


@dataclass(frozen=True)
class _Entry:
    source: Source
    model: StoredModel
    runs: Sequence[Run]


class Session:
    def __init__(
        self,
        store: Store,
        choices: Choices,
        tolerances: Mapping[str, float],
        max_calls: int | None,
        *,
        dry_run: bool,
    ) -> None:
        self._store, self._choices, self._tolerances = store, choices, tolerances
        self._max_calls, self._dry_run = max_calls, dry_run
        # A dry run counts the whole audit, to show whether a budget would be enough.
        self._budget = Budget(None if dry_run else max_calls)
        self._entries: list[_Entry] = []
        self._is_budget_spent = False
        # A judge that gave no verdict on one data set doesn't stop the rest of the audit.
        self.silence: SilentJudgeError | None = None

    def add(
        self,
        source: Source,
        tables: Sequence[Table | None],
        *,
        concurrency: int | None,
        fresh: bool,
    ) -> None:
        inner = Rehearsal(source.model) if self._dry_run else source.model
        digests = [table and table.digest for table in tables]
        choices, sent = self._choices, source.spec.model_dump(include=_SENT)
        work = [digests, sent, choices.limit, choices.seed, [p.name for p in choices.probes]]
        model = StoredModel(
            inner, self._store, self._budget, concurrency=concurrency, fresh=fresh, work=work
        )
        runs = []
        for subject in plan(source, model, tables, self._choices):
            judge = RehearsedJudge(subject.built.judge) if self._dry_run else subject.built.judge
            runs.append(Run(subject, judge, self._choices.seed))
        self._entries.append(_Entry(source, model, runs))

    async def run(self, meter: Meter) -> None:
        subjects = [run.subject for entry in self._entries for run in entry.runs]
        meter.start(
            trials=sum(len(subject.dataset.cases) * subject.calls_per_case for subject in subjects),
            cases=sum(len(subject.dataset.cases) for subject in subjects),
            sent=lambda: sum(entry.model.usage.sent for entry in self._entries),
        )
        for entry in self._entries:
            try:
                for run in entry.runs:
                    await self._execute(run, entry.model, meter)
            finally:
                await entry.model.close()

    async def _execute(self, run: Run, model: StoredModel, meter: Meter) -> None:
        try:
            await run.execute(model.concurrency, meter.case_done)
        except Exception as error:
            await model.drain()
            if isinstance(error, BudgetSpentError):
                self._is_budget_spent = True
            elif isinstance(error, SilentJudgeError):
                self.silence = self.silence or error
            else:
                raise

    @property
    def has_trials(self) -> bool:
        return any(run.evidence().originals for entry in self._entries for run in entry.runs)

    def finish(self) -> None:
        if not self._dry_run and not self._is_budget_spent:
            for entry in self._entries:
                entry.model.finish_run()

    def report(self, stopped: str | None = None) -> Report:
        if self._is_budget_spent:
            stopped = stopped or f"The budget of {self._max_calls} calls was spent."
        if self.silence:
            stopped = stopped or self.silence.summary
        runs = [run for entry in self._entries for run in entry.runs]
        by_judge = [[run.evidence() for run in entry.runs] for entry in self._entries]
        evidence = [each for group in by_judge for each in group]
        sections = [
            _section(run.subject, e, self._choices.meanings)
            for run, e in zip(runs, evidence, strict=True)
        ]
        if self._dry_run:
            by_judge, evidence = [], []
        judges = [self._describe_judge(entry) for entry in self._entries]
        tables = {run.subject.dataset.name: run.subject.dataset.columns.table for run in runs}
        costs = [judge["cost_usd"] for judge in judges]
        figures = [figure for group in by_judge for figure in find(group, self._tolerances)]
        return Report(
            findings=[figure.finding for figure in figures],
            study=study(evidence, figures),
            own_probes=[p.entry for p in self._choices.probes if p.name not in PROBES],
            calls={key: sum(judge["calls"][key] for judge in judges) for key in judges[0]["calls"]},
            cost_usd=None if None in costs else sum(costs),
            stopped=stopped,
            options=self._describe_options(),
            judges=judges,
            datasets=[table.describe(name) for name, table in tables.items()],
            sections=sections,
            trials=[row for each in evidence for row in trial_rows(each)],
        )

    def _describe_judge(self, entry: _Entry) -> dict[str, Any]:
        usage, identity = entry.model.usage, entry.source.model.identity
        calls = {"sent": usage.sent, "reused": usage.reused}
        if self._dry_run:
            calls |= {"sent": 0, "planned": usage.sent}
        return {
            "name": entry.source.name,
            "model": dict(identity),
            "verdict": entry.source.spec.verdict.model_dump(exclude_none=True),
            "calls": calls,
            "retries": entry.source.model.retries,
            "adapted": usage.adapted,
            "tokens": {"input": usage.input_tokens, "output": usage.output_tokens},
            "cost_usd": cost_usd(identity, usage.sent, usage.input_tokens, usage.output_tokens),
            "oldest_reused_seconds": usage.oldest_reused
            and round(time.time() - usage.oldest_reused),
        }

    def _describe_options(self) -> dict[str, Any]:
        choices = self._choices
        return {
            "probes": [probe.name for probe in choices.probes],
            "limit": choices.limit,
            "seed": choices.seed,
            "by": list(choices.by),
            "tolerance": dict(self._tolerances),
            "labels": choices.meanings.describe(),
            "verdict_threshold": choices.verdict_threshold,
            "max_calls": self._max_calls,
        }


def _section(subject: Subject, evidence: Evidence, meanings: Meanings) -> Section:
    return Section(
        judge=subject.name,
        dataset=subject.dataset.name,
        criterion=subject.criterion,
        task=evidence.task.name,
        scale=evidence.task.scale,
        cases=len(evidence.originals),
        cases_planned=len(subject.dataset.cases),
        columns=subject.dataset.columns.of_field,
        settings=subject.built.settings,
        probes=[probe.name for probe in subject.probes],
        skipped=subject.skipped,
        notes=list(notes(subject, meanings, evidence.trials)),
        outcomes=evidence.outcomes,
        confusion=agreement.confusion(evidence.originals, evidence.task),
    )
