"""The command line. Anything slow to import is imported inside a command."""

import gc
import os
import signal
import sys
import threading
from typing import Annotated

import typer

from misjudge.cli.commands import COMMANDS
from misjudge.engine.garbage_collection import reduced_gc

_SECONDS_TO_EXIT = 5

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for command in COMMANDS:
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"misjudge {version('misjudge')}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Find out how your LLM judge fails."""


def _is_waited_for(thread: threading.Thread) -> bool:
    # An executor's threads are, even if a daemon thread made them.
    return not thread.daemon or thread.name.startswith("ThreadPoolExecutor")


def _interrupt(*_: object) -> None:
    """Treat SIGTERM as Ctrl-C, so that a cancelled CI job leaves a partial report."""
    # A shell's background job starts with SIGINT ignored.
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.raise_signal(signal.SIGINT)


@reduced_gc()
def run() -> None:
    """The entry point of the `misjudge` process."""
    signal.signal(signal.SIGTERM, _interrupt)
    try:
        app(prog_name="misjudge")
    except SystemExit as end:
        # Python would wait for ever on a thread that the user's function has left hanging.
        if sum(map(_is_waited_for, threading.enumerate())) > 1:
            sys.stdout.flush()
            timer = threading.Timer(_SECONDS_TO_EXIT, os._exit, [end.code or 0])
            timer.daemon = True
            timer.start()
        # Python would search all that was imported for garbage as it exits, for 0.2 s.
        gc.freeze()
        raise
