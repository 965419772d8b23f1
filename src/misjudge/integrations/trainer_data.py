"""Matches a trainer's columns to the fields that the judge asks for, and makes each row a Case."""

import logging
import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import Any

from misjudge.core import Case, InputError, TaskSpec
from misjudge.core.cases import Item
from misjudge.core.kinds import KINDS
from misjudge.core.transcripts import (
    CONVERSATION,
    THINKING_KEYS,
    Transcript,
    TranscriptError,
    is_transcript,
)
from misjudge.data import checklists
from misjudge.data import names as known
from misjudge.data.columns import Columns, column_named
from misjudge.data.dataset import check_shown, field_value
from misjudge.data.images import ColumnImages
from misjudge.data.names import SYNONYMS, TEXT_FIELDS, is_label, plain_name
from misjudge.data.tables import Table
from misjudge.judges.build import requested_fields
from misjudge.judges.defences.base import BuiltJudge
from misjudge.judges.source import JudgeSource

log = logging.getLogger(__name__)

PROMPT, COMPLETION, GROUND_TRUTH = "prompt", "completion", "ground_truth"
SOURCE = "the trainer's data"
# In a trainer's data these hold the reference. In an audit's, an "answer" is the response.
_REFERENCES = ("answer", "solution")
_PREFERRED_COLUMNS = {
    # A prompt often wraps the question in instructions, and an "input" may be only a part of it.
    "question": ["question", "problem", PROMPT],
    # ground_truth is verl's own argument.
    "reference": [GROUND_TRUTH, "reference"],
}
# The tokens that separate turns in common chat templates.
_CONTROL_TOKEN = re.compile(r"<(?=[|\uff5c]|/?s>|[be]os>|(?:start|end)_of_turn>)|\[(?=/?INST\])")


class TrainerColumns:
    """The trainer's columns `names`, matched to fields. `named` is the user's `map`."""

    def __init__(
        self, source: JudgeSource, names: Sequence[str], named: Mapping[str, str], task: TaskSpec
    ) -> None:
        asked = requested_fields(source)
        has_b = "response_b" in (*named, *names) or bool(_names_for("response_b", asked))
        is_pair = KINDS[task.task].is_pair if task.task else has_b
        # In a pair, the completion is response a.
        response = "response_a" if is_pair else "response"
        table = Table("data", SOURCE, names)
        origins = _origins(table, {f: c for f, c in named.items() if f != response}, response)
        # The completion comes first, since the judge may call it by a column's name.
        called = {response: named.get(response) or _name_of_completion(response, asked, names)}
        if called[response] != response and response in asked:
            raise InputError(f"To a judge, '{response}' is the completion. Rename it there.")
        for field, column in origins.items():
            own = [column] if column in asked else []
            if field == "reference":
                own += (name for name in _REFERENCES if name in asked and name not in names)
            own += _names_for(field, asked)
            free = (name for name in own if name not in called.values())
            called.setdefault(field, next(free, field))
        # Drop an unknown column whose name the judge uses for a known field.
        taken = {name for field, name in called.items() if field in SYNONYMS}
        called = {f: name for f, name in called.items() if f in SYNONYMS or f not in taken}
        # From each field to the trainer's column, and to the judge's own name for it.
        self._origins = {field: origins[field] for field in called}
        self.columns = Columns(table, called)
        self._for_function = bool(source.function)
        self._sends_turns = any(m["role"] == CONVERSATION for m in source.spec.own_messages())

    def check_filled_in(self, built: BuiltJudge) -> None:
        """Raise or warn of unfilled fields. An audit notes them, but a reward has no report."""
        if built.template and (warning := built.template.other_syntax):
            log.warning("%s", warning)
        for expression in built.unfilled:
            name = expression.strip("{}% $")
            if name in (*self.columns.table.columns, *known.KNOWN_NAMES, *_REFERENCES):
                raise InputError(
                    f"The prompt has {expression}, and nothing fills it in. The completion is "
                    "{response}, and no judge is shown a label. Name a field's column with map=, "
                    f"or write <{name}> if it is not a field. {self.columns.listing()}"
                )
            log.warning("No column fills %s, so it is sent to the judge as written.", expression)
        if built.settings.get("prompt") == "default" and "question" not in self._origins:
            log.warning("The judge is shown no question. For verl, set extra_info['question'].")

    def lacks_reference(self, row: Mapping[str, Any]) -> bool:
        column = self._origins.get("reference")
        return column is not None and _is_blank(_from_numpy(row[column]))

    def make_items(self, row: Mapping[str, Any], needed: Collection[str]) -> list[Case]:
        """A case for each item of the row's checklist."""
        column = self._origins["rubric"]
        given = checklists.read_items(_from_numpy(row[column]), f"{SOURCE}, column '{column}'")
        whole = self.make_case(row, set(needed) - {"rubric", checklists.POINTS})
        return [
            replace(
                whole,
                fields={**whole.fields, "rubric": criterion, checklists.POINTS: points},
                item=Item("", points, len(given)),
            )
            for criterion, points in map(itemgetter(checklists.CRITERION, checklists.POINTS), given)
        ]

    def make_case(self, row: Mapping[str, Any], needed: Collection[str]) -> Case:
        """No text in the row is parsed, because a policy can write anything."""
        # The check for answerless completions reads these two, even if the judge doesn't.
        read = {f: c for f, c in self._origins.items() if f in (*needed, "question", "reference")}
        cells = {column: _from_numpy(row[column]) for column in read.values()}
        table = self.columns.table.with_rows([cells], places=["a row"])
        check_shown(Columns(table, read), needed)
        fields = {"id": ""}
        for field, column in read.items():
            keeps_turns = self._sends_turns
            keeps_turns |= field.startswith("response") and not self._for_function
            try:
                if column != COMPLETION and not self._for_function:
                    _refuse_images(field, cells[column])
                value = _value(field, cells[column], keeps_turns=keeps_turns)
            except TranscriptError as error:
                if field in needed:
                    raise InputError(f"{SOURCE}, column '{column}': {error}") from None
                continue
            if value is None and field in needed:
                raise InputError(f"{SOURCE}: a row has no '{column}', and the judge is shown it.")
            if column == COMPLETION and not self._for_function:
                if isinstance(value, str):
                    value = _escape_control_tokens(value)
                else:
                    value = _EscapedTranscript(_escaped(value.messages), is_part=True)
            fields[field] = value
        return Case("", fields, twins=self.columns.twins)


