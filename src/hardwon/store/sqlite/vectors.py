"""The vector index over passages: a scan of one-bit sketches, whose best are then compared exactly.

Each few thousand vectors of a scope are sealed into a block, at 64 bytes for a vector of 1,536; the newest
are all compared exactly. Unlike a graph index this costs a write next to nothing, is loaded at once by a new
process, and lives in the store's own transactions. The estimate is RaBitQ's, with a centre for each block.

Products are taken with `vecdot`. With `@` they would wait for BLAS's threads, which a busy machine holds up.
"""

from __future__ import annotations

import hashlib
import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from operator import mul
from sqlite3 import Connection, Cursor
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hardwon.store.database import encode

BLOCK = 4096
# These pay only in a process that goes on searching, so they wait for its third search. It then keeps the
# vectors of a SMALL scope, as one block, and makes a block of its own whenever LOOSE vectors are in none.
_SETTLED, SMALL, LOOSE = 3, 16384, 1024
_FLOAT, _WORD, _REF = np.dtype("<f4"), np.dtype("<u8"), np.dtype("<i8")
# An estimate is seldom too low by more than this times its block's largest scale and the query's distance
# from the centre: about three standard errors.
_MARGIN = 1.9
_LEAST_BITS = 384
_AT_ONCE = 128  # vectors that are sketched together, within the processor's cache
_COLUMNS = "ref, passage, vector"
# Each number of a query is rounded to its sign, or to zero if it is under this share of their RMS.
_SLIGHT = 0.6

Floats = NDArray[np.float32]
Refs = NDArray[np.int64]


def sketch(some: Rows) -> tuple[bytes, bytes, bytes]:
    """Of each vector's difference from the centre: its signs, their scale, and its part along the centre."""
    centre, figures, signs = _turned(some.vectors.mean(0)), [], []
    for start in range(0, len(some.refs), _AT_ONCE):
        rest = _turned(some.vectors[start : start + _AT_ONCE]) - centre
        scales = np.vecdot(rest, rest) / np.maximum(np.abs(rest).sum(1), 1e-12)
        figures.append([scales, np.vecdot(rest, centre)])
        signs.append(_words(rest > 0))
    sketches = np.concatenate(figures, 1).astype(_FLOAT).tobytes() + np.concatenate(signs).T.tobytes()
    return some.refs.astype(_REF).tobytes(), centre.astype(_FLOAT).tobytes(), sketches


