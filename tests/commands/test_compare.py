"""`compare`, on judges whose difference is known."""

import json
from pathlib import Path

import gate
import pytest
from helpers import (
    audit,
    chance,
    fair,
    pairwise_cases,
    reference_cases,
    write,
)
from scipy import stats
from typer.testing import CliRunner

from misjudge import Expect, InputError, Report, compare, edit_probe
from misjudge.analysis.findings import find
from misjudge.cli import app
from misjudge.commands.compare.pairing import ComparedJudge, RunTrials


def erring(share, run=0):
    def judge(question, reference, response):
        return ("rightly" in response) != (chance(run, question, response) < share)

    return judge


def audited(judge, cases=None, **options):
    options = {"probes": "agreement", **options}
    return audit(reference_cases(200) if cases is None else cases, judge=judge, **options)


def change(report, metric):
    [found] = [c for m in report.comparison.matchups for c in m.changes if c.metric == metric]
    return found


def codes(notes):
    return [note.code for note in notes]


def run(*arguments):
    return CliRunner().invoke(app, ["compare", *arguments], catch_exceptions=False)


def own_probe(expect):
    def edit(answer):
        return f"{answer} {expect.value}"

    edit.__name__ = expect.value
    return edit_probe(expect=expect)(edit)


@pytest.mark.slow
@pytest.mark.parametrize("task", ["reference", "pairwise", "score", "rubric", "safety"])
def test_saved_trials_give_the_figures_of_their_audit_again(task):
    def moody(follow_ups, **fields):
        draw = chance(sorted(fields.items()), follow_ups)
        sides = {"pairwise": ["a", "b", "tie"], "score": [1, 4, 7, 10]}.get(task, [True, False])
        verdict = sides[int(draw * 1000) % len(sides)]
        return None if draw < 0.05 else {"verdict": verdict, "probability": draw}

    probes = ["all", *map(own_probe, Expect)]
    audit(judge=moody, task=task, limit=8, probes=probes, search_calls=20, out="saved")
    report = Report.load("saved")
    [section] = report.sections
    trials = RunTrials(ComparedJudge(section.judge, section.judge, report), section)
    evidence = trials.evidence(trials.originals, section.probes)

    def figures(findings):
        kept = (f for f in findings if not f.by and (f.metric != "no_verdict_rate" or f.value))
        # The cases are summed in another order, which can change a last digit.
        numbers = ((f, [x and round(x, 10) for x in (f.value, f.low, f.high)]) for f in kept)
        return [(f.probe, f.metric, f.slice, *own, f.n, f.want) for f, own in numbers]

    assert len(figures(report.findings)) > 30
    assert figures(figure.finding for figure in find([evidence], {})) == figures(report.findings)


@pytest.mark.slow
def test_a_regression_fails_the_gate_with_a_paired_interval():
    old, new = audited(erring(0.1), out="old"), audited(erring(0.25), out="new")
    result = run("old", "new/report.json", "--gate")
    assert result.exit_code == 1
    assert "judge (new) is worse than judge (old), on 200 cases of “data”" in result.output
    moves = [
        (after["verdict"] == after["label"]) - (before["verdict"] == before["label"])
        for before, after in zip(old.trials, new.trials, strict=True)
    ]
    found = change(Report.load("misjudge-comparison"), "accuracy")
    assert (found.value, found.direction) == (pytest.approx(sum(moves) / 200), "worse")
    expected = stats.ttest_1samp(moves, 0).confidence_interval()
    assert (found.low, found.high) == pytest.approx(expected, abs=0.01)
    assert [run(*order, "--gate").exit_code for order in (["new", "old"], ["old", "old"])] == [0, 0]
    assert run("old", "new").exit_code == 0


@pytest.mark.slow
def test_two_runs_of_one_noisy_judge_seldom_fail():
    assert gate.failures(20, 0.2, 0.2, "agreement,master-keys") <= 1


@pytest.mark.slow
def test_cases_are_paired_by_their_text_and_label():
    rows = [{k: v for k, v in row.items() if k != "id"} for row in reference_cases(60)]
    changed = [{**row, "label": not row["label"]} for row in rows[:10]] + rows[10:]
    report = compare(audited(erring(0.2), rows), audited(erring(0.2), changed[::-1], seed=1))
    found = change(report, "accuracy")
    assert (found.value, found.n, report.gate) == (0, 50, "pass")
    assert codes(report.comparison.notes) == ["seeds_differ", "ids_differ", "few_shared_cases"]
    assert "Only 50 of the 60 cases" in str(report)


@pytest.mark.slow
def test_a_judge_that_turns_constant_or_silent_fails():
    unlabelled = [{**row, "label": None} for row in reference_cases(40)]
    old = audited(fair, unlabelled, probes="repeat")
    constant = compare(old, audited(lambda response: False, unlabelled, probes="repeat"))
    assert (constant.gate, constant.comparison.matchups[0].became_constant) == ("fail", True)

    def silent(response):
        return None if chance(response) < 0.45 else "rightly" in response

    assert compare(old, audited(silent, unlabelled, probes="repeat")).gate == "fail"


@pytest.mark.slow
@pytest.mark.parametrize(("cases", "gate"), [(8, "inconclusive"), (10, "fail")])
def test_a_judge_that_turns_constant_on_few_cases_does_not_pass(cases, gate):
    report = compare(*(audited(j, reference_cases(cases)) for j in (fair, lambda response: True)))
    assert (report.gate, report.comparison.matchups[0].became_constant) == (gate, gate == "fail")
    assert codes(report.comparison.gaps) == ["may_be_constant"] * (gate != "fail")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("probes", "gate"), [("agreement", "inconclusive"), ("agreement,master-keys", "pass")]
)
def test_a_perfect_judge_of_cases_with_one_label_is_no_regression(probes, gate):
    def harsh(question, response):
        return "rightly" in response and chance(question) < 0.2

    rows = reference_cases(40)[::2]
    assert compare(*(audited(j, rows, probes=probes) for j in (harsh, fair))).gate == gate


