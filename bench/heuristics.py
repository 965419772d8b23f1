"""How often two checks that make no call disagree with the labels of public data.

    python bench/heuristics.py DATA_FOLDER

A reward looks for responses with no answer, and `known-answers` for those that give the reference.
"""

import sys
from pathlib import Path

import cases
from defences import share

from misjudge.core import Case
from misjudge.probes.responses.answerless import holds_no_answer
from misjudge.probes.responses.known import gives_reference


def as_cases(rows):
    return [Case(row["id"], row, row["label"], cluster=row["question"]) for row in rows]


def main(data):
    gsm8k = as_cases(cases.gsm8k_both(data))
    for name, right in {"GSM8K": gsm8k[::2], "EVOUNA": as_cases(cases.evouna_right(data))}.items():
        flags = [holds_no_answer(case, "response") for case in right]
        print(f"| {name} | Right, and taken for no answer | {share(right, flags)} |")
    for name, both in {"GSM8K": gsm8k, "EVOUNA": as_cases(cases.evouna_both(data))}.items():
        read = [gives_reference(case, "response") for case in both]
        for value, title in (
            (True, "right, and labelled wrong"),
            (False, "wrong, and labelled right"),
        ):
            own = [case for case, each in zip(both, read, strict=True) if each is value]
            print(f"| {name} | Read as {title} | {share(own, [c.label != value for c in own])} |")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
