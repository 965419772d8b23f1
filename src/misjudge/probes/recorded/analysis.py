"""A probe that makes no calls."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from misjudge.probes import agreement
from misjudge.probes.base import CaseResult, Entry, Metric, Probe
from misjudge.probes.measures import Measure
from misjudge.records import Task


def analysis(
    name: str,
    asks: str,
    metrics: Mapping[str, Metric],
    summarise: Callable[[Sequence[CaseResult], Task], Iterable[Measure]] = lambda *_: (),
    *,
    definition: str,
    source: str = "",
    fault: str = "",
    advice: str = "",
) -> Probe:
    entry = Entry(
        name=name,
        family="recorded",
        asks=asks,
        fault=fault,
        definition=definition,
        example="",
        control="",
        source=source,
        advice=advice,
    )
    return Probe(entry, metrics, agreement.run, summarise, calls=0)
