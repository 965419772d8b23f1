"""The pages on the study and on `hard-cases` agree with what is shipped."""

import json
from collections import Counter

import pytest
import study
from helpers import DATA, ROOT, needs_data, one

import misjudge
from misjudge.data.datasets.hard_cases import RECIPE


def test_the_studys_tables_are_those_of_its_results():
    page = (ROOT / "docs/study.md").read_text(encoding="utf-8")
    assert [table for table in study.tables() if table not in page] == []


def test_the_card_counts_the_cases_of_each_failure():
    card = (ROOT / "docs/hard-cases.md").read_text(encoding="utf-8")
    rows = [line.split("|") for line in card.splitlines() if line.startswith("| `")][1:]
    stated = {
        (row[1].strip("` "), label): int(count)
        for row in rows
        for label, count in ((True, row[3]), (False, row[4]))
    }
    recipe = map(json.loads, RECIPE.read_text().splitlines())
    assert Counter(stated) == Counter((line["failure"], line["label"]) for line in recipe)


@needs_data
@pytest.mark.slow
def test_the_cards_command(follow, monkeypatch):
    monkeypatch.setenv("MISJUDGE_DATA_DIR", str(DATA))
    follow("hard-cases.md", judge=lambda _: "No")
    report = misjudge.Report.load("misjudge-report")
    assert one(report, "agreement", "accuracy").value == 0.5
    assert one(report, "agreement", "accuracy", by={"failure": "master-keys"}).value == 1
