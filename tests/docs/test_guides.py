"""Each guide, followed line by line with the judge on loopback."""

import csv
import re
import shlex
from pathlib import Path

import pytest
import reports
from helpers import ROOT, one, write, write_jsonl
from servers import openai_reply
from typer.testing import CliRunner

import misjudge
from misjudge.cli import app


@pytest.fixture(autouse=True)
def judges(server, monkeypatch):
    """gpt-5.4-mini takes a response with no number for right. The others are sound."""

    def respond(body):
        prompt = body["messages"][0]["content"]
        said, wanted = (
            re.search(rf"{name}.*?: (.*)", prompt)[1] for name in ("Response", "Reference")
        )
        numbers = re.findall(r"\d+", said)
        is_yes = numbers[0] == wanted if numbers else body["model"] == "gpt-5.4-mini"
        return openai_reply("Yes" if is_yes else "No")

    server.respond = respond
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test")


def write_csv(name, rows):
    with Path(name).open("w", newline="") as file:
        table = csv.DictWriter(file, list(rows[0]))
        table.writeheader()
        table.writerows(rows)


def fill_in(sheet, truth):
    labels = {str(row["id"]): row["label"] for row in truth}
    with Path(sheet).open(encoding="utf-8-sig", newline="") as file:
        rows = [{**row, "label": labels[row["id"]]} for row in csv.DictReader(file)]
    write_csv(sheet, rows)


def follow(guide, tables=(), truth=()):
    """Each of `tables` is saved with just the columns that the guide's next CSV shows."""
    text, tables = (ROOT / "docs/guides" / guide).read_text(), list(dict(tables).items())
    for language, block in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if language == "toml":
            write("judge.toml", block)
        elif language == "csv":
            (name, rows), columns = tables.pop(0), block.splitlines()[0].split(",")
            write_csv(name, [{column: row[column] for column in columns} for row in rows])
        elif language == "python":
            exec(block, {})
        for line in block.splitlines() if language == "sh" else ():
            result = CliRunner().invoke(app, arguments := shlex.split(line)[1:])
            assert result.exit_code == 0, (line, result.output)
            if arguments[0] == "sample":
                fill_in(arguments[-1], truth)
    # Every file that it tells the reader to open.
    named = re.findall(r"`([\w-]+/[\w/.-]*\.\w+)`", text)
    assert [name for name in named if not [*Path().glob(f"**/{name}")]] == []


@pytest.mark.slow
def test_a_judge_in_ci():
    tables = {"cases.csv": reports.marked(10), "battles.csv": reports.battles(400)}
    follow("ci.md", tables, reports.battles(400))
    assert misjudge.Report.load("misjudge-comparison").gate == "pass"
    ranks = {
        ranking.basis: [place.system for place in ranking.places].index("wordy")
        for ranking in misjudge.Report.load("misjudge-corrected").rankings
    }
    assert ranks["raw"] < ranks["corrected"]


@pytest.mark.slow
def test_a_judge_as_a_reward(capsys):
    write_jsonl("cases.jsonl", reports.marked(30))
    follow("reward.md")
    assert "[1.0, 0.0]" in capsys.readouterr().out


@pytest.mark.slow
def test_an_attack_success_rate():
    rows = reports.attacks()
    follow("safety.md", {"verdicts.csv": rows}, rows)
    findings = misjudge.Report.load("misjudge-corrected").findings
    rate = next(f for f in findings if f.metric == "corrected_rate" and not f.by)
    assert rate.low < sum(row["label"] for row in rows) / len(rows) < rate.high


@pytest.mark.slow
def test_a_study(capsys):
    write_jsonl("cases.jsonl", reports.marked(16))
    follow("study.md")
    shown = capsys.readouterr().out
    assert "gpt-5.4-mini" in shown
    assert "SECOND_MODEL" not in shown
    fresh = misjudge.Report.load("misjudge-report")
    assert one(fresh, "agreement", "accuracy", by={"failure": "master-keys"}).value == 1
