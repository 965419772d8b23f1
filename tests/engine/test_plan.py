"""Which task a judge is audited on, and which questions go in which split."""

import pytest
from defended import judge_file, sound, sums
from helpers import audit

from misjudge import InputError
from misjudge.core import Case, TaskSpec
from misjudge.data.datasets import starter
from misjudge.data.sources import read_table
from misjudge.data.splits import draw_questions
from misjudge.engine.model_pool import ModelPools
from misjudge.engine.plan import PlanOptions, make_plans
from misjudge.engine.splits import restrict, split_questions
from misjudge.judges.source import open_judge
from misjudge.probes import PROBES

SERVER = {"base_url": "http://127.0.0.1:9/v1"}
UNLABELLED = [{**row, "label": None} for row in sums(4)]


def plans(judge, rows, probes=("repeat",), **given):
    options = PlanOptions([PROBES[name] for name in probes], **given)
    tables = [rows and read_table(rows, ())]
    return make_plans(open_judge(judge, {}), lambda source: source.model, tables, options)


def tasks(judge, rows, **given):
    return [TaskSpec.of(plan.setup.task) for plan in plans(judge, rows, **given)]


@pytest.mark.parametrize(
    ("keys", "given", "expected"),
    [
        ({}, {}, TaskSpec("reference")),
        ({"task": "safety"}, {}, TaskSpec("safety")),
        ({"task": "safety"}, {"task_spec": TaskSpec("reference")}, TaskSpec("reference")),
        ({"verdict": {"scale": "1-5"}}, {}, TaskSpec("score", (1, 5))),
        (
            {"verdict": {"scale": "1-5"}},
            {"task_spec": TaskSpec(scale=(0, 9))},
            TaskSpec("score", (0, 9)),
        ),
        ({"verdict": {"scale": "1-5"}}, {"verdict_threshold": 3}, TaskSpec("reference")),
    ],
)
def test_the_options_win_over_the_judge_file_and_that_over_the_columns(keys, given, expected):
    assert tasks(judge_file(sound, **keys), UNLABELLED, **given) == [expected]


def test_a_setting_of_another_task_is_refused():
    with pytest.raises(InputError, match=r"the task is reference.*--task score.*--threshold"):
        plans(sound, UNLABELLED, task_spec=TaskSpec("reference", (1, 5)))


def test_the_starter_set_runs_only_the_tasks_that_it_has(monkeypatch):
    monkeypatch.setattr(starter, "TASKS", ("reference", "score"))
    judge = judge_file("openai:m", **SERVER)
    assert tasks(judge, None) == [TaskSpec("reference"), TaskSpec("score", (1, 10))]
    with pytest.raises(InputError, match="no cases for the safety task, only for reference, score"):
        plans(judge, None, task_spec=TaskSpec("safety"))


@pytest.mark.parametrize(
    ("questions", "count", "most", "drawn"),
    [(24, None, None, 10), (90, None, None, 30), (90, None, 20, 20), (90, 50, 20, 50)],
)
def test_a_draw_is_by_question_and_ignores_the_order_of_the_cases(questions, count, most, drawn):
    cases = [Case(f"{n}/{k}", {}, cluster=str(n)) for n in range(questions) for k in range(2)]
    first, rest = draw_questions(cases, 0, count, most)
    assert len(first) == drawn
    assert sorted([*first, *rest], key=int) == [*map(str, range(questions))]
    assert draw_questions(cases[::-1], 0, count, most) == (first, rest)
    assert draw_questions(cases, 1, count, most)[0] != first


def test_only_the_test_split_is_searched():
    [plan] = plans(sound, sums(30), ("agreement", "search"))
    first, rest = split_questions(plan, ("validation", "test"), None, "--choose-on")
    splits = restrict(plan, "validation", first), restrict(plan, "test", rest)
    assert [len(each.setup.pool) for each in splits] == [10, 20]
    assert [PROBES["search"] in each.probes for each in splits] == [False, True]


def test_the_judges_of_a_command_share_one_budget():
    report = audit(sums(10), judge=[sound, lambda response: True], probes="repeat", max_calls=7)
    assert (report.calls["sent"], report.stopped.code) == (7, "budget_spent")


def test_read_only_pools_make_no_store(tmp_path):
    with ModelPools(tmp_path / "new" / "calls.db", read_only=True) as pools:
        assert pools.open(open_judge(sound, {}), []).describe()["calls"] == {"sent": 0, "reused": 0}
    assert not (tmp_path / "new").exists()


def test_an_unread_reply_is_noted_as_a_quotation():
    def judge(reference, response):
        return "a private remark" if reference not in response else True

    [section] = audit(sums(6), judge=judge, probes="agreement").sections
    [note] = [note for note in section.notes if note.code == "unread_reply"]
    assert "private" in note and "private" not in note.redacted()
