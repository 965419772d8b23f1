"""A table's cells as a polars frame, from which each cell comes back exactly as it went in."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import polars as pl

from misjudge.core.arrays import Indices
from misjudge.data.json_columns import sorted_json, sorted_objects
from misjudge.data.series import as_series, joined_series

Row = Mapping[str, Any]

_DIGEST_BATCH = 10_000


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
        frame = pl.DataFrame({name: select(cells) for name, cells in self.columns.items()})
        return Cells(frame, {name: select(each.alias("")) for name, each in self.absent.items()})

    def column(self, name: str | None) -> pl.Series:
        """All null if there is no such column."""
        is_there = name is not None and name in self.frame
        cells = self.frame[str(name)] if is_there else pl.Series(dtype=pl.Null).clear(len(self))
        # It has no name, since polars' methods take one such as ^a$ for a pattern.
        return cells.alias("")

    @property
    def columns(self) -> dict[str, pl.Series]:
        return {name: self.column(name) for name in self.frame.columns}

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
        return sorted_objects(self.columns, self.absent)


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
        return sorted_json(self.rows)[1:-1].encode()


def stacked(parts: Sequence[Cells]) -> Cells:
    """The rows of all the parts, one part after another."""
    if all(isinstance(part, RowCells) for part in parts):
        return RowCells([row for part in parts for row in part.rows])
    names = dict.fromkeys(name for part in parts for name in part.frame.columns)
    columns = {name: joined_series([part.column(name) for part in parts]) for name in names}
    lacks = {name: pl.concat([part.lacks(name).alias("") for part in parts]) for name in names}
    return Cells(pl.DataFrame(columns), {name: each for name, each in lacks.items() if each.any()})
