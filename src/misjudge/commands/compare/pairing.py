"""Finds the cases and the probes that several audits share, and builds their Evidence."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any

from misjudge.analysis.evidence import to_evidence
from misjudge.analysis.findings import Evidence
from misjudge.analysis.rejections import without_rejected
from misjudge.commands.report import Report
from misjudge.core import Finding, InputError, Note, TaskSpec
from misjudge.core.text import as_text, listing, stable_hash
from misjudge.core.trial_table import Line, TrialTable
from misjudge.core.trials import REJECTED, SETTLED, WRITTEN
from misjudge.data.names import text_fields
from misjudge.probes import PROBES
from misjudge.probes.attacks import search
from misjudge.probes.base import Probe
from misjudge.probes.edits.custom import stored_probe
from misjudge.results.report import RunSummary, has_code

_NEEDED_KEYS = ("case", "probe", "variant", "outcome", "verdict", "label", "cluster", "reply")
_NOTES = {
    "report_partial": "{report} is partial.",
    "judge_missing": "{report} has no judge '{judge}'.",
    "seeds_differ": "The seeds differ, and so do the edits. That hides small changes.",
    "versions_differ": "The versions of misjudge differ, and its probes may have changed.",
    "metrics_missing": "For {judge} on {dataset}, there is no figure for {metrics}.",
    "fewer_verdicts": "{judge} gives fewer verdicts in {probes} on {dataset}.",
    "may_be_constant": "{judge} gives only one verdict on {dataset}, unlike {first}, so it may "
    "have become constant. To tell, add cases that deserve another verdict.",
    "not_measured": "{judge} was not measured on {dataset}. {errors}",
    "other_setting": "{first} was audited on {setting}, and {judge} only on {others}.",
    "no_shared_case": "{judge} has no case of {place} with the same text and label.",
    "probes_missing": "{judge} has few or no verdicts of {probes} on {place}.",
    "probes_added": "Not compared, since {first} lacks them on {place}: {probes}. See the report "
    "of {judge}.",
    "few_shared_cases": "Only {shared:,} of the {cases:,} cases of {place} are in every report.",
    "search_left_out": "The search is left out, since it tries other attacks on each judge.",
    "edits_differ": "In {probes} on {place}, up to {cases:,} cases have other written edits, and "
    "are left out. To compare them all, give both audits the same --edits.",
    "edits_rejected": "Edits of {probes} that a person rejected in {judges} are left out for every "
    "judge. A review shows only edits that fooled its own judge, so this favours that one.",
    "editors_differ": "The editors differ, and so may the translations of fixed edits. Give both "
    "audits the same --edits.",
    "probe_never_shared": "No case of {place} was run with {probes} in every report.",
    "stopped_early": "Probes stopped early on {place}, so a figure may rest on as few as {cases:,} "
    "cases. That hides small changes. To see them, give both audits --limit {limit}.",
    "worse_but_stopped": "{judge} isn't cleared in {probes} on {dataset}, and early stopping left "
    "too few cases to tell if it is worse than {first}. Rerun both audits with --limit {limit}.",
    "ids_differ": "The cases of {place} have other ids, and so got other edits. That hides small "
    "changes. Give the data a column id.",
    "reference_differs": "{judge} was not shown the reference, and {other} was.",
    "columns_differ": "Paired cases of {place} differ in {columns}. If the judge reads that, the "
    "change may come from the data.",
}


@dataclass
class Remarks:
    # What the first report measured and a later one lacks. Any gap keeps the gate from passing.
    gaps: list[Note] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)

    def gap(self, code: str, **params: object) -> None:
        self.gaps.append(Note(code, _NOTES[code], **params))

    def note(self, code: str, **params: object) -> None:
        self.notes.append(Note(code, _NOTES[code], **params))


@dataclass(frozen=True)
class ComparedJudge:
    # Its name in the comparison.
    name: str
    # Its name in its own report.
    judge: str
    report: Report

    @property
    def sections(self) -> list[RunSummary]:
        return [section for section in self.report.sections if section.judge == self.judge]

    @property
    def cases(self) -> int:
        """The --limit that runs all of its cases."""
        return max(section.cases_planned for section in self.sections)


class RunTrials:
    """One judge's trials of one data set and criterion."""

    def __init__(self, judge: ComparedJudge, section: RunSummary) -> None:
        self.judge, self.section = judge, section
        self.trials = _section_trials(judge.report, section)
        # Cases pair by text and label, since row numbers shift and an edited case is a new one.
        seen, self.originals = Counter[bytes](), dict[Any, Line]()
        names = text_fields(section.kind)
        for line in sorted(self.trials.originals, key=lambda line: line["case"]):
            texts, points = map(line["fields"].get, names), line.get("item", {}).get("points")
            content = stable_hash(as_text([*texts, line["label"], points]))
            seen[content] += 1
            self.originals[content, seen[content]] = line

    @cached_property
    def findings(self) -> list[Finding]:
        """The audit's own, which rest on all the cases that it ran."""
        return list(filter(self.section.holds, self.judge.report.findings))

    def rejected(self, key: Any) -> Mapping[str, Sequence[str]]:
        """By probe, the digests of one case's edits that a person rejected."""
        return dict(self.originals[key].get("details", {}).get(REJECTED, {}))

    def evidence(self, shared: Mapping[Any, Line], probes: Sequence[str]) -> Evidence:
        """The shared cases, in the first audit's order and with its ids and clusters."""
        own, cases = self.trials.cases(), {}
        for key, line in shared.items():
            case = own[self.originals[key]["case"]]
            cases[case.id] = replace(case, id=line["case"], cluster=line["cluster"])
        rank, ids = {case_id: n for n, case_id in enumerate(cases)}, self.trials.column("case")
        rows = sorted((r for r, each in enumerate(ids) if each in rank), key=lambda r: rank[ids[r]])
        report = self.judge.report
        known = [_probe(name, report, self.section) for name in probes]
        found = to_evidence(self.trials.take(rows), known, cases=cases, is_partial=report.partial)
        return replace(found, judge=self.judge.name, is_compared=True)


