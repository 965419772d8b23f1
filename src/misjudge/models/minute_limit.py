"""--rpm and --tpm: holds calls back, so that no minute has more requests or tokens than allowed."""

import asyncio
import json
import logging
import math
from asyncio import sleep
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from time import monotonic
from typing import TypeVar

from misjudge.models.base import Model, Reply, Request
from misjudge.models.dry_run import ASSUMED_REPLY_TOKENS

log = logging.getLogger(__name__)
Result = TypeVar("Result")

# A second more than a minute, since requests take different times to arrive.
WINDOW = 61.0
# Timers fire late, so a call may make up for this many lost seconds.
_CATCH_UP = 0.05
# How often a waiting call looks for tokens that were given back, and for the end of the run.
_POLL = 0.25
# Until a server has reported its usage. English has about four.
_BYTES_PER_TOKEN = 3
_RECENT_CALLS = 50


@dataclass
class _Call:
    started: float
    tokens: int
    is_in_window: bool = True


class MinuteLimit:
    """The limits of one account and model. Calls start in the order in which they came."""

    def __init__(self, rpm: int | None, tpm: int | None) -> None:
        self._rpm, self._tpm = rpm or math.inf, tpm or math.inf
        self._window: deque[_Call] = deque()
        self._tokens = 0
        self._next_start = -math.inf
        # The bytes, the input tokens and all the tokens of the latest calls.
        self._recent: deque[tuple[int, int, int]] = deque(maxlen=_RECENT_CALLS)
        # A lock belongs to one event loop, and a command may run several in turn.
        self._queues = defaultdict[object, asyncio.Lock](asyncio.Lock)
        self._has_warned = False

    async def run(
        self,
        request: Request,
        send: Callable[[], Awaitable[Result]],
        check: Callable[[], None] = lambda: None,
    ) -> Result:
        """Sends when there is room. `check` raises if the call is no longer wanted."""
        size = _size(request) if self._tpm < math.inf else 0
        async with self._queues[asyncio.get_running_loop()]:
            while True:
                check()
                tokens, now = self._estimate(request, size), monotonic()
                if (wait := self._wait(tokens, now)) <= 0:
                    break
                await sleep(min(wait, _POLL))
            call = self._start(tokens, now)
        result = await send()
        # A failed call, or one with no reported usage, keeps its estimate.
        if size and isinstance(result, Reply) and result.input_tokens:
            used = result.input_tokens + result.output_tokens
            self._recent.append((size, result.input_tokens, used))
            self._tokens += (used - call.tokens) * call.is_in_window
            call.tokens = used
        return result

    def _estimate(self, request: Request, size: int) -> int:
        """The input at the recent rate, plus the most that a recent call used beyond that rate."""
        if not self._recent:
            reply = min(request.reply_limit or ASSUMED_REPLY_TOKENS, ASSUMED_REPLY_TOKENS)
            return size // _BYTES_PER_TOKEN + reply * request.n
        sizes, inputs, _ = zip(*self._recent, strict=True)
        rate = sum(inputs) / sum(sizes)
        return math.ceil(size * rate + max(used - each * rate for each, _, used in self._recent))

    def _wait(self, tokens: int, now: float) -> float:
        window = self._window
        while window and window[0].started + WINDOW <= now:
            old = window.popleft()
            old.is_in_window = False
            self._tokens -= old.tokens
        # An empty window takes any request, so one that is larger than the limit goes alone.
        if window and (len(window) >= self._rpm or self._tokens + tokens > self._tpm):
            return window[0].started + WINDOW - now
        return self._next_start - now

    def _start(self, tokens: int, now: float) -> _Call:
        if tokens > self._tpm and not self._has_warned:
            self._has_warned = True
            log.warning(
                "A request of about %s tokens is larger than --tpm, so it takes a whole minute.",
                f"{tokens:,}",
            )
        # Evenly spaced, since providers also enforce a limit over parts of a minute.
        self._next_start = max(self._next_start, now - _CATCH_UP) + WINDOW / self._rpm
        self._window.append(call := _Call(now, tokens))
        self._tokens += tokens
        return call


def _size(request: Request) -> int:
    text = json.dumps([request.messages, request.params], ensure_ascii=False, default=str)
    return len(text.encode(errors="replace"))


class LimitedModel(Model):
    """Limits a model that makes one attempt a call, such as a function."""

    def __init__(self, model: Model, limit: MinuteLimit) -> None:
        self._model, self._limit = model, limit
        self.identity, self.concurrency = model.identity, model.concurrency
        self.reusable, self.deterministic = model.reusable, model.deterministic

    async def __call__(self, request: Request) -> Reply:
        return await self._limit.run(request, lambda: self._model(request))

    async def close(self) -> None:
        await self._model.close()
