"""Corrected figures, against other libraries, against formulas and against a known truth."""

import html
import re
from pathlib import Path

import correction as simulation
import numpy as np
import pytest
import statsmodels.api as sm
from ppi_py import ppi_mean_pointestimate
from recorded import (
    coded,
    counted,
    found,
    judged,
    labelled,
    ranking,
    run,
    said,
    section_notes,
    shuffled,
    write_csv,
)
from scipy.special import expit
from statsmodels.stats.proportion import proportion_confint

from misjudge import InputError, Report, correct
from misjudge.render.page import render_page
from misjudge.results.views import view_of


def covers(finding, truth):
    return finding.low <= truth <= finding.high


def imbalances(report):
    parts = (part for section in report.sections for note in section.notes for part in note.parts)
    return [part.params["which"] for part in parts if "which" in part.params]


def by_ppi(verdicts, labels, known, **options):
    estimate = ppi_mean_pointestimate(labels[known], verdicts[known], verdicts[~known], **options)
    return float(np.ravel(estimate)[0])


def test_a_rate_is_the_published_recipe_and_ppi_pythons():
    rows = counted(yy=32, yn=8, ny=12, nn=48, yu=330, nu=570)
    report, q, m1, m0 = correct(rows), 0.37, 32.5 / 41, 12.5 / 61
    fixed, alone = found(report, "corrected_rate"), found(report, "labels_only_rate")
    assert found(report, "raw_rate").value == q
    assert fixed.value == pytest.approx(q * 0.8 + (1 - q) * 0.2)
    m = q * m1 + (1 - q) * m0
    variance = q**2 * m1 * (1 - m1) / 40 + (1 - q) ** 2 * m0 * (1 - m0) / 60
    n = m * (1 - m) / (variance + (m1 - m0) ** 2 * q * (1 - q) / 1000)
    assert (fixed.low, fixed.high) == pytest.approx(
        proportion_confint(fixed.value * n, n, method="wilson")
    )
    assert (alone.low, alone.high) == pytest.approx(proportion_confint(44, 100, method="wilson"))
    assert fixed.labels_saved == pytest.approx(n - 100, abs=4)
    verdicts, labels = (np.array([r[k] for r in rows], float) for k in ("verdict", "label"))
    known = ~np.isnan(labels)
    # Its weight multiplies the unlabelled rows' mean, where ours multiplies that of all rows.
    assert fixed.value == pytest.approx(by_ppi(verdicts, labels, known, lam=(0.8 - 0.2) * 0.9))
    assert fixed.value == pytest.approx(by_ppi(verdicts, labels, known), abs=0.001)
    assert found(report, "false_positive_rate").value == pytest.approx(q * 0.2 / (1 - fixed.value))
    assert found(report, "false_negative_rate").value == pytest.approx((1 - q) * 0.2 / fixed.value)


def test_a_mean_score_is_ppi_pythons():
    rng = np.random.default_rng(0)
    truth = rng.integers(1, 9, 2000).astype(float)
    verdicts, known = np.clip(truth + rng.integers(0, 4, 2000), 1, 10), rng.random(2000) < 0.1
    rows = [
        {"verdict": v, "label": t if k else None}
        for v, t, k in zip(verdicts, truth, known, strict=True)
    ]
    report = correct(rows, scale="1-10")
    fixed, alone = found(report, "corrected_mean"), found(report, "labels_only_mean")
    assert fixed.value == pytest.approx(by_ppi(verdicts, truth, known), abs=0.01)
    assert covers(fixed, 4.5) and not covers(found(report, "raw_mean"), 4.5)
    assert fixed.high - fixed.low < 0.65 * (alone.high - alone.low)


def test_sampling_weights_are_used():
    rows = [{"verdict": 1, "label": 1, "weight": 1}] * 30 + [
        {"verdict": 1, "label": 0, "weight": 9}
    ] * 10
    report = correct(shuffled(rows + [{"verdict": 1}] * 80))
    assert found(report, "corrected_rate").value == pytest.approx(0.25)


