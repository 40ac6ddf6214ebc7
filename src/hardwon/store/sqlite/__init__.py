"""The SQLite database: one file in WAL mode, shared by threads and processes."""

from __future__ import annotations

import os
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import get_args

from hardwon.config import expand
from hardwon.errors import StoreError
from hardwon.store import migrations
from hardwon.store.database import Row, WordIndex, decode_text, encode
from hardwon.store.sqlite import forks
from hardwon.store.sqlite.index import Cache, SQLiteIndex

IN_MEMORY = ":memory:"
_APPLICATION_ID = int.from_bytes(b"hwon")
_DIALECT = {
    "key": "INTEGER PRIMARY KEY AUTOINCREMENT",
    "bytes": "BLOB",
    "clustered": "WITHOUT ROWID",
    "table": "VIRTUAL TABLE",
    # Terms arrive split and folded. This tokenizer splits them at the spaces and nowhere else.
    "words": "USING fts5(terms, tokenize = \"ascii tokenchars '_'\")",
    "passage_index": migrations.SQLITE_PASSAGE_INDEX,
}
_CAUSES = {
    sqlite3.SQLITE_NOTADB: "is not a hardwon store: choose another path",
    sqlite3.SQLITE_CORRUPT: "is damaged: restore it from a backup or an export",
    sqlite3.SQLITE_FULL: "cannot grow: free some disk space",
    sqlite3.SQLITE_READONLY: "cannot be written: check the permissions of the file and its folder",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened: check that it is a file, in a folder that you can write to",
    sqlite3.SQLITE_BUSY: "is locked by another writer: try again, or raise busy_timeout",
}
# Closing any descriptor of a file drops this process's locks on it, so no thread may connect meanwhile.
_creating = threading.Lock()


class SQLiteConnection:
    def __init__(self, raw: sqlite3.Connection, cache: Cache) -> None:
        self._raw = raw
        self.passage_index = SQLiteIndex(raw, cache)

    def execute(self, sql: str, *parameters: object) -> list[Row]:
        return self._raw.execute(sql, [encode(value) for value in parameters]).fetchall()

    def execute_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        self._raw.executemany(sql, ([encode(value) for value in row] for row in rows))

    def index(self, index: WordIndex, ref: int, terms: Sequence[str]) -> None:
        self.execute(f"INSERT INTO {index} (rowid, terms) VALUES (?, ?)", ref, " ".join(terms))

    def unindex(self, index: WordIndex, refs: Iterable[int]) -> None:
        self.execute_many(f"DELETE FROM {index} WHERE rowid = ?", ((ref,) for ref in refs))

    def matching(self, index: WordIndex, terms: Sequence[str]) -> tuple[str, str]:
        found = f"(SELECT rowid AS ref, -bm25({index}) AS score FROM {index} WHERE {index} MATCH ?)"
        return found, _joined(terms, " OR ")

    def holding(self, index: WordIndex, terms: Sequence[str]) -> tuple[str, str]:
        return f"(SELECT rowid AS ref FROM {index} WHERE {index} MATCH ?)", _joined(terms, " AND ")


def _joined(terms: Sequence[str], operator: str) -> str:
    return operator.join('"{}"'.format(term.replace('"', '""')) for term in terms) or '""'


