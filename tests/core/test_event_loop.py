"""An async judge keeps its client across audits, rewards, threads and forks."""

import asyncio
import contextvars
import multiprocessing
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import aiohttp
import pytest
from helpers import audit, reference_cases

import misjudge
from misjudge.core.event_loop import on_lasting_loop


def outcomes(judge, **options):
    report = audit(reference_cases(2), judge=judge, probes="agreement", **options)
    return [trial["outcome"] for trial in report.trials]


def test_one_client_serves_every_use_in_a_process(server):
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
    with ThreadPoolExecutor(2) as threads:
        assert [*threads.map(lambda name: outcomes(judge, store=name), "ab")] == [["ok"] * 2] * 2
    assert misjudge.Reward(judge)(["Q"], ["7"], reference=["7"]) == [1]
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
    def call():
        assert asyncio.run(asyncio.wait_for(on_lasting_loop(always("")), 10))

    call()
    child = multiprocessing.get_context("fork").Process(target=call)
    child.start()
    child.join()
    assert child.exitcode == 0
