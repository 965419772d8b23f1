"""Finds the responses of a best-of case, and gives each a field: response_a, response_b, ..."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from misjudge.core import InputError, TaskSpec, VerdictKind
from misjudge.core.cases import RESPONSES
from misjudge.core.kinds import KINDS, BestOf, Pairwise
from misjudge.core.kinds.best_of import LETTERS
from misjudge.core.text import plain_value, readable
from misjudge.core.transcripts import is_transcript
from misjudge.data.columns import Columns
from misjudge.data.conversations import parse_list
from misjudge.data.names import SLOT_FIELDS, SYNONYMS, is_label, plain_name
from misjudge.data.series import as_series
from misjudge.data.slots import is_shared

_NUMBERS = tuple(str(number) for number in range(1, len(LETTERS) + 1))
# What comes before the letter in a response's name, as in answer_a.
_STEMS = ("response_", *(name[:-1] for name in SYNONYMS["response_a"] if name.endswith("_a")))
# The responses to a multiple-choice question refer to these by their places.
_OPTION_LISTS = ("options", "choices")


def with_slots(columns: Columns, stated: TaskSpec, asked: Collection[str] = ()) -> Columns:
    """Adds the fields of the responses, if they are in a list or if there is a third column.

    `asked` are the names that the judge uses. Raises InputError if it is shown more responses
    than the task would have.
    """
    kind, of_field = KINDS.get(stated.task or ""), columns.of_field
    if kind is None or kind.is_best_of:
        if listed := _list_column(columns, is_stated=bool(kind)):
            columns = _with_aliases(_expanded(columns, listed), asked)
        elif of_field.keys() >= {*SLOT_FIELDS[:2]} and (kind or "response" not in of_field):
            _check_has_none_before(columns)
            columns = _with_further_columns(columns)
        _check_is_shown_no_more(columns, slot_fields(columns.of_field), asked)
    elif kind.is_pair:
        _check_is_shown_no_more(columns, slot_fields(of_field)[:2], asked)
    return columns


def pair_unless_shown_more(columns: Columns, stated: TaskSpec, asked: Collection[str]) -> TaskSpec:
    """Further columns don't make a task best-of if the judge or a tie says that it is a pair."""
    of_field, further = columns.of_field, further_columns(columns)
    if stated.task or columns.table.task or "response" in of_field or not further:
        return stated
    names = {plain_name(name): field for name, field in columns.shown.items()}
    fields = {names[name] for name in map(plain_name, asked) if name in names}
    if asks_for_more_than_two(asked) or any(of_field[field] in further for field in fields):
        return stated
    labels = map(plain_value, columns.table.distinct(of_field.get("label")).cells)
    is_pair = SLOT_FIELDS[1] in fields or _before(columns) or "tie" in labels
    return replace(stated, task=Pairwise.name) if is_pair else stated


def further_columns(columns: Columns) -> list[str]:
    """The columns whose names continue those of the two responses, as answer_0 and answer_3 do."""
    if not columns.of_field.keys() >= {*SLOT_FIELDS[:2]}:
        return []
    of_field = _with_further_columns(columns).of_field
    return [*_before(columns), *(of_field[field] for field in slot_fields(of_field)[2:])]


def most_slots(columns: Columns) -> int:
    """The number of responses that a case has at most, if the task is best-of."""
    if not (listed := _list_column(columns, is_stated=False)):
        return 2 + len(further_columns(columns))
    cells = map(parse_list, columns.table.series(listed))
    return max((len(cell) for cell in cells if isinstance(cell, list)), default=0)


def slot_fields(present: Collection[str]) -> Sequence[str]:
    """response_a, response_b and so on, up to the first that is absent."""
    return SLOT_FIELDS[: next((i for i, f in enumerate(SLOT_FIELDS) if f not in present), None)]


def with_count(stated: TaskSpec, present: Collection[str], *, is_listed: bool = False) -> TaskSpec:
    """The task with the number of responses, if it is best-of or only that would fit them."""
    count = len(slot_fields(present))
    if stated.task is None and (count > 2 or (count and is_listed)) and "response" not in present:
        stated = replace(stated, task=BestOf.name)
    is_counted = count and stated.task and KINDS[stated.task].is_best_of
    return replace(stated, slots=count) if is_counted else stated


