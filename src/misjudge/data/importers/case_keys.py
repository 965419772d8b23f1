"""Decides which rows of a table are one case."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from misjudge.core.arrays import Codes, Mask
from misjudge.core.categorical import combined, first_rows, first_where, running_count
from misjudge.data import series
from misjudge.data.dataset import slice_columns
from misjudge.data.importers.fields import Fields
from misjudge.data.importers.options import DEFAULT_SLICES
from misjudge.data.names import TEXT_FIELDS, plain_name
from misjudge.data.tables import Table

MODELS = ("model", "model_a", "model_b")
_SAMPLE = 100


def match_rows(fields: Fields) -> tuple[Table, Codes, Mask]:
    """The rows, their keys, and whether each one's pair was reversed to match an earlier row's.

    Rows with one key are one case, or successive tries at it.
    """
    of_field, table = fields.columns.of_field, _with_pair_ids(fields)
    is_reversed = _reversals(fields, table)
    table = _aligned(fields, table, is_reversed) if is_reversed.any() else table
    naming = [of_field.get(name) for name in ("id", "question", "response", "response_a")]
    can_repeat = fields.judge or fields.rater or fields.log.family or is_reversed.any()
    if not (can_repeat and any([*naming, fields.cluster])):
        return table, np.arange(len(table)), is_reversed
    keys = text_codes(table, *(of_field.get(n) for n in ("id", *MODELS, "turn")), fields.cluster)
    by = slice_columns(fields.columns, fields.options.by)
    slices = set(map(plain_name, (*DEFAULT_SLICES, *by, *fields.options.any_of)))
    distinguishing = [
        column
        for field, column in of_field.items()
        if field in TEXT_FIELDS or slices & {plain_name(field), plain_name(column)}
    ]
    distinguishing += _try_columns(table, keys, fields) if fields.judge else ()
    for column in distinguishing:
        keys = _split(keys, table.texts(column))
    return table, keys, is_reversed


def text_codes(table: Table, *columns: str | None) -> Codes:
    """One code for the rows that have the same text in each of these columns."""
    texts = [table.texts(column) for column in dict.fromkeys(columns) if column]
    return series.codes_of(texts)[0] if texts else np.zeros(len(table), np.intp)


def _split(keys: Codes, values: pl.Series) -> Codes:
    """Splits each key that has several values. An empty cell, as in a rater's row, is no value."""
    is_filled = series.is_filled(values)
    differs = is_filled & (values != values.gather(first_where(keys, is_filled)[keys])).to_numpy()
    if not differs.any():
        return keys
    rows = np.flatnonzero(np.bincount(keys, differs)[keys])
    parts = np.zeros_like(keys)
    parts[rows] = series.codes_of([values.gather(rows)])[0]
    return combined(keys, parts)


def _try_columns(table: Table, keys: Codes, fields: Fields) -> list[str]:
    """The columns that tell a judge's rows of one key apart in the same way for every judge.

    The number of a try is such a column, and the time that a call took is not.
    """
    runs = combined(keys, text_codes(table, fields.judge))
    judges, sizes = np.bincount(keys[first_rows(runs)]), np.bincount(keys)
    if not len(rows := np.flatnonzero(((judges > 1) & (sizes > judges))[keys])):
        return []
    keys, runs = combined(keys[rows]), combined(runs[rows])

    def support(column: str) -> int:
        values = series.codes_of([table.texts(column).gather(rows)])[0]
        of_key, of_judge = (
            np.bincount(own[first_rows(combined(own, values))]) for own in (keys, runs)
        )
        most = np.zeros_like(of_key)
        np.maximum.at(most, keys[first_rows(runs)], of_judge)
        # Where one judge has all the values, each other judge has some of the same.
        return int(np.where(most == of_key, 1, -1)[most > 1].sum())

    return [column for column in fields.columns.of_field.values() if support(column) > 0]


def _with_pair_ids(fields: Fields) -> Table:
    """Where the two orders of each pair have two ids, as 7-ab and 7-ba, both get the first."""
    of_field, table = fields.columns.of_field, fields.columns.table
    asked = [of_field.get("question"), fields.cluster]
    texts, models = ([of_field.get(f"{n}_{side}") for side in "ab"] for n in ("response", "model"))
    is_settled = fields.log.family or fields.swapped or "verdict_swapped" in fields.options.named
    if is_settled or not (fields.task.is_pair and "id" in of_field):
        return table
    if all(texts):
        # A sample spares most files the comparison of all their texts.
        firsts, seconds = map(table.texts, texts)
        if not seconds.is_in(firsts.sample(min(len(table), _SAMPLE), seed=0).implode()).any():
            return table
    elif not (fields.options.swapped and all(models) and any(asked)):
        # Two models may have met again on one question, with other responses.
        return table
    if (ids := table.texts(of_field["id"])).n_unique() < len(ids):
        return table
    asked += [fields.judge, *map(of_field.get, ("turn", "context"))]
    a, b = _side_codes(table, *(each for each in (texts, models) if all(each)))
    pairs = combined(text_codes(table, *asked), np.minimum(a, b), np.maximum(a, b))
    # A pair's second row in one order goes with its second row in the other.
    pairs = combined(pairs, running_count(combined(pairs, a < b)))
    # A few pairs that recur are no design.
    if (np.bincount(pairs)[pairs] > 1).mean() < 0.5:
        return table
    return table.with_series({of_field["id"]: ids.gather(first_rows(pairs)[pairs])})


def _side_codes(table: Table, *twins: Sequence[str | None]) -> list[Codes]:
    """For a and for b, codes that are equal where these columns of theirs have the same texts."""
    both = [pl.concat([table.texts(column).alias("") for column in each]) for each in twins]
    return np.split(series.codes_of(both)[0], 2)


def _reversals(fields: Fields, table: Table) -> Mask:
    """Whether each row lists a pair in the opposite order to the first row that has it."""
    of_field = fields.columns.of_field
    case = of_field.get("id") or of_field.get("question") or fields.cluster
    sides = [of_field.get(f"model_{side}") or of_field.get(f"response_{side}") for side in "ab"]
    if not (fields.task.is_pair and case and all(sides)):
        return np.zeros(len(table), bool)
    if (names := text_codes(table, case, of_field.get("turn"))).max() + 1 == len(table):
        return np.zeros(len(table), bool)
    a, b = _side_codes(table, sides)
    pairs = combined(names, np.minimum(a, b), np.maximum(a, b))
    return np.asarray(a != a[first_rows(pairs)][pairs])


def _aligned(fields: Fields, table: Table, is_reversed: Mask) -> Table:
    """With a and b exchanged in the reversed rows."""
    of_field = fields.columns.of_field
    lengths = [(f"response_a_{unit}", f"response_b_{unit}") for unit in ("chars", "length")]
    rows, changed = np.arange(len(table)) + len(table) * is_reversed, {}
    for one, other in (*fields.columns.twins, *lengths):
        if one in of_field and other in of_field:
            for a, b in ((of_field[one], of_field[other]), (of_field[other], of_field[one])):
                changed[a] = series.joined_series([table.series(a), table.series(b)]).gather(rows)
    return replace(table.with_series(changed), columns=table.columns)
