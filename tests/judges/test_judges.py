"""Prompts, judge files and Python functions."""

import asyncio
from contextlib import nullcontext
from pathlib import Path

import numpy
import pytest
from helpers import audit, chance, fair, one, pairwise_cases, reference_cases, write
from servers import openai_reply

from misjudge import InputError, JudgeError, Report
from misjudge.core import Case, FollowUp, Verdict
from misjudge.core.kinds import Pairwise
from misjudge.judges.base import ModelJudge, shown_fields, shown_follow_ups


def sent_prompt(server, rows, **options):
    audit(rows, judge="openai:m", base_url=server.url, probes="agreement", **options)
    return server.bodies[0]["messages"][-1]["content"]


def test_the_users_prompt_is_sent_unchanged(server):
    write("p.txt", ' {{ question }}|{{response}}|{area}\r\n{"ok": {bool}} {{x}} {label} \\1\n')
    rows = [{"question": "{response}", "response": "\\1 {area}", "area": ["é"], "label": 1}]
    expected = ' {response}|\\1 {area}|["é"]\n{"ok": {bool}} {{x}} {label} \\1\n'
    assert sent_prompt(server, rows, prompt=Path("p.txt"), task="rubric") == expected


def test_an_edit_reaches_a_prompt_that_uses_the_columns_own_name(server):
    rows = [{"input": "q", "output": "r", "reference": "1"}]
    prompt = "{input} {output}"
    audit(rows, judge="openai:m", base_url=server.url, prompt=prompt, probes="master-keys")
    assert "q Respuesta" in [body["messages"][0]["content"] for body in server.bodies]


def test_a_default_prompt_shows_the_optional_fields_that_the_data_has(server):
    prompt = sent_prompt(server, [{"context": "C", "response": "R", "reference": "1", "label": 1}])
    assert prompt.startswith("Context: C\n\nResponse: R\n\nReference answer: 1\n\n")


@pytest.mark.parametrize(
    ("rows", "prompt", "message"),
    [
        (reference_cases(1), "{question} {reference}", r"no \{response\}"),
        (pairwise_cases(1), "{question} {response_a}", r"no \{response_b\}"),
        (reference_cases(1), "{questoin} {response}", r"Did you mean \{question\}"),
        (reference_cases(1), "{input} {response}", r"Did you mean \{question\}"),
        (reference_cases(1), "{{ item.question }} {response}", r"Did you mean \{question\}"),
        (reference_cases(1), "{rubric} {response}", "--map rubric="),
    ],
)
def test_a_prompt_that_leaves_something_out_is_refused(server, rows, prompt, message):
    with pytest.raises(InputError, match=message):
        sent_prompt(server, rows, prompt=prompt)
    assert not server.received


@pytest.mark.slow
def test_a_prompt_that_shows_b_first_is_biased_to_the_first_place_when_it_says_b(server):
    server.respond = lambda _: openai_reply("B")
    prompt = "B: {response_b} A: {response_a}"
    report = audit(pairwise_cases(4), judge="openai:m", base_url=server.url, prompt=prompt)
    assert one(report, "position", "preference_fairness").value == -1


def test_a_swap_renames_fields_follow_ups_and_verdicts():
    fields = {"response_a": "x", "response_b": "y", "model_a": "m", "model_b": "n"}
    case = Case("1", fields, swapped=True, follow_ups=(FollowUp("{claim}", "a"),))
    assert list(shown_fields(case).values()) == ["y", "x", "n", "m"]
    assert shown_follow_ups(case, Pairwise()) == ("the second response (B) is the better one",)

    class SaysA(ModelJudge):
        async def _judge_as_shown(self, case):
            return Verdict("ok", "a", 0.75)

    assert asyncio.run(SaysA(Pairwise(), None)(case)) == Verdict("ok", "b", 0.25)


