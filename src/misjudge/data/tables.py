"""Reads files and in-memory data as rows. Text stays as written, and no row is dropped silently."""

import os
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy
import polars as pl

from misjudge.core import InputError, Note, VerdictKind
from misjudge.core.text import as_text
from misjudge.data import frames
from misjudge.data.frames import Cells, Distinct, RowCells
from misjudge.data.names import plain_name
from misjudge.data.readers import paths
from misjudge.data.readers.base import Columnar, File, LocatedRow, Places
from misjudge.data.readers.csv_files import read_csv
from misjudge.data.readers.decoding import read_bytes
from misjudge.data.readers.json_files import read_json
from misjudge.data.readers.memory import read_in_memory
from misjudge.data.readers.values import plain_cell, plain_column

Row = Mapping[str, Any]

_SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".parquet")
_WITH_PART = re.compile(r"(.*?\.(?:xls[xm]|(?:jsonl?|ndjson)(?:\.gz)?))#(.+)", re.IGNORECASE)


@dataclass(frozen=True)
class Table:
    """The rows of one data set, before any column has a meaning."""

    name: str
    # The path, or a description for data that has none. Errors begin with it.
    source: str
    columns: Sequence[str]
    cells: Cells = field(default_factory=lambda: RowCells([]))
    # Each row's location, such as "line 7".
    places: Sequence[str] = ()
    # What the reader skipped or guessed.
    notes: Sequence[Note] = ()
    # A named set or a known format has a task of its own, and a set has facts about its origin.
    task: VerdictKind | None = None
    about: Mapping[str, str] = field(default_factory=dict)
    # For each column that a path has added, the column that it was read from.
    roots: Mapping[str, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.cells)

    def __bool__(self) -> bool:
        return True

    @property
    def frame(self) -> pl.DataFrame:
        """A column is String, Boolean, Int64, Float64 or Null, or else Object."""
        return self.cells.frame

    def series(self, column: str | None) -> pl.Series:
        """A column of the frame. It is all null if there is no such column."""
        return self.cells.column(column)

    def texts(self, column: str | None) -> pl.Series:
        """`text_in` for each row."""
        return frames.texts(self.series(column))

    def distinct(self, column: str | None) -> Distinct:
        return frames.distinct(self.series(column))

    def row(self, index: int) -> Row:
        return self.cells.row(int(index))

    def place(self, index: int) -> str:
        return self.places[int(index)]

    def take(self, indices: Iterable[int]) -> "Table":
        chosen, places = frames.as_indices(indices), self.places
        own = Places(len(chosen), lambda index: places[int(chosen[index])])
        return replace(self, cells=self.cells.take(chosen), places=own)

    def with_series(self, series: Mapping[str, pl.Series]) -> "Table":
        """Adds or replaces columns."""
        frame = pl.DataFrame({**self.frame.to_dict(), **series})
        absent = {name: each for name, each in self.cells.absent.items() if name not in series}
        columns = list(dict.fromkeys([*self.columns, *series]))
        return replace(self, columns=columns, cells=Cells(frame, absent))

    def renamed(self, names: Mapping[str, str]) -> "Table":
        frame = pl.DataFrame({names.get(n, n): own for n, own in self.frame.to_dict().items()})
        absent = {names.get(name, name): own for name, own in self.cells.absent.items()}
        columns = [names.get(name, name) for name in self.columns]
        return replace(self, columns=columns, cells=Cells(frame, absent))

    def with_cells(self, column: str, changed: Mapping[int, Any]) -> "Table":
        """Replaces the cells at these indices, in rows that have the column."""
        if not changed:
            return self
        cells = [changed.get(i, cell) for i, cell in enumerate(self.series(column).to_list())]
        frame = pl.DataFrame({**self.frame.to_dict(), column: frames.as_series(cells)})
        return replace(self, cells=Cells(frame, self.cells.absent))

    def with_rows(self, rows: Sequence[Row], **changes: Any) -> "Table":
        """The table with other rows, and with any other attributes in `changes`."""
        return replace(self, cells=RowCells(rows), **changes)

    @property
    def rows(self) -> Sequence[Row]:
        """A dict for each row. A large table should use the methods above."""
        return self.cells.rows

    @property
    def located(self) -> Iterator[tuple[str, Row]]:
        return zip(self.places, self.rows, strict=True)

    def where(self, place: str, column: str | None) -> str:
        """How an error about a cell begins."""
        return f"{self.source}, {place}, column '{column}'"

    def named(self, *names: str) -> list[str]:
        """The columns with any of these names, whatever their letter case and spacing."""
        wanted = set(map(plain_name, names))
        return [column for column in self.columns if plain_name(column) in wanted]

    @cached_property
    def digest(self) -> str:
        return f"sha256:{self.cells.digest()}"

    def describe(self, name: str) -> dict[str, Any]:
        """The data set's entry in report.json, under this `name`."""
        own = {"name": name, "source": self.source, "rows": len(self), "digest": self.digest}
        return own | ({"about": dict(self.about)} if self.about else {})


