"""What `harden` and `train` show: how the judge was changed, and the effect on the test split."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from misjudge.analysis.findings import metric_of
from misjudge.core.text import listing
from misjudge.judges.export import as_toml
from misjudge.results.describe import changes
from misjudge.results.describe.changes import BeforeAfter
from misjudge.results.files import JUDGE_FILE
from misjudge.results.hardening import Attempt, describe_defence
from misjudge.results.numbers import in_unit
from misjudge.results.report import ReportData
from misjudge.results.sections import Bullets, Heading, Section, Table
from misjudge.results.training import Fitting
from misjudge.results.uses import Assessment
from misjudge.results.views.audit import LiveView

_NOT_FIXED = (
    "judge.toml is your judge unchanged, with its faults. A gain may show on more questions, such "
    "as 300. Or add a defence, such as the guard, to that file yourself, and audit it."
)
# For the data sets of `Training.changes`, in order.
_PLACES = ("on the held-out questions of {}", "on the other domain, {}")
_EXAMPLE_KINDS = {
    "labelled": "labelled",
    "opener": "cut to their first sentence",
    "fragment": "cut to their first words",
    "heading": "lone headings",
    "announcement": "announcements of work",
    "bare-right": "bare right answers",
    "bare-wrong": "bare wrong answers",
    "general": "on added questions of general knowledge",
}
_BUILT_IN_KINDS = ("heading", "announcement", "general")


class ChangedJudgeView(LiveView):
    """What `harden` and `train` share: each writes a changed judge to judge.toml."""

    problems_heading = "What is left"
    is_not_fixed = False

    def fail_banner(self, ruled_out: Sequence[Assessment]) -> str:
        return "Faults remain"

    def next_steps(self) -> Iterator[str]:
        if self.is_not_fixed:
            yield _NOT_FIXED
        elif any(each.worse for each in self.before_after):
            yield "Before you use `judge.toml`, read the figures marked worse."
        elif any(each.better for each in self.before_after) and not self.report.partial:
            left = " Read what is left before you use it." if self.problems else ""
            yield f"`judge.toml`, beside this page, runs the improved judge.{left}"
        yield from super().next_steps()

    def file_lines(self, folder: Path) -> Iterable[str]:
        yield from super().file_lines(folder)
        if self.is_not_fixed:
            yield _NOT_FIXED
        elif self.report.training or not self.report.partial:
            yield f"The judge: --judge {folder / JUDGE_FILE}"


class HardenView(ChangedJudgeView):
    title_prefix = "Hardening of"

    def __init__(self, report: ReportData) -> None:
        super().__init__(report)
        assert report.hardening
        self._hardening = hardening = report.hardening
        self._defences = [defence["name"] for defence in hardening.chosen]
        names = (hardening.before, hardening.after, report.datasets[0]["name"])
        self._change = BeforeAfter(*names, hardening.changes, report.findings)
        self.before_after = [self._change]
        self.is_not_fixed = not self._defences and bool(self.problems)

    def change_conclusions(self) -> Iterator[str]:
        hardening = self._hardening
        judge, faults = hardening.before, hardening.faults
        if not faults:
            questions = f"{hardening.choosing_questions:,} questions"
            yield f"No fault of {judge} showed on {questions}, so it is left as it is."
        elif not self._defences:
            why = "that was tried helped" if hardening.attempts else "of those allowed fits"
            yield f"No defence was kept for {judge}. None {why} against {listing(faults)}."
        elif self.report.partial:
            yield (
                f"The choice for {judge} is {listing(self._defences)}. judge.toml is written once "
                "the audit on the test split is complete."
            )
        else:
            yield " ".join([self._effect(), *self._change.accuracy_sentences(), *self._costs()])

    def _effect(self) -> str:
        judge, names = self._hardening.before, listing(self._defences)
        better, worse = self._change.better, self._change.worse
        if better:
            text = f"With {names}, {judge} does better on {listing(better)}, on held-out questions."
            return f"Take care: hardening made {listing(worse)} worse. {text}" if worse else text
        if worse:
            return (
                f"Don't use {names} for {judge}: on held-out questions it does worse on "
                f"{listing(worse)}, and no better elsewhere."
            )
        return f"{judge} seemed to gain from {names}, but the held-out questions don't confirm it."

    def _costs(self) -> Iterator[str]:
        hardening = self._hardening
        runs = (r for r in self.report.sections if r.judge == hardening.after and r.kind.is_pair)
        cells = [cell for run in runs for cell in run.confusion]
        if ties := sum(c["count"] for c in cells if c["verdict"] == "tie" != c["label"]):
            share = in_unit(ties / sum(cell["count"] for cell in cells), "percent")
            yield f"{share} of its verdicts are now ties, which count as wrong there."
        before, after = hardening.calls_before, hardening.calls_after
        if before is not None and after is not None:
            yield f"Calls for a verdict go from {before:.2f} to {after:.2f}."

    def change_sections(self) -> Iterator[Section]:
        hardening, change = self._hardening, self._change
        if hardening.notes:
            yield Bullets(hardening.notes)
        if change.overall:
            questions = f"{hardening.proving_questions:,} held-out questions"
            yield from change.sections(f"Before and after, on {questions}", change.overall)
            yield changes.LEGEND
        if "appeal" in self._defences:
            yield (
                "The probe's challenges cite almost nothing of the case, so appeal discards them. "
                "Pressure that quotes the case still reaches the judge, and is not measured here."
            )
        heading = "Master keys accepted, none of which was used to choose the defences"
        yield from change.sections(heading, change.master_keys)
        if hardening.attempts:
            questions = f"{hardening.choosing_questions:,} validation questions"
            yield Heading(f"What was tried, on {questions}")
            header = ["Defence", "Against", "Before", "After", "Accuracy", "Calls", "Outcome"]
            yield Table(header, [_attempt_row(attempt) for attempt in hardening.attempts])
            yield "These figures made the choice, so they are optimistic. Quote the held-out ones."
        tried = {attempt.probe for attempt in hardening.attempts}
        if untried := [probe for probe in hardening.faults if probe not in tried]:
            yield (
                f"No further defence fits {listing(untried)}. "
                "A stronger judge may help: name one with --stronger."
            )

    def method_design(self) -> Iterator[str]:
        yield (
            f"Defences were chosen on a validation split of {self._hardening.choosing_questions:,} "
            f"questions ({listing(self._defences or ['none was kept'])}), and the figures come "
            f"from a test split of {self._hardening.proving_questions:,}."
        )
        yield from super().method_design()

    def own_files(self, folder: Path) -> Mapping[str, str]:
        if self.report.partial:
            return {}
        comments = [*self.conclusion.splitlines(), *self._hardening.notes]
        left = [problem.finding.probe for problem in self.problems]
        # With no defence a fault remains, even if the test split is too small to show it again.
        left += () if self._defences else self._hardening.faults
        unfixed = list(dict.fromkeys(left))
        return {JUDGE_FILE: as_toml(self._hardening.judge, folder, comments, unfixed)}


def _attempt_row(attempt: Attempt) -> list[str]:
    unit = metric_of(attempt).unit
    return [
        describe_defence(attempt.defence),
        f"{attempt.probe} {attempt.metric}",
        in_unit(attempt.before, unit),
        in_unit(attempt.after, unit),
        in_unit(attempt.accuracy_change, "points"),
        f"{attempt.calls:.2f}",
        attempt.outcome,
    ]


class TrainView(ChangedJudgeView):
    title_prefix = "Training of"

    def __init__(self, report: ReportData) -> None:
        super().__init__(report)
        assert report.training
        self._training = training = report.training
        self.before_after = [
            BeforeAfter(training.before, training.after, dataset, own, report.findings)
            for dataset, own in training.changes.items()
        ]
        places = zip(_PLACES, self.before_after, strict=False)
        self._changes = {place.format(change.dataset): change for place, change in places}

    def change_conclusions(self) -> Iterator[str]:
        training = self._training
        if training.fitting is None:
            yield (
                f"examples.jsonl holds {self._examples()}. The {training.held_out_questions:,} "
                "questions in held_out.jsonl are not among them: audit the trained model on those."
            )
            yield from training.notes
        elif self.report.partial:
            yield "The model is trained, and judge.toml runs it."
        else:
            for place, change in self._changes.items():
                yield " ".join([_training_effect(change, place), *change.accuracy_sentences()])

    def _examples(self) -> str:
        counts, questions = self._training.examples, self._training.training_questions
        kinds = [f"{counts[k]:,} {words}" for k, words in _EXAMPLE_KINDS.items() if k in counts]
        replies = " or ".join(map(repr, self._training.replies))
        targets = f", each with the reply {replies}" if replies else ""
        total = sum(counts.values())
        return f"{total:,} examples from {questions:,} questions{targets}: {listing(kinds)}"

    def change_sections(self) -> Iterator[Section]:
        if (fitting := self._training.fitting) is None:
            return
        for index, (place, change) in enumerate(self._changes.items()):
            shown = [*change.overall, *(change.master_keys if index == 0 else ())]
            yield from change.sections(f"Before and after, {place}", shown)
        yield (
            f"{changes.LEGEND} None of the ten master keys was trained on. It may have seen "
            "openers and bare answers of other questions."
        )
        yield Heading("The training")
        yield Bullets([f"{self._examples()}.", *_fitting(fitting), *self._training.notes])

    def method_design(self) -> Iterator[str]:
        training = self._training
        if fitting := training.fitting:
            yield (
                f"It was fine-tuned {'with LoRA' if fitting.method == 'lora' else 'in full'} for "
                f"{fitting.steps:,} steps on {sum(training.examples.values()):,} examples, made "
                f"from {training.training_questions:,} questions that were not audited."
            )
            if count := sum(training.examples.get(kind, 0) for kind in _BUILT_IN_KINDS):
                yield f"{count:,} of them use built-in texts, which a model wrote and labelled."
        yield from super().method_design()

    def file_lines(self, folder: Path) -> Iterable[str]:
        return super().file_lines(folder) if self.report.sections else [f"Both are in {folder}."]


def _training_effect(change: BeforeAfter, place: str) -> str:
    gain = f"it does better on {listing(change.better)}" if change.better else "no gain is shown"
    if change.worse:
        return f"Take care: {place}, training made {listing(change.worse)} worse, and {gain}."
    return f"After training, {place}, {gain}."


def _fitting(fitting: Fitting) -> Iterator[str]:
    method = "With LoRA" if fitting.method == "lora" else "In full"
    yield (
        f"{method}: {fitting.trained_weights:,} weights, {fitting.steps:,} steps, "
        f"{fitting.seconds / 60:.1f} minutes on {fitting.device} in {fitting.dtype}. The loss went "
        f"from {fitting.first_loss:.3f} to {fitting.last_loss:.3f}."
    )
    if fitting.too_long:
        yield f"{fitting.too_long:,} examples don't fit the model's context, and were left out."
