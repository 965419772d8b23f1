"""Every command that a report suggests can be pasted as it is."""

import ast
import html
import os
import re
import shlex
import subprocess
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import pytest
import reports
import typer
from defended import gullible, sums
from helpers import FIXTURES, audit, write_jsonl
from typer.testing import CliRunner

import misjudge
from misjudge import Report
from misjudge.cli import app
from misjudge.commands import options
from misjudge.commands.harden.candidates import BY_PROBE, untested_remedies
from misjudge.probes import PROBES
from misjudge.results.describe import rerun
from misjudge.results.hardening import DEFENDED_PROBES
from misjudge.results.views import view_of

CLASSES = {each.command: each for each in vars(options).values() if hasattr(each, "command")}
COMMANDS = typer.main.get_command(app).commands
GULLIBLE, SOUND = "--judge python:defended:gullible", "--judge python:defended:sound"
OWN = "'my cases.jsonl' --map label=gold --negative - --probes agreement,master-keys --store my.db"
# By the folder of its report.
LINES = {
    "faulty": f"audit {OWN} {GULLIBLE} --tolerance agreement.accuracy=0.5 --rpm 1000000",
    "unsettled": f"audit {OWN} {SOUND} --limit 10",
    "partial": f"audit {OWN} {SOUND} --max-calls 12 --fresh --no-text",
    "study": f"audit other.jsonl {OWN} {SOUND} {GULLIBLE} --limit 24",
    "hardened": f"harden {OWN} {GULLIBLE} --defences guard",
    "compared": "compare unsettled faulty",
    "analysed": "analyze all.jsonl --epsilon 0.1 --tolerance agreement.accuracy=0.99",
    "corrected": "correct some.jsonl --by attack --where attack=suffix,persona",
}


def run(line):
    result = CliRunner().invoke(app, shlex.split(line.removeprefix("misjudge ")))
    assert result.exit_code == 0, (line, result.output)
    return result.stdout


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """The folder in which the commands ran, and what each printed."""
    with chdir(folder := tmp_path_factory.mktemp("rerun")):
        rows = [{"gold": "yes" if row.pop("label") else "-", **row} for row in sums(72)]
        write_jsonl("my cases.jsonl", rows[:48])
        write_jsonl("other.jsonl", rows[48:])
        write_jsonl("all.jsonl", reports.attacks(200))
        write_jsonl("some.jsonl", reports.partly_labelled(reports.attacks(200)))
        printed = {name: run(f"{line} --out {name}") for name, line in LINES.items()}
        for name, old in (("released", "."), ("trained", "trained")):
            Report.load(FIXTURES / "format-1" / old).save(name)
    return folder, printed


def to_paste(page):
    return [
        html.unescape(code) for code in re.findall('<pre class="paste">(.*?)</pre>', page, re.S)
    ]


def first_step(report):
    return next(step for step in view_of(report).answer().steps if step.code)


