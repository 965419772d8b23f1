"""Another program holds the store's lock."""

import asyncio
import signal
import sqlite3
import threading
from contextlib import closing
from pathlib import Path

import pytest
from helpers import audit, reference_cases

from misjudge import InputError
from misjudge.models import lock_wait
from misjudge.models.store import Store

pytestmark = pytest.mark.slow


@pytest.fixture
def other():
    Store(Path("calls.db")).close()
    with closing(sqlite3.connect("calls.db", isolation_level=None, check_same_thread=False)) as db:
        yield db


def locking_judge(other, then=lambda: None):
    """It takes the lock during its third call."""
    asked = []

    def judge(response):
        asked.append(response)
        if len(asked) == 3:
            other.execute("BEGIN EXCLUSIVE")
            then()
        return "rightly" in response

    judge.version = "1"
    return judge


def calls(judge):
    options = {"probes": "agreement", "concurrency": 1, "store": "calls.db"}
    return audit(reference_cases(8), judge=judge, **options).calls


def test_it_says_so_gives_up_and_loses_only_the_call_in_flight(other, monkeypatch, caplog):
    monkeypatch.setattr(lock_wait, "_SECONDS_TO_NOTICE", 0)
    monkeypatch.setattr(lock_wait, "_SECONDS_TO_GIVE_UP", 0.2)
    judge = locking_judge(other)
    for _ in range(2):
        with pytest.raises(InputError, match="locked by another program"):
            calls(judge)
    assert [each.name for each in caplog.records] == [lock_wait.__name__] * 2
    other.rollback()
    assert calls(judge) == {"sent": 6, "reused": 2}
    other.execute("BEGIN EXCLUSIVE")
    assert calls(judge) == {"sent": 0, "reused": 8}


def test_it_gives_up_once_for_all_the_calls_in_flight(other, monkeypatch, caplog):
    monkeypatch.setattr(lock_wait, "_SECONDS_TO_NOTICE", 0)
    monkeypatch.setattr(lock_wait, "_SECONDS_TO_GIVE_UP", 0.2)
    judge = locking_judge(other)
    with pytest.raises(InputError, match="locked by another program"):
        audit(reference_cases(8), judge=judge, probes="agreement", store="calls.db")
    assert len(caplog.records) == 1


@pytest.mark.parametrize("in_notebook", [False, True])
def test_ctrl_c_ends_the_wait(in_notebook, other, ctrl_c):
    async def cell():
        # As a notebook does, while a cell runs.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        calls(judge)

    press = threading.Timer(0.3, signal.pthread_kill, [threading.get_ident(), signal.SIGINT])
    judge = locking_judge(other, press.start)
    with pytest.raises(KeyboardInterrupt):
        asyncio.run(cell()) if in_notebook else calls(judge)
    other.rollback()
    assert calls(judge) == {"sent": 6, "reused": 2}


def test_the_run_goes_on_once_the_lock_is_released(other):
    judge = locking_judge(other, threading.Timer(0.3, other.rollback).start)
    assert [calls(judge)["sent"], calls(judge)["sent"]] == [8, 0]
