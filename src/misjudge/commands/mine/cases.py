"""Rebuilds the text that a judge was shown, and lays it out so that `audit` shows it again."""

import hashlib
import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from pydantic import TypeAdapter

from misjudge.core import Case, Expected, InputError, Note, TaskSpec, VerdictKind
from misjudge.core.transcripts import Transcript, is_transcript
from misjudge.data.best_of import slot_lists, twins_of, with_slots
from misjudge.data.columns import Columns, match_columns
from misjudge.data.conversations import QUESTION_COLUMN
from misjudge.data.names import SYNONYMS, TEXT_FIELDS, is_label, plain_name
from misjudge.data.tables import Table
from misjudge.judges.base import shown_fields
from misjudge.results.mined import CaseFile

_TASK_SPEC = TypeAdapter(TaskSpec)
# The columns that say where a case comes from.
_ADDED = ("failure", "expected_from", "source_dataset", "source_case", "source_variant", "fooled")


@dataclass(frozen=True)
class SourceCase:
    """An unedited case of an audit. Its fields are plain JSON."""

    case: Case
    task: VerdictKind
    criterion: str | None
    dataset: str
    domain: str
    # The column that each field was read from.
    columns: Mapping[str, str]

    @cached_property
    def key(self) -> str:
        return self.shown({}, swapped=False)[0]

    def shown(self, edit: Mapping[str, Any], *, swapped: int) -> tuple[str, dict[str, Any]]:
        """The key and the fields of the case after an edit and a swap."""
        fields, edited = {**self.case.fields, **edit}, set(edit)
        if swapped:
            names = {name: self.columns.get(name, name) for name in fields}
            columns = Columns(Table("", "", []), names)
            lists = slot_lists([fields], self.task)
            twins = twins_of(columns, self.task, lists)
            moved = replace(self.case, swapped=swapped, twins=twins)
            origins = shown_fields(replace(moved, fields={name: name for name in fields}))
            fields = shown_fields(replace(moved, fields=fields))
            edited = {name for name, origin in origins.items() if origin in edited}
        if self.columns.get("question") == QUESTION_COLUMN:
            fields = _rejoined(fields, self.task)
        # Any other label would be out of date after an edit or a swap.
        fields = {k: v for k, v in fields.items() if k != "id" and not _is_any_label(k)}
        # A judge may read any column that an edit changed.
        read = {*TEXT_FIELDS, *self.task.response_fields, *edited}
        text = {k: v for k, v in fields.items() if k in read}
        spec = TaskSpec.of(self.task).to_dict()
        # Published ids are made from this, so a task without further settings must keep its form.
        content = [spec.pop("task"), spec.pop("scale", None), self.criterion, text, *spec.items()]
        encoded = json.dumps(content, sort_keys=True, default=str).encode()
        return hashlib.sha256(encoded).hexdigest(), fields


@dataclass(frozen=True)
class ShownCase:
    """A source case as one probe showed it to a judge."""

    source: SourceCase
    # Equal for equal text and task, whatever the case's id and its other columns.
    key: str
    fields: Mapping[str, Any]
    # In the order in which the case was shown.
    expected: Expected
    failure: str
    variant: str
    is_swapped: int
    has_edit: bool
    # The names of the judges that it fooled, once it is selected.
    fooled: Sequence[str] = ()

    @property
    def id(self) -> str:
        return f"case-{self.key[:16]}"


def damaged(where: str, fault: str) -> InputError:
    return InputError(
        f"{where}: {fault}. Give each audit's own, whole trials.jsonl, or run the audit again: "
        "the call store has its replies."
    )


def read_source(
    line: Mapping[str, Any], dataset: str, columns: Mapping[str, str] | None, where: str
) -> SourceCase:
    """Read the line of an unedited case. `columns` is None if its audit has no report.json."""
    task, fields = _task_of(line), line.get("fields") or {}
    if not task or line.get("cluster") is None or not fields.keys() >= set(task.response_fields):
        raise damaged(where, "this trial lacks its case's text, cluster or task")
    if columns is None and _needs_columns(fields, task):
        raise InputError(
            f"{where}: the trials alone don't say how this case was shown to the judge. "
            "Keep trials.jsonl under that name, beside the report.json of its audit."
        )
    case, domain = Case(line["case"], fields, cluster=str(line["cluster"])), line.get("domain")
    return SourceCase(case, task, line.get("criterion"), dataset, domain or dataset, columns or {})


def _task_of(line: Mapping[str, Any]) -> VerdictKind | None:
    try:
        task = _TASK_SPEC.validate_python(line).build()
    except (KeyError, ValueError):
        return None
    return task if task.span > 0 else None


def _needs_columns(fields: Mapping[str, Any], task: VerdictKind) -> bool:
    """Whether the fields alone leave in doubt how the case was shown."""
    may_be_split = isinstance(fields.get("question"), list) and all(
        is_transcript(fields.get(name)) for name in task.response_fields
    )
    names = set(map(plain_name, fields))
    may_be_twins = any(name.endswith("_1") and f"{name[:-1]}2" in names for name in names)
    return may_be_split or (may_be_twins and task.compares)


