"""The event loops: a new one for each command, and a lasting one for the user's async code."""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")

_SECONDS_TO_CLOSE = 3
# By process, since a forked one has no thread to run its parent's.
_lasting_loops: dict[int, asyncio.AbstractEventLoop] = {}


def run_to_end(coroutine: Coroutine[Any, Any, None]) -> None:
    """Run a coroutine. Where a loop is already running, as in a notebook, use another thread."""
    loop, running = asyncio.new_event_loop(), None
    with suppress(RuntimeError):
        running = asyncio.get_running_loop()
    if running is None:
        return _run(coroutine, loop)
    task = loop.create_task(coroutine)
    with ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(_run, asyncio.wait_for(task, None), loop).result()
        except KeyboardInterrupt:
            loop.call_soon_threadsafe(task.cancel)
            raise


def _run(coroutine: Coroutine[Any, Any, None], loop: asyncio.AbstractEventLoop) -> None:
    """asyncio.run, but it doesn't wait for ever on the threads of a function that hangs."""
    runner = asyncio.Runner(loop_factory=lambda: loop)
    try:
        runner.run(coroutine)
    finally:
        closing = threading.Thread(target=runner.close, daemon=True)
        closing.start()
        closing.join(_SECONDS_TO_CLOSE)


async def on_lasting_loop(coroutine: Coroutine[Any, Any, T]) -> T:
    """Await it on one loop that is never closed, with the caller's context variables.

    A client's connections belong to the loop that opened them, and the user's client may serve
    several audits and rewards, in turn or from several threads.
    """
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(coroutine, _lasting_loop()))


def _lasting_loop() -> asyncio.AbstractEventLoop:
    if (process := os.getpid()) not in _lasting_loops:
        loop = asyncio.new_event_loop()
        loop.set_default_executor(_ThreadForEach())
        if _lasting_loops.setdefault(process, loop) is loop:
            threading.Thread(target=_serve, args=(loop,), name="misjudge", daemon=True).start()
        else:
            loop.close()
    return _lasting_loops[process]


class _ThreadForEach(ThreadPoolExecutor):
    """For `asyncio.to_thread`. A call that hangs neither fills a pool nor holds up the exit."""

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        done: Future[T] = Future()
        done.set_running_or_notify_cancel()

        def work() -> None:
            try:
                done.set_result(fn(*args, **kwargs))
            except BaseException as error:
                done.set_exception(error)

        threading.Thread(target=work, name="misjudge", daemon=True).start()
        return done


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        # The user's code can stop the loop, or end it from a task of its own.
        with suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()
