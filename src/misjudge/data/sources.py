"""Opens a file, a part of one or data in memory as a Table, and follows paths into its cells."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from misjudge.core import InputError, Note
from misjudge.data import series
from misjudge.data.names import plain_name
from misjudge.data.readers import paths
from misjudge.data.readers.base import File, LocatedRow
from misjudge.data.readers.csv_files import read_csv
from misjudge.data.readers.decoding import read_bytes
from misjudge.data.readers.json_files import read_json
from misjudge.data.readers.memory import read_in_memory
from misjudge.data.readers.values import plain_cell
from misjudge.data.tables import Table, make_table

_SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".parquet")
_WITH_PART = re.compile(r"(.*?\.(?:xls[xm]|(?:jsonl?|ndjson)(?:\.gz)?))#(.+)", re.IGNORECASE)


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
        cells = series.as_series([None if i in ends else each for i, each in enumerate(values)])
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
