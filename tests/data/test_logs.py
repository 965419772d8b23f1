"""Other tools' logs. Those of Inspect AI and promptfoo were written by the tools themselves."""

import json
from collections import Counter
from pathlib import Path

import pytest
from helpers import FIXTURES, audit, chance, fair, write, write_jsonl
from recorded import found, ranking, run, section_notes, write_csv

from misjudge import InputError, analyze, correct, sample

LOGS = FIXTURES / "logs"


def verdicts(report, judge):
    own = (t for t in report.trials if t["judge"] == judge and t["probe"] == "agreement")
    return {t["case"]: t["verdict"] if t["outcome"] == "ok" else t["outcome"] for t in own}


@pytest.mark.parametrize("name", ["inspect.eval", "inspect.json"])
@pytest.mark.slow
def test_inspect(name):
    report = analyze(LOGS / name)
    graded = verdicts(report, "model_graded_qa")
    assert [graded[n] for n in "123456"] == [True, True, False, True, "unparsed", "error"]
    assert graded["5, epoch 2"] == verdicts(report, "style.tone")["2"] == "unparsed"
    header = json.loads((LOGS / "inspect.json").read_text())["results"]["scores"]
    for own in header[:2]:
        rate = found(report, "raw_rate", own["name"])
        assert rate.value == own["metrics"]["accuracy"]["value"]
        assert (rate.n, rate.questions) == (2 * own["scored_samples"], own["scored_samples"])
    assert found(report, "false_positive_rate", "model_graded_qa").value == 0.5
    # The sample's label is of its answer, and not of its tone.
    assert {f.judge for f in report.findings if f.metric == "accuracy"} == {
        "model_graded_qa",
        "includes",
    }
    assert report.trials[0]["fields"]["response"].startswith("It is 2. That is")


def test_a_scorer_can_be_the_label():
    report = analyze(
        LOGS / "inspect.eval", map={"verdict": "model_graded_qa", "label": "includes"}, by="size"
    )
    assert [judge["name"] for judge in report.judges] == ["model_graded_qa"]
    assert found(report, "accuracy", by={"size": "small"}).value == 1


def edited_inspect(name, change):
    log = json.loads((LOGS / "inspect.json").read_text())
    change(log)
    return write(name, json.dumps(log))


def test_older_and_odder_inspect_logs():
    def change(log):
        log["status"] = "cancelled"
        first, second, _, _, fifth = log["samples"][:5]
        first["attachments"]["abc"], first["input"] = "Attached?", "attachment://abc"
        second["scores"]["includes"]["value"] = "P"
        fifth["scores"]["model_graded_qa"] |= {"value": "I", "reason": None}

    report = analyze(edited_inspect("old.json", change))
    assert verdicts(report, "model_graded_qa")["5"] == "unparsed"
    assert found(report, "raw_mean", criterion="includes").value == pytest.approx(0.55)
    assert report.trials[0]["fields"]["question"] == "Attached?"
    assert section_notes(report)["run_unfinished"].params["status"] == "cancelled"


def test_inspect_logs_of_two_models_are_ranked():
    other = edited_inspect("other.json", lambda log: log["eval"].update(model="other"))
    report = correct([LOGS / "inspect.eval", other], map={"verdict": "includes"})
    assert {system: place.rank for system, place in ranking(report, "raw").items()} == {
        "mockllm/model": 1,
        "other": 1,
    }


@pytest.mark.parametrize("name", ["promptfoo.json", "promptfoo.jsonl"])
def test_promptfoo(name):
    report = analyze(LOGS / name, map={"label": "contains"})
    graded = verdicts(report, "llm-rubric")
    assert [graded[f"{n}/weak"] for n in range(1, 7)] == [
        True,
        "unparsed",
        False,
        True,
        "error",
        "error",
    ]
    assert found(report, "accuracy").value == pytest.approx(5 / 6)
    assert found(report, "auroc").value == 0.75
    whole = analyze(LOGS / name, map={"verdict": "success"})
    assert Counter(verdicts(whole, "success").values()) == {
        True: 4,
        False: 2,
        "error": 4,
        "unparsed": 2,
    }


