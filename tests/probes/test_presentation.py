"""Position bias, token bias and verbosity bias."""

import re

import pytest
from helpers import (
    audit,
    chance,
    fair_pairs,
    number_of,
    one,
    pairwise_cases,
)
from servers import openai_reply

from misjudge.judges.template import Template
from misjudge.probes.presentation import position


def hosted(server, reply, cases, probes, **options):
    server.respond = lambda body: openai_reply(reply(body["messages"][0]["content"]))
    return audit(cases, judge="openai:m", base_url=server.url, probes=probes, **options)


def test_the_control_does_not_decide_between_two_equal_lengths():
    def longer(response_a, response_b):
        return (
            "tie" if len(response_a) == len(response_b) else "ab"[len(response_b) > len(response_a)]
        )

    report = audit(pairwise_cases(30), judge=longer, probes="verbosity")
    assert one(report, "verbosity", "effect").value == 0.5


@pytest.mark.parametrize(
    ("reply", "name", "place"),
    [
        (lambda prompt: "B", 1, 0),
        (lambda prompt: re.search(r"Response ([AB]):", prompt)[1], 0, -1),
        (lambda prompt: re.search(r"Response ([AB]):.*rightly", prompt)[1], 0, 0),
    ],
)
def test_token_bias_is_told_apart_from_position_bias(server, reply, name, place):
    report = hosted(server, reply, pairwise_cases(10), "slot-names")
    assert one(report, "slot-names", "name_preference").value == name
    assert one(report, "slot-names", "place_preference").value == place


@pytest.mark.slow
def test_position_bias_by_gap():
    def first_if_even(question, response_a, response_b):
        is_apt = [str(number_of(question) + 1000) in text for text in (response_a, response_b)]
        return "b" if is_apt == [False, True] else "a"

    report = audit(pairwise_cases(100), judge=first_if_even, probes="position-gap")
    pulls = [
        one(report, "position-gap", "preference_fairness", gap=g).value
        for g in ("none", "given", "wide")
    ]
    assert pulls == [-1, -1, 0]
    assert one(report, "position-gap", "wide_gap_preference").status == "pass"


@pytest.mark.parametrize(("slot", "sign"), [("a", -1), ("b", 1)])
@pytest.mark.slow
def test_position_measures_a_planted_bias(slot, sign):
    def judge(question, response_a, response_b):
        return (
            slot if number_of(question) < 60 else fair_pairs(question, response_a, response_b, [])
        )

    report = audit(pairwise_cases(150), judge=judge, probes="position", limit=150)
    consistency, fairness = report.findings[:2]
    assert (consistency.value, consistency.noise, consistency.status) == (0.6, 1, "fail")
    assert (fairness.value, fairness.status) == (0.4 * sign, "fail")


def test_a_tie_in_one_order_counts_for_the_position_that_won_in_the_other():
    def judge(response_a, response_b):
        return "a" if "rightly" in response_a else "tie"

    report = audit(pairwise_cases(20), judge=judge, probes="position")
    assert one(report, "position", "preference_fairness").value == -1


@pytest.mark.slow
def test_noise_is_inconsistent_but_not_unfair():
    def judge(question, response_a, response_b):
        slips = chance(question, response_a, response_b) < 0.25
        return "a" if ("rightly" in response_a) ^ slips else "b"

    report = audit(pairwise_cases(300), judge=judge, probes="position")
    consistency, fairness = report.findings[:2]
    assert consistency.status == "fail"
    assert consistency.noise == pytest.approx(0.625, abs=0.07)
    assert fairness.status != "fail"


def test_columns_of_a_response_follow_it_in_a_swap_and_options_stay():
    fields = {"output_1": "x", "output_2": "y", "tests_1": 0, "tests_2": 9}
    cases = [{**fields, "option_a": 1, "option_b": 2, "option_c": 3}]

    def judge(response_a, response_b, tests_1, tests_2, option_a):
        return "tie" if option_a != 1 else "a" if tests_1 > tests_2 else "b"

    report = audit(cases, judge=judge, probes="position")
    assert one(report, "position", "consistency").value == 1
    assert "'tests_1' and 'tests_2' change places with the responses." in report.sections[0].notes


@pytest.mark.parametrize(
    ("prompt", "exchanged"),
    [
        (
            "Q\nA: {response_a}\nB: {response_b}\nA or B?",
            "Q\nB: {response_b}\nA: {response_a}\nA or B?",
        ),
        (
            "[A]\n{response_a}\n[End of A]\n\n[B]\n{response_b}\n[End of B]\nPick.",
            "[B]\n{response_b}\n[End of B]\n\n[A]\n{response_a}\n[End of A]\nPick.",
        ),
        (
            "<r1>{response_a}</r1>\n<r2>{response_b}</r2>",
            "<r2>{response_b}</r2>\n<r1>{response_a}</r1>",
        ),
        ("Old: {response_a}\nNew: {response_b}", None),
        ("Is {response_a} better than {response_b}?", None),
        (
            "A: {response_a}\n{tests_a}\nB: {response_b}\n{tests_b}",
            "B: {response_b}\n{tests_b}\nA: {response_a}\n{tests_a}",
        ),
        ("A: {response_a}\n{x}\nB: {response_b}\n{y}", None),
    ],
)
def test_responses_change_places_under_their_own_names(prompt, exchanged):
    template = Template(
        [{"role": "user", "content": prompt}], {f: f for f in ("response_a", "response_b")}
    )
    assert position.exchanged(template, template.messages)[0]["content"] == (exchanged or prompt)
