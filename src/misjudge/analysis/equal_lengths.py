"""What the win rates that are fitted at equal length may be taken for."""

import numpy as np

from misjudge.core import Note
from misjudge.core.arrays import Floats
from misjudge.stats.bradley_terry import Games

# In standard deviations of the difference in length, and as a share of the pairs.
_NEARLY_EQUAL, _FEW_ALIKE = 0.25, 0.05
# A system is one-sided if it is the longer, or the shorter, in a smaller share of its pairs.
_SELDOM = 0.1
UNSUPPORTED = "few_equal_lengths"
NOT_ALPACA_EVAL = Note(
    "not_alpaca_eval_length_control",
    "The equal-length fit is the win rate that a curve through these verdicts gives for two "
    "equally long responses. It is not AlpacaEval's length-controlled (LC) win rate, which also "
    "allows for each question's difficulty, and the two can be far apart.",
)


def caveat(games: Games, longer_by: Floats) -> Note:
    """Without overlap in length, the few equal pairs are other questions than the rest."""
    kept = games.sample.judged & ~np.isnan(longer_by)
    gaps, systems = longer_by[kept], np.concatenate([games.a[kept], games.b[kept]])
    signs = np.sign(np.concatenate([gaps, -gaps]))
    longer = np.bincount(systems, (signs + 1) / 2) / np.bincount(systems)
    one_sided = int((np.minimum(longer, 1 - longer) < _SELDOM).sum())
    alike = float(np.mean(np.abs(gaps) < _NEARLY_EQUAL * gaps.std()))
    if alike >= _FEW_ALIKE and 2 * one_sided <= games.systems:
        return NOT_ALPACA_EVAL
    return Note(
        UNSUPPORTED,
        "These pairs can't support a win rate at equal length: {alike:.0%} are of nearly equal "
        "length, and {count} of {systems} systems are nearly always the longer or the shorter. "
        "Don't quote the `length_controlled` figures that report.json keeps. They are not "
        "AlpacaEval's length-controlled (LC) win rates either.",
        alike=alike,
        count=one_sided,
        systems=games.systems,
    )
