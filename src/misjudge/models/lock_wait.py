"""Waits for a store that another program has locked, and says what is waited for."""

import logging
import sqlite3
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from misjudge.core import InputError
from misjudge.core.event_loop import check_ctrl_c

T = TypeVar("T")

# SQLite's own wait can't be interrupted, so it is short and we try again.
SECONDS_A_TRY = 0.05
_SECONDS_TO_NOTICE, _SECONDS_TO_GIVE_UP = 2, 60

log = logging.getLogger(__name__)


def is_locked(error: Exception) -> bool:
    return "BUSY" in getattr(error, "sqlite_errorname", "")


class LockWait:
    def __init__(self, db: sqlite3.Connection, path: Path) -> None:
        self._db, self._path = db, path
        # Otherwise each call in flight would wait the whole time again.
        self._has_given_up = False

    def __call__(self, work: Callable[..., T], *arguments: Any) -> T:
        """Does the work once the lock is free. It blocks the event loop, so no new call is sent."""
        began, has_noticed = time.monotonic(), False
        while True:
            try:
                return work(*arguments)
            except sqlite3.OperationalError as error:
                if not is_locked(error):
                    raise
                self._db.rollback()
            check_ctrl_c()
            waited = time.monotonic() - began
            if self._has_given_up or waited >= _SECONDS_TO_GIVE_UP:
                self._has_given_up = True
                raise InputError(
                    f"The call store {self._path} is locked by another program, such as a database "
                    "browser with unsaved changes. Close that and run the same command again, "
                    "which reuses the stored replies. Or give another --store."
                )
            if waited >= _SECONDS_TO_NOTICE and not has_noticed:
                has_noticed = True
                message = "Another program has locked the call store %s. Waiting for up to %d s."
                log.warning(message, self._path, _SECONDS_TO_GIVE_UP)
            time.sleep(SECONDS_A_TRY)
