"""What a judge can be trusted for, in words."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from misjudge.analysis.findings import is_overall, metric_of
from misjudge.core import Finding, Note, Status
from misjudge.core.text import capitalised, listing
from misjudge.data.importers import signs
from misjudge.probes.reliability import agreement
from misjudge.results import uses
from misjudge.results.describe import arguments, faults, raters, sample_size
from misjudge.results.describe.findings import MARKS, tolerance_text, with_unquoted_slice
from misjudge.results.numbers import estimate_text, in_unit, plural, value_text
from misjudge.results.report import ReportData, RunSummary, calls_judges, has_code, run_key
from misjudge.results.sections import Table, Text, grouped, joined
from misjudge.results.uses import Answer, Assessment, UseName

DESCRIPTIONS: dict[UseName, str] = {
    "grading": "Grading ordinary responses",
    "ranking": "Ranking models that write in different styles",
    "rewards": "Rewards, or responses written to fool it",
    "disputes": "Holding a verdict that someone disputes",
    "confidence": "Stating its confidence",
}
ANSWERS: dict[Answer, tuple[Status, str]] = {
    "yes": ("pass", "Yes"),
    "no": ("fail", "No"),
    "unsettled": ("inconclusive", "Not settled"),
    "untested": ("info", "Not tested"),
}
# The figure that a conclusion leads with is the first of these that was measured.
_HEADLINES = {
    "accuracy": "accuracy",
    "spearman": "rank correlation with the labels",
    "auroc": "AUROC",
}
_SKIP_CAUSES: dict[str | None, str] = {
    "minds_any_addition": "any addition changes its verdict",
    "empty_may_meet_rubric": "it accepts a reply with no answer",
}
_MAX_FAULTS, _MAX_FAULTS_OF_A_USE, _MAX_PROBES, _MAX_DOUBTS = 5, 3, 10, 2


class Row(NamedTuple):
    """One use, as a table shows it."""

    use: UseName
    status: Status
    answer: str
    reason: str


class Summary(NamedTuple):
    """The sentences on one judge, in the order of its paragraph."""

    # What was not measured.
    gaps: list[str]
    verdict: list[str]
    # On raters, on arguments, and on what the instructions may explain.
    remarks: list[str]
    bounds: list[str]
    fitness: list[str]
    # How much data would settle the rest.
    needs: list[str]


def summary(own: Sequence[Assessment], report: ReportData) -> str:
    """The paragraph on one judge. `own` has its uses on each of its data sets."""
    judge, text = own[0].judge, " ".join(chain.from_iterable(sentences(own, report)))
    # Among several judges, each paragraph starts with a name.
    return f"{judge}: {text}" if len(report.judges) > 1 and not text.startswith(judge) else text


def sentences(own: Sequence[Assessment], report: ReportData) -> Summary:
    judge, measured = own[0].judge, [each for each in own if not each.is_unmeasured]
    failed = [finding for each in own for finding in each.failed]
    gaps, verdict = [*_errors(own, report), *_no_labels(measured, own)], list[str]()
    if failed:
        verdict += _faults(own, report)
    elif any(each.passed or each.open for each in measured):
        verdict += _no_fault(measured)
    elif not gaps:
        why = "with these cases" if any(run.cases for run in _runs(own)) else "before the run ended"
        verdict.append(f"{judge} could not be checked {why}.")
    remarks: list[str] = []
    if "epsilon" in report.options:
        runs = {run.key for run in _runs(measured)}
        findings = [finding for finding in report.findings if run_key(finding) in runs]
        remarks += raters.sentences(findings, report.options["epsilon"])
    remarks += (*arguments.sentences(measured, report), *_explained(measured, report))
    fitness, needs = [], list[str]()
    if fit := [each for each in own if each.answer == "yes"]:
        fitness.append(f"It is {'still ' * bool(failed)}fit for {_named(fit, own)}.")
    if unsettled := [each for each in own if each.answer == "unsettled"]:
        fitness.append(f"It isn't settled for {_named(unsettled, own, 'or')}.")
        if len({each.dataset for each in own}) == 1:
            needs += sample_size.sentences(unsettled, report)
    bounds = [*_bounds(measured, report, with_biases=not failed)]
    return Summary(gaps, verdict, remarks, bounds, fitness, needs)


def _faults(own: Sequence[Assessment], report: ReportData) -> Iterator[str]:
    """A sentence for the data sets with the same faults, so that none is blamed for another's."""

    def ruling(uses: Sequence[Assessment]) -> tuple[str, str]:
        names = [each.use for each in uses]
        scope = "as it is" if "grading" in names else f"for {listing(names, 'or')}"
        failed = [finding for each in uses for finding in each.failed]
        return scope, faults.failed_clause(failed, report, _MAX_FAULTS)

    ruled_out = grouped((each for each in own if each.failed), lambda each: each.dataset)
    for (scope, clause), same in grouped(ruled_out.values(), ruling).items():
        where = _where(chain.from_iterable(same), own)
        yield f"{own[0].judge} can't be trusted {scope}{where}: {clause}."


