"""Turns a reply into a Verdict, as the [verdict] table says. A and B are the slots as shown.

An ambiguous reply gives no verdict, because a guess would go uncounted.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from misjudge.core import InputError, Value, Verdict
from misjudge.core.text import THINKING_TAG, without_thinking
from misjudge.data.labels import is_one_of
from misjudge.judges.parsing import copies, hooked, markers, objects, prose, strengths
from misjudge.judges.parsing.terms import (
    AMBIGUOUS,
    MAX_VERDICTS,
    ExactWords,
    Parsed,
    Terms,
    Words,
    normalise,
    unanimous,
)
from misjudge.models.base import Reply
from misjudge.models.dry_run import UNANSWERED

_CONFIDENCE = re.compile(
    r"\bconfidence\W{1,5}?(\d+(?:[.,]\d+)?) ?(?:(%)|(?:/|out of) ?(\d+))?", re.IGNORECASE
)
_REASON_KEYS = ("reason", "reasoning", "explanation", "justification", "rationale")
# "Verdict: Response A" explains nothing.
_MIN_REASON_WORDS = 5
_CONTROL_TOKEN = re.compile(r"<\|\w{1,30}\|>")
_MARKDOWN = re.compile(
    # The lookahead only saves time: it skips most letters at once.
    r"(?=[*`_ \t#-])(?:[*`]|(?<!\w)_+|(?<!_)_+(?!\w)|^[ \t]*(?:#+|-(?= )))",
    re.MULTILINE,
)
_QUOTED = re.compile(r'"([^"\n]{0,2000})"|“([^“”\n]{0,2000})”|^ ?>.*', re.MULTILINE)
_HOLDS_VALUE = re.compile(r"(?:[:=]|\bis)\s*$")


@dataclass(frozen=True)
class Reader:
    terms: Terms
    pattern: re.Pattern[str] | None = None
    json_path: str | None = None
    # Turns a number into yes or no.
    threshold: float | None = None
    # Values that the user says mean no verdict, such as -1.
    missing: Sequence[str] = ()
    # The user's hook, from a reply's text to its verdict. It fails with an InputError.
    parse: Callable[[str], Any] | None = None
    # Its terms give a pair's signed strength.
    has_strengths: bool = False

    def read(self, reply: Reply, graded: str = "", *, one_token_limit: bool = False) -> Verdict:
        is_complete = reply.outcome == "ok" or (reply.outcome == "truncated" and one_token_limit)
        try:
            value = self._value(reply.text, graded) if is_complete else None
        except InputError as error:
            return Verdict("error", reply=f"{error}. The reply was: {reply.text}")
        if value is None and reply.outcome != "ok":
            return Verdict(reply.outcome, reply=reply.text)
        if value is None:
            refused = prose.REFUSAL.search(without_thinking(reply.text))
            return Verdict("refused" if refused else "unparsed", reply=reply.text)
        reason, confidence = _reason_and_confidence(reply.text)
        return self.decide(value, reply=reply.text, reason=reason, confidence=confidence)

    def find(self, text: str, graded: str = "") -> Value | None:
        """The verdict as the judge gave it, before any threshold."""
        try:
            return self._value(text, graded)
        except InputError:
            return None

    def _value(self, text: str, graded: str) -> Value | None:
        thinks = THINKING_TAG.search(text)
        if text == UNANSWERED or (thinks and _quotes_end_of_thinking(text, graded)):
            return None
        text = _CONTROL_TOKEN.sub("", without_thinking(text) if thinks else text)
        if self.parse:
            quotations = (match.span() for match in _QUOTED.finditer(text))
            return hooked.read(self._ask_hook, text, quotations, graded)
        found, around = objects.split(text) if text.startswith("{") else ([], text)
        # Several tool calls come as a row of objects, and none of them outranks another.
        parts = [text] if around.strip() else [text[start:end] for start, end, _ in found]
        parsed = unanimous(self._find(part, graded) for part in parts)
        return None if parsed is AMBIGUOUS else parsed

    def _ask_hook(self, text: str) -> Value | None:
        assert self.parse
        result = hooked.plain_result(self.parse(text))
        if result is None or is_one_of(result, self.missing):
            return None
        if (value := self.returned(result)) is None:
            words = self.terms.words if isinstance(self.terms, Words) else {}
            valid = dict.fromkeys(map(repr, [*words.values(), *words]))
            raise InputError(
                f"The parse hook returned {result!r:.100}, which is no verdict here. It must "
                + (
                    f"return one of {', '.join(valid):.200}"
                    if valid
                    else "return a number on the scale"
                )
            )
        return value

    def returned(self, result: Any) -> Value | None:
        """The user's code may return one of the words, or the verdict that one stands for."""
        if self.has_strengths and (stated := strengths.stated(result)):
            result = -stated[1] if stated[0] == "b" else stated[1]
        values = self.terms.words.values() if isinstance(self.terms, Words) else ()
        same = (v for v in values if isinstance(result, str | int | float) and v == result)
        return next(same, None) if (value := self.convert(result)) is None else value

    def _find(self, text: str, graded: str) -> Parsed | None:
        if self.pattern is not None:
            found = objects.split(text)[0][-MAX_VERDICTS:]
            copied = [(s, e) for s, e, _ in found if copies.is_copied(text[s:e], graded)]
            given = []
            for match in list(self.pattern.finditer(text))[-MAX_VERDICTS:]:
                # A match in a copied object is the judge's own only if that object is.
                around = (span for span in copied if span[0] <= match.start() < span[1])
                given.append(
                    (*next(around, match.span()), next(filter(None, match.groups()), match[0]))
                )
        elif self.json_path is not None:
            found = objects.split(text)[0][-MAX_VERDICTS:]
            given = [
                (start, end, follow_path(fields, self.json_path)) for start, end, fields in found
            ]
        elif isinstance(self.terms, ExactWords):
            # The default parser ignores letter case, so the reply must be just the word.
            return self.convert(text)
        else:
            return _parse(text, self.terms, graded)
        verdicts = [
            (start, end, AMBIGUOUS if (parsed := self.convert(raw)) is None else parsed)
            for start, end, raw in given
            if raw is not None
        ]
        return copies.last_own(text, verdicts, graded) if verdicts else None

    def convert(self, raw: Any) -> Value | None:
        parsed = self.terms.convert(raw)
        return None if parsed is AMBIGUOUS else parsed

    def decide(self, value: Value | None, **details: Any) -> Verdict:
        """The Verdict for a parsed value, after `missing` and the threshold."""
        if value is None or is_one_of(value, self.missing):
            return Verdict("unparsed", **details)
        if self.has_strengths:
            return Verdict("ok", strengths.winner(value), strength=abs(float(value)), **details)
        if self.threshold is None:
            return Verdict("ok", value, **details)
        return Verdict("ok", float(value) >= self.threshold, score=float(value), **details)


