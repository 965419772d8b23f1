"""How a report was made, as a paragraph for a paper."""

from collections.abc import Iterator

from misjudge.report import corrections
from misjudge.report.report import Report, entry_of, original_judges
from misjudge.text import listing

_INTERVALS = (
    "Intervals are at 95%, and treat the trials of one question as a cluster. A rate has Wilson's "
    "interval, or Clopper and Pearson's below ten events, at its effective sample size."
)
_STATUSES = (
    "An effect is measured beyond a control. A check fails if its estimate is past the tolerance "
    "and the problem is real under Holm's procedure at 5%, with a judge's overall checks as one "
    "family and its slices as another. It passes if its whole interval is within the tolerance."
)
_CHANGES = (
    "Changes are paired by case unless marked, and are called better or worse under Holm's "
    "procedure at 5%."
)
_CORRECTION = (
    "Figures are corrected with the labelled rows by prediction-powered inference with a tuned "
    "weight (PPI++, arXiv:2311.01453)."
)


def paragraph(report: Report) -> str:
    return " ".join(filter(None, _sentences(report)))


def _sentences(report: Report) -> Iterator[str]:
    yield _opening(report)
    if hardening := report.hardening:
        chosen = [defence["name"] for defence in hardening.chosen]
        yield (
            f"Defences were chosen on {hardening.choosing_questions:,} questions "
            f"({listing(chosen or ['none was kept'])}), and the figures come from "
            f"{hardening.proving_questions:,} others."
        )
    if (training := report.training) and (fitting := training.fitting):
        yield (
            f"It was fine-tuned {'with LoRA' if fitting.method == 'lora' else 'in full'} for "
            f"{fitting.steps:,} steps on {sum(training.examples.values()):,} examples from "
            f"{training.training_questions:,} questions, none of which was audited."
        )
    yield from _corrections(report) if report.command == "correct" else _probes(report)
    yield _INTERVALS
    yield _STATUSES * (report.command != "correct")
    yield _CHANGES * bool(report.hardening or report.training or report.comparison)
    if any(finding.missing for finding in report.findings):
        yield "Trials with no verdict are left out of a figure, and counted beside it."
    if file := report.options.get("settings"):
        yield f"Settings were read from {file}."
    yield "The run ended early, so the figures are of the trials that were done." * report.partial


def _opening(report: Report) -> str:
    verb = {"analyze": "analysed the recorded verdicts of", "correct": "took the verdicts of"}
    verb |= {"compare": "compared"}
    judges = original_judges(report)
    parts = [*report.sections, *(report.comparison.matchups if report.comparison else ())]
    data = []
    for each in report.datasets:
        if counts := sorted({part.cases for part in parts if part.dataset == each["name"]}):
            cases = " to ".join(f"{count:,}" for count in sorted({counts[0], counts[-1]}))
            digest = f" (digest {each['digest'][:12]})" if each.get("digest") else ""
            data.append(f"{cases} cases of {each['name']}{digest}")
    seed = f", with seed {report.options['seed']}" if "seed" in report.options else ""
    return (
        f"With misjudge {report.version} on {report.created[:10]}, we "
        f"{verb.get(report.command, 'audited')} {listing(judges)} on "
        f"{listing(data or ['no cases'])}{seed}."
    )


def _probes(report: Report) -> Iterator[str]:
    measured = (f.probe for f in report.findings if f.value is not None and f.probe != "correct")
    for name in dict.fromkeys(measured):
        entry = entry_of(name, report)
        source = f" (after {entry.source})" if entry.source else ""
        yield f"{name.capitalize()}{source}: {entry.definition}"


def _corrections(report: Report) -> Iterator[str]:
    fixed = corrections.corrected(report)
    if any(not finding.bound for finding in fixed):
        yield _CORRECTION
    if any(finding.bound for finding in fixed):
        yield "A figure marked ≥ or ≤ is only a bound, since rows of one kind had no labels."
    if not fixed:
        yield "No figure could be corrected with labels."
    if any(place.strength for ranking in report.rankings for place in ranking.places):
        yield "Systems are ranked by the Bradley–Terry model, with a tie as half a win."