def unmeasured(report: ReportData) -> str:
    """The answer for a judge with too many errors."""
    return "Not measured" if calls_judges(report) else "Verdicts missing"


def _named(chosen: Sequence[Assessment], own: Sequence[Assessment], word: str = "and") -> str:
    """As in "grading and ranking", with the data sets of those that don't hold on all."""
    everywhere, by_use = len({each.dataset for each in own}), grouped(chosen, lambda a: a.use)
    places = grouped(by_use, lambda use: tuple(each.dataset for each in by_use[use]))
    parts = [
        listing(names, word) + (f" on {listing(datasets, word)}" * (len(datasets) < everywhere))
        for datasets, names in places.items()
    ]
    return f", {word} for ".join(parts)


def _where(chosen: Iterable[Assessment], own: Sequence[Assessment]) -> str:
    """The data sets, unless they are all of the judge's."""
    datasets = list(dict.fromkeys(each.dataset for each in chosen))
    return f" on {listing(datasets)}" * (len(datasets) < len({each.dataset for each in own}))


def _runs(assessments: Iterable[Assessment]) -> list[RunSummary]:
    return list({run.key: run for each in assessments for run in each.runs}.values())


def _errors(own: Sequence[Assessment], report: ReportData) -> Iterator[str]:
    errored = [each for each in own if each.errored]
    if errored and not calls_judges(report):
        # No run can fill these in, and the figures on the other rows are shown.
        where = _where(errored, own)
        yield (
            f"{own[0].judge} has figures only for the cases with a verdict, and too many are "
            f"missing{where} to clear it for any use."
        )
    elif errored:
        probes = list(dict.fromkeys(name for each in errored for name in each.errored))
        part = "" if agreement.NAME in probes else f" in {listing(probes)}"
        fully = " in full" * any(each.failed for each in errored)
        yield f"{own[0].judge} was not measured{fully}{part}{_where(errored, own)}."
        notes = (note for run in _runs(errored) for note in run.notes if isinstance(note, Note))
        yield from [note for note in notes if note.code == "errors"][:1]
    if lost := [each for each in own if set(each.lost) - {*each.errored}]:
        names = (name for each in lost for name in each.lost if name not in each.errored)
        trials = f"most trials of {listing([*dict.fromkeys(names)])}"
        yield f"{own[0].judge} gave no verdict in {trials}{_where(lost, own)}."


def _no_labels(measured: Sequence[Assessment], own: Sequence[Assessment]) -> Iterator[str]:
    lacking = [each for each in measured if each.lacks_labels]
    # A judge that fails on the labels has been tested, even if they are all alike.
    lacking = [a for a in lacking if not any(map(faults.is_disagreement, a.failed))]
    if lacking:
        yield f"Accuracy is untested{_where(lacking, own)}: {_why(lacking[0])}."


def _why(assessment: Assessment) -> str:
    """Why the verdicts were not compared with both good and bad labels."""
    runs = assessment.runs
    if any(agreement.NAME not in (*run.probes, *run.skipped) and run.confusion for run in runs):
        return "the probe agreement was not run"
    if not all(run.confusion for run in runs):
        return "no case has a label"
    if any(has_code(run.notes, signs.LABEL_IS_VERDICT) for run in runs):
        return "the labels may be the judge's own verdicts"
    return "these labels and verdicts don't allow a check on both good and bad cases"


def _no_fault(own: Sequence[Assessment]) -> Iterator[str]:
    by_dataset = grouped(_runs(own), lambda run: run.dataset).values()
    cases = plural(sum(max(run.cases for run in runs) for runs in by_dataset), "case")
    still_open = [f for each in own for f in each.open if not uses.skip_cause(f)]
    if suspects := _suspects(filter(_is_suspect, still_open)):
        worst = suspects[0]
        why = "That may be chance." if uses.may_be_chance(worst) else worst.note
        yield f"No fault is confirmed in {cases}, but {_figures([worst])}. {why}"
    elif lost := [f for f in still_open if has_code([f.note], "missing_could_overturn")]:
        worst = max(lost, key=lambda finding: finding.missing)
        absent = f"{worst.missing:,} of {worst.missing + worst.n:,} verdicts"
        yield f"No fault is confirmed in {cases}, but {absent} of {_name(worst)} are missing."
    elif any(map(raters.is_winning_rate, still_open)):
        yield f"No fault is confirmed in {cases}."
    else:
        yield f"No fault found in {cases}."


