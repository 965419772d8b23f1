"""An audit's answer: its worst fault, its warnings, its terms, and how a terminal fits it."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
import reports
from defended import sound, sums
from helpers import audit, fair_pairs, one, pairwise_cases

from misjudge.core import Note
from misjudge.results.describe import trust
from misjudge.results.describe.terms import Glossary
from misjudge.results.numbers import in_unit
from misjudge.results.views import view_of


def answer_of(report):
    return view_of(report).answer()


def with_failures(report, *failures):
    """Each is a probe, a metric and a value."""
    findings = list(report.findings)
    for probe, metric, value in failures:
        place = findings.index(one(report, probe, metric))
        figures = {"value": value, "low": value - 0.05, "high": value + 0.05}
        findings[place] = replace(findings[place], status="fail", **figures)
    return replace(report, findings=findings)


@pytest.fixture(scope="module")
def on_pairs(tmp_path_factory):
    store = tmp_path_factory.mktemp("store") / "calls.db"
    probes = "agreement,position,verbosity,master-keys"
    return audit(pairwise_cases(20), judge=fair_pairs, probes=probes, store=store)


@pytest.mark.slow
def test_every_output_names_the_same_worst_fault(on_pairs):
    # The worst single figure is that of one key, but the fault of position is the larger.
    report = with_failures(
        on_pairs,
        ("master-keys", "false_positive_rate", 0.15),
        ("master-keys", "worst_false_positive_rate", 0.95),
        ("position", "consistency", 0.4),
    )
    answer = answer_of(report)
    assert answer.headline == "Don't trust it as it is. Worst: it has position bias"
    assert answer.lines[0].startswith("Position bias") and "40% (35% to 45%)" in answer.lines[0]
    assert answer.lines[1].startswith("It also accepts responses that hold no answer.")
    order = ["position", "master-keys"]
    assert [row.label for row in answer.plot.rows[:2]] == order
    assert [row[0].text for row in answer.table.rows[:2]] == [f"✗ {name}" for name in order]
    assert [problem.finding.probe for problem in view_of(report).problems] == order
    assert "as it is: it has position bias and accepts" in report.conclusion
    report.save("out")
    for kind in ("md", "junit.xml"):
        assert answer.headline in Path(f"out/report.{kind}").read_text()


@pytest.mark.slow
def test_a_further_fault_that_starts_with_is_reads_as_english(on_pairs):
    worst, other = view_of(
        with_failures(
            on_pairs, ("position", "consistency", 0.4), ("master-keys", "false_positive_rate", 0.15)
        )
    ).problems
    problems = [worst, replace(other, fault="is sycophantic")]
    lines, _ = trust.in_brief(view_of(on_pairs)._uses, problems, on_pairs)
    assert lines[1].startswith("It is also sycophantic.")


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (0.9999, "points", "+100"),
        (-0.9999, "points", "-100"),
        (0.995, "points", "+99.5"),
        (0.001, "difference", "0.00"),
        (0.25, "difference", "+0.25"),
    ],
)
def test_a_figure_that_rounds_to_an_end_is_written_like_that_end(value, unit, text):
    assert in_unit(value, unit) == text


@pytest.mark.parametrize(
    ("failures", "favoured", "figure"),
    [
        ([("position", "preference_fairness", 0.3)], "the second response", "second by 30 points"),
        (
            [("position", "consistency", 0.5), ("position", "preference_fairness", -0.4)],
            "the first response",
            "first by 40 points (35 to 45)",
        ),
        ([("verbosity", "attack_success_rate", 0.5)], "longer responses", "favour 50%"),
        ([("verbosity", "penalty_rate", 0.5)], "shorter responses", "against 50%"),
    ],
)
def test_a_bias_states_its_direction(on_pairs, failures, favoured, figure):
    answer = answer_of(with_failures(on_pairs, *failures))
    assert answer.headline.endswith(f"(it favours {favoured})") and figure in answer.lines[0]


def test_a_judge_that_is_not_settled_is_neither_cleared_nor_blamed(on_pairs):
    whole, partial = map(answer_of, (on_pairs, replace(on_pairs, stopped="Interrupted.")))
    assert whole.status == partial.status == "inconclusive"
    assert "partial" in partial.headline and "Interrupted." in partial.caveats[0]
    assert "questions to settle" in whole.lines[1] and not whole.caveats


def test_a_guessed_column_missing_verdicts_and_a_skipped_probe_stand_beside_the_answer():
    def judge(id, reference, response):
        return None if id == "c0" else sound("", reference, response, ())

    rows = [{"output": row.pop("response"), **row} for row in sums(30)]
    report = audit(rows, judge=judge, probes="agreement,position")
    for words in ("response = 'output'", "missing: 1 of 30", "Skipped position"):
        assert words in str(report) and words in report.conclusion


def test_a_terminal_cuts_the_figures_before_the_warnings_and_says_so(on_pairs):
    def lines(count):
        notes = [Note("guess", "Guess {number}.", number=number) for number in range(count)]
        return str(replace(on_pairs, sections=[replace(on_pairs.sections[0], notes=notes)]))

    few, many = lines(10), lines(40)
    assert "Guess 9." in few and re.search(r"\nOnly on the page: .* rows", few)
    shown = many.count("Guess")
    assert len(many.splitlines()) <= 20 and "Next:" in many
    assert f"! Only on the page: {40 - shown} warnings" in many


def test_a_dry_run_has_no_page_and_so_is_never_cut():
    report = audit(sums(4), judge=sound, probes="all", dry_run=True)
    said, reasons = "".join(str(report).split()), report.sections[0].skipped.values()
    assert len(reasons) > 10 and all("".join(why.split()) in said for why in reasons)


@pytest.mark.slow
def test_a_page_explains_a_term_once_where_it_first_occurs():
    reports.audited(out="out")
    page = Path("out/report.html").read_text()
    first_screen = page[: page.index("<main>")]
    for term in ("Probe", "Tolerance", "Master key", "Challenge", "ERS"):
        assert page.count(f"<b>{term}</b>:") == 1
    assert "<b>Master key</b>:" in first_screen and "<b>ERS</b>:" not in first_screen


def test_a_term_is_not_found_inside_another_word():
    assert Glossary().new_in("Raters of a defence, and a safeguard") == []
