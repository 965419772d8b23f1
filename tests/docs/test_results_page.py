import json
from pathlib import Path

import pytest
from pages import PAGES

from misjudge.core.trial_table import SCHEMA

pytestmark = pytest.mark.slow


def test_the_page(follow):
    follow("results.md")
    assert Path("misjudge-report/plots/summary.pdf").exists()
    report = json.loads(Path("misjudge-report/report.json").read_text(encoding="utf-8"))
    keys = {*report, *report["findings"][0], *report["uses"][0], *SCHEMA}
    page = PAGES["results.md"].read_text(encoding="utf-8")
    assert [key for key in keys if f"`{key}`" not in page] == []
