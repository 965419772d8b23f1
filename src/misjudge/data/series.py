"""Tells which cells of a column are filled, reads its numbers, and writes columns as JSON."""

from collections.abc import Iterator, Mapping
from functools import reduce
from itertools import groupby

import numpy as np
import polars as pl

from misjudge.core.arrays import Floats, Mask
from misjudge.core.trial_table import json_text
from misjudge.data import frames
from misjudge.data.labels import as_number

_PLAIN_NUMBER = r"^[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?$"
_BATCH = 50_000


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


def json_objects(columns: Mapping[str, pl.Series]) -> pl.Series:
    """Each row as a JSON object. It works in batches, since each step copies the text."""

    def is_typed(name: str) -> bool:
        """Polars would write an infinite number as null."""
        cells = columns[name]
        return not cells.is_infinite().any() if cells.dtype.is_float() else cells.dtype != pl.Object

    runs = [(typed, list(names)) for typed, names in groupby(columns, is_typed)]

    def parts(start: int) -> Iterator[pl.Series]:
        for typed, names in runs:
            batch = {name: columns[name].slice(start, _BATCH) for name in names}
            if typed:
                text = pl.DataFrame(batch).to_struct().struct.json_encode()
                has_ends = text.str.contains_any(list(frames.LINE_ENDS)).any()
                yield text.str.replace_many(frames.LINE_ENDS) if has_ends else text
                continue
            for name, cells in batch.items():
                yield f"{{{json_text(name)}:" + frames.json_texts(cells).fill_null("null") + "}"

    def joined(one: pl.Series, other: pl.Series) -> pl.Series:
        return one.str.strip_suffix("}") + "," + other.str.strip_prefix("{")

    starts = range(0, len(next(iter(columns.values()))), _BATCH)
    return pl.concat((reduce(joined, parts(start)) for start in starts), rechunk=True)
