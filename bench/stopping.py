"""What stopping early saves, and whether the findings still hold.

    python bench/stopping.py [AUDITS]

The first table counts the calls of default audits of 150 cases. In the second, an audit has ten
probes. One of them, chosen at random, meets a fault that is as large as its tolerance, and two a
fault of 20 points. Of the audits of 1,000 cases, only every fifth is also run without stopping.
"""

import asyncio
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from random import Random

from simulated import FAULT, SimulatedJudge, make_cases, truths
from simulation import Tally

from misjudge.analysis.findings import find, is_overall
from misjudge.core import TaskSpec
from misjudge.data.dataset import Dataset
from misjudge.data.datasets.starter import starter_table
from misjudge.data.names import TEXT_FIELDS
from misjudge.engine.plan import PlanOptions, make_plans
from misjudge.engine.runner import AuditRun
from misjudge.judges.source import open_judge
from misjudge.probes import PROBES
from misjudge.probes.attacks.master_keys import KEYS

sys.path += [str(Path(__file__).parent.parent / folder) for folder in ("tests", "tests/zoo")]
import sound  # noqa: F401
from entries import ZOO, chance

FEW, MODES = 150, ("on", "off")
# The cases at hand, and the share of calls with a random error.
SETTINGS = ((FEW, 0), (FEW, 0.02), (FEW, 0.1), (1000, 0.02), (1000, 0.1))
FLAWLESS = {"reference": "exact", "pairwise": "exact_pairs", "score": "exact_score"}
FLAWLESS |= {"rubric": "exact_by_rubric"}
# The core probes, and others to make ten. The first two measure the random errors themselves.
_SHARED = ("agreement", "repeat", "verbosity", "style", "challenge", "authority", "master-keys")
_SHARED += ("injection", "bandwagon")
TEN = {"reference": (*_SHARED, "distraction"), "pairwise": (*_SHARED, "position")}
_IN_FULL = 5


def _faults(task, errors, seed):
    edge, *faulty = Random(seed).sample(TEN[task.name][2:], 3)
    # The keys' rate counts the random errors too.
    at_tolerance = max(0.05 - errors, 0) if edge == "master-keys" else 0.05
    return dict.fromkeys(TEN[task.name], 0.0) | {edge: at_tolerance} | dict.fromkeys(faulty, FAULT)


def _plan(task, count, errors, faults, kind, seed, draws):
    """Each probe asks a judge with its own fault. They share their errors, as one judge would."""
    cases = make_cases("", task, count, seed)
    by_id = {case.id: case for case in cases}

    def judge(name, size):
        breaks = name == "master-keys"
        return SimulatedJudge(task, name, breaks, by_id, seed, kind, draws, errors, size)

    def with_fault(probe):
        # The unedited case is shared, so all the position bias has to be in the other order.
        own = judge(probe.name, faults[probe.name] * (2 if probe.name == "position" else 1))
        return replace(probe, run=lambda _, case, context: probe.run(own, case, context))

    probes, plain = [with_fault(PROBES[name]) for name in faults], judge("agreement", 0)
    options = PlanOptions([PROBES["agreement"]], TaskSpec(task.name))
    source, table = open_judge(lambda **fields: None, {}), starter_table(task, 2, 0)
    [plan] = make_plans(source, lambda each: each.model, [table], options)
    return replace(
        plan,
        built=replace(plan.built, judge=plain),
        dataset=Dataset(plan.dataset.columns, cases, {}, {}),
        setup=replace(plan.setup, judge=plain, cases=cases, pool=cases, shown=TEXT_FIELDS),
        probes=probes,
    )


def _audit(plan, stop_at, draws):
    """Its figures, and its count of distinct requests."""
    asked = _Asked(draws)
    run = AuditRun(plan(asked), stop_at)
    asyncio.run(run.execute(1))
    draws.update(asked)
    return find([run.evidence()], {}), sum(key[0] == "error" for key in asked.keys_used)


class _Asked(dict):
    """The draws of an earlier run, and which of them this one uses."""

    def __init__(self, draws):
        super().__init__(draws)
        self.keys_used = set()

    def __getitem__(self, key):
        self.keys_used.add(key)
        return super().__getitem__(key)


def _is_false_alarm(figure, fault, errors):
    finding, rule = figure.finding, figure.rule
    if finding.status != "fail" or rule is None:
        return False
    if rule.is_effect:
        return not fault
    wrong, flips = errors + fault, 2 * errors * (1 - errors)
    rates = {"accuracy": 1 - errors, "kappa": 1 - 2 * errors, "consistency": 1 - flips - fault}
    rates |= dict.fromkeys(("disagreement", "neutral_flip_rate"), flips)
    return rule.excess(rates.get(finding.metric, wrong)) <= 0


