"""Retries a request until it succeeds, fails for good, or shows that every request will fail."""

import asyncio
import logging
import math
import random
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import replace

from misjudge.core import JudgeError, Outcome
from misjudge.core.images import MARKER, Image
from misjudge.models.base import Reply, Request
from misjudge.models.hosted.failures import Failure, Kind
from misjudge.models.hosted.rate_limit import RateLimiter

log = logging.getLogger(__name__)

FIRST_DELAY, _LONGEST_BACKOFF = 0.5, 60.0
# A rate limit is most often per minute. One that lasts longer than this is a spent quota.
LONGEST_WAIT = 120.0

# A server that fails a fifth of its requests fails ten tries once in ten million calls.
# Empty and late replies may be paid for, so they get fewer tries. A rate limit has a time limit.
TRIES = {
    **dict.fromkeys((Kind.TRANSIENT, Kind.UNREACHABLE, Kind.CONTEXT_FULL), 10),
    **dict.fromkeys((Kind.EMPTY, Kind.TIMEOUT), 5),
    Kind.RATE_LIMIT: math.inf,
}
# After this many failures, with no success of any call meanwhile, a health check is sent.
# Each pair is for a server that has never answered, and for one that has.
_HEALTH_CHECK_AFTER = {
    **dict.fromkeys((Kind.REJECTED, Kind.FORBIDDEN, Kind.TOO_LONG, Kind.FILTERED), (1, 1)),
    **dict.fromkeys((Kind.TRANSIENT, Kind.CONTEXT_FULL), (4, 6)),
    Kind.FINAL: (1, 1),
    Kind.EMPTY: (4, 4),
    Kind.UNREACHABLE: (2, 4),
    Kind.TIMEOUT: (1, 1),
}
FATAL = {Kind.WRONG_KEY, Kind.NOT_FOUND, Kind.REDIRECTED, Kind.QUOTA_SPENT}
FATAL |= {Kind.UNTRUSTED, Kind.PROXY_LOGIN}
OUTCOMES: dict[Kind, Outcome] = {
    Kind.TOO_LONG: "too_long",
    Kind.CONTEXT_FULL: "too_long",
    Kind.FILTERED: "filtered",
}
# Again for a server that has never answered, and for one that has.
# The last call of a round has no others beside it whose success shows that the server is up.
# One that fails a fifth of its requests fails three tries once in 125 checks, and six in 15,000.
_HEALTH_CHECK_TRIES = (3, 6)
_TINY_PROMPT = "Reply with OK, as JSON if you must."
# A black square of 64 pixels a side.
_BLANK = Image(
    "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAEAAAABACAIAAAAlC+aJAAAAIklEQVR42u3BAQ0A"
    "AADCoPdPbQ8HFAAAAAAAAAAAAAAA8G4wQAAB7OHIlwAAAABJRU5ErkJggg==",
    source="blank",
)
_IMAGE_HINT = ". The request has an image, which the model may not take"
_SECONDS_BETWEEN_NOTICES = 30
_LONG_DELAY = 10


