"""The vector index over passages: a scan of one-bit sketches, whose best are then compared exactly.

Each few thousand vectors of a scope are sealed into a block, at 64 bytes for a vector of 1,536; the newest
are all compared exactly. Unlike a graph index this costs a write next to nothing, is loaded at once by a new
process, and lives in the store's own transactions. The estimate is RaBitQ's, with a centre for each block.
"""

from __future__ import annotations

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from sqlite3 import Connection

import numpy as np
from numpy.typing import NDArray

from hardwon.store.database import Row, encode

BLOCK = 4096
# A scan of so few is quicker than estimating, but reading them pays only if the process goes on searching.
SMALL, _SETTLED = 16384, 3
_FLOAT, _WORD, _REF = np.dtype("<f4"), np.dtype("<u8"), np.dtype("<i8")
_OVERSAMPLING = 3
_LEAST_BITS = 384
# Each number of a query is rounded to a sign and a size from 0 to 3, in steps of this share of their RMS.
_LEVELS, _STEP = 3, 0.8

Floats = NDArray[np.float32]
Refs = NDArray[np.int64]


def sketch(refs: Refs, rows: Floats) -> tuple[bytes, bytes, bytes]:
    """Of each vector's difference from the centre: its signs, their scale, and its part along the centre."""
    rows = _turned(rows)
    centre = rows.mean(0)
    rest = rows - centre
    scales = np.einsum("ij,ij->i", rest, rest) / np.maximum(np.abs(rest).sum(1), 1e-12)
    sketches = np.stack([scales, rest @ centre]).astype(_FLOAT).tobytes() + _words(rest > 0).T.tobytes()
    return refs.astype(_REF).tobytes(), centre.astype(_FLOAT).tobytes(), sketches


