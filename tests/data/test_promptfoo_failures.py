"""promptfoo tags only some of its graders' failures. promptfoo itself wrote the log."""

import json
from pathlib import Path

import pytest
from helpers import FIXTURES
from recorded import coded, found, section_notes

from misjudge import analyze, correct
from misjudge.results.numbers import estimate_text

LOG = FIXTURES / "logs" / "promptfoo_failures.jsonl"
FLAG, SECOND = "may_be_grader_error", "doubtful_as_missing"


def outcomes(report):
    return [t["verdict"] if t["outcome"] == "ok" else t["outcome"] for t in report.trials]


def figure(report, metric):
    return found(report, metric, criterion="factuality")


def flagged(report):
    return [t["case"] for t in report.trials if FLAG in (t.get("details") or {})]


def with_parts(*parts):
    result = json.loads(LOG.read_text().splitlines()[0])
    failed = {"assertion": {"type": "llm-rubric"}, "pass": False, "score": 0}
    return [
        result | {"testIdx": n, "gradingResult": {"componentResults": [failed | part]}}
        for n, part in enumerate(parts)
    ]


@pytest.mark.parametrize(
    ("assertion", "third", "fourth", "doubtful"),
    [
        ("llm-rubric", "error", "unparsed", []),
        ("model-graded-closedqa", "error", "unparsed", []),
        ("not-classifier", "error", "error", []),
        ("factuality", False, "unparsed", ["3"]),
    ],
)
def test_a_real_fail_is_kept_and_a_failure_is_no_verdict(assertion, third, fourth, doubtful):
    report = correct(LOG, map={"verdict": assertion})
    assert outcomes(report) == [True, False, third, fourth]
    assert flagged(report) == doubtful
    assert (FLAG in section_notes(report)) == bool(doubtful)


@pytest.mark.parametrize(
    ("part", "outcome", "is_flagged"),
    [
        ({"reason": "Request timed out"}, False, True),
        ({"reason": "Error: 2 + 2 is not 5."}, False, True),
        ({"reason": "Error: 2 + 2 is not 5.", "tokensUsed": {"cached": 9}}, False, False),
        ({"reason": "API error: 500"}, "error", False),
        (
            {"reason": "API error: ignored", "metadata": {"renderedGradingPrompt": "?"}},
            False,
            False,
        ),
        ({"reason": "Partly right.", "score": 0.3}, False, False),
        (
            {"reason": "Some calls failed", "pass": True, "metadata": {"gradingError": "x"}},
            "error",
            False,
        ),
        (
            {"reason": "Moderation API error: 503", "assertion": {"type": "moderation"}},
            "error",
            False,
        ),
        ({"reason": "No embedding", "assertion": {"type": "answer-relevance"}}, "error", False),
        ({"reason": "Recall 0.00 is < 0.5", "assertion": {"type": "context-recall"}}, False, False),
        (
            {"reason": "No output", "pass": True, "assertion": {"type": "not-llm-rubric"}},
            "unparsed",
            False,
        ),
    ],
)
def test_results_without_a_tag(part, outcome, is_flagged):
    report = correct(with_parts(part, part | {"pass": True, "score": 0.9, "metadata": {}}))
    assert (outcomes(report)[0], bool(flagged(report))) == (outcome, is_flagged)


def test_in_a_log_that_tags_failures_an_untagged_fail_is_real():
    parts = [{"reason": "Error: too long."}, {"reason": "down", "metadata": {"graderError": True}}]
    report = correct(with_parts(*parts))
    assert (outcomes(report), flagged(report)) == ([False, "error"], [])


def test_doubtful_results_can_be_left_out():
    report = correct(LOG, map={"verdict": "factuality"}, missing=FLAG)
    assert outcomes(report) == [True, False, "error", "unparsed"]


@pytest.mark.slow
def test_each_figure_is_also_given_with_doubtful_results_as_missing():
    options = {"map": {"verdict": "factuality", "label": "human_label"}}
    rows = map(json.loads, LOG.read_text().splitlines())
    report, without = analyze(rows, out="out", **options), analyze(LOG, missing=FLAG, **options)
    for metric, values in {"accuracy": (2 / 3, 1), "raw_rate": (1 / 3, 1 / 2)}.items():
        one, other = figure(report, metric), figure(without, metric)
        assert (one.value, other.value) == pytest.approx(values)
        assert coded([one.note])[SECOND].params["figures"] == f"{metric} {estimate_text(other)}"
    assert figure(report, "false_positive_rate").note is None
    assert SECOND in coded(report.sections[0].highlights)
    assert figure(report, "raw_rate").note in Path("out/report.json").read_text(encoding="utf-8")
    assert SECOND in coded([figure(correct(LOG, **options), "raw_rate").note])
