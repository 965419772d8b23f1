"""How the labelled rows stand for all the rows: their weights, and what looks amiss."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from misjudge.data.recorded import design
from misjudge.data.recorded.dataset import Recorded
from misjudge.probes.measures import length_of
from misjudge.stats.correction import Bound, Mask, Sample, bound_of
from misjudge.stats.means import cluster_codes
from misjudge.stats.sampling import cell_weights, imbalance

# How often a sample that is random may be doubted.
_FALSE_ALARMS = 0.01
_QUARTERS = ("first", "second", "third", "last")


@dataclass(frozen=True)
class Labelling:
    """One judge's rows of a data set."""

    recorded: Recorded
    judge: str
    # Of all the records, with the weights to use.
    sample: Sample
    asked: Mask
    bound: Bound | None
    # Whether plain counts over the labelled rows would mislead.
    is_uneven: bool
    warnings: Sequence[str]

    def groups(self) -> Iterator[tuple[dict[str, str], Mask]]:
        """All the rows, and then each slice."""
        yield {}, self.asked
        for column, of_id in self.recorded.slices.items():
            values = np.array([of_id[each] for each in self.recorded.ids])
            for value in np.unique(values[self.asked]):
                yield {column: str(value)}, self.asked & (values == value)


@dataclass(frozen=True)
class _Trait:
    # Each row's kind, as words that follow "rows".
    kinds: Sequence[str]
    can_weigh: bool


def labelling(recorded: Recorded, judge: str) -> Labelling:
    sample, asked = recorded.sample(judge), recorded.asked(judge)
    if recorded.cells:
        sample = replace(sample, weights=cell_weights(cluster_codes(recorded.cells), sample))
    bound = bound_of(sample.where(asked)) if recorded.task.is_binary else None
    # With a bound, the labelled rows stand only for those of their verdict.
    frame = asked & (sample.verdicts == (bound == "lower")) if bound else asked
    is_weighted = len(set(sample.weights[sample.labelled].round(9))) > 1
    known, warnings = sample.labelled[frame], []
    traits = list(_traits(recorded, judge)) if known.any() and not known.all() else []
    cells = [""] * len(asked)
    for trait in traits:
        kinds, codes = np.unique(np.array(trait.kinds)[frame], return_inverse=True)
        found = imbalance(codes, sample.where(frame))
        if found.chance * len(traits) >= _FALSE_ALARMS:
            continue
        remedy = "Unless the judge errs alike on all of them, the corrected figures are off."
        has_own_weights = recorded.cells or any(record.weight for record in recorded.records)
        if trait.can_weigh and found.among_labelled and not has_own_weights:
            cells = list(map(" ".join, zip(cells, trait.kinds, strict=True)))
            sample = replace(sample, weights=cell_weights(cluster_codes(cells), sample))
            remedy, is_weighted = "The labels are weighted to make up for that.", True
        warnings.append(
            f"The labelled rows don't look like a random sample: rows {kinds[found.category]} are "
            f"{found.among_labelled:.0%} of them, but {found.among_all:.0%} of all. {remedy}"
        )
    return Labelling(recorded, judge, sample, asked, bound, bool(bound) or is_weighted, warnings)


def _traits(recorded: Recorded, judge: str) -> Iterator[_Trait]:
    """Those that weights can mend come first, since the others often follow from them."""
    words = "of" if recorded.has_two_systems else "whose verdict is"
    yield _Trait([f"{words} '{kind}'" for kind in design.strata(recorded, judge)], True)
    for column, of_id in recorded.slices.items():
        yield _Trait([f"with {column} = '{of_id[each]}'" for each in recorded.ids], True)
    size = len(recorded.records)
    places = [_QUARTERS[4 * row // size] for row in range(size)]
    yield _Trait([f"in the {place} quarter of the file" for place in places], False)
    lengths = [length_of(record.case) or 0 for record in recorded.records]
    if any(lengths):
        halves = np.where(lengths > np.median(lengths), "longer", "shorter")
        yield _Trait([f"with the {half} responses" for half in halves], False)
