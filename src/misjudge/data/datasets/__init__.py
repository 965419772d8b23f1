"""The named sets: public data sets that are downloaded on first use."""

from collections.abc import Iterable
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Any

from misjudge.core import Note
from misjudge.data.datasets import humaneval, matched, one_word, quality, xstest
from misjudge.data.datasets.named_set import NamedSet
from misjudge.data.sources import read_table
from misjudge.data.tables import Table, make_table

NAMED_SETS = {
    named.name: named
    for module in (quality, matched, one_word, humaneval, xstest)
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
    placed = ((f"case {row['id']}", {**row, "domain": named.domain}) for row in named.rows())
    text = "{name} is by {credit}. Licence: {licence}. Labels: {labelled_by}."
    note = Note("named_set_credit", text, name=name, **named.about)
    return make_table(name, name, placed, [note], task=named.task, about=named.about)
