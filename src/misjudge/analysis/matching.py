"""Compares groups of rows, such as two models' responses, only on what they share.

A cell is one question under one condition, such as an attack. The cells that a group never met are
left out, and the rest are weighted to one mix for all groups: direct standardisation.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from misjudge.analysis.labelling import Labelling
from misjudge.analysis.slices import split
from misjudge.core import Note, Quoted
from misjudge.core.arrays import Codes, Floats, Mask
from misjudge.core.categorical import Categorical, combined, first_rows
from misjudge.core.text import listing, named_slices
from misjudge.data.dataset import MOST_SLICES
from misjudge.data.names import plain_name
from misjudge.stats import correction
from misjudge.stats.correction import Fit

# Only columns that are set before a model responds. To hold an outcome fixed, such as whether it
# refused, would remove the very difference that is measured.
_ATTACKS = ("attack", "attack_name", "attack_method", "attack_type")
_TOPICS = ("category", "semantic_category", "domain")
# If fewer rows have a question that two groups met, that is chance, as in a log of live traffic.
_FEWEST_PAIRED = 0.05
_MOST_NAMED = 5
_NOTES = {
    "compared_on_shared": "The {groups} didn't meet the same {cells}, so they are compared only on "
    "those that they share: {kept:,} of {total:,} rows. That leaves out {left_out}.",
    "compared_at_one_mix": "The {groups} met the {cells} in different proportions, so each is "
    "weighted to the same mix.",
    "questions_unshared": "On {count:,} rows the {groups} met different questions. The comparison "
    "assumes that those were assigned at random.",
    "nothing_shared": "The {groups} share no {cells}, so they are not compared. Run them on the "
    "same ones.",
}


def _is_determined(values: Floats | Codes, by: Codes) -> bool:
    """Whether all the rows with one code have the same value."""
    return bool((values == values[first_rows(by)[by]]).all())


@dataclass(frozen=True)
class Design:
    """The columns that are held fixed. Topics stand in for questions where those aren't shared."""

    conditions: Mapping[str, Categorical[str]]
    topics: Mapping[str, Categorical[str]]
    # Groups with no question in common aren't compared if questions are required.
    questions: Literal["required", "if shared", "ignored"]

    @staticmethod
    def of(rows: Labelling, compared: str) -> "Design":
        data = rows.data

        def named(names: Sequence[str]) -> dict[str, Categorical[str]]:
            own = [n for name in names for n in data.columns.of_field if plain_name(n) == name]
            # One attack has one type, so two attacks are never compared within a type.
            if any(data.columns.find(compared, "--by") == data.columns.of_field[n] for n in own):
                return {}
            coded = {name: data.slices.get(name) or data.coded(name, "--by") for name in own}
            return {name: c for name, c in coded.items() if 1 < len(c.levels) <= MOST_SLICES}

        def is_outcome(column: Categorical[str]) -> bool:
            """Such as a guard's category of harm, from which its verdict follows."""
            samples = map(data.sample, rows.cases.rivals(rows.judge))
            known = ((each.verdicts[each.judged], column.codes[each.judged]) for each in samples)
            return any(len(v) and np.ptp(v) and _is_determined(v, codes) for v, codes in known)

        attacks = _ATTACKS if data.task.grades_quality else (*_ATTACKS, "method")
        topics = {name: own for name, own in named(_TOPICS).items() if not is_outcome(own)}
        conditions = named(attacks) | named(["model"])
        # With no attack to share, a fixed set of questions is all that groups can have in common.
        is_required = data.fields.cluster and not conditions
        return Design(conditions, topics, "required" if is_required else "if shared")


@dataclass(frozen=True, eq=False)
class Part:
    """The rows of one group that a comparison uses, and their weights unless those are equal."""

    rows: Codes
    mass: Floats | None = None


