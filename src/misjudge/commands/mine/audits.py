"""Loads the audits to mine, and identifies their judges."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from misjudge.commands.report import Report
from misjudge.core import InputError, Note
from misjudge.core.trial_table import TrialTable
from misjudge.core.trials import SETTLED
from misjudge.data.importers.formats.trials import FILE_NAMES, find_trials, read_trials
from misjudge.results.storage import load

_WHAT_TO_GIVE = "Name the --out folder of `misjudge audit`, its report.json or its trials.jsonl."
_SUFFIXES = (".jsonl", ".ndjson", ".json", ".gz")


@dataclass(frozen=True)
class JudgeId:
    """Across audits, two judges can share a name, and one judge can have two."""

    # Unique among all the audits.
    name: str
    name_in_audit: str = field(compare=False)
    # Empty if the audit came without its report.json.
    model: Mapping[str, Any] = field(compare=False)

    def shares_model(self, other: "JudgeId") -> bool:
        """True if in doubt, since a model makes similar errors whatever its prompt."""
        if all(each.model.get("provider", "python") != "python" for each in (self, other)):
            return self.model.get("model") == other.model.get("model")
        # The digest of the code can be of a whole file, which may hold several judges.
        if self.model.get("code") == other.model.get("code") and self._function == other._function:
            return True
        is_anonymous = self.name_in_audit.startswith("<lambda>") and self.model and other.model
        return self.name_in_audit == other.name_in_audit and not is_anonymous

    @property
    def _function(self) -> str:
        """`python:judge.py:grade`, `grade` and `grade (2)` are all grade."""
        return re.sub(r"^python:.*:| \(\d+\)$", "", self.name_in_audit)

    def describe(self) -> dict[str, Any]:
        """Its entry in report.json, without the endpoint, which may be private."""
        kept = ("provider", "model", "revision", "version")
        return {"name": self.name, "model": {k: v for k, v in self.model.items() if k in kept}}


@dataclass(frozen=True)
class Audit:
    source: str
    trials: TrialTable
    # None for trials that came without their report.json.
    report: Report | None

    def notes(self, number: int) -> Iterator[Note]:
        """They name the audit by its number, since a card is published and a path is private."""
        details = self.trials.originals.column("details")
        if self.trials.distinct("looks") or any(SETTLED in (each or ()) for each in details):
            text = (
                "Audit {number} could stop early, so its probes may have skipped cases, and the "
                "intervals here don't allow for that. To run all N cases, give it --limit N."
            )
            yield Note("audit_could_stop_early", text, number=number)
        if self.report is None:
            text = "Audit {number} lacks its report.json, so its models and licences are unknown."
            yield Note("audit_without_report", text, number=number)
            return
        if self.report.stopped:
            yield Note("audit_partial", "Audit {number} is partial.", number=number)
        counted = sum(sum(c.values()) for s in self.report.sections for c in s.outcomes.values())
        if counted != len(self.trials):
            text = "Audit {number} was cut off or changed: it has {has:,} trials, not {counted:,}."
            yield Note(
                "trials_miscounted", text, number=number, has=len(self.trials), counted=counted
            )

    def judge_settings(self, name: str) -> dict[str, Any]:
        """What must be equal for two audits' judges of this name to be one judge."""
        if self.report is None:
            return {"model": {}}
        entry: Mapping[str, Any] = next(
            (j for j in self.report.judges if j.get("name") == name), {}
        )
        settings = (section.settings for section in self.report.sections if section.judge == name)
        return {
            "model": entry.get("model", {}),
            "verdict": entry.get("verdict", {}),
            "threshold": self.report.options.get("verdict_threshold"),
            # The default prompt differs from task to task, and that doesn't make it another judge.
            "prompt": next((each for each in settings if each.get("prompt") == "own"), None),
        }


def read_audits(given: Sequence[Any]) -> list[Audit]:
    """Each item is a Report or a path. An audit that is given twice is read once."""
    audits: dict[object, Audit] = {}
    for number, each in enumerate(given, start=1):
        if isinstance(each, Report):
            audits[id(each)] = Audit(f"report {number}", TrialTable.from_lines(each.trials), each)
        elif not isinstance(each, str | os.PathLike):
            raise InputError(f"A {type(each).__name__} is not an audit. Give a Report or a path.")
        elif (path := _trials_path(Path(each).expanduser())).resolve() not in audits:
            report = _report_beside(path)
            audits[path.resolve()] = Audit(str(path), read_trials(path), report)
    if not audits:
        raise InputError(f"There is no audit to mine. {_WHAT_TO_GIVE}")
    if empty := [audit.source for audit in audits.values() if not audit.trials]:
        raise InputError(f"There are no trials in {empty[0]}. Run an audit, without --dry-run.")
    if listed := [audit.source for audit in audits.values() if audit.trials.distinct("item")]:
        raise InputError(
            f"{listed[0]} is an audit of checklists, which mine doesn't take. Its trials.jsonl has "
            "the verdict on each item."
        )
    return list(audits.values())


def _report_beside(trials: Path) -> Report | None:
    path = trials.with_name("report.json")
    if trials.name not in FILE_NAMES or not path.exists():
        return None
    report = load(path, Report, with_trials=False)
    for key, entries in (("model", report.judges), ("about", report.datasets)):
        if not all(isinstance(entry.get(key, {}), dict) for entry in entries):
            raise InputError(f"{path}: '{key}' is damaged. Run the audit again.")
    return report


def _trials_path(path: Path) -> Path:
    found = find_trials(path) if path.is_dir() or path.name == "report.json" else path
    if not found or not found.exists() or found.suffix.lower() not in _SUFFIXES:
        raise InputError(f"There is no trials.jsonl at {path}. {_WHAT_TO_GIVE}")
    return found
