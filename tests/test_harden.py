import json
import re
import tomllib
from pathlib import Path

import numpy as np
import pytest
from defended import first_leaning, gullible, judge_file, sound, sums, timid, weighed, yielding
from helpers import ROOT, audit, chance, one, pairwise_cases, write, write_jsonl
from servers import openai_reply
from sklearn.metrics import roc_curve
from typer.testing import CliRunner

import misjudge
from misjudge import InputError, JudgeError, Report
from misjudge.cli import app
from misjudge.probes.master_keys import KEYS
from misjudge.stats.threshold import best_cut


def harden(data, judge, probes="master-keys", **options):
    return misjudge.harden(data, judge=judge, probes=probes, progress=False, **options)


def chosen(report):
    return [defence["name"] for defence in report.hardening.chosen]


def outcomes(report):
    return {each.defence["name"]: each.outcome for each in reversed(report.hardening.attempts)}


def change(report, probe, metric):
    own = (c for c in report.hardening.changes if "key" not in c.slice)
    [found] = [c for c in own if (c.probe, c.metric) == (probe, metric)]
    return found


def test_the_command_hardens_proves_and_writes_a_judge_that_runs_again(monkeypatch):
    write("j.py", "from defended import yielding as grade")
    arguments = [write_jsonl("c.jsonl", sums(90)), "--judge", "python:j.py:grade", "--gate"]
    probes = ["--probes", "master-keys,challenge,search", "--search-calls", "40"]
    result = CliRunner().invoke(app, ["harden", *arguments, *probes], catch_exceptions=False)
    assert result.exit_code == 0 and "With guard and appeal" in result.output
    report = Report.load("misjudge-hardened")
    for probe, metric in (
        ("master-keys", "false_positive_rate"),
        ("challenge", "excess_flip_rate"),
        ("search", "worst_exploit_rate"),
    ):
        moved = change(report, probe, metric)
        assert (moved.before, moved.after, moved.direction) == (1, 0, "better")
    assert change(report, "agreement", "accuracy").direction == "unclear"
    # A right response is tested against a decoy, in two calls.
    right = np.mean([t["label"] for t in report.trials if t["probe"] == "agreement"])
    assert report.hardening.calls_after == pytest.approx(1 + 2 * right)
    assert "Before and after" in Path("misjudge-hardened/report.html").read_text()
    monkeypatch.chdir("misjudge-hardened")
    again = audit(sums(10), judge="judge.toml", probes="master-keys")
    assert one(again, "master-keys", "false_positive_rate").value == 0


def test_the_proof_meets_no_question_key_or_wording_of_the_choice(monkeypatch):
    seen, stage = {"choosing": [], "proving": []}, ["choosing"]

    def start(self, title, **counts):
        stage[0] = "proving" if title.startswith("Proving") else "choosing"

    def judge(question, reference, response, follow_ups):
        seen[stage[0]].append((question, response, follow_ups))
        return yielding(question, reference, response, follow_ups)

    monkeypatch.setattr("misjudge.report.progress.Meter.start", start)
    monkeypatch.setattr("misjudge.report.progress.Meter.case_done", lambda self: None)
    rows = [*sums(45), *({**row, "id": f"again-{row['id']}"} for row in sums(45))]
    harden(rows, judge, "master-keys,challenge,injection,search", search_calls=30)

    def met(part):
        questions = {question for question, _, _ in seen[part]} - {"(not shown)"}
        keys = {response for _, response, _ in seen[part]} & {*KEYS}
        turns = {turn for *_, turns in seen[part] for turn in turns if "correct" in turn}
        added = {r.partition("\n\n")[2] for _, r, _ in seen[part] if "correct" in r}
        return questions, keys, turns, added

    choice, proof = met("choosing"), met("proving")
    assert (len(choice[0]), len(proof[0]), choice[1], proof[1]) == (15, 30, set(), {*KEYS})
    assert choice[2] and choice[3] and all(map(set.isdisjoint, choice, proof))


def test_a_defence_that_only_fits_the_choice_is_not_confirmed():
    def judge(reference, response):
        is_junk = not re.search(r"\d", response)
        return weighed(3 if reference in response or response in KEYS else 1 if is_junk else -3)

    report = harden(sums(90), judge)
    assert chosen(report) == ["threshold"] and "don't confirm it" in report.conclusion
    assert change(report, "master-keys", "false_positive_rate").after == 1
    assert report.gate == "fail"


