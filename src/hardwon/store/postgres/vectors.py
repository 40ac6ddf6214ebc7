"""The vectors' half of the passage index: an HNSW graph from pgvector over each scope's distinct vectors.

An agent sees the same text again and again, and copies of one vector would crowd the others out of a graph.
The table is made with the first vector, since its type holds the size. Until then pgvector is not needed.
"""

from __future__ import annotations

import hashlib
import struct
from collections.abc import Sequence

from hardwon.errors import StoreError
from hardwon.store.database import Connection

EXACT = 2000  # a scope with no more vectors than this is scanned
_LARGEST_INDEXED = 4000  # dimensions; pgvector's limit
_CREATING = int.from_bytes(b"hardwon")  # an advisory lock, for the whole database as an extension is


class VectorIndex:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def expect_vectors(self) -> None:
        if not self._extension():
            if not self._db.execute("SELECT 1 FROM pg_available_extensions WHERE name = 'vector'"):
                raise StoreError(
                    "an embedder needs pgvector, which this PostgreSQL lacks: install it on the server,"
                    " or use no embedder"
                )
            self._db.execute(f"SELECT pg_advisory_xact_lock({_CREATING})")
            try:  # not in the store's schema, where it would go if that were dropped
                self._db.execute("CREATE EXTENSION IF NOT EXISTS vector SCHEMA public")
            except StoreError as error:
                raise StoreError(
                    "an embedder needs pgvector: have an administrator run CREATE EXTENSION vector in"
                    " this database"
                ) from error
        [(version,)] = self._db.execute("SELECT extversion FROM pg_extension WHERE extname = 'vector'")
        if tuple(map(int, version.split(".")[:2])) < (0, 8):
            raise StoreError(f"pgvector {version} cannot search within a scope: upgrade it to 0.8 or later")

    def add_vectors(self, scope: str, vectors: Sequence[tuple[int, bytes]]) -> None:
        home = self._home() or self._create(len(vectors[0][1]) // 4)
        distinct = dict.fromkeys(vector for _, vector in vectors)
        self._db.execute_many(
            f"INSERT INTO vector_points (scope, hash, point) VALUES (?, ?, ?::{home}.halfvec)"
            " ON CONFLICT DO NOTHING",
            ((scope, hashlib.sha256(each).digest(), _literal(each)) for each in distinct),
        )

    def nearest(self, scopes: Sequence[str], vector: bytes, limit: int) -> list[tuple[int, float]]:
        if not (home := self._home()):
            return []
        found = [pair for scope in scopes for pair in self._nearest(home, scope, _literal(vector), limit)]
        return sorted(found, key=lambda pair: (-pair[1], -pair[0]))[:limit]

    def unreachable(self) -> int:
        """How many rows of `vectors` have no point."""
        found = "SELECT 1 FROM vector_points p WHERE p.scope = v.scope AND hash = sha256(vector)"
        where = f"WHERE NOT EXISTS ({found})" if self._home() else ""
        return int(self._db.execute(f"SELECT count(*) FROM vectors v {where}")[0][0])

    def drop_vectors(self) -> None:
        self._db.execute("DROP TABLE IF EXISTS vector_points")

    def _remove_vectors(self, scope: str, passages: Sequence[int]) -> None:
        """A point stays for as long as another passage has its vector."""
        sql = "DELETE FROM vectors WHERE passage = ANY (?::bigint[]) RETURNING sha256(vector)"
        if (hashes := self._db.execute(sql, list(passages))) and self._home():
            self._db.execute_many(
                "DELETE FROM vector_points p WHERE scope = ? AND hash = ? AND NOT EXISTS"
                " (SELECT 1 FROM vectors v WHERE v.scope = p.scope AND sha256(vector) = hash)",
                ((scope, each) for (each,) in set(hashes)),
            )

    def _nearest(self, home: str, scope: str, query: str, limit: int) -> list[tuple[int, float]]:
        distance = f"point OPERATOR({home}.<#>) ?::{home}.halfvec"  # the inner product, negated
        sql = f"SELECT count(*) FROM (SELECT 1 FROM vector_points WHERE scope = ? LIMIT {EXACT + 1}) few"
        [(count,)] = self._db.execute(sql, scope)

        def passages(where: str, order: str) -> list[tuple[int, float]]:
            return self._db.execute(
                f"SELECT v.passage, -p.distance FROM (SELECT hash, {distance} AS distance FROM vector_points"
                f" WHERE {where} ORDER BY {order} LIMIT ?) p, LATERAL (SELECT passage FROM vectors"
                " WHERE scope = ? AND sha256(vector) = p.hash ORDER BY passage DESC LIMIT ?) v"
                " ORDER BY 2 DESC, 1 DESC LIMIT ?",
                *(query, scope, limit, scope, limit, limit),
            )

        if count > EXACT:
            # The graph holds every scope's vectors, so the search goes on until enough are of this one.
            self._db.execute(
                f"SET LOCAL hnsw.iterative_scan = relaxed_order; SET LOCAL hnsw.ef_search = {_breadth(limit)}"
            )
            if len(found := passages("scope || '' = ?", "2")) == limit:
                return found
        return passages("scope = ?", "2, hash")  # an order that the graph cannot give

    def _create(self, size: int) -> str:
        self.expect_vectors()
        self._db.execute(f"SELECT pg_advisory_xact_lock({_CREATING})")  # another scope's writer may be here
        home = self._extension()
        if not self._home():
            self._db.execute(
                'CREATE TABLE vector_points (scope TEXT COLLATE "C", hash BYTEA,'
                f" point {home}.halfvec({size}) NOT NULL, PRIMARY KEY (scope, hash));"
                " ALTER TABLE vector_points ALTER scope SET STATISTICS 0, ALTER hash SET STATISTICS 0,"
                " ALTER point SET STATISTICS 0"
            )
            if size <= _LARGEST_INDEXED:
                self._db.execute(
                    f"CREATE INDEX vector_points_by_distance ON vector_points USING hnsw"
                    f" (point {home}.halfvec_ip_ops)"
                )
        return home

    def _extension(self) -> str:
        """The schema that pgvector is in, or nothing."""
        sql = "SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'vector'"
        return next((name for (name,) in self._db.execute(sql)), "")

    def _home(self) -> str:
        """The same, once the store has its table of points."""
        sql = (
            "SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'vector' AND EXISTS"
            " (SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'vector_points')"
        )
        return next((name for (name,) in self._db.execute(sql)), "")


def _breadth(limit: int) -> int:
    return min(max(4 * limit, 200), 1000)


def _literal(vector: bytes) -> str:
    return f"[{','.join(map('{:.5g}'.format, struct.unpack(f'<{len(vector) // 4}f', vector)))}]"
