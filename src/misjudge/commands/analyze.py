"""`misjudge analyze`: the report of an audit, from verdicts that are already recorded."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from misjudge.analysis import replacement
from misjudge.analysis.evidence import probe_evidence
from misjudge.analysis.findings import Evidence, Figure, decide, finding_of, undecided
from misjudge.analysis.guarantee import Guarantee
from misjudge.analysis.labelling import Labelling, labellings
from misjudge.analysis.recorded_guarantee import guarantees
from misjudge.analysis.recorded_probes import ALL_JUDGES, PANEL, POSITION, between_judges
from misjudge.analysis.shared_labels import SharedLabels
from misjudge.analysis.study import study
from misjudge.commands.doubtful import with_doubtful_as_missing
from misjudge.commands.options import AnalyzeOptions, takes
from misjudge.commands.recorded import ReportBuilder
from misjudge.commands.report import Report
from misjudge.commands.settings import read_settings
from misjudge.core import Finding, Note, join_notes
from misjudge.data.importers import signs
from misjudge.data.importers.imported import Imported
from misjudge.engine.garbage_collection import reduced_gc
from misjudge.probes.presentation import length
from misjudge.probes.reliability import agreement, health
from misjudge.probes.social import self_preference
from misjudge.results import highlights

_PROBES_ON_LABELS = (agreement.NAME, length.PROBE.name, self_preference.PROBE.name)
_UNEVEN = Note(
    "labels_uneven",
    "The labelled rows were not drawn evenly, so the figures that rest on labels describe those "
    "rows alone, and get no status. `correct` gives the error rates for all the rows.",
)
_LABELLED_ROWS_ONLY = Note(
    "labelled_rows_only", "It describes only the labelled rows, which were not drawn evenly."
)
_LABELS_IN_DOUBT = Note("labels_in_doubt", "The labels may be a judge's own verdicts.")
_NOT_BALANCED = Note(
    "not_length_balanced", "With no text it is not balanced for length, and may be verbosity bias."
)


@takes(AnalyzeOptions)
@reduced_gc()
@with_doubtful_as_missing
def analyze(options: AnalyzeOptions) -> Report:
    """Find out how judges fail from their recorded verdicts. No judge is called.

    `data` and `labels` are each a path, a list of dicts, a pandas or polars frame or a Hugging Face
    dataset, or a list of those. Each keyword is that option of `misjudge analyze`. In `map`, a list
    of columns names several judges or raters. Files are written only if `out` is given.

    Raises InputError if something can't be used.
    """
    settings, builder = read_settings(options.tolerance, []), ReportBuilder(options)
    runs = [
        (rows, *probe_evidence(data, rows.judge))
        for data in builder.datasets
        for rows in labellings(data)
    ]
    certified: list[tuple[Guarantee, list[Finding]]] = []
    for data in builder.datasets:
        of_data = [(rows, evidence) for rows, evidence, _ in runs if rows.data is data]
        certified += guarantees(of_data, options.guarantee) if options.guarantee else ()
    # Each judge's figures are one family of tests, across its data sets.
    families: dict[str, list[Figure]] = {}
    raters = {id(data): SharedLabels.of(data) for data in builder.datasets}
    tolerances, epsilon = settings.tolerances, options.epsilon
    for rows, evidence, _ in runs:
        own = list(_figures(rows, evidence, tolerances))
        if shared := raters[id(rows.data)]:
            own = replacement.with_alt_test(own, rows, shared, epsilon, tolerances)
        families.setdefault(rows.judge, []).extend(own)
    figures = [figure for family in families.values() for figure in decide(family)]
    builder.findings += [figure.finding for figure in figures]
    for rows, evidence, skipped in runs:
        own = [figure for figure in figures if evidence.owns(figure.finding)]
        on_raters = shared.notes() if (shared := raters[id(rows.data)]) else ()
        builder.add_section(
            rows.data,
            evidence,
            [*_notes(rows, evidence), *on_raters, *builder.add_rates(rows, with_labels=False)],
            skipped=skipped,
            probes=list(dict.fromkeys(figure.finding.probe for figure in own)),
            highlights=[] if rows.is_uneven else list(highlights.of_judge(own, evidence.task)),
        )
    for data in (each for each in builder.datasets if len(each.judges) > 1):
        judged = [evidence for rows, evidence, _ in runs if rows.data is data]
        is_uneven = any(rows.is_uneven for rows, _, _ in runs if rows.data is data)
        _add_panel(builder, data, judged, raters[id(data)], is_uneven=is_uneven)
    side_by_side = study([evidence for _, evidence, _ in runs], figures)
    margin = {"epsilon": epsilon} if any(raters.values()) else {}
    builder.findings += [finding for _, own in certified for finding in own]
    target = {"guarantee": options.guarantee} if options.guarantee else {}
    promised = [guarantee for guarantee, _ in certified]
    return builder.finish(side_by_side, promised, **settings.describe(), **margin, **target)


def _figures(
    rows: Labelling, evidence: Evidence, tolerances: Mapping[str, float]
) -> Iterator[Figure]:
    """A figure that the data can't support gets a note in place of a status."""
    side = "a" if evidence.task.compares else None
    has_lengths = not np.isnan(evidence.columns.lengths(side)).all()
    doubts = {note.code: note for note in rows.data.notes}
    on_swaps = next((doubts[code] for code in signs.SWAP_DOUBTS if code in doubts), None)
    for figure in undecided(evidence, tolerances):
        probe, metric, caveat = figure.finding.probe, figure.finding.metric, None
        on_labels = probe in _PROBES_ON_LABELS and metric not in health.METRICS
        if on_labels and signs.LABEL_IS_VERDICT in doubts:
            caveat = _LABELS_IN_DOUBT
        elif on_labels and rows.is_uneven:
            caveat = _LABELLED_ROWS_ONLY
        elif (probe, metric) == (self_preference.PROBE.name, "effect") and not has_lengths:
            caveat = _NOT_BALANCED
        if caveat and figure.measure.estimate:
            figure = replacement.without_status(figure, caveat)
        if on_swaps and (probe, metric) == (POSITION.name, "consistency"):
            note = join_notes([on_swaps, figure.measure.note])
            finding, measure = (
                replace(figure.finding, note=note),
                replace(figure.measure, note=note),
            )
            figure = replace(figure, finding=finding, measure=measure)
        yield figure