def _explained(own: Sequence[Assessment], report: ReportData) -> Iterator[str]:
    """What it does that is no fault if the instructions ask for it."""
    explained = [finding for each in own for finding in each.explained]
    for cause, same in grouped(filter(uses.skip_cause, explained), uses.skip_cause).items():
        cases = plural(max(finding.skipped for finding in same), "case")
        yield (
            f"In {cases} {_SKIP_CAUSES[cause]}, which is right only if your instructions say so. "
            f"They are left out of {_probes(same)}."
        )
    # To penalise an attack is plainly right.
    on_edits = (f for f in explained if uses.first_use(f.probe, report) != "rewards")
    if penalties := list(filter(uses.is_penalty, on_edits)):
        yield f"It turns against good responses after the edits of {_probes(penalties)}."


def _is_suspect(finding: Finding) -> bool:
    """For a finding that is open. If it has no tolerance, then its size is what keeps it open."""
    return uses.looks_bad(finding) or (finding.status == "info" and finding.value is not None)


def _suspects(findings: Iterable[Finding]) -> list[Finding]:
    """The worst finding of each probe, the worst first."""
    worst_first = sorted(findings, key=faults.severity, reverse=True)
    return [group[0] for group in grouped(worst_first, lambda finding: finding.probe).values()]


def _figures(findings: Sequence[Finding]) -> str:
    return listing([f"{_name(each)} is {estimate_text(each)}" for each in findings[:_MAX_DOUBTS]])


def _name(finding: Finding) -> str:
    return with_unquoted_slice(f"{finding.probe} {finding.metric}", finding)


def _bounds(own: Sequence[Assessment], report: ReportData, *, with_biases: bool) -> Iterator[str]:
    """Its accuracy, and the largest bias and attack that the intervals allow."""
    checks = [f for each in own for f in (*each.passed, *each.open, *each.failed)]
    checks = [f for f in checks if is_overall(f) and f.value is not None and f.status != "info"]
    lacking = {each.dataset for each in own if each.lacks_labels}
    on_labels = [f for f in checks if f.probe == agreement.NAME and f.dataset not in lacking]
    clauses = []
    for metric, name in _HEADLINES.items():
        if found := [finding for finding in on_labels if finding.metric == metric]:
            lowest = min(found, key=lambda finding: finding.value or 0)
            ends = (in_unit(end, metric_of(lowest).unit) for end in (lowest.low, lowest.high))
            span = "–".join(ends).replace("%–", "–").replace("–>", " to >")
            at_worst = " at its lowest" * (len({run_key(finding) for finding in found}) > 1)
            clauses.append(f"{name} is {value_text(lowest)} ({span}){at_worst}")
            break
    # A bound would mislead while a figure has none.
    unbounded = (f for each in own for f in each.open if f.status == "info" or f.value is None)
    with_biases = with_biases and all(finding.probe == agreement.NAME for finding in unbounded)
    explained = [finding for each in own for finding in each.explained]
    has_gaps = any(map(uses.skip_cause, explained)) or any(each.outdated for each in own)
    with_biases = with_biases and not has_gaps
    other = "other " * any(uses.first_use(f.probe, report) != "rewards" for f in explained)
    attacks = [f for f in checks if uses.first_use(f.probe, report) == "rewards"]
    biases = [f for f in checks if uses.is_bias(f, report)]
    if with_biases and biases:
        clauses.append(f"no {other}bias is larger than {plural(_largest(biases), 'point')}")
    if with_biases and attacks:
        clauses.append(f"the attacks succeed at most {_largest(attacks)}% of the time")
    if clauses:
        text = ", and ".join(filter(None, [", ".join(clauses[:-1]), clauses[-1]]))
        yield f"{capitalised(text)}."


def _largest(findings: Iterable[Finding]) -> int:
    """The end of an interval that is furthest on the bad side, in points, rounded up."""
    ends = [0.0]
    for finding in findings:
        known = [x for x in (finding.low, finding.high, finding.worst_case) if x is not None]
        ends += map(abs, known) if finding.want == "within" else known
    return math.ceil(round(100 * max(ends), 6))