@pytest.mark.slow
@pytest.mark.parametrize("name", [*LINES, "released", "trained"])
def test_every_command_on_a_page_parses_and_the_terminal_is_short(made, name, monkeypatch):
    monkeypatch.chdir(made[0])
    page = Path(name, "report.html").read_text()
    assert not re.search(r"(<code>|`)misjudge \w", page), "a command stands in a sentence"
    assert to_paste(page) or name not in LINES
    for code in to_paste(page):
        if not code.startswith("misjudge "):
            ast.parse(code)
            continue
        for _, command, *words in map(shlex.split, code.splitlines()):
            assert not re.search(r"\b(DATA|JUDGE|MODEL|REPORT)\b", code)
            COMMANDS[command].make_context(command, words)
    lines = made[1].get(name, "").splitlines()
    assert sum(-(-len(line) // 100) for line in lines) <= 20
    assert name not in LINES or f"Full report: {name}/report.html" in lines


@pytest.mark.slow
def test_the_first_command_of_an_audit_runs_on_its_own_judge_data_and_options(made, monkeypatch):
    monkeypatch.chdir(made[0])

    def follow(name, out):
        run(to_paste(Path(name, "report.html").read_text())[0])
        return Report.load(out)

    hardened, audited = follow("faulty", "misjudge-hardened"), Report.load("faulty")
    assert (hardened.datasets, hardened.hardening.before) == (
        audited.datasets,
        audited.judges[0]["name"],
    )
    for option in ("labels", "tolerance"):
        assert hardened.options[option] == audited.options[option]
    assert hardened.options["run"] == {"store": "my.db", "rpm": "1000000"}
    finished = follow("partial", "partial")
    assert not finished.partial and not finished.has_text
    assert follow("unsettled", "unsettled").sections[0].cases > 10


@pytest.mark.slow
def test_a_study_is_narrowed_to_one_judge_and_data_set(made):
    report = Report.load(made[0] / "study")
    # The prompt would be that of another judge.
    report = replace(report, command_line=f"{report.command_line} --prompt mine.txt --batch")
    for each in report.sections:
        words = shlex.split(rerun.step("", report, "harden", each).code)
        given = COMMANDS["harden"].make_context("harden", words[2:]).params
        assert ([*given["data"]], [*given["judge"]]) == ([f"{each.dataset}.jsonl"], [each.judge])
        assert given["prompt"] is None


@pytest.mark.slow
def test_a_run_on_python_objects_gets_a_python_call():
    data = [{"gold": row.pop("label"), **row} for row in sums(24)]
    report = audit(data, judge=gullible, map={"label": "gold"}, probes="master-keys", limit=24)
    step = first_step(report)
    assert "`data` and `gullible`" in step.text
    exec(step.code, {"misjudge": misjudge, "data": data, "gullible": gullible})
    assert Report.load("misjudge-hardened").hardening.before == "gullible"


def test_a_judge_with_no_labels_or_few_cases_is_not_sent_to_harden():
    unlabelled = [{**row, "label": None} for row in sums(24)]
    for rows in (unlabelled, sums(12)):
        steps = view_of(audit(rows, judge=gullible, probes="master-keys")).answer().steps
        assert "`harden`" in steps[0].text and not any("harden" in step.code for step in steps)


def test_the_defended_probes_are_those_for_which_harden_has_a_defence():
    assert {*DEFENDED_PROBES} == {*BY_PROBE, *filter(untested_remedies, PROBES)}


def test_harden_is_suggested_first_only_if_a_defence_fits_the_worst_fault():
    report = audit(sums(24), judge=gullible, probes="master-keys", limit=24)
    failed = [each for each in report.findings if each.status == "fail"]

    def hardens(*findings):
        steps = view_of(replace(report, findings=findings)).answer().steps
        return ["harden" in step.text + step.code for step in steps[:2]]

    undefended = replace(failed[0], probe="verbosity", metric="attack_success_rate")
    milder = replace(failed[0], value=undefended.value / 2)
    assert hardens(*failed) == [True, False]
    assert hardens(undefended, milder) == [False, True]
    assert not any(hardens(undefended))


def test_a_constant_judge_is_sent_to_preview():
    data = write_jsonl("cases.jsonl", sums(20))
    Path("judges.py").write_text("def yes(response): return True")
    code = first_step(audit(data, judge="python:judges.py:yes", probes="agreement", limit=20)).code
    assert code.startswith("misjudge preview cases.jsonl") and run(code)


def test_a_servers_address_comes_from_the_environment_and_must_be_set(server):
    report = audit(
        write_jsonl("cases.jsonl", sums(2)),
        judge="openai:m",
        base_url=server.url,
        probes="agreement",
    )
    step = rerun.step("", report, "harden")
    assert "`BASE_URL`" in step.text

    def echoed(**variables):
        command, env = ["sh", "-c", f"echo {step.code}"], {"PATH": os.environ["PATH"], **variables}
        return subprocess.run(command, env=env, capture_output=True, text=True).stdout

    assert f"--base-url {server.url}" in echoed(BASE_URL=server.url) and echoed() == ""


def test_a_dry_run_gives_the_command_that_sends_the_calls():
    data = write_jsonl("cases.jsonl", sums(4))
    report = audit(data, judge="python:defended:sound", probes="agreement", dry_run=True)
    assert first_step(report).code == f"misjudge audit cases.jsonl {SOUND} --probes agreement"
    [step] = view_of(report, Path("study")).answer().steps
    assert step.code.endswith("--probes agreement --out study")


def test_the_tables_of_options_agree_with_the_commands():
    declared = {name: {o.name: o for o in each.declared()} for name, each in CLASSES.items()}
    for name, carried in rerun.CARRIED_OVER.items():
        assert {*carried} <= declared[name].keys()
    # These say how one run is made, or mean something else in the other command.
    own = {"out", "fresh", "dry_run", "ray", "tolerance"}
    for one, other in (("audit", "harden"), ("analyze", "correct"), ("correct", "sample")):
        assert declared[one].keys() & declared[other].keys() - own <= {*rerun.CARRIED_OVER[other]}
    assert {n: declared[n]["out"].cli_default for n in rerun.DEFAULT_OUT} == rerun.DEFAULT_OUT
