"""Reads the verdicts, the labels and the sampling weight in one row."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from misjudge.core import InputError, Value, Verdict, mirrored
from misjudge.core.text import as_text
from misjudge.data.importers.fields import Fields
from misjudge.data.importers.imported import Vote
from misjudge.data.importers.log import Orders, VerdictCell, cell_value
from misjudge.data.labels import LabelMap, as_number, is_one_of
from misjudge.data.tables import Row, text_in, texts_in

_SCALARS = frozenset((str, bool, int, float, type(None)))


def _verdict(cell: VerdictCell, label_map: LabelMap, read: Callable[..., Value | None]) -> Verdict:
    """A value that the user's options name outranks what the format makes of it."""
    listed = (*label_map.positive, *label_map.negative, *label_map.tie, *label_map.missing)
    is_named = cell.value is not None and is_one_of(cell.value, listed)
    if cell.outcome != "ok" and not is_named:
        return Verdict(cell.outcome, reply=cell.reply)
    raw, score, probability = cell_value(cell), cell.score, cell.probability
    if label_map.threshold is not None:
        raw, score = (raw, as_number(raw)) if score is None else (score, score)
    plain = replace(LabelMap(), threshold=label_map.threshold, noun=label_map.noun)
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


def read_votes(
    cell: Any, criterion: str | None, read: Callable[[Any], Value | None], *, is_reversed: bool
) -> Iterator[Vote]:
    """Each rater's name, or "", with their label. A cell can hold several, or one a criterion."""
    if isinstance(cell, Mapping) and criterion:
        cell = cell.get(criterion)
    numbered = enumerate(cell, start=1) if isinstance(cell, list) else [("", cell)]
    for number, each in numbered:
        name, raw = each if isinstance(each, list) and len(each) == 2 else (number, each)
        vote = read(raw)
        if (vote := mirrored(vote) if is_reversed else vote) is not None:
            yield as_text(name), vote


