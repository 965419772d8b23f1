"""Splits rows by the values of their columns."""

from collections.abc import Iterator, Mapping

import numpy as np

from misjudge.data.coded import Coded
from misjudge.stats.correction import Codes, renumbered

# The values of some columns, and the indices of the rows that have them.
Group = tuple[dict[str, str], Codes]


def split(columns: Mapping[str, Coded], rows: Codes) -> Iterator[Group]:
    """The rows of each combination of values that occurs, in the order of those values."""
    codes = np.zeros(len(rows), np.intp)
    for column in columns.values():
        codes = renumbered(codes * len(column.names) + column.codes[rows])
    # numpy sorts small integers in linear time.
    order = np.argsort(codes.astype(np.min_scalar_type(codes.max(initial=0))), kind="stable")
    for own in np.split(rows[order], np.cumsum(np.bincount(codes))[:-1]) if len(rows) else ():
        yield {name: each.names[each.codes[own[0]]] for name, each in columns.items()}, own
