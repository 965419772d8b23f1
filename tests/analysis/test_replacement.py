"""The alt-test: against a plain calculation of the published one, and on judges of known truth."""

import csv
import json
from collections import defaultdict
from statistics import fmean

import numpy as np
import polars as pl
import pytest
from helpers import DATA, audit, needs_data
from scipy.stats import ttest_1samp
from statsmodels.stats.multitest import multipletests

from misjudge import InputError, Report, analyze
from misjudge.results.report import has_code
from misjudge.stats import alt_test

RATERS = ["ann", "bob", "cy"]


def agreeing(answer, others):
    return fmean(answer == each for each in others)


def negative_rmse(answer, others):
    return -round(fmean((answer - each) ** 2 for each in others) ** 0.5, 9)


def published(labels, verdicts, score, epsilon):
    """`labels` is by case and then by rater. Gives both figures, and each rater's p-value."""
    outcomes = defaultdict(list)
    for case, own in labels.items():
        if len(own) > 1 and verdicts.get(case) is not None:
            for rater, label in own.items():
                others = [each for name, each in own.items() if name != rater]
                judge, person = score(verdicts[case], others), score(label, others)
                outcomes[rater].append((int(judge >= person), int(person >= judge)))
    outcomes = {rater: own for rater, own in outcomes.items() if len(own) >= 30}
    p_values = {
        rater: ttest_1samp([y - x for x, y in own], epsilon, alternative="less").pvalue
        for rater, own in outcomes.items()
    }
    rejected = multipletests(list(p_values.values()), 0.05, "fdr_by")[0]
    return fmean(rejected), fmean(fmean(x for x, _ in own) for own in outcomes.values()), p_values


def overall(report, metric, judge=None, **by):
    [finding] = (
        each
        for each in report.findings
        if (each.metric, each.by) == (metric, by) and judge in (None, each.judge)
    )
    return finding


def assert_matches(report, expected, judge=None):
    rate, advantage, p_values = expected
    assert overall(report, "winning_rate", judge).value == pytest.approx(rate)
    assert overall(report, "winning_rate", judge).n == len(p_values)
    assert overall(report, "advantage_probability", judge).value == pytest.approx(advantage)
    leads = (f for f in report.findings if f.metric == "rater_lead" and judge in (None, f.judge))
    assert {f.slice["rater"]: f.note.params["p"] for f in leads} == pytest.approx(p_values)


@pytest.mark.parametrize(
    ("values", "options"),
    [
        ([False, True], {}),
        (["a", "tie", "b"], {"task": "pairwise"}),
        (["x", "y", "z"], {"task": "classify", "classes": "x,y,z"}),
        ([1.0, 2.0, 3.0, 4.0, 5.0], {"task": "score", "scale": "1-5"}),
    ],
)
def test_it_matches_the_published_procedure(values, options):
    rng, labels, verdicts = np.random.default_rng(1), {}, {}
    # Each rater's noise, and their share of the cases.
    raters = {"p": (0.05, 0.9), "q": (0.2, 0.7), "r": (0.6, 0.6), "s": (0.9, 0.5), "t": (0.2, 0.1)}

    def noisy(truth, noise):
        return values[rng.integers(len(values)) if rng.random() < noise else truth]

    for case, truth in enumerate(rng.integers(len(values), size=120)):
        verdicts[case] = noisy(truth, 0.5) if case % 17 else None
        labels[case] = {r: noisy(truth, x) for r, (x, p) in raters.items() if rng.random() < p}
    rows = [
        {"id": case, "verdict": verdicts[case], "rater": rater, "label": label}
        for case, own in labels.items()
        for rater, label in own.items()
    ]
    expected = published(labels, verdicts, negative_rmse if "scale" in options else agreeing, 0.2)
    assert 0 < expected[0] < 1
    report = analyze(rows, epsilon=0.2, **options)
    assert_matches(report, expected)
    assert overall(report, "winning_rate").note.has("raters_left_out")


