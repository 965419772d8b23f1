"""Reads Parquet."""

import io
import json
from collections.abc import Iterator
from functools import partial
from typing import Any

import polars

from misjudge.core import InputError, limits
from misjudge.data.readers import base
from misjudge.data.readers.decoding import too_large
from misjudge.data.series import as_series, converted

# The size of a number as a Python object in a list.
_BYTES_OF_A_NUMBER = 32


def read_parquet(file: base.File) -> base.Columnar:
    try:
        frame = polars.scan_parquet(io.BytesIO(file.content))
        schema = frame.collect_schema()
        height = frame.select(polars.len()).collect().item()
        cells = height * len(schema)
        if cells > limits.UNPACKED_CELLS or _unpacked_bytes(frame) > limits.UNPACKED_BYTES:
            raise too_large(file.source, "Split it.")
        base.check_row_count(height, file.source)
        columns = {cells.name: _unpacked(cells.alias("")) for cells in frame.collect()}
        metadata = polars.read_parquet_metadata(io.BytesIO(file.content)).get("huggingface", "{}")
    except (polars.exceptions.PolarsError, polars.exceptions.PanicException, OSError) as error:
        raise InputError(
            f"{file.source} is not a whole Parquet file ({error}). Copy or write it again."
        ) from error
    features = json.loads(metadata).get("info", {}).get("features") or {}
    for column, names in base.class_names(features).items():
        if column in columns:
            columns[column] = converted(columns[column], partial(_name_of, names))
    return base.numbered_frame(polars.DataFrame(columns))


def _unpacked(cells: polars.Series) -> polars.Series:
    """Python's values for dates, also nested ones. A damaged date fails only here."""
    is_plain = not cells.dtype.is_nested() and not cells.dtype.is_temporal()
    return cells if is_plain else as_series(cells.to_list())


def _name_of(names: dict[int, Any], cell: Any) -> Any:
    return names.get(cell, cell)


def _unpacked_bytes(frame: polars.LazyFrame) -> int:
    """The size in memory. It can far exceed the file's, which stores a repeated value once."""
    dtypes = enumerate(frame.collect_schema().values())
    sizes = [size for index, dtype in dtypes for size in _sizes(polars.nth(index), dtype)]
    total = polars.sum_horizontal(polars.lit(0), *sizes)
    return int(frame.select(total).collect(engine="streaming").item())


def _sizes(column: polars.Expr, dtype: object) -> Iterator[polars.Expr]:
    if isinstance(dtype, polars.List | polars.Array):
        yield from _sizes(column.explode(), dtype.inner)
    elif isinstance(dtype, polars.Struct):
        # By number, since polars takes a name such as ^a$ for a pattern.
        fields = {str(index): field.dtype for index, field in enumerate(dtype.fields)}
        for number, inner in fields.items():
            yield from _sizes(column.struct.rename_fields([*fields]).struct.field(number), inner)
    elif isinstance(dtype, polars.String | polars.Categorical | polars.Enum | polars.Binary):
        as_bytes = column if isinstance(dtype, polars.Binary) else column.cast(str).cast(bytes)
        yield as_bytes.bin.size().cast(polars.Int64).sum()
    else:
        yield column.len().cast(polars.Int64) * _BYTES_OF_A_NUMBER
