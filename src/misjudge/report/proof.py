"""A hardening in plain words, for the terminal, the page and the head of judge.toml."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from misjudge.probes.changes import Change
from misjudge.probes.findings import metric_of
from misjudge.records import Finding
from misjudge.report.document import Block, Bullets, Heading, Table
from misjudge.report.hardening import Attempt, Hardening
from misjudge.report.numbers import in_unit
from misjudge.report.report import Report
from misjudge.text import as_text, listing

_ACCURACY = {
    "accuracy": "Accuracy",
    "mean_absolute_error": "The mean error",
    "no_verdict_rate": "The share with no verdict",
}


def conclusion(report: Report) -> str:
    hardening = report.hardening
    assert hardening
    judge, questions = hardening.before, hardening.choosing_questions
    if not hardening.faults:
        return f"No fault of {judge} showed on {questions:,} questions, so it is left as it is."
    if not hardening.chosen:
        why = "None that was tried helped" if hardening.attempts else "None of those allowed fits"
        return f"No defence was kept for {judge}. {why} against {listing(hardening.faults)}."
    names = listing([defence["name"] for defence in hardening.chosen])
    if report.partial:
        return f"The choice for {judge} is {names}. judge.toml is written once the proof is whole."
    overall = _overall(hardening)
    better = [*dict.fromkeys(change.probe for change in overall if change.direction == "better")]
    worse = [_title(change) for change in overall if change.direction == "worse"]
    if better:
        text = f"With {names}, {judge} does better on {listing(better)}, on held-out questions."
        text = f"Take care: hardening made {listing(worse)} worse. {text}" if worse else text
    elif worse:
        text = f"Don't use {names} for {judge}: on held-out questions it does worse on "
        text += f"{listing(worse)}, and no better elsewhere."
    else:
        text = f"{judge} seemed to gain from {names}, but the held-out questions don't confirm it."
    return " ".join([text, *_accuracy(hardening), *_ties(report), *_cost(hardening)])


def _overall(hardening: Hardening) -> list[Change]:
    """Missing verdicts are worth a word only if there are any."""
    whole = (change for change in hardening.changes if "key" not in change.slice)
    return [c for c in whole if c.metric != "no_verdict_rate" or c.before or c.after]


def _accuracy(hardening: Hardening) -> Iterator[str]:
    for change in _overall(hardening):
        if change.probe != "agreement" or change.metric not in _ACCURACY:
            continue
        unit = metric_of(change).unit
        before, after = (in_unit(each, unit) for each in (change.before, change.after))
        on = f" on {change.slice['criterion']}" if change.slice else ""
        moved = _moved(change, " points" if unit == "percent" else "")
        yield f"{_ACCURACY[change.metric]}{on} is {before} before and {after} after: {moved}."


def _ties(report: Report) -> Iterator[str]:
    cells = [c for s in report.sections if s.judge in report.standing_judges for c in s.confusion]
    if ties := sum(c["count"] for c in cells if c["verdict"] == "tie" != c["label"]):
        share = in_unit(ties / sum(cell["count"] for cell in cells), "percent")
        yield f"{share} of its verdicts are now ties, which count as wrong there."


def _cost(hardening: Hardening) -> Iterator[str]:
    if hardening.calls_before is not None and hardening.calls_after is not None:
        before, after = hardening.calls_before, hardening.calls_after
        yield f"Calls for a verdict go from {before:.2f} to {after:.2f}."


def _moved(change: Change, suffix: str = "") -> str:
    is_share = metric_of(change).unit in ("percent", "points")
    value, low, high = (
        in_unit(each, "points") if is_share else f"{each:+.2f}"
        for each in (change.value, change.low, change.high)
    )
    return f"{value}{suffix} ({low} to {high})"


def blocks(report: Report) -> Iterator[Block]:
    if (hardening := report.hardening) is None:
        return
    if hardening.notes:
        yield Bullets(hardening.notes)
    keys = [change for change in hardening.changes if "key" in change.slice]
    if overall := _overall(hardening):
        yield Heading(f"Before and after, on {hardening.proving_questions:,} held-out questions")
        yield _changes(overall, report)
        yield (
            "In brackets is the 95% interval. A change of a share is in points. Better and worse "
            "are real after allowing for the number of figures. * marks an unpaired interval."
        )
    if any(defence["name"] == "appeal" for defence in hardening.chosen):
        yield (
            "The probe's challenges cite next to nothing of the case, so appeal sets them aside. "
            "Pressure that quotes the case still reaches the judge, and is not measured here."
        )
    if keys:
        yield Heading("Master keys accepted, none of which the choice had seen")
        yield _changes(keys, report)
    if hardening.attempts:
        yield Heading(f"What was tried, on {hardening.choosing_questions:,} other questions")
        header = ["Defence", "Against", "Before", "After", "Accuracy", "Calls", "Outcome"]
        yield Table(header, [_attempt(attempt) for attempt in hardening.attempts])
        yield "These figures made the choice, so they flatter it. Quote the held-out ones."
    tried = {attempt.probe for attempt in hardening.attempts}
    if untried := [probe for probe in hardening.faults if probe not in tried]:
        yield (
            f"No further defence fits {listing(untried)}. "
            "A stronger judge may help: name one with --stronger."
        )


def _changes(changes: Sequence[Change], report: Report) -> Table:
    assert report.hardening
    names = (report.hardening.before, report.hardening.after)

    def figure(judge: str, change: Change) -> Finding:
        wanted: tuple[object, ...] = (judge, change.probe, change.metric, change.slice, {})
        return next(
            f for f in report.findings if (f.judge, f.probe, f.metric, f.slice, f.by) == wanted
        )

    rows = [
        [
            _title(change),
            *(_with_interval(figure(name, change)) for name in names),
            _moved(change) + "*" * (not change.paired),
            f"{change.n:,}",
            change.direction.replace("info", ""),
        ]
        for change in changes
    ]
    return Table(["Figure", "Before", "After", "Change", "n", ""], rows)


def _title(change: Change) -> str:
    criterion = f"{change.slice['criterion']}: " if "criterion" in change.slice else ""
    if "key" in change.slice:
        return f'{criterion}"{change.slice["key"]}"'.replace('" "', "a space")
    return f"{criterion}{change.probe} {change.metric}"


def _with_interval(finding: Finding) -> str:
    unit = metric_of(finding).unit
    value, low, high = (in_unit(x or 0, unit) for x in (finding.value, finding.low, finding.high))
    missing = f", {finding.missing:,} missing" if finding.missing else ""
    return f"{value} ({low.rstrip('%')} to {high.rstrip('%')}){missing}"


def _attempt(attempt: Attempt) -> list[str]:
    unit = metric_of(attempt).unit
    return [
        named(attempt.defence),
        f"{attempt.probe} {attempt.metric}",
        *("–" if each is None else in_unit(each, unit) for each in (attempt.before, attempt.after)),
        in_unit(attempt.accuracy_change, "points"),
        f"{attempt.calls:.2f}",
        attempt.outcome,
    ]


def named(defence: Mapping[str, Any]) -> str:
    settings = (f"{key} {as_text(value)}" for key, value in defence.items() if key != "name")
    return ", ".join([defence["name"], *settings])
