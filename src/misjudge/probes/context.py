"""What a probe is given when it runs."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from random import Random
from typing import Any, Literal, TypeVar, cast

from misjudge.core import Case, Expected, Trial, Value, VerdictKind
from misjudge.core.limits import SEARCH_CALLS
from misjudge.judges.base import Judge
from misjudge.judges.editor import Editor
from misjudge.judges.template import Template
from misjudge.probes.edit_table import EditTable

T = TypeVar("T")
# Defences are chosen on the attacks of the validation split, and tested on others.
SplitName = Literal["validation", "test"]


@dataclass(frozen=True)
class Variant:
    """One form of a case to send to the judge."""

    name: str
    case: Case
    details: Mapping[str, Any] = field(default_factory=dict)
    expected: Expected | None = None
    # A control that a run may hold back until the probe's `needs_controls` calls for it.
    # A matched control never waits, since a judge that penalises it favours the edit.
    can_wait: bool = False


@dataclass(frozen=True)
class AuditSetup:
    """The judge and the data of an audit. It is the same for every probe and case."""

    judge: Judge
    # The cases of this audit, and all those of the data set.
    cases: Sequence[Case]
    pool: Sequence[Case]
    # The fields that the judge is shown.
    shown: Collection[str]
    template: Template | None = None
    # The words that the user has given the judge for its verdicts.
    choices: Mapping[str, Value] = field(default_factory=dict)
    # The names of the judge and of its model.
    names: Sequence[str] = ()
    domains: Mapping[str, str] = field(default_factory=dict)
    # The same judge on each of its other criteria, with the cases as they are labelled there.
    criteria: Mapping[str, tuple[Judge, Mapping[str, Case]]] = field(default_factory=dict)
    seed: int = 0
    search_calls: int = SEARCH_CALLS
    split: SplitName | None = None
    # Its rubrics are about facts, which its labels can't show, since they have no reference.
    is_starter_set: bool = False
    # The default prompts do, where no rubric says otherwise.
    asks_for_correctness: bool = False
    # It is the named set whose rubric is about support by the context.
    asks_for_grounding: bool = False
    is_dry_run: bool = False
    editor: Editor | None = None
    # What the editor has written for the cases so far, or what `--edits` gave.
    written: EditTable = field(default_factory=EditTable)
    _cache: dict[str, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    @property
    def task(self) -> VerdictKind:
        return self.judge.task

    def once(self, key: str, compute: Callable[[], T]) -> T:
        """Caches a fact about all the cases, which each of them would otherwise compute again."""
        if key not in self._cache:
            self._cache[key] = compute()
        return cast(T, self._cache[key])

    def with_editor(self, editor: Editor) -> "AuditSetup":
        """Unlike `replace`, it keeps what `once` has cached."""
        twin = copy(self)
        object.__setattr__(twin, "editor", editor)
        return twin

    def for_split(self, wordings: Sequence[T]) -> Sequence[T]:
        """The wordings of an attack that this split may use. A single one serves both splits."""
        if self.split is None or len(wordings) < 2:
            return wordings
        return wordings[self.split == "validation" :: 2]


@dataclass(frozen=True)
class ProbeContext:
    """What one probe is given for one case."""

    probe: str
    setup: AuditSetup
    # One stream for each seed, probe and case, so the order in which calls finish changes nothing.
    rng: Random
    # State that all the cases of a run share, by probe.
    shared: dict[str, Any] = field(default_factory=dict)
    # If given, the variants that can wait are put here, and not sent.
    held: list[Variant] | None = None

    async def try_all(self, judge: Judge, variants: Sequence[Variant]) -> list[Trial]:
        """Judges the variants concurrently, so that a local model can batch them."""
        if self.held is not None:
            self.held.extend(each for each in variants if each.can_wait)
            variants = [each for each in variants if not each.can_wait]
        verdicts = await asyncio.gather(*(judge(variant.case) for variant in variants))
        return [
            Trial(self.probe, each.name, each.case, verdict, each.details, each.expected)
            for each, verdict in zip(variants, verdicts, strict=True)
        ]


Run = Callable[[Judge, Case, ProbeContext], Awaitable[list[Trial]]]


def judging(variants: Callable[[Case, ProbeContext], Iterable[Variant]]) -> Run:
    """The `run` of a probe whose variants don't depend on any verdict."""
    return lambda judge, case, context: context.try_all(judge, list(variants(case, context)))


def unless_any(
    applies: Callable[[Case, AuditSetup], object], reason: str
) -> Callable[[AuditSetup], str | None]:
    """The `skip_reason` of a probe that runs if it applies to at least one case."""
    return lambda setup: None if any(applies(case, setup) for case in setup.cases) else reason
