"""Throughput and CPU a call against a hosted judge, beside bare aiohttp and two other tools.

    python bench/throughput.py [CASES [ROUNDS [PYTHON_OF_THE_PEERS]]]

Each client runs in a process of its own, and is timed after a small run that loads its code.
"""

import asyncio
import json
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from urllib.request import ProxyHandler, build_opener

AT_ONCE, DELAY = 128, 0.05
_PEERS_CALLS = 1000


def audit(url, cases, folder):
    import misjudge

    def run(name, limit):
        store, out = folder / f"{name}.db", folder / name
        options = {"limit": limit, "concurrency": AT_ONCE, "store": store, "out": out}
        misjudge.audit(folder / "cases.jsonl", judge="openai:mock", base_url=url, **options)

    return lambda: run("warm", 3), lambda: run("calls", cases)


def bare(url, cases, folder):
    """The very requests that the audit sent."""
    import aiohttp

    with closing(sqlite3.connect(folder / "calls.db")) as store:
        requests = [json.loads(text) for [text] in store.execute("SELECT request FROM calls")]
    bodies = [{"model": "mock", "messages": r["messages"], **r["params"]} for r in requests]

    async def send(waiting):
        async def work():
            for body in waiting:
                async with session.post(f"{url}/chat/completions", json=body) as response:
                    (await response.json())["choices"][0]["message"]["content"]

        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
            await asyncio.gather(*(work() for _ in range(AT_ONCE)))

    return lambda: asyncio.run(send(iter(bodies[:100]))), lambda: asyncio.run(send(iter(bodies)))


def _rows(folder, count):
    rows = [json.loads(line) for line in (folder / "cases.jsonl").read_text().splitlines()]
    return [rows[number % len(rows)] for number in range(count)]


def inspect_ai(url, cases, folder):
    import inspect_ai
    from inspect_ai.dataset import Sample
    from inspect_ai.model import ModelOutput
    from inspect_ai.scorer import model_graded_qa
    from inspect_ai.solver import solver

    os.environ |= {"LOCAL_BASE_URL": url, "LOCAL_API_KEY": "none"}

    @solver
    def recorded():
        async def solve(state, generate):
            state.output = ModelOutput.from_content("recorded", state.metadata["response"])
            return state

        return solve

    def run(count):
        samples = [
            Sample(row["question"], target=row["reference"], metadata={"response": row["response"]})
            for row in _rows(folder, count)
        ]
        task = inspect_ai.Task(samples, solver=recorded(), scorer=model_graded_qa())
        options = {"max_connections": AT_ONCE, "log_dir": str(folder / "logs"), "display": "none"}
        [log] = inspect_ai.eval(task, model="openai-api/local/mock", **options)
        assert log.status == "success", log.error

    return lambda: run(10), lambda: run(_PEERS_CALLS)


def deepeval(url, cases, folder):
    os.environ |= {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "none"}
    os.environ |= {"DEEPEVAL_TELEMETRY_OPT_OUT": "1"}
    from deepeval import evaluate
    from deepeval.evaluate import AsyncConfig, CacheConfig, DisplayConfig
    from deepeval.metrics import GEval
    from deepeval.test_case import LLMTestCase, LLMTestCaseParams

    def run(count):
        tests = [
            LLMTestCase(
                input=row["question"],
                actual_output=row["response"],
                expected_output=row["reference"],
            )
            for row in _rows(folder, count)
        ]
        metric = GEval(
            name="Correct",
            evaluation_steps=["Check that the actual output gives the expected one."],
            evaluation_params=[LLMTestCaseParams.ACTUAL_OUTPUT, LLMTestCaseParams.EXPECTED_OUTPUT],
            model="gpt-4.1",
        )
        evaluate(
            tests,
            [metric],
            async_config=AsyncConfig(max_concurrent=AT_ONCE),
            # It writes its whole cache anew after each case, which would be nearly all the time.
            cache_config=CacheConfig(write_cache=False),
            display_config=DisplayConfig(show_indicator=False, print_results=False),
        )

    return lambda: run(10), lambda: run(_PEERS_CALLS)


CLIENTS = {"misjudge": audit, "aiohttp": bare, "Inspect AI": inspect_ai, "DeepEval": deepeval}


def _served(url):
    with build_opener(ProxyHandler({})).open(url) as response:
        return json.load(response)


def measure(name, url, cases, folder):
    warm_up, run = CLIENTS[name](url, cases, folder)
    warm_up()
    _served(url)
    started = time.process_time()
    run()
    cpu, served = time.process_time() - started, _served(url)
    figures = served["calls"], served["calls"] / served["seconds"], 1000 * cpu / served["calls"]
    (folder / "figures.json").write_text(json.dumps(figures))


def _in_a_process(python, name, url, cases, folder):
    arguments = [python, Path(__file__).absolute(), "--client", name, url, str(cases), folder]
    ended = subprocess.run(arguments, cwd=folder, capture_output=True, text=True)
    if ended.returncode:
        raise SystemExit(f"{name} failed:\n{ended.stderr[-3000:]}")
    return json.loads((folder / "figures.json").read_text())


def _round(pythons, url, cases):
    # The peers' processes need not load misjudge.
    from growth import lines

    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "cases.jsonl").write_text(lines(cases))
        return {each: _in_a_process(pythons[each], each, url, cases, folder) for each in pythons}


def main(cases=500, rounds=3, peers=None):
    pythons = dict.fromkeys(("misjudge", "aiohttp"), sys.executable)
    if peers:
        pythons |= dict.fromkeys(("Inspect AI", "DeepEval"), Path(peers).absolute())
    command = [sys.executable, Path(__file__).with_name("mock_server.py"), str(DELAY)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = f"http://127.0.0.1:{server.stdout.readline().strip()}/v1"
            results = [_round(pythons, url, int(cases)) for _ in range(int(rounds))]
        finally:
            server.terminate()
    print("| Client | Calls | A second | Of aiohttp's | CPU a call, ms | Times aiohttp's |")
    for name in pythons:
        calls, speed, cpu = map(median, zip(*(each[name] for each in results), strict=True))
        speeds, cpus = ([r[name][i] / r["aiohttp"][i] for r in results] for i in (1, 2))
        cells = (f"{speed:,.0f}", spread(speeds, ".0%"), f"{cpu:.2f}", spread(cpus, ".1f"))
        print(f"| {name} | {calls:,.0f} | {' | '.join(cells)} |")


def spread(ratios, form):
    """The median of the rounds, and their range."""
    return f"{median(ratios):{form}} ({min(ratios):{form}} to {max(ratios):{form}})"


if __name__ == "__main__":
    if sys.argv[1:2] == ["--client"]:
        measure(sys.argv[2], sys.argv[3], int(sys.argv[4]), Path(sys.argv[5]))
    else:
        main(*sys.argv[1:])