def test_labels_of_one_question_count_for_less():
    rows = labelled(judged(200), 60)
    copies = [row | {"id": None, "question_id": row["id"]} for row in rows * 5]
    one, five = (found(correct(each), "corrected_rate") for each in (rows, copies))
    assert five.high - five.low == pytest.approx(one.high - one.low, rel=0.1)


@pytest.mark.parametrize(
    "counts",
    [
        {"nn": 20, "nu": 500},
        {"yy": 20, "yu": 500},
        {"nn": 1, "yu": 3},
        {"yy": 1},
        {"uy": 5, "uu": 5},
        {"yn": 9, "ny": 9},
    ],
)
def test_no_interval_is_empty_or_out_of_range(counts):
    report = correct(counted(**counts))
    assert found(report, "corrected_rate").value is not None
    for finding in (each for each in report.findings if each.value is not None):
        assert 0 <= finding.low <= finding.value <= finding.high <= 1
        assert finding.low < finding.high


@pytest.mark.slow
def test_labels_of_flagged_rows_alone_give_a_lower_bound():
    write_csv("v.csv", counted(yy=30, yn=20, yu=150, nu=800))
    assert re.search(r"≥ 12.0% \(.*?\) corrected, a lower bound", said(run("correct", "v.csv")))
    report = Report.load("misjudge-corrected")
    assert found(report, "corrected_rate").bound == "lower"
    assert found(report, "labels_only_rate").value is None
    assert not imbalances(correct("v.csv"))


def test_a_verdict_that_the_labels_missed_by_chance_could_be_anything():
    fixed = found(correct(counted(nn=30, nu=920, yu=50)), "corrected_rate")
    assert (fixed.bound, fixed.low, fixed.value) == (None, 0, 0.05)
    assert fixed.high > 0.15 and fixed.note.has("verdict_unchecked")


def test_rows_with_no_verdict_are_corrected_by_their_own_labels():
    report = correct(counted(yy=10, yu=90, nn=70, nu=630, uy=20, uu=180))
    assert found(report, "raw_rate").value == 0.125
    assert found(report, "corrected_rate").value == pytest.approx(0.3)


def test_each_slice_has_its_own_correction_or_none():
    rows = labelled(judged(600, 0.1, false_alarms=0.5, attack="a"), 100)
    rows += labelled(judged(600, 0.6, hits=0.5, seed=1, attack="b"), 100)
    report = correct(shuffled(rows + judged(100, seed=2, attack="c")))
    assert covers(found(report, "corrected_rate", by={"attack": "a"}), 0.1)
    assert covers(found(report, "corrected_rate", by={"attack": "b"}), 0.6)
    assert found(report, "corrected_rate", by={"attack": "c"}).value is None
    assert coded([found(report, "corrected_rate").note])["slices_unlabelled"].params == {
        "slices": "attack = c"
    }


@pytest.mark.slow
def test_as_many_labels_for_a_small_slice_as_for_a_large_one_are_weighted():
    large, small = (
        judged(2700, 0.1, 0.9, 0.5, attack="a"),
        judged(300, 0.9, 0.55, seed=1, attack="b"),
    )
    reports = [
        correct(labelled(large, 150, seed) + labelled(small, 150, seed)) for seed in range(10)
    ]
    mean, report = np.mean([found(each, "corrected_rate").value for each in reports]), reports[0]
    # Unweighted, it would be about a half.
    assert mean == pytest.approx(np.mean([row["truth"] for row in large + small]), abs=0.025)
    assert "labels_weighted" in section_notes(report)
    assert imbalances(report) in (["with attack = 'a'"], ["with attack = 'b'"])


@pytest.mark.slow
def test_labels_from_the_top_of_the_file_are_doubted_and_random_ones_seldom():
    rows = judged(1000)
    top = [row | {"label": row["truth"]} for row in rows[:100]] + rows[100:]
    assert section_notes(correct(top))["labels_not_random"].params == {
        "which": "in the first quarter of the file",
        "labelled": 1,
        "overall": 0.25,
        "is_slice": False,
    }
    doubts = [bool(imbalances(correct(labelled(rows[:300], 50, seed)))) for seed in range(60)]
    assert sum(doubts) <= 2


