"""Moves an earlier report out of `--out`, so that a run that fails doesn't seem to have made it."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any

from misjudge.render.folder import CI_FILES, report_files
from misjudge.results.files import PREVIOUS, made_by

# What `mine` and `sample` write is data for other commands, and no result to gate on.
_REPORTING = ("audit", "harden", "train", "analyze", "correct", "compare")


@contextmanager
def set_aside(command: str, given: Mapping[str, Any]) -> Iterator[None]:
    """`given` are the command's keywords, unchecked. It acts first: a kill gives no notice."""
    others = dict(given)
    out, is_saved = others.pop("out", None), not (given.get("dry_run") or given.get("export_only"))
    if not (command in _REPORTING and is_saved and isinstance(out, str | os.PathLike)):
        yield
        return
    folder = Path(out).expanduser().resolve()
    previous, read = folder / PREVIOUS, _paths(others)
    # A folder that can't be changed gets a clear error from the command itself.
    with suppress(OSError):
        if made_by(folder) == command:
            _move(folder, read, has_trials=command != "compare")
    is_kept = made_by(previous) == command
    try:
        yield
    except BaseException as error:
        if is_kept:
            error.add_note(f"The earlier report is now in {previous}.")
        raise
    if is_kept and not _is_read(previous, read):
        shutil.rmtree(previous, ignore_errors=True)


def _move(folder: Path, read: set[Path], *, has_trials: bool) -> None:
    # These aren't kept, since CI may look for them in every subfolder.
    for name in CI_FILES:
        (folder / name).unlink(missing_ok=True)
    names, previous = report_files(folder, has_trials=has_trials), folder / PREVIOUS
    if read & {folder, *(folder / name for name in names)} or _is_read(previous, read):
        return
    if made_by(previous):
        shutil.rmtree(previous)
    for name in names:
        (previous / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).replace(previous / name)


def _is_read(folder: Path, read: set[Path]) -> bool:
    return any(path.is_relative_to(folder) for path in read)


def _paths(given: Mapping[str, Any]) -> set[Path]:
    """Every keyword's value that could name a file, also as in FILE#path."""
    lists = (value if isinstance(value, list | tuple) else [value] for value in given.values())
    texts = {os.fspath(each) for each in chain(*lists) if isinstance(each, str | os.PathLike)}
    paths = set()
    for text in texts | {text.rpartition("#")[0] for text in texts if "#" in text}:
        with suppress(OSError, ValueError, RuntimeError):
            paths.add(Path(text).expanduser().resolve(strict=True))
    return paths
