"""Weights labelled rows, and tests whether they look like a random sample."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy
from scipy import special

from misjudge.core.arrays import Codes, Floats, Index, Mask
from misjudge.core.categorical import renumbered
from misjudge.stats.correction import Bound, Sample
from misjudge.stats.means import kish

# If labels avoid one verdict with a p-value below this, they were not sampled at random.
_SELECTION_ALPHA = 0.001
# Fewer labels than this say little of a kind of row.
_MIN_LABELS = 5
# At most this share of the rows may be of such kinds.
_THIN_SHARE = 0.05
_RAKING_ROUNDS = 25


@dataclass(frozen=True)
class Selection:
    """Labels that were, by design, taken from the rows of one verdict alone."""

    bound: Bound
    # The verdicts that chose the rows: one judge's, or any judge's flag.
    verdicts: Floats

    @property
    def chosen(self) -> Mask:
        return np.asarray(self.verdicts == (self.bound == "lower"))

    def where(self, kept: Index) -> "Selection":
        return replace(self, verdicts=self.verdicts[kept])

    def applied(self, sample: Sample) -> Sample:
        """The sample with these verdicts, and without stray labels on the other verdict."""
        is_stray = self.verdicts == (self.bound == "upper")
        return replace(
            sample, verdicts=self.verdicts, labels=np.where(is_stray, np.nan, sample.labels)
        )


def by_any(judges: Sequence[Floats]) -> Floats:
    """Yes where any judge says so, and no where all say no."""
    stacked = np.array(judges)
    return np.where((stacked == 1).any(axis=0), 1.0, stacked.max(axis=0))


def selection(candidates: Sequence[Floats], labelled: Mask, judges: int = 1) -> Selection | None:
    """Detects labels that were taken from one verdict alone.

    Each candidate is the yes-or-no verdicts of one of so many `judges`, or `by_any` of them.
    """
    found = []
    for verdicts in candidates:
        judged = ~np.isnan(verdicts)
        for avoided in (0, 1):
            others = verdicts == avoided
            strays, count = int((labelled & others).sum()), int((labelled & judged).sum())
            if strays < min(_MIN_LABELS, others.sum() / 2, count / 2):
                log_p = scipy.stats.binom.logcdf(strays, count, others.sum() / judged.sum())
                found.append(
                    (strays > 0, log_p, Selection("upper" if avoided else "lower", verdicts))
                )
    unlikely = [each for each in found if each[1] < np.log(_SELECTION_ALPHA / judges)]
    return min(unlikely, key=lambda each: each[:2])[2] if unlikely else None


def unlabelled_share(kinds: Codes, labelled: Mask, fewest: int = 1) -> float:
    """The share of rows whose kind has fewer labels than `fewest`."""
    sizes = np.bincount(kinds)
    return float(sizes @ (np.bincount(kinds[labelled], minlength=len(sizes)) < fewest) / len(kinds))


def has_enough_labels(kinds: Codes, labelled: Mask) -> bool:
    """Whether nearly every row's kind has enough labels to weight by."""
    return unlabelled_share(kinds, labelled, _MIN_LABELS) <= _THIN_SHARE


def raked(sample: Sample, margins: Sequence[Codes]) -> Sample:
    """Raking: weights that give each kind of each margin its share of all the rows."""
    if not margins:
        return sample
    rows = np.flatnonzero(sample.labelled)
    # The rounds need only the labelled rows, and leave a factor for each kind.
    known, sizes = np.ones(len(rows)), [np.bincount(kinds) for kinds in margins]
    factors = [np.ones(len(own)) for own in sizes]
    for _ in range(_RAKING_ROUNDS if len(margins) > 1 else 1):
        for kinds, size, factor in zip(margins, sizes, factors, strict=True):
            totals = np.bincount(kinds[rows], known, len(size))
            step = np.divide(size, totals, out=np.ones(len(size)), where=totals > 0)
            known *= step[kinds[rows]]
            factor *= step
    weights = np.prod([own[kinds] for own, kinds in zip(factors, margins, strict=True)], axis=0)
    return replace(sample, weights=weights)


def cell_weights(cells: Codes, labelled: Mask) -> Floats:
    """Each row's weight: the rows in its cell, divided by the labelled ones."""
    return np.asarray((np.bincount(cells) / np.maximum(np.bincount(cells, labelled), 1))[cells])


def dependence(kinds: Codes, labelled: Mask) -> float:
    """Pearson's chi-squared for the labelled rows' kinds, times the share that is labelled."""
    sizes = np.bincount(kinds)
    excess = np.bincount(kinds[labelled], minlength=len(sizes)) - sizes * labelled.mean()
    return float((excess**2 / sizes.clip(1)).sum())


@dataclass(frozen=True)
class Imbalance:
    category: int
    among_labelled: float
    among_all: float
    # The p-value of so large an imbalance in any category, under random sampling.
    chance: float


def imbalance(categories: Codes, sample: Sample) -> Imbalance:
    """The category whose share of the labelled rows is least like its share of all rows."""
    known = sample.labelled
    weights = sample.weights[known] / sample.weights[known].sum()
    clusters, found = renumbered(sample.clusters[known]), []
    own = categories[known]
    for category, count in enumerate(np.bincount(categories)):
        members, overall = own == category, count / len(categories)
        share, errors = float(weights @ members), weights * (members - overall)
        if not count or not errors.any():
            continue
        # Labels taken question by question are fewer independent draws than rows.
        effect = (np.bincount(clusters, errors) ** 2).sum() / (errors @ errors)
        size = max(round(kish(weights) / max(effect, 1)), 1)
        hits = round(share * size)
        tail = min(special.bdtr(hits, size, overall), special.bdtrc(hits - 1, size, overall))
        # Rounded, so that of two categories with equal tails the one with too many labels is named.
        found.append((float(f"{2 * tail:.9g}"), overall - share, category, share, overall))
    chance, _, category, share, overall = min(found, default=(1.0, 0.0, 0, 1.0, 1.0))
    return Imbalance(category, share, overall, min(chance * max(len(found) - 1, 1), 1.0))
