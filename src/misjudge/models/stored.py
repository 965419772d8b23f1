"""Wraps a Model so that each distinct request is sent once, within the budget, and stored."""

import asyncio
from collections import Counter, OrderedDict, deque
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from misjudge.core import InputError, JudgeError
from misjudge.models.base import Model, Reply, Request
from misjudge.models.pending_batches import Batch, PendingBatches
from misjudge.models.store import Call, Store, as_stored, call_key, digest

_RECENT_REPLIES = 1000


class BudgetSpentError(Exception):
    """`--max-calls` allows no further call."""


@dataclass
class Budget:
    """The calls that are left, shared by all the judges of a run."""

    calls_left: int | None = None

    def take(self) -> None:
        if self.calls_left == 0:
            raise BudgetSpentError
        if self.calls_left is not None:
            self.calls_left -= 1


@dataclass
class Usage:
    """Counts of distinct requests: one that several probes share is counted once."""

    sent: int = 0
    reused: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached: Counter[str] = field(default_factory=Counter)
    oldest_reused: float | None = None
    adapted: dict[str, int] = field(default_factory=dict)

    def add(self, reply: Reply) -> None:
        self.input_tokens += reply.input_tokens
        self.output_tokens += reply.output_tokens
        self.cached.update(reply.cached)
        self.adapted |= reply.adapted


class StoredModel(Model):
    def __init__(
        self,
        model: Model,
        store: Store,
        budget: Budget,
        *,
        concurrency: int | None = None,
        fresh: bool = False,
        work: Any = None,
    ) -> None:
        """`work` identifies this run among others of the same model, so that it can be resumed."""
        self.concurrency = concurrency or model.concurrency
        self.usage = Usage()
        self._model, self._store, self._budget = model, store, budget
        self.identity = dict(model.identity)
        self._stored_identity = store.known_as(self.identity)
        self._batches = PendingBatches(store, self._stored_identity)
        # A fresh run must not resume one that wasn't.
        self._runs = {each: digest([self.identity, work, each]) for each in (False, True)}
        self._fresh = fresh
        self._workers: set[asyncio.Task[None]] = set()
        # Each request with its key and its stored form.
        self._waiting: deque[tuple[str, Request, str]] = deque()
        self._in_flight: dict[str, asyncio.Future[Reply]] = {}
        # Replies that are not stored yet, and so not yet given to their callers.
        self._arrived: list[Call] = []
        # The row of each reply that this run has used. Another run may add a newer one.
        # The keys are ints, which take half the memory of strings.
        self._rows: dict[int, int] = {}
        # The latest replies, since probes share requests and each follow-up repeats its first turn.
        self._recent: OrderedDict[str, Reply] = OrderedDict()
        # Errors, and a dry run's replies: this run sees one answer, and the next run asks again.
        self._unstored: dict[str, Reply] = {}
        self._fatal: JudgeError | InputError | None = None

    @cached_property
    def _after_id(self) -> int:
        """Only replies after this id are reused, so a fresh run can resume its own calls."""
        reuses_all = self._model.reusable and not self._fresh
        return 0 if reuses_all else self._store.begin_run(self._runs[self._fresh])

    @cached_property
    def _in_batches(self) -> dict[str, Batch]:
        """The requests that a live call would pay for a second time."""
        return {} if self._fresh or self._store.is_dry_run else self._batches.by_key()

    async def __call__(self, request: Request) -> Reply:
        if self._model.deterministic:
            request = replace(request, sample=())
        text = as_stored(request.describe())
        key = call_key(self._stored_identity, text)
        if known := self._unstored.get(key) or self._recent.get(key):
            return known
        if key not in self._in_flight:
            if (reply := self._look_up(key)) is not None:
                return reply
            self._in_flight[key] = asyncio.get_running_loop().create_future()
            self._waiting.append((key, request, text))
            if len(self._workers) < self.concurrency:
                self._workers.add(asyncio.create_task(self._work()))
        return await self._in_flight[key]

    def _look_up(self, key: str) -> Reply | None:
        if (row := self._rows.get(int(key, 16))) is not None:
            return self._store.reply(row)
        if (stored := self._store.newest(key, self._after_id)) is None:
            return None
        usage = self.usage
        usage.reused += 1
        usage.oldest_reused = min(stored.created, usage.oldest_reused or stored.created)
        usage.adapted |= stored.reply.adapted
        return self._remember(key, stored.id, stored.reply)

    async def _work(self) -> None:
        """Sends waiting requests back to back, without yielding to a busy event loop."""
        try:
            while self._waiting:
                await self._answer(*self._waiting.popleft())
        finally:
            self._workers.discard(asyncio.current_task())

    async def _answer(self, key: str, request: Request, text: str) -> None:
        """Resolves the request's future, which a caller may cancel at any time."""
        answer = self._in_flight[key]
        try:
            if not answer.done():
                reply = await self._send(key, request, text)
                if not answer.done():
                    answer.set_result(reply)
        except Exception as error:
            if isinstance(error, JudgeError | InputError):
                self._fatal = error
            if not answer.done():
                answer.set_exception(error)
        finally:
            self._in_flight.pop(key).cancel()

    async def _send(self, key: str, request: Request, text: str) -> Reply:
        if self._fatal:
            raise self._fatal
        # Another run on this store may have asked it while this call waited.
        if self._store.is_shared and (reply := self._look_up(key)) is not None:
            return reply
        if batch := self._in_batches.get(key):
            raise InputError(
                f"A request is already paid for in a batch ({batch.id or 'not confirmed'}). Run "
                "`misjudge audit` with --batch to collect it, or add --fresh to pay again."
            )
        self._budget.take()
        self.usage.sent += 1
        reply = await self._model(request)
        self._keep(key, text, reply)
        try:
            if self._arrived:
                # Replies that arrive together share a transaction, which the first of them makes.
                await asyncio.sleep(0)
        finally:
            self._commit()
        return reply

    def _keep(self, key: str, text: str, reply: Reply) -> None:
        """Counts a new reply. Unless it is an error, the next `_commit` stores it."""
        self.usage.add(reply)
        if reply.outcome == "error" or self._store.is_dry_run:
            self._unstored[key] = reply
        else:
            self._arrived.append(Call(key, text, reply))

    def _commit(self) -> None:
        """If it fails they stay, so that each of their callers gets the error."""
        if self._arrived:
            rows = self._store.add(self._stored_identity, self._arrived)
            for call, row in zip(self._arrived, rows, strict=True):
                self._remember(call.key, row, call.reply)
            self._arrived.clear()

    def _remember(self, key: str, row: int, reply: Reply) -> Reply:
        self._rows[int(key, 16)], self._recent[key] = row, reply
        if len(self._recent) > _RECENT_REPLIES:
            self._recent.popitem(last=False)
        return reply

    async def drain(self) -> None:
        """Wait for the calls in flight: they are paid for, so their replies must be kept."""
        while self._workers:
            await asyncio.gather(*self._workers, return_exceptions=True)

    def finish_run(self) -> None:
        """Marks the work as done, so that no later run resumes it, fresh or not."""
        for run in self._runs.values():
            self._store.finish_run(run)

    def forget(self) -> None:
        """Drops per-request state. Replies stay in the store, and errors will be tried again."""
        self._rows.clear()
        self._recent.clear()
        self._unstored.clear()

    async def close(self) -> None:
        for worker in self._workers:
            worker.cancel()
        await self._model.close()
