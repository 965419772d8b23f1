"""The import works on whole columns, and must give what reading each cell by itself would."""

import hashlib
import json
import math
from collections import Counter

import numpy as np
import pytest

from misjudge.core import InputError, TaskSpec
from misjudge.core.categorical import Categorical, combined, first_where, running_count
from misjudge.core.kinds import Rubric, Score
from misjudge.data import series
from misjudge.data.dataset import question_clusters
from misjudge.data.importers.cells import CellReader
from misjudge.data.importers.log import Log
from misjudge.data.importers.merging import import_log
from misjudge.data.importers.numbers import as_numbers
from misjudge.data.importers.options import ImportOptions
from misjudge.data.json_columns import json_objects
from misjudge.data.labels import LabelMap, as_number
from misjudge.data.sources import read_table

TEXTS = ["3", "+3.", ".5e1", "03", " 4 ", "4,5", "\uff14", "2E0", "-1", "-1.0", "7", "", "0.1"]
COLUMNS = [TEXTS, [3, -1, 7, None], [0.1, 4.999, 5.0, -1.0, None], [*TEXTS, 2, 2.5, None]]


def imported(rows, **options):
    return import_log(Log(read_table(rows)), "data", ImportOptions(**options))


@pytest.mark.parametrize("cells", COLUMNS)
@pytest.mark.parametrize(
    ("task", "meanings"),
    [
        (Score((0.0, 10.0)), LabelMap(missing=["-1"])),
        (Rubric(), LabelMap(negative=["7.0"], missing=[-1], threshold=4)),
    ],
)
def test_numbers_read_together_are_those_read_one_by_one(cells, task, meanings):
    table = read_table([{"id": n, "verdict": cell} for n, cell in enumerate(cells)])
    verdicts, codes = CellReader(table, task).verdicts("verdict", meanings, np.arange(len(cells)))
    expected = [meanings.read(cell, task, "") for cell in cells]
    assert list(map(repr, verdicts["value"].gather(codes))) == list(map(repr, expected))


def test_only_what_is_a_number_by_itself_is_one_in_a_column():
    for cells in (["inf", "nan", "1e999", "1_0", "0x1", "1\n", "e"], [True, math.inf, 10**400, 2]):
        found = as_numbers(series.as_series(cells))
        np.testing.assert_array_equal(found, np.array(list(map(as_number, cells)), float))


def test_the_bad_cell_that_is_named_is_the_first_of_the_file():
    rows = [{"verdict_x": "yes", "verdict_y": "no", "label": "no"} for _ in range(6)]
    rows[4]["verdict_x"] = rows[3]["verdict_y"] = rows[2]["label"] = rows[5]["label"] = "perhaps"
    with pytest.raises(InputError, match="row 3, column 'label'"):
        imported(rows)


def test_each_distinct_cell_is_read_once_and_scores_not_at_all(monkeypatch):
    seen, read = Counter(), LabelMap.read

    def counted(self, cell, *others):
        seen[cell] += 1
        return read(self, cell, *others)

    monkeypatch.setattr(LabelMap, "read", counted)
    rows = [{"verdict": n / 500, "label": ["yes", "no"][n % 2]} for n in range(500)]
    data = imported(rows, task=TaskSpec("rubric"), verdicts=LabelMap(threshold=0.75))
    assert seen == {"yes": 1, "no": 1}
    assert data.sample("the judge").verdicts.sum() == 125


def test_rows_of_judges_raters_and_both_orders_become_one_case():
    first = {"id": 1, "model_a": "x", "model_b": "y"}
    other = {"id": 1, "model_a": "y", "model_b": "x"}
    data = imported(
        [
            first | {"judge": "j", "verdict": "a", "probability": 0.75},
            other | {"judge": "j", "verdict": "a", "probability": 0.875},
            other | {"judge": "k", "verdict": "b", "response_a": "by y", "response_b": "by x"},
            first | {"rater": "ann", "label": "b"},
            other | {"rater": "bob", "label": "a"},
        ]
    )
    [case] = data.cases(range(len(data)))
    assert case.votes == (("ann", "b"), ("bob", "b"))
    assert case.fields["response_a"] == "by x"
    lines = [(line["verdict"], line["probability"]) for line in data.trials_of("j")]
    assert lines == [("a", 0.75), ("b", 0.125)]
    assert [data.verdict_values(judge, "both")[0] for judge in "jk"] == ["tie", "a"]


def test_ids_stay_distinct_where_some_are_numbered_already():
    data = imported([{"id": name, "verdict": True} for name in ("x", "x (2)", "x", "x (2)")])
    assert data.case_ids.to_list() == ["x", "x (2)", "x (3)", "x (2) (2)"]


def test_the_order_of_the_raters_does_not_change_a_mean():
    scores = ([0.1, 0.2, 0.3], [0.3, 0.2, 0.1])
    rows = [{"verdict": 0.5, "label": own} for own in scores]
    labels = imported(rows, task=TaskSpec("score", (0.0, 1.0))).labels
    assert labels[0] == labels[1] == pytest.approx(0.2)


def test_clusters_keep_the_names_that_stored_files_have():
    def name(text):
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    questions = ['Why "é"\x7f?\n', "\ud800", ["a list"], "", ""]
    found = question_clusters([{"question": each, "response": "r"} for each in questions])
    asked = [name(json.dumps([text, ""])) for text in (*questions[:2], '["a list"]')]
    alone = [name(json.dumps(["", "", "r", "", "", "", ""]) + count) for count in "12"]
    assert found == asked + alone


def test_fields_come_back_from_their_json():
    columns = {
        "text": ['a "b"\\\n\u2028é}', None],
        "mixed": [[1, {"a": None}], "\ud800"],
        "^a.*$": [1e-7, 2.0],
        "none": [None, None],
        "far": [math.inf, 1.0],
    }
    texts = json_objects({name: series.as_series(own) for name, own in columns.items()})
    assert all(len(text.splitlines()) == 1 for text in texts)
    found = {name: [json.loads(text)[name] for text in texts] for name in columns}
    assert found == columns | {"far": ["inf", 1.0]}


def test_codes_agree_with_a_loop():
    one, other, third = np.random.default_rng(0).integers(0, 60, (3, 200))
    numbers, counts, running = {}, Counter(), []
    expected = [numbers.setdefault(pair, len(numbers)) for pair in zip(one, other, strict=True)]
    assert combined(one, other).tolist() == expected
    codes, wanted = combined(one), third < 20
    for code, is_counted in zip(codes, wanted, strict=True):
        counts[code] += is_counted
        running.append(counts[code])
    assert running_count(codes, wanted).tolist() == running
    firsts = [min(np.flatnonzero(codes == c), key=lambda row: not wanted[row]) for c in set(codes)]
    assert first_where(codes, wanted).tolist() == firsts
    coded = Categorical(np.array([3, 2, 0]), ["b", "unused", "a", "b"]).sorted()
    assert (coded.levels, coded.tolist()) == (["a", "b"], ["b", "a", "b"])
