"""The options that say how to read a file, which mean the same in every command."""

from functools import partial
from typing import Annotated, Any

from misjudge.cli.common import joined, lists, option, pairs

_data = partial(option, "The data")
Many = list[str] | None

Task = Annotated[
    str | None,
    _data("NAME", "pairwise, reference, rubric, score or safety, if the columns leave doubt."),
]
Scale = Annotated[str | None, _data("LOW-HIGH", "The range of a score, such as 1-10.")]
Map = Annotated[
    Many,
    _data(
        "FIELD=COLUMN",
        "Name a column. Repeat verdict= or label= for more judges or raters.",
        "--map",
    ),
]
Positive = Annotated[Many, _data("V1,V2", "Labels and verdicts that mean yes, or a.")]
Negative = Annotated[Many, _data("V1,V2", "Labels and verdicts that mean no, or b.")]
Missing = Annotated[Many, _data("V1,V2", "Values that mean no label or no verdict.")]
Threshold = Annotated[Many, _data("FIELD=X", "A numeric verdict or label of X or more means yes.")]
Labels = Annotated[Many, _data("FILE", "A filled sheet, or a table of ids and labels. Repeatable.")]
Where = Annotated[
    Many, _data("COLUMN=V1,V2", "Keep only these rows; * stands for any text. Repeatable.")
]


def keywords(
    labels: Many,
    task: str | None,
    scale: str | None,
    columns: Many,
    positive: Many,
    negative: Many,
    missing: Many,
    threshold: Many,
    where: Many,
) -> dict[str, Any]:
    """As the functions for recorded verdicts take them."""
    return {
        "labels": labels,
        "task": task,
        "scale": scale,
        "map": lists(columns, "--map"),
        "positive": joined(positive),
        "negative": joined(negative),
        "missing": joined(missing),
        "threshold": pairs(threshold, "--threshold"),
        "where": {name: joined(values) for name, values in lists(where, "--where").items()},
    }
