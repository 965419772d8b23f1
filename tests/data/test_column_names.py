"""A column may have any name, also one that polars would take for a pattern or for its own."""

import polars as pl
import pytest

import misjudge
from misjudge.data.sources import read_table

ODD_NAMES = ["*", "^a$", "^.*$", "^a$$", "^($", "index", "literal", "column_0"]
WRITERS = {"csv": "write_csv", "jsonl": "write_ndjson", "parquet": "write_parquet"}


@pytest.fixture(autouse=True)
def read_by_the_column(monkeypatch):
    monkeypatch.setattr("misjudge.data.readers.base.POLARS_FROM_BYTES", 0)


@pytest.mark.parametrize("form", [*WRITERS, "frame"])
def test_every_reader_keeps_a_column_of_any_name(form, tmp_path):
    # The first columns have gaps, so that each is searched for empty rows.
    rows = [dict.fromkeys(ODD_NAMES, text) | {"id": f"r{text}"} for text in ("a", "")]
    data = pl.DataFrame({name: [row[name] for row in rows] for name in rows[0]})
    if form in WRITERS:
        getattr(data, WRITERS[form])(data := tmp_path / f"d.{form}")
    table = read_table(data)
    assert (table.rows, table.digest) == (rows, read_table(rows).digest)
    assert [table.texts(name).to_list() for name in ODD_NAMES] == [["a", ""]] * len(ODD_NAMES)


def test_a_nested_key_in_parquet_may_have_any_name(tmp_path):
    rows = [{"id": "1", "meta": dict.fromkeys(ODD_NAMES, "a")}]
    pl.DataFrame(rows).write_parquet(tmp_path / "d.parquet")
    assert read_table(tmp_path / "d.parquet").rows == rows


def findings(verdict, label, group, split, folder):
    """Each case has a row for two judges, and its label in only the second."""
    rows = range(48)
    columns = {
        label: [None if n % 2 == 0 else n % 6 < 4 for n in rows],
        "id": [n // 2 for n in rows],
        "judge": ["one", "other"] * 24,
        verdict: [n % 5 < 3 for n in rows],
        group: ["xy"[n // 2 % 2] for n in rows],
        split: ["test" if n < 40 else "train" for n in rows],
    }
    pl.DataFrame(columns).write_csv(folder / "d.csv")
    options = {"map": {"verdict": verdict, "label": label}, "by": [group], "where": {split: "test"}}
    report = misjudge.analyze(folder / "d.csv", **options)
    assert len(list(report.trials)) == 40
    return [(f.judge, f.metric, [*f.by.values()], f.value) for f in report.findings]


@pytest.mark.slow
def test_options_may_name_any_column(tmp_path):
    expected, names = (
        findings("said", "truth", "part", "fold", tmp_path),
        ["*", "^a$", "^b$$", "^c.*$"],
    )
    assert any(by == ["x"] for _, _, by, _ in expected)
    for turn in range(len(names)):
        assert findings(*names[turn:], *names[:turn], tmp_path) == expected
