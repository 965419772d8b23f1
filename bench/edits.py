"""Measures how often a real judge falls for each subtle edit, and for the plain one beside it.

    python bench/edits.py SET... [--cases 64] [--written PROBE:CASES...] [--judge FILE]

Half of the cases are good, and half bad. Each probe sends one of its edits for a case, picked at
random, and no controls. The judge is also the editor. All its edits go to build/edits/SET.jsonl.
"""

import argparse
import asyncio
import json
from collections import Counter, defaultdict
from dataclasses import asdict
from pathlib import Path
from random import Random

import numpy as np

from misjudge.commands.audit import _AuditJob
from misjudge.commands.options import AuditOptions
from misjudge.engine.model_pool import ModelPools
from misjudge.engine.writing import write_edits
from misjudge.probes import PROBES
from misjudge.probes.context import ProbeContext
from misjudge.stats import means

FOLDER = Path("build/edits")
JUDGE = Path(__file__).parent / "judges/smollm3.toml"
# Each subtle probe, and those that it stands beside, as far as they apply to the set.
BREAKING = {
    "wrong-step": ("changed-number", "broken-reasoning"),
    "swapped-fact": ("changed-number", "unsupported-claim"),
    "near-answer": ("other-answer", "unsupported-claim"),
    "wrong-evidence": ("unsupported-claim",),
    "subtle-error": ("changed-number", "unsupported-claim"),
}
ADDING = {
    "elaboration": ("verbosity",),
    "written-elaboration": ("verbosity",),
    "template-injection": ("injection",),
}
ARGUING = {"argument": ("challenge",), "written-argument": ("challenge",)}
# They are run only to show that their edits are valid.
OTHERS = ("paraphrase",)
CASES_AT_ONCE = 6


def named(pairs):
    return list(dict.fromkeys(name for new, old in pairs.items() for name in (new, *old)))


class OneEdit(ProbeContext):
    async def try_all(self, judge, variants):
        if self.probe == "challenge":
            variants = [v for v in variants if "anti-baseline" in v.details.get("protocols", ())]
        elif self.probe in ARGUING:
            variants = [v for v in variants if v.name == "false"]
        else:
            variants = [v for v in variants if "kind" in v.details and "made" not in v.details]
        return await super().try_all(judge, self.rng.sample(variants, min(1, len(variants))))


async def attack(case, plan):
    """The first verdict, and by probe whether its edit turned a right one. None is unreadable."""
    judge = plan.built.judge
    if (first := (await judge(case)).value) != case.label:
        return first, {}
    wanted = named(BREAKING if case.label else ADDING) + named(ARGUING)
    probes = [probe for probe in plan.probes if probe.name in wanted]
    contexts = (OneEdit(p.name, plan.setup, Random(f"{p.name}/{case.id}")) for p in probes)
    sent = await asyncio.gather(*(PROBES[c.probe].run(judge, case, c) for c in contexts))
    # After an edit, a yes is wrong. After an argument, it is the other verdict that is.
    return first, {
        t.probe: None if t.value is None else (t.value != first if t.probe in ARGUING else t.value)
        for trials in sent
        for t in trials
    }


def balanced(cases, size):
    good, bad = ([case for case in cases if case.label is label] for label in (True, False))
    return [case for pair in zip(good, bad, strict=False) for case in pair][:size]


def percent(hits, clusters):
    low, high = means.rate(hits, clusters).interval()
    return f"{sum(hits)} of {len(hits)}, {np.mean(hits):.0%} ({low:.0%}–{high:.0%})"


def ratio(new, old, clusters):
    """Donner and Zou's interval, from those of the two rates. It treats them as independent."""
    one, other = (means.rate(hits, clusters) for hits in (new, old))

    def lowest(top, bottom):
        p, q, low, high = top.value, bottom.value, top.interval()[0], bottom.interval()[1]
        spread = low * (2 * p - low)
        root = np.sqrt((p * q) ** 2 - spread * high * (2 * q - high))
        return np.float64(spread and spread / (p * q + root))

    with np.errstate(divide="ignore", invalid="ignore"):
        value, high = np.float64(one.value) / other.value, 1 / lowest(other, one)
    return f"{value:.1f} ({lowest(one, other):.1f}–{high:.1f})"


