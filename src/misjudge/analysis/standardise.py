"""Compares groups of rows, such as two models' responses, only on what they share.

A cell is one question under one condition, such as an attack. The cells in which a group has no
verdict are left out, and the rest are weighted to one mix for all groups: direct standardisation.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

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
# A ranking of all the groups must keep this share of what fewer of them could be compared on.
_LEAST_KEPT = 0.25
# How often topics are held fixed although the questions were assigned at random.
_FALSE_ALARMS = 0.01
_MOST_NAMED = 5
_NOTES = {
    "compared_on_shared": "The {groups} don't all have verdicts on the same {cells}, so they are "
    "compared only on those that they share: {kept:,} of {total:,} judged rows. That leaves out "
    "{left_out}.",
    "corrected_with_missing": "The figures from labels also use the rows with no verdict, where "
    "some of those are labelled.",
    "compared_at_one_mix": "The {groups} met the {cells} in different proportions, so each is "
    "weighted to the same mix.",
    "questions_unshared": "On {count:,} rows the {groups} share too few questions to be compared "
    "on those alone. The comparison assumes that the questions were assigned at random.",
    "nothing_shared": "The {groups} share no {cells}, so they are not compared. Run them on the "
    "same ones.",
}


def _is_determined(values: Floats | Codes, by: Codes) -> bool:
    """Whether all the rows with one code have the same value."""
    return bool((values == values[first_rows(by)[by]]).all())


@dataclass(frozen=True)
class HeldFixed:
    """The columns that are held fixed. Topics stand in for questions where those aren't shared."""

    conditions: Mapping[str, Categorical[str]]
    topics: Mapping[str, Categorical[str]]
    with_questions: bool = True

    @staticmethod
    def of(rows: Labelling, compared: str) -> "HeldFixed":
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
        # --map attack=COLUMN adds to a column of that name.
        mapped = (column for name, column in data.fields.columns.bound if name == "attack")
        conditions |= {name: data.coded(name, "--map") for name in mapped if name != compared}
        for names in (each for each in data.crossed if compared in each):
            # A column is an input if it varies for one group and question, as attacks do.
            known = (data.slices[compared], *conditions.values())
            same = combined(rows.sample.clusters, *(each.codes for each in known))
            for name, own in ((name, data.slices[name]) for name in names):
                if not _is_determined(own.codes, same) and not is_outcome(own):
                    conditions[name] = own
        return HeldFixed(conditions, topics)


@dataclass(frozen=True, eq=False)
class Part:
    """The rows of one group that a comparison uses, and their weights unless those are equal."""

    rows: Codes
    mass: Floats | None = None


