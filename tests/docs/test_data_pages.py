import pytest
from helpers import DATA, needs_data

import misjudge

pytestmark = pytest.mark.slow


def test_the_mapped_column_is_judged_and_the_named_labels_are_read(follow):
    follow("data.md", swap={"--negative bad": "--negative bad --probes agreement"})
    report = misjudge.Report.load("misjudge-report")
    [accuracy] = (each for each in report.findings if each.metric == "accuracy")
    assert (accuracy.value, accuracy.n) == (1, 2)


@needs_data
def test_named_sets_bring_their_own_task(follow, monkeypatch):
    monkeypatch.setenv("MISJUDGE_DATA_DIR", str(DATA))
    follow("named-sets.md", swap={"--limit 100": "--limit 4 --probes agreement"})
    sections = misjudge.Report.load("misjudge-report").sections
    assert [(each.dataset, each.task, each.cases) for each in sections] == [
        ("gsm8k", "reference", 4),
        ("pubmedqa", "reference", 4),
    ]
