"""A column as an integer for each row, so that work is done once for each distinct value."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Coded:
    """Row i has the name `names[codes[i]]`. The names are sorted and distinct, and each occurs."""

    codes: Codes
    names: Sequence[str]

    @staticmethod
    def of(names: Sequence[str], codes: Codes | None = None) -> "Coded":
        """From each row's name, or from `codes` into names that may repeat or not occur."""
        codes = np.arange(len(names)) if codes is None else codes
        used = np.flatnonzero(np.bincount(codes, minlength=len(names)))
        own = [names[code] for code in used.tolist()]
        code_of = {name: code for code, name in enumerate(sorted(set(own)))}
        recoded = np.zeros(len(names), np.intp)
        recoded[used] = [code_of[name] for name in own]
        return Coded(recoded[codes], list(code_of))

    @staticmethod
    def joined(
        columns: Sequence["Coded"], separator: str | Callable[[Sequence[str]], str]
    ) -> "Coded":
        """Each row's names in these columns, as one name. A function can join them."""
        codes = combined(*(each.codes for each in columns))
        parts = (each.take(first_rows(codes)).tolist() for each in columns)
        join = separator.join if isinstance(separator, str) else separator
        return Coded.of(list(map(join, zip(*parts, strict=True))), codes)

    def take(self, rows: NDArray[np.intp] | NDArray[np.bool_]) -> "Coded":
        return Coded.of(self.names, self.codes[rows])

    def tolist(self) -> list[str]:
        return list(np.array(self.names, object)[self.codes].tolist())


def combined(*columns: NDArray[np.integer] | NDArray[np.bool_]) -> Codes:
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


def first_rows(codes: Codes) -> Codes:
    """The first row that has each code, or -1 for a code that no row has."""
    first = np.full(codes.max(initial=-1) + 1, len(codes))
    np.minimum.at(first, codes, np.arange(len(codes)))
    return np.where(first < len(codes), first, -1)


def running_count(codes: Codes, counted: NDArray[np.bool_] | None = None) -> Codes:
    """For each row, how many `counted` rows have had its code so far, itself included."""
    ones = np.ones(len(codes), np.intp) if counted is None else counted.astype(np.intp)
    if np.bincount(codes).max(initial=0) <= 1:
        return ones
    order, totals = np.argsort(codes, kind="stable"), np.bincount(codes, ones).astype(np.intp)
    counts = np.empty_like(ones)
    counts[order] = np.cumsum(ones[order])
    return counts - (np.cumsum(totals) - totals)[codes]


def first_where(codes: Codes, wanted: NDArray[np.bool_]) -> Codes:
    """For each code, the first of its rows that is `wanted`, or else its first row."""
    first, rows = first_rows(codes), np.flatnonzero(wanted)
    found = first_rows(codes[rows])
    has_one = np.flatnonzero(found >= 0)
    first[has_one] = rows[found[has_one]]
    return first
