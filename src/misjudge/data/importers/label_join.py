"""Finds the case of each row in a table of ids and labels, and checks that against the data."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import special

from misjudge.core import InputError, Note
from misjudge.core.arrays import Codes, Indices, Mask
from misjudge.core.categorical import first_rows
from misjudge.core.text import plain_value
from misjudge.data import series
from misjudge.data.importers.case_keys import MODELS
from misjudge.data.importers.fields import ColumnFinder
from misjudge.data.importers.imported import Imported
from misjudge.data.importers.options import DEFAULT_SLICES
from misjudge.data.names import plain_name

NO_CASE = -1
# Two joins are compared on at most this many labels, by a sign test at this level.
_MOST_VOTES, _P_VALUE = 2000, 0.01


@dataclass(frozen=True)
class LabelledCases:
    """For each row: its case or NO_CASE, and whether it lists its pair in the opposite order."""

    cases: Indices
    is_reversed: Mask


class LabelJoin:
    def __init__(self, data: Imported, finder: ColumnFinder) -> None:
        self._data, self._table, self._cases = data, finder.table, data.columns.table
        table, of_field = finder.table, data.columns.of_field
        # Each maps a column of the labels to a column of the verdicts.
        shared = {c: other for other in of_field.values() for c in table.named(other)}
        models = {f: c for f in MODELS if f in of_field for c in finder.find(f)}
        self._required = {column: of_field[field] for field, column in models.items()}
        self._required |= {
            c: shared[c] for c in table.named("turn", *DEFAULT_SLICES) if c in shared
        }
        self._optional = {c: other for c, other in shared.items() if c not in self._required}
        self._sides = [models[f] for f in MODELS[1:] if f in models and data.task.is_pair]
        self._texts = {
            f: c for c, other in shared.items() for f in of_field if of_field[f] == other
        }
        if not (found := finder.find("id")):
            likely = [c for c in shared if table.texts(c).is_unique().all()]
            likely += [c for c in shared if shared[c] == data.fields.cluster]
            raise InputError(
                f"{table.source} has no column 'id', which says whose label a row holds. Its "
                f"columns are: {', '.join(table.columns)}. "
                + (
                    f"To join both files on a column, give --map id={likely[0]}."
                    if likely
                    else "Say which with --map labels.id=COLUMN."
                )
            )
        self._ids = table.texts(found[0])

    def matches(self) -> LabelledCases:
        """Matches by id, models and slices, and if that leaves several cases, by other columns."""
        data, table = self._data, self._table
        own = self._cases.texts(data.columns.of_field.get("id"))
        found, counts = self._match(data.case_ids, own)
        # With --where, a label's case may have been filtered out.
        is_wrong = (counts > 1) | ((counts == 0) & (not data.fields.options.where))
        for row in np.flatnonzero(is_wrong)[:1].tolist():
            start, name = f"{table.source}, {table.place(row)}", self._ids[row]
            if counts[row]:
                raise InputError(
                    f"{start}: {counts[row]} verdicts have the id '{name}'. Add the columns that "
                    "tell them apart to the labels, or give each case an id of its own."
                )
            also = f" and that {', '.join(self._required)}" if self._required else ""
            raise InputError(f"{start}: no verdict has the id '{name}'{also}. {self._way_out()}")
        self._check_texts(found)
        return LabelledCases(found.cases, found.is_reversed | self._has_exchanged_texts(found))

    def _way_out(self) -> str:
        if columns := self._columns_with_the_ids():
            return f"If the ids are those in '{columns[0]}', give --map id={columns[0]}."
        if "id" not in self._data.columns.of_field:
            return (
                f"{self._data.source} has no column 'id', so its rows are numbered from 1. Name "
                "its ids with --map id=COLUMN."
            )
        return "Fix or remove it."

    def _match(self, *ids: pl.Series) -> tuple[LabelledCases, Codes]:
        """Also how many cases fit each row. Each of `ids` has a name for each case."""
        named = pl.concat(pl.DataFrame({"id": each}).with_row_index("case") for each in ids)
        named = named.filter(pl.col("id").is_in(self._ids.implode())).unique(maintain_order=True)
        size, required = len(self._table), self._required
        cases, counts, is_reversed = (
            np.full(size, NO_CASE),
            np.zeros(size, int),
            np.zeros(size, bool),
        )
        orders = [required]
        if len(self._sides) == 2:
            a, b = self._sides
            orders.append({**required, a: required[b], b: required[a]})
        is_open = np.ones(size, bool)
        for number, columns in enumerate(orders):
            rows = np.flatnonzero(is_open)
            cases[rows], counts[rows] = self._look_up(rows, named, columns)
            is_reversed[rows], is_open = bool(number), is_open & (counts == 0)
            rows = rows[counts[rows] > 1]
            cases[rows], counts[rows] = self._look_up(rows, named, columns | self._optional)
        return LabelledCases(np.where(counts == 1, cases, NO_CASE), is_reversed), counts

    def _look_up(
        self, rows: Indices, named: pl.DataFrame, columns: Mapping[str, str]
    ) -> tuple[Codes, Codes]:
        """For each of these rows, a case with its id that agrees in `columns`, and their number."""
        if not (len(rows) and len(named)):
            return np.full(len(rows), NO_CASE), np.zeros(len(rows), int)
        cases = named["case"].to_numpy().astype(np.intp)
        keys = [pl.concat([named["id"], self._ids.gather(rows)])]
        for own, other in columns.items():
            both = self._cases.texts(other).gather(cases), self._table.texts(own).gather(rows)
            keys.append(series.converted(pl.concat(both), plain_value))
        codes, _ = series.codes_of(keys)
        wanted = codes[len(cases) :]
        counts = np.bincount(codes[: len(cases)], minlength=codes.max() + 1)[wanted]
        return cases[np.where(counts > 0, first_rows(codes)[wanted], 0)], counts

    def _both_texts(
        self, found: LabelledCases, own: str, other: str
    ) -> tuple[pl.Series, pl.Series]:
        """A field of each row, and another of its case."""
        texts = self._cases.texts(self._data.columns.of_field[other])
        return self._table.texts(self._texts[own]), texts.gather(np.maximum(found.cases, 0))

    def _check_texts(self, found: LabelledCases) -> None:
        """Stops if most labels come with the text of another case than the one with their id."""
        for field in self._texts.keys() & {"question", "response"}:
            own, other = self._both_texts(found, field, field)
            known = self._cases.texts(self._data.columns.of_field[field])
            is_other = ((own != other) & (own != "") & own.is_in(known.implode())).to_numpy()
            is_other = is_other & (found.cases != NO_CASE)
            if is_other.sum() > (found.cases != NO_CASE).sum() / 2:
                raise InputError(
                    f"{self._table.source}, {self._table.place(is_other.argmax())}: its {field} is "
                    "that of another case than the one with its id, as in most rows. Name the "
                    "right ids with --map id=COLUMN and --map labels.id=COLUMN."
                )

    def _has_exchanged_texts(self, found: LabelledCases) -> Mask | bool:
        if self._sides or not (
            self._data.task.is_pair and self._texts.keys() >= {"response_a", "response_b"}
        ):
            return False
        a, case_b = self._both_texts(found, "response_a", "response_b")
        b, case_a = self._both_texts(found, "response_b", "response_a")
        return ((a == case_b) & (b == case_a) & (a != b)).to_numpy()

    def _columns_with_the_ids(self) -> list[str]:
        """The verdicts' columns, other than their id, that hold the ids of the labels."""
        data, found = self._data, []
        for column in (c for field, c in data.columns.of_field.items() if field != "id"):
            is_there = self._ids.is_in((texts := self._cases.texts(column)).implode())
            if is_there.any() if data.fields.options.where else is_there.all():
                is_id = column == data.fields.cluster or plain_name(column).endswith(("id", "idx"))
                found += [column] if is_id or texts.is_unique().all() else []
        return found

    def check_row_numbers(self, found: LabelledCases, votes: pl.DataFrame) -> Iterator[Note]:
        """For verdicts with no id. `votes` has each label's `row` and `value`."""
        data, source = self._data, self._table.source
        if "id" in data.columns.of_field or "id" in data.fields.options.named:
            return
        start = f"{data.source} has no column 'id'"
        anyway = "If they are its row numbers, from 1, give --map id=."
        is_confirmed = False
        for column in self._columns_with_the_ids():
            other = self._match(self._cases.texts(column))[0].cases
            if (other == found.cases).all():
                is_confirmed = True
            elif not self._fits_better(votes, found.cases, other):
                raise InputError(
                    f"{start}. If the ids of {source} are those in its column '{column}', give "
                    f"--map id={column}. {anyway}"
                )
        if is_confirmed:
            return
        at_random = np.random.default_rng(0).permutation(found.cases)
        if data.fields.options.where and not self._fits_better(votes, found.cases, at_random):
            raise InputError(
                f"{start}, and --where changes the numbers of its rows. Name the ids of {source} "
                "with --map id=COLUMN. If they number the rows that are kept, give --map id=."
            )
        following = np.where(found.cases + 1 < len(data), found.cases + 1, NO_CASE)
        if self._fits_better(votes, following, found.cases):
            raise InputError(
                f"{start}, and the labels of {source} fit much better if their ids count its rows "
                f"from 0. Add a column of ids, and name it with --map id=COLUMN. {anyway}"
            )
        text = "{verdicts} has no column 'id', so the ids of {labels} are read as its row numbers, "
        text += "from 1. If a column holds them, give --map id=COLUMN."
        yield Note("joined_by_row_number", text, verdicts=data.source, labels=source)

    def _fits_better(self, votes: pl.DataFrame, one: Codes, other: Codes) -> bool:
        """Whether the labels are surely closer to the verdicts of one join's cases."""
        data, gaps = self._data, list[float]()
        verdicts = np.append(data.verdict_values(data.judges[0]), np.array([None]))  # For NO_CASE.
        for row, label in votes.head(_MOST_VOTES).select("row", "value").iter_rows():
            own, others = verdicts[one[row]], verdicts[other[row]]
            if own is not None and others is not None:
                gaps.append(data.task.credit(own, label) - data.task.credit(others, label))
        wins, losses = sum(gap > 0 for gap in gaps), sum(gap < 0 for gap in gaps)
        return bool(wins and special.bdtr(losses, wins + losses, 0.5) < _P_VALUE)
