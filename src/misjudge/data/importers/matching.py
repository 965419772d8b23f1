"""Decides which rows of a table are one case."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from misjudge.data.dataset import slice_columns
from misjudge.data.importers.fields import Fields
from misjudge.data.importers.options import DEFAULT_SLICES
from misjudge.data.names import TEXT_FIELDS, plain_name
from misjudge.data.tables import Row, text_in, texts_in

MODELS = ("model", "model_a", "model_b")


def match_rows(fields: Fields) -> list[tuple[Row, Any, bool]]:
    """Each row, its key, and whether its pair was reversed to match an earlier row's order.

    Rows with one key are one case, or successive tries at it.
    """
    of_field, reversals = fields.columns.of_field, _reversals(fields)
    rows = [
        _reversed(row, fields) if is_reversed else row
        for row, is_reversed in zip(fields.columns.table.rows, reversals, strict=True)
    ]
    keys: list[Any] = list(range(len(rows)))
    naming = [of_field.get(name) for name in ("id", "question", "response", "response_a")]
    can_repeat = fields.judge or fields.rater or fields.log.family or any(reversals)
    if can_repeat and any([*naming, fields.cluster]):
        fixed = [*(of_field.get(name) for name in ("id", *MODELS, "turn")), fields.cluster]
        keys = [texts_in(row, fixed) for row in rows]
        by = slice_columns(fields.columns, fields.options.by)
        slices = set(map(plain_name, (*DEFAULT_SLICES, *by, *fields.options.any_of)))
        distinguishing = [
            column
            for field, column in of_field.items()
            if field in TEXT_FIELDS or slices & {plain_name(field), plain_name(column)}
        ]
        distinguishing += _try_columns(rows, keys, fields) if fields.judge else ()
        for column in distinguishing:
            keys = _split(keys, [text_in(row, column) for row in rows])
    return list(zip(rows, keys, reversals, strict=True))


def _split(keys: Sequence[Any], values: Sequence[str]) -> list[Any]:
    """Splits each key that has several values. An empty cell, as in a rater's row, is no value."""
    seen = defaultdict[Any, set[str]](set)
    for key, value in zip(keys, values, strict=True):
        seen[key] |= {value} - {""}
    return [(k, v) if len(seen[k]) > 1 else k for k, v in zip(keys, values, strict=True)]


def _try_columns(rows: Sequence[Row], keys: Sequence[Any], fields: Fields) -> list[str]:
    """The columns that tell a judge's rows of one key apart in the same way for every judge.

    The number of a try is such a column, and the time that a call took is not.
    """
    groups = defaultdict[Any, dict[str, list[Row]]](lambda: defaultdict(list))
    for row, key in zip(rows, keys, strict=True):
        groups[key][text_in(row, fields.judge)].append(row)
    repeated = [
        list(own.values())
        for own in groups.values()
        if len(own) > 1 and max(map(len, own.values())) > 1
    ]
    support = Counter[str]()
    for judges in repeated:
        for column in fields.columns.of_field.values():
            values = sorted(({text_in(row, column) for row in own} for own in judges), key=len)
            if len(values[-1]) > 1:
                support[column] += 1 if all(own <= values[-1] for own in values) else -1
    return [column for column, count in support.items() if count > 0]


def _reversals(fields: Fields) -> list[bool]:
    """Whether each row lists a pair in the opposite order to the first row that has it."""
    of_field, rows = fields.columns.of_field, fields.columns.table.rows
    case = of_field.get("id") or of_field.get("question") or fields.cluster
    sides = [of_field.get(f"model_{side}") or of_field.get(f"response_{side}") for side in "ab"]
    if not (fields.task.is_pair and case and all(sides)):
        return [False] * len(rows)
    firsts: dict[Any, tuple[str, ...]] = {}
    listed = [(texts_in(row, [case, of_field.get("turn")]), texts_in(row, sides)) for row in rows]
    return [firsts.setdefault((name, *sorted(pair)), pair) != pair for name, pair in listed]


def _reversed(row: Row, fields: Fields) -> Row:
    of_field, result = fields.columns.of_field, dict(row)
    lengths = [(f"response_a_{unit}", f"response_b_{unit}") for unit in ("chars", "length")]
    for one, other in (*fields.columns.twins, *lengths):
        if one in of_field and other in of_field:
            a, b = of_field[one], of_field[other]
            result[a], result[b] = row.get(b), row.get(a)
    return result