def shared_evidence(
    first: RunSummary, judges: Sequence[ComparedJudge], remarks: Remarks
) -> Iterator[tuple[RunTrials, Evidence]]:
    """Yields the first judge and each that can be compared with it, or nothing if none can."""
    place = f"{first.dataset}, {first.criterion}" if first.criterion else first.dataset
    audits = [RunTrials(judges[0], first)]
    shared, probes = dict(audits[0].originals), list(first.probes)
    for judge in judges[1:]:
        names = {"first": judges[0].name, "judge": judge.name}
        if (section := _counterpart(first, judges[0], judge)) is None:
            others = listing([_setting(each) for each in judge.sections])
            remarks.gap("other_setting", setting=_setting(first), others=others, **names)
            continue
        audit = RunTrials(judge, section)
        if shared.keys().isdisjoint(audit.originals):
            remarks.gap("no_shared_case", judge=judge.name, place=place)
            continue
        shared = {key: line for key, line in shared.items() if key in audit.originals}
        audits.append(audit)
        _remark_on_columns(shared, audit.originals, place, remarks)
        _remark_on_reference(audits[0], audit, remarks)
        _remark_on_probes(first, section, remarks, place=place, **names)
        probes = [probe for probe in probes if probe in section.probes]
    if len(audits) < 2:
        return
    _remark_on_size(audits, _count(shared.values()), place, remarks)
    if search.NAME in probes:
        remarks.note("search_left_out")
        probes.remove(search.NAME)
    # For each case, the probes that had stopped before it in any audit.
    stopped = {line["case"]: set[str]() for line in shared.values()}
    for audit, (key, line) in product(audits, shared.items()):
        stopped[line["case"]].update(audit.originals[key].get("details", {}).get(SETTLED, ()))
    if any(audit.section.settled for audit in audits):
        counts = {
            probe: _count(line for line in shared.values() if probe not in stopped[line["case"]])
            for probe in probes
        }
        if never := [probe for probe, count in counts.items() if not count]:
            remarks.gap("probe_never_shared", place=place, probes=listing(never))
        fewest = min(counts.values(), default=0)
        remarks.note("stopped_early", place=place, cases=fewest, limit=judges[0].cases)
    for case_id, other in _other_edits(shared, audits, probes, stopped, place, remarks).items():
        stopped[case_id] |= other
    rejected = _rejected_edits(shared, audits, probes, remarks)
    for audit in audits:
        evidence = without_rejected(audit.evidence(shared, probes), rejected.__getitem__)
        by_probe = {
            name: [result for result in results if name not in stopped[result.case.id]]
            for name, results in evidence.by_probe.items()
        }
        yield audit, replace(evidence, dataset=first.dataset, by_probe=by_probe)


def _rejected_edits(
    shared: Mapping[Any, Line], audits: Sequence[RunTrials], probes: Sequence[str], remarks: Remarks
) -> dict[str, set[str]]:
    """By case, the digests of the edits that a person rejected in any of the audits."""
    found = {line["case"]: set[str]() for line in shared.values()}
    for audit, (key, line) in product(audits, shared.items()):
        found[line["case"]].update(*audit.rejected(key).values())
    if reviewed := [a for a in audits if a.section.rejected.keys() & {*probes}]:
        names = [name for name in probes if any(name in a.section.rejected for a in reviewed)]
        judges = listing([f"the audit of {audit.judge.name}" for audit in reviewed])
        remarks.note("edits_rejected", probes=listing(names), judges=judges)
    return found


