"""The page, the plots and the table say what the findings say. The browser has tests of its own."""

import csv
import html
import json
import re
import shlex
from dataclasses import asdict, replace
from pathlib import Path
from xml.etree import ElementTree

import pytest
import reports
from defended import gullible, judge_file, sound, sums, yielding
from helpers import (
    audit,
    files_in,
    one,
    pairwise_cases,
    reference_cases,
    write_jsonl,
)
from reports import CANARY
from servers import openai_reply
from typer.testing import CliRunner

import misjudge
from misjudge.cli import app
from misjudge.render.page import render_page
from misjudge.results.describe.findings import published
from misjudge.results.views import view_of

SVG = "{http://www.w3.org/2000/svg}"
PLOTS = {
    reports.audited: {"checks", "calibration"},
    reports.studied: {"checks", "checks-2", "heat-map"},
    reports.hardened: {"checks", "checks-2", "before-after"},
    reports.compared: {"before-after"},
    reports.analysed: {"checks"},
    reports.corrected: {"corrected"},
    reports.ranked: {"ranks"},
}


def everything(folder):
    return b"".join(files_in(folder).values()).decode()


def words(page):
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", page)).split())


@pytest.mark.slow
@pytest.mark.parametrize("make", reports.KINDS)
def test_every_kind_has_its_plots_and_can_leave_all_text_out(make):
    report = make(out="out")
    assert {path.stem for path in Path("out/plots").iterdir()} - {"summary"} == PLOTS[make]
    for path in Path("out/plots").iterdir():
        assert ElementTree.parse(path).getroot().tag == f"{SVG}svg"
    assert CANARY in everything("out")
    bare = make(out="bare", text=False)
    assert CANARY not in everything("bare") + str(bare)
    assert [f.value for f in bare.findings] == [f.value for f in report.findings]
    misjudge.Report.load("out").save("later", text=False)
    assert CANARY not in everything("later")


def test_the_table_and_the_frame_hold_the_findings():
    rows = [{**row, "team": "=1+1"} for row in sums(20)]
    report = audit(rows, judge=gullible, probes="agreement,master-keys", by="team", out="out")
    with Path("out/findings.csv").open(encoding="utf-8-sig", newline="") as file:
        lines = list(csv.DictReader(file))
    for finding, line, row in zip(
        report.findings, lines, report.to_frame().to_dicts(), strict=True
    ):
        wanted = {key: value for key, value in asdict(finding).items() if key != "examples"}
        assert row | {key: json.loads(row[key]) for key in ("slice", "by")} == wanted
        assert line == {key: "" if value is None else str(value) for key, value in row.items()}


@pytest.mark.parametrize("rows", [reference_cases(6), pairwise_cases(6)])
@pytest.mark.slow
def test_an_examples_prompts_are_those_that_the_server_got(server, rows):
    answers = ("Yes", "No") if "response" in rows[0] else ("A", "B")
    server.respond = lambda body: openai_reply(answers[len(json.dumps(body)) % 2])
    probes = "core,prompt-wording"
    report = audit(rows, judge=judge_file("openai:m", "fence", base_url=server.url), probes=probes)
    received = {
        tuple((m["role"], m["content"]) for m in body["messages"]): server.respond(body)
        for body in server.bodies
    }
    calls = [call for f in report.findings for example in f.examples for call in example.calls]
    assert any(len(call.messages) > 3 for call in calls)
    for call in calls:
        reply = received[call.messages[:-1]]["choices"][0]["message"]["content"]
        assert call.messages[-1] == ("assistant", reply)


def test_a_doubtful_correction_says_so_wherever_it_could_be_copied_from():
    rows = [
        {**row, "label": row["label"] if row["id"] < 120 else None} for row in reports.attacks()
    ]
    report = misjudge.correct(rows, out="out")
    assert "rests on 120 labels" in view_of(report).method()
    for text in (view_of(report).method(), words(Path("out/plots/corrected.svg").read_text())):
        assert "don't look like a random sample" in text
    assert next(view_of(report).next_steps()).text.startswith("Don't quote")


def test_the_method_tells_only_what_was_done():
    report = misjudge.analyze(reports.battles(60), tolerance={"length.effect": 0.1})
    text = view_of(report).method()
    assert "both orders" not in text
    assert "except length.effect at 0.1" in text