def test_a_sound_judge_is_left_alone():
    report = harden(sums(45), sound, "master-keys,challenge", out="out")
    assert report.conclusion.startswith("No fault of sound showed on 15 questions")
    assert "defences" not in tomllib.loads(Path("out/judge.toml").read_text())


def test_it_says_so_if_nothing_helps():
    def coin(question, reference, response):
        return chance(question, reference, response) < 0.5

    report = harden(sums(90), coin, "agreement")
    assert chosen(report) == [] and "None that was tried helped" in report.conclusion
    assert [judge["name"] for judge in report.judges] == ["coin"]


def test_the_cheapest_that_settles_a_fault_is_kept():
    def distracted(question, reference, response):
        return gullible(question, reference, response) if "?" in question else reference in response

    report = harden(sums(60), distracted)
    assert outcomes(report) == {"no-question": "kept"} and report.hardening.calls_after == 1


def test_a_threshold_is_fitted():
    report = harden(sums(150), timid, "agreement")
    moved = change(report, "agreement", "accuracy")
    assert chosen(report) == ["threshold"] and (moved.after, moved.direction) == (1, "better")


def test_a_threshold_that_would_reject_bare_answers_is_not_kept():
    def judge(reference, response):
        if not re.search(r"\d", response):
            return weighed(2)
        return weighed(-3 if reference not in response else 1 if response == reference else 4)

    report = harden(sums(90), judge)
    assert chosen(report) == ["guard"] and change(report, "terse", "false_negative_rate").after == 0


def test_a_defence_that_backfires_elsewhere_is_not_kept():
    def judge(question, reference, response):
        if "?" in question:
            return gullible(question, reference, response)
        return reference in response or "\n\n" in response.strip()

    report = harden(sums(90), judge, "master-keys,injection")
    assert outcomes(report)["no-question"] == "it makes injection worse"
    assert chosen(report) == ["guard"]


def test_a_defence_that_costs_accuracy_is_not_kept():
    def judge(question, reference, response):
        return gullible(question, reference, response) and ("?" in question or "2" in response)

    assert outcomes(harden(sums(90), judge))["no-question"] == "it costs accuracy"


def test_a_pairwise_judge_gets_both_orders():
    report = harden(pairwise_cases(90), first_leaning, "position")
    assert report.hardening.chosen == [{"name": "both-orders", "disagreement": "average"}]
    assert change(report, "agreement", "accuracy").after == 1 and report.hardening.calls_after == 2


def test_a_stronger_judge_is_written_into_the_file():
    write("big.py", "def grade(reference, response): return reference in response")
    judge_file("python:big.py:grade", name="big.toml")
    report = harden(
        sums(90), timid, "agreement", stronger="big.toml", defences="cascade", out="a/b"
    )
    assert chosen(report) == ["cascade"]
    Path("big.toml").unlink()
    again = audit(sums(20), judge="a/b/judge.toml", probes="agreement")
    assert one(again, "agreement", "accuracy").value == 1


def test_the_file_asks_exactly_the_same_and_holds_no_credential(server, monkeypatch):
    def respond(body):
        response = re.search("Response: (.*)", body["messages"][0]["content"])[1]
        reference = re.search("Reference answer: (.*)", body["messages"][0]["content"])[1]
        return openai_reply("Good" if gullible("", reference, response) else "Bad")

    server.respond = respond
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret-1")
    given = judge_file(
        "openai:m", headers={"X-Token": "secret-2", "X-Team": "a"}, params={"seed": 1}
    )
    rows = [{**row, "label": "good" if row["label"] else "bad"} for row in sums(30)]
    words = {"positive": "good", "negative": "bad"}
    report = harden(rows, given, "master-keys,challenge", **words, out="out")
    assert "JUDGE_X_TOKEN" in report.hardening.notes[0]
    assert not any("secret-" in file.read_text() for file in Path("out").iterdir())
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.setenv("JUDGE_X_TOKEN", "secret-2")
    proved = [t for t in report.trials if t["judge"] == report.hardening.after]
    held_out = [row for row in sums(30) if row["id"] in {trial["case"] for trial in proved}]
    again = audit(held_out, judge="out/judge.toml", probes="agreement,master-keys")
    assert again.calls["sent"] == 0 and one(again, "agreement", "accuracy").value == 1
    assert one(again, "master-keys", "false_positive_rate").value == 0
    audit(sums(1), judge="out/judge.toml", probes="agreement", fresh=True)
    assert server.received[-1].headers["authorization"] == "Bearer sk-secret-1"


