"""Labels that come in a file of their own: a filled sheet, or a table of ids and labels."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from misjudge.data.labels import as_number
from misjudge.data.names import plain_name
from misjudge.data.recorded import design
from misjudge.data.recorded.dataset import Reading, Recorded, with_votes
from misjudge.data.recorded.design import DESIGN, KEY, Design
from misjudge.data.recorded.fields import Finder
from misjudge.data.recorded.log import Log
from misjudge.data.recorded.merging import MODELS, read_cell, votes_in
from misjudge.data.tables import Table
from misjudge.errors import InputError
from misjudge.records import Value
from misjudge.text import as_text


def is_sheet(table: Table) -> bool:
    return {KEY, DESIGN} <= set(map(plain_name, table.columns))


def with_labels(datasets: Sequence[Recorded], table: Table, reading: Reading) -> list[Recorded]:
    if not is_sheet(table):
        if len(datasets) > 1:
            raise InputError(
                f"The labels in {table.source} could belong to any of {len(datasets)} data sets or "
                "criteria. Name one file, or choose one judge with --map verdict=COLUMN."
            )
        return [_joined(datasets[0], table, reading, _ids(datasets[0], table, reading))]
    drawn = _design(table)
    for index, each in enumerate(datasets):
        if drawn.judge not in each.judges:
            continue
        cells = design.cells(each, drawn.judge, drawn.by)
        if design.digest(each, cells) == drawn.digest:
            # Within the cells that all the sheets share, every row had the same chance.
            both = list(map(" ".join, zip(each.cells or cells, cells, strict=True)))
            each = replace(each, cells=both, drawn_whole=drawn.any_of or each.drawn_whole)
            joined = _joined(each, table, reading, _keyed(each, table))
            return [*datasets[:index], joined, *datasets[index + 1 :]]
    raise InputError(
        f"{table.source} was drawn from other rows or other verdicts of {drawn.judge}, so its "
        "weights don't hold here. Give the files and options that `misjudge sample` was given. "
        "To use its labels for a new judge, add that judge's verdicts beside the old ones."
    )


def _column(table: Table, name: str) -> str:
    return next(column for column in table.columns if plain_name(column) == name)


def _design(table: Table) -> Design:
    column = _column(table, DESIGN)
    texts = {as_text(row.get(column)).strip() for row in table.rows} - {""}
    if len(texts) > 1:
        raise InputError(
            f"The column '{DESIGN}' of {table.source} differs between rows. If it joins several "
            "sheets, give each with a --labels of its own."
        )
    return Design.read(min(texts, default=""), table.source)


def _keyed(recorded: Recorded, table: Table) -> Iterator[str]:
    ids, column = {design.row_key(each): each for each in recorded.ids}, _column(table, KEY)
    for row, place in zip(table.rows, table.places, strict=True):
        if (key := as_text(row.get(column)).strip().lower()) not in ids:
            raise InputError(
                f"{table.source}, {place}: the {KEY} '{key}' is of no row that was drawn. "
                "Restore it, or remove that row."
            )
        yield ids[key]


def _finder(table: Table, reading: Reading) -> Finder:
    """--map is meant for the verdicts' file, and holds here only for columns that are here."""
    own = set(map(plain_name, table.columns))
    named = {f: [c for c in names if plain_name(c) in own] for f, names in reading.named.items()}
    return Finder(Log(table), replace(reading, named={f: c for f, c in named.items() if c}))


def _ids(recorded: Recorded, table: Table, reading: Reading) -> Iterator[str]:
    finder, known = _finder(table, reading), set(recorded.ids)
    if not (found := finder.find("id")):
        raise InputError(
            f"{table.source} has no column 'id', which says whose label a row holds. "
            f"Its columns are: {', '.join(table.columns)}."
        )
    columns = [*found, *(column for name in MODELS for column in finder.find(name))]
    for row, place in zip(table.rows, table.places, strict=True):
        parts = [as_text(row.get(column)).strip() for column in columns]
        name = next((each for each in ("/".join(parts), parts[0]) if each in known), None)
        if name is None:
            raise InputError(
                f"{table.source}, {place}: no verdict has the id '{parts[0]}'. The ids there are "
                f"such as '{recorded.ids[0]}'. Mend it, or remove that row."
            )
        yield name


def _joined(recorded: Recorded, table: Table, reading: Reading, ids: Iterator[str]) -> Recorded:
    finder = _finder(table, reading)
    if not (columns := finder.find("label")):
        raise InputError(f"{table.source} has no column 'label'. Give its labels that name.")
    _check_threshold(table, columns[0], reading)
    raters, added = finder.find("rater"), defaultdict[str, list[tuple[str, Value]]](list)
    for name, row, place in zip(ids, table.rows, table.places, strict=True):
        rater = as_text(row.get(raters[0])).strip() if raters else ""
        for column in columns:
            where = f"{table.source}, {place}, column '{column}'"
            for own, cell in votes_in(row.get(column), recorded.criterion):
                if (vote := read_cell(cell, reading.labels, recorded.task, where)) is not None:
                    added[name].append((own or rater or f"{table.name}/{column}", vote))
    records = [
        replace(r, case=with_votes(r.case, [*r.case.votes, *added[r.case.id]], table.source))
        if r.case.id in added
        else r
        for r in recorded.records
    ]
    note = f"{table.source} gives labels for {len(added):,} cases, in {len(table.rows):,} rows."
    return replace(recorded, records=records, notes=[*recorded.notes, *table.notes, note])


def _check_threshold(table: Table, column: str, reading: Reading) -> None:
    numbers = {as_number(row.get(column)) for row in table.rows} - {None}
    if (least := reading.labels.threshold) and least > 1 and numbers == {0, 1}:
        raise InputError(
            f"The labels of {table.source} are 1 and 0, and --threshold label={least:g} would read "
            "them all as no. Write yes and no there."
        )
