"""Reads a project's tolerances and accepted findings from misjudge.toml or pyproject.toml."""

import logging
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from misjudge.analysis.registry import ANALYSES
from misjudge.commands.options.values import check_known, read_numbers
from misjudge.core import InputError, did_you_mean
from misjudge.data.readers.decoding import read_text
from misjudge.probes import PROBES
from misjudge.probes.base import Probe
from misjudge.probes.edits.custom import METRICS as OWN_METRICS

log = logging.getLogger(__name__)

FORMAT = 1
KEYS = ("format", "tolerance", "accept")
_OWN_FILE, _PYPROJECT = "misjudge.toml", "pyproject.toml"


@dataclass(frozen=True)
class Settings:
    # Both by "probe.metric". A whole probe can be accepted too, and each has its reason.
    tolerances: Mapping[str, float]
    accepted: Mapping[str, str] = field(default_factory=dict)
    file: str | None = None

    def describe(self) -> dict[str, Any]:
        """For the report's options."""
        from_file = {"accepted": dict(self.accepted), "settings": self.file} if self.file else {}
        return {"tolerance": dict(self.tolerances), **from_file}


def read_settings(tolerance: Mapping[str, Any] | None, probes: Sequence[Probe]) -> Settings:
    """`tolerance` is the option, which wins over the file."""
    given = _read_tolerances(tolerance, probes)
    if (found := _find()) is None:
        return Settings(given)
    path, table = found
    try:
        from_file, accepted = _read(table, probes)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return Settings(from_file | given, accepted, path.name)


def _read_tolerances(given: Mapping[str, Any] | None, probes: Sequence[Probe]) -> dict[str, float]:
    gated = [
        f"{probe.name}.{name}"
        for probe in {**ANALYSES, **PROBES, **{probe.name: probe for probe in probes}}.values()
        for name, metric in probe.metrics.items()
        if metric.rule
    ]
    tolerances = read_numbers(given, gated, "tolerance")
    for name, value in tolerances.items():
        if not 0 <= value <= 1:
            raise InputError(f"The tolerance {name} must be from 0 to 1: five points are 0.05.")
    return tolerances


def _find() -> tuple[Path, Any] | None:
    """The nearest settings, from the current folder up to the root of its repository."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (path := folder / _OWN_FILE).is_file():
            return path, _parsed(path, read_text(path, []))
        path = folder / _PYPROJECT
        # Another project's broken file must not stop an audit.
        if path.is_file() and "misjudge" in (text := read_text(path, [])):
            tools = _parsed(path, text).get("tool")
            if isinstance(tools, dict) and "misjudge" in tools:
                return path, tools["misjudge"]
        if (folder / ".git").exists():
            break
    return None


def _parsed(path: Path, text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}. Fix it.") from None


def _read(table: Any, probes: Sequence[Probe]) -> tuple[dict[str, float], dict[str, str]]:
    if not isinstance(table, dict):
        raise InputError("misjudge's settings must be a table, with tolerance and accept in it.")
    if table.get("format", FORMAT) != FORMAT:
        raise InputError(f"its format is {table['format']}, which needs a newer misjudge.")
    check_known(table, KEYS, "setting")
    tolerances, accepted = (dict(_entries(table, key)) for key in ("tolerance", "accept"))
    for name, reason in accepted.items():
        if not isinstance(reason, str) or not reason.strip():
            raise InputError(f'say why {name} is accepted, as in "{name}" = "We never rank pairs."')
    known = [*PROBES, *(probe.name for probe in probes)]
    for name in list(tolerances):
        probe, _, metric = name.partition(".")
        # It may be for one of the user's own probes, which this run doesn't have.
        if metric in OWN_METRICS and probe not in known:
            hint = did_you_mean(probe, known)
            log.warning("The tolerance %s is ignored: this run has no such probe.%s", name, hint)
            del tolerances[name]
    return _read_tolerances(tolerances, probes), accepted


def _entries(table: Mapping[str, Any], key: str) -> Iterator[tuple[str, Any]]:
    """Without quotes, TOML reads probe.metric as a table inside a table."""
    if not isinstance(own := table.get(key, {}), dict):
        raise InputError(f"{key} must be a table, with a line for each PROBE.METRIC.")
    for name, value in own.items():
        inner = value.items() if isinstance(value, dict) else [("", value)]
        yield from ((f"{name}.{metric}" if metric else name, each) for metric, each in inner)
