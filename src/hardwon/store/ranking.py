"""BM25 over the postings of `words`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from hardwon.store.database import K1, B
from hardwon.store.words import OFTEN, SHIFT, Words, pack

# A term is common if one passage in this many has it. A few such terms have most of a query's postings.
_COMMON, _MOST_COMMON = 12, 128

_Stored = tuple[int, int, bytes]  # a term's place in the query, a segment's first row, and the postings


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


class Found:
    """The postings of a query's terms in one scope."""

    def __init__(self, words: Words, terms: Sequence[str]) -> None:
        sealed = words.known.sealed = words.known.sealed or Sealed(words)
        self.held = held = [0] * len(terms)  # how many passages have each
        unread = [n for n, term in enumerate(terms) if term not in sealed.common]
        stored: list[list[_Stored]] = [[] for _ in terms]
        if sealed.starts and unread:
            for segment, asked, places in words.postings([*sealed.starts], [terms[n] for n in unread]):
                n = unread[asked]
                stored[n].append((n, sealed.starts[segment], places))
                held[n] += len(places) // 2

        self._sealed, self._fresh = sealed, (fresh := words.fresh(terms))
        self._common: list[tuple[int, NDArray[np.uint8]]] = []
        self._others: list[_Stored] = []
        for n, term in enumerate(terms):
            if held[n] * _COMMON > len(sealed.refs) and len(sealed.common) < _MOST_COMMON:
                sealed.common[term] = held[n], _column(stored[n], len(sealed.refs))
            if term in sealed.common:
                held[n], column = sealed.common[term]
                self._common.append((n, column))
            else:
                self._others += stored[n]
            if latest := fresh.postings.get(term):
                self._others.append((n, len(sealed.refs), pack(latest)))
                held[n] += len(latest)
        self._lengths = np.array(fresh.lengths)
        self.count = len(sealed.refs) + len(fresh.passages)
        self.length = sealed.length + int(self._lengths.sum())

    def best(self, weights: NDArray[np.float32], usual: float, limit: int) -> list[tuple[float, int]]:
        # In one allocation, which the allocator keeps. It would map several anew for each query.
        damping, times, divisor = np.empty((3, self.count), np.float32)
        np.concatenate([self._sealed.lengths, self._lengths], out=damping)
        damping *= K1 * B / usual
        damping += K1 * (1 - B)
        # Sums of so few singles are exact as doubles, so equal passages tie in whatever order they are added.
        terms, rows, often = _decode(self._others)
        gains = often / (often + damping.take(rows)) * weights.take(terms)
        scores = np.bincount(rows, gains, self.count).astype(np.float64, copy=False)
        count = len(self._sealed.refs)
        sums, damping, times, divisor = scores[:count], damping[:count], times[:count], divisor[:count]
        for n, column in self._common:
            times[:] = column
            times /= np.add(times, damping, out=divisor)
            times *= weights[n]
            sums += times

        # The greatest of each of these columns is some passage's score, so the last place is no lower.
        limit, columns = min(limit, self.count), min(16 * limit, self.count)
        tops = scores[: self.count - self.count % columns].reshape(-1, columns).max(0, initial=math.ulp(0))
        tops.partition(-limit)
        good = (scores >= tops[-limit]).nonzero()[0]
        refs, scores = np.concatenate([self._sealed.refs, self._fresh.passages])[good], scores[good]
        order = np.lexsort((refs, scores))[-limit:]
        return [*zip(scores[order].tolist(), refs[order].tolist(), strict=True)]


def rank(scopes: Sequence[Words], terms: Sequence[str], limit: int) -> list[tuple[int, float]]:
    """The best passages with their scores, and of equals the newest."""
    terms = list(dict.fromkeys(terms))
    found = [Found(words, terms) for words in scopes]
    held = [*map(sum, zip(*(each.held for each in found), strict=True))]
    if not any(held):
        return []
    count = sum(each.count for each in found)
    usual = sum(each.length for each in found) / count
    weights = np.array([(K1 + 1) * math.log1p((count - n + 0.5) / (n + 0.5)) for n in held], np.float32)
    best = [pair for each in found if each.count for pair in each.best(weights, usual, limit)]
    return [(ref, score) for score, ref in sorted(best, reverse=True)[:limit]]


def _decode(stored: Sequence[_Stored]) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.float32]]:
    """Of each posting: its term, its row, and how often the passage has the term."""
    terms, starts, places = zip(*stored, strict=True) if stored else ((), (), ())
    each = np.frombuffer(b"".join(places), "<u2")
    terms, rows = np.array([terms, starts], np.intp).repeat([len(some) // 2 for some in places], 1)
    rows += each >> SHIFT
    return terms, rows, (each & OFTEN).astype(np.float32)


def _column(stored: Sequence[_Stored], count: int) -> NDArray[np.uint8]:
    _, rows, often = _decode(stored)
    column = np.zeros(count, np.uint8)
    column[rows] = often
    return column