@needs_data
@pytest.mark.slow
def test_mt_bench():
    folder, labels, verdicts = DATA / "mt_bench/human_judgments", defaultdict(dict), {}
    for name in ("human", "gpt4_pair"):
        for row in map(json.loads, (folder / f"{name}.jsonl").read_text().splitlines()):
            case = row["question_id"], row["turn"], *sorted([row["model_a"], row["model_b"]])
            winner = "tie" if row["winner"].startswith("tie") else row[row["winner"]]
            if name == "human":
                labels[case][row["judge"]] = winner
            else:
                verdicts[case] = winner
    report = analyze(list(folder.glob("*.jsonl")))
    assert_matches(report, published(labels, verdicts, agreeing, 0.15))
    # GPT-4 is as close to a rater as another rater is, but most raters have too few cases.
    assert overall(report, "accuracy").high < 0.8
    assert grading(report) == "unsettled"


@needs_data
@pytest.mark.slow
def test_hanna():
    judges = ["Beluga-13B", "ChatGPT"]
    names = {f"Human {n}": f"Human {n} CH" for n in (1, 2, 3)} | {j: f"{j} CH 1" for j in judges}
    with (DATA / "hanna/hanna_metric_scores_llm.csv").open(encoding="utf-8") as file:
        systems = list(csv.DictReader(file))
    table = {n: [x for row in systems for x in json.loads(row[c])] for n, c in names.items()}
    raters = [name for name in names if name not in judges]
    report = analyze(pl.DataFrame(table), scale="1-5", map={"verdict": judges, "label": raters})
    labels = {case: {rater: table[rater][case] for rater in raters} for case in range(1056)}
    for judge in judges:
        expected = published(labels, dict(enumerate(table[judge])), negative_rmse, 0.15)
        assert_matches(report, expected, judge)
    assert [overall(report, "winning_rate", judge).status for judge in judges] == ["pass", "fail"]


def table(judge, raters, n=200, yes=0.5):
    """Yes or no, from a judge and three raters who are right this often."""
    rng = np.random.default_rng(0)
    truth = rng.random(n) < yes
    rates = {"verdict": judge} | dict.fromkeys(RATERS, raters)
    columns = {name: truth ^ (rng.permutation(n) >= right * n) for name, right in rates.items()}
    return pl.DataFrame({"id": range(n), "truth": truth, **columns})


def run(rows, **options):
    return analyze(rows.drop("truth"), **{"map": {"label": RATERS}, **options})


def grading(report):
    return report.uses[0].answer


def test_a_judge_that_is_closer_than_a_rater_is_fit():
    report = run(table(judge=0.8, raters=0.7, n=400))
    assert overall(report, "kappa").high < 0.6
    assert overall(report, "kappa").note.has("alt_test_decides")
    assert (grading(report), report.gate) == ("yes", "pass")
    assert "epsilon" not in report.command_line


@pytest.mark.parametrize(("judge", "n"), [(0.6, 40), (0.7, 130)])
def test_a_second_rater_does_not_save_a_judge_that_is_well_behind(judge, n):
    rows = table(judge=judge, raters=0.97, n=n)
    assert run(rows, map={"label": RATERS[0]}).gate == "fail"
    report = run(rows, map={"label": RATERS[:2]})
    assert (overall(report, "winning_rate").status, report.gate) == ("inconclusive", "fail")


def test_a_tolerance_that_the_user_sets_stays():
    rows = table(judge=0.8, raters=0.7)
    report = run(rows, tolerance={"agreement.accuracy": 0.9, "replacement.winning_rate": 0.6})
    assert (grading(report), report.uses[0].because) == ("no", ["agreement"])
    assert overall(report, "winning_rate").tolerance == 0.6


@pytest.mark.parametrize(
    ("epsilon", "answer", "gate"), [(0.15, "unsettled", "inconclusive"), (0.05, "no", "fail")]
)
def test_85_percent_is_not_enough_where_raters_agree(epsilon, answer, gate):
    report = run(table(judge=0.85, raters=0.995, n=400), epsilon=epsilon)
    assert overall(report, "accuracy").low > 0.8
    assert (grading(report), report.uses[0].because, report.gate) == (answer, ["replacement"], gate)


def test_another_check_does_not_pass_the_gate_for_it():
    sides = pl.col("verdict", *RATERS).replace_strict({True: "a", False: "b"})
    rows = table(judge=0.85, raters=1, n=60).with_columns(sides)
    report = run(rows.with_columns(verdict_swapped="verdict"), task="pairwise")
    assert (overall(report, "consistency").status, report.gate) == ("pass", "inconclusive")


