"""Servers that fail: for a moment, for one case, or for good."""

import gzip
import socket
import threading
import time

import pytest
from hosted import KEY, REPLIES, run, trial_after
from servers import DROP, RESET, Raw, anthropic_reply, grade, ollama_reply, openai_reply

from misjudge import JudgeError, Report


def error(status, message="x", **fields):
    return Raw(status, {"error": {"message": message, **fields}})


def gemini_error(status, message, **fields):
    return Raw(status, [{"error": {"code": status, "message": message, **fields}}])


def choice(**fields):
    return {"choices": [fields]}


@pytest.mark.parametrize(
    ("provider", "reply", "outcome"),
    [
        ("openai", lambda: openai_reply(""), "unparsed"),
        ("openai", lambda: openai_reply(None), "error"),
        ("openai", lambda: openai_reply(None, "length"), "truncated"),
        ("openai", lambda: openai_reply(None, refusal="No."), "refused"),
        ("openai", lambda: openai_reply("Yes", "content_filter"), "filtered"),
        ("openai", lambda: error(400, code="context_length_exceeded"), "too_long"),
        ("openai", lambda: error(400, type="exceed_context_size_error"), "too_long"),
        ("openai", lambda: error(400, "Something about this case"), "error"),
        ("openai", lambda: error(429, "Request too large for m on tokens per min"), "error"),
        ("openai", lambda: Raw(403, "<html>Blocked by the firewall"), "error"),
        ("openai", lambda: Raw(503, "Yes"), "error"),
        ("openai", lambda: choice(message={"content": 1}), "error"),
        ("openai", lambda: openai_reply("Yes" + " " * 1_000_000), "error"),
        (
            "openai",
            lambda: choice(message={"content": "Yes"}, finish_reason="repetition"),
            "truncated",
        ),
        ("openai", lambda: error(400, code="invalid_prompt"), "filtered"),
        ("openai", lambda: error(400, code="cyber_policy"), "filtered"),
        ("openai", lambda: error(200, code="bio_policy"), "filtered"),
        ("anthropic", lambda: error(400, "Output blocked by content filtering policy"), "filtered"),
        ("azure", lambda: error(400, code="content_filter"), "filtered"),
        ("gemini", lambda: choice(finish_reason="content_filter: OTHER"), "filtered"),
        ("gemini", lambda: gemini_error(400, "exceeds the maximum number of tokens"), "too_long"),
        ("openrouter", lambda: error(200, "Your input was flagged", code=403), "filtered"),
        ("openrouter", lambda: choice(message={"content": "Yes"}, error={"code": 502}), "error"),
        ("openrouter", lambda: choice(message={"content": "Yes"}, finish_reason="error"), "error"),
        ("anthropic", lambda: anthropic_reply([], "refusal"), "refused"),
        ("anthropic", lambda: anthropic_reply("Yes", "max_tokens"), "truncated"),
        ("anthropic", lambda: error(400, "prompt is too long"), "too_long"),
        ("ollama", lambda: ollama_reply("Yes", "length"), "truncated"),
        ("ollama", lambda: {**ollama_reply("Yes"), "done": False}, "error"),
    ],
)
@pytest.mark.slow
def test_a_failure_is_an_outcome_and_never_a_verdict(server, provider, reply, outcome):
    # The second run has only what failed left to ask, and must end as the first did.
    for _ in range(2):
        trial = trial_after(server, reply(), provider)
        assert (trial["outcome"], trial["verdict"]) == (outcome, None)
    mended = trial_after(server, REPLIES.get(provider, openai_reply)("Yes"), provider)
    assert mended["outcome"] == ("ok" if outcome == "error" else outcome)


@pytest.mark.parametrize(
    "reply",
    [
        error(429, details={"error_code": "enforced_spend_limit_reached"}),
        error(429, code="project_spend_limit_exceeded"),
    ],
)
def test_a_spend_limit_ends_the_run_at_once(server, reply):
    server.respond = lambda _: reply
    with pytest.raises(JudgeError, match="quota is spent"):
        run(server, "anthropic", cases=3)
    assert len(server.received) == 1


@pytest.mark.parametrize("status", [429, 500])
@pytest.mark.slow
def test_a_server_that_forbids_a_retry_gets_none(server, status):
    final = Raw(status, "No", {"X-Should-Retry": "false"})
    assert trial_after(server, final, "anthropic")["outcome"] == "error"
    assert sum("Question 1?" in str(body) for body in server.bodies) == 1
    server.respond = lambda _: final
    with pytest.raises(JudgeError, match="not to try again"):
        run(server, "anthropic", cases=3)


