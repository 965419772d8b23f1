"""Reads all that the rows of a log say: an entry for each verdict, and one for each label."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from misjudge.core.arrays import Codes, Indices, Mask
from misjudge.core.categorical import Categorical
from misjudge.core.text import as_text
from misjudge.data import series
from misjudge.data.importers import orders
from misjudge.data.importers.cells import CellReader, read_votes, run_all
from misjudge.data.importers.fields import Fields
from misjudge.data.importers.log import cell_value
from misjudge.data.importers.numbers import as_numbers
from misjudge.data.importers.orders import Orders
from misjudge.data.json_columns import json_texts
from misjudge.data.labels import LabelMap
from misjudge.data.names import AS_SHOWN
from misjudge.data.tables import Table


@dataclass(frozen=True)
class Entries:
    """The verdicts in the order of the file, each with its row and its judge."""

    rows: Indices
    judges: Categorical[str]
    orders: Orders


@dataclass(frozen=True)
class _Part:
    """The rows of a column of verdicts that are read alike."""

    name: str
    label_map: LabelMap
    rows: Indices
    judges: Codes


def cell_reader(fields: Fields, table: Table) -> CellReader:
    models = [fields.columns.of_field.get(f"model_{side}") for side in "ab"]
    return CellReader(table, fields.task, models if any(models) else ())


def read_entries(fields: Fields, aligned: Table, is_reversed: Mask) -> tuple[Entries, pl.DataFrame]:
    """The verdicts, and the `row`, `rater` and `value` of each label, in the case's own a and b.

    `aligned` lists each pair as its first row does. Values are read against the table whose a and b
    they name, which also places a winner that is given by its model. Then they are mirrored once.
    """
    table = aligned if fields.has_mapped_rows else fields.columns.table
    reader, is_mirrored = cell_reader(fields, table), is_reversed & (not fields.has_mapped_rows)
    names, parts = _parts(fields)
    votes = partial(
        read_votes,
        reader,
        {column: column for column in fields.labels},
        _with_defaults(fields.options.labels, fields),
        np.arange(len(table)),
        raters=table.texts(fields.rater),
        criterion=fields.log.criterion,
        is_mirrored=is_mirrored,
    )
    steps = [partial(_read_part, reader, fields, names, part) for part in parts]
    *found, labelled = run_all([*steps, votes])
    rows, judges = (np.concatenate([getattr(p, key) for p in parts]) for key in ("rows", "judges"))
    order = np.argsort(rows, kind="stable")
    own = _stacked(found).take(order).mirrored(is_mirrored[rows[order]])
    return Entries(rows[order], Categorical(judges[order], names).sorted(), own), labelled


def _with_defaults(label_map: LabelMap, fields: Fields) -> LabelMap:
    if label_map.threshold is None:
        label_map = replace(label_map, threshold=fields.log.threshold)
    return label_map.for_columns(fields.columns, fields.task)


def _parts(fields: Fields) -> tuple[list[str], list[_Part]]:
    """The judges' names, and their rows. In a log, an empty cell means that no one was asked."""
    table, label_map = fields.columns.table, _with_defaults(fields.options.verdicts, fields)
    names, judges = list(fields.verdicts), None
    if fields.judge:
        judges, first = series.codes_of([texts := table.texts(fields.judge)])
        names = texts.gather(first).to_list()
    of_column = {
        name: np.full(len(table), number) if judges is None else judges
        for number, name in enumerate(fields.verdicts)
    }
    is_exempt = np.zeros(len(names), bool)
    if (label_map.threshold or 0) > 1 and not fields.task.is_pair:
        is_exempt = _binary_judges(fields, names, of_column)
    is_named = np.array(list(map(bool, names)))

    def parts(name: str, own: Codes) -> Iterator[_Part]:
        is_asked = series.is_filled(table.series(fields.verdicts[name]))
        is_asked = is_asked if fields.log.family else is_asked | is_named[own]
        for exempt, applied_map in ((False, label_map), (True, replace(label_map, threshold=None))):
            if len(rows := np.flatnonzero(is_asked & (is_exempt[own] == exempt))) or not exempt:
                yield _Part(name, applied_map, rows, own[rows])

    return names, [part for name, own in of_column.items() for part in parts(name, own)]


