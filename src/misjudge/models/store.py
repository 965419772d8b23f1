"""The call store: raw replies in SQLite, by a key that covers all that can change a reply."""

import asyncio
import glob
import hashlib
import json
import os
import sqlite3
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from misjudge.core import InputError
from misjudge.models.base import Reply, Token
from misjudge.models.lock_wait import SECONDS_A_TRY, LockWait, is_locked
from misjudge.models.outages import Outages, is_empty

T = TypeVar("T")

FORMAT = 1
_APPLICATION_ID = int.from_bytes(b"mjdg")

# A reply is never replaced, so that one run can't change a reply that another is using.
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS calls (
    id INTEGER PRIMARY KEY, key TEXT NOT NULL, model TEXT NOT NULL, request TEXT NOT NULL,
    reply TEXT NOT NULL, created REAL NOT NULL
);
CREATE INDEX IF NOT EXISTS calls_by_key ON calls (key);
CREATE TABLE IF NOT EXISTS unfinished_runs (run TEXT PRIMARY KEY, after_id INTEGER NOT NULL);
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_LAST_ID = "SELECT coalesce(max(id), 0) FROM calls"
# These never block: while another program holds the lock, they are queued.
_WRITES = {
    "call": "INSERT INTO calls VALUES (NULL, ?, ?, ?, ?, ?)",
    "begin_run": "INSERT OR IGNORE INTO unfinished_runs VALUES (?, ?)",
    "finish_run": "DELETE FROM unfinished_runs WHERE run = ?",
}
_UNSAVED = "-unsaved-"
_SMALLEST_DATABASE = 512


class Stored(NamedTuple):
    id: int
    reply: Reply
    created: float


# Keys are not sorted: the order of a schema's properties changes what a model writes.
as_stored = json.JSONEncoder(separators=(",", ":"), default=str).encode


def call_key(model: str, request: str) -> str:
    """A call's key, from the stored forms of the model's identity and of the request."""
    return hashlib.sha256(f"[{model},{request}]".encode()).hexdigest()


def digest(value: Any) -> str:
    return hashlib.sha256(as_stored(value).encode()).hexdigest()


