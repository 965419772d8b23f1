"""An async judge runs on its caller's thread, and keeps its client across audits."""

import asyncio
import contextvars
import multiprocessing
import signal
import sqlite3
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import aiohttp
import pytest
from helpers import audit, reference_cases

import misjudge
from misjudge.core.event_loop import run_to_end


def outcomes(judge, **options):
    report = audit(reference_cases(2), judge=judge, probes="agreement", **options)
    return [trial["outcome"] for trial in report.trials]


@pytest.mark.slow
def test_one_client_serves_every_audit_in_a_process(server):
    clients = []

    async def judge(reference, response):
        clients[:] = clients or [aiohttp.ClientSession()]
        body = {"model": "m", "messages": [{"role": "user", "content": response}]}
        async with clients[0].post(f"{server.url}/chat/completions", json=body) as reply:
            return bool(await reply.read())

    async def notebook_cell():
        return outcomes(judge)

    async def close(reference, response):
        await clients[0].close()
        return True

    assert outcomes(judge) == outcomes(judge) == asyncio.run(notebook_cell()) == ["ok"] * 2
    with ThreadPoolExecutor(1) as threads:
        assert [*threads.map(lambda name: outcomes(judge, store=name), "ab")] == [["ok"] * 2] * 2
    assert misjudge.preview(reference_cases(1), judge=judge, call=True).verdicts[0]["verdict"]
    outcomes(close)


def test_a_client_of_another_loop_is_named_as_the_cause():
    async def notebook_cell():
        theirs = asyncio.get_running_loop().create_future()

        async def judge(response):
            try:
                return await theirs
            except RuntimeError as error:
                raise ConnectionError from error

        outcomes(judge)

    with pytest.raises(misjudge.JudgeError, match="Give the judge a new client"):
        asyncio.run(notebook_cell())


def test_the_judge_sees_its_callers_context_variables():
    user, seen = contextvars.ContextVar("user"), []

    async def judge(response):
        seen.append(user.get())
        return True

    for name in "ab":
        user.set(name)
        outcomes(judge)
    assert seen == list("aabb")


async def always(response):
    return True


def test_the_judge_runs_on_its_callers_thread():
    async def judge(response):
        return db.execute("SELECT 1").fetchone() == (1,)

    with closing(sqlite3.connect(":memory:")) as db:
        assert outcomes(judge) == ["ok"] * 2


def test_a_judge_may_call_a_reward_or_an_audit():
    reward = misjudge.Reward(always, store="reward")

    async def judge(response):
        rewards = reward(["Q"], [response], reference=["7"])
        return rewards == [1] and outcomes(always, store="inner") == ["ok"] * 2

    report = audit(reference_cases(1), judge=judge, probes="agreement", timeout=10)
    assert report.trials[0]["verdict"] is True


def test_a_clients_own_task_outlasts_an_audit():
    tasks = []

    async def judge(response):
        tasks[:] = tasks or [asyncio.create_task(asyncio.sleep(60))]
        return True

    outcomes(judge)
    assert tasks[0].cancel()


def test_a_task_that_exits_leaves_the_loop_running():
    async def leave():
        sys.exit(1)

    async def judge(response):
        return "rightly" in response or await asyncio.create_task(leave())

    assert sorted(outcomes(judge)) == ["error", "ok"]
    assert outcomes(always, timeout=5) == ["ok"] * 2


def test_ctrl_c_cancels_the_calls(ctrl_c):
    cancelled = threading.Event()

    async def judge(response):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        try:
            await asyncio.sleep(30)
        finally:
            cancelled.set()

    with pytest.raises(KeyboardInterrupt):
        outcomes(judge, concurrency=1)
    assert cancelled.wait(10)


@pytest.mark.skipif(sys.platform != "linux", reason="fork is unsafe or absent elsewhere")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_has_a_loop_of_its_own():
    loops = []

    async def note_loop():
        loops.append(asyncio.get_running_loop())

    def call():
        run_to_end(note_loop())
        assert loops[0] is not loops[1]

    run_to_end(note_loop())
    child = multiprocessing.get_context("fork").Process(target=call)
    child.start()
    child.join()
    assert child.exitcode == 0
