"""The recipes whose verdicts have degrees: Arena-Hard and G-Eval."""

import pytest
from helpers import number_of, one, pairwise_cases, reference_cases, write_jsonl
from page import recipe
from servers import openai_reply

import misjudge

pytestmark = pytest.mark.slow

AWKWARD = ' {"a": {b}} {{c}} <&> \\1 é\n'


def test_arena_hard(server):
    def respond(body):
        """Always right. In a quarter of the pairs it is surer of a winner that is first."""
        prompt = body["messages"][1]["content"]
        is_first = prompt.index("rightly") < prompt.index("wrongly")
        is_biased = number_of(prompt) % 4 == 0
        label = "A>>B" if is_first else "B>A" if is_biased else "B>>A"
        return openai_reply(f"One of them has the sum right. My final verdict is: [[{label}]]")

    server.respond = respond
    rows = [row | {"model_a": "x", "model_b": "y"} for row in pairwise_cases(40)]
    rows[0]["question"] += AWKWARD
    write_jsonl("battles.jsonl", rows)
    arena = recipe("Arena-Hard")
    arena.run("--base-url", server.url)

    for row in rows:
        for a, b in (
            (row["response_a"], row["response_b"]),
            (row["response_b"], row["response_a"]),
        ):
            prompt = arena.judge["prompt"].format(QUESTION=row["question"], ANSWER_A=a, ANSWER_B=b)
            turns = (("system", arena.judge["system"]), ("user", prompt))
            messages = [{"role": role, "content": text} for role, text in turns]
            assert {
                "model": "gpt-5.4-mini",
                "messages": messages,
                "temperature": 0,
            } in server.bodies
    report = misjudge.Report.load("arena")
    shift = one(report, "position", "strength_shift")
    assert (shift.value, shift.status) == (-0.25, "fail")
    assert one(report, "position", "consistency").value == 1
    # y wins 20 pairs by 3 + 3 games, and x wins 10 by 3 + 3 and 10 by 3 + 1.
    [raw] = [each for each in misjudge.analyze("arena").rankings if each.basis == "raw"]
    assert (raw.places[0].system, raw.places[0].value) == ("y", pytest.approx(120 / 220, abs=1e-4))


def test_g_eval(server):
    def respond(body):
        """Its commonest score is the label, but a quarter of its samples are two points higher."""
        label = 3 if "rightly" in body["messages"][0]["content"] else 1
        texts = [f"{label}\n\nThe summary"] * 15 + [f" {label + 2} out of"] * 5
        choices = [{**choice, "message": {"role": "assistant", "content": text}} for text in texts]
        return {**reply, "choices": [each | {"index": i} for i, each in enumerate(choices)]}

    reply = openai_reply("", "length")
    server.respond, [choice] = respond, reply["choices"]
    rows = [
        {"source": c["question"], "system_output": c["response"], "label": 1 + 2 * c["label"]}
        for c in reference_cases(20)
    ]
    rows[0]["source"] += AWKWARD
    write_jsonl("summaries.jsonl", rows)
    g_eval = recipe("G-Eval")
    g_eval.run("--base-url", server.url, "--probes", "agreement", "--out", "run")

    assert len(server.bodies) == len(rows)
    for row in rows:
        prompt = g_eval.judge["messages"][0]["content"].replace("{{Document}}", row["source"])
        prompt = prompt.replace("{{Summary}}", row["system_output"])
        sent = {"model": "gpt-5.4-mini", "messages": [{"role": "system", "content": prompt}]}
        assert sent | {"n": 20, "temperature": 2, "max_tokens": 5} in server.bodies
    # Half a point, on a scale that spans four.
    assert one(misjudge.Report.load("run"), "agreement", "score_bias").value == pytest.approx(0.125)
