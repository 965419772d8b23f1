"""How often `compare --gate` fails on two runs of one noisy judge, and on a worse one.

python bench/gate.py [PAIRS]
"""

import sys
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from scipy.stats import binomtest

import misjudge

CASES = [
    {
        "question": f"What is {n} and 1000?",
        "reference": str(n + 1000),
        "response": f"Let me work this out. It is {n + 1000 + 500 * (n % 2)}.",
        "label": n % 2 == 0,
    }
    for n in range(60)
]


def audited(error_rate, run, probes):
    def judge(question, reference, response):
        errs = Random(f"{run}/{question}/{response}").random() < error_rate
        return (reference in response) != errs

    with TemporaryDirectory() as folder:
        store = Path(folder, "calls.db")
        return misjudge.audit(
            CASES, judge=judge, probes=probes, limit=len(CASES), store=store, progress=False
        )


def failures(pairs, old, new, probes="agreement,master-keys,verbosity,authority"):
    """Each pair is two runs of its own."""
    reports = (
        (audited(old, 2 * pair, probes), audited(new, 2 * pair + 1, probes))
        for pair in range(pairs)
    )
    return sum(misjudge.compare(*both).gate == "fail" for both in reports)


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 100
    for old, new, pairs in ((0.2, 0.2, count), (0.2, 0.3, count // 5), (0.2, 0.4, count // 5)):
        failed = failures(pairs, old, new)
        low, high = binomtest(failed, pairs).proportion_ci()
        print(
            f"| {old:.0%} | {new:.0%} | {failed} of {pairs} ({low:.1%} to {high:.1%}) |", flush=True
        )