class Matching:
    """`groups` are the indices of each group's rows. A `subset` chooses some of the groups."""

    def __init__(self, rows: Labelling, groups: Sequence[Codes], design: Design) -> None:
        self._rows, self._design = rows, design
        self._whole, self._fits = list(map(Part, groups)), dict[tuple[int, str], Fit | None]()
        members, sizes = np.concatenate(groups), [len(own) for own in groups]
        owners = np.repeat(np.arange(len(groups)), sizes)
        strata = _codes(design.conditions, members)
        cells = combined(strata, rows.sample.clusters[members])
        shares = _shares(owners, cells)
        is_paired = np.full(len(members), design.questions == "required")
        if design.questions == "if shared":
            is_shared = np.bincount(cells, shares)[cells] > 1.5
            is_paired = (np.bincount(strata, is_shared) / np.bincount(strata) >= _FEWEST_PAIRED)[
                strata
            ]
        if not is_paired.all():
            topics = _codes(design.topics, members)
            cells = combined(strata, np.where(is_paired, cells, topics))
            shares = _shares(owners, cells)
        self._size, ends = cells.max() + 1, np.cumsum(sizes)[:-1]
        self._cells, self._shares, self._is_paired = (
            np.split(each, ends) for each in (cells, shares, is_paired)
        )

    @cached_property
    def is_balanced(self) -> bool:
        """Whether all the groups met the same cells in the same proportions."""
        return self._standardised(range(len(self._whole))) == self._whole

    def parts(self, subset: Sequence[int]) -> list[Part]:
        """Each group's rows in the cells that all of them met. Empty if there is no such cell."""
        return [self._whole[i] for i in subset] if self.is_balanced else self._standardised(subset)

    def _is_shared(self, subset: Sequence[int]) -> Mask:
        met = sum(np.bincount(self._cells[i], self._shares[i], self._size) for i in subset)
        return np.asarray(met > len(subset) - 0.5)

    def _standardised(self, subset: Sequence[int]) -> list[Part]:
        if not (is_shared := self._is_shared(subset)).any():
            return []
        # A cell counts by the harmonic mean of its sizes, which gives the most precise difference.
        inverse = np.sum(
            [np.bincount(self._cells[i], self._shares[i] ** 2, self._size) for i in subset], axis=0
        )
        parts = []
        for i in subset:
            kept = is_shared[self._cells[i]]
            mass = self._shares[i][kept] / inverse[self._cells[i][kept]]
            is_even = np.ptp(mass) < 1e-9 * mass[0]
            own = Part(self._whole[i].rows[kept], None if is_even else mass)
            parts.append(self._whole[i] if is_even and kept.all() else own)
        return parts

    def fits(self, subset: Sequence[int], basis: str) -> list[Fit | None]:
        """Each group's figure on what they share: "raw", "labels_only" or "corrected"."""

        def fit(part: Part) -> Fit | None:
            own = self._rows.where(part.rows, part.mass)
            if basis == "raw":
                return correction.raw(own.sample)
            return own.corrected() if basis == "corrected" else own.labels_only()

        found = []
        for i, part in zip(subset, self.parts(subset), strict=False):
            if part is self._whole[i] and (i, basis) not in self._fits:
                self._fits[i, basis] = fit(part)
            found.append(self._fits[i, basis] if part is self._whole[i] else fit(part))
        return found

    def subsets(self, most: int) -> list[tuple[int, ...]]:
        """The largest sets of groups that share a cell, or none if they are more than `most`."""
        if self.is_balanced or self._is_shared(range(len(self._whole))).any():
            return [tuple(range(len(self._whole)))]
        each = (pl.DataFrame({"cell": own, "group": i}) for i, own in enumerate(self._cells))
        lists = pl.concat(each).group_by("cell").agg(pl.col("group").unique().sort())["group"]
        lists, found = lists.filter(lists.list.len() > 1).unique(), list[tuple[int, ...]]()
        for own in sorted(lists.to_list(), key=len, reverse=True):
            if not any(set(own) <= set(larger) for larger in found):
                found.append(tuple(own))
            if len(found) > most:
                return []
        return sorted(found)

    def notes(self, subset: Sequence[int], groups: str) -> Iterator[Note]:
        """What a comparison rests on, unless it is all the rows as they are. `groups` is a noun."""
        design, parts = self._design, self.parts(subset)
        is_paired = np.concatenate([self._is_paired[i] for i in subset])
        columns = {**design.conditions, **({} if is_paired.all() else design.topics)}
        names = [*columns, *["question"] * bool(is_paired.any())]
        cells = "questions"
        if columns:
            cells = f"{'combinations' if len(names) > 1 else 'values'} of {listing(names)}"

        def note(code: str, **params: object) -> Note:
            return Note(code, _NOTES[code], groups=groups, cells=cells, **params)

        if not parts:
            yield note("nothing_shared")
            return
        every = np.concatenate([self._whole[i].rows for i in subset])
        if len(kept := np.concatenate([part.rows for part in parts])) < len(every):
            left_out = self._left_out(columns, every, kept)
            yield note("compared_on_shared", kept=len(kept), total=len(every), left_out=left_out)
        if any(part.mass is not None for part in parts):
            yield note("compared_at_one_mix")
        data = self._rows.data
        if not is_paired.all() and (data.fields.cluster or "question" in data.columns.of_field):
            yield note("questions_unshared", count=int((~is_paired).sum()))

    def _left_out(self, columns: Mapping[str, Categorical[str]], every: Codes, kept: Codes) -> str:
        is_kept = np.zeros(len(self._rows.asked), bool)
        is_kept[kept] = True
        lost = [(by, own) for by, own in split(columns, every) if not is_kept[own].any()]
        lost = sorted(lost, key=lambda each: -len(each[1]))[:_MOST_NAMED]
        texts = [f"{', '.join(named_slices(by))} ({len(own):,} rows)" for by, own in lost]
        if rest := len(every) - len(kept) - sum(len(own) for _, own in lost):
            texts.append(f"{rest:,} {'other ' * bool(lost)}rows that have no counterpart")
        # --no-text keeps only the values of slices.
        is_public = not lost or columns.keys() <= self._rows.data.slices.keys()
        return "; ".join(texts) if is_public else Quoted("; ".join(texts))


def _codes(columns: Mapping[str, Categorical[str]], rows: Codes) -> Codes:
    own = [column.codes[rows] for column in columns.values()]
    return combined(*own) if own else np.zeros(len(rows), np.intp)


def _shares(owners: Codes, cells: Codes) -> Floats:
    """Each row's share of its group's rows in its cell."""
    both = combined(owners, cells)
    return np.asarray(1 / np.bincount(both)[both])
