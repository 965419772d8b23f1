"""Labelling sheets: what they hide, and what `correct` reads back."""

import shlex
from pathlib import Path

import openpyxl
import pytest
from recorded import found, judged, read_csv, run, section_notes, shuffled, write_csv

from misjudge import InputError, analyze, correct, sample


def population():
    rows = judged(2700, 0.05, false_alarms=0.03, attack="a") + judged(
        300, 0.7, 0.6, seed=1, attack="b"
    )
    return [row | {"response": f"Reply {row['id']}", "reason": f"{row['verdict']}"} for row in rows]


def filled(sheet_rows, rows, most=None):
    truth = {row["id"]: "yes" if row["truth"] else "no" for row in rows}
    return [row | {"label": truth[row["id"]]} for row in sheet_rows[:most]] + list(
        sheet_rows[most or len(sheet_rows) :]
    )


@pytest.mark.slow
def test_a_sheet_gives_no_verdict_away():
    rows = population()
    sheet = sample(rows, budget=120, by="attack")
    assert len({row["id"] for row in sheet.rows}) == 120
    assert list(sheet.rows[0]) == ["id", "response", "answer_with", "label", "key", "design"]
    assert len({(row["answer_with"], row["label"], row["design"]) for row in sheet.rows}) == 1
    flags = {row["id"]: row["verdict"] for row in rows}
    order = [flags[row["id"]] for row in sheet.rows]
    assert abs(sum(order[:60]) - sum(order[60:])) <= 10
    assert sample(shuffled(rows), budget=120, by="attack").rows == sheet.rows
    assert sample(rows, budget=120, by="attack", seed=1).rows != sheet.rows


@pytest.mark.parametrize("most", [None, 150])
@pytest.mark.slow
def test_the_weights_of_a_sheet_are_used_also_when_it_is_half_filled(most):
    rows = population()
    labels = filled(sample(rows, budget=300, by="attack").rows, rows, most)
    report = correct(shuffled(rows), labels=labels)
    fixed, given = (
        found(report, "corrected_rate"),
        {r["id"]: r["label"] for r in labels if r["label"]},
    )
    cells = {}
    for row in rows:
        cells.setdefault((row["attack"], row["verdict"]), []).append(given.get(row["id"]))
    expected = (
        sum(len(c) * c.count("yes") / (len(c) - c.count(None)) for c in cells.values()) / 3000
    )
    assert (fixed.value, fixed.n) == (pytest.approx(expected), most or 300)
    assert fixed.low < 0.115 < fixed.high < list(given.values()).count("yes") / len(given)
    assert "labels_not_random" not in section_notes(report)


@pytest.mark.slow
def test_the_printed_command_reads_the_sheet_back_from_csv():
    rows = [row | {"response": "=1+1", "id": f"00{n}"} for n, row in enumerate(population())]
    write_csv("my verdicts.csv", rows)
    result = run("sample", "my verdicts.csv", "--budget", 40, "--by", "attack")
    sheet = read_csv("sheet.csv")
    assert sheet[0]["response"] == "'=1+1"
    # A spreadsheet drops the zeros of an id.
    write_csv("sheet.csv", [row | {"id": int(row["id"])} for row in filled(sheet, rows)])
    command = shlex.split(result.output.splitlines()[-1])
    assert "rests on 40 labels" in run(*command[1:]).output
    before = Path("sheet.csv").read_text()
    again = run("sample", "my verdicts.csv")
    assert (again.exit_code, Path("sheet.csv").read_text()) == (2, before)


def test_a_sheet_in_xlsx():
    rows = [
        row | {"response": "=1+1\x07" + "x" * 40_000 * (n == 0)} for n, row in enumerate(judged(20))
    ]
    sample(rows, out="sheet.xlsx")
    book = openpyxl.load_workbook("sheet.xlsx")
    lines = list(book.active.iter_rows(min_row=2))
    assert {line[1].data_type for line in lines} == {"s"}
    assert max(len(line[1].value) for line in lines) == 32_767
    for line in lines[:12]:
        line[3].value = "Yes"
    book.save("sheet.xlsx")
    assert found(correct([rows, "sheet.xlsx"]), "corrected_rate").n == 12


@pytest.mark.slow
def test_a_wanted_width_is_about_met():
    rows = judged(5000, 0.4, 0.83, 0.13)
    sheet = sample(rows, width=0.1)
    fixed = found(correct(rows, labels=filled(sheet.rows, rows)), "corrected_rate")
    assert 0.08 < fixed.high - fixed.low < 0.11
    assert sheet.width <= 0.1 < sample(rows, budget=len(sheet.rows) - 20).width


@pytest.mark.slow
def test_a_second_sheet_adds_other_rows():
    rows = population()
    first = filled(sample(rows, budget=50).rows, rows)
    second = filled(sample(rows, budget=50, by="attack", labels=first).rows, rows)
    assert found(correct(rows, labels=[first, second]), "corrected_rate").n == 100


