"""Writes whole columns as JSON, spelt exactly as the json module would."""

import json
from collections.abc import Callable, Iterator, Mapping
from functools import reduce
from itertools import groupby
from typing import Any

import numpy as np
import polars as pl

from misjudge.core.trial_table import json_text
from misjudge.data.series import converted

_LINE_ENDS = {c: json_text(c)[1:-1] for c in "\x85\u2028\u2029"}
sorted_json = json.JSONEncoder(sort_keys=True, default=str).encode
_BATCH = 50_000


def json_texts(cells: pl.Series) -> pl.Series:
    """Each cell's JSON, as trials.jsonl spells it. A null stays null."""
    encoded = _encoded(cells, json_text)
    if cells.dtype == pl.String and cells.str.contains_any(list(_LINE_ENDS)).any():
        return encoded.str.replace_many(_LINE_ENDS)
    return encoded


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
                has_ends = text.str.contains_any(list(_LINE_ENDS)).any()
                yield text.str.replace_many(_LINE_ENDS) if has_ends else text
                continue
            for name, cells in batch.items():
                yield f"{{{json_text(name)}:" + json_texts(cells).fill_null("null") + "}"

    def joined(one: pl.Series, other: pl.Series) -> pl.Series:
        return one.str.strip_suffix("}") + "," + other.str.strip_prefix("{")

    starts = range(0, len(next(iter(columns.values()))), _BATCH)
    return pl.concat((reduce(joined, parts(start)) for start in starts), rechunk=True)


def sorted_objects(cells: Mapping[str, pl.Series], absent: Mapping[str, pl.Series]) -> bytes:
    """`sorted_json` of the rows, without its brackets. `absent` says which rows lack a key."""
    columns, parts = {}, list[pl.Expr]()
    for number, name in enumerate(sorted(cells)):
        columns[f"cell {number}"], quote = _bare(cells[name])
        key = f"{', ' if number else ''}{sorted_json(name)}: "
        member = [pl.lit(key + quote), pl.col(f"cell {number}"), pl.lit(quote)]
        if name in absent:
            columns[f"lacks {number}"] = absent[name]
            member = [pl.when(~pl.col(f"lacks {number}")).then(pl.concat_str(member))]
        parts += member
    row = pl.concat_str(parts, ignore_nulls=True)
    if absent:
        row = row.str.strip_prefix(", ")
    return _ascii_only(
        "{" + pl.DataFrame(columns).select(row.str.join("}, {")).item() + "}"
    ).encode()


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
    if cells.dtype == pl.String and not cells.has_nulls() and not _needs_escapes(cells):
        return cells, '"'
    return _encoded(cells, sorted_json).fill_null("null"), ""


def _needs_escapes(cells: pl.Series) -> bool:
    """Searching the joined bytes takes a quarter of the time of a pattern on each cell."""
    text = cells.str.join("").cast(pl.Binary).item()
    return b'"' in text or b"\\" in text or np.frombuffer(text, np.uint8).min(initial=32) < 32


def _ascii_only(text: str) -> str:
    """JSON text with its other characters escaped, as `json.dumps` does by default."""
    if text.isascii() and "\x7f" not in text:
        return text
    # This also escapes the backslashes and the quotes once more, which is then undone.
    twice = json.dumps(text)[1:-1]
    return twice.replace("\\\\", "\0").replace('\\"', '"').replace("\0", "\\")