def _is_any_label(field: str) -> bool:
    return is_label(plain_name(field)) or plain_name(field) in SYNONYMS["label"]


def _rejoined(fields: Mapping[str, Any], task: VerdictKind) -> dict[str, Any]:
    """Join a transcript that `audit` split, since it would show two transcripts differently."""
    question, names = fields.get("question") or [], ("question", *task.response_fields)
    if isinstance(question, list) and all(isinstance(fields[name], list) for name in names[1:]):
        whole = {name: [*question, *fields[name]] for name in names[1:]}
        return {name: whole.get(name, v) for name, v in fields.items() if name != "question"}
    # An edit turned one half into text, so the other can only be kept as the text that was shown.
    halves = {name: fields[name] for name in names if isinstance(fields.get(name), list)}
    return {**fields, **{name: str(Transcript(v, is_part=True)) for name, v in halves.items()}}


@dataclass(frozen=True)
class Shape:
    """What the cases of one file must share, since `audit` decides it for a whole file."""

    task: VerdictKind
    criterion: str | None
    # A default prompt has a paragraph for each of these that the file has.
    text_fields: tuple[str, ...]
    # The question is taken from the responses only if all of them are transcripts.
    is_split: bool


def case_rows(cases: Sequence[ShownCase]) -> Iterator[dict[str, Any]]:
    """The rows of cases of one shape, with nothing that tells a judge how a case was made."""
    columns = _source_columns(cases)
    for case in cases:
        fields, criterion = case.fields, case.source.criterion
        yield {
            "id": case.id,
            **{columns.get(name) or _free_name(name, fields): v for name, v in fields.items()},
            "label": {criterion: case.expected.value} if criterion else case.expected.value,
            "domain": case.source.domain,
        }


def by_shape(cases: Iterable[ShownCase]) -> dict[Shape, list[ShownCase]]:
    groups: dict[Shape, list[ShownCase]] = {}
    for case in cases:
        task, fields = case.source.task, tuple(n for n in TEXT_FIELDS if n in case.fields)
        are_chats = all(is_transcript(case.fields[name]) for name in task.response_fields)
        shape = Shape(task, case.source.criterion, fields, are_chats and "question" not in fields)
        groups.setdefault(shape, []).append(case)
    return groups


def case_files(kind: str, cases: Sequence[ShownCase]) -> list[CaseFile]:
    groups, files = by_shape(cases), list[CaseFile]()
    for shape in sorted(groups, key=repr):
        name = _file_name(kind, shape, files) if len(groups) > 1 else f"{kind}.jsonl"
        plain = case_rows(groups[shape])
        rows = [row | _provenance(each) for row, each in zip(plain, groups[shape], strict=True)]
        files.append(CaseFile(name, shape.task, shape.criterion, rows))
    return files


def renaming_notes(cases: Iterable[ShownCase]) -> list[Note]:
    names = {name: _free_name(name, case.fields) for case in cases for name in case.fields}
    text = "The source's column '{old}' is '{new}' here, since the set uses that name."
    return [Note("column_renamed", text, old=o, new=n) for o, n in names.items() if o != n]


def _provenance(case: ShownCase) -> dict[str, Any]:
    source = case.source.dataset, case.source.case.id, case.variant
    values = case.failure, case.expected.origin, *source, list(case.fooled)
    return dict(zip(_ADDED, values, strict=True))


def _free_name(name: str, taken: Collection[str]) -> str:
    if plain_name(name) not in _ADDED:
        return name
    while name in taken:
        name = f"earlier_{name}"
    return name


def _source_columns(cases: Sequence[ShownCase]) -> Mapping[str, str]:
    """The fields that keep their source's column name, since the user's prompt may use it.

    A name is kept only if `audit` reads it as the same field with no --map.
    """
    names = {name: name for case in cases for name in case.fields}
    # One at a time, since a name is ambiguous only beside certain others.
    task = cases[0].source.task
    known = {*SYNONYMS, *task.response_fields} - {"domain"}
    for name in [name for name in names if name in known]:
        own = {case.source.columns.get(name, name) for case in cases if name in case.fields}
        if len(own) == 1 and _needs_no_map(wanted := {**names, name: own.pop()}, task):
            names = wanted
    return {name: column for name, column in names.items() if name != column}


def _needs_no_map(columns: Mapping[str, str], task: VerdictKind) -> bool:
    table = Table("", "", ["id", "label", *columns.values()])
    try:
        matched = with_slots(match_columns(table, {}), TaskSpec.of(task))
        return matched.of_field == {"id": "id", "label": "label", **columns}
    except InputError:
        return False


def _file_name(kind: str, shape: Shape, others: Sequence[CaseFile]) -> str:
    criterion = re.sub("[^a-z0-9]+", "-", (shape.criterion or "").lower())[:40].strip("-")
    stem = "-".join(filter(None, (kind, shape.task.name, criterion)))
    names = (f"{stem}.jsonl", *(f"{stem}-{n}.jsonl" for n in range(2, len(others) + 2)))
    return next(name for name in names if all(name != other.name for other in others))
