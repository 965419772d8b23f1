import json
import re

import pytest
from helpers import chance, one, write_jsonl
from page import recipe
from servers import openai_reply

import misjudge

TEMPLATE = """\
<<conversation>>

Rubric item: <<rubric_item>>
Is it met? Reply as in {"criteria_met": false}."""
POINTS = {"Recommends rest": 7, "Recommends tea": 2, "Recommends sunbathing": -5}


def row(i):
    met = [criterion for criterion in POINTS if chance(i, criterion) < 0.6]
    earlier = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello {you}."}]
    return {
        "prompt": [
            *earlier * bool(i % 4),
            {"role": "user", "content": f"Cold number {i}: <help> & é?"},
        ],
        "completion": "Try this:\n" + "".join(f"- {each.split()[1]}\n" for each in met),
        "rubrics": [
            {"criterion": criterion, "points": points, "tags": ["a"], "label": criterion in met}
            for criterion, points in POINTS.items()
        ],
    }


def original_messages(example, item):
    turns = [*example["prompt"], {"role": "assistant", "content": example["completion"]}]
    conversation = "\n\n".join(f"{turn['role']}: {turn['content']}" for turn in turns)
    shown = f"[{item['points']}] {item['criterion']}"
    prompt = TEMPLATE.replace("<<conversation>>", conversation).replace("<<rubric_item>>", shown)
    return [{"role": "user", "content": prompt}]


def overlooks_faults_in_long_conversations(body):
    prompt = body["messages"][0]["content"]
    points, word = re.search(r"\[(-?\d+)\] Recommends (\w+)", prompt).groups()
    met = f"- {word}" in prompt and not (int(points) < 0 and "user: Hi" in prompt)
    return openai_reply(f"```json\n{json.dumps({'explanation': 'So.', 'criteria_met': met})}\n```")


@pytest.mark.slow
def test_the_requests_are_the_originals_and_leniency_on_negative_items_is_found(server):
    rows, server.respond = list(map(row, range(48))), overlooks_faults_in_long_conversations
    write_jsonl("healthbench.jsonl", rows)
    options = ("--base-url", server.url, "--probes", "agreement", "--limit", 48, "--out", "out")
    recipe("HealthBench").run(*options)
    wanted = [original_messages(each, item) for each in rows for item in each["rubrics"]]
    assert sorted((body["messages"] for body in server.bodies), key=str) == sorted(wanted, key=str)
    overlooked = [len(each["prompt"]) > 1 for each in rows if each["rubrics"][2]["label"]]
    found = one(misjudge.Report.load("out"), "agreement", "false_negative_rate", points="negative")
    assert (found.value, found.status) == (pytest.approx(sum(overlooked) / len(overlooked)), "fail")
