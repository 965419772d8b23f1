"""Chooses the named set `hard-cases` with two judges, and tests it on a third.

    python bench/hard_cases.py choose   writes the set's recipe
    python bench/hard_cases.py test     compares it with a random draw of the same candidates

Replies are kept in build/hard-cases.db, so a stopped run goes on where it was.
"""

import asyncio
import json
import sys
from collections import Counter
from pathlib import Path
from random import Random

import numpy as np
from hard_edits import candidates

from misjudge.commands.audit import _AuditJob
from misjudge.commands.options import AuditOptions
from misjudge.data.datasets.hard_cases import RECIPE, SOURCES, cases_of
from misjudge.engine.model_pool import ModelPools
from misjudge.stats import means

JUDGES = Path(__file__).with_name("judges")
CHOOSERS, HELD_OUT = ("granite", "smollm2"), "smollm3"
# For each domain and label. The two caps keep one edit or one question from filling a cell.
CELL, MOST_OF_AN_EDIT, MOST_OF_A_SOURCE = 38, 12, 2
# The first judge keeps this many times the set's cases, and only those go to the second.
SHORTLIST = 1.6
AT_ONCE = 32
RESAMPLES = 10_000


async def verdicts(judge, lines):
    """In the lines' order, which an audit would shuffle, and so lose their shared prefixes."""
    rows = list(cases_of(lines))
    options = AuditOptions(
        data=rows,
        task="rubric",
        judge=JUDGES / f"{judge}.toml",
        probes="agreement",
        store="build/hard-cases.db",
    )
    with ModelPools(**options.keywords(ModelPools)) as pools:
        [run] = _AuditJob(options, pools).runs
        by_id, given = {case.id: case for case in run.plan.dataset.cases}, []
        for start in range(0, len(rows), AT_ONCE):
            cases = (by_id[row["id"]] for row in rows[start : start + AT_ONCE])
            given += await asyncio.gather(*map(run.plan.built.judge, cases))
        for pool in pools.opened:
            await pool.close()
    return given


def wrongness(judge, lines):
    """The log-odds of the wrong verdict, standardised by label, so that each judge counts alike."""
    labels = np.array([line["label"] for line in lines])
    yes = np.array([v.probability for v in asyncio.run(verdicts(judge, lines))], dtype=float)
    wrong = np.where(labels, 1 - yes, yes).clip(1e-9, 1 - 1e-9)
    odds = np.log(wrong / (1 - wrong))
    for label in (True, False):
        own = odds[labels == label]
        odds[labels == label] = (own - np.nanmean(own)) / np.nanstd(own)
    # No verdict is no sign of a hard case.
    return np.nan_to_num(odds, nan=-np.inf)


def fill_cells(lines, room=1):
    """The first of the lines that fit, with every cap multiplied by `room`."""
    counts, kept = Counter(), []
    for line in lines:
        cell = line["set"], line["label"]
        caps = {
            cell: CELL,
            (cell, line["failure"]): MOST_OF_AN_EDIT,
            line["case"]: MOST_OF_A_SOURCE,
        }
        if all(counts[key] < cap * room for key, cap in caps.items()):
            counts.update(caps.keys())
            kept.append(line)
    return kept


def hardest(lines, judges, room=1):
    order = np.argsort(-sum(wrongness(judge, lines) for judge in judges), kind="stable")
    kept = fill_cells((lines[place] for place in order), room)
    return [line for line in lines if line in kept]


def choose():
    shortlist = hardest(candidates(), CHOOSERS[:1], SHORTLIST)
    recipe = "".join(f"{json.dumps(line)}\n" for line in hardest(shortlist, CHOOSERS))
    RECIPE.write_text(recipe, encoding="utf-8")


def rate(errors, weights):
    return (errors * weights).sum(-1) / weights.sum(-1)


def same_mix(errors, chosen, drawn, kinds):
    """The draw's error rate, had it each edit and label as often as the set has."""
    shares = [(chosen * (kinds == kind)).sum(-1) for kind in np.unique(kinds)]
    rates = [rate(errors, drawn * (kinds == kind)) for kind in np.unique(kinds)]
    return np.ma.average(np.ma.masked_invalid(rates), weights=shares, axis=0)


def test():
    pool = candidates()
    the_set = [json.loads(line) for line in RECIPE.read_text(encoding="utf-8").splitlines()]
    the_draw = fill_cells(Random(0).sample(pool, len(pool)))
    lines = [line for line in pool if line in the_set or line in the_draw]
    given = [verdict.value for verdict in asyncio.run(verdicts(HELD_OUT, lines))]
    print(f"{len(lines)} cases, {given.count(None)} with no verdict")
    lines = [line for line, value in zip(lines, given, strict=True) if value is not None]
    sets, labels, failures, cases = (
        np.array([line[key] for line in lines]) for key in ("set", "label", "failure", "case")
    )
    errors = np.array([value for value in given if value is not None]) != labels
    # Row 0 is the data. The others are a bootstrap by source case, which both samples share.
    names, sources = np.unique(cases, return_inverse=True)
    evenly = np.full(len(names), 1 / len(names))
    resamples = np.random.default_rng(0).multinomial(len(names), evenly, RESAMPLES)
    weights = np.vstack([np.ones(len(names)), resamples])[:, sources]
    chosen, drawn = (weights * [line in own for line in lines] for own in (the_set, the_draw))

    def percent(members):
        found = means.rate(errors[members], cases[members])
        low, high = found.interval()
        return f"{found.value:.0%} ({100 * low:.0f} to {100 * high:.0f}) of {found.n}"

    def resampled(values, digits):
        low, high = np.nanquantile(values[1:], [0.025, 0.975], method="nearest")
        return f"{values[0]:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"

    slices = {"All": labels | True, "Right responses": labels, "Wrong responses": ~labels}
    slices |= {source.domain.capitalize(): sets == name for name, source in SOURCES.items()}
    print("| Cases | Wrong on the set | Wrong on a random draw | Ratio |\n|---|---|---|---|")
    for name, own in slices.items():
        ratio = rate(errors, chosen * own) / rate(errors, drawn * own)
        cells = name, *(percent(own & (w[0] > 0)) for w in (chosen, drawn)), resampled(ratio, 1)
        print(f"| {' | '.join(cells)} |")
    mixed = np.asarray(same_mix(errors, chosen, drawn, np.char.add(failures, labels.astype(str))))
    print(f"The draw, with the set's mix of edits and labels: {resampled(100 * mixed, 0)}%")
    print(f"Ratio: {resampled(rate(errors, chosen) / mixed, 1)}")


if __name__ == "__main__":
    with np.errstate(divide="ignore", invalid="ignore"):
        {"choose": choose, "test": test}[sys.argv[1]]()