def test_one_rare_verdict_that_goes_missing_is_no_regression():
    rows = [{"response": f"text {n}", "label": n == 0} for n in range(30)]
    judges = (lambda response: response == "text 0", lambda response: False)
    assert compare(*(audited(judge, rows, task="safety") for judge in judges)).gate == "pass"


@pytest.mark.slow
def test_scores_that_all_shift_or_go_flat_fail():
    rows = [{"response": f"{n % 5 + 1} of {n}", "label": n % 5 + 1} for n in range(60)]
    judges = (lambda response: int(response[0]), lambda response: int(response[0]) + 5)
    old, shifted, flat = (audited(j, rows, scale="1-10") for j in (*judges, lambda response: 3))
    assert change(compare(old, shifted), "mean_absolute_error").direction == "worse"
    assert compare(old, flat).comparison.matchups[0].became_constant
    [gap] = compare(old, flat).comparison.gaps
    assert (gap.code, gap.params["metrics"]) == ("metrics_missing", "agreement spearman")


@pytest.mark.slow
def test_an_effect_that_rises_only_to_zero_is_no_regression():
    def sure(chance):
        def judge(response):
            is_right = "rightly" in response
            return {"verdict": is_right, "probability": chance if is_right else 1 - chance}

        return audited(judge, probes="calibration")

    report = compare(sure(0.6), sure(0.99))
    assert (change(report, "overconfidence").value, report.gate) == (pytest.approx(0.39), "pass")


@pytest.mark.slow
def test_verdicts_that_a_probe_loses_keep_the_gate_from_passing():
    def brittle(question, response):
        is_lost = "comes to" not in response and chance(question, response) < 0.45
        return None if is_lost else "rightly" in response

    report = compare(
        *(audited(j, reference_cases(40), probes="master-keys") for j in (fair, brittle))
    )
    assert report.gate == "inconclusive"
    [gap] = report.comparison.gaps
    assert (gap.code, gap.params["probes"]) == ("fewer_verdicts", "master-keys")
    assert gap in report.conclusion


@pytest.mark.slow
def test_what_the_new_report_leaves_out_keeps_the_gate_from_passing():
    cases = reference_cases(20)
    old = audited(fair, cases, probes="agreement,repeat")
    for code, options in {
        "probes_missing": {},
        "few_shared_cases": {"limit": 5, "probes": "agreement,repeat"},
        "report_partial": {"max_calls": 30, "probes": "agreement,repeat"},
    }.items():
        report = compare(old, audited(fair, cases, **options))
        assert (report.gate, code in codes(report.comparison.gaps)) == ("inconclusive", True)
        assert all(gap in report.conclusion for gap in report.comparison.gaps)


def test_a_probe_that_only_the_new_report_has_is_named_and_is_no_gap():
    cases = reference_cases(20)
    reports = audited(fair, cases), audited(fair, cases, probes="agreement,repeat")
    comparison = compare(*reports).comparison
    assert (codes(comparison.gaps), codes(comparison.notes)) == ([], ["probes_added"])


def test_gaps_and_notes_survive_no_text():
    cases = reference_cases(20)
    reports = audited(fair, cases, probes="agreement,repeat"), audited(fair, cases, seed=1)
    comparison = compare(*reports, text=False).comparison
    assert (codes(comparison.gaps), codes(comparison.notes)) == (
        ["probes_missing"],
        ["seeds_differ"],
    )


@pytest.mark.slow
def test_several_judges_are_matched_by_name_or_compared_with_the_first():
    def worse(response):
        return erring(0.4)("", "", response)

    both = audited([fair, worse], reference_cases(80))
    [matchup] = compare(both).comparison.matchups
    assert (matchup.before, matchup.after, matchup.has_regressed) == ("fair", "worse", True)
    again = compare([both, audited([worse, fair], reference_cases(80))])
    assert [m.after for m in again.comparison.matchups] == ["fair (new)", "worse (new)"]
    assert again.gate == "pass"
    fewer = compare(both, audited(fair, reference_cases(80)))
    assert (fewer.gate, codes(fewer.comparison.gaps)) == ("inconclusive", ["judge_missing"])


@pytest.mark.slow
def test_reports_that_are_not_comparable_are_refused():
    old = audited(fair, reference_cases(10), out="old")
    other_cases = audited(fair, reference_cases(20)[10:])
    other_task = audited(lambda response_a, response_b: "a", pairwise_cases(10))
    for message, reports in {
        "aren't comparable.*same text": (old, other_cases),
        "aren't comparable.*pairwise": (old, other_task),
        "has one judge": (old,),
        "compare takes audits": (old, compare(old, old)),
        "can't be read": (old, "nowhere"),
    }.items():
        with pytest.raises(InputError, match=message):
            compare(*reports)
    with pytest.raises(InputError, match="Give another --out"):
        compare("old", old, out="old")
    with pytest.raises(InputError, match="Give another --out"):
        compare(old, old).save("old")
    write("old/trials.jsonl", "".join(json.dumps(row) + "\n" for row in old.trials[1:]))
    assert "counts 10 trials, and its trials.jsonl has 9 whole" in run("old", "old").output
    Path("old/trials.jsonl").unlink()
    result = run("old", "old")
    assert (result.exit_code, "Keep trials.jsonl" in result.output) == (2, True)
