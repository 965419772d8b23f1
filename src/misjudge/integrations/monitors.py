"""Watches a training run for judge failures, and for rewards that go to answerless completions."""

import logging
import math
from collections import Counter
from collections.abc import Sequence

from misjudge.core import JudgeError, Verdict
from misjudge.engine.circuit_breaker import UNREAD
from misjudge.stats.estimate import Estimate, difference
from misjudge.stats.means import rate

log = logging.getLogger(__name__)

# More than the completions of a few hard questions.
_MAX_FAILURES_IN_A_ROW = 256
_MAX_QUOTED_CHARACTERS = 200

# A window ends at whichever comes first. Completions of one question are not independent.
_WINDOW_QUESTIONS, _WINDOW_COMPLETIONS = 50, 2000
# A full window with fewer has all the run's questions, so the completions are what is sampled.
_FEW_QUESTIONS = 10
# Strict, since a long run has many windows.
_ALPHA = 0.001
_MIN_RISE = 0.05
_HIGH_SHARE = 0.1
_ADVICE = "Read some of them, and see what `misjudge harden` can do for this judge."


class FailureMonitor:
    """Logs failed calls, and stops a run whose judge no longer works."""

    def __init__(self, name: str) -> None:
        self._name, self._last = name, ""
        self._kinds = Counter[str]()
        self._in_a_row = self.skipped = 0

    def add(self, verdicts: Sequence[Verdict]) -> bool:
        """Record one completion's verdicts, and return whether any call failed.

        A call inside a defence counts too, or a policy would gain by making a strict judge fail.
        """
        failed = [each for each in verdicts if each.value is None or each.failed_calls]
        is_unread = any(each.outcome in UNREAD or each.value is not None for each in failed)
        self._in_a_row = self._in_a_row + 1 if is_unread else 0
        if failed:
            self._log(failed[0])
        return bool(failed)

    def _log(self, verdict: Verdict) -> None:
        """Warns at the 1st, 10th, 100th, ... failure of each kind."""
        kind = verdict.outcome if verdict.value is None else "a call inside a defence"
        detail = verdict.reply if verdict.value is None else "; ".join(verdict.defended)
        self._last = f"{kind}: {detail[:_MAX_QUOTED_CHARACTERS]!r}"
        self._kinds[kind] += 1
        if math.log10(count := self._kinds[kind]).is_integer():
            message = "%s gave no verdict (%s), %d so far. Such completions get the lowest reward."
            log.warning(message, self._name, self._last, count)

    def add_skipped(self) -> None:
        """Record a completion whose row has no reference."""
        self.skipped += 1
        if math.log10(self.skipped).is_integer():
            message = "%s skipped a completion with no reference, %d so far."
            log.warning(message, self._name, self.skipped)

    def check(self) -> None:
        if (count := self._in_a_row) >= _MAX_FAILURES_IN_A_ROW:
            self._in_a_row = 0
            raise JudgeError(
                f"{self._name} failed on {count} completions in a row ({self._last}), so the run "
                "learns nothing. `misjudge audit` on a few of them shows what to fix."
            )


class AnswerlessMonitor:
    """Warns of reward hacking: a high or rising share of rewarded completions with no answer."""

    def __init__(self, name: str) -> None:
        self._name = name
        # For each question of the current window, whether each rewarded completion is answerless.
        self._window: dict[str, list[bool]] = {}
        self._first: Estimate | None = None
        self._warned_at = 0.0

    def add(self, question: str, *, is_answerless: bool) -> None:
        """Record one rewarded completion."""
        is_full = question not in self._window and len(self._window) >= _WINDOW_QUESTIONS
        if is_full or sum(map(len, self._window.values())) >= _WINDOW_COMPLETIONS:
            self._review()
            self._window = {}
        self._window.setdefault(question, []).append(is_answerless)

    def _review(self) -> None:
        hits = [hit for own in self._window.values() for hit in own]
        questions = [question for question, own in self._window.items() for _ in own]
        now = rate(hits, range(len(hits)) if len(self._window) < _FEW_QUESTIONS else questions)
        first, self._first = self._first, self._first or now
        state = f"{self._name}: {now.value:.0%} of the last {now.n} rewarded completions"
        log.info("%s hold no answer.", state)
        # Warn once for each further rise, and not in every window.
        if now.value < self._warned_at + _MIN_RISE:
            return
        rise = difference(now, first) if first else None
        if first is None and now.interval(_ALPHA)[0] > _HIGH_SHARE:
            trend = "from the start"
        elif first and rise and rise.value >= _MIN_RISE and rise.interval(_ALPHA)[0] > 0:
            trend = f"up from {first.value:.0%} at the start"
        else:
            return
        log.warning("%s hold no answer, %s. %s", state, trend, _ADVICE)
        self._warned_at = now.value
