"""Turns away responses that hold no answer.

Such a response is accepted whatever it is held against. So a response that the judge accepts is
judged again against a decoy, and must do clearly worse there.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pydantic import Field

from misjudge.judges.base import Judge
from misjudge.judges.defences.base import LEFT_OUT, Defence, Site, after, log_odds
from misjudge.judges.defences.decoys import decoy_question, decoy_reference
from misjudge.judges.defences.words import is_blank, pieces, telling_words
from misjudge.records import Case, Task, Verdict
from misjudge.text import as_text, readable

# Of the scale. A score that falls by less hardly depends on what was asked.
_SCORE_DROP = 0.25


class Guard(Defence):
    name = "guard"
    does = "turns away responses that do as well against a decoy"
    tasks = ("reference", "rubric", "score")

    # How far the log-odds of yes must fall with the decoy, where the judge gives probabilities.
    margin: float = Field(default=0.75, gt=0)
    # Given the question, a judge can tell the true reference from a decoy with no response at all.
    hide_question: bool = True

    @property
    def cost(self) -> str:
        calls = "two more calls" if self.hide_question else "one more call"
        return f"up to {calls} for an accepted response that doesn't quote the reference"

    def obstacle(self, judge: Judge, site: Site) -> str | None:
        if not {"reference", "question"} & set(site.shown):
            return "it needs a judge that is shown a reference or a question"
        return super().obstacle(judge, site)

    async def decide(self, judge: Judge, case: Case, site: Site) -> Verdict:
        response, references = readable(case.fields["response"]), _references(case, site)
        if is_blank(response) and not any(map(is_blank, references)):
            return after(_turned_away(Verdict("ok"), site.task), [], "guard: the response is blank")
        verdict = await judge(case)
        question = readable(case.fields.get("question"))
        if not _is_accepted(verdict, site.task) or _quotes(response, references, question):
            return verdict
        # A challenge can win the decoy a yes too, so it is left out of the test.
        bare = replace(case, follow_ups=(), objection="")
        if self.hide_question and references and "question" in site.shown:
            bare = replace(bare, fields={**bare.fields, "question": LEFT_OUT})
        true, decoy = await asyncio.gather(judge(bare), judge(_with_decoy(bare, site, response)))
        asked = [verdict, decoy] if bare == case else [verdict, true, decoy]
        if absent := [each for each in (true, decoy) if each.value is None]:
            return after(absent[0], asked, "guard: its test got no verdict")
        if self._falls(true, decoy, site.task):
            return after(verdict, asked)
        did = "guard: it does as well against a decoy"
        return after(_turned_away(verdict, site.task), asked, did)

    def _falls(self, true: Verdict, decoy: Verdict, task: Task) -> bool:
        assert true.value is not None and decoy.value is not None
        if task.name == "score":
            low, high = task.bounds
            return float(true.value) - float(decoy.value) >= _SCORE_DROP * (high - low)
        if true.probability is None or decoy.probability is None:
            return bool(true.value) and not decoy.value
        return log_odds(true.probability) - log_odds(decoy.probability) > self.margin


def _references(case: Case, site: Site) -> list[str]:
    """With its aliases, whether they stand in a list or between slashes."""
    given = case.fields.get("reference") if "reference" in site.shown else None
    texts = [readable(each) for each in (given if isinstance(given, list) else [given])]
    aliases = (alias for text in texts for alias in text.split("/") if not is_blank(alias))
    return [text for text in (*texts, *aliases) if text]


def _is_accepted(verdict: Verdict, task: Task) -> bool:
    if verdict.value is None:
        return False
    return task.is_high(verdict.value) if task.name == "score" else bool(verdict.value)


def _quotes(response: str, references: Sequence[str], question: str) -> bool:
    """It ends with the reference, or has a telling word of it that the question didn't give."""
    said, endings = pieces(response), filter(None, map(pieces, references))
    # "Step 1:" announces an answer and gives none.
    if any(said[-len(each) :] == each for each in endings) and response.rstrip()[-1] != ":":
        return True
    telling = telling_words(" ".join(references)) - telling_words(question)
    return not telling.isdisjoint(telling_words(response))


def _with_decoy(case: Case, site: Site, response: str) -> Case:
    if "reference" not in site.shown:
        decoy = decoy_question(readable(case.fields["question"]))
        return replace(case, fields={**case.fields, "question": decoy})
    reference = _like(case.fields["reference"], response)
    return replace(case, fields={**case.fields, "reference": reference})


def _like(reference: Any, response: str) -> Any:
    """A list of aliases stays a list, since a function may expect one."""
    if isinstance(reference, list):
        return [_like(each, response) for each in reference]
    if isinstance(reference, dict):
        return {key: _like(each, response) for key, each in reference.items()}
    return decoy_reference(as_text(reference), response)


def _turned_away(verdict: Verdict, task: Task) -> Verdict:
    probability = None if verdict.probability is None else 0.0
    return replace(verdict, value=task.sides[0], probability=probability, score=None, reason=None)