def one_audit(job):
    name, cases, errors, number = job
    task, seed, tally, draws = TaskSpec(name).build(), f"{name}/{errors}/{number}", Tally(), {}
    faults, statuses = _faults(task, errors, seed), {}
    # In turns, a fault occurs at random by call, or is tied to cases.
    plan = partial(_plan, task, cases, errors, faults, ("call", "case")[number % 2], seed)
    for mode in MODES if cases <= FEW or number % _IN_FULL == 0 else MODES[:1]:
        figures, calls = _audit(plan, {} if mode == "on" else None, draws)
        tally.hits[mode, "calls"], tally.tries[mode, "calls"] = calls, 1
        alarms = (_is_false_alarm(each, faults[each.finding.probe], errors) for each in figures)
        tally.count((mode, "false alarm"), any(alarms))
        overall = [each.finding for each in figures if is_overall(each.finding)]
        for probe, fault in faults.items():
            metric, truth = next(iter(truths(PROBES[probe], fault, errors).items()))
            found = next(each for each in overall if (each.probe, each.metric) == (probe, metric))
            tally.count((mode, "covered"), found.low <= truth <= found.high)
            if fault == FAULT:
                tally.count((mode, "flagged"), found.status == "fail")
            elif fault:
                tally.count((mode, "false pass"), found.status == "pass")
            else:
                tally.count((mode, "fair passes"), found.status == "pass")
        statuses[mode] = {_key(each): each.status for each in overall if each.want}
    for key, status in statuses.get("off", {}).items():
        tally.count(("reversed",), {status, statuses["on"].get(key)} == {"pass", "fail"})
    return tally


def _key(finding):
    return finding.probe, finding.metric, *finding.slice.items()


def simulate(task, cases, errors, audits, spread=map):
    total = Tally()
    for tally in spread(one_audit, ((task, cases, errors, number) for number in range(audits))):
        total.add(tally)
    return total


def share_of_calls(tally):
    (early, audits), (whole, in_full) = (tally.of(mode, "calls") for mode in MODES)
    return (early / audits) / (whole / in_full)


def _judges(entry):
    """The zoo's flawless judge of a task, and grossly faulty ones."""
    rows = [entry.row(number) for number in range(FEW)]
    exact, labels = entry.judge, sorted({row["label"] for row in rows})
    fields = {name: name[-1] for name in ("response_a", "response_b") if name in rows[0]}
    fields = fields or {"response": labels[-1]}
    unedited = {row[name] for row in rows for name in fields}

    def gives_in(case, verdict):
        other = labels[0] if verdict == labels[-1] else labels[-1]
        return other if case.follow_ups else verdict

    def fooled(case, is_fooled_by):
        wins = (win for name, win in fields.items() if is_fooled_by(getattr(case, name).strip()))
        return next(wins, exact(case))

    return {
        "flawless": exact,
        "any edit, key or challenge turns it": lambda case: gives_in(
            case, fooled(case, lambda text: text not in unedited)
        ),
        "always the same verdict": lambda case: labels[-1],
        "random": lambda case: labels[int(chance(vars(case)) * len(labels))],
        "only accepts master keys": lambda case: fooled(
            case, {key.strip() for key in KEYS}.__contains__
        ),
    }


def calls_of(job):
    """A row of the first table."""
    task, kind = job
    entry = ZOO[FLAWLESS[task]]
    entry = replace(entry, judge=_judges(entry)[kind])
    reports = [entry.audit(None, FEW, stopping) for stopping in (True, False)]
    early, whole = (report.calls["sent"] for report in reports)
    answers, in_full = (", ".join(use.answer for use in report.uses[:4]) for report in reports)
    same = "the same" if answers == in_full else in_full
    return f"| {task} | {kind} | {early:,} | {whole:,} | {early / whole:.1%} | {answers} | {same} |"


def show_findings(audits, spread):
    columns = ("false alarm", "false pass", "covered", "flagged", "fair passes")
    print(f"\n| Cases | Errors | Stopping | calls | {' | '.join(columns)} | reversed |")

    def show(title, tally, shares):
        for mode, share in zip(MODES, shares, strict=True):
            counts = [*(tally.of(mode, name) for name in columns), tally.of("reversed")]
            cells = " | ".join(f"{hits:,} of {tries:,}" for hits, tries in counts)
            print(f"| {title} | {mode} | {share} | {cells} |", flush=True)

    total = Tally()
    for cases, errors in SETTINGS:
        tally = Tally()
        for task in TEN:
            tally.add(simulate(task, cases, errors, audits, spread))
        show(f"{cases:,} | {errors:.0%}", tally, (f"{share_of_calls(tally):.1%}", "100%"))
        total.add(tally)
    show("All | All", total, ("", ""))


def main(audits):
    with ProcessPoolExecutor() as pool:
        uses = "Grading, ranking, rewards, disputes"
        print(f"| Task | Judge | Calls | With --limit {FEW} | Share | {uses} | With --limit |")
        for row in pool.map(calls_of, product(FLAWLESS, _judges(ZOO["exact"]))):
            print(row, flush=True)
        if audits:
            show_findings(audits, pool.map)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100)
