"""What keeps an audit cheap and small, and the quick forms of its benchmarks."""

import gc
import hashlib
import json
import pickle
import time
import tracemalloc
from pathlib import Path

import growth
import million_rows
import pytest
import stopping
import throughput
from helpers import audit, fair, number_of, reference_cases
from hosted import run
from servers import grade, openai_reply

from misjudge import InputError, analyze
from misjudge.data.sources import read_table


def table_in(printed):
    rows = [line.strip("| ").split(" | ") for line in printed.splitlines() if line[0] == "|"]
    return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]


@pytest.mark.slow
def test_probes_share_a_request_that_both_make(server):
    apart = [
        run(server, cases=4, limit=4, probes=name, store=name) for name in ("verbosity", "style")
    ]
    server.received.clear()
    together = run(server, cases=4, limit=4, probes="verbosity,style")
    assert len(server.received) == together.calls["sent"]
    assert len(together.trials) == sum(len(report.trials) for report in apart) - 4
    # More is shared than the four unedited cases.
    assert together.calls["sent"] < sum(report.calls["sent"] for report in apart) - 4


def test_only_the_first_call_of_a_case_misses_a_providers_prompt_cache(server):
    cached, misses = set(), []

    def respond(body):
        question = number_of(body["messages"][0]["content"])
        if question not in cached:
            misses.append(question)
        time.sleep(0.01)
        cached.add(question)
        return openai_reply(grade(body))

    server.respond = respond
    run(server, cases=6, probes="verbosity,master-keys", concurrency=16)
    assert sorted(misses) == list(range(6))
    assert server.most_active > 6


def test_the_trials_of_a_report_behave_as_the_list_that_is_saved():
    report = audit([reference_cases(3), reference_cases(2)], judge=fair, probes="repeat", out="out")
    saved = [json.loads(line) for line in Path("out/trials.jsonl").read_text().splitlines()]
    trials = report.trials
    assert trials == saved == pickle.loads(pickle.dumps(trials)) != saved[::-1]
    assert [trials[index] for index in range(-len(saved), len(saved))] == saved * 2
    assert trials[2:-1:3] == saved[2:-1:3]
    with pytest.raises(IndexError):
        trials[len(saved)]


@pytest.mark.parametrize("count", [1, 1000, 2001])
def test_a_digest_is_that_of_all_the_rows_at_once(count):
    rows = reference_cases(count)
    whole = hashlib.sha256(json.dumps(rows, sort_keys=True).encode()).hexdigest()
    assert read_table(rows).digest == f"sha256:{whole}"


def test_a_recorded_true_is_not_read_as_an_earlier_1():
    rows = [{"verdict": 1}, {"verdict": True}]
    verdicts = [trial["verdict"] for trial in analyze(rows, negative="1").trials]
    assert verdicts == [False, True]


def test_the_collector_is_left_as_it_was():
    before = gc.get_threshold()
    audit(reference_cases(1), judge=fair, probes="agreement")
    with pytest.raises(InputError):
        analyze([])
    assert gc.get_threshold() == before


@pytest.mark.slow
def test_stopping_early_saves_calls_and_reverses_no_status():
    tally = stopping.simulate("pairwise", 150, 0, audits=1)
    assert stopping.share_of_calls(tally) < 0.7
    assert tally.of("on", "flagged") == (2, 2)
    assert tally.of("reversed")[0] == 0 < tally.of("reversed")[1]


@pytest.mark.slow
def test_bare_aiohttp_is_timed_on_the_audits_own_calls(capsys):
    throughput.main(cases=4, rounds=1)
    ours, bare = table_in(capsys.readouterr().out)
    assert int(ours["Calls"]) == int(bare["Calls"]) > 100


@pytest.mark.slow
def test_the_large_audit_of_the_benchmark_has_a_million_trials():
    Path("cases.jsonl").write_text(growth.lines(100))
    report = audit("cases.jsonl", judge=growth.judge, limit=100)
    assert len(report.trials) * growth.CASES / 100 >= 1_000_000


@pytest.mark.slow
def test_a_trial_holds_little_memory():
    def held(cases):
        tracemalloc.start()
        try:
            report = audit("cases.jsonl", judge=growth.judge, limit=cases, store=f"{cases}.db")
            gc.collect()
            return len(report.trials), tracemalloc.get_traced_memory()[0]
        finally:
            tracemalloc.stop()

    Path("cases.jsonl").write_text(growth.lines(50))
    audit("cases.jsonl", judge=growth.judge)
    (few, little), (many, much) = held(10), held(50)
    # With the allocator's slack and the interpreter, a million of these stay within 2 GB.
    assert 0 < (much - little) / (many - few) < 1400


@pytest.mark.slow
def test_the_recorded_rows_of_the_benchmark_get_a_finding():
    rows = million_rows.cases(10_000)
    [accuracy] = [
        finding
        for finding in analyze(rows).findings
        if finding.metric == "accuracy" and not finding.by
    ]
    assert accuracy.n == rows["label"].count() > 0
    assert accuracy.low < 0.9 < accuracy.high
