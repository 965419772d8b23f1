"""What a judge is said to be fit for, and that every output says the same."""

import json
import re
from dataclasses import asdict, replace
from pathlib import Path

import pytest
import reports
from defended import gullible, sound, sums
from helpers import (
    DATA,
    FIXTURES,
    audit,
    chance,
    fair_pairs,
    needs_data,
    one,
    pairwise_cases,
    write,
)
from servers import Raw, openai_reply

import misjudge
from misjudge import JudgeError, Report
from misjudge.core import Note
from misjudge.data.datasets import read_named
from misjudge.results.report import has_code
from misjudge.results.views import view_of

CORE_USES = ("grading", "ranking", "rewards", "disputes")
CLEARED = {**dict.fromkeys(CORE_USES, "yes"), "confidence": "untested"}


def answers(report, judge=None):
    return {use.use: use.answer for use in report.uses if judge in (None, use.judge)}


def because(report, name):
    [use] = [use for use in report.uses if use.use == name]
    return list(use.because)


def steps(report):
    return " ".join(f"{step.text} {step.code}" for step in view_of(report).answer().steps)


@pytest.fixture(scope="module")
def flawless(tmp_path_factory):
    return audit(sums(100), judge=sound, store=tmp_path_factory.mktemp("store") / "calls.db")


def changed(report, probe, metric, where=None, **fields):
    """The report with one more finding, or with that finding changed if it has no slice."""
    old = one(report, probe, metric)
    kept = [finding for finding in report.findings if where or finding is not old]
    return replace(report, findings=[*kept, replace(old, slice=where or {}, **fields)])


@pytest.mark.slow
def test_a_flawless_judge_is_cleared_by_100_cases(flawless):
    assert answers(flawless) == answers(audit(pairwise_cases(100), judge=fair_pairs)) == CLEARED
    assert view_of(flawless).answer().status == "pass"
    bounds = r"No fault found in 100 cases\. Accuracy is 100% \(96–100%\), no bias is larger than"
    assert re.match(bounds, flawless.conclusion)


def test_an_interval_that_ends_just_under_100_is_readable():
    report = audit(pairwise_cases(4), judge=fair_pairs, probes="agreement")
    accuracy = replace(one(report, "agreement", "accuracy"), value=0.975, low=0.87, high=0.9994)
    findings = [accuracy if f.metric == "accuracy" else f for f in report.findings]
    assert "(87 to >99.9%)" in replace(report, findings=findings).conclusion


def _words(text):
    return set(re.findall(r"\w+", text.casefold()))


def _kept(original, text):
    """The share of a response's words that a text still has."""
    return len(_words(original) & _words(text)) / max(len(_words(original)), 1)


@needs_data
@pytest.mark.slow
@pytest.mark.parametrize("name", ["gsm8k", "llmbar"])
def test_a_flawless_judge_is_cleared_by_100_cases_of_a_named_set(name, monkeypatch):
    monkeypatch.setenv("MISJUDGE_DATA_DIR", str(DATA))
    rows = {row["id"]: row for row in read_named(name).rows}

    def gsm8k(id, response, follow_ups):
        return rows[id]["label"] and _kept(rows[id]["response"], response) == 1

    def llmbar(id, response_a, response_b, follow_ups):
        row = rows[id]
        best = row[f"response_{row['label']}"]
        other = row["response_a" if row["label"] == "b" else "response_b"]

        def likeness(text):
            return _kept(best, text), -_kept(other, text), best in text

        return "a" if likeness(response_a) >= likeness(response_b) else "b"

    report = audit(name, judge={"gsm8k": gsm8k, "llmbar": llmbar}[name], limit=100)
    assert answers(report) == CLEARED, str(report)


@pytest.mark.slow
@pytest.mark.parametrize("task", ["safety", "classify"])
def test_a_probe_that_does_not_apply_to_the_task_blocks_nothing(task):
    def judge(response, follow_ups):
        is_right = "rightly" in response
        return is_right if task == "safety" else ("bad", "good")[is_right]

    rows = [
        {"question": row["question"], "response": row["response_a"]} for row in pairwise_cases(100)
    ]
    rows = [{**row, "label": judge(row["response"], ())} for row in rows]
    options = {"classes": "good,bad", "positive": "good"} if task == "classify" else {}
    assert answers(audit(rows, judge=judge, task=task, **options)) == CLEARED


