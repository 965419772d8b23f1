"""A column of any values as an integer for each row, so that Python sees each value once."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from misjudge.core.arrays import Codes, Floats, Index, Indices, Mask

T = TypeVar("T")
U = TypeVar("U")

# Up to this many possible codes for each row, counting them is faster than sorting them.
_SPARSEST = 16


def unique(codes: NDArray[Any]) -> tuple[NDArray[Any], Codes]:
    """The distinct entries in sorted order, and each row's index into them."""
    are_codes = codes.dtype == np.intp and len(codes) and codes.min() >= 0
    if not are_codes or codes.max() > _SPARSEST * len(codes):
        return np.unique(codes, return_inverse=True)
    used = np.flatnonzero(counts := np.bincount(codes))
    return used, codes if len(used) == len(counts) else (np.cumsum(counts > 0) - 1)[codes]


def renumbered(codes: NDArray[Any]) -> Codes:
    """The codes in the same order, from 0 and with no gaps."""
    return unique(codes)[1]


@dataclass(frozen=True, eq=False)
class Categorical(Generic[T]):
    """Row i holds `levels[codes[i]]`. A level may occur in no row."""

    codes: Codes
    levels: Sequence[T]

    @staticmethod
    def of(values: Iterable[U]) -> "Categorical[U]":
        code_of: dict[U, int] = {}
        codes = [code_of.setdefault(value, len(code_of)) for value in values]
        return Categorical(np.array(codes, np.intp), list(code_of))

    @staticmethod
    def zip(*columns: "Categorical[Any]") -> "Categorical[tuple[Any, ...]]":
        """Each row's values in these columns, as a tuple."""
        joint: Categorical[tuple[Any, ...]] = Categorical(columns[0].codes * 0, [()])
        for column in columns:
            width = len(column.levels)
            used, codes = unique(joint.codes * width + column.codes)
            pairs = (divmod(code, width) for code in used.tolist())
            joint = Categorical(codes, [(*joint.levels[x], column.levels[y]) for x, y in pairs])
        return joint

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: Index) -> "Categorical[T]":
        return Categorical(self.codes[rows], self.levels)

    def tolist(self) -> list[T]:
        return list(map(self.used.levels.__getitem__, self.used.codes.tolist()))

    @cached_property
    def used(self) -> "Categorical[T]":
        """With only the levels that occur."""
        used, codes = unique(self.codes)
        is_all = len(used) == len(self.levels)
        return Categorical(
            codes, self.levels if is_all else [self.levels[i] for i in used.tolist()]
        )

    def sorted(self) -> "Categorical[T]":
        """With levels that are sorted and distinct, and that each occur."""
        levels: Sequence[Any] = self.used.levels
        code_of = {level: code for code, level in enumerate(sorted(set(levels)))}
        codes = np.array([code_of[level] for level in levels], np.intp)
        return Categorical(codes[self.used.codes], list(code_of))

    def map(self, function: Callable[[T], U]) -> "Categorical[U]":
        return Categorical.of(map(function, self.used.levels)).take(self.used.codes)

    def floats(self, function: Callable[[T], Any] | None = None) -> Floats:
        """Each row's value, or the function of it, as a number. None is NaN."""
        levels = self.used.levels
        return np.array(list(map(function, levels)) if function else levels, float)[self.used.codes]

    def mask(self, test: Callable[[T], object]) -> Mask:
        return np.array([bool(test(each)) for each in self.used.levels], bool)[self.used.codes]

    def holds(self, value: object) -> Mask:
        """Whether each row holds this value."""
        return np.equal(self.codes, self.levels.index(value) if value in self.levels else -1)

    def equals(self, other: "Categorical[Any]") -> Mask:
        """Whether each row holds the same value in both."""
        code_of = {level: code for code, level in enumerate(other.used.levels)}
        return np.equal(self.floats(code_of.get), other.used.codes)

    def counts(self) -> Counter[T]:
        """In the order in which the values first occur."""
        codes, levels = self.used.codes, self.used.levels
        counts, order = np.bincount(codes).tolist(), np.argsort(first_rows(codes)).tolist()
        return Counter({levels[code]: counts[code] for code in order})

    def groups(self) -> dict[T, Indices]:
        """The rows of each value that occurs."""
        return dict(zip(self.used.levels, rows_of_each(self.used.codes), strict=True))

    def rows_in(self, other: "Categorical[T]") -> Indices:
        """For each row, a row of `other` with the same value, or -1."""
        if self.levels is not other.levels:
            row_of = {value: row for row, value in enumerate(other.tolist())}
            return np.array([row_of.get(value, -1) for value in self.tolist()], np.intp)
        rows = np.full(len(self.levels), -1)
        rows[other.codes] = np.arange(len(other))
        return rows[self.codes]


def rows_of_each(codes: Codes) -> list[Indices]:
    """The rows that have each code, up to the highest."""
    # A stable sort of small integers is a radix sort.
    order = np.argsort(codes.astype(np.min_scalar_type(codes.max(initial=0))), kind="stable")
    return np.split(order, np.cumsum(np.bincount(codes)))[:-1]


def combined(*columns: NDArray[np.integer] | Mask) -> Codes:
    """A code for each distinct combination of these codes, numbered in order of appearance."""
    codes, size = np.zeros(len(columns[0]), np.intp), 1
    for column in columns:
        width = int(column.max(initial=0)) + 1
        codes, size = codes * width + column, size * width
        if size > 4 * len(codes):
            distinct, codes = np.unique(codes, return_inverse=True)
            size = len(distinct)
    first = first_rows(codes)[codes]
    return np.cumsum(first == np.arange(len(codes)), dtype=np.intp)[first] - 1


def first_rows(codes: Codes) -> Indices:
    """The first row that has each code, or -1 for a code that no row has."""
    first = np.full(codes.max(initial=-1) + 1, len(codes))
    np.minimum.at(first, codes, np.arange(len(codes)))
    return np.where(first < len(codes), first, -1)


def running_count(codes: Codes, counted: Mask | None = None) -> Codes:
    """For each row, how many `counted` rows have had its code so far, itself included."""
    ones = np.ones(len(codes), np.intp) if counted is None else counted.astype(np.intp)
    if np.bincount(codes).max(initial=0) <= 1:
        return ones
    order, totals = np.argsort(codes, kind="stable"), np.bincount(codes, ones).astype(np.intp)
    counts = np.empty_like(ones)
    counts[order] = np.cumsum(ones[order])
    return counts - (np.cumsum(totals) - totals)[codes]


def first_where(codes: Codes, wanted: Mask) -> Indices:
    """For each code, the first of its rows that is `wanted`, or else its first row."""
    first, rows = first_rows(codes), np.flatnonzero(wanted)
    found = first_rows(codes[rows])
    has_one = np.flatnonzero(found >= 0)
    first[has_one] = rows[found[has_one]]
    return first
