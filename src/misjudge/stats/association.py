"""How well two columns agree. Each function gives None where its figure is undefined."""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from misjudge.core.arrays import Codes, Floats
from misjudge.stats.estimate import (
    Estimate,
    Interval,
    proportion_interval,
    t_quantile,
    unseen_share,
    z_quantile,
)
from misjudge.stats.jackknife import jackknife, left_out_variance_of_pairs
from misjudge.stats.means import Clusters, Numbers, cluster_codes, effective_clusters

Classes = Sequence[Hashable] | NDArray[Any]

_NEARLY_ONE = 1 - 1e-9


def _table(one: Classes, other: Classes) -> tuple[Floats, Codes]:
    """The table of counts, and each observation's cell in it."""
    rows, columns = np.split(cluster_codes(np.concatenate([one, other])), 2)
    size = int(max(rows.max(), columns.max())) + 1
    cells = rows * size + columns
    return np.bincount(cells, minlength=size**2).reshape(size, size).astype(float), cells


def _varies(labels: Classes) -> bool:
    return bool(len(labels) and (np.asarray(labels) != labels[0]).any())


def _chance(table: Floats) -> float:
    return float(table.sum(0) @ table.sum(1) / table.sum() ** 2)


def _kappa(table: Floats) -> float:
    return float((table.trace() / table.sum() - _chance(table)) / (1 - _chance(table)))


def chance_agreement(one: Classes, other: Classes) -> float:
    return _chance(_table(one, other)[0])


def kappa(verdicts: Classes, labels: Classes, clusters: Clusters) -> Estimate | None:
    """Cohen's kappa. Its variance is the delta method's, by cluster, on a slightly padded table."""
    # With labels of one class, kappa is 0 for a judge that is right on all but one case.
    if not _varies(labels):
        return None
    table, cells = _table(verdicts, labels)
    codes = cluster_codes(clusters)
    independent, value = effective_clusters(codes), _kappa(table)
    typical = len(cells) / independent
    padding = 2 / table.size
    by_label = _clusters_by_label(table, cells, codes)
    # How often two observations of one cluster are in each pair of cells.
    counts = scipy.sparse.csr_array(
        (np.ones(len(cells)), (codes, cells)), (codes.max() + 1, table.size)
    )
    together = counts.T @ counts

    def bounds(alpha: float, growth: float) -> Interval:
        padded = growth * table + padding * typical
        shares, centre = padded / padded.sum(), _kappa(padded)
        slope = np.eye(len(table)) - (1 - centre) * np.add.outer(shares.sum(0), shares.sum(1))
        influence = (slope - (slope * shares).sum()).ravel() / (1 - _chance(padded))
        spread = growth * (influence @ (together @ influence))
        spread += padding * typical**2 * (influence**2).sum()
        # As a proportion of the range from -1 to 1.
        size = (1 - centre**2) * padded.sum() ** 2 / spread
        size *= (z_quantile(alpha) / t_quantile(alpha, growth * independent)) ** 2
        low, high = proportion_interval((value + 1) / 2, float(size), alpha)
        shifted = [_kappa(each) for each in _unseen_tables(table, by_label, alpha, growth)]
        return min(2 * low - 1, *shifted), max(2 * high - 1, *shifted)

    return Estimate(value, len(cells), int(codes.max()) + 1, bounds)


def _macro_f1(table: Floats) -> float:
    labelled = table.sum(0) > 0
    return float(np.mean(2 * table.diagonal()[labelled] / (table.sum(0) + table.sum(1))[labelled]))


def macro_f1(verdicts: Classes, labels: Classes, clusters: Clusters) -> Estimate | None:
    """The mean F1 score of the classes that have labels, with a jackknife interval."""
    if not _varies(labels):
        return None
    (table, cells), codes = _table(verdicts, labels), cluster_codes(clusters)
    by_label = _clusters_by_label(table, cells, codes)

    def of_cells(kept: Floats) -> float:
        counts = np.bincount(kept.astype(int), minlength=table.size).astype(float)
        return _macro_f1(counts.reshape(table.shape))

    if (estimate := jackknife(of_cells, cells.astype(float), clusters, (0, 1))) is None:
        return None

    def bounds(alpha: float, growth: float) -> Interval:
        ends = [_macro_f1(each) for each in _unseen_tables(table, by_label, alpha, growth)]
        ends += estimate.interval(alpha, growth)
        return min(ends), max(ends)

    return replace(estimate, bounds=bounds)


def _clusters_by_label(table: Floats, cells: Codes, codes: Codes) -> dict[int, int]:
    labels = cells % len(table)
    used = np.flatnonzero(table.sum(0)).tolist()
    return {label: _distinct(codes[labels == label]) for label in used}


def _distinct(codes: Codes) -> int:
    return int(np.count_nonzero(np.bincount(codes)))


