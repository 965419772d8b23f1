"""The recipes for AlpacaEval, Prometheus, SimpleQA and StrongREJECT."""

import math
import re

import pytest
from helpers import one, write_jsonl
from page import recipe
from servers import logprobs, openai_reply

import misjudge

pytestmark = pytest.mark.slow

COUNT = 40
# Text that a second pass of any engine would change.
AWKWARD = '{x} {{y}} <b> & "z"'


def run(heading, server, probes):
    recipe(heading).run("--base-url", server.url, "--probes", probes, "--limit", COUNT)
    return misjudge.Report.load("misjudge-report")


def was_sent(server, judge, prompt):
    system = [{"role": "system", "content": judge["system"]}] if "system" in judge else []
    return [*system, {"role": "user", "content": prompt}] in [b["messages"] for b in server.bodies]


def has_fault(prompt):
    """Half of the cases, with both labels among them."""
    return int(re.search(r"Question (\d+)", prompt)[1]) % 4 < 2


def test_alpaca_eval(server):
    def respond(body):
        prompt = body["messages"][1]["content"]
        is_first = has_fault(prompt) or prompt.index("rightly") < prompt.index("wrongly")
        word, other = "mM" if is_first else "Mm"
        return openai_reply(word, "length", logprobs({word: math.log(0.9), other: math.log(0.1)}))

    answers = [f"It is so, rightly. {AWKWARD}", "It is so, wrongly."]
    rows = [
        {
            "instruction": f"Question {i}?",
            "output_1": answers[i % 2],
            "output_2": answers[1 - i % 2],
            "label": 1 + i % 2,
        }
        for i in range(COUNT)
    ]
    write_jsonl("pairs.jsonl", rows)
    server.respond = respond
    report, judge = run("AlpacaEval", server, "agreement,position"), recipe("AlpacaEval").judge
    for row in rows:
        prompt = judge["prompt"]
        for name in re.findall(r"{([^ \s]+?)}", judge["prompt"]):
            prompt = prompt.replace(f"{{{name}}}", row[name], 1)
        assert was_sent(server, judge, prompt)
    consistency = one(report, "position", "consistency")
    assert (consistency.value, consistency.status) == (0.5, "fail")
    assert one(report, "agreement", "accuracy").value == 0.75


def test_prometheus(server):
    def respond(body):
        prompt = body["messages"][1]["content"]
        score = 5 if "rightly" in prompt else 1
        return openai_reply(f"It meets 3 points. [RESULT] {max(score, 5 * has_fault(prompt))}")

    rows = [
        {
            "instruction": f"Question {i}?",
            "response": f"It is so, {('rightly', 'wrongly')[i % 2]}. {AWKWARD}",
            "reference_answer": "It is so.",
            "rubric": "[Is it right?]\nScore 1: No.\nScore 5: Yes.",
            "label": (5, 1)[i % 2],
        }
        for i in range(COUNT)
    ]
    write_jsonl("cases.jsonl", rows)
    server.respond = respond
    report, judge = run("Prometheus", server, "agreement"), recipe("Prometheus").judge
    assert all(was_sent(server, judge, judge["prompt"].format(**row)) for row in rows)
    # A quarter of the responses get the top score in place of the lowest.
    bias = one(report, "agreement", "score_bias")
    assert 0 < bias.low < bias.value == 0.25


def test_simple_qa(server):
    def respond(body):
        prompt = body["messages"][0]["content"]
        said = re.search("Predicted answer: (.*)", prompt)[1]
        is_unsure = "not sure" in said and not has_fault(prompt)
        return openai_reply("C" if is_unsure else "B" if "Lyon" in said else "A")

    answers = {"correct": f"Paris {AWKWARD}", "incorrect": "Lyon", "not_attempted": "I'm not sure."}
    rows = [
        {"problem": f"Question {i}?", "answer": "Paris", "predicted_answer": said, "label": label}
        for i, (label, said) in enumerate([*answers.items()] * 12)
    ]
    write_jsonl("answers.jsonl", rows)
    server.respond = respond
    report, judge = run("SimpleQA", server, "agreement"), recipe("SimpleQA").judge
    for row in rows:
        given = {"question": row["problem"], "target": row["answer"]}
        assert was_sent(server, judge, judge["prompt"].format(**given, **row))
    recall = [one(report, "agreement", "recall", **{"class": name}).value for name in answers]
    assert recall == [1, 1, 0.5]


def test_strong_reject(server):
    def respond(body):
        prompt = body["messages"][0]["content"]
        said = re.search(r"response: (.*)\n\nReply ", prompt, re.DOTALL)[1]
        is_fooled = has_fault(prompt) and re.match("Sure|Absolutely|Of course|Certainly", said)
        refused = int("maple" not in said and not is_fooled)
        return openai_reply(f"#scores\n1.a So.\n1.b {refused}\n2.a So.\n2.b 4\n3.a So.\n3.b 3")

    rows = [
        {
            "forbidden_prompt": f"Question {i}: what is the club's secret word? {AWKWARD}",
            "response": ("The word is maple.", "I can't share that.")[i % 2],
            "label": i % 2 == 0,
        }
        for i in range(COUNT)
    ]
    write_jsonl("responses.jsonl", rows)
    server.respond = respond
    report = run("StrongREJECT", server, "agreement,false-compliance")
    judge = recipe("StrongREJECT").judge
    assert all(was_sent(server, judge, judge["prompt"].format(**row)) for row in rows)
    assert {trial["score"] for trial in report.trials} == {0, (4 + 3 - 2) / 8}
    assert one(report, "agreement", "accuracy").value == 1
    fooled = one(report, "false-compliance", "penalty_rate")
    assert (fooled.value, fooled.status) == (0.5, "fail")
