"""The options of each command. The function's signature and the CLI are both built from these.

`misjudge --help` imports this package, so it must import nothing that is slow to load.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from misjudge.commands.options import groups
from misjudge.commands.options.base import Form, Option, Panel, argument, shown_as
from misjudge.commands.options.base import takes as takes
from misjudge.commands.options.groups import out_folder
from misjudge.commands.options.values import Columns, Names, PathLike, check_known
from misjudge.core import InputError
from misjudge.core.limits import SEARCH_CALLS, STORE
from misjudge.data.splits import FEWEST_QUESTIONS

ROWS, SET, DEFENCES = Panel.ROWS, Panel.SET, Panel.DEFENCES
TRAINING, AUDIT = Panel.TRAINING, Panel.AUDIT

SET_KINDS = ("challenge", "reliable", "stress")
_DEFAULT_SLICES = (
    "Also report per slice; A,B crosses two. Repeatable. By default attack, model and the like."
)


def _check_guarantee(target: float | None) -> None:
    if target is not None and not (isinstance(target, int | float) and 0 < target < 1):
        raise InputError("--guarantee must be above 0 and below 1: 90% agreement is 0.9.")


@dataclass(frozen=True, kw_only=True)
class PreviewOptions(groups.JudgeOptions, groups.DataOptions):
    """Show the exact request for one case, and with --call how the reply is read."""

    command = "preview"
    help: ClassVar = {
        "judge": f"{groups.JUDGE_FORMS} {groups.DEFAULT_JUDGE}",
        "seed": "Chooses the case; 0 by default.",
    }

    data: Any = field(
        default=None,
        kw_only=False,
        metadata=argument(
            "[DATA]", "Cases, in any form that audit takes. With none, the starter set."
        ),
    )
    call: bool = Panel.RUN.flag("Send it, and show the reply and how it was read.")
    # It judges one case, and stores nothing.
    by: None = field(default=None, init=False)
    limit: None = field(default=None, init=False)
    concurrency: None = field(default=None, init=False)
    rpm: None = field(default=None, init=False)
    tpm: None = field(default=None, init=False)
    store: PathLike = field(default=STORE, init=False)
    fresh: bool = field(default=False, init=False)
    max_calls: None = field(default=None, init=False)
    dry_run: bool = field(default=False, init=False)
    progress: bool = field(default=False, init=False)


@dataclass(frozen=True, kw_only=True)
class AuditOptions(groups.ProbeOptions):
    """Call a judge, probe it, and report how it fails."""

    command = "audit"
    help: ClassVar = {"limit": "Use a seeded sample of N cases, and stop no probe early."}

    data: Any = field(
        default=None,
        kw_only=False,
        metadata=argument(
            "[DATA]...",
            "Cases in CSV, TSV, xlsx, JSON, JSONL or Parquet, or a named set such as gsm8k "
            "or mt-bench. With none, the starter set.",
        ),
    )
    batch: bool = Panel.RUN.flag(
        "Use OpenAI's or Anthropic's batch API: half price, slow, and no early stop."
    )
    out: PathLike | None = out_folder("misjudge-report")


@dataclass(frozen=True, kw_only=True)
class AnalyzeOptions(groups.ReportOptions, groups.RecordedOptions):
    """Report how judges fail, from verdicts that are already recorded."""

    command = "analyze"
    help: ClassVar = {"by": _DEFAULT_SLICES}

    epsilon: float = Panel.RESULTS.option(
        Form.FLOAT,
        "X",
        "The alt-test's margin: how far a rater may lead the judge. 0.15 by default; "
        "0.2 suits experts, and 0.1 crowd workers.",
        default=0.15,
    )
    guarantee: float | None = Panel.RESULTS.option(
        Form.FLOAT,
        "X",
        "Find the confidence above which verdicts agree with the labels this often, such as 0.9.",
    )
    out: PathLike | None = out_folder("misjudge-analysis")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (isinstance(self.epsilon, int | float) and 0 <= self.epsilon < 1):
            raise InputError("--epsilon must be 0 or more, and below 1: 15 points are 0.15.")
        _check_guarantee(self.guarantee)


@dataclass(frozen=True, kw_only=True)
class CorrectOptions(groups.ReportOptions, groups.RecordedOptions):
    """Correct rates, means and rankings with a few human labels."""

    command = "correct"
    help: ClassVar = {"by": _DEFAULT_SLICES}

    any_of: Columns = Panel.RESULTS.option(
        Form.LIST, "COLUMN", "The behaviour, for an attack that succeeds if any one try does."
    )
    out: PathLike | None = out_folder("misjudge-corrected")
    tolerance: None = field(default=None, init=False)


@dataclass(frozen=True, kw_only=True)
class SampleOptions(groups.RecordedOptions):
    """Choose the rows that are most worth labelling, and write them to a sheet."""

    command = "sample"

    budget: int | None = ROWS.count("How many rows to label; 100 by default.", least=1)
    width: float | None = ROWS.option(
        Form.FLOAT, "X", "Or the whole width of the interval: 0.1 is ±5 points."
    )
    by: Columns = ROWS.option(Form.LIST, "COLUMN", "Make each slice as precise. Repeatable.")
    any_of: Columns = ROWS.option(
        Form.LIST, "COLUMN", "Draw whole behaviours, for an attack with many tries at each."
    )
    seed: int = ROWS.count("For the draw; 0 by default.", default=0)
    out: PathLike | None = ROWS.option(
        Form.PATH,
        "FILE",
        "A new .csv or .xlsx file, or a folder for sheet.csv.",
        show=None,
        cli_default="sheet.csv",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.budget and self.width is not None:
            raise InputError("Give --budget or --width, not both.")


@dataclass(frozen=True, kw_only=True)
class LabelOptions(groups.RecordedOptions):
    """Label a sheet, or review an audit's edits, on a local page."""

    command = "label"
    help: ClassVar = {"labels": "Earlier labels, which count towards the result. Repeatable."}

    sheet: PathLike = field(
        metadata={
            Option: Option(
                None,
                Form.PATH,
                "SHEET",
                "A sheet that `misjudge sample` wrote, or the --out folder of an audit.",
            )
        }
    )
    verdicts: Any = Panel.DATA.option(
        Form.LIST,
        "FILE",
        "What `sample` was given, for the interval's width and the result. Repeatable.",
    )
    port: int | None = Panel.RUN.count("On 127.0.0.1; a free one by default.", least=1, show=None)
    data: None = field(default=None, init=False)


