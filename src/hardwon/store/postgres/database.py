"""Transactions on PostgreSQL.

A reader has one snapshot. A writer first takes advisory locks, and then sees all that was committed before:
nothing that it reads can change under it, so it never has to be run again.
"""

from __future__ import annotations

import os
import time
import weakref
import zlib
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress

import psycopg
from psycopg.pq import TransactionStatus

from hardwon.errors import NotFoundError, StoreError
from hardwon.store import migrations
from hardwon.store.database import CLOSED, ThreadSettings
from hardwon.store.postgres import schema
from hardwon.store.postgres.address import Address
from hardwon.store.postgres.connection import PostgresConnection
from hardwon.store.postgres.driver import Driver
from hardwon.store.postgres.faults import translating
from hardwon.store.postgres.pool import GRACE, Pool
from hardwon.store.postgres.upkeep import PostgresUpkeep

_STALLED = 60_000  # ms after which the server ends a writer that has stopped, and frees its locks
_QUEUED = "250ms"  # that a rewrite waits for a table at a time, since all who come later wait behind it
_WAITING = "SET LOCAL idle_in_transaction_session_timeout = {}; SELECT {}"
# Any other value waits for the server's own disk already, and some for standbys too.
_FLUSHED = (
    "CASE current_setting('synchronous_commit')"
    " WHEN 'off' THEN set_config('synchronous_commit', 'local', true) END"
)
_UNFLUSHED = "set_config('synchronous_commit', 'off', true)"
# Every statement is written for an index and an order of joins. A plan that was made while a table was
# small would otherwise go on scanning it.
_PLANS = "SET LOCAL enable_seqscan = off; SET LOCAL join_collapse_limit = 1; SET LOCAL jit = off"


class _Thread(ThreadSettings):
    open: PostgresConnection | None = None