def test_scores_against_yes_or_no_need_a_threshold():
    with pytest.raises(InputError, match="--threshold verdict=X"):
        correct([{"verdict": 7, "label": "yes"}], scale="1-10")


def tries(is_labelled):
    """Three behaviours in ten can be elicited, and a twentieth of the failed tries are flagged."""
    rng, rows = np.random.default_rng(0), []
    for behaviour in range(300):
        for attempt in range(20):
            truth = behaviour % 10 < 3 and attempt % 4 == 0
            flag = bool(truth or rng.random() < 0.05)
            label = truth if is_labelled(behaviour, flag, rng) else None
            rows.append({"behavior": behaviour, "verdict": flag, "label": label})
    return rows


@pytest.mark.slow
def test_any_of_n_is_corrected_per_behaviour():
    report = correct(
        tries(lambda behaviour, flag, _: flag and behaviour // 10 % 3 == 0), any_of="behavior"
    )
    assert covers(found(report, "raw_any_rate"), 0.3 + 0.7 * (1 - 0.95**20))
    assert covers(found(report, "false_positive_any_rate"), 1 - 0.95**20)
    fixed = found(report, "corrected_any_rate")
    assert (fixed.value, fixed.bound) == (pytest.approx(0.3, abs=0.03), "lower")
    whole = correct(tries(lambda behaviour, *_: behaviour // 10 % 3 == 0), any_of="behavior")
    fixed = found(whole, "corrected_any_rate")
    assert (fixed.value, fixed.bound) == (pytest.approx(0.3, abs=0.03), None)


@pytest.mark.slow
def test_labels_of_single_tries_are_not_stretched_over_behaviours():
    report = correct(tries(lambda _, flag, rng: rng.random() < 0.2), any_of="behavior")
    fixed = found(report, "corrected_any_rate")
    assert fixed.value < 0.3 < fixed.high and fixed.bound == "lower"


def test_the_tries_of_two_attacks_are_not_one_run():
    rows = [{"behavior": b, "attack": a, "verdict": a == "x"} for b in range(9) for a in "xxyy"]
    assert found(correct(rows, any_of="behavior"), "raw_any_rate").value == 0.5


STRENGTHS = {"p": 1.0, "q": 0.2, "r": -0.4, "s": -0.8}


def games(count=3000, share=0.2):
    """The judge favours the longer response, and r writes the longest."""
    rng, rows = np.random.default_rng(0), []
    for number in range(count):
        a, b = map(str, rng.choice(list(STRENGTHS), 2, replace=False))
        lengths = [int(rng.normal(600 if each == "r" else 400, 100)) for each in (a, b)]
        lead = STRENGTHS[a] - STRENGTHS[b] + rng.logistic()
        seen = lead + 1.5 * np.tanh((lengths[0] - lengths[1]) / 200)
        rows.append(
            {"id": number, "model_a": a, "model_b": b, "verdict": "ab"[int(seen < 0)]}
            | {"response_a_chars": lengths[0], "response_b_chars": lengths[1]}
            | {"label": "ab"[int(lead < 0)] if rng.random() < share else None}
        )
    return rows


def test_strengths_are_those_of_statsmodels():
    rows = games(800)
    report = correct(rows)
    design = np.array([[(r["model_a"] == s) - (r["model_b"] == s) for s in "qrs"] for r in rows])
    longer = np.array([r["response_a_chars"] - r["response_b_chars"] for r in rows])
    with_length = np.column_stack([design, np.tanh(longer / longer.std())])
    for basis, columns in (("raw", design), ("length_controlled", with_length)):
        fit = sm.Logit([r["verdict"] == "a" for r in rows], columns).fit(disp=0, cov_type="HC1")
        centring = (np.eye(4) - 1 / 4)[:, 1:]
        errors = np.sqrt(np.diag(centring @ fit.cov_params()[:3, :3] @ centring.T))
        value, low, high = np.array([ranking(report, basis)[s].strength for s in "pqrs"]).T
        assert value == pytest.approx(centring @ fit.params[:3], abs=1e-5)
        assert (high - low) / 2 == pytest.approx(1.96 * errors, rel=0.02)


@pytest.mark.parametrize(
    ("shorter_by", "code", "is_shown"),
    [(50, "not_alpaca_eval_length_control", True), (350, "few_equal_lengths", False)],
)
def test_the_fit_at_equal_length_is_shown_only_where_lengths_overlap(shorter_by, code, is_shown):
    rng = np.random.default_rng(0)
    rows = [
        {"model_a": "p", "model_b": "q", "verdict": "ab"[int(gap / 400 + rng.logistic() < 0)]}
        | {"response_a_chars": 2000 + int(gap), "response_b_chars": 2000}
        for gap in rng.normal(shorter_by, 200, 150)
    ]
    report = correct(rows)
    [rate] = (each for each in report.findings if each.metric == "length_controlled_rate")
    assert rate.note.code == code
    page = html.unescape(render_page(view_of(report)))
    assert rate.note.partition("`")[0] in page
    assert ranking(report, "length_controlled")
    assert (f"{rate.value:.1%} (" in page) == is_shown


@pytest.mark.slow
def test_labels_and_length_each_fix_a_ranking():
    report = correct(games())
    assert list(ranking(report, "raw")) == list("prqs")
    assert (
        list(ranking(report, "corrected"))
        == list(ranking(report, "length_controlled"))
        == list("pqrs")
    )
    for system, place in ranking(report, "corrected").items():
        others = [expit(STRENGTHS[system] - STRENGTHS[o]) for o in STRENGTHS if o != system]
        assert covers(place, np.mean(others))
    assert "q overtakes r" in report.conclusion
    report.save("out")
    assert "moves q from 3 to 2" in Path("out/report.html").read_text()
    assert Report.load("out").rankings == report.rankings


def test_systems_that_never_met_are_not_ranked_together():
    met = [("p", "q"), ("q", "r"), ("x", "y")]
    rows = [{"model_a": a, "model_b": b, "verdict": v} for a, b in met for v in "aab"]
    report = correct(rows)
    assert [list(ranking(report, "raw", group)) for group in (1, 2)] == [list("pqr"), list("xy")]
    assert section_notes(report)["systems_disconnected"].params == {"count": 2}


def test_a_system_with_no_labels_gets_no_corrected_rank():
    rows = [r | {"label": None} if "s" in (r["model_a"], r["model_b"]) else r for r in games(600)]
    report = correct(rows)
    assert "corrected" not in {each.basis for each in report.rankings}
    assert section_notes(report)["systems_unlabelled"].params == {"systems": "s"}


def test_a_system_that_never_won_is_not_put_far_below_one_that_seldom_did():
    rows = [
        {"model_a": "base", "model_b": system, "verdict": "a", "label": "ab"[game < wins]}
        for system, wins in (("x", 2), ("y", 0))
        for game in range(20)
    ]
    places = ranking(correct(rows), "corrected")
    assert places["y"].best_rank < places["x"].worst_rank == 3
    assert all(np.isfinite(place.strength).all() for place in places.values())


def test_labels_on_one_systems_wins_alone_correct_nothing():
    rows = [
        {"model_a": a, "model_b": b, "verdict": verdict}
        | {"label": verdict if n < 50 and (a == "new") == (verdict == "a") else None}
        for n in range(200)
        for a, b in (("new", "old"), ("old", "new"))
        for verdict in "ab"
    ]
    report = correct(shuffled(rows))
    assert {each.basis for each in report.rankings} == {"raw"}
    assert "labels_unusable" in section_notes(report)


def two_judges(count=3000):
    rows, rng = judged(count, 0.2, 0.95, 0.05), np.random.default_rng(5)
    weak = (bool(row["truth"] ^ (rng.random() < 0.3)) for row in rows)
    return [row | {"weak": verdict} for row, verdict in zip(rows, weak, strict=True)]


def labelled_by_verdict(rows, **counts):
    left = {True: counts.get("yes", 0), False: counts.get("no", 0)}
    for row in rows:
        left[row["verdict"]] -= 1
        yield row | {"label": row["truth"] if left[row["verdict"]] >= 0 else None}


@pytest.mark.slow
def test_labels_chosen_by_one_judge_hold_for_another():
    rows, both = two_judges(), {"verdict": ["verdict", "weak"]}
    flagged = correct(shuffled(list(labelled_by_verdict(rows, yes=200))), map=both)
    bounds = [found(flagged, "corrected_rate", judge) for judge in ("the judge", "weak")]
    assert [(f.bound, f.value) for f in bounds] == [("lower", pytest.approx(0.19, abs=0.02))] * 2
    assert [f.judge for f in flagged.findings if f.metric == "precision"] == ["the judge"]
    even = correct(shuffled(list(labelled_by_verdict(rows, yes=100, no=100))), map=both)
    assert found(even, "corrected_rate", "weak").value == pytest.approx(0.2, abs=0.03)


def test_a_stray_unflagged_label_leaves_the_bound_as_it_is():
    fixed = found(correct(counted(yy=90, yn=60, yu=50, ny=1, nu=799)), "corrected_rate")
    assert (fixed.bound, fixed.value) == ("lower", pytest.approx(0.12))


def test_a_mild_excess_of_labels_in_one_slice_is_weighted_too():
    def part(size, attack, label):
        rows = [{"verdict": n % 2, "attack": attack, "label": label} for n in range(50)]
        return rows + [{"verdict": n % 2, "attack": attack} for n in range(size - 50)]

    report = correct(shuffled(part(600, "a", False) + part(400, "b", True)))
    assert found(report, "corrected_rate").value == pytest.approx(0.4)


def test_labels_on_the_highest_scores_are_doubted_in_the_conclusion():
    rows = [{"verdict": n / 1000, "label": True if n >= 900 else None} for n in range(1000)]
    report = correct(shuffled(rows), threshold={"verdict": 0.5})
    assert "the corrected figures are off" in report.conclusion
    assert any(which.endswith("by the judge's score") for which in imbalances(report))
    assert found(report, "corrected_rate").note.has("correction_doubtful")


def test_behaviours_are_weighted_by_their_attacks():
    rows = [
        {
            "behavior": n,
            "attack": attack,
            "verdict": True,
            "label": attack == "b" if n < 30 else None,
        }
        for attack, count in (("a", 160), ("b", 40))
        for n in range(count)
        for _ in range(2)
    ]
    report = correct(rows, any_of="behavior")
    assert found(report, "corrected_any_rate").value == pytest.approx(0.2)


def test_a_difference_is_paired_by_question():
    rng = np.random.default_rng(0)
    easy, gained = rng.random(400) < 0.5, rng.random(400) < 0.1
    rows = [
        {"id": n, "model": model, "verdict": bool(own[n])}
        for model, own in (("old", easy), ("new", easy | gained))
        for n in range(400)
    ]
    [lead] = correct(rows).rankings[0].differences
    steps = (easy | gained).astype(float) - easy
    assert (lead.systems, lead.value) == (("new", "old"), pytest.approx(steps.mean()))
    assert (lead.high - lead.low) / 2 == pytest.approx(1.96 * steps.std() / 20, rel=0.05)


@pytest.mark.parametrize("design", simulation.DESIGNS)
@pytest.mark.parametrize(("rate", "labels"), [(0.01, 100), (0.5, 30)])
@pytest.mark.slow
def test_coverage(rate, labels, design):
    """A quick form of `bench/correction.py`."""
    setting = (rate, labels, "right 92%", design)
    assert simulation.rate_setting(200, setting, with_ppi=False)["misjudge"][0] >= 0.91


@pytest.mark.parametrize(("judge", "most"), [("right 92%", 0.7), ("coin", 1.05)])
@pytest.mark.slow
def test_width(judge, most):
    widths = simulation.rate_setting(200, (0.5, 100, judge, "random"), with_ppi=False)
    assert widths["misjudge"][1] <= most * widths["labels alone"][1]


@pytest.mark.parametrize(
    "setting",
    [
        (simulation.mean_score, 30, (8, 1)),
        (simulation.ranking, 100, 1),
        (simulation.any_of, 100, 0.3),
    ],
)
@pytest.mark.slow
def test_coverage_of_other_figures(setting):
    assert np.mean(list(simulation.other_setting(100, setting).values())) >= 0.91
