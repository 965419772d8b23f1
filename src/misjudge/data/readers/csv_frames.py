"""Reads regular CSV with polars, once the bytes prove that the csv module would read the same.

Polars alone fills a short row with nulls, accepts stray quotes and gives no line numbers.
"""

import codecs
import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from misjudge.core import limits
from misjudge.core.arrays import Indices
from misjudge.data.frames import Cells
from misjudge.data.names import plain_name
from misjudge.data.readers import base
from misjudge.data.readers.base import Columnar, File
from misjudge.data.series import SPACES

_QUOTE, _LINE_END, _RETURN = b'"\n\r'


def read_regular(content: bytes, separator: str, file: File) -> Columnar | None:
    """The cases. None if the file is irregular in any way, or past a limit."""
    numbers = _line_numbers(content, separator) if separator.isascii() else None
    if numbers is None or len(numbers) > limits.ROWS or content.startswith(codecs.BOM_UTF8):
        return None
    try:
        grid = pl.read_csv(content, separator=separator, has_header=False, infer_schema=False)
    except (pl.exceptions.PolarsError, OSError):
        return None
    grid = grid.fill_null("").rechunk()
    # Empty lines at the end may or may not be rows to polars.
    if grid.height < len(numbers) or _is_filled(grid[len(numbers) :]).any():
        return None
    if any(cells.str.len_bytes().gt(limits.CELL_CHARACTERS).any() for cells in grid):
        return None
    grid = grid[: len(numbers)]
    is_filled = _is_filled(grid)
    return _below_header(grid.filter(is_filled), numbers[is_filled.to_numpy()], file)


def _line_numbers(content: bytes, separator: str) -> Indices | None:
    """The line on which each row starts, if all rows are equally wide and quoted by RFC 4180."""
    if not _has_regular_quotes(content, separator):
        return None
    others = bytes(set(range(256)) - {_QUOTE, _LINE_END, _RETURN, ord(separator)})
    kept = content.replace(b"\r\n", b"\n") if b"\r" in content else content
    marks = np.frombuffer(kept.translate(None, others).rstrip(b"\n") + b"\n", np.uint8)
    is_quote = marks == _QUOTE
    is_outside = ~(np.logical_xor.accumulate(is_quote) | is_quote)
    ends = np.flatnonzero(marks[is_outside] == _LINE_END)
    widths = np.diff(ends, prepend=-1)
    # A lone \r ends a line for the csv module, but not for polars.
    is_return = marks == _RETURN
    if widths[0] < 2 or (widths != widths[0]).any() or is_outside[is_return].any():
        return None
    last_lines = np.flatnonzero(is_outside[(marks == _LINE_END) | is_return]) + 1
    return np.concatenate([[1], last_lines[:-1] + 1])


def _has_regular_quotes(content: bytes, separator: str) -> bool:
    """Whether quotes come in pairs, each of which is a whole cell or touches another pair."""
    text = np.frombuffer(content, np.uint8)
    quotes, edges = np.flatnonzero(text == _QUOTE), [ord(separator), _LINE_END, _QUOTE]
    # At either end of the file, a quote is its own neighbour.
    before, after = (text.take(at, mode="clip") for at in (quotes[::2] - 1, quotes[1::2] + 1))
    fits = np.isin(before, edges).all() and np.isin(after, [*edges, _RETURN]).all()
    return bool(fits) and len(before) == len(after)


def _is_filled(grid: pl.DataFrame) -> pl.Series:
    """Whether each row has more than spaces."""
    is_filled = pl.repeat(value=False, n=grid.height, eager=True)
    for cells in grid:
        if not is_filled.all():
            is_filled |= cells.str.strip_chars(SPACES) != ""
    return is_filled


def _below_header(grid: pl.DataFrame, numbers: Indices, file: File) -> Columnar | None:
    if grid.is_empty():
        return None
    places = base.places_of("line", numbers)
    top = list(zip(places, map(list, grid.head(base.HEADER_WITHIN).rows()), strict=False))
    start, names = base.read_header(top, file)
    body, own = grid[start + 1 :], base.places_of("line", numbers[start + 1 :])
    columns = base.column_names(
        names,
        lambda index: _is_filled(body.to_series(index).to_frame()).any(),
        f"{file.source}, {places[start]}",
    )
    plain_names = [plain_name(name) for name in names]
    for index in _may_be_header(body, plain_names):
        base.refuse_header(own[index], body.row(index), plain_names, file)
    frame = pl.DataFrame({name: body.to_series(index) for index, name in columns.items()})
    return Columnar(Cells(frame), own)


def _may_be_header(body: pl.DataFrame, plain_names: Sequence[str]) -> pl.Series:
    """The rows in which each cell has the start of its column's name, or is not ASCII."""
    rows = pl.int_range(body.height, eager=True)
    for cells, name in zip(body, plain_names, strict=True):
        pattern = rf"(?i-u:{re.split('[^a-z0-9]', name)[0]})|[^\x00-\x7f]"
        rows = rows.filter(cells.gather(rows).str.contains(pattern))
    return rows
