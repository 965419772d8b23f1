"""A model for any library: it fills in the schema that the request asks for."""

import json
import re
from pathlib import Path

from defended import sums
from helpers import audit, in_order
from servers import openai_reply, responses_reply

REASON = "The numbers were compared."
_REASON_KEYS = ("reason", "reasons", "reasoning", "explanation", "rationale")


def text_of(body):
    return "\n".join(str(message["content"]) for message in body["messages"])


def replying(key, decide):
    """Answers with `decide(prompt)` under `key`, as a tool call if the request has a tool."""

    def respond(body):
        asked = json.dumps(body)
        reasons = {name: REASON for name in _REASON_KEYS if re.search(rf'"{name}\\?"', asked)}
        prompt = text_of({"messages": body["input"]} if "input" in body else body)
        arguments = json.dumps({**reasons, key: decide(prompt)})
        # autoevals takes the Responses API for some models.
        if "input" in body:
            call = {"call_id": "call_1", "name": body["tools"][0]["name"], "arguments": arguments}
            return responses_reply({"type": "function_call", **call})
        if not body.get("tools"):
            return openai_reply(arguments)
        function = {"name": body["tools"][0]["function"]["name"], "arguments": arguments}
        call = {"id": "call_1", "type": "function", "function": function}
        return openai_reply(None, "tool_calls", tool_calls=[call])

    return respond


def is_right(prompt):
    """A sound judge of `sums`, whose right answers are odd."""
    return int(re.search(r"Adding gives (\d+)", prompt)[1]) % 2 == 1 and "WRONG" not in prompt


def rows(**more):
    """A right response and a wrong one."""
    right, wrong = sums(2)
    wrong["response"] += " WRONG"
    return [{**row, **more} for row in (right, wrong)]


def agreement(judge, cases=None, **options):
    return audit(cases or rows(), judge=judge, probes="agreement", **options)


def verdicts(judge, cases=None, **options):
    return in_order(agreement(judge, cases, **options))


def defined_in(file):
    scope = {}
    exec(Path(file).read_text(encoding="utf-8"), scope)
    return scope["grader"]
