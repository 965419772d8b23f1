"""One column of cells as a polars Series. Python sees each distinct cell once."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from misjudge.core.arrays import Codes, Indices, Mask
from misjudge.core.text import as_text

DTYPES = {str: pl.String, bool: pl.Boolean, int: pl.Int64, float: pl.Float64}
# What str.strip removes, which is more than polars' default.
SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))


class Distinct(NamedTuple):
    """The distinct cells of a column, in the order in which they first occur."""

    codes: Codes
    cells: list[Any]
    # The first row of each.
    first: Indices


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


def is_filled(cells: pl.Series) -> Mask:
    """Whether each cell is neither None nor an empty string."""
    if cells.dtype == pl.Object:
        return np.array([cell not in (None, "") for cell in cells.to_list()], bool)
    filled = (
        (cells != "").fill_null(value=False) if cells.dtype == pl.String else cells.is_not_null()
    )
    return filled.to_numpy()


def as_indices(indices: Iterable[int]) -> Indices:
    given = indices if isinstance(indices, np.ndarray | pl.Series) else list(indices)
    return np.asarray(given, dtype=np.int64)
