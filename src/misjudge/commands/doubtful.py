"""Where a log can't tell a verdict from a grader's error, gives each figure both ways."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import wraps
from typing import Any, TypeVar, cast

from misjudge.commands.options import AnalyzeOptions, CorrectOptions
from misjudge.commands.options.values import listed
from misjudge.commands.report import Report
from misjudge.core import Finding, Note, join_notes
from misjudge.data.importers.formats.promptfoo_verdicts import MAY_BE_ERROR
from misjudge.probes.reliability import agreement
from misjudge.results.numbers import estimate_text
from misjudge.results.report import RunSummary, has_code

_Options = TypeVar("_Options", AnalyzeOptions, CorrectOptions)
_CODE = "doubtful_as_missing"
_OTHERWISE = "With the results that may be grader errors as missing: {figures}."
# The table of agreement shows no finding's note, so these are also stated below it.
_HIGHLIGHTED = ("accuracy", "false_positive_rate", "false_negative_rate")


def with_doubtful_as_missing(run: Callable[[_Options], Report]) -> Callable[[_Options], Report]:
    """If verdicts are in doubt, runs the command again without them, and notes what changes."""

    @wraps(run)
    def command(options: _Options) -> Report:
        options = replace(
            options, data=_rereadable(options.data), labels=_rereadable(options.labels)
        )
        report = run(options)
        if not any(has_code(section.notes, MAY_BE_ERROR) for section in report.sections):
            return report
        other = run(replace(options, missing=[*listed(options.missing), MAY_BE_ERROR], out=None))
        report = _with_both(report, other.findings)
        if options.out is not None:
            report.save(options.out)
        return report

    return command


def _rereadable(data: Any) -> Any:
    return list(data) if isinstance(data, Iterator) else data


def _key(finding: Finding) -> tuple[str, ...]:
    own = (finding.judge, finding.dataset, finding.probe, finding.metric)
    return (*own, repr(finding.slice), repr(finding.by))


def _with_both(report: Report, others: Sequence[Finding]) -> Report:
    of_key = {_key(finding): finding for finding in others}
    pairs = ((finding, of_key.get(_key(finding), finding)) for finding in report.findings)
    changed = {_key(one): other for one, other in pairs if one.value != other.value}

    def noted(finding: Finding) -> Finding:
        if (other := changed.get(_key(finding))) is None:
            return finding
        note = Note(_CODE, _OTHERWISE, figures=_figure(other))
        return replace(finding, note=join_notes([note, cast("Note | None", finding.note)]))

    def highlighted(run: RunSummary) -> RunSummary:
        overall = (
            f for f in changed.values() if run.holds(f) and not f.by and f.probe == agreement.NAME
        )
        figures = ", ".join(_figure(f) for f in overall if f.metric in _HIGHLIGHTED)
        notes = [Note(_CODE, _OTHERWISE, figures=figures)] if figures else []
        return replace(run, highlights=[*notes, *run.highlights])

    findings, sections = map(noted, report.findings), map(highlighted, report.sections)
    return replace(report, findings=list(findings), sections=list(sections))


def _figure(finding: Finding) -> str:
    text = "has no value" if finding.value is None else estimate_text(finding)
    return f"{finding.metric} {text}"
