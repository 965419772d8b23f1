"""How the rows of a labelling sheet were drawn.

The sheet holds no weights, since they would reveal the verdicts. It names its design, from which
the cells are computed again.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass

import numpy as np
from pydantic import TypeAdapter

from misjudge.core import InputError
from misjudge.core.text import as_text, stable_hash
from misjudge.data.coded import Coded
from misjudge.data.dataset import slice_columns
from misjudge.data.importers.imported import Imported
from misjudge.data.names import TEXT_FIELDS
from misjudge.data.tables import Table, text_in

FORMAT = 1
KEY, DESIGN, LABEL, ASKED = "key", "design", "label", "answer_with"
NO_VERDICT = "no verdict"
_BANDS = ("low", "middle", "high")


@dataclass(frozen=True)
class SheetDesign:
    judge: str
    by: Sequence[str]
    any_of: Sequence[str]
    # The hash of the rows that the sheet was drawn from.
    digest: str

    def __str__(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)}, ensure_ascii=False)

    @staticmethod
    def read(table: Table) -> "SheetDesign":
        source, texts = table.source, set(_texts(table, DESIGN)) - {""}
        if len(texts) > 1:
            raise InputError(
                f"The column '{DESIGN}' of {source} differs between rows. If it joins several "
                "sheets, give each with a --labels of its own."
            )
        try:
            fields = json.loads(texts.pop())
            if fields["format"] <= FORMAT:
                return TypeAdapter(SheetDesign).validate_python(fields)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise InputError(
                f"The column '{DESIGN}' of {source} was changed or removed. Run the same "
                "`misjudge sample` again with another --out, and copy that column from the new "
                "sheet."
            ) from None
        raise InputError(f"{source} has a format that needs a newer misjudge. Upgrade it.")


def row_key(case_id: str) -> str:
    """A key that a spreadsheet leaves alone, as it would not an id such as 007 or 3-4."""
    return "k" + stable_hash(case_id).hex()[:12]


def is_sheet(table: Table) -> bool:
    """True even if it has lost a column, so that its labels aren't taken for a random sample."""
    has_keys = re.fullmatch("k[0-9a-f]{12}", next(_texts(table, KEY)))
    return bool(table.named(ASKED) or (table.named(KEY) and table.named(DESIGN)) or has_keys)


def case_ids(table: Table, data: Imported) -> Iterator[str]:
    """The case of each row of a sheet."""
    ids = {row_key(each): each for each in data.ids}
    for place, key in zip(table.places, map(str.lower, _texts(table, KEY)), strict=True):
        if key not in ids:
            raise InputError(
                f"{table.source}, {place}: the {KEY} '{key}' is of no row that was drawn. "
                "Restore it, or remove that row."
            )
        yield ids[key]


def _texts(table: Table, name: str) -> Iterator[str]:
    column = next(iter(table.named(name)), None)
    return (text_in(row, column) for row in table.rows)


def slice_names(data: Imported, by: Sequence[str]) -> list[str]:
    columns = [data.column(name, "--by") for name in slice_columns(data.columns, by)]
    return [", ".join(column[row] for column in columns) for row in range(len(data.ids))]


def strata(data: Imported, judge: str) -> list[str]:
    """Each case's stratum: its two systems in a ranking, a band of scores, or else its verdict."""
    task = data.task
    if data.has_two_systems:
        sides = (data.column(f"model_{side}", "--map") for side in "ab")
        return [" and ".join(sorted(pair)) for pair in zip(*sides, strict=True)]
    if not (task.is_binary or task.is_numeric or task.is_pair):
        return [NO_VERDICT if v is None else task.in_words(v) for v in data.values(judge, "value")]
    sample = data.sample(judge)
    names = np.where(sample.verdicts == 1, "yes", "no")
    if not task.is_binary and sample.judged.any():
        cuts = np.quantile(sample.verdicts[sample.judged], np.arange(1, len(_BANDS)) / len(_BANDS))
        names = np.array(_BANDS)[np.searchsorted(cuts, sample.verdicts)]
    return list(np.where(sample.judged, names, NO_VERDICT).tolist())


def coded_strata(data: Imported, judge: str) -> Coded:
    return Coded.of(strata(data, judge))


def cells(data: Imported, judge: str, by: Sequence[str]) -> list[str]:
    """Each case's slices and stratum. All cases of one cell have the same chance to be drawn."""
    both = zip(slice_names(data, by), strata(data, judge), strict=True)
    return [", ".join(filter(None, each)) for each in both]


def digest(data: Imported, case_cells: Sequence[str]) -> str:
    """Hashes the cases and their cells, but not their order or white space, which saving alters."""
    rows = sorted(
        [case.id, cell, *(" ".join(as_text(case.fields.get(f)).split()) for f in TEXT_FIELDS)]
        for case, cell in zip(data.dataset.cases, case_cells, strict=True)
    )
    return stable_hash(json.dumps(rows)).hex()[:16]
