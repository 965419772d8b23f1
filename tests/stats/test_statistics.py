"""Point estimates and plain intervals against other libraries; the rest by simulation."""

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import cohen_kappa_score, roc_auc_score
from statsmodels.stats.inter_rater import cohens_kappa
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from misjudge.stats import association, means
from misjudge.stats.decisions import Check, Rule, growth_to_settle, real_problems
from misjudge.stats.estimate import Estimate, at_least_zero, largest, z_quantile
from misjudge.stats.jackknife import left_out_variance_of_pairs
from misjudge.stats.rankings import ranking_tau

STUDIES = 600
# Three standard errors below 95% at this number of studies.
LEAST_COVERAGE = 0.923


def clusters(count, size=1):
    return np.repeat(np.arange(count), size).astype(str)


def binomial(hits, count):
    return means.rate([1] * hits + [0] * (count - hits), clusters(count))


def coverage(study, truth, studies=STUDIES):
    rng = np.random.default_rng(1)
    estimates = [estimate for _ in range(studies) if (estimate := study(rng))]
    return np.mean([low <= truth <= high for low, high in (e.interval() for e in estimates)])


@pytest.mark.parametrize(
    ("hits", "count", "method"),
    [(12, 30, "wilson"), (500, 1000, "wilson"), (0, 20, "beta"), (20, 20, "beta"), (3, 99, "beta")],
)
def test_independent_rates_match_statsmodels(hits, count, method):
    assert binomial(hits, count).interval() == pytest.approx(
        proportion_confint(hits, count, method=method)
    )


@pytest.mark.parametrize("hits", [0, 20])
def test_copies_of_a_question_add_no_certainty(hits):
    copied = means.rate(np.repeat([1] * hits + [0] * (40 - hits), 10), clusters(40, 10))
    assert copied.interval() == pytest.approx(binomial(hits, 40).interval())


@pytest.mark.parametrize("truth", [0.02, 0.2, 0.5, 0.97])
@pytest.mark.parametrize("likeness", [0.01, 0.3, 0.9])
@pytest.mark.parametrize("uneven", [False, True])
@pytest.mark.slow
def test_clustered_rates_cover(truth, likeness, uneven):
    def study(rng):
        sizes = rng.geometric(0.15, 25) if uneven else np.full(25, 10)
        weight = 1 / likeness - 1
        chances = np.repeat(rng.beta(truth * weight, (1 - truth) * weight, 25), sizes)
        return means.rate(rng.random(len(chances)) < chances, clusters(25, sizes))

    assert coverage(study, truth) >= LEAST_COVERAGE


@pytest.mark.parametrize(("up", "down"), [(0.1, 0.1), (0.05, 0), (0.3, 0.1), (0.95, 0), (0.1, 0.6)])
@pytest.mark.parametrize("count", [20, 100])
def test_effects_cover(up, down, count):
    def study(rng):
        shifts = rng.choice([1, -1, 0], count, p=[up, down, 1 - up - down])
        return means.mean(shifts, clusters(count), (-1, 1))

    assert coverage(study, up - down) >= LEAST_COVERAGE


@pytest.mark.slow
def test_intervals_allow_for_a_rare_kind_of_question():
    def keys(rng):
        accepted = (rng.random((40, 1)) < 0.05) | (np.arange(10) == 0)
        return means.rate(accepted.ravel(), clusters(40, 10))

    def rare_class(rng):
        labels = rng.random(60) < 0.05
        verdicts = rng.random(60) < np.where(labels, 0.5, 0.02)
        return association.kappa(list(verdicts), list(labels), clusters(60))

    def confident_misses(rng):
        labels = np.arange(68) < 8
        scores = rng.random(68) + labels * np.where(rng.random(68) < 0.15, -2, 2)
        return association.auroc(scores, labels, clusters(68))

    by_chance = 0.044 * 0.05 + 0.956 * 0.95
    assert coverage(keys, 0.145) >= LEAST_COVERAGE
    assert coverage(rare_class, (0.956 - by_chance) / (1 - by_chance)) >= LEAST_COVERAGE
    assert coverage(confident_misses, 0.85, studies=200) >= LEAST_COVERAGE


