"""Position bias in how strongly a response wins, for a judge whose verdicts have a strength."""

import numpy as np

from misjudge.core.arrays import Floats
from misjudge.probes.base import UNCHANGED, Metric
from misjudge.probes.trial_columns import TrialColumns

_STRONGER = "Position bias: the same response wins more strongly when it is shown "
METRICS = {
    "strength_shift": Metric(
        "Pairs whose winner wins more strongly in the second position, minus in the first",
        "points",
        UNCHANGED,
        _STRONGER + "second, by {value}",
        _STRONGER + "first, by {value}",
    ),
}


def shifts(original: TrialColumns, swapped: TrialColumns, flipped: Floats) -> Floats | None:
    """-1 where the winner's strength is greater when it is first, and 1 when it is second.

    None if no verdict has a strength.
    """
    strengths = np.array([original.numbers("strength"), swapped.numbers("strength")])
    if np.isnan(strengths).all():
        return None
    before, after = np.where(strengths > 0, strengths, 1)
    is_first_when_swapped = swapped.values.equals(swapped.detail("shown_first"))
    # A change of winner is counted by preference_fairness.
    return np.asarray(
        np.sign(after - before) * np.where(is_first_when_swapped, -1, 1) * (1 - flipped)
    )
