"""The word index over passages: postings in ordinary tables, for `ranking` to score.

FTS5 and GIN leave ranking to be done a row at a time, which takes fifty times as long or more for a query
with common words. Here a write adds one row of terms. Every few thousand rows are sealed into a segment,
with one row of postings for each term, in the writer's transaction.
"""

from __future__ import annotations

import sys
from abc import ABC, abstractmethod
from array import array
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from hardwon.store.database import MOST_REPEATS, Connection, Row

_CHARACTERS = 1 << 20  # of terms, at which a segment is sealed with fewer passages
_LOOK_EVERY, _STIR = 128, 2654435761

# A posting is 16 bits: the passage's place in its segment, then two for how often it has the term.
SHIFT, OFTEN = 2, 3


def pack(numbers: array[int]) -> bytes:
    if sys.byteorder == "big":
        numbers = numbers[:]
        numbers.byteswap()
    return numbers.tobytes()


def unpack(kind: str, stored: bytes) -> array[int]:
    numbers = array(kind, stored)
    if sys.byteorder == "big":
        numbers.byteswap()
    return numbers


class Segment:
    """One in the making. It has room for 16,384 passages, which `Words.add` never lets it reach."""

    def __init__(self) -> None:
        self.passages, self.lengths = array("q"), array("H")
        self.postings: defaultdict[str, array[int]] = defaultdict(partial(array, "H"))

    def extend(self, rows: Iterable[tuple[int, str]], only: Container[str] | None = None) -> Segment:
        postings = self.postings
        for passage, text in rows:
            once, terms = len(self.passages) << SHIFT | 1, text.split()
            self.passages.append(passage)
            self.lengths.append(min(len(terms), 0xFFFF))
            for term in terms if only is None else filter(only.__contains__, terms):
                places = postings[term]
                if not places or places[-1] < once:
                    places.append(once)
                elif places[-1] & OFTEN < MOST_REPEATS:
                    places[-1] += 1
        return self


class Known(Segment):
    """What a process keeps of one scope: the rows that are not yet sealed, and what it read of the others."""

    searched = False
    sealed: Any = None  # a `ranking.Sealed`
    last = 0  # the rows after this passage are yet to be filed


