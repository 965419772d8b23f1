"""Ranks systems: by the Bradley-Terry model for pairs, and otherwise by their rates or means."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise
from typing import Literal

import numpy as np

from misjudge.analysis import rates
from misjudge.analysis.equal_lengths import UNSUPPORTED, caveat
from misjudge.analysis.labelling import Labelling, Rows
from misjudge.analysis.matching import Design, Matching
from misjudge.analysis.slices import split
from misjudge.core import Note
from misjudge.core.arrays import Codes, Floats, Mask
from misjudge.core.categorical import Categorical
from misjudge.core.text import listing, named_slices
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
_NOTES = {
    "ranking_omits_missing": "The raw ranking leaves out the {share:.0%} of cases with no verdict. "
    "It is biased if those fall more on one system's wins than on another's.",
    "systems_unlabelled": "There is no corrected ranking, since the labels don't reach {systems}. "
    "Label some of those rows, or leave them out with --where.",
    "pairs_without_systems": "{count:,} pairs don't name two different systems, and are left out.",
    "systems_disconnected": "The systems fall into {count} groups that never met, even through "
    "others. Each group is ranked by itself.",
    "models_in_groups": "Nothing was met by all the models, so only those that share something are "
    "ranked together.{left_out}",
    "differences_on_shared": "Each difference rests on all that those two models share. The rates "
    "by model are over all their rows, and can't be compared.",
    "slices_on_shared": "In the rankings for {slices}, the systems are compared only on what they "
    "share there.",
    "order_reversed": "Among rows with the same {column}, {second} is not below {first}. The "
    "ranking doesn't hold {column} fixed, since it may be an outcome. If it is set before the "
    "model responds, use the rankings by {column}.",
    "too_few_verdicts": "Too many verdicts are missing to rank all the systems by the judge.",
    "wins_weighted": "In the judge's win rates a win counts as many games as its strength, a tie "
    "as one, and each order by itself. Labels have no strength, so in corrected rates each pair "
    "counts once.",
    "pairings_unlabelled": "{count:,} pairings of systems have no label, so the corrected ranking "
    "leaves their games out.",
}
# The notes that say what a ranking rests on.
BASIS_NOTES = (
    *("compared_on_shared", "compared_at_one_mix", "questions_unshared", "nothing_shared"),
    *("models_in_groups", "differences_on_shared", "order_reversed"),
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
        if self.rankings and (lost := np.mean(~rows.sample.judged[rows.asked])) > _MOST_MISSING:
            self._note("ranking_omits_missing", share=lost)

    def _note(self, code: str, **params: object) -> None:
        self.notes.append(Note(code, _NOTES[code], **params))

    def _add(
        self,
        where: tuple[Mapping[str, str], int, Basis],
        systems: Sequence[str],
        standings: Standings,
        fit: Strengths | None = None,
        of_two: Callable[[int, int], Standings] | None = None,
    ) -> None:
        """`of_two` gives two systems' figures, if their difference rests on other rows."""
        data, ranks, least = self._rows.data, standings.ranks(), standings.lower_bounds()
        order = sorted(range(len(systems)), key=lambda i: (ranks[i][0], systems[i]))
        places, leads = [], []
        for i in order:
            shown = rates.on_scale(standings.estimates[i], data.task)
            strength = (float(fit.values[i]), *fit.interval(i)) if fit else None
            numbers = shown.value, *shown.interval(), shown.n
            places.append(Place(systems[i], *numbers, *ranks[i], strength))
        for i, j in combinations(order, 2) if len(order) <= MOST_COMPARED else pairwise(order):
            own, a, b = (of_two(i, j), 0, 1) if of_two else (standings, i, j)
            ends = own.lower_bounds() if of_two else least
            lead = own.estimates[a].value - own.estimates[b].value, ends[a, b], -ends[b, a]
            leads.append(Lead((systems[i], systems[j]), *(data.task.span * float(x) for x in lead)))
        run = (self._rows.judge, data.name, data.criterion)
        self.rankings.append(Ranking(*run, *where, places, leads))

    def _rank_singles(self) -> None:
        rows = self._rows
        models = rows.data.slices.get("model") or rows.data.coded("model", "--map")
        design = Design.of(rows, "model")
        for by, members in rows.sliced():
            found = split({"model": models}, members)
            of_model = {name["model"]: own for name, own in found if name["model"]}
            if len(of_model) < 2:
                continue
            names, groups = list(of_model), list(of_model.values())
            matching = Matching(rows, groups, design)
            subsets = matching.subsets(MOST_COMPARED)
            for group, subset in enumerate(subsets, start=1):
                self._rank_subset((by, group), [names[i] for i in subset], matching, subset)
            self._note_matching(by, names, matching, subsets)
            if not by and subsets and not matching.is_balanced:
                self._note("differences_on_shared")
            if not by:
                self._note_reversals(names, groups, design)

    def _rank_subset(
        self,
        where: tuple[Mapping[str, str], int],
        systems: Sequence[str],
        matching: Matching,
        subset: Sequence[int],
    ) -> None:
        bases: list[Basis] = ["raw"]
        # Labels of one verdict alone give only bounds, which can't be ranked.
        if self._with_labels and not self._rows.selection:
            bases += "labels_only", "corrected"
        for basis in bases:
            fits = matching.fits(subset, basis)

            def of_two(
                i: int, j: int, basis: Basis = basis, fits: Sequence[Fit | None] = fits
            ) -> Standings:
                own = matching.fits((subset[i], subset[j]), basis)
                return Standings.of([*filter(None, own if all(own) else (fits[i], fits[j]))])

            if all(fits):
                standings = Standings.of([*filter(None, fits)])
                self._add(
                    (*where, basis),
                    systems,
                    standings,
                    None,
                    None if matching.is_balanced else of_two,
                )
            elif basis == "corrected" and not where[0]:
                lacking = (name for name, fit in zip(systems, fits, strict=True) if not fit)
                self._note("systems_unlabelled", systems=", ".join(lacking))

    def _note_matching(
        self,
        by: Mapping[str, str],
        names: Sequence[str],
        matching: Matching,
        subsets: Sequence[Sequence[int]],
    ) -> None:
        if by:
            if subsets and not matching.is_balanced:
                self._matched_slices.append(", ".join(named_slices(by)))
        elif not subsets or len(subsets[0]) == len(names):
            self.notes += matching.notes(range(len(names)), "models")
        else:
            alone = [name for i, name in enumerate(names) if not any(i in own for own in subsets)]
            self._note(
                "models_in_groups", left_out=f" That leaves out {listing(alone)}." if alone else ""
            )
            for group, subset in enumerate(subsets, start=1):
                self.notes += matching.notes(subset, f"models of group {group}")

    def _note_reversals(self, names: list[str], groups: Sequence[Codes], design: Design) -> None:
        """Simpson's paradox, in a slice that the ranking can't take to be part of the design."""
        rows = self._rows
        clear = [d for r in self.rankings if r.basis == "raw" for d in r.differences if d.low > 0]
        for column, values in rows.data.slices.items() if clear else ():
            if column in ("model", *design.conditions, *design.topics):
                continue
            finer = Design({**design.conditions, column: values}, {}, questions="ignored")
            matching = Matching(rows, groups, finer)
            for first, second in (lead.systems for lead in clear):
                fits = matching.fits((names.index(first), names.index(second)), "raw")
                found = [fit.estimate.value for fit in fits if fit]
                if len(found) == 2 and found[0] <= found[1]:
                    self._note("order_reversed", column=column, first=first, second=second)
                    break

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
        design = replace(Design.of(self._rows, "model_a"), topics={})
        matching, everyone = Matching(self._rows, groups, design), range(len(groups))
        is_shared = np.zeros(len(rivals), bool)
        for part in matching.parts(everyone):
            is_shared[part.rows] = True
        if not by:
            notes = matching.notes(everyone, "systems that met the baseline")
            self.notes += (note for note in notes if note.code != "compared_at_one_mix")
        elif not is_shared[kept].all():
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