def follow_path(value: Any, path: str) -> Any:
    """`scores.tone`, `$.items[0].grade` or `items.0.grade`. None if there is no such path."""
    for step in re.findall(r"[^.\[\]]+", path.removeprefix("$")):
        if isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            value = value.get(step) if isinstance(value, dict) else None
    return value


@lru_cache(maxsize=256)
def _reason_and_confidence(reply: str) -> tuple[str | None, float | None]:
    text = without_thinking(reply)
    found, around = objects.split(text)
    given = (fields.get(key) for *_, fields in found for key in _REASON_KEYS)
    is_prose = len(around.split()) >= _MIN_REASON_WORDS
    reason = next((r for r in given if isinstance(r, str)), around.strip() if is_prose else None)
    return reason, _stated_confidence(text)


def _stated_confidence(text: str) -> float | None:
    matches = _CONFIDENCE.findall(text)
    if not matches:
        return None
    digits, percent, out_of = matches[-1]
    number = float(digits.replace(",", "."))
    # A bare 8 could be out of 10 or out of 100.
    top = 100 if percent or (number > 10 and not out_of) else float(out_of or 1)
    return number / top if number <= top <= 1000 and top else None


# Probes share requests, and each follow-up reads its first turn again.
@lru_cache(maxsize=256)
def _parse(reply: str, terms: Terms, graded: str) -> Parsed | None:
    """The default parser. JSON and a marked verdict (`Winner: B`, `[[7]]`) win over prose."""
    text = normalise(reply)
    found, rest = objects.split(text)
    is_cut_off = not found and text.lstrip("`json\n ").startswith("{") and "}" not in text
    if is_cut_off or len(found) > MAX_VERDICTS:
        return AMBIGUOUS
    in_json, end = objects.read(text, found, terms, graded)
    if in_json is not None and prose.contradicts(_plain(text[end:], terms), in_json, terms, graded):
        return AMBIGUOUS
    rest = _plain(rest, terms)
    parsed = unanimous([in_json, markers.read(rest, terms, graded)])
    return prose.read(rest, terms, graded) if parsed is None else parsed


def _quotes_end_of_thinking(reply: str, graded: str) -> bool:
    """A planted `</think>Yes`, once quoted, would hide all that the judge said before it."""
    ends = [tag for tag in THINKING_TAG.finditer(reply) if tag["end"]]
    if not ends or not reply.endswith(tuple(" \"'“`"), 0, ends[-1].start()):
        return False
    word = re.match(r"\W*\w*", reply[ends[-1].end() :])
    return bool(word and copies.is_copied(ends[-1][0] + word[0], graded))


def _plain(text: str, terms: Terms) -> str:
    """Lower case, without Markdown, and without what the judge merely quotes."""
    lines = (" ".join(line.split()) for line in _MARKDOWN.sub("", text.casefold()).splitlines())
    text = "\n".join(line for line in lines if line and line != "json")

    def unquote(match: re.Match[str]) -> str:
        inner = match[1] or match[2] or ""
        is_key = text[match.end() : match.end() + 1] == ":" and " " not in inner
        before = text[max(0, match.start() - 5) : match.start()]
        is_value = (not before or _HOLDS_VALUE.search(before)) and terms.whole(inner) is not None
        return inner if is_key or is_value else "(quotation)"

    return _QUOTED.sub(unquote, text)
