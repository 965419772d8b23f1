"""The named sets: public data sets that are downloaded on first use."""

from collections.abc import Iterable
from dataclasses import replace
from difflib import get_close_matches
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import Any

from misjudge.core import Note
from misjudge.data.datasets import (
    expertqa,
    hard_cases,
    humaneval,
    matched,
    one_word,
    quality,
    xstest,
)
from misjudge.data.datasets.named_set import NamedSet, Row
from misjudge.data.sources import read_table
from misjudge.data.tables import Table, make_table

NAMED_SETS = {
    named.name: named
    for module in (quality, matched, one_word, humaneval, xstest, expertqa, hard_cases)
    for named in vars(module).values()
    if isinstance(named, NamedSet)
}


def read_set_or_table(data: Any, mapped: Iterable[str] = ()) -> Table:
    """Reads a named set by its name, or anything that `read_table` takes."""
    if isinstance(data, str) and data in NAMED_SETS:
        return read_named(data)
    stem = Path(data).name.partition(".")[0].lower() if isinstance(data, str | PathLike) else ""
    advice = "Leave the data out to use the starter set."
    if close := get_close_matches(stem, list(NAMED_SETS), n=1, cutoff=0.7):
        advice = f"Did you mean the named set '{close[0]}'?"
    return read_table(data, mapped, advice)


def read_named(name: str) -> Table:
    named = NAMED_SETS[name]
    rows = list(named.rows())
    table = _table(named, rows)
    if "reference" not in table.columns:
        return table
    # Under another name, so that no conclusion or comparison takes it for the same data.
    hidden = partial(replace, name=f"{name} without the reference", hides_reference=True)
    standalone = cache(lambda: hidden(_table(named, named.standalone(rows))))
    return replace(table, without_reference=standalone)


def _table(named: NamedSet, rows: Iterable[Row]) -> Table:
    placed = ((f"case {r['id']}", {**r, "domain": r.get("domain", named.domain)}) for r in rows)
    text = "{name} is by {credit}. Licence: {licence}. Labels: {labelled_by}."
    note = Note("named_set_credit", text, name=named.name, **named.about)
    table = make_table(named.name, named.name, placed, [note], task=named.task, about=named.about)
    return replace(table, cluster_column=named.cluster_column)