def test_a_large_sample_of_effects_gets_the_t_interval():
    shifts = np.random.default_rng(0).choice([1, -1, 0], 2000, p=[0.3, 0.1, 0.6])
    expected = stats.ttest_1samp(shifts, 0).confidence_interval()
    assert means.mean(shifts, clusters(2000), (-1, 1)).interval() == pytest.approx(
        expected, abs=1e-3
    )


def test_kappa_matches_scikit_learn_and_statsmodels():
    rng = np.random.default_rng(0)
    labels = rng.choice(3, 2000, p=[0.5, 0.3, 0.2])
    verdicts = np.where(rng.random(2000) < 0.6, labels, rng.choice(3, 2000, p=[0.1, 0.3, 0.6]))
    estimate = association.kappa(list(verdicts), list(labels), clusters(2000))
    other = cohens_kappa(np.histogram2d(verdicts, labels, 3)[0])
    assert estimate.value == pytest.approx(cohen_kappa_score(verdicts, labels))
    assert estimate.interval() == pytest.approx((other.kappa_low, other.kappa_upp), abs=2e-3)


def test_auroc_and_spearman_match_other_libraries_with_ties():
    rng = np.random.default_rng(0)
    truth = rng.integers(1, 6, 200)
    scores = (truth + rng.normal(0, 2, 200)).round()
    area = association.auroc(scores, truth > 3, clusters(200))
    assert area.value == pytest.approx(roc_auc_score(truth > 3, scores))
    rho = association.spearman(scores, truth, clusters(200))
    assert rho.value == pytest.approx(stats.spearmanr(scores, truth).statistic)


@pytest.mark.parametrize(("prevalence", "error"), [(0.5, 0.03), (0.5, 0.5), (0.15, 0.1)])
@pytest.mark.parametrize("copies", [1, 4])
@pytest.mark.slow
def test_kappa_covers(prevalence, error, copies):
    def study(rng):
        labels = rng.random(40) < prevalence
        verdicts = labels ^ (rng.random(40) < error)
        columns = (list(np.repeat(column, copies)) for column in (verdicts, labels))
        return association.kappa(*columns, clusters(40, copies))

    yes = prevalence * (1 - error) + (1 - prevalence) * error
    by_chance = yes * prevalence + (1 - yes) * (1 - prevalence)
    assert coverage(study, (1 - error - by_chance) / (1 - by_chance)) >= LEAST_COVERAGE


@pytest.mark.parametrize("shares", [(0.4, 0.3, 0.3), (0.75, 0.2, 0.05)])
@pytest.mark.parametrize("error", [0.03, 0.3])
@pytest.mark.parametrize("copies", [1, 4])
@pytest.mark.slow
def test_macro_f1_covers(shares, error, copies):
    def study(rng):
        labels = rng.choice(3, 60, p=shares)
        verdicts = np.where(rng.random(60) < error, (labels + 1) % 3, labels)
        columns = (list(np.repeat(column, copies)) for column in (verdicts, labels))
        return association.macro_f1(*columns, clusters(60, copies))

    right = np.array(shares) * (1 - error)
    said = right + np.roll(shares, 1) * error
    assert coverage(study, np.mean(2 * right / (said + shares)), studies=300) >= 0.912


@pytest.mark.parametrize("gap", [0, 1.2, 3])
@pytest.mark.parametrize("copies", [1, 4])
@pytest.mark.slow
def test_auroc_covers(gap, copies):
    def study(rng):
        labels = rng.random(30) < 0.35
        columns = (np.repeat(column, copies) for column in (rng.normal(gap * labels), labels))
        return association.auroc(*columns, clusters(30, copies))

    assert coverage(study, stats.norm.cdf(gap / 2**0.5), studies=300) >= 0.912


@pytest.mark.parametrize("pearson", [0, 0.6, 0.95])
@pytest.mark.parametrize("copies", [1, 4])
@pytest.mark.slow
def test_spearman_covers(pearson, copies):
    def study(rng):
        pairs = rng.multivariate_normal([0, 0], [[1, pearson], [pearson, 1]], 25)
        return association.spearman(*np.repeat(pairs, copies, axis=0).T, clusters(25, copies))

    assert coverage(study, 6 / np.pi * np.arcsin(pearson / 2), studies=200) >= 0.904


