"""A Model that collects the requests which the store can't answer, and sends them in batches."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from typing import Any

from misjudge.core import InputError, JudgeError
from misjudge.models.base import Model, Reply, Request
from misjudge.models.hosted import retries
from misjudge.models.hosted.batch_apis import BATCH_APIS, RemoteBatch
from misjudge.models.hosted.failures import Failure, Kind
from misjudge.models.hosted.model import HttpModel
from misjudge.models.pending_batches import Batch, BatchRequest
from misjudge.models.store import Call, Store, as_stored
from misjudge.models.stored import Budget, BudgetSpentError, StoredModel, Usage

log = logging.getLogger(__name__)

# What a batched call costs, as a share of the list price.
PRICE_SHARE = 0.5
# How many batches a request may be in, and how often the creation of a batch may fail.
TRIES = 3
# How long a batch whose creation was never confirmed may take to appear in the server's list.
SECONDS_TO_APPEAR = 30.0
_SECONDS_BETWEEN_NOTICES = 600
# After these, the server has certainly made no batch.
_REFUSALS = {Kind.REJECTED, Kind.FORBIDDEN, Kind.TOO_LONG, *retries.FATAL}


class PendingError(Exception):
    """The reply will come with the next wave of batches."""


class BatchModel(StoredModel):
    """While it is `collecting`, a request with no stored reply joins the wave and raises.

    `submit` and `receive` then store the wave's replies, under the keys that live calls have.
    """

    def __init__(self, model: Model, store: Store, budget: Budget, **options: Any) -> None:
        super().__init__(model, store, budget, **options)
        assert isinstance(model, HttpModel)
        self._live, self._api = model, BATCH_APIS[model.provider](model)
        # The part of `usage` that went in batches.
        self.batched = Usage()
        # By key, each request with its stored form.
        self.wave: dict[str, tuple[Request, str]] = {}
        self._is_collecting = False
        self._checked_settings: set[str] = set()
        self._charged: set[str] = set()
        # The replies of the last wave that nothing has asked for since.
        self._unread: set[str] = set()
        self._failures = Counter[str]()
        self._failed_creations = 0
        # The most requests to have queued at once, if the server has refused more.
        self._queue_limit: int | None = None

    @contextmanager
    def collecting(self) -> Iterator[None]:
        self.wave, self._is_collecting = {}, True
        self._recent.clear()
        try:
            yield
        finally:
            self._is_collecting = False
        if self._unread:
            raise InputError(
                f"The requests to {self._live.name} differ each time that they are made, so no "
                "batch can answer them. Take the time or the random text out of the prompt, or "
                "remove --batch."
            )

    def _look_up(self, key: str) -> Reply | None:
        self._unread.discard(key)
        return super()._look_up(key)

    async def _send(self, key: str, request: Request, text: str) -> Reply:
        if request.is_test or not self._is_collecting:
            return await super()._send(key, request, text)
        self.wave[key] = request, text
        raise PendingError

    async def submit(self, *, live: bool) -> None:
        """Sends the wave, unless some of it is pending. It drops requests past the budget."""
        if not self.wave:
            return
        self._live.check_key()
        with self._explaining():
            async with self._batches.lock():
                for batch in self._batches.all():
                    if batch.id is None:
                        await self._find(batch)
                # A resumed run knows a few follow-ups early, which aren't worth a batch and a wait.
                if self._wave_batches():
                    return
                # Another run on this store may have answered some.
                new = [key for key in self.wave if not self._look_up(key)]
                if new := self._within_budget(new):
                    await self._check_api()
                    new = [key for key in new if not await self._goes_live(key, live)]
                    await self._submit_all(new[: self._queue_limit])

    def _within_budget(self, keys: Sequence[str]) -> list[str]:
        """As in a live run, a retry doesn't count as a call."""
        for key in keys:
            try:
                if key not in self._charged:
                    self._budget.take()
                    self._charged.add(key)
            except BudgetSpentError:
                del self.wave[key]
        return [key for key in keys if key in self.wave]

    async def _check_api(self) -> None:
        try:
            await self._api.newest()
        except Failure as failure:
            if failure.kind is not Kind.NOT_FOUND:
                raise
            raise InputError(
                f"{self._live.connection.address} has no batch API ({failure.cause}). "
                "Remove --batch, or check --base-url."
            ) from None

    async def _goes_live(self, key: str, always: bool) -> bool:
        """The first request with such settings goes live, so that a refusal doesn't take a day."""
        request, text = self.wave[key]
        settings = as_stored([request.params, request.wants_logprobs, request.n])
        if settings in self._checked_settings and not always:
            return False
        self._checked_settings.add(settings)
        self.usage.sent += key not in self._failures
        self._keep_unread(key, text, await self._live(request))
        return True

    def _keep_unread(self, key: str, text: str, reply: Reply) -> None:
        self._keep(key, text, reply)
        self._commit()
        if key not in self._unstored:
            self._unread.add(key)

    async def _submit_all(self, keys: Sequence[str]) -> None:
        api, lines, requests, size = self._api, list[bytes](), dict[str, BatchRequest](), 0
        for key in keys:
            request, text = self.wave[key]
            body, adapted = self._live.prepare(request)
            line = api.line(key, body)
            if lines and (len(lines) == api.most_requests or size + len(line) > api.most_bytes):
                await self._create(lines, requests)
                lines, requests, size = [], {}, 0
            lines.append(line)
            requests[key], size = BatchRequest(text, adapted), size + len(line) + 1
        if lines:
            await self._create(lines, requests)

    async def _create(self, lines: Sequence[bytes], requests: Mapping[str, BatchRequest]) -> None:
        """The batch is recorded first, so that it can be found if its id never reaches us."""
        body_of = await self._api.upload(lines)
        batch = self._batches.add(requests, after=await self._api.newest())
        try:
            self._batches.update(batch._replace(id=await self._api.create(body_of(batch))))
        except Failure as failure:
            if failure.kind in _REFUSALS:
                self._batches.remove(batch)
                raise
            if await self._find(batch):
                return
            self._failed_creations += 1
            if self._failed_creations == TRIES:
                raise
            await self._create(lines, requests)

    async def _find(self, batch: Batch) -> bool:
        """Stores the id of a batch that has none, or forgets the batch if the server lacks it."""
        log.info("The server didn't confirm a batch. Looking for it, so as not to pay twice.")
        deadline, known, tries = time.monotonic() + SECONDS_TO_APPEAR, self._batches.known_ids(), 0
        while not (found := [each for each in await self._api.find(batch) if each not in known]):
            if (left := deadline - time.monotonic()) <= 0:
                self._batches.remove(batch)
                return False
            await asyncio.sleep(min(retries.backoff(tries := tries + 1), left))
        self._batches.update(batch._replace(id=found[0]))
        return True

    def announce(self) -> None:
        for batch in self._wave_batches():
            size = f"{batch.size:,}"
            log.info("Batch %s holds %s requests to %s.", batch.id, size, self._live.name)

    def _wave_batches(self) -> list[Batch]:
        sent = self._batches.by_key()
        return list(dict.fromkeys(sent[k] for k in self.wave if k in sent and sent[k].id))

    async def receive(self) -> None:
        """Waits for the batches that hold the wave's requests, and stores all their replies."""
        for batch in self._wave_batches():
            with self._explaining():
                try:
                    remote = await self._wait(str(batch.id))
                    async with self._batches.lock():
                        # Another run on this store may have been first.
                        if batch in self._batches.all():
                            await self._store_results(batch, remote)
                except Failure as failure:
                    if failure.kind is not Kind.NOT_FOUND:
                        raise
                    await self._give_up(batch)

    async def _wait(self, batch_id: str) -> RemoteBatch:
        state, noticed_at, polls = "", 0.0, count()
        while not (remote := await self._api.status(batch_id)).has_ended:
            if remote.state != state or time.monotonic() - noticed_at > _SECONDS_BETWEEN_NOTICES:
                state, noticed_at = remote.state, time.monotonic()
                log.info(
                    "Batch %s: %s. It is safe to quit: the same command picks it up.",
                    batch_id,
                    state.replace("_", " "),
                )
            await asyncio.sleep(retries.backoff(next(polls)))
        log.info("Batch %s: %s.", batch_id, remote.state)
        return remote

    async def _give_up(self, batch: Batch) -> None:
        if not self._fresh:
            raise JudgeError(
                f"The server doesn't have the batch {batch.id} or its results. Use a key of the "
                "project that sent it. If it was deleted, add --fresh to pay for the audit again."
            )
        async with self._batches.lock():
            self._batches.remove(batch)

    async def _store_results(self, batch: Batch, remote: RemoteBatch) -> None:
        waiting, failed, strangers = self._batches.requests(batch), dict[str, Failure](), set[str]()

        def on_result(key: str, result: Reply | Failure) -> None:
            if key not in waiting:
                strangers.add(key)
            elif isinstance(result, Failure) and result.kind not in retries.OUTCOMES:
                failed[key] = result
            else:
                if isinstance(result, Failure):
                    result = Reply(retries.OUTCOMES[result.kind], result.cause)
                text, adapted = waiting.pop(key)
                self._take(key, text, replace(result, adapted=adapted))
                self._batches.remove_request(key)

        await self._api.read_results(remote, on_result)
        if strangers and not failed and len(waiting) == batch.size:
            # `_find` took another program's batch for ours, which may come later in the list.
            self._batches.update(batch._replace(id=None, after=remote.created))
            return
        self._batches.remove(batch)
        if remote.error:
            self._on_failed_batch(batch, remote)
            return
        absent = Failure(Kind.TRANSIENT, f"the batch is {remote.state}, and has no result for it")
        self._on_failed_requests({k: failed.get(k, absent) for k in waiting if k in self.wave})

    def _take(self, key: str, text: str, reply: Reply) -> None:
        if key in self.wave:
            self.usage.sent += 1
            self.batched.sent += 1
            self.batched.add(reply)
            self._keep_unread(key, text, reply)
        # A run with other options asked for it, and will find it in the store.
        elif reply.outcome != "error":
            self._store.add(self._stored_identity, [Call(key, text, reply)])

    def _on_failed_batch(self, batch: Batch, remote: RemoteBatch) -> None:
        if not remote.is_past_token_cap or batch.size == 1:
            raise JudgeError(
                f"The batch {batch.id} failed: {remote.error.rstrip('.')}. Fix that and run the "
                "same command again, or remove --batch."
            )
        self._queue_limit = min(batch.size // 2, self._queue_limit or batch.size)
        log.info("%s Sending %d requests at a time.", remote.error, self._queue_limit)

    def _on_failed_requests(self, failed: Mapping[str, Failure]) -> None:
        """Those that a retry may help stay unanswered, and so join the next wave."""
        if fatal := next((each for each in failed.values() if each.kind in retries.FATAL), None):
            raise JudgeError(self._live.explain(fatal))
        self._failures.update(failed.keys())
        again = 0
        for key, failure in failed.items():
            if failure.kind in retries.TRIES and self._failures[key] < TRIES:
                again += 1
            else:
                self._take(key, self.wave[key][1], Reply("error", failure.cause))
        self.retries += again
        if again:
            log.info("%s requests got no reply, and will be asked again.", f"{again:,}")

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except Failure as failure:
            if failure.kind in (Kind.REJECTED, Kind.TOO_LONG):
                message = f"The server refused the batch: {failure.cause.rstrip('.')}. "
                raise JudgeError(message + "Fix that, or remove --batch.") from None
            raise JudgeError(self._live.explain(failure)) from None
