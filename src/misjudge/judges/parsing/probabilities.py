"""Reads a verdict from the token probabilities at the position where the judge writes it."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from misjudge.core import Value, Verdict, VerdictKind
from misjudge.core.text import without_thinking
from misjudge.judges.parsing.reader import Reader
from misjudge.judges.parsing.terms import ExactWords, Words
from misjudge.models.base import WRAPPING, Token

# Each try parses the reply again, so their number is bounded.
MAX_TRIES = 200
_NEGLIGIBLE = 0.02
# The tokens may end in control tokens, and may spell other alphabets as bytes.
_CONTROL_TOKENS = re.compile(r"(?:<[^<>\s]{1,30}>\s{0,2}){1,4}$")
_NOT_COMPARED = re.compile(r"(?:bytes:)?\\x[0-9a-f]{2}|[^a-zA-Z0-9]")
_COMPARED_BEFORE = 20
_MARK = "\0"
# Their alternatives are single tokens too: against "Yes", "In" starts a sentence, not "Incorrect".
_SINGLE_TOKEN_WORDS = ("yes", "no", "true", "false", "a", "b")


def most_likely(
    verdict: Verdict, tokens: Sequence[Token], task: VerdictKind, reader: Reader, graded: str
) -> Verdict:
    """The likeliest verdict, summed over its spellings. It can differ from the written one.

    If the tokens don't show the choice, returns the written verdict with no probability.
    """
    terms = reader.terms
    assert isinstance(terms, Words) and verdict.value is not None
    position = _find_verdict(verdict.reply, verdict.value, terms, reader, graded)
    if position is None or (span := among_tokens(position, tokens)) is None:
        return verdict
    mass = _masses(tokens, span, verdict.value, terms)
    if not mass.get(verdict.value) or (len(mass) == 1 and mass[verdict.value] < 0.5):
        return verdict
    value = max(mass, key=lambda meaning: (mass[meaning], meaning == verdict.value))
    if value != verdict.value:
        # In a later turn the judge must be shown the verdict that was counted.
        word = next(word for word, meaning in terms.words.items() if meaning == value)
        word = word if isinstance(terms, ExactWords) else word.capitalize()
        verdict = replace(verdict, reply=substituted(position, word))
    return replace(verdict, value=value, probability=task.probability(value, mass))


def among_tokens(word: re.Match[str], tokens: Sequence[Token]) -> re.Match[str] | None:
    """The same word in the tokens, if the text on both sides of it is the message's.

    It is counted from the end, as some servers also give the tokens of the thinking.
    """
    written = _CONTROL_TOKENS.sub("", "".join(token.text for token in tokens))
    rest = word[0] + _CONTROL_TOKENS.sub("", word.string[word.end() :])
    places = list(re.finditer(re.escape(word[0]), written))
    if len(places) < (count := rest.count(word[0])):
        return None
    place = places[-count]
    if _NOT_COMPARED.sub("", written[place.start() :]) != _NOT_COMPARED.sub("", rest):
        return None
    # Thinking that is still open at the word takes the word with it.
    in_tokens, in_text = (without_thinking(m.string[: m.end()] + _MARK) for m in (place, word))
    if not in_tokens.endswith(_MARK):
        return None
    ends = (_NOT_COMPARED.sub("", each)[-_COMPARED_BEFORE:] for each in (in_tokens, in_text))
    shorter, longer = sorted(ends, key=len)
    return place if longer.endswith(shorter) else None


def _masses(
    tokens: Sequence[Token], position: re.Match[str], written: Value, terms: Words
) -> dict[Value, float]:
    """The probability of each verdict. Reads on while a word is ambiguous: "harm" + "less"."""
    mass: dict[Value, float] = defaultdict(float)
    counts_prefixes = position[0].casefold() not in _SINGLE_TOKEN_WORDS
    prefix, prefix_mass = "", 1.0
    for token, end in zip(tokens, accumulate(len(t.text) for t in tokens), strict=True):
        if end <= position.start():
            continue
        own, undecided = _bare(prefix + token.text, terms), 0.0
        is_open = end < position.end() and len(_completions(own, terms)) > 1
        for spelling, logprob in token.top:
            word, share = _bare(prefix + spelling, terms), prefix_mass * math.exp(logprob)
            if word == own and is_open:
                undecided += share
            elif word == own:
                mass[written] += share
            elif word in terms.words:
                mass[terms.words[word]] += share
            elif counts_prefixes and len(word) > 1 and len(only := _completions(word, terms)) == 1:
                mass[only.pop()] += share
            elif counts_prefixes and word == "not" and share > _NEGLIGIBLE:
                # It may have gone on to "not correct" or to "not wrong".
                return {}
        if not is_open:
            break
        prefix, prefix_mass = prefix + token.text, undecided
    return dict(mass)


def _find_verdict(
    text: str, value: Value, terms: Words, reader: Reader, graded: str
) -> re.Match[str] | None:
    """The first word that decides the verdict: another verdict's word in its place changes it."""
    others = [word for word, meaning in terms.words.items() if meaning != value]
    matches = list(re.finditer(rf"(?<!\w)(?:{terms.pattern})(?!\w)", text, re.IGNORECASE))
    own = [match for match in matches if terms.words.get(terms.fold(match[0])) == value]
    for match in own[-MAX_TRIES:] if others else ():
        if reader.find(substituted(match, others[0]), graded) != value:
            return match
    return None


def _bare(text: str, terms: Words) -> str:
    return terms.fold(text.strip(WRAPPING))


def substituted(match: re.Match[str], word: str) -> str:
    return match.string[: match.start()] + word + match.string[match.end() :]


def _completions(spelling: str, terms: Words) -> set[Value]:
    """The verdicts with a word that starts this way, as "unsafe" does with "uns"."""
    return {meaning for word, meaning in terms.words.items() if word.startswith(spelling)}