def _notes(rows: Labelling, evidence: Evidence) -> Iterator[Note]:
    yield from rows.warnings(uses_weights=False)
    if rows.is_uneven:
        yield _UNEVEN
    trials = evidence.columns
    if split := len(np.unique(trials.votes.rows[~trials.is_labelled[trials.votes.rows]])):
        text = "On {count:,} cases no label has the most votes, so accuracy leaves them out."
        yield Note("raters_split", text, count=split)


def _add_panel(
    builder: ReportBuilder,
    data: Imported,
    judged: Sequence[Evidence],
    shared: SharedLabels | None,
    *,
    is_uneven: bool,
) -> None:
    """Compares the judges on the cases that all of them were asked about."""
    asked = [data.asked(each.judge) for each in judged]
    is_shared = np.all(asked, axis=0)
    judges = [each.columns.take(is_shared[own]) for each, own in zip(judged, asked, strict=True)]
    # Rows labelled because of one judge's verdict would bias a comparison with that judge.
    measures = between_judges(judges, data.task, with_labels=not is_uneven)
    evidence = Evidence(ALL_JUDGES, data.name, data.criterion, data.task, [], [PANEL], {})
    if found := [finding_of(evidence, PANEL.name, m) for m in measures]:
        builder.findings += found
        notes, n = list(highlights.of_panel(found)), judges[0].count_rows(data.task)
        if shared and not is_uneven:
            notes += filter(None, [replacement.ranking(shared, data.judges)])
        builder.add_section(data, evidence, highlights=notes, cases=n, cases_planned=n)
