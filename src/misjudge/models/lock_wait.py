"""Times the wait for a store that another program has locked, and says what is waited for."""

import logging
import time
from pathlib import Path

from misjudge.core import InputError

# SQLite's own wait can't be interrupted, so it is short and we try again.
SECONDS_A_TRY = 0.05
_SECONDS_TO_NOTICE, _SECONDS_TO_GIVE_UP = 2, 60

log = logging.getLogger(__name__)


def is_locked(error: Exception) -> bool:
    return "BUSY" in getattr(error, "sqlite_errorname", "")


class LockWait:
    def __init__(self, path: Path) -> None:
        self._path, self._has_noticed = path, False
        self._began = time.monotonic()

    def check(self) -> None:
        """Call it between tries. It raises InputError once the wait has been too long."""
        waited = time.monotonic() - self._began
        if waited >= _SECONDS_TO_NOTICE and not self._has_noticed:
            self._has_noticed = True
            message = "Another program has locked the call store %s. Waiting for up to %d s."
            log.warning(message, self._path, _SECONDS_TO_GIVE_UP)
        if waited >= _SECONDS_TO_GIVE_UP:
            raise InputError(
                f"The call store {self._path} is locked by another program, such as a database "
                "browser with unsaved changes. Close that and run the same command again, which "
                "keeps the replies so far. Or give another --store."
            )
