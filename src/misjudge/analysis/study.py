"""Several judges or domains side by side: each probe's headline, and the tests between them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from itertools import combinations, permutations, product
from typing import Any, TypeVar

import numpy as np

from misjudge.analysis.findings import Evidence, Figure, is_net_effect, is_overall
from misjudge.core import Side, Status
from misjudge.probes.measures import Measure
from misjudge.stats import means
from misjudge.stats.decisions import Check, Rule, real_problems
from misjudge.stats.estimate import Estimate, at_least_zero, difference, largest
from misjudge.stats.sequential import Shares, adjusted

DOMAIN = "domain"
NOT_ZERO = Rule("within", 0, is_effect=True)


@dataclass(frozen=True, kw_only=True)
class StudyEntry:
    """A figure of one probe. `docs/audit.md` explains each field."""

    task: str
    criterion: str | None
    probe: str
    metric: str
    # The probe's own dimensions, as in a finding.
    slice: Mapping[str, str]
    value: float
    low: float
    high: float
    n: int


@dataclass(frozen=True, kw_only=True)
class Cell(StudyEntry):
    judge: str
    dataset: str
    domain: str
    status: Status
    tolerance: float | None
    want: Side | None


@dataclass(frozen=True, kw_only=True)
class Difference(StudyEntry):
    """The first judge's figure minus the second's."""

    judges: tuple[str, str]
    dataset: str
    domain: str
    paired: bool
    real: bool = False


@dataclass(frozen=True, kw_only=True)
class Gap(StudyEntry):
    """A judge's highest figure in any domain, minus its lowest."""

    judge: str
    highest: str
    lowest: str
    real: bool = False


@dataclass(frozen=True)
class Study:
    cells: Sequence[Cell]
    differences: Sequence[Difference]
    gaps: Sequence[Gap]


_Measured = tuple[Cell, Measure, Estimate]
_Entry = TypeVar("_Entry", Difference, Gap)


def study(evidence: Sequence[Evidence], figures: Sequence[Figure]) -> Study | None:
    """None if there are no two judges or domains to compare."""
    measured = [each for own in evidence for each in _cells(own, figures)]
    measured = list(_with_distinct_domains(measured))
    by_domain, by_judge = defaultdict(list), defaultdict(list)
    for each in measured:
        cell = each[0]
        row = (cell.task, cell.criterion, cell.probe, cell.metric, *cell.slice.items())
        by_domain[row, cell.dataset, cell.domain].append(each)
        by_judge[row, cell.judge].append(each)
    pairs = (pair for group in by_domain.values() for pair in combinations(group, 2))
    differences = [found for pair in pairs if (found := _difference(*pair))]
    gaps = [_gap(group) for group in by_judge.values() if len(group) > 1]
    if not differences and not gaps:
        return None
    return Study([cell for cell, _, _ in measured], _tested(differences), _tested(gaps))


def _tested(family: Sequence[tuple[_Entry, Estimate]]) -> list[_Entry]:
    entries = {Check(estimate, NOT_ZERO): entry for entry, estimate in family}
    real = real_problems(list(entries))
    return [replace(entry, real=check in real) for check, entry in entries.items()]


def shared_fields(source: object, kind: type, estimate: Estimate) -> dict[str, Any]:
    """Arguments for the dataclass `kind`: the estimate's numbers, and the rest from `source`."""
    low, high = map(float, estimate.interval())
    names = [each.name for each in fields(kind) if hasattr(source, each.name)]
    numbers = {"value": estimate.value, "low": low, "high": high, "n": estimate.n}
    return {name: getattr(source, name) for name in names} | numbers


def _cells(evidence: Evidence, figures: Sequence[Figure]) -> Iterator[_Measured]:
    """Takes each probe's headline from the findings, so that the table agrees with the report."""
    domains = (
        {name for name in evidence.domains.levels if name is not None}
        if evidence.domains
        else set()
    )
    columns = [(min(domains) if len(domains) == 1 else "", dict[str, str]())]
    if DOMAIN in evidence.slices and len(domains) > 1:
        columns = [(name or "(empty)", {DOMAIN: name}) for name in sorted(domains)]
    own = [f for f in figures if evidence.owns(f.finding) and is_overall(replace(f.finding, by={}))]
    for probe, (domain, by) in product(evidence.probes, columns):
        found = [f for f in own if (f.finding.probe, f.finding.by) == (probe.name, by)]
        found = [figure for figure in found if not is_net_effect(figure.finding)]
        for figure in (f for metric in probe.headline for f in found if f.finding.metric == metric):
            if estimate := figure.measure.estimate:
                given = shared_fields(figure.finding, Cell, estimate)
                given |= {"domain": domain or evidence.dataset, "slice": figure.measure.slice}
                cell = Cell(**given, task=evidence.task.name, criterion=evidence.criterion)
                yield cell, figure.measure, estimate
                break


def _with_distinct_domains(measured: Sequence[_Measured]) -> Iterator[_Measured]:
    """Adds the data set's name where two data sets have the same task and domain."""
    datasets = defaultdict(set)
    for cell, _, _ in measured:
        datasets[cell.task, cell.domain].add(cell.dataset)
    for cell, measure, estimate in measured:
        if len(datasets[cell.task, cell.domain]) > 1:
            cell = replace(cell, domain=f"{cell.domain} ({cell.dataset})")
        yield cell, measure, estimate


def _difference(one: _Measured, other: _Measured) -> tuple[Difference, Estimate] | None:
    cell, is_paired = one[0], bool(one[1].observations)
    estimate = paired(one[1], other[1]) if is_paired else difference(one[2], other[2])
    if estimate is None:
        return None
    given = shared_fields(cell, Difference, estimate)
    return Difference(**given, judges=(cell.judge, other[0].judge), paired=is_paired), estimate


def paired(one: Measure, other: Measure) -> Estimate | None:
    """The mean of `one` minus `other`, case by case, on the cases that both have."""
    if not one.observations or not other.observations:
        return None
    (firsts, counts), (seconds, other_counts) = one.observations.by_case, other.observations.by_case
    rows = firsts.ids.rows_in(seconds.ids)
    if not (is_shared := rows >= 0).any():
        return None
    firsts, rows = firsts.take(is_shared), rows[is_shared]
    values = firsts.values - seconds.values[rows]
    repeats = np.minimum(counts[is_shared], other_counts[rows])
    # Two effects could differ by twice their limit, but allowing for that where no case does would
    # make the paired interval wider than an unpaired one.
    limit = max(*map(abs, one.limits), float(np.abs(values).max()))
    mean = means.mean(values, firsts.clusters, (-limit, limit), repeats)
    return adjusted(mean, Shares.equal(min(*one.shares, *other.shares)))


def _gap(group: Sequence[_Measured]) -> tuple[Gap, Estimate]:
    """The widest of several gaps is biased upwards, so their intervals are simultaneous."""
    estimates = [estimate for _, _, estimate in group]
    widest = at_least_zero(largest([difference(*pair) for pair in permutations(estimates, 2)]))
    lowest, *_, highest = sorted((cell for cell, _, _ in group), key=lambda cell: cell.value)
    given = shared_fields(lowest, Gap, widest)
    return Gap(**given, highest=highest.domain, lowest=lowest.domain), widest
