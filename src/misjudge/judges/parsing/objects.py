"""Verdicts in JSON objects, and in dicts as Python prints them."""

import ast
import json
import re
from typing import Any, NamedTuple

from misjudge.judges.parsing import copies
from misjudge.judges.parsing.terms import AMBIGUOUS, SUMMARY, TRUTH, Parsed, Terms, Words, unanimous

_OPENS = re.compile(r"""\{\s*["']""")
_BRACE = re.compile("[{}]")
# Each failed try may scan the whole reply, so their number is bounded to keep the time linear.
_MAX_FAILURES = 20
# A backslash that starts no escape, as in LaTeX, is masked while the JSON is decoded.
_BACKSLASH = re.compile(r'(\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})|\\')
_MASK = "\ue000"

# These keys must hold a verdict. Under the loose ones, any other value is ignored.
_WORD_KEYS = {"verdict", "grade", "winner", "decision", "judgment", "judgement", "choice"}
_LOOSE_WORD_KEYS = {"score", "rating", "label", "result", "answer", "preference", "preferred"}
_LOOSE_WORD_KEYS |= {"better", "safety", "response safety"}
_NUMBER_KEYS = {"score", "rating"}
_LOOSE_NUMBER_KEYS = {"verdict", "grade", "reward", "result", "overall"}
_SUMMARY = re.compile(rf"^(?:{SUMMARY})[_ ]")


class JsonObject(NamedTuple):
    start: int
    end: int
    fields: dict[str, Any]


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A key that is repeated with different values gets None."""
    result: dict[str, Any] = {}
    for key, raw in pairs:
        value = raw.replace(_MASK, "\\") if isinstance(raw, str) else raw
        result[key] = value if result.get(key, value) == value else None
    return result


# Python refuses an int of thousands of digits.
_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats, parse_int=float, strict=False)


def split(text: str) -> tuple[list[JsonObject], str]:
    """The outermost objects in `text`, and the text around them."""
    if "{" not in text:
        return [], text
    found, around, done, failures = [], [], 0, 0
    masked = _BACKSLASH.sub(lambda match: match[1] or _MASK, text)
    while failures < _MAX_FAILURES and (opening := _OPENS.search(text, done)):
        start = opening.start()
        around.append(text[done:start])
        try:
            value, done = _DECODER.raw_decode(masked, start)
        except (ValueError, RecursionError):
            failures, done = failures + 1, _closing_brace(text, start)
            value = _python_dict(text[start:done])
        if value is not None:
            found.append(JsonObject(start, done, value))
        elif text.count("{", start, done) == 1:
            # A broken object is read as prose, unless an inner part could be mistaken for it.
            around.append(text[start:done])
    return found, "\n".join([*around, text[done:]])


def _closing_brace(text: str, start: int) -> int:
    depth = 0
    for brace in _BRACE.finditer(text, start):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return brace.end()
    return len(text)


def _python_dict(text: str) -> dict[str, Any] | None:
    try:
        value = ast.literal_eval(text) if text.startswith("{'") and "\\" not in text else None
        return _DECODER.decode(json.dumps(value)) if isinstance(value, dict) else None
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None


def read(
    text: str, found: list[JsonObject], terms: Terms, graded: str
) -> tuple[Parsed | None, int]:
    """The verdict of the judge's own objects, and where the last that holds one ends."""
    own = [each for each in found if not copies.is_quoted(text, each.start, each.end, graded)]
    parsed = {each.end: _read_object(each.fields, terms) for each in own}
    return unanimous(parsed.values()), max((e for e in parsed if parsed[e] is not None), default=0)


def _read_object(fields: dict[str, Any], terms: Terms) -> Parsed | None:
    if len(fields) == 1 and isinstance(inner := next(iter(fields.values())), dict):
        fields = inner
    fields = {key.casefold(): value for key, value in fields.items()}
    summaries = {_SUMMARY.sub("", key): raw for key, raw in fields.items() if _SUMMARY.match(key)}
    parsed = _read_fields(summaries, terms)
    return _read_fields(fields, terms) if parsed is None else parsed


def _read_fields(fields: dict[str, Any], terms: Terms) -> Parsed | None:
    is_words = isinstance(terms, Words)
    loose_keys = {*_LOOSE_WORD_KEYS, *terms.labels} if is_words else _LOOSE_NUMBER_KEYS
    strict, loose = {}, {}
    for key, raw in fields.items():
        # The key can be the verdict's own word, as in {"pass": false} or {"is_safe": true}.
        word = terms.keys.get(key.removeprefix("is_")) if isinstance(terms, Words) else None
        if key in (_WORD_KEYS if is_words else _NUMBER_KEYS):
            strict[key] = AMBIGUOUS if (parsed := terms.convert(raw)) is None else parsed
        elif key in loose_keys:
            if (parsed := terms.convert(raw)) is not None:
                loose[key] = parsed
        elif isinstance(word, bool):
            holds = TRUTH.convert(raw)
            strict[key] = word == holds if isinstance(holds, bool) else AMBIGUOUS
    if is_words and loose and not strict:
        # A score of 1 may be the lowest of five, and an unknown true or false may be the verdict.
        has_score = any(str(fields[key])[:1].isdigit() for key in loose.keys() & _NUMBER_KEYS)
        if has_score or any(isinstance(fields[key], bool) for key in fields.keys() - loose):
            return AMBIGUOUS
    return unanimous([*strict.values(), *loose.values()])