def _binary_judges(fields: Fields, names: list[str], of_column: dict[str, Codes]) -> Mask:
    """Judges that say 1 or 0 beside others' scores, and so would never reach the threshold."""
    has_numbers, has_scores = np.zeros((2, len(names)), bool)
    for name, judges in of_column.items():
        cells = fields.columns.table.series(fields.verdicts[name])
        numbers = as_numbers(series.converted(cells, cell_value) if fields.log.family else cells)
        has_numbers[judges[~np.isnan(numbers)]] = True
        has_scores[judges[~np.isnan(numbers) & (numbers != 0) & (numbers != 1)]] = True
    is_binary = has_numbers & ~has_scores & bool(len(names) > 1 or fields.log.family)
    if is_binary.any():
        text = "The threshold is not applied to {judges}: 1 is yes, and 0 no."
        listed = ", ".join(names[judge] for judge in np.flatnonzero(is_binary))
        fields.note("threshold_not_applied", text, judges=listed)
    return np.asarray(is_binary)


def _read_part(reader: CellReader, fields: Fields, names: list[str], part: _Part) -> Orders:
    rows, column = part.rows, fields.verdicts[part.name]
    # A log's cell holds its own probability and its own swapped verdict.
    is_logged = reader.is_logged(column)

    def check_judges() -> None:
        if "" in names and len(unnamed := rows[part.judges == names.index("")]):
            fault = "it is empty. Name the judge that gave this verdict."
            raise reader.error(unnamed[0], fields.judge, fault)

    def probabilities() -> pl.Series | None:
        if is_logged or part.name not in fields.probabilities:
            return None
        return pl.Series(reader.numbers(fields.probabilities[part.name], rows, 1), nan_to_null=True)

    def swapped() -> tuple[pl.DataFrame, Codes] | None:
        if is_logged or not fields.swapped:
            return None
        read = (fields.swapped[part.name], part.label_map, rows)
        if fields.options.swapped != AS_SHOWN:
            return reader.verdicts(*read)
        shown, codes = replace(reader, models=reader.models[::-1]).verdicts(*read)
        return orders.mirrored(shown), codes

    first = partial(reader.verdicts, column, part.label_map, rows)
    _, chances, other, (verdicts, codes) = run_all([check_judges, probabilities, swapped, first])
    if chances is not None or fields.reply:
        verdicts, codes = verdicts[codes], np.arange(len(rows))
    if chances is not None:
        verdicts = verdicts.with_columns(
            probability=pl.when(pl.col("failure").is_null()).then(chances)
        )
    if fields.reply:
        verdicts = _with_replies(verdicts, reader.table.series(fields.reply).gather(rows))
    if other is None:
        own = verdicts["swapped"].cast(pl.Int64).fill_null(-1).to_numpy()
        return Orders(verdicts, codes, own[codes])
    return Orders(orders.joined([verdicts, other[0]]), codes, other[1] + len(verdicts))


def _with_replies(verdicts: pl.DataFrame, cells: pl.Series) -> pl.DataFrame:
    """A missing verdict is unparsed if its reply says anything, and otherwise an error."""
    has_reply = pl.Series(series.is_filled(cells))
    replies = cells if cells.dtype == pl.String else series.converted(cells, as_text)
    failure = pl.when(series.texts(cells) == "").then(pl.lit("error")).otherwise(pl.lit("unparsed"))
    has_failed = pl.col("failure").is_not_null()
    return verdicts.with_columns(
        reply=pl.when(has_reply).then(json_texts(replies)).otherwise("reply"),
        failure=pl.when(has_failed & has_reply).then(failure).otherwise("failure"),
    )


def _stacked(parts: list[Orders]) -> Orders:
    starts = np.cumsum([0, *(len(part.verdicts) for part in parts[:-1])])
    both = list(zip(parts, starts, strict=True))
    return Orders(
        orders.joined([part.verdicts for part in parts]),
        np.concatenate([part.first + start for part, start in both]),
        np.concatenate([np.where(p.swapped < 0, -1, p.swapped + start) for p, start in both]),
    )
