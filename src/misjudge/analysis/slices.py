"""Splits rows by the values of their columns."""

from collections.abc import Iterator, Mapping

import numpy as np

from misjudge.core.arrays import Codes
from misjudge.core.categorical import Categorical, renumbered, rows_of_each

# The values of some columns, and the indices of the rows that have them.
Group = tuple[dict[str, str], Codes]


def split(columns: Mapping[str, Categorical[str]], rows: Codes) -> Iterator[Group]:
    """The rows of each combination of values that occurs, in the order of those values."""
    codes = np.zeros(len(rows), np.intp)
    for column in columns.values():
        codes = renumbered(codes * len(column.levels) + column.codes[rows])
    for own in (rows[each] for each in rows_of_each(codes)):
        yield {name: each.levels[each.codes[own[0]]] for name, each in columns.items()}, own