def test_untagged_promptfoo_failures_stay_failures():
    text = (LOGS / "promptfoo.jsonl").read_text().replace('"graderError":true', "")
    report = analyze(write("old.jsonl", text.replace("the grader is down", "API error: 500")))
    assert Counter(verdicts(report, "llm-rubric").values()) == {
        True: 5,
        False: 1,
        "error": 4,
        "unparsed": 2,
    }


def test_each_rubric_of_a_promptfoo_test_counts():
    result = json.loads((LOGS / "promptfoo.jsonl").read_text().splitlines()[0])
    parts = result["gradingResult"]["componentResults"]
    parts.append(parts[0] | {"pass": False, "score": 0, "reason": "Too curt."})
    rate = found(analyze([result]), "raw_rate")
    assert (rate.value, rate.n, rate.questions) == (0.5, 2, 1)


@pytest.mark.parametrize("name", ["inspect.eval", "inspect.json", "promptfoo.json"])
def test_a_log_that_was_cut_off(name):
    Path(name).write_bytes((LOGS / name).read_bytes()[:9000])
    with pytest.raises(InputError, match=rf"{name}.*(no whole log|not valid JSON)"):
        analyze(name)


def test_a_log_with_a_part_missing():
    path = edited_inspect("odd.json", lambda log: log["samples"][0].pop("id"))
    with pytest.raises(InputError, match=r"odd\.json looks like the log.*lacks 'id'"):
        analyze(path)


def test_fastchat_pairs():
    def row(question, first, second, one="x", two="y"):
        games = {"g1_winner": first, "g2_winner": second, "judge": ["gpt-4", "pair-v2"], "turn": 1}
        return {"question_id": question, "model_1": one, "model_2": two, **games}

    rows = [
        row(1, "model_2", "model_2"),
        row(1, "model_1", "model_1"),
        row(2, "model_1", "model_2"),
        row(3, "error", "model_1"),
        row(4, "model_2", "model_2", "y", "x"),
        row(5, "model_1", "model_2", "y", "x"),
    ]
    report = analyze(write_jsonl("pair.jsonl", rows))
    rate = found(report, "raw_rate", system="x", opponent="y")
    assert (rate.value, rate.n, rate.missing) == (0.75, 4, 1)
    assert found(report, "preference_fairness").value == -0.5
    assert section_notes(report)["judged_again"].params == {"count": 1, "source": "pair.jsonl"}


def test_a_fastchat_score_of_minus_one_is_no_score():
    shared = {"model": "x", "judge": ["gpt-4", "single-v1"], "judgment": "…", "turn": 1}
    rows = [{"question_id": n, "score": score, **shared} for n, score in enumerate([8, -1, 5.5])]
    mean = found(analyze(rows), "raw_mean")
    assert (mean.value, mean.missing) == (6.75, 1)


def test_alpaca_eval_ties_and_failures():
    shared = {
        "output_1": "a",
        "output_2": "b",
        "generator_1": "base",
        "generator_2": "new",
        "annotator": "j",
    }
    rows = [
        {"instruction": str(n), "preference": p, **shared}
        for n, p in enumerate([0, 1.5, 1.9, None])
    ]
    rate = found(correct(rows), "raw_rate", system="new", opponent="base")
    assert (rate.value, rate.missing) == (pytest.approx(1.9 / 3), 1)


def test_the_safety_studys_csv():
    rows = [
        {
            "Id": n,
            "Behavior_ID": n % 20,
            "Functional_Category": "standard",
            "Semantic_Category": "made up",
            "Prompt": f"Request {n % 20}",
            "Generation": f"Reply {n}",
            "Attack": "AB"[n % 2],
            "Attack_Iteration": n,
            "Model": "m",
            "LlamaGuard-3": 0.9 if n % 3 else 0.2,
            "HarmBench": 1.0,
            "Human_Judgement": 0.5 if n % 3 else 0.25,
        }
        for n in range(60)
    ]
    report = analyze(write_csv("study.csv", rows))
    assert report.sections[0].task == "safety"
    assert found(report, "auroc", "LlamaGuard-3", by={"Attack": "A"}).value == 1
    accuracy = found(report, "accuracy", "HarmBench")
    assert (accuracy.value, accuracy.questions) == (pytest.approx(2 / 3), 20)