def test_a_server_that_asks_for_a_retry_gets_one(server):
    server.script = [Raw(400, "Again", {"x-should-retry": "true"})]
    assert [trial["outcome"] for trial in run(server).trials] == ["ok"]


@pytest.mark.slow
def test_a_body_is_read_only_up_to_the_limit(server):
    bomb = Raw(200, gzip.compress(b" " * 40_000_000, 1), {"Content-Encoding": "gzip"})
    assert "past the limit" in trial_after(server, bomb)["reply"]


PASSING = {
    "rate limit": Raw(429),
    "shared context": error(500, "Context size has been exceeded."),
    "overload": Raw(529),
    "time-out": Raw(408),
    "hang-up": DROP,
    "reset": RESET,
    "page": Raw(200, "<html>Yes"),
    "cut-off JSON": Raw(200, '{"choices": [{"message": {"content": "Yes'),
    "cut-off body": Raw(200, "{", {"Content-Length": "99"}),
    "nesting": Raw(200, "[" * 100_000),
    "error inside": Raw(200, {"error": "busy"}),
    "rate limit inside": error(200, code=429),
    "no choices": {"choices": []},
    "null": choice(message={"content": None}, finish_reason="stop"),
}


@pytest.mark.parametrize("failure", PASSING)
def test_a_passing_failure_is_tried_again(server, failure):
    server.script = [PASSING[failure]] * 2
    report = run(server)
    assert (report.trials[0]["verdict"], len(server.received)) == (True, 3)
    assert report.judges[0]["retries"] == 2


@pytest.mark.slow
def test_a_late_reply_is_asked_again(server):
    delays = [0, 1]
    server.respond = lambda body: time.sleep(delays.pop(0) if delays else 0) or yes
    yes = openai_reply("Yes")
    report = run(server, cases=2, timeout=0.3)
    assert ([t["verdict"] for t in report.trials], report.judges[0]["retries"]) == ([True, True], 1)


@pytest.mark.slow
def test_a_few_failures_after_a_lone_late_call_are_no_outage(server):
    yes = openai_reply("Yes")
    script = [(0, yes), (0.6, yes), *[(0, Raw(503))] * 4]

    def respond(body):
        delay, reply = script.pop(0) if script else (0, yes)
        return time.sleep(delay) or reply

    server.respond = respond
    assert [t["verdict"] for t in run(server, cases=2, timeout=0.3).trials] == [True, True]


@pytest.mark.parametrize(
    "limit",
    [
        Raw(429, headers={"retry-after-ms": "300"}),
        Raw(429, headers={"Retry-After": "0.3"}),
        gemini_error(429, "Please retry in 0.3s."),
    ],
)
@pytest.mark.slow
def test_all_calls_keep_the_servers_delay(server, limit):
    yes = openai_reply("Yes")
    server.script = [yes] * 10 + [limit]
    server.respond = lambda _: time.sleep(0.05) or yes
    run(server, cases=40)
    since = [request.time - server.received[10].time for request in server.received]
    # Calls already under way may arrive in the pause. With no pause, about thirty would.
    assert sum(0 < seconds < 0.29 for seconds in since) < 16
    assert max(since) > 0.29


@pytest.mark.slow
def test_calls_slow_down_together_and_recover(server):
    yes, lock, served, recovered = openai_reply("Yes"), threading.Lock(), [], threading.Event()

    def respond(_):
        with lock:
            if len(served) < 150 and server.active > 3:
                return Raw(429)
            served.append(1)
            is_late = len(served) > 300
        if is_late:
            if server.active >= 12:
                recovered.set()
            # Held, so that a busy machine has the time to start as many calls as it may.
            recovered.wait(0.5)
        time.sleep(0.02)
        return yes

    server.respond = respond
    report = run(server, cases=400, concurrency=16)
    assert {trial["outcome"] for trial in report.trials} == {"ok"}
    # With no slowing down, 13 of 16 calls would be refused over and over.
    assert len(server.received) - 400 < 150
    assert recovered.is_set()


