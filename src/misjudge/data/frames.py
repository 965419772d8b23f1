"""A table's cells as a polars frame, from which each cell comes back exactly as it went in."""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from misjudge.core.arrays import Codes, Indices
from misjudge.core.text import as_text
from misjudge.core.trial_table import json_text

Row = Mapping[str, Any]

DTYPES = {str: pl.String, bool: pl.Boolean, int: pl.Int64, float: pl.Float64}
# What str.strip removes, which is more than polars' default.
SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))
LINE_ENDS = {c: json_text(c)[1:-1] for c in "\x85\u2028\u2029"}
_dumps = json.JSONEncoder(sort_keys=True, default=str).encode
_ESCAPED = r'[\x00-\x1f"\\]'
_DIGEST_BATCH = 50_000


class Distinct(NamedTuple):
    """The distinct cells of a column, in the order in which they first occur."""

    codes: Codes
    cells: list[Any]
    # The first row of each.
    first: Indices


class Cells:
    """The cells of a table. `rows` is built on first use, since it takes far more memory."""

    def __init__(self, frame: pl.DataFrame, absent: Mapping[str, pl.Series] = {}) -> None:
        self.frame = frame
        # For each column that some rows lack, which rows those are. Their cells are null.
        self.absent = absent

    def __len__(self) -> int:
        return self.frame.height

    @cached_property
    def rows(self) -> Sequence[Row]:
        names, columns = self.frame.columns, [cells.to_list() for cells in self.frame]
        rows = [dict(zip(names, cells, strict=True)) for cells in zip(*columns, strict=True)]
        for name, is_absent in self.absent.items():
            for index in is_absent.arg_true():
                del rows[index][name]
        return rows

    def row(self, index: int) -> Row:
        absent = {name for name, is_absent in self.absent.items() if is_absent[index]}
        return {cells.name: cells[index] for cells in self.frame if cells.name not in absent}

    def take(self, indices: Indices) -> "Cells":
        return self._each(lambda cells: cells.gather(indices))

    def _slice(self, start: int, count: int) -> "Cells":
        return self._each(lambda cells: cells.slice(start, count))

    def _each(self, select: Callable[[pl.Series], pl.Series]) -> "Cells":
        frame = pl.DataFrame({name: select(self.column(name)) for name in self.frame.columns})
        return Cells(frame, {name: select(each.alias("")) for name, each in self.absent.items()})

    def column(self, name: str | None) -> pl.Series:
        """All null if there is no such column."""
        is_there = name is not None and name in self.frame
        cells = self.frame[str(name)] if is_there else pl.Series(dtype=pl.Null).clear(len(self))
        # Polars' methods take a name such as ^a$ for a pattern.
        return cells.alias((name or "").removesuffix("$"))

    def lacks(self, name: str) -> pl.Series:
        """Whether each row lacks this key."""
        if name in self.absent:
            return self.absent[name]
        return pl.repeat(name not in self.frame, len(self), eager=True)

    def digest(self) -> str:
        """The SHA-256 of `json.dumps(rows, sort_keys=True, default=str)`."""
        digest = hashlib.sha256(b"[")
        for start in range(0, len(self), _DIGEST_BATCH):
            digest.update(b", " * bool(start))
            digest.update(self._slice(start, _DIGEST_BATCH)._dumps())
        digest.update(b"]")
        return digest.hexdigest()

    def _dumps(self) -> bytes:
        """The rows as in a JSON list, without its brackets."""
        columns, parts = {}, list[pl.Expr]()
        for number, name in enumerate(sorted(self.frame.columns)):
            columns[f"cell {number}"], quote = _bare(self.column(name))
            key = f"{', ' if number else ''}{_dumps(name)}: "
            member = [pl.lit(key + quote), pl.col(f"cell {number}"), pl.lit(quote)]
            if name in self.absent:
                columns[f"lacks {number}"] = self.absent[name]
                member = [pl.when(~pl.col(f"lacks {number}")).then(pl.concat_str(member))]
            parts += member
        row = pl.concat_str(parts, ignore_nulls=True)
        if self.absent:
            row = row.str.strip_prefix(", ")
        return _ascii_only(
            "{" + pl.DataFrame(columns).select(row.str.join("}, {")).item() + "}"
        ).encode()


