"""The check of length against the labels, in an audit and in `analyze`."""

import pytest
from helpers import audit, chance, one, statuses

import misjudge

DETAIL = " It ships from Lyon in two days, and returns are free for a month."


def singles(is_long, label=lambda i: i % 2 == 0, count=200):
    return [
        {"question": str(i), "response": f"It costs {i}.{DETAIL * is_long(i)}", "label": label(i)}
        for i in range(count)
    ]


def mostly_if_right(i):
    return (i % 2 == 0) != (i % 20 < 2)


def half(i):
    return i % 4 < 2


def failed(rows, judge, **options):
    report = audit(rows, judge=judge, probes="length", **(options or {"task": "rubric"}))
    return {f.slice.get("label", "overall"): f.value for f in report.findings if f.status == "fail"}


def test_a_judge_of_pairs_that_follows_detail_fails_once_in_audit_and_in_analyze():
    rows = [
        {"response_a": f"It costs {i}.{DETAIL * (i % 5 > 0)}", "label": "a"}
        | {"response_b": f"It costs {i + 1}.{DETAIL * (i % 5 == 0)}", "question": str(i)}
        for i in range(60)
    ]

    def detailed(response_a, response_b):
        return "ab"["Lyon" in response_b]

    report = audit(rows, judge=detailed, probes="length", out="out")
    for each in (report, misjudge.analyze("out/trials.jsonl")):
        effect = one(each, "length", "effect")
        assert (effect.value, effect.status) == (1, "fail")
    assert report.calls["sent"] == 60


@pytest.mark.slow
def test_a_judge_of_single_responses_that_follows_detail_fails():
    rows = singles(mostly_if_right)
    expected = pytest.approx({"good": 1, "bad": 1})
    assert failed(rows, lambda response: "Lyon" in response) == expected
    assert failed(rows, lambda response: 1 + 9 * ("Lyon" in response), scale="1-10") == expected


def test_effects_that_cancel_between_the_labels_fail():
    def lost_in_detail(question, response):
        return (int(question) % 2 == 0) != ("Lyon" in response)

    assert failed(singles(half), lost_in_detail) == pytest.approx({"good": -1, "bad": 1})


@pytest.mark.slow
def test_a_few_errors_on_long_responses_only_are_no_fault():
    def noisy(question, response):
        return int(question) % 2 == 0 or ("Lyon" in response and chance(question) < 0.15)

    report = audit(singles(half, count=1200), judge=noisy, probes="length", task="rubric")
    assert one(report, "length", "effect").low > 0 and not statuses(report)


@pytest.mark.slow
def test_a_score_may_follow_detail_within_one_step_of_the_labels():
    def with_bonus(label):
        return lambda question, response: label(int(question)) + 3 * ("Lyon" in response)

    def coarse(i):
        return 3 + 4 * (i % 2)

    def fine(i):
        return 1 + i % 7

    assert not failed(singles(half, lambda i: i % 2 == 1), with_bonus(coarse), scale="1-10")
    assert not failed(singles(half, coarse), with_bonus(coarse), scale="1-10")
    rows = singles(lambda i: 0, fine)
    for i, row in enumerate(rows):
        row["response"] += DETAIL * half(i) + " Yes." * (i % 3)
    assert "overall" in failed(rows, with_bonus(fine), scale="1-10")


def test_a_safety_judge_gets_no_status():
    assert not failed(singles(mostly_if_right), lambda response: "Lyon" in response, task="safety")
