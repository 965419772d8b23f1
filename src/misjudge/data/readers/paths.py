"""Follows a path, such as judgments.0.decision, into nested values and JSON text."""

import ast
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from misjudge.core import InputError, did_you_mean
from misjudge.core.text import as_text

_CONDITION = re.compile(r"\[([^]=]+)=([^]]*)\]\.?")
_INDEX = re.compile(r"(-?\d{1,9})(?:\.|$|(?=\[))|\[(-?\d{1,9})\]\.?", re.ASCII)
_MOST_LISTED = 30


class DeadEnd(NamedTuple):
    """The value at which a path can't go on, and the rest of the path."""

    value: Any
    rest: str


def first_steps(path: str) -> Iterator[tuple[str, str]]:
    """Each way to split off a first step, the longest first, since a key may hold dots."""
    yield path, ""
    for index in reversed(range(1, len(path) - 1)):
        if path[index] in ".[":
            yield path[:index], path[index:].removeprefix(".")


def follow(value: Any, path: str) -> Any:
    """The value at the path, or a DeadEnd. Raises InputError if a step fits several items."""
    while path:
        value = _parsed(value) if isinstance(value, str) else value
        step = None
        if isinstance(value, Mapping):
            step = next(((value[k], rest) for k, rest in first_steps(path) if k in value), None)
        elif isinstance(value, list):
            step = _step_into_list(value, path)
        if step is None:
            return DeadEnd(value, path)
        value, path = step
    return value


def _parsed(text: str) -> Any:
    """The object or list that a text holds as JSON, or as pandas writes one. Else the text."""
    if text.lstrip().startswith(("{", "[")):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return parse(text.strip())
    return text


def _step_into_list(items: list[Any], path: str) -> tuple[Any, str] | None:
    """Selects by name, then by conditions, then by index. Any of the three may be left out."""
    if not _INDEX.match(path) and not _CONDITION.match(path):
        names = list(map(_name_of, items))
        name, path = next((step for step in first_steps(path) if step[0] in names), ("", ""))
        items = [item for item, own in zip(items, names, strict=True) if name and own == name]
    while condition := _CONDITION.match(path):
        key, wanted = condition[1].strip(), condition[2].strip()
        items = [item for item in items if as_text(follow(item, key)) == wanted]
        path = path[condition.end() :]
    if found := _INDEX.match(path):
        index = int(found[1] or found[2])
        return (items[index], path[found.end() :]) if -len(items) <= index < len(items) else None
    if len(items) > 1:
        after = f", before '{path}'" if path else " at its end"
        raise InputError(
            f"{len(items)} items of a list fit this path. Choose one by adding "
            f"{_condition_for(items[0], items[1])}.0 for the first or .-1 for the last{after}."
        )
    return (items[0], path) if items else None


def _name_of(item: Any) -> str | None:
    if not isinstance(item, Mapping):
        return None
    keys = ("name", "key", *(key for key in map(str, item) if key.endswith(("_name", "Name"))))
    return next((item[key] for key in keys if isinstance(item.get(key), str)), None)


def _condition_for(item: Any, other: Any) -> str:
    """A condition that tells two items apart by their origin, if there is one."""
    for path, value in _leaves(item):
        if re.search("source|kind|type", path) and follow(other, path) != value:
            return f"a condition such as [{path}={value}], or "
    return "a condition as in [KEY=VALUE], or "


def _leaves(value: Any) -> Iterator[tuple[str, str]]:
    for key, item in value.items() if isinstance(value, Mapping) else ():
        if isinstance(item, str) and not str(key).lower().endswith("id"):
            yield str(key), item
        yield from ((f"{key}.{path}", leaf) for path, leaf in _leaves(item))


def explain(path: str, ends: Sequence[DeadEnd]) -> str:
    """Says how far a path gets, and which steps exist there."""
    rest = min((end.rest for end in ends), key=len)
    values = [end.value for end in ends if end.rest == rest]
    reached = path.removesuffix(rest).removesuffix(".")
    there = f"'{reached}'" if reached else "The top level"
    lists = [value for value in values if isinstance(value, list) and value]
    keys = [str(key) for value in values if isinstance(value, Mapping) for key in value]
    names = [name for items in lists for item in items if (name := _name_of(item))]
    steps = list(dict.fromkeys(keys or names))
    listed = ", ".join(steps[:_MOST_LISTED]) + ", ..." * (len(steps) > _MOST_LISTED)
    listed += f".{did_you_mean(re.split(r'[.[]', rest)[0], steps)}"
    if keys:
        return f"{there} has the keys: {listed}"
    if not lists:
        shown = next(filter(None, map(as_text, values)), "")
        return (
            f"{there} holds no object or list, but '{shown[:40]}'."
            if shown
            else f"{there} is empty."
        )
    said = f"{there} is a list, with the indexes 0 to {max(map(len, lists)) - 1}"
    said += f" and items named: {listed}" if names else "."
    for key, _ in _CONDITION.findall(rest):
        found = (follow(item, key.strip()) for items in lists for item in items)
        seen = dict.fromkeys(as_text(each)[:40] for each in found if not isinstance(each, DeadEnd))
        shown = ", ".join(list(seen)[:_MOST_LISTED])
        said += f" Their '{key}' is one of: {shown}." if seen else f" No item has '{key}'."
    return said
