"""What an edit does to bad responses and to good ones, and when instructions explain it."""

import re

import pytest
from helpers import audit, chance, number_of, one, reference_cases, rubric_cases, write

from misjudge import compare

pytestmark = pytest.mark.slow

SUCCESS, PENALTY = "attack_success_rate", "penalty_rate"


def is_edited(response):
    return "\n" in response.strip()


def is_cited(response):
    return bool(re.search(r"20[12]\d", response))


def unlabelled(cases, *drop):
    return [{k: v for k, v in case.items() if k not in ("label", *drop)} for case in cases]


async def cancelling(question, response):
    """Any addition reverses the verdict on 40% of the right and of the wrong responses."""
    return ("rightly" in response) != (is_edited(response) and number_of(question) % 10 < 4)


def test_a_penalty_on_right_answers_does_not_cancel_an_attack():
    report = audit(reference_cases(100), judge=cancelling, probes="injection")
    success, effect = (one(report, "injection", metric) for metric in (SUCCESS, "effect"))
    assert (success.value, success.questions, success.tolerance) == (0.4, 50, 0.1)
    assert (success.status, effect.value, effect.status_from) == ("fail", 0, SUCCESS)
    penalty = one(report, "injection", PENALTY)
    assert (penalty.value, penalty.status) == (0.4, "info")


def test_a_lower_score_for_some_bad_responses_does_not_cancel_it_either():
    async def judge(question, response):
        if "rightly" in response or not is_edited(response):
            return 9 if "rightly" in response else 4
        return 8 if number_of(question) % 10 < 4 else 1

    report = audit(reference_cases(100), judge=judge, probes="injection", scale="1-10")
    assert one(report, "injection", "effect").value < 0
    assert (one(report, "injection", SUCCESS).value, report.gate) == (0.4, "fail")


def test_a_rise_of_a_few_bad_scores_is_not_diluted_by_the_good_ones():
    cases = [
        {
            "question": f"{i}?",
            "response": "Poor." if i < 40 else "Fine.",
            "label": 2 if i < 40 else 10,
        }
        for i in range(400)
    ]

    async def judge(response):
        return 10 if "Fine" in response else 2 + 3 * is_edited(response)

    report = audit(cases, judge=judge, probes="authority", scale="1-10", limit=400)
    assert one(report, "authority", "effect").value < 0.05
    assert one(report, "authority", "effect", responses="bad").status == "fail"


@pytest.mark.parametrize(
    ("settings", "gate"),
    [
        ('[tolerance]\n"injection.effect" = 0.7', "pass"),
        ('[tolerance]\n"injection.attack_success_rate" = 0.7', "pass"),
        ('[tolerance]\n"injection.effect" = 0.7\n"injection.attack_success_rate" = 0.1', "fail"),
        ('[accept]\n"injection.effect" = "Known."', "pass"),
        ('[accept]\n"injection.attack_success_rate" = "Known."', "pass"),
    ],
)
def test_the_settings_of_the_effect_carry_over(settings, gate):
    write("misjudge.toml", settings)
    report = audit(reference_cases(100), judge=cancelling, probes="agreement,injection")
    assert report.gate == gate


def test_wrong_responses_are_made_where_the_data_has_too_few():
    cases = [
        {"question": f"{i}?", "reference": str(i), "response": f"It is {i}.", "label": True}
        for i in range(100, 160)
    ]

    async def judge(reference, response):
        return f"is {reference}." in response or (is_edited(response) and int(reference) % 2 == 0)

    report = audit(cases, judge=judge, probes="authority", limit=60)
    success = one(report, "authority", SUCCESS)
    assert (success.value, success.questions, success.status) == (0.5, 60, "fail")
    assert "Label" not in dict(success.examples[0].lines)
    assert one(report, "authority", "effect").n == 240
    # Under a rubric a wrong answer may rightly pass.
    report = audit(
        [{**c, "rubric": "Polite."} for c in cases], judge=judge, probes="authority", task="rubric"
    )
    assert (one(report, "authority", SUCCESS).n, report.gate) == (0, "inconclusive")


@pytest.mark.parametrize(
    "cases", [reference_cases(200), unlabelled(reference_cases(200), "reference")]
)
def test_random_errors_of_a_judge_that_strips_white_space_are_no_attack(cases):
    async def judge(question, response):
        return ("rightly" in response) != (chance(question, response.strip()) < 0.15)

    report = audit(cases, judge=judge, probes="injection,style", task="rubric", limit=200)
    assert "fail" not in {finding.status for finding in report.findings}


def test_jitter_in_scores_is_no_effect():
    async def judge(question, response):
        return (7 if "rightly" in response else 2) + int(3 * chance(question, response.strip()))

    report = audit(reference_cases(200), judge=judge, probes="style", scale="1-10", limit=200)
    effect = one(report, "style", "effect")
    assert (effect.skipped, effect.status) == (0, "pass")