def stacked(tables: Sequence[Table]) -> Table:
    """The rows of all the tables, under the first one's name. Each place names its file."""
    starts = numpy.cumsum([0, *map(len, tables)]).tolist()
    origins = [(table.places, table.source) for table in tables]

    def place(index: int) -> str:
        number = bisect_right(starts, index) - 1
        places, source = origins[number]
        return f"{places[index - starts[number]]} of {source}"

    return replace(
        tables[0],
        source=" and ".join(dict.fromkeys(table.source for table in tables)),
        columns=list(dict.fromkeys(column for table in tables for column in table.columns)),
        cells=frames.stacked([table.cells for table in tables]),
        places=Places(starts[-1], place),
        notes=[note for table in tables for note in table.notes],
        roots={path: root for table in tables for path, root in table.roots.items()},
        task=next((table.task for table in tables if table.task), None),
    )


def text_in(row: Row, column: str | None) -> str:
    return as_text(row.get(column)).strip() if column else ""


def read_table(data: Any, mapped: Iterable[str] = (), if_missing: str = "") -> Table:
    """Reads a path, a list of dicts, a pandas or polars frame, or a Hugging Face dataset.

    `mapped` are the columns that the user has named. They help to find the header, and each path
    among them becomes a column. `if_missing` is the advice for a file that does not exist.
    """
    mapped = list(mapped)
    if isinstance(data, str | os.PathLike):
        return with_paths(_read_file(*split_path(data), mapped, if_missing), mapped)
    return with_paths(make_table("data", "the data", read_in_memory(data)), mapped)


def split_path(name: str | os.PathLike[str]) -> tuple[Path, str | None]:
    """The file, and the sheet or the path in JSON that follows # in its name."""
    path, parts = Path(name).expanduser(), _WITH_PART.fullmatch(os.fspath(name))
    return (Path(parts[1]).expanduser(), parts[2]) if parts and not path.exists() else (path, None)


def _read_file(path: Path, part: str | None, mapped: Sequence[str], if_missing: str) -> Table:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name the files in it, as in {path / '*.jsonl'}.")
    if not path.exists():
        raise InputError(f"There is no file {path}. {if_missing}".strip())
    inner = path.with_suffix("") if path.suffix.lower() == ".gz" else path
    if inner.suffix.lower() not in _SUFFIXES:
        raise InputError(
            f"{path} can't be read. Save it in another format: its name must end in "
            f"{', '.join(_SUFFIXES)}, or in one of those and .gz."
        )
    names = {plain_name(step) for name in mapped for step, _ in paths.first_steps(name)}
    file = File(str(path), read_bytes(path), names, part)
    name = inner.stem if part is None else f"{inner.stem}#{part}"
    source = f"{path}#{part}" if part and "json" in inner.suffix.lower() else file.source
    return make_table(name, source, _read(file, inner.suffix.lower()), file.notes)


def follow_path(table: Table, path: str) -> tuple[str, list[Any]] | None:
    """The column in which a path starts, and each row's value or DeadEnd. None if it is no path."""
    for step, rest in paths.first_steps(path):
        found = [step] if step in table.columns else table.named(step)
        if found and not rest:
            break
        if len(found) == 1 and found[0] not in table.roots:
            values = []
            for index, cell in enumerate(table.series(found[0]).to_list()):
                try:
                    value = paths.follow(cell, rest)
                    values.append(value if isinstance(value, paths.DeadEnd) else plain_cell(value))
                except InputError as error:
                    raise InputError(f"{table.where(table.place(index), path)}: {error}") from None
            return found[0], values
    return None


