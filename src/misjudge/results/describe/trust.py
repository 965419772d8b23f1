"""Whether a judge can be trusted, and its worst fault, in the few words of a first screen."""

from collections.abc import Iterable, Sequence

from misjudge.analysis.findings import is_overall
from misjudge.core import Status
from misjudge.core.text import listing
from misjudge.results.describe import conclusions, faults
from misjudge.results.describe.faults import Problem
from misjudge.results.report import ReportData
from misjudge.results.sections import grouped
from misjudge.results.uses import Assessment, UseName, looks_bad

# They follow "trust it for".
_PURPOSES: dict[UseName, str] = {
    "grading": "grading",
    "ranking": "ranking models",
    "rewards": "RL rewards",
    "disputes": "disputed verdicts",
    "confidence": "confidence estimates",
}
_MAX_OTHER_FAULTS = 3


def headline(
    own: Sequence[Assessment], problems: Sequence[Problem], report: ReportData
) -> tuple[Status, str]:
    by_answer = grouped(own, lambda each: each.answer)
    if ruled_out := by_answer.get("no"):
        is_general = any(each.use == "grading" for each in ruled_out)
        scope = "as it is" if is_general else f"for {_purposes(ruled_out, 'or')}"
        worst, *others = _distinct_faults(problems)
        where = "in some slices of the data " * bool(problems[0].finding.by)
        return "fail", f"Don't trust it {scope}{'. Worst' * bool(others)}: {where}it {worst}"
    if any(each.errored for each in own):
        return "inconclusive", conclusions.unmeasured(report)
    if unsettled := by_answer.get("unsettled"):
        return "inconclusive", _why_unsettled(unsettled, report)
    if fit := by_answer.get("yes"):
        return "pass", f"No fault found: fit for {_purposes(fit)}"
    return "info", "Not tested"


def _why_unsettled(unsettled: Sequence[Assessment], report: ReportData) -> str:
    if report.partial:
        return "Not settled: the run is partial"
    if any(each.lacks_labels for each in unsettled):
        return "Accuracy is untested"
    is_suspect = any(looks_bad(finding) for each in unsettled for finding in each.open)
    return f"Not settled: {'it may have a fault' if is_suspect else 'no fault found so far'}"


def in_brief(
    own: Sequence[Assessment], problems: Sequence[Problem], report: ReportData
) -> tuple[list[str], list[str]]:
    """The paragraphs under one judge's headline, and the gaps that they don't mention."""
    said = conclusions.sentences(own, report)
    not_tested = [f"It wasn't tested for {uses}."] if (uses := untested(own)) else []
    if problems:
        worst, (_, *others) = problems[0], _distinct_faults(problems)
        is_plain = is_overall(worst.finding) and len(report.sections) == 1
        first = [worst.sentence] if is_plain else [worst.sentence, f"({worst.details}.)"]
        also = [_also(faults.some(others, _MAX_OTHER_FAULTS))] if others else []
        second, gaps = [*also, *said.fitness, *not_tested, *said.bounds], said.gaps
    else:
        first, gaps = [*said.gaps, *said.verdict, *said.bounds], []
        # This headline already names the uses that it is fit for.
        fitness = [] if headline(own, problems, report)[0] == "pass" else said.fitness
        second = [*fitness, *said.needs, *not_tested]
    return [" ".join(each) for each in (first, second, said.remarks) if each], gaps


def _also(fault: str) -> str:
    return f"It is also {fault[3:]}." if fault.startswith("is ") else f"It also {fault}."


def untested(own: Sequence[Assessment]) -> str:
    """The uses that weren't tested, without confidence, which few judges state."""
    found = [a for a in own if a.answer == "untested" and a.use != "confidence" and not a.errored]
    return _purposes(found, "or") if found else ""


def _distinct_faults(problems: Sequence[Problem]) -> list[str]:
    return [*dict.fromkeys(problem.fault for problem in problems)]


def _purposes(own: Iterable[Assessment], word: str = "and") -> str:
    return listing([*dict.fromkeys(_PURPOSES[each.use] for each in own)], word)
