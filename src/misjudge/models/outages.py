"""Tells the empty replies of an outage, which are asked again, from those that a judge meant.

A judge's own are scattered among its answers, and asking until it answers would flatter it. An
outage is a streak of them, in the order of arrival, over many questions. The rule reads only the
stored calls, so it holds for any store.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from misjudge.models.base import Reply

# By chance, a judge that is silent on 30% of 1,000 questions has such a streak once in 240 audits.
QUESTIONS = 10

# A request can hold NaN, which SQLite's JSON refuses.
_QUESTION = "CASE WHEN json_valid(request) THEN json_extract(request, '$.sample[0]') END"
_ANSWERS = "SELECT id FROM calls WHERE model = ? AND NOT is_empty(reply)"
_ANSWER_BEFORE = f"{_ANSWERS} AND id < ? ORDER BY id DESC LIMIT 1"
_ANSWER_AFTER = f"{_ANSWERS} AND id > ? ORDER BY id LIMIT 1"
_COUNT = f"""SELECT count(DISTINCT {_QUESTION}), max(id) FROM calls
WHERE model = ? AND id > ? AND id < ?"""
_EARLIER = "SELECT is_empty(reply) FROM calls WHERE key = ? AND id < ? ORDER BY id DESC LIMIT 1"
_NO_END = 2**63 - 1


def is_empty(reply: Reply) -> bool:
    is_blank = not reply.text.strip()
    return is_blank and reply.outcome == "ok" and not reply.tokens and reply.data in (None, "")


class _Streak(NamedTuple):
    # The row of the model's last answer before it, or 0, and its own last row.
    after: int
    last: int
    is_outage: bool


class Outages:
    def __init__(self, first_row: Callable[..., Any], last_id: int) -> None:
        """`first_row` runs a query that may call `is_empty`. `last_id` ended the earlier runs."""
        self._first_row, self._last_id = first_row, last_id
        self._streaks: dict[str, list[_Streak]] = {}

    def is_outage(self, row_id: int) -> bool:
        """Whether an outage explains this call's empty reply."""
        key, model = self._first_row("SELECT key, model FROM calls WHERE id = ?", row_id)
        known = self._streaks.setdefault(model, [])
        if not (streak := next((s for s in reversed(known) if s.after < row_id <= s.last), None)):
            known.append(streak := self._streak(row_id, model))
        # A request that is empty a second time is the judge's own, once the model has answered any.
        is_own = streak.after and self._first_row(_EARLIER, key, row_id) == (1,)
        return streak.is_outage and not is_own

    def _streak(self, row_id: int, model: str) -> _Streak:
        [after] = self._first_row(_ANSWER_BEFORE, model, row_id) or [0]
        [before] = self._first_row(_ANSWER_AFTER, model, row_id) or [_NO_END]
        questions, last = self._first_row(_COUNT, model, after, before)
        # On few cases, an outage is all that the model had given when this run began.
        never_answered = not after and (before == _NO_END or row_id <= self._last_id < before)
        return _Streak(after, last, questions >= QUESTIONS or never_answered)
