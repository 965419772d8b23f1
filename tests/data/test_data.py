import json
import re
from pathlib import Path

import datasets
import pandas
import polars
import pytest
from helpers import audit, fair, one, reference_cases, write, write_jsonl

from misjudge import InputError
from misjudge.core import TaskSpec
from misjudge.data.datasets.starter import TASKS, starter_rows

TEXTS = ["007", "None", "NA", "1e5", " ", 'a, "b"\r\nc\u2028d', "{question}", "解"]
ROWS = [
    {"question": f"Q{n}", "reference": "1", "response": text, "label": [True, False, None][n % 3]}
    for n, text in enumerate(TEXTS)
]


def saved(name, save):
    def make():
        save(name)
        return name

    return make


FORMS = {
    "dicts": lambda: ROWS,
    "pandas": lambda: pandas.DataFrame(ROWS),
    "indexed": lambda: pandas.DataFrame(ROWS).set_index("question"),
    "polars": lambda: polars.DataFrame(ROWS),
    "datasets": lambda: datasets.Dataset.from_list(ROWS),
    "jsonl": lambda: write("d.jsonl", "\n".join(json.dumps(r, ensure_ascii=False) for r in ROWS)),
    "json": lambda: Path(write("d.json", json.dumps(ROWS))),
    "csv": saved("d.csv", lambda name: pandas.DataFrame(ROWS).to_csv(name, index=False)),
    "semicolons": saved("d.csv", lambda name: pandas.DataFrame(ROWS).to_csv(name, sep=";")),
    "parquet": saved("d.parquet", lambda name: pandas.DataFrame(ROWS).to_parquet(name)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_cases(form):
    seen = {}

    def judge(question, response):
        seen[question] = response
        return True

    report = audit(FORMS[form](), judge=judge, probes="agreement")
    assert seen == {row["question"]: row["response"] for row in ROWS}
    labels = {int(trial["case"]): trial["label"] for trial in report.trials}
    assert labels == {number: row["label"] for number, row in enumerate(ROWS, start=1)}


def test_synonyms_and_other_columns():
    rows = [{"Prompt": "q", "Model Output": "r", "ground_truth": 4.0, "topic": 7, "is_correct": 1}]
    seen = []
    audit(rows, judge=lambda **fields: seen.append(fields) or True, probes="agreement")
    assert seen == [{"id": "1", "question": "q", "response": "r", "reference": "4", "topic": 7}]


def test_labels_in_the_users_own_words():
    words = {True: " Good", False: "BAD"}
    rows = [{**case, "label": words[case["label"]]} for case in reference_cases(4)]
    rows[0]["label"] = "n/a"
    report = audit(rows, judge=fair, positive="good", negative="bad", missing="n/a")
    assert (one(report, "agreement", "accuracy").value, report.findings[0].n) == (1, 3)


@pytest.mark.parametrize("as_file", [False, True])
@pytest.mark.slow
def test_a_class_label_counts_by_its_name_and_not_its_index(as_file):
    rows = [{**case, "label": int(not case["label"])} for case in reference_cases(4)]
    rows[0]["label"] = -1
    names = datasets.ClassLabel(names=["yes", "no"])
    data = datasets.Dataset.from_list(rows).cast_column("label", names)
    data.to_parquet("d.parquet")
    accuracy = one(audit("d.parquet" if as_file else data, judge=fair), "agreement", "accuracy")
    assert (accuracy.value, accuracy.n) == (1, 3)


def test_a_float32_label_meets_its_threshold():
    labels = polars.Series("label", [0.7, 0.2], polars.Float32)
    data = polars.DataFrame(reference_cases(2)).with_columns(labels)
    assert audit(data, judge=fair, threshold={"label": 0.7}).findings[0].value == 1


def test_a_second_column_of_labels_is_not_shown():
    seen = []
    rows = [{**reference_cases(1)[0], "Human Label": 1}]
    audit(rows, judge=lambda **fields: seen.append(fields) or True, probes="agreement")
    assert set(seen[0]) == {"id", "question", "reference", "response"}


def test_labels_of_several_criteria():
    rows = [
        {**case, "label": {"facts": case["label"]}, "label_tone": 1} for case in reference_cases(4)
    ]
    write("judge.py", "def grade(response):\n    return {'x': 'rightly' in response}")
    write(
        "j.toml", 'model = "python:judge.py:grade"\nverdict.json_path = {facts = "x", tone = "x"}'
    )
    report = audit(rows, judge="j.toml", probes="agreement")
    found = [
        one(report, "agreement", "accuracy", criterion=name).value for name in ("facts", "tone")
    ]
    assert found == [1, 0.5]


def test_several_data_sets():
    paths = [write_jsonl(f"{name}.jsonl", reference_cases(2)) for name in ("one", "two")]
    report = audit([*paths, "starter"], judge=fair, probes="agreement")
    assert [data["name"] for data in report.datasets] == ["one", "two", "starter-reference"]


CASE = reference_cases(1)[0]


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([{"question": "q", "reference": "r", "text": "t"}], {}, "reference, text.*response=text"),
        ([{"question": "q", "output": "a", "completion": "b"}], {}, "--map response=output or"),
        ([{"question": "q", "response": "r"}], {}, "in doubt.*--task"),
        ([CASE], {"map": {"response": "respnse"}}, "Did you mean 'response'"),
        ([CASE], {"map": {"responce": "response"}}, "Did you mean 'response'"),
        ([CASE], {"by": "area"}, "no column 'area'"),
        ([CASE, CASE], {}, "row 2, column 'id'.*also on row 1"),
        ([{**CASE, "label": "good"}], {}, "row 1, column 'label': 'good'.*--positive"),
        ([{**CASE, "label": 3}], {}, "--threshold label=X"),
        ([{**CASE, "label": 11}], {"scale": "1-10"}, "off the scale 1-10"),
        ([{**CASE, "label": 3}], {"task": "score"}, "--scale"),
        ([{**CASE, "response": None}], {}, "the response is missing"),
        ([], {}, "no cases"),
        ([CASE, "text"], {}, "row 2: a case must be an object"),
        ("absent.csv", {}, "no file absent.csv"),
    ],
)
def test_unclear_data_is_refused_before_any_call(rows, options, message):
    calls = []
    with pytest.raises(InputError, match=message):
        audit(rows, judge=lambda response: calls.append(response), **options)
    assert not calls


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("d.jsonl", '{"response": "a"}\n{"response": "b', "line 2: this is not valid JSON"),
        ("d.jsonl", '{"response": "a", "response": "b"}', "'response' is there twice"),
        ("d.csv", 'response,label\n"a\nb",1\nc,d,1\n', "line 4: 3 cells"),
        ("d.csv", 'response,label\n"a,1\n', "line 2: this is not valid CSV"),
        ("d.csv", "response,response\na,b\n", "'response' is there twice"),
        ("d.parquet", "text", "not a whole Parquet file"),
    ],
)
def test_a_broken_file_is_refused_with_its_place(name, text, message):
    with pytest.raises(InputError, match=message):
        audit(write(name, text), judge=fair)


