"""What search looks through: a passage for each task and step, with its words and perhaps a vector."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from hardwon.store.database import Connection, marks


class Passage(NamedTuple):
    ref: int
    episode: int
    step: int | None  # None: the episode's task


class Passages:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def add(self, episode: int, step: int | None, terms: Sequence[str]) -> None:
        [(ref,)] = self._db.execute(
            "INSERT INTO passages (episode, step) VALUES (?, ?) RETURNING ref", episode, step
        )
        self._db.index("passage_words", ref, terms)

    def remove(self, episode: int, step: int) -> None:
        """Its vector goes with it, whether or not an embedder is running."""
        rows = self._db.execute(
            "DELETE FROM passages WHERE episode = ? AND step = ? RETURNING ref", episode, step
        )
        self._db.unindex("passage_words", (ref for (ref,) in rows))

    def get(self, ref: int) -> Passage | None:
        rows = self._db.execute("SELECT ref, episode, step FROM passages WHERE ref = ?", ref)
        return Passage(*rows[0]) if rows else None

    def match(self, scopes: Sequence[str], terms: Sequence[str], limit: int) -> list[tuple[int, float]]:
        found, query = self._db.matching("passage_words", terms)
        return self._db.execute(
            f"SELECT p.ref, m.score FROM {found} m CROSS JOIN passages p CROSS JOIN episodes e"
            f" WHERE p.ref = m.ref AND e.ref = p.episode AND e.scope IN {marks(scopes)}"
            " ORDER BY m.score DESC, p.ref DESC LIMIT ?",
            *(query, *scopes, limit),
        )

    def holding(self, episode: int, terms: Sequence[str], before: int, limit: int) -> list[int]:
        """The latest steps before `before` that have all of the terms."""
        [(first,)] = self._db.execute("SELECT ref FROM passages WHERE episode = ? AND step IS NULL", episode)
        found, query = self._db.holding("passage_words", terms)
        rows = self._db.execute(
            f"SELECT p.step FROM {found} m CROSS JOIN passages p WHERE m.ref > ? AND p.ref = m.ref"
            " AND p.episode = ? AND p.step < ? ORDER BY m.ref DESC LIMIT ?",
            *(query, first, episode, before, limit),
        )
        return [step for (step,) in rows]

    def without_vector(
        self, scopes: Sequence[str], *, limit: int, after: int = 0, episode: int | None = None
    ) -> list[Passage]:
        """Oldest first."""
        only = [] if episode is None else [episode]
        rows = self._db.execute(
            f"SELECT p.ref, p.episode, p.step {self._unembedded(scopes)} AND p.ref > ?"
            f"{' AND p.episode = ?' * len(only)} ORDER BY p.ref LIMIT ?",
            *(*scopes, after, *only, limit),
        )
        return [Passage(*row) for row in rows]

    def count_without_vector(self, scopes: Sequence[str]) -> int:
        return int(self._db.execute(f"SELECT count(*) {self._unembedded(scopes)}", *scopes)[0][0])

    def newest(self) -> int:
        return int(self._db.execute("SELECT coalesce(max(ref), 0) FROM passages")[0][0])

    def vector_of_text(self, digest: str) -> bytes | None:
        rows = self._db.execute("SELECT vector FROM vectors WHERE digest = ? LIMIT 1", digest)
        return bytes(rows[0][0]) if rows else None

    def add_vector(self, passage: int, digest: str, vector: bytes) -> None:
        # The passage may have been replaced, or embedded by another process, since it was read.
        self._db.execute(
            "INSERT INTO vectors (passage, digest, vector) SELECT ref, ?, ? FROM passages WHERE ref = ?"
            " ON CONFLICT DO NOTHING",
            *(digest, vector, passage),
        )

    def vectors(self, scope: str, *, after: int, limit: int) -> list[tuple[int, int, bytes]]:
        """(vector's ref, passage's ref, vector), in the order in which they were made."""
        return self._db.execute(
            "SELECT v.ref, v.passage, v.vector FROM vectors v CROSS JOIN passages p CROSS JOIN episodes e"
            " WHERE p.ref = v.passage AND e.ref = p.episode AND e.scope = ? AND v.ref > ?"
            " ORDER BY v.ref LIMIT ?",
            *(scope, after, limit),
        )

    def has_vectors(self) -> bool:
        return bool(self._db.execute("SELECT 1 FROM vectors LIMIT 1"))

    def drop_vectors(self) -> None:
        self._db.execute("DELETE FROM vectors")

    @staticmethod
    def _unembedded(scopes: Sequence[str]) -> str:
        return (
            f"FROM passages p CROSS JOIN episodes e WHERE e.ref = p.episode AND e.scope IN {marks(scopes)}"
            " AND NOT EXISTS (SELECT 1 FROM vectors v WHERE v.passage = p.ref)"
        )
