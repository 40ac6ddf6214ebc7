"""PostgreSQL's `PassageIndex`. Nothing of it is kept in a process."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import islice

from hardwon.store.database import Connection, Row
from hardwon.store.postgres.vectors import VectorIndex
from hardwon.store.words import Segment, Words

SEGMENT = 1024  # passages; fewer than in SQLite, since each search fetches those that are not yet sealed


class PostgresIndex(VectorIndex):
    def add(self, scope: str, entries: Sequence[tuple[int, Sequence[str]]]) -> None:
        PostgresWords(self._db, scope).add(entries)

    def remove(self, scope: str, passages: Sequence[int]) -> None:
        if passages:
            PostgresWords(self._db, scope).remove(passages)
            self._remove_vectors(scope, passages)

    def match(self, scopes: Sequence[str], terms: Sequence[str], limit: int) -> list[tuple[int, float]]:
        from hardwon.store.ranking import Sealed, rank  # numpy, which a write does not need

        indexes = [PostgresWords(self._db, scope) for scope in scopes]
        return rank([(words, Sealed(words)) for words in indexes], terms, limit)

    def holding(self, scope: str, terms: Sequence[str], below: int, limit: int) -> list[int]:
        return list(islice(PostgresWords(self._db, scope).holding(terms, below), limit))


class PostgresWords(Words):
    def __init__(self, db: Connection, scope: str) -> None:
        super().__init__(db, scope, SEGMENT)

    def fresh(self, terms: Sequence[str]) -> Segment:
        return Segment().extend(self._rows(self._sealed()), set(terms))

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
