"""Reads a list of dicts, a pandas or polars frame, or a Hugging Face dataset."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl

from misjudge.core import InputError
from misjudge.data.readers import base
from misjudge.data.readers.base import LocatedRow
from misjudge.data.series import as_series


def read_in_memory(data: Any) -> Iterable[LocatedRow]:
    library = type(data).__module__.partition(".")[0]
    if library == "pandas" and hasattr(data, "columns"):
        base.refuse_repeats("the data", [str(column) for column in data.columns])
        if named := [name for name in data.index.names if name and name not in data.columns]:
            data = data.reset_index(named)
        return base.numbered_frame(pl.DataFrame({str(n): _from_pandas(c) for n, c in data.items()}))
    if library == "polars" and hasattr(data, "lazy"):
        return base.numbered_frame(data.lazy().collect())
    if library == "datasets" and isinstance(data, Mapping):
        raise InputError(f"This dataset has the splits {', '.join(data)}. Pass one of them.")
    if library == "datasets" and getattr(data, "features", None):
        classes = base.class_names(data.features.to_dict())
        return base.numbered(
            {c: classes[c].get(cell, cell) if c in classes else cell for c, cell in row.items()}
            for row in data.with_format(None)
        )
    if isinstance(data, Iterable) and not isinstance(data, Mapping):
        return base.numbered(data)
    raise InputError(
        "The data must be a path, a list of dicts, a pandas or polars frame or a Hugging Face "
        f"dataset, not a {type(data).__name__}."
    )


def _from_pandas(cells: Any) -> pl.Series:
    """Polars' own conversion needs pyarrow, and gives a column of mixed cells one type."""
    if cells.dtype in (np.bool_, np.int64, np.float64):
        return pl.Series(cells.to_numpy(copy=True))
    return as_series(cells.astype(object).where(cells.notna(), None).tolist())
