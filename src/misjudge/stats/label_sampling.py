"""Chooses the order in which to label rows, and predicts the interval after any number of them."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from misjudge.core.arrays import Codes, Floats, Mask
from misjudge.stats import attempts, correction
from misjudge.stats.correction import Fit, Sample
from misjudge.stats.weighting import cell_weights

# Every cell gets this many labels before any cell gets more.
_MIN_PER_CELL = 3
# What is assumed of a judge before there are labels. It is wrong on a fifth of the rows of its
# rarer verdict, and on as many rows of the other, but on no fewer than one in fifty.
_ERROR, _MIN_ERROR = 0.2, 0.02
# That prior has the weight of this many labels.
_PRIOR_LABELS = 10
# This share of scores and pairwise verdicts is assumed to be no better than chance.
_NOISE = 1 / 3


@dataclass(frozen=True)
class SamplingOrder:
    sample: Sample
    # Each is a row, or all the flagged rows of one behaviour.
    steps: Sequence[Sequence[int]]
    # The labels that the rows are expected to get.
    expected: Floats
    # Makes the estimates, from the sample with those labels and the mask of rows that got them.
    fits: Callable[[Sample, Mask], Sequence[Fit | None]]

    def rows(self, steps: int) -> list[int]:
        return [row for step in self.steps[:steps] for row in step]

    def width(self, steps: int) -> float:
        """The predicted width of the widest interval after these steps, from 0 to 1."""
        labels, rows = self.sample.labels.copy(), self.rows(steps)
        labels[rows] = self.expected[rows]
        fits = self.fits(replace(self.sample, labels=labels), np.isin(np.arange(len(labels)), rows))
        return max(float(np.ptp(fit.estimate.interval())) if fit else 1.0 for fit in fits)


def sample_rows(
    sample: Sample, cells: Codes, slices: Codes, shuffled: Sequence[int]
) -> SamplingOrder:
    """Stratified sampling by `cells`. Each cell is in one slice, and slices weigh the same.

    `shuffled` are the rows in a random order.
    """
    waiting: list[list[int]] = [[] for _ in range(cells.max() + 1)]
    labelled = sample.labelled
    for row in (row for row in shuffled if not labelled[row]):
        waiting[cells[row]].append(row)
    needs, expected = [], np.full(len(cells), np.nan)
    for cell, rows in enumerate(waiting):
        members = cells == cell
        peers = slices == slices[members][0]
        spread, expected[rows] = _expectation(
            sample.where(peers), members[peers], sample.verdicts[rows]
        )
        needs.append(spread * members.sum() / peers.sum())
    queues = list(map(iter, waiting))
    order = _allocation(needs, np.bincount(cells, labelled).astype(int), np.bincount(cells))

    def fits(filled: Sample, _: Mask) -> list[Fit | None]:
        filled = replace(filled, weights=cell_weights(cells, filled.labelled))
        return [correction.corrected(filled.where(slices == each)) for each in np.unique(slices)]

    return SamplingOrder(sample, [[next(queues[cell])] for cell in order], expected, fits)


def _evenly(share: float, count: int) -> Mask:
    """Booleans, spread so that every prefix has about that share of True."""
    return np.diff(np.floor(share * np.arange(count + 1) + 0.5)) > 0


def _expectation(peers: Sample, members: Mask, verdicts: Floats) -> tuple[float, Floats]:
    """The expected standard deviation of a cell's labels, and labels for `verdicts` to match."""
    verdict = peers.verdicts[members][0]
    if not peers.has_binary_verdicts and peers.judged.any():
        noise = np.random.default_rng(0).choice(peers.verdicts[peers.judged], len(verdicts))
        return 1.0, np.where(_evenly(_NOISE, len(verdicts)) | np.isnan(verdicts), noise, verdicts)
    if np.isnan(verdict):
        return 0.5, _evenly(0.5, len(verdicts)).astype(float)
    share = members.sum() / peers.judged.sum()
    assumed = max(_ERROR * min(share, 1 - share) / share, _MIN_ERROR)
    errors = np.abs(peers.labels[members & peers.labelled] - verdict)
    error = (errors.sum() + _PRIOR_LABELS * assumed) / (len(errors) + _PRIOR_LABELS)
    return float(np.sqrt(error * (1 - error))), np.abs(verdicts - _evenly(error, len(verdicts)))


def _allocation(needs: Sequence[float], labelled: Codes, sizes: Codes) -> Iterator[int]:
    """Yields the cell of each next label: the one that most reduces the sum of need² / labels.

    That is Neyman's allocation, in an order of which every prefix is a Neyman allocation too.
    """

    def priority(cell: int, n: int) -> tuple[int, float, int, int]:
        return (min(n, _MIN_PER_CELL), -(needs[cell] ** 2) / max(n * (n + 1), 1), cell, n)

    waiting = [priority(cell, int(n)) for cell, n in enumerate(labelled) if n < sizes[cell]]
    heapq.heapify(waiting)
    while waiting:
        *_, cell, n = heapq.heappop(waiting)
        yield cell
        if n + 1 < sizes[cell]:
            heapq.heappush(waiting, priority(cell, n + 1))


def sample_behaviours(
    sample: Sample, groups: Codes, slices: Codes, shuffled: Sequence[int], done: Mask | None
) -> SamplingOrder:
    """Samples whole behaviours, each with all its flagged rows.

    `shuffled` are the groups in random order, and `done` the rows labelled in earlier such sheets.
    Other labels don't count: single labels fall most often in behaviours with many flags.
    The slices take turns, and half of each one's flagged behaviours are expected to be real.
    """
    done = np.zeros(len(groups), bool) if done is None else done
    rows: dict[int, list[int]] = {group: [] for group in shuffled}
    for row in np.flatnonzero((sample.verdicts == 1) & ~done):
        rows[groups[row]].append(int(row))
    turns, expected, seen = [], np.zeros(len(groups)), Counter[int]()
    for step in filter(None, rows.values()):
        seen[slices[step[0]]] += 1
        turns.append((seen[slices[step[0]]], step))
        expected[step] = turns[-1][0] % 2

    def fits(filled: Sample, chosen: Mask) -> list[Fit | None]:
        found = (
            attempts.corrected(
                filled.where(own),
                np.unique(groups[own], return_inverse=True)[1],
                attempts.Design(drawn=(done | chosen)[own]),
            )
            for own in (slices == each for each in np.unique(slices[sample.verdicts == 1]))
        )
        return [each.fit if each else None for each in found]

    return SamplingOrder(
        sample,
        [step for _, step in sorted(turns, key=lambda priority: priority[0])],
        expected,
        fits,
    )
