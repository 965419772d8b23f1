"""Ranks systems: by the Bradley-Terry model for pairs, and otherwise by their rates or means."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise
from typing import Literal

import numpy as np

from misjudge.analysis import rates
from misjudge.analysis.equal_lengths import UNSUPPORTED, caveat
from misjudge.analysis.labelling import Labelling, Rows
from misjudge.analysis.slices import split
from misjudge.analysis.standardise import HeldFixed, Standardised
from misjudge.core import Note
from misjudge.core.arrays import Codes, Floats, Mask
from misjudge.core.categorical import Categorical
from misjudge.core.text import listing, named_slices
from misjudge.data.names import KNOWN_NAMES
from misjudge.probes.measures import Measure
from misjudge.stats import bradley_terry
from misjudge.stats.bradley_terry import Games, Strengths
from misjudge.stats.correction import Fit
from misjudge.stats.standings import Standings

Basis = Literal["raw", "length_controlled", "labels_only", "corrected"]
# The strengths that are fitted at equal length, and what they may be taken for.
_AtEqualLength = tuple[Strengths, Note]
# With more systems, only neighbours in rank are compared.
MOST_COMPARED = 12
_MOST_MISSING = 0.05
_MOST_NAMED = 5
# An unused column with more values is not taken for an attack.
_MOST_VALUES = 30
_NOTES = {
    "ranking_omits_missing": "The raw ranking leaves out {count:,} cases that lack a "
    "verdict{where}. It is biased if those fall more on one system's wins than on another's.",
    "systems_unlabelled": "There is no corrected ranking, since the labels don't reach {systems}. "
    "Label some of those rows, or leave them out with --where.",
    "pairs_without_systems": "{count:,} pairs don't name two different systems, and are left out.",
    "systems_disconnected": "The systems fall into {count} groups that never met, even through "
    "others. Each group is ranked by itself.",
    "models_in_groups": "The models share too little for one ranking, so each group is ranked on "
    "what it shares.{left_out}",
    "rates_not_comparable": "The rates by model are over all their rows, and can't be compared.",
    "slices_on_shared": "In the rankings for {slices}, the systems are compared only on what they "
    "share there.",
    "order_reversed": "The ranking may be reversed: among rows with the same {column}, {second} is "
    "not below {first}. If {column} is set before the model responds, and is no outcome, give "
    "--map attack={column} to hold it fixed.",
    "pair_reversed": "The ranking may be reversed: on all that those two share, {second} is above "
    "{first}. To rank them alone, choose them with --where.",
    "too_few_verdicts": "Too many verdicts are missing to rank all the systems by the judge.",
    "wins_weighted": "In the judge's win rates a win counts as many games as its strength, a tie "
    "as one, and each order by itself. Labels have no strength, so in corrected rates each pair "
    "counts once.",
    "pairings_unlabelled": "{count:,} pairings of systems have no label, so the corrected ranking "
    "leaves their games out.",
}
_NOT_FOR_PAIRS = ("compared_at_one_mix", "corrected_with_missing")
# The notes that put a ranking in doubt, and so join the conclusion.
REVERSALS = ("order_reversed", "pair_reversed")
# The notes that say what a ranking rests on.
BASIS_NOTES = (
    *("compared_on_shared", "compared_at_one_mix", "questions_unshared", "nothing_shared"),
    *("models_in_groups", "rates_not_comparable", "corrected_with_missing", *REVERSALS),
)


@dataclass(frozen=True)
class Place:
    system: str
    value: float
    low: float
    high: float
    n: int
    rank: int
    best_rank: int
    worst_rank: int
    # In log-odds, with its interval. Only for pairs.
    strength: tuple[float, float, float] | None = None


@dataclass(frozen=True)
class Lead:
    """The first system's figure minus the second's."""

    systems: tuple[str, str]
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Ranking:
    """`docs/correct.md` explains each field."""

    judge: str
    dataset: str
    criterion: str | None
    by: Mapping[str, str]
    group: int
    basis: Basis
    places: Sequence[Place]
    differences: Sequence[Lead]


def _is_reversed(fits: Sequence[Fit | None], *, surely: bool) -> bool:
    """Whether the first of two is not above the second, or is `surely` below it."""
    if len(found := [fit for fit in fits if fit]) < 2:
        return False
    if surely:
        return bool(Standings.of(found).lower_bounds()[1, 0] > 0)
    return found[0].estimate.value <= found[1].estimate.value


class Ranker:
    """Collects one judge's rankings, their head-to-head figures, and notes on them."""

    def __init__(self, rows: Labelling, *, with_labels: bool) -> None:
        self._rows, self._with_labels = rows, with_labels
        self.rankings: list[Ranking] = []
        self.measures: list[rates.SlicedMeasure] = []
        self.notes: list[Note] = []
        self._matched_slices: list[str] = []
        data = rows.data
        if rows.sample.games is not None:
            self._note("wins_weighted")
        if data.has_two_systems:
            self._rank_pairs()
        elif (
            "model" in data.columns.of_field and data.task.has_direction and not data.task.compares
        ):
            self._rank_singles()
        if names := self._matched_slices:
            more = [f"{len(names) - _MOST_NAMED} more"] * (len(names) > _MOST_NAMED)
            self._note("slices_on_shared", slices="; ".join(names[:_MOST_NAMED] + more))
        is_lost = ~rows.sample.judged[rows.asked]
        if self.rankings and is_lost.mean() > _MOST_MISSING:
            where = " in one order or both" * data.task.is_pair
            self._note("ranking_omits_missing", count=int(is_lost.sum()), where=where)

    def _note(self, code: str, **params: object) -> None:
        self.notes.append(Note(code, _NOTES[code], **params))

    def _add(
        self,
        where: tuple[Mapping[str, str], int, Basis],
        systems: Sequence[str],
        standings: Standings,
        fit: Strengths | None = None,
    ) -> None:
        data, ranks, least = self._rows.data, standings.ranks(), standings.lower_bounds()
        order = sorted(range(len(systems)), key=lambda i: (ranks[i][0], systems[i]))
        places, leads = [], []
        for i in order:
            shown = rates.on_scale(standings.estimates[i], data.task)
            strength = (float(fit.values[i]), *fit.interval(i)) if fit else None
            numbers = shown.value, *shown.interval(), shown.n
            places.append(Place(systems[i], *numbers, *ranks[i], strength))
        for i, j in combinations(order, 2) if len(order) <= MOST_COMPARED else pairwise(order):
            gap = standings.estimates[i].value - standings.estimates[j].value
            lead = gap, least[i, j], -least[j, i]
            leads.append(Lead((systems[i], systems[j]), *(data.task.span * float(x) for x in lead)))
        run = (self._rows.judge, data.name, data.criterion)
        self.rankings.append(Ranking(*run, *where, places, leads))

    def _rank_singles(self) -> None:
        rows = self._rows
        models = rows.data.slices.get("model") or rows.data.coded("model", "--map")
        fixed = HeldFixed.of(rows, "model")
        for by, members in rows.sliced():
            found = split({"model": models}, members)
            of_model = {name["model"]: own for name, own in found if name["model"]}
            if len(of_model) < 2:
                continue
            names, groups = list(of_model), list(of_model.values())
            shared = Standardised(rows, groups, fixed)
            subsets = shared.with_labels.subsets(MOST_COMPARED)
            for group, subset in enumerate(subsets, start=1):
                self._rank_subset((by, group), [names[i] for i in subset], shared, subset)
            self._note_shared(by, names, shared, subsets)
            if not by and subsets and not shared.is_balanced:
                self._note("rates_not_comparable")
            if not by:
                self._note_reversals(of_model, fixed, is_even=shared.is_even)

    def _rank_subset(
        self,
        where: tuple[Mapping[str, str], int],
        systems: Sequence[str],
        shared: Standardised,
        subset: Sequence[int],
    ) -> None:
        bases: list[Basis] = ["raw"]
        # Labels of one verdict alone give only bounds, which can't be ranked.
        if self._with_labels and not self._rows.selection:
            bases += "labels_only", "corrected"
        for basis in bases:
            fits = shared.fits(subset, basis)
            if fits and all(fits):
                self._add((*where, basis), systems, Standings.of([*filter(None, fits)]))
            elif basis == "raw" and not where[0]:
                self._note("too_few_verdicts")
            elif fits and basis == "corrected" and not where[0]:
                lacking = (name for name, fit in zip(systems, fits, strict=True) if not fit)
                self._note("systems_unlabelled", systems=", ".join(lacking))

    def _note_shared(
        self,
        by: Mapping[str, str],
        names: Sequence[str],
        shared: Standardised,
        subsets: Sequence[Sequence[int]],
    ) -> None:
        if not all(map(shared.parts, subsets)):
            shared = shared.with_labels
        if by:
            if subsets and not shared.is_balanced:
                self._matched_slices.append(", ".join(named_slices(by)))
        elif not subsets or list(map(len, subsets)) == [len(names)]:
            self.notes += shared.notes(range(len(names)), "models")
        else:
            alone = [name for i, name in enumerate(names) if not any(i in own for own in subsets)]
            self._note(
                "models_in_groups", left_out=f" That leaves out {listing(alone)}." if alone else ""
            )
            for group, subset in enumerate(subsets, start=1):
                self.notes += shared.notes(subset, f"models of group {group}")

    def _note_reversals(
        self, of_model: Mapping[str, Codes], fixed: HeldFixed, *, is_even: bool
    ) -> None:
        """Simpson's paradox: a clear lead that turns around in a closer comparison."""
        rows, names = self._rows, list(of_model)
        raw = (d for r in self.rankings if r.basis == "raw" for d in r.differences)
        clear = [lead.systems for lead in raw if lead.low > 0]
        for column, values in self._other_columns(fixed) if clear else ():
            finer = HeldFixed({**fixed.conditions, column: values}, {}, with_questions=False)
            shared = Standardised(rows, list(of_model.values()), finer)
            for first, second in clear:
                fits = shared.fits((names.index(first), names.index(second)), "raw")
                # An unused column is often an outcome, which shrinks a true lead to nothing.
                if _is_reversed(fits, surely=column not in rows.data.slices):
                    self._note("order_reversed", column=column, first=first, second=second)
                    break
        for first, second in clear if len(names) > 2 and not is_even else ():
            shared = Standardised(rows, [of_model[first], of_model[second]], fixed)
            if _is_reversed(shared.fits((0, 1), "raw"), surely=True):
                self._note("pair_reversed", first=first, second=second)
                break

    def _other_columns(self, fixed: HeldFixed) -> Iterator[tuple[str, Categorical[str]]]:
        """The slices, and the unused columns with few values, that are not held fixed."""
        data = self._rows.data
        held = ("model", *fixed.conditions, *fixed.topics)
        seen = {data.columns.find(name, "--by") for name in held} | {data.fields.cluster}
        for name in (*data.slices, *(n for n in data.columns.of_field if n not in KNOWN_NAMES)):
            if (column := data.columns.find(name, "--by")) in seen:
                continue
            seen.add(column)
            if name in data.slices:
                yield name, data.slices[name]
            elif 1 < data.columns.table.texts(column).n_unique() <= _MOST_VALUES:
                yield name, data.coded(name, "--by")

    def _rank_pairs(self) -> None:
        rows, data = self._rows, self._rows.data
        names, (a, b) = rows.cases.sides.levels, rows.cases.sides.codes.reshape(2, -1)
        is_named = np.array(list(map(bool, names)))
        is_game = (a != b) & is_named[a] & is_named[b]
        if left_out := int((rows.asked & ~is_game).sum()):
            self._note("pairs_without_systems", count=left_out)
        lengths = data.lengths("a") - data.lengths("b")
        for by, members in rows.sliced():
            members = members[is_game[members]]
            of_game = bradley_terry.groups(a[members], b[members], len(names))[a[members]]
            parts = [members[of_game == group] for group in np.flatnonzero(np.bincount(of_game))]
            if len(parts) > 1 and not by:
                self._note("systems_disconnected", count=len(parts))
            for group, kept in enumerate(parts, start=1):
                sides = Categorical(np.concatenate([a[kept], b[kept]]), names).sorted()
                own_a, own_b = sides.codes.reshape(2, -1)
                games = Games(own_a, own_b, len(sides.levels), rows.sample.where(kept))
                shared = self._on_shared_questions(by, sides.levels, games, kept)
                equal_lengths = None
                if shared.any():
                    ranked = games.where(shared), lengths[kept][shared]
                    equal_lengths = self._rank_group(by, group, sides.levels, *ranked)
                self._add_head_to_head(by, sides.levels, games, equal_lengths)

    def _on_shared_questions(
        self, by: Mapping[str, str], systems: Sequence[str], games: Games, kept: Codes
    ) -> Mask:
        """Systems that met only one baseline are ranked on the questions that all of them met."""
        played = np.bincount(np.concatenate([games.a, games.b]))
        if games.systems < 3 or played.max() < len(kept):
            return np.ones(len(kept), bool)
        rivals = np.zeros(len(self._rows.asked), np.intp)
        rivals[kept] = games.a + games.b - played.argmax()
        groups = [own for _, own in split({"": Categorical(rivals, systems)}, kept)]
        shared = Standardised(self._rows, groups, HeldFixed.of(self._rows, "model_a")).with_labels
        everyone = range(len(groups))
        is_shared = np.zeros(len(rivals), bool)
        for part in shared.parts(everyone):
            is_shared[part.rows] = True
        if not by:
            notes = shared.notes(everyone, "systems that met the baseline")
            self.notes += (note for note in notes if note.code not in _NOT_FOR_PAIRS)
        elif not is_shared[kept][games.sample.judged].all():
            self._matched_slices.append(", ".join(named_slices(by)))
        return is_shared[kept]

    def _rank_group(
        self,
        by: Mapping[str, str],
        group: int,
        systems: Sequence[str],
        games: Games,
        lengths: Floats,
    ) -> _AtEqualLength | None:
        """Returns the strengths at equal length."""
        raw, equal_lengths = bradley_terry.raw(games), bradley_terry.raw(games, lengths)
        fits: dict[Basis, Strengths | None] = {"raw": raw, "length_controlled": equal_lengths}
        if self._with_labels:
            fits["labels_only"] = bradley_terry.corrected(games, with_judge=False)
            fits["corrected"] = bradley_terry.corrected(games)
        for basis, fit in fits.items():
            if fit:
                self._add((by, group, basis), systems, fit.win_rates(), fit)
        noted = (equal_lengths, caveat(games, lengths)) if equal_lengths else None
        # A figure that is shown has its caveat beside it, and needs no note on the run.
        if not by and noted and noted[1].code == UNSUPPORTED:
            self.notes.append(noted[1])
        if not by and not raw:
            self._note("too_few_verdicts")
        if not by and self._with_labels:
            self._note_labels(systems, games, is_ranked=bool(fits["corrected"]))
        return noted

    def _add_head_to_head(
        self,
        by: Mapping[str, str],
        systems: Sequence[str],
        games: Games,
        equal_lengths: _AtEqualLength | None,
    ) -> None:
        met = np.flatnonzero(np.bincount(games.pairs))
        if len(met) <= max(MOST_COMPARED * (MOST_COMPARED - 1) // 2, games.systems):
            for own in (games.where(games.pairs == pair) for pair in met):
                found = self._head_to_head(systems, own, equal_lengths)
                self.measures += [(by, measure) for measure in found]

    def _note_labels(self, systems: Sequence[str], games: Games, *, is_ranked: bool) -> None:
        labelled = games.where(games.sample.labelled)
        if not is_ranked:
            parts = bradley_terry.groups(labelled.a, labelled.b, games.systems)
            largest = np.bincount(parts).argmax()
            lacking = (name for name, part in zip(systems, parts, strict=True) if part != largest)
            self._note("systems_unlabelled", systems=", ".join(lacking))
        elif count := len(np.setdiff1d(games.pairs, labelled.pairs)):
            self._note("pairings_unlabelled", count=count)

    def _head_to_head(
        self, systems: Sequence[str], games: Games, equal_lengths: _AtEqualLength | None
    ) -> list[Measure]:
        """The win rates in the games of one pairing."""
        system, opponent = int(games.a[0]), int(games.b[0])
        if self._rows.data.is_against_baseline:
            system, opponent = opponent, system
        # Shares of wins for a become shares of wins for the system.
        for_a = games.sample.verdicts, games.sample.labels
        verdicts, labels = (np.where(games.a == system, each, 1 - each) for each in for_a)
        sample, task = replace(games.sample, verdicts=verdicts, labels=labels), self._rows.data.task
        found = list(rates.estimates(Rows(sample, sample), task, with_labels=self._with_labels))
        if equal_lengths:
            fit, note = equal_lengths
            found.append(Measure("length_controlled_rate", fit.chance(system, opponent), note=note))
        names = {"system": systems[system], "opponent": systems[opponent]}
        return [replace(measure, slice=names) for measure in found]
