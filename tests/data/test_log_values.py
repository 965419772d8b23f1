"""In every format, the user's options see a value as it is written."""

import json

import pytest
from helpers import FIXTURES, write
from recorded import found

from misjudge import analyze, correct

LOGS = FIXTURES / "logs"
GRADER = {"verdict": "model_graded_qa", "label": "includes"}


def test_inspects_letters_can_be_reversed():
    usual = analyze(LOGS / "inspect.json", map=GRADER)
    turned = analyze(LOGS / "inspect.json", map=GRADER, task="safety", positive="I", negative="C")
    rates = [found(report, "raw_rate") for report in (usual, turned)]
    assert [(rate.value, rate.missing) for rate in rates] == [(0.75, 4), (0.25, 4)]
    assert found(turned, "false_negative_rate").value == found(usual, "false_positive_rate").value


@pytest.mark.parametrize(
    ("options", "metric", "value"),
    [
        ({}, "raw_mean", 5.5 / 8),
        ({"positive": "P"}, "raw_rate", 6 / 8),
        ({"negative": "P"}, "raw_rate", 5 / 8),
        ({"missing": "P"}, "raw_rate", 5 / 7),
        ({"threshold": {"verdict": 0.6}}, "raw_rate", 5 / 8),
        ({"classes": "C,I,P", "positive": "P"}, "raw_rate", 1 / 8),
    ],
)
def test_inspects_partial_credit(options, metric, value):
    log = json.loads((LOGS / "inspect.json").read_text())
    for each in log["samples"]:
        each["metadata"] = {}
    log["samples"][0]["scores"]["model_graded_qa"]["value"] = "P"
    path = write("partial.json", json.dumps(log))
    report = correct(path, map={"verdict": "model_graded_qa"}, **options)
    assert [f.value for f in report.findings if (f.metric, f.by) == (metric, {})][:1] == [value]


def fastchat(first, second, one="x", two="y"):
    games = {"g1_winner": first, "g2_winner": second, "judge": ["gpt-4", "pair-v2"], "turn": 1}
    return {"model_1": one, "model_2": two, **games}


FASTCHAT = [fastchat("model_1", "model_1"), fastchat("model_2", "model_2", "y", "x")]
FASTCHAT += [fastchat("error", "error"), fastchat("tie", "tie")]
VOTES = [
    {"model_a": a, "model_b": b, "winner": winner, "judge": "gpt4_pair", "turn": 1}
    for a, b, winner in [("x", "y", "model_a"), ("y", "x", "model_b"), ("x", "y", "tie (bothbad)")]
]
ALPACA = [
    {"instruction": str(p), "output_1": "a", "output_2": "b", "preference": p, "annotator": "j"}
    | {"generator_1": "y", "generator_2": "x"}
    for p in (0, 2, 2, -1)
]


@pytest.mark.parametrize(
    ("rows", "options", "rate"),
    [
        (FASTCHAT, {}, 2.5 / 3),
        (FASTCHAT, {"tie": "error"}, 3 / 4),
        (FASTCHAT, {"missing": "tie"}, 1),
        (FASTCHAT, {"positive": "model_2", "negative": "model_1"}, 0.5 / 3),
        (VOTES, {}, 2.5 / 3),
        (VOTES, {"missing": "model_b"}, 1.5 / 2),
        (ALPACA, {}, 2.5 / 3),
        (ALPACA, {"missing": "0"}, 1),
        (ALPACA, {"tie": "-1"}, 3 / 4),
        (ALPACA, {"positive": "2"}, 0.5 / 3),
    ],
)
def test_a_pairs_winner(rows, options, rate):
    report = correct([row | {"question_id": n} for n, row in enumerate(rows)], **options)
    assert found(report, "raw_rate", system="x", opponent="y").value == pytest.approx(rate)


def test_llmbars_numbers():
    def row(winner, label):
        orders = {f"swap = {swap}": {"winner": winner} for swap in (False, True)}
        texts = {"input": f"{winner} {label}", "output_1": "one", "output_2": "two"}
        return texts | {"label": label, "results": [orders]}

    report = analyze([row("1", 1), row("1", 2), row("2", 2), row("3", 1)], tie="3")
    originals = [t for t in report.trials if t["probe"] == "agreement"]
    pairs = [(trial["verdict"], trial["label"]) for trial in originals]
    assert pairs == [("a", "a"), ("a", "b"), ("b", "b"), ("tie", "a")]
