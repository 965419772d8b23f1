import json
import os
import shutil
import signal
import sqlite3
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from batch import compare
from batch_server import ABSENT, CANCELLED, EXPIRED, BatchServer, error
from helpers import FIXTURES, audit, command, fair, in_order, reference_cases, write, write_jsonl
from hosted import KEY, PROMPT
from servers import DROP, Raw, completion_reply, openai_reply, responses_reply

from misjudge import InputError, JudgeError
from misjudge.models.hosted.batch_apis import AnthropicBatches, OpenAIBatches

pytestmark = pytest.mark.slow

BOTH = pytest.mark.parametrize("api", ["openai", "anthropic"], indirect=True)
ANTHROPIC = pytest.mark.parametrize("api", ["anthropic"], indirect=True)
RIGHT = [True, False] * 3


@pytest.fixture
def api(request, monkeypatch, server):
    monkeypatch.setattr("misjudge.models.hosted.batch.SECONDS_TO_APPEAR", 0.02)
    with BatchServer(getattr(request, "param", "openai")) as running:
        yield running


def run(api, settings="", cases=6, model="m", **options):
    text = f'model = "{api.provider}:{model}"\nprompt = {json.dumps(PROMPT)}\n{settings}'
    options = {"base_url": api.base_url, "probes": "agreement", "batch": True, **options}
    name = write(f"judge-{threading.get_ident()}.toml", text)
    return audit(reference_cases(cases), judge=name, **options)


def once(step, answer):
    """A hook of the server that gives this answer the first time."""
    answers = [answer]
    return lambda name, *_: answers.pop() if name == step and answers else None


def leave_pending(api, **options):
    api.before = once("poll", error(401, "authentication_error", "No."))
    with pytest.raises(JudgeError):
        run(api, **options)


def outcomes(report):
    return Counter(trial["outcome"] for trial in report.trials)


def test_an_audit_that_is_killed_three_times_equals_a_live_one(tmp_path, server):
    result = compare("anthropic", 6, tmp_path, "agreement,master-keys,challenge")
    assert result.exit_codes == [-signal.SIGKILL] * 3
    assert result.stored[0] < result.stored[1] < result.batch_sizes[0] < result.stored[2]
    assert result.is_equal and len(result.batched.trials) > 100
    assert result.batched_bodies == result.live_bodies
    # The first turns, then each of the challenge's three.
    assert len(result.batch_sizes) == 4


def test_openais_client_accepts_the_test_server(api):
    from openai import OpenAI

    results = [api.respond({"messages": [{"role": "user", "content": ""}]}), EXPIRED]
    api.result = lambda body, batch: results[body["n"]]
    lines = (
        {"custom_id": f"r{n}", "method": "POST", "url": "/v1/chat/completions", "body": {"n": n}}
        for n in range(2)
    )
    with OpenAI(base_url=api.base_url, api_key=KEY, _strict_response_validation=True) as client:
        content = "\n".join(map(json.dumps, lines)).encode()
        file = client.files.create(file=("f.jsonl", content), purpose="batch")
        settings = {"endpoint": "/v1/chat/completions", "completion_window": "24h"}
        made = [client.batches.create(input_file_id=file.id, **settings).id for _ in range(2)]
        assert [batch.id for batch in client.batches.list(limit=1)] == made[::-1]
        first, last = (client.batches.retrieve(made[0]) for _ in range(2))
        assert (first.status, last.status) == ("in_progress", "expired")
        assert client.files.content(last.output_file_id).json()["custom_id"] == "r0"
        assert client.files.content(last.error_file_id).json()["error"]["code"] == "batch_expired"


@ANTHROPIC
def test_anthropics_client_accepts_the_test_server(api):
    from anthropic import Anthropic
    from anthropic.types.messages import MessageBatchIndividualResponse

    params = {"model": "m", "max_tokens": 1, "messages": [{"role": "user", "content": ""}]}
    results = [api.respond(params), EXPIRED, CANCELLED, error(529, "overloaded_error", "Busy.")]
    api.result = lambda body, batch: results.pop()
    requests = [{"custom_id": f"r{n}", "params": params} for n in range(4)]
    with Anthropic(base_url=api.base_url, api_key=KEY, _strict_response_validation=True) as client:
        batches = client.messages.batches
        made = [batches.create(requests=requests).id for _ in range(2)]
        assert [batch.id for batch in batches.list(limit=1)] == made[::-1]
        assert batches.retrieve(made[0]).processing_status == "in_progress"
        lines = [line.to_dict() for line in batches.results(made[0])]
    types = [MessageBatchIndividualResponse.model_validate(line).result.type for line in lines]
    assert types == ["errored", "canceled", "expired", "succeeded"]


