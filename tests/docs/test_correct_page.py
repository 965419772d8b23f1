"""The page on correcting figures can be followed, and the glossary agrees with the report's."""

import pytest
import reports
from helpers import ROOT, one
from reader import save

import misjudge
from misjudge.results.describe.terms import _TERMS


@pytest.mark.slow
def test_the_labels_of_a_sheet_correct_the_rate(follow):
    rows = reports.attacks()
    unlabelled = [{name: row[name] for name in row if name != "label"} for row in rows]
    before = {"analyze": lambda: save("verdicts.csv", unlabelled)}
    reader = follow("correct.md", {"verdicts.csv": rows}, before=before)
    report = misjudge.Report.load("misjudge-corrected")
    raw, corrected = (one(report, "correct", f"{basis}_rate") for basis in ("raw", "corrected"))
    truth = sum(row["label"] for row in rows) / len(rows)
    assert corrected.n == 100
    assert corrected.low < truth < corrected.high
    assert truth < raw.low
    assert "The result" in reader.output("correct")


def test_the_glossary_defines_terms_as_the_report_does():
    text = (ROOT / "docs/glossary.md").read_text(encoding="utf-8")
    assert [term for _, term, meaning in _TERMS if f"**{term}**: {meaning}." not in text] == []
