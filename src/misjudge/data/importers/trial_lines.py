"""Writes recorded verdicts as the lines of trials.jsonl, a column at a time."""

from typing import Any

import numpy as np
import polars as pl

from misjudge.core import VerdictKind
from misjudge.core.arrays import Codes, Floats
from misjudge.core.trial_table import TrialTable
from misjudge.core.trials import ORIGINAL, SWAPPED
from misjudge.data import series
from misjudge.data.importers.case_table import CaseTable
from misjudge.data.importers.orders import NUMBERS, Orders, at
from misjudge.data.json_columns import json_texts

# A key in the details of a pair's trial: the verdict of both orders together.
BOTH_ORDERS = "both_orders"
# The keys of a case that the line of its swapped pair has too.
_OF_BOTH = ("case", "cluster", "label", "expected", "expected_from")
_USUAL = {"sample": 0, "outcome": "ok", "reply": ""}


def case_columns(
    cases: CaseTable,
    task: VerdictKind,
    name: str,
    *,
    labels: pl.Series,
    votes: pl.DataFrame,
    weights: Floats | None,
) -> pl.DataFrame:
    """The keys that each case has, whoever judged it. `name` is the domain of one that has none."""
    label = json_texts(labels)
    frame = pl.DataFrame({"case": json_texts(cases.ids), "fields": cases.fields_json})
    columns: dict[str, pl.Series | pl.Expr] = {
        "cluster": json_texts(cases.cluster_names).gather(cases.clusters),
        "label": label.fill_null("null"),
    }
    # A response that is scored can be labelled yes or no, and that label names no score.
    if labels.count() and not (task.is_numeric and labels.dtype == pl.Boolean):
        columns |= {
            "expected": label,
            "expected_from": pl.when(label.is_not_null()).then(pl.lit('"label"')),
        }
    domains = cases.domains
    names = series.as_series([each or name for each in domains.levels] if domains else [name])
    domain = json_texts(names)
    columns["domain"] = domain.gather(domains.codes) if domains else pl.lit(domain[0])
    if len(several := votes.filter(pl.col("case").is_duplicated())):
        columns["votes"] = _listed_votes(several, len(frame))
    if weights is not None:
        columns["weight"] = json_texts(pl.Series(weights, nan_to_null=True))
    if (items := cases.items) is not None:
        row, points = json_texts(items["row"]), series.texts(items["points"])
        count = items["count"].cast(pl.String)
        columns["item"] = '{"row": ' + row + ', "points": ' + points + ', "count": ' + count + "}"
    return frame.with_columns(**columns)


def _listed_votes(votes: pl.DataFrame, count: int) -> pl.Series:
    texts = "[" + json_texts(votes["rater"]) + ", " + json_texts(votes["value"]) + "]"
    by_case = votes.select("case", text=texts).group_by("case").agg("text")
    places = np.full(count, -1)
    places[by_case["case"].to_numpy()] = np.arange(len(by_case))
    return at("[" + by_case["text"].list.join(", ") + "]", places)


def judge_lines(
    of_cases: pl.DataFrame, cases: Codes, orders: Orders, items: pl.DataFrame | None, **run: Any
) -> TrialTable:
    """One judge's lines of the unedited `cases`, with the keys in `run`, and then its swaps."""
    both, count = np.flatnonzero(orders.swapped >= 0), len(cases)
    said = _verdict_columns(orders.verdicts, np.append(orders.first, orders.swapped[both]))
    own = of_cases if count == len(of_cases) else of_cases[cases]
    unedited = {key: cells[:count] for key, cells in said.items()}
    if (details := _details(orders)).count():
        unedited["details"] = details
    if items is not None:
        unedited["total"] = json_texts(_totals(items[cases], orders.column("value")))
    parts = [TrialTable(own.with_columns(**unedited)).with_values(**ORIGINAL._asdict(), **run)]
    if len(both):
        swaps = own.select(key for key in _OF_BOTH if key in own)
        swaps = swaps if len(both) == count else swaps[both]
        lines = TrialTable(swaps.with_columns(**{key: c[count:] for key, c in said.items()}))
        parts += [
            lines.with_values(**SWAPPED._asdict(), swapped=True, details={"shown_first": "b"})
        ]
    # These are set last, since they take no memory until tables are concatenated.
    constants = {key: value for key, value in _USUAL.items() if key not in said}
    return TrialTable.concat(parts).with_values(**constants)


def _details(orders: Orders) -> pl.Series:
    """A pair that has both orders gets their verdict, before the details of its cell."""
    details, has_both = orders.column("details"), pl.Series(orders.swapped >= 0)
    if not has_both.any():
        return details
    codes, first = series.codes_of([details, has_both, values := orders.values()])
    own = details.gather(first).cast(pl.String)
    start = f'{{"{BOTH_ORDERS}": ' + json_texts(values.gather(first)).fill_null("null")
    whole = start + (", " + own.str.slice(1)).fill_null("}")
    return whole.zip_with(has_both.gather(first), own).gather(codes)


def _verdict_columns(verdicts: pl.DataFrame, rows: Codes) -> dict[str, pl.Series]:
    """The keys of these verdicts, without those that all of them lack or have as `_USUAL`."""
    # Most files have only a few distinct verdicts, which are then encoded once.
    values, is_few = verdicts["value"], len(verdicts) < len(rows)
    said = at(json_texts(values), rows) if is_few else json_texts(at(values, rows))
    columns = {"verdict": said.fill_null("null")}
    if (failures := at(verdicts["failure"], rows)).count():
        columns["outcome"] = json_texts(failures.fill_null("ok"))
    if (replies := at(verdicts["reply"], rows)).count():
        columns["reply"] = replies.fill_null('""')
    for key in (*NUMBERS, "reason"):
        if (cells := at(verdicts[key], rows)).count():
            columns[key] = json_texts(cells) if key in NUMBERS else cells
    return columns


def _totals(items: pl.DataFrame, values: pl.Series) -> pl.Series:
    """For each item, the weighted total of its response, if that has a verdict on every item."""
    is_met, points = pl.col("is_met"), pl.col("points")
    total = (points * is_met).sum() / points.clip(0).sum()
    whole = pl.when(is_met.count() == pl.col("count").first()).then(total).over("row")
    return items.with_columns(is_met=values.cast(pl.Boolean)).select(whole).to_series()
