"""The SQLite database: one file in WAL mode, shared by threads and processes."""

from __future__ import annotations

import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from hardwon.config import expand
from hardwon.errors import StoreError
from hardwon.records import LOCAL_USER
from hardwon.store import migrations
from hardwon.store.database import CLOSED, DAMAGED, LOCKED, Row, ThreadSettings, decode_text, encode
from hardwon.store.sqlite import files, forks
from hardwon.text.location import IN_MEMORY

if TYPE_CHECKING:
    from hardwon.store.sqlite.index import Cache, SQLiteIndex
    from hardwon.store.sqlite.upkeep import SQLiteUpkeep

_OLDEST_RELEASE = (3, 35)  # the first with RETURNING
_DIALECT = {
    "key": "INTEGER PRIMARY KEY AUTOINCREMENT",
    "bytes": "BLOB",
    "clustered": "WITHOUT ROWID",
    "table": "VIRTUAL TABLE",
    # Terms arrive split and folded. This tokenizer splits them at the spaces and nowhere else.
    "words": "USING fts5(terms, tokenize = \"ascii tokenchars '_'\")",
    "local_user": f"'{LOCAL_USER}'",
    "passage_index": migrations.SQLITE_PASSAGE_INDEX,
}
_CAUSES = {
    sqlite3.SQLITE_NOTADB: "is not a hardwon store: choose another path",
    sqlite3.SQLITE_CORRUPT: DAMAGED,
    sqlite3.SQLITE_IOERR: "cannot be read or written: check the disk, its free space and your quota",
    sqlite3.SQLITE_FULL: "cannot grow: free some disk space",
    sqlite3.SQLITE_READONLY: "cannot be written: check the permissions of the file and its folder",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened: check that it is a file, in a folder that you can write to",
    sqlite3.SQLITE_BUSY: LOCKED,
}
_CUES = "FROM lesson_words WHERE lesson_words MATCH ?"
_MOST_CHECKS = 256
_GLANCE = 64  # holders of a term
_SYNCHRONOUS = {True: "synchronous = FULL", False: "synchronous = NORMAL"}
_NO_JOURNAL = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)  # on opening, when there is no room to make one


class Checks:
    """What `check` found, and the state of the database that it is true of."""

    def __init__(self) -> None:
        self.state: object = None
        self.rows: dict[object, list[Row]] = {}


class SQLiteConnection:
    def __init__(self, raw: sqlite3.Connection, cache: Cache, checks: Checks) -> None:
        self._raw, self._cache, self._checks = raw, cache, checks
        self._changes, self._checked = raw.total_changes, False

    @property
    def passage_index(self) -> SQLiteIndex:
        from hardwon.store.sqlite.index import SQLiteIndex  # a hook pays for each import

        return SQLiteIndex(self, self._raw, {} if self._has_written() else self._cache)

    def _has_written(self) -> bool:
        """That may be undone, so from then on nothing is kept."""
        return self._raw.total_changes != self._changes

    def execute(self, sql: str, *parameters: object) -> list[Row]:
        return self._raw.execute(sql, [*map(encode, parameters)]).fetchall()

    def check(self, sql: str, *parameters: object) -> list[Row]:
        if self._has_written():
            return self.execute(sql, *parameters)
        checks = self._checks
        if not self._checked:
            state = self._raw.execute("PRAGMA data_version").fetchall(), self._changes
            if checks.state != state or len(checks.rows) > _MOST_CHECKS:
                checks.rows, checks.state = {}, state
            self._checked = True
        if (rows := checks.rows.get((sql, parameters))) is None:
            rows = self.execute(sql, *parameters)
            if len(rows) <= 1:
                checks.rows[sql, parameters] = rows
        return rows

    def execute_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        self._raw.executemany(sql, ([*map(encode, row)] for row in rows))

    def define(self, step: str) -> None:
        _define(self._raw, step)

    def file_cue(self, lesson: int, terms: Sequence[str]) -> None:
        self.execute("INSERT INTO lesson_words (rowid, terms) VALUES (?, ?)", lesson, " ".join(terms))

    def drop_cues(self, lessons: Iterable[int]) -> None:
        self.execute_many("DELETE FROM lesson_words WHERE rowid = ?", ((ref,) for ref in lessons))

    def cues_matching(self, terms: Sequence[str]) -> tuple[str, str]:
        return f"(SELECT rowid AS ref, -bm25(lesson_words) AS score {_CUES})", _joined(terms, " OR ")

    def cues_holding(self, terms: Sequence[str]) -> tuple[str, str]:
        return f"(SELECT rowid AS ref, terms {_CUES})", _joined(terms, " AND ")

    def cue_shares(self, terms: Sequence[str]) -> dict[str, float]:
        """A common term is judged by how far back its newest holders reach."""
        [(last,)] = self.execute("SELECT max(ref) FROM lessons")
        sql = f"SELECT count(*), min(ref) FROM (SELECT rowid AS ref {_CUES} ORDER BY rowid DESC LIMIT ?)"
        held = {term: self.execute(sql, _joined([term], ""), _GLANCE)[0] for term in terms}
        return {
            term: count / (last + 1 - oldest if count == _GLANCE else last)
            for term, (count, oldest) in held.items()
            if count
        }