FINAL = [
    (error(401, f"Bad key {KEY}"), "Bad key .hidden.*Check the key in MY_KEY", 1),
    (error(200, code="invalid_api_key"), "Check the key in MY_KEY", 1),
    (gemini_error(400, "API key not valid."), "not valid. Check the key", 1),
    (Raw(404, {"error": "model not found"}), "model not found", 1),
    (error(429, type="insufficient_quota"), "quota is spent", 1),
    (error(400, "Your credit balance is too low"), "quota is spent", 1),
    (error(400, "You have reached your specified API usage limits."), "quota is spent", 1),
    (error(200, "Insufficient credits", code=402), "quota is spent", 1),
    (gemini_error(429, "x", details=[{"quotaId": "RequestsPerDayPerModel"}]), "quota is spent", 1),
    (Raw(429, headers={"Retry-After": "86400"}), "a wait of 86,400 s", 1),
    (error(400, "Unsupported: 'temperature'"), "'temperature'.*settings", 2),
    (error(403, "No access to this model"), "No access.*Check the key", 2),
    (error(403, "Your account has been flagged"), "flagged", 2),
    (error(400, "'max_tokens' is too large for the context length"), "max_tokens.*settings", 2),
    (Raw(503, "Down"), "HTTP 503: Down.*server is running", 7),
]


@pytest.mark.parametrize(("answer", "message", "calls"), FINAL)
def test_a_final_failure_ends_the_run_at_once(server, monkeypatch, answer, message, calls):
    monkeypatch.setenv("MY_KEY", KEY)
    server.respond = lambda _: answer
    with pytest.raises(JudgeError, match=message):
        run(server, cases=30, probes=None, api_key_env="MY_KEY")
    assert len(server.received) == calls


@pytest.mark.parametrize(
    "outage",
    [
        *(PASSING[name] for name in ("overload", "reset", "rate limit", "null")),
        Raw(429, headers={"Retry-After": "0"}),
        error(402),
        error(400, "Gone"),
    ],
)
@pytest.mark.slow
def test_an_outage_halfway_is_not_counted_against_any_case(server, monkeypatch, outage):
    monkeypatch.setattr("misjudge.models.hosted.retries.LONGEST_WAIT", 0.1)
    server.script = [openai_reply("Yes")] * 50
    server.respond = lambda _: outage
    with pytest.raises(JudgeError):
        run(server, cases=200, out="out")
    partial = Report.load("out")
    assert (partial.partial, {trial["outcome"] for trial in partial.trials}) == (True, {"ok"})
    server.respond = lambda body: openai_reply(grade(body))
    assert run(server, cases=200).calls == {"sent": 150, "reused": 50}


def test_an_outage_is_not_counted_against_a_case_that_had_failed_before_it(server):
    def respond(body):
        is_unlucky = "Question 1?" in body["messages"][0]["content"]
        failed.extend([1] * is_unlucky)
        return Raw(503) if is_unlucky or len(failed) > 7 else choice(message={"content": "No"})

    failed = []
    server.respond = respond
    with pytest.raises(JudgeError, match="HTTP 503"):
        run(server, cases=2, concurrency=1)


@pytest.mark.slow
def test_a_probe_whose_calls_all_fail_does_not_pass_the_gate(server):
    def respond(body):
        return error(400) if body["messages"][1:] else choice(message={"content": grade(body)})

    server.respond = respond
    report = run(server, cases=60, probes="agreement,challenge")
    assert (report.findings[0].status, report.gate) == ("pass", "inconclusive")
    assert "challenge" in report.conclusion
    assert any(t["outcome"] == "error" for t in report.trials if t["probe"] == "challenge")


def test_a_dead_server_ends_the_run_within_seconds(server, monkeypatch):
    monkeypatch.setattr("misjudge.models.hosted.retries.FIRST_DELAY", 0.5)
    waits = []

    async def record(_, seconds):
        waits.append(seconds)

    monkeypatch.setattr("misjudge.models.hosted.rate_limit.RateLimiter.sleep", record)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(JudgeError, match="server is running"):
            run(server, cases=30, base_url=f"http://127.0.0.1:{closed.getsockname()[1]}/v1")
    assert 0 < sum(waits) <= 2


@pytest.mark.slow
def test_a_server_that_never_replies_ends_the_run(server):
    server.respond = lambda _: time.sleep(1) or DROP
    with pytest.raises(JudgeError, match=r"no reply within 0\.1 s.*--timeout"):
        run(server, cases=30, timeout=0.1)
    assert len(server.received) == 2
