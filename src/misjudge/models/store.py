"""The call store: raw replies in SQLite, by a key that covers all that can change a reply."""

import hashlib
import json
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from misjudge.core import InputError
from misjudge.models.base import Reply, Token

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
_SECONDS_TO_WAIT_FOR_A_LOCK = 60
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
        self._path, self._dry_run = path, dry_run
        # Whether another run has been seen to write here since this one began.
        self.is_shared = False
        with self._explain_errors():
            on_disk = path.exists() or not dry_run
            # SQLite would take such a file for an empty database, and write over it.
            if path.is_file() and 0 < path.stat().st_size < _SMALLEST_DATABASE:
                raise self._damaged("it is too short")
            if on_disk:
                path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(
                path if on_disk else ":memory:",
                timeout=_SECONDS_TO_WAIT_FOR_A_LOCK,
                isolation_level=None,
                # In a notebook the run has a thread of its own, while this one waits.
                check_same_thread=False,
            )
            try:
                self._prepare()
                self._last_id: int = self._db.execute(_LAST_ID).fetchone()[0]
            except BaseException:
                self._db.close()
                raise

    def _prepare(self) -> None:
        owner, version, tables = self._db.execute(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if tables and owner != _APPLICATION_ID:
            raise InputError(f"{self._path} is another program's database. Give another --store.")
        if version > FORMAT:
            raise InputError(
                f"{self._path} was written by a newer misjudge (format {version}). "
                "Upgrade misjudge, or give another --store."
            )
        if (problem := self._db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise self._damaged(problem.splitlines()[-1])
        self._enable_wal()
        self._db.execute("PRAGMA synchronous = NORMAL")
        if not tables:
            self._db.executescript(_SCHEMA)

    def _enable_wal(self) -> None:
        """Turns on WAL mode. It retries, because SQLite's timeout doesn't cover this lock."""
        deadline = time.monotonic() + _SECONDS_TO_WAIT_FOR_A_LOCK
        while True:
            try:
                self._db.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if "BUSY" not in error.sqlite_errorname or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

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
                f"The call store {self._path} can't be used: {error}. {remedy} and run the same "
                "command again, which keeps the replies so far. Or give another --store."
            ) from error

    def _damaged(self, problem: str) -> InputError:
        return InputError(
            f"{self._path} is damaged or is not a call store ({problem}), and was left as it is. "
            "Give another --store, or save its replies with the .recover command of sqlite3."
        )

    def _execute(self, statement: str, *values: str | float) -> Any:
        """Returns the first row of the result, if there is one."""
        with self._explain_errors():
            return self._db.execute(statement, values).fetchone()

    def newest(self, key: str, after_id: int) -> Stored | None:
        return self._first("key = ? AND id > ? ORDER BY id DESC", key, after_id)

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
        """Returns the reply's row, or None in a dry run."""
        if self._dry_run:
            return None
        fields = {**vars(reply), "tokens": [vars(token) for token in reply.tokens]}
        del fields["cached"]
        row = (key, model, request, as_stored(fields), time.time())
        with self._explain_errors():
            added = self._db.execute("INSERT INTO calls VALUES (NULL, ?, ?, ?, ?, ?)", row)
        expected, self._last_id = self._last_id + 1, added.lastrowid or 0
        self.is_shared |= self._last_id != expected
        return self._last_id

    def begin_run(self, run: str) -> int:
        """Records a run as unfinished. Returns the id of the last call before it first began."""
        if not self._dry_run:
            self._execute(f"INSERT OR IGNORE INTO unfinished_runs VALUES (?, ({_LAST_ID}))", run)
        begun = "SELECT after_id FROM unfinished_runs WHERE run = ?"
        return int(self._execute(f"SELECT coalesce(({begun}), ({_LAST_ID}))", run)[0])

    def finish_run(self, run: str) -> None:
        self._execute("DELETE FROM unfinished_runs WHERE run = ?", run)

    def close(self) -> None:
        self._db.close()
