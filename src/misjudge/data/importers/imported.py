"""What the importers return: a data set, the verdicts on it, and how its labels were sampled."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from misjudge.core import Case, Note, TaskSpec, Value, VerdictKind
from misjudge.core.arrays import Codes, Floats, Indices, Mask
from misjudge.core.cases import Item
from misjudge.core.categorical import Categorical, combined, first_rows
from misjudge.core.trial_table import RunKey, TrialTable
from misjudge.data import series
from misjudge.data.columns import Columns
from misjudge.data.importers.case_table import CaseTable
from misjudge.data.importers.cells import joined_votes
from misjudge.data.importers.fields import Fields
from misjudge.data.importers.orders import Orders, at
from misjudge.data.importers.trial_lines import BOTH_ORDERS as BOTH_ORDERS
from misjudge.data.importers.trial_lines import case_columns, judge_lines
from misjudge.data.tables import Table
from misjudge.stats.correction import Sample
from misjudge.stats.weighting import cell_weights

# A key in the details of a pair's trial: whether the orders agreed, if a format has merged them.
IS_CONSISTENT = "is_consistent"


@dataclass(frozen=True)
class Sampling:
    """What is known of how the labelled cases were chosen."""

    # From a column of sampling weights. A case that had no label there has 1.
    weights: Floats | None = None
    # If the labels come from a sheet: the cell that each case was drawn from.
    cells: Categorical[str] | None = None
    # If sheets drew whole behaviours: the columns that name one, and the cases labelled that way.
    any_of: Sequence[str] = ()
    drawn: Mask | None = None

    @property
    def has_weight_column(self) -> bool:
        return self.weights is not None

    @property
    def has_weights(self) -> bool:
        return bool(self.cells) or self.has_weight_column


@dataclass(frozen=True)
class Judged:
    """One judge's verdicts, with the indices of the cases that it was asked about, in order."""

    cases: Indices
    orders: Orders
    # If it comes from an audit: how many interim analyses that could make.
    looks: int


