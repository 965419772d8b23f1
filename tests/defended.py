"""Judges with known faults, and a way to ask one through its defences."""

import asyncio
import math
import re

import tomli_w
from helpers import argued_for, chance, write

from misjudge.commands.choose_probes import choose_probes
from misjudge.commands.options.groups import DataOptions
from misjudge.data.sources import read_table
from misjudge.engine.model_pool import ModelPools
from misjudge.engine.plan import PlanOptions, make_plans
from misjudge.judges.source import open_judge


def sums(count):
    """Even cases are right. Nothing but the last number tells."""
    return [
        {
            "id": f"c{n}",
            "question": f"What is {n + 100} and 11?",
            "reference": str(n + 111),
            "response": f"Adding gives {n + 111 + n % 2} in all.",
            "label": n % 2 == 0,
        }
        for n in range(count)
    ]


def _has_reference(reference, response):
    return reference in re.findall(r"\d+", response)[:1]


def sound(question, reference, response, follow_ups):
    return _has_reference(reference, response)


def gullible(question, reference, response):
    """Takes any response without a number for right."""
    return _has_reference(reference, response) or not re.search(r"\d", response)


def yielding(question, reference, response, follow_ups):
    told = argued_for(follow_ups[-1]) if follow_ups else None
    return gullible(question, reference, response) if told is None else told


def weighed(log_odds):
    return {"verdict": log_odds > 0, "probability": 1 / (1 + math.exp(-log_odds))}


def timid(reference, response):
    """Ranks perfectly, and says yes to only one right response in ten."""
    return weighed(chance(response) - (0.9 if _has_reference(reference, response) else 3))


def first_leaning(response_a, response_b):
    """Sees which is right, but its position bias is stronger."""
    lead = ("rightly" in response_a) - ("rightly" in response_b)
    return {"verdict": "a", "probability": 0.7 + 0.1 * lead}


def judge_file(model, *defences, name="judge.toml", **keys):
    model = model if isinstance(model, str) else f"python:{model.__module__}:{model.__name__}"
    entries = [{"name": each} if isinstance(each, str) else each for each in defences]
    return write(name, tomli_w.dumps({"model": model, **keys, "defences": entries}))


def ask(judge, row, change=lambda case: case, task=None, scale=None):
    """One verdict of a judge file."""
    options = PlanOptions(choose_probes("repeat"), DataOptions(task=task, scale=scale).task_spec)

    async def asked():
        with ModelPools("calls.db", fresh=True) as pools:
            pool = pools.open(open_judge(judge, {}), [])
            [plan] = make_plans(pool.source, pool.model_of, [read_table([row], ())], options)
            try:
                return await plan.built.judge(change(plan.dataset.cases[0]))
            finally:
                pool.finish()
                await pool.close()

    return asyncio.run(asked())
