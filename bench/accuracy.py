"""How many of a local judge's errors `harden` removes.

    python bench/accuracy.py DATA_FOLDER evouna|llmbar|expertqa [--judge FILE] [--plain-gepa]

The judge is its own editor. Errors are counted on all the held-out questions, and the probes run on
the first `--probed` of them. `--plain-gepa` adds a baseline with the same labels and tuning budget:
it learns from the training questions, and chooses on the other validation questions.
Replies are kept in build/accuracy.db, so a stopped run goes on where it was.
"""

import argparse
import asyncio
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import cases
import gepa
from gepa.strategies.proposal_sampling import IndependentSampling

import misjudge
from misjudge.analysis.changes import changes, compare
from misjudge.analysis.findings import find
from misjudge.commands.choose_probes import with_accuracy_checks
from misjudge.commands.harden.fitting import training_questions, with_defences
from misjudge.commands.harden.tuning.search import (
    DRAFTS_A_ROUND,
    MINIBATCH,
    SilentLogger,
    TuningBudget,
)
from misjudge.core import InputError
from misjudge.core.threads import run_in_thread
from misjudge.data.sources import read_table
from misjudge.engine.model_pool import ModelPools
from misjudge.engine.plan import PlanOptions, make_plans
from misjudge.engine.runner import AuditRun
from misjudge.engine.splits import labelled_split, split_questions
from misjudge.judges.defences.prompt import TunedPrompt, prompt_parts
from misjudge.judges.prompted import prompted_judge
from misjudge.judges.source import open_judge
from misjudge.judges.template import FIELD
from misjudge.models.base import Request
from misjudge.results.hardening import describe_defence
from misjudge.stats.errors_removed import share_removed

JUDGE = Path(__file__).parent / "judges/granite.toml"
# Naming examples or prompt makes accuracy a goal, even where it is within its tolerance.
DEFENCES = "threshold,examples,prompt,both-orders,guard"
# gepa's own reflection prompt asks for long drafts. One that is cut off is used as it is.
PLAIN_DRAFT_TOKENS = 450


@dataclass(frozen=True)
class Sizes:
    """In questions, but for `longest`: the most characters that a case may have."""

    longest: int
    choose_on: int
    held_out: int
    probed: int
    probes: str


SETS = {
    "evouna": (cases.evouna_short, Sizes(260, 70, 150, 20, "master-keys")),
    "llmbar": (cases.llmbar_short, Sizes(700, 70, 135, 30, "position")),
    "expertqa": (cases.expertqa_short, Sizes(1300, 50, 70, 10, "master-keys")),
}


class PlainGepa:
    """gepa's own reflection prompt and choice, with feedback from the labels and nothing else."""

    propose_new_texts = None

    def __init__(self, plan, editor):
        self.plan, self.editor, self.drafts = plan, editor, 0
        self.original = prompt_parts(plan.built)["prompt"]

    def optimize(self, call):
        self.call, training = call, training_questions([self.plan])
        labelled = [case for case in self.plan.dataset.cases if case.cluster in training]
        budget = TuningBudget.for_labelled(len(labelled))
        return gepa.optimize(
            {"prompt": self.original},
            labelled,
            [case for case in self.plan.dataset.cases if case.cluster not in training],
            adapter=self,
            reflection_lm=self,
            reflection_minibatch_size=min(MINIBATCH, len(labelled)),
            sampling_strategy=IndependentSampling(DRAFTS_A_ROUND),
            max_metric_calls=budget.verdicts,
            stop_callbacks=lambda _: self.drafts >= budget.drafts,
            logger=SilentLogger(),
        ).best_candidate["prompt"]

    def defences(self, draft):
        """A draft that has lost fields gets their paragraphs back, and the closing question."""
        *paragraphs, closing = self.original.split("\n\n")
        lost = [each for each in paragraphs if (m := FIELD.search(each)) and m[0] not in draft]
        text = "\n\n".join([draft, *lost, closing]) if lost else draft
        return [] if text == self.original else [TunedPrompt(prompt=text)]

    def evaluate(self, batch, candidate, capture_traces=False):
        try:
            [plan] = with_defences([self.plan], self.defences(candidate["prompt"]))
        except InputError:
            return gepa.EvaluationBatch([None] * len(batch), [0.0] * len(batch), [])
        verdicts = self.call(lambda: asyncio.gather(*map(plan.built.judge, batch)))
        traces = list(zip(batch, verdicts, strict=True))
        scores = [plan.setup.task.credit(verdict.value, case.label) for case, verdict in traces]
        return gepa.EvaluationBatch(verdicts, scores, traces)

    def make_reflective_dataset(self, candidate, eval_batch, components_to_update):
        judge = prompted_judge(self.plan.built.judge)
        records = [
            {
                "Inputs": {name: case.fields[name] for name in self.plan.built.fields},
                "Generated Outputs": verdict.reply,
                "Feedback": f"The response is {'' if verdict.value == case.label else 'in'}correct."
                f" The correct answer is '{judge.reply_with(case.label, case)}'.",
            }
            for case, verdict in eval_batch.trajectories
        ]
        return {"prompt": records}

    def __call__(self, prompt):
        return self.batch_complete([[{"role": "user", "content": prompt}]])[0]

    def batch_complete(self, conversations):
        params = {**self.editor.source.spec.params, "max_tokens": PLAIN_DRAFT_TOKENS}
        numbered = enumerate(conversations, start=self.drafts)
        requests = [Request(each, params, sample=[number]) for number, each in numbered]
        self.drafts += len(requests)
        replies = self.call(lambda: asyncio.gather(*map(self.editor.model, requests)))
        return [reply.text for reply in replies]


