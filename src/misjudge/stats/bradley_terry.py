"""Bradley-Terry strengths from pairwise games. An outcome is a's share of the win: a tie is 0.5."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse, special

from misjudge.core.arrays import Codes, Floats, Index
from misjudge.core.categorical import renumbered
from misjudge.stats.correction import FEWEST_FOR_A_SLOPE, Sample
from misjudge.stats.estimate import (
    Estimate,
    Interval,
    proportion_interval,
    t_quantile,
    unseen_share,
    z_quantile,
)
from misjudge.stats.means import kish
from misjudge.stats.standings import Standings

# In log-odds. An unbeaten system's strength is unbounded, and is capped here.
_MAX_STRENGTH = 15.0
# A fit with a strength beyond this has diverged, or nearly.
_DIVERGED = 4.0
_MAX_STEPS = 100


@dataclass(frozen=True)
class Games:
    """`a` and `b` number the systems from 0, and the graph of their games is connected."""

    a: Codes
    b: Codes
    systems: int
    sample: Sample

    def where(self, kept: Index) -> "Games":
        return Games(self.a[kept], self.b[kept], self.systems, self.sample.where(kept))

    @cached_property
    def pairs(self) -> Codes:
        """A number for each game's two systems, whichever of them is a."""
        return np.asarray(np.minimum(self.a, self.b) * self.systems + np.maximum(self.a, self.b))

    @property
    def is_connected(self) -> bool:
        return not groups(self.a, self.b, self.systems).any()


@dataclass(frozen=True)
class Strengths:
    values: Floats
    # The strengths with one tie added for each system, so that a run of wins claims no certainty.
    smoothed: Floats
    # The covariance of the smoothed strengths, on which the intervals are centred.
    covariance: Floats
    # For each system: the games, the clusters and the effective clusters that its figure rests on.
    evidence: list[tuple[int, int, float]]

    def interval(self, system: int) -> Interval:
        half = t_quantile(0.05, self.evidence[system][2]) * np.sqrt(self.covariance[system, system])
        ends = self.smoothed[system] - half, self.values[system], self.smoothed[system] + half
        return float(min(ends)), float(max(ends))

    def win_rates(self) -> Standings:
        """Each system's mean win probability against the others."""
        others = (1 - np.eye(len(self.values))) / (len(self.values) - 1)
        leads, smoothed = (np.subtract.outer(each, each) for each in (self.values, self.smoothed))
        rates, centres = ((special.expit(each) * others).sum(axis=1) for each in (leads, smoothed))
        slopes = _slope(smoothed) * others
        jacobian = np.diag(slopes.sum(axis=1)) - slopes
        covariance = jacobian @ self.covariance @ jacobian.T
        variances = np.diag(covariance)
        each = zip(rates, centres, variances, self.evidence, strict=True)
        return Standings(
            [_rate(*own) for own in each],
            covariance / np.sqrt(np.outer(variances, variances)),
            lambda alpha: np.sqrt(variances) * [t_quantile(alpha, n) for *_, n in self.evidence],
        )

    def chance(self, system: int, opponent: int) -> Estimate:
        pair, contrast = [system, opponent], np.array([1, -1])
        lead, smoothed = self.values[pair] @ contrast, self.smoothed[pair] @ contrast
        variance = _slope(smoothed) ** 2 * contrast @ self.covariance[np.ix_(pair, pair)] @ contrast
        evidence = min(self.evidence[system], self.evidence[opponent])
        return _rate(special.expit(lead), special.expit(smoothed), variance, evidence)


def _slope(lead: Floats) -> Floats:
    return np.asarray(special.expit(lead) * special.expit(-lead))


def _rate(
    value: float, centre: float, variance: float, evidence: tuple[int, int, float]
) -> Estimate:
    games, clusters, independent = evidence

    def bounds(alpha: float, growth: float) -> Interval:
        widening = (z_quantile(alpha) / t_quantile(alpha, growth * independent)) ** 2
        size = growth * widening * centre * (1 - centre) / variance
        low, high = proportion_interval(centre, size, alpha)
        unseen = unseen_share(growth * independent, alpha)
        return min(low, value * (1 - unseen)), max(high, value + (1 - value) * unseen)

    return Estimate(float(value), games, clusters, bounds)


def groups(a: Codes, b: Codes, systems: int) -> Codes:
    """Each system's connected component in the graph of games."""
    one, other = np.divmod(np.flatnonzero(np.bincount(a * systems + b)), systems)
    starts = np.searchsorted(one, np.arange(systems + 1))
    met: sparse.csr_array[np.float64, tuple[int, int]]
    met = sparse.csr_array((np.ones(len(one)), other, starts), shape=(systems, systems))
    return np.asarray(sparse.csgraph.connected_components(met, directed=False)[1], dtype=np.intp)


