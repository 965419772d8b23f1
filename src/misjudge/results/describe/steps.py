"""What to do next, with the commands for it."""

import shlex
from collections.abc import Iterator, Sequence
from itertools import pairwise

from misjudge.core.text import listing
from misjudge.probes.reliability import agreement
from misjudge.results.describe import sample_size
from misjudge.results.report import ReportData, has_code
from misjudge.results.uses import Assessment, looks_bad, may_be_chance


def command(report: ReportData, name: str, *added: str, **options: object) -> str:
    """The report's own command line as one of the command `name`, with these options replaced."""
    given = iter(shlex.split(report.command_line or "misjudge audit DATA --judge JUDGE")[2:])
    words = ["misjudge", name]
    for word in given:
        if word.startswith("--") and word[2:] in options:
            next(given, None)
        else:
            words.append(word)
    for option, value in options.items():
        words += [] if value is None else [f"--{option}", str(value)]
    return f"`{shlex.join([*words, *added])}`"


def _given_probes(report: ReportData) -> list[str]:
    words = shlex.split(report.command_line or "")
    return [value for option, value in pairwise(words) if option == "--probes"]


def to_finish(own: Sequence[Assessment], report: ReportData) -> Iterator[str]:
    """For a run that has errors or is partial."""
    if any(each.errored for each in own) and report.command != "analyze":
        hidden = "" if report.has_text else " Without `--no-text` the report shows the error."
        yield f"Fix the error, and run the same command again to send what is missing.{hidden}"
    elif report.partial:
        yield "Run the same command again to finish. It reuses the stored replies."


def to_settle(own: Sequence[Assessment], report: ReportData) -> Iterator[str]:
    """For the uses that are not settled."""
    unsettled = [each for each in own if each.answer == "unsettled"]
    if lacking := [each for each in unsettled if each.lacks_labels]:
        if all(run.confusion and agreement.NAME not in run.probes for run in lacking[0].runs):
            yield "To measure its accuracy, add `agreement` to `--probes`."
        else:
            yield "To measure its accuracy, add a column `label`, with both good and bad cases."
    still_open = [finding for each in unsettled for finding in each.open]
    undecided = (f for f in still_open if has_code([f.note], "may_be_justified"))
    if names := list(dict.fromkeys(f"{f.probe}.{f.metric}" for f in undecided)):
        yield (
            f"Read the examples of {listing(names)}. If your instructions justify them, list it "
            "under `[accept]` in misjudge.toml. If not, it is a fault."
        )
    noted = (f for f in still_open if looks_bad(f) and not may_be_chance(f))
    if names := list(dict.fromkeys(finding.probe for finding in noted)):
        yield f"Read the notes and the examples of {listing(names)}: they may show a fault."
    if suspects := list(dict.fromkeys(f.probe for f in still_open if may_be_chance(f))):
        yield f"Read the examples of {listing(suspects)}, and audit on other cases to confirm them."
    if unchecked := list(dict.fromkeys(n for each in unsettled for n in each.unmeasured)):
        yield f"Read the notes of {listing(unchecked)}: they say why these cases allow no check."
    if report.partial:
        return
    if limit := sample_size.better_limit(unsettled, report):
        yield f"To settle more, run {command(report, report.command, limit=limit)}."
    elif any(map(sample_size.growth_needed, unsettled)):
        yield "To settle more, add cases with new questions, and run it again."


def to_test(own: Sequence[Assessment], report: ReportData) -> Iterator[str]:
    """For the uses of an audit that lack a probe which was not chosen."""
    chosen = report.options.get("probes", ())
    untested = (each for each in own if each.answer != "no" and not each.errored)
    # Few judges state a confidence.
    absent = (n for each in untested if each.use != "confidence" for n in each.not_run)
    if names := list(dict.fromkeys(name for name in absent if name not in chosen)):
        more = command(report, "audit", probes=",".join([*_given_probes(report), *names]))
        yield f"To test the other uses, run {more}."
    elif {each.answer for each in own} <= {"yes", "untested"} and report.gate == "pass":
        # With a limit no probe stops early, so every case can be compared.
        limit = max(run.cases_planned for run in report.sections)
        baseline = command(report, "audit", limit=limit, out="baseline")
        yield (
            f"To catch regressions in CI, run {baseline}. After a change, run it with "
            "`--out new`, and then `misjudge compare baseline new --gate`."
        )
        yield "To try the other probes, add `--probes all`."