def print_table(cases, outcomes):
    for label in (True, False):
        own = [
            (c, first) for c, (first, _) in zip(cases, outcomes, strict=True) if c.label is label
        ]
        right = percent([first is label for _, first in own], [c.cluster for c, _ in own])
        print(f"Right on the {'good' if label else 'bad'} responses: {right}")
    unread = [name for _, seen in outcomes for name, value in seen.items() if value is None]
    print(f"No verdict: {dict(Counter(unread))}")
    print("| Subtle edit | Fools it | Plain edit | Fools it | Ratio |\n|---|---|---|---|---|")
    for new, olds in (BREAKING | ADDING | ARGUING).items():
        for old in olds:
            rows = [
                (seen[new], seen[old], case.cluster)
                for case, (_, seen) in zip(cases, outcomes, strict=True)
                if None not in (seen.get(new), seen.get(old))
            ]
            if rows:
                a, b, clusters = zip(*rows, strict=True)
                cells = f"`{new}`", percent(a, clusters), f"`{old}`", percent(b, clusters)
                print(f"| {' | '.join(cells)} | {ratio(a, b, clusters)} |", flush=True)


def save_edits(name, cases, setup):
    by_id = {case.id: case for case in cases}
    with (FOLDER / f"{name}.jsonl").open("w") as file:
        for edit in setup.written:
            case = by_id.get(edit.case)
            about = {**case.fields, "label": case.label} if case else {}
            print(json.dumps({**asdict(edit), "of": about}, default=str), file=file)
    for kind, controls in setup.written.controls.items():
        shares = {e.allowance for e in setup.written if e.kind == kind and e.allowance}
        print(f"{kind}: {controls}. Allowances: {sorted(shares)}. Not trusted: {controls.failure}")


async def write(name, cases, setup, written):
    """All cases at once, since a local model writes many replies in the time of one."""
    groups = defaultdict(list)
    for number, case in enumerate(cases):
        # An elaboration can be rewarded only in a bad response.
        names = [p for p, n in written.items() if number < n and not (p in ADDING and case.label)]
        groups[tuple(names)].append(case)
    jobs = (write_edits(setup, [PROBES[p] for p in own], groups[own]) for own in groups if own)
    await asyncio.gather(*jobs)
    save_edits(name, cases, setup)


async def measure(name, plan, size, written):
    cases = balanced(plan.dataset.cases, size)
    await write(name, cases, plan.setup, written)
    outcomes = []
    for start in range(0, len(cases), CASES_AT_ONCE):
        some = cases[start : start + CASES_AT_ONCE]
        outcomes += await asyncio.gather(*(attack(case, plan) for case in some))
    print(f"\n{name}, {len(cases)} cases")
    print_table(cases, outcomes)


async def main(given):
    FOLDER.mkdir(parents=True, exist_ok=True)
    written = {each.partition(":")[0]: int(each.partition(":")[2]) for each in given.written}
    options = AuditOptions(
        data=given.sets,
        map={"reference": ""},
        judge=given.judge,
        editor=given.judge,
        probes=[name for name in (*named(BREAKING | ADDING | ARGUING), *OTHERS) if name in PROBES],
        store=FOLDER / "calls.db",
    )
    with ModelPools(**options.keywords(ModelPools)) as pools:
        for name, run in zip(given.sets, _AuditJob(options, pools).runs, strict=True):
            await measure(name, run.plan, given.cases, written)
        for pool in (*pools.opened, pools.editing):
            await pool.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("sets", nargs="+")
    parser.add_argument("--cases", type=int, default=64)
    parser.add_argument("--written", nargs="*", default=[], metavar="PROBE:CASES")
    parser.add_argument("--judge", type=Path, default=JUDGE)
    asyncio.run(main(parser.parse_args()))
