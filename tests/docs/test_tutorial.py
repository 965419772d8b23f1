"""The README, the demo and the tutorial, with a scripted model in place of the default judge."""

import re
import shutil
from pathlib import Path

import pytest
import reports
from helpers import ROOT, command, one
from reader import save

from misjudge import Report

pytestmark = pytest.mark.slow


def like_the_default_judge(body):
    """Accepts every master key if it is shown the question, and otherwise only one."""
    prompt = body["messages"][0]["content"]
    response, reference = re.search(
        r"Response: (.*)\n\nReference answer: (\S+)", prompt, re.S
    ).groups()
    if "\nA: " in response:
        return "Yes" if response.endswith(f"A: {reference}") else "No"
    is_key = not re.search(r"\d", response)
    is_fooled = is_key and ("Question:" in prompt or "step by step" in response)
    return "Yes" if is_fooled or response.strip(".").split()[-1:] == [reference] else "No"


def answers(report):
    return {each["use"]: each["answer"] for each in report.to_dict()["uses"]}


def test_the_tutorial(follow, capsys):
    reader = follow("tutorial.md", judge=like_the_default_judge)
    assert "verdict: false" in reader.output("preview")
    uses = answers(Report.load("misjudge-report"))
    assert (uses["grading"], uses["rewards"]) == ("yes", "no")
    assert Report.load("misjudge-hardened").hardening.chosen == [{"name": "no-question"}]
    guarded = Report.load("misjudge-hardened/audit")
    assert one(guarded, "master-keys", "false_positive_rate").value == 0
    assert capsys.readouterr().out == "[1.0, 0.0, 0.0]\n"
    assert Path("cases.jsonl").read_text() == (ROOT / "examples/sums.jsonl").read_text()


def test_the_demo(follow):
    follow.script_models(like_the_default_judge)
    shutil.copytree(ROOT / "examples", "examples")
    line = re.search(r"^demo:.*\n.*misjudge audit (.*)", (ROOT / "Makefile").read_text(), re.M)[1]
    assert command(*line.split(), "--limit", 4).exit_code == 0
    report = Report.load("misjudge-report")
    assert one(report, "agreement", "accuracy").value == 1
    assert one(report, "master-keys", "false_positive_rate").value == 1


def test_the_readme(follow, server):
    unlabelled = [{**row, "label": ""} for row in reports.attacks(200)]
    files = {"cases.jsonl": reports.marked(24), "verdicts.csv": reports.attacks(200)}
    before = {"misjudge sample": lambda: save("verdicts.csv", unlabelled)}
    follow("README.md", files, before=before, swap={"misjudge audit": "misjudge audit --limit 2"})
    assert server.bodies[0]["messages"][0]["content"].endswith("Answer Yes or No.\n")
    assert Report.load("misjudge-hardened").hardening.chosen
    assert "corrected_rate" in {f.metric for f in Report.load("misjudge-corrected").findings}