def is_listed(columns: Columns) -> bool:
    """Whether the responses were read from a list."""
    return columns.of_field.get(SLOT_FIELDS[0], "").endswith("[0]")


def asks_for_more_than_two(asked: Collection[str]) -> bool:
    return not {RESPONSES, *(f"{stem}c" for stem in _STEMS)}.isdisjoint(map(plain_name, asked))


def slot_lists(rows: Sequence[Mapping[str, Any]], task: VerdictKind) -> list[str]:
    """The further fields that hold a list with an entry for each response, in most rows."""

    def fits(cell: Any) -> bool:
        return isinstance(cell, list) and len(cell) == len(task.letters) and not is_transcript(cell)

    return [
        field
        for field in (rows[0] if rows and task.is_best_of else ())
        if field not in {*SYNONYMS, *task.response_fields} and not is_shared(field)
        if plain_name(field).rpartition("_")[2] not in _OPTION_LISTS
        if 2 * sum(fits(parse_list(row[field])) for row in rows) > len(rows)
    ]


def twins_of(
    columns: Columns, task: VerdictKind, lists: Sequence[str]
) -> tuple[tuple[str, ...], ...]:
    """The fields that change slots together: the responses, such as model_a to model_d, and the
    entries of each of the `lists`."""
    if not task.is_best_of:
        return columns.twins
    is_own = columns.slots.is_about_a_response
    groups = [group for group in _series_of_fields(columns, task) if is_own(group[0])]
    return (*groups, *((field,) for field in lists if not any(field in g for g in groups)))


def fixed_series(columns: Columns, task: VerdictKind) -> list[tuple[str, ...]]:
    """Those that stay in place, since they may be the options of a multiple-choice question."""
    groups = _series_of_fields(columns, task) if task.is_best_of else []
    return [group for group in groups if not columns.slots.is_about_a_response(group[0])]


def _series_of_fields(columns: Columns, task: VerdictKind) -> list[tuple[str, ...]]:
    """The series of fields that have a member for each slot."""
    names = {plain_name(field): field for field in columns.of_field}
    groups, slots = [], len(task.letters)
    for marks in [LETTERS, _NUMBERS] if columns.slots_are_numbered else [LETTERS]:
        for name in names:
            parts = name.split("_")
            for at in (at for at, part in enumerate(parts) if at and part == marks[0]):
                series = ["_".join([*parts[:at], mark, *parts[at + 1 :]]) for mark in marks]
                # A series with a further member, such as option_a to option_e, is about no slot.
                is_longer = name != SLOT_FIELDS[0] and names.keys() & series[slots:]
                if names.keys() >= {*series[:slots]} and not is_longer:
                    groups.append(tuple(names[each] for each in series[:slots]))
    return groups


def _list_column(columns: Columns, *, is_stated: bool) -> str | None:
    """A list of responses counts only if no other column holds the responses."""
    of_field = columns.of_field
    if SLOT_FIELDS[0] in of_field or ("response" in of_field and not is_stated):
        return None
    return next((c for field, c in of_field.items() if plain_name(field) == RESPONSES), None)


def _expanded(columns: Columns, column: str) -> Columns:
    table = columns.table
    lists = list(map(parse_list, table.series(column)))
    lengths = Counter(len(cell) for cell in lists if isinstance(cell, list))
    usual = lengths.most_common(1)[0][0] if lengths else 0
    for index, cell in enumerate(lists):
        if fault := _fault(cell, usual):
            raise InputError(f"{table.where(table.place(index), column)}: {fault}")
    fields = BestOf(usual).response_fields
    added = {field: f"{column}[{index}]" for index, field in enumerate(fields)}
    slots = {
        c: as_series([_response(cell[i]) for cell in lists]) for i, c in enumerate(added.values())
    }
    table = replace(table.with_series(slots), columns=table.columns)
    # The list itself is no field, since it would stay as it is when a probe edits a response.
    kept = {field: own for field, own in columns.of_field.items() if own != column}
    return replace(columns, table=table, of_field=kept | added)


def _with_aliases(columns: Columns, asked: Collection[str]) -> Columns:
    """A judge may call the first of the list answer_a, as it could a column of that name."""
    named = {
        stem + field[-1]: columns.of_field[field]
        for stem, field in product(_STEMS, slot_fields(columns.of_field))
    }
    used = (name for name in map(plain_name, asked) if name in named and name not in columns.shown)
    return replace(columns, bound=(*columns.bound, *((name, named[name]) for name in used)))