def _define(raw: sqlite3.Connection, step: str) -> None:
    for statement in step.format(**_DIALECT).split(";"):
        raw.execute(statement)


def _code(error: sqlite3.Error) -> int:
    return int(getattr(error, "sqlite_errorcode", 0) & 0xFF)


def _joined(terms: Sequence[str], operator: str) -> str:
    return operator.join('"{}"'.format(term.replace('"', '""')) for term in terms) or '""'


class SQLiteDatabase:
    def __init__(
        self, location: str, *, busy_timeout: float, fsync: bool = True, migrate: bool = True
    ) -> None:
        if sqlite3.sqlite_version_info < _OLDEST_RELEASE:
            raise StoreError(
                f"this Python has SQLite {sqlite3.sqlite_version}: use one that has"
                f" {'.'.join(map(str, _OLDEST_RELEASE))} or later"
            )
        self.location, self._migrates = location, migrate
        self._fsync = self._flush = fsync  # the latter as the connection is set
        self._cache: Cache = {}
        self._checks = Checks()
        self._open: SQLiteConnection | None = None
        self._path = None if location == IN_MEMORY else self._resolve()
        self._busy_timeout = self._wait = busy_timeout
        self._thread = ThreadSettings()
        self._lock = threading.RLock()
        self._raw: sqlite3.Connection | None = None
        self._unlocked: files.State | None = None  # of a file that is being read without locks
        self._unwritable = sqlite3.SQLITE_READONLY  # and why it is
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
                if write:  # which may erase what they hold
                    self._checks = Checks()
                self._open = SQLiteConnection(raw, self._cache, self._checks)
                yield self._open

    def patience(self, seconds: float) -> AbstractContextManager[None]:
        return self._thread.patience(seconds)

    def unflushed(self) -> AbstractContextManager[None]:
        return self._thread.unflushed()

    def upkeep(self) -> SQLiteUpkeep:
        from hardwon.store.sqlite.upkeep import SQLiteUpkeep  # a hook pays for each import

        return SQLiteUpkeep(self)

    def scrub(self) -> None:
        self.upkeep().scrub()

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
            self._raw, self._cache, self._checks = None, {}, Checks()

    @contextmanager
    def _exclusive(self) -> Iterator[sqlite3.Connection]:
        deadline, wait = self._thread.deadline, self._busy_timeout
        if deadline is not None:
            wait = min(wait, max(0.0, deadline - time.monotonic()))
        lock = self._lock
        if not lock.acquire(timeout=wait):
            raise StoreError(f"{self.location} {LOCKED}")
        try:
            if self._closed:
                raise StoreError(f"{self.location} {CLOSED}")
            with self._translating():
                outermost = self._raw is None
                raw = self._raw or self._connect(wait)
                try:
                    if wait != self._wait:
                        raw.execute(f"PRAGMA busy_timeout = {int(wait * 1000)}")
                        self._wait = wait
                    flush = self._fsync and self._thread.flushes
                    if flush != self._flush and not raw.in_transaction:
                        raw.execute(f"PRAGMA {_SYNCHRONOUS[flush]}")
                        self._flush = flush
                    yield raw
                finally:
                    if outermost and self._unlocked:
                        self._end_unlocked()
        finally:
            lock.release()

    @contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            code = self._unwritable if _code(error) == sqlite3.SQLITE_READONLY else _code(error)
            cause = _CAUSES.get(code, f"failed ({error}): check it with 'hardwon doctor'")
            raise StoreError(f"{self.location} {cause}") from error

    def _resolve(self) -> Path:
        # Links are followed, or the target of a dangling one would be created readable by everyone.
        try:
            return expand(self.location).resolve()
        except (OSError, RuntimeError, ValueError) as error:
            raise StoreError(f"{self.location!r} is not a usable path: {error}") from error

    def _connect(self, wait: float) -> sqlite3.Connection:
        path, self._wait, self._unwritable = self._path, wait, sqlite3.SQLITE_READONLY
        if path is None:
            return self._connect_to(IN_MEMORY)
        files.refuse_strays(path, self.location)
        files.create(path, self.location)
        if files.is_writable(path) or not (resting := files.at_rest(path)):
            try:
                return self._connect_to(path)
            except sqlite3.Error as error:
                if _code(error) not in _NO_JOURNAL or not (resting := files.at_rest(path)):
                    raise
                self._unwritable = _code(error)
        return self._connect_to(files.unlocked(path), resting)

    def _connect_to(self, target: str | Path, unlocked: files.State | None = None) -> sqlite3.Connection:
        raw = sqlite3.connect(
            target,
            uri=bool(unlocked),
            timeout=self._wait,
            isolation_level=None,
            check_same_thread=False,
            cached_statements=256,
        )
        raw.text_factory = decode_text
        try:
            version = self._version(raw)  # first, so that a file that is not ours is refused untouched
            if not unlocked:
                self._prepare(raw, version)
            self._migrate(raw, version)
        except BaseException:
            raw.close()
            raise
        self._raw, self._unlocked = raw, unlocked
        return raw

    def _end_unlocked(self) -> None:
        """What was read without locks is sound if the file did not change. The next use looks afresh."""
        before, self._unlocked = self._unlocked, None
        self._disconnect()
        if self._path and files.state(self._path) != before:
            raise StoreError(f"{self.location} was written to while it was read without locks: try again")

    def _disconnect(self) -> None:
        self._cache.clear()  # the next connection may find another file
        self._checks = Checks()
        if self._raw:
            self._raw.close()
            self._raw = self._open = None

    def _prepare(self, raw: sqlite3.Connection, version: int) -> None:
        if raw.execute("PRAGMA application_id").fetchone()[0] == files.BACKUP_ID:
            raw.execute(f"PRAGMA application_id = {files.STORE_ID}")
        if not version:  # lets `compact` work in short steps, with no second copy of the store
            raw.execute("PRAGMA auto_vacuum = INCREMENTAL")
        self._enter_wal_mode(raw)
        synchronous, self._flush = _SYNCHRONOUS[self._fsync], self._fsync
        full = f"fullfsync = {self._fsync:d}"  # on macOS, a plain fsync stops at the drive's cache
        for pragma in (synchronous, full, "foreign_keys = ON", "secure_delete = ON", "cache_size = -32768"):
            raw.execute(f"PRAGMA {pragma}")

    def _migrate(self, raw: sqlite3.Connection, version: int) -> None:
        while self._migrates and version < len(migrations.MIGRATIONS):
            with raw:
                raw.execute("BEGIN IMMEDIATE")
                version = self._version(raw)  # another process may have got here first
                if version < len(migrations.MIGRATIONS):
                    _define(raw, migrations.MIGRATIONS[version])
                    version += 1
                    raw.execute(f"PRAGMA application_id = {files.STORE_ID}")
                    raw.execute(f"PRAGMA user_version = {version}")

    def _version(self, raw: sqlite3.Connection) -> int:
        application, version, tables = raw.execute(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        # SQLite takes a file of one byte for an empty database.
        stub = self._path is not None and self._path.stat().st_size == 1
        if application not in (files.STORE_ID, files.BACKUP_ID) and (
            application or version or tables or stub
        ):
            raise StoreError(f"{self.location} {_CAUSES[sqlite3.SQLITE_NOTADB]}")
        migrations.refuse_newer(self.location, version)
        return int(version)

    def _enter_wal_mode(self, raw: sqlite3.Connection) -> None:
        # SQLite does not wait for a lock here, so processes that create one store together must retry.
        deadline = time.monotonic() + self._wait
        while True:
            try:
                raw.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.005)
