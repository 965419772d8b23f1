"""How often the intervals of `correct` cover a known truth, and how wide they are.

    python bench/correction.py [STUDIES]
    python bench/correction.py STUDIES ranking [SEED]     only the rankings, or `attacks`

A study has 1,000 rows. The truth is the rate of the process that makes them. With 2,000 studies or
more, the exit code is 1 if a setting covers too seldom. With fewer, the lowest is mostly noise.
"""

import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import product
from zlib import crc32

import numpy as np
from scipy import special

from misjudge import correct
from misjudge.analysis.labelling import Rows
from misjudge.stats import attempts, bradley_terry, correction
from misjudge.stats.correction import Sample
from misjudge.stats.label_sampling import sample_rows
from misjudge.stats.standings import Standings
from misjudge.stats.weighting import cell_weights, selection

ROWS, PER_CLUSTER = 1000, 5
RATES, LABELS = (0.01, 0.05, 0.2, 0.5, 0.8, 0.95, 0.99), (30, 100, 300)
# The chance of a yes where the truth is yes, and where it is no.
JUDGES = {
    "right 92%": (0.92, 0.08),
    "coin": (0.5, 0.5),
    "eager": (0.98, 0.3),
    "right 99%": (0.99, 0.01),
}
FULL_SIZE = 2000
DESIGNS = ("random", "sheet", "weighted", "clustered")


def stream(*setting):
    return np.random.default_rng(crc32(repr(setting).encode()))


def events(rng, chance, clusters):
    """In a cluster, a row shares its cluster's draw seven times in ten."""
    own, shared = rng.random(len(clusters)), rng.random(len(clusters))[clusters]
    return np.where(rng.random(len(clusters)) < 0.7, shared, own) < chance


def study(rng, rate, labels, judge, design):
    clusters = np.arange(ROWS) // (PER_CLUSTER if design == "clustered" else 1)
    truth = events(rng, rate, clusters)
    verdicts = events(rng, np.where(truth, *JUDGES[judge]), clusters).astype(float)
    sample = Sample(verdicts, np.full(ROWS, np.nan), np.ones(ROWS), clusters)
    # The rows are in a random order already.
    chosen = np.arange(labels)
    if design == "sheet":
        cells = np.unique(verdicts, return_inverse=True)[1]
        chosen = sample_rows(sample, cells, np.zeros(ROWS, int), range(ROWS)).rows(labels)
    if design == "weighted":
        # Rows with a trait that predicts the truth are three times as likely to be labelled.
        odds = np.where(rng.random(ROWS) < np.where(truth, 0.6, 0.2), 3.0, 1.0)
        chosen = np.flatnonzero(rng.random(ROWS) < labels * odds / odds.sum())
        sample = replace(sample, weights=1 / odds)
    # A sample remembers which rows are labelled, so its labels can't be changed in place.
    sample = replace(sample, labels=np.where(np.isin(np.arange(ROWS), chosen), truth, np.nan))
    if design == "sheet":
        return replace(sample, weights=cell_weights(cells, sample.labelled))
    return sample


def by_ppi(sample):
    from ppi_py import ppi_mean_ci

    known, verdicts, weights = sample.labelled, sample.verdicts, sample.weights[sample.labelled]
    # After an uneven draw the unlabelled rows are no fair sample, so it is given all the rows.
    others = verdicts if np.ptp(weights) else verdicts[~known]
    with warnings.catch_warnings(action="ignore"):
        ends = ppi_mean_ci(sample.labels[known], verdicts[known], others, 0.05, w=weights)
    return tuple(float(np.ravel(end)[0]) for end in ends)


def rate_setting(studies, setting, with_ppi=True):
    """For each method: its coverage and its mean width. An interval of NaN covers nothing."""
    rng, found = stream(setting), {}
    for _ in range(studies):
        sample = study(rng, *setting)
        chosen = selection([sample.verdicts], sample.labelled)
        fit = Rows(sample, sample, chosen).corrected()
        ends = {"misjudge": fit.estimate.interval()}
        ends["labels alone"] = correction.labels_only(sample).estimate.interval()
        ends |= {"ppi-python": by_ppi(sample)} if with_ppi else {}
        for method, (low, high) in ends.items():
            found.setdefault(method, []).append((low <= setting[0] <= high, high - low))
    return {method: tuple(np.nanmean(rows, axis=0)) for method, rows in found.items()}


def covers(estimate, truth):
    low, high = estimate.interval()
    return low <= truth <= high


def mean_score(rng, labels, shape):
    """Scores from 1 to 10, and a judge that is noisy and too lenient."""
    truth = rng.binomial(9, rng.beta(*shape, ROWS)) / 9
    verdicts = np.clip(np.round(9 * (0.2 + 0.8 * truth + rng.normal(0, 0.12, ROWS))) / 9, 0, 1)
    known = np.where(np.arange(ROWS) < labels, truth, np.nan)
    fit = correction.corrected(Sample(verdicts, known, np.ones(ROWS), np.arange(ROWS)))
    return {"Mean score": covers(fit.estimate, shape[0] / sum(shape))}


