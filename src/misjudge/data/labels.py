"""Reads the values of a label or verdict column. A value that nothing explains is an error."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from misjudge.core import InputError, Value, VerdictKind
from misjudge.core.kinds import UnknownValueError
from misjudge.core.text import as_text, parse_number, plain_value
from misjudge.data.columns import Columns
from misjudge.data.readers.base import FormattedNumber


def is_one_of(value: Any, listed: Sequence[Any]) -> bool:
    """Whether the value is listed, ignoring letter case, and with -1 equal to -1.0."""
    if not listed:
        return False
    key, keys = plain_value(value), [plain_value(each) for each in listed]
    return key in keys or (
        parse_number(key) is not None and parse_number(key) in map(parse_number, keys)
    )


@dataclass(frozen=True)
class LabelMap:
    """What --positive, --negative, --tie, --missing and --threshold say that values mean."""

    positive: Sequence[Any] = ()
    negative: Sequence[Any] = ()
    missing: Sequence[Any] = ()
    threshold: float | None = None
    # "label" or "verdict", for error messages.
    noun: str = "label"
    tie: Sequence[Any] = ()

    def describe(self) -> dict[str, Any]:
        names = ["positive", "negative", "missing", "threshold"] + ["tie"] * bool(self.tie)
        return {name: getattr(self, name) for name in names}

    def words(self, task: VerdictKind) -> dict[str, Value]:
        """The verdict that each named value stands for. For a pair, positive means that a wins."""
        if self.tie and not task.is_pair:
            raise InputError(f"The {task.name} task has no ties. Remove --tie, or give --task.")
        ties = dict.fromkeys(map(plain_value, self.tie), "tie")
        return {**task.named_values(self.positive, self.negative), **ties}

    def for_columns(self, columns: Columns, task: VerdictKind) -> "LabelMap":
        """Beside output_1 and output_2, the values 1 and 2 mean a and b by default."""
        is_named = self.positive or self.negative or any(is_one_of(n, self.tie) for n in (1, 2))
        if task.is_pair and columns.slots_are_numbered and not is_named:
            return replace(self, positive=["1"], negative=["2"])
        return self

    def read(
        self, cell: Any, task: VerdictKind, where: str, models: Sequence[str] = ()
    ) -> Value | None:
        """None for an empty or missing value. The winner of a pair can be one of its `models`."""
        key = plain_value(cell.number if isinstance(cell, FormattedNumber) else cell)
        if not key or is_one_of(key, self.missing):
            return None
        named = [meaning for word, meaning in self.words(task).items() if is_one_of(key, [word])]
        try:
            return named[0] if named else task.read(key, self.threshold, self.noun)
        except UnknownValueError as error:
            names = list(map(plain_value, models))
            if task.is_pair and names.count(key) == 1:
                return task.sides[names.index(key)]
            raise InputError(f"{where}: '{as_text(cell)[:80]}' {error}") from None


def check_one_type(labels: Iterable[Value | None], where: str) -> None:
    """The labels of scores may be scores, or yes and no, but not both."""
    if len({type(label) for label in labels if label is not None}) > 1:
        raise InputError(f"{where} mixes scores with yes or no. Use labels of one kind.")


def as_number(value: Any) -> float | None:
    return value.number if isinstance(value, FormattedNumber) else parse_number(plain_value(value))
