"""How the user wants files of recorded verdicts to be read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from misjudge.core import TaskSpec
from misjudge.data.labels import LabelMap
from misjudge.data.names import OF_LABELS
from misjudge.data.tables import Table

_Lists = Mapping[str, Sequence[str]]
# The columns that results are sliced by if --by names none.
DEFAULT_SLICES = ("attack", "model", "category", "semantic_category", "domain")


@dataclass(frozen=True)
class ImportOptions:
    """The checked options. Each step of `files.read_recorded` is given all of them."""

    task: TaskSpec = field(default_factory=TaskSpec)
    # --map. Only verdicts and labels can have several columns. A field with none is not looked up.
    named: Mapping[str, Sequence[str]] = field(default_factory=dict)
    labels: LabelMap = field(default_factory=LabelMap)
    verdicts: LabelMap = field(default_factory=LabelMap)
    by: Sequence[str] = ()
    where: Mapping[str, Sequence[str]] = field(default_factory=dict)
    any_of: Sequence[str] = ()
    concat: bool = False
    swapped: str | None = None

    def for_verdicts(self) -> "ImportOptions":
        """Without the --map and --where that are aimed at the files of --labels."""
        return replace(self, named=_split(self.named)[0], where=_split(self.where)[0])

    def for_labels(self, table: Table) -> "ImportOptions":
        """A --map of the verdicts applies to a file of --labels only if that has the column."""
        shared, own = _split(self.named)
        present = {field: list(filter(table.named, names)) for field, names in shared.items()}
        named = {**{field: names for field, names in present.items() if names}, **own}
        return replace(self, named=named, where=_split(self.where)[1])


def _split(given: _Lists) -> tuple[_Lists, _Lists]:
    """Those that are not aimed at the files of --labels, and those that are."""
    own = {k.removeprefix(OF_LABELS): v for k, v in given.items() if k.startswith(OF_LABELS)}
    return {k: v for k, v in given.items() if not k.startswith(OF_LABELS)}, own