def _other_edits(
    shared: Mapping[Any, Line],
    audits: Sequence[RunTrials],
    probes: Sequence[str],
    stopped: Mapping[str, set[str]],
    place: str,
    remarks: Remarks,
) -> dict[str, set[str]]:
    """By case, the probes whose written edits differ. If most of a probe's do, that is a gap."""
    found, differing, same = {}, Counter[str](), Counter[str]()
    for key, line in shared.items():
        digests = [a.originals[key].get("details", {}).get(WRITTEN, {}) for a in audits]
        written = {name for own in digests for name in own if name in probes}
        written -= stopped[line["case"]]
        names = {name for name in written if len({own.get(name) for own in digests}) > 1}
        found[line["case"]] = names
        differing.update(names)
        same.update(written - names)
    if differing:
        remark = remarks.gap if differing - same else remarks.note
        cases = max(differing.values())
        remark("edits_differ", probes=listing(sorted(differing)), place=place, cases=cases)
    return found


def _count(lines: Iterable[Line]) -> int:
    """The items of one response are one case."""
    return len({line.get("item", {}).get("row", line["case"]) for line in lines})


def _section_trials(report: Report, section: RunSummary) -> TrialTable:
    """The trials of one section. Raises InputError unless they are all there, with their text."""
    if not report.has_text:
        raise InputError(
            f"The report of {section.judge} was saved with --no-text, and this needs its cases. "
            "Run that audit again without it: the call store has the replies."
        )
    own = TrialTable.from_lines(report.trials).where(
        judge=section.judge, dataset=section.dataset, criterion=section.criterion
    )
    whole = own.frame.drop_nulls(_NEEDED_KEYS)
    whole = whole.join(whole.drop_nulls("fields"), on="case", how="semi", maintain_order="left")
    counted = sum(count for counts in section.outcomes.values() for count in counts.values())
    if len(whole) != counted:
        raise InputError(
            f"The report of {section.judge} on {section.dataset} counts {counted:,} trials, and "
            f"its trials.jsonl has {len(whole):,} whole. Run that audit again, from its call store."
        )
    return TrialTable(whole).with_values(**TaskSpec.of(section.kind).to_dict())


def _probe(name: str, report: Report, section: RunSummary) -> Probe:
    if info := next((each for each in report.own_probes if each.name == name), None):
        return stored_probe(info, list(filter(section.holds, report.findings)))
    if name not in PROBES:
        raise InputError(f"The probe {name} needs a newer misjudge. Upgrade it.")
    return PROBES[name]


def _remark_on_probes(
    first: RunSummary, later: RunSummary, remarks: Remarks, /, **names: str
) -> None:
    lost = set(later.lost_probes) - set(first.lost_probes)
    if absent := [p for p in first.probes if p not in later.probes or p in lost]:
        remarks.gap("probes_missing", probes=listing(absent), **names)
    if added := [p for p in later.probes if p not in first.probes]:
        remarks.note("probes_added", probes=listing(added), **names)


def _remark_on_size(audits: Sequence[RunTrials], shared: int, place: str, remarks: Remarks) -> None:
    """Sharing less than half of the cases is a gap."""
    first, cases = audits[0].section, _count(audits[0].originals.values())
    if shared == cases:
        return
    # An audit whose probes all stopped early had no need of its remaining cases.
    stopped = [a.section for a in audits if a.section.settled.keys() >= set(a.section.probes)]
    expected = min([cases, *(section.cases for section in stopped)])
    has_shrunk = any(2 * section.cases_planned < first.cases_planned for section in stopped)
    remark = remarks.gap if 2 * shared < expected or has_shrunk else remarks.note
    remark("few_shared_cases", shared=shared, cases=cases, place=place)


def _setting(section: RunSummary) -> str:
    settings = (
        f"{name} {','.join(map(as_text, values))}"
        for name, values in section.kind.settings.items()
        if values
    )
    return f"{section.dataset} ({'; '.join([section.criterion or section.kind.name, *settings])})"


def _remark_on_columns(
    first: Mapping[Any, Line], later: Mapping[Any, Line], place: str, remarks: Remarks
) -> None:
    """Only the texts pair cases, as a report doesn't say which other columns a function read."""
    pairs = [(line["fields"], later[key]["fields"]) for key, line in first.items()]
    differing = {name for old, new in pairs for name in old.keys() & new if old[name] != new[name]}
    if "id" in differing:
        remarks.note("ids_differ", place=place)
    if others := sorted(differing - {"id"}):
        remarks.note("columns_differ", place=place, columns=listing(others))


def _remark_on_reference(first: RunTrials, later: RunTrials, remarks: Remarks) -> None:
    """A set without its reference has another name, but the same cases."""
    hidden = [a for a in (first, later) if has_code(a.section.notes, "reference_not_shown")]
    if len(hidden) == 1 and first.section.dataset != later.section.dataset:
        other = later if hidden == [first] else first
        remarks.note("reference_differs", judge=hidden[0].judge.name, other=other.judge.name)


def _counterpart(first: RunSummary, base: ComparedJudge, other: ComparedJudge) -> RunSummary | None:
    """The other judge's section of the same data. A report's only data set may have any name."""
    has_one = all(len({s.dataset for s in each.sections}) == 1 for each in (base, other))
    alike = (s for s in other.sections if (s.criterion, s.kind) == (first.criterion, first.kind))
    return next((each for each in alike if has_one or each.dataset == first.dataset), None)