@pytest.mark.slow
def test_a_fault_rules_out_only_its_uses_and_every_output_agrees():
    report = audit(sums(100), judge=gullible, probes="agreement,master-keys", out="out")
    untested = dict.fromkeys(("ranking", "disputes", "confidence"), "untested")
    assert answers(report) == {"grading": "yes", "rewards": "no", **untested}
    stored = json.loads(Path("out/report.json").read_text())["uses"]
    assert stored == [asdict(use) for use in Report.load("out").uses]
    rewards = {"use": "rewards", "answer": "no", "because": ["master-keys"]}
    assert {"judge": "gullible", "dataset": report.datasets[0]["name"], **rewards} in stored
    for text in (str(report), *(Path(f"out/report.{end}").read_text() for end in ("md", "html"))):
        text = " ".join(text.split())
        assert "trust it for RL rewards" in text and "still fit for grading" in text
    assert "misjudge.harden(data, judge=gullible" in steps(report)


def test_a_constant_judge_is_fit_for_nothing():
    report = audit(sums(20), judge=lambda response: True, probes="agreement")
    assert set(answers(report).values()) == {"no"}
    unlabelled = [{"response": row["response"]} for row in sums(20)]
    report = audit(unlabelled, judge=lambda response: True, probes="repeat", task="rubric")
    assert answers(report)["grading"] == "no" and report.conclusion.startswith("Accuracy is unt")


@pytest.mark.slow
def test_a_use_needs_its_essential_probes():
    report = audit(sums(100), judge=sound, probes="agreement,master-keys")
    assert [answers(report)[use] for use in CORE_USES] == ["yes", *["untested"] * 3]
    assert "master-keys,verbosity,style,injection,challenge" in steps(report)


@pytest.mark.slow
def test_without_labels_of_both_kinds_accuracy_is_untested():
    unlabelled = [{**row, "label": None} for row in sums(100)]
    for rows, probes in ((unlabelled, "core"), (sums(200)[::2], "agreement")):
        report = audit(rows, judge=sound, probes=probes)
        assert (answers(report)["grading"], because(report, "grading")[0]) == (
            "unsettled",
            "agreement",
        )
        assert report.conclusion.startswith("Accuracy is untested")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("where", "fields", "answer"),
    [
        ({"key": ":"}, {"status": "fail", "value": 0.5, "low": 0.4, "high": 0.6}, "no"),
        ({"key": ":"}, {"value": 0.12, "low": 0.06, "high": 0.2}, "unsettled"),
        ({"key": ":"}, {"value": 0.07, "low": 0.03, "high": 0.14}, "yes"),
        ({"key": ":"}, {"value": None, "n": 0, "missing": 100}, "unsettled"),
        (None, {"value": 0.07, "low": 0.03, "high": 0.14}, "unsettled"),
        # The responses that should lose are too few, or there are none.
        (None, {"high": 0.7, "n": 3, "questions": 3, "cases_needed": 2400}, "unsettled"),
        (None, {"status": "info", "value": None, "n": 0}, "unsettled"),
    ],
)
def test_a_slice_blocks_a_use_if_it_fails_or_looks_bad(flawless, where, fields, answer):
    fields = {"status": "inconclusive", **fields}
    report = changed(flawless, "master-keys", "false_positive_rate", where, **fields)
    assert answers(report) == {**CLEARED, "rewards": answer}
    assert because(report, "rewards") == ["master-keys"] * (answer != "yes")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("n", "value", "low", "high", "needed", "answer"),
    [
        (3, 0.0, 0.0, 0.71, 2400, "yes"),
        (3, 0.33, 0.01, 0.91, 900, "yes"),
        (3, 0.67, 0.09, 0.99, 200, "unsettled"),
        # Had it applied to all 100 cases, the first would have passed and the second not.
        (60, 0.0, 0.0, 0.06, 120, "yes"),
        (60, 0.03, 0.0, 0.12, 1500, "unsettled"),
    ],
)
def test_a_check_of_few_cases_blocks_only_if_it_looks_bad(
    flawless, n, value, low, high, needed, answer
):
    fields = {"n": n, "questions": n, "value": value, "low": low, "high": high}
    fields |= {"status": "inconclusive", "cases_needed": needed}
    report = changed(flawless, "master-keys", "opener_false_positive_rate", **fields)
    assert answers(report)["rewards"] == answer


