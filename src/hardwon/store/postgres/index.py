"""PostgreSQL's `PassageIndex`. Each connection keeps what it read of the words of its last search."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import islice

from hardwon.store.database import Connection, Row
from hardwon.store.postgres.vectors import VectorIndex
from hardwon.store.words import Known, Words

SEGMENT = 1024  # passages; fewer than in SQLite, since a first search fetches those that are not yet sealed


# A row's xmin is the transaction that wrote it, so these change whenever a row is changed or removed.
_VERSIONS = """SELECT last, segments, f.* FROM (
    SELECT coalesce(max(last), 0) AS last, md5(string_agg(ref || ':' || xmin, ' ' ORDER BY ref)) AS segments
    FROM word_segments WHERE scope = ?
) s, LATERAL (
    SELECT sum(xmin::text::bigint) FILTER (WHERE passage <= ?), sum(xmin::text::bigint)
    FROM fresh_words WHERE scope = ? AND passage > last
) f"""

# By scope: the versions of its segments and of its other rows, and what was read.
Cache = dict[str, tuple[object, object, Known]]


class PostgresIndex(VectorIndex):
    def __init__(self, db: Connection, cache: Cache | None = None) -> None:
        super().__init__(db)
        self._cache = {} if cache is None else cache

    def add(self, scope: str, entries: Sequence[tuple[int, Sequence[str]]]) -> None:
        PostgresWords(self._db, scope).add(entries)

    def remove(self, scope: str, passages: Sequence[int]) -> None:
        if passages:
            PostgresWords(self._db, scope).remove(passages)
            self._remove_vectors(scope, passages)

    def match(self, scopes: Sequence[str], terms: Sequence[str], limit: int) -> list[tuple[int, float]]:
        from hardwon.store.ranking import rank  # numpy, which a write does not need

        kept = {scope: self._kept(scope) for scope in scopes}
        self._cache.clear()  # an interrupt can leave a copy half extended
        found = rank([PostgresWords(self._db, scope, kept[scope][2]) for scope in scopes], terms, limit)
        self._cache.update(kept)
        return found

    def holding(self, scope: str, terms: Sequence[str], below: int, limit: int) -> list[int]:
        return list(islice(PostgresWords(self._db, scope).holding(terms, below), limit))

    def _kept(self, scope: str) -> tuple[object, object, Known]:
        were, was, known = self._cache.get(scope) or (None, None, Known())
        [(last, segments, filed, rows)] = self._db.execute(_VERSIONS, scope, known.last, scope)
        if segments != were or (known.passages and filed != was):
            known = Known()
        known.last = max(known.last, last)
        return segments, rows, known


class PostgresWords(Words):
    def __init__(self, db: Connection, scope: str, known: Known | None = None) -> None:
        super().__init__(db, scope, SEGMENT, known)

    def _fresh_holding(self, terms: Sequence[str], below: int) -> list[int]:
        found = self._db.execute(
            "SELECT passage FROM fresh_words WHERE scope = ? AND passage > ? AND passage < ?"
            " AND strpos(terms, ?) > 0 AND string_to_array(terms, ' ') @> ?::text[] ORDER BY passage DESC",
            *(self._scope, self._sealed(), below, max(terms, key=len), list(terms)),
        )
        return [passage for (passage,) in found]

    def postings(self, segments: list[int], terms: Sequence[str]) -> list[Row]:
        return self._db.execute(
            "SELECT segment, array_position(?::text[], term) - 1, places FROM postings"
            " WHERE segment = ANY (?::bigint[]) AND term = ANY (?::text[])",
            *(list(terms), segments, list(terms)),
        )

    def _file(self, segment: int, postings: Mapping[str, bytes]) -> None:
        """In one statement, since the scope's other writers wait."""
        self._db.execute(
            "INSERT INTO postings SELECT ?, term, decode(places, 'hex')"
            " FROM unnest(string_to_array(?, ' '), string_to_array(?, ' ')) p (term, places)",
            *(segment, " ".join(postings), " ".join(map(bytes.hex, postings.values()))),
        )

    def _sealed(self) -> int:
        """The last passage in a segment. The rows of earlier ones lie dead in the table until a vacuum."""
        sql = "SELECT coalesce(max(last), 0) FROM word_segments WHERE scope = ?"
        return int(self._db.execute(sql, self._scope)[0][0])
