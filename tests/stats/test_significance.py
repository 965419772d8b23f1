"""The test behind a failing effect, and the way that a family of tests shares its alpha."""

import math

import numpy as np
import pytest
from scipy import stats

from misjudge.stats import means
from misjudge.stats.decisions import Check, Rule, growth_to_settle, levels, real_problems
from misjudge.stats.estimate import difference
from misjudge.stats.zero_test import ZeroTest

ONE_SIDED, TWO_SIDED = (Rule(side, 0.05, is_effect=True) for side in ("at_most", "within"))


def signs(up, down, count):
    return np.repeat([1.0, -1.0, 0.0], [up, down, count - up - down])


def check(values, rule=ONE_SIDED, sizes=1, looks=1):
    """One cluster for each value, which is repeated `sizes` times."""
    data = np.repeat(values, sizes), np.repeat(np.arange(len(values)), sizes), (-1, 1)
    return Check(means.mean(*data), rule, ZeroTest(*data), 1 / looks)


@pytest.mark.parametrize(("up", "down"), [(6, 0), (12, 3), (30, 10), (60, 40), (3, 12)])
def test_signs_get_the_tail_of_a_beta_distribution(up, down):
    expected = stats.beta.cdf(0.5, max(up, down), min(up, down) + 0.5)
    assert check(signs(up, down, 100)).test.p_value() == pytest.approx(expected, rel=0.1)


def test_skewed_values_get_the_tail_of_a_bayesian_bootstrap():
    values = np.repeat([0.8, 0.1, -0.3], [5, 20, 8])
    draws = stats.dirichlet.rvs([5, 20, 8, 0.5], 200_000, random_state=0) @ [0.8, 0.1, -0.3, -1]
    assert check(values).test.p_value() == pytest.approx(np.mean(draws <= 0), rel=0.1)


def test_a_large_sample_gets_the_t_test():
    values = np.random.default_rng(0).uniform(-0.9, 0.95, 3000)
    test, expected = check(values).test, stats.ttest_1samp(values, 0, alternative="greater")
    assert stats.norm.isf(test.p_value()) == pytest.approx(expected.statistic, abs=0.05)
    assert test.null_error() == pytest.approx(stats.sem(values), rel=0.01)


def test_copies_of_a_question_add_no_significance():
    once, copied = (check(signs(9, 2, 30), sizes=size).test for size in (1, 10))
    assert (copied.p_value(), copied.null_error()) == pytest.approx(
        (once.p_value(), once.null_error())
    )


@pytest.mark.parametrize("values", [[1] * 5, [0] * 50, [1, -1] * 25, [-1] * 50])
def test_a_handful_of_questions_or_no_gain_is_never_a_problem(values):
    assert not real_problems([check(values, sizes=6)], weighted=True)


def test_the_levels_add_up_to_five_percent_and_favour_the_noisy_effect():
    rate = Check(means.rate(signs(20, 0, 100), range(100)), Rule("at_most", 0.1))
    noisy, precise, few = (check(signs(*c)) for c in [(12, 6, 100), (2, 2, 100), (1, 1, 3)])
    either_way = check(signs(12, 6, 100), TWO_SIDED)
    alphas = levels([rate, noisy, precise, few, either_way], weighted=True)
    assert (sum(alphas.values()) + alphas[either_way]) / 2 == pytest.approx(0.05)
    assert [alphas[each] for each in (rate, precise, few)] == pytest.approx([0.01] * 3, rel=0.01)
    assert (alphas[noisy], alphas[either_way]) == pytest.approx((0.03, 0.02), rel=0.01)


def test_precise_effects_do_not_hide_a_fault_in_a_few_cases():
    fault, others = check(signs(15, 3, 100)), [check(signs(2, 2, 100)) for _ in range(40)]
    assert real_problems([fault, *others], weighted=True) == {fault}
    assert not real_problems([fault, *others])


def test_nor_do_they_hide_a_gap_between_two_groups():
    gap = difference(*(means.rate(signs(hits, 0, 100), range(100)) for hits in (90, 74)))
    fault, others = Check(gap, TWO_SIDED), [check(signs(2, 2, 100)) for _ in range(40)]
    assert real_problems([fault, *others], weighted=True) == {fault}
    assert not real_problems([fault, *others])


def test_interim_analyses_share_the_alpha():
    assert [check(signs(15, 3, 100), looks=n).is_real(0.01) for n in (1, 6)] == [True, False]


@pytest.mark.parametrize("weighted", [False, True])
def test_the_cases_needed_do_make_it_fail(weighted):
    def family(copies):
        counts = [(3, 1, 25), *[(1, 1, 25)] * 20]
        return [check(np.tile(signs(*each), copies), sizes=2) for each in counts]

    def fails(checks):
        return checks[0] in real_problems(checks, weighted=weighted)

    first = family(2)
    needed = math.ceil(2 * growth_to_settle(first[0], first, weighted=weighted))
    assert (fails(family(needed - 1)), fails(family(needed))) == (False, True)


def errors(rng, calls, chance=0.1):
    return (rng.random((100, calls)) < chance).mean(axis=1)


def hard_cases(rng):
    chance = 0.4 * (rng.random((100, 1)) < 0.25)
    return check(errors(rng, 3, chance) - errors(rng, 1, chance))


NO_EFFECT = {
    "one control": lambda rng: check(errors(rng, 4) - errors(rng, 1)),
    "one edit": lambda rng: check(errors(rng, 1) - errors(rng, 4)),
    "rare losses": lambda rng: check(0.15 - errors(rng, 1, 0.15)),
    "rare gains": lambda rng: check(errors(rng, 1, 0.2) - 0.2),
    "hard cases": hard_cases,
    "uneven": lambda rng: check(errors(rng, 1) - errors(rng, 1), sizes=rng.geometric(0.3, 100)),
}


@pytest.mark.parametrize("noise", NO_EFFECT)
@pytest.mark.slow
def test_ten_effects_of_noise_seldom_give_a_false_alarm(noise):
    rng = np.random.default_rng(0)
    families = ([NO_EFFECT[noise](rng) for _ in range(10)] for _ in range(400))
    # Three standard errors above 5% of 400.
    assert sum(bool(real_problems(family, weighted=True)) for family in families) <= 33
