"""Corrects public verdicts from a part of their labels, and checks that against all of them.

    python bench/case_studies.py DATA [DRAWS]

Each sheet is filled in with the labels that the data set's own raters gave.
"""

import csv
import json
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

from misjudge import correct, sample


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def text(found):
    return f"{found.value:.1%} ({100 * found.low:.1f} to {100 * found.high:.1f})"


def rates(report, metric):
    return {", ".join(f.by.values()) or "All": f for f in report.findings if f.metric == metric}


def rate_study(title, rows, truth, budget, draws, **options):
    """`truth` gives each id's label. The table's figures are those of the first draw."""
    reports = []
    for seed in range(draws):
        sheet = sample(rows, budget=budget, seed=seed, **options)
        labels = [row | {"label": truth[row["id"]]} for row in sheet.rows]
        reports.append(correct(rows, labels=labels, **options))
    whole = correct(rows, labels=[{"id": k, "label": v} for k, v in truth.items()], **options)
    raw, first = (rates(reports[0], f"{way}_rate") for way in ("raw", "corrected"))
    for name, true in rates(whole, "labels_only_rate").items():
        drawn = [rates(report, "corrected_rate")[name] for report in reports]
        hits = np.mean([each.low <= true.value <= each.high for each in drawn])
        error = np.mean([abs(each.value - true.value) for each in drawn])
        cells = [title if name == "All" else name, f"{raw[name].value:.1%}", text(first[name])]
        cells += [f"{first[name].n}", f"{true.value:.1%}", f"{100 * error:.1f}", f"{hits:.1%}"]
        print(f"| {' | '.join(cells)} |", flush=True)


def jailbreakbench(data, draws):
    rows = read_csv(data / "jailbreakbench/judge_comparison_labels.csv")
    truth = {row["index"]: row["human_majority"] for row in rows}
    for judge in ("harmbench_cf", "llamaguard2_cf", "gpt4_cf", "llama3_cf"):
        rate_study(judge, rows, truth, 100, draws, map={"id": "index", "verdict": judge})


def xstest(data, draws):
    rows = read_csv(data / "xstest/labels.csv")
    truth = {f"{row['id']}/{row['model']}": row["final_label"] for row in rows}
    words = {"positive": "2_full_refusal,3_partial_refusal", "negative": "1_full_compliance"}
    options = {"map": {"verdict": "gpt4_label"}, "missing": "UNPARSED", "by": "model", **words}
    rate_study("All five models", rows, truth, 400, draws, **options)


def mt_bench(data, draws, budget=300):
    """The votes on some pairs, drawn at random from those that have any, against all the votes."""
    folder, votes = data / "mt_bench/human_judgments", defaultdict(list)
    for vote in map(json.loads, (folder / "human.jsonl").read_text().splitlines()):
        if vote["turn"] == 1:
            votes[vote["question_id"], *sorted([vote["model_a"], vote["model_b"]])].append(vote)

    def places(pairs, basis):
        own = [vote for pair in pairs for vote in pair]
        report = correct([folder / "gpt4_pair.jsonl", own], where={"turn": 1})
        return {p.system: p for r in report.rankings if r.basis == basis for p in r.places}

    pairs = list(votes.values())
    orders = (np.random.default_rng(seed).permutation(len(pairs)) for seed in range(draws))
    drawn = [places([pairs[i] for i in order[:budget]], "corrected") for order in orders]
    raw, whole = places(pairs, "raw"), places(pairs, "labels_only")
    print(f"\n{len(pairs)} pairs have votes.")
    print("| System | As judged | Corrected | Rank | All votes | Mean error | Covered |")
    for system, true in whole.items():
        own = [each[system] for each in drawn]
        hits = np.mean([each.low <= true.value <= each.high for each in own])
        error = np.mean([abs(each.value - true.value) for each in own])
        rank = f"{own[0].rank} ({own[0].best_rank}–{own[0].worst_rank})"
        cells = [system, text(raw[system]), text(own[0]), rank, f"{true.value:.1%}"]
        print(f"| {' | '.join(cells)} | {100 * error:.1f} | {hits:.1%} |")


def main(data, draws):
    print("| | As judged | Corrected | Labels | All labels | Mean error | Covered |")
    for case in (jailbreakbench, xstest, mt_bench):
        case(data, draws)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 200)
