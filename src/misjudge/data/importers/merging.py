"""Makes a data set of a log, by merging the rows that judges and raters have for one case."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from misjudge.core import InputError
from misjudge.core.arrays import Codes, Floats, Indices, Mask
from misjudge.core.categorical import combined, first_rows, first_where, rows_of_each, running_count
from misjudge.core.trial_table import Line, TrialTable
from misjudge.data import series
from misjudge.data.importers import orders
from misjudge.data.importers.case_keys import match_rows, text_codes
from misjudge.data.importers.case_table import make_case_table
from misjudge.data.importers.checklists import item_fields
from misjudge.data.importers.entries import Entries, cell_reader, read_entries
from misjudge.data.importers.fields import Fields
from misjudge.data.importers.imported import Imported, Judged, Sampling
from misjudge.data.importers.log import Log, VerdictCell
from misjudge.data.importers.options import ImportOptions
from misjudge.data.tables import Table


@dataclass(frozen=True)
class _Groups:
    """Each array has an entry for each row. The rows of one group are one case."""

    fields: Fields
    # In the order of their first rows.
    codes: Codes
    is_reversed: Mask
    has_verdicts: Mask
    is_retry: Mask

    def conflict(self, row: int, what: str, advice: str = "") -> InputError:
        table, first = self.fields.columns.table, np.argmax(self.codes == self.codes[row])
        return InputError(
            f"{table.source}: {table.place(int(first))} and {table.place(row)} are one case, but "
            f"{what} differs. If they are two cases, give each an id of its own.{advice}"
        )


def import_log(log: Log, name: str, options: ImportOptions) -> Imported:
    fields = item_fields(log, options)
    table, keys, is_reversed = match_rows(fields)
    entries, votes = read_entries(fields, table, is_reversed)
    groups = _groups(fields, keys, is_reversed, entries)
    entries = _merged_verdicts(groups, entries)
    votes = _in_one_order(groups, votes) if fields.has_mapped_rows else votes
    weights, votes = _weights(groups, votes), _merged_votes(groups, votes)
    case_of_row = _case_numbers(groups, votes)
    votes = votes.select("rater", "value").insert_column(
        0, pl.Series("case", case_of_row[votes["row"].to_numpy()])
    )
    judged, cells = {}, {}
    for judge, own in _by_judge(entries, case_of_row):
        rows = entries.rows[own]
        cells[judge] = _audit_cells(fields, judge, rows)
        looks = max((cell.line.get("looks") or 1 for cell in cells[judge]), default=1)
        judged[judge] = Judged(case_of_row[rows], entries.orders.take(own), int(looks))
    kept = np.flatnonzero(case_of_row >= 0)
    firsts = kept[first_rows(case_of_row[kept])]
    stored = {
        case: cell.line.get("item")
        for judge in reversed(judged)
        for case, cell in zip(judged[judge].cases, cells[judge], strict=False)
    }
    merged = _merged_rows(table, kept, case_of_row[kept])
    cases = make_case_table(fields, merged, firsts + 1, [stored[case] for case in sorted(stored)])
    if options.verdicts.threshold is not None:
        _note_unreached(fields, judged)
    # An audit's probes can't be summarised again if its verdicts are read as another task.
    has_probes = fields.task == log.table.task
    probe_lines = _probe_lines(judged, cells, cases.ids) if has_probes else ()
    return Imported(
        name=name,
        criterion=log.criterion,
        task=fields.task,
        case_table=cases,
        fields=fields,
        judged=judged,
        votes=votes.filter(pl.col("case") >= 0).sort("case", maintain_order=True),
        probe_trials=TrialTable.from_lines(probe_lines),
        probes=log.audit_probes if has_probes else {},
        sampling=Sampling(None if weights is None else weights[groups.codes[firsts]]),
        notes=fields.notes,
        table=log.table,
        format=log.format,
        has_reversed_rows=bool(is_reversed.any()),
        is_against_baseline=log.is_against_baseline,
    )


def _groups(fields: Fields, keys: Codes, is_reversed: Mask, entries: Entries) -> _Groups:
    has_verdicts = np.bincount(entries.rows, minlength=len(keys)) > 0
    if keys.max() + 1 == len(keys):
        return _Groups(fields, keys, is_reversed, has_verdicts, np.zeros(len(keys), bool))
    # A judge's second row for a key is a second try, unless it is there for another rater.
    raters = text_codes(fields.columns.table, fields.rater)
    alike = combined(keys, is_reversed, _panels(entries, len(keys)), raters)
    tries = np.maximum(running_count(alike, has_verdicts), 1)
    return _Groups(fields, combined(keys, tries), is_reversed, has_verdicts, tries > 1)


def _panels(entries: Entries, count: int) -> Codes:
    """One code for the rows that have verdicts of the same judges."""
    panels, places = np.zeros(count, np.intp), running_count(entries.rows)
    for own in rows_of_each(places):
        judges = np.zeros(count, np.intp)
        judges[entries.rows[own]] = entries.judges.codes[own] + 1
        panels = combined(panels, judges)
    return panels


def _merged_verdicts(groups: _Groups, entries: Entries) -> Entries:
    """One entry for each case and judge."""
    cases, is_reversed = groups.codes[entries.rows], groups.is_reversed[entries.rows]
    if groups.codes.max() + 1 == len(groups.codes) or not len(cases):
        return entries
    # If a case has a row for each rater, only one of them needs to hold the verdict.
    slots, values = combined(cases, entries.judges.codes, is_reversed), entries.orders.values()
    has_value = values.is_not_null().to_numpy()
    chosen = first_where(slots, has_value)
    last = len(slots) - 1 - first_rows(slots[::-1])
    chosen = np.where(has_value[chosen], chosen, last)
    if len(differing := (values != values.gather(chosen[slots])).arg_true()):
        judge = entries.judges.levels[entries.judges.codes[differing[0]]]
        advice = " If they are two judges' verdicts, name the judges with --map judge=COLUMN."
        advice *= not (groups.fields.judge or groups.fields.log.family)
        raise groups.conflict(entries.rows[differing[0]], f"the verdict of {judge}", advice)
    in_order = chosen[~is_reversed[chosen]]
    retried = cases[in_order][groups.is_retry[entries.rows[in_order]]]
    if groups.fields.judge and np.bincount(retried).max(initial=0) > 1:
        groups.fields.note(
            "matched_by_order",
            "Nothing tells some tries at one case apart, so the judges' rows are matched by their "
            "order. If that may differ, give each try an id.",
        )
    # If a judge has a row for each order, the reversed row becomes its swapped verdict.
    chosen = chosen[np.argsort(~is_reversed[chosen], kind="stable")]
    pairs = combined(cases[chosen], entries.judges.codes[chosen])
    own, other = (chosen[first_where(pairs, is_reversed[chosen] == r)] for r in (False, True))
    merged = entries.orders.take(own)
    is_added = (merged.swapped < 0) & (own != other)
    swapped = np.where(is_added, entries.orders.first[other], merged.swapped)
    return Entries(
        entries.rows[own], entries.judges.take(own).used, replace(merged, swapped=swapped)
    )


def _in_one_order(groups: _Groups, votes: pl.DataFrame) -> pl.DataFrame:
    """A harness may map a reversed row's verdict and not its label. The pair's other row tells."""
    rows = votes["row"].to_numpy()
    readings = votes, orders.mirrored(votes, groups.is_reversed[rows])
    return min(readings, key=lambda own: own.with_columns(row=groups.codes[rows]).n_unique())


def _merged_votes(groups: _Groups, votes: pl.DataFrame) -> pl.DataFrame:
    fields, rows = groups.fields, votes["row"].to_numpy()
    voters = combined(groups.codes[rows], series.codes_of([votes["rater"]])[0])
    if voters.max(initial=-1) + 1 == len(voters):
        return votes
    is_repeat = running_count(combined(voters, series.codes_of([votes["value"]])[0])) > 1
    if not fields.rater and len(differing := rows[~is_repeat & (running_count(voters) > 1)]):
        advice = " If they are two raters' labels, name the raters with --map rater=COLUMN."
        raise groups.conflict(differing[0], "its label", advice)
    # A label that is repeated beside each judge's verdict is one vote.
    has_rater = series.is_filled(fields.columns.table.texts(fields.rater))
    return votes.filter(~is_repeat | (has_rater & ~groups.has_verdicts)[rows])


def _weights(groups: _Groups, votes: pl.DataFrame) -> Floats | None:
    """Each group's sampling weight, from the first of its rows that has a label, or else 1."""
    if not (column := groups.fields.weight) or votes.is_empty():
        return None
    reader, rows = cell_reader(groups.fields, groups.fields.columns.table), votes["row"].to_numpy()
    rows = rows[running_count(groups.codes[rows]) == 1]
    numbers, weights = reader.numbers(column, rows, np.inf), np.ones(groups.codes.max() + 1)
    if len(lacking := rows[~(numbers > 0)]):
        raise reader.error(
            lacking[0],
            column,
            "a labelled row needs a sampling weight above 0. "
            "Fill it in, or rename the column to have it ignored.",
        )
    weights[groups.codes[rows]] = numbers
    return weights


