"""What search looks through: a passage for each task and step, with its words and perhaps a vector."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from hardwon.classes import NamedTuple
from hardwon.records import Action
from hardwon.store.database import AT_ONCE, Connection, in_batches, marks
from hardwon.store.episodes import load_action, load_signals, redact_action
from hardwon.text.redact import RULES, redact_json

_CONTENTS = (
    "SELECT p.ref, p.scope, e.id, p.step, CASE WHEN p.step IS NULL THEN e.task ELSE s.action END, s.signals,"
    " coalesce(s.observation, e.observation), s.page, e.redaction"
    " FROM passages p JOIN episodes e ON e.ref = p.episode"
    " LEFT JOIN steps s ON s.episode = p.episode AND s.step = p.step"
)


class Passage(NamedTuple):
    ref: int
    scope: str
    episode: str
    step: int | None  # None: the episode's task
    parts: tuple[Action | None, ...]  # the task or the action, and then all that was seen


class Passages:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def add(self, scope: str, episode: int, terms: Mapping[int | None, Sequence[str]]) -> None:
        """`terms` is by step."""
        for some in in_batches(list(terms), AT_ONCE // 3):
            rows = self._db.execute(
                f"INSERT INTO passages (scope, episode, step) VALUES {', '.join(['(?, ?, ?)'] * len(some))}"
                " RETURNING ref, step",
                *(value for step in some for value in (scope, episode, step)),
            )
            self._db.passage_index.add(scope, [(ref, terms[step]) for ref, step in rows])

    def remove(self, scope: str, episode: int, step: int | None = None) -> None:
        """One step's, or all of the episode's. Their vectors go too, even with no embedder running."""
        only = [] if step is None else [step]
        where = f"FROM passages WHERE episode = ?{' AND step = ?' * len(only)}"
        rows = self._db.execute(f"SELECT ref {where}", episode, *only)
        self._db.passage_index.remove(scope, [ref for (ref,) in rows])
        self._db.execute(f"DELETE {where}", episode, *only)

    def get(self, refs: Sequence[int]) -> dict[int, Passage]:
        found = (self._read(f"p.ref IN {marks(some)}", *some) for some in in_batches(refs))
        return {passage.ref: passage for some in found for passage in some}

    def match(self, scopes: Sequence[str], terms: Sequence[str], limit: int) -> list[tuple[int, float]]:
        return self._db.passage_index.match(scopes, terms, limit) if terms and limit else []

    def nearest(self, scopes: Sequence[str], vector: bytes, limit: int) -> list[tuple[int, float]]:
        return self._db.passage_index.nearest(scopes, vector, limit) if limit else []

    def holding(
        self, scope: str, terms: Sequence[str], below: int, first: int = AT_ONCE
    ) -> Iterator[list[int]]:
        """The refs of those that have all of the terms, newest first, a statement's worth at a time."""
        while terms and (refs := self._db.passage_index.holding(scope, terms, below, first)):
            yield refs
            below, first = refs[-1], AT_ONCE

    def steps_holding(self, episode: int, terms: Sequence[str], before: int, limit: int) -> list[int]:
        """The latest steps before `before` that have all of the terms."""
        sql = "SELECT scope, ref FROM passages WHERE episode = ? AND step IS NULL"
        [(scope, first)] = self._db.execute(sql, episode)
        sql = "SELECT coalesce(max(ref), 0) FROM passages WHERE episode = ? AND step < ?"
        below = self._db.execute(sql, episode, before)[0][0] + 1
        found: list[int] = []
        for refs in self.holding(scope, terms, below, min(4 * limit, AT_ONCE)):
            sql = f"SELECT episode, step FROM passages WHERE ref IN {marks(refs)} AND step IS NOT NULL"
            found += (
                step for owner, step in self._db.execute(sql, *refs) if owner == episode and step < before
            )
            if len(found) >= limit or refs[-1] <= first:
                break
        return sorted(found, reverse=True)[:limit]

    def without_vector(
        self, scope: str, *, limit: int, after: int = 0, episode: int | None = None
    ) -> list[Passage]:
        """Oldest first."""
        if episode is not None:
            where = "p.episode = ? AND p.embedded + 0 = 0"  # so that only the episode's index is used
            return self._read(f"{where} AND p.ref > ? ORDER BY p.ref LIMIT ?", episode, after, limit)
        where = "p.scope = ? AND p.embedded = 0 AND p.ref > ? ORDER BY p.ref LIMIT ?"
        return self._read(where, scope, after, limit)

    def lack_vectors(self, scopes: Sequence[str]) -> bool:
        sql = f"SELECT 1 FROM passages WHERE scope IN {marks(scopes)} AND embedded = 0 LIMIT 1"
        return bool(self._db.check(sql, *scopes))

    def count_without_vector(self, scopes: Sequence[str]) -> int:
        sql = f"SELECT count(*) FROM passages WHERE scope IN {marks(scopes)} AND embedded = 0"
        return int(self._db.execute(sql, *scopes)[0][0])

    def known_vectors(self, digests: Sequence[str]) -> dict[str, bytes]:
        """Of texts that have been embedded before."""
        found: dict[str, bytes | None] = {}
        for some in in_batches(digests):
            found.update(
                self._db.execute(
                    f"WITH wanted (digest) AS (VALUES {', '.join(['(?)'] * len(some))}) SELECT digest,"
                    " (SELECT vector FROM vectors v WHERE v.digest = wanted.digest LIMIT 1) FROM wanted",
                    *some,
                )
            )
        return {digest: bytes(vector) for digest, vector in found.items() if vector is not None}

    def add_vectors(self, scope: str, vectors: Mapping[int, tuple[str, bytes]]) -> None:
        """The digest of its text and its vector, for each of up to AT_ONCE passages."""
        # A passage may have been replaced, or embedded by another process, since it was read.
        sql = f"UPDATE passages SET embedded = 1 WHERE ref IN {marks([*vectors])} AND embedded = 0"
        refs = sorted(ref for (ref,) in self._db.execute(f"{sql} RETURNING ref", *vectors))
        self._db.execute_many(
            "INSERT INTO vectors (scope, passage, digest, vector) VALUES (?, ?, ?, ?)",
            ((scope, ref, *vectors[ref]) for ref in refs),
        )
        if refs:
            self._db.passage_index.add_vectors(scope, [(ref, vectors[ref][1]) for ref in refs])

    def expect_vectors(self) -> None:
        self._db.passage_index.expect_vectors()

    def has_vectors(self) -> bool:
        return bool(self._db.execute("SELECT 1 FROM vectors LIMIT 1"))

    def drop_vectors(self) -> None:
        self._db.passage_index.drop_vectors()
        self._db.execute("DELETE FROM vectors")
        self._db.execute("UPDATE passages SET embedded = 0 WHERE embedded = 1")

    def _read(self, where: str, *parameters: object) -> list[Passage]:
        found = []
        for ref, scope, id, step, head, signals, seen, page, rules in self._db.execute(
            f"{_CONTENTS} WHERE {where}", *parameters
        ):
            done, named = head if step is None else load_action(head), load_signals(signals)
            if rules < RULES:
                done, (named, seen, page) = redact_action(done), redact_json([named, seen, page])
            found.append(Passage(ref, scope, id, step, (done, *named.values(), seen, page)))
        return found