class CellReader:
    def __init__(self, fields: Fields) -> None:
        self._fields, self._task, self._where = fields, fields.task, fields.table.where
        self._labels = self._with_defaults(fields.options.labels)
        self._verdicts = self._with_defaults(fields.options.verdicts)
        self._models = [fields.columns.of_field.get(f"model_{side}") for side in "ab"]
        # Judges that say 1 or 0 beside others' scores, and so would never reach the threshold.
        self._exempt = self._binary_judges() if (self._verdicts.threshold or 0) > 1 else []
        if self._exempt:
            text = "The threshold is not applied to {judges}: 1 is yes, and 0 no."
            fields.note("threshold_not_applied", text, judges=", ".join(self._exempt))
        # If no other cell affects a verdict, each distinct value is read only once.
        others = (fields.swapped, fields.probabilities, fields.reply, *self._models)
        self._can_cache = not any(others)
        self._cache: dict[tuple[str, type, Any], Orders] = {}

    def _with_defaults(self, label_map: LabelMap) -> LabelMap:
        if label_map.threshold is None:
            label_map = replace(label_map, threshold=self._fields.log.threshold)
        return label_map.for_columns(self._fields.columns, self._task)

    def _binary_judges(self) -> list[str]:
        numbers = defaultdict[str, set[float | None]](set)
        for row in self._fields.columns.table.rows:
            for name, column in self._fields.verdicts.items():
                number = as_number(cell_value(row.get(column)))
                numbers[name or text_in(row, self._fields.judge)] |= {number} - {None}
        has_others = len(numbers) > 1 or self._fields.log.family
        return [name for name, own in numbers.items() if has_others and own and own <= {0, 1}]

    def verdicts(self, row: Row, place: str, *, is_reversed: bool) -> dict[str, Orders]:
        """The verdicts in a row, by judge."""
        fields, found = self._fields, {}
        mirrors = is_reversed and fields.mirrors_reversed
        for name, column in fields.verdicts.items():
            cell, judge = row.get(column), name or text_in(row, fields.judge)
            if cell in (None, "") and (fields.log.family or not judge):
                continue
            if not judge:
                where = self._where(place, fields.judge)
                raise InputError(f"{where}: it is empty. Name the judge that gave this verdict.")
            if mirrors or not (self._can_cache and type(cell) in _SCALARS):
                found[judge] = self._orders(row, name, judge, place, mirrors=mirrors)
                continue
            # The key has the type, since True == 1.
            if (key := (judge, type(cell), cell)) not in self._cache:
                self._cache[key] = self._orders(row, name, judge, place)
            found[judge] = self._cache[key]
        return found

    def _orders(
        self, row: Row, name: str, judge: str, place: str, *, mirrors: bool = False
    ) -> Orders:
        fields = self._fields
        cell = row.get(column := fields.verdicts[name])
        if not isinstance(cell, VerdictCell):
            cell = VerdictCell(
                cell,
                reply=as_text(row.get(fields.reply or "")),
                probability=self._number(row, fields.probabilities.get(name), place, most=1),
                swapped=VerdictCell(row.get(fields.swapped[name])) if fields.swapped else None,
            )
        read = partial(self._verdict, judge=judge, models=texts_in(row, self._models))
        where = self._where(place, fields.swapped.get(name, column))
        swapped = (
            read(cell.swapped, where=where, mirrors=fields.mirrors_swapped)
            if cell.swapped
            else None
        )
        verdict = read(cell, where=self._where(place, column), mirrors=mirrors)
        if line := cell.line:
            verdict = replace(verdict, confidence=line.get("confidence"), reason=line.get("reason"))
        return Orders(verdict, swapped, cell)

    def _number(self, row: Row, column: str | None, place: str, most: float) -> float | None:
        if column is None or is_one_of(cell := row.get(column), ["", "nan", "n/a", "na"]):
            return None
        if (number := as_number(cell)) is None or not 0 <= number <= most:
            wanted = "a probability from 0 to 1" if most == 1 else "a sampling weight"
            raise InputError(
                f"{self._where(place, column)}: '{as_text(cell)[:80]}' is not {wanted}. "
                "Fix it, or rename the column to have it ignored."
            )
        return number

    def _verdict(
        self, cell: VerdictCell, judge: str, where: str, models: Sequence[str], *, mirrors: bool
    ) -> Verdict:
        label_map = replace(self._verdicts, is_mirrored=mirrors)
        if judge in self._exempt:
            label_map = replace(label_map, threshold=None)
        read = partial(LabelMap.read, task=self._task, where=where, models=models)
        verdict = _verdict(cell, label_map, read)
        if self._task.is_numeric and isinstance(verdict.value, bool):
            raise InputError(
                f"{where}: '{as_text(cell_value(cell))}' is no score. Leave out --scale."
            )
        return verdict

    def votes(self, row: Row, place: str, *, is_reversed: bool) -> Iterator[Vote]:
        """The labels in a row, each with its rater's name, or else its column's."""
        fields = self._fields
        for column in (each for each in fields.labels if row.get(each) not in (None, "")):
            where, models = self._where(place, column), texts_in(row, self._models)
            read = partial(
                self._vote,
                where=where,
                models=models,
                mirrors=is_reversed and fields.mirrors_reversed,
            )
            votes = read_votes(row[column], fields.log.criterion, read, is_reversed=is_reversed)
            yield from ((name or text_in(row, fields.rater) or column, v) for name, v in votes)

    def _vote(self, cell: Any, where: str, models: Sequence[str], *, mirrors: bool) -> Value | None:
        read = partial(LabelMap.read, task=self._task, where=where, models=models)
        if not isinstance(cell, VerdictCell):
            return read(replace(self._labels, is_mirrored=mirrors), cell)
        return _verdict(replace(cell, score=None), self._labels, read).value

    def weight(self, row: Row, place: str) -> float | None:
        """The sampling weight of a labelled row."""
        column = self._fields.weight
        weight = self._number(row, column, place, most=float("inf"))
        if column and not weight:
            raise InputError(
                f"{self._where(place, column)}: a labelled row needs a sampling weight above 0. "
                "Fill it in, or rename the column to have it ignored."
            )
        return weight
