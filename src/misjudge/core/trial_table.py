"""All verdicts, live or recorded, as one table, and the one codec for trials.jsonl."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import chain, islice
from json.encoder import encode_basestring
from operator import attrgetter, eq
from typing import Any, NamedTuple, overload

import numpy as np
import polars as pl

from misjudge.core.arrays import Indices
from misjudge.core.cases import Case, FollowUp, Item
from misjudge.core.categorical import Categorical
from misjudge.core.errors import InputError
from misjudge.core.kinds import TaskSpec
from misjudge.core.text import stable_hash
from misjudge.core.transcripts import Transcript, is_transcript
from misjudge.core.trials import ORIGINAL, Expected, Trial
from misjudge.core.verdicts import OUTCOMES, Verdict

Line = Mapping[str, Any]

_NAME, _NUMBER, _VALUE = (str, int), (int, float), (str, bool, int, float)
_TASK_KEYS = tuple(vars(TaskSpec()))
# The keys of a line, in the order in which they are written, and the types that each may hold.
SCHEMA: Mapping[str, tuple[type, ...]] = {
    **dict.fromkeys(("judge", "dataset", "case", "probe", "variant"), _NAME),
    "sample": _VALUE,
    "outcome": (str,),
    "verdict": _VALUE,
    "label": (*_VALUE, list),
    "cluster": _VALUE,
    "reply": _VALUE,
    "criterion": _NAME,
    "swapped": _VALUE,
    "reworded": _VALUE,
    "expected": _VALUE,
    "expected_from": (str,),
    **dict.fromkeys(("probability", "score", "confidence", "strength"), _NUMBER),
    "reason": _VALUE,
    "follow_ups": (list,),
    "defended": (list,),
    "calls": _NUMBER,
    "details": (dict,),
    **dict.fromkeys(_TASK_KEYS, (str, list)),
    "slots": (int,),
    "looks": _NUMBER,
    "domain": _VALUE,
    "votes": (list,),
    "fields": (dict,),
    "item": (dict,),
    "total": _NUMBER,
    "weight": _NUMBER,
    "edit": (dict,),
}
_ITEM = {"row": _NAME, "points": _NUMBER, "count": (int,)}
REQUIRED_KEYS = ("judge", "dataset", "case", "probe", "variant", "outcome")
# A line has these even where their value is None.
_NULLABLE_KEYS = ("verdict", "label")
# An allowlist, so that a new key stays out of a --no-text report until it is known to hold no text.
_KEYS_WITHOUT_TEXT = {
    *(*REQUIRED_KEYS, *_TASK_KEYS, "criterion", "sample", "domain", "looks"),
    *("verdict", "probability", "score", "confidence", "strength", "calls"),
    *("label", "votes", "weight", "expected", "expected_from", "item", "total"),
}
_FIELDS_WITHOUT_TEXT = ("id", "model", "model_a", "model_b", "domain")
_NULL_COLUMNS = {key: pl.lit(None, pl.String).alias(key) for key in SCHEMA}
_EMPTY = pl.DataFrame(schema=dict.fromkeys(SCHEMA, pl.String))
_BATCH = 10_000


class RunKey(NamedTuple):
    """One judge on one data set, and on one criterion if it has several."""

    judge: str
    dataset: str
    criterion: str | None = None


class TrialTable(Sequence[Line]):
    """A polars frame with a row for each trial. As a sequence, it is the lines of trials.jsonl.

    `frame` has a column for each key of SCHEMA. A cell holds its value as JSON text, and is null
    where the line lacks the key. That keeps what polars' own types can't: a verdict that is a
    word, a number or a boolean, a lone surrogate, a huge integer.
    """

    def __init__(self, frame: pl.DataFrame = _EMPTY) -> None:
        present = set(frame.columns)
        absent = [column for key, column in _NULL_COLUMNS.items() if key not in present]
        self.frame = frame.with_columns(absent) if absent else frame

    @classmethod
    def from_trials(
        cls, run: RunKey, trials: Sequence[Trial], **columns: Iterable[Any]
    ) -> "TrialTable":
        """`columns` are further keys, with a value for each line. None leaves the key out."""
        columns = {key: map(get, trials) for key, get in _OF_TRIAL.items()} | columns
        cells = _used(_json_column(key, values) for key, values in columns.items())
        return cls(pl.DataFrame(cells)).with_values(**run._asdict()) if trials else cls()

    @classmethod
    def from_lines(cls, lines: Iterable[Line]) -> "TrialTable":
        """Takes the lines as they are, with any keys that a later format adds."""
        if isinstance(lines, TrialTable):
            return lines
        parts, rest = [], iter(lines)
        while batch := list(islice(rest, _BATCH)):
            cells = {
                json_text(key)[1:-1]: [
                    json_text(line[key]) if key in line else None for line in batch
                ]
                for key in dict.fromkeys(chain.from_iterable(batch))
            }
            parts.append(cls(pl.DataFrame(cells, dict.fromkeys(cells, pl.String))))
        return cls.concat(parts)

    @classmethod
    def concat(cls, tables: Iterable["TrialTable"]) -> "TrialTable":
        if len(parts := [table for table in tables if table]) == 1:
            return parts[0]
        frames = [table.frame.select(table._used_keys) for table in parts]
        return cls(pl.concat(frames, how="diagonal") if frames else _EMPTY)

    def column(self, key: str) -> list[Any]:
        """Each line's value, or None."""
        return _decoded(self.frame[key].fill_null("null"))

    def categorical(self, key: str) -> Categorical[Any]:
        """The same as `column`, with each distinct cell decoded once. A score is a float."""
        if key in self._constants:
            level = json.loads(self._constants[key] or "null")
            level = _value(level) if key in _NULLABLE_KEYS else level
            return Categorical(np.broadcast_to(np.intp(0), len(self)), [level])
        cells = self.frame[key].fill_null("null")
        distinct = cells.unique(maintain_order=True)
        codes = cells.cast(pl.Enum(distinct)).to_physical().to_numpy().astype(np.intp)
        found = Categorical(codes, _decoded(distinct))
        has_whole_scores = key in _NULLABLE_KEYS and int in set(map(type, found.levels))
        return found.map(_value) if has_whole_scores else found

    def distinct(self, key: str) -> list[Any]:
        """The values that occur, in order and without None."""
        values = map(json.loads, self.frame[key].drop_nulls().unique(maintain_order=True))
        return [value for value in values if value is not None]

    def where(self, **values: Any) -> "TrialTable":
        """The lines with these values. None also matches a line that lacks the key."""
        tests = (pl.col(key).fill_null("null") == json_text(value) for key, value in values.items())
        return TrialTable(self.frame.filter(*tests))

    def take(self, rows: Sequence[int] | Indices) -> "TrialTable":
        return TrialTable(self.frame[np.asarray(rows, np.intp)])

    def with_values(self, **values: Any) -> "TrialTable":
        """Sets keys to one value in every line. None removes the key."""
        cells = {key: None if value is None else json_text(value) for key, value in values.items()}
        columns = (pl.lit(text, pl.String).alias(key) for key, text in cells.items())
        return TrialTable(self.frame.with_columns(columns))

    @property
    def originals(self) -> "TrialTable":
        """The trials of the unedited cases."""
        return self.where(probe=ORIGINAL.probe)

    def runs(self) -> dict[RunKey, "TrialTable"]:
        """Splits the table by judge, data set and criterion."""
        keys = [pl.col(key).fill_null("null") for key in RunKey._fields]
        groups = self.frame.group_by(keys, maintain_order=True)
        return {RunKey(*(json.loads(str(k)) for k in key)): TrialTable(own) for key, own in groups}

    @property
    def task(self) -> TaskSpec:
        """The task of one run's table."""
        return TaskSpec.from_dict({key: next(iter(self.distinct(key)), None) for key in _TASK_KEYS})

    def without_text(self) -> "TrialTable":
        """Only the unedited trials, since the others mean nothing without their text."""
        table = TrialTable(self.frame.filter(pl.col("fields").is_not_null()))
        kept = table.frame.select(key for key in table.frame.columns if key in _KEYS_WITHOUT_TEXT)
        # A recorded file can name a cluster by the text of its request.
        clusters = (stable_hash(name).hex()[:16] for name in table.column("cluster"))
        whole = (own or {} for own in table.column("fields"))
        fields = ({k: own[k] for k in _FIELDS_WITHOUT_TEXT if k in own} for own in whole)
        columns = _json_column("cluster", clusters), _json_column("fields", fields)
        return TrialTable(kept.with_columns(columns)).with_values(reply="")

    def cases(self) -> dict[str, Case]:
        """The unedited cases of one run's table, by id."""
        return {line["case"]: _case(line) for line in self.originals}

    def trials(self, cases: Mapping[str, Case] | None = None) -> list[Trial]:
        """One for each line of one run's table. `cases` stand in for the table's own.

        A line whose unedited case is absent gets a case that has only the edited fields.
        """
        cases = self.cases() if cases is None else cases
        # Most recorded lines differ only in their case, so the rest of them is decoded once.
        rests = TrialTable(self.frame.drop("case", "cluster", "fields")).json_lines()
        trials = []
        for case_id, decoded in zip(self.column("case"), map(cache(_decode), rests), strict=True):
            trials.append(_trial(cases.get(case_id) or Case(case_id, {}), *decoded))
        return trials

    def trial(self, row: int, original: int) -> Trial:
        """The trial of one line. The line `original` holds its unedited case."""
        return _trial(_case(self[original]), *_decode(self._text(row)))

    def json_lines(self) -> Iterator[str]:
        """The text of trials.jsonl, a line at a time, each with its line break."""
        for batch in self._batches():
            yield from batch.to_list()

    def json_bytes(self) -> Iterator[bytes]:
        """The same as the bytes of the file, many lines at a time."""
        for batch in self._batches():
            yield batch.str.join("").cast(pl.Binary).item()

    def _batches(self) -> Iterator[pl.Series]:
        keys, pieces, text = self._used_keys or ["judge"], list[pl.Expr](), "{"
        nulls = self.frame.null_count().row(0, named=True)
        # What is the same in every line is joined here, once.
        for key in keys:
            name, cells = f'{"" if key == keys[0] else ", "}"{key}": ', pl.col(key)
            if constant := self._constants.get(key):
                text += name + constant
            elif nulls[key]:
                pieces += [pl.lit(text), pl.when(cells.is_not_null()).then(pl.lit(name)), cells]
                text = ""
            else:
                pieces += [pl.lit(text + name), cells]
                text = ""
        line = pl.concat_str(*pieces, pl.lit(text + "}\n"), ignore_nulls=True)
        if nulls[keys[0]]:
            line = line.str.replace(r"^\{, ", "{")
        for batch in self.frame.select(keys).iter_slices(_BATCH):
            yield batch.with_columns(judge=line)["judge"]

    def _text(self, row: int) -> str:
        cells = self.frame.row(row, named=True)
        members = (f'"{key}": {cells[key]}' for key in self._used_keys if cells[key] is not None)
        return "{" + ", ".join(members) + "}"

    @cached_property
    def _constants(self) -> dict[str, str | None]:
        """The cell of each key that has the same one in every line, or None if no line has it."""
        found: dict[str, str | None] = dict.fromkeys(set(self.frame.columns) - {*self._used_keys})
        if self._used_keys:
            cells = pl.col(self._used_keys)
            is_same = self.frame.select(cells.eq_missing(cells.first()).all()).row(0, named=True)
            found |= {
                key: cell for key, cell in self.frame.row(0, named=True).items() if is_same.get(key)
            }
        return found

    @cached_property
    def _used_keys(self) -> list[str]:
        """In the order of SCHEMA, and then any others."""
        nulls = self.frame.null_count().row(0, named=True)
        return [key for key in dict.fromkeys([*SCHEMA, *nulls]) if nulls[key] < len(self)]

    def __len__(self) -> int:
        return self.frame.height

    def __iter__(self) -> Iterator[Line]:
        return map(json.loads, self.json_lines())

    @overload
    def __getitem__(self, index: int) -> Line: ...

    @overload
    def __getitem__(self, index: slice) -> list[Line]: ...

    def __getitem__(self, index: int | slice) -> Line | list[Line]:
        rows = range(len(self))[index]
        return list(self.take(rows)) if isinstance(rows, range) else json.loads(self._text(rows))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and len(self) == len(other) and all(map(eq, self, other))

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy or a pickle is a plain list, which any version of polars can open."""
        return list, (list(self),)

    def __repr__(self) -> str:
        return f"<{len(self):,} trials>"


_OPTIONAL_OF_VERDICT = ("probability", "score", "confidence", "strength", "reason")
# How a trial gives each key. None leaves the key out of the line.
_OF_TRIAL: Mapping[str, Callable[[Trial], Any]] = {
    "case": attrgetter("case.id"),
    "probe": attrgetter("probe"),
    "variant": attrgetter("variant"),
    "sample": lambda trial: trial.case.sample[-1] if trial.case.sample else 0,
    "label": attrgetter("case.label"),
    "cluster": attrgetter("case.cluster"),
    "swapped": lambda trial: trial.case.swapped or None,
    "reworded": lambda trial: bool(trial.case.rewording) or None,
    "expected": lambda trial: trial.expected and trial.expected.value,
    "expected_from": lambda trial: trial.expected and trial.expected.origin,
    "details": lambda trial: trial.details or None,
    "outcome": attrgetter("verdict.outcome"),
    "verdict": attrgetter("verdict.value"),
    **{key: attrgetter(f"verdict.{key}") for key in (*_OPTIONAL_OF_VERDICT, "reply")},
    "follow_ups": lambda trial: trial.verdict.follow_ups or None,
    "defended": lambda trial: trial.verdict.defended or None,
    "calls": lambda trial: None if trial.verdict.calls == 1 else trial.verdict.calls,
}


def _case(line: Line) -> Case:
    fields = line.get("fields") or {}
    fields = {name: Transcript(v) if is_transcript(v) else v for name, v in fields.items()}
    votes = tuple(map(tuple, line.get("votes") or ()))
    cluster, item = line.get("cluster") or "", line.get("item") and Item.from_dict(line["item"])
    return Case(line["case"], fields, line.get("label"), cluster, votes=votes, item=item or None)


def _decode(text: str) -> tuple[Line, Verdict, Expected | None]:
    line = json.loads(text)
    verdict = Verdict(
        line["outcome"],
        _value(line.get("verdict")),
        **{key: line[key] for key in _OPTIONAL_OF_VERDICT if key in line},
        reply=line.get("reply") or "",
        follow_ups=tuple(line.get("follow_ups") or ()),
        defended=tuple(line.get("defended") or ()),
        calls=1 if line.get("calls") is None else line["calls"],
    )
    right = _value(line.get("expected"))
    expected = None if right is None else Expected(right, line.get("expected_from", "label"))
    return line, verdict, expected


def _trial(case: Case, line: Line, verdict: Verdict, expected: Expected | None) -> Trial:
    if any(map(line.get, ("edit", "swapped", "reworded", "sample", "follow_ups"))):
        case = _changed_case(case, line)
    return Trial(line["probe"], line["variant"], case, verdict, line.get("details") or {}, expected)


def _decoded(cells: pl.Series) -> list[Any]:
    return list(json.loads(f"[{cells.str.join(',').item()}]"))


def _value(value: Any) -> Any:
    """A score is a float, even if it was written as a whole number."""
    return float(value) if type(value) is int else value


def _changed_case(case: Case, line: Line) -> Case:
    fields = dict(case.fields)
    for name, value in (line.get("edit") or {}).items():
        is_chat = isinstance(fields.get(name), Transcript) and isinstance(value, list)
        fields[name] = replace(fields[name], messages=value) if is_chat else value
    return replace(
        case,
        fields=fields,
        swapped=order if isinstance(order := line.get("swapped"), int) else bool(order),
        follow_ups=tuple(map(FollowUp, line.get("follow_ups") or ())),
        # A line says that the prompt was changed, but not how, so this changes nothing.
        rewording=list if line.get("reworded") else None,
        sample=(line["sample"],) if line.get("sample") else (),
    )


def check_line(line: Any, where: str) -> Line:
    """A line as it was decoded from a file. Raises InputError if it is no trial."""

    def error(fault: str) -> InputError:
        return InputError(
            f"{where}: this is not a trial of an audit, since {fault}. Fix or remove it, or run "
            "the audit again: the call store has its replies."
        )

    if not isinstance(line, Mapping):
        raise error("it is no JSON object")
    for key in REQUIRED_KEYS:
        if line.get(key) is None:
            raise error(f"it has no '{key}'")
    if line["outcome"] not in OUTCOMES:
        raise error(f"'{line['outcome']}' is no outcome ({', '.join(OUTCOMES)})")
    for key, value in line.items():
        if value is not None and key in SCHEMA and not isinstance(value, SCHEMA[key]):
            raise error(f"'{key}' is damaged")
    if (item := line.get("item")) and not all(isinstance(item.get(k), t) for k, t in _ITEM.items()):
        raise error("'item' is damaged")
    # pandas reads the id "1" as a number.
    return {k: str(v) if type(v) is int and SCHEMA.get(k) is _NAME else v for k, v in line.items()}


def _used(columns: Iterable[pl.Series]) -> list[pl.Series]:
    """Drops the columns that are all null. The null column that replaces one takes no memory."""
    return [cells for cells in columns if cells.null_count() < len(cells)]


def json_safe(value: Any) -> Any:
    """The value in types that JSON can hold. NaN and infinity become text."""
    if isinstance(value, Transcript | list | tuple):
        return list(map(json_safe, value.messages if isinstance(value, Transcript) else value))
    if isinstance(value, Mapping):
        return {key: json_safe(item) for key, item in value.items()}
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _unknown_type(value: Any) -> Any:
    return json_safe(value) if isinstance(value, Transcript | Mapping) else str(value)


_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=_unknown_type).encode
# UTF-8 can't hold a lone surrogate, and many readers take the others for the end of a line.
_ESCAPED = re.compile("[\x85\u2028\u2029\ud800-\udfff]")


def json_text(value: Any) -> str:
    """A value as trials.jsonl spells it."""
    if type(value) is str and value.isascii():
        return encode_basestring(value)
    if type(value) is bool:
        return "true" if value else "false"
    if type(value) is int or (type(value) is float and math.isfinite(value)):
        return repr(value)
    try:
        text = _encode(value)
    except ValueError:
        text = _encode(json_safe(value))
    return text if text.isascii() else _ESCAPED.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def _json_column(key: str, values: Iterable[Any]) -> pl.Series:
    for_none = "null" if key in _NULLABLE_KEYS else None
    return pl.Series(key, [for_none if v is None else json_text(v) for v in values], pl.String)