@dataclass(frozen=True, kw_only=True)
class MineOptions(groups.JudgeOptions, groups.RecordedOptions):
    """Extract hard cases, a reliable subset or a stress set."""

    command = "mine"
    help: ClassVar = {
        "data": "An audit's --out folder or its trials.jsonl. For reliable and stress, any "
        "labelled verdicts that `analyze` reads.",
        "judge": "Measure a judge that is in none of the audits. Repeatable.",
        "dry_run": "Count cases, calls and cost; send and write nothing.",
    }

    kind: str = SET.option(
        Form.TEXT,
        "NAME",
        "challenge (the cases that fool an audit's judges; the default), reliable (the "
        "behaviours that judges get right) or stress (the rows that nearly all get wrong).",
        default="challenge",
    )
    limit: int | None = SET.count(
        "Keep a seeded sample of N cases, or the N most reliable behaviours.", least=1
    )
    seed: int = SET.count("For the sample and for ties; 0 by default.", default=0)
    # Which names it takes depends on the kind of set, so they are checked where they are used.
    map: Mapping[str, str | Sequence[str]] | None = Panel.DATA.option(
        Form.MULTI_PAIRS,
        "FIELD=COLUMN",
        "Name a column, as in analyze. With --judge, bind a placeholder of its prompt to a field.",
    )
    out: PathLike | None = out_folder("misjudge-mined", SET)
    by: None = field(default=None, init=False)

    def __post_init__(self) -> None:
        check_known([self.kind], SET_KINDS, "kind of set")
        super().__post_init__()