class RowCells(Cells):
    """Cells that came as rows. The frame is built on first use, so don't change a row later."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.rows = rows

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def frame(self) -> pl.DataFrame:  # type: ignore[override]
        names = dict.fromkeys(chain.from_iterable(self.rows))
        return pl.DataFrame({n: as_series([row.get(n) for row in self.rows]) for n in names})

    @cached_property
    def absent(self) -> Mapping[str, pl.Series]:  # type: ignore[override]
        lacks = {name: [name not in row for row in self.rows] for name in self.frame.columns}
        return {name: pl.Series(each) for name, each in lacks.items() if any(each)}

    def row(self, index: int) -> Row:
        return self.rows[index]

    def take(self, indices: Indices) -> Cells:
        return RowCells([self.rows[index] for index in indices.tolist()])

    def _slice(self, start: int, count: int) -> Cells:
        return RowCells(self.rows[start : start + count])

    def _dumps(self) -> bytes:
        return _dumps(self.rows)[1:-1].encode()


def stacked(parts: Sequence[Cells]) -> Cells:
    """The rows of all the parts, one part after another."""
    if all(isinstance(part, RowCells) for part in parts):
        return RowCells([row for part in parts for row in part.rows])
    names = dict.fromkeys(name for part in parts for name in part.frame.columns)
    columns = {name: joined_series([part.column(name) for part in parts]) for name in names}
    lacks = {name: pl.concat([part.lacks(name).alias("") for part in parts]) for name in names}
    return Cells(pl.DataFrame(columns), {name: each for name, each in lacks.items() if each.any()})


def joined_series(parts: Sequence[pl.Series]) -> pl.Series:
    dtypes = {part.dtype for part in parts} - {pl.Null()} or {pl.Null()}
    if len(dtypes) > 1 or pl.Object() in dtypes:
        return as_series([cell for part in parts for cell in part.to_list()])
    [dtype] = dtypes
    return pl.concat([part.cast(dtype) for part in parts], rechunk=True)


def as_series(cells: Sequence[Any]) -> pl.Series:
    """String, Boolean, Int64, Float64 or Null if that keeps every cell as it is. Else Object."""
    types = set(map(type, cells)) - {type(None)}
    if not types:
        return pl.Series(cells, dtype=pl.Null)
    if len(types) == 1 and (dtype := DTYPES.get(types.pop())):
        # A huge integer and a lone surrogate don't fit.
        with suppress(OverflowError, TypeError, UnicodeError):
            return pl.Series(cells, dtype=dtype)
    return pl.Series(cells, dtype=pl.Object)


def codes_of(columns: Sequence[pl.Series]) -> tuple[Codes, Indices]:
    """For each row the number of its combination of cells, and each combination's first row."""
    keys = pl.DataFrame({str(number): _key(cells) for number, cells in enumerate(columns)})
    first_of_row = keys.with_row_index().select(pl.col("index").first().over(keys.columns))
    firsts = first_of_row.to_series().to_numpy()
    is_first = firsts == np.arange(len(firsts))
    return (np.cumsum(is_first) - 1)[firsts], np.flatnonzero(is_first)


def _key(cells: pl.Series) -> pl.Series:
    """Equal only for cells that nothing tells apart, so not for 1 and True, or 0.0 and -0.0."""
    if cells.dtype == pl.Object:
        seen: dict[Any, int] = {}

        def code(cell: Any) -> int:
            key = type(cell), repr(cell), getattr(cell, "number", None)
            return seen.setdefault(key, len(seen))

        return converted(cells, code)
    if cells.dtype == pl.Float64:
        return pl.Series(cells.to_numpy().view(np.int64))
    return cells.cast(pl.Boolean) if cells.dtype == pl.Null else cells


