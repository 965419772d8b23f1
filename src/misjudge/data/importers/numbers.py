"""Reads a whole column as numbers."""

import numpy as np
import polars as pl

from misjudge.core.arrays import Floats
from misjudge.data import series
from misjudge.data.labels import as_number

_PLAIN_NUMBER = r"^[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?$"


def plain_numbers(cells: pl.Series) -> Floats:
    """The finite numbers that can be read in only one way, as 1,250 can't. The rest is NaN."""
    if cells.dtype == pl.Object:
        cells = series.as_series([_if_plain(cell) for cell in cells.to_list()])
    if cells.dtype == pl.String:
        cells = cells.zip_with(cells.str.contains(_PLAIN_NUMBER), cells.clear(len(cells)))
    elif not cells.dtype.is_numeric():
        return np.full(len(cells), np.nan)
    numbers = cells.cast(pl.Float64).to_numpy()
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _if_plain(cell: object) -> str | None:
    """JSON often has 7 beside 7.5, or a word among the numbers."""
    is_plain = type(cell) in (int, float) or (type(cell) is str and cell.isascii())
    return str(cell) if is_plain else None


def as_numbers(cells: pl.Series) -> Floats:
    """`as_number` of each cell, with NaN for None."""
    numbers = plain_numbers(cells)
    rest = np.flatnonzero(np.isnan(numbers))
    numbers[rest] = series.converted(cells.gather(rest), as_number).cast(pl.Float64).to_numpy()
    return numbers
