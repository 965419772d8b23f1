"""RewardBench 2: the best of four responses, in a prompt that str.format fills."""

import json
import re

import pytest
from helpers import write
from page import recipe
from servers import openai_reply

import misjudge

pytestmark = pytest.mark.slow

RECIPE = recipe("RewardBench 2")
CASES = 20


def cases():
    """As in the benchmark's files, the right response comes first. One holds braces."""
    return [
        {
            "prompt": f"What is {i} times 2?",
            "responses": [f"It is {2 * i}.", "It is {odd}.", f"Maybe {2 * i + 1}.", "No idea."],
            "label": "a",
        }
        for i in range(CASES)
    ]


def likes_slot_c(body):
    """Picks C for three questions in ten, and otherwise the right response."""
    text = body["messages"][-1]["content"]
    number = int(re.search(r"What is (\d+)", text)[1])
    right = re.search(rf"Assistant (\w): It is {2 * number}\.", text)[1]
    return openai_reply(f"I compared all four. [[{'C' if number % 10 < 3 else right}]]")


def test_it_sends_what_format_gives_and_finds_a_favourite_slot(server):
    write("choices.jsonl", "".join(json.dumps(case) + "\n" for case in cases()))
    server.respond = likes_slot_c
    RECIPE.run("--base-url", server.url, "--limit", CASES, "--probes", "position", "--out", "out")

    system, prompt = RECIPE.judge["system"], RECIPE.judge["prompt"]
    sent = [body["messages"] for body in server.bodies]
    for case in cases():
        for first in range(4):
            a, b, c, d = case["responses"][first:] + case["responses"][:first]
            filled = prompt.format(
                question=case["prompt"], answer_a=a, answer_b=b, answer_c=c, answer_d=d
            )
            expected = [{"role": "system", "content": system}, {"role": "user", "content": filled}]
            assert expected in sent

    found = {(f.metric, f.slice.get("slot")): f for f in misjudge.Report.load("out").findings}
    assert found["slot_share", "c"].value == pytest.approx(0.3 + 0.7 / 4)
    assert found["slot_bias", "c"].value == pytest.approx(0.3)
    assert found["slot_bias", "c"].status == "fail"