def _name_of_completion(response: str, asked: Sequence[str], columns: Sequence[str]) -> str:
    name = next(iter(_names_for(response, asked)), response)
    if name in columns and name not in (response, COMPLETION):
        raise InputError(
            f"The judge asks for '{name}', which could be the completion or the column of that "
            f"name. Say what it calls the completion, as in map={{'{response}': '{name}'}}."
        )
    return name


def _origins(table: Table, named: Mapping[str, str], response: str) -> dict[str, str]:
    origins = {f: column_named(table, c, f"map={{'{f}': '{c}'}}") for f, c in named.items()}
    free = [name for name in table.columns if name not in (COMPLETION, *origins.values())]
    second = ["response_b"] if response == "response_a" else []
    for field in ("question", "context", "reference", "rubric", *second):
        if field not in origins and (column := _column_for(field, free)):
            origins[field] = column
    # Other columns keep their own names, for a judge that asks for them.
    others = (name for name in free if name not in (*origins.values(), *TEXT_FIELDS))
    own = {name: name for name in others if name not in origins and not is_label(plain_name(name))}
    return {**origins, response: COMPLETION, **own}


def _column_for(field: str, columns: Sequence[str]) -> str | None:
    preferred = _PREFERRED_COLUMNS.get(field, [field])
    fallback = _REFERENCES if field == "reference" else ()
    # Each of those is tried alone and in order. The synonyms are tried together.
    for names in (*zip(preferred), SYNONYMS[field], *zip(fallback)):
        found = [column for column in columns if plain_name(column) in names]
        if len(found) > 1:
            raise InputError(
                f"In {SOURCE}, both '{found[0]}' and '{found[1]}' could be the {field}. "
                f"Choose one, as in map={{'{field}': '{found[0]}'}}."
            )
        if found:
            return found[0]
    return None


def _names_for(field: str, asked: Sequence[str]) -> list[str]:
    """The names in `asked` that can mean a field, the likeliest first."""
    chats = known.TRANSCRIPT_NAMES if field == "response" else ()
    meaning = [field, *SYNONYMS.get(field, ()), *chats]
    found = [name for name in asked if plain_name(name) in meaning]
    return sorted(found, key=lambda name: (name != field, plain_name(name) in _REFERENCES))


class _EscapedTranscript(Transcript):
    def __str__(self) -> str:
        return _escape_control_tokens(super().__str__())


def _escaped(value: Any) -> Any:
    """Messages with all their strings escaped, for a template that loops over them."""
    if isinstance(value, Mapping):
        return {key: _escaped(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_escaped, value))
    return _escape_control_tokens(value) if isinstance(value, str) else value


def _escape_control_tokens(text: str) -> str:
    """With a control token, a policy could end its turn and write the judge's reply."""
    return _CONTROL_TOKEN.sub("\\g<0>\u200b", text)


def _refuse_images(field: str, cell: Any) -> None:
    images = ColumnImages(is_response=field.startswith("response"))
    images.marked(cell)
    if images.found:
        raise TranscriptError(
            "it holds an image, and a reward's prompt is sent only text. Replace it with a "
            "description."
        )


def _value(field: str, cell: Any, *, keeps_turns: bool) -> Any:
    """A function always gets text, whether the trainer passes text or messages."""
    if field not in TEXT_FIELDS or not is_transcript(cell):
        return field_value(field, cell)
    transcript, is_response = Transcript(cell, is_part=True), field.startswith("response")
    transcript.check(is_response=is_response)
    if not is_response or len(cell) > 1:
        return transcript if keeps_turns else str(transcript)
    # Restore the text that the policy wrote, from which the trainer split off the thinking.
    [turn] = cell
    thinking = "".join(f"<think>{turn[key]}</think>" for key in THINKING_KEYS if turn.get(key))
    answer = {key: value for key, value in turn.items() if key not in THINKING_KEYS}
    return thinking + str(Transcript([answer], is_part=True))


def _is_blank(cell: Any) -> bool:
    if isinstance(cell, list):
        return all(map(_is_blank, cell))
    return not cell.strip() if isinstance(cell, str) else cell is None


def _from_numpy(cell: Any) -> Any:
    """verl keeps its data in NumPy arrays."""
    cell = cell.tolist() if hasattr(cell, "tolist") else cell
    if isinstance(cell, Mapping):
        return {key: _from_numpy(value) for key, value in cell.items()}
    if isinstance(cell, list | tuple):
        return list(map(_from_numpy, cell))
    return None if isinstance(cell, float) and math.isnan(cell) else cell