class Standardised:
    """`groups` are the indices of each group's rows. A `subset` chooses some of the groups.

    Only the `known` rows count, which by default are those with a verdict.
    """

    def __init__(
        self, rows: Labelling, groups: Sequence[Codes], fixed: HeldFixed, known: Mask | None = None
    ) -> None:
        self._rows, self._asked, self._fixed = rows, groups, fixed
        known = rows.sample.judged if known is None else known
        groups = [own[known[own]] for own in groups]
        self._whole, self._fits = list(map(Part, groups)), dict[tuple[int, str], Fit | None]()
        members, sizes = np.concatenate(groups), [len(own) for own in groups]
        owners = np.repeat(np.arange(len(groups)), sizes)
        strata = blocks = _codes(fixed.conditions, members)
        cells = combined(strata, rows.sample.clusters[members])
        shares = _shares(owners, cells)
        is_paired = _is_paired(owners, strata, cells, shares) & fixed.with_questions
        # Whether each question was met by all the groups or by one, so that no two share more.
        self.is_even = bool(np.isin(np.bincount(cells, shares).round(), (1, len(groups))).all())
        self._topics: Mapping[str, Categorical[str]] = {}
        if not is_paired.all():
            by_topic = combined(strata, np.where(is_paired, 0, _codes(fixed.topics, members)))
            if fixed.topics and _mixes_differ(owners, strata, by_topic):
                self._topics, blocks = fixed.topics, by_topic
            cells = combined(blocks, np.where(is_paired, cells, 0))
            shares = _shares(owners, cells)
        self._size, ends = cells.max(initial=0) + 1, np.cumsum(sizes)[:-1]
        self._blocks, self._cells = np.split(blocks, ends), np.split(cells, ends)
        self._shares, self._is_paired = np.split(shares, ends), np.split(is_paired, ends)

    @cached_property
    def with_labels(self) -> "Standardised":
        """Rows with no verdict count too, under each condition in which a label is among them."""
        sample, known = self._rows.sample, self._rows.sample.judged.copy()
        for missing in (own[~sample.judged[own]] for own in self._asked):
            strata = _codes(self._fixed.conditions, missing)
            known[missing] = np.isin(strata, strata[sample.labelled[missing]])
        is_same = (known == sample.judged).all()
        return self if is_same else Standardised(self._rows, self._asked, self._fixed, known)

    @cached_property
    def is_balanced(self) -> bool:
        """Whether all the groups met the same cells in the same proportions."""
        return self._standardised(range(len(self._whole))) == self._whole

    def parts(self, subset: Sequence[int]) -> list[Part]:
        """Each group's rows in the cells that all of them met. Empty if there is no such cell."""
        return [self._whole[i] for i in subset] if self.is_balanced else self._standardised(subset)

    def _standardised(self, subset: Sequence[int]) -> list[Part]:
        met = sum(np.bincount(self._cells[i], self._shares[i], self._size) for i in subset)
        is_shared: Mask = np.asarray(met) > len(subset) - 0.5
        if not is_shared.any():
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
        return (self if basis == "raw" else self.with_labels)._own_fits(subset, basis)

    def _own_fits(self, subset: Sequence[int], basis: str) -> list[Fit | None]:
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
        """The sets of groups to rank, or none if they are more than `most`.

        They are the largest sets that share something, and any that share far more than those.
        """
        size = max(own.max(initial=0) for own in self._blocks) + 1
        sizes = Counter[frozenset[int]]()
        for counts in np.transpose([np.bincount(own, minlength=size) for own in self._blocks]):
            if len(met := np.flatnonzero(counts)) > 1:
                sizes[frozenset(met.tolist())] += int(counts.sum()) // len(met)
        found: dict[frozenset[int], int] = {}
        for own in sorted(sizes, key=len, reverse=True):
            shared = sum(count for other, count in sizes.items() if own <= other)
            if not any(own <= larger and n >= _LEAST_KEPT * shared for larger, n in found.items()):
                found[own] = shared
            if len(found) > most:
                return [tuple(sorted(own)) for own in found if len(own) == len(self._whole)]
        return [own for _, own in sorted((-n, tuple(sorted(own))) for own, n in found.items())]

    def notes(self, subset: Sequence[int], groups: str) -> Iterator[Note]:
        """What a comparison rests on, unless it is all the rows as they are. `groups` is a noun."""
        fixed, parts = self._fixed, self.parts(subset)
        every = np.concatenate([self._whole[i].rows for i in subset])
        is_kept = np.zeros(len(self._rows.asked), bool)
        is_kept[np.concatenate([part.rows for part in parts] or [every])] = True
        is_paired = np.concatenate([self._is_paired[i] for i in subset])[is_kept[every]]
        columns = {**fixed.conditions, **({} if is_paired.all() else self._topics)}
        names = [*columns, *["question"] * bool(is_paired.any())]
        cells = "questions"
        if columns:
            cells = f"{'combinations' if len(names) > 1 else 'values'} of {listing(names)}"

        def note(code: str, **params: object) -> Note:
            return Note(code, _NOTES[code], groups=groups, cells=cells, **params)

        if not parts:
            yield note("nothing_shared")
            return
        if (kept := len(is_paired)) < len(every):
            left_out = self._left_out(columns, every, is_kept)
            yield note("compared_on_shared", kept=kept, total=len(every), left_out=left_out)
            if self.with_labels is not self:
                yield note("corrected_with_missing")
        if any(part.mass is not None for part in parts):
            yield note("compared_at_one_mix")
        data = self._rows.data
        if not is_paired.all() and (data.fields.cluster or "question" in data.columns.of_field):
            yield note("questions_unshared", count=int((~is_paired).sum()))

    def _left_out(
        self, columns: Mapping[str, Categorical[str]], every: Codes, is_kept: Mask
    ) -> str:
        lost = [(by, own) for by, own in split(columns, every) if not is_kept[own].any()]
        lost = sorted(lost, key=lambda each: -len(each[1]))[:_MOST_NAMED]
        texts = [f"{', '.join(named_slices(by))} ({len(own):,} rows)" for by, own in lost]
        if rest := int((~is_kept[every]).sum()) - sum(len(own) for _, own in lost):
            texts.append(f"{rest:,} {'other ' * bool(lost)}rows that have no counterpart")
        # --no-text keeps only the values of slices.
        is_public = not lost or columns.keys() <= self._rows.data.slices.keys()
        return "; ".join(texts) if is_public else Quoted("; ".join(texts))


def _codes(columns: Mapping[str, Categorical[str]], rows: Codes) -> Codes:
    own = [column.codes[rows] for column in columns.values()]
    return combined(*own) if own else np.zeros(len(rows), np.intp)


def _is_paired(owners: Codes, strata: Codes, cells: Codes, shares: Floats) -> Mask:
    """Whether the groups in a row's stratum share enough questions to be compared on those."""
    met = np.bincount(cells, shares)[cells].round()
    present = np.bincount(strata, _shares(owners, strata))[strata].round()
    by_two, by_all = (np.bincount(strata, each) for each in (met > 1, met == present))
    is_enough = (by_two >= _FEWEST_PAIRED * np.bincount(strata)) & (by_all >= _LEAST_KEPT * by_two)
    return np.asarray(is_enough[strata])


def _mixes_differ(owners: Codes, strata: Codes, blocks: Codes) -> bool:
    """Pearson's chi-squared test, summed over the strata, that the groups met the blocks alike."""
    of_stratum = _shares(owners, strata)
    ratios = of_stratum * np.bincount(strata)[strata] / np.bincount(blocks)[blocks]
    statistic = (ratios / _shares(owners, blocks) - 1).sum()
    groups, kinds = (np.bincount(strata, each) for each in (of_stratum, _shares(strata, blocks)))
    freedom = round(float((groups - 1) @ (kinds - 1)))
    return bool(freedom and special.chdtrc(freedom, statistic) < _FALSE_ALARMS)


def _shares(owners: Codes, cells: Codes) -> Floats:
    """Each row's share of its group's rows in its cell."""
    both = combined(owners, cells)
    return np.asarray(1 / np.bincount(both)[both])
