"""What is particular to verl: its arguments, its scores, and a manager that hides errors."""

import logging
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from misjudge.core import InputError
from misjudge.integrations.service import JudgeService
from misjudge.integrations.trainer_data import COMPLETION, GROUND_TRUTH

log = logging.getLogger(__name__)

# The keywords of its batch manager.
LISTS = ("data_sources", "solution_strs", "ground_truths", "extra_infos")
# It needs a number, and the same keys on every row. All the completions of a skipped prompt get
# this one, so none of them has an advantage.
SKIPPED = {"score": 0.0, "failed": 1.0, "rewarded": 0.0, "answerless": 0.0}
# The module of its `rate_limited` manager, which turns any Exception into a reward of 0.
_HIDES_ERRORS = "verl.experimental.reward_loop.reward_manager.limited"


class RewardFailed(BaseException):
    """An error in a form that `except Exception` doesn't catch."""


@contextmanager
def errors_shown() -> Iterator[None]:
    """Keeps a run from going on unnoticed with nothing but zeros."""
    try:
        yield
    except Exception as error:
        log.error("The judge gives no reward: %s", error)
        callers = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(None))
        if _HIDES_ERRORS in callers:
            raise RewardFailed(str(error)) from error
        raise


def as_row(
    service: JudgeService, source: Any, completion: Any, truth: Any, extra: Mapping[str, Any] | None
) -> dict[str, Any]:
    if not isinstance(completion, str):
        raise InputError("compute_score needs the completion as text, in solution_str.")
    given = {"data_source": source, GROUND_TRUTH: truth}
    # Data with no reference often has an empty one.
    present = {k: v for k, v in given.items() if (v if isinstance(v, str) else v is not None)}
    row = {**(extra or {}), **present, COMPLETION: completion}
    if GROUND_TRUTH not in row:
        try:
            service.judges_for(tuple(row))
        except InputError:
            # The judge can't do without that column, so this row is one to skip.
            row[GROUND_TRUTH] = None
    return row
