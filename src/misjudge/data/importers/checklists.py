"""Recorded verdicts on checklists: a list of items in each row, or a row for each item."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from misjudge.core import InputError
from misjudge.core.cases import Item
from misjudge.core.kinds import KINDS
from misjudge.data import checklists
from misjudge.data.checklists import LABEL, POINTS
from misjudge.data.columns import Columns
from misjudge.data.conversations import parse_list
from misjudge.data.importers.fields import ColumnFinder, Fields
from misjudge.data.importers.log import Log
from misjudge.data.importers.options import ImportOptions
from misjudge.data.tables import text_in, texts_in

RESPONSE_ID = "response_id"


def item_fields(log: Log, options: ImportOptions) -> Fields:
    """The log's Fields, after each list of items has become a row for each."""
    table, kind = log.table, KINDS.get(options.task.task or "")
    finder = ColumnFinder(table, options.named)
    [rubric] = (kind and kind.has_items and finder.find("rubric")) or [""]
    if not rubric or not any(checklists.is_checklist(row.get(rubric)) for row in table.rows):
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


def recorded_items(columns: Columns, stored: Sequence[Any]) -> dict[str, Item]:
    """Each row's item, by its id. `stored` has them as an audit's trials do, or else None."""
    table, own_id = columns.table, columns.of_field.get("id")
    ids = [text_in(row, own_id) for row in table.rows]
    has_item_ids = all(ids) and len(set(ids)) == len(ids)
    if all(stored) and has_item_ids:
        return {each: Item.from_dict(item) for each, item in zip(ids, stored, strict=True)}
    if not (found := table.named(POINTS)):
        raise InputError(
            "The checklist task needs a list of items as each row's rubric, or a row for each "
            f"item with a column '{POINTS}'. {columns.listing()}"
        )
    places = [table.where(place, found[0]) for place in table.places]
    points = list(map(checklists.read_points, (row.get(found[0]) for row in table.rows), places))
    responses = _responses(columns, None if has_item_ids else own_id)
    by_response = defaultdict(list)
    for index, response in enumerate(responses):
        by_response[response].append(index)
    for rows in by_response.values():
        checklists.check_has_total([points[each] for each in rows], places[rows[0]])
    items = checklists.numbered_items(responses, points)
    return dict(zip(ids, items.values(), strict=True)) if has_item_ids else items


def _responses(columns: Columns, repeated_id: str | None) -> list[str]:
    """The id of each row's response."""
    table = columns.table
    name = next(iter(table.named(RESPONSE_ID)), repeated_id)
    if name is None and "response" not in columns.of_field:
        raise InputError(
            f"Nothing says which rows of {table.source} are the items of one response. Add a "
            f"column '{RESPONSE_ID}'. {columns.listing()}"
        )
    naming = [name, *map(columns.of_field.get, ("model", "question", "response"))]
    keys = [texts_in(row, naming) for row in table.rows]
    names, seen = {}, Counter[str]()
    for number, key in enumerate(dict.fromkeys(keys), start=1):
        seen[own := key[0] or str(number)] += 1
        names[key] = own if seen[own] == 1 else f"{own} ({seen[own]})"
    return [names[key] for key in keys]
