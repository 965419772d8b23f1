"""Recorded verdicts are summarised as columns, with the results that their objects would give."""

from dataclasses import replace
from itertools import combinations
from random import Random
from statistics import fmean

import pytest
from helpers import one

import misjudge
from misjudge.analysis.evidence import probe_evidence
from misjudge.analysis.findings import undecided
from misjudge.commands.options import AnalyzeOptions
from misjudge.commands.recorded import Recorded
from misjudge.core import trial_table

OPTIONS = {"swapped": "mapped", "map": {"label": ["label_0", "label_1", "label_2"]}}


def pairs(count):
    """The judge is the model j, and only some pairs have a second order."""
    rng = Random(0)
    for number in range(count):
        winners = rng.choices(["a", "b", "tie", None], [4, 4, 2, 1], k=5)
        models = rng.sample(["j", "m", "n"], 2)
        yield {
            **{"id": f"c{number}", "question": f"Q{number // 3}", "domain": rng.choice("xy")},
            **{f"response_{side}": side * rng.randint(1, 5) for side in "ab"},
            **dict(zip(("model_a", "model_b"), models, strict=True)),
            **{f"label_{rater}": winners[rater] for rater in range(3)},
            **{"judge": "j", "verdict": winners[3], "verdict_swapped": winners[4]},
        }


@pytest.mark.slow
def test_columns_give_the_findings_of_the_objects():
    rows = list(pairs(120))
    [data] = Recorded(AnalyzeOptions(data=rows, **OPTIONS), rows).datasets
    columns, _ = probe_evidence(data, "j")
    by_probe = {name: list(results) for name, results in columns.by_probe.items()}
    objects = replace(columns, originals=list(columns.originals), by_probe=by_probe)
    found, expected = ([f.finding for f in undecided(each, {})] for each in (columns, objects))
    assert found == expected
    probes = {"agreement", "raters", "length", "position", "self-preference"}
    assert {each.probe for each in found if each.by and each.n} == probes


@pytest.mark.slow
@pytest.mark.parametrize("command", [misjudge.analyze, misjudge.correct])
def test_only_examples_become_trials(command, monkeypatch):
    made, make = [], trial_table._trial
    monkeypatch.setattr(trial_table, "_trial", lambda *given: made.append(1) or make(*given))
    report = command(list(pairs(900)), out="out", **OPTIONS)
    assert len(made) <= 2 * sum(len(each.examples) for each in report.findings) < 900


def test_the_distance_between_judges_is_the_mean_over_their_pairs():
    rng = Random(0)
    scores = [[rng.randint(1, 10) for _ in range(4)] for _ in range(20)]
    rows = [
        {"id": case, "judge": f"j{judge}", "verdict": score}
        for case, own in enumerate(scores)
        for judge, score in enumerate(own)
    ]
    gaps = [abs(x - y) for own in scores for x, y in combinations(own, 2)]
    found = one(misjudge.analyze(rows, task="score", scale="1-10"), "panel", "score_distance")
    assert (found.value, found.n, found.questions) == (pytest.approx(fmean(gaps)), 120, 20)


def test_a_judge_that_matches_the_raters_does_so_on_negative_items_too():
    def items(case):
        for points in (5, -4):
            met = dict.fromkeys(("verdict", "label_x", "label_y"), (case + points) % 3 == 0)
            yield {"id": case, "criterion": f"worth {points}", "points": points, **met}

    rows = [row for case in range(9) for row in items(case)]
    report = misjudge.analyze(rows, task="checklist", map={"label": ["label_x", "label_y"]})
    assert one(report, "raters", "judge_agreement", points="negative").value == 1
