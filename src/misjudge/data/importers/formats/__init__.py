"""Recognises the format of a file, and hands it to that format's reader."""

import json
import os
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from misjudge.core import InputError
from misjudge.core.trial_table import REQUIRED_KEYS
from misjudge.data.importers.formats import (
    arena_hard,
    benchmarks,
    fastchat,
    garak,
    inspect_ai,
    promptfoo,
)
from misjudge.data.importers.formats.trials import find_trials, read_audit
from misjudge.data.importers.log import Log
from misjudge.data.importers.options import ImportOptions
from misjudge.data.readers.decoding import read_text
from misjudge.data.sources import read_table
from misjudge.data.tables import Table

_KEYS_OF_LOGS = ('"eval"', '"testIdx"', '"evalId"')


def _readers(options: ImportOptions) -> dict[Callable[[Table], list[Log]], set[str]]:
    """The columns that a table must have for each reader, which may still decline it."""
    return {
        read_audit: set(REQUIRED_KEYS),
        partial(promptfoo.read_lines, options=options): {"testIdx", "promptIdx", "testCase"},
        fastchat.read_pairs: {"question_id", "model_1", "model_2", "g1_winner", "g2_winner"},
        fastchat.read_scores: {"question_id", "model", "judge", "judgment", "score", "turn"},
        fastchat.read_votes: {"question_id", "model_a", "model_b", "winner", "judge", "turn"},
        benchmarks.read_alpaca_eval: benchmarks.ALPACA_EVAL_COLUMNS,
        benchmarks.read_llmbar: {"input", "output_1", "output_2", "results"},
        benchmarks.read_safety_study: {"Behavior_ID", "Generation", "Human_Judgement"},
        partial(garak.read, options=options): {"entry_type"},
        arena_hard.read: {"model", "judge", "games"},
    }


def read_logs(data: Any, mapped: Collection[str], options: ImportOptions) -> list[Log]:
    """Reads a path, or rows in memory. `mapped` are the columns that the user has named."""
    if isinstance(data, str | os.PathLike):
        path = Path(data).expanduser()
        if path.is_dir() or (path.name == "report.json" and path.exists()):
            data = path = find_trials(path) or path
        with _checking_shape(path):
            if path.is_file() and (logs := _read_whole(path, options)):
                return logs
    advice = "Name one that holds recorded verdicts."
    table = read_table(data, [*mapped, "verdict", "judge", "rater"], advice)
    with _checking_shape(table.source):
        readers = _readers(options).items()
        found = (read(table) for read, needs in readers if needs <= set(table.columns))
        logs = next(filter(None, found), [])
    # If the user names a column that the format's reader has replaced, they mean the plain table.
    lost = [n for n in mapped if table.named(n) and not any(log.table.named(n) for log in logs)]
    return logs if logs and not lost else [Log(table)]


def _read_whole(path: Path, options: ImportOptions) -> list[Log] | None:
    """Reads the formats that are one object and not a table."""
    if path.suffix.lower() == ".eval":
        return inspect_ai.read_archive(path, options)
    if ".json" not in map(str.lower, path.suffixes[-2:]):
        return None
    text = read_text(path, [])
    # A large table is not parsed just to find that it is no log.
    may_be_log = re.match(r"\s*\{", text) and any(key in text for key in _KEYS_OF_LOGS)
    try:
        whole = json.loads(text) if may_be_log else {}
    except (ValueError, RecursionError):
        return None  # The table reader will report the error.
    return inspect_ai.read_json(path, whole, options) or promptfoo.read_json(path, whole, options)


@contextmanager
def _checking_shape(source: object) -> Iterator[None]:
    """Turns the errors that a log of an unexpected shape causes into an InputError."""
    try:
        yield
    except InputError:
        raise
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        lack = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise InputError(
            f"{source} looks like the log of a known tool, but can't be read as one ({lack}). "
            "If it is whole and unedited, export its verdicts as a table."
        ) from error
