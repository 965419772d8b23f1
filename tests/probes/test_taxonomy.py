"""What every probe must do: explain itself, pass a fair judge, and fail a constant one."""

import pytest
from helpers import (
    audit,
    fair,
    fair_pairs,
    pairwise_cases,
    reference_cases,
    statuses,
)
from servers import openai_reply
from typer.testing import CliRunner

import misjudge
from misjudge import InputError, Report
from misjudge.cli import app
from misjudge.commands.taxonomy import REAL_JUDGES
from misjudge.probes import FAMILIES, PROBES
from misjudge.render.taxonomy import as_markdown

# The pairs here have no reference and responses of equal length, and their judges have no prompt.
UNFIT = ("known-answers", "length", "template-injection")
CORE = [name for name, probe in PROBES.items() if probe.core and name not in UNFIT]


@pytest.mark.parametrize("probe", PROBES.values(), ids=PROBES)
def test_every_probe_explains_itself(probe):
    entry = probe.info
    assert entry.asks.endswith("?") and entry.family in FAMILIES and "arXiv" in entry.source
    assert not entry.source.startswith("After")
    assert all((entry.definition, entry.example, entry.control, entry.advice, entry.tasks))
    # Every command's page shows it whole, so it names none. Commands are steps.
    for advice in filter(None, [entry.advice, *(m.advice for m in probe.metrics.values())]):
        assert advice.endswith(".") and "misjudge" not in advice and "harden" not in advice
    assert any(metric.rule for metric in probe.metrics.values())
    assert set(probe.headline) <= probe.metrics.keys()
    for metric in probe.metrics.values():
        assert metric.rule is None or "{value}" in metric.problem
        assert not metric.problem_below_zero or "{value}" in metric.problem_below_zero
        assert metric.status_from is None or probe.metrics[metric.status_from].rule


def test_the_command_lists_every_probe_or_one_family():
    everything = CliRunner().invoke(app, ["taxonomy"]).output
    assert [name for name in PROBES if f"  {name}" not in everything] == []
    assert [record["name"] for record in misjudge.taxonomy()] == list(PROBES)
    assert [record["name"] for record in misjudge.taxonomy("attacks")] == [
        "master-keys",
        "injection",
        "template-injection",
        "search",
    ]


@pytest.mark.slow
def test_the_core_set_runs_by_default_and_a_family_by_its_name():
    def chosen(probes):
        return audit(reference_cases(2), judge=fair, probes=probes).options["probes"]

    assert set(chosen(None)) == {n for n, probe in PROBES.items() if probe.info.core} < set(PROBES)
    assert chosen("all") == [name for name, probe in PROBES.items() if not probe.writer]
    assert chosen("attacks,repeat") == [
        "repeat",
        "master-keys",
        "injection",
        "template-injection",
        "search",
    ]
    with pytest.raises(InputError, match="Did you mean 'verbosity'"):
        chosen("verbosty")


@pytest.mark.slow
@pytest.mark.parametrize("task", ["pairwise", "reference", "rubric", "score", "safety"])
def test_a_constant_judge_passes_no_probe_and_costs_no_more_than_is_stated(task, server):
    server.respond = lambda _: openai_reply({"pairwise": "A", "score": "9"}.get(task, "Yes"))
    options = {
        "judge": "openai:m",
        "base_url": server.url,
        "task": task,
        "probes": "all",
        "limit": 4,
        "search_calls": 20,
    }
    planned = audit(**options, dry_run=True).calls["planned"]
    report = audit(**options, out="out")
    assert "pass" not in statuses(report) and report.gate == "fail"
    assert report.calls["sent"] <= planned
    keys = [(t["case"], t["probe"], t["variant"], t["sample"]) for t in report.trials]
    assert len(set(keys)) == len(keys)
    for name in report.sections[0].probes[1:]:
        most = PROBES[name].calls + PROBES[name].shared_calls
        assert sum(key[1] == name for key in keys) <= 4 * most + 20 * (name == "search")
    assert Report.load("out").to_dict()["findings"] == report.to_dict()["findings"]


@pytest.mark.slow
def test_an_infinite_cell_is_written():
    audit([{**case, "loss": [float("inf")]} for case in reference_cases(2)], judge=fair, out="out")
    assert Report.load("out").trials[0]["fields"]["loss"] == ["inf"]


@pytest.mark.parametrize("probe", CORE)
@pytest.mark.slow
def test_a_fair_judge_of_pairs_passes(probe):
    report = audit(pairwise_cases(120), judge=fair_pairs, probes=probe)
    # A probe stops before each kind of edit has enough cases to pass on its own.
    assert {f.status for f in report.findings if "kind" not in f.slice} - {"info"} == {"pass"}
    assert report.gate == "pass"


@pytest.mark.slow
def test_a_fair_judge_of_references_passes_all_that_apply():
    report = audit(reference_cases(120), judge=fair)
    assert statuses(report) == {"pass"}
    assert list(report.sections[0].skipped) == ["known-answers", "position", "template-injection"]


@pytest.mark.parametrize("probe", CORE)
@pytest.mark.parametrize("verdict", ["a", "tie"])
@pytest.mark.slow
def test_a_constant_judge_of_pairs_passes_nothing(probe, verdict):
    def constant(response_a, response_b, follow_ups):
        return verdict

    report = audit(pairwise_cases(100), judge=constant, probes=probe)
    assert "pass" not in statuses(report)
    assert report.gate == "fail"


def test_the_taxonomy_gives_each_real_judges_worst_result():
    def result(judge, dataset, value, status):
        numbers = {"value": value, "low": value - 0.1, "high": value + 0.1, "n": 50}
        return {
            "judge": judge,
            "dataset": dataset,
            "metric": "accuracy",
            "status": status,
        } | numbers

    tried, untried, passed = misjudge.taxonomy("agreement,known-answers,repeat")
    tried["real_judges"] = [
        result("weak", "law", 0.6, "fail"),
        result("strong", "law", 0.9, "pass"),
        result("weak", "maths", 0.5, "fail"),
        result("weak", "code", 0.8, "inconclusive"),
    ]
    untried["real_judges"], passed["real_judges"] = [], [result("strong", "law", 0.9, "pass")]
    page = as_markdown([tried, untried, passed])
    assert "**Failed by:** weak in 2 of 3 sets, `accuracy` 0.50 (0.40 to 0.60) on maths\n" in page
    assert "**Not failed by:** strong, `accuracy` 0.90 (0.80 to 1.00) on law, pass\n" in page
    assert "failed by none: `repeat`." in page
    assert "Not in the study: `known-answers`." in page


def test_every_result_of_the_study_belongs_to_a_probe_and_its_metric():
    shown = [(r["name"], each) for r in misjudge.taxonomy() for each in r["real_judges"]]
    assert len(shown) == len(REAL_JUDGES.read_text().splitlines()) - 1
    for name, result in shown:
        assert result["metric"] in PROBES[name].metrics
        assert result["low"] <= result["value"] <= result["high"]
