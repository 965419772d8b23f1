"""Sequential testing: when to look at the results, and how the looks share alpha.

A failure and a pass are errors on opposite sides, so each has its own half of alpha to spend.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import scipy
from scipy import special

from misjudge.stats.decisions import Rule
from misjudge.stats.estimate import ALPHA, Estimate, Interval, z_quantile

# Close together at first, where a gross fault shows. Then they double.
_FIRST_SIZES = (25, 35, 50)
# A look costs alpha, so none is taken once this share of the cases is spent.
LATEST_SHARE = 0.7
# What all the early tests for a failure spend together. The last analysis keeps the rest.
EARLY_FAILURES = 0.1
# What the planned test for a pass spends.
PLANNED_PASS = 2 / 3


class Shares(NamedTuple):
    """The shares of alpha that one analysis has, for the two ends of its intervals."""

    # The end that shows a failure, and the tests of significance.
    failing: float = 1.0
    # The end that has to be within the tolerance for a pass.
    passing: float = 1.0

    @classmethod
    def equal(cls, share: float) -> "Shares":
        return cls(share, share)


def interim_sizes(cases: int) -> list[int]:
    """The fixed numbers of cases at which to look, before the last analysis."""
    sizes = list(_FIRST_SIZES)
    while sizes[-1] < cases:
        sizes.append(2 * sizes[-1])
    return [size for size in sizes if size <= LATEST_SHARE * cases]


def questions_to_pass(rule: Rule) -> float:
    """How many questions a rate needs to pass the planned test, if the judge never errs."""
    margin = 1 - rule.tolerance if rule.side == "at_least" else rule.tolerance
    if not 0 < margin < 1:
        return math.inf if margin <= 0 else 0
    return math.log(PLANNED_PASS * ALPHA / 2) / math.log1p(-margin)


def share_after_planned(spend: float, overlap: float) -> float:
    """The share at which a later test adds `spend` to the planned test's false passes.

    That is more than `spend`, since the two tests often err together: the planned one saw the
    share `overlap` of the later one's cases. This is a Lan-DeMets boundary.
    """
    if overlap >= 1:
        return PLANNED_PASS
    first, rho = z_quantile(PLANNED_PASS * ALPHA), math.sqrt(overlap)

    def excess(share: float) -> float:
        later = z_quantile(share * ALPHA)
        # The chance that either of two correlated normals passes its bound, by Owen's T.
        either = sum(
            special.ndtr(-h) / 2 + special.owens_t(h, (k / h - rho) / math.sqrt(1 - overlap))
            for h, k in ((first, later), (later, first))
        )
        return float(either) - (PLANNED_PASS + spend) * ALPHA / 2

    return float(scipy.optimize.brentq(excess, spend / 2, 2 * (PLANNED_PASS + spend)))


def adjusted(estimate: Estimate, shares: Shares, rule: Rule | None = None) -> Estimate:
    """The estimate with an interval that holds wherever a run stops.

    With no rule to tell the ends apart, both get the smaller share.
    """
    if shares == Shares():
        return estimate
    lower, upper = shares if rule else Shares.equal(min(shares))
    if rule and (rule.side == "at_least" or (rule.side == "within" and estimate.value < 0)):
        lower, upper = upper, lower

    def bounds(alpha: float, growth: float) -> Interval:
        low, high = estimate.bounds(alpha * lower, growth)
        return low, high if upper == lower else estimate.bounds(alpha * upper, growth)[1]

    return replace(estimate, bounds=bounds)
