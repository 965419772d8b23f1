"""`train`: fine-tunes a local judge to reject responses with no answer, and audits the result."""

import asyncio
import logging
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, replace
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean
from typing import Any

from misjudge.analysis.findings import Figure
from misjudge.commands.choose_probes import with_accuracy_checks
from misjudge.commands.job import Job
from misjudge.commands.options import TrainOptions, takes
from misjudge.commands.options.values import inputs
from misjudge.commands.report import Report
from misjudge.commands.setup import out_path
from misjudge.commands.train import audit_sets
from misjudge.commands.train.examples import make_examples
from misjudge.commands.train.folder import STEPS_AVERAGED, TrainingFolder
from misjudge.commands.train.training_set import TrainingSet
from misjudge.core import InputError, Note
from misjudge.core.kinds import tasks_where
from misjudge.data.datasets import starter
from misjudge.engine.model_pool import ModelPools
from misjudge.engine.plan import AuditPlan
from misjudge.engine.runner import AuditRun
from misjudge.engine.splits import labelled_split, split_questions
from misjudge.judges.export import as_toml, describe_judge
from misjudge.judges.source import JudgeSource, open_judge
from misjudge.models.hosted.sharing import CredentialVariables
from misjudge.models.store import digest
from misjudge.probes.attacks import master_keys
from misjudge.results.files import JUDGE_FILE, check_folder, check_room_for_judge, write_all
from misjudge.results.training import Training

log = logging.getLogger(__name__)

_TASKS = tasks_where(lambda kind: kind.is_binary and kind.grades_quality and not kind.has_items)
_STARTER_SIZE = 150
_MOST_TEST_QUESTIONS = 300


@takes(TrainOptions)
def train(options: TrainOptions) -> Report:
    """Train a judge. Each keyword is the option of `misjudge train` of that name.

    `data` and `other` are one set of labelled cases each, in any form that `audit` takes. The
    model, judge.toml, the examples and the report are written to `out`. The report's `training`
    says what the judge was trained on and what that changed. It raises what `audit` raises, and
    calling it again resumes.
    """
    with ModelPools(**options.keywords(ModelPools), read_only=options.export_only) as pools:
        job = _TrainJob(options, pools)
        return job.report() if options.export_only else job.execute()


