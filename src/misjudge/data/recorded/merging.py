"""From rows to records. The rows that several judges or raters have for one case become one."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from misjudge.data.columns import Columns
from misjudge.data.dataset import field_value, question_clusters
from misjudge.data.labels import Meanings, UnexplainedLabelError, as_number
from misjudge.data.names import TEXT_FIELDS, is_label
from misjudge.data.recorded.dataset import Judged, Reading, Record, with_votes
from misjudge.data.recorded.fields import Fields
from misjudge.data.recorded.log import Given, Log
from misjudge.data.tables import Row
from misjudge.errors import InputError
from misjudge.records import Case, Task, Value, Verdict
from misjudge.text import as_text

MODELS = ("model", "model_a", "model_b")


@dataclass
class _Item:
    number: int
    place: str
    row: dict[str, Any]
    judged: dict[str, Judged] = field(default_factory=dict)
    votes: list[tuple[str, Value]] = field(default_factory=list)
    weight: float | None = None


def read_cell(cell: Any, meanings: Meanings, task: Task, where: str) -> Value | None:
    cell = cell.value if isinstance(cell, Given) else cell
    try:
        return meanings.read(cell, task)
    except UnexplainedLabelError as error:
        raise InputError(f"{where}: '{as_text(cell)[:80]}' {error}") from None


class Merger:
    def __init__(self, log: Log, fields: Fields, task: Task, reading: Reading) -> None:
        self._log, self._fields, self._task, self._reading = log, fields, task, reading
        self._columns, self._table = fields.columns, fields.columns.table
        self._labels = self._meanings(reading.labels)
        self._verdicts = self._meanings(reading.verdicts)
        self.notes: list[str] = []

    def _meanings(self, given: Meanings) -> Meanings:
        if given.threshold is None:
            given = replace(given, threshold=self._log.threshold)
        is_pair = self._task.name == "pairwise"
        if is_pair and self._columns.slots_are_numbered and not given.words(self._task):
            return replace(given, positive=["1"], negative=["2"])
        return given

    def _where(self, place: str, column: str) -> str:
        return f"{self._table.source}, {place}, column '{column}'"

    def _cells(self, row: Row, names: Sequence[str]) -> tuple[str, ...]:
        of_field = self._columns.of_field
        return tuple(as_text(row.get(of_field.get(name, ""))).strip() for name in names)

    def _keys(self) -> list[Any]:
        """What makes two rows one case: the id and the models, or else all the text."""
        rows, fields = self._table.rows, self._fields
        if not (fields.judge or fields.rater or self._log.family):
            return list(range(len(rows)))
        texts = [self._cells(row, TEXT_FIELDS) for row in rows]
        keys = [
            (*self._cells(row, ("id", *MODELS, "turn")), as_text(row.get(fields.cluster or "")))
            for row in rows
        ]
        wordings = defaultdict[Any, set[Any]](set)
        for key, text in zip(keys, texts, strict=True):
            wordings[key] |= {text} if any(text) else set()
        if not any(key[0] or key[-1] or wordings[key] for key in keys):
            self.notes.append(
                "Rows have no id and no text, so each is taken for a case of its own."
            )
            return list(range(len(rows)))
        return [(k, t) if len(wordings[k]) > 1 else k for k, t in zip(keys, texts, strict=True)]

    def _items(self) -> list[_Item]:
        items: dict[Any, _Item] = {}
        seen, table, fields = Counter[Any](), self._table, self._fields
        rows = zip(self._keys(), table.rows, table.places, strict=True)
        for number, (key, row, place) in enumerate(rows, start=1):
            judged = dict(self._judged(row, place))
            # A judge's second row for a key is a second try, unless it is there for another rater.
            turn = (key, *judged, as_text(row.get(fields.rater or "")))
            seen[turn] += bool(judged)
            item = items.setdefault((key, max(seen[turn], 1)), _Item(number, place, dict(row)))
            item.row |= {c: v for c, v in row.items() if item.row.get(c) in (None, "")}
            for judge, each in judged.items():
                if item.judged.setdefault(judge, each).value != each.value:
                    raise self._conflict(item, place, f"{judge}'s verdict")
            self._add_votes(item, row, place, is_repeat=bool(judged))
        return list(items.values())

    def _conflict(self, item: _Item, place: str, what: str) -> InputError:
        return InputError(
            f"{self._table.source}: {item.place} and {place} are one case, but {what} differs. If "
            "they are two cases, give each an id of its own. If they are two raters' labels, name "
            "the raters' column with --map rater=COLUMN."
        )

    def _judged(self, row: Row, place: str) -> Iterator[tuple[str, Judged]]:
        fields = self._fields
        for name, column in fields.verdicts.items():
            cell = row.get(column)
            judge = as_text(row.get(fields.judge)).strip() if fields.judge else name
            if cell in (None, "") and (self._log.family or not judge):
                continue
            if not judge:
                where = self._where(place, fields.judge or "")
                raise InputError(f"{where}: it is empty. Name the judge that gave this verdict.")
            given = cell if isinstance(cell, Given) else self._given(row, name, place)
            swapped = self._verdict(given.swapped, place, column) if given.swapped else None
            yield judge, Judged(self._verdict(given, place, column), swapped, given)

    def _given(self, row: Row, name: str, place: str) -> Given:
        fields = self._fields
        other = Given(row.get(fields.swapped[name])) if fields.swapped else None
        chance = self._number(row, fields.probabilities.get(name), place, most=1)
        reply = as_text(row.get(fields.reply or ""))
        return Given(row.get(fields.verdicts[name]), "ok", reply, chance, swapped=other)

    def _number(self, row: Row, column: str | None, place: str, most: float) -> float | None:
        if column is None or not as_text(cell := row.get(column)).strip():
            return None
        if (number := as_number(cell)) is None or not 0 <= number <= most:
            wanted = "a probability from 0 to 1" if most == 1 else "a sampling weight"
            raise InputError(
                f"{self._where(place, column)}: '{as_text(cell)[:80]}' is not {wanted}. "
                "Mend it, or rename the column to have it passed over."
            )
        return number

    def _verdict(self, given: Given, place: str, column: str) -> Verdict:
        if given.outcome != "ok":
            return Verdict(given.outcome, reply=given.reply)
        where, is_cut = self._where(place, column), self._verdicts.threshold is not None
        score = as_number(given.value) if is_cut and given.score is None else given.score
        cell = score if is_cut and given.score is not None else given.value
        value = read_cell(cell, self._verdicts, self._task, where)
        if value is None:
            reply = given.reply or as_text(given.value)
            return Verdict("unparsed" if reply.strip() else "error", reply=reply)
        if self._task.name == "score" and isinstance(value, bool):
            raise InputError(f"{where}: '{as_text(cell)}' is no score. Leave out --scale.")
        return Verdict("ok", value, given.probability, score, reply=given.reply)

    def _add_votes(self, item: _Item, row: Row, place: str, *, is_repeat: bool) -> None:
        """`is_repeat`: a label that stands beside each judge's verdict is still one vote."""
        fields, earlier = self._fields, dict(item.votes)
        rater = as_text(row.get(fields.rater or "")).strip()
        for column in fields.labels:
            for name, cell in votes_in(row.get(column), self._log.criterion):
                vote = read_cell(cell, self._labels, self._task, self._where(place, column))
                name = name or rater or column
                if vote is None or (name in earlier and is_repeat and earlier[name] == vote):
                    continue
                if name in earlier and not rater:
                    raise self._conflict(item, place, "its label")
                item.votes.append((name, vote))
                item.weight = item.weight or self._weight(row, place)

    def _weight(self, row: Row, place: str) -> float | None:
        column = self._fields.weight
        if column and not (weight := self._number(row, column, place, most=float("inf"))):
            raise InputError(
                f"{self._where(place, column)}: a labelled row needs a sampling weight above 0. "
                "Fill it in, or rename the column to have it passed over."
            )
        return weight if column else None

    def _ids(self, items: Sequence[_Item]) -> list[str]:
        names = [self._cells(item.row, ["id"])[0] or str(item.number) for item in items]
        if len(set(names)) < len(names):
            names = [
                "/".join(filter(None, (name, *self._cells(item.row, MODELS))))
                for name, item in zip(names, items, strict=True)
            ]
        seen, ids = Counter[str](), []
        for name in names:
            seen[name] += 1
            ids.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
        if repeats := len(names) - len(seen):
            self.notes.append(
                f"{repeats:,} rows repeat an id, such as '{seen.most_common(1)[0][0]}'. "
                "They count as further tries at that question."
            )
        return ids

    def _clusters(self, items: Sequence[_Item], fields: Sequence[Mapping[str, Any]]) -> list[str]:
        column, of_field = self._fields.cluster, self._columns.of_field
        if column is None and "question" not in of_field:
            column = of_field.get("id")
        named = [as_text(item.row.get(column or "")).strip() for item in items]
        if all(named):
            return named
        return [own or text for own, text in zip(named, question_clusters(fields), strict=True)]

    def records(self) -> tuple[list[Record], Columns]:
        """With the columns of a table that has a row for each."""
        items = self._items()
        if unjudged := sum(not item.judged and bool(item.votes) for item in items):
            self.notes.append(f"{unjudged:,} labelled cases have no verdict, and are left out.")
        items = [item for item in items if item.judged]
        of_field = {f: c for f, c in self._columns.of_field.items() if not is_label(f)}
        fields = [
            {**{f: field_value(f, item.row.get(c)) for f, c in of_field.items()}, "id": name}
            for item, name in zip(items, self._ids(items), strict=True)
        ]
        records = []
        for item, own, cluster in zip(items, fields, self._clusters(items, fields), strict=True):
            case = Case(own["id"], own, cluster=cluster)
            case = with_votes(case, item.votes, f"{self._table.source}, {item.place}")
            records.append(Record(case, item.judged, item.weight))
        rows, places = [item.row for item in items], [item.place for item in items]
        return records, Columns(replace(self._table, rows=rows, places=places), of_field)


def votes_in(cell: Any, criterion: str | None) -> list[tuple[str, Any]]:
    """A cell can hold several raters' labels, or a label for each criterion. "" is no name."""
    if isinstance(cell, Mapping) and criterion:
        cell = cell.get(criterion)
    if not isinstance(cell, list):
        return [("", cell)]
    return [
        (as_text(each[0]), each[1]) if isinstance(each, list) and len(each) == 2 else (f"{n}", each)
        for n, each in enumerate(cell, start=1)
    ]
