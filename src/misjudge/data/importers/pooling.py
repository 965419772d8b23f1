"""Finds an unused column that tells a case's repeated rows apart, and may name their judges."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from misjudge.core import InputError, Note
from misjudge.core.arrays import Codes, Floats, Indices
from misjudge.core.categorical import combined, first_rows
from misjudge.data.importers.case_keys import text_codes
from misjudge.data.importers.imported import Imported
from misjudge.data.names import ALL_TEXT_FIELDS, ORIGINS, RESPONSE_FIELDS, SYNONYMS, plain_name
from misjudge.data.tables import Table

# Searched for in a column's plain name. A name alone never changes how a file is read.
_JUDGE = r"(?:judge|grader|evaluator|scorer|critic|autorater|eval_model)"
_ONLY_JUDGE = re.compile(rf"^(?:llm_)?{_JUDGE}(?:_?(?:id|name|model|llm|version))*$")
_TRIES_OR_SYSTEMS = re.compile(
    r"(?:^|_)(?:epoch|attempt|try|trial|sample|seed|run|repeat|repetition|rep|rollout|iteration"
    r"|iter|step|round|n|k|model|system|target|policy|generator|attack|method)s?(?:_|$)"
)
_ID = re.compile(r"(?:^|_)(?:[a-z]?id|idx|index|uuid|item|example|case)$")
_LENGTH = re.compile(r"^response_(?:[a-z]_)?(?:chars|length)$")
# The signs are sought in about this many rows, of whole questions.
_MOST_ROWS = 20_000
_FEWEST_CASES, _MOST_JUDGES = 3, 30
# A column of the design has each of its values equally often in this share of the repeated cases.
_EVEN_SHARE = 0.8
# Verdicts differ by a column if that is this unlikely by chance, and by this much of the scale.
_P_VALUE, _GAP = 0.001, 0.1


class _Repeats(NamedTuple):
    """The cases that have the same question, models, texts and slices as another."""

    rows: Indices
    table: Table
    keys: Codes


def judge_column(data: Imported) -> str | None:
    """The unused column whose name and whose place in the data both say that it names judges."""
    named = [column for column in unused_columns(data) if re.search(_JUDGE, plain_name(column))]
    if not (named and _may_pool(data) and _has_one_judge(data) and (repeats := _repeats(data))):
        return None
    found = [
        column
        for column in named
        if _is_crossed(repeats, column, is_sparse=bool(_ONLY_JUDGE.match(plain_name(column))))
        and (data.table.texts(column) != "").all()
    ]
    return found[0] if found else None


def check_pooling(data: Imported) -> Iterator[Note]:
    if not (_may_pool(data) and (unused := unused_columns(data))):
        return
    # Each file of --concat may have ids of its own, which recur in each folder, or the reverse.
    origins = [[c] for c in ORIGINS if c in unused and data.fields.options.concat]
    for repeats in filter(None, (_repeats(data, fixed) for fixed in ([], *origins))):
        crossed = (column for column in unused if _is_crossed(repeats, column))
        if note := next(filter(None, (_on_crossed(data, repeats, c) for c in crossed)), None):
            yield note
            return
    for column in filter(lambda c: _ONLY_JUDGE.match(plain_name(c)), unused):
        count = data.table.texts(column).n_unique()
        if _has_one_judge(data) and 1 < count <= min(_MOST_JUDGES, len(data) / 2):
            text = "The rows of all {count} values of '{column}' are pooled. " + _ways_out(data)
            yield Note("rows_pooled", text, column=column, count=count)
            return


def _on_crossed(data: Imported, repeats: _Repeats, column: str) -> Note | None:
    """Stops if one response with one label gets other verdicts under other values of the column."""
    sample, keys, values = (
        data.sample(data.judges[0]),
        repeats.keys,
        text_codes(repeats.table, column),
    )
    verdicts, labels = sample.verdicts[repeats.rows], sample.labels[repeats.rows]
    facts = {"column": column, "count": int(values.max()) + 1}
    text = "The same cases recur under {count} values of '{column}'"
    if _varies(labels, keys):
        text += ", with one verdict. If it names the raters, give --map rater={column}."
        # If the verdicts vary too, the rows are different responses or criteria.
        return None if _varies(verdicts, keys) else Note("raters_pooled", text, **facts)
    differs = _differ_by(values, verdicts, keys)
    responses = (repeats.table.texts(data.columns.of_field.get(f)) for f in RESPONSE_FIELDS)
    differs_on_one_text = differs and any((each != "").all() for each in responses)
    has_one_label = (np.bincount(keys, ~np.isnan(labels)) > 1).sum() >= _FEWEST_CASES
    if differs_on_one_text and has_one_label:
        text += ", with one response and one label, but the verdicts differ by it. "
        raise InputError(f"{data.source}: {(text + _ways_out(data)).format(**facts)}")
    is_number = repeats.table.texts(column).str.contains(r"^\d+$").all()
    # Two rows of a pair may be its two orders.
    may_be_tries = is_number and not differs and not (data.task.is_pair and values.max() == 1)
    if may_be_tries or (names_tries_or_systems(column) and not differs_on_one_text):
        return None
    text += ". They are pooled" + ", although their verdicts differ" * differs + ". "
    return Note("rows_pooled", text + _ways_out(data), **facts)


def names_tries_or_systems(column: str) -> bool:
    return bool(_TRIES_OR_SYSTEMS.search(plain_name(column)))


def _ways_out(data: Imported) -> str:
    if not _has_one_judge(data):
        return "To report each, give --by {column}, or keep one with --where {column}=VALUE."
    return (
        "If it names the judge, give --map judge={column}. If it names something else, such as "
        "the graded model, give --by {column}. To pool the rows, give --map judge=."
    )


def _has_one_judge(data: Imported) -> bool:
    return not data.fields.judge and len(data.fields.verdicts) == 1


def _may_pool(data: Imported) -> bool:
    """False where the format or the user has said who the judges are."""
    fields = data.fields
    return not (fields.log.family or data.task.has_items or "judge" in fields.options.named)


def unused_columns(data: Imported) -> list[str]:
    naming, of_field = {data.fields.cluster, *_naming(data)}, data.columns.of_field
    return [c for field, c in of_field.items() if field not in SYNONYMS and c not in naming]


def _naming(data: Imported) -> list[str]:
    """The columns in which two rows must agree to be one case."""
    known = {*ALL_TEXT_FIELDS, *SYNONYMS, "turn"} - {"id"}
    of_field = data.columns.of_field
    own = [c for f, c in of_field.items() if plain_name(f) in known or _LENGTH.match(plain_name(f))]
    chosen = (*data.slices, *data.fields.options.any_of)
    return [*own, *(data.columns.find(name, "--by") for name in chosen)]


def _repeats(data: Imported, fixed: Sequence[str] = ()) -> _Repeats | None:
    """With `fixed`, the repeats of a case must agree in those columns too."""
    table, questions = data.columns.table, data.sample(data.judges[0]).clusters
    if questions.max() + 1 == len(questions):
        # Nothing known repeats, but an id under another name may.
        ids = (text_codes(table, c) for c in unused_columns(data) if _may_be_id(plain_name(c)))
        questions = max((c for c in ids if c.max() + 1 < len(c)), key=np.max, default=questions)
    sizes = np.bincount(questions)
    sizes[sizes == 1] = 0
    is_taken = (np.cumsum(sizes) - sizes < _MOST_ROWS) | (np.cumsum(sizes > 0) <= _FEWEST_CASES)
    if not len(rows := np.flatnonzero((is_taken & (sizes > 0))[questions])):
        return None
    part = table.take(rows)
    keys = combined(
        questions[rows], *(text_codes(part, column) for column in (*_naming(data), *fixed))
    )
    is_repeat = np.bincount(keys)[keys] > 1
    # A few equal responses, such as refusals, are no design.
    if is_repeat.mean() < 0.5 or (keys := combined(keys[is_repeat])).max() + 1 < _FEWEST_CASES:
        return None
    return _Repeats(rows[is_repeat], table.take(rows[is_repeat]), keys)


def _may_be_id(name: str) -> bool:
    return bool(_ID.search(name)) and not re.search(_JUDGE, name)


def _is_crossed(repeats: _Repeats, column: str, *, is_sparse: bool = False) -> bool:
    """Whether the cases have the column's values alike, as they have judges and not latencies.

    With `is_sparse`, each case may have only a few of the values.
    """
    keys, values = repeats.keys, text_codes(repeats.table, column)
    cells = combined(keys, values)
    key_of_cell, counts = keys[first_rows(cells)], np.bincount(cells)
    widths = np.bincount(key_of_cell)
    is_uneven = counts * widths[key_of_cell] != np.bincount(keys)[key_of_cell]
    is_even = (np.bincount(key_of_cell, is_uneven) == 0) & (widths > 1)
    most = len(counts) / _FEWEST_CASES if is_sparse else 1.5 * np.median(widths)
    return bool(is_even.mean() >= _EVEN_SHARE and values.max() + 1 <= most)


def _residuals(shares: Floats, keys: Codes) -> Floats:
    """Each share minus the mean of its case. A missing one gives 0."""
    known = ~np.isnan(shares)
    means = np.bincount(keys, np.nan_to_num(shares)) / np.maximum(np.bincount(keys, known), 1)
    return np.nan_to_num(shares - means[keys])


def _varies(shares: Floats, keys: Codes) -> bool:
    return not np.allclose(_residuals(shares, keys), 0)


def _differ_by(values: Codes, verdicts: Floats, keys: Codes) -> bool:
    """Cochran's Q test within the cases, in the form that also takes scores."""
    residuals, sizes = _residuals(verdicts, keys), np.bincount(values)
    if np.ptp(means := np.bincount(values, residuals) / sizes) < _GAP:
        return False
    variance = (residuals**2).sum() / (len(keys) - keys.max() - 1)
    return bool(special.chdtrc(len(sizes) - 1, (sizes * means**2).sum() / variance) < _P_VALUE)
