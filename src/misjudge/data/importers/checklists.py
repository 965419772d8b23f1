"""Recorded verdicts on checklists: a list of items in each row, or a row for each item."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import astuple, replace
from typing import Any

import numpy as np
import polars as pl

from misjudge.core import InputError
from misjudge.core.arrays import Codes
from misjudge.core.cases import Item
from misjudge.core.categorical import first_rows, running_count
from misjudge.core.kinds import KINDS
from misjudge.data import checklists, series
from misjudge.data.checklists import LABEL, POINTS
from misjudge.data.columns import Columns
from misjudge.data.conversations import parse_list
from misjudge.data.importers.case_keys import text_codes
from misjudge.data.importers.fields import ColumnFinder, Fields
from misjudge.data.importers.log import Log
from misjudge.data.importers.options import ImportOptions
from misjudge.data.tables import text_in

RESPONSE_ID = "response_id"


def item_fields(log: Log, options: ImportOptions) -> Fields:
    """The log's Fields, after each list of items has become a row for each."""
    table, kind = log.table, KINDS.get(options.task.task or "")
    finder = ColumnFinder(table, options.named)
    [rubric] = (kind and kind.has_items and finder.find("rubric")) or [""]
    if not rubric or not series.converted(table.series(rubric), checklists.is_checklist).any():
        return Fields(log, options)
    flat, origins = checklists.item_rows(table, rubric)
    own_id = next(iter(finder.find("id")), None)
    rows = [
        {**row, RESPONSE_ID: text_in(row, own_id) or str(origin + 1)}
        for row, origin in zip(flat.rows, origins, strict=True)
    ]
    flat = flat.with_rows(rows, columns=list(dict.fromkeys([*flat.columns, RESPONSE_ID])))
    if LABEL in table.columns:
        flat = replace(flat, notes=[*flat.notes, *checklists.unused_label(LABEL)])
    found = Fields(replace(log, table=flat), options)
    of_items = (*found.verdicts.values(), *found.probabilities.values(), *found.labels)
    by_origin = defaultdict(list)
    for row, origin in zip(rows, origins, strict=True):
        by_origin[origin].append(row)
    for column in (each for each in of_items if each in table.columns and each != LABEL):
        for origin, (place, whole) in enumerate(table.located):
            _spread(whole.get(column), by_origin[origin], column, table.where(place, column))
    return Fields(replace(log, table=flat.with_rows(rows)), options)


def _spread(cell: Any, rows: Sequence[dict[str, Any]], column: str, where: str) -> None:
    """Gives each item its value from a list beside the checklist. An empty cell has none."""
    values = parse_list(cell)
    if values in (None, ""):
        return
    if not isinstance(values, list) or len(values) != len(rows):
        raise InputError(
            f"{where}: this must be a list with a value for each of the {len(rows)} items. Or give "
            'each item a key such as "verdict", and name it with --map.'
        )
    for row, value in zip(rows, values, strict=True):
        row[column] = value


def recorded_items(columns: Columns, stored: Sequence[Any]) -> tuple[pl.Series, pl.DataFrame]:
    """Each row's id, and the `row`, `points` and `count` of its Item.

    `stored` has the items as an audit's trials do, if the rows come from one.
    """
    table, own_id = columns.table, columns.of_field.get("id")
    ids = table.texts(own_id)
    has_item_ids = bool(series.is_filled(ids).all()) and ids.n_unique() == len(ids)
    if len(stored) == len(ids) and all(stored) and has_item_ids:
        schema = {"row": pl.String, "points": pl.Float64, "count": pl.Int64}
        rows = [astuple(Item.from_dict(item)) for item in stored]
        return ids, pl.DataFrame(rows, schema, orient="row")
    if not (found := table.named(POINTS)):
        raise InputError(
            "The checklist task needs a list of items as each row's rubric, or a row for each "
            f"item with a column '{POINTS}'. {columns.listing()}"
        )

    def where(row: int) -> str:
        return table.where(table.place(row), found[0])

    codes, cells, first = table.distinct(found[0])
    distinct = zip(cells, first, strict=True)
    points = np.array([checklists.read_points(c, where(row)) for c, row in distinct], float)[codes]
    names, responses = _responses(columns, None if has_item_ids else own_id)
    for response in np.flatnonzero(np.bincount(responses, points > 0) == 0)[:1]:
        own = np.flatnonzero(responses == response)
        checklists.check_has_total(points[own].tolist(), where(own[0]))
    counts = np.bincount(responses)[responses]
    numbered = names + "/" + pl.Series(running_count(responses)).cast(pl.String)
    items = pl.DataFrame({"row": names, "points": points, "count": counts})
    return ids if has_item_ids else numbered, items


def _responses(columns: Columns, repeated_id: str | None) -> tuple[pl.Series, Codes]:
    """The id of each row's response, and a code for it."""
    table = columns.table
    name = next(iter(table.named(RESPONSE_ID)), repeated_id)
    if name is None and "response" not in columns.of_field:
        raise InputError(
            f"Nothing says which rows of {table.source} are the items of one response. Add a "
            f"column '{RESPONSE_ID}'. {columns.listing()}"
        )
    codes = text_codes(table, name, *map(columns.of_field.get, ("model", "question", "response")))
    own = table.texts(name).gather(first_rows(codes))
    names = own.zip_with(own != "", pl.Series(np.arange(len(own)) + 1).cast(pl.String))
    tries = pl.Series(running_count(series.codes_of([names])[0]))
    names = names.zip_with(tries == 1, names + " (" + tries.cast(pl.String) + ")").gather(codes)
    return names, series.codes_of([names])[0]