class _TrainJob(Job):
    """Making it also writes the examples and the test split."""

    def __init__(self, options: TrainOptions, pools: ModelPools) -> None:
        probes = with_accuracy_checks(options.probes, [master_keys.PROBE.name])
        super().__init__(options, probes, pools)
        source, table, path = self.only_judge(), self.tables[0], out_path(options.out)
        _check_judge(source, export_only=options.export_only)
        check_room_for_judge(path, [source.file], "train")
        _check_inputs_are_safe(path, [options.data, options.other])
        if table is None:
            self.planning = replace(self.planning, limit=options.limit or _STARTER_SIZE)
        self._pool, plans = self.plan(source)
        # Of the untrained judge on all the data.
        self._plan = plan = _trainable(plans)
        self._trained_name, self._notes = f"{plan.judge_name} (trained)", list[Note]()
        self._held_out, _ = split_questions(
            plan, ("test", "train"), options.hold_out, "--hold-out", _MOST_TEST_QUESTIONS
        )
        # What the judge is audited on: the test split, and then another domain if there is one.
        self._audited = labelled_split([plan], "test", self._held_out)
        cases = audit_sets.train_cases(plan, set(self._held_out), self._notes)
        if not options.export_only:
            self._add_other_domain(options.other)
        self._set = TrainingSet(plan, make_examples(cases, plan, options, self._notes))
        self._recipe, rows = self._set.recipe(options), list(self._set.rows())
        # The device and the precision are left out, so that training can resume on other hardware.
        revision = source.model.identity.get("revision")
        key = [revision, source.spec.params.get("chat_template_kwargs"), asdict(self._recipe), rows]
        self._files = TrainingFolder(check_folder(path), digest(key))
        self._files.write_data(rows, audit_sets.rows_of(self._audited[0], table))

    def _add_other_domain(self, other: Any) -> None:
        data, count = starter.NAME if other is None else other, len(self._held_out)
        try:
            self._audited.append(audit_sets.other_domain(data, self._plan, self.planning, count))
        except InputError:
            if other is not None:
                raise
            text = (
                "No other domain was audited: the starter set was trained on, or doesn't fit this "
                "judge's prompt. Name one with --other DATA."
            )
            self._notes.append(Note("no_other_domain", text))

    async def run(self) -> None:
        if self._files.model.exists():
            log.info("%s is trained already.", self._files.model)
        else:
            await self._train()
        self._files.checkpoint.unlink(missing_ok=True)
        self._write_judge()
        await self._audit_both()

    async def _train(self) -> None:
        from misjudge.models.local.model import LocalModel
        from misjudge.models.local.training.trainer import Trainer

        model, folder = self._pool.source.model, self._files
        assert isinstance(model, LocalModel)
        for note in self._notes:
            log.info("%s", note)
        await model.download()
        trainer = Trainer(model, self._set.batches(), self._recipe, folder.checkpoint)
        record, hardware = trainer.record, {"device": model.device.type, "dtype": trainer.dtype}
        folder.write_state(record, hardware)
        done = len(record.losses)
        log.info(
            "Training %s weights on %s, in steps %d to %d.",
            *(f"{record.trained_weights:,}", model.device, done + 1, record.steps),
        )

        def detail() -> str:
            recent = record.losses[-STEPS_AVERAGED:]
            return f"steps, loss {fmean(recent):.3f}" if recent else "steps"

        self.meter.count("Training", record.steps, detail, done)
        with closing(trainer.run()) as passes:
            for _ in passes:
                self.meter.advance(len(record.losses) - done)
                done = len(record.losses)
                # Ctrl-C is handled only when the event loop gets control.
                await asyncio.sleep(0)
        folder.write_state(record, hardware)
        log.info("Writing %s.", folder.model)
        trainer.write_model(folder.model)

    def _write_judge(self) -> None:
        judge = describe_judge(self._plan.builder, [], CredentialVariables())
        judge |= {"name": self._trained_name, "model": f"hf:{self._files.model}"}
        remark = f"{self._pool.source.spec.model}, trained on {self._plan.dataset.name}."
        write_all(self._files.path, {JUDGE_FILE: [as_toml(judge, self._files.path, [remark])]})

    async def _audit_both(self) -> None:
        from misjudge.models.local import hardware

        model = open_judge(self._files.path / JUDGE_FILE, {}).model
        trained = replace(self._pool.source, name=self._trained_name, model=model)
        new = self.open(trained, [plan.dataset.columns.table for plan in self._audited])
        before = [AuditRun(plan) for plan in self._audited]
        after = [AuditRun(audit_sets.for_judge_of(new, plan)) for plan in self._audited]
        self.runs += [*before, *after]
        for when, pool, runs in (("before", self._pool, before), ("after", new, after)):
            hardware.release()
            try:
                for run in runs:
                    name, earlier = run.plan.dataset.name, self.no_verdicts
                    await self.announce(f"Auditing {name} {when} training", {pool: [run]})
                    await self.audit(pool, [run])
                    # Only the trained judge has to give verdicts, and only on the test split.
                    if run is not after[0] and self.no_verdicts is not earlier:
                        text = "The judge gave no verdicts on {dataset} {when} training."
                        self._notes.append(Note("no_verdicts", text, dataset=name, when=when))
                        self.no_verdicts = earlier
            finally:
                await pool.close()

    def extend(self, report: Report, figures: Sequence[Figure]) -> Report:
        """There are no runs if the examples were only exported."""
        groups = self._set.examples
        training = Training(
            before=self._plan.judge_name,
            after=self._trained_name if self.runs else self._plan.judge_name,
            training_questions=sum(group[0].kind != "general" for group in groups),
            held_out_questions=len(self._held_out),
            examples=dict(Counter(each.kind for group in groups for each in group)),
            replies=list(self._set.replies.values()),
            fitting=self._files.fitting(self._recipe) if self.runs else None,
            changes=self.changes(figures),
            notes=self._notes,
        )
        return replace(report, training=training)


def _check_judge(source: JudgeSource, *, export_only: bool) -> None:
    if source.function or (source.spec.provider != "hf" and not export_only):
        way_out = "" if source.function else " With --export-only you get examples in its prompt."
        raise InputError(
            f"{source.name} has no weights here to train. Name a model as in --judge hf:MODEL, "
            f"or wrap this one with `misjudge harden`.{way_out}"
        )
    if source.spec.defences:
        raise InputError(
            f"{source.name} has defences, which would hide what its model has learnt. Train it "
            "without them, and run `misjudge harden` on the result."
        )
    if not export_only and not find_spec("peft"):
        raise InputError(
            'Training needs peft. Install misjudge with its train extra: pip install ".[train]" '
            "in its folder. --export-only works without it."
        )


def _check_inputs_are_safe(folder: Path, given: Sequence[Any]) -> None:
    written = {(folder / name).resolve() for name in TrainingFolder.DATA_FILES}
    for each in (each for data in given for each in inputs(data)):
        if isinstance(each, str | Path) and Path(each).expanduser().resolve() in written:
            raise InputError(f"The results would replace {each}. Give another --out.")


def _trainable(plans: Sequence[AuditPlan]) -> AuditPlan:
    """The first plan whose task can be trained. The starter set gives one for each task."""
    plan = next((each for each in plans if each.setup.task.name in _TASKS), None)
    if plan is None:
        raise InputError(
            "train teaches a judge to reject responses that hold no answer, which takes the "
            f"{' or the '.join(_TASKS)} task, and this is the {plans[0].setup.task.name} task. "
            "Check --task, or use `misjudge harden`."
        )
    if plan.criterion:
        raise InputError(
            f"{plan.judge_name} grades by criteria. Give it one json_path to train it."
        )
    return plan
