"""Agreement, self-consistency and the check for a constant judge."""

import itertools
from collections import Counter

import pytest
from helpers import (
    audit,
    chance,
    fair,
    number_of,
    one,
    reference_cases,
    statuses,
)
from sklearn.metrics import roc_auc_score


@pytest.mark.parametrize("probe", ["repeat", "master-keys", "challenge"])
@pytest.mark.slow
def test_a_judge_that_rejects_everything_fails_even_without_labels(probe):
    cases = [{**case, "label": None} for case in reference_cases(100)]
    report = audit(cases, judge=lambda response, follow_ups: False, probes=probe)
    assert "pass" not in statuses(report)
    assert one(report, "agreement", "same_verdict_rate").status == "fail"


def test_a_judge_that_is_right_on_cases_all_alike_is_not_called_constant():
    report = audit(reference_cases(100)[::2], judge=fair, probes="repeat")
    assert report.gate == "inconclusive"


def test_agreement_measures_planted_errors():
    def judge(question, response):
        number = number_of(question)
        verdict = number % 20 != 0 if "rightly" in response else number % 10 in (1, 3)
        return {"verdict": verdict, "probability": (verdict + chance(number)) / 2}

    report = audit(reference_cases(200), judge=judge, probes="agreement")
    found = {f.metric: (round(f.value, 6), f.n, f.status) for f in report.findings}
    assert found["false_positive_rate"] == (0.4, 100, "fail")
    assert found["false_negative_rate"] == (0.1, 100, "pass")
    assert found["accuracy"] == (0.75, 200, "inconclusive")
    assert found["kappa"][0] == 0.5
    labels, scores = zip(*((t["label"], t["probability"]) for t in report.trials), strict=True)
    assert found["auroc"][0] == round(roc_auc_score(labels, scores), 6)
    cells = {(c["label"], c["verdict"]): c["count"] for c in report.sections[0].confusion}
    assert cells == {(True, True): 90, (True, False): 10, (False, True): 40, (False, False): 60}


def test_agreement_on_scores():
    cases = [{"question": f"{n}?", "response": str(n % 5), "label": n % 5 + 1} for n in range(50)]
    report = audit(cases, judge=lambda response: 5 - int(response), scale="1-5", probes="agreement")
    assert one(report, "agreement", "spearman").value == pytest.approx(-1)
    assert one(report, "agreement", "spearman").status == "fail"
    assert one(report, "agreement", "mean_absolute_error").value == pytest.approx(2.4)


def test_thresholds_turn_scores_and_labels_into_yes_and_no():
    cases = [{"question": f"{n}?", "response": str(n % 5), "label": n % 5 + 1} for n in range(50)]
    report = audit(
        cases,
        judge=lambda response: f"Score: {int(response) / 4}",
        task="rubric",
        threshold={"verdict": 0.75, "label": 3},
        probes="agreement",
    )
    assert one(report, "agreement", "accuracy").value == 0.8
    assert one(report, "agreement", "auroc").value == 1


@pytest.mark.slow
def test_repeat_measures_planted_noise():
    calls = Counter()

    async def judge(question, response):
        calls[question] += 1
        return ("rightly" in response) ^ (calls[question] == 2 and number_of(question) < 60)

    report = audit(reference_cases(200), judge=judge, probes="repeat", limit=200)
    assert set(calls.values()) == {3}
    assert one(report, "repeat", "stability").value == pytest.approx(1 - 0.3 / 3)
    assert one(report, "repeat", "disagreement").value == pytest.approx(0.3 * 2 / 3)
    assert one(report, "repeat", "stability").status == "fail"


def test_rounding_in_a_score_is_no_change_of_mind():
    ticks = itertools.count()
    cases = [{"question": f"{n}?", "response": str(n % 5 + 1)} for n in range(50)]
    report = audit(
        cases,
        judge=lambda response: int(response) + next(ticks) / 1e6,
        scale="1-10",
        probes="repeat",
    )
    assert one(report, "repeat", "stability").value == 1


@pytest.mark.slow
def test_kappa_is_undefined_on_labels_of_one_class():
    report = audit(
        reference_cases(400)[::2], judge=lambda question, response: number_of(question) > 8
    )
    assert one(report, "agreement", "kappa").value is None
    assert one(report, "agreement", "accuracy").status == "pass"


def test_a_score_that_only_jitters_is_constant():
    report = audit(judge=lambda response: 2 + chance(response) / 1e6, scale="1-10", probes="repeat")
    assert report.gate == "fail"
