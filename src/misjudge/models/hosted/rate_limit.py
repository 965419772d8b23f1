"""Slows all calls down together at a rate limit, and speeds them up again after it."""

import asyncio
import math
import time
from collections import deque
from contextlib import suppress

from misjudge.core import JudgeError

# Each success raises the concurrency limit by this much, so it doubles in about three rounds.
_GROWTH = 0.25


class RateLimiter:
    def __init__(self) -> None:
        # The concurrency limit.
        self._window = math.inf
        self._active = 0
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._resume_at = self._narrowed_at = -math.inf
        self._stopped = asyncio.Event()
        self._error: JudgeError | None = None
        # How many rounds of calls in a row met a rate limit, and when the first did.
        self.strikes = 0
        self.limited_since = 0.0

    async def __aenter__(self) -> float:
        """Waits until a call may start, and returns that time."""
        while True:
            self.check()
            if (pause := self._resume_at - time.monotonic()) > 0:
                await self.sleep(pause)
            elif self._active + 1 > self._window:
                self._waiting.append(woken := asyncio.get_running_loop().create_future())
                await woken
            else:
                break
        self._active += 1
        return time.monotonic()

    async def __aexit__(self, *_: object) -> None:
        self._active -= 1
        self._wake()

    def succeeded(self) -> None:
        self.strikes = 0
        self._window += _GROWTH

    def limited(self, started: float, pause: float) -> None:
        """Pauses all calls and halves the limit, once a round. Call it inside `async with`."""
        now = time.monotonic()
        self._resume_at = max(self._resume_at, now + pause)
        if started >= self._narrowed_at or not self.strikes:
            self.limited_since = self.limited_since if self.strikes else now
            self.strikes += 1
        if started >= self._narrowed_at:
            self._window, self._narrowed_at = max(1, min(self._window, self._active) / 2), now

    def stop(self, error: JudgeError) -> JudgeError:
        """Stops every waiting and later call with an error. Returns the first such error."""
        self._error = self._error or error
        self._stopped.set()
        self._wake()
        return self._error

    def check(self) -> None:
        if self._error:
            raise self._error

    async def sleep(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._stopped.wait(), seconds)

    def _wake(self) -> None:
        while self._waiting:
            if not (waiter := self._waiting.popleft()).done():
                waiter.set_result(None)