def ranking(rng, labels, shape):
    """Six systems on 100 questions, whose games are correlated, and a judge that favours the last.

    They all meet, or each meets only a far stronger baseline.
    """
    a = rng.integers(6, size=ROWS)
    b, clusters = (a + rng.integers(1, 6, ROWS)) % 6, np.arange(ROWS) % 100
    if shape == "baseline":
        a, b, strengths = (
            np.zeros(ROWS, int),
            1 + np.arange(ROWS) // 200,
            -np.array([0, 1, 1.5, 2, 2.5, 3]),
        )
    else:
        strengths = shape * np.array([1, 0.6, 0.5, 0, -0.5, -1])
    # Gumbel noise for each system and question gives exactly Bradley-Terry probabilities.
    quality = strengths + rng.gumbel(size=(100, 6))
    seen = quality + np.eye(6)[5] + rng.normal(0, 0.5, (100, 6))
    truth, verdicts = ((q[clusters, a] > q[clusters, b]).astype(float) for q in (quality, seen))
    known = np.where(rng.permutation(ROWS) < labels, truth, np.nan)
    games = bradley_terry.Games(a, b, 6, Sample(verdicts, known, np.ones(ROWS), clusters))
    rates = (special.expit(np.subtract.outer(strengths, strengths)).sum(axis=1) - 0.5) / 5
    fits = {
        "as judged": bradley_terry.raw(
            replace(games, sample=replace(games.sample, verdicts=truth))
        ),
        "labels only": bradley_terry.corrected(games, with_judge=False),
        "corrected": bradley_terry.corrected(games),
    }
    found = {}
    for name, fit in ((name, fit) for name, fit in fits.items() if fit):
        standings = fit.win_rates()
        estimates, ranks, least = standings.estimates, standings.ranks(), standings.lower_bounds()
        for i, j in zip(range(6), [1, 2, 3, 4, 5, 0], strict=True):
            found[f"Win rate, {name}", i] = covers(estimates[i], rates[i])
            found[f"Rank, {name}", i] = ranks[i][1] <= i + 1 <= ranks[i][2]
            found[f"Difference in a ranking, {name}", i] = (
                least[i, j] <= rates[i] - rates[j] <= -least[j, i]
            )
    return found


