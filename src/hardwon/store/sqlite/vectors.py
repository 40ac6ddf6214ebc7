"""The vector index over passages: a scan of one-bit sketches, whose best are then compared exactly.

A scope's newest vectors are all compared exactly, and so are all of a small scope's. Older ones are sealed
into blocks, at 64 bytes for a vector of 1,536. Unlike a graph index this costs a write next to nothing, is
loaded at once by a new process, and lives in the store's own transactions. The estimate follows RaBitQ (Gao
and Long, 2024), with a centre for each block and no rotation.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from sqlite3 import Connection

import numpy as np
from numpy.typing import NDArray

from hardwon.store.database import encode

BLOCK = 8192
_FLOAT, _WORD, _REF = np.dtype("<f4"), np.dtype("<u8"), np.dtype("<i8")
_LEAST_COMPARED, _OVERSAMPLING = 256, 8
_PLANES = 3  # bits for each number of the query

Floats = NDArray[np.float32]
Refs = NDArray[np.int64]


class Block:
    """Of each vector's difference from the centre: its signs, their scale, and its part along the centre."""

    def __init__(self, passages: bytes, centre: bytes, sketches: bytes) -> None:
        self.passages, self._centre = np.frombuffer(passages, _REF), np.frombuffer(centre, _FLOAT)
        count = len(self.passages)
        self._scales, self._offsets = np.frombuffer(sketches, _FLOAT, 2 * count).reshape(2, count)
        self._signs = np.frombuffer(sketches, _WORD, offset=8 * count).reshape(-1, count)

    @staticmethod
    def make(passages: Refs, rows: Floats) -> tuple[bytes, bytes, bytes]:
        centre = rows.mean(0)
        rest = rows - centre
        scales = np.einsum("ij,ij->i", rest, rest) / np.maximum(np.abs(rest).sum(1), 1e-12)
        numbers = np.stack([scales, rest @ centre]).astype(_FLOAT)
        sketches = numbers.tobytes() + _words(rest > 0).T.tobytes()
        return passages.astype(_REF).tobytes(), centre.astype(_FLOAT).tobytes(), sketches

    def estimate(self, query: Floats) -> Floats:
        rest = query - self._centre
        sizes, top = np.abs(rest), 2**_PLANES - 1
        unit = max(float(sizes.max()), 1e-12) / top
        levels = np.rint(sizes / unit).astype(np.uint8)
        # The product with the signs is the sum of the sizes, less twice those whose sign differs.
        differ = self._signs ^ _words(rest > 0)[:, None]
        lost = np.zeros(len(self.passages), np.int32)
        for plane in range(_PLANES):
            lost += np.bitwise_count(differ & _words(levels >> plane & 1)[:, None]).sum(0, np.int32) << plane
        product = (int(levels.sum()) - 2 * lost).astype(np.float32) * unit
        scores: Floats = product * self._scales + self._offsets + float(query @ self._centre)
        return scores


@dataclass(slots=True)
class Held:
    """What a process keeps of one scope."""

    blocks: list[Block] | None = None
    last: int = 0  # the newest vector that was read
    passages: list[int] = field(default_factory=list)  # of those in no block
    rows: Floats = field(default_factory=lambda: np.empty((0, 0), np.float32))  # with room to grow

    def append(self, passages: Refs, new: Floats) -> None:
        used = len(self.passages)
        if not used:
            self.rows = new
        else:
            if used + len(new) > len(self.rows):
                self.rows = np.resize(self.rows, (int(1.5 * (used + len(new))), new.shape[1]))
            self.rows[used : used + len(new)] = new
        self.passages += passages.tolist()


