"""Reads flat JSONL with polars, once a pattern proves that the json module would read the same.

Polars alone gives a column one type, keeps one of two equal keys, and takes an absent key for null.
"""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from misjudge.core import limits
from misjudge.data import frames, series
from misjudge.data.frames import Cells
from misjudge.data.names import plain_name
from misjudge.data.readers.base import Columnar, places_of
from misjudge.data.series import DTYPES

_PAIR = "[dD][89abAB][0-9a-fA-F]{2}\\\\u[dD][c-fC-F][0-9a-fA-F]{2}"
_NO_SURROGATE = "(?:[0-9a-cefA-CEF][0-9a-fA-F]|[dD][0-7])[0-9a-fA-F]{2}"
_WHOLE = "-?(?:0|[1-9][0-9]{0,17})"
_EXPONENT = "[eE][+-]?[0-9]{1,2}"
_NAN = "NaN"
# How each type is written, within the range that polars holds exactly.
_PATTERNS: dict[Any, str] = {
    str: rf'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u(?:{_NO_SURROGATE}|{_PAIR}))*"',
    int: _WHOLE,
    float: rf"{_WHOLE}(?:\.[0-9]{{1,22}}(?:{_EXPONENT})?|{_EXPONENT})",
    bool: "true|false",
    type(None): "null",
    _NAN: _NAN,
}
# In valid JSON, such a key in quotes and before a colon can't be part of a text.
_KEY = re.compile(r'\w[^"\\\x00-\x1f\ud800-\udfff]*')
_CHUNK_BYTES = 1 << 24
# Each new key or type costs a pass over a chunk's remaining lines.
_MOST_PASSES = 50


class _Layout:
    """The keys that the lines so far have had, and the types of their values."""

    def __init__(self) -> None:
        self.types: dict[str, set[Any]] = {}
        # The order of the keys within a line.
        self.order: list[str] = []

    def fit(self, lines: pl.Series) -> bool:
        """Widens the layout until all the lines match it. False if it can't."""
        for _ in range(_MOST_PASSES):
            count = len(lines)
            if not self._learn(lines[0]):
                return False
            matches = lines.str.contains(self._pattern())
            if not matches[0] or matches.sum() == count:
                return bool(matches[0])
            lines = lines.filter(~matches)
        return False

    def _learn(self, line: str) -> bool:
        try:
            row = json.loads(line)
        except (ValueError, RecursionError):
            return False
        if not isinstance(row, dict) or not row:
            return False
        position = 0
        for key, value in row.items():
            kind = _NAN if isinstance(value, float) and math.isnan(value) else type(value)
            if kind not in _PATTERNS or not _KEY.fullmatch(key):
                return False
            if key not in self.types:
                self.order.insert(position, key)
            self.types.setdefault(key, set()).add(kind)
            position = self.order.index(key) + 1
        return len(set(map(plain_name, self.order))) == len(self.order)

    def _member(self, key: str, group: str = "?:") -> str:
        values = "|".join(text for kind, text in _PATTERNS.items() if kind in self.types[key])
        return f'"{pl.escape_regex(key)}": ?({group}{values})'

    def _pattern(self) -> str:
        """Each key occurs at most once, and only the first must."""
        first, *others = map(self._member, self.order)
        return rf"^\{{{first}" + "".join(f"(?:, ?{each})?" for each in others) + r"\}$"

    def read(self, chunk: bytes, lines: pl.Series) -> Cells:
        """The cells of a chunk whose lines fit."""
        kinds = {key: types - {type(None), _NAN} for key, types in self.types.items()}
        schema = {key: DTYPES[own.pop()] for key, own in kinds.items() if len(own) == 1}
        for key in (key for key, types in self.types.items() if _NAN in types):
            for start in (f'"{key}":'.encode(), f'"{key}": '.encode()):
                chunk = chunk.replace(start + b"NaN", start + b"null")
        typed = pl.read_ndjson(chunk, schema=schema).to_dict() if schema else {}
        columns, absent = {}, {}
        for key in self.types:
            if key in typed:
                columns[key] = typed[key]
            else:
                written = lines.str.extract(self._member(key, group="") + "[,}]")
                columns[key] = series.converted(written, lambda text: json.loads(text or "null"))
            if columns[key].has_nulls():
                absent[key] = ~lines.str.contains(f'"{key}":', literal=True)
        return Cells(pl.DataFrame(columns), {k: each for k, each in absent.items() if each.any()})


def read_flat(content: bytes) -> Columnar | None:
    """The cases, if each of several lines is an object of plain values, with keys in one order."""
    if not content.startswith(b'{"') or b"\n{" not in content or b"\0" in content:
        return None
    layout, parts, numbers, first = _Layout(), [], [], 1
    try:
        for chunk in _chunks(content):
            # No line has a NUL, so each is one cell.
            lines = pl.read_csv(
                chunk, separator="\0", quote_char=None, has_header=False, infer_schema=False
            ).to_series()
            numbers.append(lines.is_not_null().arg_true().to_numpy() + first)
            first, lines = first + len(lines), lines.drop_nulls()
            if not layout.fit(lines):
                return None
            parts.append(layout.read(chunk, lines))
            if len(parts[-1]) != len(lines) or first > limits.ROWS + 1:
                return None
    except pl.exceptions.PolarsError:
        return None
    cells = frames.stacked(parts)
    frame = pl.DataFrame({key: cells.frame[key] for key in layout.order})
    return Columnar(Cells(frame, cells.absent), places_of("line", np.concatenate(numbers)))


def _chunks(content: bytes) -> Iterator[bytes]:
    start = 0
    while start < len(content):
        end = content.find(b"\n{", start + _CHUNK_BYTES) + 1 or len(content)
        yield content[start:end]
        start = end
