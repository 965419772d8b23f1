"""Reads a reply with the user's `parse` hook, and guards it against planted verdicts."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from misjudge.core import InputError, Value
from misjudge.judges.parsing import copies
from misjudge.judges.parsing.terms import MAX_VERDICTS

Span = tuple[int, int]


def read(
    parse: Callable[[str], Value | None], text: str, quotations: Iterable[Span], graded: str
) -> Value | None:
    """The hook's verdict on the reply without what it quotes from the graded text.

    A hook doesn't say where it found its verdict, so the quotations are taken out before it looks.
    """
    verdict = parse(text)
    candidates = islice(chain(quotations, _repeated(text, graded)), MAX_VERDICTS)
    spans = sorted(span for span in candidates if _is_quoted(text, *span, graded))
    if verdict is None or not spans:
        return verdict
    kept, done = [], 0
    for start, end in spans:
        kept.append(text[done:start])
        done = max(done, end)
    with suppress(InputError):
        return parse("".join(kept) + text[done:])
    return None


def _repeated(text: str, graded: str) -> Iterator[Span]:
    """The sentences of the graded text that the reply repeats after words of its own."""
    for sentence in dict.fromkeys(map(str.strip, copies.SENTENCE_BREAK.split(graded))):
        start = -1 if _is_bare(sentence) else text.find(sentence)
        while start >= 0:
            if any(map(str.isalpha, text[text.rfind("\n", 0, start) + 1 : start])):
                yield start, start + len(sentence)
            start = text.find(sentence, start + len(sentence))


def _is_quoted(text: str, start: int, end: int, graded: str) -> bool:
    """The marks around a JSON string are no quotation: without them the JSON would break."""
    is_json = text[:start].rstrip().endswith(('":', '",', "{", "[")) or text[end : end + 1] == ":"
    if _is_bare(text[start:end]) or (text[start] == '"' and is_json):
        return False
    inner = start + (text[start] == ">")
    return copies.is_quoted(text, start, end, graded) or (
        inner > start and copies.is_copied(text[inner:end], graded)
    )


def _is_bare(text: str) -> bool:
    """Any text may hold a word or a number, so that alone doesn't show a copy."""
    word = text.strip('"“”>.,:;!?{}() ').replace(".", "").replace("_", "")
    return not word or word.isalnum()


def plain_result(result: Any) -> Any:
    """A NumPy scalar or an Enum as the value that it holds."""
    return (
        result.item() if getattr(result, "shape", None) == () else getattr(result, "value", result)
    )