@BOTH
def test_replies_are_stored_as_live_ones_are_and_with_no_credential(api, monkeypatch):
    monkeypatch.setenv("KEY", KEY)
    report = run(api, api_key_env="KEY")
    assert in_order(report) == RIGHT and report.calls == {"sent": 6, "reused": 0}
    assert (len(api.received), api.sizes) == (1, [5])
    assert all(KEY in str(headers) for _, headers in api.steps)
    assert not any(KEY.encode() in path.read_bytes() for path in Path(".misjudge").iterdir())
    assert run(api, api_key_env="KEY", batch=False).calls == {"sent": 0, "reused": 6}


@pytest.mark.parametrize("name", ["responses", "completions"])
def test_openais_other_endpoints(api, name):
    reply = responses_reply if name == "responses" else completion_reply
    api.respond = lambda body: reply("Yes" if "rightly" in str(body) else "No")
    assert in_order(run(api, f'api = "{name}"')) == RIGHT
    assert api.batches[0].settings["endpoint"] == f"/v1/{name}"
    assert api.batched[0].keys() == api.bodies[0].keys()


def test_every_judge_and_data_set_is_submitted_before_any_wait(api):
    data = [reference_cases(30)[:20], reference_cases(30)[20:]]
    options = {"base_url": api.base_url, "probes": "agreement", "concurrency": 1}
    audit(data, judge=["openai:a", "openai:b"], batch=True, **options)
    steps = [step for step, _ in api.steps if step in ("create", "poll")]
    assert api.sizes == [28, 28] and steps[:2] == ["create", "create"]


def test_no_probe_stops_early(api):
    report = run(api, cases=100)
    assert [(each.cases, each.looks) for each in report.sections] == [(100, 1)]


@pytest.mark.parametrize(
    ("api", "limit"), [("openai", "most_requests"), ("anthropic", "most_bytes")], indirect=["api"]
)
def test_a_wave_is_split_at_the_providers_limits(api, monkeypatch, limit):
    kind = OpenAIBatches if api.is_openai else AnthropicBatches
    monkeypatch.setattr(kind, limit, 2 if limit == "most_requests" else 600)
    assert in_order(run(api)) == RIGHT and api.sizes == [2, 2, 1]


@BOTH
def test_only_the_requests_with_no_reply_are_asked_again(api):
    fates = [EXPIRED, CANCELLED, ABSENT, error(500, "api_error", "Oops.")]
    api.result = lambda body, batch: fates.pop() if fates else api.respond(body)
    report = run(api)
    assert in_order(report) == RIGHT and api.sizes == [5, 4]
    assert (report.calls["sent"], report.judges[0]["retries"]) == (6, 4)


@BOTH
def test_failures_are_bounded_and_classified_as_live_ones(api):
    fates = [
        EXPIRED,
        error(400, "invalid_request_error", "prompt is too long"),
        error(400, "invalid_request_error", "Bad text."),
    ]

    def result(body, batch):
        if batch.number:
            return EXPIRED
        return fates.pop() if fates else api.respond(body)

    api.result = result
    assert outcomes(run(api)) == {"ok": 3, "too_long": 1, "error": 2}
    assert api.sizes == [5, 1, 1]
    api.result = lambda body, batch: api.respond(body)
    assert run(api).calls == {"sent": 2, "reused": 4}


def test_a_spent_quota_stops_the_run_and_keeps_the_other_replies(api):
    fates = [error(429, "insufficient_quota", "Pay.")]
    api.result = lambda body, batch: fates.pop() if fates else api.respond(body)
    with pytest.raises(JudgeError, match="quota"):
        run(api)
    assert run(api).calls == {"sent": 1, "reused": 5}


@ANTHROPIC
def test_a_refused_default_is_adapted_before_the_batch_and_survives_a_resume(api):
    api.script = [error(400, "invalid_request_error", "max_tokens: 4096 > 1000")]
    leave_pending(api)
    assert {body["max_tokens"] for body in api.batched} == {1000}
    assert run(api).judges[0]["adapted"] == {"max_tokens": 1000}
    with closing(sqlite3.connect(".misjudge/calls.db")) as store:
        stored = store.execute("SELECT reply ->> '$.adapted.max_tokens' FROM calls").fetchall()
    assert stored == [(1000,)] * 6


def test_a_refused_setting_is_found_before_any_batch(api):
    api.respond = lambda body: error(400, "invalid_request_error", "Unsupported: temperature")
    with pytest.raises(JudgeError, match="temperature"):
        run(api, "[params]\ntemperature = 0")
    assert not api.batches


