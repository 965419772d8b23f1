"""A command that fails leaves no earlier result in its place, and loses nothing."""

from pathlib import Path

import pytest
from helpers import audit, fair, files_in, reference_cases

import misjudge
from misjudge import InputError

FOR_CI = {"report.md", "report.junit.xml"}


def run(out, judge=fair, **options):
    return audit(reference_cases(4), judge=judge, probes="agreement", out=out, **options)


def results_in(folder):
    return {path.name for path in Path(folder).iterdir()}


@pytest.mark.slow
def test_a_failed_compare_leaves_nothing_for_ci_and_keeps_its_inputs():
    run("old")
    misjudge.compare("old", "old", out="out")
    inputs, results = files_in("old"), results_in("out")
    for out in ("out", "old"):
        with pytest.raises(InputError):
            misjudge.compare("old", "absent", out=out)
    assert results_in("out") ^ results == FOR_CI
    assert files_in("old") == inputs


@pytest.mark.slow
def test_only_the_files_for_ci_are_deleted_and_before_any_call():
    run("out")
    before, seen = files_in("out"), set()
    run("out", dry_run=True)
    assert files_in("out") == before
    with pytest.raises(InputError):
        run("out", limit=0)
    assert files_in("out") == {path: before[path] for path in before if path.name not in FOR_CI}
    run("out")
    run("out", judge=lambda response: seen.update(results_in("out")) or True)
    assert seen ^ results_in("out") == FOR_CI
