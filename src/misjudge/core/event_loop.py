"""Runs coroutines for callers that are not async."""

import asyncio
import threading
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

_SECONDS_TO_CLOSE = 3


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