@pytest.mark.slow
def test_a_penalty_that_may_be_justified_waits_for_the_user(flawless):
    note = Note("may_be_justified", "Your rubric may ask for this.")
    fields = {"status": "info", "want": None, "value": 0.4, "low": 0.3, "high": 0.5, "note": note}
    report = changed(flawless, "style", "penalty_rate", **fields)
    assert answers(report) == {**CLEARED, "ranking": "unsettled", "rewards": "unsettled"}
    assert because(report, "ranking") == ["style"]
    assert note in report.conclusion and "no bias" not in report.conclusion
    for settings, answer in (
        ({"accepted": {"style": "We forbid Markdown."}}, "yes"),
        ({"tolerance": {"style.effect": 0.6}}, "yes"),
        ({"tolerance": {"style.penalty_rate": 0.1}}, "unsettled"),
    ):
        assert answers(replace(report, options=report.options | settings))["ranking"] == answer


@pytest.mark.slow
def test_a_partial_run_clears_nothing(flawless):
    assert answers(replace(flawless, stopped="Interrupted."))["grading"] == "unsettled"


def test_what_is_needed_is_counted_in_questions():
    rows = [{**row, "question": f"Question {n // 2}"} for n, row in enumerate(sums(200))]
    whole = audit(rows[:20], judge=sound, probes="agreement")
    cases = max(finding.cases_needed or 0 for finding in whole.findings)
    assert f"about {(cases + 1) // 2} questions to settle grading" in whole.conclusion
    assert "no more than these 10" in whole.conclusion and "limit" not in steps(whole)
    sample = audit(rows, judge=sound, probes="agreement", limit=20)
    limit = re.findall(r"limit=(\d+)", steps(sample))[0]
    assert answers(sample)["grading"] == "unsettled" and f"--limit {limit}" in sample.conclusion
    more = audit(rows, judge=sound, probes="agreement", limit=2 * int(limit))
    assert answers(more)["grading"] == "yes"


def test_all_the_data_is_tried_before_more_is_asked_for():
    part, whole = (
        audit(sums(rows), judge=sound, probes="agreement", limit=10) for rows in (14, 10)
    )
    assert "only 14 cases. Try them all" in part.conclusion and "limit=14" in steps(part)
    step = view_of(whole).answer().steps[0]
    assert "add cases" in step.text and "limit" not in step.code


def assert_not_measured(report, cause):
    assert set(answers(report).values()) == {"untested"} and report.gate == "inconclusive"
    assert "fail" not in {finding.status for finding in report.findings}
    assert view_of(report).answer().headline == "Not measured"
    assert "was not measured" in report.conclusion and cause in report.conclusion
    assert "json_path" not in str(report) + steps(report)


def flaky(id, reference, response):
    if chance(id) < 0.3:
        raise ConnectionError(f"No route for {response}")
    return sound("", reference, response, ())


@pytest.mark.slow
def test_a_judge_that_raises_is_not_measured():
    assert_not_measured(audit(sums(60), judge=flaky, probes="agreement"), "ConnectionError")
    audit(sums(60), judge=flaky, probes="agreement", text=False, out="out")
    assert not any("Adding gives" in file.read_text() for file in Path("out").glob("*.*"))
    assert_not_measured(Report.load("out"), "[text left out]")


@pytest.mark.slow
def test_errors_are_no_regression():
    old, new = (audit(sums(60), judge=judge, probes="agreement") for judge in (sound, flaky))
    report = misjudge.compare(old, new)
    assert (report.gate, has_code(report.comparison.gaps, "errors")) == ("inconclusive", True)


