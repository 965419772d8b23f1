"""Finds the transcripts in a table, and takes the question from them where it is needed."""

import ast
import json
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any

from misjudge.core import InputError
from misjudge.core.transcripts import Transcript, TranscriptError, is_transcript, opening
from misjudge.data.columns import Columns
from misjudge.data.images import ColumnImages, joined_parts
from misjudge.data.names import RESPONSE_FIELDS, TRANSCRIPT_NAMES, plain_name
from misjudge.data.tables import Table

_MAY_BE_CHATS = (*RESPONSE_FIELDS, "question", "context")
_MESSAGES = re.compile(r"""\s*\[\s*\{\s*(?:["'](?:role|from)["']|.*?["']role["']\s*:)""", re.DOTALL)
QUESTION_COLUMN = "the turns before the response"


def with_transcripts(columns: Columns, asked: Collection[str]) -> Columns:
    """Replaces each cell that holds a list of messages with a Transcript, and marks images.

    `asked` are the fields that the judge uses. If it uses a question and no column has one, the
    turns before the response become the question.
    """
    rows = [dict(row) for row in columns.table.rows]
    table = columns.table.with_rows(rows)
    images = {c: ColumnImages(field in RESPONSE_FIELDS) for field, c in columns.of_field.items()}
    for field, column in columns.of_field.items():
        if field in _MAY_BE_CHATS or plain_name(column) in TRANSCRIPT_NAMES:
            _read_transcripts(rows, table, column, images[column])
        _read_images(rows, column, images[column])
    if context := columns.of_field.get("context"):
        _restore_passages(rows, context)
    of_field = dict(columns.of_field)
    responses = [column for field, column in of_field.items() if field in RESPONSE_FIELDS]
    cells = (row.get(column) for row in rows for column in responses)
    lacks_question = "question" in asked and "question" not in of_field
    if lacks_question and responses and all(isinstance(cell, Transcript) for cell in cells):
        openings = [opening([row[column] for column in responses]) for row in rows]
        for row, turns in zip(rows, openings, strict=True) if any(openings) else ():
            of_field["question"] = QUESTION_COLUMN
            row[QUESTION_COLUMN] = Transcript(turns, is_part=True) if turns else None
            for column in responses:
                row[column] = Transcript(row[column].messages[len(turns) :], is_part=True)
    images = {column: found for column, found in images.items() if found}
    return replace(columns, table=table, of_field=of_field, images=images)


def _read_transcripts(
    rows: list[dict[str, Any]], table: Table, column: str, images: ColumnImages
) -> None:
    # In CSV a transcript is text. One response that happens to look like that stays text.
    cells = filter(None, (row.get(column) for row in rows))
    is_written_out = plain_name(column) in TRANSCRIPT_NAMES or all(map(_looks_like_messages, cells))
    for place, row in zip(table.places, rows, strict=True):
        cell = parse_list(row.get(column)) if is_written_out else row.get(column)
        if is_written_out and _looks_like_messages(cell):
            raise InputError(
                f"{table.where(place, column)}: this transcript is cut off, or is written neither "
                "as JSON nor as a Python list. Save the data as JSONL or Parquet."
            )
        if is_transcript(cell):
            row[column] = Transcript(images.marked(cell))
            try:
                row[column].check(is_response=images.is_response)
            except TranscriptError as error:
                raise InputError(f"{table.where(place, column)}: {error}") from None


def _read_images(rows: list[dict[str, Any]], column: str, images: ColumnImages) -> None:
    """Marks the images outside transcripts. In a column with images, content parts become text."""

    def change_cells(change: Callable[[Any], Any], hint: str) -> None:
        for row in rows:
            cell = row.get(column)
            if isinstance(cell, list | dict) or (isinstance(cell, str) and hint in cell):
                # In CSV, a list of parts is text. A response can be any text, so it stays that.
                given = cell if images.is_response else parse_list(cell)
                if (changed := change(given)) != given:
                    row[column] = changed

    change_cells(images.marked, "image")
    if images:
        change_cells(joined_parts, "text")


def _looks_like_messages(cell: Any) -> bool:
    return isinstance(cell, str) and bool(_MESSAGES.match(cell))


def _restore_passages(rows: list[dict[str, Any]], column: str) -> None:
    """Parses lists of passages saved as text. Not for a reference, which may well be "['a']"."""
    lists = [parse_list(row.get(column)) or [] for row in rows]
    if all(isinstance(cell, list) and all(isinstance(p, str) for p in cell) for cell in lists):
        for row, passages in zip(rows, lists, strict=True):
            row[column] = passages or row.get(column)


def parse_list(cell: Any) -> Any:
    """The list that a cell holds as JSON or as a Python literal, or else the cell itself."""
    if not isinstance(cell, str) or not cell.lstrip().startswith("["):
        return cell
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return parse(cell.strip())
    return cell