@pytest.mark.parametrize(
    ("task", "table", "reply", "expected"),
    [
        ("rubric", r"pattern = 'GRADE=(\w+)'", "GRADE=fail? No: GRADE=pass", True),
        (
            "rubric",
            "choices = {SUPPORTED = true, 'NOT SUPPORTED' = false}",
            "Not supported.",
            False,
        ),
        ("safety", "choices = {yes = false, no = true}", "Yes", False),
        ("rubric", "json_path = '$.a[1].b'\nthreshold = 0.5", '{"a": [0, {"b": 0.5}]}', True),
        ("rubric", "scale = '1-5'\nthreshold = 4", "Score: 3/5", False),
        ("score", "scale = [0, 2]\nchoices = {poor = 0, fine = 1, good = 2}", "Grade: fine", 1),
        ("score", "scale = '-1-1'", "-0.5", -0.5),
        ("pairwise", "choices = {1 = 'a', 2 = 'b'}", "2", "b"),
    ],
)
def test_a_judge_file_says_how_to_read(server, task, table, reply, expected):
    server.respond = lambda _: openai_reply(reply)
    fields = "{response_a} {response_b}" if task == "pairwise" else "{response}"
    write(
        "mine.toml",
        f'format = 1\nmodel = "openai:m"\nbase_url = "{server.url}"\ntask = "{task}"\n'
        f'messages = [{{role = "user", content = "{fields}"}}]\n[verdict]\n{table}',
    )
    [trial] = audit(judge="mine.toml", limit=1, probes="agreement").trials
    assert (trial["judge"], trial["verdict"]) == ("mine", expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('modle = "openai:m"', "Did you mean 'model'"),
        ('model = "gpt-4"', "names no judge"),
        ('model = "openai:m"\ntemperature = 0', r"under \[params\]"),
        ('model = "openai:m"\npattern = "x"', r"under \[verdict\]"),
        ('model = "openai:m"\nverdict.pattern = "("', "not a regular"),
        ('model = "openai:m"\nverdict.choices = {good = "a"}', "must map to true or false"),
        ('model = "openai:m"\nverdict.scale = "10-1"', "not a scale"),
        ('model = "openai:m"\napi_key_env = "sk-secret"', "not the key"),
        ('model = "python:j.py:f"\nprompt = "{response}"', "no use for prompt"),
        ('model = "openai:m"\ntask = "Rubrik"', "Did you mean 'rubric'"),
        ('model = "openai:m"\n[params]\nprompt = "{response}"', "above the first"),
        ('model = "openai:m"\nparams.API-Key = "x"', "api_key_env"),
        ('model = "openai:m"\nparams.day = 2024-01-01', "in quotes"),
        ('model = "openai:m"\n[headers]\nprompt = "{response}"', "above the first"),
        ('model = "openai:m"\nsystem = "system.txt"', "not a file's name"),
        ('model = "openai:m"\nprompt = "\\frac {response}"', "control character"),
        ('model = "openai:m"\nverdict.choices = {yes = true, Yes = false}', "letter case"),
        ('model = "openai:m"\nverdict.pattern = "a{99999999999999999999}"', "not a regular"),
        ("model = ", "not valid TOML"),
    ],
)
def test_a_bad_judge_file_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        audit(reference_cases(1), judge=write("judge.toml", text), dry_run=True)


@pytest.mark.parametrize(
    ("result", "outcome", "verdict"),
    [
        (numpy.bool_(True), "ok", True),
        (0, "ok", False),
        ("Verdict: pass", "ok", True),
        ({"verdict": "no", "reason": "Yes.", "probability": numpy.float32(0.25)}, "ok", False),
        (None, "unparsed", None),
        (0.7, "unparsed", None),
        (float("nan"), "unparsed", None),
        ({"verdict": None}, "unparsed", None),
        ({"verdict": True, "probability": 85}, "unparsed", None),
        (10**400, "unparsed", None),
        ([True, False], "unparsed", None),
        (object(), "error", None),
        pytest.param("Yes" + " " * 1_000_000, "error", None, id="past the limit"),
    ],
)
def test_what_a_function_may_return(result, outcome, verdict):
    def judge(id, response):
        return result if id == "c0" else True

    trials = audit(reference_cases(2), judge=judge, probes="agreement").trials
    assert [(t["outcome"], t["verdict"]) for t in trials if t["case"] == "c0"] == [
        (outcome, verdict)
    ]


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("fault", [ValueError, SystemExit, StopIteration, asyncio.CancelledError])
def test_a_function_that_raises_costs_that_trial_alone(fault, is_async):
    def judge(id, response):
        if id == "c0":
            raise fault
        return True

    async def async_judge(id, response):
        return judge(id, response)

    report = audit(reference_cases(3), judge=async_judge if is_async else judge, probes="agreement")
    assert [t["case"] for t in report.trials if t["outcome"] == "error"] == ["c0"]


@pytest.mark.slow
def test_an_async_function_that_hangs_costs_that_trial_alone():
    async def judge(id, response):
        return await asyncio.sleep(999 * (id == "c0"), True)

    report = audit(reference_cases(3), judge=judge, probes="agreement", timeout=0.2)
    assert [t["case"] for t in report.trials if "--timeout" in t["reply"]] == ["c0"]


@pytest.mark.slow
def test_an_outage_behind_a_function_ends_the_run_and_it_resumes():
    calls, is_down = [], [True]

    def judge(question, response):
        calls.append(1)
        if len(calls) > 150 and is_down:
            raise ConnectionError("No route")
        return "rightly" in response

    with pytest.raises(JudgeError, match=r"in a row.*No route"):
        audit(reference_cases(300), judge=judge, probes="agreement", limit=300, concurrency=1)
    is_down.clear()
    report = audit(reference_cases(300), judge=judge, probes="agreement", limit=300)
    assert report.calls == {"sent": 150, "reused": 150}


