"""A report as report.json, and back. Notes keep their codes and params in `note_types`."""

import json
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, fields, replace
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from misjudge.core import Finding, InputError, Note, Quoted
from misjudge.core.trial_table import TrialTable
from misjudge.data.importers.formats.trials import find_trials, read_trials
from misjudge.results.report import FORMAT, AnyReport, ReportData, map_notes
from misjudge.results.uses import assess

REPORT_FILE, TRIALS_FILE = "report.json", "trials.jsonl"
# By code, how version 0.1 worded the notes that a report depends on. Its reports store no codes.
_UNTYPED_WORDING = {
    "unread_reply": "A reply with no verdict ",
    "labels_doubtful": "Unless the judge errs alike on all of them, the corrected figures are off.",
    "correction_doubtful": "The labelled rows don't look like a random sample, so this may be off.",
    "labels_weighted": " weighted ",
}
# Building one takes longer than reading a small report.
_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


def to_dict(report: ReportData, conclusion: str) -> dict[str, Any]:
    uses = [asdict(each.as_use()) for each in assess(report)]
    summary = {
        "conclusion": conclusion,
        "uses": uses,
        "gate": report.gate,
        "partial": report.partial,
    }
    stored = {f.name: _plain(getattr(report, f.name)) for f in fields(report) if f.name != "trials"}
    if report.edits is None:
        del stored["edits"]
    if not report.guarantees:
        del stored["guarantees"]
    return {"format": FORMAT, **summary, **stored, "note_types": _note_types(report)}


def _plain(value: Any) -> Any:
    """Like `asdict`, which is several times slower since it copies every string and number."""
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if hasattr(value, "__dataclass_fields__"):
        return {each.name: _plain(getattr(value, each.name)) for each in fields(value)}
    return value


def load(path: Path, kind: type[AnyReport], *, with_trials: bool = True) -> AnyReport:
    """Read a folder of results, or its report.json. Raises InputError."""
    path = path / REPORT_FILE if path.is_dir() else path
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] > FORMAT:
            raise InputError(
                f"{path} has format {stored['format']}, which needs a newer misjudge. Upgrade it."
            )
        if stored.get("command") == "mine":
            raise InputError(f"{path} describes a mined set. Give the results of an audit.")
        report: AnyReport = _adapter(kind).validate_python({**stored, "trials": []})
        report = _restore_notes(report, stored.get("note_types"))
        trials = _trials_beside(path) if with_trials else TrialTable()
        return replace(report, findings=[*map(_restore_slice, report.findings)], trials=trials)
    except OSError as error:
        raise InputError(f"{path} can't be read: {error.strerror}.") from error
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{path} is damaged or is not a misjudge report. Run its command again: "
            "the call store has the replies."
        ) from error


def _trials_beside(report_file: Path) -> TrialTable:
    path = find_trials(report_file) if report_file.name == REPORT_FILE else None
    # A dry run saves an empty file.
    return read_trials(path) if path and path.stat().st_size else TrialTable()


def _restore_slice(finding: Finding) -> Finding:
    """An exploit is cut from a response, so it is Quoted, which JSON doesn't record."""
    where = {name: Quoted(v) if name == "exploit" else v for name, v in finding.slice.items()}
    return replace(finding, slice=where)


def _note_types(report: ReportData) -> list[dict[str, Any]]:
    """Each distinct note's code, template and params."""
    notes: dict[str, Note] = {}

    def collect(note: str) -> str:
        # Of two notes with the same text, the one that quotes must win.
        if isinstance(note, Note) and (note not in notes or note.quotes_data):
            notes[note] = note
        return note

    map_notes(report, collect)
    return list(map(_encode, notes.values()))


def _restore_notes(report: AnyReport, note_types: Iterable[Any] | None) -> AnyReport:
    if note_types is None:
        return map_notes(report, _migrate)
    notes = {str(note): note for note in map(_decode, note_types)}
    return map_notes(report, lambda text: notes.get(text, text))


def _encode(value: Any) -> Any:
    if isinstance(value, Note):
        params = {name: _encode(each) for name, each in value.params.items()}
        return {"code": value.code, "template": value.template, "params": params}
    if isinstance(value, Quoted):
        return {"quoted": value}
    # A number stays one, since the template may give it a format.
    if hasattr(value, "__float__") and math.isfinite(value):
        return value.item() if hasattr(value, "item") else value
    return str(value)


def _decode(value: Any) -> Any:
    if not isinstance(value, Mapping):
        return value
    if "quoted" in value:
        return Quoted(value["quoted"])
    params = {name: _decode(each) for name, each in value["params"].items()}
    return Note(value["code"], value["template"], **params)


def _migrate(text: str) -> str:
    """Only the known words are safe to keep. Whatever stands around them may quote the data."""
    for code, words in _UNTYPED_WORDING.items():
        before, found, after = text.partition(words)
        if found:
            around = {"before": before and Quoted(before), "after": after and Quoted(after)}
            return Note(code, "{before}" + words + "{after}", **around)
    return text
