"""SQLite's `PassageIndex`, and what a process keeps of it between transactions."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from sqlite3 import SQLITE_CORRUPT, Connection, DatabaseError
from typing import TYPE_CHECKING, Any, TypeVar

from hardwon.store.database import encode
from hardwon.store.sqlite import words

if TYPE_CHECKING:
    from hardwon.store.sqlite.vectors import Vectors

_Kept = TypeVar("_Kept")
_MOST_KEPT = 32

# By (table, scope): the version of the table, and what was read of it. Only committed rows get here.
Cache = dict[tuple[str, str], tuple[object, Any]]


class SQLiteIndex:
    def __init__(self, db: Connection, cache: Cache) -> None:
        self._db, self._cache = db, cache

    def add(self, scope: str, entries: Sequence[tuple[int, Sequence[str]]]) -> None:
        if words.Words(self._db, scope).add(entries):
            self._changed("words")

    def remove(self, scope: str, passages: Sequence[int]) -> None:
        if not passages:
            return
        with _damage():
            words.Words(self._db, scope).remove(passages)
        self._changed("words")
        [(first, last)] = self._db.execute(
            "SELECT min(ref), max(ref) FROM vectors WHERE passage IN (SELECT value FROM json_each(?))",
            (json.dumps(passages),),
        )
        if first is not None:
            self._db.execute(
                "UPDATE vector_blocks SET stale = 1"
                " WHERE scope = ? AND last >= ? AND first <= ? AND NOT stale",
                (encode(scope), first, last),
            )
            self._changed("vectors")

    def match(self, scopes: Sequence[str], terms: Sequence[str], limit: int) -> list[tuple[int, float]]:
        from hardwon.store.sqlite.ranking import rank  # numpy, which a write does not need

        wanted = list(dict.fromkeys(terms))
        with _damage():
            return rank(
                [part for scope in scopes for part in self._words(scope).parts(wanted)], len(wanted), limit
            )

    def holding(self, scope: str, terms: Sequence[str], below: int, limit: int) -> list[int]:
        with _damage():
            return list(islice(self._words(scope).holding(terms, below), limit))

    def expect_vectors(self) -> None:
        """They need nothing but numpy."""

    def add_vectors(self, scope: str, vectors: Sequence[tuple[int, bytes]]) -> None:
        from hardwon.store.sqlite.vectors import Vectors

        with _damage():
            if Vectors(self._db, scope).seal():
                self._changed("vectors")

    def nearest(self, scopes: Sequence[str], vector: bytes, limit: int) -> list[tuple[int, float]]:
        import numpy as np

        query = np.frombuffer(vector, "<f4")
        with _damage():
            found = [pair for scope in scopes for pair in self._vectors(scope).nearest(query, limit)]
        return sorted(found, key=lambda pair: (-pair[1], -pair[0]))[:limit]

    def drop_vectors(self) -> None:
        self._db.execute("DELETE FROM vector_blocks")
        self._changed("vectors")

    def drop_words(self) -> None:
        for table in ("postings", "word_segments", "fresh_words"):
            self._db.execute(f"DELETE FROM {table}")
        self._changed("words")

    def filed(self, scope: str) -> Iterator[tuple[int, set[str]]]:
        with _damage():
            yield from words.Words(self._db, scope).filed()

    def reachable(self, scope: str) -> set[int]:
        """The passages that `nearest` considers."""
        with _damage():
            return self._vectors(scope).reachable()

    def purge(self) -> bool:
        """Take what was removed out of one segment or block. False when none is left to do."""
        with _damage():
            for (ref,) in self._db.execute("SELECT ref FROM word_segments WHERE stale LIMIT 1").fetchall():
                words.purge(self._db, ref)
                return True
            for (ref,) in self._db.execute("SELECT ref FROM vector_blocks WHERE stale LIMIT 1").fetchall():
                from hardwon.store.sqlite import vectors

                vectors.purge(self._db, ref)
                self._changed("vectors")
                return True
        return False

    def _words(self, scope: str) -> words.Words:
        return words.Words(self._db, scope, self._kept("words", scope, words.Segment))

    def _vectors(self, scope: str) -> Vectors:
        from hardwon.store.sqlite.vectors import Held, Vectors

        return Vectors(self._db, scope, self._kept("vectors", scope, Held))

    def _kept(self, table: str, scope: str, make: Callable[[], _Kept]) -> _Kept:
        version = self._db.execute("SELECT version FROM index_versions WHERE name = ?", (table,)).fetchall()
        known, kept = self._cache.pop((table, scope), (None, None))
        fresh: _Kept = kept if known == version else make()
        self._cache[table, scope] = version, fresh
        if len(self._cache) > _MOST_KEPT:
            del self._cache[next(iter(self._cache))]
        return fresh

    def _changed(self, table: str) -> None:
        """Rows have left it, so that reading only the newer ones would no longer bring a copy up to date."""
        self._db.execute(
            "INSERT INTO index_versions VALUES (?, 1) ON CONFLICT DO UPDATE SET version = version + 1",
            (table,),
        )


@contextmanager
def _damage() -> Iterator[None]:
    """SQLite cannot tell that the bytes of a blob make no sense."""
    try:
        yield
    except (ArithmeticError, IndexError, TypeError, ValueError) as cause:
        error = DatabaseError(f"the search index is damaged: {cause}")
        error.sqlite_errorcode = SQLITE_CORRUPT
        raise error from cause
