"""The store's record of batches that are paid for, and whose replies are not stored yet."""

import asyncio
import json
import sqlite3
import time
import uuid
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, closing
from typing import NamedTuple

from misjudge.core import InputError
from misjudge.models.lock_wait import SECONDS_A_TRY, is_locked
from misjudge.models.store import Store

# They are added on first use, and a release that doesn't know them still reads the store.
_TABLES = (
    """CREATE TABLE IF NOT EXISTS batch_requests (
        key TEXT PRIMARY KEY, label TEXT NOT NULL, request TEXT NOT NULL, adapted TEXT NOT NULL
    )""",
    """CREATE TABLE IF NOT EXISTS batches (
        label TEXT PRIMARY KEY, id TEXT, size INTEGER NOT NULL, after REAL NOT NULL,
        model TEXT NOT NULL, created REAL NOT NULL
    )""",
)
# Providers keep results for 29 or 30 days after a batch ends.
_SECONDS_KEPT = 31 * 24 * 3600


class Batch(NamedTuple):
    # Our name for it, which is stored before the server hears of it.
    label: str
    # The server's name for it. None while it is unknown whether the server has it.
    id: str | None
    size: int
    # By the server's clock, when the batch before it was made.
    after: float


class BatchRequest(NamedTuple):
    # The request's stored form.
    text: str
    adapted: Mapping[str, int]


class PendingBatches:
    """The pending batches of one model, which is given by the stored form of its identity."""

    def __init__(self, store: Store, model: str) -> None:
        self._store, self._model = store, model

    @asynccontextmanager
    async def lock(self) -> AsyncIterator[None]:
        """Lets one run at a time change the record. The system frees a killed run's lock."""
        path = f"{self._store.path}-lock"
        try:
            lock = sqlite3.connect(path, timeout=0, isolation_level=None)
        except sqlite3.Error as error:
            raise InputError(f"{path} can't be made: {error}. Give another --store.") from error
        with closing(lock):
            while not _acquire(lock):
                await asyncio.sleep(SECONDS_A_TRY)
            for table in _TABLES:
                self._store.rows(table)
            yield

    def by_key(self) -> dict[str, Batch]:
        """The batch that holds each request. It needs no lock."""
        if not self._store.rows("SELECT 1 FROM sqlite_master WHERE name = 'batches'"):
            return {}
        batches = {batch.label: batch for batch in self.all()}
        requests = self._store.rows("SELECT key, label FROM batch_requests")
        return {key: batches[label] for key, label in requests if label in batches}

    def all(self) -> list[Batch]:
        query = "SELECT label, id, size, after FROM batches WHERE model = ? AND created > ?"
        rows = self._store.rows(query, self._model, time.time() - _SECONDS_KEPT)
        return [Batch(*row) for row in rows]

    def known_ids(self) -> set[str]:
        """Those of every model."""
        return {known for [known] in self._store.rows("SELECT id FROM batches") if known}

    def add(self, requests: Mapping[str, BatchRequest], after: float) -> Batch:
        batch = Batch(uuid.uuid4().hex, None, len(requests), after)
        row = (*batch, self._model, time.time())
        self._store.rows("INSERT INTO batches VALUES (?, ?, ?, ?, ?, ?)", *row)
        # One statement, and so one commit, for up to 100,000 requests.
        insert = """INSERT OR REPLACE INTO batch_requests
            SELECT key, ?, json_extract(value, '$[0]'), json_extract(value, '$[1]')
            FROM json_each(?)"""
        self._store.rows(insert, batch.label, json.dumps(requests))
        return batch

    def update(self, batch: Batch) -> None:
        update = "UPDATE batches SET id = ?, after = ? WHERE label = ?"
        self._store.rows(update, batch.id, batch.after, batch.label)

    def requests(self, batch: Batch) -> dict[str, BatchRequest]:
        query = "SELECT key, request, adapted FROM batch_requests WHERE label = ?"
        rows = self._store.rows(query, batch.label)
        return {key: BatchRequest(text, json.loads(adapted)) for key, text, adapted in rows}

    def remove_request(self, key: str) -> None:
        self._store.rows("DELETE FROM batch_requests WHERE key = ?", key)

    def remove(self, batch: Batch) -> None:
        for table in ("batch_requests", "batches"):
            self._store.rows(f"DELETE FROM {table} WHERE label = ?", batch.label)


def _acquire(lock: sqlite3.Connection) -> bool:
    try:
        lock.execute("BEGIN IMMEDIATE")
    except sqlite3.OperationalError as error:
        if not is_locked(error):
            raise
        return False
    return True
