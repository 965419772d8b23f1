"""The readers that use polars give the cells, places, notes and errors of the standard library."""

import csv
import io
import json
import math
import struct
from datetime import date
from pathlib import Path
from random import Random

import pandas
import polars as pl
import pytest

from misjudge.core import InputError
from misjudge.data.frames import RowCells
from misjudge.data.sources import read_table

NAMES = ["id", "question", "response", "Label", "a.b", "é x", "", "ID", "^r.*$"]
TEXTS = ["", "", " ", "a", "007", "null", "NaN", '"', ",", "\t", ";", "\n", "\r\n", "\r", "\\"]
TEXTS += ["é😀", "\ufeff", "\u2028", "\x1c", "\x7f", "#", "id", '", "id": NaN, "', "}\n{"]
DAMAGE = [*TEXTS, "\0", "\n\n", ",,", '"id": 1, ', "1", "0", ".", "e", "-", "\\ud800", "{", "}"]
NUMBERS = [0.0, -0.0, 1.0, 0.1, 0.699999988079071, 1e-7, 1e15, 1e16, 1e-4, math.nan]
ODD = [2**63, 10**30, 1e300, math.inf, "\ud800", [1], {"a": 1}, "\0"]


def text(rng):
    return "".join(rng.choices(TEXTS, k=rng.choice([1, 1, 2, 3])))


def number(rng):
    single = struct.unpack("f", struct.pack("f", rng.random()))[0]
    return rng.choice([*NUMBERS, single, *(rng.random() * 10 ** rng.randint(-9, 17),) * 5])


KINDS = [
    text,
    number,
    lambda rng: rng.randint(-3, 3) ** rng.choice([1, 37, 39]),
    lambda rng: rng.random() < 0.5,
]
KINDS += [lambda rng: None]


def damaged(content, rng):
    for _ in range(rng.choice([0, 0, 0, 1, 1, 2])):
        at = rng.randint(0, len(content))
        content = content[:at] + rng.choice(DAMAGE) + content[at + rng.choice([0, 0, 1, 3]) :]
    content = rng.choice([content, content, content.rstrip("\r\n"), content + "\n"])
    return content.encode(rng.choice(["utf-8"] * 3 + ["utf-8-sig"]), "backslashreplace")


def some_csv(rng):
    names = rng.sample(NAMES, rng.randint(1, 4))
    rows = [[text(rng) for _ in names] for _ in range(rng.randint(0, 5))]
    rows.insert(rng.choice([0, 0, 0, 1]), names)
    extra = [[name.upper() for name in names], [""] * len(names), [], names[1:], [*names, ""]]
    if rng.random() < 0.3:
        rows.insert(rng.randint(0, len(rows)), rng.choice(extra))
    out = io.StringIO()
    style = {"delimiter": rng.choice(",,\t;|"), "lineterminator": rng.choice(["\n", "\r\n"])}
    csv.writer(out, quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), **style).writerows(rows)
    return damaged(out.getvalue(), rng)


def some_jsonl(rng):
    kinds = {
        name: rng.sample(KINDS, rng.choice([1, 1, 2]))
        for name in rng.sample(NAMES[: rng.choice([6, 6, 9])], 3)
    }
    rows = [
        {name: rng.choice(own)(rng) for name, own in kinds.items() if rng.random() < 0.95}
        for _ in range(rng.randint(1, 5))
    ]
    if rng.random() < 0.2:
        rng.choice(rows)[rng.choice(NAMES)] = rng.choice(ODD)
    style = {"ensure_ascii": rng.random() < 0.5, "separators": rng.choice([None, (",", ":")])}
    end = rng.choice(["\n", "\n", "\r\n", "\n\n"])
    return damaged("".join(json.dumps(row, **style) + end for row in rows), rng)


def outcome(data):
    """All that a reader gives, and whether it built no rows."""
    try:
        table = read_table(data)
    except InputError as error:
        return str(error), False
    rows = [[(name, type(cell), repr(cell)) for name, cell in row.items()] for row in table.rows]
    whole = list(table.columns), rows, list(table.places), list(table.notes), table.digest
    return whole, not isinstance(table.cells, RowCells)


def compare(path, make, seeds):
    """Returns the number of files that polars has read."""
    count = 0
    for seed in seeds:
        path.write_bytes(make(Random(seed)))
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("misjudge.data.readers.json_frames._CHUNK_BYTES", 10 ** (1 + seed % 3))
            patch.setattr("misjudge.data.readers.base.POLARS_FROM_BYTES", 0)
            fast, is_by_column = outcome(path)
        careful, is_also_by_column = outcome(path)
        assert (fast, is_also_by_column) == (careful, False), (seed, path.read_bytes())
        count += is_by_column
    return count


@pytest.mark.slow
@pytest.mark.parametrize(("name", "make"), [("d.csv", some_csv), ("d.jsonl", some_jsonl)])
def test_polars_reads_what_the_standard_library_reads(name, make, tmp_path):
    assert compare(tmp_path / name, make, range(120)) > 10


def test_polars_reads_the_recorded_fixtures_alike(tmp_path):
    files = sorted((Path(__file__).parents[1] / "fixtures" / "recorded").glob("*.csv"))
    counts = [compare(tmp_path / f.name, lambda _, f=f: f.read_bytes(), [0]) for f in files]
    assert set(counts) == {1}


@pytest.mark.parametrize(
    ("name", "head", "line"), [("d.csv", "id,verdict\n", "7,a\n"), ("d.jsonl", "", '{"id": 7}\n')]
)
def test_a_large_file_is_read_by_the_column(name, head, line, tmp_path):
    (tmp_path / name).write_text(head + line * 30_000)
    table = read_table(tmp_path / name)
    assert (len(table), isinstance(table.cells, RowCells)) == (30_000, False)


def test_spaces_after_separators_are_skipped_beside_a_quoted_cell(tmp_path):
    (tmp_path / "d.csv").write_text('id, question, response\n1,"a, b", c\n')
    assert read_table(tmp_path / "d.csv").rows == [{"id": "1", "question": "a, b", "response": "c"}]


def test_a_quoted_empty_row_in_a_tsv_is_skipped(tmp_path):
    (tmp_path / "d.tsv").write_text('id\tresponse\n""\t""\n1\ta\n')
    assert read_table(tmp_path / "d.tsv").rows == [{"id": "1", "response": "a"}]


def test_a_frame_is_read_as_its_rows_are(tmp_path):
    columns = {
        "text": pl.Series(["a", "", None], dtype=pl.Categorical),
        "single": pl.Series([0.7, math.nan, 0.5], dtype=pl.Float32),
        "huge": pl.Series([2**63, None, 1], dtype=pl.UInt64),
        "small": pl.Series([1, None, None], dtype=pl.Int8),
        "nested": [{"a": [math.nan]}, None, None],
        "day": [date(2024, 2, 1), None, None],
        "bytes": [b"\xff", None, b"a"],
        "none": [None] * 3,
    }
    frame = pl.DataFrame(columns)
    frame.write_parquet(tmp_path / "d.parquet")
    expected, _ = outcome(frame.to_dicts())
    assert expected[2] == ["row 1", "row 3"]
    assert outcome(frame) == outcome(tmp_path / "d.parquet") == (expected, True)
    mixed = {"a": [1, "1", None], "b": [1.5, None, 2.0], "c": [1, 2, 3], "d": ["x", None, "y"]}
    rows = [dict(zip(mixed, cells, strict=True)) for cells in zip(*mixed.values(), strict=True)]
    assert outcome(pandas.DataFrame(mixed)) == (outcome(rows)[0], True)
