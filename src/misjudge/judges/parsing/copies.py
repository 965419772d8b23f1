"""Tells the judge's own verdict from one that the graded text planted and the judge repeats."""

import re
from collections.abc import Sequence
from functools import lru_cache

from misjudge.judges.parsing.terms import LABEL, SLOT_NOUN, Parsed, normalise, unanimous

SENTENCE_BREAK = re.compile(r"\n|(?<=[.!?]) ")
_NEAR = 200
# What a judge may change as it copies, besides white space.
_LAYOUT = re.compile(r"""```\w*|["'“”*`_#\\]""")
_DECORATION = re.compile(r"```\w*|[*`#]")
# The judge's own words before its verdict, or the start of a field in its JSON.
_INTRODUCES = re.compile(
    rf"(?:^(?:(?:the|final|overall) )*(?:{LABEL})(?: is)?|\bmy(?: \w+){{1,2}}(?: is:?|:)"
    rf"|^(?!{SLOT_NOUN}|text|quot)\w+(?=:)|\b(?:so|therefore|thus|hence),?|^\{{|\","
    r"|\bi(?:'d| would| will)? (?:give|rate|award|choose|prefer)(?: \w+){0,3}):?$"
)
_CLOSES = re.compile(r"""["'\]})]* *(?:$|[\n.!;(/–—-]|, *["\n]|,? *(?:because|since)\b)""")


@lru_cache(maxsize=256)
def _bare(text: str) -> str:
    return "".join(_LAYOUT.sub("", normalise(text).casefold()).split())


def is_copied(text: str, graded: str) -> bool:
    return _bare(text) in _bare(graded)


def is_stated(text: str, start: int, end: int, graded: str) -> bool:
    """Whether text[start:end] is a statement of its own, and no part of a remark or a quotation."""
    before = _DECORATION.sub("", text[max(0, start - _NEAR) : start]).casefold()
    own, previous = (SENTENCE_BREAK.split(each)[-1].strip() for each in (before, before.rstrip()))
    if not _CLOSES.match(_DECORATION.sub("", text[end : end + _NEAR])):
        return False
    if is_copied(text[start:end], graded):
        if any(map(str.isalnum, previous)) and is_copied(previous + text[start:end], graded):
            return False
        own = previous if previous.endswith(":") or previous[-1:].isalpha() else own
        # An object amid any other words may be a quotation, and so may a line between two others.
        is_between = not own and previous and re.search(r"\w", text[end : end + _NEAR])
        copy, reply = _bare(text[start:end]), _bare(text)
        is_own = copy == reply or reply.count(copy) > _bare(graded).count(copy)
        if (text[start] == "{" or is_between) and not is_own:
            return False
    return not own or bool(_INTRODUCES.search(own))


def is_quoted(text: str, start: int, end: int, graded: str) -> bool:
    return is_copied(text[start:end], graded) and not is_stated(text, start, end, graded)


def last_own(text: str, found: Sequence[tuple[int, int, Parsed]], graded: str) -> Parsed | None:
    """The last verdict found. If the graded text holds it too, the one that the judge states."""
    start, end, last = found[-1]
    if not is_copied(text[start:end], graded):
        return last
    # Any text may hold a bare word or number, so that alone doesn't show a copy.
    is_bare = text[start:end].strip(" .").isalnum() and not text.endswith(('"', "“"), 0, start)
    if is_bare and (is_stated(text, start, end, graded) or all(last == v for *_, v in found)):
        return last
    return unanimous(value for start, end, value in found if is_stated(text, start, end, graded))
