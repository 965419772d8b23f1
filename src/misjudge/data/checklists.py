"""Reads weighted checklists, and gives each item a row of its own."""

import math
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from misjudge.core import InputError, Note
from misjudge.core.cases import Item
from misjudge.core.text import as_text, parse_number
from misjudge.data.columns import Columns
from misjudge.data.conversations import parse_list
from misjudge.data.tables import Table

CRITERION, POINTS, LABEL = "criterion", "points", "label"
_FORM = 'Write a list such as [{"criterion": "Gives the dose", "points": 5}].'
SENT_AS_TEXT = Note(
    "checklist_as_text",
    "The rubric is a list of items with points, and the judge is shown it as one text. To ask "
    "about each item and add up the points, give --task checklist.",
)


def is_checklist(cell: Any) -> bool:
    items = parse_list(cell) if not isinstance(cell, str) or POINTS in cell else None
    return isinstance(items, list) and any(isinstance(i, Mapping) and POINTS in i for i in items)


def read_items(cell: Any, where: str) -> list[dict[str, Any]]:
    """The items in a cell, which may be JSON text. Raises InputError if they give no total."""
    given = parse_list(cell)
    if not isinstance(given, list) or not given:
        fault = "is empty" if given in (None, "", []) else "is not a list, or is cut off"
        raise InputError(f"{where}: the checklist {fault}. {_FORM}")
    items = []
    for number, item in enumerate(given, start=1):
        criterion = item.get(CRITERION) if isinstance(item, Mapping) else None
        if not isinstance(criterion, str) or not criterion.strip():
            raise InputError(f"{where}: item {number} has no criterion. {_FORM}")
        items.append({**item, POINTS: read_points(item.get(POINTS), f"{where}, item {number}")})
    check_has_total([item[POINTS] for item in items], where)
    return items


def read_points(cell: Any, where: str) -> float:
    points = parse_number(cell.strip()) if isinstance(cell, str) else cell
    if isinstance(points, bool) or not isinstance(points, int | float) or not math.isfinite(points):
        fault = "it has no points" if cell in (None, "") else f"'{as_text(cell)[:80]}' is no number"
        raise InputError(f"{where}: {fault}. Give points such as 5, or -5 for a fault.")
    return int(points) if points == int(points) else float(points)


def check_has_total(points: Sequence[float], where: str) -> None:
    if max(points) <= 0:
        raise InputError(
            f"{where}: no item of this response has positive points, and the total is a share of "
            "those. Add such an item, or remove the response."
        )


def with_points(columns: Columns) -> Columns:
    """The columns as the judge of an item has them: it may ask for `points` too."""
    columns.require(["rubric"], "the checklist task")
    return replace(columns, of_field={**columns.of_field, POINTS: POINTS})


def check_prompt(texts: Sequence[str], unbound: Collection[str]) -> None:
    """Raises InputError if a prompt takes the rubric for an object, or asks for its key."""
    key = re.compile(rf"\{{[{{&\s]*rubric[.\[]\W?(?:{CRITERION}|{POINTS})\b")
    if CRITERION in unbound or any(map(key.search, texts)):
        raise InputError(
            "A checklist's items are judged one at a time. In the prompt, {rubric} is the item's "
            "criterion as text and {points} is its points. Use those names."
        )


def check_judge(shown: Collection[str], criterion: str | None = None) -> None:
    if criterion is not None:
        raise InputError("An item of a checklist has one verdict. Give one json_path, not several.")
    if "rubric" not in shown:
        raise InputError(
            "The judge is not shown the rubric, so it can't tell a checklist's items apart. "
            "Put {rubric} in its prompt, or give its function that parameter."
        )


def item_rows(table: Table, rubric: str) -> tuple[Table, list[int]]:
    """A row for each item, and the index of the row that each came from.

    The criterion replaces the list, and the item's other keys are columns.
    """
    rows, places, origins, keys = [], [], [], dict.fromkeys((POINTS, LABEL))
    for index, (place, row) in enumerate(table.located):
        items = read_items(row.get(rubric), table.where(place, rubric))
        for number, item in enumerate(items, start=1):
            own = {key: value for key, value in item.items() if key not in (CRITERION, "id")}
            rows.append({**row, LABEL: None, **own, rubric: item[CRITERION]})
            places.append(f"{place}, item {number}")
            origins.append(index)
            keys |= dict.fromkeys(own)
    columns = list(dict.fromkeys([*table.columns, *keys]))
    return table.with_rows(rows, columns=columns, places=places), origins


def item_columns(columns: Columns) -> tuple[Columns, list[int]]:
    """`item_rows` for an audit, which takes only the criterion, points and label of an item."""
    table, origins = item_rows(columns.table, rubric := columns.of_field["rubric"])
    rows = [
        {**columns.table.rows[origin], **{key: row[key] for key in (rubric, POINTS, LABEL)}}
        for row, origin in zip(table.rows, origins, strict=True)
    ]
    notes = [*table.notes, *unused_label(columns.of_field.get(LABEL))]
    of_field = {**columns.of_field, LABEL: LABEL}
    return replace(columns, table=table.with_rows(rows, notes=notes), of_field=of_field), origins


def unused_label(column: str | None) -> list[Note]:
    text = "The column '{column}' is not used: in a checklist, each item has its own label."
    return [Note("row_label_unused", text, column=column)] if column else []


def numbered_items(responses: Sequence[str], points: Sequence[float]) -> dict[str, Item]:
    """Each item by its id, such as r7/2, given the id of each one's response."""
    counts, seen, items = Counter(responses), Counter[str](), {}
    for response, own in zip(responses, points, strict=True):
        seen[response] += 1
        items[f"{response}/{seen[response]}"] = Item(response, own, counts[response])
    return items