class Blocks:
    def __init__(self, stored: Sequence[tuple[bytes, bytes, bytes]]) -> None:
        self.refs = np.frombuffer(b"".join(refs for refs, _, _ in stored), _REF)
        self._centres = _matrix([centre for _, centre, _ in stored])
        self._sketches = [
            (
                np.frombuffer(sketches, _FLOAT, len(refs) // 4).reshape(2, -1),
                np.frombuffer(sketches, _WORD, offset=len(refs)).reshape(-1, len(refs) // 8),
            )
            for refs, _, sketches in stored
        ]

    def estimate(self, query: Floats) -> Floats:
        """The query's product with each vector."""
        query = _turned(query)
        rest = query - self._centres
        sizes = np.abs(rest)
        steps = _STEP * np.sqrt(np.einsum("ij,ij->i", rest, rest) / len(query)) + 1e-12
        levels = np.minimum(sizes / steps[:, None] + 0.5, _LEVELS).astype(np.uint8)
        planes = _words(np.array([rest > 0, levels >> 1, levels & 1], np.uint8))[..., None]
        bases = query @ self._centres.T
        scores = []
        for (numbers, signs), sign, high, low, step, total, base in zip(
            self._sketches, *planes, steps, levels.sum(1).tolist(), bases, strict=True
        ):
            # The product with the signs is the sum of the sizes, less twice those whose sign differs.
            differ = signs ^ sign
            lost = (2 * np.bitwise_count(differ & high) + np.bitwise_count(differ & low)).sum(0, np.uint16)
            scores.append((lost * (-2 * step) + total * step) * numbers[0] + (numbers[1] + base))
        return np.concatenate(scores)


@dataclass(slots=True)
class Held:
    """What a process keeps of one scope."""

    blocks: Blocks | None = None
    searches: int = 0
    last: int = 0  # the newest vector that was read
    passages: list[int] = field(default_factory=list)  # of those in no block
    rows: Floats = field(default_factory=lambda: np.empty((0, 0), np.float32))  # with room to grow

    def append(self, passages: Sequence[int], rows: Floats) -> None:
        if not (used := len(self.passages)):
            self.rows = rows
        else:
            if used + len(rows) > len(self.rows):
                self.rows = np.concatenate(
                    [self.rows[:used], np.empty((len(rows) + used // 4, rows.shape[1]), _FLOAT)]
                )
            self.rows[used : used + len(rows)] = rows
        self.passages += passages


class Vectors:
    """One scope's index. `held` is what is known of it, and is added to."""

    def __init__(self, db: Connection, scope: str, held: Held | None = None) -> None:
        self._db, self._scope, self._held = db, encode(scope), held

    def seal(self) -> bool:
        """Says whether a block was made."""
        sealed = False
        sql = "SELECT 1 FROM vectors WHERE scope = ? AND ref > ? LIMIT 1 OFFSET ?"
        while self._db.execute(sql, (self._scope, after := self._sealed(), BLOCK - 1)).fetchall():
            refs, _, rows = _read(self._db, self._scope, after, limit=BLOCK)
            self._db.execute(
                "INSERT INTO vector_blocks (scope, first, last, refs, centre, sketches)"
                " VALUES (?, ?, ?, ?, ?, ?)",
                (self._scope, after + 1, refs[-1], *sketch(np.array(refs), rows)),
            )
            sealed = True
        return sealed

    def nearest(self, query: Floats, limit: int) -> list[tuple[int, float]]:
        blocks, held = self._caught_up()
        passages = held.passages
        scores = held.rows[: len(passages)] @ query if passages else np.empty(0, np.float32)
        if len(blocks.refs) and (rows := self._likeliest(blocks, query, limit)):
            others, vectors = zip(*rows, strict=True)
            passages, scores = [*passages, *others], np.concatenate([scores, _matrix(vectors) @ query])
        best = _best(scores, limit)
        return [(passages[n], score) for n, score in zip(best.tolist(), scores[best].tolist(), strict=True)]

    def reachable(self) -> set[int]:
        """The passages that `nearest` considers."""
        blocks, held = self._caught_up()
        return {*held.passages, *(passage for (passage,) in self._rows("passage", blocks.refs))}

    def _likeliest(self, blocks: Blocks, query: Floats, limit: int) -> list[Row]:
        """The passages and vectors of those whose sketches promise most."""
        estimates = blocks.estimate(query)
        asked = wanted = max(_OVERSAMPLING * limit, math.isqrt(len(blocks.refs)))
        while True:
            rows = self._rows("passage, vector", blocks.refs[_best(estimates, asked)])
            if len(rows) >= wanted / 2 or asked >= len(estimates):
                return rows
            asked *= 4  # those that were removed stay in the blocks until a purge, and took others' places

    def _rows(self, columns: str, refs: Refs) -> list[Row]:
        sql = f"SELECT {columns} FROM json_each(?) CROSS JOIN vectors WHERE ref = value"
        return self._db.execute(sql, (str(refs.tolist()),)).fetchall()

    def _caught_up(self) -> tuple[Blocks, Held]:
        held = self._held or Held()
        if held.blocks is None:
            sql = "SELECT refs, centre, sketches FROM vector_blocks WHERE scope = ?"
            held.last, held.blocks = self._sealed(), Blocks(self._db.execute(sql, (self._scope,)).fetchall())
        held.searches += 1
        if held.searches == _SETTLED and 0 < len(held.blocks.refs) <= SMALL:
            held.blocks, held.last, held.passages = Blocks([]), 0, []
        refs, passages, rows = _read(self._db, self._scope, held.last)
        if refs:
            held.append(passages, rows)
            held.last = refs[-1]
        return held.blocks, held

    def _sealed(self) -> int:
        [(last,)] = self._db.execute("SELECT max(last) FROM vector_blocks WHERE scope = ?", (self._scope,))
        return int(last or 0)


def purge(db: Connection, block: int) -> None:
    """Make a block again from the vectors that are left."""
    [(scope, first, last)] = db.execute(
        "SELECT scope, first, last FROM vector_blocks WHERE ref = ?", (block,)
    )
    refs, _, rows = _read(db, encode(scope), first - 1, last)
    if refs:
        sql = "UPDATE vector_blocks SET refs = ?, centre = ?, sketches = ?, stale = 0 WHERE ref = ?"
        db.execute(sql, (*sketch(np.array(refs), rows), block))
    else:
        db.execute("DELETE FROM vector_blocks WHERE ref = ?", (block,))


def _read(
    db: Connection, scope: object, after: int, last: int = 2**63 - 1, limit: int = -1
) -> tuple[Sequence[int], Sequence[int], Floats]:
    """The refs, passages and vectors of a range."""
    rows = db.execute(
        "SELECT ref, passage, vector FROM vectors WHERE scope = ? AND ref > ? AND ref <= ?"
        " ORDER BY ref LIMIT ?",
        (scope, after, last, limit),
    ).fetchall()
    refs, passages, vectors = zip(*rows, strict=True) if rows else ((), (), ())
    return refs, passages, _matrix(vectors)


def _matrix(vectors: Sequence[bytes]) -> Floats:
    if len(set(map(len, vectors))) > 1:
        raise ValueError("its vectors differ in size")
    return np.frombuffer(b"".join(vectors), _FLOAT).reshape(len(vectors), -1 if vectors else 0)


def _turned(rows: Floats) -> Floats:
    """The same products, spread over all the numbers: signs say little of a sparse or lopsided vector.

    It flips some signs and takes the Hartley transform. That is part of the stored format.
    """
    size = rows.shape[-1]
    flips = np.frombuffer(hashlib.shake_128(b"hardwon").digest(size), np.int8) >> 7 | 1
    waves = np.fft.fft(rows * flips, max(_LEAST_BITS, size + -size % 64), norm="ortho")
    turned: Floats = (waves.real - waves.imag).astype(_FLOAT, copy=False)
    return turned


def _words(bits: NDArray[np.uint8 | np.bool_]) -> NDArray[np.uint64]:
    """The last axis as 64-bit words."""
    return np.packbits(bits, axis=-1).view(_WORD)


def _best(scores: Floats, count: int) -> Refs:
    return scores.argpartition(-count)[-count:] if count < len(scores) else np.arange(len(scores))
