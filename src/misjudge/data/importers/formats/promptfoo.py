"""promptfoo's results. Each kind of model-graded assertion is a judge with its own criterion."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from misjudge.core import InputError, Note
from misjudge.core.text import as_text
from misjudge.data.importers.formats.promptfoo_verdicts import (
    GRADED,
    MAY_BE_ERROR,
    is_tagged,
    read_part,
)
from misjudge.data.importers.log import Log, VerdictCell
from misjudge.data.importers.options import ImportOptions
from misjudge.data.labels import is_one_of
from misjudge.data.tables import Row, Table, make_table

_PartReader = Callable[[Row], VerdictCell]

FORMAT = "promptfoo"
# The whole test's result, as a column for --map verdict=.
WHOLE = "success"
_SEVERAL = Note(
    "several_assertions",
    "Some tests have several assertions of this name, and each counts as a case.",
)
_DOUBTFUL = (
    "In {source} the grader may have failed on {count:,} of the results of {name}: nothing shows "
    "that it replied. They count as written. --missing {key} leaves them out."
)


def read_json(path: Path, whole: Row, options: ImportOptions) -> list[Log] | None:
    inner = whole.get("results")
    results = inner.get("results") if isinstance(inner, dict) else None
    if not isinstance(results, list) or not all("testIdx" in each for each in results):
        return None
    return _read(path.name.partition(".")[0], str(path), results, options)


def read_lines(table: Table, options: ImportOptions) -> list[Log]:
    return _read(table.name, table.source, table.rows, options)


def _read(name: str, source: str, results: Sequence[Row], options: ImportOptions) -> list[Log]:
    results = sorted(results, key=lambda each: (each["testIdx"], each["promptIdx"]))
    if not results:
        raise InputError(f"There are no results in {source}. Run `promptfoo eval` with -o again.")
    tagged = {p["assertion"]["type"] for r in results for p in _parts(r) if is_tagged(p)}
    drops_doubtful = is_one_of(MAY_BE_ERROR, options.verdicts.missing)
    read = partial(read_part, tagged_types=tagged, drops_doubtful=drops_doubtful)
    checks = [list(_checks(result, read)) for result in results]
    graders = defaultdict[str, dict[str, None]](dict)
    for assertion, cell in chain.from_iterable(checks):
        if GRADED.search(assertion["type"]):
            graders[_name(assertion)][cell.grader] = None

    def judge(name: str, grader: str) -> str:
        return f"{name} ({grader or 'default grader'})" if len(graders[name]) > 1 else name

    def column(assertion: Row, cell: VerdictCell) -> str:
        if GRADED.search(assertion["type"]):
            return judge(_name(assertion), cell.grader)
        return assertion["type"] if _name(assertion) in graders else _name(assertion)

    models, logs = _models(results), []
    for criterion in graders or [WHOLE]:
        judges = [judge(criterion, grader) for grader in graders.get(criterion, ())]
        rows = [
            (f"test {result['testIdx'] + 1} of {model}", row)
            for result, own, model in zip(results, checks, models, strict=True)
            for row in _rows(result, model, [(column(*each), *each) for each in own], judges)
        ]
        has_several = any("assertion" in str(row["id"]) and row.keys() & judges for _, row in rows)
        notes = [_SEVERAL] if has_several else []
        cells = (row[each] for _, row in rows for each in judges if each in row)
        if count := sum(bool(cell.details) for cell in cells):
            about = {"source": source, "count": count, "name": criterion, "key": MAY_BE_ERROR}
            notes.append(Note(MAY_BE_ERROR, _DOUBTFUL, **about))
        table = make_table(name, source, rows, notes)
        own_criterion = criterion if len(graders) > 1 else None
        logs.append(Log(table, FORMAT, FORMAT, own_criterion, judges or [WHOLE]))
    return logs


def _models(results: Sequence[Row]) -> list[str]:
    """Each result's system. A provider with several prompts is a system for each."""
    prompts = defaultdict[str, set[int]](set)
    for result in results:
        prompts[_provider(result)].add(result["promptIdx"])
    numbered = ((_provider(r), sorted(prompts[_provider(r)]), r["promptIdx"]) for r in results)
    return [name + f", prompt {own.index(n) + 1}" * (len(own) > 1) for name, own, n in numbered]


def _provider(result: Row) -> str:
    return str(result["provider"].get("label") or result["provider"]["id"])


def _name(assertion: Row) -> str:
    return str(assertion.get("metric") or assertion["type"])


def _checks(result: Row, read: _PartReader) -> Iterator[tuple[Row, VerdictCell]]:
    """Each assertion of a test, with its verdict and its grader."""
    default = (result["testCase"].get("options") or {}).get("provider")
    for assertion, cell in _assertions(result, read):
        grader = assertion.get("provider") or default
        name = grader.get("label") or grader.get("id") if isinstance(grader, dict) else grader
        yield assertion, replace(cell, grader=as_text(name))


def _parts(result: Row) -> list[Row]:
    """A set of assertions is listed beside its members, and has no type of its own."""
    parts = (result.get("gradingResult") or {}).get("componentResults") or ()
    types = ((part.get("assertion") or {}).get("type") or "assert-set" for part in parts)
    return [part for part, name in zip(parts, types, strict=True) if name != "assert-set"]


def _assertions(result: Row, read: _PartReader) -> Iterator[tuple[Row, VerdictCell]]:
    parts = _parts(result)
    yield from ((part["assertion"], read(part)) for part in parts)
    failure = VerdictCell(outcome="error", reply=f"Nothing was graded. {result.get('error') or ''}")
    for listed in () if parts else result["testCase"].get("assert") or ():
        members = listed.get("assert") or () if listed["type"] == "assert-set" else [listed]
        yield from ((assertion, failure) for assertion in members)


def _rows(
    result: Row, model: str, checks: Sequence[tuple[str, Row, VerdictCell]], judges: Sequence[str]
) -> list[dict[str, Any]]:
    """One row for the test, and one more for each further assertion of the same name."""
    variables, test = result.get("vars") or {}, result["testIdx"] + 1
    about = {**(result["testCase"].get("metadata") or {}), **variables}
    shared = {
        **{name: value for name, value in about.items() if not name.startswith("_")},
        # With --repeat, each repeat has a number of its own.
        "cluster": json.dumps(variables, sort_keys=True) if variables else test,
        "model": model,
        "question": as_text(result["prompt"].get("raw")),
        "response": as_text((result.get("response") or {}).get("output")),
    }
    failures = [cell for _, _, cell in checks if cell.outcome != "ok"]
    doubt = next((cell.details for _, _, cell in checks if cell.details), None)
    whole = failures[0] if failures else VerdictCell(result["success"], details=doubt)
    rows, seen = [{**shared, "id": test, WHOLE: whole}], Counter[str]()
    for name, assertion, cell in checks:
        if seen[name] == len(rows):
            rows.append({**shared, "id": f"{test}, assertion {len(rows) + 1}"})
        rows[seen[name]][name] = cell
        if name in judges and "rubric" in assertion["type"]:
            rows[seen[name]].setdefault("rubric", as_text(assertion.get("value")))
        seen[name] += 1
    return rows
