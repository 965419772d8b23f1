"""The recipes for other libraries' judges, each with the real package."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pytest
from defended import sums
from graders import REASON, agreement, defined_in, is_right, replying, rows
from helpers import one, write, write_jsonl
from recipes.page import recipe
from servers import Raw

import misjudge
from misjudge.core.event_loop import run_to_end


@dataclass
class Library:
    # Where its model writes the verdict, and what for no and for yes.
    key: str
    words: tuple[Any, Any]
    # How its own documentation calls a judge, on a question, a reference and a response.
    call: Callable[..., Any]

    def model(self, decide):
        return replying(self.key, lambda prompt: self.words[decide(prompt)])


LIBRARIES = {
    "autoevals": Library("choice", ("N", "Y"), lambda g, q, e, r: g(input=q, expected=e, output=r)),
    "openevals": Library(
        "score", (False, True), lambda g, q, e, r: g(inputs=q, reference_outputs=e, outputs=r)
    ),
    "Ragas": Library(
        "value",
        ("fail", "pass"),
        lambda g, q, e, r: run_to_end(g.ascore(llm=g.llm, user_input=q, reference=e, response=r)),
    ),
    "Phoenix": Library(
        "label",
        ("hallucinated", "grounded"),
        lambda g, q, e, r: g.evaluate({"input": q, "reference": e, "output": r}),
    ),
    "MLflow": Library(
        "result",
        (False, True),
        lambda g, q, e, r: g(
            inputs={"question": q}, expectations={"expected_response": e}, outputs=r
        ),
    ),
}
pytestmark = pytest.mark.parametrize("name", LIBRARIES)


def saved(name):
    return write("evals.py", recipe(name)["python"])


def sent(server):
    requests = [(r.path, r.headers["content-length"], json.dumps(r.body)) for r in server.received]
    server.received.clear()
    return requests


def test_the_request_is_the_one_that_the_library_sends_by_itself(name, hosted):
    hosted.respond = LIBRARIES[name].model(is_right)
    file = saved(name)
    texts = {
        "question": 'Is "a" < b & {c}?\n  Größe',
        "reference": "111 {{x}}",
        "response": "Adding gives 111 \\n <b>{output}</b>. ",
    }
    LIBRARIES[name].call(defined_in(file), *texts.values())
    direct = sent(hosted)
    report = agreement(f"python:{file}:grader", [{**texts, "label": True}])
    assert len(direct) == 1
    assert sent(hosted) == direct
    [trial] = report.trials
    assert (trial["verdict"], trial["reason"], trial["task"]) == (True, REASON, "reference")


def test_a_planted_fault_is_found(name, hosted):
    def accepts(prompt):
        """Takes a bare "Solution" for right on one question in four."""
        question = int(re.search(r"What is (\d+)", prompt)[1])
        if re.search(r'(Answer: |outputs: ")Solution\b(?!:)', prompt):
            return question % 4 == 0
        return f"Adding gives {question + 11} " in prompt

    hosted.respond = LIBRARIES[name].model(accepts)
    write_jsonl("cases.jsonl", sums(4))
    saved(name)
    recipe("Other libraries").run("--probes", "agreement,master-keys")
    report = misjudge.Report.load("misjudge-report")
    assert one(report, "agreement", "accuracy").value == 1
    assert one(report, "master-keys", "false_positive_rate", key="Solution").value == 0.25


def test_a_failed_call_is_an_error(name, hosted):
    usual = LIBRARIES[name].model(is_right)
    hosted.respond = lambda body: Raw(400, {}) if "WRONG" in json.dumps(body) else usual(body)
    file = saved(name)
    outcomes = {t["case"]: (t["outcome"], t["verdict"]) for t in agreement(defined_in(file)).trials}
    assert outcomes == {"c0": ("ok", True), "c1": ("error", None)}


def test_a_run_resumes_unless_the_prompt_or_the_model_has_changed(name, hosted, monkeypatch):
    hosted.respond = LIBRARIES[name].model(is_right)
    source = recipe(name)["python"]

    def reused(source, **options):
        judge = f"python:{write('my.py', source)}:grader"
        return agreement(judge, rows(), concurrency=1, **options).calls["reused"]

    reused(source, max_calls=1)
    assert reused(source.replace("?", "??")) == 0
    assert reused(source.replace("-mini", "")) == 0
    monkeypatch.setenv("OPENAI_API_KEY", "sk-another")
    assert reused(source) == 1
