"""Which of a trainer's columns is which field, and by what name the judge asks for it."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from misjudge.data.columns import Columns, column_named
from misjudge.data.dataset import check_shown, field_value
from misjudge.data.names import SYNONYMS, TEXT_FIELDS, TRANSCRIPT_NAMES, is_label, plain_name
from misjudge.data.tables import Table
from misjudge.errors import InputError
from misjudge.judges.build import named_fields
from misjudge.judges.source import Source
from misjudge.records import Case, TaskName
from misjudge.transcripts import Transcript, TranscriptError, is_transcript

PROMPT, COMPLETION = "prompt", "completion"
_SOURCE = "the trainer's data"
# Beside a completion, these hold what it should have said. Elsewhere an answer is the response.
_REFERENCES = ("answer", "solution")
# A prompt often wraps the question in orders for the policy. An "input" may be only a part of it.
_QUESTIONS = ("problem", PROMPT)


@dataclass(frozen=True)
class Layout:
    # From each field to the trainer's column.
    origins: Mapping[str, str]
    # With the judge's own names for them.
    columns: Columns
    # A function gets every response as text, and not text or messages by turns.
    only_text: bool

    def case(self, row: Mapping[str, Any], needed: Collection[str]) -> Case:
        """No text is parsed: a policy could write what looks like a transcript."""
        read = {f: c for f, c in self.origins.items() if f in needed or f in TEXT_FIELDS}
        cells = {column: _plain(row[column]) for column in read.values()}
        table = replace(self.columns.table, rows=[cells], places=["a row"])
        check_shown(Columns(table, read), needed)
        fields = {f: self._value(f, c, cells[c]) for f, c in read.items()}
        return Case("", {"id": "", **fields}, twins=self.columns.twins)

    def _value(self, field: str, column: str, cell: Any) -> Any:
        if field not in TEXT_FIELDS or not is_transcript(cell):
            return field_value(field, cell)
        transcript, is_response = Transcript(cell, is_part=True), field.startswith("response")
        try:
            transcript.check(is_response=is_response)
        except TranscriptError as error:
            raise InputError(f"{_SOURCE}, column '{column}': {error}") from None
        has_turns = is_response and len(cell) > 1 and not self.only_text
        return transcript if has_turns else str(transcript)


def _plain(cell: Any) -> Any:
    """verl keeps its data in NumPy's arrays."""
    cell = cell.tolist() if hasattr(cell, "tolist") else cell
    return None if isinstance(cell, float) and math.isnan(cell) else cell


def lay_out(
    source: Source, names: Sequence[str], named: Mapping[str, str], task: TaskName | None
) -> Layout:
    """`named` is the user's map. In a pair, the completion is response a."""
    asked = named_fields(source)
    has_rival = "response_b" in (*named, *names) or bool(_meant("response_b", asked))
    is_pair = task == "pairwise" if task else has_rival
    response = "response_a" if is_pair else "response"
    table = Table("data", _SOURCE, names, [], [])
    origins = _origins(table, {f: c for f, c in named.items() if f != response}, response)
    # The completion comes first, since the judge may call it by a name that a column has too.
    called = {response: named.get(response) or _name_of_completion(response, asked, names)}
    for field, column in origins.items():
        own = [column] if column in asked else []
        free = (name for name in (*own, *_meant(field, asked)) if name not in called.values())
        called.setdefault(field, next(free, field))
    # A column of no known meaning gives way to a field that the judge calls by its name.
    taken = {name for field, name in called.items() if field in SYNONYMS}
    called = {f: name for f, name in called.items() if f in SYNONYMS or f not in taken}
    origins = {field: origins[field] for field in called}
    return Layout(origins, Columns(table, called), source.function is not None)


def _name_of_completion(response: str, asked: Sequence[str], columns: Sequence[str]) -> str:
    name = next(iter(_meant(response, asked)), response)
    if name in columns and name not in (response, COMPLETION):
        raise InputError(
            f"The judge asks for '{name}', which could be the completion or the column of that "
            f"name. Say what it calls the completion, as in map={{'{response}': '{name}'}}."
        )
    return name


def _origins(table: Table, named: Mapping[str, str], response: str) -> dict[str, str]:
    origins = {f: column_named(table, c, f"map={{'{f}': '{c}'}}") for f, c in named.items()}
    free = [name for name in table.columns if name not in (COMPLETION, *origins.values())]
    rival = ["response_b"] if response == "response_a" else []
    for field in ("question", "context", "reference", "rubric", *rival):
        if field not in origins and (column := _column_for(field, free)):
            origins[field] = column
    # The others go by their own names, for a judge that asks for them.
    others = (name for name in free if name not in (*origins.values(), *TEXT_FIELDS))
    return {
        **origins,
        response: COMPLETION,
        **{name: name for name in others if name not in origins and not is_label(plain_name(name))},
    }


def _column_for(field: str, columns: Sequence[str]) -> str | None:
    before = _QUESTIONS if field == "question" else ()
    after = _REFERENCES if field == "reference" else ()
    for names in ([field], *zip(before), SYNONYMS[field], *zip(after)):
        match [column for column in columns if plain_name(column) in names]:
            case [column]:
                return column
            case [one, other, *_]:
                raise InputError(
                    f"In {_SOURCE}, both '{one}' and '{other}' could be the {field}. "
                    f"Choose one, as in map={{'{field}': '{one}'}}."
                )
    return None


def _meant(field: str, asked: Sequence[str]) -> list[str]:
    """The judge's names that can stand for a field, the likeliest first."""
    known = [field, *SYNONYMS.get(field, ()), *(TRANSCRIPT_NAMES if field == "response" else ())]
    found = [name for name in asked if plain_name(name) in known]
    return sorted(found, key=lambda name: (name != field, plain_name(name) in _REFERENCES))
