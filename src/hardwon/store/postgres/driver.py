"""psycopg, set up to take the tables' SQL and values, and to give back what SQLite would."""

from __future__ import annotations

import itertools
import re
import time
from collections.abc import Callable
from functools import lru_cache
from typing import Any, Self, TypeVar

import psycopg
from psycopg.abc import Buffer, PQGen
from psycopg.adapt import Loader
from psycopg.types.numeric import Int8BinaryDumper

from hardwon.store.database import Row, decode_text
from hardwon.store.postgres.index import Cache

_Result = TypeVar("_Result")
_MARK = re.compile(r"'[^']*'|\?\??")


class _Text(Loader):
    def load(self, data: Buffer) -> str:
        return decode_text(bytes(data))


class _Sum(Loader):
    """A sum of integers is `numeric`, which would come back as a Decimal."""

    def load(self, data: Buffer) -> int | float:
        digits = bytes(data)
        return float(digits) if b"." in digits else int(digits)


class Driver(psycopg.Connection[Row]):
    silent_for: float | None = None  # seconds after which a server that has not answered is given up
    cache: Cache

    @classmethod
    def connect(cls, conninfo: str = "", **parameters: Any) -> Self:
        """The pool connects on a thread of its own, so `report` takes the outcome to whoever waits."""
        report: Callable[[psycopg.Error | None], None] = parameters.pop("report")
        try:
            driver = super().connect(
                conninfo, autocommit=True, cursor_factory=psycopg.RawCursor, **parameters
            )
        except psycopg.Error as error:
            report(error)
            raise
        report(None)
        driver.cache = {}
        driver.prepared_max = 256
        driver.adapters.register_dumper(int, Int8BinaryDumper)  # one type, so one prepared statement
        driver.adapters.register_loader("text", _Text)
        driver.adapters.register_loader("numeric", _Sum)
        return driver

    def is_read_only(self) -> bool:
        """The server announces both of these, so to ask costs nothing."""
        return "on" in map(self.info.parameter_status, ("in_hot_standby", "default_transaction_read_only"))

    def wait(self, gen: PQGen[_Result], *arguments: Any, **options: Any) -> _Result:
        if self.silent_for is not None:
            gen = self._until(time.monotonic() + self.silent_for, gen)
        try:
            return super().wait(gen, *arguments, **options)
        except TimeoutError:
            self.pgconn.finish()
            raise psycopg.OperationalError("the server does not answer") from None

    @staticmethod
    def _until(deadline: float, exchange: PQGen[_Result]) -> PQGen[_Result]:
        """A timeout that the server keeps is of no use when the server itself hangs."""
        try:
            wanted = next(exchange)
            while (ready := (yield wanted)) or time.monotonic() < deadline:
                wanted = exchange.send(ready)
        except StopIteration as done:
            result: _Result = done.value
            return result
        raise TimeoutError


@lru_cache(256)
def numbered(sql: str) -> bytes:
    """With `$1`, `$2` and so on in place of each `?`. An operator's own question mark is written twice."""
    numbers = itertools.count(1)
    return _MARK.sub(
        lambda mark: f"${next(numbers)}" if mark[0] == "?" else "?" if mark[0] == "??" else mark[0], sql
    ).encode()
