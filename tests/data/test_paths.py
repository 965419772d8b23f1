"""Paths in --map and after # in a file's name."""

import json

import pandas
import pytest

from misjudge import analyze
from misjudge.core import InputError
from misjudge.data.columns import column_named, match_columns
from misjudge.data.sources import read_table

JUDGE = {"assessment_name": "correct", "source": {"type": "LLM"}, "feedback": {"value": "yes"}}
HUMAN = {"assessment_name": "correct", "source": {"type": "HUMAN"}, "feedback": {"value": "no"}}
TONE = {"assessment_name": "tone.v2", "feedback": {"value": 0}}
ROWS = [
    {"id": 1, "scores": [JUDGE, TONE, HUMAN], "a": {"b": 1, "c.d": '{"e": [NaN, 7]}'}, "a.b": 2},
    {"id": 2, "scores": [TONE, JUDGE], "a": None, "a.b": 3},
]
CASES = [{"question": "q1", "response": "r1"}, {"question": "q2", "response": "r2"}]
KEYED = {"x": CASES[0], "y": CASES[1]}
WITH_IDS = [{"id": key, **row} for key, row in KEYED.items()]


def saved(folder, *values):
    (folder / "d.json").write_text("\n".join(map(json.dumps, values)))
    return str(folder / "d.json")


@pytest.mark.parametrize(
    ("path", "cells"),
    [
        ("scores.0.feedback.value", ["yes", 0]),
        ("Scores[-1].feedback.value", ["no", "yes"]),
        ("scores.2.feedback", [{"value": "no"}, None]),
        ("scores.tone.v2.feedback.value", [0, 0]),
        ("scores.correct[source.type=HUMAN].feedback.value", ["no", None]),
        ("scores[assessment_name=correct][source.type=LLM].feedback.value", ["yes", "yes"]),
        ("scores.correct.-1.feedback.value", ["no", "yes"]),
        ("a.c.d.e.1", [7, None]),
        ("a.c.d.e.0", [None, None]),
    ],
)
def test_a_path_is_followed_in_objects_and_in_the_text_of_a_csv(path, cells, tmp_path):
    pandas.DataFrame(ROWS).to_csv(tmp_path / "d.csv", index=False)
    for data in (ROWS, tmp_path / "d.csv"):
        assert [row[path] for row in read_table(data, [path]).rows] == cells


def test_a_column_with_dots_in_its_name_wins():
    assert [row["a.b"] for row in read_table(ROWS, ["a.b"]).rows] == [2, 3]


@pytest.mark.parametrize(
    ("path", "shown"),
    [
        ("scores.0.feedbak", "assessment_name, source, feedback"),
        ("scores.style.value", "correct, tone.v2"),
        ("scores[source.type=CODE].value", "LLM, HUMAN"),
        ("scores.correct.feedback.value", r"row 1.*\[source.type=LLM\]"),
        ("id.value", "no object or list"),
    ],
)
def test_a_path_that_fits_no_value_or_several_shows_the_choices(path, shown):
    with pytest.raises(InputError, match=shown):
        column_named(read_table(ROWS, [path]), path, "--map")


def test_cut_off_json_is_noted():
    [note] = read_table([{"r": '{"v": 1}'}, {"r": '{"v": '}], ["r.v"]).notes
    assert (note.code, note.params["place"]) == ("path_meets_text", "row 2")


def test_a_judge_is_not_shown_the_column_that_holds_the_label():
    table = read_table([{"output": {"text": "t", "gold": 1}}], ["output.gold", "output.text"])
    columns = match_columns(table, {"label": "output.gold", "question": "output.text"})
    assert {columns.of_field[field] for field in columns.shown.values()} == {"output.text"}


def test_recorded_verdicts_are_read_by_path():
    rows = [{"j": [{"says": n % 2 == 0}], "h": {"is": n % 4 == 0}} for n in range(8)]
    report = analyze(rows, map={"verdict": "j.0.says", "label": "h.is"})
    assert next(f.value for f in report.findings if f.metric == "accuracy") == 0.75


@pytest.mark.parametrize(
    ("values", "part", "rows"),
    [
        ([KEYED], "", WITH_IDS),
        ([{"version": 1, "data": KEYED}], "", WITH_IDS),
        ([{"0": WITH_IDS[0], "1": WITH_IDS[1]}], "", WITH_IDS),
        ([{"a": {"b": KEYED, "c": CASES}}], "#a.b", WITH_IDS),
        ([{"train": WITH_IDS, "test": CASES}], "#test", CASES),
        ([{"data": CASES[:1]}, {"data": CASES[1:]}], "#data", CASES),
    ],
)
def test_cases_are_found_inside_a_json_file(values, part, rows, tmp_path):
    assert read_table(saved(tmp_path, *values) + part).rows == rows


@pytest.mark.parametrize(
    ("whole", "part", "shown"),
    [
        ({"train": CASES, "test": CASES}, "", "d.json#train"),
        ({"a": {"b": CASES}}, "", "d.json#a.b"),
        ({"a": {"b": CASES}}, "#a", "d.json#a.b"),
        ({"train": CASES, "test": CASES}, "#dev", "train, test"),
        ({"a": pandas.DataFrame(CASES).to_dict()}, "#a", "neither"),
    ],
)
def test_an_error_offers_the_paths_that_hold_cases(whole, part, shown, tmp_path):
    with pytest.raises(InputError, match=shown):
        read_table(saved(tmp_path, whole) + part)


def test_a_field_that_is_mapped_to_nothing_has_no_column():
    table = read_table([{"response": "r", "label": 1, "winner": "a"}])
    assert match_columns(table, {"label": ""}).of_field == {
        "response": "response",
        "winner": "winner",
    }
