"""Differences and ranks among systems whose figures come from the same questions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from misjudge.core.arrays import Floats
from misjudge.stats.correction import Fit
from misjudge.stats.estimate import ALPHA, Estimate, unseen_share


@dataclass(frozen=True)
class Standings:
    """Several systems' estimates, from 0 to 1, and the correlation matrix of their errors."""

    estimates: Sequence[Estimate]
    correlation: Floats
    # If the estimates are no binomial proportions: from alpha, each one's t × standard error.
    half_widths: Callable[[float], Floats] | None = None

    @staticmethod
    def of(fits: Sequence[Fit]) -> "Standings":
        """The correlations follow from the clusters that the fits share."""
        rows = np.repeat(np.arange(len(fits)), [len(fit.clusters) for fit in fits])
        indices = rows, np.concatenate([fit.clusters for fit in fits])
        by_cluster = sparse.csr_array((np.concatenate([fit.influence for fit in fits]), indices))
        covariance = (by_cluster @ by_cluster.T).toarray()
        # Each gets half an independent observation, so that no correlation is exactly 1.
        errors = np.sqrt(np.diag(covariance) + [0.5 / fit.estimate.n**2 for fit in fits])
        return Standings([fit.estimate for fit in fits], covariance / np.outer(errors, errors))

    def lower_bounds(self, alpha: float = ALPHA) -> Floats:
        """The lower bound of each row's estimate minus each column's, by Newcombe's paired method.

        The upper bound is the transpose, negated.
        """
        values = np.array([estimate.value for estimate in self.estimates])
        lows, highs = np.array([estimate.interval(alpha) for estimate in self.estimates]).T
        margin = self._margin(values - lows, highs - values)
        if self.half_widths:
            # Each interval leans towards a half. Between a high and a low estimate the two leans
            # add up, while their errors only add in quadrature, so the outer end would fall short.
            margin = np.maximum(margin, self._margin(*[self.half_widths(alpha)] * 2))
        unseen = np.array([unseen_share(estimate.clusters, alpha) for estimate in self.estimates])
        margin = np.maximum(margin, np.minimum.outer(unseen, unseen))
        return np.asarray(np.maximum(np.subtract.outer(values, values) - margin, -1))

    def _margin(self, down: Floats, up: Floats) -> Floats:
        squares = np.add.outer(down**2, up**2) - 2 * self.correlation * np.outer(down, up)
        return np.asarray(np.sqrt(np.maximum(squares, 0)))

    def ranks(self) -> list[tuple[int, int, int]]:
        """Each system's rank, highest estimate first, with its best and worst plausible rank.

        A system's comparisons with the others are Bonferroni-corrected, so its range holds at 95%.
        """
        count = len(self.estimates)
        beats = self.lower_bounds(ALPHA / (count - 1)) > 0
        # Rounded, so that the last digits of a fit don't break a tie.
        values = np.round([estimate.value for estimate in self.estimates], 6)
        each = zip(values, beats.sum(axis=0), beats.sum(axis=1), strict=True)
        return [
            (1 + int((values > value).sum()), 1 + int(above), count - int(below))
            for value, above, below in each
        ]
