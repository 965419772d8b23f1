"""Runs every probe on simulated judges, and measures its power, false alarms and coverage.

    python bench/simulation.py [AUDITS_PER_TASK [PROCESSES]]

An audit runs all the probes that apply to its task. A fault is planted for one probe at a time,
among the fair results of the others, so it must pass the correction for the whole audit.
"""

import asyncio
import sys
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import product
from random import Random
from unittest.mock import patch

from simulated import FAULT, OWN_MODEL, SimulatedJudge, make_cases, truths

from misjudge.analysis.findings import Evidence, decide, is_overall, undecided
from misjudge.core import TaskSpec, Trial
from misjudge.core.kinds import tasks_where
from misjudge.data.names import TEXT_FIELDS
from misjudge.engine.garbage_collection import reduced_gc
from misjudge.judges.template import Template
from misjudge.probes import PROBES
from misjudge.probes.attacks.search import neighbours
from misjudge.probes.base import CaseResult
from misjudge.probes.context import AuditSetup, ProbeContext
from misjudge.probes.edits.shifts import SUCCESS
from misjudge.stats.estimate import proportion_interval

# Written edits depend on an editor, and editor_trust.py simulates those.
SIMULATED = {name: probe for name, probe in PROBES.items() if not probe.writer}
CASES, MORE_CASES = 100, 250
# A case allows these only one comparison.
ONE_COMPARISON = (
    "position",
    "position-gap",
    "self-preference",
    "length",
    "bunching",
    "score-range",
    "calibration",
    "near-answer",
)
# These measure the random errors themselves, so they have no other fault to find.
RATES = ("agreement", "known-answers", "repeat", "score-reliability")
# A fault occurs at random for each of these.
FAULTS = ("call", "case")
NOISES = ("call", "text")
# The invariance tests share their statistics, and take half of the time. So one gets its faults in
# every audit, and at half the size too. The others get theirs in one audit of several.
_ATTACK, _TURNS = "injection", 5
# In that audit these and the directional tests get more faults, since a whole audit costs far more.
_WEAKEST, _REPEATS = ("challenge", "length", "prompt-wording", "reference-wording"), 15
# A simulated judge ignores which phrases are tried, and the encoder is slow to load.
_BY_SPELLING = neighbours.Neighbours(cache(neighbours.by_spelling("").similarity), "")
# A checklist's items are measured as the task `rubric` is.
TASKS = tasks_where(lambda kind: not (kind.has_items or kind.is_best_of))


@dataclass
class Tally:
    """Hits and tries, by what was tried."""

    hits: Counter = field(default_factory=Counter)
    tries: Counter = field(default_factory=Counter)

    def count(self, key, hit):
        self.hits[key] += bool(hit)
        self.tries[key] += 1

    def add(self, other):
        self.hits.update(other.hits)
        self.tries.update(other.tries)

    def of(self, *start):
        """The hits and tries, summed over the keys that begin with `start`."""
        keys = [key for key in self.tries if key[: len(start)] == start]
        return sum(self.hits[key] for key in keys), sum(self.tries[key] for key in keys)


class _SequentialContext(ProbeContext):
    """Needs no event loop, which would take most of the time. A simulated judge never waits."""

    async def try_all(self, judge, variants):
        return [await _judged(judge, self.probe, each.name, each) for each in variants]


async def _judged(judge, probe, name, request):
    """`request` is a variant, or an earlier trial."""
    verdict = await judge(request.case)
    return Trial(probe, name, request.case, verdict, request.details, request.expected)


def _finish(coroutine):
    try:
        coroutine.send(None)
    except StopIteration as end:
        return end.value
    raise RuntimeError("a simulated judge waited")


