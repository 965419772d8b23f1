"""Kills a batched audit three times, and compares it with a live one.

    python bench/batch.py [CASES]

The provider is the tests' server on loopback. The exit code is 1 if the two audits differ, or if a
request was submitted twice.
"""

import json
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.append(str(Path(__file__).parent.parent / "tests"))

from batch_server import BatchServer
from helpers import chance, reference_cases
from servers import DROP, Raw, anthropic_reply, grade, openai_reply

import misjudge

_CHILD = """
import json, sys, misjudge, misjudge.models.hosted.retries as retries
retries.FIRST_DELAY = 0.002
misjudge.audit(**json.loads(sys.argv[1]), batch=True)
"""


@dataclass
class Comparison:
    live: misjudge.Report
    batched: misjudge.Report
    # How often the server got each body.
    live_bodies: Counter
    batched_bodies: Counter
    batch_sizes: list
    exit_codes: list
    # How many replies the store held after each kill.
    stored: list

    @property
    def is_equal(self):
        live, batched = self.live, self.batched
        return live.findings == batched.findings and list(live.trials) == list(batched.trials)


def _kill_when_created(server, kill):
    """The server has the batch, and the client never learns its id."""
    server.after = lambda step, answer: kill() if step == "create" else None


def _kill_while_storing(server, kill):
    """Half of a batch's results have arrived."""

    def halve(step, answer):
        if step == "results":
            server.before = lambda step: kill()
            return Raw(200, answer[: len(answer) // 2], {"Content-Length": len(answer)})
        return None

    server.after = halve


def _kill_while_waiting(server, kill):
    """A batch of follow-ups is in progress."""
    server.before = lambda step: kill() if step == "poll" and len(server.batches) > 1 else None


def _run_until_killed(server, arm, options):
    def kill():
        child.kill()
        child.wait()
        return DROP

    before, after = server.before, server.after
    arm(server, kill)
    with subprocess.Popen([sys.executable, "-c", _CHILD, json.dumps(options)]) as child:
        child.wait()
    server.before, server.after = before, after
    return child.returncode


def compare(provider, cases, folder, probes=None):
    reply = openai_reply if provider == "openai" else anthropic_reply
    replies = {True: reply("Yes"), False: reply("No")}
    data = folder / "cases.jsonl"
    data.write_text("".join(json.dumps(row) + "\n" for row in reference_cases(cases)))

    def count(bodies):
        return Counter(json.dumps(body, sort_keys=True) for body in bodies)

    with BatchServer(provider) as server:
        # It errs on a tenth of all requests, so a reply under the wrong request would show.
        server.respond = lambda body: replies[(grade(body) == "Yes") != (chance(body) < 0.1)]
        options = {"data": str(data), "judge": f"{provider}:m", "base_url": server.base_url}
        options |= {"limit": cases, "probes": probes, "progress": False}
        live = misjudge.audit(**options, store=folder / "live.db")
        live_bodies = count(server.bodies)
        server.received.clear()
        options["store"] = str(folder / "batched.db")
        kills = (_kill_when_created, _kill_while_storing, _kill_while_waiting)
        codes, stored = [], []
        for arm in kills:
            codes.append(_run_until_killed(server, arm, options))
            with closing(sqlite3.connect(options["store"])) as store:
                stored += store.execute("SELECT count(*) FROM calls").fetchone()
        batched = misjudge.audit(**options, batch=True)
        sent = count([*server.bodies, *server.batched])
        return Comparison(live, batched, live_bodies, sent, server.sizes, codes, stored)


def main(cases=150):
    print("| Provider | Stored at each kill | Live calls | Submitted | Twice | Batches | Equal |")
    print("|---|---|---|---|---|---|---|")
    is_sound = True
    for provider in ("openai", "anthropic"):
        with TemporaryDirectory() as folder:
            result = compare(provider, cases, Path(folder))
        # Repeated samples have the same body, so a body may be sent as often as it is live.
        twice = (result.batched_bodies - result.live_bodies).total()
        stored = "; ".join(f"{count:,}" for count in result.stored)
        counts = (result.live_bodies.total(), result.batched_bodies.total(), twice)
        sizes = " + ".join(f"{size:,}" for size in result.batch_sizes)
        equal = "yes" if result.is_equal else "no"
        cells = (provider, stored, *(f"{count:,}" for count in counts), sizes, equal)
        print(f"| {' | '.join(cells)} |", flush=True)
        is_sound &= result.is_equal and not twice and result.exit_codes == [-9] * 3
    return 0 if is_sound else 1


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
