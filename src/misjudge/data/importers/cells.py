"""Reads the verdicts, the labels and the numbers in a column. Each distinct cell is read once."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import polars as pl

from misjudge.core import InputError, Value, Verdict, VerdictKind
from misjudge.core.arrays import Codes, Floats, Indices, Mask
from misjudge.core.text import as_text
from misjudge.data import series
from misjudge.data.dataset import one_spelling
from misjudge.data.importers import orders
from misjudge.data.importers.log import VerdictCell, cell_value
from misjudge.data.importers.numbers import as_numbers, plain_numbers
from misjudge.data.labels import LabelMap, as_number, check_one_type, is_one_of
from misjudge.data.tables import Table

T = TypeVar("T")
# Takes a cell, how an error about it begins, and the names of the row's two models.
_Read = Callable[[Any, str, Sequence[str]], T]
_NO_NUMBER = ("", "nan", "n/a", "na")


class CellError(InputError):
    """Carries its row, so that the first in the file is reported, whichever column it is in."""

    def __init__(self, message: str, row: int = 0) -> None:
        super().__init__(message)
        self.row = row


def run_all(steps: Iterable[Callable[[], Any]]) -> list[Any]:
    """Runs every step, and then raises the CellError of the earliest row, if there was one."""
    results, errors = [], []
    for step in steps:
        try:
            results.append(step())
        except CellError as error:
            errors.append(error)
    if errors:
        raise min(errors, key=lambda error: error.row)
    return results


@dataclass(frozen=True)
class CellReader:
    """Each method reads the given `rows` of a column, and raises CellError at the first bad one."""

    table: Table
    task: VerdictKind
    # The columns of a pair's two models, since its winner can be given by name.
    models: Sequence[str | None] = ()

    def error(self, row: int, column: str | None, fault: str) -> CellError:
        return CellError(f"{self.table.where(self.table.place(row), column)}: {fault}", row)

    def is_logged(self, column: str) -> bool:
        cells = self.table.series(column)
        return cells.dtype == pl.Object and VerdictCell in map(type, cells.to_list())

    def verdicts(
        self, column: str, label_map: LabelMap, rows: Indices
    ) -> tuple[pl.DataFrame, Codes]:
        """The distinct verdicts, in a frame as `orders` has them, and the index of each row's."""

        def read(cell: Any, where: str, models: Sequence[str]) -> dict[str, Any]:
            cell = cell if isinstance(cell, VerdictCell) else VerdictCell(cell)
            found = orders.as_row(self._verdict(cell, label_map, where, models), cell)
            if cell.swapped and not (self.task.is_binary or self.task.is_numeric):
                swapped = self._verdict(cell.swapped, label_map, where, models)
                return {**found, "swapped": orders.as_row(swapped, cell, is_swapped=True)}
            return found

        numbers, values = self._plain_numbers(column, label_map, rows)
        is_plain = ~np.isnan(numbers)
        found, own = self._each_distinct(column, rows[~is_plain], read)
        scores = None if label_map.threshold is None else numbers[is_plain]
        parts = [orders.as_frame(found), orders.of_values(values, scores)]
        codes = len(parts[0]) + np.cumsum(is_plain) - 1
        codes[~is_plain] = own
        verdicts = orders.joined(parts)
        is_compared = self.task.is_pair and label_map.threshold is not None
        return _scores_as_probabilities(verdicts) if is_compared else verdicts, codes

    def _verdict(
        self, cell: VerdictCell, label_map: LabelMap, where: str, models: Sequence[str]
    ) -> Verdict:
        verdict = _verdict(cell, label_map, partial(self._value, where=where, models=models))
        if self.task.is_numeric and isinstance(verdict.value, bool):
            raw = as_text(cell_value(cell))
            raise InputError(f"{where}: '{raw}' is no score. Leave out --scale.")
        return verdict

    def _value(
        self, label_map: LabelMap, cell: Any, where: str, models: Sequence[str]
    ) -> Value | None:
        return label_map.read(cell, self.task, where, models)

    def votes(
        self, column: str, label_map: LabelMap, rows: Indices, criterion: str | None
    ) -> pl.DataFrame:
        """The `row`, `rater` and `value` of each label. A rater is null if the cell names none."""

        def read(cell: Any, where: str, models: Sequence[str]) -> list[tuple[str, Value]]:
            value_of = partial(self._value, where=where, models=models)
            values = (
                (name, _verdict(replace(raw, score=None), label_map, value_of).value)
                if isinstance(raw, VerdictCell)
                else (name, value_of(label_map, raw))
                for name, raw in _listed_votes(cell, criterion)
            )
            return [(name, value) for name, value in values if value is not None]

        rows = rows[series.is_filled(self.table.series(column))[rows]]
        numbers, values = self._plain_numbers(column, label_map, rows)
        is_plain = ~np.isnan(numbers)
        found, codes = self._each_distinct(column, rows[~is_plain], read)
        names, own_values = [[vote[part] for own in found for vote in own] for part in (0, 1)]
        check_one_type(own_values, self.table.source)
        counts = np.array(list(map(len, found)), np.intp)
        each = np.repeat(np.arange(len(codes)), counts[codes])
        # A cell's votes are neighbours in both lists, which differ only in where the last one is.
        places = np.arange(len(each)) + (np.cumsum(counts)[codes] - np.cumsum(counts[codes]))[each]
        listed = {
            "row": rows[~is_plain][each],
            "rater": series.texts(series.as_series(names)).replace("", None).gather(places),
            "value": series.as_series(own_values).gather(places),
        }
        parts = [pl.DataFrame(listed), pl.DataFrame({"row": rows[is_plain], "value": values})]
        return joined_votes(parts, self.table.source)

    def numbers(self, column: str, rows: Indices, most: float) -> Floats:
        """Probabilities or sampling weights, and NaN where there is none."""

        def read(cell: Any, where: str, _: Sequence[str]) -> None:
            if not is_one_of(cell, _NO_NUMBER):
                wanted = "a probability from 0 to 1" if most == 1 else "a sampling weight"
                raise InputError(
                    f"{where}: '{as_text(cell)[:80]}' is not {wanted}. "
                    "Fix it, or rename the column to have it ignored."
                )

        numbers = as_numbers(self.table.series(column).gather(rows))
        self._each_distinct(column, rows[~((numbers >= 0) & (numbers <= most))], read)
        return numbers

    def _plain_numbers(
        self, column: str, label_map: LabelMap, rows: Indices
    ) -> tuple[Floats, pl.Series]:
        """Scores can all differ, so those that need no explanation are read together.

        Returns each row's number, or NaN if its cell is left to `label_map`, and their values.
        """
        task, threshold = self.task, label_map.threshold
        if not (task.is_numeric if threshold is None else task.is_binary or task.is_pair):
            return np.full(len(rows), np.nan), pl.Series(dtype=pl.Null)
        # It raises InputError if the options don't fit the task.
        named = [as_number(each) for each in (*label_map.words(task), *label_map.missing)]
        numbers = plain_numbers(self.table.series(column).gather(rows))
        low, high = task.bounds if threshold is None else (-np.inf, np.inf)
        is_plain = (numbers >= low) & (numbers <= high) & ~np.isin(numbers, np.array(named, float))
        values = numbers[is_plain] if threshold is None else numbers[is_plain] >= threshold
        values = np.where(values, "a", "b") if task.is_pair else values
        return np.where(is_plain, numbers, np.nan), pl.Series(values)

    def _each_distinct(self, column: str, rows: Indices, read: _Read[T]) -> tuple[list[T], Codes]:
        """What `read` makes of each distinct cell, and the index of each row's among them."""
        if not len(rows):
            return [], rows
        cells = self.table.series(column).gather(rows)
        models = [self.table.texts(each).gather(rows) for each in self.models if self.task.is_pair]
        # Comparing the cells of a log would take longer than reading them.
        keys = [pl.Series(rows)] if self.is_logged(column) else [cells, *models]
        codes, first = series.codes_of(keys)
        distinct = zip(*(each.gather(first).to_list() for each in (cells, *models)), strict=True)
        found = []
        for row, (cell, *names) in zip(rows[first].tolist(), distinct, strict=True):
            try:
                found.append(read(cell, "", names))
            except InputError:
                # Finding a row's line takes time, so it is read again only now, for the message.
                try:
                    read(cell, self.table.where(self.table.place(row), column), names)
                except InputError as error:
                    raise CellError(str(error), row) from None
                raise
        return found, codes


