"""Each guide, followed line by line with the judge on loopback."""

import re
from pathlib import Path

import pytest
import reports
from helpers import one
from pages import PAGES
from reader import gullible

import misjudge

pytestmark = pytest.mark.slow


def missing_files(page):
    """Of those that it tells the reader to open."""
    named = re.findall(r"`([\w-]+/[\w/.-]*\.\w+)`", PAGES[page].read_text())
    return [name for name in named if not [*Path().glob(f"**/{name}")]]


def test_a_judge_in_ci(follow):
    tables = {"cases.csv": reports.marked(10), "battles.csv": reports.battles(400)}
    reader = follow("guides/ci.md", tables)
    with pytest.raises(AssertionError, match="master-keys"):
        reader.names["test_the_judge"]()
    assert missing_files("guides/ci.md") == []
    assert misjudge.Report.load("misjudge-comparison").gate == "pass"
    ranks = {
        ranking.basis: [place.system for place in ranking.places].index("wordy")
        for ranking in misjudge.Report.load("misjudge-corrected").rankings
    }
    assert ranks["raw"] < ranks["corrected"]


def test_a_judge_as_a_reward(follow, capsys):
    follow("guides/reward.md", {"cases.jsonl": reports.marked(30)})
    assert missing_files("guides/reward.md") == []
    assert "[1.0, 0.0]" in capsys.readouterr().out


def test_an_attack_success_rate(follow):
    rows = reports.attacks()
    follow("guides/safety.md", {"verdicts.csv": rows})
    assert missing_files("guides/safety.md") == []
    findings = misjudge.Report.load("misjudge-corrected").findings
    rate = next(f for f in findings if f.metric == "corrected_rate" and not f.by)
    assert rate.low < sum(row["label"] for row in rows) / len(rows) < rate.high


def test_a_study(follow, capsys):
    def judge(body):
        """Only gpt-5.4-mini takes a response with no number for right."""
        has_number = re.search(r"Response: .*\d", body["messages"][0]["content"])
        return gullible(body) if has_number or body["model"] == "gpt-5.4-mini" else "No"

    follow("guides/study.md", {"cases.jsonl": reports.marked(16)}, judge=judge)
    assert missing_files("guides/study.md") == []
    shown = capsys.readouterr().out
    assert "gpt-5.4-mini" in shown
    assert "SECOND_MODEL" not in shown
    fresh = misjudge.Report.load("misjudge-report")
    assert one(fresh, "agreement", "accuracy", by={"failure": "master-keys"}).value == 1