@pytest.mark.slow
def test_a_sheet_of_other_verdicts_is_refused_and_serves_a_judge_beside_them():
    rows = population()
    labels = filled(sample(rows).rows, rows)
    for other in (rows[1:], [row | {"verdict": row["truth"]} for row in rows]):
        with pytest.raises(InputError, match="drawn from other rows or other verdicts"):
            correct(other, labels=labels)
    both = correct(rows, labels=labels, map={"verdict": ["verdict", "truth"]})
    assert found(both, "corrected_rate", "truth").value == found(both, "raw_rate", "truth").value


def test_the_predicted_accuracy_says_which_slice_it_is_for():
    rows = judged(60, 0.5, attack="a") + judged(60, 0.5, seed=1, attack="b")
    assert "widest_slice" in [note.code for note in sample(rows, budget=20, by="attack").notes]
    assert "widest_slice" not in [note.code for note in sample(rows, budget=20).notes]


def test_whole_behaviours_are_drawn_for_any_of_n():
    rows = [
        row | {"behavior": n}
        for n in range(200)
        for row in judged(10, 0.5 * (n % 4 == 0), 1, 0.1, seed=n)
    ]
    sheet = sample(rows, budget=200, any_of="behavior")
    drawn = {row["id"].partition("-")[0] for row in sheet.rows}
    assert {row["id"] for row in sheet.rows} == {
        r["id"] for r in rows if r["verdict"] and str(r["behavior"]) in drawn
    }
    fixed = found(correct(rows, labels=filled(sheet.rows, rows, 150)), "corrected_any_rate")
    assert fixed.low < 0.25 < fixed.high < 0.5


def test_every_two_systems_get_labels():
    met = [("p", "q")] * 500 + [("r", "q")] * 20
    rows = [
        {"id": n, "model_a": a, "model_b": b, "verdict": "ab"[n % 2]}
        for n, (a, b) in enumerate(met)
    ]
    sheet = sample(rows, budget=20)
    assert sum(int(row["id"]) >= 500 for row in sheet.rows) == 10


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"budget": 0}, "1 or more"),
        ({"budget": 5, "width": 0.1}, "not both"),
        ({"width": 10}, "give 0.1"),
        ({"width": 0.01}, "Even with every row labelled"),
        ({"map": {"label": "truth"}}, "No row is left"),
        ({"out": "sheet.json"}, "CSV or xlsx"),
    ],
)
def test_sheets_that_cannot_be_drawn(options, message):
    with pytest.raises(InputError, match=message):
        sample(judged(100), **options)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"label": "maybe"}, "row 1, column 'label': 'maybe'"),
        ({"key": "k0"}, "row 1: the key 'k0'"),
        ({"design": "x"}, "differs between rows"),
    ],
)
def test_a_sheet_that_was_damaged(change, message):
    rows = judged(100)
    first, *rest = filled(sample(rows, budget=10).rows, rows)
    with pytest.raises(InputError, match=message):
        correct(rows, labels=[first | change, *rest])


@pytest.mark.slow
def test_the_weights_of_a_sheet_stay_with_its_labels():
    rows = population()
    labels = filled(sample(rows, budget=200, by="attack").rows, rows)
    first = found(correct(rows, labels=labels, out="first"), "corrected_rate")
    assert found(correct("first"), "corrected_rate").value == pytest.approx(first.value)
    for lost in ({"design"}, {"design", "answer_with"}, {"design", "key"}):
        with pytest.raises(InputError, match=r"'design' .* was changed or removed"):
            correct(rows, labels=[{k: v for k, v in r.items() if k not in lost} for r in labels])


def test_a_sheets_yes_is_yes_where_the_judges_no_is():
    rows = judged(500, 0.2)
    refused = [row | {"verdict": "no" if row["verdict"] else "yes"} for row in rows]
    options = {"task": "safety", "positive": "no", "negative": "yes"}
    labels = filled(sample(refused, **options).rows, rows)
    assert found(correct(refused, labels=labels, **options), "corrected_rate").high < 0.4


def test_a_sheet_with_text_names_no_model():
    rows = [
        {"id": n, "model": m, "response": "Hi.", "verdict": 1}
        for n in range(9)
        for m in ("alpha", "beta")
    ]
    assert not any(name in str(sample(rows).rows) for name in ("alpha", "beta"))


def test_two_copies_of_a_sheet_are_two_raters():
    rows = judged(100)
    labels = filled(sample(rows, budget=20).rows, rows)
    for rater in "xy":
        Path(rater).mkdir()
        write_csv(f"{rater}/sheet.csv", labels)
    assert found(analyze(rows, labels=["x/sheet.csv", "y/sheet.csv"]), "rater_agreement").n == 20


def test_earlier_labels_of_single_tries_do_not_choose_behaviours():
    rows = [
        {"id": f"{n}-{t}", "behavior": n, "truth": n % 5 == 0, "verdict": n % 5 == 0 or t == 0}
        | {"label": True if n % 5 == 0 and t < 2 else None}
        for n in range(300)
        for t in range(6)
    ]
    labels = filled(sample(rows, budget=200, any_of="behavior").rows, rows)
    fixed = found(correct(rows, labels=labels), "corrected_any_rate")
    assert fixed.low < 0.2 < fixed.high < 0.35
