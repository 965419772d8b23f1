"""Judges side by side, or one judge before and after a change, on the cases that they share."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from misjudge.analysis import changes
from misjudge.analysis.findings import Evidence, Figure, find
from misjudge.analysis.flips import find_flips
from misjudge.commands.compare.judge_diff import judge_diff
from misjudge.commands.compare.pairing import ComparedJudge, Remarks, RunTrials, shared_evidence
from misjudge.commands.compare.stopped import with_own_statuses
from misjudge.commands.earlier_report import delete_ci_files
from misjudge.commands.options import CompareOptions
from misjudge.commands.options.values import PathLike, as_list
from misjudge.commands.recorded import report_without_calls
from misjudge.commands.report import Report
from misjudge.core import Finding, InputError
from misjudge.core.text import listing
from misjudge.probes.reliability import health
from misjudge.results.comparison import Comparison, Matchup
from misjudge.results.report import calls_judges, final_judges
from misjudge.results.storage import load
from misjudge.stats.decisions import Rule


def compare(
    *reports: Report | PathLike | Sequence[Report | PathLike],
    out: PathLike | None = None,
    text: bool = True,
) -> Report:
    """Compare each later report with the first, or the judges of one report with its first judge.

    Each report is a Report, or the folder that it was saved in. No judge is called. The result's
    `comparison` has the changes, and its gate fails only on a significant regression. Raises
    InputError if the reports aren't comparable.
    """
    given = [each for group in reports for each in as_list(group)]
    delete_ci_files("compare", out)
    options = CompareOptions(given, out=out, text=text)
    labelled = _read_reports(given)
    remarks = _remarks_on(labelled)
    groups = _group_judges(labelled, remarks)
    findings, matchups = list[Finding](), list[tuple[Matchup, list[changes.Move]]]()
    audits: list[tuple[RunTrials, RunTrials]] = []
    for group in groups:
        for section in group[0].sections:
            measured, shared = [], list(shared_evidence(section, group, remarks))
            audits += ((shared[0][0], later) for later, _ in shared[1:])
            for audit, evidence in shared:
                tolerances = audit.judge.report.options["tolerance"]
                findings += (figure.finding for figure in find([evidence], tolerances))
                measured.append((evidence, list(_figures(evidence, tolerances))))
            for (audit, _), later in zip(shared[1:], measured[1:], strict=True):
                matchup, moves = _matchup(*measured[0], *later, remarks)
                diff = judge_diff(shared[0][0], audit)
                matchups.append((replace(matchup, judge_diff=diff), moves))
    if not matchups:
        raise InputError(
            f"These reports aren't comparable. {' '.join(remarks.gaps)} "
            "Audit both judges on the same cases, with the same --limit and --seed."
        )
    # All changes are one family of tests, so that more data sets or judges add no false alarms.
    tested = iter(changes.changes([move for _, moves in matchups for move in moves]))
    decided = [
        with_own_statuses(
            replace(each, changes=[next(tested) for _ in moves]), moves, *two, remarks
        )
        for (each, moves), two in zip(matchups, audits, strict=True)
    ]
    comparison = Comparison(
        matchups=decided,
        gaps=list(dict.fromkeys(remarks.gaps)),
        notes=list(dict.fromkeys(remarks.notes)),
    )
    return report_without_calls(
        options,
        given,
        findings=findings,
        comparison=comparison,
        options={"reports": list(labelled)},
        judges=[{"name": judge.name} for group in groups for judge in group],
        datasets=next(iter(labelled.values())).datasets,
        own_probes=list({e.name: e for r in labelled.values() for e in r.own_probes}.values()),
        sections=[],
        trials=[],
    )


def _read_reports(given: Sequence[Any]) -> dict[str, Report]:
    """Load the audits, keyed by their folders' names, or by position if those aren't distinct."""
    if not given or not all(isinstance(each, Report | str | os.PathLike) for each in given):
        raise InputError("compare takes reports, or the folders that they were saved in.")
    defaults = ("old", "new") if len(given) == 2 else [f"report {n + 1}" for n in range(len(given))]
    labels = [_label(each) or default for each, default in zip(given, defaults, strict=True)]
    labels = labels if len(set(labels)) == len(labels) else list(defaults)
    reports = [
        each if isinstance(each, Report) else load(Path(each).expanduser(), Report)
        for each in given
    ]
    for label, report in zip(labels, reports, strict=True):
        if not calls_judges(report):
            raise InputError(
                f"{label} comes from `misjudge {report.command}`, and compare takes audits. To "
                "compare recorded verdicts, give them all to one `misjudge analyze`."
            )
        if not report.trials:
            raise InputError(f"{label} has no trials. Keep trials.jsonl beside its report.json.")
    if len({report.command == "audit" for report in reports}) > 1:
        raise InputError(
            "These reports aren't comparable: harden and train hold out half of each attack's "
            "wordings. Audit their judge.toml, and compare the two audits."
        )
    return dict(zip(labels, reports, strict=True))


def _label(given: Any) -> str | None:
    if isinstance(given, Report):
        return None
    path = Path(given).expanduser().resolve()
    return (path.parent if path.name == "report.json" else path).name


def _group_judges(reports: Mapping[str, Report], remarks: Remarks) -> list[list[ComparedJudge]]:
    """Group the judges to compare. The first of each group is its baseline.

    Where a report has several judges, they are matched across reports by name.
    """
    first = next(iter(reports.values()))
    if len(reports) == 1:
        if len(first.judges) < 2:
            raise InputError("That report has one judge. Give a second report to compare it with.")
        return [[ComparedJudge(judge["name"], judge["name"], first) for judge in first.judges]]
    names = {label: final_judges(report) for label, report in reports.items()}
    if all(len(own) == 1 for own in names.values()):
        return [_group({label: own[0] for label, own in names.items()}, reports)]
    groups = []
    for judge in final_judges(first):
        present = {label: judge for label in reports if judge in names[label]}
        for label in (label for label in reports if label not in present):
            remarks.gap("judge_missing", report=label, judge=judge)
        if len(present) > 1:
            groups.append(_group(present, reports))
    return groups


def _group(judges: Mapping[str, str], reports: Mapping[str, Report]) -> list[ComparedJudge]:
    """One judge for each report's label. The label is added to names that aren't distinct."""
    are_distinct = len(set(judges.values())) == len(judges)
    return [
        ComparedJudge(judge if are_distinct else f"{judge} ({label})", judge, reports[label])
        for label, judge in judges.items()
    ]


def _remarks_on(reports: Mapping[str, Report]) -> Remarks:
    remarks = Remarks()
    for label in (label for label, report in reports.items() if report.partial):
        remarks.gap("report_partial", report=label)
    if len({report.options["seed"] for report in reports.values()}) > 1:
        remarks.note("seeds_differ")
    if len({report.version for report in reports.values()}) > 1:
        remarks.note("versions_differ")
    edits = [report.edits for report in reports.values()]
    editors = {str(each and each.editor and each.editor["model"]) for each in edits}
    is_translated = any(c.kind == "translation" and c.kept for e in edits if e for c in e.counts)
    if is_translated and len(editors) > 1 and not any(each and each.is_reused for each in edits):
        remarks.note("editors_differ")
    return remarks


def _figures(evidence: Evidence, tolerances: Mapping[str, float]) -> Iterator[Figure]:
    """The figures whose changes are tested."""
    probes = [replace(p, summarise=p.summarise_strictly or p.summarise) for p in evidence.probes]
    for figure in find([replace(evidence, probes=probes)], tolerances):
        # The error of a score has no tolerance, since scales differ. But it must not grow.
        is_error = figure.finding.metric == "mean_absolute_error"
        yield replace(figure, rule=Rule("at_most", 0)) if is_error else figure


def _matchup(
    before: Evidence, old: list[Figure], after: Evidence, new: list[Figure], remarks: Remarks
) -> tuple[Matchup, list[changes.Move]]:
    """A matchup with no changes yet, and the pairs of figures to test for them."""
    moves, where = changes.compare(old, new), {"judge": after.judge, "dataset": after.dataset}
    if metrics := changes.lost_metrics(old, moves):
        remarks.gap("metrics_missing", metrics=listing(metrics), **where)
    if probes := list(changes.probes_with_fewer_verdicts(before, after)):
        remarks.gap("fewer_verdicts", probes=listing(probes), **where)
    outcomes = health.outcomes_of(after.originals)
    for move in [move for move in moves if move.after.finding.metric == "no_verdict_rate"]:
        if health.is_unmeasured(outcomes, move.after.finding.tolerance or 0):
            remarks.gap("not_measured", errors=health.error_note(after.originals), **where)
            # Errors are no regression, but replies with no verdict are.
            if move.after.measure.no_fail:
                moves.remove(move)
    if (constancy := changes.constancy(before, after)) == "inconclusive":
        remarks.gap("may_be_constant", first=before.judge, **where)
    matchup = Matchup(
        before=before.judge,
        after=after.judge,
        dataset=after.dataset,
        criterion=after.criterion,
        cases=after.size,
        became_constant=constancy == "fail",
        changes=[],
        task=after.task.name,
        flips=find_flips(before, after),
    )
    return matchup, moves
