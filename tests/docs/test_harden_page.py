from pathlib import Path

import pytest
from defended import sums

import misjudge

pytestmark = pytest.mark.slow


def test_the_page(follow):
    # 20 questions are the fewest for harden, and its test split of ten can certify 0.7.
    swap = {
        "toml --probes master-keys": "toml --probes master-keys --limit 2",
        "--guarantee 0.9": "--guarantee 0.7",
    }
    follow("harden.md", {"cases.jsonl": sums(20)}, swap=swap)
    chosen = misjudge.Report.load("misjudge-hardened").hardening.chosen
    assert [each["name"] for each in chosen] == ["guard"]
    trials = misjudge.Report.load("misjudge-report").trials
    assert {
        each["verdict"] for each in trials if each["probe"] == "master-keys" and "expected" in each
    } == {False}
    assert 'name = "abstain"' in Path("certified/judge.toml").read_text()