class Blocks:
    def __init__(self, stored: Sequence[tuple[bytes, bytes, bytes]]) -> None:
        self.stored = stored
        self.refs = np.frombuffer(b"".join(refs for refs, _, _ in stored), _REF)
        self._centres = np.array([np.frombuffer(centre, _FLOAT) for _, centre, _ in stored])
        self._sketches = [
            (
                *np.frombuffer(sketches, _FLOAT, len(refs) // 4).reshape(2, -1),
                np.frombuffer(sketches, _WORD, offset=len(refs)).reshape(-1, len(refs) // 8),
            )
            for refs, _, sketches in stored
        ]
        self._scales = [float(scales.max()) for scales, _, _ in self._sketches]

    def estimate(self, query: Floats) -> tuple[Floats, float]:
        """The query's product with each vector, and a margin of error."""
        query = _turned(query)
        rest = query - self._centres
        sizes, squares = np.abs(rest), np.vecdot(rest, rest).tolist()
        slight = np.array([[_SLIGHT * math.sqrt(square / len(query))] for square in squares], np.float32)
        counted = sizes >= slight
        planes = _words(np.array([rest > 0, counted]))[..., None]
        masses, bases = np.vecdot(sizes, counted).tolist(), np.vecdot(self._centres, query).tolist()
        scores, start = np.empty(len(self.refs), np.float32), 0
        with np.errstate():  # which restores the size of buffers
            np.setbufsize(1024)  # to fill a larger one, numpy would copy a word once for each vector
            for n, (scales, along, signs) in enumerate(self._sketches):
                # The product with the signs is the number that are counted, less twice those that differ.
                differ, total = signs ^ planes[0, n], int.from_bytes(planes[1, n].tobytes()).bit_count()
                differ &= planes[1, n]
                own = scores[start : (start := start + len(scales))]
                own[:] = np.add.reduce(np.bitwise_count(differ), 0, np.uint8 if total < 256 else np.uint16)
                own -= total / 2
                own *= -2 * squares[n] / (masses[n] + 1e-12)
                own *= scales
                own += along
                own += bases[n]
        return scores, _MARGIN * max(map(mul, map(math.sqrt, squares), self._scales))


class Rows(NamedTuple):
    """Vectors in the order of their refs."""

    refs: Refs
    passages: Refs
    vectors: Floats

    def extended(self, later: Rows) -> Rows:
        if not len(self.refs):
            return later
        refs, passages = np.append(self.refs, later.refs), np.append(self.passages, later.passages)
        return Rows(refs, passages, np.concatenate([self.vectors, later.vectors]))

    def at(self, places: Refs) -> Rows:
        return Rows(self.refs[places], self.passages[places], self.vectors.take(places, 0))


_NO_ROWS = Rows(np.empty(0, _REF), np.empty(0, _REF), np.empty((0, 0), _FLOAT))


@dataclass(slots=True)
class Held:
    """What a process keeps of one scope."""

    blocks: Blocks | None = None
    copies: Rows | None = None  # of those in blocks, in their order
    loose: Rows = _NO_ROWS  # those in no block
    searches: int = 0
    last: int = 0  # the newest vector that was read


class Vectors:
    """One scope's index. `held` is what is known of it, and is added to."""

    def __init__(self, db: Connection, scope: str, held: Held | None = None) -> None:
        self._db, self._scope, self._held = db, encode(scope), held

    def seal(self) -> bool:
        """Says whether a block was made."""
        sealed = False
        sql = "SELECT 1 FROM vectors WHERE scope = ? AND ref > ? LIMIT 1 OFFSET ?"
        while self._db.execute(sql, (self._scope, after := self._sealed(), BLOCK - 1)).fetchall():
            rows = _read(self._db, self._scope, after, limit=BLOCK)
            self._db.execute(
                "INSERT INTO vector_blocks (scope, first, last, refs, centre, sketches)"
                " VALUES (?, ?, ?, ?, ?, ?)",
                (self._scope, after + 1, int(rows.refs[-1]), *sketch(rows)),
            )
            sealed = True
        return sealed

    def nearest(self, query: Floats, limit: int) -> list[tuple[int, float]]:
        blocks, held = self._caught_up()
        found: list[tuple[int, float]] = []
        for rows in (held.loose, self._likeliest(blocks, held.copies, query, limit)):
            if len(rows.refs):
                scores = np.vecdot(rows.vectors, query)
                best = _best(scores, rows.passages, limit)
                found += zip(rows.passages[best].tolist(), scores[best].tolist(), strict=True)
        return found

    def reachable(self) -> set[int]:
        """The passages that `nearest` considers."""
        blocks, held = self._caught_up()
        sealed = self._select("passage", blocks.refs).fetchall()
        return {*held.loose.passages.tolist(), *(passage for (passage,) in sealed)}

    def _likeliest(self, blocks: Blocks, copies: Rows | None, query: Floats, limit: int) -> Rows:
        """Those whose sketches come within the margin of the last place."""
        if not len(blocks.refs):
            return _NO_ROWS
        (estimates, margin), asked = blocks.estimate(query), limit
        while True:
            last = np.partition(estimates, -asked)[-asked] if asked < len(estimates) else -np.inf
            [near] = (estimates >= last - margin).nonzero()
            if len(near) > (most := 3 * asked + 6 * math.isqrt(len(estimates))):  # as among many equals
                near = near[_best(estimates[near], blocks.refs[near], most)]
            if copies:
                return copies.at(near)
            refs = blocks.refs[near]
            rows = _rows(self._select(_COLUMNS, refs))
            # Those that were removed stay in the blocks until a purge, and took others' places.
            if asked >= len(estimates) or asked - (len(refs) - len(rows.refs)) >= limit / 2:
                return rows
            asked *= 4

    def _select(self, columns: str, refs: Refs) -> Cursor:
        sql = f"SELECT {columns} FROM json_each(?) CROSS JOIN vectors WHERE ref = value"
        return self._db.execute(sql, (str(refs.tolist()),))

    def _caught_up(self) -> tuple[Blocks, Held]:
        held = self._held or Held()
        if held.blocks is None:
            sql = "SELECT refs, centre, sketches FROM vector_blocks WHERE scope = ?"
            held.last, held.blocks = self._sealed(), Blocks(self._db.execute(sql, (self._scope,)).fetchall())
        if len((new := _read(self._db, self._scope, held.last)).refs):
            held.loose, held.last = held.loose.extended(new), int(new.refs[-1])
        held.searches += 1
        if held.searches < _SETTLED:
            return held.blocks, held
        count, due = len(held.blocks.refs) + len(held.loose.refs), len(held.loose.refs) >= LOOSE
        if count <= SMALL and (due or (held.copies is None and len(held.blocks.refs))):
            held.copies, held.loose = None, _NO_ROWS
            rows = _read(self._db, self._scope, 0)
            held.blocks = Blocks([sketch(rows)] if len(rows.refs) else [])
            held.copies = rows._replace(vectors=rows.vectors.copy())  # numpy's own memory has large pages
        elif due:
            held.blocks, held.loose = Blocks([*held.blocks.stored, sketch(held.loose)]), _NO_ROWS
            held.copies = None
        return held.blocks, held

    def _sealed(self) -> int:
        [(last,)] = self._db.execute("SELECT max(last) FROM vector_blocks WHERE scope = ?", (self._scope,))
        return int(last or 0)


def purge(db: Connection, block: int) -> None:
    """Make a block again from the vectors that are left."""
    [(scope, first, last)] = db.execute(
        "SELECT scope, first, last FROM vector_blocks WHERE ref = ?", (block,)
    )
    rows = _read(db, encode(scope), first - 1, last)
    if len(rows.refs):
        sql = "UPDATE vector_blocks SET refs = ?, centre = ?, sketches = ?, stale = 0 WHERE ref = ?"
        db.execute(sql, (*sketch(rows), block))
    else:
        db.execute("DELETE FROM vector_blocks WHERE ref = ?", (block,))


def _read(db: Connection, scope: object, after: int, last: int = 2**63 - 1, limit: int = -1) -> Rows:
    sql = f"SELECT {_COLUMNS} FROM vectors WHERE scope = ? AND ref > ? AND ref <= ? ORDER BY ref LIMIT ?"
    return _rows(db.execute(sql, (scope, after, last, limit)))


def _rows(stored: Cursor) -> Rows:
    refs, passages, sizes, joined = [], [], set(), bytearray()
    with closing(stored):  # or after an error it would hold on to the transaction's view
        for ref, passage, vector in stored:
            refs.append(ref)
            passages.append(passage)
            sizes.add(len(vector))
            joined += vector
    if len(sizes) > 1:
        raise ValueError("its vectors differ in size")
    if not refs:
        return _NO_ROWS
    return Rows(np.array(refs), np.array(passages), np.frombuffer(joined, _FLOAT).reshape(len(refs), -1))


def _turned(rows: Floats) -> Floats:
    """The same products, spread over all the numbers: signs say little of a sparse or lopsided vector.

    It flips some signs and takes the Hartley transform. That is part of the stored format.
    """
    size = rows.shape[-1]
    waves = np.fft.fft(rows * _flips(size), max(_LEAST_BITS, size + -size % 64), norm="ortho")
    turned: Floats = (waves.real - waves.imag).astype(_FLOAT, copy=False)
    return turned


@cache
def _flips(size: int) -> NDArray[np.int8]:
    return np.frombuffer(hashlib.shake_128(b"hardwon").digest(size), np.int8) >> 7 | 1


def _words(bits: NDArray[np.bool_]) -> NDArray[np.uint64]:
    """The last axis as 64-bit words."""
    return np.packbits(bits, axis=-1).view(_WORD)


def _best(scores: Floats, refs: Refs, count: int) -> Refs:
    """Of equals the newest, since one text is often seen many times."""
    if count >= len(scores):
        return np.arange(len(scores))
    good: Refs = (scores >= np.partition(scores, -count)[-count]).nonzero()[0]
    return good if len(good) == count else good[np.lexsort((refs[good], scores[good]))[-count:]]
