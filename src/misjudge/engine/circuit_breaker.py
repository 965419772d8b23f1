"""Stops calling a judge that mostly gives no verdict, and says what to change."""

import math
from collections import Counter
from collections.abc import Mapping

from misjudge.core import JudgeError, Note, Trial, Verdict
from misjudge.engine.plan import AuditPlan

FEWEST_CASES, _MOST_CASES = 20, 100
# A refusal or a filter is a result in itself. These outcomes show a fault in the set-up.
UNREAD = ("unparsed", "truncated", "error")
_ADVICE = {
    "unparsed": "If they hold a verdict, say how to read it with a pattern, a json_path or choices "
    "in a judge file, as in\n  [verdict]\n  pattern = 'Decision: (\\w+)'\n"
    "Check --task and --scale too, and turn numbers into yes or no with --threshold verdict=X.",
    "truncated": "They were cut off. Raise the token limit under [params] in a judge file.",
    "too_long": "The cases don't fit the model's context. Raise it, then add --fresh.",
}
_IF_EMPTY = (
    "If the server had an outage, run the same command again. Add --fresh if that sends nothing."
)


def is_empty(verdict: Verdict) -> bool:
    return verdict.outcome == "unparsed" and not verdict.reply.strip()


class NoVerdictsError(JudgeError):
    """The judge answers, but seldom or never with a verdict."""

    def __init__(self, summary: Note, details: str) -> None:
        super().__init__(f"{summary} {details}")
        self.summary = summary


class CircuitBreaker:
    def __init__(self, plan: AuditPlan) -> None:
        self._plan = plan
        self._verdicts: list[Verdict] = []
        self._is_tripped = False
        self._errors_in_a_row = self._empty_in_a_row = 0
        self._has_answered = False

    def outage(self, verdict: Verdict) -> JudgeError | None:
        """Count an unedited case's verdict, and return an error after too many failures in a row.

        A function can call a service that is down, and has no retry logic to notice that.
        """
        self._errors_in_a_row = (self._errors_in_a_row + 1) * (verdict.outcome == "error")
        self._empty_in_a_row = (self._empty_in_a_row + 1) * is_empty(verdict)
        self._has_answered |= verdict.value is not None
        # With no verdict at all, `error` has more to say.
        if self._empty_in_a_row >= FEWEST_CASES and self._has_answered:
            return JudgeError(
                f"{self._plan.judge_name} was not measured: its reply was empty on "
                f"{FEWEST_CASES} cases in a row. {_IF_EMPTY}"
            )
        if self._errors_in_a_row < FEWEST_CASES:
            return None
        return JudgeError(
            f"{self._plan.judge_name} was not measured: it failed on {FEWEST_CASES} cases in a "
            f"row, last with {verdict.reply[:300]!r}. Fix that and run the same command again."
        )

    def is_tripped(self, originals: Mapping[str, Trial]) -> bool:
        """Whether too many verdicts are missing. It goes in case order, so timing can't decide."""
        cases = self._plan.dataset.cases
        while not self._is_tripped and len(self._verdicts) < min(len(cases), _MOST_CASES):
            if (trial := originals.get(cases[len(self._verdicts)].id)) is None:
                break
            self._verdicts.append(trial.verdict)
            seen = len(self._verdicts)
            unread = sum(verdict.outcome in UNREAD for verdict in self._verdicts)
            # Two standard errors above a half: 15 of 20, or 61 of 100.
            is_mostly = unread > seen / 2 + math.sqrt(seen)
            is_all = all(verdict.value is None for verdict in self._verdicts)
            self._is_tripped = FEWEST_CASES <= seen < len(cases) and (is_mostly or is_all)
        return self._is_tripped

    def error(self) -> NoVerdictsError:
        plan, absent = self._plan, [v for v in self._verdicts if v.value is None]
        counts = Counter(verdict.outcome for verdict in absent).most_common()
        replies = list(dict.fromkeys(repr(verdict.reply[:300]) for verdict in absent))[:3]
        advice = _ADVICE.get(counts[0][0], "Fix that and run the command again.")
        advice = _IF_EMPTY if all(map(is_empty, absent)) else advice
        tally = ", ".join(f"{count} {outcome}" for outcome, count in counts)
        summary = Note(
            "no_verdicts",
            "{judge} gave no verdict{on} on {absent} of {seen} cases of {dataset} ({tally}).",
            judge=plan.judge_name,
            on=f" for {plan.criterion}" if plan.criterion else "",
            absent=len(absent),
            seen=len(self._verdicts),
            dataset=plan.dataset.name,
            tally=tally,
        )
        is_error = counts[0][0] == "error"
        heading = "It was not measured. The errors:" if is_error else "Its replies:"
        return NoVerdictsError(summary, "\n  ".join([heading, *replies]) + f"\n{advice}")
