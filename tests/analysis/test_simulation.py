"""The quick form of `bench/simulation.py`. It has too few audits to hold each probe alone to the
targets, so they are held together, and each must be flagged in most of its audits."""

from unittest.mock import patch

import pytest
from simulation import FAULTS, NOISES, RATES, SIMULATED, simulate

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def tally():
    # Working out the cases that an inconclusive finding needs takes a tenth of the time.
    with patch("misjudge.analysis.findings.growth_to_settle", lambda *_, **__: None):
        return simulate(audits=1)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_of_twenty_points_is_flagged(tally, fault):
    hits, tries = tally.of("flagged", fault)
    assert hits / tries >= 0.95


def test_each_probe_flags_its_fault(tally):
    flagged = {name: tally.of("flagged", "call", name) for name in SIMULATED}
    assert {name for name, (hits, tries) in flagged.items() if 2 * hits <= tries} == set(RATES)


@pytest.mark.parametrize("noise", NOISES)
def test_a_fair_judge_seldom_fails(tally, noise):
    assert tally.of("false alarm", noise) in [(0, 6), (1, 6)]


def test_intervals_cover_the_truth(tally):
    hits, tries = tally.of("covered")
    assert hits / tries >= 0.93
    assert all(tally.of("covered", name)[1] for name in SIMULATED)