def _case_numbers(groups: _Groups, votes: pl.DataFrame) -> Codes:
    """The case of each row, or -1 if no row of its group has a verdict."""
    is_judged = np.bincount(groups.codes, groups.has_verdicts) > 0
    labelled = groups.codes[votes["row"].to_numpy()]
    if count := len(np.unique(labelled[~is_judged[labelled]])):
        text = "{count:,} labelled cases have no verdict, and are left out."
        groups.fields.note("labels_without_verdicts", text, count=count)
    if not is_judged.any():
        source = groups.fields.table.source
        raise InputError(f"There is no verdict in {source}. Name a file with some.")
    return np.where(is_judged, np.cumsum(is_judged) - 1, -1)[groups.codes]


def _by_judge(entries: Entries, case_of_row: Codes) -> Iterator[tuple[str, Codes]]:
    """Each judge with its entries, both in the order of the cases."""
    cases = case_of_row[entries.rows]
    parts = (
        own[np.argsort(cases[own], kind="stable")] for own in rows_of_each(entries.judges.codes)
    )
    named = zip(entries.judges.levels, parts, strict=True)
    yield from sorted(named, key=lambda each: (cases[each[1][0]], each[1][0]))


def _merged_rows(table: Table, rows: Indices, cases: Codes) -> Table:
    """A row for each case. Where its first row has an empty cell, a later one fills that in."""
    firsts = rows[first_rows(cases)]
    if len(firsts) == len(table):
        return table
    filled = {}
    for name, cells in table.cells.columns.items():
        if not np.array_equal(
            own := rows[first_where(cases, series.is_filled(cells)[rows])], firsts
        ):
            filled[name] = cells.gather(own)
    merged = table.take(firsts)
    return replace(merged.with_series(filled), columns=table.columns) if filled else merged


def _note_unreached(fields: Fields, judged: Mapping[str, Judged]) -> None:
    for judge, own in judged.items():
        scores, values = map(own.orders.column, ("score", "value"))
        if scores.count() and not any(values.drop_nulls().unique()):
            text = "No score of {judge} reaches the threshold. It may be on another scale."
            fields.note("threshold_never_reached", text, judge=judge)


def _audit_cells(fields: Fields, judge: str, rows: Indices) -> Sequence[VerdictCell]:
    """The judge's cells in these rows, if they come from an audit."""
    if (column := fields.verdicts.get(judge)) not in fields.log.judges:
        return ()
    cells: list[Any] = fields.columns.table.series(column).gather(rows).to_list()
    return cells if all(isinstance(cell, VerdictCell) and cell.line for cell in cells) else ()


def _probe_lines(
    judged: Mapping[str, Judged], cells: Mapping[str, Sequence[VerdictCell]], ids: pl.Series
) -> Iterator[Line]:
    for judge, own in cells.items():
        for case, cell in zip(judged[judge].cases, own, strict=False):
            yield from (
                {**line, "judge": judge, "case": ids[int(case)]} for line in cell.probe_lines
            )
