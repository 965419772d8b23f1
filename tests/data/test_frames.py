"""A table's column-wise methods agree with its rows."""

import hashlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from misjudge.core.trial_table import TrialTable
from misjudge.data.frames import Cells
from misjudge.data.json_columns import json_texts
from misjudge.data.readers.base import ErrorCell
from misjudge.data.tables import Table, stacked, text_in

TEXTS = ["1", "", " a\x1c", 'say "\\n"\n\0\x7f', "é\u2028\x85😀\\"]
KINDS = [TEXTS, [0, 1, -(2**63)], [1.0, 0.0, -0.0, 1e-7, 1e22, float("inf")], [True, False]]
ODD = [2**63, "\ud800", ErrorCell("1"), [1], [1.0], {"b": 1, "a": "é"}, [], 1, 1.0, True, "1"]
COLUMNS = st.sampled_from([*KINDS, ODD, [2**70], ["\ud800", "a"], [[1], [2]]])


@st.composite
def row_lists(draw):
    cells = {name: st.sampled_from([None, *draw(COLUMNS)]) for name in ("a", "é", "^x$")}
    return draw(st.lists(st.fixed_dictionaries({"z": st.just(1)}, optional=cells), min_size=1))


def as_frame(rows):
    cells = Table("", "", []).with_rows(rows).cells
    return Table("", "t", [], Cells(cells.frame, cells.absent), list(map(str, range(len(rows)))))


def exactly(row):
    return {name: (type(cell), repr(cell)) for name, cell in row.items()}


@pytest.mark.slow
@settings(max_examples=30, derandomize=True, deadline=None)
@given(row_lists(), row_lists())
def test_cells_come_back_from_the_frame_as_they_went_in(first, second):
    rows = (first + second)[::-1]
    table = stacked([as_frame(first), as_frame(second)]).take(reversed(range(len(rows))))
    assert list(map(exactly, table.rows)) == list(map(exactly, rows))
    assert (exactly(table.row(0)), table.place(0)) == (exactly(rows[0]), f"{len(second) - 1} of t")
    whole = json.dumps(rows, sort_keys=True).encode()
    assert table.digest == f"sha256:{hashlib.sha256(whole).hexdigest()}"
    for name in ("a", "^x$"):
        texts = [text_in(row, name).encode(errors="backslashreplace").decode() for row in rows]
        assert table.texts(name).to_list() == texts
        lines = TrialTable.from_lines({"label": row.get(name)} for row in rows)
        assert (
            json_texts(table.series(name)).fill_null("null").to_list()
            == lines.frame["label"].to_list()
        )
    codes, cells, firsts = table.distinct("a")
    keys = [str(exactly({0: row.get("a")})) for row in rows]
    assert [str(exactly({0: each})) for each in cells] == list(dict.fromkeys(keys))
    assert firsts[codes].tolist() == list(map(keys.index, keys))
