"""Tells which cells of a column are filled, and reads its numbers."""

import numpy as np
import polars as pl

from misjudge.data import frames
from misjudge.data.labels import as_number
from misjudge.stats.correction import Mask
from misjudge.stats.means import Floats

_PLAIN_NUMBER = r"^[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?$"


def is_filled(cells: pl.Series) -> Mask:
    """Whether each cell is neither None nor an empty string."""
    if cells.dtype == pl.Object:
        return np.array([cell not in (None, "") for cell in cells.to_list()], bool)
    filled = (
        (cells != "").fill_null(value=False) if cells.dtype == pl.String else cells.is_not_null()
    )
    return filled.to_numpy()


def plain_numbers(cells: pl.Series) -> Floats:
    """The finite numbers that can be read in only one way, as 1,250 can't. The rest is NaN."""
    if cells.dtype == pl.Object:
        cells = frames.as_series([_if_plain(cell) for cell in cells.to_list()])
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
    numbers[rest] = frames.converted(cells.gather(rest), as_number).cast(pl.Float64).to_numpy()
    return numbers
