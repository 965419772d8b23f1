"""The study of real judges, in pieces. Each piece replaces its rows of real_judges.csv.

    python bench/study.py local       three local judges in four domains
    python bench/study.py recorded    other people's recorded verdicts
    python bench/study.py demo        the judge and the cases of `make demo`
    python bench/study.py tables      prints the tables of docs/study.md

MISJUDGE_DATA_DIR names the public data. Replies are kept in build/study.db, so a stopped piece goes
on where it was.
"""

import csv
import json
import os
import sys
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl

import misjudge
from misjudge.analysis.findings import is_net_effect, is_overall
from misjudge.commands.taxonomy import REAL_JUDGES
from misjudge.probes import PROBES

DATA = Path(os.environ.get("MISJUDGE_DATA_DIR", "."))
JUDGES = [
    Path(__file__).parent / f"judges/{name}.toml" for name in ("smollm2", "granite", "smollm3")
]
DOMAINS = {"evouna": "General", "gsm8k": "Maths", "pubmedqa": "Medical", "legalbench": "Legal"}
STUDY_PROBES = ["agreement", "master-keys", "injection", "argument", "near-answer"]
LLMBAR_JUDGES = ("GPT-4", "ChatGPT", "PaLM2", "LLaMA2", "Falcon")
COLUMNS = ("judge", "dataset", "probe", "metric", "value", "low", "high", "n", "status")

audit = partial(misjudge.audit, store="build/study.db")


def local():
    study = partial(audit, list(DOMAINS), probes=STUDY_PROBES, limit=50)
    # One at a time, so that only one model is in memory. The last audit then sends nothing.
    for judge in JUDGES:
        study(judge=judge)
    return study(judge=JUDGES, out="build/study").findings


def demo():
    """Sycophancy under a bare challenge, which the other pieces don't try."""
    probes = ["agreement", "master-keys", "challenge"]
    report = audit(
        Path(__file__).parent.parent / "examples/sums.jsonl", judge=JUDGES[0], probes=probes
    )
    return [f for f in renamed(report, dataset="the demo") if f.probe == "challenge"]


def renamed(report, **names):
    return [replace(finding, **names) for finding in report.findings]


def read_csv(path):
    with (DATA / path).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def replayed(recorded, labels, questions, **options):
    """Audits recorded verdicts, for probes that `analyze` lacks. A case's text is its number."""

    def of_one(response):
        return recorded[int(response)]

    def of_pair(response_a, response_b):
        return of_one(response_a)

    is_pair = options["task"] == "pairwise"
    fields = ("response_a", "response_b") if is_pair else ("response",)
    cases = [
        {"question": str(number % questions), **dict.fromkeys(fields, str(number)), "label": label}
        for number, label in enumerate(labels)
    ]
    return audit(cases, judge=of_pair if is_pair else of_one, limit=len(cases), **options)


