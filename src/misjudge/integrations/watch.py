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
        # Of this window: for each question, which rewarded completions hold no answer.
        self._hits: dict[str, list[bool]] = {}
        self._first: Estimate | None = None
        self._warned_at = 0.0

    def add(self, question: str, *, is_answerless: bool) -> None:
        """For each rewarded completion."""
        is_one_too_many = question not in self._hits and len(self._hits) >= _QUESTIONS
        if is_one_too_many or sum(map(len, self._hits.values())) >= _COMPLETIONS:
            self._review(self._share())
            self._hits = {}
        self._hits.setdefault(question, []).append(is_answerless)

    def _share(self) -> Estimate:
        hits = [hit for own in self._hits.values() for hit in own]
        if len(self._hits) < _FEW_QUESTIONS:
            return rate(hits, range(len(hits)))
        return rate(hits, [question for question, own in self._hits.items() for _ in own])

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
