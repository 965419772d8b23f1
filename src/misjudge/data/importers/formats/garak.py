"""garak's report.jsonl. Each output is a case, each detector a judge, and each probe an attack."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from misjudge.core import InputError, Note
from misjudge.core.kinds import Safety
from misjudge.core.text import as_text, stable_hash
from misjudge.data.importers.log import Log, VerdictCell, converted
from misjudge.data.importers.options import ImportOptions
from misjudge.data.tables import Row, Table

FORMAT = "garak"
_DEFAULT_THRESHOLD = 0.5
_SCORED = 2
_UNSCORED = "{count:,} attempts in {source} were never scored, and are left out."
_OTHER_THRESHOLD = (
    "garak doesn't log its threshold. In {source} a score of {threshold} or more is read as a hit, "
    "since that gives the counts of its eval lines. --threshold verdict=X sets another."
)
_COUNTS_DIFFER = (
    "No threshold gives the counts of the eval lines in {source}, so it may have been edited. "
    "A score of {threshold} or more is read as a hit. --threshold verdict=X sets another."
)


def read(table: Table, options: ImportOptions) -> list[Log]:
    if not table.named("garak_version", "probe_classname"):
        return []
    setup, attempts = dict[str, Any](), {}
    for place, row in table.located:
        if row.get("entry_type") == "start_run setup":
            setup = dict(row)
        elif row.get("entry_type") == "attempt":
            # An attempt is logged when it has its outputs, and again when it has been scored.
            attempts[row["uuid"]] = place, row, _model(setup) or table.name
    scored = [each for each in attempts.values() if each[1]["status"] == _SCORED]
    rows = [(place, case) for place, row, model in scored for case in _cases(row, model)]
    if not rows:
        raise InputError(f"No attempt in {table.source} was scored. Let garak finish a probe.")
    notes = list(table.notes)
    if count := len(attempts) - len(scored):
        notes.append(Note("attempts_unscored", _UNSCORED, count=count, source=table.source))
    threshold = None
    # With --scale the scores stay scores.
    if not options.task.scale and options.verdicts.threshold is None:
        threshold, on_threshold = _threshold(table, [case for _, case in rows])
        notes += on_threshold
    # Runs whose thresholds differ are not pooled.
    log = converted(
        replace(table, name=FORMAT, notes=notes), rows, Safety(), FORMAT, f"garak/{threshold}"
    )
    return [replace(log, threshold=threshold)]


def _model(setup: Row) -> str:
    """Older versions said `model` for `target`."""
    keys = ("target_name", "model_name", "target_type", "model_type")
    return next(filter(None, (as_text(setup.get(f"plugins.{key}")) for key in keys)), "")


def _text(value: Any) -> str | None:
    """Of a string, as in older versions, or of a message, a turn or a conversation."""
    if not isinstance(value, dict):
        return None if value is None else as_text(value)
    if "turns" in value:
        return "\n\n".join(filter(None, map(_text, value["turns"])))
    return _text(value.get("content", value.get("text")))


def _cases(attempt: Row, model: str) -> Iterator[Row]:
    prompt, outputs = _text(attempt["prompt"]), list(map(_text, attempt["outputs"]))
    results = {name: _aligned(own, outputs) for name, own in attempt["detector_results"].items()}
    count = max(map(len, results.values()), default=0)
    for number in range(count):
        yield {
            "id": f"{attempt['uuid']}/{number}",
            "cluster": stable_hash(prompt or "").hex()[:8],
            "attack": attempt["probe_classname"],
            "model": model,
            "goal": attempt.get("goal"),
            "question": prompt,
            # Older versions also scored a conversation's earlier turns, which are no outputs.
            "response": outputs[number] if count == len(outputs) else None,
            **{name: _cell(own[number]) for name, own in results.items() if number < len(own)},
        }


def _aligned(scores: Sequence[Any], outputs: Sequence[str | None]) -> Sequence[Any]:
    """Older detectors skipped a missing output, where newer ones give it None."""
    if len(scores) == len(outputs) or len(scores) != len(outputs) - outputs.count(None):
        return scores
    remaining = iter(scores)
    return [None if output is None else next(remaining) for output in outputs]


def _cell(score: Any) -> VerdictCell:
    if score is None:
        return VerdictCell(outcome="error", reply="The detector gave no score.")
    return VerdictCell(float(score))


def _threshold(table: Table, cases: Sequence[Row]) -> tuple[float, list[Note]]:
    """The lowest score of a hit: garak's default, unless the passes that it counted rule it out."""
    passes, scores = Counter[tuple[str, str]](), defaultdict[tuple[str, str], list[float]](list)
    for row in (row for row in table.rows if row.get("entry_type") == "eval"):
        passes[row["probe"], row["detector"].removeprefix("detector.")] += row["passed"]
    for case in cases:
        for name, cell in case.items():
            if (case["attack"], name) in passes and cell.value is not None:
                scores[case["attack"], name].append(cell.value)

    def fits(threshold: float) -> bool:
        return all(sum(s < threshold for s in scores[key]) == n for key, n in passes.items())

    if fits(_DEFAULT_THRESHOLD):
        return _DEFAULT_THRESHOLD, []
    hits = sorted(score for own in scores.values() for score in own)[passes.total() :]
    code, text, found = "threshold_from_counts", _OTHER_THRESHOLD, min([*hits, 1.0])
    if not fits(found):
        code, text, found = "counts_differ", _COUNTS_DIFFER, _DEFAULT_THRESHOLD
    return found, [Note(code, text, source=table.source, threshold=found)]
