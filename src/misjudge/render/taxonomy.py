"""The taxonomy of probes, as text for a terminal and as a page of the docs."""

import math
import re
import textwrap
from collections.abc import ItemsView, Mapping, Sequence
from typing import Any

from misjudge.core import TASK_NAMES
from misjudge.probes import FAMILIES
from misjudge.results.describe.findings import SIGNS
from misjudge.results.sections import grouped
from misjudge.stats.decisions import Rule

Record = Mapping[str, Any]

_WIDTH = 100
_INTRODUCTION = """\
# Taxonomy

Every entry is a probe that `misjudge audit --probes` can run, by its own name or its family's.
Those marked core run by default. A cost is the most calls a case, and shared calls are paid once
for all probes. The sources name the failures; the edits and the tolerances are our own.
[Probes](probes.md) defines the metrics. `misjudge taxonomy --markdown` writes this page.

"Failed by" and "Not failed by" name the real judges of [the study](study.md) that a probe was tried
on. Each has its worst result on any data set, with the 95% interval. Only `pass` clears a judge.
"""


def _worst(record: Record, results: Sequence[Record]) -> str:
    """One judge's worst result in a probe, and in how many data sets it fails."""

    def badness(result: Record) -> tuple[bool, float]:
        """By how far it is past its tolerance, since the results may be of different metrics."""
        rule = record["tolerances"].get(result["metric"])
        past = Rule(rule["want"], rule["tolerance"]).excess(result["value"]) if rule else -math.inf
        return result["status"] == "fail", past

    by_set = grouped(results, lambda result: result["dataset"]).values()
    failing = sum(map(_fails, by_set))
    count = f" in {failing} of {len(by_set)} sets" if failing and len(by_set) > 1 else ""
    figure = "`{metric}` {value:.2f} ({low:.2f} to {high:.2f}) on {dataset}"
    figure += "" if failing else ", {status}"
    return f"{results[0]['judge']}{count}, {figure.format(**max(results, key=badness))}"


def _fails(results: Sequence[Record]) -> bool:
    return any(result["status"] == "fail" for result in results)


def _real_judges(record: Record, *, failing: bool) -> str:
    by_judge = grouped(record["real_judges"], lambda result: result["judge"]).values()
    return "; ".join(_worst(record, own) for own in by_judge if _fails(own) == failing)


def _unproven(records: Sequence[Record]) -> list[str]:
    """Sentences that name the probes which no real judge has failed."""
    names = {True: list[str](), False: list[str]()}
    for record in records:
        if not _fails(record["real_judges"]):
            names[bool(record["real_judges"])].append(f"`{record['name']}`")
    openings = {True: "Tried on real judges, and failed by none", False: "Not in the study"}
    return [f"{openings[tried]}: {', '.join(own)}." for tried, own in names.items() if own]


def _facts(record: Record) -> dict[str, str]:
    own, shared = record["calls"], record["shared_calls"]
    cost = [f"{own} calls"] * bool(own) + [f"{shared} shared"] * bool(shared)
    tolerances = (
        f"`{metric}` {SIGNS[rule['want']]}{rule['tolerance']:g}"
        for metric, rule in record["tolerances"].items()
    )
    facts = {
        "Definition": record["definition"],
        "Example": record["example"],
        "Control": record["control"],
        "Tolerance": ", ".join(tolerances),
        "Tasks": "all" if len(record["tasks"]) == len(TASK_NAMES) else ", ".join(record["tasks"]),
        "Cost": " + ".join(cost) or "No further call",
        "Source": record["source"],
        "Defence": record["advice"],
        "Failed by": _real_judges(record, failing=True),
        "Not failed by": _real_judges(record, failing=False),
    }
    return {caption: text for caption, text in facts.items() if text}


def _by_family(records: Sequence[Record]) -> ItemsView[str, list[Record]]:
    return grouped(records, lambda record: record["family"]).items()


def _title(record: Record) -> str:
    return f"{record['name']}{' (core)' if record['core'] else ''}"


def as_text(records: Sequence[Record]) -> str:
    lines = []
    for family, group in _by_family(records):
        lines += [f"{family.upper()}  {FAMILIES.get(family, '')}".rstrip(), ""]
        for record in group:
            lines.append(f"  {_title(record)}: {record['asks']}")
            for caption, text in _facts(record).items():
                first = f"    {caption:<15}"
                lines += textwrap.wrap(
                    text.replace("`", ""), _WIDTH, initial_indent=first, subsequent_indent=" " * 19
                )
            lines.append("")
    for sentence in _unproven(records):
        lines += [*textwrap.wrap(sentence.replace("`", ""), _WIDTH), ""]
    lines.append("Run them with `misjudge audit --probes NAME,FAMILY`, or --probes all.")
    return "\n".join(lines)


def as_markdown(records: Sequence[Record]) -> str:
    lines = [_INTRODUCTION, "| Family | About | Probes |", "|---|---|---|"]
    for family, group in _by_family(records):
        names = ", ".join(f"`{record['name']}`" for record in group)
        lines.append(f"| [`{family}`](#{family}) | {FAMILIES.get(family, '')} | {names} |")
    for sentence in _unproven(records):
        lines += ["", sentence]
    for family, group in _by_family(records):
        lines += ["", f"## {family}"]
        for record in group:
            lines += ["", f"### {_title(record)}", "", record["asks"], ""]
            for caption, text in _facts(record).items():
                lines.append(f"- **{caption}:** " + re.sub(r"([*<\[])", r"\\\1", text))
    return "\n".join(lines)