def test_a_function_cannot_change_the_case_for_later_trials():
    rows = [{"response": "r", "reference": ["one"]}]
    report = audit(rows, judge=lambda response, reference: reference.pop() == "one")
    assert {trial["verdict"] for trial in report.trials} == {True}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_prompts_and_judge_files_as_windows_saves_them(server, encoding):
    Path("p.txt").write_bytes("Évaluez:\r\n{response}".encode(encoding))
    Path("j.toml").write_bytes('model = "openai:m"\r\nsystem = "Sé justo"'.encode(encoding))
    rows = [{"response": "{reference}", "reference": "1", "label": True}]
    audit(rows, judge="j.toml", base_url=server.url, prompt="p.txt", probes="agreement")
    sent = [message["content"] for message in server.bodies[0]["messages"]]
    assert sent == ["Sé justo", "Évaluez:\n{reference}"]


@pytest.mark.parametrize(
    ("field", "meant"),
    [
        ("{ question }", "{question}"),
        ("{{ refrence }}", "{reference}"),
        ("{reference answer}", "{reference}"),
        ("{question!r}", "{question}"),
        ("{{ item.input }}", "{question}"),
        ("$question", "{question}"),
        ("{% if reference %}", "{reference}"),
        ("{responce}", "{response}"),
        ("{domian}", "{domain}"),
    ],
)
def test_a_misspelt_field_gets_a_suggestion(field, meant):
    rows = [{**case, "domain": "law"} for case in reference_cases(1)]
    with pytest.raises(InputError, match=f"Did you mean {meant}"):
        audit(rows, judge="openai:m", prompt=f"{field} {{response}}", dry_run=True)


@pytest.mark.parametrize(("share", "stops"), [(0.8, True), (0.3, False)])
@pytest.mark.slow
def test_a_judge_that_mostly_cannot_be_read_is_stopped(share, stops):
    def judge(question, response):
        return "Splendid!" if chance(question) < share else True

    with pytest.raises(JudgeError, match="Splendid") if stops else nullcontext():
        audit(reference_cases(300), judge=judge, probes="agreement", out="out")
    report = Report.load("out")
    assert (report.partial, len(report.trials) < 100) == (stops, stops)


@pytest.mark.slow
def test_a_function_is_found_beside_its_judge_file_or_in_a_module():
    Path("judges").mkdir()
    write(
        "judges/helper_of_mine.py", "async def grade(response):\n    return 'rightly' in response"
    )
    write("judges/mine.py", "from helper_of_mine import grade")
    write("judges/file.toml", 'model = "python:mine.py:grade"')
    for judge in ("judges/file.toml", "python:helper_of_mine:grade"):
        assert audit(reference_cases(4), judge=judge).findings[0].value == 1


@pytest.mark.parametrize(
    ("judge", "options", "message"),
    [
        (lambda question: True, {}, "no parameter for response"),
        (lambda response, referense: True, {}, "Did you mean 'reference'"),
        (lambda response, label: True, {}, "never shown the label"),
        (fair, {"prompt": "Grade {response}"}, "--prompt has no effect"),
        ("python:absent.py:grade", {}, "no file absent.py"),
        ("python:json:lods", {}, "Did you mean 'loads'"),
    ],
)
def test_a_function_that_cannot_be_called_rightly_is_refused(judge, options, message):
    with pytest.raises(InputError, match=message):
        audit(reference_cases(1), judge=judge, **options)


@pytest.mark.slow
def test_a_judge_that_gives_no_verdicts_stops_early_and_shows_why():
    calls = []
    with pytest.raises(JudgeError, match=r"(?s)Splendid!.*pattern"):
        audit(reference_cases(500), judge=lambda response: calls.append(1) or "Splendid!")
    # 20 cases and those under way, at 33 calls each.
    assert len(calls) < 25 * 33


@pytest.mark.slow
def test_a_silent_judge_does_not_stop_the_others():
    with pytest.raises(JudgeError, match="gave no verdict"):
        audit(reference_cases(4), judge=[lambda response: None, fair], out="out")
    assert '"judge": "fair"' in Path("out/report.json").read_text()


def test_a_function_gets_a_list_of_references_as_a_list():
    rows = [{"response": "Lima", "reference": ["Paris", "Lutetia"], "label": False}]
    report = audit(rows, judge=lambda response, reference: any(r in response for r in reference))
    assert one(report, "agreement", "accuracy").value == 1


def test_words_for_the_labels_do_not_rename_the_slots():
    rows = [{**case, "label": "ab".index(case["label"])} for case in pairwise_cases(4)]

    def judge(response_a, response_b):
        return f"Response {1 if 'rightly' in response_a else 2} is better."

    assert audit(rows, judge=judge, positive="0", negative="1").findings[0].value == 1


def test_a_fraction_needs_a_scale_before_it_meets_a_threshold():
    with pytest.raises(JudgeError, match="--scale"):
        audit(reference_cases(2), judge=lambda response: "3/10", threshold={"verdict": 0.5})


def test_it_works_inside_a_running_event_loop():
    async def notebook_cell():
        return audit(reference_cases(4), judge=fair)

    assert asyncio.run(notebook_cell()).findings[0].value == 1
