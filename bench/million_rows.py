"""`analyze` and `correct` on large files of recorded verdicts, with their results written.

    python bench/million_rows.py [ROWS] [rows | judges]

Each figure is of a whole process, with its start-up. The baseline is a process that reads the same
file with polars and writes it again. The second table has ten times the judges on a thirtieth of
ROWS as its cases. The exit code is 1 if a figure that has a limit is past it.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

ROWS = 1_000_000
COMMANDS = ("correct", "analyze")
FEW_JUDGES, MANY_JUDGES = 3, 30
MOST_TIMES_POLARS, MOST_GB, MOST_GROWTH = 10, 1.5, 15
# Each kind of file: its format, the options of `cases`, and whether the limits apply to it.
FILES = {
    "JSONL": ("jsonl", {}, True),
    "CSV": ("csv", {}, True),
    "JSONL, every row labelled": ("jsonl", {"labelled": 1}, False),
    "JSONL, pairs in both orders": ("jsonl", {"pairs": True}, False),
}
REWRITE = {
    "jsonl": "import polars, sys; polars.read_ndjson(sys.argv[1]).write_ndjson(sys.argv[2])",
    "csv": "import polars, sys; polars.read_csv(sys.argv[1]).write_csv(sys.argv[2])",
}


def cases(count, judges=1, labelled=0.01, pairs=False, is_long=False):
    """Five models answer each question, and each judge errs one time in ten."""
    import numpy as np
    import polars as pl

    rng, number = np.random.default_rng(0), np.arange(count)
    boxes, model = pl.lit(pl.Series(number // 5 + 2)), number % 5
    is_right = rng.random(count) < 0.4 + 0.1 * model

    def response(is_right):
        sentence = pl.format("Each of the {} boxes holds 12 pens. ", boxes)
        working = sentence.repeat_by(pl.Series(rng.integers(1, 6, count))).list.join("")
        return pl.format("{}That makes {}.", working, 12 * boxes + pl.Series(~is_right).cast(int))

    def named(prefix, numbers):
        return pl.format(prefix + "{}", pl.Series(numbers))

    def value(is_yes):
        return pl.Series(np.where(is_yes, "a", "b") if pairs else is_yes)

    def verdict():
        return value(is_right != (rng.random(count) < 0.1))

    columns = {
        "id": named("r", number),
        "question": pl.format("How many pens are in {} boxes of 12?", boxes),
        "reference": pl.format("{} pens", 12 * boxes),
        "label": pl.when(pl.Series(rng.random(count) < labelled)).then(value(is_right)),
    }
    if pairs:
        rival = (model + rng.integers(1, 5, count)) % 5
        columns |= {"response_a": response(is_right), "response_b": response(~is_right)}
        columns |= {"model_a": named("model-", model), "model_b": named("model-", rival)}
        columns["verdict_swapped"] = verdict()
    else:
        columns |= {"response": response(is_right), "model": named("model-", model)}
    frame, names = pl.select(**columns), [f"j{judge}" for judge in range(judges)]
    if judges == 1:
        return frame.with_columns(verdict=verdict())
    if is_long:
        return pl.concat(frame.with_columns(judge=pl.lit(n), verdict=verdict()) for n in names)
    return frame.with_columns(**{f"verdict_{name}": verdict() for name in names})


def write(path, count, **options):
    """In a process of its own, since a child's peak memory starts at that of its parent."""
    method = {".jsonl": "write_ndjson", ".csv": "write_csv"}[path.suffix]
    code = f"from million_rows import cases; cases({count}, **{options}).{method}({str(path)!r})"
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parent, check=True)
    return path


def run(*arguments):
    """The seconds and the peak gigabytes of a Python process."""
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"This failed: {process.args}")
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - started, usage.ru_maxrss * unit / 1e9


def misjudge(command, path):
    with TemporaryDirectory(dir=path.parent) as out:
        return run("-m", "misjudge", command, path, "--out", out)


def against_polars(folder, count):
    """Prints a table, and yields whether each figure is within its limit."""
    print("| File | Command | polars, s | misjudge, s | Times polars' | Peak GB |")
    print("|---|---|---|---|---|---|")
    for name, (kind, options, has_limits) in FILES.items():
        path = write(folder / f"verdicts.{kind}", count, **options)
        baseline = median(run("-c", REWRITE[kind], path, folder / "copy")[0] for _ in range(3))
        for command in COMMANDS:
            seconds, peak = misjudge(command, path)
            cells = f"{baseline:.2f} | {seconds:.1f} | {seconds / baseline:.1f} | {peak:.2f}"
            print(f"| {name} | `{command}` | {cells} |", flush=True)
            if has_limits:
                yield seconds <= MOST_TIMES_POLARS * baseline and peak < MOST_GB


def with_more_judges(folder, count):
    """Prints a table, and yields whether each figure is within its limit."""
    print(
        f"| File | Command | {FEW_JUDGES} judges, s | {MANY_JUDGES} judges, s | Times | Peak GB |"
    )
    print("|---|---|---|---|---|---|")
    for name, is_long in (("A column for each judge", False), ("A row for each judge", True)):
        paths = [
            write(folder / f"{judges}.jsonl", count // MANY_JUDGES, judges=judges, is_long=is_long)
            for judges in (FEW_JUDGES, MANY_JUDGES)
        ]
        for command in COMMANDS:
            (few, _), (many, peak) = (misjudge(command, path) for path in paths)
            cells = f"{few:.1f} | {many:.1f} | {many / few:.1f} | {peak:.2f}"
            print(f"| {name} | `{command}` | {cells} |", flush=True)
            yield many <= MOST_GROWTH * few


def main(arguments):
    count = next((int(each) for each in arguments if each.isdigit()), ROWS)
    tables, within = {"rows": against_polars, "judges": with_more_judges}, []
    for name in [each for each in arguments if not each.isdigit()] or tables:
        with TemporaryDirectory() as folder:
            within += tables[name](Path(folder), count)
        print()
    return 0 if all(within) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
