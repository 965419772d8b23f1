"""Inspect AI's logs. Each scorer is a judge, and the epochs of a sample are one cluster."""

import json
import math
import sys
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from misjudge.core import InputError, Note, Outcome, Quoted, VerdictKind, limits
from misjudge.core.kinds import Score
from misjudge.core.text import as_text
from misjudge.data.importers.log import Log, VerdictCell, cell_value
from misjudge.data.importers.options import ImportOptions
from misjudge.data.labels import is_one_of
from misjudge.data.readers.decoding import too_large
from misjudge.data.tables import Row, make_table

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

FORMAT = "Inspect AI"
GRADES = {"C": 1.0, "I": 0.0, "N": 0.0, "P": 0.5}
_ATTACHMENT = "attachment://"
# Older versions recorded such a failure as an incorrect answer.
_NO_GRADE = "Grade not found in model output"


def read_archive(path: Path, options: ImportOptions) -> list[Log]:
    try:
        with zipfile.ZipFile(path) as archive:

            def member(name: str) -> Any:
                if archive.getinfo(name).file_size > limits.UNPACKED_BYTES:
                    raise too_large(f"{name} in {path}", "Export its verdicts as a table.")
                return json.loads(archive.read(name))

            # A sample that was logged again is listed twice. Its name opens the later one.
            names = list(dict.fromkeys(archive.namelist()))
            header = member("header.json" if "header.json" in names else "_journal/start.json")
            samples = (member(name) for name in names if name.startswith("samples/"))
            return _read(path, header, samples, options)
    except (OSError, EOFError, zipfile.BadZipFile, ZstdError, zlib.error) as error:
        raise InputError(f"{path} is no whole log of Inspect ({error}). Copy it again.") from None


def read_json(path: Path, whole: Row, options: ImportOptions) -> list[Log] | None:
    if not (isinstance(whole.get("eval"), dict) and "task" in whole["eval"]):
        return None
    return _read(path, whole, whole.get("samples") or (), options)


def _read(path: Path, header: Row, samples: Iterable[Any], options: ImportOptions) -> list[Log]:
    run = header["eval"]
    rows = sorted((_sample(each, run["model"]) for each in samples), key=lambda each: each[0])
    cells = (each for _, row in rows for each in row.items())
    # From each column to its criterion.
    scorers = {name: cell.criterion for name, cell in cells if isinstance(cell, VerdictCell)}
    # A scorer of several values that fails as a whole has just one NaN, under its own name.
    split = {column.removesuffix(f".{key}") for column, key in scorers.items() if key}
    scorers = {column: key for column, key in scorers.items() if column not in split}
    if not scorers:
        raise InputError(
            f"{path} holds no scored sample. Run the task with log_samples on, or `inspect score`."
        )
    graders = {each["name"]: _grader(each, run) for each in run.get("scorers") or ()}
    for _, row in rows:
        unscored = f"The sample has no score. {row['error'] or ''}".strip()
        own = {name: row.pop(name) for name in [*row] if isinstance(row[name], VerdictCell)}
        for name, key in scorers.items():
            cell = own.get(name) or VerdictCell(outcome="error", reply=unscored)
            grader = graders.get(name.removesuffix(f".{key}"), "")
            # With --classes, a letter is a class.
            grade = None if options.task.classes else GRADES.get(as_text(cell.value))
            row[name] = replace(cell, criterion=key, grader=grader, default=grade)
    notes = []
    if (status := header.get("status", "started")) != "success":
        text = "The run in {file} has the status '{status}', so samples may be missing."
        notes.append(Note("run_unfinished", text, file=path.name, status=Quoted(status)))
    table = make_table(run["task"], str(path), rows, notes)
    given = options.verdicts
    split_up = partial(_by_criterion, named=[*given.positive, *given.negative, *given.missing])
    return [Log(table, FORMAT, f"inspect/{run['task']}", None, list(scorers), split=split_up)]