class Store:
    def __init__(self, path: Path, *, dry_run: bool = False) -> None:
        """In a dry run the file is only read."""
        self.path, self.is_dry_run = path, dry_run
        # Whether another run has been seen to write here since this one began.
        self.is_shared = False
        self._queue: deque[tuple[str, Sequence[str | float]]] = deque()
        self._wait: LockWait | None = None
        self._next_try = 0.0
        with self._explain_errors():
            on_disk = path.exists() or not dry_run
            # SQLite would take such a file for an empty database, and write over it.
            if path.is_file() and 0 < path.stat().st_size < _SMALLEST_DATABASE:
                raise self._damaged("it is too short")
            if on_disk:
                path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(
                path if on_disk else ":memory:",
                timeout=SECONDS_A_TRY,
                isolation_level=None,
                # In a notebook the run has a thread of its own, while this one waits.
                check_same_thread=False,
            )
            try:
                self._patiently(self._prepare)
                if not dry_run:
                    self._recover_unsaved()
                self._last_id: int = self._execute(_LAST_ID)[0]
            except BaseException:
                self._db.close()
                raise
        self._outages = Outages(self._execute, self._last_id)

    def _prepare(self) -> None:
        owner, version, tables = self._db.execute(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if tables and owner != _APPLICATION_ID:
            raise InputError(f"{self.path} is another program's database. Give another --store.")
        if version > FORMAT:
            raise InputError(
                f"{self.path} was written by a newer misjudge (format {version}). "
                "Upgrade misjudge, or give another --store."
            )
        if (problem := self._db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise self._damaged(problem.splitlines()[-1])
        self._db.execute("PRAGMA journal_mode = WAL")
        self._db.execute("PRAGMA synchronous = NORMAL")
        if not tables:
            self._db.executescript(_SCHEMA)

    def _patiently(self, work: Callable[..., T], *arguments: Any) -> T:
        """Does the work once no other program holds a lock. Ctrl-C can end the wait."""
        wait = None
        while True:
            try:
                return work(*arguments)
            except sqlite3.OperationalError as error:
                if not is_locked(error):
                    raise
                self._db.rollback()
            (wait := wait or LockWait(self.path)).check()
            time.sleep(SECONDS_A_TRY)

    def _recover_unsaved(self) -> None:
        """Makes the writes that earlier runs left beside the store."""
        for file in sorted(self.path.parent.glob(f"{glob.escape(self.path.name)}{_UNSAVED}*")):
            # Another run may still be writing it, or have just taken it.
            with suppress(FileNotFoundError, json.JSONDecodeError):
                for name, values in json.loads(file.read_bytes()):
                    self._patiently(self._db.execute, _WRITES[name], values)
                file.unlink()

    @contextmanager
    def _explain_errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            code = getattr(error, "sqlite_errorname", "")
            if "CORRUPT" in code or "NOTADB" in code:
                raise self._damaged(str(error)) from error
            is_full = "FULL" in code or "IOERR" in code
            remedy = "The disk may be full: free some space" if is_full else "Fix that"
            raise InputError(
                f"The call store {self.path} can't be used: {error}. {remedy} and run the same "
                "command again, which keeps the replies so far. Or give another --store."
            ) from error

    def _damaged(self, problem: str) -> InputError:
        return InputError(
            f"{self.path} is damaged or is not a call store ({problem}), and was left as it is. "
            "Give another --store, or save its replies with the .recover command of sqlite3."
        )

    def _execute(self, statement: str, *values: str | float) -> Any:
        """Returns the first row of the result, if there is one."""
        with self._explain_errors():
            return self._patiently(self._db.execute, statement, values).fetchone()

    def rows(self, statement: str, *values: str | float | None) -> list[Any]:
        with self._explain_errors():
            return self._patiently(self._db.execute, statement, values).fetchall()

    def newest(self, key: str, after_id: int) -> Stored | None:
        """The key's newest reply, unless that is an empty one from an outage."""
        stored = self._first("key = ? AND id > ? ORDER BY id DESC", key, after_id)
        if stored and is_empty(stored.reply) and self._outages.explain(stored.id):
            return None
        return stored

    def known_as(self, identity: Mapping[str, Any]) -> str:
        """The stored form of a model's identity.

        A folder of weights is told by its digest, and keeps the path under which it was first
        stored, so that every other path to it finds those replies.
        """
        own, revision = as_stored(identity), identity.get("revision") or ""
        if not revision.startswith("sha256:"):
            return own
        query = "SELECT model FROM calls WHERE instr(model, ?) GROUP BY model ORDER BY min(id)"
        found = self.rows(query, revision)
        same = [m for [m] in found if {**json.loads(m), "model": identity["model"]} == identity]
        return own if own in same else next(iter(same), own)

    def reply(self, row_id: int) -> Reply:
        if (stored := self._first("id = ?", row_id)) is None:
            raise self._damaged(f"call {row_id} is gone")
        return stored.reply

    def _first(self, condition: str, *values: str | int) -> Stored | None:
        query = f"SELECT id, reply, created FROM calls WHERE {condition} LIMIT 1"
        if (row := self._execute(query, *values)) is None:
            return None
        try:
            fields = json.loads(row[1])
            tokens = [Token(token["text"], token["top"]) for token in fields.pop("tokens")]
            return Stored(row[0], Reply(**fields, tokens=tokens), row[2])
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise self._damaged(f"call {row[0]} holds no reply") from error

    def add(self, key: str, model: str, request: str, reply: Reply) -> int | None:
        """Returns the reply's row, or None in a dry run and while the store is locked."""
        if self.is_dry_run:
            return None
        fields = {**vars(reply), "tokens": [vars(token) for token in reply.tokens]}
        del fields["cached"]
        row = (key, model, request, as_stored(fields), time.time())
        return self._write("call", *row)

    def begin_run(self, run: str) -> int:
        """Records a run as unfinished. Returns the id of the last call before it first began."""
        begun = "SELECT after_id FROM unfinished_runs WHERE run = ?"
        query = f"SELECT coalesce(({begun}), ({_LAST_ID}))"
        after_id = int(self._execute(query, run)[0])
        if not self.is_dry_run:
            self._write("begin_run", run, after_id)
        return after_id

    def finish_run(self, run: str) -> None:
        # A run that was answered from the store has nothing to write, and so needs no lock.
        if self._queue or self._execute("SELECT 1 FROM unfinished_runs WHERE run = ?", run):
            self._write("finish_run", run)

    def _write(self, name: str, *values: str | float) -> int | None:
        """Returns the last call's row, or None if the write is queued since the store is locked."""
        self._queue.append((name, values))
        return self._last_id if self._flush() else None

    def _flush(self) -> bool:
        """Makes the queued writes if it can, and returns whether it did."""
        # Each try blocks the event loop, and many calls may be waiting.
        if time.monotonic() < self._next_try:
            return False
        with self._explain_errors():
            while self._queue:
                name, values = self._queue[0]
                try:
                    row_id = self._db.execute(_WRITES[name], values).lastrowid or 0
                except sqlite3.OperationalError as error:
                    if not is_locked(error):
                        raise
                    self._wait = self._wait or LockWait(self.path)
                    self._next_try = time.monotonic() + SECONDS_A_TRY
                    return False
                self._queue.popleft()
                if name == "call":
                    self.is_shared |= row_id != self._last_id + 1
                    self._last_id = row_id
        self._wait = None
        return True

    async def ready(self) -> None:
        """Waits until no write is queued, so that no call is paid for that might not be kept."""
        while self._wait and not self._flush():
            self._wait.check()
            await asyncio.sleep(SECONDS_A_TRY)

    def close(self) -> None:
        """Writes that still can't be made go to a file, from which the next run makes them."""
        self._next_try = 0.0
        with closing(self._db), suppress(InputError, OSError):
            if not self._flush():
                name = f"{self.path.name}{_UNSAVED}{time.time_ns()}-{os.getpid()}.json"
                self.path.with_name(name).write_text(as_stored([*self._queue]), encoding="ascii")
