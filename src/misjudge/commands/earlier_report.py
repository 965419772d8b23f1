"""Keeps CI from publishing an earlier result as that of a run that failed."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from misjudge.render.folder import CI_FILES
from misjudge.results.files import made_by


def delete_ci_files(command: str, out: Any) -> None:
    """Call it first, since a kill gives no notice. `out` is the user's, not yet checked."""
    if not isinstance(out, str | os.PathLike):
        return
    # A folder that can't be changed gets a clear error from the command itself.
    with suppress(OSError):
        if made_by(folder := Path(out).expanduser()) == command:
            for name in CI_FILES:
                (folder / name).unlink(missing_ok=True)
