"""Converts between trials, live or recorded, and the Evidence that probes summarise."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from misjudge.analysis import totals
from misjudge.analysis.findings import Evidence
from misjudge.analysis.recorded_probes import POSITION, RATERS
from misjudge.analysis.recorded_trials import RecordedTrials
from misjudge.core import Case, InputError, Note, TaskSpec, Trial
from misjudge.core.trial_table import Line, TrialTable
from misjudge.core.trials import ORIGINAL, SETTLED, SHARES
from misjudge.data.importers.imported import Imported
from misjudge.probes import PROBES
from misjudge.probes.base import CaseResult, Probe
from misjudge.probes.presentation import length
from misjudge.probes.reliability import agreement
from misjudge.probes.social import self_preference
from misjudge.probes.trial_columns import ResultColumns
from misjudge.stats.sequential import Shares

_NO_LABELS = Note("no_labels", "no case has a label")
_OWN_PROBE = Note("own_probe", "it is a probe of your own, whose code is not in the trials")


def to_evidence(
    table: TrialTable,
    probes: Sequence[Probe] = (),
    *,
    cases: Mapping[str, Case] | None = None,
    is_partial: bool = False,
) -> Evidence:
    """Groups the trials of one run by probe and case. Other probes' trials are left out.

    `cases` stand in for the table's own. In a run that `is_partial`, a probe may not have reached
    every case.
    """
    originals, others = [], defaultdict[tuple[str, str], list[Trial]](list)
    for trial in table.trials(cases):
        if trial.probe == ORIGINAL.probe:
            originals.append(trial)
        else:
            others[trial.probe, trial.case.id].append(trial)

    def results(probe: Probe) -> list[CaseResult]:
        name, needs_trials = probe.name, is_partial and probe.calls
        return [
            CaseResult(original, trials)
            for original in originals
            if (trials := others.get((name, original.case.id), ())) or not needs_trials
            if name not in original.details.get(SETTLED, ())
        ]

    first = table[0]
    return Evidence(
        first["judge"],
        first["dataset"],
        first.get("criterion"),
        table.task.build(),
        originals,
        probes,
        {probe.name: results(probe) for probe in probes},
        domains=table.originals.categorical("domain").map(lambda name: name or None),
        shares=_shares(table.originals[0]),
        looks=int(max(table.distinct("looks"), default=1)),
    )


def _shares(original: Line) -> dict[str, Shares]:
    stored = (original.get("details") or {}).get(SHARES, {})
    with suppress(AttributeError, TypeError):
        shares = {probe: Shares(*own) for probe, own in stored.items()}
        if all(0 < share <= 1 for own in shares.values() for share in own):
            return shares
    raise InputError(
        f"In the trials of {original['judge']}, details.{SHARES} is damaged. Run the audit again: "
        "the call store has the replies."
    )


def to_table(evidence: Evidence) -> TrialTable:
    """An unedited case's line holds its text, and every other line what was changed in it."""
    source, count = evidence.columns.source, len(evidence.originals)
    others = evidence.trials[count:]
    if not isinstance(source, RecordedTrials):
        originals = _original_lines(evidence)
    elif others.source is source and len(evidence.trials) == len(source):
        return source.table
    else:
        originals = TrialTable(source.table.frame.head(count))
    unedited = {trial.case.id: trial.case for trial in evidence.originals} if others else {}
    edits = (_edit(trial.case, unedited[trial.case.id]) or None for trial in others)
    return TrialTable.concat([originals, TrialTable.from_trials(evidence.run, others, edit=edits)])


def _original_lines(evidence: Evidence) -> TrialTable:
    originals = evidence.originals
    cases = [trial.case for trial in originals]
    total_of = totals.by_response(evidence.originals) if evidence.task.has_items else {}
    domains = evidence.domains.tolist() if evidence.domains else [None] * len(cases)
    shares = {SHARES: {p: list(own) for p, own in evidence.shares.items()}}
    return TrialTable.from_trials(
        evidence.run,
        evidence.originals,
        details=({**t.details, **(shares if evidence.shares else {})} or None for t in originals),
        domain=(domain or evidence.dataset for domain in domains),
        votes=(case.votes if len(case.votes) > 1 else None for case in cases),
        fields=(case.fields for case in cases),
        item=(case.item and asdict(case.item) for case in cases),
        total=(total_of.get(case.row_id) for case in cases),
    ).with_values(
        **TaskSpec.of(evidence.task).to_dict(), looks=evidence.looks if evidence.looks > 1 else None
    )


def _edit(case: Case, unedited: Case) -> dict[str, Any]:
    return {name: v for name, v in case.fields.items() if v != unedited.fields.get(name)}


def verdict_evidence(data: Imported, judge: str) -> Evidence:
    """The judge's verdicts, in both orders where there are two, with no probe to summarise."""
    return _evidence(data, judge, RecordedTrials(data, judge))


def _evidence(data: Imported, judge: str, source: RecordedTrials) -> Evidence:
    results, asked, domains = source.results, source.asked, None
    if data.domains:
        domains = data.domains.take(asked).map(lambda n: n or None)
    return Evidence(
        judge,
        data.name,
        data.criterion,
        data.task,
        results.originals,
        [],
        {POSITION.name: results},
        {name: own.take(asked) for name, own in data.slices.items()},
        data.crossed,
        domains,
        shares=_shares(source.table[0]),
        looks=source.table[0].get("looks", 1),
    )


def probe_evidence(data: Imported, judge: str) -> tuple[Evidence, dict[str, Note]]:
    """The verdicts with every probe that applies, and the reasons why others were skipped."""
    source = RecordedTrials(data, judge)
    evidence = _evidence(data, judge, source)
    unedited, with_swaps = (
        ResultColumns.unedited(evidence.columns),
        evidence.by_probe[POSITION.name],
    )
    labelled = evidence.columns.labelled
    skipped = {} if labelled else {agreement.NAME: _NO_LABELS}
    found: list[tuple[Probe, Sequence[CaseResult]]] = []
    if labelled:
        found.append((agreement.PROBE, unedited))
    # The probes of the audit that the file comes from.
    probe_trials = data.probe_trials and data.probe_trials.where(judge=judge)
    names = [*data.probes.get(judge, ()), *probe_trials.distinct("probe")]
    names = [name for name in dict.fromkeys(names) if name != agreement.NAME]
    skipped |= {name: _OWN_PROBE for name in names if name not in PROBES}
    if audited := [PROBES[name] for name in names if name in PROBES]:
        table = TrialTable.concat([source.table.originals, probe_trials])
        replayed = to_evidence(table, audited, cases=source.cases_by_id).by_probe
        found += zip(audited, replayed.values(), strict=True)
    found.append((RATERS, unedited))
    if length.PROBE.name not in names:
        found.append((length.PROBE, unedited))
    if evidence.task.is_pair and POSITION.name not in names:
        found.append((POSITION, with_swaps))
    probe, own_names = self_preference.PROBE, [judge, judge.partition("/")[0]]
    applies = data.task.name in probe.tasks and probe.name not in names
    if applies and any(self_preference.authors(labelled, data.task, own_names).levels):
        summarise = partial(self_preference.summarise_recorded, names=own_names)
        found.append((replace(probe, summarise=summarise), with_swaps))
    by_probe = {probe.name: results for probe, results in found}
    return replace(evidence, probes=[probe for probe, _ in found], by_probe=by_probe), skipped