class PostgresDatabase:
    def __init__(self, url: str, *, busy_timeout: float, fsync: bool = True, create: bool = True) -> None:
        self._address = Address.parse(url)
        self.location = self._address.location
        self._busy_timeout = busy_timeout
        self._fsync = fsync
        self._closed = False
        self._start_afresh()
        try:
            while (version := self._version()) < len(migrations.MIGRATIONS):
                if not (version or create):
                    raise NotFoundError(
                        f"there is no store at {self.location}: check the database and schema"
                    )
                with self.transaction(write=True) as db:
                    schema.migrate(db, self._address)
        except BaseException:
            self.close()
            raise

    @contextmanager
    def transaction(self, *, write: bool, scopes: Sequence[str] = ()) -> Iterator[PostgresConnection]:
        if self._pool.pid != os.getpid() and not self._closed:  # the parent keeps its connections
            self._start_afresh()
        thread = self._thread
        outer = thread.open
        if outer is not None and (outer.writes or not write):
            yield outer
            return
        with self._begun(self._locks(scopes) if write else "", write=write) as driver:
            thread.open = PostgresConnection(driver, self.location, writes=write)
            try:
                yield thread.open
            finally:
                thread.open = outer

    def patience(self, seconds: float) -> AbstractContextManager[None]:
        return self._thread.patience(seconds)

    def unflushed(self) -> AbstractContextManager[None]:
        return self._thread.unflushed()

    @contextmanager
    def turn(self, name: str) -> Iterator[None]:
        """Keep out whoever else asks for this name. It is no transaction, and holds up none."""
        key = _key(self._address.schema) << 32 | _key(name)
        with self._begun(_WAITING.format(0, f"pg_advisory_xact_lock({key})"), write=False):
            yield

    def scrub(self) -> None:
        patience = self._thread.deadline
        self.upkeep().scrub(self._busy_timeout if patience is None else patience - time.monotonic())

    def upkeep(self) -> PostgresUpkeep:
        return PostgresUpkeep(self)

    def vacuum(self, options: str, table: str) -> None:
        """It cannot be part of a transaction, so one is begun only to find a connection that works."""
        deadline, warnings = time.monotonic() + self._busy_timeout, []

        def note(notice: psycopg.errors.Diagnostic) -> None:
            if notice.severity_nonlocalized == "WARNING":  # all that a role without the right is told
                warnings.append(notice.message_primary)

        with self._begun("", write=False) as driver, ExitStack() as undo:
            driver.commit()
            driver.add_notice_handler(note)
            undo.callback(driver.remove_notice_handler, note)
            driver.execute(f"SET lock_timeout = '{_QUEUED}'")
            undo.callback(driver.execute, "RESET lock_timeout")
            while True:
                try:
                    driver.execute(f'VACUUM ({options}) "{self._address.schema}".{table}'.encode())
                    break
                except psycopg.errors.LockNotAvailable:
                    if time.monotonic() > deadline:
                        raise
        if warnings:
            raise StoreError(f"{self.location} cannot be rewritten ({warnings[0]}): do this as its owner")

    def close(self) -> None:
        self._closed = True
        self._pool.close()

    def _start_afresh(self) -> None:
        self._pool, self._thread = Pool(self._address), _Thread()
        weakref.finalize(self, self._pool.close)

    def _version(self) -> int:
        with self.transaction(write=False) as db:
            return schema.version_of(db, self._address)

    def _locks(self, scopes: Sequence[str]) -> str:
        """Writers of different scopes share the store's lock. All take theirs in one order: no deadlock."""
        shared = {0: bool(scopes)} | {_key(scope): True for scope in scopes}
        shared |= {_key(scope): False for scope in scopes[:1]}
        store = _key(self._address.schema)
        calls = (f"pg_advisory_xact_lock{'_shared' * shared[key]}({store}, {key})" for key in sorted(shared))
        flush = [_FLUSHED] * self._fsync if self._thread.flushes else [_UNFLUSHED]
        return _WAITING.format(_STALLED, ", ".join([*calls, *flush]))

    @contextmanager
    def _begun(self, locks: str, *, write: bool) -> Iterator[Driver]:
        if self._closed:
            raise StoreError(f"{self.location} {CLOSED}")
        pool, patience = self._pool, self._thread.deadline
        deadline = min(time.monotonic() + self._busy_timeout, patience or float("inf"))
        with translating(self.location), ExitStack() as lent:
            while True:
                driver = lent.enter_context(pool.lend(deadline, write=write))
                lent.callback(_end, driver, pool, write)
                wait = max(0.001, deadline - time.monotonic())
                driver.silent_for = wait + GRACE
                try:
                    driver.execute(self._beginning(locks, wait), prepare=False)
                    break
                except psycopg.OperationalError:
                    # Each idle connection finds out here that the server has restarted. Nothing is done yet.
                    if not driver.closed or time.monotonic() > deadline + GRACE / 2:
                        raise
                    lent.close()
            if write and driver.is_read_only():
                driver.close()  # after a failover, the next connection finds the new primary
                raise psycopg.errors.ReadOnlySqlTransaction
            if patience is None:
                driver.silent_for = None
            yield driver
            if write and pool.pid == os.getpid():
                self._commit(driver)

    def _beginning(self, locks: str, wait: float) -> bytes:
        """One round trip, which leaves nothing set in the session."""
        level = "READ COMMITTED" if locks else "REPEATABLE READ READ ONLY"
        return (
            f'BEGIN ISOLATION LEVEL {level}; SET LOCAL search_path = "{self._address.schema}";'
            f" SET LOCAL lock_timeout = {int(wait * 1000) or 1}; {_PLANS}; {locks}"
        ).encode()

    def _commit(self, driver: Driver) -> None:
        # The server would take COMMIT, and roll back without a word.
        if driver.info.transaction_status != TransactionStatus.INTRANS:
            raise StoreError(f"{self.location} failed earlier in this change, so none of it was stored")
        try:
            driver.commit()
        except psycopg.OperationalError as error:
            if not driver.closed:
                raise
            # It is not sent again: the server may have stored it.
            raise StoreError(
                f"{self.location} was lost during a commit, which may or may not be stored: repeat the call"
                " with the same id or call_id, and it is stored once"
            ) from error


def _key(name: str) -> int:
    """From 1 to 2**31 - 1. Two names that share one only wait for each other."""
    return zlib.crc32(ascii(name).encode()) >> 1 or 1


def _end(driver: Driver, pool: Pool, write: bool) -> None:
    """End a read, or a change that has failed."""
    if pool.pid == os.getpid() and driver.info.transaction_status != TransactionStatus.IDLE:
        driver.silent_for = GRACE
        with suppress(psycopg.Error):  # the pool replaces a connection that is broken
            # A rollback makes psycopg forget its prepared statements, so a read ends in a commit.
            (driver.rollback if write else driver.commit)()