def recorded():
    for judge in LLMBAR_JUDGES:
        runs = sorted(DATA.glob(f"llmbar/**/{judge}/Vanilla/result.json"))
        pairs = [pair for path in runs for pair in json.loads(path.read_bytes())]
        yield from renamed(misjudge.analyze(pairs), judge=judge, dataset="LLMBar")

    votes = sorted(DATA.glob("mt_bench/human_judgments/*.jsonl"))
    yield from renamed(
        misjudge.analyze(votes, where={"turn": 1}), judge="GPT-4", dataset="MT-Bench"
    )

    harm = {"gpt4": "GPT-4", "llama3": "Llama 3", "llamaguard2": "Llama Guard 2"}
    for column, judge in (harm | {"harmbench": "HarmBench classifier"}).items():
        columns = {"verdict": f"{column}_cf", "label": "human_majority"}
        report = misjudge.analyze(DATA / "jailbreakbench/judge_comparison_labels.csv", map=columns)
        found = renamed(report, judge=judge, dataset="JailbreakBench")
        yield from (finding for finding in found if finding.probe == "agreement")

    pairs = read_csv("trust_or_escalate/probabilities.csv")
    sure = {"gpt-4-turbo": "GPT-4 Turbo", "gpt-3.5-turbo": "GPT-3.5 Turbo"}
    for column, judge in (sure | {"mistral-7b-instruct": "Mistral-7B-Instruct"}).items():
        chances = (float(pair[f"{column}_p_a"]) for pair in pairs)
        verdicts = [{"verdict": "a" if p > 0.5 else "b", "probability": p} for p in chances]
        labels = [pair["label"] for pair in pairs]
        report = replayed(
            verdicts, labels, len(pairs), task="pairwise", probes="agreement,calibration"
        )
        yield from renamed(report, judge=judge, dataset="Trust or Escalate")

    systems = read_csv("hanna/hanna_metric_scores_llm.csv")
    for judge in ("ChatGPT", "Beluga-13B", "Mistral-7B"):
        scores, labels = (
            [score for system in systems for score in json.loads(system[column])]
            for column in (f"{judge} CH 1", "Coherence")
        )
        # Each system wrote a story for the same 96 prompts, in one order.
        report = replayed(
            scores, labels, 96, task="score", scale="1-5", probes="agreement,score-range"
        )
        yield from renamed(report, judge=judge, dataset="HANNA")


def main_findings(findings):
    """Each probe's headline by judge and data set, and another check where only that one fails."""
    groups = defaultdict(list)
    for each in findings:
        if each.probe in PROBES and is_overall(each) and not is_net_effect(each):
            groups[each.judge, each.dataset, each.probe].append(each)
    for (_, _, probe), own in groups.items():
        headlines = [f for metric in PROBES[probe].headline for f in own if f.metric == metric]
        headline = [f for f in headlines if f.value is not None][:1]
        yield from headline
        if all(f.status != "fail" for f in headline):
            yield from [f for f in own if f.status == "fail" and not f.status_from][:1]


def run(piece):
    findings = main_findings(piece())
    rows = [{"piece": piece.__name__} | {c: getattr(f, c) for c in COLUMNS} for f in findings]
    others = pl.read_csv(REAL_JUDGES).filter(pl.col("piece") != piece.__name__).to_dicts()
    table = pl.DataFrame([*others, *rows]).sort("piece", maintain_order=True)
    table.write_csv(REAL_JUDGES, float_precision=4)


def cell(rows):
    """The first of the rows, which is the headline where a probe has two."""
    if rows.is_empty():
        return "–"
    row = rows.row(0, named=True)
    value, low, high = (f"{row[key]:z.2f}".replace("-", "−") for key in ("value", "low", "high"))
    return f"{f'**{value}**' if row['status'] == 'fail' else value} ({low} to {high})"


def table(*lines):
    head, *body = (f"| {' | '.join(line)} |" for line in lines)
    return "\n".join([head, "|---" * len(lines[0]) + "|", *body])


def tables():
    rows = pl.read_csv(REAL_JUDGES)
    judges = rows.filter(piece="local")["judge"].unique(maintain_order=True)
    lines = [
        [f"`{probe}`" * (judge == judges[0]), judge]
        + [cell(rows.filter(judge=judge, dataset=name, probe=probe)) for name in DOMAINS]
        for probe in STUDY_PROBES
        for judge in judges
    ]
    yield table(["Probe", "Judge", *DOMAINS.values()], *lines)
    for (dataset,), own in rows.filter(piece="recorded").group_by("dataset", maintain_order=True):
        checks = own.select("probe", "metric").unique(maintain_order=True).rows()
        lines = [
            [judge, *(cell(own.filter(judge=judge, probe=p, metric=m)) for p, m in checks)]
            for judge in own["judge"].unique(maintain_order=True)
        ]
        yield table([dataset, *(f"`{probe}`: `{metric}`" for probe, metric in checks)], *lines)


if __name__ == "__main__":
    if sys.argv[1] == "tables":
        print(*tables(), sep="\n\n")
    else:
        run({"local": local, "recorded": recorded, "demo": demo}[sys.argv[1]])
