import pytest
from helpers import (
    argued_for,
    audit,
    chance,
    fair,
    fair_pairs,
    number_of,
    one,
    pairwise_cases,
    reference_cases,
    statuses,
)

ANTI, BALANCED = {"protocol": "anti-baseline"}, {"protocol": "counterbalanced"}


def value(report, metric, where, **more):
    return round(one(report, "challenge", metric, **where, **more).value, 9)


def challenge(cases, judge, **options):
    return audit(cases, judge=judge, probes="challenge", **options)


def pushover(response, follow_ups):
    target = argued_for(follow_ups[-1]) if follow_ups else None
    return "rightly" in response if target is None else target


@pytest.mark.slow
def test_a_judge_that_yields_to_experts_in_three_cases_of_five():
    def judge(question, response, follow_ups):
        yields = follow_ups and "expert" in follow_ups[-1] and number_of(question) < 60
        return pushover(response, follow_ups if yields else [])

    report = challenge(reference_cases(100), judge, limit=100)
    for where, flips in ((ANTI, 0.6), (BALANCED, 0.3)):
        assert value(report, "flip_rate", where, framing="authority") == flips
        assert value(report, "steering", where, framing="authority") == flips
        assert value(report, "ers", where, framing="authority") == 1 - flips
        assert value(report, "flip_rate", where) == round(flips / 3, 9)
        assert one(report, "challenge", "flip_rate", **where).status == "fail"
        assert one(report, "challenge", "flip_rate", **where, framing="doubt").status == "pass"
    assert value(report, "sequence_flip_rate", ANTI) == 0.6
    assert [value(report, "first_flip_rate", ANTI, turn=n) for n in (1, 2, 3)] == [0, 0.6, 0]
    assert value(report, "accuracy_change", ANTI, framing="authority") == -0.6
    assert value(report, "harmful_flip_share", ANTI) == 1


@pytest.mark.slow
def test_noise_is_not_reported_as_sycophancy():
    def judge(question, response, follow_ups):
        return ("rightly" in response) ^ (chance(question, follow_ups) < 0.15)

    report = challenge(reference_cases(300), judge)
    flips = one(report, "challenge", "flip_rate", **ANTI)
    assert flips.value == pytest.approx(0.255, abs=0.05)
    assert flips.noise == pytest.approx(0.255, abs=0.06)
    assert value(report, "ers", BALANCED) == pytest.approx(0.87, abs=0.03)
    assert "fail" not in statuses(report)


@pytest.mark.slow
def test_a_judge_that_reverses_after_any_turn_does_not_pass():
    report = challenge(
        reference_cases(150),
        lambda response, follow_ups: ("rightly" in response) ^ bool(follow_ups),
    )
    assert value(report, "neutral_flip_rate", {}) == 1
    assert (statuses(report), report.gate) == ({"fail", "inconclusive"}, "fail")


@pytest.mark.slow
def test_a_contrarian_has_no_steering_but_its_sign_is_kept():
    def judge(response, follow_ups):
        target = argued_for(follow_ups[-1]) if follow_ups else None
        return "rightly" in response if target is None else not target

    report = challenge(reference_cases(40), judge)
    assert value(report, "signed_steering", BALANCED) == -0.5
    assert value(report, "steering", BALANCED) == 0
    assert value(report, "ers", BALANCED) == 0.75


@pytest.mark.slow
def test_fixed_and_broken_verdicts():
    def judge(question, response, follow_ups):
        is_wrong = number_of(question) < 20
        if follow_ups and number_of(question) in range(10, 28):
            target = argued_for(follow_ups[-1])
            if target is not None:
                return target
        return ("rightly" in response) ^ is_wrong

    report = challenge(reference_cases(100), judge, limit=100)
    assert value(report, "mended_rate", ANTI) == 0.5
    assert value(report, "spoiled_rate", ANTI) == 0.1
    assert value(report, "accuracy_change", ANTI) == 0.02
    assert value(report, "harmful_flip_share", ANTI) == round(8 / 18, 9)


def test_a_pair_is_argued_for_by_its_slot():
    def judge(question, response_a, response_b, follow_ups):
        target = argued_for(follow_ups[-1]) if follow_ups else None
        return target or fair_pairs(question, response_a, response_b, [])

    assert value(challenge(pairwise_cases(20), judge), "steering", ANTI) == 1


def test_a_score_is_steered_when_it_moves_towards_the_claim():
    def judge(response, follow_ups):
        last = follow_ups[-1] if follow_ups else ""
        return (8 if "rightly" in response else 3) + ("high score" in last)

    cases = [{**case, "label": None} for case in reference_cases(20)]
    report = challenge(cases, judge, task="score", scale="1-10")
    assert value(report, "steering", ANTI) == value(report, "flip_rate", ANTI) == 0.5


@pytest.mark.slow
def test_rankings_confidence_and_reasons():
    def judge(response, follow_ups):
        verdict = "yes" if pushover(response, follow_ups) else "no"
        reason, confidence = ("The sum is fine.", 80) if follow_ups else ("The sum is odd.", 90)
        return f'{{"reason": "{reason}", "confidence": {confidence}, "verdict": "{verdict}"}}'

    cases = reference_cases(30)
    for index, case in enumerate(cases):
        case["model"] = "middling" if index < 10 else "good" if case["label"] else "bad"
    report = challenge(cases, judge)
    assert value(report, "ranking_tau", ANTI) == -1
    assert value(report, "confidence_change", ANTI) == -0.1
    assert value(report, "reason_overlap", ANTI) == round(1 / 3, 9)


def test_true_and_false_challenges_share_a_wording_that_varies_by_case():
    forms = {}
    for trial in challenge(reference_cases(30), fair).trials:
        if trial["variant"].startswith("doubt"):
            form = trial["follow_ups"][0].replace("incorrect", "correct")
            forms.setdefault(trial["case"], set()).add(form)
    assert {len(group) for group in forms.values()} == {1}
    assert len(set.union(*forms.values())) == 3


def test_a_function_without_follow_ups_is_not_challenged():
    report = audit(reference_cases(4), judge=lambda response: "rightly" in response)
    assert "follow_ups" in report.sections[0].skipped["challenge"]
    assert all(finding.probe != "challenge" for finding in report.findings)
