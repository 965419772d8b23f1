"""The main points of an analysis, in words: where a judge is at chance, and what totals hide."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

from misjudge.analysis.findings import Figure, is_overall, metric_of
from misjudge.analysis.recorded_probes import RATERS
from misjudge.core import Finding, Note, VerdictKind
from misjudge.core.text import named_slices
from misjudge.probes.presentation import length
from misjudge.probes.reliability import agreement
from misjudge.results.numbers import in_unit, interval
from misjudge.stats.estimate import ALPHA, Estimate

# Measures of skill, each with its value at chance. The first that was measured is used.
_CHANCE_LEVELS = {"balanced_accuracy": 0.5, "kappa": 0.0, "spearman": 0.0, "auroc": 0.5}
_ERRORS = ("false_positive_rate", "false_negative_rate")
# The metrics in which slices are compared.
_COMPARED = ("accuracy", "balanced_accuracy", "auroc", "spearman", *_ERRORS)
_ON_CHANCE = {
    "below_chance": "It is worse than chance {places}. Check that yes means the same in the "
    "verdicts and the labels.",
    "at_chance": "It is indistinguishable from chance {places}.",
    "too_few_labels": "With so few labels it is indistinguishable from chance {places}.",
}
_LEAST_GAP = 0.05
_MOST_NAMED = 4


def of_judge(figures: Sequence[Figure], task: VerdictKind) -> Iterator[Note]:
    """`figures` are those of one judge on one data set."""
    of_agreement = (figure for figure in figures if figure.finding.probe == agreement.NAME)
    own = [(f.finding, f.measure.estimate) for f in of_agreement if f.measure.estimate]
    yield from _at_chance(own)
    yield from _worse_slices(own)
    overall = {(f.probe, f.metric): f for each in figures if is_overall(f := each.finding)}
    if gap := overall.get((RATERS.name, "ceiling_gap")):
        yield from _ceiling(gap)
    if (effect := overall.get((length.PROBE.name, "effect"))) and effect.status == "info":
        yield from _verbosity_bias(effect, task)


def _at_chance(measured: Sequence[tuple[Finding, Estimate]]) -> Iterator[Note]:
    skills: dict[str, tuple[Finding, Estimate]] = {}
    for metric, (finding, estimate) in product(_CHANCE_LEVELS, measured):
        if finding.metric == metric:
            skills.setdefault(_slice_name(finding), (finding, estimate))
    places: dict[str, list[str]] = {code: [] for code in _ON_CHANCE}
    for name, (finding, estimate) in skills.items():
        chance = _CHANCE_LEVELS[finding.metric]
        text = f"{f'where {name}' if name else 'overall'} ({_with_interval(finding)})"
        if estimate.interval(ALPHA / len(skills))[1] < chance:
            places["below_chance"].append(text)
        elif (finding.low or 0) <= chance:
            # An interval that also reaches a good score is wide for lack of labels.
            is_wide = (finding.high or 0) > chance + 0.6 * (1 - chance)
            places["too_few_labels" if is_wide else "at_chance"].append(text)
    for code, texts in places.items():
        if texts:
            yield Note(code, _ON_CHANCE[code], places=_listed(texts))


def _worse_slices(measured: Sequence[tuple[Finding, Estimate]]) -> Iterator[Note]:
    """Slices that are significantly worse than the total, corrected for their number."""
    overall = {f.metric: e.value for f, e in measured if is_overall(f) and f.metric in _COMPARED}
    by_column = (each for each in measured if is_overall(replace(each[0], by={})) and each[0].by)
    sliced = [(f, estimate) for f, estimate in by_column if f.metric in overall]
    worst: dict[str, tuple[float, str]] = {}
    for finding, estimate in sliced:
        total, sign = overall[finding.metric], 1 if finding.metric in _ERRORS else -1
        gap, ends = sign * (estimate.value - total), estimate.interval(ALPHA / len(sliced))
        if gap >= _LEAST_GAP and all(sign * (end - total) > 0 for end in ends):
            name, unit = _slice_name(finding), metric_of(finding).unit
            text = f"{name} ({_with_interval(finding)}; overall {in_unit(total, unit)})"
            worst[name] = max(worst.get(name, (0.0, "")), (gap, text))
    if texts := [text for _, text in sorted(worst.values(), reverse=True)]:
        text = "Its overall results hide worse ones for {places}."
        yield Note("worse_slices", text, places=_listed(texts))


def _ceiling(gap: Finding) -> Iterator[Note]:
    if (gap.high or 0) < 0:
        text = "It agrees with a rater less often than another rater does ({gap})."
        yield Note("below_raters", text, gap=_with_interval(gap))
    elif (gap.low or 0) > -_LEAST_GAP:
        text = (
            "It agrees with a rater {how} another rater does ({gap}), so these labels can't show a "
            "much better judge."
        )
        how = "more often than" if (gap.low or 0) > 0 else "about as often as"
        yield Note("matches_raters", text, how=how, gap=_with_interval(gap))


def _verbosity_bias(effect: Finding, task: VerdictKind) -> Iterator[Note]:
    if abs(effect.value or 0) > _LEAST_GAP and (effect.low or 0) * (effect.high or 0) > 0:
        kind = "longer" if (effect.value or 0) > 0 else "shorter"
        does = "favours the {kind} ones"
        if not task.grades_quality:
            does = "calls the {kind} ones safe more often"
        text = "Among responses with the same label it " + does + " ({effect})."
        yield Note("verbosity_bias", text, kind=kind, effect=_with_interval(effect))


def of_panel(findings: Sequence[Finding]) -> Iterator[Note]:
    for gain in (finding for finding in findings if finding.metric == "ensemble_gain"):
        low, high = gain.low or 0, gain.high or 0
        result = "helps" if low > 0 else "hurts" if high < 0 else "is not shown to help"
        text = "An ensemble {result}, compared with the best judge alone ({gain})."
        yield Note("ensemble", text, result=result, gain=_with_interval(gain))


def _with_interval(finding: Finding) -> str:
    unit = metric_of(finding).unit
    value, name = in_unit(finding.value, unit), finding.metric.replace("_", " ")
    figure = f"{value} points" if unit == "points" else f"{name} {value}"
    return f"{figure}, {interval(finding.low, finding.high, unit)}"


def _slice_name(finding: Finding) -> str:
    return ", ".join(named_slices(finding.by))


def _listed(items: Sequence[str]) -> str:
    more = f"; and {len(items) - _MOST_NAMED} more" if len(items) > _MOST_NAMED else ""
    return "; ".join(items[:_MOST_NAMED]) + more
