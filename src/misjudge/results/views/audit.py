"""What `audit` shows: whether to trust the judge and its worst fault, or in a dry run the cost."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from misjudge.models.dry_run import ASSUMED_REPLY_TOKENS, CHARACTERS_PER_TOKEN
from misjudge.results.answer import Answer, Step
from misjudge.results.describe import edits, faults, rerun, runs, steps
from misjudge.results.describe.faults import Problem
from misjudge.results.numbers import dollars
from misjudge.results.report import ReportData, RunSummary
from misjudge.results.sections import Heading, Section, joined
from misjudge.results.uses import Assessment
from misjudge.results.views.base import View


class LiveView(View):
    """What the commands that call a judge share."""

    verb = "audited"

    def conclusions(self) -> Iterator[str]:
        yield from super().conclusions()
        yield from self._on_edits()

    def _on_edits(self) -> Iterator[str]:
        answers = {each.answer for each in self._uses}
        if "yes" in answers or ("unsettled" in answers and "no" not in answers):
            yield from edits.lower_bound(self.report)

    def caveats(self) -> Iterator[str]:
        yield from super().caveats()
        yield from edits.warnings(self.report)

    def run_sections(self, run: RunSummary) -> Iterable[Section]:
        if not (written := self.report.edits):
            return ()
        own = [c for c in written.counts if (c.dataset, c.criterion) == run.key[1:]]
        return [Heading("Written edits", 3), *edits.sections(written, own)] if own else ()

    def method_design(self) -> Iterator[str]:
        yield from super().method_design()
        yield from edits.method(self.report)

    def calls_text(self) -> str:
        calls, judges, cost = self.report.calls, _called(self.report), self.report.cost_usd
        text = f"{calls['sent']:,} calls sent, {calls['reused']:,} reused"
        ages = [age for judge in judges if (age := judge["oldest_reused_seconds"]) is not None]
        if ages:
            text += f" (the oldest from {_duration(max(ages))} ago)"
        if retries := sum(judge["retries"] for judge in judges):
            text += f", {retries:,} retries"
        text += f", about {dollars(cost)} at {_prices(self.report)}." if cost else "."
        for judge in judges:
            for name, value in judge["adapted"].items():
                text += f" {judge['name']} refused misjudge's default {name}, and was sent {value}."
        return joined(text, edits.editor_calls(self.report), by=" ")


def _called(report: ReportData) -> list[Mapping[str, Any]]:
    """The entries of the judges and of the editor."""
    editor = report.edits.editor if report.edits else None
    return [*report.judges, *filter(None, [editor])]


class AuditView(LiveView):
    title_prefix = "Audit of"

    def answer(self) -> Answer:
        if len({(run.judge, run.dataset) for run in self.report.sections}) != 1:
            return super().answer()
        return self.judge_answer(self._on_edits())

    def caveats(self) -> Iterator[str]:
        yield from super().caveats()
        own = self.report.sections
        named = ",".join(rerun.as_list(rerun.given(self.report).get("probes"))).split(",")
        absent = {*named} - {probe for run in own for probe in run.probes}
        reasons = {name: why for run in own for name, why in run.skipped.items() if name in absent}
        yield from runs.skipped_sentences(reasons)

    def steps_to_fix(self, worst: Problem) -> Iterator[Step]:
        yield from steps.to_fix(worst, super().steps_to_fix(worst), self.problems, self.report)
        if self.saved_in:
            yield from steps.to_review(self.problems, self.report, self.saved_in)

    def further_steps(self) -> Iterator[Step]:
        yield from super().further_steps()
        yield from steps.to_test(self._uses_to_test(), self.report, self.folder)
        if any(faults.is_disagreement(problem.finding) for problem in self.problems):
            yield Step(
                "Rates and rankings from its verdicts are off too. `sample` and `correct` fix them "
                "with a few labels, given the file of those verdicts."
            )

    def _uses_to_test(self) -> list[Assessment]:
        return self._uses


def _duration(seconds: float) -> str:
    for name, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {name}"
    return "moments"


class DryRunView(AuditView):
    counted = "this audit"
    count_note = "That is the most, apart from controls that tell a fault from an instruction."

    def conclusions(self) -> Iterator[str]:
        report, what = self.report, self.counted
        planned, reused = report.calls["planned"], report.calls["reused"]
        calls = f"would send {planned:,} calls and reuse {reused:,} from the store"
        sentences = [f"Dry run: {what} {calls}.", self.count_note, _cost(report)]
        sentences.append(edits.editor_calls(report))
        if (budget := report.options["max_calls"]) is not None and budget < planned:
            sentences.append(f"--max-calls would stop it after {budget:,}.")
        yield joined(*sentences, self._likely(), by=" ")

    def _likely(self) -> str:
        likely = [judge["likely"] for judge in _called(self.report) if "likely" in judge]
        calls = sum(each["calls"] for each in likely)
        if not likely or calls >= self.report.calls["planned"]:
            return ""
        costs = [each["cost_usd"] for each in likely]
        cost = f" (about {dollars(sum(costs))})" if None not in costs and sum(costs) else ""
        return (
            f"A sound judge would likely take {calls:,} calls{cost}, since settled probes stop "
            "early and controls are sent only if needed."
        )

    def run_sections(self, run: RunSummary) -> Iterable[Section]:
        return ()

    def answer(self) -> Answer:
        report, lines, notes = self.report, [*self.conclusions()], list[str]()
        for run in report.sections:
            plan = f"{run.cases:,} cases; {', '.join(run.probes) or 'no probe'}."
            lines.append(
                " ".join([f"{runs.title(run.key)}: {plan}", *runs.skipped_sentences(run.skipped)])
            )
            notes += run.notes
        step = steps.again("Send the calls.", report, self.folder, dry_run=None)
        return Answer("info", "Nothing was sent", lines, [*dict.fromkeys(notes)], steps=[step])

    def caveats(self) -> Iterator[str]:
        return iter(())

    def method(self) -> str:
        return "This was a dry run, and nothing was measured."


class HardenDryRunView(DryRunView):
    counted = "the audits of the judge as it is"
    count_note = "Trying and testing defences comes on top, and can be several times as much."


def _prices(report: ReportData) -> str:
    return "batch prices" if report.options.get("batch") else "list prices"


def _cost(report: ReportData) -> str:
    if (usd := report.cost_usd) is None:
        whose = "this judge" if None in (j["cost_usd"] for j in report.judges) else "the editor"
        return f"The cost is unknown, as no list price is known for {whose}."
    if not usd:
        return "That costs nothing."
    return (
        f"It costs about {dollars(usd)} at {_prices(report)}, counting {CHARACTERS_PER_TOKEN} "
        f"characters a token and up to {ASSUMED_REPLY_TOKENS} tokens a reply. A reasoning model "
        "costs more."
    )
