"""One process's connections."""

from __future__ import annotations

import logging
import os
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import psycopg
from psycopg.errors import LockNotAvailable
from psycopg_pool import ConnectionPool, PoolTimeout

from hardwon.store.postgres.address import Address
from hardwon.store.postgres.driver import Driver

GRACE = 2.0  # seconds that the server has for an answer, beyond the time that a caller will wait for others
_SIZE = 10
_WRITERS = 6  # they may all be waiting for a lock, and must leave readers some connections
_RETRY = 0.25  # seconds between attempts to connect
_NAME = "hardwon"


def _is_news(record: logging.LogRecord) -> bool:
    """The pool would warn of each attempt throughout an outage. The caller's error says it once."""
    given = record.args if isinstance(record.args, tuple) else ()
    return not any(isinstance(each, Driver) or str(each).startswith(_NAME) for each in given)


class _Connections(ConnectionPool[Driver]):
    def __del__(self) -> None:
        """It would wait for threads that a forked child, or an interpreter that is ending, no longer runs."""


class Pool:
    def __init__(self, address: Address) -> None:
        logging.getLogger("psycopg.pool").addFilter(_is_news)
        self._writers = threading.Semaphore(_WRITERS)
        self._reached = False
        self._failure: psycopg.Error | None = None
        self._connections = _Connections(
            connection_class=Driver,
            kwargs={**address.parameters, "report": self._report},
            name=_NAME,
            min_size=0,
            max_size=_SIZE,
            num_workers=1,
            reconnect_timeout=0,  # whoever waits asks again, so a long outage brings no long back-off
            open=True,
        )
        self.pid = os.getpid()

    @contextmanager
    def lend(self, deadline: float, *, write: bool) -> Iterator[Driver]:
        with ExitStack() as held:
            if write:
                if not self._writers.acquire(timeout=max(0.0, deadline - time.monotonic())):
                    raise self._failure or LockNotAvailable()
                held.callback(self._writers.release)
            driver = self._take(deadline)
            try:
                yield driver
            finally:
                if self.pid == os.getpid():
                    self._connections.putconn(driver)

    def close(self) -> None:
        if self.pid == os.getpid():  # or it would hang up on the parent's behalf
            with suppress(RuntimeError):  # the garbage collector can call this on the pool's own thread
                self._connections.close(_RETRY)

    def _take(self, deadline: float) -> Driver:
        """An outage is waited out. A server that was never reached is more likely misnamed."""
        while True:
            with suppress(PoolTimeout):
                return self._connections.getconn(_RETRY)
            late = time.monotonic() - deadline
            if self._failure and (late > 0 or not self._reached):
                raise self._failure
            if self._reached and late > GRACE:  # the first attempt has a timeout of its own
                raise psycopg.OperationalError("no connection was free, or made, in time")

    def _report(self, failure: psycopg.Error | None) -> None:
        self._failure, self._reached = failure, self._reached or failure is None