def _verdict(cell: VerdictCell, label_map: LabelMap, read: Callable[..., Value | None]) -> Verdict:
    """A value that the user's options name outranks what the format makes of it."""
    listed = (*label_map.positive, *label_map.negative, *label_map.tie, *label_map.missing)
    is_named = cell.value is not None and is_one_of(cell.value, listed)
    if cell.outcome != "ok" and not is_named:
        return Verdict(cell.outcome, reply=cell.reply)
    raw, score, probability = cell_value(cell), cell.score, cell.probability
    if label_map.threshold is not None:
        raw, score = (raw, as_number(raw)) if score is None else (score, score)
    plain = LabelMap(threshold=label_map.threshold, noun=label_map.noun)
    if is_named:
        value = read(label_map, cell.value)
        with suppress(InputError):
            if cell.default is not None and value != read(plain, cell.default):
                probability = None
    else:
        value = read(label_map if cell.default is None else plain, raw)
    if value is None:
        reply = cell.reply or as_text(cell.value)
        return Verdict("unparsed" if reply.strip() else "error", reply=reply)
    strength = cell.line.get("strength", cell.strength)
    strength = 0.0 if strength and value == "tie" else strength
    verdict = Verdict("ok", value, probability, score, reply=cell.reply, strength=strength)
    return verdict.mirrored() if cell.is_mirrored else verdict


