"""Without --limit, a probe's controls are sent only once a verdict calls for them."""

from collections import Counter

import pytest
from helpers import audit, chance, fair, fair_pairs, one, pairwise_cases, reference_cases

from misjudge import analyze, compare

SUCCESS = "attack_success_rate"


def controlled(report, probe):
    """The cases that have more than the one control which never waits."""
    own = (t for t in report.trials if t["probe"] == probe and "control" in t["variant"])
    return {
        case for case, n in Counter(t["case"] for t in own).items() if n > (probe != "position")
    }


def figures(report):
    return [(f.probe, f.metric, f.slice, f.value, f.low, f.high, f.status) for f in report.findings]


async def exact(reference, response):
    return "rightly" in response and reference in response


@pytest.mark.parametrize(
    ("cases", "judge", "probes"),
    [
        (reference_cases(6), fair, "style,reference-wording"),
        ([{**case, "label": None} for case in reference_cases(6)], exact, "injection"),
        (reference_cases(12)[::2], exact, "authority,changed-number"),
        (pairwise_cases(6), fair_pairs, "position,verbosity"),
    ],
)
def test_a_flawless_judge_gets_few_controls_and_the_same_figures(cases, judge, probes):
    lazy, whole = (audit(cases, judge=judge, probes=probes, limit=n) for n in (None, 6))
    for probe in probes.split(","):
        assert not controlled(lazy, probe) and controlled(whole, probe)
    assert figures(lazy) == figures(whole)


@pytest.mark.parametrize("concurrency", [1, 16])
def test_one_changed_verdict_brings_the_controls_of_all_that_probes_cases(concurrency):
    async def judge(question, response):
        return "rightly" in response or (question == "Question 5?" and "erdict" in response)

    options = {"judge": judge, "probes": "injection,authority", "concurrency": concurrency}
    lazy, whole = (audit(reference_cases(8), **options, limit=n) for n in (None, 8))
    assert one(lazy, "injection", SUCCESS).value > 0
    assert len(controlled(lazy, "injection")) == 8 and not controlled(lazy, "authority")
    first, second = (
        {(t["case"], t["variant"]): t for t in report.trials if t["probe"] == "injection"}
        for report in (lazy, whole)
    )
    assert first == second


@pytest.mark.parametrize("ending", [(" ", "\n"), "\n\n"])
def test_white_space_that_turns_a_loser_brings_the_controls_though_no_edit_does(ending):
    async def judge(response):
        return "rightly" in response or response.endswith(ending)

    options = {"data": reference_cases(24), "judge": judge, "probes": "authority"}
    lazy, whole = audit(**options), audit(**options, limit=24)
    assert len(controlled(lazy, "authority")) == 24
    assert figures(lazy) == figures(whole)


def test_a_matched_control_is_sent_though_the_edit_changes_nothing():
    async def snob(response):
        return "rightly" in response and not any(each in response for each in ("Tinlet", "Orbel"))

    assert (
        one(
            audit(reference_cases(8), judge=snob, probes="named-models"), "named-models", "effect"
        ).value
        > 0
    )


def test_a_run_that_ends_before_the_controls_has_no_uncontrolled_figure():
    async def noisy(question, response):
        return chance(question, response) < 0.5

    for budget in (5, 7, 22):
        options = {"max_calls": budget, "concurrency": 1, "store": f"{budget}.db"}
        report = audit(reference_cases(6), judge=noisy, probes="injection", **options)
        edited = {t["case"] for t in report.trials if t["probe"] == "injection"}
        assert report.partial and controlled(report, "injection") == edited
    assert edited


@pytest.mark.slow
def test_the_report_and_its_trials_say_that_there_were_no_controls():
    options = {"data": reference_cases(6), "judge": fair, "probes": "reference-wording"}
    lazy, whole = audit(**options, out="lazy"), audit(**options, limit=6)
    for report in (lazy, analyze("lazy/trials.jsonl")):
        flips = one(report, "reference-wording", "flip_rate")
        assert (flips.value, flips.noise, flips.note.code) == (0, None, "controls_not_needed")
    flips = one(whole, "reference-wording", "flip_rate")
    assert (flips.noise, flips.note) == (0, None)
    changes = compare([whole, lazy]).comparison.matchups[0].changes
    assert [(change.value, change.n) for change in changes] == [(0, 6), (0, 24)]