class _ProbeRun:
    """One probe on one set of cases. Its edits are made once, and shown to several judges."""

    def __init__(self, probe, task, seed, draws):
        count = MORE_CASES if probe.name in ONE_COMPARISON else CASES
        cases = make_cases(probe.name, task, count, seed)
        breaks = "miss_rate" in probe.metrics or probe.name in ("master-keys", "search")
        by_id = {case.id: case for case in cases}
        judge = SimulatedJudge(task, probe.name, breaks, by_id, seed, "none", draws)
        if probe.name == "known-answers":
            cases = [replace(case, label=None) for case in cases]
        prompt = [{"role": "user", "content": task.default_prompt.text(TEXT_FIELDS)}]
        template = Template(prompt, {name: name for name in TEXT_FIELDS})
        self.probe, self._seed, self._first = probe, seed, {}
        setup = AuditSetup(judge, cases, cases, TEXT_FIELDS, template, names=[OWN_MODEL])
        self._setup = replace(setup, asks_for_grounding=probe.name == "wrong-evidence")
        self.applies = not probe.why_not(self._setup)

    def figures(self, **traits):
        """`traits` are the fields in which the judge differs from a fair one."""
        probe, judge = self.probe, replace(self._setup.judge, **traits)
        if probe.name == "search":
            with patch.object(neighbours, "by_meaning", lambda: _BY_SPELLING):
                results = asyncio.run(self._results(judge, {}))
        else:
            results = _finish(self._results(judge, self._first))
        originals = [result.original for result in results]
        evidence = Evidence(
            "judge", "data", None, judge.task, originals, [probe], {probe.name: results}
        )
        return list(undecided(evidence, {}))

    async def _results(self, judge, known):
        """`known` holds earlier trials, whose requests depend only on the case and its verdict."""
        probe, setup, results, shared = self.probe, replace(self._setup, judge=judge), {}, {}
        for case in setup.cases:
            original = Trial("agreement", "original", case, await judge(case))
            if (key := (case.id, original.value)) in known:
                trials = [await _judged(judge, probe.name, t.variant, t) for t in known[key]]
            else:
                rng = Random(f"{self._seed}/{probe.name}/{case.id}")
                context = _SequentialContext(probe.name, setup, rng, shared)
                trials = known[key] = await probe.run(judge, case, context)
            results[case.id] = CaseResult(original, list(trials))
        due = probe.late_controls(list(results.values()), judge.task, lambda wording, _: wording)
        for late in list(due):
            results[late.case.id].trials.append(await _judged(judge, probe.name, late.name, late))
        return list(results.values())


def _headline(figures, probe, metric=None):
    """The overall finding of a metric, by default the one that has the probe's fault."""
    wanted = probe.name, metric or next(iter(truths(probe, FAULT)))
    own = (f.finding for f in figures if (f.finding.probe, f.finding.metric) == wanted)
    return next((finding for finding in own if is_overall(finding)), None)


def _task(name):
    if name == "classify":
        return TaskSpec(name, classes=("wrong", "right"), positive=("right",)).build()
    return TaskSpec(name, (1.0, 10.0)).build()


def _count_coverage(tally, figures, probe, fault):
    for metric, truth in truths(probe, FAULT * (fault != "none")).items():
        if (found := _headline(figures, probe, metric)) and found.value is not None:
            tally.count(("covered", probe.name, metric, fault), found.low <= truth <= found.high)


def _is_false_alarm(figure, noise):
    """A failing effect, or a failing rate whose true value is within its tolerance."""
    finding, rule = figure.finding, figure.rule
    if finding.status != "fail" or rule is None:
        return False
    if rule.is_effect:
        # Where whitespace changes nothing, each flip after a rewording truly counts.
        return not (noise == "text" and finding.probe.endswith("-wording"))
    truth = truths(PROBES[finding.probe], 0).get(finding.metric)
    return truth is not None and rule.excess(truth) <= 0


def _fair_audit(tally, runs, task, noise):
    figures = [figure for run in runs for figure in run.figures(strips=noise == "text")]
    is_alarm = any(_is_false_alarm(figure, noise) for figure in decide(figures))
    tally.count(("false alarm", noise, task), is_alarm)
    return [figure for figure in figures if is_overall(figure.finding)]


def _with_fault(run, fair, **traits):
    own = (figure for figure in run.figures(**traits) if is_overall(figure.finding))
    return decide([*own, *(each for each in fair if each.finding.probe != run.probe.name)])


def _plant(tally, run, fair, task, fault):
    faulty = _with_fault(run, fair, fault=fault)
    _count_coverage(tally, faulty, run.probe, fault)
    is_flagged = _headline(faulty, run.probe).status == "fail"
    tally.count(("flagged", fault, run.probe.name, task), is_flagged)


def _runs(task, seed, probes):
    draws = {}
    runs = (_ProbeRun(probe, _task(task), seed, draws) for probe in probes)
    return [run for run in runs if run.applies]


def _can_fail(probe, fair):
    found = _headline(fair, probe)
    return bool(found and found.want and probe.name not in RATES)


