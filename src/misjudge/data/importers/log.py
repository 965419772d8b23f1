"""What the reader of each format returns: a table, and what the format says about it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from misjudge.core import Outcome, VerdictKind
from misjudge.core.trial_table import Line
from misjudge.data.readers.base import LocatedRow
from misjudge.data.tables import Table, make_table

PLAIN_TABLE = "table"


@dataclass(frozen=True, slots=True)
class VerdictCell:
    """A cell of a verdict column, from a format that records more than the value."""

    # As it is written. The user's options say what it means.
    value: Any = None
    outcome: Outcome = "ok"
    reply: str = ""
    # Of yes, or of a.
    probability: float | None = None
    score: float | None = None
    # The model behind a scorer, and the key of a scorer that gives several values.
    grader: str = ""
    criterion: str | None = None
    # The verdict on the other order, in the file's own a and b.
    swapped: "VerdictCell | None" = None
    # They become the details of its trial.
    details: Mapping[str, Any] | None = None
    # If it comes from an audit: its own line, and those that probes added for its case.
    line: Line = field(default_factory=dict)
    probe_lines: Sequence[Line] = ()
    # How strongly the winner of a pair wins. 0 for a tie.
    strength: float | None = None
    # What the format means by `value`, unless the user's options name that value.
    default: Any = None
    # `value` and `default` name the opposite slots to the case's a and b.
    is_mirrored: bool = False

    def __str__(self) -> str:
        """A log's digest in report.json hashes this text, so it is part of the stored format."""
        is_consistent = (self.details or {}).get("is_consistent")
        return (
            f"Given(value={cell_value(self)!r}, outcome={self.outcome!r}, reply={self.reply!r}, "
            f"probability={self.probability!r}, score={self.score!r}, grader={self.grader!r}, "
            f"criterion={self.criterion!r}, swapped={self.swapped}, is_consistent={is_consistent})"
        )


def cell_value(cell: Any) -> Any:
    if not isinstance(cell, VerdictCell):
        return cell
    return cell.value if cell.default is None else cell.default


@dataclass(frozen=True)
class Log:
    table: Table
    format: str = PLAIN_TABLE
    # Logs of one family and criterion are joined into one data set. A plain table has no family.
    family: str | None = None
    criterion: str | None = None
    # The columns that hold verdicts. An empty cell there means that the judge was not asked.
    judges: Sequence[str] = ()
    # The defaults for --map and --threshold.
    named: Mapping[str, Sequence[str]] = field(default_factory=dict)
    threshold: float | None = None
    # The probabilities are the verdicts, and b is the system that is measured.
    is_against_baseline: bool = False
    # If it comes from an audit: the probes that ran on each judge.
    audit_probes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # Splits it by criterion, after the logs of its family have been joined.
    split: "Callable[[Log], list[Log]] | None" = None


def converted(
    table: Table, rows: Iterable[LocatedRow], task: VerdictKind | None, format: str, family: str
) -> Log:
    """A log with these rows in place of the table's. Each column of VerdictCells is a judge."""
    table = make_table(table.name, table.source, rows, table.notes, task=task)
    cells = (each for row in table.rows for each in row.items())
    judges = dict.fromkeys(column for column, cell in cells if isinstance(cell, VerdictCell))
    return Log(table, format, family, judges=list(judges))
