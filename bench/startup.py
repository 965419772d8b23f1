"""The time of a ten-case audit with a function judge, from the start of its process to the end.

    python bench/startup.py [ROUNDS]

Each audit has a new store and writes its whole report, plots included. It exits 1 if a median is
past the limit.
"""

import resource
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from growth import lines

CASES, MOST_SECONDS = 10, 1.5
# The second has more to report: it is challenged, and errs on a tenth of what it sees.
JUDGES = """
import zlib

def flawless(question, reference, response):
    return reference in response

def noisy(question, reference, response, follow_ups):
    return (reference in response) != (zlib.crc32(f"{response}{follow_ups}".encode()) % 10 == 0)
"""


def _cpu_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(judge):
    with TemporaryDirectory() as folder:
        Path(folder, "cases.jsonl").write_text(lines(CASES))
        Path(folder, "judges.py").write_text(JUDGES)
        command = [sys.executable, "-m", "misjudge", "audit", "cases.jsonl", "--out", "report"]
        command += ["--judge", f"python:judges.py:{judge}", "--store", "calls.db"]
        started, cpu = time.perf_counter(), _cpu_of_children()
        ended = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if ended.returncode:
            raise SystemExit(f"The audit failed:\n{ended.stderr}")
        return time.perf_counter() - started, _cpu_of_children() - cpu


def main(rounds):
    # The first process compiles Python's modules, and reads them from the disk.
    measure("noisy")
    print("| Judge | Seconds | CPU seconds |")
    slowest = 0
    for judge in ("flawless", "noisy"):
        seconds, cpu = zip(*(measure(judge) for _ in range(rounds)), strict=True)
        spread = f"{median(seconds):.2f} ({min(seconds):.2f} to {max(seconds):.2f})"
        print(f"| {judge} | {spread} | {median(cpu):.2f} |", flush=True)
        slowest = max(slowest, median(seconds))
    if slowest > MOST_SECONDS:
        raise SystemExit(f"{slowest:.2f} s is past the limit of {MOST_SECONDS} s.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 7)
