"""What the readers share: the file, and how cells become numbered rows under a header."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import polars as pl

from misjudge.core import InputError, Note, Quoted, limits
from misjudge.core.arrays import Indices
from misjudge.data.frames import Cells
from misjudge.data.names import KNOWN_NAMES, plain_name

T = TypeVar("T")

# A row after its location, such as "line 7", which errors name.
LocatedRow = tuple[str, Any]
# A row's location and its cells.
GridRow = tuple[str, list[Any]]

# The header is looked for in this many rows, since titles and remarks may come before it.
HEADER_WITHIN = 30
_LONGEST_NAME = 200
# The standard library reads a smaller file in less time than polars takes to start.
POLARS_FROM_BYTES = 100_000


class ErrorCell(str):
    """A cell whose value is lost, such as a spreadsheet's #REF!. No judge may be shown it."""


class FormattedNumber(str):
    """A number as a sheet displays it, such as 7%. A label uses `number`, the unrounded value."""

    number: float


class Places(Sequence[str]):
    """Each row's location, worked out only when an error or a note names it."""

    def __init__(self, count: int, place: Callable[[int], str]) -> None:
        self._indices, self._place = range(count), place

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, index: Any) -> Any:
        found = self._indices[index]
        return list(map(self._place, found)) if isinstance(found, range) else self._place(found)


def places_of(unit: str, numbers: Sequence[int] | Indices) -> Places:
    return Places(len(numbers), lambda index: f"{unit} {numbers[index]}")


@dataclass(frozen=True)
class Columnar:
    """Rows that were read by the column, with no Python object for each."""

    cells: Cells
    places: Places

    def __iter__(self) -> Iterator[LocatedRow]:
        return zip(self.places, self.cells.rows, strict=True)


def numbered_frame(frame: pl.DataFrame) -> Columnar:
    return Columnar(Cells(frame), places_of("row", range(1, frame.height + 1)))


def check_row_count(count: int, source: str) -> None:
    if count > limits.ROWS:
        raise InputError(f"{source} has more than the limit of {limits.ROWS:,} rows. Split it.")


def within_row_limit(rows: Iterable[T], source: str) -> Iterator[T]:
    for count, row in enumerate(rows, start=1):
        check_row_count(count, source)
        yield row


def numbered(rows: Iterable[Any]) -> Iterator[LocatedRow]:
    return ((f"row {number}", row) for number, row in enumerate(rows, start=1))


def class_names(features: Mapping[str, Any]) -> dict[str, dict[int, Any]]:
    """For each ClassLabel column, the name of each index, since 0 may mean "correct"."""
    return {
        column: {-1: None, **dict(enumerate(feature["names"]))}
        for column, feature in features.items()
        if isinstance(feature, Mapping) and feature.get("_type") == "ClassLabel"
    }


@dataclass(frozen=True)
class File:
    """A file's content, with what its reader needs to know."""

    source: str
    content: bytes
    # The plain names of the columns in `--map`, which help to find the header.
    mapped: Collection[str] = ()
    # What follows # in its name: a sheet, or a path in JSON.
    part: str | None = None
    # A reader adds a note on each thing that it skipped or guessed.
    notes: list[Note] = field(default_factory=list)

    def note(self, code: str, template: str, **params: Any) -> None:
        """Adds a note, whose template can use `{source}`."""
        self.notes.append(Note(code, template, source=self.source, **params))

    def count_fields(self, cells: Iterable[Any]) -> int:
        """How many of these cells are the name of a known or mapped column."""
        names = {plain_name(c) for c in cells if isinstance(c, str) and len(c) < _LONGEST_NAME}
        return sum(name in KNOWN_NAMES or name in self.mapped for name in names)


def count_filled(cells: Sequence[Any]) -> int:
    return sum(not isinstance(cell, str) or bool(cell.strip()) for cell in cells)


def find_header(lines: Sequence[GridRow], file: File) -> int:
    """The index of the row that names the most fields. One such word in a case is not enough."""
    ranks, widest = [], 0
    for index, (_, cells) in enumerate(lines[:HEADER_WITHIN]):
        width, named = count_filled(cells), file.count_fields(cells)
        if width > widest or (named > 1 and 2 * named > width):
            ranks.append((named, width > 1 and not named, -index))
        widest = max(widest, width)
    return -max(ranks)[2] if ranks else 0


def named_rows(lines: Sequence[GridRow], file: File) -> Iterator[LocatedRow]:
    """The rows below the header, as dicts by column name. `lines` has no empty rows."""
    if not lines:
        return
    start, names = read_header(lines, file)
    body = lines[start + 1 :]
    _check_widths(body, names, file.source)
    columns = column_names(
        names,
        lambda index: any(count_filled(cells[index : index + 1]) for _, cells in body),
        f"{file.source}, {lines[start][0]}",
    )
    plain_names = [plain_name(name) for name in names]
    for place, cells in body:
        refuse_header(place, cells, plain_names, file)
        yield place, {name: cells[index] for index, name in columns.items()}


def read_header(lines: Sequence[GridRow], file: File) -> tuple[int, list[str]]:
    """The header's index and its names."""
    start = find_header(lines, file)
    place, header = lines[start]
    if start:
        title = Quoted(" ".join(" ".join(map(str, lines[0][1])).split())[:60])
        text = 'The header of {source} is on {place}. Skipped {count} {rows} above it: "{title}".'
        rows = "row" if start == 1 else "rows"
        file.note("rows_above_header", text, place=place, count=start, rows=rows, title=title)
    return start, [str(cell).strip() for cell in header]


def column_names(
    names: Sequence[str], is_filled: Callable[[int], bool], where: str
) -> dict[int, str]:
    """By index. A column with no name gets one, unless it is empty."""
    columns = {i: name or f"column_{i + 1}" for i, name in enumerate(names) if name or is_filled(i)}
    refuse_repeats(where, list(columns.values()))
    return columns


def refuse_header(place: str, cells: Sequence[Any], plain_names: Sequence[str], file: File) -> None:
    # The test of length only saves normalising a long text.
    both = zip(map(str, cells), plain_names, strict=False)
    if all(len(c) < len(name) + _LONGEST_NAME and plain_name(c) == name for c, name in both):
        raise InputError(f"{file.source}, {place}: the header is there again. Remove it.")


def _check_widths(body: Sequence[GridRow], names: Sequence[str], source: str) -> None:
    """Refuses a row with too few or too many cells. Every row may end in a spare separator."""
    named = max((index + 1 for index, name in enumerate(names) if name), default=0)
    widths = {len(cells) for _, cells in body}
    is_even = len(widths) == 1 and min(widths) >= named
    for place, cells in body:
        if len(cells) == len(names) or (is_even and not count_filled(cells[len(names) :])):
            continue
        cause = "Text that holds the separator or a line break must be in double quotes."
        if len(cells) < named:
            cause = f"The column '{names[len(cells)]}' is missing, so the line may be cut off. "
            cause += "Complete or remove it; text with a line break must be in double quotes."
        raise InputError(
            f"{source}, {place}: {len(cells)} cell{'s' * (len(cells) != 1)}, but the header has "
            f"{len(names)}. {cause}"
        )


def refuse_repeats(where: str, names: Sequence[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{where}: the column '{repeated[0]}' is there twice. Rename one.")
