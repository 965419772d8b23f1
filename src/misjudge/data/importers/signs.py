"""Checks the swap convention and the column of labels against the data.

Where the data shows a misreading, the run stops. Where it can't decide, a note with one of the
codes in `DOUBTS` stands next to the conclusion.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import filterfalse

import numpy as np
from scipy import stats

from misjudge.core import InputError, Note
from misjudge.core.text import listing
from misjudge.data import frames
from misjudge.data.importers import pooling
from misjudge.data.importers.imported import Imported
from misjudge.data.names import AS_SHOWN, MAPPED, plain_name
from misjudge.stats.correction import Mask

SWAP_DOUBTS = ("swap_assumed", "swap_contradicted")
# With this note, no figure that rests on the labels gets a status.
LABEL_IS_VERDICT = "label_is_verdict"
DOUBTS = (
    *SWAP_DOUBTS,
    *(LABEL_IS_VERDICT, "label_guessed", "label_always_agrees", "label_not_found"),
    *("judge_guessed", "rows_pooled", "raters_pooled", "joined_by_row_number", "columns_differ"),
)

# Harnesses give these names to a judge's own result as often as to a label.
_AMBIGUOUS_LABELS = ("winner", "is_correct")
# A good judge is often right on fewer rows than this without a miss.
_MANY_LABELS = 50
# A column with no more than so many values, in so many of its cells, may hold labels.
_MOST_WORDS, _MOST_CELLS = 5, 1000
# How unlikely by chance the first order's agreement must be, and the swapped one's disagreement.
_P_FIRST, _P_SWAPPED = 0.05, 0.01

_IN_A_COLUMN = {
    MAPPED: "with a and b as the file names them",
    AS_SHOWN: "as the slots that the judge saw",
}
_IN_A_ROW = {
    MAPPED: "with a and b as the pair's first row names them",
    AS_SHOWN: "with a and b as that row lists them",
}


def check_swap(data: Imported) -> Iterator[Note]:
    """A known format has a documented convention, and a model's name needs none."""
    fields = data.fields
    if fields.log.family or not data.task.is_pair or not _names_slots(data):
        return
    swapped = {judge: data.verdict_values(judge, "swapped") for judge in data.judges}
    judges = [judge for judge, own in swapped.items() if (own == "a").any() or (own == "b").any()]
    if not judges:
        return
    given = fields.options.swapped
    used = given or (MAPPED if fields.swapped else AS_SHOWN)
    other = MAPPED if used == AS_SHOWN else AS_SHOWN
    if fields.swapped:
        what, how = f"The verdicts in {', '.join(map(repr, fields.swapped.values()))}", _IN_A_COLUMN
    else:
        what, how = "The verdicts of rows that list a pair again in the opposite order", _IN_A_ROW
    reading = f"{what} are read {how[used]}"
    for judge in judges if len(data.votes) else ():
        if evidence := _contradiction(data.verdict_values(judge), swapped[judge], data.labels):
            text = (
                "{reading}. Read so, {judge} agrees with the labels in {first:.0%} of pairs, but "
                "in {swapped:.0%} after the swap. They seem to be recorded {how}: give --swapped "
                "{other}."
            )
            facts = {"reading": reading, "judge": judge, "how": how[other], "other": other}
            note = Note("swap_contradicted", text, **facts, **evidence)
            if not given:
                raise InputError(
                    f"{data.source}: {note} To read them so anyway, give --swapped {used}."
                )
            yield note
            return
    if not given:
        text = "{reading} (--swapped {used}). If they are recorded {how}, give --swapped {other}."
        yield Note("swap_assumed", text, reading=reading, used=used, how=how[other], other=other)


def _names_slots(data: Imported) -> bool:
    """False if the winners are given by their models' names."""
    fields, table = data.fields, data.fields.table
    a, b = (table.texts(fields.columns.of_field.get(f"model_{side}")) for side in "ab")
    columns = map(table.texts, (fields.swapped or fields.verdicts).values())
    # Of models that are called a and b, the letter is read as a slot.
    return not all(((own.str.len_bytes() > 1) & ((own == a) | (own == b))).any() for own in columns)


