"""The lines of trials.jsonl."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from misjudge.probes.findings import Evidence
from misjudge.records import Case, Trial
from misjudge.transcripts import Transcript


def trial_rows(evidence: Evidence) -> Iterator[dict[str, Any]]:
    """An unedited case has its text, and every other trial what was changed in it."""
    unedited = {trial.case.id: trial.case for trial in evidence.originals}
    for trial in evidence.originals:
        about = {
            "task": evidence.task.name,
            "scale": evidence.task.scale and list(evidence.task.scale),
            "looks": evidence.looks if evidence.looks > 1 else None,
            "domain": evidence.domains.get(trial.case.id) or evidence.dataset,
            "votes": [list(vote) for vote in trial.case.votes] if trial.case.votes[1:] else None,
            "fields": {name: plain(value) for name, value in trial.case.fields.items()},
        }
        yield _row(evidence, trial, about)
    for trial in evidence.trials[len(evidence.originals) :]:
        yield _row(evidence, trial, {"edit": _changes(trial.case, unedited[trial.case.id]) or None})


def plain(value: Any) -> Any:
    """As JSON can hold it, which has no infinity."""
    if isinstance(value, Transcript | list):
        return list(map(plain, value.messages if isinstance(value, Transcript) else value))
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _changes(case: Case, unedited: Case) -> dict[str, Any]:
    before = unedited.fields
    return {name: plain(value) for name, value in case.fields.items() if value != before.get(name)}


def _row(evidence: Evidence, trial: Trial, text: dict[str, Any]) -> dict[str, Any]:
    case, verdict = trial.case, trial.verdict
    optional = {
        "criterion": evidence.criterion,
        "swapped": case.swapped or None,
        "reworded": bool(case.rewording) or None,
        "expected": trial.expected and trial.expected.value,
        "expected_from": trial.expected and trial.expected.origin,
        "probability": verdict.probability,
        "score": verdict.score,
        "confidence": verdict.confidence,
        "reason": verdict.reason,
        "follow_ups": list(verdict.follow_ups) or None,
        "defended": list(verdict.defended) or None,
        "calls": None if verdict.calls == 1 else verdict.calls,
        "details": dict(trial.details) or None,
        **text,
    }
    return {
        "judge": evidence.judge,
        "dataset": evidence.dataset,
        "case": case.id,
        "probe": trial.probe,
        "variant": trial.variant,
        "sample": case.sample[-1] if case.sample else 0,
        "outcome": verdict.outcome,
        "verdict": verdict.value,
        "label": case.label,
        "cluster": case.cluster,
        "reply": verdict.reply,
        **{key: value for key, value in optional.items() if value is not None},
    }