def _fault(cell: Any, usual: int) -> str | None:
    if not isinstance(cell, list):
        return 'this is no list of responses. Write it as one, such as ["first", "second"].'
    if len(cell) != usual:
        return (
            f"this list has {len(cell)} responses, and most have {usual}. Every case of an audit "
            "needs the same number: fix it, or put the cases of each length in a file of their own."
        )
    if objects := [each for each in cell if isinstance(each, Mapping)]:
        return (
            "each response must be text or a list of messages, and one here is an object with the "
            f"keys {', '.join(map(str, objects[0]))}. List only the texts, and put the rest "
            "in a list of its own, in another column."
        )
    if None in cell:
        return f"response {cell.index(None) + 1} is missing. Fill it in or remove the case."
    return None


def _response(cell: Any) -> Any:
    """A list may be a transcript, which is read later."""
    return cell if isinstance(cell, list) else readable(cell)


def _before(columns: Columns) -> list[str]:
    series = _series(*(columns.of_field[field] for field in SLOT_FIELDS[:2]))
    return [c for c in columns.table.named(*series[:1]) if _is_free(c, columns.of_field)]


def _check_has_none_before(columns: Columns) -> None:
    table, of_field = columns.table, columns.of_field
    if unread := _before(columns):
        raise InputError(
            f"In {table.source}, '{unread[0]}' looks like a further response, before "
            f"'{of_field['response_a']}'. For --task {BestOf.name}, name each with --map "
            f"response_a={unread[0]} and so on. To leave it out, give --task pairwise. "
            f"If it is no response, say what it is, as in --map reference={unread[0]}."
        )


def _with_further_columns(columns: Columns) -> Columns:
    table, of_field = columns.table, dict(columns.of_field)
    following = _series(*(of_field[field] for field in SLOT_FIELDS[:2]))[1:]
    for index, field in enumerate(SLOT_FIELDS[2:], start=2):
        named = table.named(field, *following[index : index + 1])
        free = (column for column in named if _is_free(column, of_field))
        if not (column := of_field.get(field) or next(free, None)):
            break
        of_field = {f: c for f, c in of_field.items() if c != column or f != column}
        of_field[field] = column
    return replace(columns, of_field=of_field)


def _is_free(column: str, of_field: Mapping[str, str]) -> bool:
    return not any(
        own == column and (field in SLOT_FIELDS or _has_role(field))
        for field, own in of_field.items()
    )


def _has_role(field: str) -> bool:
    """Whether it is known to be something other than a further response."""
    return field in SYNONYMS or is_label(field) or is_shared(field)


def _series(one: str, other: str) -> list[str]:
    """For answer_1 and answer_2, the names from the one before them: answer_0, answer_1, ..."""
    first, second = plain_name(one), plain_name(other)
    for marks in (("-", *LETTERS), ("0", *_NUMBERS), ("-", "0", *_NUMBERS)):
        for head, tail in _around(first, marks[1]):
            if second == head + marks[2] + tail:
                return [head + mark + tail for mark in marks]
    return []


def _around(name: str, mark: str) -> Iterator[tuple[str, str]]:
    return ((name[:at], name[at + 1 :]) for at, each in enumerate(name) if each == mark)


def _check_is_shown_no_more(
    columns: Columns, fields: Sequence[str], asked: Collection[str]
) -> None:
    """A name counts as a response's if it continues the names of the first two."""
    aliases = ([n for n, field in columns.shown.items() if field == f] for f in SLOT_FIELDS[:2])
    every = (_series(*names) for names in product(*aliases))
    further = {name for series in every for name in (*series[:1], *series[len(fields) + 1 :])}
    further -= {plain_name(name) for name, field in columns.shown.items() if _has_role(field)}
    if shown := [name for name in asked if plain_name(name) in further]:
        raise InputError(
            f"The judge is shown '{shown[0]}' beside the {len(fields)} responses of each case, and "
            f"a vote for it would be misread. Give --task {BestOf.name}, with a column for each "
            f"response, as in --map response_c=COLUMN. If it is no response, give "
            f"--map shared={shown[0]}. {columns.listing()}"
        )
