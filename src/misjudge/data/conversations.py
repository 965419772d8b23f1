"""Finds the transcripts in a table, and takes the question from them where it is needed."""

import ast
import json
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any

import polars as pl

from misjudge.core import InputError
from misjudge.core.transcripts import Transcript, TranscriptError, is_transcript, opening
from misjudge.data.columns import Columns
from misjudge.data.images import ColumnImages, joined_parts
from misjudge.data.names import RESPONSE_FIELDS, TRANSCRIPT_NAMES, plain_name
from misjudge.data.series import as_series
from misjudge.data.tables import Table

_MAY_BE_CHATS = (*RESPONSE_FIELDS, "question", "context")
_MESSAGES = re.compile(r"""\s*\[\s*\{\s*(?:["'](?:role|from)["']|.*?["']role["']\s*:)""", re.DOTALL)
QUESTION_COLUMN = "the turns before the response"


def with_transcripts(columns: Columns, asked: Collection[str]) -> Columns:
    """Replaces each cell that holds a list of messages with a Transcript, and marks images.

    `asked` are the fields that the judge uses. If it uses a question and no column has one, the
    turns before the response become the question.
    """
    table, of_field = columns.table, dict(columns.of_field)
    images = {c: ColumnImages(field in RESPONSE_FIELDS) for field, c in of_field.items()}
    for field, column in of_field.items():
        if field in _MAY_BE_CHATS or plain_name(column) in TRANSCRIPT_NAMES:
            table = _read_transcripts(table, column, images[column])
        table = _read_images(table, column, images[column])
    if context := of_field.get("context"):
        table = _restore_passages(table, context)
    responses = [column for field, column in of_field.items() if field in RESPONSE_FIELDS]
    lacks_question = "question" in asked and "question" not in of_field
    if lacks_question and (split := _split_off_question(table, responses)):
        table = replace(table.with_series(split), columns=table.columns)
        of_field["question"] = QUESTION_COLUMN
    images = {column: found for column, found in images.items() if found}
    return replace(columns, table=table, of_field=of_field, images=images)


def _split_off_question(table: Table, responses: list[str]) -> dict[str, pl.Series]:
    """The opening turns as a column, and the responses without them. Empty if there are none."""
    chats = {column: table.series(column).to_list() for column in responses}
    if not all(isinstance(cell, Transcript) for cells in chats.values() for cell in cells):
        return {}
    openings = list(map(opening, zip(*chats.values(), strict=True)))
    split = {QUESTION_COLUMN: [Transcript(t, is_part=True) if t else None for t in openings]}
    for column, cells in chats.items():
        both = zip(cells, openings, strict=True)
        split[column] = [Transcript(c.messages[len(turns) :], is_part=True) for c, turns in both]
    return {column: as_series(cells) for column, cells in split.items()} if any(openings) else {}


def _read_transcripts(table: Table, column: str, images: ColumnImages) -> Table:
    # In CSV a transcript is text. One response that happens to look like that stays text.
    cells, changed = table.series(column), {}
    is_written_out = plain_name(column) in TRANSCRIPT_NAMES
    is_written_out = is_written_out or all(map(_looks_like_messages, filter(None, cells)))
    for index, given in _nested_or_with(cells, "[" if is_written_out else None):
        cell = parse_list(given) if is_written_out else given
        if is_written_out and _looks_like_messages(cell):
            raise InputError(
                f"{table.where(table.place(index), column)}: this transcript is cut off, or is "
                "written neither as JSON nor as a Python list. Save the data as JSONL or Parquet."
            )
        if is_transcript(cell):
            changed[index] = Transcript(images.marked(cell))
            try:
                changed[index].check(is_response=images.is_response)
            except TranscriptError as error:
                raise InputError(f"{table.where(table.place(index), column)}: {error}") from None
    return table.with_cells(column, changed)


def _nested_or_with(cells: pl.Series, hint: str | None) -> list[tuple[int, Any]]:
    """The lists, the objects and the texts that contain `hint`, each after its index."""
    if cells.dtype == pl.Object:
        return [
            (index, cell)
            for index, cell in enumerate(cells.to_list())
            if isinstance(cell, list | dict) or (hint and isinstance(cell, str) and hint in cell)
        ]
    if cells.dtype != pl.String or hint is None:
        return []
    indices = cells.str.contains(hint, literal=True).arg_true()
    return list(zip(indices, cells.gather(indices), strict=True))


def _read_images(table: Table, column: str, images: ColumnImages) -> Table:
    """Marks the images outside transcripts. In a column with images, content parts become text."""

    def change_cells(table: Table, change: Callable[[Any], Any], hint: str) -> Table:
        changed = {}
        for index, cell in _nested_or_with(table.series(column), hint):
            # In CSV, a list of parts is text. A response can be any text, so it stays that.
            given = cell if images.is_response else parse_list(cell)
            if (new := change(given)) != given:
                changed[index] = new
        return table.with_cells(column, changed)

    table = change_cells(table, images.marked, "image")
    return change_cells(table, joined_parts, "text") if images else table


def _looks_like_messages(cell: Any) -> bool:
    return isinstance(cell, str) and bool(_MESSAGES.match(cell))


def _restore_passages(table: Table, column: str) -> Table:
    """Parses lists of passages saved as text. Not for a reference, which may well be "['a']"."""
    cells = []
    for cell in table.series(column):
        passages = parse_list(cell) or []
        if not isinstance(passages, list) or not all(isinstance(p, str) for p in passages):
            return table
        cells.append(passages or cell)
    return table.with_series({column: as_series(cells)})


def parse_list(cell: Any) -> Any:
    """The list that a cell holds as JSON or as a Python literal, or else the cell itself."""
    if not isinstance(cell, str) or not cell.lstrip().startswith("["):
        return cell
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return parse(cell.strip())
    return cell