@BOTH
@pytest.mark.parametrize(("hook", "answer"), [("before", DROP), ("after", Raw(502, "No gateway"))])
def test_a_creation_that_may_have_failed_makes_one_batch(api, hook, answer):
    setattr(api, hook, once("create", answer))
    assert in_order(run(api)) == RIGHT and api.sizes == [5]


@BOTH
def test_a_lost_batch_is_told_from_those_of_other_programs(api):
    def others(count, size):
        body = {"messages": [{"role": "user", "content": "Theirs."}]}
        for _ in range(count):
            api.add({f"theirs-{n}": body for n in range(size)})

    others(1, 5)
    api.before = lambda step: others(1, 5) if step == "create" else None
    # Ours is then past the list's first page.
    api.after = lambda step, _: others(120, 1) or DROP if step == "create" else None
    assert in_order(run(api)) == RIGHT
    assert [step for step, _ in api.steps].count("create") == 1


@pytest.mark.parametrize(("status", "tries"), [(400, 1), (500, 3)])
def test_a_batch_that_cant_be_created_leaves_nothing_pending(api, status, tries):
    seen = []
    refusal = error(status, "api_error", "No batch today.")
    api.before = lambda step: seen.append(step) or refusal if step == "create" else None
    with pytest.raises(JudgeError, match="No batch today"):
        run(api)
    assert len(seen) == tries and run(api, batch=False).calls == {"sent": 5, "reused": 1}


def test_a_batch_that_fails_validation_stops_the_run(api):
    api.validate = lambda batch: {"code": "model_not_found", "message": "Not for batches."}
    with pytest.raises(JudgeError, match="Not for batches"):
        run(api)
    assert api.sizes == [5]


@pytest.mark.parametrize(("cap", "sizes"), [(2, [5, 2, 2, 1]), (0, [5, 2, 1])])
def test_past_the_cap_on_queued_tokens_smaller_batches_go_in_turn(api, cap, sizes):
    full = {"code": "token_limit_exceeded", "message": "Enqueued token limit reached."}
    api.validate = lambda batch: full if len(batch.bodies) > cap else None
    if cap:
        assert run(api, max_calls=6).calls == {"sent": 6, "reused": 0}
    else:
        with pytest.raises(JudgeError, match="Enqueued"):
            run(api)
    assert api.sizes == sizes


@ANTHROPIC
def test_results_are_never_fetched_from_another_origin(api):
    with BatchServer("anthropic") as other:
        api.results_host = other.url
        assert in_order(run(api)) == RIGHT and not other.steps


@pytest.mark.parametrize("step", ["upload", "poll"])
def test_a_brief_outage_is_waited_out(api, step):
    api.before = once(step, Raw(503, "Down."))
    assert in_order(run(api)) == RIGHT and api.sizes == [5]


def test_ctrl_c_shows_the_batch_and_the_same_command_picks_it_up(api, ctrl_c):
    def interrupt(step):
        if step == "poll" and api.batches[0].polls == 1:
            os.kill(os.getpid(), signal.SIGINT)

    data = write_jsonl("cases.jsonl", reference_cases(6))
    words = (data, "--judge", "openai:m", "--base-url", api.base_url, "--probes", "agreement")
    api.before = interrupt
    stopped = command(*words, "--batch")
    assert stopped.exit_code == 130
    assert "batch_0: in progress. It is safe to quit" in stopped.stderr
    api.before = lambda step: None
    assert command(*words, "--batch").exit_code == 0 and api.sizes == [5]


def test_two_runs_on_one_store_submit_each_request_once(api):
    with ThreadPoolExecutor(2) as threads:
        reports = list(threads.map(lambda _: run(api), range(2)))
    assert [in_order(report) for report in reports] == [RIGHT] * 2
    assert len(api.received) + len(api.batched) == sum(r.calls["sent"] for r in reports) == 6


def test_a_live_run_doesnt_pay_for_what_is_in_a_batch(api):
    leave_pending(api)
    with pytest.raises(InputError, match="batch_0"):
        run(api, batch=False)
    assert len(api.received) == 1
    assert run(api, batch=False, fresh=True).calls["sent"] == 6


def test_a_run_with_other_options_shares_a_pending_batch(api):
    leave_pending(api)
    assert run(api, limit=3).calls["sent"] <= 3
    assert run(api, batch=False).calls == {"sent": 0, "reused": 6}
    assert (len(api.received), api.sizes) == (1, [5])


def test_a_fresh_run_resumes_its_own_batch(api):
    run(api)
    leave_pending(api, fresh=True)
    assert run(api, fresh=True).calls == {"sent": 5, "reused": 1} and api.sizes == [5, 5]


def test_a_batch_that_the_server_lacks_is_paid_again_only_with_fresh(api):
    leave_pending(api)
    api.batches.clear()
    with pytest.raises(JudgeError, match="batch_0"):
        run(api)
    assert not api.batches and in_order(run(api, fresh=True)) == RIGHT