@dataclass(frozen=True, kw_only=True)
class Imported:
    """Recorded verdicts on one data set and criterion. Each array has an entry for each case."""

    name: str
    criterion: str | None
    task: VerdictKind
    case_table: CaseTable
    fields: Fields
    judged: Mapping[str, Judged]
    # The `case`, `rater` and `value` of each label, in the order of the cases.
    votes: pl.DataFrame
    # If the file is an audit's: its other trials, and the probes that ran on each judge.
    probe_trials: TrialTable
    probes: Mapping[str, Sequence[str]]
    sampling: Sampling
    notes: Sequence[Note]
    # The rows before they were merged into cases, and the name of their format.
    table: Table
    format: str
    # Whether some row lists a pair in the opposite order to an earlier one.
    has_reversed_rows: bool
    # The probabilities are the verdicts, and b is the system that is measured.
    is_against_baseline: bool

    def __len__(self) -> int:
        return len(self.case_ids)

    @property
    def judges(self) -> list[str]:
        return list(self.judged)

    @property
    def source(self) -> str:
        return self.table.source

    # The cases.

    @property
    def columns(self) -> Columns:
        return self.case_table.columns

    @property
    def case_ids(self) -> pl.Series:
        return self.case_table.ids

    @property
    def slices(self) -> dict[str, Categorical[str]]:
        return self.case_table.slices

    @property
    def crossed(self) -> Sequence[tuple[str, ...]]:
        return self.case_table.crossed

    @property
    def domains(self) -> Categorical[str] | None:
        return self.case_table.domains

    @property
    def has_two_systems(self) -> bool:
        return self.task.is_pair and self.columns.of_field.keys() >= {"model_a", "model_b"}

    def coded(self, name: str, option: str) -> Categorical[str]:
        """Each case's value in the column that the user has named with `option`."""
        return self.case_table.groups(self.columns.find(name, option))

    def lengths(self, side: str | None = None) -> Floats:
        """A response's length in characters, from its text or else from a column for it, or NaN."""
        return self.case_table.lengths(f"response_{side}" if side else "response")

    def cases(self, rows: Iterable[int]) -> list[Case]:
        """A Case for each of these indices. A million of them would take gigabytes."""
        table, chosen = self.case_table, series.as_indices(rows)
        columns = [each.gather(chosen) for each in (self._labels, *table.fields.values())]
        clusters = table.cluster_names.gather(table.clusters[chosen])
        cells = zip(*(each.to_list() for each in (clusters, *columns)), strict=True)
        voters = self.votes["case"].to_numpy()
        is_wanted = np.isin(voters, chosen)
        votes: dict[int, list[tuple[str, Value]]] = {}
        for row, rater, value in self.votes.filter(is_wanted).iter_rows():
            votes.setdefault(row, []).append((rater, value))
        cases = []
        for row, (cluster, label, *values) in zip(chosen.tolist(), cells, strict=True):
            fields, item = dict(zip(table.fields, values, strict=True)), None
            if table.items is not None:
                response, points, count = table.items.row(row)
                item = Item(response, int(points) if points.is_integer() else points, count)
            own = tuple(votes.get(row, ()))
            cases.append(Case(fields["id"], fields, label, cluster, votes=own, item=item))
        return cases

    # The labels.

    @property
    def has_yes_or_no_scores(self) -> bool:
        """Whether the verdicts are scores and the labels yes or no, which share no scale."""
        is_yes_or_no = len(self.votes) > 0 and self.votes["value"].dtype == pl.Boolean
        return self.task.is_numeric and is_yes_or_no

    @property
    def drawn_rows(self) -> Mask | None:
        """The cases that were labelled as part of a whole behaviour."""
        return self.sampling.drawn

    @cached_property
    def labels(self) -> np.ndarray:
        """Each case's label, or None."""
        return _objects(self._labels)

    @cached_property
    def _labels(self) -> pl.Series:
        """The mean of scores, or the one commonest vote."""
        cases, values = self.votes["case"].to_numpy(), self.votes["value"]
        if values.dtype == pl.Float64:
            return pl.Series(_means(values.to_numpy(), cases, len(self)), nan_to_null=True)
        alike = combined(cases, series.codes_of([values])[0])
        counts, first, most = np.bincount(alike), first_rows(alike), np.zeros(len(self), np.intp)
        np.maximum.at(most, cases[first], counts)
        winners, places = first[counts == most[cases[first]]], np.full(len(self), -1)
        places[cases[winners]] = winners
        places[np.bincount(cases[winners], minlength=len(self)) > 1] = -1
        return at(values, places)

    def with_votes(self, votes: pl.DataFrame, source: str) -> "Imported":
        added = votes.select(pl.col("case").cast(pl.Int64), "rater", "value")
        return replace(self, votes=joined_votes([self.votes, added], source))

    def with_sheet(
        self, cells: Categorical[str], any_of: Sequence[str], filled: Mask
    ) -> "Imported":
        """Records the design of a sheet. `filled` are the cases that it gave a label."""
        before = self.sampling
        # With several sheets, rows had the same chance only within the cells that all share.
        sampling = replace(
            before, cells=Categorical.zip(before.cells or cells, cells).map(" ".join).sorted()
        )
        if any_of:
            drawn = filled if before.drawn is None else filled | before.drawn
            sampling = replace(sampling, any_of=any_of, drawn=drawn)
        return replace(self, sampling=sampling)

    # The verdicts.

    def asked(self, judge: str) -> Mask:
        return np.bincount(self.judged[judge].cases, minlength=len(self)) > 0

    def numbers(self, judge: str, key: str) -> Floats:
        """The probability, score, confidence or strength of the judge's verdicts, or NaN."""
        return self._spread(judge, _floats(self.judged[judge].orders.column(key)), np.nan)

    def verdict_values(
        self, judge: str, order: Literal["first", "swapped", "both"] = "first"
    ) -> np.ndarray:
        """The judge's verdict on each case, or None."""
        orders = self.judged[judge].orders
        own = orders.column("value", is_swapped=order == "swapped")
        return self._spread(judge, _objects(orders.values() if order == "both" else own), None)

    def _spread(self, judge: str, values: np.ndarray, unasked: float | None) -> np.ndarray:
        if len(values) == len(self):
            return values
        result = np.full(len(self), unasked, values.dtype)
        result[self.judged[judge].cases] = values
        return result

    def sample(self, judge: str) -> Sample:
        """The shares of the verdicts and the labels of all cases, asked or not."""
        if judge not in self._samples:
            shares, games = self._verdict_shares(judge)
            clusters = self.case_table.clusters
            self._samples[judge] = Sample(
                shares, self._label_shares, self._weights, clusters, games
            )
        return self._samples[judge]

    @cached_property
    def _samples(self) -> dict[str, Sample]:
        return {}

    def _verdict_shares(self, judge: str) -> tuple[Floats, Floats | None]:
        """If verdicts have a strength: a's share of each case's games, and how many they are.

        As in Arena-Hard, each order then counts by itself.
        """
        orders = self.judged[judge].orders
        shares = _shares(orders.values(), self.task)
        if orders.column("strength").count():
            won, games = np.zeros((2, len(shares)))
            for is_swapped in (False, True):
                values, strengths = (
                    orders.column(k, is_swapped=is_swapped) for k in ("value", "strength")
                )
                own, count = _shares(values, self.task), np.nan_to_num(_floats(strengths))
                count = np.where(count == 0, 1, count) * ~np.isnan(own)
                won, games = won + np.nan_to_num(own) * count, games + count
            games[np.isnan(shares)] = 1
            shares = np.where(np.isnan(shares), np.nan, won / games)
            return self._spread(judge, shares, np.nan), self._spread(judge, games, 1)
        if self.is_against_baseline:
            probabilities = _floats(orders.column("probability"))
            shares = np.where(np.isnan(probabilities), shares, probabilities)
        return self._spread(judge, shares, np.nan), None

    @cached_property
    def _label_shares(self) -> Floats:
        """The raters' mean. For yes or no it is their majority, or a half if they are split.

        Leaving the split cases out would leave only the easy ones labelled.
        """
        shares = _shares(self.votes["value"], self.task)
        labels = _means(shares, self.votes["case"].to_numpy(), len(self))
        return (np.sign(labels - 0.5) + 1) / 2 if self.task.is_binary else labels

    @cached_property
    def _weights(self) -> Floats:
        if cells := self.sampling.cells:
            return cell_weights(cells.codes, ~np.isnan(self._label_shares))
        return np.ones(len(self)) if self.sampling.weights is None else self.sampling.weights

    def trials_of(self, judge: str) -> TrialTable:
        """The judge's lines of trials.jsonl: the unedited cases, and then the swapped pairs."""
        own, run = self.judged[judge], RunKey(judge, self.name, self.criterion)
        stated = {**TaskSpec.of(self.task).to_dict(), "looks": own.looks if own.looks > 1 else None}
        lines = judge_lines(self._of_cases, own.cases, own.orders, self.case_table.items, **stated)
        return lines.with_values(**run._asdict())

    @cached_property
    def _of_cases(self) -> pl.DataFrame:
        # Without its weight, a label that is read again would be taken for a random one.
        weights = np.where(np.isnan(self._label_shares), np.nan, self._weights)
        return case_columns(
            self.case_table,
            self.task,
            self.name,
            labels=self._labels,
            votes=self.votes,
            weights=weights if self.sampling.has_weights else None,
        )


def _floats(values: pl.Series) -> Floats:
    return values.cast(pl.Float64).to_numpy(writable=True)


def _objects(values: pl.Series) -> np.ndarray:
    """Equal values share one Python object."""
    if values.dtype == pl.Float64:
        return np.array(values.to_list(), object)
    codes, first = series.codes_of([values])
    return np.array(values.gather(first).to_list(), object)[codes]


def _shares(values: pl.Series, task: VerdictKind) -> Floats:
    if values.dtype == pl.Float64:
        return (_floats(values) - task.bounds[0]) / task.span
    if not (distinct := values.drop_nulls().unique().to_list()):
        return np.full(len(values), np.nan)
    shares = {value: float(task.share(value)) for value in distinct}
    return _floats(values.replace_strict(shares, default=None, return_dtype=pl.Float64))


def _means(values: Floats, cases: Codes, count: int) -> Floats:
    """NaN for a case with no value. Extra digits keep the raters' order from breaking a tie."""
    sums = np.zeros(count, np.longdouble)
    np.add.at(sums, cases, values.astype(np.longdouble))
    sizes = np.bincount(cases, minlength=count)
    return np.where(sizes > 0, sums.astype(float) / np.maximum(sizes, 1), np.nan)