def _contradiction(first: np.ndarray, swapped: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """Each order's accuracy, if the first follows the labels and the swapped one opposes them.

    This tests association and not accuracy. A judge that always picks the first slot has none,
    however many of the labels are a.
    """
    is_decided = _is_decided(labels)
    found = {}
    for name, verdicts, most in (("first", first, _P_FIRST), ("swapped", swapped, _P_SWAPPED)):
        rows = is_decided & _is_decided(verdicts)
        says_a, is_a = verdicts[rows] == "a", labels[rows] == "a"
        if not rows.any() or _p_of_association(says_a ^ (name == "swapped"), is_a) > most:
            return {}
        found[name] = float((says_a == is_a).mean())
    return found


def _is_decided(values: np.ndarray) -> Mask:
    return np.asarray((values == "a") | (values == "b"))


def _p_of_association(one: Mask, other: Mask) -> float:
    """Fisher's exact test that the two are true together more often than by chance."""
    return float(stats.hypergeom.sf((one & other).sum() - 1, len(one), one.sum(), other.sum()))


def check_label(data: Imported) -> Iterator[Note]:
    """Looks for a judge's own result in a column that only its name makes the label."""
    fields = data.fields
    if fields.log.family or "label" in fields.options.named or not fields.labels:
        return
    [column], rows = fields.labels, np.flatnonzero(data.sample(data.judges[0]).labelled)
    if not len(rows):
        return
    # An evaluator of Phoenix, among others, writes a score and a label of its own.
    has_score = any(plain_name(each) == "score" for each in fields.verdicts.values())
    is_ambiguous = plain_name(column) in _AMBIGUOUS_LABELS
    way_out = "If it is a judge's, give --map label= for no labels. If it holds true labels, give "
    way_out += "--map label={column}."
    for judge in data.judges:
        if not (count := _rows_that_repeat(data, judge, rows)):
            continue
        text = "The label in '{column}' equals the verdict of {judge} in every row ({count:,})"
        facts = {"column": column, "judge": judge, "count": count}
        if is_ambiguous or (has_score and plain_name(column) == "label"):
            text += ", so it may be that judge's own result, and then shows nothing about it. "
            yield Note(LABEL_IS_VERDICT, text + way_out, **facts)
            return
        if count >= _MANY_LABELS:
            yield Note("label_always_agrees", f"{text}. {way_out}", **facts)
            return
    if is_ambiguous:
        yield Note("label_guessed", "'{column}' is read as the label. " + way_out, column=column)


def check_no_label(data: Imported) -> Iterator[Note]:
    """Names the unused columns that could hold labels, if no column does."""
    fields, table = data.fields, data.columns.table
    if fields.labels or fields.log.family or "label" in fields.options.named or len(data.votes):
        return
    read = partial(fields.options.labels.read, task=data.task, where="")
    readable, few = [], []
    for column in filterfalse(pooling.names_tries_or_systems, pooling.unused_columns(data)):
        cells = table.series(column).drop_nulls().head(_MOST_CELLS)
        values = set(frames.texts(cells)) - {""}
        few += [column] * (1 < len(values) <= min(_MOST_WORDS, len(cells) / 2))
        with suppress(InputError):
            readable += [column] * (len({read(value) for value in values} - {None}) > 1)
    if columns := readable or few:
        text = (
            "No column is read as the label. If {columns} holds labels, give --map label={first}."
        )
        code = "label_not_found" if readable else "no_label_column"
        first = columns[0] if len(columns) == 1 else "COLUMN"
        yield Note(code, text, columns=listing([*map(repr, columns[:5])], "or"), first=first)


def _rows_that_repeat(data: Imported, judge: str, rows: np.ndarray) -> int:
    """The number of labelled verdicts, if each label follows from its verdict. Otherwise 0."""
    for order in ("both", "first", "swapped") if data.task.is_pair else ("first",):
        verdicts, labels = data.verdict_values(judge, order)[rows], data.labels[rows]
        known = np.not_equal(verdicts, np.array(None)) & np.not_equal(labels, np.array(None))
        verdicts, labels = verdicts[known], labels[known]
        if data.has_yes_or_no_scores:
            yes, no = (verdicts[labels == side].astype(float) for side in (True, False))
            if len(yes) and len(no) and yes.min() > no.max():
                return len(labels)
        elif len(labels) and (verdicts == labels).all():
            return len(labels)
    return 0
