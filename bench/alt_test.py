"""Simulates the alt-test: how often it passes and fails, and how often its intervals cover."""

import numpy as np
from scipy.optimize import brentq

from misjudge.analysis.replacement_probe import MOST_RATERS
from misjudge.stats import alt_test

EPSILON, RUNS = 0.15, 1000
# The kind of label, the raters and their noise, the questions, and the cases of each question.
SETTINGS = [
    ("yes/no", 3, 0.0, 30, 1),
    ("yes/no", 3, 0.0, 300, 1),
    ("yes/no", 3, 0.15, 100, 1),
    ("yes/no", 3, 0.15, 300, 1),
    ("yes/no", 10, 0.15, 100, 1),
    ("yes/no", 3, 0.15, 30, 10),
    ("score", 3, 0.8, 100, 1),
    ("score", 3, 0.8, 30, 10),
]


def draw(rng, kind, raters, noise, questions, copies, judge_noise):
    """The cases of one question are copies, which is the worst that clustering can be."""
    noises = np.array([judge_noise, *[noise] * raters])
    shape = (questions, raters + 1)
    if kind == "score":
        truth = rng.normal(3, 1, (questions, 1))
        answers = (truth + noises * rng.normal(size=shape)).round().clip(1, 5)
    else:
        answers = 1.0 * ((rng.random((questions, 1)) < 0.5) ^ (rng.random(shape) < noises))
    answers = answers.repeat(copies, axis=0)
    cases, names = np.divmod(np.arange(len(answers) * raters), raters)
    labels, verdicts = answers[:, 1:].ravel(), answers[cases, 0]
    return alt_test.leave_one_out(
        cases, names, labels, verdicts, cases // copies, numeric=kind == "score"
    )


def population(setting, judge_noise):
    return draw(np.random.default_rng(0), *setting[:3], 100_000, 1, judge_noise)


def simulate(setting, judge_noise):
    """The shares of runs that pass as published, that pass, that fail, and that are covered."""
    rng, outcomes = np.random.default_rng(1), []
    truth = np.mean(population(setting, judge_noise).leads <= 0)
    for _ in range(RUNS):
        rows = draw(rng, *setting, judge_noise)
        tests = alt_test.RaterTests(rows, EPSILON)
        rate = alt_test.winning_rate(tests, tests, tests)
        low, high = alt_test.advantage_probability(rows).interval()
        statuses = MOST_RATERS.passes(rate), MOST_RATERS.is_past(rate)
        outcomes.append((rate.value >= 0.5, *statuses, low <= truth <= high))
    return np.mean(outcomes, axis=0)


def main():
    print(
        "| Labels | Raters | Their noise | Questions × cases | At the margin: published passes "
        "| passes | fails | Equal: passes | fails | Coverage |\n" + "|---" * 10 + "|"
    )
    for setting in SETTINGS:
        kind, raters, noise, questions, copies = setting
        at_margin = brentq(
            lambda x, own=setting: population(own, x).leads.mean() - EPSILON,
            noise,
            3 if kind == "score" else 0.5,
            xtol=1e-4,
        )
        margin, equal = simulate(setting, at_margin), simulate(setting, noise)
        shares = (*margin[:3], *equal[1:3], min(margin[3], equal[3]))
        cells = [kind, raters, noise, f"{questions} × {copies}", *(f"{x:.1%}" for x in shares)]
        print(f"| {' | '.join(map(str, cells))} |")


if __name__ == "__main__":
    main()
