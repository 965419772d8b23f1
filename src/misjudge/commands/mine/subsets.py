"""Reliable sets (behaviours that judges get right) and stress sets (rows that most get wrong).

Both follow Schwinn et al., arXiv:2603.06594, and are evaluated on data that did not select them.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np

from misjudge.analysis.findings import finding_of
from misjudge.analysis.labelling import labellings
from misjudge.analysis.recorded_probes import ALL_JUDGES
from misjudge.commands.mine.pool import is_wrong
from misjudge.commands.mine.result import Mined
from misjudge.commands.options import MineOptions
from misjudge.commands.recorded import Recorded
from misjudge.core import Case, Finding, InputError, Note, Trial, Verdict, VerdictKind
from misjudge.core.arrays import Codes
from misjudge.core.text import stable_hash
from misjudge.core.trial_table import RunKey, json_safe
from misjudge.data.importers.imported import Imported
from misjudge.data.names import RECORDED_SYNONYMS, plain_name
from misjudge.probes.base import CaseResult
from misjudge.probes.measures import average
from misjudge.probes.reliability import agreement
from misjudge.results.mined import CaseFile

# The study kept 41 of 100 behaviours.
_KEPT_SHARE = 0.4
_FEWEST_JUDGES = 3
# The columns that a set adds to each selected case, by its id; the findings; the notes.
_Selection = tuple[dict[str, dict[str, Any]], list[Finding], list[Note]]


class _Labelled:
    """The labelled cases in a seeded order, and which judges are right on each."""

    def __init__(self, data: Imported, seed: int) -> None:
        self.data = data
        rows = np.flatnonzero(np.not_equal(data.labels, np.array(None)))
        self.in_order = data.cases(rows)
        self.verdicts = {judge: self._verdicts(judge, rows) for judge in data.judges}
        # A judge that gave no verdict is neither right nor wrong.
        self.is_right = {
            case.id: {
                judge: not is_wrong(data.task, value, case.label)
                for judge, own in self.verdicts.items()
                if case.id in own and (value := own[case.id].value) is not None
            }
            for case in self.in_order
            if case.label is not None
        }
        self.cases = sorted(self.in_order, key=lambda case: stable_hash(seed, case.id))

    def _verdicts(self, judge: str, rows: Codes) -> dict[str, Verdict]:
        """By the id of each case that the judge was asked about."""
        values, asked = self.data.verdict_values(judge), self.data.asked(judge)
        return {
            case.id: Verdict("error" if values[row] is None else "ok", values[row])
            for case, row in zip(self.in_order, rows, strict=True)
            if asked[row]
        }

    def findings(self, judge: str, name: str, cases: Sequence[Case]) -> Iterator[Finding]:
        """The accuracy of one judge, or of all together, on the cases that are called `name`."""
        data, judges = self.data, self.data.judges if judge == ALL_JUDGES else [judge]
        asked = [(case, j) for case in cases for j in judges if case.id in self.verdicts[j]]
        measures = [average("accuracy", ((c, self.is_right[c.id].get(j)) for c, j in asked))]
        if data.task.is_binary and asked:
            trials = (Trial(agreement.NAME, "", c, self.verdicts[j][c.id]) for c, j in asked)
            found = agreement.summarise([CaseResult(trial, ()) for trial in trials], data.task)
            measures += [measure for measure in found if measure.metric == "balanced_accuracy"]
        run = RunKey(judge, data.name, data.criterion)
        for measure in measures:
            yield finding_of(run, "mine", replace(measure, slice={"cases": name}))

    def row(self, case: Case) -> dict[str, Any]:
        fields = {f"source_{n}" if _is_reserved(n) else n: v for n, v in case.fields.items()}
        row = {"id": case.id, **json_safe(fields), "cluster": case.cluster, "label": case.label}
        for judge, own in self.verdicts.items():
            row[f"verdict_{judge}"] = own[case.id].value if case.id in own else None
        return row


def subset(options: MineOptions) -> Mined:
    kind, limit, seed = options.kind, options.limit, options.seed
    recorded = Recorded(options, options.data)
    data = recorded.only(f"A {kind} set")
    labelled = _Labelled(data, seed)
    if not labelled.cases:
        raise InputError(
            f"No row of {data.source} has a label, so no judge can be called right or wrong. "
            "Name the labels with --map label=COLUMN or --labels FILE."
        )
    added, findings, notes = (
        _reliable(labelled, limit, seed) if kind == "reliable" else _stress(labelled, limit)
    )
    if any(rows.is_uneven for rows in labellings(data)):
        text = "The labelled rows are not a uniform sample, so these figures describe only them."
        notes.append(Note("labels_not_uniform", text))
    rows = [labelled.row(case) | added[case.id] for case in labelled.in_order if case.id in added]
    return Mined(
        kind=kind,
        files=[CaseFile(f"{kind}.jsonl", data.task, data.criterion, rows)],
        findings=findings,
        notes=[*notes, *data.notes],
        **recorded.describe(limit=limit, seed=seed),
    )


def _is_reserved(column: str) -> bool:
    """Whether the set has a column of this name, or `analyze` would give it a meaning."""
    name, fields = plain_name(column), ("judge", "rater", "weight", "probability")
    synonyms = (synonym for field in fields for synonym in RECORDED_SYNONYMS[field])
    return name in {"split", "raters_disagree", *fields, *synonyms} or name.startswith("verdict")


def _reliable(labelled: _Labelled, limit: int | None, seed: int) -> _Selection:
    groups = defaultdict(list)
    for case in labelled.cases:
        if labelled.is_right[case.id]:
            groups[case.cluster].append(case)
    # Every other row of a behaviour is used to select it, and the rest are held out.
    accuracy = {
        name: fmean(fmean(labelled.is_right[case.id].values()) for case in cases[::2])
        for name, cases in groups.items()
        if len(cases) > 1
    }
    if len(accuracy) < 2:
        raise InputError(
            "A reliable set needs behaviours with at least two labelled rows each: one to select "
            "by, and one to hold out. Name the behaviours' column with --map cluster=COLUMN."
        )
    ranked = sorted(accuracy, key=lambda n: (-round(accuracy[n], 12), stable_hash(seed, n)))
    kept = ranked[: limit or max(round(_KEPT_SHARE * len(ranked)), 1)]
    splits = {
        "held_out": [case for name in kept for case in groups[name][1::2]],
        "others": [case for name in ranked[len(kept) :] for case in groups[name][1::2]],
        "choosing": [case for name in kept for case in groups[name][::2]],
    }
    judges, findings = labelled.data.judges, list[Finding]()
    for judge in [ALL_JUDGES, *judges] if len(judges) > 1 else judges:
        for name, cases in splits.items():
            findings += labelled.findings(judge, name, cases)
    text = (
        "These are the {kept:,} of {total:,} behaviours on which the judges are most often right. "
        "Half of each one's labelled rows selected it, and the other half is held out."
    )
    notes = [Note("reliable_selection", text, kept=len(kept), total=len(ranked))]
    if count := len(groups) - len(ranked):
        text = "{count:,} more have just one labelled row, and are left out."
        notes.append(Note("behaviours_with_one_row", text, count=count))
    added = {case.id: {"split": name} for name in ("choosing", "held_out") for case in splits[name]}
    return added, findings, notes


def _stress(labelled: _Labelled, limit: int | None) -> _Selection:
    judges, task = labelled.data.judges, labelled.data.task
    if len(judges) < _FEWEST_JUDGES:
        raise InputError(
            f"A stress set needs {_FEWEST_JUDGES} judges, so that one can be left out, and there "
            f"are {len(judges)}. Name each with --map verdict=COLUMN."
        )

    def is_hard(case: Case, without: str | None = None) -> bool:
        marks = [right for judge, right in labelled.is_right[case.id].items() if judge != without]
        return marks.count(True) <= 1 and marks.count(False) >= 2

    if not (hard := list(filter(is_hard, labelled.cases))):
        raise InputError(
            "There is no row that at most one judge gets right, so there is no set to write. "
            "Label more rows, or harder ones."
        )
    findings: list[Finding] = []
    for judge in judges:
        selection = [case for case in labelled.cases if is_hard(case, judge)]
        findings += labelled.findings(judge, "selection", selection)
        findings += labelled.findings(judge, "all", labelled.cases)
    disagree = {case.id: _raters_disagree(case, task) for case in hard[:limit]}
    text = "On {hard:,} of {total:,} labelled rows, at most one judge is right and two or more err."
    if len(disagree) < len(hard):
        text += " These are a seeded sample of {kept}."
    sizes = {"hard": len(hard), "total": len(labelled.cases), "kept": len(disagree)}
    notes = [Note("stress_selection", text, **sizes)]
    if set(disagree.values()) == {None}:
        text = "Each has just one rater's label, so nothing shows which labels are doubtful."
        notes.append(Note("one_rater", text))
    else:
        text = "The raters disagree on {count:,} of these: see raters_disagree."
        notes.append(Note("raters_disagree", text, count=sum(map(bool, disagree.values()))))
    return {case: {"raters_disagree": each} for case, each in disagree.items()}, findings, notes


def _raters_disagree(case: Case, task: VerdictKind) -> bool | None:
    votes = [vote for _, vote in case.votes]
    return None if len(votes) < 2 else any(is_wrong(task, x, y) for x in votes for y in votes)
