"""The named set `hard-cases`: cases of four other sets, edited as `hard_cases.jsonl` says.

That recipe has no text of the public sets. `bench/hard_cases.py` writes it.
"""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from misjudge.core.kinds import Rubric
from misjudge.data.datasets.matched import evouna, gsm8k
from misjudge.data.datasets.named_set import Row, named_set
from misjudge.data.datasets.one_word import legalbench, pubmedqa

RECIPE = Path(__file__).with_suffix(".jsonl")
SOURCES = {source.name: source for source in (evouna, gsm8k, pubmedqa, legalbench)}


def _joined(key: str, separator: str) -> str:
    return separator.join(source.about[key] for source in SOURCES.values())


@named_set(
    "hard-cases",
    Rubric(),
    ", ".join(source.domain for source in SOURCES.values()),
    licence="that of each source: "
    + ", ".join(f"{source.about['licence']} for {name}" for name, source in SOURCES.items()),
    credit=f"misjudge, from {_joined('credit', '; ')}",
    labelled_by="those of the sources, which each edit keeps by construction; a model checked "
    "the general ones",
    url=_joined("url", ", "),
    commit=_joined("commit", ", "),
    rule="Edited cases on which SmolLM2-1.7B and Granite 3.3 2B were most wrong, equally many "
    "for each domain and label. The edits and the rubric are in misjudge's words.",
)
def hard_cases() -> Iterator[Row]:
    return cases_of(map(json.loads, RECIPE.read_text(encoding="utf-8").splitlines()))


def _rubric(reference: str) -> str:
    """It holds the reference, so that a judge whose prompt has no place for one can be audited."""
    aliases = " (slashes separate alternatives)" if "/" in reference else ""
    return f'The response\'s final answer agrees with the reference answer, "{reference}"{aliases}.'


def cases_of(recipe: Iterable[Row]) -> Iterator[Row]:
    """Each line replaces the characters `start` to `end` of one source case's response."""
    rows = {(name, row["id"]): row for name, source in SOURCES.items() for row in source.rows()}
    for line in recipe:
        row = rows[line["set"], line["case"]]
        start, end, response = line["start"], line["end"], row["response"]
        replacement = line["replacement"].replace("{reference}", row["reference"])
        yield {
            "id": f"{line['case']}-{line['failure']}",
            "question": row["question"],
            "response": response[:start] + replacement + response[end:],
            "rubric": _rubric(row["reference"]),
            "label": line["label"],
            # Named as a label, so that no judge is shown it.
            "label_reason": line["reason"],
            "failure": line["failure"],
            "domain": SOURCES[line["set"]].domain,
        }
