"""An outage's empty replies are asked again, and a judge's own are not."""

import re

import pytest
from helpers import audit, reference_cases
from servers import openai_reply

from misjudge import JudgeError


class Judge:
    """Silent on the calls whose numbers are in `outage`, and always on the questions in `mute`."""

    version = "1"

    def __init__(self, outage=(), mute=()):
        self.outage, self.mute, self.asked = outage, mute, []

    def __call__(self, question, response):
        self.asked.append(number := int(re.search(r"\d+", question)[0]))
        is_silent = len(self.asked) in self.outage or number in self.mute
        return "" if is_silent else "rightly" in response


def run(judge, cases=40, probes="agreement", **options):
    return audit(reference_cases(cases), judge=judge, probes=probes, concurrency=1, **options)


def missing(report):
    return sum(trial["verdict"] is None for trial in report.trials)


def has_note(report):
    return "maybe_outage" in [note.code for note in report.sections[0].notes]


@pytest.mark.parametrize("cases", [2, 25])
def test_a_server_that_is_back_is_asked_again(cases, server):
    server.respond = lambda body: openai_reply("")
    for _ in range(2):
        with pytest.raises(JudgeError):
            run("openai:m", cases, base_url=server.url)
    server.respond = lambda body: openai_reply("Yes")
    first, second = (run("openai:m", cases, base_url=server.url) for _ in range(2))
    assert (first.calls["sent"], missing(first), second.calls["sent"]) == (cases, 0, 0)


def test_a_long_outage_ends_the_run_and_only_its_calls_are_repeated():
    judge = Judge(outage=range(41, 61))
    with pytest.raises(JudgeError, match="20 cases in a row"):
        run(judge, 70)
    report = run(judge, 70)
    assert (report.calls, missing(report)) == ({"sent": 30, "reused": 40}, 0)


def test_an_outage_that_passes_gets_a_note_and_is_asked_again():
    judge = Judge(outage=range(21, 31))
    found = [(r.calls["sent"], missing(r), has_note(r)) for r in (run(judge) for _ in range(3))]
    assert found == [(40, 10, True), (10, 0, False), (0, 0, False)]


@pytest.mark.parametrize("outage", [[1], range(12, 21), [40]])
def test_a_few_empty_replies_are_never_sampled_again(outage):
    judge = Judge(outage)
    first, second = run(judge), run(judge)
    assert (missing(first), missing(second), second.calls["sent"]) == (len(outage), len(outage), 0)


def test_many_empty_replies_for_a_few_questions_are_no_outage():
    judge = Judge(outage=range(7, 22))
    assert [run(judge, 12, "repeat").calls["sent"] for _ in range(2)] == [36, 0]


@pytest.mark.slow
def test_a_probe_that_gets_only_empty_replies_is_asked_only_once_more():
    def judge(response):
        return "rightly" in response if response in real else ""

    real, judge.version = {case["response"] for case in reference_cases(12)}, "1"
    run(judge, 12)
    sent = [run(judge, 12, "master-keys", limit=12).calls["sent"] for _ in range(3)]
    assert sent == [132, 132, 0]


@pytest.mark.slow
def test_a_streak_that_is_the_judges_own_is_asked_only_once_more():
    run(order := Judge(), store="other")
    judge = Judge(mute=order.asked[20:32])
    assert [run(judge).calls["sent"] for _ in range(3)] == [40, 12, 0]
