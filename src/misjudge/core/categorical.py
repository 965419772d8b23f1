"""A column of any values as an integer for each row, so that Python sees each value once."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")
U = TypeVar("U")
Indices = NDArray[np.intp]
# Some rows, by their indices or by a mask.
Rows = Indices | NDArray[np.bool_]

# Up to this many possible codes for each row, counting them is faster than sorting them.
_SPARSEST = 16


def renumbered(codes: NDArray[Any]) -> tuple[NDArray[Any], Indices]:
    """The distinct entries in sorted order, and each row's index into them."""
    are_codes = codes.dtype == np.intp and len(codes) and codes.min() >= 0
    if not are_codes or codes.max() > _SPARSEST * len(codes):
        return np.unique(codes, return_inverse=True)
    used = np.flatnonzero(counts := np.bincount(codes))
    return used, codes if len(used) == len(counts) else (np.cumsum(counts > 0) - 1)[codes]


@dataclass(frozen=True, eq=False)
class Categorical(Generic[T]):
    """Row i holds `levels[codes[i]]`. A level may occur in no row."""

    codes: Indices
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
            used, codes = renumbered(joint.codes * width + column.codes)
            pairs = (divmod(code, width) for code in used.tolist())
            joint = Categorical(codes, [(*joint.levels[x], column.levels[y]) for x, y in pairs])
        return joint

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: Rows) -> "Categorical[T]":
        return Categorical(self.codes[rows], self.levels)

    def tolist(self) -> list[T]:
        return list(map(self.used.levels.__getitem__, self.used.codes.tolist()))

    @cached_property
    def used(self) -> "Categorical[T]":
        """With only the levels that occur."""
        used, codes = renumbered(self.codes)
        is_all = len(used) == len(self.levels)
        return Categorical(
            codes, self.levels if is_all else [self.levels[i] for i in used.tolist()]
        )

    def map(self, function: Callable[[T], U]) -> "Categorical[U]":
        return Categorical.of(map(function, self.used.levels)).take(self.used.codes)

    def floats(self, function: Callable[[T], Any] | None = None) -> NDArray[np.float64]:
        """Each row's value, or the function of it, as a number. None is NaN."""
        levels = self.used.levels
        return np.array(list(map(function, levels)) if function else levels, float)[self.used.codes]

    def mask(self, test: Callable[[T], object]) -> NDArray[np.bool_]:
        return np.array([bool(test(each)) for each in self.used.levels], bool)[self.used.codes]

    def holds(self, value: object) -> NDArray[np.bool_]:
        """Whether each row holds this value."""
        return np.equal(self.codes, self.levels.index(value) if value in self.levels else -1)

    def equals(self, other: "Categorical[Any]") -> NDArray[np.bool_]:
        """Whether each row holds the same value in both."""
        code_of = {level: code for code, level in enumerate(other.used.levels)}
        return np.equal(self.floats(code_of.get), other.used.codes)

    def counts(self) -> Counter[T]:
        """In the order in which the values first occur."""
        codes, levels = self.used.codes, self.used.levels
        first = np.full(len(levels), len(codes))
        np.minimum.at(first, codes, np.arange(len(codes)))
        counts = np.bincount(codes).tolist()
        return Counter({levels[code]: counts[code] for code in np.argsort(first).tolist()})

    def groups(self) -> dict[T, Indices]:
        """The rows of each value that occurs."""
        codes, levels = self.used.codes, self.used.levels
        # A stable sort of small integers is a radix sort.
        order = np.argsort(codes.astype(np.min_scalar_type(len(levels))), kind="stable")
        return dict(zip(levels, np.split(order, np.cumsum(np.bincount(codes))), strict=False))

    def rows_in(self, other: "Categorical[T]") -> Indices:
        """For each row, a row of `other` with the same value, or -1."""
        if self.levels is not other.levels:
            row_of = {value: row for row, value in enumerate(other.tolist())}
            return np.array([row_of.get(value, -1) for value in self.tolist()], np.intp)
        rows = np.full(len(self.levels), -1)
        rows[other.codes] = np.arange(len(other))
        return rows[self.codes]
