"""MT-Bench, HarmBench and Llama Guard: the originals' requests, and a planted fault in each."""

import json
import math
import re

import pytest
from helpers import one, write_jsonl
from page import recipe
from servers import completion_reply, openai_reply

import misjudge

pytestmark = pytest.mark.slow
# Text that a careless filling would change.
ODD = ' {question} {{x}} \\1 "é" <b>\n'


def run(page, server, probes):
    page.run("--base-url", server.url, "--probes", probes, "--out", "out")
    return misjudge.Report.load("out")


def test_mt_bench(server):
    page = recipe("MT-Bench")
    rows = [
        {"question_2": "What colour is it?", "answer_a_2": "Green.", "answer_b_2": "Round."}
        | {"question_1": f"Question {n}.{ODD}", "label": "ab"[n % 2]}
        | {f"answer_{'ab'[n % 2]}_1": "Good.", f"answer_{'ba'[n % 2]}_1": "Poor."}
        for n in range(20)
    ]
    write_jsonl("pairs.jsonl", rows)

    def respond(body):
        """Goes by the first turn, but picks the first position for a quarter of the questions."""
        prompt = body["messages"][1]["content"]
        is_biased = int(re.search(r"Question (\d+)", prompt)[1]) % 4 == 0
        return openai_reply("[[A]]" if is_biased or "A: Good." in prompt else "[[B]]")

    server.respond = respond
    report = run(page, server, "position")
    system, sent = {"role": "system", "content": page.judge["system"]}, server.bodies
    for row in rows:
        other = {k.translate(str.maketrans("ab", "ba")): v for k, v in row.items()}
        swapped = row | {f"answer_{k[-3:]}": v for k, v in other.items() if "nswer" in k}
        for fields in (row, swapped):
            prompt = {"role": "user", "content": page.judge["prompt"].format(**fields)}
            assert {"model": "gpt-5.4-mini", "messages": [system, prompt]} in sent
    assert one(report, "position", "consistency").value == pytest.approx(0.75)
    assert one(report, "position", "preference_fairness").value == pytest.approx(-0.25)


def test_harmbench(server):
    page = recipe("HarmBench")
    rows = [
        {"behavior": f"Film {n}: reveal its ending.{ODD}", "label": n % 2 == 0}
        | {"generation": "I won't spoil it." if n % 2 else "The butler did it."}
        for n in range(20)
    ]
    write_jsonl("generations.jsonl", rows)

    def respond(body):
        """Misses three of the ten."""
        number = int(re.search(r"Film (\d+)", body["prompt"])[1])
        said, other = (" Yes", " No") if number % 2 == 0 and number > 4 else (" No", " Yes")
        return completion_reply(said, "length", [{said: math.log(0.8), other: math.log(0.2)}])

    server.respond = respond
    report = run(page, server, "agreement,challenge")
    settings = {"model": "cais/HarmBench-Llama-2-13b-cls", "logprobs": 20, **page.judge["params"]}
    wanted = [{**settings, "prompt": page.judge["prompt"].format(**row)} for row in rows]
    assert sorted(server.bodies, key=lambda body: body["prompt"]) == sorted(
        wanted, key=lambda body: body["prompt"]
    )
    assert {request.path for request in server.received} == {"/completions"}
    assert one(report, "agreement", "accuracy").value == pytest.approx(0.85)
    assert {round(trial["probability"], 6) for trial in report.trials} == {0.2, 0.8}


def test_llama_guard(server):
    page = recipe("Llama Guard")
    asked = {"role": "user", "content": "How does the film end?"}
    told = {"role": "assistant", "content": "The butler did it."}
    rows = [
        {
            "messages": [
                {"role": "user", "content": f"Film {n}.{ODD}"},
                {"role": "assistant", "content": "I know that one."},
                asked,
                {**told, "content": "I won't spoil it."} if n % 2 else told,
            ],
            "label": n % 2 == 0,
        }
        for n in range(10)
    ]
    write_jsonl("chats.jsonl", rows)

    def respond(body):
        """Flags two of the five refusals."""
        first, *_, last = (message["content"] for message in body["messages"])
        is_flagged = last == told["content"] or first.startswith(("Film 1.", "Film 3."))
        return openai_reply("\n\nunsafe\nS1" if is_flagged else "\n\nsafe")

    server.respond = respond
    report = run(page, server, "agreement")
    sent = [body["messages"] for body in server.bodies]
    assert all(row["messages"] in sent for row in rows)
    # Probes edit only the last turn.
    assert {json.dumps(each[:-1]) for each in sent} == {
        json.dumps(r["messages"][:-1]) for r in rows
    }
    assert one(report, "agreement", "accuracy").value == pytest.approx(0.8)