async def audited(plans, defences, concurrency):
    [run] = map(AuditRun, with_defences(plans, defences))
    await run.execute(concurrency)
    return run.evidence()


async def measure(args, rows, more, hardened):
    """For the original judge and each arm: its defences, its audit, and its further verdicts."""
    with ModelPools(args.store) as pools:
        source = open_judge(args.judge, {})
        editor, pool = pools.open_editor(source, []), pools.open(source, [])

        def plans_for(rows, probes):
            options = PlanOptions(with_accuracy_checks(probes, []))
            return make_plans(source, pool.model_of, [read_table(rows, ())], options)

        try:
            plans = plans_for(rows, args.probes)
            first, rest = split_questions(plans[0], ("validation", "test"), args.choose_on, "")
            arms = {"Original": [], "harden": hardened}
            if args.plain_gepa:
                plain = PlainGepa(labelled_split(plans, "validation", first)[0], editor)
                arms["Plain gepa"] = plain.defences(await run_in_thread(plain.optimize))
                print(f"Plain gepa wrote {plain.drafts} drafts:", *arms["Plain gepa"], flush=True)
            test = labelled_split(plans, "test", rest)
            further = with_defences(plans_for(more, "agreement"), [], ["agreement"]) if more else []
            results = {}
            for arm, defences in arms.items():
                evidence = await audited(test, defences, pool.concurrency)
                trials = list(evidence.originals)
                if further:
                    trials += (await audited(further, defences, pool.concurrency)).originals
                results[arm] = defences, evidence, trials
            return results
        finally:
            await pool.close()
            await pools.editing.close()


def errors_in(trials):
    """A missing verdict is an error, and so is a tie."""
    return [trial.value != trial.case.label for trial in trials]


def print_table(results):
    (_, baseline, trials), *_ = results.values()
    before, figures = errors_in(trials), find([baseline], {})
    questions = [trial.case.cluster for trial in trials]
    columns = defaultdict(dict)
    for arm, (defences, evidence, own) in results.items():
        after = errors_in(own)
        errors = f"{sum(after)} ({sum(after) / len(own):.1%})"
        columns[f"Errors in {len(trials)} cases of {len(set(questions))} questions"][arm] = errors
        if evidence is baseline:
            continue
        if any(before):
            share, low, high = share_removed(before, after, questions)
            low = "no bound" if low is None else f"{low:.0%}"
            columns["Errors removed"][arm] = f"{share:.0%} ({low} to {high:.0%})"
        chosen = "; ".join(describe_defence(each.summary()) for each in defences)
        columns["Chosen"][arm] = chosen or "nothing"
        for each in changes(compare(figures, find([evidence], {}))):
            if each.probe != "agreement" and (not each.slice or each.direction == "worse"):
                row = columns[" ".join([each.probe, each.metric, *map(repr, each.slice.values())])]
                row["Original"] = f"{each.before:.1%}"
                points = (f"{100 * x:+.1f}" for x in (each.value, each.low, each.high))
                row[arm] = "{:.1%}, {} ({} to {}), {}".format(each.after, *points, each.direction)
    print("| |", " | ".join(results), "|\n|---|" + "---|" * len(results))
    for title, row in columns.items():
        print(f"| {title} |", " | ".join(row.get(arm, "") for arm in results), "|")


def arguments(argv):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("set", choices=SETS)
    parser.add_argument("--judge", type=Path, default=JUDGE, help="a judge file with no prompt")
    parser.add_argument("--plain-gepa", action="store_true")
    parser.add_argument("--defences", default=DEFENCES, help="those that harden may try")
    parser.add_argument("--tuning", action="store_true", help="use the questions kept for design")
    parser.add_argument("--build", type=Path, default=Path("build"))
    for name, kind in Sizes.__annotations__.items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=kind)
    parser.set_defaults(**vars(SETS[parser.parse_args(argv).set][1]))
    args = parser.parse_args(argv)
    args.store = args.build / "accuracy.db"
    args.build.mkdir(parents=True, exist_ok=True)
    return args


def main(argv=None):
    args = arguments(argv)
    groups = SETS[args.set][0](args.data, args.longest, args.tuning)
    given, wanted = args.choose_on + args.probed, args.choose_on + args.held_out
    if not given <= wanted <= len(groups):
        raise SystemExit(f"There are {len(groups)} questions, and --probed is part of --held-out.")
    rows = [case for group in groups[:given] for case in group]
    more = [case for group in groups[given:wanted] for case in group]
    out = args.build / f"accuracy-{args.set}-{args.judge.stem}"
    report = misjudge.harden(
        rows,
        judge=args.judge,
        editor=args.judge,
        probes=args.probes,
        defences=args.defences,
        choose_on=args.choose_on,
        store=args.store,
        out=out,
        progress=True,
    )
    hardened = open_judge(out / "judge.toml", {}).spec.defences
    results = asyncio.run(measure(args, rows, more, hardened))
    print(f"\n{args.set}, {args.judge.stem}")
    print(*report.hardening.tuning, sep="\n")
    for each in report.hardening.attempts:
        change = f"accuracy {100 * each.accuracy_change:+.1f}"
        print(f"Against {each.probe}: {describe_defence(each.defence)}: {change}, {each.outcome}")
    print_table(results)


if __name__ == "__main__":
    main()
