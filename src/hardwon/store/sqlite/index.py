"""SQLite's `PassageIndex`, and what a process keeps of it between transactions."""

from __future__ import annotations

import json
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from operator import itemgetter
from sqlite3 import SQLITE_CORRUPT, Connection, DatabaseError
from typing import TYPE_CHECKING, Any, TypeVar

from hardwon.store import database, words
from hardwon.store.database import encode
from hardwon.store.sqlite.words import SQLiteWords

if TYPE_CHECKING:
    from hardwon.store.sqlite.vectors import Vectors

_Kept = TypeVar("_Kept")
_MOST_KEPT = 32
_ALL = "all"
_VERSION = "(SELECT version FROM index_versions WHERE name = ?)"

# By (table, scope): the versions of all and of that part, and what was read. Only committed rows get here.
Cache = dict[tuple[str, str], tuple[object, object, Any]]


class SQLiteIndex:
    def __init__(self, portable: database.Connection, db: Connection, cache: Cache) -> None:
        self._portable, self._db, self._cache = portable, db, cache

    def add(self, scope: str, entries: Sequence[tuple[int, Sequence[str]]]) -> None:
        if SQLiteWords(self._portable, scope).add(entries):
            self._changed(_name("words", scope))

    def remove(self, scope: str, passages: Sequence[int]) -> None:
        if not passages:
            return
        with self._guarded():
            SQLiteWords(self._portable, scope).remove(passages)
        self._changed(_name("words", scope))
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
            self._changed(_name("vectors", scope))

    def match(self, scopes: Sequence[str], terms: Sequence[str], limit: int) -> list[tuple[int, float]]:
        from hardwon.store.ranking import rank  # numpy, which a write does not need

        with self._guarded():
            return rank([self._words(scope) for scope in scopes], terms, limit)

    def holding(self, scope: str, terms: Sequence[str], below: int, limit: int) -> list[int]:
        with self._guarded():
            return list(islice(self._words(scope).holding(terms, below), limit))

    def expect_vectors(self) -> None:
        """They need nothing but numpy."""

    def add_vectors(self, scope: str, vectors: Sequence[tuple[int, bytes]]) -> None:
        """Their rows are the index, until there are enough to seal into a block."""
        from hardwon.store.sqlite.vectors import Vectors

        with self._guarded():
            if Vectors(self._db, scope).seal():
                self._changed(_name("vectors", scope))

    def nearest(self, scopes: Sequence[str], vector: bytes, limit: int) -> list[tuple[int, float]]:
        import numpy as np

        query = np.frombuffer(vector, "<f4")
        with self._guarded():
            found = [pair for scope in scopes for pair in self._vectors(scope).nearest(query, limit)]
        return sorted(found, key=itemgetter(1, 0), reverse=True)[:limit]

    def drop_vectors(self) -> None:
        self._db.execute("DELETE FROM vector_blocks")
        self._changed(_ALL)

    def drop_words(self) -> None:
        words.drop(self._portable)
        self._changed(_ALL)

    def filed(self, scope: str) -> Iterator[tuple[int, set[str]]]:
        with self._guarded():
            yield from SQLiteWords(self._portable, scope).filed()

    def reachable(self, scope: str) -> set[int]:
        """The passages that `nearest` considers."""
        with self._guarded():
            return self._vectors(scope).reachable()

    def purge(self) -> bool:
        """Take what was removed out of one segment or block. False when none is left to do."""
        self._changed(_ALL)  # passages move within a segment, and no process may keep what was removed
        with self._guarded():
            if words.purge(self._portable):
                return True
            for (ref,) in self._db.execute("SELECT ref FROM vector_blocks WHERE stale LIMIT 1").fetchall():
                from hardwon.store.sqlite import vectors

                vectors.purge(self._db, ref)
                return True
        return False

    def _words(self, scope: str) -> SQLiteWords:
        return SQLiteWords(self._portable, scope, self._kept("words", scope, words.Known))

    def _vectors(self, scope: str) -> Vectors:
        from hardwon.store.sqlite.vectors import Held, Vectors

        return Vectors(self._db, scope, self._kept("vectors", scope, Held))

    def _kept(self, table: str, scope: str, make: Callable[[], _Kept]) -> _Kept:
        cache, name = self._cache, _name(table, scope)
        [(whole, part)] = self._portable.check(f"SELECT {_VERSION}, {_VERSION}", _ALL, name)
        if cache and next(iter(cache.values()))[0] != whole:
            cache.clear()
        entry = cache.pop((table, scope), None)
        kept: _Kept = entry[2] if entry and entry[1] == part else make()
        cache[table, scope] = whole, part, kept
        if len(cache) > _MOST_KEPT:
            del cache[next(iter(cache))]
        return kept

    def _changed(self, name: str) -> None:
        """Rows have left it, so that reading only the newer ones would no longer bring a copy up to date."""
        self._db.execute("INSERT OR REPLACE INTO index_versions VALUES (?, random())", (name,))

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except BaseException as cause:
            self._cache.clear()  # an interrupt can leave a copy half extended
            if not isinstance(cause, ArithmeticError | IndexError | TypeError | ValueError):
                raise
            # SQLite cannot tell that the bytes of a blob make no sense.
            error = DatabaseError(f"the search index is damaged: {cause}")
            error.sqlite_errorcode = SQLITE_CORRUPT
            raise error from cause


def _name(table: str, scope: str) -> str:
    """Scopes share a few hundred versions, so that no name outlives its erasure."""
    return f"{table} {zlib.crc32(ascii(scope).encode()) % 256}"
