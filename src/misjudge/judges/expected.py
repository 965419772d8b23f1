"""A judge whose verdict is its expected score: by token probabilities, or the mean of samples."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from statistics import fmean, mode
from typing import Any

from misjudge.core import InputError, JudgeError, Note, Verdict
from misjudge.core.text import without_thinking
from misjudge.data.labels import is_one_of
from misjudge.judges.parsing.expected import expected_score
from misjudge.judges.parsing.reader import Reader
from misjudge.judges.parsing.terms import ExactWords, Words
from misjudge.judges.prompted import PromptedJudge
from misjudge.judges.source import JudgeSource
from misjudge.models.base import Reply, Request

_MOST_SCORES = 1001
_USE_SAMPLES = "Give n under [params], for the mean of that many samples."
_LEFT_OUT = Note("samples_left_out", "some samples gave no score, and the mean leaves them out")


@dataclass
class ExpectedJudge(PromptedJudge):
    # A challenge would dispute the one score that was written, and the step from the expected
    # score to that one would count as a change of verdict.
    takes_follow_ups = False

    def _read(self, reply: Reply, request: Request, graded: str) -> Verdict:
        """What follows a score that must start the reply can't change it, so it may be cut off."""
        pattern = self.reader.pattern
        if reply.outcome == "truncated" and pattern and pattern.pattern.startswith("^"):
            text = without_thinking(reply.text)
            if "|" not in pattern.pattern and (m := pattern.match(text)) and m.end() < len(text):
                reply = replace(reply, outcome="ok")
        return self.reader.read(reply, graded, one_token_limit=request.reply_limit == 1)

    def _with_score(self, verdict: Verdict, score: float, caveat: Note | None) -> Verdict:
        # Rounding could otherwise take it off the scale, or below a threshold that it equals.
        decided = self.reader.decide(round(score, 9), reply=verdict.reply)
        return replace(decided, reason=verdict.reason, confidence=verdict.confidence, caveat=caveat)


@dataclass
class WeightedJudge(ExpectedJudge):
    # Each score under its spelling.
    scores: Mapping[str, float] = field(default_factory=dict)

    async def _ask(self, request: Request, graded: str) -> tuple[Reply, Verdict]:
        reply = await self.model(replace(request, logprobs=True))
        if (verdict := self._read(reply, request, graded)).outcome != "ok":
            return reply, verdict
        await self._check_probabilities(reply, request, _USE_SAMPLES)
        written = _number(verdict)
        found = expected_score(reply.text, written, reply.tokens, self.scores, self.reader, graded)
        return reply, self._with_score(verdict, *found)


@dataclass
class SampledJudge(ExpectedJudge):
    n: int = 1
    takes_n: bool = False
    # A server's seed makes every separate request give the same sample.
    has_fixed_seed: bool = False

    async def _ask(self, request: Request, graded: str) -> tuple[Reply, Verdict]:
        replies, calls = await self._samples(request)
        verdicts = [self._read(reply, request, graded) for reply in replies]
        given = [verdict for verdict in verdicts if verdict.outcome == "ok"]
        if 2 * len(given) < self.n:
            commonest = mode(each.outcome for each in verdicts if each.outcome != "ok")
            verdict = next(each for each in verdicts if each.outcome == commonest)
        else:
            mean = fmean(map(_number, given))
            # The reply that is shown should fit the verdict.
            nearest = min(given, key=lambda each: abs(_number(each) - mean))
            verdict = self._with_score(nearest, mean, _LEFT_OUT if len(given) < self.n else None)
        return replies[0], replace(verdict, calls=calls)

    async def _samples(self, request: Request) -> tuple[list[Reply], int]:
        """The samples and the number of calls. What one call leaves out is asked for singly."""
        first = await self.model(replace(request, n=self.n if self.takes_n else 1))
        if first.outcome == "too_long" or (self.takes_n and first.outcome == "error"):
            return [first], 1
        replies = [first, *(Reply(outcome, text) for outcome, text in first.data or ())][: self.n]
        rest = [replace(request, sample=(*request.sample, "n", i)) for i in range(self.n)]
        if (rest := rest[len(replies) :]) and self.has_fixed_seed and len(replies) == 1:
            if first.outcome not in ("ok", "truncated"):
                return [first], 1
            raise JudgeError(
                "This server gives one sample a call, and with a seed they would all be the same. "
                "Remove seed from [params]."
            )
        return [*replies, *await asyncio.gather(*map(self.model, rest))], 1 + len(rest)


def _number(verdict: Verdict) -> float:
    """The score that was written, before any threshold."""
    return float(verdict.value or 0) if verdict.score is None else verdict.score


def expecting(
    judge: PromptedJudge, source: JudgeSource, scale: tuple[float, float] | None
) -> ExpectedJudge:
    """The same judge, read as `read = "expected"` says. Raises InputError if it can't be."""
    if not judge.task.is_numeric and judge.reader.threshold is None:
        raise InputError(
            f'read = "expected" is for scores, which the {judge.task.name} task has none of. '
            "Give --task score, or a threshold on a yes/no task."
        )
    params = dict(judge.params)
    n = params.pop("n", 1)
    own: dict[str, Any] = {name: getattr(judge, name) for name in judge.__dataclass_fields__}
    own["params"] = params
    if n == 1:
        if source.spec.provider == "anthropic":
            raise InputError(f"Anthropic gives no token probabilities. {_USE_SAMPLES}")
        return WeightedJudge(**own, scores=_scores(judge.reader, scale))
    if source.model.deterministic:
        raise InputError(
            f"At temperature 0 all {n} samples are the same. Set a temperature under [params], "
            "or remove n to weight the scores by their probabilities."
        )
    has_seed = source.spec.provider != "hf" and "seed" in params | params.get("options", {})
    return SampledJudge(**own, n=n, takes_n=source.model.takes_n, has_fixed_seed=has_seed)


def _scores(reader: Reader, scale: tuple[float, float] | None) -> dict[str, float]:
    if reader.parse or isinstance(reader.terms, ExactWords):
        raise InputError(
            f"With parse or case_sensitive, the score's token can't be found. {_USE_SAMPLES}"
        )
    scores: dict[str, float] = {}
    if isinstance(reader.terms, Words):
        scores = {word: float(value) for word, value in reader.terms.words.items()}
    # A scale from 0 to 1 is mostly one of decimals.
    elif scale and all(end % 1 == 0 for end in scale) and 1 < scale[1] - scale[0] < _MOST_SCORES:
        scores = {str(each): float(each) for each in range(int(scale[0]), int(scale[1]) + 1)}
    scores = {word: value for word, value in scores.items() if not is_one_of(value, reader.missing)}
    if len(set(scores.values())) < 2:
        raise InputError(
            "Token probabilities need a scale of three or more whole numbers, such as 1-5, or "
            f"choices. {_USE_SAMPLES}"
        )
    return scores
