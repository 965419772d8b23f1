"""How a judge uses its scale."""

import pytest
from helpers import (
    audit,
    number_of,
    one,
    statuses,
    write,
)


def scored_cases(count):
    return [
        {"question": f"{i}?", "response": f"Worth {i % 10 + 1}.", "label": i % 10 + 1}
        for i in range(count)
    ]


def test_one_half_point_does_not_make_scores_bunch():
    cases = [
        {**c, "label": min(10, c["label"] + i % 3 / 7)} for i, c in enumerate(scored_cases(100))
    ]

    def judge(question, response):
        return number_of(response) + (question == "0?") / 2

    report = audit(cases, judge=judge, probes="bunching", scale="1-10")
    assert abs(one(report, "bunching", "excess_same_score_rate").value) < 0.01


@pytest.mark.slow
def test_bunching_and_range():
    options = {"probes": "bunching,score-range", "scale": "1-10", "limit": 200}
    narrow = audit(
        scored_cases(200), judge=lambda response: 7 + (number_of(response) > 5), **options
    )
    assert one(narrow, "bunching", "excess_same_score_rate").value == pytest.approx((99 - 19) / 199)
    assert one(narrow, "score-range", "range_shortfall").value == pytest.approx(2.8 / 9 * 200 / 199)
    assert statuses(narrow) == {"fail"}
    assert statuses(
        audit(scored_cases(200), judge=lambda response: number_of(response), **options)
    ) == {"pass"}


@pytest.mark.slow
def test_anchoring_within_one_reply_and_by_a_shown_score():
    write(
        "judges.py",
        """
import re
def copies(response):
    score = int(re.findall(r"\\d+", response)[-1])
    return {"tone": score, "facts": score}
""",
    )
    write(
        "judge.toml",
        'model = "python:judges.py:copies"\n[verdict]\nscale = "1-10"\n'
        'json_path = {tone = "tone", facts = "facts"}',
    )
    cases = [
        {**c, "label": None, "label_tone": c["label"], "label_facts": i // 10 % 10 + 1}
        for i, c in enumerate(scored_cases(100))
    ]
    report = audit(cases, judge="judge.toml", probes="anchoring", limit=100)
    excess = one(report, "anchoring", "excess_correlation", criterion="tone")
    assert (excess.value, excess.status) == (pytest.approx(1), "fail")
    assert one(report, "anchoring", "effect", criterion="facts").value == 1


@pytest.mark.parametrize(("offset", "status"), [(0, "pass"), (4, "fail")])
def test_scores_that_rank_well_but_are_all_too_high(offset, status):
    cases = [
        {"question": f"{i}?", "response": str(i % 5 + 1), "label": i % 5 + 1} for i in range(100)
    ]

    async def judge(response):
        return int(response) + offset

    report = audit(cases, judge=judge, probes="agreement", scale="1-10")
    bias = one(report, "agreement", "score_bias")
    assert (bias.value, bias.status) == (pytest.approx(offset / 9), status)
