"""Recorded verdicts as columns: a frame of the distinct verdicts, and indices into it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from misjudge.core import Verdict
from misjudge.core.arrays import Codes, Floats, Mask
from misjudge.core.trial_table import json_text
from misjudge.data import series
from misjudge.data.importers.log import VerdictCell

NUMBERS = ("probability", "score", "confidence", "strength")
# These columns hold JSON text, and are null where there is nothing.
TEXTS = ("reply", "reason", "details")
# `failure` is the outcome unless that is ok.
# `swapped` is the index of the verdict on the other order, if one cell holds both.
_COLUMNS = ("failure", "value", *NUMBERS, *TEXTS, "swapped")


def as_row(verdict: Verdict, cell: VerdictCell, *, is_swapped: bool = False) -> dict[str, Any]:
    """Both orders get the cell's details, since either may come to be the first."""
    line = {} if is_swapped else cell.line
    texts = verdict.reply or None, line.get("reason"), cell.details or None
    return {
        "failure": None if verdict.outcome == "ok" else verdict.outcome,
        "value": verdict.value,
        **{key: getattr(verdict, key) for key in NUMBERS},
        "confidence": line.get("confidence"),
        **{key: None if t is None else json_text(t) for key, t in zip(TEXTS, texts, strict=True)},
    }


def as_frame(rows: Sequence[Mapping[str, Any]]) -> pl.DataFrame:
    """A column that holds nothing has the type Null, which takes no memory."""
    swapped, own = list[Mapping[str, Any]](), []
    for row in rows:
        own.append({**row, "swapped": len(rows) + len(swapped) if "swapped" in row else None})
        swapped += [row["swapped"]] if "swapped" in row else []
    cells = {key: [row.get(key) for row in (*own, *swapped)] for key in _COLUMNS}
    cells |= {key: [None if n is None else float(n) for n in cells[key]] for key in NUMBERS}
    return pl.DataFrame({key: series.as_series(values) for key, values in cells.items()})


def of_values(values: pl.Series, scores: Floats | None) -> pl.DataFrame:
    return pl.DataFrame({"value": values} | ({} if scores is None else {"score": scores}))


def joined(parts: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """One frame. Each index in `swapped` must be one into the first part."""
    filled = [as_frame([]), *(part for part in parts if len(part))]
    return pl.concat(filled, how="diagonal_relaxed", rechunk=True)


def mirrored(frame: pl.DataFrame, rows: Mask | None = None) -> pl.DataFrame:
    """Verdicts or votes with a and b exchanged, in these rows or in all."""
    if frame["value"].dtype != pl.String:
        return frame
    other = {"value": pl.col("value").replace({"a": "b", "b": "a"})}
    if "probability" in frame and frame["probability"].count():
        other["probability"] = 1 - pl.col("probability")
    is_chosen = pl.lit(True if rows is None else pl.Series(rows))
    return frame.with_columns(
        **{k: pl.when(is_chosen).then(v).otherwise(k) for k, v in other.items()}
    )


def at(cells: pl.Series, indices: Codes) -> pl.Series:
    """Null where the index is -1."""
    if cells.dtype == pl.Null:
        return cells.clear(len(indices))
    return cells.gather(pl.Series(indices).replace(-1, None) if -1 in indices else indices)


@dataclass(frozen=True)
class Orders:
    """A list of verdicts, each with the verdict on its swapped pair if there is one."""

    verdicts: pl.DataFrame
    # Indices into `verdicts`. Where there is no swapped verdict, it is -1.
    first: Codes
    swapped: Codes

    def take(self, rows: Codes) -> "Orders":
        return replace(self, first=self.first[rows], swapped=self.swapped[rows])

    def column(self, key: str, *, is_swapped: bool = False) -> pl.Series:
        return at(self.verdicts[key], self.swapped if is_swapped else self.first)

    def values(self) -> pl.Series:
        """The verdict of both orders together. If they differ, it is a tie."""
        first = self.column("value")
        if not (has_both := pl.Series(self.swapped >= 0)).any():
            return first
        first, other = (v.cast(pl.String) for v in (first, self.column("value", is_swapped=True)))
        together = pl.when(first == other).then(first).when(first != other).then(pl.lit("tie"))
        return pl.select(pl.when(has_both).then(together).otherwise(first)).to_series()

    def mirrored(self, chosen: Mask) -> "Orders":
        """With a and b exchanged in the `chosen` entries."""
        if not chosen.any():
            return self
        own, count, has_both = self.verdicts, len(self.verdicts), chosen & (self.swapped >= 0)
        first = np.where(has_both, self.swapped, self.first) + count * chosen
        swapped = np.where(has_both, self.first + count, self.swapped)
        return Orders(joined([own, mirrored(own)]), first, swapped)
