"""Watches a training run for rewards that go to completions with no answer."""

import logging

from misjudge.stats.estimate import Estimate, difference
from misjudge.stats.means import rate

log = logging.getLogger(__name__)

# A window ends at whichever comes first. Completions of one question are not independent.
_QUESTIONS, _COMPLETIONS = 50, 2000
# So few in a whole window are all that the run has, and its completions are what is sampled.
_FEW_QUESTIONS = 10
# Strict, since a long run has many windows.
_ALPHA = 0.001
_LEAST_RISE = 0.05
_HIGH = 0.1
_REMEDY = "Read some of them, and see what `misjudge harden` can do for this judge."


class Watch:
    def __init__(self, name: str) -> None:
        self._name = name
        self._hits: list[bool] = []
        self._questions: list[str] = []
        self._first: Estimate | None = None
        self._warned_at = 0.0

    def add(self, question: str, *, is_answerless: bool) -> None:
        """For each rewarded completion."""
        seen = set(self._questions)
        if len(self._hits) >= _COMPLETIONS or (question not in seen and len(seen) >= _QUESTIONS):
            is_few = len(seen) < _FEW_QUESTIONS
            self._review(rate(self._hits, range(len(self._hits)) if is_few else self._questions))
            self._hits, self._questions = [], []
        self._hits.append(is_answerless)
        self._questions.append(question)

    def _review(self, now: Estimate) -> None:
        first, self._first = self._first, self._first or now
        state = f"{self._name}: {now.value:.0%} of the last {now.n} rewarded completions"
        log.info("%s hold no answer.", state)
        # Once for each further rise, and not in every window.
        if now.value < self._warned_at + _LEAST_RISE:
            return
        if first is None and now.interval(_ALPHA)[0] > _HIGH:
            log.warning("%s hold no answer, from the start. %s", state, _REMEDY)
            self._warned_at = now.value
        elif first and _has_risen(now, first):
            rise = f"up from {first.value:.0%} at the start"
            log.warning("%s hold no answer, %s. %s", state, rise, _REMEDY)
            self._warned_at = now.value


def _has_risen(now: Estimate, first: Estimate) -> bool:
    rise = difference(now, first)
    return rise.value >= _LEAST_RISE and rise.interval(_ALPHA)[0] > 0
