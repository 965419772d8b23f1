"""A measured figure with its interval, status and examples."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

Status = Literal["pass", "fail", "inconclusive", "info"]
Gate = Literal["pass", "fail", "inconclusive"]
Side = Literal["at_most", "at_least", "within"]


@dataclass(frozen=True)
class Call:
    """The request and the reply behind the line of an example that has the same caption."""

    caption: str
    # Roles with their texts. The last is the reply.
    messages: tuple[tuple[str, str], ...]
    # The number of calls behind the verdict, which defences can raise.
    among: int = 1


@dataclass(frozen=True)
class Example:
    """Evidence for a finding: captioned texts, in reading order."""

    case: str
    lines: tuple[tuple[str, str], ...]
    calls: tuple[Call, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One figure about one judge, with its 95% interval."""

    judge: str
    dataset: str
    probe: str
    metric: str
    slice: Mapping[str, Any]
    by: Mapping[str, str]
    value: float | None
    low: float | None
    high: float | None
    n: int
    status: Status
    questions: int = 0
    tolerance: float | None = None
    want: Side | None = None
    status_from: str | None = None
    noise: float | None = None
    missing: int = 0
    skipped: int = 0
    best_case: float | None = None
    worst_case: float | None = None
    cases_needed: int | None = None
    bound: Literal["lower", "upper"] | None = None
    labels_saved: int | None = None
    note: str | None = None
    examples: tuple[Example, ...] = ()