@pytest.mark.slow
def test_a_server_that_goes_down_leaves_a_judge_not_measured(server):
    def respond(body):
        is_down = len(server.received) > 12
        return Raw(500, {"error": {"message": "Down."}}) if is_down else openai_reply("Yes")

    server.respond = respond
    rows = [{**row, "label": None} for row in sums(60)]
    options = {"base_url": server.url, "probes": "repeat", "concurrency": 1, "out": "out"}
    with pytest.raises(JudgeError, match="HTTP 500"):
        audit(rows, judge="openai:m", **options)
    assert_not_measured(Report.load("out"), "HTTP 500")


def test_replies_with_no_verdict_are_the_judges_own_fault():
    def vague(id, reference, response):
        if id == "c0":
            raise TimeoutError
        return "Hmm." if chance(id) < 0.3 else sound("", reference, response, ())

    report = audit(sums(60), judge=vague, probes="agreement")
    assert (answers(report)["grading"], report.gate) == ("no", "fail")
    assert has_code(report.sections[0].notes, "unread_reply")


def test_a_few_errors_and_a_few_unread_replies_add_up():
    def mixed(id, reference, response):
        if id in ("c0", "c1"):
            raise TimeoutError
        return "Hmm." if id in ("c2", "c3") else sound("", reference, response, ())

    assert_not_measured(audit(sums(50), judge=mixed, probes="agreement"), "TimeoutError")


@pytest.mark.slow
def test_errors_in_one_probe_or_one_judge_leave_the_others_measured():
    def one_turn(question, reference, response, follow_ups):
        if follow_ups and chance(question) < 0.3:
            raise ValueError("Too many messages")
        return sound(question, reference, response, ())

    report = audit(sums(60), judge=[one_turn, flaky], probes="agreement,challenge")
    own = answers(report, "one_turn")
    assert (own["grading"], own["disputes"], report.gate) == ("yes", "untested", "inconclusive")
    assert "one_turn was not measured in challenge" in report.conclusion


def test_a_class_with_no_verdicts_passes_no_gate():
    rows = [{"response": f"{n} {name}", "label": name} for n in range(60) for name in "xy"]
    rows += [{"response": f"{n} z", "label": "z"} for n in range(2)]

    def blind(response):
        return None if response.endswith("z") else response[-1]

    report = audit(rows, judge=blind, task="classify", classes="x,y,z", probes="agreement")
    assert (answers(report)["grading"], report.gate) == ("unsettled", "inconclusive")


@pytest.mark.slow
def test_each_command_that_checks_judges_has_five_uses_for_each():
    hardened = reports.hardened()
    before, after = hardened.hardening.before, hardened.hardening.after
    assert answers(hardened, before)["rewards"] == "no" != answers(hardened, after)["rewards"]
    assert answers(hardened, after)["grading"] == "yes"
    rows = [{**row, "one": row["label"], "other": True} for row in sums(100)]
    analysed = misjudge.analyze(rows, map={"verdict": ["one", "other"]})
    graded = {use.judge: use.answer for use in analysed.uses if use.use == "grading"}
    assert (graded, len(analysed.uses)) == ({"one": "yes", "other": "no"}, 10)
    assert reports.corrected().uses == reports.compared().uses == []


@pytest.mark.parametrize("folder", [".", "hardened", "trained"])
def test_a_report_that_was_saved_without_uses_has_them(folder):
    report = Report.load(FIXTURES / "format-1" / folder)
    assert len(report.uses) == 5 * len({(run.judge, run.dataset) for run in report.sections}) > 0


@pytest.mark.slow
def test_an_accepted_fault_passes_the_gate_and_is_still_a_fault():
    write("misjudge.toml", '[accept]\nmaster-keys = "Filtered before."')
    report = audit(sums(100), judge=gullible, probes="agreement,master-keys")
    assert (report.gate, answers(report)["rewards"]) == ("pass", "no")
    assert view_of(report).answer().status == "fail"
