"""Adds labels that come in a file of their own: a filled sheet, or a table of ids and labels."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from misjudge.core import InputError, Note
from misjudge.core.text import plain_value
from misjudge.data.importers import sheet_design
from misjudge.data.importers.cells import read_votes
from misjudge.data.importers.fields import ColumnFinder
from misjudge.data.importers.imported import Imported, Vote, with_votes
from misjudge.data.importers.matching import MODELS
from misjudge.data.importers.options import DEFAULT_SLICES, ImportOptions
from misjudge.data.importers.sheet_design import SheetDesign
from misjudge.data.labels import as_number, is_one_of
from misjudge.data.tables import Row, Table, text_in, texts_in

# The id of a row's case, or "", and whether the row lists its pair in the opposite order.
_Match = tuple[str, bool]


def with_labels(
    datasets: Sequence[Imported], table: Table, options: ImportOptions
) -> list[Imported]:
    """Adds the table's labels to the data set that they belong to. `options` are for the table."""
    if not sheet_design.is_sheet(table):
        if len(datasets) > 1:
            raise InputError(
                f"The labels in {table.source} could belong to any of {len(datasets)} data sets or "
                "criteria. Name one file, or choose one judge with --map verdict=COLUMN."
            )
        return [_add_votes(datasets[0], table, options, _match_ids(datasets[0], table, options))]
    design = SheetDesign.read(table)
    for index, data in enumerate(datasets):
        if design.judge not in data.judges:
            continue
        cells = sheet_design.cells(data, design.judge, design.by)
        if sheet_design.digest(data, cells) == design.digest:
            labelled = _add_sheet(data, table, options, design, cells)
            return [*datasets[:index], labelled, *datasets[index + 1 :]]
    raise InputError(
        f"{table.source} was drawn from other rows or other verdicts of {design.judge}, so its "
        "weights don't hold here. Give the files and options that `misjudge sample` was given, "
        "with --by in place of any further --where. "
        "To use its labels for a new judge, add that judge's verdicts beside the old ones."
    )


def _add_sheet(
    data: Imported, table: Table, options: ImportOptions, design: SheetDesign, cells: Sequence[str]
) -> Imported:
    # A sheet's yes and no, or a and b, keep their meaning, whatever they mean in the verdicts.
    answers = data.task.sides if data.task.is_pair else ["yes", "no", "true", "false", "1", "0"]
    positive = [word for word in options.labels.positive if not is_one_of(word, answers)]
    negative = [word for word in options.labels.negative if not is_one_of(word, answers)]
    options = replace(options, labels=replace(options.labels, positive=positive, negative=negative))
    matches = ((case_id, False) for case_id in sheet_design.case_ids(table, data))
    labelled, before = _add_votes(data, table, options, matches), data.sampling
    # With several sheets, rows had the same chance only within the cells that all of them share.
    shared = list(map(" ".join, zip(before.cells or cells, cells, strict=True)))
    sampling = replace(before, cells=shared)
    if design.any_of:
        both = zip(data.dataset.cases, labelled.dataset.cases, strict=True)
        filled = {old.id for old, new in both if old.votes != new.votes}
        sampling = replace(sampling, any_of=design.any_of, drawn=before.drawn | filled)
    return replace(labelled, sampling=sampling)


def _match_ids(data: Imported, table: Table, options: ImportOptions) -> Iterator[_Match]:
    """Matches by id, models and slices, and if that leaves several cases, by any other column."""
    finder = ColumnFinder(table, options.named)
    if not (id_columns := finder.find("id")):
        raise InputError(
            f"{table.source} has no column 'id', which says whose label a row holds. "
            f"Its columns are: {', '.join(table.columns)}."
        )
    case_rows, of_field = data.columns.table.rows, data.columns.of_field
    with_id = defaultdict[str, list[int]](list)
    for index, (case_id, row) in enumerate(zip(data.ids, case_rows, strict=True)):
        for each in {case_id, text_in(row, of_field.get("id"))}:
            with_id[each].append(index)
    # Each maps a column of the labels to a column of the verdicts.
    shared = {c: other for other in of_field.values() for c in table.named(other)}
    required = {c: of_field[f] for f in MODELS if f in of_field for c in finder.find(f)}
    sides = [c for side in "ab" for c in required if required[c] == of_field.get(f"model_{side}")]
    required |= {c: shared[c] for c in table.named("turn", *DEFAULT_SLICES) if c in shared}
    optional = {c: other for c, other in shared.items() if c not in required}

    def agreeing(indices: Sequence[int], row: Row, columns: Mapping[str, str]) -> list[int]:
        own, others = [plain_value(row.get(c)) for c in columns], columns.values()
        return [i for i in indices if own == [plain_value(case_rows[i].get(c)) for c in others]]

    for place, row in table.located:
        name = text_in(row, id_columns[0])
        found, is_reversed = agreeing(with_id[name], row, required), False
        if not found and len(sides) == 2 and data.task.is_pair:
            other_way = {**row, sides[0]: row.get(sides[1]), sides[1]: row.get(sides[0])}
            found, is_reversed = agreeing(with_id[name], other_way, required), True
        if len(found) > 1:
            found = agreeing(found, row, optional)
        if len(found) > 1:
            raise InputError(
                f"{table.source}, {place}: {len(found)} verdicts have the id '{name}'. Add the "
                "columns that tell them apart to the labels, or give each case an id of its own."
            )
        # With --where, a label's case may have been filtered out.
        if not found and not options.where:
            also = f" and that {', '.join(required)}" if required else ""
            raise InputError(
                f"{table.source}, {place}: no verdict has the id '{name}'{also}. Fix or remove it."
            )
        yield data.ids[found[0]] if found else "", is_reversed


def _add_votes(
    data: Imported, table: Table, options: ImportOptions, matches: Iterator[_Match]
) -> Imported:
    finder = ColumnFinder(table, options.named)
    if not (columns := finder.find("label")):
        raise InputError(f"{table.source} has no column 'label'. Give its labels that name.")
    numbers = {as_number(row.get(columns[0])) for row in table.rows} - {None}
    if (least := options.labels.threshold) and least > 1 and numbers == {0, 1}:
        raise InputError(
            f"The labels of {table.source} are 1 and 0, and --threshold label={least:g} would read "
            "them all as no. Write yes and no there."
        )
    raters, added = finder.find("rater"), defaultdict[str, list[Vote]](list)
    models = [column for side in "ab" for column in finder.find(f"model_{side}")]
    for (case_id, is_reversed), (place, row) in zip(matches, table.located, strict=True):
        for column in columns if case_id else ():
            where, names = table.where(place, column), texts_in(row, models)
            read = partial(options.labels.read, task=data.task, where=where, models=names)
            rater = "".join(texts_in(row, raters)) or f"{table.name}, {column}"
            votes = read_votes(row.get(column), data.criterion, read, is_reversed=is_reversed)
            for name, vote in votes:
                added[case_id].append((name or rater, vote))
    cases = with_votes(data.dataset.cases, added, table.source)
    text = "{source} gives labels for {cases:,} cases, in {rows:,} rows."
    note = Note("labels_added", text, source=table.source, cases=len(added), rows=len(table.rows))
    dataset = replace(data.dataset, cases=cases)
    return replace(data, dataset=dataset, notes=[*data.notes, *table.notes, note])
