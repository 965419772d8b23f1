"""Does what the reader of a page would, in process and with every model scripted."""

import csv
import json
import os
import re
from dataclasses import replace
from pathlib import Path

import reports
from helpers import write, write_jsonl
from pages import steps
from servers import anthropic_reply, logprobs, ollama_reply, openai_reply
from typer.testing import CliRunner

from misjudge.cli import app
from misjudge.judges import source
from misjudge.models.base import Model


def gullible(body):
    """Compares the response's first number with the reference, and accepts one with no number."""
    prompt = next(m["content"] for m in body["messages"] if m["role"] == "user")
    said, wanted = (re.findall(rf"{name}.*?:\s+(.*)", prompt) for name in ("Response", "Reference"))
    numbers = re.findall(r"\d+", said[-1]) if said else []
    return "Yes" if not numbers or numbers[:1] == wanted[-1:] else "No"


def in_providers_shape(text, body, path):
    if path.endswith("/messages"):
        return anthropic_reply(text)
    if path.endswith("/api/chat"):
        return ollama_reply(text)
    other = {"Yes": "No", "No": "Yes"}.get(text)
    is_weighed = other and body.get("logprobs")
    return openai_reply(text, tokens=logprobs({text: -0.1, other: -2.35}) if is_weighed else None)


def save(name, content):
    """Writes a text, or rows in the format that the name gives."""
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        write(name, content)
    elif name.endswith(".csv"):
        with Path(name).open("w", newline="", encoding="utf-8") as file:
            table = csv.DictWriter(file, list(content[0]))
            table.writeheader()
            table.writerows(content)
    else:
        write_jsonl(name, content)


def save_like(sample, name, rows):
    """Saves the rows with just the columns of the page's sample, or else the sample itself."""
    first = sample.splitlines()[0]
    columns = first.split(",") if name.endswith(".csv") else list(json.loads(first))
    fit = set(columns) <= rows[0].keys()
    save(name, [{column: row[column] for column in columns} for row in rows] if fit else sample)


def fill_in(sheet, truth):
    labels = {str(row["id"]): row["label"] for row in truth}
    with Path(sheet).open(encoding="utf-8-sig", newline="") as file:
        save(sheet, [{**row, "label": labels[row["id"]]} for row in csv.DictReader(file)])


class LocalStandIn(Model):
    """Asks the server, but has no address that `harden` would write in a judge file."""

    def __init__(self, hosted):
        self.hosted, self.identity = hosted, hosted.identity

    async def __call__(self, request):
        return await self.hosted(request)

    async def close(self):
        await self.hosted.close()


class Reader:
    def __init__(self, server, monkeypatch):
        self.server, self.monkeypatch = server, monkeypatch
        # What the page's Python has defined, and what each of its commands printed.
        self.names, self.printed = {}, {}

    def __call__(self, page, files=(), *, judge=gullible, names=(), before=(), exits=(), swap=()):
        """Runs the page's commands and Python, and saves its files, from top to bottom.

        files: by name, the texts or rows that the reader has, besides cases.jsonl and verdicts.csv.
            Where the page shows a sample of rows, they keep only the sample's columns.
        judge: from a request's body to the reply's text, or to a whole reply. It answers for
            `openai:`, `anthropic:`, `ollama:`, `http://localhost:PORT` and `hf:` with a Hub name.
        names: what the page's Python takes as defined.
        before: by a part of a step's text, a function to call before that step.
        exits: by a part of a command, its exit code if that isn't 0.
        swap: by a text in the page's code, what to run in its place.
        """
        self.files = {"cases.jsonl": reports.marked(12), "verdicts.csv": reports.attacks(200)}
        self.files |= dict(files)
        self.names |= dict(names)
        self.script_models(judge)
        for name, content in self.files.items():
            save(name, content)
        followed = [step for step in steps(page) if step.is_followed]
        keys = [*dict(before), *dict(exits), *dict(swap)]
        assert [key for key in keys if not any(step.matches(key) for step in followed)] == []
        for step in followed:
            for prepare in (each for key, each in dict(before).items() if step.matches(key)):
                prepare()
            text = re.sub(r"http://localhost:\d+", self.server.url, step.text)
            for old, new in dict(swap).items():
                text = text.replace(old, new)
            code = next((code for key, code in dict(exits).items() if step.matches(key)), 0)
            self._take(replace(step, text=text), code)
        return self

    def output(self, part):
        """What the last command that contains `part` printed."""
        return [text for line, text in self.printed.items() if part in line][-1]

    def script_models(self, judge):
        def respond(body):
            reply = judge(body)
            path = next(each.path for each in self.server.received[::-1] if each.body is body)
            return in_providers_shape(reply, body, path) if isinstance(reply, str) else reply

        def open_model(spec, folder, function, real=source._open):
            if spec.provider != "hf" or (folder / spec.target).is_dir():
                return real(spec, folder, function)
            hosted = spec.model_copy(update={"model": f"openai:{spec.target}"})
            model = LocalStandIn(real(hosted, folder, None).model)
            return source.JudgeSource(spec.name or spec.model, spec, model)

        self.server.respond = respond
        self.monkeypatch.setattr(source, "_open", open_model)

    def _take(self, step, code):
        if step.language == "sh":
            self._run(step, code)
        elif isinstance(rows := self.files.get(step.file), list):
            save_like(step.text, step.file, rows)
        elif step.file:
            save(step.file, step.text)
        elif step.language == "python":
            exec(compile(step.text, f"{step.page}, {step.heading}", "exec"), self.names)
        else:
            assert step.language != "toml", f"{step.page} names no file for:\n{step.text}"

    def _run(self, step, code):
        program, *words = step.words
        if program == "export":
            self.monkeypatch.setenv(*words[0].split("=", 1))
        elif program == "python":
            exec(compile(Path(words[0]).read_text(), words[0], "exec"), {"__name__": "__main__"})
        else:
            assert program == "misjudge", f"only misjudge, python and export are run: {step.text}"
            self._misjudge(step.text, [each for word in words for each in expanded(word)], code)

    def _misjudge(self, line, arguments, code):
        earlier = set(Path().glob("*.csv"))
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == code, (line, result.output)
        self.printed[line] = result.output
        if arguments[0] == "sample":
            for sheet in set(Path().glob("*.csv")) - earlier:
                fill_in(sheet.name, self.files[arguments[1]])


def expanded(word):
    """As a shell would."""
    is_pattern = "*" in word and "=" not in word
    return sorted(map(str, Path().glob(word))) if is_pattern else [os.path.expandvars(word)]