class SQLiteDatabase:
    def __init__(self, location: str, *, busy_timeout: float, fsync: bool = False) -> None:
        self.location = location
        self._fsync = fsync
        self._cache: Cache = {}
        self._open: SQLiteConnection | None = None
        self._path = None if location == IN_MEMORY else self._resolve()
        self._busy_timeout = self._wait = busy_timeout
        self._thread = threading.local()
        self._lock = threading.RLock()
        self._raw: sqlite3.Connection | None = None
        self._inherited: list[sqlite3.Connection] = []
        self._closed = False
        forks.watch(self)
        with self._exclusive():
            pass  # a store that cannot be used is refused now

    @contextmanager
    def transaction(self, *, write: bool, scopes: Sequence[str] = ()) -> Iterator[SQLiteConnection]:
        with self._exclusive() as raw:
            if raw.in_transaction and self._open:  # this thread's own, further up the stack
                yield self._open
                return
            with raw:  # entered first, so that an interrupt during the wait leaves no transaction open
                raw.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                self._open = SQLiteConnection(raw, {} if write else self._cache)  # a write may be undone
                yield self._open

    @contextmanager
    def patience(self, seconds: float) -> Iterator[None]:
        self._thread.deadline = time.monotonic() + seconds
        try:
            yield
        finally:
            self._thread.deadline = None

    def purge(self) -> None:
        """Take what was removed out of the passages' index, in short transactions."""
        more = True
        while more:
            with self.transaction(write=True) as db:
                more = db.passage_index.purge()
        with self._exclusive():
            self._cache.clear()

    def scrub(self) -> None:
        self.purge()
        with self._exclusive() as raw:
            for index in get_args(WordIndex):  # FTS5 only marks a term as deleted, until it merges
                raw.execute(f"INSERT INTO {index} ({index}) VALUES ('optimize')")
            raw.execute("VACUUM")  # secure_delete can miss the copies that moving cells leaves in a page
            deadline = time.monotonic() + self._wait
            # SQLite waits for readers here, but not for another process's checkpoint.
            while raw.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()[0][0]:
                if time.monotonic() > deadline:
                    raise StoreError(
                        f"{self.location} is being read, so its journal still holds what was erased:"
                        " erase again when the reader is done"
                    )
                time.sleep(0.005)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._disconnect()

    def pause(self) -> bool:
        """Let go of the file and keep other threads out until `resume`. False if they would not leave."""
        if not self._lock.acquire(timeout=max(self._busy_timeout, 1.0)):
            return False
        if self._path and self._raw and not self._raw.in_transaction:
            self._disconnect()
        return True

    def resume(self) -> None:
        self._lock.release()

    def forked(self) -> None:
        self._lock = threading.RLock()
        if self._path and self._raw:  # it was in use, and must be neither used nor closed on this side
            self._inherited.append(self._raw)
            self._raw = None

    @contextmanager
    def _exclusive(self) -> Iterator[sqlite3.Connection]:
        deadline = getattr(self._thread, "deadline", None)
        wait = self._busy_timeout
        if deadline is not None:
            wait = min(wait, max(0.0, deadline - time.monotonic()))
        lock = self._lock
        if not lock.acquire(timeout=wait):
            raise StoreError(f"{self.location} {_CAUSES[sqlite3.SQLITE_BUSY]}")
        try:
            if self._closed:
                raise StoreError(f"{self.location} is closed: open a new Memory")
            with self._translating():
                raw = self._raw or self._connect(wait)
                if wait != self._wait:
                    raw.execute(f"PRAGMA busy_timeout = {int(wait * 1000)}")
                    self._wait = wait
                yield raw
        finally:
            lock.release()

    @contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            raise StoreError(f"{self.location} {_CAUSES.get(code, f'failed: {error}')}") from error

    def _resolve(self) -> Path:
        # Links are followed, or the target of a dangling one would be created readable by everyone.
        try:
            return expand(self.location).resolve()
        except (OSError, RuntimeError, ValueError) as error:
            raise StoreError(f"{self.location!r} is not a usable path: {error}") from error

    def _connect(self, wait: float) -> sqlite3.Connection:
        self._create_file()
        raw = sqlite3.connect(
            self._path or IN_MEMORY,
            timeout=wait,
            isolation_level=None,
            check_same_thread=False,
            cached_statements=256,
        )
        raw.text_factory = decode_text
        self._wait = wait
        try:
            self._prepare(raw)
        except BaseException:
            raw.close()
            raise
        self._raw = raw
        return raw

    def _disconnect(self) -> None:
        if self._raw:
            self._raw.close()
            self._raw = self._open = None

    def _create_file(self) -> None:
        if self._path is None:
            return
        try:
            folder = self._path.parent
            if not folder.exists():
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if folder.name == ".hardwon" and not (folder / ".gitignore").exists():
                (folder / ".gitignore").write_text("*\n")
            with _creating, suppress(FileExistsError):
                os.close(os.open(self._path, os.O_CREAT | os.O_EXCL, 0o600))
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise StoreError(f"{self.location} cannot be created: {cause}") from error

    def _prepare(self, raw: sqlite3.Connection) -> None:
        version = self._version(raw)  # first, so that a file that is not ours is refused untouched
        if not version:  # lets `compact` work in short steps, with no second copy of the store
            raw.execute("PRAGMA auto_vacuum = INCREMENTAL")
        self._enter_wal_mode(raw)
        synchronous = f"synchronous = {'FULL' if self._fsync else 'NORMAL'}"
        for pragma in (synchronous, "foreign_keys = ON", "secure_delete = ON", "cache_size = -32768"):
            raw.execute(f"PRAGMA {pragma}")
        while version < len(migrations.MIGRATIONS):
            with raw:
                raw.execute("BEGIN IMMEDIATE")
                version = self._version(raw)  # another process may have got here first
                if version < len(migrations.MIGRATIONS):
                    for statement in migrations.MIGRATIONS[version].format(**_DIALECT).split(";"):
                        raw.execute(statement)
                    version += 1
                    raw.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
                    raw.execute(f"PRAGMA user_version = {version}")

    def _version(self, raw: sqlite3.Connection) -> int:
        application, version, tables = raw.execute(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        # SQLite takes a file of one byte for an empty database.
        stub = self._path is not None and self._path.stat().st_size == 1
        if application != _APPLICATION_ID and (application or version or tables or stub):
            raise StoreError(f"{self.location} {_CAUSES[sqlite3.SQLITE_NOTADB]}")
        if version > len(migrations.MIGRATIONS):
            raise StoreError(
                f"{self.location} was written by a newer hardwon (format {version}; this one reads up to"
                f" {len(migrations.MIGRATIONS)}): upgrade hardwon"
            )
        return int(version)

    def _enter_wal_mode(self, raw: sqlite3.Connection) -> None:
        # SQLite does not wait for a lock here, so processes that create one store together must retry.
        deadline = time.monotonic() + self._wait
        while True:
            try:
                raw.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.005)
