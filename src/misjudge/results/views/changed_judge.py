"""What `harden` and `train` share: each writes a changed judge to judge.toml."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from misjudge.analysis.changes import Change
from misjudge.core import Status
from misjudge.data.names import TEXT_FIELDS
from misjudge.probes.reliability import agreement
from misjudge.results.answer import Step
from misjudge.results.describe import changes, conclusions, plots, rerun, steps
from misjudge.results.describe.changes import BeforeAfter
from misjudge.results.files import JUDGE_FILE
from misjudge.results.numbers import few
from misjudge.results.plots import Intervals
from misjudge.results.views.audit import LiveView

# The options whose values the judge file now holds.
_IN_JUDGE_FILE = ("prompt", "system", "template", "base_url", "api_key_env")


class ChangedJudgeView(LiveView, ABC):
    @property
    def failing(self) -> list[str]:
        """The probes that the changed judge fails."""
        return list(dict.fromkeys(problem.finding.probe for problem in self.problems))

    def effect(
        self, better: Sequence[Change], worse: Sequence[Change], doubts: Sequence[Change]
    ) -> tuple[Status, str]:
        """The status and headline of a judge that was changed."""
        text = changes.headline(better, worse, doubts, "No gain shown on held-out questions")
        if worse:
            return "fail", text
        if self.failing:
            return "inconclusive" if better else "fail", f"{text}. Faults remain"
        is_clear = better and not doubts and self.report.gate == "pass"
        return "pass" if is_clear else "inconclusive", text

    def what_is_left(self) -> str:
        if self.problems:
            others = self.failing[1:]
            more = f" It also fails {few(others)}." if others else ""
            return f"What is left: {self.problems[0].sentence}{more}"
        if any(each.errored or each.lost for each in self._uses):
            return conclusions.summary(self._uses, self.report)
        still_open = list(dict.fromkeys(f.probe for each in self._uses for f in each.open))
        doubt = f", but they don't rule one out in {few(still_open)}" if still_open else ""
        return f"The probes that ran find no fault on the held-out questions{doubt}."

    def plot_of(self, pair: BeforeAfter, doubts: Sequence[Change]) -> Intervals | None:
        """The figures that still fail come before the lesser changes."""
        failed = [(p.finding.probe, p.finding.metric, p.finding.slice) for p in self.problems]
        left = [c for each in failed for c in pair.overall if (c.probe, c.metric, c.slice) == each]
        ranked = pair.ranked([*pair.worse, *doubts], pair.better)
        return plots.main_changes(pair, [*ranked[:2], *pair.accuracies[:1], *left, *ranked])

    def steps_to_finish(self) -> Iterator[Step]:
        return steps.to_finish(self._uses, self.report, self.folder)

    @property
    @abstractmethod
    def has_judge_file(self) -> bool:
        """Whether judge.toml is in `folder`, or will be after the step `to_save`."""

    def steps_to_use(self, advice: str = "") -> Iterator[Step]:
        """A command and a Python snippet that run judge.toml. `advice` goes before them."""
        if not self.has_judge_file:
            text = f"To use it, name as the judge the `{JUDGE_FILE}` that was written to `--out`."
            yield Step(f"{advice} {text}".strip())
            return
        judge = self.folder / JUDGE_FILE
        text = f"Use the new `{JUDGE_FILE}` as the judge."
        audit = self.audit_step(f"{advice} {text}".strip(), judge)
        yield audit
        if snippet := self._reward_snippet(judge):
            is_unsafe = any(each.use == "rewards" and each.answer == "no" for each in self._uses)
            use = "Don't train against it yet" if is_unsafe else "TRL takes it as a reward"
            text = (
                f"In Python it scores a response from 0 to 1, or 0 if it gives no verdict. {use}."
            )
            yield Step(text, snippet)
        elif audit.code.startswith("misjudge "):
            call = self.audit_step(
                "In Python, `judge` takes the same file.",
                judge,
                probes=agreement.NAME,
                in_python=True,
            )
            yield replace(call, code=f"import misjudge\n{call.code}")

    def audit_step(self, text: str, judge: Path, **options: Any) -> Step:
        # The default folder may hold the audit of the original judge.
        options |= {**dict.fromkeys(_IN_JUDGE_FILE), "judge": judge, "out": self.folder / "audit"}
        return rerun.step(text, self.report, "audit", **options)

    def _reward_snippet(self, judge: Path) -> str:
        """Empty unless the judge scores one response, from plain texts under their usual names."""
        runs = self.report.sections
        kind, shown = runs[0].kind, dict.fromkeys(name for run in runs for name in run.shown)
        is_plain = (
            shown and shown.keys() <= {*TEXT_FIELDS} and "map" not in rerun.given(self.report)
        )
        if not is_plain or kind.is_best_of or kind.has_items or not kind.has_direction:
            return ""
        others = (name for name in shown if name not in ("question", kind.response_fields[0]))
        texts = {
            name: "A rival" if name in kind.response_fields else f"A {name}" for name in others
        }
        keywords = "".join(f', {name}=["{text}"]' for name, text in texts.items())
        return (
            "import misjudge\n"
            f"reward = misjudge.Reward({json.dumps(str(judge), ensure_ascii=False)})\n"
            f'print(reward(["A question"], ["A response"]{keywords}))'
        )
