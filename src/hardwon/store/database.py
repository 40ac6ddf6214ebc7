"""What the tables need from a database, and how values are written so that any database takes them."""

from __future__ import annotations

import json
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar

from hardwon.text.decoding import escape, unescape

if TYPE_CHECKING:
    from hardwon.store.upkeep import Upkeep

Row: TypeAlias = tuple[Any, ...]
_Value = TypeVar("_Value")

AT_ONCE = 500  # parameters of one statement
# Both databases rank words by BM25 with these constants. In a passage, further repeats of a term add nothing.
K1, B, MOST_REPEATS = 1.2, 0.75, 3

CLOSED = "is closed: open a new Memory"
DAMAGED = "is damaged: run 'hardwon doctor --rebuild', or restore it from a backup or an export"
LOCKED = "is locked by another writer: try again, or raise busy_timeout"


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

    def check(self, sql: str, *parameters: object) -> list[Row]:
        """As `execute`, for a row or none that every search asks for. It may be kept until the next write."""

    def execute_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None: ...

    def define(self, step: str) -> None:
        """Take a step of a schema, which is written as those in `migrations` are."""

    def file_cue(self, lesson: int, terms: Sequence[str]) -> None:
        """File a lesson under the terms that bring it to mind."""

    def drop_cues(self, lessons: Iterable[int]) -> None: ...

    def cues_matching(self, terms: Sequence[str]) -> tuple[str, object]:
        """A subquery for the `ref` and `score` of each lesson with any of the terms, and its parameter."""

    def cues_holding(self, terms: Sequence[str]) -> tuple[str, object]:
        """A subquery for the `ref` and spaced `terms` of each lesson with all of these, and its parameter."""

    def cue_shares(self, terms: Sequence[str]) -> dict[str, float]:
        """For each term that some lesson has, about what share of all lessons do."""


class Database(Protocol):
    location: str

    def transaction(self, *, write: bool, scopes: Sequence[str] = ()) -> AbstractContextManager[Connection]:
        """Commit on leaving, or roll back on an error. Faults of the database become `StoreError`.

        A writer that names its scopes writes only to the first and reads only these, so it may run beside
        the writers of others. One that names none runs alone. A nested transaction is part of the outer one.
        """

    def patience(self, seconds: float) -> AbstractContextManager[None]:
        """Bound the time that this thread's transactions wait for others. Leaving restores an outer bound."""

    def unflushed(self) -> AbstractContextManager[None]:
        """This thread's commits do not wait for the disk. The next commit that does takes them along."""

    def upkeep(self) -> Upkeep: ...

    def scrub(self) -> None:
        """Remove what was deleted from the files: from word indexes, free pages and the journal."""

    def close(self) -> None: ...


class ThreadSettings(threading.local):
    """What a database keeps for each thread's `patience` and `unflushed`."""

    deadline: float | None = None
    flushes = True

    def patience(self, seconds: float) -> AbstractContextManager[None]:
        return self._with("deadline", time.monotonic() + seconds)

    def unflushed(self) -> AbstractContextManager[None]:
        return self._with("flushes", False)

    @contextmanager
    def _with(self, name: str, value: object) -> Iterator[None]:
        outer = getattr(self, name)
        setattr(self, name, value)
        try:
            yield
        finally:
            setattr(self, name, outer)


_PLAIN = frozenset({int, float, bytes, type(None)})
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def encode(value: object) -> object:
    if type(value) in _PLAIN:
        return value
    if isinstance(value, str):
        return escape(value)
    if isinstance(value, datetime):
        return (value - _EPOCH) // _MICROSECOND
    return int(value) if isinstance(value, bool) else value


def decode_text(stored: bytes) -> str:
    return stored.decode() if stored.isascii() else unescape(stored.decode(errors="replace"))


def decode_time(microseconds: int) -> datetime:
    return _EPOCH + microseconds * _MICROSECOND


def decode_json(stored: str, *kinds: type) -> Any:
    """JSON of another kind is damage too, which the store reports as it does JSON that cannot be read."""
    if not isinstance(value := json.loads(stored), kinds):
        raise json.JSONDecodeError("Unexpected kind of value", stored, 0)
    return value


def containing(part: str) -> str:
    """A pattern for `lower(column) LIKE ? ESCAPE '!'`. There, lower() changes only ASCII."""
    escaped = part.replace("!", "!!").replace("%", "!%").replace("_", "!_")
    return f"%{''.join(each.lower() if each.isascii() else each for each in escaped)}%"


def lesson_is(condition: str) -> str:
    """A test of the lesson `m.ref` that cues found. In a join, PostgreSQL may search them again for each."""
    return f"(SELECT {condition} FROM lessons l WHERE l.ref = m.ref)"


def marks(values: Sequence[object]) -> str:
    """The parameter list of an `IN` clause."""
    return f"({', '.join('?' * len(values)) or 'NULL'})"


def in_batches(values: Sequence[_Value], size: int = AT_ONCE) -> Iterator[Sequence[_Value]]:
    """As many at a time as one statement takes."""
    return (values[start : start + size] for start in range(0, len(values), size))
