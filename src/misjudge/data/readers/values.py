"""Converts cells, one at a time or by the column, to Python's built-in types."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from misjudge.core import InputError, limits
from misjudge.data import series
from misjudge.data.readers.base import ErrorCell

_PLAIN_TYPES = frozenset((bool, int, type(None)))


def plain_column(cells: pl.Series) -> pl.Series:
    """`plain_cell` of each cell, in one of the types that a table's frame has."""
    if cells.dtype in (pl.Categorical, pl.Enum):
        cells = cells.cast(pl.String)
    if cells.dtype == pl.String and not cells.str.len_bytes().gt(limits.CELL_CHARACTERS).any():
        return cells
    if cells.dtype in (pl.Boolean, pl.Null):
        return cells
    if cells.dtype.is_integer():
        narrow = cells.cast(pl.Int64, strict=False)
        if narrow.null_count() == cells.null_count():
            return narrow
    if cells.dtype.is_float():
        cells = cells.cast(pl.Float64).fill_nan(None)
        is_short = (cells.cast(pl.Float32).cast(pl.Float64) == cells).fill_null(value=False)
        rest = cells.zip_with(is_short, cells.clear(len(cells)))
        return series.converted(rest, plain_cell).cast(pl.Float64).zip_with(is_short, cells)
    if cells.dtype == pl.Object:
        return series.converted(cells, plain_cell)
    return series.as_series(list(map(plain_cell, cells.to_list())))


def plain_cell(value: Any, depth: int = 0) -> Any:
    """Converts a value, and all that is nested in it, to Python's built-in types."""
    if type(value) in _PLAIN_TYPES or (type(value) is str and len(value) <= limits.CELL_CHARACTERS):
        return value
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, bytes):
        try:
            value = value.decode()
        except UnicodeDecodeError:
            return ErrorCell(f"({len(value):,} bytes that are no text)")
    if isinstance(value, str) and len(value) > limits.CELL_CHARACTERS:
        raise InputError(
            f"it is longer than the limit of {limits.CELL_CHARACTERS:,} characters. Shorten it."
        )
    if isinstance(value, float):
        return None if math.isnan(value) else _shorten_float32(value)
    if not isinstance(value, Mapping | list | tuple):
        return value
    if depth == limits.NESTING_LEVELS:
        raise InputError(f"it is nested past the limit of {depth} levels. Flatten it.")
    if isinstance(value, Mapping):
        return {str(key): plain_cell(item, depth + 1) for key, item in value.items()}
    return [plain_cell(item, depth + 1) for item in value]


def _shorten_float32(number: float) -> float:
    """Restores a float32's decimal form: 0.7 arrives as 0.699999988079071, which is below 0.7."""
    if len(repr(number)) < 14 or number.is_integer() or not 1e-30 < abs(number) < 1e30:
        return number
    short = np.float32(number)
    return float(str(short)) if float(short) == number else number