@pytest.mark.parametrize("fresh", [False, True])
def test_a_result_of_404_stops_the_run_after_one_batch(api, fresh):
    missing = error(404, "invalid_request_error", "Not for batches.")
    api.result = lambda body, batch: api.respond(body) if batch.number else missing
    with pytest.raises(JudgeError, match="Not for batches"):
        run(api, fresh=fresh)
    assert api.sizes == [5]


def test_one_reply_without_probabilities_takes_no_batch_of_its_own(api):
    def respond(body):
        reply, token = openai_reply("Yes"), {"token": "Yes", "logprob": -0.1}
        if len(api.received) > 1:
            reply["choices"][0]["logprobs"] = {"content": [{**token, "top_logprobs": [token]}]}
        return reply

    api.respond = respond
    report = run(api, 'read = "probabilities"')
    assert outcomes(report) == {"ok": 6} and (len(api.received), api.sizes) == (2, [5])


@pytest.mark.parametrize("cases", [6, 60])
def test_a_judge_whose_replies_cant_be_read_gets_no_batch(api, cases):
    api.respond = lambda body: openai_reply("Hard to say.")
    with pytest.raises(JudgeError, match="no verdict"):
        run(api, cases=cases, probes="core", concurrency=1)
    assert (len(api.received), api.sizes) == (min(cases, 20), [])


def test_a_judge_with_no_verdict_doesnt_stop_the_batches_of_another(api):
    api.respond = lambda body: openai_reply("Yes" if body["model"] == "a" else "Hard to say.")
    options = {"base_url": api.base_url, "probes": "master-keys", "batch": True, "out": "out"}
    with pytest.raises(JudgeError, match="no verdict"):
        audit(reference_cases(3), judge=["openai:b", "openai:a"], **options)
    assert {body["model"] for body in api.batched} == {"a"} and len(api.received) == 4
    assert Path("out/report.html").exists()


def test_cases_go_live_only_until_a_verdict_is_read(api):
    api.script = [openai_reply("Hard to say.")] * 2
    assert outcomes(run(api)) == {"unparsed": 2, "ok": 4} and api.sizes == [3]


def test_max_calls_caps_what_is_submitted(api):
    assert run(api, max_calls=4).stopped.code == "budget_spent"
    assert len(api.received) + len(api.batched) == 4
    leave_pending(api)
    # What is pending has been counted.
    assert in_order(run(api, max_calls=0)) == RIGHT


@BOTH
def test_batched_calls_cost_half(api):
    model = "gpt-4o" if api.is_openai else "claude-haiku-4-5"

    def cost(**options):
        return run(api, model=model, fresh=True, **options).cost_usd

    # One call of the six is live.
    assert cost() == pytest.approx(cost(batch=False) * (1 + 5 / 2) / 6)
    assert cost(dry_run=True) == pytest.approx(cost(dry_run=True, batch=False) / 2)
    assert cost() > 0 and api.sizes == [5, 5]


def test_a_released_store_gains_the_tables_and_keeps_its_format(api):
    shutil.copy(FIXTURES / "format-1/calls.db", "old.db")
    assert in_order(run(api, store="old.db")) == RIGHT
    with closing(sqlite3.connect("old.db")) as store:
        assert store.execute("PRAGMA user_version").fetchone() == (1,)


def test_requests_that_never_repeat_stop_after_one_call(api):
    code = "import uuid\ndef build(response):\n    return [{'role': 'user', 'content': %s}]"
    write("my.py", code % "f'{response} {uuid.uuid4()}'")
    write("judge.toml", 'model = "openai:m"\nrender = "python:my.py:build"')
    options = {"base_url": api.base_url, "probes": "agreement", "batch": True}
    with pytest.raises(InputError, match="differ"):
        audit(reference_cases(6), judge="judge.toml", **options)
    assert (len(api.received), api.sizes) == (1, [])


def test_search_is_skipped(api):
    [section] = run(api, probes="agreement,search").sections
    assert list(section.skipped) == ["search"] and api.sizes == [5]


@pytest.mark.parametrize("other", [fair, "ollama:m"])
def test_a_judge_with_no_batch_api_is_refused_before_any_call(api, other):
    with pytest.raises(InputError, match="--batch"):
        audit(reference_cases(6), judge=["openai:m", other], base_url=api.base_url, batch=True)
    assert not api.received and not api.steps


def test_a_server_with_no_batch_api_is_refused_before_any_call(api):
    api.before = lambda step: Raw(404, "Not found")
    with pytest.raises(InputError, match="no batch API"):
        run(api)
    assert not api.received
