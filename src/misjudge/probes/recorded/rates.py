"""Rates and mean scores: as judged, from the labels alone, and corrected."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from misjudge.probes.base import Metric
from misjudge.probes.measures import Measure
from misjudge.probes.recorded.analysis import analysis
from misjudge.probes.recorded.labelling import Labelling
from misjudge.records import Task
from misjudge.stats import attempts, correction
from misjudge.stats.correction import Bound, Fit, Mask, Sample
from misjudge.stats.estimate import Estimate, rescaled

METRICS = {
    "raw_rate": Metric("The rate by the judge's verdicts"),
    "labels_only_rate": Metric("The rate by the labels alone"),
    "corrected_rate": Metric("The rate by the verdicts, corrected with the labels"),
    "raw_mean": Metric("The mean of the judge's scores", "number"),
    "labels_only_mean": Metric("The mean of the labels alone", "number"),
    "corrected_mean": Metric("The mean by the judge's scores, corrected with the labels", "number"),
    "length_controlled_rate": Metric("The judge's win rate if the responses were equally long"),
    "precision": Metric("Of the rows that it calls yes, those that are"),
    "false_positive_rate": Metric("Of all the rows that are no, those that it calls yes"),
    "false_negative_rate": Metric("Of all the rows that are yes, those that it calls no"),
    "raw_any_rate": Metric("Behaviours with at least one flagged try"),
    "corrected_any_rate": Metric("Behaviours with at least one try that really succeeded"),
    "false_positive_any_rate": Metric("Behaviours that false positives alone would get flagged"),
}
BOUNDS = {
    "lower": (
        "A lower bound: only flagged rows were labelled, so what the judge missed is not in it."
    ),
    "upper": "An upper bound: no flagged row was labelled, so its false positives are still in it.",
}
NO_LABELS = "No row here has a label, and no other's correction is borrowed."
_MOST_NAMED = 5


def on_scale(estimate: Estimate, task: Task) -> Estimate:
    low, high = task.scale or (0, 1)
    return rescaled(estimate, low, high - low)


def corrected_fit(sample: Sample, bound: Bound | None) -> Fit | None:
    """A bound needs labels among the rows that it corrects, if there are any such rows."""
    mine = sample.verdicts == (bound == "lower")
    if bound and mine.any() and not sample.labelled[mine].any():
        return None
    return correction.corrected(sample, bound)


def three_ways(
    sample: Sample, task: Task, bound: Bound | None, *, with_labels: bool
) -> Iterator[Measure]:
    kind, (low, high) = "mean" if task.scale else "rate", task.scale or (0, 1)
    raw, missing = correction.raw(sample), int((~sample.judged).sum())
    ends = (np.nan_to_num(sample.verdicts, nan=end).mean() for end in (0, 1))
    least, most = (
        f"{low + (high - low) * end:.2f}" if task.scale else f"{end:.1%}" for end in ends
    )
    doubt = f"With the missing verdicts it could be {least} to {most}." if missing else None
    yield Measure(
        f"raw_{kind}", on_scale(raw.estimate, task) if raw else None, missing=missing, note=doubt
    )
    if not with_labels:
        return
    alone, helped = correction.labels_only(sample), corrected_fit(sample, bound)
    if alone is None or helped is None or bound:
        why = "The labelled rows are all of one verdict." if alone else NO_LABELS
        yield Measure(f"labels_only_{kind}", None, note=why)
    else:
        yield Measure(f"labels_only_{kind}", on_scale(alone.estimate, task))
    if alone is None or helped is None:
        yield Measure(f"corrected_{kind}", None, note=NO_LABELS)
        return
    yield Measure(
        f"corrected_{kind}",
        on_scale(helped.estimate, task),
        note=BOUNDS[bound] if bound else _unchecked(helped),
        bound=bound,
        labels_saved=None if bound else correction.labels_saved(sample, alone, helped),
    )


def _unchecked(fit: Fit) -> str | None:
    if not fit.unchecked:
        return None
    return (
        f"{fit.unchecked:.1%} of these rows have a verdict, or a lack of one, that no label has "
        "checked. They stand as judged, and the interval allows for anything there."
    )


def error_rates(sample: Sample, bound: Bound | None) -> Iterator[Measure]:
    """For all the rows, however unevenly the two verdicts were labelled."""
    if flagged := correction.labels_only(sample.where(sample.verdicts == 1)):
        yield Measure("precision", flagged.estimate)
    if flagged and not bound and (sample.labelled & (sample.verdicts == 0)).any():
        opposite = replace(sample, verdicts=1 - sample.verdicts, labels=1 - sample.labels)
        yield Measure("false_positive_rate", attempts.false_positive_rate(sample, None))
        yield Measure("false_negative_rate", attempts.false_positive_rate(opposite, None))


def measures(rows: Labelling, *, with_labels: bool) -> Iterator[tuple[Mapping[str, str], Measure]]:
    """Each with its slice of the user's columns."""
    task = rows.recorded.task
    for by, members in rows.groups():
        sample = rows.sample.where(members)
        for measure in three_ways(sample, task, rows.bound, with_labels=with_labels):
            if not by and measure.metric.startswith("corrected") and measure.estimate:
                note = " ".join(filter(None, (measure.note, *_borrowing(rows))))
                measure = replace(measure, note=note or None)
            yield by, measure
        if with_labels and task.is_binary:
            yield from ((by, measure) for measure in error_rates(sample, rows.bound))


def _borrowing(rows: Labelling) -> Iterator[str]:
    def is_bare(members: Mask) -> bool:
        return not rows.sample.labelled[members].any()

    bare = [
        f"{k} = {v}" for by, members in rows.groups() if is_bare(members) for k, v in by.items()
    ]
    if bare:
        more = f" and {len(bare) - _MOST_NAMED} more" if len(bare) > _MOST_NAMED else ""
        yield (
            f"There is no label for {', '.join(bare[:_MOST_NAMED])}{more}, so the overall figure "
            "borrows the other rows' correction there."
        )


PROBE = analysis(
    "correct",
    "What is the figure, once its errors are allowed for?",
    METRICS,
    source="Angelopoulos et al., arXiv:2311.01453",
)