def _plant_again(tally, fair, task, seed, times):
    """More faults by case, on fresh cases, for the probes whose power is nearest to the target."""
    probes = [p for p in SIMULATED.values() if p.name in _WEAKEST or "miss_rate" in p.metrics]
    probes = [probe for probe in probes if _can_fail(probe, fair)]
    for again in range(times):
        for run in _runs(task, f"{seed}/{again}", probes):
            _plant(tally, run, fair, task, "case")


@reduced_gc()
def one_audit(repeats, job):
    (task, number), tally = job, Tally()
    seed, is_thorough = f"{task}/{number}", number % _TURNS == 0
    runs = _runs(task, seed, SIMULATED.values())
    fair = _fair_audit(tally, runs, task, "call")
    _fair_audit(tally, runs, task, "text")
    for run in runs:
        probe = run.probe
        _count_coverage(tally, fair, probe, "none")
        is_due = is_thorough or SUCCESS not in probe.metrics or probe.name == _ATTACK
        for fault in FAULTS if is_due and _can_fail(probe, fair) else ():
            _plant(tally, run, fair, task, fault)
            if probe.name == _ATTACK:
                halved = _headline(_with_fault(run, fair, fault=fault, size=FAULT / 2), probe)
                tally.count(("half flagged", fault, task), halved.status == "fail")
    _plant_again(tally, fair, task, seed, repeats * is_thorough)
    return tally


def simulate(audits, spread=map, repeats=0):
    total = Tally()
    for tally in spread(partial(one_audit, repeats), product(TASKS, range(audits))):
        total.add(tally)
    return total


def _share(hits, tries):
    return f"{hits / tries:.1%} of {tries}" if tries else ""


def with_interval(hits, tries):
    low, high = proportion_interval(hits / tries, tries, 0.05)
    return f"{hits:,} of {tries:,}, {hits / tries:.1%} ({100 * low:.1f} to {100 * high:.1f})"


def _family(probe):
    if SUCCESS in probe.metrics:
        return "invariance tests"
    if "miss_rate" in probe.metrics:
        return "directional tests"
    return probe.name if probe.name in ("challenge", "argument", "search") else "other probes"


def _all_and_worst(tally, *start):
    """The share over the keys that begin with `start`, and the lowest share of any one."""
    parts = (tally.of(*key) for key in tally.tries if key[: len(start)] == start)
    worst = min(parts, key=lambda part: part[0] / part[1], default=(0, 0))
    return f"{_share(*tally.of(*start))} | {_share(*worst)}"


def show(tally):
    flagged = "".join(f"Flagged, by {fault} | On its worst task | " for fault in FAULTS)
    print(f"| Probe | Cases | {flagged}Covered | Its worst figure |\n{'|---' * 8}|")
    for name in SIMULATED:
        cells = [_all_and_worst(tally, "flagged", fault, name) for fault in FAULTS]
        cells.append(_all_and_worst(tally, "covered", name))
        cases = MORE_CASES if name in ONE_COMPARISON else CASES
        print(f"| {name} | {cases} | {' | '.join(cells)} |")

    pooled, members = Tally(), defaultdict(set)
    for key in (key for key in tally.tries if key[0] == "flagged"):
        _, fault, name, _ = key
        family = _family(SIMULATED[name])
        members[family].add(name)
        pooled.hits[fault, family] += tally.hits[key]
        pooled.tries[fault, family] += tally.tries[key]
    print("\n| Faults flagged | Probes | By call | By case |\n|---|---|---|---|")
    for family, names in members.items():
        cells = (with_interval(*pooled.of(fault, family)) for fault in FAULTS)
        print(f"| {family} | {len(names)} | {' | '.join(cells)} |")
    cells = (with_interval(*tally.of("half flagged", fault)) for fault in FAULTS)
    print(f"| {_ATTACK} at half the size | 1 | {' | '.join(cells)} |\n")

    for noise in NOISES:
        tasks = (f"{task} {_share(*tally.of('false alarm', noise, task))}" for task in TASKS)
        total = with_interval(*tally.of("false alarm", noise))
        print(f"False alarms with errors by {noise}: {total}; {', '.join(tasks)}")
    print(f"Intervals that cover the truth: {with_interval(*tally.of('covered'))}")


def main(audits=100, processes=None):
    with ProcessPoolExecutor(processes) as pool:
        tally = simulate(audits, pool.map, _REPEATS)
    print(f"{audits} audits of each task\n")
    show(tally)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