def _scores_as_probabilities(verdicts: pl.DataFrame) -> pl.DataFrame:
    """A pair's score must be mirrored with its verdict, which only a probability can be."""
    scores = verdicts["score"].cast(pl.Float64)
    if scores.count() and scores.is_between(0, 1).all():
        verdicts = verdicts.with_columns(probability=scores)
    return verdicts.with_columns(score=None)


def _listed_votes(cell: Any, criterion: str | None) -> Iterator[tuple[str, Any]]:
    """Each rater's name, or "", with their label. A cell can hold several, or one a criterion."""
    if isinstance(cell, Mapping) and criterion:
        cell = cell.get(criterion)
    for number, each in enumerate(cell, start=1) if isinstance(cell, list) else [("", cell)]:
        name, raw = each if isinstance(each, list) and len(each) == 2 else (number, each)
        yield as_text(name), raw


def joined_votes(parts: Sequence[pl.DataFrame], source: str) -> pl.DataFrame:
    """In the order of their first column. Raises InputError if their values are of two types."""
    filled = [part for part in parts if len(part)]
    check_one_type((part["value"][0] for part in filled), source)
    votes = pl.concat(filled or parts[:1], how="diagonal_relaxed")
    if "rater" not in votes:
        votes = votes.with_columns(rater=pl.lit(None, pl.String))
    return votes.sort(parts[0].columns[0], maintain_order=True)


def read_votes(
    reader: CellReader,
    columns: Mapping[str, str],
    label_map: LabelMap,
    rows: Indices,
    *,
    raters: pl.Series,
    criterion: str | None,
    is_mirrored: Mask,
) -> pl.DataFrame:
    """The `row`, `rater` and `value` of each label, in the order of the file.

    `columns` gives each column's rater, for labels whose cell or row names none. In the rows of
    `is_mirrored`, a and b are exchanged.
    """

    def read(column: str) -> pl.DataFrame:
        votes = reader.votes(column, label_map, rows, criterion)
        of_row = raters.gather(votes["row"]).replace("", columns[column])
        return votes.with_columns(votes["rater"].fill_null(of_row))

    none = pl.DataFrame(schema={"row": pl.Int64, "rater": pl.String, "value": pl.Boolean})
    found = run_all(partial(read, column) for column in columns)
    votes = joined_votes([none, *found], reader.table.source)
    if (raters := votes["rater"]).n_unique() > len(columns):
        names = one_spelling(raters)
        votes = votes.with_columns(rater=pl.Series(names.levels).gather(names.codes))
    return orders.mirrored(votes, is_mirrored[votes["row"].to_numpy()])