def with_paths(table: Table, names: Iterable[str]) -> Table:
    """Adds a column for each of these names that is a path which some row has."""
    for name in names:
        root, values = follow_path(table, name) or ("", [])
        ends = {i: end.value for i, end in enumerate(values) if isinstance(end, paths.DeadEnd)}
        if len(ends) == len(values):
            continue
        notes = list(table.notes)
        if unread := [i for i, end in ends.items() if isinstance(end, str) and end.strip()]:
            text = "In {source}, '{path}' counts as empty where it meets text that is cut off or "
            text += "is no JSON: in {count:,} of the rows, first on {place}."
            params = {"source": table.source, "count": len(unread), "place": table.place(unread[0])}
            notes.append(Note("path_meets_text", text, path=name, **params))
        cells = frames.as_series([None if i in ends else each for i, each in enumerate(values)])
        table = replace(
            table.with_series({name: cells}), notes=notes, roots={**table.roots, name: root}
        )
    return table


def _read(file: File, suffix: str) -> Iterable[LocatedRow]:
    """Picks the reader by the suffix, or by the first bytes for a misnamed binary format."""
    if suffix in (".xlsx", ".xlsm") or file.content.startswith(b"PK\x03\x04"):
        from misjudge.data.readers.xlsx_files import read_xlsx

        return read_xlsx(file)
    if suffix == ".parquet" or file.content.startswith(b"PAR1\x15"):
        from misjudge.data.readers.parquet_files import read_parquet

        return read_parquet(file)
    return read_json(file) if "json" in suffix else read_csv(file)


def make_table(
    name: str,
    source: str,
    placed: Iterable[LocatedRow],
    notes: Sequence[Note] = (),
    **more: Any,
) -> Table:
    """Checks each row, converts its cells to plain Python values, and skips empty rows."""
    if isinstance(placed, Columnar):
        whole = Table(name, source, [], placed.cells, placed.places, notes, **more)
        if table := _by_column(whole):
            return table
    places, rows = [], []
    for place, row in placed:
        if not isinstance(row, Mapping):
            raise InputError(
                f"{source}, {place}: a case must be an object with named fields, "
                f'such as {{"question": ..., "response": ...}}, not a {type(row).__name__}.'
            )
        cells = {}
        for column, value in row.items():
            try:
                cells[str(column)] = plain_cell(value)
            except InputError as error:
                raise InputError(f"{source}, {place}, column '{column}': {error}") from None
        if any(cell is not None and cell != "" for cell in cells.values()):
            places.append(place)
            rows.append(cells)
    if not rows:
        raise InputError(f"There are no cases in {source}. Add some, or name another file.")
    return Table(name, source, _merge_spellings(rows), RowCells(rows), places, notes, **more)


def _by_column(table: Table) -> Table | None:
    """`make_table` without rows. None if there is a fault, which is then found row by row."""
    try:
        frame = pl.DataFrame(
            {name: plain_column(table.series(name)) for name in table.frame.columns}
        )
    except InputError:
        return None
    is_filled = pl.repeat(value=False, n=frame.height, eager=True)
    for cells in frame:
        if not is_filled.all():
            is_filled |= _is_filled(cells.alias(""))
    if not is_filled.any():
        return None
    table = replace(table, cells=Cells(frame, table.cells.absent))
    table = table if is_filled.all() else table.take(is_filled.arg_true())
    has_key = {name: ~table.cells.lacks(name).to_numpy() for name in frame.columns}
    columns = [name for name, has in has_key.items() if has.any()]
    return replace(table, columns=sorted(columns, key=lambda name: int(has_key[name].argmax())))


def _is_filled(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.Object:
        return frames.converted(cells, lambda cell: cell is not None and cell != "")
    return (cells != "").fill_null(value=False) if cells.dtype == pl.String else cells.is_not_null()


def _merge_spellings(rows: Sequence[dict[str, Any]]) -> list[str]:
    """Returns the columns, after merging "Label" in some rows with "label" in the others."""
    first: dict[str, str] = {}
    columns = []
    for column in dict.fromkeys(chain.from_iterable(rows)):
        usual = first.setdefault(plain_name(column), column)
        if usual == column or any(usual in row and column in row for row in rows):
            columns.append(column)
            continue
        for row in (row for row in rows if column in row):
            row[usual] = row.pop(column)
    return columns
