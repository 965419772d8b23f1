"""The Model for local weights: it gathers requests into batches and runs them on a thread."""

import asyncio
import threading
from collections import deque
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from misjudge.core.threads import DaemonThreads
from misjudge.models.base import Model, Reply, Request
from misjudge.models.local import hardware
from misjudge.models.local.checkpoint import find_checkpoint
from misjudge.models.local.engine import Batch, Engine
from misjudge.models.local.loading import attention_mode
from misjudge.models.local.pine import FAMILIES as PINE_FAMILIES
from misjudge.models.local.settings import read_settings

# Requests arrive in bursts. A batch starts once none has come for this many seconds.
_BATCH_DELAY = 0.005

_ReplyFuture = asyncio.Future[Reply]


class LocalModel(Model):
    concurrency = 64

    def __init__(self, name: str, params: Mapping[str, Any]) -> None:
        # The judge draws its n samples one request at a time.
        self.settings = settings = read_settings({k: v for k, v in params.items() if k != "n"})
        self.checkpoint = find_checkpoint(name, runs_own_code=settings.trust_remote_code)
        self.device = hardware.choose_device(settings.device)
        # Classifiers are mostly small, and their scores often differ only in the third digit.
        needs_float32 = self.checkpoint.kind == "classifier" and self.device.type == "cpu"
        default = "float32" if needs_float32 else hardware.choose_dtype(self.device)
        self.dtype = settings.dtype or default
        self.deterministic = settings.temperature == 0
        self.takes_segments = (
            attention_mode(self.checkpoint) == "packed"
            and self.checkpoint.config.model_type in PINE_FAMILIES
        )
        self._queue: deque[tuple[Request, _ReplyFuture]] = deque()
        self._worker: asyncio.Task[None] | None = None
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="misjudge-local")
        self._stop = threading.Event()
        self.engine: Engine | None = None
        self.identity = {
            "provider": "hf",
            "model": self.checkpoint.name,
            "revision": self.checkpoint.revision,
            "dtype": self.dtype,
            "device": self.device.type,
            "attention": attention_mode(self.checkpoint),
        }

    async def __call__(self, request: Request) -> Reply:
        future: _ReplyFuture = asyncio.get_running_loop().create_future()
        self._queue.append((request, future))
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        return await future

    async def download(self) -> None:
        """Downloads the weights on a daemon thread, so that Ctrl-C can end a long download."""
        with DaemonThreads() as threads:
            await threads.run(self.checkpoint.download)

    async def _work(self) -> None:
        while self._queue:
            size = 0
            while size != len(self._queue):
                size = len(self._queue)
                await asyncio.sleep(_BATCH_DELAY)
            await self._answer_queue()

    async def _answer_queue(self) -> None:
        """Answers the waiting requests, and those that the engine takes on meanwhile."""
        loop, worker = asyncio.get_running_loop(), self._worker
        unanswered: set[_ReplyFuture] = set()

        def take() -> Batch[_ReplyFuture]:
            # The thread outlives a cancelled worker, and the queue may be another loop's by then.
            if worker is None or worker.done():
                return []
            batch = [self._queue.popleft() for _ in range(len(self._queue))]
            unanswered.update(future for _, future in batch)
            return batch

        def answer(batch: Batch[_ReplyFuture]) -> None:
            if self.engine is None:
                self.engine = Engine(self.checkpoint, self.device, self.dtype, self._stop)
            for future, outcome in self.engine.answer(batch, take):
                unanswered.remove(future)
                if not self._stop.is_set():
                    loop.call_soon_threadsafe(_resolve, future, outcome)

        first = take()
        try:
            if self.engine is None:
                await self.download()
            await loop.run_in_executor(self._thread, answer, first)
        except Exception as error:
            for future in unanswered:
                _resolve(future, error)

    async def close(self) -> None:
        self._stop.set()
        if self._worker:
            self._worker.cancel()
        self._thread.shutdown(wait=False)
        self.engine = None


def _resolve(future: _ReplyFuture, outcome: Reply | Exception) -> None:
    if future.done():
        return
    if isinstance(outcome, Exception):
        future.set_exception(outcome)
    else:
        future.set_result(outcome)
