"""Reads the user's files as logs, and regroups them into one for each data set and criterion."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import compress
from typing import Any

from misjudge.core import InputError
from misjudge.core.text import as_text, distinct_names, plain_value
from misjudge.data.columns import column_named
from misjudge.data.importers.formats import read_logs
from misjudge.data.importers.imported import Imported
from misjudge.data.importers.label_files import with_labels
from misjudge.data.importers.log import Log, VerdictCell
from misjudge.data.importers.merging import import_log
from misjudge.data.importers.options import ImportOptions
from misjudge.data.importers.sheet_design import is_sheet
from misjudge.data.labels import is_one_of
from misjudge.data.names import SYNONYMS
from misjudge.data.tables import Row, read_table, stacked


def read_recorded(
    inputs: Sequence[Any], labels: Sequence[Any], options: ImportOptions
) -> list[Imported]:
    """Each input is a path or rows in memory. `labels` are sheets, or tables of ids and labels.

    The steps: `formats` reads each input as logs; this module filters and joins them; `fields`
    finds their columns and their task; `cells` reads the values; `matching` and `merging` make
    cases of the rows; and `label_files` adds the labels of other files.
    """
    mapped = [column for columns in options.named.values() for column in columns]
    logs = [log for each in inputs for log in read_logs(each, mapped)]
    label_tables = {log.table.source: log.table for log in logs if is_sheet(log.table)}
    for number, each in enumerate(labels, start=1):
        table = read_table(each, ["key", "design"])
        source = table.source if isinstance(each, str | os.PathLike) else f"labels {number}"
        label_tables[source] = replace(table, source=source)
    if not (logs := [log for log in logs if not is_sheet(log.table)]):
        raise InputError(
            "Name the file of recorded verdicts. A labelling sheet holds none, and goes beside "
            "that file with --labels."
        )
    for name, wanted in options.where.items():
        logs = _filtered(logs, name, wanted, options)
    joined = map(_split_by_grader, _joined(logs))
    parts = [part for log in joined for part in (log.split(log) if log.split else [log])]
    logs = list(_chosen_criteria(parts, options))
    keys = [(log.family or id(log), log.table.name) for log in logs]
    distinct = dict.fromkeys(keys)
    names = dict(zip(distinct, distinct_names(name for _, name in distinct), strict=True))
    datasets = [import_log(log, names[key], options) for log, key in zip(logs, keys, strict=True)]
    # Two copies of a sheet are two raters' labels, even if the files have one name.
    for number, table in enumerate(label_tables.values(), start=1):
        datasets = with_labels(datasets, replace(table, name=f"labels {number}"), options)
    return datasets


def _filtered(
    logs: Sequence[Log], name: str, wanted: Sequence[str], options: ImportOptions
) -> list[Log]:
    """Applies one --where. A log that lacks the column stays whole, so it can select raters."""
    aliases = (options.named.get(name, ()), [name], SYNONYMS.get(name, ()))
    patterns = [plain_value(each) for each in wanted if "*" in each]

    def matches(cell: Any) -> bool:
        return is_one_of(cell, wanted) or any(fnmatchcase(plain_value(cell), p) for p in patterns)

    filtered, seen = [], list[Any]()
    for log in logs:
        table = log.table
        if found := [column for names in aliases for column in table.named(*names)]:
            seen += (row.get(found[0]) for row in table.rows)
            kept = [matches(row.get(found[0])) for row in table.rows]
            log = replace(log, table=table.take(compress(range(len(table)), kept)))
        filtered.append(log)
    if not seen:
        column_named(logs[0].table, name, f"--where {name}")
    if not any(map(matches, seen)):
        values = ", ".join(list(dict.fromkeys(map(as_text, seen)))[:10])[:300]
        raise InputError(
            f"--where {name}={','.join(wanted)} leaves no row. Its values are such as: {values}."
        )
    return [log for log in filtered if log.table.rows]


def _joined(logs: Iterable[Log]) -> Iterator[Log]:
    """Joins the logs of one family and criterion."""
    families: dict[object, list[Log]] = {}
    for log in logs:
        families.setdefault((log.family or id(log), log.criterion), []).append(log)
    for family in families.values():
        first, *others = family = sorted(family, key=lambda log: not log.judges)
        if not others:
            yield first
            continue
        yield replace(
            first,
            table=stacked([log.table for log in family]),
            judges=list(dict.fromkeys(judge for log in family for judge in log.judges)),
            named={field: names for log in family for field, names in log.named.items()},
            audit_probes={judge: ran for log in family for judge, ran in log.audit_probes.items()},
        )


def _split_by_grader(log: Log) -> Log:
    """A scorer that used another model in each log becomes a judge for each model."""

    def grader(row: Row, judge: str) -> str:
        return cell.grader if isinstance(cell := row.get(judge), VerdictCell) else ""

    rows, judges = log.table.rows, []
    for judge in log.judges:
        graders = sorted({grader(row, judge) for row in rows} - {""})
        judges += [f"{judge} ({each})" for each in graders] if len(graders) > 1 else [judge]
        if len(graders) > 1:
            rows = [
                {f"{c} ({grader(row, c)})" if c == judge else c: cell for c, cell in row.items()}
                for row in rows
            ]
    columns = [c for c in log.table.columns if c not in log.judges]
    table = log.table.with_rows(rows, columns=[*columns, *judges])
    return replace(log, table=table, judges=judges)


def _chosen_criteria(logs: Sequence[Log], options: ImportOptions) -> Iterator[Log]:
    """--map verdict= selects among a log's criteria. One whose judge is the label is dropped."""
    wanted, as_labels = options.named.get("verdict", ()), options.named.get("label", ())
    for log in logs:
        siblings = [each for each in logs if log.family and each.family == log.family]
        if len(siblings) < 2:
            yield log
        elif own := [name for name in wanted if name in log.judges]:
            yield replace(log, named={**log.named, "verdict": own})
        elif wanted:
            # The wanted column is no criterion's judge, so it is read once, for the whole log.
            if log is siblings[0] and not any(n in s.judges for n in wanted for s in siblings):
                yield replace(log, criterion=None)
        elif set(log.judges) - set(as_labels):
            yield log