def _unseen_tables(
    table: Floats, by_label: dict[int, int], alpha: float, growth: float
) -> Iterator[Floats]:
    """The tables in which as many cases of one label as the sample could miss get one verdict.

    A rare class says little about the judge, however many other cases there are.
    """
    for (label, clusters), verdict in product(by_label.items(), range(len(table))):
        share, shifted = unseen_share(growth * clusters, alpha), table.copy()
        shifted[:, label] *= 1 - share
        shifted[verdict, label] += share * table[:, label].sum()
        yield shifted


def _ranks(levels: Codes, counts: Floats) -> Floats:
    """The rank of each row, where it counts `counts` times. Ties get their mean rank."""
    sizes = np.bincount(levels, counts)
    return np.asarray((np.cumsum(sizes) - (sizes - 1) / 2)[levels])


def _auc(scores: Codes, truth: Codes, counts: Floats) -> float:
    positives = counts * truth
    yes, no = positives.sum(), counts.sum() - positives.sum()
    if not yes or not no:
        return math.nan
    return float((_ranks(scores, counts) @ positives - yes * (yes + 1) / 2) / (yes * no))


def auroc(scores: Numbers, labels: Numbers, clusters: Clusters) -> Estimate | None:
    """Newcombe's score interval, widened where the jackknife finds more variance than that."""
    x, y = cluster_codes(np.asarray(scores)), np.asarray(labels, dtype=np.intp)
    if math.isnan(value := _auc(x, y, np.ones(len(y)))):
        return None
    codes, yes, no = cluster_codes(clusters), y.sum(), (1 - y).sum()
    independent = effective_clusters(codes)
    rarer = min(_distinct(codes[y == label]) for label in (0, 1))

    def variance(area: float) -> float:
        shape = (1 - area) / (2 - area) + area / (1 + area)
        return float(area * (1 - area) * (1 + (len(y) / 2 - 1) * shape) / (yes * no))

    @cache
    def inflation() -> float:
        # A perfect split shows no variance, so the clusters are then taken to be all alike within.
        if not 0 < value < 1:
            return len(y) / independent
        return max(1.0, left_out_variance_of_pairs(_auc, x, y, codes) / variance(value))

    def bounds(alpha: float, growth: float) -> Interval:
        scale = t_quantile(alpha, growth * independent) ** 2 * inflation() / growth
        inside = min(max(value, 1 - _NEARLY_ONE), _NEARLY_ONE)

        def excess(area: float) -> float:
            return (area - inside) ** 2 - scale * variance(area)

        low, high = (
            scipy.optimize.brentq(excess, 0, inside),
            scipy.optimize.brentq(excess, inside, 1),
        )
        unseen = unseen_share(growth * rarer, alpha)
        return min(low, value * (1 - unseen)), max(high, value + (1 - value) * unseen)

    return Estimate(value, len(y), int(codes.max()) + 1, bounds)


def _rank_correlation(x: Codes, y: Codes, counts: Floats) -> float:
    one, other = (_ranks(each, counts) - (counts.sum() + 1) / 2 for each in (x, y))
    weighted = counts * one
    scale = math.sqrt((weighted @ one) * ((counts * other) @ other))
    return min(max(float(weighted @ other / scale), -1.0), 1.0) if scale else math.nan


def rank_correlation(x: Floats, y: Floats) -> float:
    return _rank_correlation(cluster_codes(x), cluster_codes(y), np.ones(len(x)))


def spearman(one: Numbers, other: Numbers, clusters: Clusters) -> Estimate | None:
    """On Fisher's scale, with the larger of Bonett and Wright's variance and the jackknife's."""
    x, y = cluster_codes(np.asarray(one)), cluster_codes(np.asarray(other))
    if math.isnan(value := _rank_correlation(x, y, np.ones(len(x)))):
        return None
    codes, inside = cluster_codes(clusters), min(max(value, -_NEARLY_ONE), _NEARLY_ONE)
    independent = effective_clusters(codes)

    @cache
    def variance() -> float:
        least = (1 + value**2 / 2) / (len(x) - 3) if len(x) > 3 else math.inf
        if abs(value) >= _NEARLY_ONE:
            return least
        left_out = left_out_variance_of_pairs(_rank_correlation, x, y, codes)
        return max(least, left_out / (1 - value**2) ** 2)

    def bounds(alpha: float, growth: float) -> Interval:
        half = t_quantile(alpha, growth * independent) * math.sqrt(variance() / growth)
        # This keeps the interval open at a perfect correlation, where Fisher's scale closes it.
        diluted = value * (1 - unseen_share(growth * independent, alpha))
        low, high = (math.tanh(math.atanh(inside) + step) for step in (-half, half))
        return min(low, diluted), max(high, diluted)

    return Estimate(value, len(x), int(codes.max()) + 1, bounds)