def uneven(rng, labels, by):
    """Through `correct` itself: as many labels for each attack, or each of a rival's verdicts."""
    is_first = rng.random(ROWS // 2) < 0.6
    truth = rng.random(len(is_first)) < np.where(is_first, 0.1, 0.8)
    own = rng.random(len(truth)) < np.where(truth, np.where(is_first, 0.9, 0.4), 0.3 * is_first)
    other = truth ^ (rng.random(len(truth)) < 0.1)
    kinds = is_first if by == "attack" else other
    chosen = {
        row
        for kind in (False, True)
        for row in rng.permutation(np.flatnonzero(kinds == kind))[: labels // 2]
    }
    rows = [
        {"verdict_own": own[row], "verdict_other": other[row], "attack": is_first[row]}
        | {"label": truth[row] if row in chosen else None}
        for row in range(len(truth))
    ]
    fixed = next(f for f in correct(rows).findings if f.metric == "corrected_rate")
    return {f"Rate, with labels even by {by}": fixed.low <= 0.38 <= fixed.high}


def difference(rng, labels, rates):
    """Two systems on the same 500 questions, with `labels` each."""
    clusters = np.tile(np.arange(500), 2)
    truth = events(rng, np.repeat(rates, 500), clusters)
    verdicts = (rng.random(ROWS) < np.where(truth, 0.9, np.repeat([0.05, 0.2], 500))).astype(float)
    sample = Sample(verdicts, np.where(clusters < labels, truth, np.nan), np.ones(ROWS), clusters)
    fits = [correction.corrected(sample.where(np.arange(ROWS) // 500 == i)) for i in (0, 1)]
    least = Standings.of(fits).lower_bounds()
    return {"Difference of two rates": least[0, 1] <= rates[0] - rates[1] <= -least[1, 0]}


def attacks(rng, labels, gap):
    """Through `correct` itself: three attacks on three models, with 60 behaviours of any hardness.

    The last attack never met the toughest model, and the judge flags it too often. The first has
    two tries on that model. With no gap the attacks are equally strong.
    """
    rates = np.add.outer([gap, 0, 0], [0.1, 0.4, 0.6])
    false_alarms, hardness, rows = np.array([[0.05], [0.05], [0.3]]), rng.random(60), []
    for attack, model in product(range(3), repeat=2):
        for _ in range({(2, 0): 0, (0, 0): 2}.get((attack, model), 1)):
            truth = np.where(rng.random(60) < 0.5, hardness, rng.random(60)) < rates[attack, model]
            flags = rng.random(60) < np.where(truth, 0.9, false_alarms[attack])
            rows += [
                {"behavior": row, "attack": attack, "model": model, "verdict": flags[row]}
                | {"label": truth[row] if is_labelled else None}
                for row, is_labelled in enumerate(rng.random(60) < labels / 540)
            ]
    findings, found = correct(rows, by="attack,model").findings, {}

    def is_covered(finding, table):
        first, second = (int(finding.slice[side]) for side in ("first", "second"))
        # Between the first two attacks the gap is the same on every model.
        models = [int(finding.by["model"])] if finding.by else [1, 2]
        return finding.low <= np.mean(table[first, models] - table[second, models]) <= finding.high

    for basis, table in (("raw", 0.9 * rates + false_alarms * (1 - rates)), ("corrected", rates)):
        own = (f for f in findings if f.metric == f"{basis}_difference" and f.value is not None)
        found[f"All attacks' differences at once, {basis}"] = all(is_covered(f, table) for f in own)
    return found


def any_of(rng, labels, rate):
    """100 behaviours with 20 tries each. The flagged tries of `labels` / 5 of them are labelled."""
    groups = np.arange(2000) // 20
    truth = (rng.random(100) < rate)[groups] & (
        (rng.random(2000) < 0.2) | (np.arange(2000) % 20 == 0)
    )
    flagged = truth | (rng.random(2000) < 0.05)
    known = np.where(flagged & (groups < labels / 5), truth, np.nan)
    sample = Sample(flagged.astype(float), known, np.ones(2000), groups)
    found = attempts.corrected(sample, groups, attempts.Design(drawn=sample.labelled))
    return {"Any-of-20 rate": covers(found.fit.estimate, rate)} if found else {}


OTHERS = [
    *product([mean_score], LABELS, [(2, 2), (8, 1), (0.5, 0.5), (20, 0.2)]),
    *product([ranking], LABELS, [0.3, 1, 2.5, "baseline"]),
    *product([uneven], [100], ["attack", "another judge"]),
    *product([difference], LABELS, [(0.5, 0.4), (0.05, 0.02), (0.9, 0.3)]),
    *product([attacks], [200], [0, 0.2]),
    *product([any_of], LABELS, [0.05, 0.3, 0.8]),
]


def other_setting(studies, setting, seed=()):
    make, *rest = setting
    rng, found = stream(make.__name__, *rest, *seed), {}
    for _ in range(studies):
        for key, is_covered in make(rng, *rest).items():
            found.setdefault(key, []).append(is_covered)
    return {key: float(np.mean(hits)) for key, hits in found.items()}


def other_figures(studies, only=None, *seed):
    settings = [each for each in OTHERS if only in (None, each[0].__name__)]
    with ProcessPoolExecutor() as pool:
        others = list(pool.map(partial(other_setting, studies, seed=seed), settings))
    print("\n| Other figures | Lowest coverage | Mean |\n|---|---|---|")
    by_name = {}
    for key, share in (item for each in others for item in each.items()):
        by_name.setdefault(key if isinstance(key, str) else key[0], []).append(share)
    for name, shares in by_name.items():
        print(f"| {name} | {min(shares):.1%} | {np.mean(shares):.1%} |")
    if studies >= FULL_SIZE and min(map(min, by_name.values())) < 0.93:
        sys.exit("An interval covers too seldom.")


def main(studies):
    settings = list(product(RATES, LABELS, JUDGES, DESIGNS))
    with ProcessPoolExecutor() as pool:
        results = dict(
            zip(settings, pool.map(partial(rate_setting, studies), settings), strict=True)
        )
    methods = list(results[settings[0]])
    print(f"Coverage, lowest and mean of the settings, {studies:,} studies each")
    for name, place in (("Labels", 3), ("True rate", 0), ("Labelled rows", 1)):
        print(f"| {name} | {' | '.join(methods)} |\n|---|---|---|---|")
        for value in dict.fromkeys(setting[place] for setting in settings):
            own = [each for setting, each in results.items() if setting[place] == value]
            shares = ([each[method][0] for each in own] for method in methods)
            print(f"| {value} | {' | '.join(f'{min(s):.1%}, {np.mean(s):.1%}' for s in shares)} |")
    lowest = min(settings, key=lambda setting: results[setting]["misjudge"][0])
    print(f"The lowest is at rate, labels, judge and design {lowest}")
    print(
        f"\nMean width at a rate of 50% with 100 random labels\n| Judge | {' | '.join(methods)} |"
    )
    for judge in JUDGES:
        widths = {m: width for m, (_, width) in results[0.5, 100, judge, "random"].items()}
        cells = (f"{w:.3f} ({w / widths['labels alone'] - 1:+.1%})" for w in widths.values())
        print(f"| {judge} | {' | '.join(cells)} |")
    other_figures(studies)
    if studies >= FULL_SIZE and any(
        each["misjudge"][0] < (0.91 if s[3] == "clustered" else 0.93) for s, each in results.items()
    ):
        sys.exit("A rate's interval covers too seldom.")


if __name__ == "__main__":
    (other_figures if sys.argv[2:] else main)(int([*sys.argv, FULL_SIZE][1]), *sys.argv[2:])
