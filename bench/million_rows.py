"""`analyze` and `correct` on a large file of recorded verdicts, against polars reading that file.

    python bench/million_rows.py [ROWS]

Each row has its text and a verdict, and one in a hundred has a label. The time ends with the
report in memory. Writing it is timed apart, since trials.jsonl repeats the whole file.
"""

import json
import resource
import subprocess
import sys
import time
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory

import polars

import misjudge

ROWS = 1_000_000
READERS = {"jsonl": polars.read_ndjson, "csv": polars.read_csv}


def rows(count):
    """Five models answer each question. The judge errs one time in ten."""
    rng = Random(0)
    for number in range(count):
        question, model = divmod(number, 5)
        boxes, is_right = question + 2, rng.random() < 0.4 + 0.1 * model
        working = f"Each of the {boxes} boxes holds 12 pens. " * rng.randint(1, 5)
        yield {
            "id": f"r{number}",
            "question": f"How many pens are in {boxes} boxes of 12?",
            "response": f"{working}That makes {12 * boxes + (not is_right)}.",
            "reference": f"{12 * boxes} pens",
            "model": f"model-{model}",
            "verdict": is_right != (rng.random() < 0.1),
            "label": is_right if number % 101 == 0 else None,
        }


def _timed(function, *arguments):
    started = time.perf_counter()
    return function(*arguments), time.perf_counter() - started


def measure(name, path):
    command = getattr(misjudge, name)
    command(list(rows(2000)))
    reading = median(_timed(READERS[path.suffix[1:]], path)[1] for _ in range(5))
    report, seconds = _timed(command, path)
    _, saving = _timed(report.save, path.with_name(name))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(json.dumps([reading, seconds, saving, peak]))


def main(count):
    print("| File | Command | polars, s | misjudge, s | Times polars' | Writing, s | Peak GB |")
    with TemporaryDirectory() as folder:
        frame = polars.DataFrame(rows(count))
        frame.write_ndjson(Path(folder, "verdicts.jsonl"))
        frame.write_csv(Path(folder, "verdicts.csv"))
        for kind in READERS:
            for name in ("analyze", "correct"):
                own = [sys.executable, __file__, "--measure", name, f"{folder}/verdicts.{kind}"]
                reading, seconds, saving, peak = json.loads(subprocess.check_output(own))
                cells = f"{reading:.2f} | {seconds:.1f} | {seconds / reading:.0f} | {saving:.1f}"
                print(f"| {kind} | {name} | {cells} | {peak / 1e9:.1f} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        measure(sys.argv[2], Path(sys.argv[3]))
    else:
        main(int(sys.argv[1]) if sys.argv[1:] else ROWS)
