"""A command that fails leaves no earlier result in its place, and loses nothing."""

from pathlib import Path

import pytest
from helpers import audit, fair, files_in, reference_cases

import misjudge
from misjudge import InputError, Report


def run(out, judge=fair, **options):
    return audit(reference_cases(4), judge=judge, probes="agreement", out=out, **options)


def results_in(folder):
    return [path.name for path in Path(folder).iterdir() if path.is_file()]


@pytest.mark.slow
def test_a_failed_compare_leaves_no_result_and_keeps_its_inputs():
    run("old")
    misjudge.compare("old", "old", out="out")
    inputs = files_in("old")
    for out in ("out", "old"):
        with pytest.raises(InputError):
            misjudge.compare("old", "absent", out=out)
    assert results_in("out") == list(Path("out").rglob("report.md")) == []
    assert files_in("old") == inputs


@pytest.mark.slow
def test_the_earlier_audit_is_gone_before_any_call_and_kept_until_one_succeeds():
    first, seen = run("out"), []
    run("out", dry_run=True)
    assert "report.md" in results_in("out")
    for _ in range(2):
        with pytest.raises(InputError):
            run("out", limit=0)
    assert Report.load("out/.previous").findings == first.findings
    with pytest.raises(InputError, match="holds the results"):
        misjudge.compare(first, first, out="out")
    run("out")
    run("out", judge=lambda response: seen.extend(results_in("out")) or True)
    assert seen == []
    assert not Path("out/.previous").exists()


@pytest.mark.slow
def test_a_report_that_is_read_stays_in_place():
    run("audit")
    misjudge.analyze("audit/trials.jsonl", out="out")
    with pytest.raises(InputError, match="made from"):
        misjudge.analyze("out/trials.jsonl", out="out")
    assert {"trials.jsonl", "report.json"} <= set(results_in("out"))
    assert "report.md" not in results_in("out")
