"""Shows a run's progress on standard error: a bar in a terminal, and plain lines in a log."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager

from rich import progress
from rich.console import Console
from rich.text import Text

from misjudge.core.text import printable

_SECONDS_BETWEEN_LINES = 30
_REFRESHES_PER_SECOND = 2

log = logging.getLogger(__name__)


class _Detail(progress.ProgressColumn):
    def render(self, task: progress.Task) -> Text:
        return Text(task.fields["detail"]())


class Meter:
    """Counts the calls or the steps of one stage at a time."""

    def __init__(self, bar: progress.Progress) -> None:
        self._bar = bar
        self._last_line = time.monotonic()

    def start(self, title: str, *, calls: int, is_exact: bool) -> None:
        """`calls` is the most that the stage can send."""
        most = f"in up to {'' if is_exact else 'about '}{calls:,} calls"
        log.info("%s, %s.", title, "with no new calls" if is_exact and not calls else most)
        self.count(title, calls, lambda: "calls at most")

    def start_uncounted(self, title: str) -> None:
        """For a stage whose calls depend on the replies."""
        log.info("%s.", title)
        self.count(title, 0, lambda: "calls so far")

    @asynccontextmanager
    async def following(self, sent: Callable[[], int]) -> AsyncIterator[None]:
        """Advances the stage as `sent` grows."""
        shown = sent()

        def catch_up() -> None:
            nonlocal shown
            before, shown = shown, sent()
            self.advance(shown - before)

        async def poll() -> None:
            while True:
                await asyncio.sleep(1 / _REFRESHES_PER_SECOND)
                catch_up()

        polling = asyncio.create_task(poll())
        try:
            yield
        finally:
            polling.cancel()
            catch_up()

    def count(self, title: str, total: int, detail: Callable[[], str], done: int = 0) -> None:
        """`detail` begins with the name of what is counted."""
        for finished in self._bar.task_ids:
            self._bar.remove_task(finished)
        self._task = self._bar.add_task(title, total=total, completed=done, detail=detail)

    def advance(self, by: int = 1) -> None:
        self._bar.advance(self._task, by)
        [task] = self._bar.tasks
        # Further controls can take a stage past its count.
        if task.completed > (task.total or 0):
            self._bar.update(self._task, total=task.completed)
        if self._bar.disable and time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            log.info("%d of %d %s.", task.completed, task.total, task.fields["detail"]())


class _ConsoleHandler(logging.Handler):
    def __init__(self, console: Console) -> None:
        super().__init__()
        self._console = console

    def emit(self, record: logging.LogRecord) -> None:
        self._console.print(Text(printable(record.getMessage())), soft_wrap=True)


@contextmanager
def show_progress(*, enabled: bool) -> Iterator[Meter]:
    console = Console(stderr=True)
    bar = progress.Progress(
        progress.TextColumn("{task.description}"),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        _Detail(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        speed_estimate_period=600,
        refresh_per_second=_REFRESHES_PER_SECOND,
        disable=not (enabled and console.is_terminal),
    )
    if not enabled:
        yield Meter(bar)
        return
    package, handler = logging.getLogger("misjudge"), _ConsoleHandler(console)
    level, propagates = package.level, package.propagate
    package.addHandler(handler)
    package.setLevel(logging.INFO)
    package.propagate = False
    try:
        with bar:
            yield Meter(bar)
    finally:
        package.removeHandler(handler)
        package.setLevel(level)
        package.propagate = propagates
