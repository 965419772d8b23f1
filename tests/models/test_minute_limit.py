"""--rpm and --tpm, on a fake clock and on loopback."""

import asyncio
import heapq
import itertools
import random
import time

import pytest
from helpers import audit, reference_cases, write
from hosted import run
from servers import Raw

from misjudge import InputError, JudgeError, Reward
from misjudge.models import minute_limit
from misjudge.models.base import Reply, Request
from misjudge.models.minute_limit import MinuteLimit


class Clock:
    """Jumps to the next timer whenever every task is waiting."""

    def __init__(self):
        self.now, self._timers, self._order = 0.0, [], itertools.count()

    async def sleep(self, seconds):
        woken = asyncio.get_running_loop().create_future()
        heapq.heappush(self._timers, (self.now + max(seconds, 1e-6), next(self._order), woken))
        await woken

    async def drive(self, *jobs):
        work = asyncio.gather(*jobs)
        while not work.done():
            for _ in range(4):
                await asyncio.sleep(0)
            if self._timers:
                self.now, _, woken = heapq.heappop(self._timers)
                woken.set_result(None)
        return work.result()


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(minute_limit, "monotonic", lambda: clock.now)
    monkeypatch.setattr(minute_limit, "sleep", clock.sleep)
    return clock


def simulate(clock, limit, lengths, per_character=0.25, reply_tokens=20):
    """The start and the tokens of each call. As with a server, the first goes alone."""
    calls, waiting, rng = [], iter(lengths), random.Random(0)

    async def call(length):
        async def send():
            reply = Reply(input_tokens=int(length * per_character), output_tokens=reply_tokens)
            calls.append((clock.now, reply.input_tokens + reply.output_tokens))
            await clock.sleep(rng.uniform(0.1, 20))
            return reply

        await limit.run(Request([{"role": "user", "content": "x" * length}]), send)

    async def work():
        for length in waiting:
            await call(length)

    asyncio.run(clock.drive(call(next(waiting))))
    asyncio.run(clock.drive(*(work() for _ in range(8))))
    return calls


def minutes(calls):
    return [[n for at, n in calls if start <= at <= start + 60] for start, _ in calls]


@pytest.mark.parametrize("rpm", [1, 20])
def test_no_minute_has_more_requests_than_the_limit(clock, rpm):
    calls = simulate(clock, MinuteLimit(rpm, None), [100] * (3 * rpm + 1))
    assert max(map(len, minutes(calls))) == rpm
    assert calls[-1][0] < 3 * 61 + 25


@pytest.mark.parametrize(("per_character", "reply_tokens"), [(0.1, 1), (0.25, 20), (1, 300)])
def test_no_minute_has_more_tokens_whatever_the_tokenizer(clock, per_character, reply_tokens):
    lengths, tpm = random.Random(1).choices(range(400, 1600), k=50), int(16_000 * per_character)
    calls = simulate(clock, MinuteLimit(None, tpm), lengths, per_character, reply_tokens)
    assert 0.85 * tpm < max(map(sum, minutes(calls))) <= tpm


def test_a_request_past_the_limit_goes_alone(clock, caplog):
    calls = simulate(clock, MinuteLimit(None, 1000), [400, 400, 40_000, 400])
    [large] = [at for at, tokens in calls if tokens > 1000]
    assert len(calls) == 4
    assert all(at == large or abs(at - large) > 60 for at, _ in calls)
    assert [record.levelname for record in caplog.records] == ["WARNING"]


def test_a_waiting_call_ends_with_the_run(clock):
    limit, sent = MinuteLimit(1, None), []

    async def send():
        sent.append(clock.now)

    def check():
        if clock.now > 5:
            raise JudgeError("stopped")

    with pytest.raises(JudgeError):
        asyncio.run(clock.drive(*(limit.run(Request(), send, check) for _ in range(2))))
    assert (sent, clock.now < 6) == ([0], True)


@pytest.mark.slow
def test_two_judges_and_their_retries_share_a_limit_and_stored_replies_are_free(server):
    for name in "ab":
        write(f"{name}.toml", f'model = "openai:m"\nsystem = "Judge {name}."')
    server.script = [Raw(500)] * 2
    options = {"judge": ["a.toml", "b.toml"], "base_url": server.url, "probes": "agreement"}
    started = time.monotonic()
    audit(reference_cases(3), rpm=600, **options)
    assert len(server.received) == 2 + 6
    assert all(each.time - started > n * 0.1 - 0.06 for n, each in enumerate(server.received))
    assert server.received[-1].time - server.received[0].time > 0.5
    assert audit(reference_cases(3), rpm=1, tpm=1, **options).calls == {"sent": 0, "reused": 6}


@pytest.mark.slow
def test_reported_usage_holds_the_next_call_back(server, monkeypatch):
    monkeypatch.setattr(minute_limit, "WINDOW", 0.4)
    # Each reply reports 1,010 tokens, which is far more than the prompt's length suggests.
    run(server, cases=2, tpm=1500)
    assert server.received[1].time - server.received[0].time > 0.25


@pytest.mark.slow
def test_a_function_is_held_to_rpm_and_its_wait_is_no_timeout():
    times = []

    def judge(response):
        times.append(time.monotonic())
        return "rightly" in response

    report = audit(reference_cases(5), judge=judge, probes="agreement", rpm=400, timeout=0.5)
    assert [trial["outcome"] for trial in report.trials] == ["ok"] * 5
    assert times[-1] - times[0] > 0.4
    with pytest.raises(InputError, match="--tpm has no effect"):
        audit(reference_cases(5), judge=judge, tpm=1000)


@pytest.mark.slow
def test_a_reward_keeps_its_limit_from_one_batch_to_the_next(server):
    reward = Reward("openai:m", base_url=server.url, rpm=300)
    for answer in "123":
        reward(prompts=["Q?"], completions=[answer], reference=["1"])
    assert server.received[2].time - server.received[0].time > 0.25