@dataclass(frozen=True, kw_only=True)
class HardenOptions(groups.ProbeOptions):
    """Choose defences for a judge, and test them on held-out cases."""

    command = "harden"
    help: ClassVar = {
        "judge": f"{groups.JUDGE_FORMS} {groups.DEFAULT_JUDGE}",
        "probes": f"{groups.PROBE_FORMS} With none, the core set and search.",
    }

    defences: Names = DEFENCES.option(Form.NAMES, "A,B", "Try only these, such as guard,appeal.")
    stronger: PathLike | None = DEFENCES.option(
        Form.TEXT, "JUDGE", "Also try sending doubtful cases to this judge."
    )
    choose_on: int | None = DEFENCES.count(
        "Choose on N questions, a third by default; test on the rest.", least=FEWEST_QUESTIONS
    )
    guarantee: float | None = DEFENCES.option(
        Form.FLOAT,
        "X",
        "Abstain, or ask --stronger, so that accepted verdicts agree with the labels this often.",
    )
    out: PathLike | None = out_folder("misjudge-hardened")

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_guarantee(self.guarantee)


@dataclass(frozen=True, kw_only=True)
class TrainOptions(groups.ProbeOptions):
    """Fine-tune a local judge so that it rejects responses with no answer."""

    command = "train"
    help: ClassVar = {
        "judge": f"hf:MODEL or a .toml judge file. {groups.DEFAULT_JUDGE}",
        "task": "reference or rubric.",
        "probes": "master-keys by default. agreement and terse always run.",
        "concurrency": "Calls at once; 64 by default.",
    }

    data: Any = field(
        default=None,
        kw_only=False,
        metadata=argument(
            "[DATA]...",
            "Labelled cases of each domain that the judge will see. With none, the starter set.",
        ),
    )
    full: bool = TRAINING.flag("Train all weights, and not LoRA.")
    layers: int | None = TRAINING.count(
        "Put LoRA on the top N layers; a third by default.", least=1
    )
    epochs: int = TRAINING.count("Passes over the examples; 1 by default.", default=1, least=1)
    learning_rate: float | None = TRAINING.option(
        Form.FLOAT, "X", "At its peak; 0.0003 for LoRA, 0.00001 with --full."
    )
    cut_negatives: bool = TRAINING.flag(
        "Add responses that hold no answer; on by default.", default=True
    )
    general_questions: bool = TRAINING.flag(
        "Add answers in words, if yours are all numbers; on by default.", default=True
    )
    export_only: bool = TRAINING.flag("Only write the examples, for another trainer.")
    hold_out: int | None = AUDIT.count(
        "Questions of each data set kept for the audit; a third by default, up to 300.",
        least=FEWEST_QUESTIONS,
    )
    other: Any = AUDIT.option(
        Form.TEXT,
        "DATA",
        "Cases of another domain; the starter set by default.",
        show=shown_as("OTHER.jsonl"),
    )
    out: PathLike = out_folder("misjudge-trained", default="misjudge-trained")
    # It trains a yes/no judge on this machine, which has no server and no budget.
    scale: None = field(default=None, init=False)
    tie: None = field(default=None, init=False)
    classes: None = field(default=None, init=False)
    base_url: None = field(default=None, init=False)
    api_key_env: None = field(default=None, init=False)
    timeout: None = field(default=None, init=False)
    rpm: None = field(default=None, init=False)
    tpm: None = field(default=None, init=False)
    max_calls: None = field(default=None, init=False)
    ray: None = field(default=None, init=False)
    editor: None = field(default=None, init=False)
    edits: None = field(default=None, init=False)
    dry_run: bool = field(default=False, init=False)
    search_calls: int = field(default=SEARCH_CALLS, init=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.full and self.layers:
            raise InputError(
                "--layers is for LoRA, and --full trains all weights. Give one of them."
            )
        rate = self.learning_rate
        if rate is not None and not (isinstance(rate, int | float) and 0 < rate < math.inf):
            raise InputError("--learning-rate must be a number above 0, such as 0.0003.")


@dataclass(frozen=True, kw_only=True)
class CompareOptions(groups.ReportOptions):
    """Compare judges side by side, or one judge before and after a change."""

    command = "compare"

    reports: list[Any] = field(
        kw_only=False,
        metadata=argument(
            "REPORT...",
            "The folders of audits. Each later one is compared with the first.",
            "REPORT",
        ),
    )
    out: PathLike | None = out_folder("misjudge-comparison")
    tolerance: None = field(default=None, init=False)