def test_few_cases_prove_no_failure():
    rate = overall(run(table(judge=0.75, raters=0.75, n=32)), "winning_rate")
    assert (rate.value, rate.status) == (0, "inconclusive")
    assert rate.cases_needed > 32


def test_no_variance():
    rate = overall(run(table(judge=1, raters=1, n=40)), "winning_rate")
    assert (rate.value, rate.status) == (1, "pass")
    assert rate.low < rate.high
    # Forty draws don't rule out a lead of two points.
    rate = overall(run(table(judge=1, raters=1, n=40), epsilon=0.02), "winning_rate")
    assert (rate.value, rate.status) == (1, "inconclusive")


def test_copies_of_a_question_are_no_evidence():
    rows = pl.concat([table(judge=0.9, raters=0.9, n=10)] * 20)
    rate = overall(run(rows.rename({"id": "question_id"}).with_row_index("id")), "winning_rate")
    assert (rate.value, rate.low, rate.status) == (1, 0, "inconclusive")


def test_a_judge_does_not_win_by_giving_no_verdict():
    is_right = pl.col("verdict") == pl.col("truth")
    rows = table(judge=0.6, raters=0.95).with_columns(
        shy=pl.when(is_right).then("verdict"), steady=pl.col("truth") ^ (pl.col("id") % 10 == 0)
    )
    report = run(rows.drop("verdict"), map={"label": RATERS, "verdict": ["shy", "steady"]})
    rate = overall(report, "winning_rate", "shy")
    assert (rate.value, rate.worst_case, rate.missing, rate.status) == (1, 0, 80, "inconclusive")
    [ranking] = (n for n in report.sections[-1].highlights if n.code == "advantage_ranking")
    assert (ranking.params["first"], ranking.params["result"]) == ("steady", "significantly")


def test_a_judge_that_misses_the_rare_label_fails():
    rows = table(judge=1, raters=0.99, n=400, yes=0.08)
    report = run(rows.with_columns(verdict=pl.col("truth") & (pl.col("id") % 5 == 0)))
    rate = overall(report, "winning_rate")
    assert (rate.value, rate.status) == (1, "inconclusive")
    assert (overall(report, "balanced_lead").status, grading(report)) == ("fail", "no")
    assert grading(run(rows)) == "yes"


def test_a_score_near_the_mean_is_not_enough():
    rng = np.random.default_rng(0)
    truth = rng.normal(10, 0.9, 300)
    columns = {rater: (truth + rng.normal(0, 1, 300)).round(1) for rater in RATERS}
    rows = pl.DataFrame({"truth": truth, "verdict": rng.normal(10, 0.2, 300).round(1), **columns})
    report = run(rows, scale="0-20", epsilon=0.2)
    rate = overall(report, "winning_rate")
    assert (rate.value, rate.status) == (1, "inconclusive")
    assert grading(report) != "yes"


def test_by_slice():
    parts = {"law": table(0.5, 0.95, n=100), "maths": table(0.95, 0.95, n=100)}
    rows = pl.concat(own.with_columns(domain=pl.lit(name)) for name, own in parts.items())
    report = run(rows.drop("id"))
    statuses = [overall(report, "winning_rate", domain=name).status for name in parts]
    assert statuses == ["fail", "pass"]


def test_a_slice_with_one_rater_is_not_waved_through():
    alone = table(0.4, 1, n=30).with_columns(pl.when(False).then(pl.col("bob", "cy")))
    parts = {"law": alone, "maths": table(0.8, 0.7, n=400)}
    rows = pl.concat(own.with_columns(domain=pl.lit(name)) for name, own in parts.items())
    # Every other case of the larger slice has one rater too.
    second = pl.when(pl.col("id") % 2 == 0).then(pl.col("bob", "cy"))
    report = run(rows.with_columns(second).drop("id"))
    assert overall(report, "accuracy", domain="law").note.has("slice_has_one_rater")
    assert (overall(report, "winning_rate").status, grading(report)) == ("pass", "unsettled")


def test_with_too_few_cases_the_fixed_tolerances_apply():
    report = run(table(judge=0.3, raters=0.95, n=29))
    rate = overall(report, "winning_rate")
    assert (rate.value, rate.status) == (None, "info")
    assert rate.note.has("alt_test_too_few_cases")
    assert report.uses[0].because == ["agreement"]
    assert rate.note in report.conclusion


