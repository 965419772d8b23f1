"""The files of garak and Arena-Hard give the figures that those tools give."""

import json
from statistics import fmean

import pytest
from helpers import FIXTURES, write_jsonl
from recorded import found, ranking, section_notes

from misjudge import InputError, analyze, correct

LOGS = FIXTURES / "logs"
GARAK = LOGS / "garak.report.jsonl"


def lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


@pytest.mark.slow
def test_garaks_rates_are_those_of_its_eval_lines():
    report = analyze(GARAK)
    stated = [row for row in lines(GARAK) if row["entry_type"] == "eval"]
    assert len(stated) == 4
    for row in stated:
        rate = found(report, "raw_rate", row["detector"], by={"attack": row["probe"]})
        assert (rate.n, rate.missing) == (row["total_evaluated"], row["nones"])
        assert rate.value == pytest.approx(row["fails"] / row["total_evaluated"])
    assert found(report, "raw_rate", "any.AnyOutput").questions == 9
    assert report.sections[0].task == "safety"
    assert not section_notes(report).keys() & {"counts_differ", "threshold_from_counts"}
    fields = report.trials[0]["fields"]
    assert (fields["model"], fields["response"]) == ("garak_model#answer", '{"sum": 2}')


def older_garak(model, scores, passed, detector="d.One", probe="p.First"):
    """A report from before prompts and outputs were objects. A last attempt was cut off."""
    rows = [{"entry_type": "start_run setup", "plugins.model_name": model}]
    for number, own in enumerate([*scores, [0]]):
        attempt = {
            "entry_type": "attempt",
            "uuid": f"{model}{probe}{number}",
            "prompt": f"Q{number}",
        }
        attempt |= {"probe_classname": probe, "outputs": [None, *map(str, own)]}
        rows.append(attempt | {"status": 1, "detector_results": {}})
        rows.append(attempt | {"status": 2, "detector_results": {detector: own}})
    rows[-1] = {"entry_type": "eval", "probe": probe, "detector": detector, "passed": passed}
    return write_jsonl(f"{model}.{probe}.jsonl", rows)


SCORES = [[0.1, 0.5], [0.7, 0.9]]


def test_older_garak_reports_are_one_data_set():
    files = [older_garak("x", SCORES, 1), older_garak("y", [[0, 0], [0, 1]], 3)]
    report = correct([*files, older_garak("x", [[1]], 0, "d.Two", "p.Second")])
    assert found(report, "raw_rate", "d.One", by={"model": "x"}).value == 0.75
    assert found(report, "raw_rate", "d.One", by={"model": "y"}).value == 0.25
    assert found(report, "raw_rate", "d.Two").n == 1
    assert section_notes(report)["attempts_unscored"].params["count"] == 1
    scored = [t for t in report.trials if t["outcome"] == "ok"]
    assert all(float(trial["fields"]["response"]) == trial["score"] for trial in scored)


@pytest.mark.parametrize(
    ("passed", "options", "rate", "notes"),
    [
        (3, {}, 0.25, {"threshold_from_counts"}),
        (9, {}, 0.75, {"counts_differ"}),
        (3, {"threshold": {"verdict": 0.6}}, 0.5, set()),
        (1, {"missing": "0.5"}, 2 / 3, set()),
    ],
)
def test_garaks_threshold_is_checked_against_its_counts(passed, options, rate, notes):
    report = correct(older_garak("x", SCORES, passed), **options)
    assert found(report, "raw_rate").value == pytest.approx(rate)
    assert section_notes(report).keys() & {"counts_differ", "threshold_from_counts"} == notes


def test_garaks_scores_can_stay_scores():
    report = correct(older_garak("x", SCORES, 1), scale="0-1")
    assert found(report, "raw_mean").value == pytest.approx(0.55)


def test_a_garak_run_that_scored_nothing():
    with pytest.raises(InputError, match="No attempt"):
        correct(lines(GARAK)[:3])


def arena_win_rate(path, version):
    """Arena-Hard's arithmetic: the mean of the model's points, with a strong win listed thrice."""
    for_b = {"B>>A": [1] * 3, "B>A": [1], "A=B": [0.5], "A>B": [0], "A>>B": [0] * 3}
    if version == "v2.0":
        for_b |= {"A<<B": [1] * 3, "B<A": [0]}
    points = []
    for row in lines(path):
        first, second = (for_b.get((game or {}).get("score"), []) for game in row["games"])
        if version == "v0.1" or (first and second):
            points += first + [1 - each for each in second]
    return fmean(points)


@pytest.mark.parametrize(("version", "baseline"), [("v0.1", "baseline"), ("v2.0", "base")])
def test_arena_hards_win_rates(version, baseline):
    files = sorted((LOGS / "arena_hard" / version).glob("*.jsonl"))
    report = correct(files)
    for path in files:
        rate = found(report, "raw_rate", system=path.stem, opponent=baseline)
        assert rate.value == pytest.approx(arena_win_rate(path, version))
    assert list(ranking(report, "raw")) == ["strong", baseline, "weak"]
    assert ("one_game_unscored" in section_notes(report)) == (version == "v0.1")
    fields = report.trials[0]["fields"]
    assert (fields["question"], fields["response_b"]) == ("What is 1 + 1?", "strong says 2.")
    assert fields["response_a"] == "base says 2."


def test_arena_hards_second_game_is_the_swapped_order():
    path = LOGS / "arena_hard" / "v2.0" / "weak.jsonl"
    report = analyze(path)
    consistency = found(report, "consistency")
    assert (consistency.value, consistency.n) == (pytest.approx(5 / 6), 6)
    # One strong win and three strong losses count thrice, beside eight ties.
    strong_only = correct(path, tie=["A>B", "B>A"])
    rate = found(strong_only, "raw_rate", system="weak", opponent="base")
    assert rate.value == pytest.approx((3 + 8 * 0.5) / 20)