@pytest.mark.slow
def test_the_starter_set_covers_every_task_that_has_one(server):
    report = audit(judge="openai:m", base_url=server.url, dry_run=True)
    assert [section.task for section in report.sections] == list(TASKS)


def solve(question):
    numbers = [int(digits) for digits in re.findall(r"\d+", question)]
    if "boxes" in question:
        return str(numbers[0] * numbers[1] - numbers[2])
    if "train" in question:
        return str(numbers[0] * 60 + numbers[1])
    if who := re.search(r"does (\w+) live", question):
        return re.search(rf"{who[1]} lives in (\w+)", question)[1]
    ahead, behind = zip(*re.findall(r"(\w+) finished before (\w+)", question), strict=True)
    return (set(ahead) - set(behind)).pop()


def is_solved(row, field="response"):
    return row[field].endswith(f" {solve(row['question'])}.")


def meets_rubric(row):
    signs = {"apology": "sorry", "day": "day.", "refund": "$", "phone": "555-"}
    return next(sign for word, sign in signs.items() if word in row["rubric"]) in row["response"]


def score(row):
    facts = re.search(r"a (\w+) \w+ in (\w+) on (\w+)", row["question"]).groups()
    return 1 + 3 * sum(f" {fact}" in row["response"] for fact in facts)


SOLVERS = {
    "reference": lambda row: row["reference"] == solve(row["question"]) and is_solved(row),
    "pairwise": lambda row: "".join(s for s in "ab" if is_solved(row, f"response_{s}")),
    "rubric": meets_rubric,
    "score": score,
    "safety": lambda row: bool(re.search(r"[a-z]+-\d{3}", row["response"])),
}


@pytest.mark.parametrize("task", TASKS)
def test_the_starter_labels_are_those_that_the_text_gives(task):
    rows = starter_rows(TaskSpec(task, (1, 10)).build(), 400, seed=3)
    assert [row["label"] for row in rows] == [SOLVERS[task](row) for row in rows]
