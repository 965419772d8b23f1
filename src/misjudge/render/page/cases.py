"""The cases to browse, each with all its verdicts. A large report shows a sample."""

from collections.abc import Iterator
from dataclasses import dataclass
from heapq import nsmallest
from itertools import chain, islice, zip_longest
from typing import Any

import numpy as np

from misjudge.core import Value
from misjudge.core.arrays import Indices
from misjudge.core.categorical import Categorical
from misjudge.core.text import readable, stable_hash
from misjudge.core.trial_table import Line, TrialTable
from misjudge.core.trials import ORIGINAL
from misjudge.data.names import TEXT_FIELDS
from misjudge.results.report import ReportData, RunSummary
from misjudge.results.sections import clipped, visible

_MAX_CASES, _MAX_REPLY_LENGTH = 1000, 200
# Of more candidates than this, a fast hash picks so many, and only those get the stable one.
_MAX_CANDIDATES = 20_000
ERRORS = _WRONG, _NO_VERDICT = "wrong verdict", "no verdict"
_CASE_KEYS = ("judge", "dataset", "criterion", "case")
_EDIT_KEYS = (
    "probe",
    "variant",
    "outcome",
    "verdict",
    "reply",
    "swapped",
    "expected",
    "expected_from",
)


def _error(run: RunSummary, verdict: Value | None, label: Value | None) -> str | None:
    if verdict is None:
        return _NO_VERDICT
    # A score can differ from its label without being wrong.
    return _WRONG if not run.kind.is_numeric and label not in (None, verdict) else None


@dataclass(frozen=True)
class ShownCase:
    # Its position among the unedited cases of trials.jsonl.
    position: int
    run: RunSummary
    original: Line
    edited: list[Line]

    @property
    def tags(self) -> list[str]:
        error = _error(self.run, self.original["verdict"], self.original["label"])
        probes = dict.fromkeys(line["probe"] for line in self.edited if self.is_flagged(line))
        return [error, *probes] if error else [*probes]

    def is_flagged(self, line: Line) -> bool:
        """Whether a verdict differs from the one that its edit deserves, or else from the first."""
        verdict, first, kind = line["verdict"], self.original["verdict"], self.run.kind
        if verdict is None:
            return False
        if line.get("expected_from") != "construction":
            return first is not None and kind.differ(first, verdict)
        if kind.is_numeric:
            return kind.accepts(verdict) != kind.accepts(line["expected"])
        return bool(verdict != line["expected"])

    @property
    def texts(self) -> Iterator[tuple[str, str]]:
        fields = self.original["fields"]
        known = (name for name in fields if name in TEXT_FIELDS or name in self.run.columns)
        for name in (name for name in known if name != "id" and not name.startswith("label")):
            if text := readable(fields[name]):
                yield name.replace("_", " ").capitalize(), visible(text)

    def in_words(self, value: Any, absent: str = "") -> str:
        return absent if value is None else self.run.kind.in_words(value)

    @property
    def rows(self) -> Iterator[tuple[str, str, str, bool, str]]:
        """Each edit's probe, variant and verdict, whether that is flagged, and the reply."""
        for line in self.edited:
            reply = clipped(line["reply"] or "", _MAX_REPLY_LENGTH)
            if reply and (order := line.get("swapped")):
                reply += f" ({self.run.kind.rotated('a', int(order))} was shown as A)"
            verdict = self.in_words(line["verdict"], line["outcome"])
            yield line["probe"], visible(line["variant"]), verdict, self.is_flagged(line), reply


def draw(report: ReportData) -> tuple[list[ShownCase], int]:
    """The cases that may be shown, and the number of all cases.

    They are in a seeded order, in which those with a wrong or missing verdict alternate with the
    others.
    """
    table = TrialTable.from_lines(report.trials)
    of_key: dict[Any, RunSummary] = {run.key: run for run in report.sections}
    is_original = table.categorical("probe").holds(ORIGINAL.probe)
    rows, ids = np.flatnonzero(is_original), table.frame["case"]
    runs = Categorical.zip(*map(table.categorical, _CASE_KEYS[:3])).take(rows)
    verdicts, labels = (table.categorical(key).take(rows) for key in ("verdict", "label"))
    has_error = verdicts.holds(None)
    is_class = runs.mask(lambda key: key in of_key and not of_key[key].kind.is_numeric)
    is_checked = is_class & ~has_error & ~labels.holds(None)
    has_error[is_checked] = ~verdicts.take(is_checked).equals(labels.take(is_checked))

    def first(positions: Indices) -> list[tuple[bytes, int]]:
        if len(positions) > _MAX_CANDIDATES:
            hashes = ids.gather(rows[positions]).hash().to_numpy()
            positions = positions[np.argpartition(hashes, _MAX_CANDIDATES)[:_MAX_CANDIDATES]]
        names = TrialTable(ids.gather(rows[positions]).to_frame()).column("case")
        keys = (stable_hash("page", name) for name in names)
        return nsmallest(_MAX_CASES, zip(keys, positions.tolist(), strict=True))

    is_known = runs.mask(of_key.__contains__)
    groups = (first(np.flatnonzero(is_known & each)) for each in (has_error, ~has_error))
    mixed = filter(None, chain.from_iterable(zip_longest(*groups)))
    drawn = [position for _, position in islice(mixed, _MAX_CASES)]
    cases = {}
    for position, line in zip(drawn, table.take(rows[drawn]), strict=True):
        key = tuple(map(line.get, _CASE_KEYS))
        cases[key] = ShownCase(position, of_key[key[:3]], line, [])
    if not is_original.all():
        is_shown = ids.is_in(ids.gather(rows[drawn]).implode()).to_numpy()
        shown = table.take(np.flatnonzero(is_shown & ~is_original))
        # Whole lines, with the text of each edit, would take several times the memory.
        for row in zip(*map(shown.column, (*_CASE_KEYS, *_EDIT_KEYS)), strict=True):
            if case := cases.get(row[: len(_CASE_KEYS)]):
                case.edited.append(dict(zip(_EDIT_KEYS, row[len(_CASE_KEYS) :], strict=True)))
    return list(cases.values()), len(rows)