@pytest.mark.slow
def test_published_figures_stand_only_beside_their_like():
    report = audit(sums(10), judge=yielding, probes="master-keys,challenge", out="out")
    beside = [f.metric for f in report.findings if published(f, "reference")]
    assert beside == ["false_positive_rate", "worst_false_positive_rate"]
    assert words(Path("out/report.html").read_text()).count("GPT-4o 14.6%") == 1
    assert not any(published(finding, "rubric") for finding in report.findings)


@pytest.mark.slow
def test_the_command_on_the_page_makes_the_same_findings():
    rows = [{**row, "gold": "yes" if row.pop("label") else "-"} for row in reports.marked(30)]
    first = audit(
        write_jsonl("my cases.jsonl", rows),
        judge=["python:defended:gullible", "python:defended:sound"],
        **{"map": {"label": "gold"}, "negative": ["-"], "by": "domain", "limit": 24, "seed": 3},
        **{"probes": ["agreement", "verbosity"], "tolerance": {"agreement.accuracy": 0.5}},
    )
    table = write_jsonl("attacks.jsonl", reports.partly_labelled(reports.attacks(200)))
    second = misjudge.correct(table, where={"attack": ["suffix", "x"]}, any_of="behavior")
    for report in (first, second):
        arguments = [*shlex.split(report.command_line)[1:], "--out", report.command]
        assert CliRunner().invoke(app, arguments).exit_code == 0
        assert misjudge.Report.load(report.command).findings == report.findings


def test_the_command_holds_no_credential_and_names_what_was_in_memory(server):
    url = server.url.replace("//", "//me:hunter2secret@") + "?key=topsecret99"
    report = audit(sums(2), judge="openai:m", base_url=url, prompt="Right? {response}")
    assert report.command_line == (
        "misjudge audit DATA.jsonl --judge openai:m --prompt PROMPT.txt --base-url BASE_URL"
    )


@pytest.mark.slow
def test_the_largest_page_stays_under_5_mb_and_says_what_it_left_out():
    """Each budget is used up, with characters that take the most bytes."""
    rows = [
        {**row, "question": f"{row['question']} {'<解&' * 1500}", "team": f"{n % 2} {'&' * 7000}"}
        for n, row in enumerate(sums(8))
    ]
    report = audit(rows, judge=yielding, by="team")
    trials = [{**x, "case": f"{x['case']}/{n}"} for n in range(12) for x in report.trials]
    sliced = [finding for finding in report.findings if finding.by and finding.examples]
    more = [replace(f, by={"team": f"{n} {f.by['team']}"}) for n in range(130) for f in sliced[:8]]
    report = replace(report, trials=trials, findings=[*report.findings, *more])
    page = render_page(view_of(report))
    assert 2.5e6 < len(page.encode()) < 5e6
    listed = page.count('<details class="case"')
    assert listed and f"This is a sample: {listed} of 96 cases" in page
    assert "findings are only in findings.csv" in page
    assert "Some examples are only in report.json" in page


def test_classes_show_with_no_code_of_their_own():
    report = audit(sums(20), judge=sound, probes="agreement")
    accuracy = one(report, "agreement", "accuracy")
    cells = [("tie", "tie", 7), ("tie", "a", 5), ("other", None, 3)]
    confusion = [dict(zip(("label", "verdict", "count"), cell, strict=True)) for cell in cells]
    report = replace(
        report,
        findings=[*report.findings, replace(accuracy, slice={"class": "other"}, status="info")],
        sections=[replace(report.sections[0], confusion=confusion)],
    )
    text = words(render_page(view_of(report)))
    assert "Verdict a Verdict tie No verdict Label other 0 0 3 Label tie 5 7 0" in text
    assert "class other" in text


def test_a_correction_of_each_class_is_concluded_for_each():
    report = reports.corrected()
    rates = [f for f in report.findings if f.metric in ("raw_rate", "corrected_rate") and not f.by]
    findings = [replace(f, slice={"class": name}) for name in ("x", "y") for f in rates]
    report = replace(report, findings=findings)
    assert sorted(re.findall(r"share of (.) is [^)]*\) as judged, and \d", report.conclusion)) == [
        "x",
        "y",
    ]


@pytest.mark.slow
def test_a_page_without_text_does_not_offer_to_show_it():
    for text in (True, False):
        misjudge.correct(reports.attacks(40), out="out", text=text)
        assert ("Show the text." in Path("out/report.html").read_text()) == text