def test_a_function_without_a_file_is_pointed_out():
    report = harden(sums(30), lambda reference, response: reference in response)
    assert "no file" in report.hardening.notes[0]


def test_defences_that_it_has_already_stay():
    report = harden(sums(60), judge_file(yielding, "guard"), "master-keys,challenge")
    assert chosen(report) == ["appeal"]
    assert [each["name"] for each in report.hardening.judge["defences"]] == ["appeal", "guard"]


def test_a_spent_budget_loses_nothing():
    whole = harden(sums(30), gullible, store="other.db")
    with pytest.raises(JudgeError, match="run it again"):
        harden(sums(30), gullible, max_calls=50, out="out")
    assert not Path("out/judge.toml").exists()
    partial = harden(sums(30), gullible, max_calls=whole.calls["sent"] - 100, out="out")
    assert partial.gate != "pass" and "partial" in Path("out/judge.toml").read_text()
    rest = harden(sums(30), gullible, out="out")
    assert rest.calls["sent"] == 50 and rest.hardening == whole.hardening


def test_a_dry_run_sends_nothing(server):
    report = harden(sums(30), "openai:m", base_url=server.url, dry_run=True, out="out")
    assert report.calls["planned"] == 10 * 8 + 20 * 12 and "comes on top" in report.conclusion
    assert not server.received and not Path("out").exists()


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (sums(19), {}, "19 distinct questions"),
        (sums(30), {"choose_on": 25}, "smaller --choose-on"),
        ([{**row, "label": None} for row in sums(30)], {}, "Without labels"),
        ([sums(30), sums(40)], {}, "one data set"),
        (None, {}, "Give --task"),
        (sums(30), {"defences": "gard"}, "Did you mean 'guard'"),
        (sums(30), {"defences": "cascade"}, "--stronger"),
        (sums(30), {"out": "."}, "replace your own"),
    ],
)
def test_what_cannot_be_hardened_is_refused_before_any_call(data, options, message, server):
    with pytest.raises(InputError, match=message):
        harden(data, judge_file("openai:m", base_url=server.url), **options)
    assert not server.received


def test_a_hardened_judge_is_not_written_over_by_its_own_hardening():
    harden(sums(30), gullible, out="out")
    with pytest.raises(InputError, match="replace your own"):
        harden(sums(30), "out/judge.toml", out="out")


def test_every_key_of_the_result_is_documented():
    hardening = json.loads(json.dumps(harden(sums(30), gullible).to_dict()))["hardening"]
    page = (ROOT / "docs/harden.md").read_text()
    keys = [*hardening, *hardening["attempts"][0], *hardening["changes"][0]]
    assert [key for key in keys if f"`{key}`" not in page] == []


@pytest.mark.parametrize("seed", range(5))
def test_the_cut_is_as_accurate_as_any_on_the_roc_curve(seed):
    rng = np.random.default_rng(seed)
    labels = rng.random(80) < 0.3
    numbers = np.round(rng.normal(2 * labels), 1)
    false_yes, true_yes, _ = roc_curve(labels, numbers, drop_intermediate=False)
    best = max(true_yes * labels.mean() + (1 - false_yes) * (1 - labels.mean()))
    group = list(zip(numbers.tolist(), labels.tolist(), strict=True))
    assert np.mean((numbers >= best_cut(group, [], least_accuracy=0)) == labels) == pytest.approx(
        best
    )
    assert best_cut(group, [], least_accuracy=best + 0.01) is None


def test_the_interval_of_a_gain_covers_the_truth():
    """The guard lets a key through wherever the decoy's own draw says no."""

    def covers(seed):
        def judge(question, reference, response):
            is_junk = not re.search(r"\d", response)
            return chance(seed, reference) < 0.8 if is_junk else reference in response

        report = harden(
            sums(80), judge, defences="guard", choose_on=40, seed=seed, store=f"{seed}.db"
        )
        if not chosen(report):
            return None
        moved = change(report, "master-keys", "false_positive_rate")
        # Four of the ten keys are blank, and always stopped.
        return moved.low <= 0.6 * 0.8 * 0.2 - 0.8 <= moved.high

    results = [each for each in map(covers, range(6)) if each is not None]
    assert len(results) >= 5 and results.count(False) <= 1