class Vectors:
    """One scope's index. `held` is what is known of it, and is added to."""

    def __init__(self, db: Connection, scope: str, held: Held | None = None) -> None:
        self._db, self._scope, self._held = db, encode(scope), held

    def seal(self) -> bool:
        """Says whether a block was made."""
        sealed = False
        sql = "SELECT 1 FROM vectors WHERE scope = ? AND ref > ? LIMIT 1 OFFSET ?"
        while self._db.execute(sql, (self._scope, after := self._sealed(), 2 * BLOCK - 1)).fetchall():
            last, passages, rows = _read(self._db, self._scope, after, limit=BLOCK)
            self._db.execute(
                "INSERT INTO vector_blocks (scope, first, last, passages, centre, sketches)"
                " VALUES (?, ?, ?, ?, ?, ?)",
                (self._scope, after + 1, last, *Block.make(passages, rows)),
            )
            sealed = True
        return sealed

    def nearest(self, query: Floats, limit: int) -> list[tuple[int, float]]:
        held = self._caught_up()
        found: list[tuple[int, float]] = []
        if held.passages:
            scores = held.rows[: len(held.passages)] @ query
            found += ((held.passages[n], float(scores[n])) for n in _best(scores, limit))
        if held.blocks:
            estimates = np.concatenate([block.estimate(query) for block in held.blocks])
            likely = np.concatenate([block.passages for block in held.blocks])
            likely = likely[_best(estimates, max(_LEAST_COMPARED, _OVERSAMPLING * limit))]
            if rows := self._db.execute(
                "SELECT passage, vector FROM vectors WHERE passage IN (SELECT value FROM json_each(?))",
                (json.dumps(likely.tolist()),),
            ).fetchall():
                scores = _matrix([vector for _, vector in rows]) @ query
                found += ((rows[n][0], float(scores[n])) for n in _best(scores, limit))
        return found

    def reachable(self) -> set[int]:
        """The passages that `nearest` considers."""
        held = self._caught_up()
        return set(held.passages).union(*(block.passages.tolist() for block in held.blocks or ()))

    def _caught_up(self) -> Held:
        held = self._held or Held()
        if held.blocks is None:
            sql = "SELECT passages, centre, sketches FROM vector_blocks WHERE scope = ?"
            held.last = self._sealed()
            held.blocks = [Block(*row) for row in self._db.execute(sql, (self._scope,)).fetchall()]
        last, passages, rows = _read(self._db, self._scope, held.last)
        if len(passages):
            held.append(passages, rows)
            held.last = last
        return held

    def _sealed(self) -> int:
        [(last,)] = self._db.execute("SELECT max(last) FROM vector_blocks WHERE scope = ?", (self._scope,))
        return int(last or 0)


def purge(db: Connection, block: int) -> None:
    """Make a block again from the vectors that are left."""
    [(scope, first, last)] = db.execute(
        "SELECT scope, first, last FROM vector_blocks WHERE ref = ?", (block,)
    )
    _, passages, rows = _read(db, encode(scope), first - 1, last)
    if len(passages):
        sql = "UPDATE vector_blocks SET passages = ?, centre = ?, sketches = ?, stale = 0 WHERE ref = ?"
        db.execute(sql, (*Block.make(passages, rows), block))
    else:
        db.execute("DELETE FROM vector_blocks WHERE ref = ?", (block,))


def _read(
    db: Connection, scope: object, after: int, last: int = 2**63 - 1, limit: int = -1
) -> tuple[int, Refs, Floats]:
    """The last ref, the passages and the vectors of a range."""
    rows = db.execute(
        "SELECT ref, passage, vector FROM vectors WHERE scope = ? AND ref > ? AND ref <= ?"
        " ORDER BY ref LIMIT ?",
        (scope, after, last, limit),
    ).fetchall()
    refs, passages, vectors = zip(*rows, strict=True) if rows else ((after,), (), ())
    return refs[-1], np.array(passages, np.int64), _matrix(vectors)


def _matrix(vectors: Sequence[bytes]) -> Floats:
    if len(set(map(len, vectors))) > 1:
        raise ValueError("its vectors differ in size")
    return np.frombuffer(b"".join(vectors), _FLOAT).reshape(len(vectors), -1 if vectors else 0)


def _words(bits: NDArray[np.generic]) -> NDArray[np.uint64]:
    """The last axis as 64-bit words."""
    packed = np.packbits(bits, axis=-1)
    if spare := -packed.shape[-1] % 8:
        packed = np.concatenate([packed, np.zeros((*packed.shape[:-1], spare), np.uint8)], -1)
    return packed.view(_WORD)


def _best(scores: Floats, count: int) -> list[int]:
    best: list[int] = np.argpartition(scores, -min(count, len(scores)))[-count:].tolist()
    return best
