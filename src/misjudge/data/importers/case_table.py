"""The cases of a recorded file as columns: their ids, fields, clusters and slices."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from misjudge.core.arrays import Codes, Floats, Indices
from misjudge.core.categorical import Categorical, first_rows, running_count
from misjudge.core.transcripts import Transcript
from misjudge.data import series
from misjudge.data.columns import Columns
from misjudge.data.dataset import cluster_names, field_columns, group_names, read_slices, split_by
from misjudge.data.importers.case_keys import MODELS
from misjudge.data.importers.checklists import recorded_items
from misjudge.data.importers.fields import Fields
from misjudge.data.importers.numbers import as_numbers
from misjudge.data.importers.options import DEFAULT_SLICES
from misjudge.data.json_columns import json_objects
from misjudge.data.names import ORIGINS, is_label, plain_name, text_fields
from misjudge.data.tables import Table

# A default slice with more values than this is left out.
_MOST_DEFAULT_VALUES = 30


@dataclass(frozen=True)
class CaseTable:
    """Each column has an entry for each case, as the table of `columns` has a row."""

    columns: Columns
    # As a Case has them, with the id.
    fields: Mapping[str, pl.Series]
    # The names are sorted, so that resampling doesn't depend on the order of the rows.
    cluster_names: pl.Series
    clusters: Codes
    # For a checklist, the `row`, `points` and `count` of each Item.
    items: pl.DataFrame | None
    slices: dict[str, Categorical[str]]
    crossed: Sequence[tuple[str, ...]]

    @property
    def ids(self) -> pl.Series:
        return self.fields["id"]

    @property
    def domains(self) -> Categorical[str] | None:
        column = self.columns.of_field.get("domain")
        return self.groups(column) if column else None

    # Each judge's analysis asks for these again.

    @cached_property
    def groups(self) -> Callable[[str], Categorical[str]]:
        return cache(partial(group_names, self.columns))

    @cached_property
    def lengths(self) -> Callable[[str], Floats]:
        return cache(partial(_lengths, self.fields))

    @cached_property
    def fields_json(self) -> pl.Series:
        """Each case's fields as a JSON object. It is the one copy of the text that judges share."""
        return json_objects(self.fields)


def _lengths(fields: Mapping[str, pl.Series], name: str) -> Floats:
    lengths = np.full(len(fields["id"]), np.nan)
    for unit in ("length", "chars"):
        if (cells := fields.get(f"{name}_{unit}")) is not None:
            lengths = np.where(np.isnan(counts := as_numbers(cells)), lengths, counts)
    if (cells := fields.get(name)) is None:
        return lengths
    if cells.dtype != pl.String:
        counts = np.array(list(map(_length, cells.to_list())), float)
        return np.where(np.isnan(counts), lengths, counts)
    stripped = cells.str.strip_chars_end(series.SPACES).str.len_chars()
    return np.where(series.is_filled(cells), stripped.to_numpy(), lengths)


def _length(cell: Any) -> int | None:
    text = cell.answer if isinstance(cell, Transcript) else str(cell)
    return len(text.rstrip()) if cell else None


def make_case_table(
    fields: Fields, table: Table, numbers: Indices, stored: Sequence[Any]
) -> CaseTable:
    """`table` has a row for each case, and `numbers` say which row of the file each began as.

    `stored` are a checklist's items, if an audit's trials have them.
    """
    of_field = {f: column for f, column in fields.columns.of_field.items() if not is_label(f)}
    columns, items = Columns(table, of_field), None
    if fields.task.has_items:
        ids, items = recorded_items(columns, stored)
    else:
        ids = _ids(fields, table, numbers)
    values = field_columns(columns, text_fields(fields.task)) | {"id": ids}
    clusters = _clusters(fields, table, values)
    if items is not None:
        responses, first = series.codes_of([items["row"]])
        clusters = clusters.gather(first[responses])
    codes, first = series.codes_of([clusters])
    order = clusters.gather(first).arg_sort().to_numpy()
    names, codes = clusters.gather(first[order]), first_rows(order.astype(np.intp))[codes]
    slices, crossed = read_slices(columns, _slices(columns, fields.options.by))
    return CaseTable(columns, values, names, codes, items, slices, crossed)


def _ids(fields: Fields, table: Table, numbers: Indices) -> pl.Series:
    """Where ids repeat, the models, the files and then a number make them unique."""
    own, *models = map(fields.columns.of_field.get, ("id", *MODELS))
    names = table.texts(own)
    if not (is_filled := pl.Series(series.is_filled(names))).all():
        names = names.zip_with(is_filled, pl.Series(numbers).cast(pl.String))
    if names.n_unique() == len(names):
        return names
    models += _origins(fields, table)
    parts = [names, *(table.texts(each).replace("", None) for each in models if each)]
    names = pl.select(pl.concat_str(parts, separator="/", ignore_nulls=True)).to_series()
    codes, first = series.codes_of([names])
    if len(first) == len(names):
        return names
    tries = running_count(codes)
    repeats = np.flatnonzero(tries > 1)
    commonest = repeats[np.argmax(np.bincount(codes)[codes[repeats]])]
    text = "{count:,} rows repeat an id, such as '{id}'. "
    text += "They count as further tries at that question."
    fields.note("repeated_ids", text, count=len(repeats), id=names[int(commonest)])
    numbered = names + " (" + pl.Series(tries).cast(pl.String) + ")"
    ids = numbered.zip_with(pl.Series(tries > 1), names)
    return ids if ids.n_unique() == len(ids) else _numbered_in_turn(names)


def _origins(fields: Fields, table: Table) -> list[str]:
    """The columns of --concat that tell cases apart, and that --map has given no other meaning."""
    own = (name for name in ORIGINS if fields.options.concat and name in fields.columns.of_field)
    return [name for name in own if table.texts(name).n_unique() > 1]


def _numbered_in_turn(names: pl.Series) -> pl.Series:
    """Where some ids are numbered already, as 'x (2)', each takes the next free number."""
    seen, ids = Counter[str](), dict[str, None]()
    for name in names:
        case_id = name
        while case_id in ids:
            seen[name] += 1
            case_id = f"{name} ({seen[name] + 1})"
        ids[case_id] = None
    return pl.Series(list(ids))


def _clusters(fields: Fields, table: Table, values: Mapping[str, pl.Series]) -> pl.Series:
    column, of_field = fields.cluster, fields.columns.of_field
    if column is None and "question" not in of_field and "cluster" not in fields.named:
        column = of_field.get("id")
        if column and _origins(fields, table) and table.texts(column).is_duplicated().any():
            text = "An id is taken for the same question in every file. If each file has questions "
            fields.note("ids_shared_by_files", text + "of its own, give --map cluster=.")
    named = table.texts(column)
    if (is_named := pl.Series(series.is_filled(named))).all():
        return named
    return named.zip_with(is_named, cluster_names(values)) if column else cluster_names(values)


def _slices(columns: Columns, by: Sequence[str]) -> list[str]:
    """The names in --by, one for each column, or else the default slices that the file has."""
    if by:
        found = [
            tuple(columns.find(part, f"--by {name}") for part in split_by(columns, name))
            for name in by
        ]
        return [by[found.index(column)] for column in dict.fromkeys(found)]
    return [
        name
        for name, column in columns.of_field.items()
        if plain_name(name) in DEFAULT_SLICES
        and 1 < len(group_names(columns, column).levels) <= _MOST_DEFAULT_VALUES
    ]
