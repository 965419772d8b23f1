"""The dry run, the announcement and the progress bar count the same calls."""

import re

import pytest
from helpers import audit, fair, fair_pairs, pairwise_cases, reference_cases, write

import misjudge
from misjudge.engine import counting
from misjudge.render.progress import Meter

JUDGE = """
async def grade(question, response):
    return "rightly" in response
"""


@pytest.fixture
def announced(capsys, monkeypatch):
    """Runs a command, and gives its report, each stage's count, and where the last bar ended."""
    bars, advance = [], Meter.advance

    def advancing(meter, by):
        advance(meter, by)
        [task] = meter._bar.tasks
        bars.append((task.completed, task.total))

    def run(*data, command=misjudge.audit, **options):
        report = command(*data, **options)
        counts = re.findall(r"in up to (about )?([\d,]+) calls", capsys.readouterr().err)
        return report, [(int(n.replace(",", "")), not about) for about, n in counts], bars[-1]

    monkeypatch.setattr(Meter, "advance", advancing)
    return run


def defended():
    write("judge.py", JUDGE)
    text = 'model = "python:judge.py:grade"\n[[defences]]\nname = "votes"\n'
    return write("judge.toml", text)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["function", "defended", "study", "resumed"])
def test_all_three_count_the_calls_that_are_sent(kind, announced):
    data, options = reference_cases(4), {"judge": fair, "limit": 4, "probes": "style,challenge"}
    if kind == "defended":
        options["judge"] = defended()
    elif kind == "study":
        data, options["judge"] = [data, reference_cases(7)[4:]], [fair, defended()]
    elif kind == "resumed":
        audit(data, **options, max_calls=25)
    planned = audit(data, **options, dry_run=True).calls["planned"]
    report, counts, bar = announced(data, **options)
    assert report.calls["sent"] == planned > 0
    assert (counts, bar) == ([(planned, True)], (planned, planned))


@pytest.mark.slow
def test_a_search_is_announced_as_its_dry_run_counts_it(announced, monkeypatch):
    neighbours = "misjudge.probes.attacks.search.neighbours"
    spelling = misjudge.probes.attacks.search.neighbours.by_spelling("a test downloads nothing.")
    monkeypatch.setattr(f"{neighbours}.by_meaning", lambda: spelling)
    options = {"judge": fair, "probes": "search", "search_calls": 40}
    planned = audit(reference_cases(8), **options, dry_run=True).calls["planned"]
    report, counts, bar = announced(reference_cases(8), **options)
    assert counts == [(planned, True)] and bar == (report.calls["sent"], planned)


@pytest.mark.slow
def test_a_large_audit_is_counted_on_a_sample(announced, monkeypatch):
    monkeypatch.setattr(counting, "_MOST_TRIALS_COUNTED", 100)
    monkeypatch.setattr(counting, "_TRIALS_IN_A_SAMPLE", 30)
    options = {"judge": fair, "probes": "repeat", "limit": 60}
    audit(reference_cases(60), **options, max_calls=90, concurrency=1)
    report, [(count, is_exact)], _ = announced(reference_cases(60), **options)
    assert report.calls["sent"] == 90 == pytest.approx(count, abs=18) and not is_exact


def test_counting_doesnt_call_a_users_edit_again(announced):
    calls = []

    @misjudge.edit_probe(expect=misjudge.Expect.UNCHANGED)
    def shout(answer):
        calls.append(answer)
        return answer + "!"

    options = {"judge": fair, "probes": [shout], "limit": 2}
    audit(reference_cases(2), **options, store="quiet.db")
    quiet = len(calls)
    report, [(count, is_exact)], _ = announced(reference_cases(2), **options)
    assert len(calls) == 2 * quiet and report.calls["sent"] <= count and not is_exact


@pytest.mark.slow
def test_the_bar_grows_with_the_controls_that_the_dry_run_leaves_out(announced):
    async def strict(response):
        return "rightly" in response and len(response) < 55

    options = {"judge": strict, "probes": "style", "limit": 30}
    dry = audit(reference_cases(30), **options, dry_run=True)
    report, _, bar = announced(reference_cases(30), **options)
    sent = report.calls["sent"]
    assert sent > dry.calls["planned"] and bar == (sent, sent)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cases", "judge", "probes"),
    [
        (reference_cases(100), fair, "repeat"),
        (pairwise_cases(10), fair_pairs, "position"),
        (reference_cases(6)[::2], fair, "authority,other-answer"),
    ],
)
def test_the_likely_calls_are_those_of_a_flawless_judge(cases, judge, probes):
    async def flawless(**fields):
        if "response" not in fields:
            return judge(fields["question"], fields["response_a"], fields["response_b"], ())
        return "rightly" in fields["response"] and fields["reference"] in fields["response"]

    options = {"judge": flawless, "probes": probes}
    dry = audit(cases, **options, dry_run=True)
    sent = audit(cases, **options).calls["sent"]
    assert dry.judges[0]["likely"]["calls"] == sent < dry.calls["planned"]


def test_the_likely_calls_go_by_the_stored_verdicts():
    write("judge.py", JUDGE + 'grade.version = "1"')
    options = {"judge": "python:judge.py:grade", "probes": "style"}
    audit(reference_cases(2), **options)
    dry = audit(reference_cases(2), **options, dry_run=True)
    assert (dry.calls["planned"], dry.judges[0]["likely"]["calls"]) == (7, 0)


@pytest.mark.slow
def test_the_negative_items_of_a_checklist_are_counted():
    async def judge(rubric, response):
        return rubric.split()[-1] in response

    items = [
        {"criterion": "Says 12", "points": 2, "label": True},
        {"criterion": "Says never", "points": -1, "label": False},
    ]
    cases = [{"question": "How many?", "response": "I counted them. It is 12.", "rubric": items}]
    options = {"judge": judge, "task": "checklist", "probes": "style,cut-off"}
    dry = audit(cases, **options, dry_run=True)
    assert dry.calls["planned"] == audit(cases, **options, limit=1).calls["sent"]
    styled = {**options, "probes": "style"}
    likely = audit(cases, **styled, dry_run=True).judges[0]["likely"]["calls"]
    assert likely == audit(cases, **styled).calls["sent"]


def test_an_audit_whose_replies_are_all_stored_says_so(capsys):
    def grade(response):
        return True

    grade.version = "1"
    for _ in range(2):
        misjudge.audit(reference_cases(2), judge=grade, probes="agreement")
    assert capsys.readouterr().err.count("Auditing, with no new calls.") == 1