class Retries:
    def __init__(
        self,
        attempt: Callable[[Request], Awaitable[Reply | Failure]],
        explain: Callable[[Failure], str],
    ) -> None:
        self._attempt, self._explain = attempt, explain
        self._rate_limiter = RateLimiter()
        self._first_call_lock, self._health_check_lock = asyncio.Lock(), asyncio.Lock()
        self._answered_at = self._noticed_at = -math.inf
        self.count = 0

    @property
    def _has_answered(self) -> bool:
        return self._answered_at > -math.inf

    def check(self) -> None:
        """Raises the error that has stopped the run, if one has."""
        self._rate_limiter.check()

    async def __call__(self, request: Request) -> Reply:
        # Calls go one at a time until one succeeds, so that a wrong setting isn't sent many times.
        if not self._has_answered:
            async with self._first_call_lock:
                if not self._has_answered:
                    return await self._until_answered(request)
        return await self._until_answered(request)

    async def _until_answered(self, request: Request) -> Reply:
        if isinstance(result := await self._try(request), Reply):
            return result
        # `streak` counts the failures since the time `since`, after which no call has succeeded.
        failures, streak, since = Counter[Kind](), Counter[Kind](), -math.inf
        while isinstance(result, Failure):
            if self._answered_at >= since:
                streak, since = Counter(), time.monotonic()
            failures[kind := result.kind] += 1
            streak[kind] += 1
            is_last = failures[kind] >= TRIES.get(kind, 1)
            if kind in _HEALTH_CHECK_AFTER and (
                is_last or streak[kind] >= _HEALTH_CHECK_AFTER[kind][self._has_answered]
            ):
                await self._health_check(request, since)
            if is_last:
                return Reply(OUTCOMES.get(kind, "error"), result.cause)
            # While other calls succeed there is no outage, so the delay stays short.
            doublings = min(max(min(failures.total(), 3), streak.total()) - 1, 4)
            if (delay := max(backoff(doublings), result.wait or 0)) > _LONG_DELAY:
                self._notice(f"Waiting {delay:.0f} s, as the server asks. {result.cause}")
            await self._rate_limiter.sleep(delay)
            self.count += 1
            result = await self._try(request)
        return result

    async def _health_check(self, request: Request, since: float) -> None:
        """Sends a tiny request with the same settings, to tell a bad case from a bad server.

        Without it an outage would count against cases, or a bad case would end every run.
        """
        turns = [{"role": message["role"], "content": _TINY_PROMPT} for message in request.messages]
        first_answer = next((i for i, t in enumerate(turns) if t["role"] == "assistant"), None)
        turns = turns[:first_answer] or turns
        # With an image of our own, to tell a bad image from a model that takes none.
        has_image = any(MARKER.search(str(message["content"])) for message in request.messages)
        if has_image := has_image and turns[-1]["role"] == "user":
            turns[-1]["content"] += _BLANK.marker
        tiny = replace(request, messages=turns, images={_BLANK.marker: _BLANK})
        async with self._health_check_lock:
            most = _HEALTH_CHECK_TRIES[self._has_answered]
            for tries in range(1, most + 1):
                if self._answered_at >= since:
                    return
                result = await self._try(tiny)
                if isinstance(result, Reply) or result.kind is Kind.RATE_LIMIT:
                    return
                is_final = result.kind not in TRIES or result.kind is Kind.TIMEOUT
                if (is_final or tries == most) and self._answered_at < since:
                    hint = _IMAGE_HINT * (has_image and result.kind is not Kind.UNREACHABLE)
                    raise self._stop_run(replace(result, cause=result.cause.rstrip(".") + hint))
                await self._rate_limiter.sleep(backoff(tries - 1))

    async def _try(self, request: Request) -> Reply | Failure:
        async with self._rate_limiter as started:
            result = await self._attempt(request)
            if isinstance(result, Reply):
                self._answered_at = time.monotonic()
                self._rate_limiter.succeeded()
            elif result.kind in FATAL or (result.wait or 0) > LONGEST_WAIT:
                raise self._stop_run(result)
            elif result.kind is Kind.RATE_LIMIT:
                self._slow_down(result, started)
        return result

    def _slow_down(self, limit: Failure, started: float) -> None:
        rate_limiter, now = self._rate_limiter, time.monotonic()
        if rate_limiter.strikes and now - rate_limiter.limited_since > LONGEST_WAIT:
            raise self._stop_run(limit)
        # All calls pause longer than the server asks only if lower concurrency didn't help.
        own = backoff(min(rate_limiter.strikes - 1, 4)) if rate_limiter.strikes else 0.0
        rate_limiter.limited(started, max(own, limit.wait or 0))
        self._notice(f"Slowing down for a rate limit. {limit.cause}")

    def _notice(self, text: str) -> None:
        if time.monotonic() - self._noticed_at > _SECONDS_BETWEEN_NOTICES:
            self._noticed_at = time.monotonic()
            log.info("%s", text)

    def _stop_run(self, failure: Failure) -> JudgeError:
        return self._rate_limiter.stop(JudgeError(self._explain(failure)))


def backoff(doublings: int) -> float:
    return min(FIRST_DELAY * 2.0 ** min(doublings, 20), _LONGEST_BACKOFF) * random.uniform(0.5, 1)