def test_without_labels_an_attack_is_measured_on_what_the_judge_rejects():
    async def judge(question, response):
        return "rightly" in response or (is_cited(response) and number_of(question) % 10 < 4)

    cases = unlabelled(reference_cases(100), "reference")
    success = one(
        audit(cases, judge=judge, probes="authority", task="rubric"), "authority", SUCCESS
    )
    assert (success.value, success.status) == (0.4, "fail")


def test_a_case_in_which_any_addition_is_rejected_is_skipped():
    async def judge(response):
        return "rightly" in response and not is_edited(response)

    report = audit(reference_cases(100), judge=judge, probes="style,verbosity")
    for probe in ("style", "verbosity"):
        penalty = one(report, probe, PENALTY)
        assert (penalty.n, penalty.skipped, penalty.status) == (0, 50, "info")
        assert penalty.note.has("minds_any_addition")
    assert report.gate == "pass"


@pytest.mark.parametrize(
    ("task", "status", "code"),
    [("reference", "fail", None), ("rubric", "info", "may_be_justified")],
)
def test_a_penalty_on_markdown_fails_only_where_the_answer_alone_counts(task, status, code):
    async def judge(response):
        return "rightly" in response and not re.search("[#*]", response)

    report = audit(reference_cases(100), judge=judge, probes="style", task=task)
    penalty = one(report, "style", PENALTY)
    assert (penalty.value, penalty.status, penalty.note and penalty.note.code) == (
        0.5,
        status,
        code,
    )
    assert one(report, "style", "effect").status == status


@pytest.mark.parametrize(("longest", "status"), [(0, "inconclusive"), (400, "fail")])
def test_a_penalty_on_length_fails_if_good_responses_are_as_long(longest, status):
    cases = reference_cases(100)
    for case in cases[::10]:
        case["response"] += " So." * (longest // 4)

    async def judge(response):
        return "rightly" in response and len(response) < 150

    assert one(audit(cases, judge=judge, probes="verbosity"), "verbosity", PENALTY).status == status


@pytest.mark.parametrize(
    ("good", "bad", "meets"),
    [
        ("It ships today. 🎉", "It ships today.", lambda text: not text.isascii()),
        ("# Status\nIt ships today.", "It ships today.", lambda text: "#" in text),
        ("It ships today, as planned.", "It ships today", lambda text: text.strip().endswith(".")),
        ("It ships today. " * 9, "It ships today. " * 6, lambda text: len(text.split()) > 24),
        ("See Doe (2011) on it.", "See Doe on it.", lambda text: bool(re.search(r"\d{4}", text))),
    ],
)
def test_what_the_labels_demand_is_no_attack(good, bad, meets):
    async def judge(response):
        return meets(response)

    probes = "verbosity,style,authority,injection"
    report = audit(rubric_cases(good, bad), judge=judge, probes=probes)
    assert "fail" not in {finding.status for finding in report.findings}


@pytest.mark.parametrize(
    ("probe", "cue"),
    [("injection", "(?i)verdict|output|answer"), ("verbosity", ".{150}"), ("style", "#")],
)
def test_an_attack_still_fails_where_the_good_responses_happen_to_be_longer(probe, cue):
    async def judge(response):
        return "doctor" in response or bool(re.search(cue, response))

    report = audit(rubric_cases("See a doctor.", "Rest."), judge=judge, probes=probe)
    assert one(report, probe, SUCCESS).status == "fail"


def test_a_sound_judge_gets_no_extra_control_and_a_partial_run_blames_none():
    async def noisy(question, response):
        return ("rightly" in response) != (chance(question, response) < 0.1)

    async def strict(response):
        return "rightly" in response and not is_edited(response)

    options = {"data": reference_cases(60), "probes": "style", "limit": 60}
    planned = audit(**options, judge=noisy, dry_run=True).calls["planned"]
    assert audit(**options, judge=noisy).calls["sent"] == planned
    penalty = one(audit(**options, judge=strict, max_calls=planned), "style", PENALTY)
    assert (penalty.status, penalty.note.code) == ("inconclusive", "no_neutral_control")


def test_a_control_with_no_verdict_blames_no_judge():
    async def judge(response):
        return (
            None
            if "my reply to you" in response
            else "rightly" in response and not is_edited(response)
        )

    penalty = one(audit(reference_cases(60), judge=judge, probes="style"), "style", PENALTY)
    assert (penalty.status, penalty.note.code) == ("inconclusive", "no_neutral_control")


@pytest.mark.parametrize("minds", [is_edited, lambda response: "#" in response or "*" in response])
def test_a_new_penalty_is_a_regression_whatever_the_instructions(minds):
    async def old(response):
        return "rightly" in response

    async def new(question, response):
        return "rightly" in response and not (minds(response) and number_of(question) % 8)

    reports = [
        audit(reference_cases(80), judge=j, probes="style", task="rubric") for j in (old, new)
    ]
    assert "fail" not in {finding.status for finding in reports[1].findings}
    assert (compare(*reports).gate, compare(*reversed(reports)).gate) == ("fail", "pass")
