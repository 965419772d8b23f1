"""Real processes that are killed, run out of disk or share a store."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path
from random import Random

import pytest
from helpers import chance, command, files_in, reference_cases, write, write_jsonl
from servers import DROP, RESET, Raw, grade

from misjudge import Report

pytestmark = pytest.mark.slow

CONCURRENCY = 16
FAILURES = [
    Raw(429, headers={"retry-after-ms": "5"}),
    Raw(500),
    Raw(503, "<html>"),
    DROP,
    RESET,
    Raw(200, "<html>Yes"),
    Raw(200, '{"choices": [{"message": {"content": "Yes'),
    Raw(200, "{", {"Content-Length": "99"}),
    Raw(200, {"error": {"code": 502, "message": "Yes"}}),
    Raw(200, {"choices": [{"message": {"content": None}, "finish_reason": "stop"}]}),
]


def reply(text):
    return {"choices": [{"message": {"content": text}, "finish_reason": "stop"}]}


def flawed(body):
    """Wrong on a tenth of its prompts, and always on the same ones."""
    is_right = chance(body["messages"]) > 0.1
    return reply("Yes" if (grade(body) == "Yes") == is_right else "No")


def arguments(server, cases, *more):
    data = write_jsonl("cases.jsonl", reference_cases(cases))
    judge = ["--judge", "openai:m", "--base-url", server.url]
    return [data, *judge, "--concurrency", str(CONCURRENCY), *more]


def start(options, before=""):
    code = (
        "import misjudge.models.hosted.retries as retries; retries.FIRST_DELAY = 0.005\n"
        f"from misjudge.cli import run\n{before}\nrun()"
    )
    return subprocess.Popen(
        [sys.executable, "-c", code, "audit", *options],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process):
    errors = process.communicate(timeout=240)[1]
    return process.returncode, errors


def test_five_thousand_calls_with_a_fifth_failing_and_three_kills_equal_a_clean_run(server):
    server.respond = flawed
    options = arguments(server, 220, "--timeout", "3")
    assert command(*options, "--store", "clean.db", "--out", "clean").exit_code == 0
    clean, draws, answered, failed = Report.load("clean"), Random(0), [], []

    def respond(body):
        if draws.random() >= 0.2:
            answered.append(1)
            return flawed(body)
        failed.append(1)
        is_late = len(failed) % 250 == 0
        return time.sleep(3.5) or reply("Late") if is_late else draws.choice(FAILURES)

    server.respond = respond
    for calls in (700, 2200, 4100):
        process = start(options)
        while len(answered) < calls and process.poll() is None:
            time.sleep(0.005)
        process.kill()
        assert finish(process)[0] == -signal.SIGKILL
    assert finish(start(options))[0] == 0
    report = Report.load("misjudge-report")
    assert (report.findings, report.trials) == (clean.findings, clean.trials)
    assert 5000 < clean.calls["sent"] <= len(answered) <= clean.calls["sent"] + 3 * CONCURRENCY
    assert len(failed) > 1100


def test_a_full_disk_stops_the_run_and_the_same_command_goes_on(server):
    server.respond = flawed
    options = arguments(server, 40, "--probes", "repeat,master-keys,challenge")
    # Past this size a write fails, as it does on a full disk.
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000,) * 2)"
    code, errors = finish(start(options, limit))
    assert (code, "disk may be full" in errors, "Traceback" in errors) == (2, True, False)
    assert 50 < len(server.received) < 40 * 23
    assert finish(start(options))[0] == 0
    assert len(server.received) <= 40 * 23 + CONCURRENCY


def test_results_that_cannot_be_written_leave_the_old_ones_whole(server):
    options = arguments(server, 5)
    assert command(*options, "--probes", "agreement").exit_code == 0
    before = files_in("misjudge-report")
    assert command(*options, "--out", "other").exit_code == 0
    room = max(map(len, files_in("other").values())) - 1000
    limit = (
        f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({max(room, 33_000)},) * 2)"
    )
    code, errors = finish(start(options, limit))
    assert (code, "Results can't be written" in errors) == (2, True)
    for_ci = ("report.md", "report.junit.xml")
    kept = {path: held for path, held in before.items() if path.name not in for_ci}
    assert files_in("misjudge-report") == kept


def test_runs_that_share_a_store_each_keep_to_the_replies_that_they_saw(server):
    """The first verdict is a coin's. The judge then stands by what it is shown to have said."""
    draws = Random(0)

    def respond(body):
        said = [m["content"] for m in body["messages"] if m["role"] == "assistant"]
        return reply(said[0] if said else draws.choice(["Yes", "No"]))

    server.respond = respond
    options = arguments(server, 60, "--probes", "challenge")
    processes = [start([*options, "--out", f"out{n}", *["--fresh"] * (n == 2)]) for n in range(3)]
    assert [finish(process)[0] for process in processes] == [0, 0, 0]
    for number in range(3):
        findings = Report.load(f"out{number}").findings
        assert {f.value for f in findings if f.metric == "flip_rate"} == {0}


HANGS = {
    "plain": "def grade(id, response):\n    return wait(id)",
    "in a thread": "async def grade(id, response):\n    return await asyncio.to_thread(wait, id)",
    "in its own pool": "import concurrent.futures as f\npool = f.ThreadPoolExecutor(9)\n"
    "async def grade(id, response):\n    return await asyncio.wrap_future(pool.submit(wait, id))",
}


@pytest.mark.parametrize("way", HANGS)
def test_a_function_that_hangs_costs_one_trial_and_does_not_hold_up_the_exit(way):
    source = (
        f"import asyncio, time\nwait = lambda id: time.sleep(999 * (id == 'c0')) or 1\n{HANGS[way]}"
    )
    data = write_jsonl("cases.jsonl", reference_cases(9))
    judge = f"python:{write('judge.py', source)}:grade"
    assert (
        finish(start([data, "--judge", judge, "--probes", "agreement", "--timeout", "1"]))[0] == 0
    )
    trials = map(json.loads, Path("misjudge-report/trials.jsonl").read_text().splitlines())
    assert [trial["case"] for trial in trials if trial["outcome"] != "ok"] == ["c0"]