@pytest.mark.parametrize("count", [2, 20])
def test_no_interval_closes_or_leaves_its_range(count):
    ids, halves = clusters(count), [index % 2 == 0 for index in range(count)]
    opposite = [not half for half in halves]
    for estimate, floor in [
        (binomial(0, count), 0),
        (binomial(1, 1), 0),
        (means.mean([0] * count, ids, (-1, 1)), -1),
        (means.mean([1] * count, ["one question"] * count, (-1, 1)), -1),
        (at_least_zero(means.mean([-1] * count, ids, (-1, 1))), 0),
        (association.kappa(halves, halves, ids), -1),
        (association.kappa(halves, opposite, ids), -1),
        (association.kappa([True] * count, halves, ids), -1),
        (association.auroc(halves, halves, ids), 0),
        (association.auroc(opposite, halves, ids), 0),
        (association.auroc([1] * count, halves, ids), 0),
        (association.spearman(range(count), range(count), ids), -1),
        (association.spearman(opposite, halves, ids), -1),
    ]:
        low, high = estimate.interval()
        assert floor <= low <= estimate.value <= high <= 1
        assert high - low > 0.05


@pytest.mark.slow
def test_the_worst_of_ten_equal_rates_is_covered():
    def study(rng):
        return largest([binomial(hits, 40) for hits in rng.binomial(40, 0.3, 10)])

    assert coverage(study, 0.3, studies=200) >= 0.95


def test_ranking_tau_matches_scipy():
    before, after = [1, 2, 3, 4, 5], [2, 1, 3, 5, 4]
    tau = ranking_tau(list("vwxyz") * 20, before * 20, after * 20, clusters(20, 5))
    assert tau.value == pytest.approx(stats.kendalltau(before, after).statistic)
    assert tau.interval()[0] < tau.value < tau.interval()[1]


def test_the_correction_for_many_findings_is_holms(monkeypatch):
    # statsmodels collects garbage in every call, which takes a second once torch is loaded.
    monkeypatch.setattr("gc.collect", lambda: 0)

    def normal(score):
        return Estimate(score, 1, 1, lambda a, _: (score - z_quantile(a), score + z_quantile(a)))

    rule = Rule("within", 0, is_effect=True)
    for scores in np.random.default_rng(0).normal(2, 1.5, (50, 12)):
        rejected = multipletests(2 * stats.norm.sf(abs(scores)), method="holm")[0]
        checks = [Check(normal(score), rule) for score in scores]
        assert real_problems(checks) == set(np.array(checks)[rejected])


def test_the_cases_needed_do_settle_it():
    rule = Rule("at_most", 0.05)
    needed = int(np.ceil(20 * growth_to_settle(Check(binomial(0, 20), rule), [])))
    assert rule.passes(binomial(0, needed))
    assert not rule.passes(binomial(0, needed - 1))
    assert growth_to_settle(Check(binomial(1, 20), rule), []) is None


def test_repeats_count_as_the_observations_that_they_stand_for():
    rng = np.random.default_rng(0)
    values, repeats, names = rng.uniform(-1, 1, 30), rng.integers(1, 5, 30), rng.integers(0, 12, 30)
    short = means.mean(values, names, (-1, 1), repeats)
    long = means.mean(values.repeat(repeats), names.repeat(repeats).astype(str), (-1, 1))
    assert (short.n, short.clusters) == (long.n, long.clusters)
    assert (short.value, *short.interval()) == pytest.approx((long.value, *long.interval()))


def test_the_jackknife_of_merged_rows_matches_one_that_ranks_each_row_again():
    rng = np.random.default_rng(0)
    x, codes = rng.integers(0, 5, 400), np.arange(400) // 20
    y = x + rng.integers(0, 4, 400)
    left = [stats.spearmanr(x[codes != each], y[codes != each]).statistic for each in range(20)]
    found = left_out_variance_of_pairs(association._rank_correlation, x, y, codes)
    assert found == pytest.approx(19 * np.var(left))
