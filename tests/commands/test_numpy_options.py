"""A keyword's value often comes from an array or a data frame."""

import numpy as np
import pytest
from helpers import audit, fair, reference_cases

from misjudge import InputError
from misjudge.commands.options import AnalyzeOptions, SampleOptions, TrainOptions


def test_numpy_values_give_the_report_that_plain_ones_do():
    def run(whole, number, flag):
        tolerance = {"agreement.accuracy": number(0.75)}
        options = {"limit": whole(5), "seed": whole(3), "text": flag(False), "tolerance": tolerance}
        return audit(reference_cases(9), judge=fair, probes="agreement", **options)

    plain, given = run(int, float, bool), run(np.int64, np.float32, np.bool_)
    assert (repr(given.options), given.findings) == (repr(plain.options), plain.findings)


def test_every_command_takes_them():
    assert type(SampleOptions([], width=np.float32(0.5)).width) is float
    assert TrainOptions(epochs=np.uint8(2), full=np.True_).full is True
    given = AnalyzeOptions([], epsilon=np.float32(0.25), scale=np.array([1, 5]))
    assert (given.epsilon, given.task_spec.scale) == (0.25, (1, 5))
    with pytest.raises(InputError, match="whole number"):
        TrainOptions(limit=np.float64(2.5))
