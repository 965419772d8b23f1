"""Checks and normalises the values of options. Each function raises InputError on a bad one."""

import math
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from misjudge.core import TASK_NAMES, InputError, did_you_mean
from misjudge.core.cases import RESPONSES
from misjudge.core.text import as_text
from misjudge.data.names import (
    AS_SHOWN,
    MAPPED,
    OF_LABELS,
    RECORDED_SYNONYMS,
    SLOT_FIELDS,
    SYNONYMS,
    is_label,
)

PathLike = str | os.PathLike[str]
Names = str | Sequence[Any] | None
Columns = str | Sequence[str] | None
Numbers = Mapping[str, float | str] | None

_MAP_FIELD = "field for --map FIELD=COLUMN"
_REPEATABLE_FIELDS = ("verdict", "verdict_swapped", "probability", "label")


def as_list(value: Any) -> list[Any]:
    """One value, a list of values or None, as a list."""
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def without_numpy(value: Any) -> Any:
    """NumPy's scalars and arrays as Python's own, also inside a list, a tuple or a dict."""
    if type(value) in (list, tuple):
        return type(value)(map(without_numpy, value))
    if type(value) is dict:
        return {key: without_numpy(each) for key, each in value.items()}
    is_numpy = type(value).__module__ == "numpy" and hasattr(value, "tolist")
    return value.tolist() if is_numpy else value


def inputs(data: Any) -> list[Any]:
    """One source of rows or several, as a list. A list of dicts is one source."""
    is_rows = isinstance(data, list | tuple) and (not data or isinstance(data[0], Mapping))
    return [data] if is_rows else as_list(data)


def listed(names: Names) -> list[str]:
    """Read 'a,b' or ['a', 'b']."""
    if isinstance(names, str):
        return [name.strip() for name in names.split(",") if name.strip()]
    return [as_text(name) for name in names or ()]


def column_list(names: Columns) -> list[str]:
    """Unlike `listed`, this keeps a string whole, because a column's name may hold a comma."""
    return [names] if isinstance(names, str) else list(dict.fromkeys(names or ()))


def check_known(names: Iterable[str], known: Sequence[str], what: str) -> None:
    for name in names:
        if name not in known:
            raise InputError(
                f"'{name}' is not a {what}.{did_you_mean(name, known)} "
                f"The choices are: {', '.join(known)}."
            )


def read_task(name: str | None) -> str | None:
    check_known([name] if name else [], TASK_NAMES, "task")
    return name or None


def read_swapped(name: str) -> str:
    check_known([name], (AS_SHOWN, MAPPED), "value for --swapped")
    return name


def read_scale(scale: str | Sequence[float]) -> tuple[float, float]:
    from misjudge.judges import spec  # It is slow to import, and `--help` doesn't need it.

    return spec.read_scale(scale)


def read_map(named: Mapping[str, str] | None) -> dict[str, str]:
    """`--map` for cases: one column for each field, or for each name that the judge asks for."""
    return dict(named or {})


def check_map_names(named: Mapping[str, str], asked: Collection[str]) -> None:
    """A name that is no field must have an effect: on what the judge is shown, or on a swap."""
    unused = [
        name
        for name, column in named.items()
        if not (name in (*asked, *SLOT_FIELDS, RESPONSES) or is_label(name))
        and (did_you_mean(name, SYNONYMS) if column in asked else not name.endswith(("_a", "_b")))
    ]
    check_known(unused, [*dict.fromkeys([*SYNONYMS, *asked])], _MAP_FIELD)


def read_recorded_map(given: Mapping[str, Columns] | None) -> dict[str, list[str]]:
    """`--map` for recorded verdicts, where a field can have several columns, or none."""
    named = {f: list(filter(None, column_list(columns))) for f, columns in (given or {}).items()}
    fields = {name: name.removeprefix(OF_LABELS) for name in named}
    check_known(
        [f for f in fields.values() if f not in SLOT_FIELDS],
        [*SYNONYMS, *RECORDED_SYNONYMS, RESPONSES],
        _MAP_FIELD,
    )
    for field, columns in named.items():
        if len(columns) > 1 and fields[field] not in _REPEATABLE_FIELDS:
            raise InputError(
                f"--map is given twice for '{field}', which has one column. Choose, or name the "
                f"column of a --labels file with --map {OF_LABELS}{fields[field]}=COLUMN."
            )
    return named


def read_numbers(given: Numbers, known: Sequence[str], what: str) -> dict[str, float]:
    check_known(given or {}, known, what)
    numbers = {}
    for name, value in (given or {}).items():
        try:
            numbers[name] = math.nan if isinstance(value, bool) else float(value)
        except (TypeError, ValueError):
            numbers[name] = math.nan
        if not math.isfinite(numbers[name]):
            raise InputError(f"{name}={value}: that is not a number.")
    return numbers


def read_thresholds(given: Numbers) -> dict[str, float]:
    return read_numbers(given, ("verdict", "label"), "field for --threshold")


def is_prompt_text(prompt: PathLike) -> bool:
    """Whether a prompt is given as its text, and not as the name of a file."""
    from misjudge.judges.spec import looks_like_a_file  # As in `read_scale`.

    is_text = isinstance(prompt, str) and any(sign in prompt for sign in " \n{")
    # Path.is_file fails on a long text.
    return is_text and not (looks_like_a_file(str(prompt)) or os.path.isfile(prompt))  # noqa: PTH113
