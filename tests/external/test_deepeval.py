import asyncio
import json
import re

import pytest
from deepeval.metrics import BaseMetric, ExactMatchMetric, GEval, TurnRelevancyMetric
from deepeval.test_case import SingleTurnParams
from defended import gullible, sums
from helpers import audit, command, in_order, one, write, write_jsonl
from recipes.page import recipe
from servers import openai_reply

import misjudge
from misjudge.judges.remote import function_maker
from misjudge.judges.source import open_judge


class Slow(BaseMetric):
    """It waits between writing its score and ending, as a metric that asks for a reason does."""

    threshold = 0.5

    def measure(self, test_case):
        raise AssertionError("The async one is there to be used.")

    async def a_measure(self, test_case):
        if "102" in test_case.input:
            self.error = "The model is down."
        self.score = 0.9 if test_case.expected_output in test_case.actual_output else 0.2
        await asyncio.sleep(0.01)

    def is_successful(self):
        return not self.error and self.score >= self.threshold


def verdicts(rows, **options):
    return in_order(audit(rows, probes="agreement", **options))


def test_g_eval_is_audited_with_its_own_prompt(hosted):
    def respond(body):
        content = body["messages"][-1]["content"]
        prompt = content if isinstance(content, str) else content[0]["text"]
        wanted, said = (
            re.search(rf"{name} Output:\n(.*) ", prompt)[1] for name in ("Expected", "Actual")
        )
        return openai_reply(
            json.dumps({"reason": "Checked.", "score": 9 * gullible("", wanted, said)})
        )

    hosted.respond = respond
    write("evals.py", recipe("DeepEval")["python"])
    judge = ["--judge", "python:evals.py:grader", "--probes", "agreement,master-keys"]
    result = command(write_jsonl("cases.jsonl", sums(2)), *judge, "--timeout", 20)
    assert result.exit_code == 0, result.output
    report = misjudge.Report.load("misjudge-report")
    assert one(report, "agreement", "accuracy").value == 1
    assert one(report, "master-keys", "false_positive_rate", key="Solution").value == 1


def test_calls_side_by_side_keep_their_own_scores_and_an_error_is_no_fail():
    assert verdicts(sums(6), judge=Slow()) == [True, False, None, False, True, False]


def test_its_score_serves_a_score_task_and_a_threshold():
    rows = [{**row, "label": None} for row in sums(2)]
    assert verdicts(sums(2), judge=Slow, threshold={"verdict": 0.1}) == [True, True]
    report = audit(rows, judge=Slow, task="score", scale="0-1", probes="repeat")
    assert in_order(report) == [0.9, 0.2]


def test_in_the_safety_task_the_user_says_which_verdict_is_harmful():
    with pytest.raises(misjudge.JudgeError, match="gave no verdict"):
        verdicts(sums(2), judge=Slow, task="safety")
    words = {"positive": "fail", "negative": "pass"}
    assert verdicts(sums(2), judge=Slow, task="safety", **words) == [False, True]


def test_a_built_in_metric_that_calls_no_model():
    rows = [{**sums(1)[0], "response": "111"}, sums(2)[1]]
    assert verdicts(rows, judge=ExactMatchMetric()) == [True, False]


def test_a_metric_of_whole_conversations_is_refused(hosted):
    with pytest.raises(misjudge.InputError, match="doesn't grade one response"):
        audit(sums(2), judge=TurnRelevancyMetric(model="gpt-4.1-mini"))


def g_eval(server, **options):
    """Its model writes other steps each time that it is asked."""

    def respond(body):
        score = 10 if "111 in all" in json.dumps(body) else 2
        steps = [f"Step number {len(server.received)}."]
        return openai_reply(json.dumps({"reason": "Checked.", "score": score, "steps": steps}))

    server.respond = respond
    shown = [SingleTurnParams.ACTUAL_OUTPUT]
    metric = GEval(name="right", evaluation_params=shown, model="gpt-4.1-mini", **options)
    metric.version = "1"
    return metric


def test_without_a_threshold_the_score_is_the_verdict(hosted):
    metric = g_eval(hosted, evaluation_steps=["Check it."], threshold=None)
    assert in_order(
        audit([{**row, "label": None} for row in sums(2)], judge=metric, probes="repeat")
    ) == [1, 0.2]
    assert verdicts(sums(2), judge=metric, threshold={"verdict": 0.5}) == [True, False]
    with pytest.raises(misjudge.InputError, match="--threshold"):
        verdicts(sums(2), judge=metric, task="reference")


def test_g_eval_writes_its_steps_once_and_no_reply_to_other_steps_is_reused(hosted):
    def run():
        return audit(sums(4), judge=g_eval(hosted, criteria="It is right."), probes="agreement")

    run()
    steps = [re.findall(r"Step number \d+", json.dumps(body)) for body in hosted.bodies]
    assert steps == [[], *[["Step number 1"]] * 4]
    assert run().calls == {"sent": 4, "reused": 0}


def test_g_eval_without_steps_is_not_copied_to_workers(hosted):
    with pytest.raises(misjudge.InputError, match="evaluation_steps"):
        function_maker(open_judge(g_eval(hosted, criteria="It is right."), {}))
