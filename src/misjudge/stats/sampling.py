"""What labelled rows stand for, and whether they look like a random sample."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from misjudge.stats.correction import Codes, Sample, kish
from misjudge.stats.means import Floats


def cell_weights(cells: Codes, sample: Sample) -> Floats:
    """Each labelled row stands for its share of its cell."""
    labelled = np.bincount(cells, sample.labelled)
    return np.asarray((np.bincount(cells) / np.maximum(labelled, 1))[cells])


@dataclass(frozen=True)
class Imbalance:
    category: int
    among_labelled: float
    among_all: float
    # Of so large a one in any category, under random sampling.
    chance: float


def imbalance(categories: Codes, sample: Sample) -> Imbalance:
    """The category whose share of the labelled rows is least like its share of all rows."""
    known = sample.labelled
    weights = sample.weights[known] / sample.weights[known].sum()
    clusters, found = sample.clusters[known], []
    for category, count in enumerate(np.bincount(categories)):
        members, overall = categories[known] == category, count / len(categories)
        share, errors = float(weights @ members), weights * (members - overall)
        if not count or not errors.any():
            continue
        # Labels taken question by question are fewer independent draws than rows.
        effect = (np.bincount(clusters, errors) ** 2).sum() / (errors @ errors)
        size = max(round(kish(weights) / max(effect, 1)), 1)
        hits = round(share * size)
        tail = min(stats.binom.cdf(hits, size, overall), stats.binom.sf(hits - 1, size, overall))
        found.append((2 * float(tail), overall - share, category, share, overall))
    chance, _, category, share, overall = min(found, default=(1.0, 0.0, 0, 1.0, 1.0))
    return Imbalance(category, share, overall, min(chance * max(len(found) - 1, 1), 1.0))
