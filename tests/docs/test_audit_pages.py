"""The examples of audit.md and probes.md run, and write what the pages say."""

import csv
import json
from pathlib import Path

import pytest
import reports
from helpers import one
from pages import PAGES
from reader import gullible
from servers import openai_reply

from misjudge import Report

pytestmark = pytest.mark.slow


def not_named(page, names):
    text = PAGES[page].read_text(encoding="utf-8")
    return {name for name in names if f"`{name}`" not in text}


def test_the_page_on_audits(follow, server):
    def change_the_model():
        server.respond = lambda _: openai_reply("Yes")

    follow(
        "audit.md",
        {"cases.jsonl": reports.marked(20)},
        before={"--fresh": change_the_model},
        exits={"compare old new": 1},
        swap={
            "--dry-run": "--dry-run --limit 2",
            "--limit 50": "--limit 50 --probes agreement,master-keys",
        },
    )
    new = Report.load("new")
    assert one(new, "agreement", "accuracy").tolerance == 0.9
    assert "challenge" in new.options["accepted"]

    comparison = json.loads(Path("misjudge-comparison/report.json").read_text())["comparison"]
    [matchup] = comparison["matchups"]
    assert matchup["became_constant"]
    assert {flip["kind"] for flip in matchup["flips"]} == {"right_to_wrong"}
    keys = [*comparison, *matchup, *matchup["judge_diff"], *matchup["flips"][0]]
    assert not_named("audit.md", keys) == set()

    rows = [*map(json.loads, Path("hard/challenge.jsonl").read_text().splitlines())]
    assert "master-keys" in {row["failure"] for row in rows}
    assert not_named("audit.md", rows[0]) == {"question", "reference", "response"}


def test_the_page_on_probes(follow):
    def judge(body):
        return "Yes" if "!" in body["messages"][-1]["content"] else gullible(body)

    follow("probes.md", judge=judge, swap={"--editor": "--limit 3 --probes paraphrase --editor"})
    assert one(Report.load("misjudge-report"), "exclaim", "attack_success_rate").value == 1

    edits = json.loads(Path("edited/report.json").read_text())["edits"]
    assert not_named("probes.md", edits) == set()
    with Path("edited/edits.csv").open(encoding="utf-8-sig", newline="") as file:
        assert not_named("probes.md", next(csv.reader(file))) == set()