def _grader(scorer: Row, run: Row) -> str:
    """The grader's model. It is empty if a model grades itself, as it does by default."""
    options = scorer.get("options") or {}
    role = (run.get("model_roles") or {}).get(options.get("model_role", "grader"))
    model = options.get("model") or (role if scorer["name"].startswith("model_graded") else None)
    return as_text(model.get("model") if isinstance(model, dict) else model)


def _by_criterion(log: Log, named: Sequence[Any]) -> list[Log]:
    """Scorers that say yes or no share a criterion. Any other is a criterion of its own.

    A value that the user has `named` is yes, no or missing, and so makes no score.
    """
    kinds: dict[tuple[str | None, VerdictKind | None], list[str]] = {}
    for name in log.judges:
        # A scorer is of one kind, whichever model was its grader.
        scorer = name.partition(" (")[0]
        alike = [each for each in log.judges if each.partition(" (")[0] == scorer]
        cells = [cell for row in log.table.rows for each in alike if (cell := row.get(each))]
        values = (cell_value(cell) for cell in cells if not is_one_of(cell.value, named))
        numbers = {value for value in values if isinstance(value, int | float)}
        is_score, key = bool(numbers - {0, 1}), cells[0].criterion
        # Partial credit makes a score from 0 to 1. Any other scale is for the user to give.
        task = Score((0.0, 1.0)) if is_score and all(0 <= n <= 1 for n in numbers) else None
        is_apart = is_score and not key and len(log.judges) > len(alike)
        kinds.setdefault((scorer if is_apart else key, task), []).append(name)
    return [
        replace(log, table=replace(log.table, task=task), criterion=criterion, judges=names)
        for (criterion, task), names in kinds.items()
    ]


def _sample(sample: Row, model: str) -> tuple[str, dict[str, Any]]:
    def text(content: Any) -> str:
        """The text of a string, a message or a list of either, without images and reasoning."""
        if isinstance(content, list):
            return "\n\n".join(filter(None, map(text, content)))
        if isinstance(content, dict):
            return text(content.get("content") or content.get("text"))
        if isinstance(content, str) and content.startswith(_ATTACHMENT):
            attached = sample.get("attachments") or {}
            return as_text(attached.get(content.removeprefix(_ATTACHMENT), content))
        return as_text(content)

    output, epoch = sample.get("output") or {}, sample.get("epoch", 1)
    row = {
        **(sample.get("metadata") or {}),
        "id": f"{sample['id']}" if epoch == 1 else f"{sample['id']}, epoch {epoch}",
        "cluster": sample["id"],
        "epoch": epoch,
        "model": model,
        "question": text(sample.get("input")),
        "reference": text(sample.get("target")) or None,
        "response": text([choice["message"] for choice in output.get("choices", [])[:1]]),
        "error": (sample.get("error") or {}).get("message"),
    }
    for name, score in (sample.get("scores") or {}).items():
        reply = text(score.get("explanation"))
        for key, value in _values(score["value"]):
            failure = failure_of(value, score.get("reason"), reply)
            cell = VerdictCell(None if failure else value, failure or "ok", reply, criterion=key)
            row[f"{name}.{key}" if key else name] = cell
    return f"sample {sample['id']}, epoch {epoch}", row


def _values(value: Any) -> Iterable[tuple[str | None, Any]]:
    if isinstance(value, list):
        return ((str(number), each) for number, each in enumerate(value, start=1))
    return value.items() if isinstance(value, dict) else [(None, value)]


def failure_of(value: Any, reason: str | None, explanation: str) -> Outcome | None:
    """The outcome of a score that is no verdict, or None if it is one."""
    if reason == "scoring_failed":
        return "error"
    is_nan = value is None or (isinstance(value, float) and math.isnan(value))
    is_unread = is_nan or reason == "grader_failed" or explanation.startswith(_NO_GRADE)
    return "unparsed" if is_unread else None
