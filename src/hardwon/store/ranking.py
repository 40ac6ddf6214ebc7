"""BM25 over the postings of `words`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from hardwon.store.database import K1, B
from hardwon.store.words import OFTEN, SHIFT, Segment, Words, pack

# A term is common if one passage in this many has it. A few such terms have most of a query's postings.
_COMMON, _MOST_COMMON = 12, 128
_MOST_GAINS = 1 << 22  # numbers that are kept for one scope
# A process that has searched a small scope this often reads all of its postings, and asks for none again.
_SETTLED, _SMALL_ROWS, _SMALL_LENGTH = 16, 1 << (16 - SHIFT), 1 << 19

Floats = NDArray[np.float32]
_Stored = tuple[int, bytes]  # a segment's first row, and a term's postings in it


class Sealed:
    """A scope's segments as one run of rows. It stays true until one of them is added or changed."""

    def __init__(self, words: Words) -> None:
        stored = words.segments()
        starts = accumulate((len(refs) // 8 for _, refs, _ in stored), initial=0)
        self.starts = dict(zip((segment for segment, _, _ in stored), starts, strict=False))
        self.refs = np.frombuffer(b"".join(refs for _, refs, _ in stored), "<i8")
        lengths = np.frombuffer(b"".join(lengths for _, _, lengths in stored), "<u2")
        self.length = int(lengths.sum())
        # A passage that was removed has no ref. At this length it scores nothing.
        self.lengths = np.where(self.refs, lengths, np.float32(np.inf))
        # Of the common terms that have been asked for: how many passages have each, and how often.
        self.common: dict[str, tuple[int, NDArray[np.uint8]]] = {}
        self.rows: Rows | None = None
        self._searches = 0
        self._whole: dict[str, bytes] | None = None  # the postings of every term, as those of one segment

    def postings(self, words: Words, terms: Sequence[str]) -> dict[str, list[_Stored]]:
        """Of each term that has any."""
        self._searches += 1
        if self._searches == _SETTLED and len(self.refs) <= _SMALL_ROWS and self.length <= _SMALL_LENGTH:
            self._whole = self._read_whole(words)
        if self._whole is not None:
            return {term: [(0, places)] for term in terms if (places := self._whole.get(term))}
        found: dict[str, list[_Stored]] = {}
        for segment, n, places in words.postings([*self.starts], terms) if self.starts and terms else ():
            found.setdefault(terms[n], []).append((self.starts[segment], places))
        return found

    def _read_whole(self, words: Words) -> dict[str, bytes]:
        whole: dict[str, bytes] = {}
        for segment, start in self.starts.items():
            stored, end = words.all_postings(segment), 0
            each = np.frombuffer(b"".join(places for _, places in stored), "<u2")
            moved = (each + (start << SHIFT)).astype("<u2").tobytes()
            for term, places in stored:
                whole[term] = whole.get(term, b"") + moved[end : (end := end + len(places))]
        return whole


class Rows:
    """The sealed rows and then the fresh ones. It stays true until one is added."""

    def __init__(self, sealed: Sealed, fresh: Segment) -> None:
        lengths = np.array(fresh.lengths)
        self.refs = np.concatenate([sealed.refs, fresh.passages])
        self.length = sealed.length + int(lengths.sum())
        self._sealed_lengths, self._fresh_lengths = sealed.lengths, lengths
        self._usual: float | None = None
        self.damping = np.empty(len(self.refs), np.float32)
        self.gains: dict[str, tuple[float, Floats]] = {}  # of common terms: a weight, and each row's gain

    def weigh(self, usual: float) -> None:
        """Against the usual length, which depends on the other scopes of a search."""
        if self._usual != usual:
            np.concatenate([self._sealed_lengths, self._fresh_lengths], out=self.damping)
            self.damping *= K1 * B / usual
            self.damping += K1 * (1 - B)
            self._usual, self.gains = usual, {}


class Found:
    """The postings of a query's terms in one scope."""

    def __init__(self, words: Words, terms: Sequence[str]) -> None:
        sealed = words.known.sealed = words.known.sealed or Sealed(words)
        stored = sealed.postings(words, [term for term in terms if term not in sealed.common])
        fresh, sealed_count = words.fresh(terms), len(sealed.refs)
        self.count = sealed_count + len(fresh.passages)
        rows = sealed.rows if sealed.rows and len(sealed.rows.refs) == self.count else Rows(sealed, fresh)
        sealed.rows = rows if fresh is words.known else None  # only then is it watched for removals
        self._sealed, self._fresh, self._rows, self.length = sealed, fresh, rows, rows.length
        self.held: list[int] = []  # how many passages have each term
        self._common: list[tuple[int, str]] = []  # each with its place in the query
        self._others: list[_Stored] = []
        self._sizes: list[int] = []  # how many of those postings are each term's
        for n, term in enumerate(terms):
            own, latest, held = stored.get(term, ()), fresh.postings.get(term), 0
            for _, places in own:
                held += len(places) // 2
            if held * _COMMON > sealed_count and len(sealed.common) < _MOST_COMMON:
                sealed.common[term] = held, _column(own, sealed_count)
            if common := sealed.common.get(term):
                held = common[0]
                self._common.append((n, term))
            else:
                self._others += own
                if latest:
                    self._others.append((sealed_count, pack(latest)))
            self.held.append(held := held + len(latest or ()))
            self._sizes.append(0 if common else held)

    def best(self, weights: list[float], usual: float, limit: int) -> list[tuple[float, int]]:
        self._rows.weigh(usual)
        # Sums of so few singles are exact as doubles, so equal passages tie in whatever order they are added.
        rows, gains = _decode(self._others)
        gains /= gains + self._rows.damping.take(rows)
        gains *= np.array(weights, np.float32).repeat(self._sizes)
        scores = np.bincount(rows, gains, self.count).astype(np.float64, copy=False)
        for n, term in self._common:
            scores += self._gains(term, weights[n])

        # The greatest of each of these columns is some passage's score, so the last place is no lower.
        limit, columns = min(limit, self.count), min(16 * limit, self.count)
        tops = scores[: self.count - self.count % columns].reshape(-1, columns).max(0, initial=math.ulp(0))
        tops.partition(-limit)
        good = (scores >= tops[-limit]).nonzero()[0]
        refs, scores = self._rows.refs[good], scores[good]
        order = np.lexsort((refs, scores))[-limit:]
        return [*zip(scores[order].tolist(), refs[order].tolist(), strict=True)]

    def _gains(self, term: str, weight: float) -> Floats:
        """What a common term adds to the score of each row."""
        kept = self._rows.gains
        if term in kept and kept[term][0] == weight:
            return kept[term][1]
        column, gains = self._sealed.common[term][1], np.zeros(self.count, np.float32)
        gains[: len(column)] = column
        latest = np.array(self._fresh.postings.get(term, ()), np.intp)
        gains[len(column) :][latest >> SHIFT] = latest & OFTEN
        gains /= gains + self._rows.damping
        gains *= weight
        if (len(kept) + 1) * self.count <= _MOST_GAINS:
            kept[term] = weight, gains
        return gains


def rank(scopes: Sequence[Words], terms: Sequence[str], limit: int) -> list[tuple[int, float]]:
    """The best passages with their scores, and of equals the newest."""
    terms = list(dict.fromkeys(terms))
    found = [Found(words, terms) for words in scopes]
    held = [*map(sum, zip(*(each.held for each in found), strict=True))]
    if not any(held):
        return []
    count = sum(each.count for each in found)
    usual = sum(each.length for each in found) / count
    weights = [(K1 + 1) * math.log1p((count - n + 0.5) / (n + 0.5)) for n in held]
    best = [pair for each in found if each.count for pair in each.best(weights, usual, limit)]
    return [(ref, score) for score, ref in sorted(best, reverse=True)[:limit]]


def _decode(stored: Sequence[_Stored]) -> tuple[NDArray[np.intp], Floats]:
    """Of each posting: its row, and how often the passage has the term."""
    starts, places = zip(*stored, strict=True) if stored else ((), ())
    each = np.frombuffer(b"".join(places), "<u2")
    rows = np.array(starts, np.intp).repeat([len(some) // 2 for some in places])
    rows += each >> SHIFT
    return rows, (each & OFTEN).astype(np.float32)


def _column(stored: Sequence[_Stored], count: int) -> NDArray[np.uint8]:
    rows, often = _decode(stored)
    column = np.zeros(count, np.uint8)
    column[rows] = often
    return column