class Words(ABC):
    """One scope's index, in segments of `size` passages. A subclass has what its database does best."""

    def __init__(self, db: Connection, scope: str, size: int, known: Known | None) -> None:
        self._db, self._scope, self._size = db, scope, size
        self.known = known or Known()

    def add(self, entries: Sequence[tuple[int, Sequence[str]]]) -> bool:
        """Says whether anything was sealed."""
        self._db.execute_many(
            "INSERT INTO fresh_words VALUES (?, ?, ?)",
            [(self._scope, passage, " ".join(terms)) for passage, terms in entries],
        )
        # Counting them costs as much as a write, so it is done now and then. A hash, because scopes that
        # take turns would each get only some remainders.
        return any(passage * _STIR % 2**32 < 2**32 // _LOOK_EVERY for passage, _ in entries) and self._seal()

    def remove(self, passages: Sequence[int]) -> None:
        """In a segment the passage's ref is blanked, and its postings stay until `purge`."""
        gone = set(passages)
        self._db.execute_many(
            "DELETE FROM fresh_words WHERE scope = ? AND passage = ?", [(self._scope, ref) for ref in gone]
        )
        for segment, stored in self._db.execute(
            "SELECT ref, passages FROM word_segments WHERE scope = ? AND last >= ? AND first <= ?",
            *(self._scope, min(gone), max(gone)),
        ):
            refs = unpack("q", stored)
            if (left := array("q", [0 if ref in gone else ref for ref in refs])) == refs:
                continue
            if any(left):
                sql = "UPDATE word_segments SET passages = ?, stale = 1 WHERE ref = ?"
                self._db.execute(sql, pack(left), segment)
            else:
                self._db.execute("DELETE FROM postings WHERE segment = ?", segment)
                self._db.execute("DELETE FROM word_segments WHERE ref = ?", segment)

    def holding(self, terms: Sequence[str], below: int) -> Iterator[int]:
        """The passages with all of the terms, newest first."""
        wanted = [*set(terms)]
        if not wanted:
            return
        yield from self._fresh_holding(wanted, below)
        sql = "SELECT ref FROM word_segments WHERE scope = ? AND first < ? ORDER BY last DESC"
        segments, count = [ref for (ref,) in self._db.execute(sql, self._scope, below)], 1
        while segments:  # common terms are met in the first, and rare ones should not cost a statement each
            some, segments, count = segments[:count], segments[count:], 2 * count
            found = self._by_segment(some, wanted)
            for segment in some:
                if len(found[segment]) == len(wanted):
                    postings = [unpack("H", places) for _, places in found[segment]]
                    yield from in_all(self._passages(segment), postings, below)

    def segments(self) -> list[Row]:
        """The ref of each, and the refs and lengths of its passages."""
        sql = "SELECT ref, passages, lengths FROM word_segments WHERE scope = ?"
        return self._db.execute(sql, self._scope)

    def all_postings(self, segment: int) -> list[Row]:
        """Each term with its postings."""
        return self._db.execute("SELECT term, places FROM postings WHERE segment = ?", segment)

    def fresh(self, terms: Sequence[str]) -> Segment:
        """The rows that are not yet sealed, filed under these terms at least.

        Many a process searches only once, so the first time only its own terms are filed.
        """
        known, rows = self.known, self._rows(self.known.last)
        if not known.searched:
            known.searched = True
            return Segment().extend(rows, set(terms))
        known.last = rows[-1][0] if rows else known.last
        return known.extend(rows)

    def filed(self) -> Iterator[tuple[int, set[str]]]:
        """Each passage, oldest first, with the terms that find it."""
        sql = "SELECT ref FROM word_segments WHERE scope = ? ORDER BY last"
        for (segment,) in self._db.execute(sql, self._scope):
            refs = self._passages(segment)
            terms: list[set[str]] = [set() for _ in refs]
            for term, places in self.all_postings(segment):
                for each in unpack("H", places):
                    terms[each >> SHIFT].add(term)
            yield from (pair for pair in zip(refs, terms, strict=True) if pair[0])
        yield from ((passage, set(text.split())) for passage, text in self._rows(0))

    @abstractmethod
    def _fresh_holding(self, terms: Sequence[str], below: int) -> list[int]:
        """The rows that are not yet sealed and have all of the terms, newest first."""

    @abstractmethod
    def postings(self, segments: list[int], terms: Sequence[str]) -> list[Row]:
        """The segment, the term's place among `terms` and its postings, for each that a segment has."""

    def _file(self, segment: int, postings: Mapping[str, bytes]) -> None:
        sql = "INSERT INTO postings VALUES (?, ?, ?)"
        self._db.execute_many(sql, ((segment, term, places) for term, places in postings.items()))

    def _by_segment(self, segments: list[int], terms: Sequence[str]) -> dict[int, list[tuple[int, bytes]]]:
        found = defaultdict(list)
        for segment, term, places in self.postings(segments, terms):
            found[segment].append((term, places))
        return found

    def _rows(self, after: int) -> list[tuple[int, str]]:
        sql = "SELECT passage, terms FROM fresh_words WHERE scope = ? AND passage > ? ORDER BY passage"
        return self._db.check(sql, self._scope, after)

    def _passages(self, segment: int) -> array[int]:
        [(stored,)] = self._db.execute("SELECT passages FROM word_segments WHERE ref = ?", segment)
        return unpack("q", stored)

    def _seal(self) -> bool:
        sql = "SELECT count(*), coalesce(sum(length(terms)), 0) FROM fresh_words WHERE scope = ?"
        [(count, characters)] = self._db.execute(sql, self._scope)
        if count < self._size and characters < _CHARACTERS:
            return False
        rows = self._rows(0)
        for start in range(0, count - count % self._size or count, self._size):
            segment = Segment().extend(rows[start : start + self._size])
            first, last = segment.passages[0], segment.passages[-1]
            [(ref,)] = self._db.execute(
                "INSERT INTO word_segments (scope, first, last, passages, lengths) VALUES (?, ?, ?, ?, ?)"
                " RETURNING ref",
                *(self._scope, first, last, pack(segment.passages), pack(segment.lengths)),
            )
            self._file(ref, {term: pack(segment.postings[term]) for term in sorted(segment.postings)})
            self._db.execute("DELETE FROM fresh_words WHERE scope = ? AND passage <= ?", self._scope, last)
        return True


def in_all(refs: array[int], postings: Iterable[Iterable[int]], below: int) -> list[int]:
    """The passages that are in each list of postings, newest first."""
    places = set.intersection(*({each >> SHIFT for each in one} for one in postings))
    return sorted((refs[n] for n in places if 0 < refs[n] < below), reverse=True)


def scopes(db: Connection) -> list[str]:
    return [
        scope
        for (scope,) in db.execute("SELECT scope FROM fresh_words UNION SELECT scope FROM word_segments")
    ]


def purge(db: Connection) -> bool:
    """Take the postings of removed passages out of one segment. False when none has any."""
    stale = db.execute("SELECT ref, passages, lengths FROM word_segments WHERE stale = 1 LIMIT 1")
    if not stale:
        return False
    [(segment, passages, lengths)] = stale
    refs, sizes = unpack("q", passages), unpack("H", lengths)
    kept = [n for n, ref in enumerate(refs) if ref]
    moved = {old: new << SHIFT for new, old in enumerate(kept)}
    rows = db.execute("DELETE FROM postings WHERE segment = ? RETURNING term, places", segment)
    left = []
    for term, stored in sorted(rows):
        places = [moved[each >> SHIFT] | each & OFTEN for each in unpack("H", stored) if refs[each >> SHIFT]]
        if places:
            left.append((segment, term, pack(array("H", places))))
    db.execute_many("INSERT INTO postings VALUES (?, ?, ?)", left)
    db.execute(
        "UPDATE word_segments SET passages = ?, lengths = ?, stale = 0 WHERE ref = ?",
        *(pack(array("q", [refs[n] for n in kept])), pack(array("H", [sizes[n] for n in kept])), segment),
    )
    return True


def drop(db: Connection) -> None:
    for table in ("postings", "word_segments", "fresh_words"):
        db.execute(f"DELETE FROM {table}")  # TRUNCATE would empty it for a reader that began earlier
