"""Resolves `--probes` to a list of probes."""

import os
from collections.abc import Sequence
from pathlib import Path

from misjudge.analysis.registry import ANALYSES
from misjudge.commands.options.values import as_list, listed
from misjudge.core import InputError, did_you_mean
from misjudge.models.function import load_module
from misjudge.probes import FAMILIES, PROBES
from misjudge.probes.base import Probe
from misjudge.probes.presentation import terse
from misjudge.probes.reliability import agreement

ProbeArgument = str | os.PathLike[str] | Probe
Probes = ProbeArgument | Sequence[ProbeArgument] | None

GROUPS = ("core", "all")


def choose_probes(given: Probes, *, has_edits: bool = False) -> list[Probe]:
    """Built-in probes in their usual order, then the user's own. With none named, the core set.

    A group takes in the probes whose edits a model writes only if the command `has_edits`.
    """
    names, own = [], list[Probe]()
    for each in _flattened(given) or ["core"]:
        if isinstance(each, Probe):
            own.append(each)
        elif each.startswith("python:") or each.endswith(".py") or ".py:" in each:
            own += _load(each.removeprefix("python:"))
        else:
            names.append(each.replace("_", "-"))
    known = [*GROUPS, *FAMILIES, *PROBES]
    if unknown := [name for name in names if name not in known]:
        raise InputError(
            f"'{unknown[0]}' is not a probe.{did_you_mean(unknown[0], known)} Name core, all, "
            f"a family ({', '.join(FAMILIES)}), a probe that `misjudge taxonomy` lists, "
            "or your own, as in python:probes.py."
        )
    built_in = [p for p in PROBES.values() if not _names_of(p, has_edits).isdisjoint(names)]
    return [*built_in, *_distinct(own)]


def _names_of(probe: Probe, has_edits: bool) -> set[str]:
    if probe.writer and not has_edits:
        return {probe.name}
    return {probe.name, probe.family, "all", "core" if probe.core or probe.writer else "all"}


def with_accuracy_checks(
    given: Probes, default: Sequence[str], *, has_edits: bool = False
) -> list[Probe]:
    """Add the probes that a changed judge must also pass: accuracy, and bare right answers."""
    named = [agreement.NAME, terse.PROBE.name, *(_flattened(given) or default)]
    return choose_probes(named, has_edits=has_edits)


def _flattened(given: Probes) -> list[str | Probe]:
    result: list[str | Probe] = []
    for each in as_list(given):
        if isinstance(each, str):
            result += listed(each)
        elif isinstance(each, Probe | os.PathLike):
            result.append(each if isinstance(each, Probe) else os.fspath(each))
        else:
            name = getattr(each, "__name__", repr(each))
            raise InputError(
                f"{name} is not a probe. Decorate a function with misjudge.edit_probe."
            )
    return result


def _load(target: str) -> list[Probe]:
    """`FILE_OR_MODULE` for all of its probes, or with `:NAME` for one."""
    where, _, name = target.rpartition(":")
    if not where or not name.replace("-", "_").isidentifier():
        where, name = target, ""
    defined = vars(load_module(where, Path(), target))
    probes = {key: value for key, value in defined.items() if isinstance(value, Probe)}
    chosen = [probe for key, probe in probes.items() if name in ("", key, probe.name)]
    if not chosen:
        raise InputError(
            f"{where} has no probe{f' {name!r}' if name else ''}.{did_you_mean(name, probes)} "
            "Decorate a function with @misjudge.edit_probe(expect=...)."
        )
    return chosen


def _distinct(own: Sequence[Probe]) -> list[Probe]:
    by_name: dict[str, Probe] = {}
    for probe in own:
        is_taken = probe.name in (*GROUPS, *FAMILIES, *PROBES, *ANALYSES)
        if is_taken or by_name.setdefault(probe.name, probe).info != probe.info:
            raise InputError(f"There is another probe named '{probe.name}'. Rename your function.")
    return list(by_name.values())