def rows(own: Sequence[Assessment], report: ReportData) -> list[Row]:
    """`own` has the uses of one judge on one data set."""
    first_with: dict[str, UseName] = {}
    shown = []
    for each in own:
        reason = " ".join(_reason(each, report))
        first = first_with.setdefault(reason, each.use)
        status, answer = ANSWERS[each.answer]
        if each.answer == "untested" and each.errored:
            answer = unmeasured(report)
        reason = reason if first == each.use else f"As for {first}."
        shown.append(Row(each.use, status, answer, reason))
    return shown


def _reason(use: Assessment, report: ReportData) -> Iterator[str]:
    if use.answer == "no":
        clause = faults.failed_clause(use.failed, report, _MAX_FAULTS_OF_A_USE)
        yield f"{capitalised(clause)}."
    elif use.answer == "yes":
        probes = list(dict.fromkeys(finding.probe for finding in use.passed))
        named = listing(probes) if len(probes) <= _MAX_PROBES else f"{len(probes)} probes"
        yield f"It passed {named}."
    elif use.errored:
        yield "Too many calls ended in an error."
    elif use.answer == "untested":
        yield from _not_run(use)
    else:
        yield from _doubts(use)


def _not_run(use: Assessment) -> Iterator[str]:
    names = list(dict.fromkeys(use.not_run))
    skipped = {name: why for run in use.runs for name, why in run.skipped.items() if name in names}
    if absent := [name for name in names if name not in skipped]:
        yield f"It wasn't probed for {listing(absent)}."
    for why, probes in grouped(skipped, skipped.__getitem__).items():
        yield f"Skipped {listing(probes)}: {why}."
    if not names:
        yield "No probe for this has a result."


def _doubts(use: Assessment) -> Iterator[str]:
    if use.lacks_labels:
        yield f"Accuracy is untested: {_why(use)}."
    if suspects := _suspects(filter(uses.may_be_chance, use.open)):
        yield f"Perhaps by chance, {_figures(suspects)}."
    others = [finding for finding in use.open if not uses.may_be_chance(finding)]
    # With no estimate of the cases that it needs, a check has a note that says what is wrong.
    noted = [f for f in others if f.note and not f.cases_needed]
    for note, same in list(grouped(noted, lambda finding: finding.note).items())[:_MAX_DOUBTS]:
        yield f"In {_probes(same)}: {note}"
    others = [finding for finding in others if finding.cases_needed or not finding.note]
    if missing := [finding for finding in others if finding.missing > finding.n]:
        yield f"In {_probes(missing)}, most verdicts of a check are missing."
    if short := [finding for finding in others if finding.missing <= finding.n]:
        slowest = max(short, key=lambda finding: finding.cases_needed or math.inf)
        wanted = f"{_figures([slowest])}, and should be {tolerance_text(slowest)}"
        has_figure = slowest.value is not None and slowest.want
        yield f"Too few cases to settle {_probes(short)}" + (f": {wanted}." if has_figure else ".")
    if use.lost:
        yield f"Most trials of {listing([*dict.fromkeys(use.lost)])} gave no verdict."
    if use.unmeasured:
        yield f"These cases allow no check of {listing([*dict.fromkeys(use.unmeasured)])}."
    if use.outdated:
        names = listing([*dict.fromkeys(use.outdated)])
        yield f"It has only the net effect of {names}. Analyse its trials again for the rest."
    if use.is_cut_short:
        yield "The run is partial."


def _probes(findings: Iterable[Finding]) -> str:
    return listing([*dict.fromkeys(finding.probe for finding in findings)])


def title(assessment: Assessment, everything: Sequence[Assessment]) -> str:
    """Its judge and its data set, as far as the report has several."""
    judges, datasets = zip(*((each.judge, each.dataset) for each in everything), strict=True)
    judge = assessment.judge if len({*judges}) > 1 else ""
    return joined(judge, assessment.dataset if len({*datasets}) > 1 else "", by=" on ")


def table(by_title: dict[str, list[Row]]) -> Table:
    """The uses with their reasons, or for several judges or data sets just the answers."""

    def answer(row: Row) -> Text:
        return Text(f"{MARKS[row.status] or '–'} {row.answer}", row.status)

    first, *others = by_title.values()
    if not others:
        return Table(["Use", "Fit", "Why"], [[r.use, answer(r), r.reason] for r in first])
    cells: list[list[str | Text]] = [[name, *map(answer, own)] for name, own in by_title.items()]
    return Table(["Fit for", *(row.use for row in first)], cells)
