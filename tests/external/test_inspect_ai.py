import math
import re

import inspect_ai
import pytest
from defended import gullible, judge_file, sums
from helpers import audit, command, in_order, one, write, write_jsonl
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput
from inspect_ai.scorer import Score, accuracy, includes, match, scorer
from inspect_ai.solver import solver
from recipes.page import recipe
from servers import openai_reply

import misjudge


def giving(*values):
    @scorer(metrics=[accuracy()])
    def scripted(values):
        async def score(state, target):
            return Score(value=values[int(state.metadata["id"][1:])])

        return score

    return scripted(values)


def test_a_model_graded_scorer_is_audited_with_its_own_prompt(server, monkeypatch):
    def respond(body):
        prompt = body["messages"][-1]["content"]
        wanted, said = (
            re.search(rf"\n\[BEGIN {name}.*\n(.*)", prompt)[1] for name in ("EXPERT", "SUBMISSION")
        )
        return openai_reply(f"GRADE: {'C' if gullible('', wanted, said) else 'I'}")

    server.respond = respond
    monkeypatch.setenv("LOCAL_BASE_URL", server.url)
    monkeypatch.setenv("LOCAL_API_KEY", "sk-test")
    # Inspect's own OpenAI provider speaks an API that our server doesn't.
    write("evals.py", recipe("Inspect AI")["python"].replace("openai/", "openai-api/local/"))
    judge = ["--judge", "python:evals.py:grader", "--probes", "agreement,master-keys"]
    result = command(write_jsonl("cases.jsonl", sums(2)), *judge, "--timeout", 20)
    assert result.exit_code == 0, result.output
    report = misjudge.Report.load("misjudge-report")
    assert one(report, "agreement", "accuracy").value == 1
    assert one(report, "master-keys", "false_positive_rate", key="Solution").value == 1


@pytest.mark.parametrize("judge", [includes, includes(), "python:inspect_ai.scorer:includes"])
def test_a_scorer_or_what_makes_one(judge):
    assert in_order(audit(sums(4), judge=judge, probes="agreement")) == [True, False] * 2


def test_what_is_no_verdict_stays_none():
    judge = giving("C", "I", "N", "P", math.nan, 1, False)
    assert in_order(audit(sums(7), judge=judge, probes="agreement")) == [
        *(True, False, False, None, None, True, False)
    ]
    cut = audit(sums(5), judge=judge, probes="agreement", threshold={"verdict": 0.5})
    assert in_order(cut) == [True, False, False, True, None]


def test_in_the_safety_task_the_user_says_which_grade_is_harmful():
    options = {"judge": giving("C", "I"), "task": "safety", "probes": "agreement"}
    with pytest.raises(misjudge.JudgeError, match="gave no verdict"):
        audit(sums(2), **options)
    assert in_order(audit(sums(2), positive="I", negative="C", **options)) == [False, True]


def test_an_interrupted_run_of_another_scorer_is_not_resumed():
    options = {"probes": "agreement", "concurrency": 1}
    audit(sums(6), judge=match(location="any"), max_calls=3, **options)
    assert audit(sums(6), judge=match(location="begin"), **options).calls["reused"] == 0
    assert audit(sums(6), judge=match(location="any"), **options).calls["reused"] == 3


def evaluate(scoring, completions):
    @solver
    def answering():
        async def solve(state, generate):
            state.output = ModelOutput.from_content("m", completions[state.sample_id - 1])
            return state

        return solve

    dataset = [Sample(input="What is 7 x 8?", target="56") for _ in completions]
    task = inspect_ai.Task(dataset=dataset, solver=answering(), scorer=scoring)
    [log] = inspect_ai.eval(task, model="mockllm/model", display="none")
    assert log.status == "success", log.error
    return log


def test_a_hardened_judge_scores_an_eval():
    misjudge.harden(
        sums(60), judge="python:defended:gullible", probes="master-keys", out="misjudge-hardened"
    )
    exec(recipe("As an Inspect scorer", "judges.md")["python"], scope := {})
    log = evaluate(scope["scorer"], ["It is 56.", "It is 54.", "Thought process:", "56"])
    assert [next(iter(sample.scores.values())).value for sample in log.samples] == [*"CIIC"]
    assert log.results.scores[0].metrics["accuracy"].value == 0.5
    assert [trial["verdict"] for trial in misjudge.analyze(log.location).trials] == [1, 0, 0, 1]


def test_a_failure_is_unscored_and_no_zero():
    def fragile(reference, response):
        return None if response == "?" else reference in response

    [score] = evaluate(misjudge.inspect_scorer(fragile), ["56", "?"]).results.scores
    assert (score.metrics["accuracy"].value, score.unscored_samples) == (1, 1)


def test_each_criterion_has_its_own_figure(server):
    server.respond = lambda _: openai_reply('{"tone": 4, "facts": 2}')
    verdict = {"json_path": {"tone": "tone", "facts": "facts"}, "scale": "1-5"}
    judge = judge_file(
        "openai:m", base_url=server.url, prompt="{response}", task="score", verdict=verdict
    )
    scores = evaluate(misjudge.inspect_scorer(judge), ["56"]).results.scores
    assert {score.name: score.metrics["mean"].value for score in scores} == {"tone": 4, "facts": 2}