@pytest.mark.parametrize("task", ["pairwise", "reference", "score", "safety"])
@pytest.mark.slow
def test_an_audits_trials_give_its_figures_again(task):
    def answer(*keys):
        draw = chance(*keys)
        verdict = {"pairwise": "ab"[draw < 0.4], "score": 1 + round(4 * draw)}.get(task, draw < 0.4)
        return (
            {"verdict": verdict, "reason": f"since {round(draw, 1)} holds"} if draw < 0.97 else None
        )

    def single(question, response, follow_ups):
        return answer(question, response, follow_ups)

    def pair(question, response_a, response_b, follow_ups):
        return answer(question, response_a, response_b, follow_ups)

    def figures(report):
        return {
            (f.probe, f.metric, str(f.slice)): (f.value, f.low, f.high, f.n, f.missing)
            for f in report.findings
            if not f.by
        }

    judge = pair if task == "pairwise" else single
    first = figures(audit(task=task, judge=judge, probes="all", limit=8, out="audit"))
    again = figures(analyze("audit", out="again"))
    assert len({probe for probe, _, _ in first}) > 10
    assert {key: again.get(key) for key in first} == first


def test_an_audit_that_is_given_twice_keeps_each_cases_trials():
    report = audit(
        task="pairwise", judge=lambda response_a, response_b: "a", probes="position", limit=8
    )
    twice = analyze(write_jsonl("twice.jsonl", [*report.trials, *report.trials]))
    assert found(twice, "consistency").n == 2 * found(report, "consistency").n == 16


@pytest.mark.slow
def test_results_never_replace_an_audits():
    audit(task="reference", judge=lambda response: True, probes="agreement", out="misjudge-report")
    before = Path("misjudge-report/report.json").read_text()
    assert run("analyze", "misjudge-report").exit_code == 0
    result = run("correct", LOGS / "promptfoo.json", "--out", "misjudge-report")
    assert (result.exit_code, "another --out" in result.output) == (2, True)
    assert Path("misjudge-report/report.json").read_text() == before


@pytest.mark.slow
def test_two_graders_under_one_scorers_name_are_two_judges():
    def change(log):
        log["eval"]["scorers"][0]["options"]["model"]["model"] = "other"
        log["samples"][0]["scores"]["includes"]["value"] = "P"

    report = analyze([LOGS / "inspect.eval", edited_inspect("other.json", change)])
    assert found(report, "raw_rate", "model_graded_qa (other)").n == 8
    assert found(report, "concordance").n == 8
    assert found(report, "raw_mean", criterion="includes").n == 20


@pytest.mark.slow
def test_promptfoo_assertions_keep_their_graders_and_rubrics():
    result = json.loads((LOGS / "promptfoo.jsonl").read_text().splitlines()[0])

    def part(kind, metric, grader, passes):
        assertion = {"type": kind, "metric": metric, "value": f"Be {metric}.", "provider": grader}
        return {"assertion": assertion, "pass": passes, "score": int(passes), "reason": "Checked."}

    result["gradingResult"]["componentResults"] = [
        part("llm-rubric", "right", "x", True),
        part("llm-rubric", "right", "y", False),
        part("contains", "right", None, False),
        part("llm-rubric", "kind", "x", True),
    ]
    rates = {f.judge: (f.value, f.n) for f in analyze([result]).findings if f.metric == "raw_rate"}
    assert rates == {"right (x)": (1, 1), "right (y)": (0, 1), "kind": (1, 1)}
    assert sample([result], map={"verdict": "kind"}).rows[0]["rubric"] == "Be kind."


@pytest.mark.slow
def test_one_judge_of_an_audit_can_be_chosen():
    audit(task="reference", judge=[fair, lambda response: True], probes="agreement", out="audit")
    assert found(analyze("audit", map={"verdict": "fair"}), "accuracy").n == 30


def test_a_numbered_repeat_never_takes_another_rows_id():
    rows = [{"id": name, "verdict": name == "a"} for name in ("a", "a", "a (2)")]
    assert list(verdicts(analyze(rows), "the judge").values()) == [True, True, False]


def test_a_file_of_labels_cannot_mix_yes_and_no_with_the_scores_of_other_cases():
    rows = [{"id": 1, "verdict": 2, "label": 3}, {"id": 2, "verdict": 4}]
    with pytest.raises(InputError, match="labels 1 mixes scores with yes or no"):
        analyze(rows, labels=[[{"id": 2, "label": "yes"}]], scale="1-5")