def raw(games: Games, longer_by: Floats | None = None) -> Strengths | None:
    """The strengths by the verdicts. With `longer_by`, a's length minus b's, length-controlled."""
    kept = games.sample.judged & ~np.isnan(0 if longer_by is None else longer_by)
    games = games.where(kept)
    if not games.is_connected:
        return None
    design = _Design(games.a, games.b, games.systems)
    if longer_by is not None:
        if not (scale := longer_by[kept].std()):
            return None
        # The tanh keeps a few very long responses from setting the slope.
        design = _Design(games.a, games.b, games.systems, np.tanh(longer_by[kept] / scale))
        if np.linalg.matrix_rank(design.gram(np.ones(len(games.a)))) < games.systems:
            return None
    counts = np.ones(len(games.a)) if games.sample.games is None else games.sample.games
    counts = counts / counts.mean()
    return _fit(games, design, games.sample.verdicts, np.zeros(len(counts)), counts, counts)


def corrected(games: Games, *, with_judge: bool = True) -> Strengths | None:
    """The strengths with each pairing corrected by its own labels, or left out if it has none."""
    games = games.where(np.bincount(games.pairs, games.sample.labelled)[games.pairs] > 0)
    pairs = renumbered(games.pairs)
    if not games.is_connected:
        return None
    sample, signs = games.sample, np.where(games.a < games.b, 1.0, -1.0)
    weights = np.where(sample.labelled, sample.weights, 0.0)
    shares, sizes = weights / np.bincount(pairs, weights)[pairs], np.bincount(pairs)[pairs]

    def parts(values: Floats) -> tuple[Floats, Floats, Floats]:
        """The lead of the pairing's first system, its mean over labelled games, and residuals."""
        lead = signs * np.nan_to_num(values - 0.5)
        mean = np.bincount(pairs, shares * lead).astype(float)[pairs]
        return lead, mean, np.where(sample.labelled, lead - mean, 0.0)

    judged, judge_mean, judge_rest = parts(sample.verdicts)
    _, mean, rest = parts(sample.labels)
    freedom, slope = sample.labelled.sum() - pairs.max() - 1, 0.0
    spread = judge_rest @ judge_rest
    if with_judge and freedom >= FEWEST_FOR_A_SLOPE and spread > 1e-12:
        slope = float(np.clip(judge_rest @ rest / spread, 0, 1))
    residuals = rest - slope * judge_rest
    leads = mean + slope * (judged - judge_mean) + sizes * shares * residuals
    # A pair's mean uses up one of its labels, whose variance is taken from all the pairs.
    pooled = (residuals @ residuals + 0.5) / (freedom + 1)
    unseen = sizes * pooled * np.bincount(pairs, shares**2)[pairs] ** 2
    design = _Design(games.a, games.b, games.systems)
    return _fit(games, design, 0.5 + signs * leads, unseen, sizes * shares, np.ones(len(leads)))


@dataclass(frozen=True)
class _Design:
    """The design matrix X. A game's row has 1 for a, -1 for b, and last its term for length."""

    a: Codes
    b: Codes
    systems: int
    length: Floats | None = None

    @property
    def width(self) -> int:
        return self.systems + (self.length is not None)

    def leads(self, values: Floats) -> Floats:
        """X @ values."""
        by_length = 0 if self.length is None else values[-1] * self.length
        return np.asarray(values[self.a] - values[self.b] + by_length)

    def totals(self, values: Floats) -> Floats:
        """X.T @ values."""
        own = np.bincount(self.a, values, self.systems) - np.bincount(self.b, values, self.systems)
        return np.append(own, () if self.length is None else values @ self.length).astype(float)

    def gram(self, weights: Floats) -> Floats:
        """X.T @ diag(weights) @ X."""
        count, result = self.systems, np.zeros((self.width, self.width))
        met = np.bincount(self.a * count + self.b, weights, count**2).reshape(count, count)
        result[:count, :count] = np.diag((met + met.T).sum(axis=1)) - met - met.T
        if self.length is not None:
            result[-1] = result[:, -1] = self.totals(weights * self.length)
        return result

    def cluster_gram(self, values: Floats, clusters: Codes) -> Floats:
        """The sum of the outer products of each cluster's totals."""
        entries = [(values, self.a), (-values, self.b)]
        if self.length is not None:
            entries.append((values * self.length, np.full(len(values), self.systems)))
        data, columns = map(np.concatenate, zip(*entries, strict=True))
        shape = clusters.max() + 1, self.width
        totals = sparse.csr_array((data, (np.tile(clusters, len(entries)), columns)), shape=shape)
        return np.asarray((totals.T @ totals).toarray())


