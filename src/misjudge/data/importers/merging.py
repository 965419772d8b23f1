"""Makes a data set of a log, by merging the rows that judges and raters have for one case."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from misjudge.core import Case, InputError
from misjudge.core.trial_table import TrialTable
from misjudge.data.columns import Columns
from misjudge.data.dataset import Dataset, case_fields, group_names, question_clusters, split_by
from misjudge.data.importers.cells import CellReader
from misjudge.data.importers.checklists import item_fields, recorded_items
from misjudge.data.importers.fields import Fields
from misjudge.data.importers.imported import Imported, Sampling, Vote, with_votes
from misjudge.data.importers.log import Log, Orders
from misjudge.data.importers.matching import MODELS, match_rows
from misjudge.data.importers.options import DEFAULT_SLICES, ImportOptions
from misjudge.data.names import is_label, plain_name, text_fields
from misjudge.data.tables import Row, text_in, texts_in

# A default slice with more values than this is left out.
_MOST_DEFAULT_VALUES = 30


@dataclass(slots=True)
class _Group:
    """The rows of one case. `number` and `place` are those of the first."""

    number: int
    place: str
    row: Row
    verdicts: dict[str, Orders] = field(default_factory=dict)
    # From rows that list the pair in the opposite order.
    reversed: dict[str, Orders] = field(default_factory=dict)
    votes: list[Vote] = field(default_factory=list)
    weight: float | None = None


def import_log(log: Log, name: str, options: ImportOptions) -> Imported:
    fields = item_fields(log, options)
    groups = _with_verdicts(_groups(fields), fields)
    rows, places = [group.row for group in groups], [group.place for group in groups]
    of_field = {f: column for f, column in fields.columns.of_field.items() if not is_label(f)}
    columns = Columns(fields.columns.table.with_rows(rows, places=places), of_field)
    stored = (next(iter(group.verdicts.values())).cell.line.get("item") for group in groups)
    items = recorded_items(columns, list(stored)) if fields.task.has_items else {}
    of_id = dict(zip(items or _ids(groups, fields), groups, strict=True))
    values = case_fields(columns, list(of_id), text_fields(fields.task))
    both = zip(values, _clusters(rows, values, fields), strict=True)
    cases = [Case(own["id"], own, cluster=name, item=items.get(own["id"])) for own, name in both]
    if items:
        first = {case.row_id: case.cluster for case in reversed(cases)}
        cases = [replace(case, cluster=first[case.row_id]) for case in cases]
    cases = with_votes(cases, {i: group.votes for i, group in of_id.items()}, log.table.source)
    orders: dict[str, dict[str, Orders]] = {}
    for case_id, group in of_id.items():
        for judge, each in group.verdicts.items():
            orders.setdefault(judge, {})[case_id] = each
    for judge, own in orders.items() if options.verdicts.threshold is not None else ():
        verdicts = [each.verdict for each in own.values()]
        if any(v.score is not None for v in verdicts) and not any(v.value for v in verdicts):
            text = "No score of {judge} reaches the threshold. It may be on another scale."
            fields.note("threshold_never_reached", text, judge=judge)
    # An audit's probes can't be summarised again if its verdicts are read as another task.
    has_probes = fields.task == log.table.task
    probe_lines = (
        {**line, "judge": judge, "case": case_id}
        for judge, own in orders.items()
        for case_id, each in own.items()
        for line in each.cell.probe_lines
    )
    return Imported(
        name=name,
        criterion=log.criterion,
        task=fields.task,
        dataset=Dataset.of(columns, cases, _slices(columns, options.by)),
        fields=fields,
        orders=orders,
        probe_trials=TrialTable.from_lines(probe_lines if has_probes else ()),
        probes=log.audit_probes if has_probes else {},
        sampling=Sampling({i: group.weight for i, group in of_id.items() if group.weight}),
        notes=fields.notes,
        table=log.table,
        format=log.format,
        is_against_baseline=log.is_against_baseline,
    )


def _groups(fields: Fields) -> list[_Group]:
    reader, seen = CellReader(fields), Counter[Any]()
    groups: dict[tuple[Any, int], _Group] = {}
    rows = zip(fields.columns.table.located, match_rows(fields), strict=True)
    for number, ((place, row), (aligned, key, is_reversed)) in enumerate(rows, start=1):
        verdicts, rater = (
            reader.verdicts(row, place, is_reversed=is_reversed),
            text_in(row, fields.rater),
        )
        # A judge's second row for a key is a second try, unless it is there for another rater.
        series = (key, is_reversed, *verdicts, rater)
        tries = seen[series] = seen.get(series, 0) + bool(verdicts)
        if (group := groups.get((key, tries or 1))) is None:
            group = groups[key, tries or 1] = _Group(number, place, aligned)
        else:
            gaps = {c: v for c, v in aligned.items() if group.row.get(c) in (None, "")}
            group.row = {**group.row, **gaps}
        for judge, new in verdicts.items():
            own, new = (group.reversed, new.mirrored()) if is_reversed else (group.verdicts, new)
            # If a case has a row for each rater, only one of them needs to hold the verdict.
            if judge not in own or own[judge].value is None:
                own[judge] = new
            elif new.value not in (None, own[judge].value):
                raise _conflict(fields, group, place, f"the verdict of {judge}")
        for name, vote in reader.votes(row, place, is_reversed=is_reversed):
            group.weight = group.weight or reader.weight(row, place)
            # A label that is repeated beside each judge's verdict is one vote.
            if (name, vote) in group.votes and (verdicts or not rater):
                continue
            if not fields.rater and name in dict(group.votes):
                advice = " If they are two raters' labels, name the raters with --map rater=COLUMN."
                raise _conflict(fields, group, place, "its label", advice)
            group.votes.append((name, vote))
    retries = (group for (_, tries), group in groups.items() if tries > 1)
    if fields.judge and any(len(group.verdicts) > 1 for group in retries):
        fields.note(
            "matched_by_order",
            "Nothing tells some tries at one case apart, so the judges' rows are matched by their "
            "order. If that may differ, give each try an id.",
        )
    return list(groups.values())


def _conflict(fields: Fields, group: _Group, place: str, what: str, advice: str = "") -> InputError:
    return InputError(
        f"{fields.table.source}: {group.place} and {place} are one case, but {what} differs. If "
        f"they are two cases, give each an id of its own.{advice}"
    )


def _with_verdicts(groups: Sequence[_Group], fields: Fields) -> list[_Group]:
    """If a judge has a row for each order, the reversed row becomes its swapped verdict."""
    for group in (each for each in groups if each.reversed):
        group.verdicts = group.reversed | group.verdicts
        for judge, other in group.reversed.items():
            if (own := group.verdicts[judge]) is not other:
                group.verdicts[judge] = own._replace(swapped=own.swapped or other.verdict)
    if count := sum(not group.verdicts and bool(group.votes) for group in groups):
        text = "{count:,} labelled cases have no verdict, and are left out."
        fields.note("labels_without_verdicts", text, count=count)
    if not (judged := [group for group in groups if group.verdicts]):
        raise InputError(f"There is no verdict in {fields.table.source}. Name a file with some.")
    return judged


def _ids(groups: Sequence[_Group], fields: Fields) -> list[str]:
    """Where the file's ids repeat, the models' names and then a number make them unique."""
    own, *models = map(fields.columns.of_field.get, ("id", *MODELS))
    names = [text_in(group.row, own) or str(group.number) for group in groups]
    if len(set(names)) == len(names):
        return names
    seen, ids = Counter[str](), dict[str, None]()
    for short, group in zip(names, groups, strict=True):
        case_id = name = "/".join(filter(None, (short, *texts_in(group.row, models))))
        while case_id in ids:
            seen[name] += 1
            case_id = f"{name} ({seen[name] + 1})"
        ids[case_id] = None
    if seen:
        text = "{count:,} rows repeat an id, such as '{id}'. "
        text += "They count as further tries at that question."
        fields.note("repeated_ids", text, count=seen.total(), id=seen.most_common(1)[0][0])
    return list(ids)


def _clusters(rows: Sequence[Row], values: Sequence[Row], fields: Fields) -> list[str]:
    column, of_field = fields.cluster, fields.columns.of_field
    if column is None and "question" not in of_field:
        column = of_field.get("id")
    named = [text_in(row, column) for row in rows]
    if all(named):
        return named
    return [own or text for own, text in zip(named, question_clusters(values), strict=True)]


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
        and 1 < len(set(group_names(columns, column))) <= _MOST_DEFAULT_VALUES
    ]
