"""What the tables need from a database, and how values are written so that any database takes them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias

if TYPE_CHECKING:
    from hardwon.store.upkeep import Upkeep

Row: TypeAlias = tuple[Any, ...]
WordIndex: TypeAlias = Literal["lesson_words"]

DAMAGED = "is damaged: run 'hardwon doctor --rebuild', or restore it from a backup or an export"


class PassageIndex(Protocol):
    """Finds the rows of `passages` by their terms and their vectors. Results are best first."""

    def add(self, scope: str, entries: Sequence[tuple[int, Sequence[str]]]) -> None:
        """File each new passage under its terms, which come in the text's order and with repeats."""

    def remove(self, scope: str, passages: Sequence[int]) -> None:
        """Their rows, and their vectors' rows, are about to be deleted."""

    def match(self, scopes: Sequence[str], terms: Sequence[str], limit: int) -> list[tuple[int, float]]:
        """Passages that have any of the terms, with their scores. Of equals, the newest is first."""

    def holding(self, scope: str, terms: Sequence[str], below: int, limit: int) -> list[int]:
        """The newest passages with a ref below this one that have all of the terms."""

    def expect_vectors(self) -> None:
        """An embedder has claimed the store. Raise a `StoreError` now if vectors could not be indexed."""

    def add_vectors(self, scope: str, vectors: Sequence[tuple[int, bytes]]) -> None:
        """These passages have been given rows in `vectors`: of unit length, as little-endian float32."""

    def nearest(self, scopes: Sequence[str], vector: bytes, limit: int) -> list[tuple[int, float]]:
        """Passages with their cosines."""

    def drop_vectors(self) -> None:
        """All rows of `vectors` are about to be deleted, and the next may be of another size."""


class Connection(Protocol):
    """One open transaction. Statements are portable SQL with `?` for each parameter."""

    @property
    def passage_index(self) -> PassageIndex: ...

    def execute(self, sql: str, *parameters: object) -> list[Row]: ...

    def execute_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None: ...

    def index(self, index: WordIndex, ref: int, terms: Sequence[str]) -> None:
        """File `ref` under these terms."""

    def unindex(self, index: WordIndex, refs: Iterable[int]) -> None: ...

    def matching(self, index: WordIndex, terms: Sequence[str]) -> tuple[str, object]:
        """A subquery that yields `ref` and `score` for whatever has any of the terms, and its parameter."""

    def holding(self, index: WordIndex, terms: Sequence[str]) -> tuple[str, object]:
        """A subquery that yields `ref` for whatever has all of the terms, and its parameter."""


class Database(Protocol):
    location: str

    def transaction(self, *, write: bool, scopes: Sequence[str] = ()) -> AbstractContextManager[Connection]:
        """Commit on leaving, or roll back on an error. Faults of the database become `StoreError`.

        A writer that names its scopes writes only to the first and reads only these, so it may run beside
        the writers of others. One that names none runs alone. A nested transaction is part of the outer one.
        """

    def patience(self, seconds: float) -> AbstractContextManager[None]:
        """Bound the time that this thread's transactions wait for others."""

    def upkeep(self) -> Upkeep: ...

    def scrub(self) -> None:
        """Remove what was deleted from the files: from word indexes, free pages and the journal."""

    def close(self) -> None: ...


# NUL and lone surrogates are not text to a database. They are written as this noncharacter and a hex code.
_ESCAPE = "\ufdd0"
_UNSTORABLE = re.compile(f"[\x00\ud800-\udfff{_ESCAPE}]")
_ESCAPED = re.compile(f"{_ESCAPE}([0-9a-f]{{4}})")
_PLAIN = frozenset({int, float, bytes, type(None)})
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def encode(value: object) -> object:
    if type(value) in _PLAIN:
        return value
    if isinstance(value, str):
        if value.isascii() and "\x00" not in value:
            return value
        return _UNSTORABLE.sub(lambda match: f"{_ESCAPE}{ord(match[0]):04x}", value)
    if isinstance(value, datetime):
        return (value - _EPOCH) // _MICROSECOND
    return int(value) if isinstance(value, bool) else value


def decode_text(stored: bytes) -> str:
    text = stored.decode(errors="replace")
    return _ESCAPED.sub(lambda match: chr(int(match[1], 16)), text) if _ESCAPE in text else text


def decode_time(microseconds: int) -> datetime:
    return _EPOCH + microseconds * _MICROSECOND


def marks(values: Sequence[object]) -> str:
    """The parameter list of an `IN` clause."""
    return f"({', '.join('?' * len(values)) or 'NULL'})"
