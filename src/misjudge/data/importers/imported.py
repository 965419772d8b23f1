"""What the importers return: a data set, the verdicts on it, and how its labels were sampled."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from statistics import fmean, multimode

import numpy as np
import polars as pl

from misjudge.core import Case, Expected, Note, TaskSpec, Trial, Value, Verdict, VerdictKind
from misjudge.core.cases import by_row
from misjudge.core.kinds.checklist import weighted_total
from misjudge.core.trial_table import RunKey, TrialTable
from misjudge.core.trials import ORIGINAL, SWAPPED
from misjudge.data.coded import Coded
from misjudge.data.columns import Columns
from misjudge.data.dataset import Dataset, group_names
from misjudge.data.importers.fields import Fields
from misjudge.data.importers.log import Orders
from misjudge.data.labels import as_number, check_one_type
from misjudge.data.tables import Table
from misjudge.stats.correction import Mask, Sample
from misjudge.stats.means import Floats, cluster_codes
from misjudge.stats.weighting import cell_weights

# A rater's name and their label.
Vote = tuple[str, Value]
# Keys in the details of a pair's trial: the verdict of both orders together, and whether the
# orders agreed, where a format has merged them already.
BOTH_ORDERS, IS_CONSISTENT = "both_orders", "is_consistent"


@dataclass(frozen=True)
class Sampling:
    """What is known of how the labelled cases were chosen."""

    # From a column of sampling weights, by the case's id.
    weights: Mapping[str, float] = field(default_factory=dict)
    # If the labels come from a sheet: the cell that each case was drawn from.
    cells: Sequence[str] = ()
    # If sheets drew whole behaviours: the columns that name one, and the cases labelled that way.
    any_of: Sequence[str] = ()
    drawn: frozenset[str] = frozenset()

    @property
    def has_weight_column(self) -> bool:
        return bool(self.weights)

    @property
    def has_weights(self) -> bool:
        return bool(self.cells or self.weights)


@dataclass(frozen=True, kw_only=True)
class Imported:
    """Recorded verdicts on one data set and criterion. Each array has an entry for each case."""

    name: str
    criterion: str | None
    task: VerdictKind
    dataset: Dataset
    fields: Fields
    # By judge, and then by the id of each case that it was asked about.
    orders: Mapping[str, Mapping[str, Orders]]
    # If the file is an audit's: its other trials, and the probes that ran on each judge.
    probe_trials: TrialTable
    probes: Mapping[str, Sequence[str]]
    sampling: Sampling
    notes: Sequence[Note]
    # The rows before they were merged into cases, and the name of their format.
    table: Table
    format: str
    # The probabilities are the verdicts, and b is the system that is measured.
    is_against_baseline: bool

    @property
    def judges(self) -> list[str]:
        return list(self.orders)

    @property
    def source(self) -> str:
        return self.table.source

    @property
    def columns(self) -> Columns:
        return self.dataset.columns

    @cached_property
    def ids(self) -> list[str]:
        return [case.id for case in self.dataset.cases]

    @cached_property
    def cases_by_id(self) -> dict[str, Case]:
        return dict(zip(self.ids, self.dataset.cases, strict=True))

    @property
    def has_two_systems(self) -> bool:
        return self.task.is_pair and self.columns.of_field.keys() >= {"model_a", "model_b"}

    @property
    def has_yes_or_no_scores(self) -> bool:
        """Whether the verdicts are scores and the labels yes or no, which share no scale."""
        labels = (vote for case in self.dataset.cases for _, vote in case.votes)
        return self.task.is_numeric and isinstance(next(labels, None), bool)

    def column(self, name: str, option: str) -> list[str]:
        """Each case's value in the column that the user has named with `option`."""
        return group_names(self.columns, self.columns.find(name, option))

    @cached_property
    def slice_arrays(self) -> dict[str, np.ndarray]:
        return {name: np.array([*own.values()]) for name, own in self.dataset.slices.items()}

    @property
    def drawn_rows(self) -> Mask | None:
        """The cases that were labelled as part of a whole behaviour."""
        drawn = self.sampling.drawn
        return np.array([each in drawn for each in self.ids]) if self.sampling.any_of else None

    @cached_property
    def trials(self) -> TrialTable:
        return TrialTable.concat(map(self.trials_of, self.judges))

    def trials_of(self, judge: str) -> TrialTable:
        """The judge's lines of trials.jsonl: the unedited cases, and then the swapped pairs."""
        own, run = self.orders[judge], RunKey(judge, self.name, self.criterion)
        looks = int(max(each.cell.line.get("looks") or 1 for each in own.values()))
        originals, swaps = [], []
        for case_id, each in own.items():
            case, details = self.cases_by_id[case_id], each.cell.details or {}
            right = Expected.from_label(case, self.task)
            if each.swapped:
                details = {BOTH_ORDERS: each.value, **details}
                other = replace(case, swapped=True)
                swaps.append(Trial(*SWAPPED, other, each.swapped, {"shown_first": "b"}, right))
            originals.append(Trial(*ORIGINAL, case, each.verdict, details, right))
        cases = [trial.case for trial in originals]
        totals = {
            row[0].row_id: weighted_total((case, own[case.id].verdict.value) for case in row)
            for row in (by_row(cases) if self.task.has_items else ())
        }
        unedited = TrialTable.from_trials(
            run,
            originals,
            domain=(self.dataset.domains.get(case.id) or self.name for case in cases),
            votes=(case.votes if len(case.votes) > 1 else None for case in cases),
            fields=(case.fields for case in cases),
            item=(case.item and asdict(case.item) for case in cases),
            total=(totals.get(case.row_id) for case in cases),
            weight=(self.label_weights.get(case.id) for case in cases),
        ).with_values(**TaskSpec.of(self.task).to_dict(), looks=looks if looks > 1 else None)
        return TrialTable.concat([unedited, TrialTable.from_trials(run, swaps)])

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def case_ids(self) -> pl.Series:
        return pl.Series(self.ids)

    def cases(self, rows: Sequence[int]) -> list[Case]:
        return [self.dataset.cases[row] for row in rows]

    def coded(self, name: str, option: str) -> Coded:
        return Coded.of(self.column(name, option))

    @cached_property
    def slices(self) -> dict[str, Coded]:
        return {name: Coded.of([*own.values()]) for name, own in self.dataset.slices.items()}

    @property
    def crossed(self) -> Sequence[tuple[str, ...]]:
        return self.dataset.crossed

    @cached_property
    def domains(self) -> Coded | None:
        return Coded.of([*self.dataset.domains.values()]) if self.dataset.domains else None

    def lengths(self, side: str | None = None) -> Floats:
        name = f"response_{side}" if side else "response"

        def length(case: Case) -> float | None:
            if case.fields.get(name):
                return len(case.answer(name).rstrip())
            counts = (as_number(case.fields.get(f"{name}_{unit}")) for unit in ("chars", "length"))
            return next((count for count in counts if count is not None), None)

        return np.array(list(map(length, self.dataset.cases)), float)

    @cached_property
    def votes(self) -> pl.DataFrame:
        rows = [(row, *vote) for row, case in enumerate(self.dataset.cases) for vote in case.votes]
        schema = {"case": pl.Int64, "rater": pl.String, "value": None if rows else pl.Boolean}
        return pl.DataFrame(rows, schema, orient="row")

    @cached_property
    def labels(self) -> np.ndarray:
        return np.array([case.label for case in self.dataset.cases], object)

    def with_votes(self, votes: pl.DataFrame, source: str) -> "Imported":
        added: dict[str, list[Vote]] = {}
        for row, rater, value in votes.select("case", "rater", "value").iter_rows():
            added.setdefault(self.ids[row], []).append((rater, value))
        cases = with_votes(self.dataset.cases, added, source)
        return replace(self, dataset=replace(self.dataset, cases=cases))

    def with_sheet(self, cells: Coded, any_of: Sequence[str], filled: Mask) -> "Imported":
        before, own = self.sampling, cells.tolist()
        shared = list(map(" ".join, zip(before.cells or own, own, strict=True)))
        sampling = replace(before, cells=shared)
        if any_of:
            drawn = before.drawn | {self.ids[row] for row in np.flatnonzero(filled)}
            sampling = replace(sampling, any_of=any_of, drawn=drawn)
        return replace(self, sampling=sampling)

    def numbers(self, judge: str, key: str) -> Floats:
        return np.array(self.values(judge, key), float)

    def verdict_values(self, judge: str, order: str = "first") -> np.ndarray:
        def value(each: Orders) -> Value | None:
            swapped = each.swapped.value if each.swapped else None
            return {"first": each.verdict.value, "swapped": swapped, "both": each.value}[order]

        return np.array(
            [each and value(each) for each in map(self.orders[judge].get, self.ids)], object
        )

    def verdicts(self, judge: str) -> dict[str, Verdict]:
        """The judge's verdict on each case that it was asked about, by the case's id."""
        return {case_id: each.verdict for case_id, each in self.orders[judge].items()}

    def asked(self, judge: str) -> Mask:
        return np.array([each in self.orders[judge] for each in self.ids])

    def values(self, judge: str, key: str) -> list[Value | None]:
        """One attribute of the judge's verdict on each case, or None where it was not asked."""
        found = map(self.orders[judge].get, self.ids)
        return [getattr(each.verdict, key) if each else None for each in found]

    def sample(self, judge: str) -> Sample:
        """The shares of the verdicts and the labels of all cases, asked or not."""
        return self._samples[judge]

    @cached_property
    def label_weights(self) -> dict[str, float]:
        """The weight of each labelled case, if a sheet or a column gives weights."""
        sample = self.sample(self.judges[0])
        labelled = np.flatnonzero(sample.labelled) if self.sampling.has_weights else ()
        return {self.ids[row]: float(sample.weights[row]) for row in labelled}

    @cached_property
    def _samples(self) -> dict[str, Sample]:
        labels = self._label_shares()
        clusters = cluster_codes([case.cluster for case in self.dataset.cases])
        weights = np.array([self.sampling.weights.get(each, 1.0) for each in self.ids])
        if self.sampling.cells:
            weights = cell_weights(cluster_codes(self.sampling.cells), ~np.isnan(labels))
        samples = {}
        for judge in self.judges:
            shares, games = self._weighted_shares(judge) or (self._verdict_shares(judge), None)
            samples[judge] = Sample(shares, labels, weights, clusters, games)
        return samples

    def _weighted_shares(self, judge: str) -> tuple[Floats, Floats] | None:
        """If verdicts have a strength: a's share of each case's games, and how many they are.

        As in Arena-Hard, each order counts by itself.
        """
        if all(each.verdict.strength is None for each in self.orders[judge].values()):
            return None
        shares, games = np.full(len(self.ids), np.nan), np.ones(len(self.ids))
        for row, each in enumerate(map(self.orders[judge].get, self.ids)):
            if each and each.value is not None:
                both = filter(None, (each.verdict, each.swapped))
                own = [(self.task.share(v.value), v.games) for v in both if v.value is not None]
                games[row] = sum(count for _, count in own)
                shares[row] = sum(share * count for share, count in own) / games[row]
        return shares, games

    def _verdict_shares(self, judge: str) -> Floats:
        values = [each.value if each else None for each in map(self.orders[judge].get, self.ids)]
        shares = np.array([np.nan if v is None else self.task.share(v) for v in values], float)
        if not self.is_against_baseline:
            return shares
        probabilities = np.array(self.values(judge, "probability"), float)
        return np.where(np.isnan(probabilities), shares, probabilities)

    def _label_shares(self) -> Floats:
        """The raters' mean. For yes or no it is their majority, or a half if they are split.

        Leaving the split cases out would leave only the easy ones labelled.
        """
        votes = ([self.task.share(vote) for _, vote in case.votes] for case in self.dataset.cases)
        labels = np.array([fmean(own) if own else np.nan for own in votes])
        return (np.sign(labels - 0.5) + 1) / 2 if self.task.is_binary else labels


def with_votes(cases: Sequence[Case], added: Mapping[str, list[Vote]], source: str) -> list[Case]:
    """Adds votes by the case's id. The label is the mean of scores, or the one commonest vote."""

    def labelled(case: Case) -> Case:
        votes = (*case.votes, *added[case.id])
        values = [value for _, value in votes]
        if isinstance(values[0], float):
            return replace(case, label=fmean(map(float, values)), votes=votes)
        commonest = multimode(values)
        return replace(case, label=commonest[0] if len(commonest) == 1 else None, votes=votes)

    cases = [labelled(case) if added.get(case.id) else case for case in cases]
    check_one_type((vote for case in cases for _, vote in case.votes), source)
    return cases
