"""Reads JSON and JSONL. The cases are in a list, keyed by id, or one after another.

The json module defines the result. It reads what `json_frames` declines, and explains a fault.
"""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from misjudge.core import InputError, limits
from misjudge.core.transcripts import is_transcript
from misjudge.data.names import RESPONSE_NAMES, SYNONYMS, plain_name
from misjudge.data.readers import base
from misjudge.data.readers.base import (
    File,
    LocatedRow,
    numbered,
    refuse_repeats,
    within_row_limit,
)
from misjudge.data.readers.decoding import as_utf8
from misjudge.data.readers.json_frames import read_flat
from misjudge.data.readers.paths import DeadEnd, explain, follow

# Concatenated files have byte-order marks between their values.
_BETWEEN = re.compile(r"[\s\ufeff]*")
_ID_NAMES = {"id", *SYNONYMS["id"]}


def read_json(file: File) -> Iterable[LocatedRow]:
    content = as_utf8(file.content, file.source, file.notes)
    if (
        file.part is None
        and len(content) >= base.POLARS_FROM_BYTES
        and (flat := read_flat(content))
    ):
        return flat
    values = list(within_row_limit(_values(content.decode(), file.source), file.source))
    if file.part is not None:
        return within_row_limit(_cases_at(values, file.part, file), file.source)
    if len(values) != 1:
        return values
    whole = values[0][1]
    cases = _unwrap(whole, file) if isinstance(whole, dict) else whole
    return (
        within_row_limit(_located(cases), file.source) if isinstance(cases, list | dict) else values
    )


def _cases_at(values: list[LocatedRow], path: str, file: File) -> Iterator[LocatedRow]:
    """The cases at a path. A file of several values, such as an API's pages, has some in each."""
    for place, value in values:
        where = f"{file.source}, {place}" if len(values) > 1 else file.source
        try:
            cases = follow(value, path)
        except InputError as error:
            raise InputError(f"{where}, path '{path}': {error}") from None
        if isinstance(cases, DeadEnd):
            raise InputError(f"{where} has nothing at '{path}'. {explain(path, [cases])}")
        is_keyed = _holds_objects(cases) and _keyed_rank(cases, file) >= 0
        if not isinstance(cases, list) and not is_keyed:
            raise InputError(
                f"{where}: '{path}' is neither a list of cases nor cases keyed by id."
                + _offer(cases, file, f"{path}.")
            )
        for own, row in _located(cases):
            yield f"{place}, {own}" if len(values) > 1 else own, row


def _located(cases: list[Any] | dict[str, Any]) -> Iterable[LocatedRow]:
    """The key of a case becomes its id, unless the cases have ids."""
    if isinstance(cases, list):
        return numbered(cases)
    has_ids = _ID_NAMES & set(map(plain_name, set().union(*cases.values())))
    return (
        (f"key '{k}'", row if has_ids or not row else {"id": k, **row}) for k, row in cases.items()
    )


def _holds_objects(value: Any) -> bool:
    return isinstance(value, dict) and all(isinstance(each, dict) for each in value.values())


def _keyed_rank(whole: dict[str, Any], file: File) -> int:
    """Above 0 if the inner keys name the fields, and below 0 if the outer keys do."""
    shared = set(next(iter(whole.values()), ())).intersection(*whole.values())
    return file.count_fields(shared) - file.count_fields(whole)


def _is_keyed(value: Any, file: File) -> bool:
    return _holds_objects(value) and _keyed_rank(value, file) > 0


def _is_list_of_objects(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _unwrap(whole: dict[str, Any], file: File) -> Any:
    """The cases in a file such as {"version": 2, "data": [...]}. None if it is one case."""
    if _is_keyed(whole, file):
        return whole
    inner = {key: value for key, value in whole.items() if not file.count_fields([key])}
    lists = {k: v for k, v in inner.items() if _is_list_of_objects(v) and file.count_fields(v[0])}
    has_response = any(plain_name(key) in RESPONSE_NAMES or key in file.mapped for key in whole)
    lists = lists or {key: value for key, value in inner.items() if _is_keyed(value, file)}
    if has_response or not lists:
        nested = (isinstance(v, dict | list) and not is_transcript(v) for v in whole.values())
        if whole and all(nested):
            raise InputError(
                f"{file.source} seems to hold a table by columns or by index. Write an object for "
                'each case, as pandas does with to_json(orient="records").' + _offer(whole, file)
            )
        return None
    if len(lists) > 1:
        listed = ", ".join(list(lists)[:10]) + ", ..." * (len(lists) > 10)
        raise InputError(
            f"{file.source} holds several lists of cases ({listed}). "
            f"Name one, as in '{file.source}#{next(iter(lists))}'."
        )
    [(key, rows)] = lists.items()
    file.note("cases_under_key", "The cases of {source} are those under '{key}'.", key=key)
    return rows


def _offer(value: Any, file: File, prefix: str = "") -> str:
    """Suggests the path to the nearest cases inside a value, if there are any."""
    pending = [(prefix, value)]
    for start, outer in pending:
        for key, each in outer.items() if isinstance(outer, dict) else ():
            if _is_list_of_objects(each) or _is_keyed(each, file):
                return f" To read the cases inside it, name '{file.source}#{start}{key}'."
            pending.append((f"{start}{key}.", each))
    return ""


def _values(text: str, source: str) -> Iterator[LocatedRow]:
    """Each top-level JSON value, with the line on which it starts."""
    line, end, counted = 1, 0, 0

    def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        fields = dict(pairs)
        if len(fields) < len(pairs):
            refuse_repeats(f"{source}, from line {line}", [name for name, _ in pairs])
        return fields

    decoder = json.JSONDecoder(object_pairs_hook=unique_keys)
    line_end = "\n" if "\n" in text else "\r"
    while (gap := _BETWEEN.match(text, end)) and (start := gap.end()) < len(text):
        line, counted = line + text.count(line_end, counted, start), start
        try:
            value, end = decoder.raw_decode(text, start)
        except InputError:
            raise
        except (ValueError, RecursionError) as error:
            raise _syntax_error(source, line, error) from None
        yield f"line {line}", value


def _syntax_error(source: str, first_line: int, error: Exception) -> InputError:
    if not isinstance(error, json.JSONDecodeError):
        fault = "a number has thousands of digits. Put it in quotes"
        if isinstance(error, RecursionError):
            fault = f"it is nested past the limit of {limits.NESTING_LEVELS} levels. Flatten it"
        return InputError(f"{source}, line {first_line}: {fault}.")
    rest = error.doc[error.pos :].strip()
    remedy = "JSON needs double quotes, and allows no comments and no comma after the last item."
    if not rest or error.msg.startswith("Unterminated"):
        remedy = "The file ends in the middle, so it was cut off. Complete or remove the last case."
    elif error.msg.startswith("Invalid control"):
        remedy = "The line is cut off, or a text holds a line break or a tab that needs \\n or \\t."
    begun = f", in the value that starts on line {first_line}" if first_line != error.lineno else ""
    return InputError(
        f"{source}, line {error.lineno}: this is not valid JSON "
        f"({error.msg.removesuffix(' at')} at character {error.colno}{begun}). {remedy}"
    )