def _maximum_likelihood(design: _Design, outcomes: Floats, counts: Floats) -> Floats:
    """By Newton's method, which takes a third as many passes over the games as L-BFGS."""
    wins, values = counts * outcomes, np.zeros(design.width)
    if design.length is None:
        # All the games of one pairing have the same row, so their sums are enough.
        pairs = design.a * design.systems + design.b
        met = np.flatnonzero(np.bincount(pairs))
        wins, counts = (np.bincount(pairs, each)[met].astype(float) for each in (wins, counts))
        design = _Design(*np.divmod(met, design.systems), design.systems)
    # Only differences of strength are identified, so the Hessian needs a ridge to be inverted.
    ridge = 1e-12 * counts.sum() * np.eye(design.width)
    for _ in range(_MAX_STEPS):
        chances = special.expit(design.leads(values))
        slopes = design.totals(wins - counts * chances)
        free = (np.abs(values) < _MAX_STRENGTH) | (slopes * values < 0)
        if np.abs(slopes * free).max() < 1e-10 * counts.sum():
            break
        hessian = design.gram(counts * chances * (1 - chances)) * np.outer(free, free)
        step = np.linalg.solve(hessian + ridge, slopes * free)
        values = (values + step / max(np.abs(step).max(), 1)).clip(-_MAX_STRENGTH, _MAX_STRENGTH)
    values[: design.systems] -= values[: design.systems].mean()
    return values


def _smooth(games: Games, outcomes: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The outcomes with each system's tie shared among its pairings, and variance to match.

    That variance is of one whole upset, which a few games or labels can easily miss.
    """
    met, pairs = np.flatnonzero(np.bincount(games.pairs)), renumbered(games.pairs)
    opponents = np.bincount(np.concatenate(np.divmod(met, games.systems)))
    ties = 1 / np.minimum(opponents[games.a], opponents[games.b])
    n_eff = (np.bincount(pairs, weights) ** 2 / np.bincount(pairs, weights**2))[pairs]
    sizes, signs = np.bincount(pairs)[pairs], np.where(games.a < games.b, 1.0, -1.0)
    leads = signs * (outcomes - 0.5)
    # A correction can take a system's share of the wins below zero. Over many pairings such
    # overshoots cancel, and clipping them would pull all the systems together.
    mean, has_few = np.bincount(pairs, leads)[pairs] / sizes, ties * n_eff >= 1
    leads -= has_few * (mean - mean.clip(-0.5, 0.5))
    return 0.5 + signs * leads * n_eff / (n_eff + ties), sizes * ties / (n_eff + ties) ** 2


def _fit(
    games: Games,
    design: _Design,
    outcomes: Floats,
    unseen: Floats,
    weights: Floats,
    counts: Floats,
) -> Strengths:
    """Fits the strengths, with a cluster-robust sandwich covariance.

    `unseen` is variance that the outcomes don't show. `weights` say which games are evidence.
    `counts` say how much each game counts in the fit, and their mean is 1.
    """
    count, (shrunk, added) = games.systems, _smooth(games, outcomes, weights)
    values, smoothed = (_maximum_likelihood(design, each, counts) for each in (outcomes, shrunk))
    if np.abs(smoothed[:count]).max() > 2 * _DIVERGED:
        smoothed = smoothed.clip(-_DIVERGED, _DIVERGED)
    # Between two systems that never won, the plain fit would make up any order.
    values = values if np.abs(values).max() < _DIVERGED else smoothed
    chances, codes = special.expit(design.leads(smoothed)), renumbered(games.sample.clusters)
    inverse = np.linalg.pinv(design.gram(counts * chances * (1 - chances)), 1e-10, True)
    spread = design.cluster_gram(counts * (shrunk - chances), codes)
    spread *= (codes.max() + 1) / max(codes.max(), 1)
    covariance = (inverse @ (spread + design.gram(unseen + added)) @ inverse)[:count, :count]
    return Strengths(values[:count], smoothed[:count], covariance, _evidence(games, weights, codes))


def _evidence(games: Games, weights: Floats, clusters: Codes) -> list[tuple[int, int, float]]:
    """For each system: its games that have a weight, their clusters, and Kish's count of those."""
    used = np.tile(np.flatnonzero(weights), 2)
    systems = np.concatenate([games.a[weights > 0], games.b[weights > 0]])
    totals = sparse.csr_array((weights[used], (systems, clusters[used])))
    each = zip(np.bincount(systems), np.split(totals.data, totals.indptr[1:-1]), strict=True)
    return [(int(count), len(own), kish(own)) for count, own in each]