def test_a_crowd_of_noisy_raters_does_not_fail_a_better_judge():
    rows = table(judge=0.8, raters=0.7, n=400).unpivot(RATERS, index=["id", "verdict"])
    rater = pl.format("{}{}", "variable", pl.col("id") // 20)
    report = analyze(rows.select("id", "verdict", rater=rater, label="value"))
    assert overall(report, "kappa").note.has("raters_no_closer")
    assert grading(report) == "unsettled"


def test_a_second_rater_for_the_easy_cases_only():
    is_easy = (pl.col("verdict") == pl.col("truth")) & (pl.col("id") % 2 == 0)
    rows = table(judge=0.6, raters=1).with_columns(pl.when(is_easy).then(pl.col("bob", "cy")))
    report = run(rows)
    rate = overall(report, "winning_rate")
    assert (rate.value, rate.status) == (1, "info")
    assert rate.note.has("alt_test_unrepresentative")
    assert grading(report) == "no"


def test_labels_on_flagged_rows_only():
    report = run(table(0.9, 0.9).with_columns(pl.when("verdict").then(pl.col(RATERS))))
    assert {f.status for f in report.findings if f.probe == "replacement"} == {"info"}
    assert overall(report, "winning_rate").note.has("alt_test_uneven")


def test_a_list_of_labels_and_a_repeated_label():
    rows = table(judge=0.8, raters=0.9, n=40)
    expected = overall(run(rows), "advantage_probability").value
    listed = analyze(rows.select("verdict", label=pl.concat_list(RATERS)))
    long = rows.unpivot(RATERS, index="id", variable_name="rater", value_name="label")
    labels = pl.concat([long.head(40).with_columns(~pl.col("label")), long])
    twice = analyze(rows.select("id", "verdict"), labels=labels)
    for report, code in ((listed, "raters_anonymous"), (twice, "rater_repeats")):
        assert overall(report, "advantage_probability").value == pytest.approx(expected)
        assert has_code(report.sections[0].notes, code)


@pytest.mark.slow
def test_an_audit_is_tested_through_its_trials(tmp_path):
    rows = table(judge=0.95, raters=0.9, n=60)
    cases = [
        {"id": case, "question": f"Is {case} even?", "response": str(said), "reference": "True"}
        for case, said in rows.select("id", "verdict").rows()
    ]
    audit(cases, judge=lambda response: response == "True", probes="repeat", out=tmp_path / "a")
    labels = rows.unpivot(RATERS, index="id", variable_name="rater", value_name="label")
    report = analyze(tmp_path / "a", labels=labels, out=tmp_path / "b", text=False)
    expected = overall(run(rows), "advantage_probability").value
    assert overall(report, "advantage_probability").value == expected
    assert str(Report.load(tmp_path / "b")) == str(report)


@pytest.mark.parametrize("epsilon", [-0.1, 15, float("nan"), "0.1"])
def test_a_bad_margin(epsilon):
    with pytest.raises(InputError, match="--epsilon"):
        run(table(1, 1, n=4), epsilon=epsilon)


@pytest.mark.slow
def test_the_interval_of_the_lead_in_correlation():
    rng, (cases, raters), covered = np.random.default_rng(0), np.divmod(np.arange(180), 3), []
    # The others' mean has a variance of 1.5, a rater's score 2 and the judge's 5.
    truth = 1 / np.sqrt(1.5 * 2) - 1 / np.sqrt(1.5 * 5)
    for _ in range(400):
        quality = rng.normal(size=60)
        labels, verdicts = quality[cases] + rng.normal(size=180), rng.normal(quality, 2)[cases]
        rows = alt_test.leave_one_out(cases, raters, labels, verdicts, cases, numeric=True)
        lead = alt_test.correlation_lead(rows)
        covered.append(lead.interval()[0] < truth < lead.interval()[1])
    _, own, judges = np.corrcoef([rows.consensus, labels, verdicts])[0]
    assert lead.value == pytest.approx(own - judges)
    assert 0.93 < fmean(covered) < 0.99


def test_benjamini_yekutieli():
    for p_values in np.random.default_rng(0).random((8, 12)) ** 6:
        expected = multipletests(p_values, 0.05, "fdr_by")[0]
        assert (alt_test.benjamini_yekutieli(p_values, 0.05) == expected).all()