def distinct(cells: pl.Series) -> Distinct:
    codes, first = codes_of([cells])
    return Distinct(codes, cells.gather(first).to_list(), first)


def converted(cells: pl.Series, convert: Callable[[Any], Any]) -> pl.Series:
    """`convert` of each cell. It is called once for each distinct cell."""
    if cells.dtype == pl.Object:
        # Equal objects are mostly one object, and their ids are cheap to compare.
        objects = cells.to_list()
        codes, first = codes_of([pl.Series(np.fromiter(map(id, objects), np.int64))])
    else:
        codes, first = codes_of([cells])
    values = list(map(convert, cells.gather(first).to_list()))
    return as_series(values).gather(codes).alias(cells.name)


def texts(cells: pl.Series) -> pl.Series:
    """Each cell as stripped text. A lone surrogate, which polars can't hold, is escaped."""
    if cells.dtype in (pl.Object, pl.Float64):
        cells = converted(cells, lambda c: as_text(c).encode(errors="backslashreplace").decode())
    whole = cells.cast(pl.String).fill_null("")
    stripped = whole.str.strip_chars(SPACES)
    # Keeping the original saves a copy of the text.
    return whole if stripped.str.len_bytes().equals(whole.str.len_bytes()) else stripped


def json_texts(cells: pl.Series) -> pl.Series:
    """Each cell's JSON, as trials.jsonl spells it. A null stays null."""
    encoded = _encoded(cells, json_text)
    if cells.dtype == pl.String and cells.str.contains_any(list(LINE_ENDS)).any():
        return encoded.str.replace_many(LINE_ENDS)
    return encoded


def _encoded(cells: pl.Series, encode: Callable[[Any], str]) -> pl.Series:
    """JSON that leaves non-ASCII text as it is. `encode` is for what polars spells differently."""

    def in_python(rest: pl.Series) -> pl.Series:
        return converted(rest, lambda cell: cell if cell is None else encode(cell)).cast(pl.String)

    if cells.dtype == pl.Object:
        return in_python(cells)
    if cells.dtype == pl.String:
        wrapped = cells.alias("").to_frame().to_struct().struct.json_encode()
        inner = wrapped.str.strip_prefix('{"":').str.strip_suffix("}")
        return inner.zip_with(cells.is_not_null(), cells).alias(cells.name)
    encoded = cells.cast(pl.String)
    if cells.dtype == pl.Float64 and (has_exponent := ~cells.abs().is_between(1e-4, 1e15)).any():
        rest = cells.zip_with(has_exponent, cells.clear(len(cells)))
        return in_python(rest).zip_with(has_exponent.fill_null(value=False), encoded)
    return encoded


def _bare(cells: pl.Series) -> tuple[pl.Series, str]:
    """JSON for the digest, and the quotes that it still needs. Most text needs only those."""
    if (
        cells.dtype == pl.String
        and not cells.has_nulls()
        and not cells.str.contains(_ESCAPED).any()
    ):
        return cells, '"'
    return _encoded(cells, _dumps).fill_null("null"), ""


def _ascii_only(text: str) -> str:
    """JSON text with its other characters escaped, as `json.dumps` does by default."""
    if text.isascii() and "\x7f" not in text:
        return text
    # This also escapes the backslashes and the quotes once more, which is then undone.
    twice = json.dumps(text)[1:-1]
    return twice.replace("\\\\", "\0").replace('\\"', '"').replace("\0", "\\")


def as_indices(indices: Iterable[int]) -> Indices:
    given = indices if isinstance(indices, np.ndarray | pl.Series) else list(indices)
    return np.asarray(given, dtype=np.int64)
