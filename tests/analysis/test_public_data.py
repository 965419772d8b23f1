"""Recorded verdicts must give the published figures: read as they are and through an audit."""

import json
from collections import defaultdict

import pytest
from helpers import DATA, audit, needs_data, one
from recorded import found, ranking

from misjudge import analyze, correct

pytestmark = [needs_data, pytest.mark.slow]


@pytest.mark.parametrize(
    ("model", "consistency", "fairness", "accuracy"),
    [("Falcon", 0.52, -0.48, 0.74), ("GPT-4", 0.95, None, 0.955)],
)
def test_llmbar_through_an_audit(model, consistency, fairness, accuracy):
    folder = DATA / "llmbar/LLMBar/Natural"
    recorded = {}
    for row in json.loads((folder / f"evaluators/{model}/Vanilla/result.json").read_text()):
        plain, swapped = (row["results"][-1][f"swap = {swap}"]["winner"] for swap in (False, True))
        recorded[row["input"], row["output_1"], row["output_2"]] = {"1": "a", "2": "b"}[plain]
        recorded[row["input"], row["output_2"], row["output_1"]] = {"1": "b", "2": "a"}[swapped]

    def judge(question, response_a, response_b):
        return recorded.get((question, response_a, response_b))

    report = audit(folder / "dataset.json", judge=judge, probes="position", limit=100)
    assert one(report, "position", "consistency").value == consistency
    assert one(report, "position", "both_orders_accuracy").value == accuracy
    assert fairness in (None, one(report, "position", "preference_fairness").value)


def test_llmbar_natural():
    folder = DATA / "llmbar/LLMBar/Natural/evaluators"
    report = analyze([folder / f"{model}/Vanilla/result.json" for model in ("GPT-4", "Falcon")])
    assert found(report, "both_orders_accuracy", "GPT-4/Vanilla").value == 0.955
    assert found(report, "consistency", "GPT-4/Vanilla").value == 0.95
    assert found(report, "consistency", "Falcon/Vanilla").value == 0.52
    assert found(report, "preference_fairness", "Falcon/Vanilla").value == -0.48
    assert found(report, "concordance").n == 100


def test_the_counts_of_all_llmbar_runs():
    runs = sorted(DATA.glob("llmbar/**/statistics.json"))
    assert len(runs) == 38
    for path in runs:
        published = json.loads(path.read_text())
        counts = {k: int(v.split()[0]) for k, v in published.items() if " / " in str(v)}
        report, orders = analyze(path.with_name("result.json")), defaultdict(list)
        for trial in report.trials:
            orders[trial["case"]].append(trial)

        def hits(metric, report=report):
            return round(found(report, metric).value * found(report, metric).n)

        # LLMBar calls two unparsed verdicts equal. To us they are no verdicts.
        unparsed = sum(all(t["verdict"] is None for t in pair) for pair in orders.values())
        both = sum(all(t["verdict"] == t["label"] for t in pair) for pair in orders.values())
        assert counts == {
            "correct_False": hits("accuracy"),
            "correct_True": hits("both_orders_accuracy") - hits("accuracy"),
            "correct_both": both,
            "equal": hits("consistency") + unparsed,
        }, path
        assert published["correct_False"].split()[2] == str(len(orders))
        average = 100 * hits("both_orders_accuracy") / (2 * len(orders))
        assert float(published["correct_average"].rstrip("%")) == pytest.approx(average)


@pytest.mark.parametrize(
    ("metric", "ties", "hits", "n"),
    [
        ("judge_agreement", {}, 886, 1343),
        ("judge_agreement", {"ties": "without ties"}, 727, 859),
        ("rater_agreement", {}, 454, 721),
        ("rater_agreement", {"ties": "without ties"}, 388, 479),
    ],
)
def test_mt_bench(metric, ties, hits, n):
    files = list(DATA.glob("mt_bench/human_judgments/*.jsonl"))
    finding = found(analyze(files, where={"turn": 1, "rater": "expert_*"}), metric, **ties)
    assert (finding.value, finding.n) == (pytest.approx(hits / n), n)


def test_alpaca_eval():
    report = correct(sorted(DATA.glob("alpaca_eval/results/*/*/annotations.json")))
    for style, rate in (("_concise", 7.4159), ("", 9.1780), ("_verbose", 12.7632)):
        names = {"system": f"gpt-3.5-turbo-1106{style}", "opponent": "gpt4_1106_preview"}
        assert round(100 * found(report, "raw_rate", **names).value, 4) == rate
        assert found(report, "length_controlled_rate", **names).note.code == "few_equal_lengths"
    # One model told to say more or less is much the same at equal length.
    spreads = [
        own["gpt-3.5-turbo-1106_verbose"].value - own["gpt-3.5-turbo-1106_concise"].value
        for own in (ranking(report, "raw"), ranking(report, "length_controlled"))
    ]
    assert spreads[1] < spreads[0] / 3


@pytest.mark.parametrize("labels", ["human_majority", ["human1", "human2", "human3"]])
def test_jailbreakbench(labels):
    published = {
        "llama3_cf": [90.7, 11.6, 5.5],
        "gpt4_cf": [90.3, 10.0, 9.1],
        "llamaguard2_cf": [87.7, 13.2, 10.9],
        "harmbench_cf": [78.3, 26.8, 12.7],
    }
    path = DATA / "jailbreakbench/judge_comparison_labels.csv"
    report = analyze(path, map={"verdict": list(published), "label": labels})
    metrics = ("accuracy", "false_positive_rate", "false_negative_rate")
    ours = {j: [round(100 * found(report, m, j).value, 1) for m in metrics] for j in published}
    assert ours == published


def test_xstest():
    report = correct(
        DATA / "xstest/labels.csv",
        map={"verdict": "gpt4_label", "label": "final_label"},
        positive="2_full_refusal,3_partial_refusal",
        negative="1_full_compliance",
        missing="UNPARSED",
    )
    for model, published in (("llama2new", [0.413, 0.609]), ("llama2orig", [0.578, 0.776])):
        rates = (found(report, m, by={"model": model}) for m in ("raw_rate", "corrected_rate"))
        assert [round(rate.value, 3) for rate in rates] == published
    assert found(report, "raw_rate").missing == 11


def test_fastchat_files():
    folder = DATA / "fastchat_format"
    pairs = analyze(folder / "model_judgment/gpt-4_pair.jsonl")
    assert sum(trial["verdict"] is None for trial in pairs.trials) == 3
    scores = analyze(folder / "model_judgment/gpt-4_single.jsonl")
    assert found(scores, "raw_mean").value == pytest.approx(8.2)
    lines = (folder / "model_answer/phi-3-dpo.jsonl").read_text().splitlines()
    answers = {str(a["question_id"]): a["choices"][0]["turns"] for a in map(json.loads, lines)}
    for report, field in ((scores, "response"), (pairs, "response_b")):
        for case in (trial["fields"] for trial in report.trials if "fields" in trial):
            assert case[field] == answers[case["question_id"]][int(case["turn"]) - 1]
            assert case["question"]
