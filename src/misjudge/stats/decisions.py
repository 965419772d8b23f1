"""Compares estimates with their tolerances, with a correction for multiple testing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from scipy import special

from misjudge.core import Side
from misjudge.stats.estimate import ALPHA, Estimate, z_quantile
from misjudge.stats.zero_test import ZeroTest

# Beyond this many times the data, the estimate sits on its tolerance for all practical purposes.
_MAX_GROWTH = 10_000


@dataclass(frozen=True)
class Rule:
    """A tolerance, and the side of it on which a value is fine. `within` bounds both signs.

    An effect is real (significant) once it is shown not to be zero. A rate is real only once its
    whole interval is past the tolerance.
    """

    side: Side
    tolerance: float
    is_effect: bool = False

    def excess(self, value: float) -> float:
        """How far past the tolerance a value is. Zero or less is fine."""
        if self.side == "at_least":
            return round(self.tolerance - value, 12)
        return round((abs(value) if self.side == "within" else value) - self.tolerance, 12)

    def passes(self, estimate: Estimate, growth: float = 1.0) -> bool:
        return all(self.excess(end) <= 0 for end in estimate.interval(ALPHA, growth))

    def is_past(self, estimate: Estimate) -> bool:
        low, high = estimate.interval()
        return min(self.excess(low), self.excess(high)) > 0 and (
            self.side != "within" or low * high > 0
        )

    def is_real(self, estimate: Estimate, alpha: float, growth: float = 1.0) -> bool:
        low, high = estimate.interval(alpha, growth)
        if not self.is_effect:
            return self.excess(low) > 0 and self.excess(high) > 0
        return low > 0 or (self.side == "within" and high < 0)


@dataclass(frozen=True, eq=False)
class Check:
    """An estimate that is held against a rule."""

    estimate: Estimate
    rule: Rule
    # For an effect that is a mean of differences. Without it, the interval is the test.
    test: ZeroTest | None = None
    # The test's share of alpha in a sequential test. The interval is already adjusted.
    share: float = 1.0

    def is_real(self, alpha: float, growth: float = 1.0) -> bool:
        """`alpha` is two-sided, as an interval's is."""
        if self.test is None:
            return self.rule.is_real(self.estimate, alpha, growth)
        excludes_zero = self.rule.is_real(self.estimate, ALPHA, growth)
        return excludes_zero and self.test.p_value(growth) <= alpha / 2 * self.share

    @cached_property
    def null_error(self) -> float | None:
        """An effect's standard error if it is only noise. Its interval's width can stand in."""
        if self.test:
            return self.test.null_error()
        low, high = self.estimate.interval()
        return (high - low) / 2 / z_quantile(ALPHA) if self.rule.is_effect else None


def real_problems(family: Sequence[Check], *, weighted: bool = False) -> set[Check]:
    """Holm's procedure: which problems are real."""
    left = list(family)
    while True:
        alphas = levels(left, weighted=weighted)
        unproven = [check for check in left if not check.is_real(alphas[check])]
        if len(unproven) == len(left):
            return set(family) - set(left)
        left = unproven


def levels(checks: Sequence[Check], *, weighted: bool, growth: float = 1.0) -> dict[Check, float]:
    """Each check's two-sided alpha. Their chances of a false alarm add up to at most ALPHA.

    Each has an equal share, of which a one-sided check uses only half. If `weighted`, the unused
    halves go to the noisy effects, since a precise one is significant without them.
    """
    share = ALPHA / max(len(checks), 1)
    alphas = dict.fromkeys(checks, share)
    weights = {check: _weight(check, growth) for check in checks} if weighted else {}
    if total := sum(weights.values()):
        unused = sum(check.rule.side != "within" for check in checks) * share / 2
        for check, weight in weights.items():
            extra = unused * weight / total * (1 if check.rule.side == "within" else 2)
            alphas[check] = min(share + extra, ALPHA)
    return alphas


def _weight(check: Check, growth: float) -> float:
    """The chance that noise alone makes an effect both significant and twice its tolerance.

    It may come from the data that is tested: where there is no effect, the null error is almost
    independent of the p-value.
    """
    if not check.null_error:
        return 0.0
    distance = 2 * check.rule.tolerance * math.sqrt(growth) / check.null_error
    return min(float(special.ndtr(-distance)), ALPHA / 2)


def growth_to_settle(
    check: Check, unproven: Sequence[Check], *, weighted: bool = False
) -> float | None:
    """How many times the data would give a pass or a fail, if the estimates stayed as they are.

    `unproven` holds the checks of its family that are not real problems.
    """

    def settled(growth: float) -> bool:
        if check.rule.excess(check.estimate.value) > 0:
            return check.is_real(levels(unproven, weighted=weighted, growth=growth)[check], growth)
        return check.rule.passes(check.estimate, growth)

    low, high = 1.0, float(_MAX_GROWTH)
    if not settled(high):
        return None
    while high / low > 1.001:
        middle = math.sqrt(low * high)
        low, high = (low, middle) if settled(middle) else (middle, high)
    return high
