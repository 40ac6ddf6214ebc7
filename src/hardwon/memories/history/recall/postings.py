"""BM25 over the steps of one run, at a cost that does not grow with the run."""

from __future__ import annotations

import heapq
import math
from array import array
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from hardwon.memories.history.inverted_index import (
    COUNT_BITS,
    MOST_COUNTED,
    PASSAGES,
    STEP_SHIFT,
    InvertedIndex,
)
from hardwon.memories.history.recall.rows import Array, Rows, State, best, unit
from hardwon.text.words import terms as split

_K1, _B = 1.2, 0.75
SKETCH = 128
_PASSAGE_BITS = 1 << np.arange(COUNT_BITS, STEP_SHIFT)
_RARE_TERMS = 8


@dataclass(frozen=True, slots=True)
class Term:
    text: str
    weight: float
    postings: Array


class Postings(InvertedIndex):
    def __init__(self) -> None:
        super().__init__()
        self._numbers: dict[str, int] = {}
        self._terms: list[str] = []  # by number
        self._held = Rows(np.empty(0, np.int32))  # the numbers of each step's terms, between its bounds
        self._bounds = Rows(np.zeros(1, np.int64))
        self._lengths = Rows(np.empty(0, np.float32))
        self._sums = Rows(np.empty(0, np.float32))  # all zero between searches
        self._total = 0.0
        self._saved, self._starts = Rows(np.empty(0, np.int64)), np.zeros(1, np.int64)  # by a term's number

    def add(self, passages: Sequence[Sequence[str]]) -> list[str]:
        """File the next step. Returns its distinct terms."""
        self._read(chain(*passages))
        counts = self.file(len(self._lengths.all), passages)
        for term in counts:
            if self._numbers.setdefault(term, len(self._terms)) == len(self._terms):
                self._terms.append(term)
        self._held.extend([self._numbers[term] for term in counts])
        self._bounds.extend([len(self._held.all)])
        self._lengths.extend([counts.total()])
        self._sums.extend([0])
        self._total += counts.total()
        return list(counts)

    def sketch(self, terms: Sequence[str]) -> tuple[Array, list[int]]:
        """For the latest step's terms: a sketch of the rarer ones, and the steps that last used them."""
        step, lists = len(self._lengths.all) - 1, [self._lists[term] for term in terms]
        numbers = [self._numbers[term] for term in terms]
        # What most steps hold weighs next to nothing, so a shared frame does not make two pages alike.
        weights = np.log((step + 2) / np.fromiter(map(len, lists), np.float32, len(lists)))
        hashes = np.array(numbers, np.int64) * 2654435761 >> 12
        sketch = np.bincount(hashes % SKETCH, weights * (1 - (hashes // SKETCH & 1) * 2), SKETCH)
        rarest = sorted((postings for postings in lists if len(postings) > 1), key=len)[:_RARE_TERMS]
        return unit(sketch.astype(np.float32)), [postings[-2] >> STEP_SHIFT for postings in rarest]

    def weigh(self, terms: Sequence[str], most: int) -> list[Term]:
        """The rarest of the terms that occur. They are views of the index: drop them before an `add`."""
        self._read(terms)
        known = sorted({t for t in terms if t in self._lists}, key=lambda t: (len(self._lists[t]), t))
        return [self._term(term, 1.0) for term in known[:most]]

    def related(self, steps: Array, strengths: Array, apart: Collection[str], most: int) -> list[Term]:
        """The terms that best stand for these steps, as in Rocchio's feedback. They are views, as above."""
        shares: dict[int, float] = defaultdict(float)
        for step, strength in zip(steps, strengths.tolist(), strict=True):
            numbers = self._held.take(np.arange(*self._bounds.all[step : step + 2])).tolist()
            # A term that only one step has leads to no other.
            rarities = {n: self._rarity(count) for n in numbers if (count := self._count(n)) > 1}
            length = math.hypot(*rarities.values())
            for number, rarity in rarities.items():
                shares[number] += strength * rarity / length
        others = (number for number in shares if self._terms[number] not in apart)
        chosen = heapq.nlargest(most, others, lambda n: shares[n] * self._rarity(self._count(n)))
        self._read(self._terms[number] for number in chosen)
        return [self._term(self._terms[number], shares[number]) for number in chosen]

    def search(self, terms: Sequence[Term], count: int, budget: int | None) -> Array:
        """The steps that score best on the first `budget` postings: rare terms first, and late steps."""
        sums, touched = self._sums.all, []
        for term in terms:
            if budget is not None and budget <= 0:
                break
            postings = term.postings if budget is None else term.postings[-budget:]
            budget = None if budget is None else budget - len(postings)
            steps = postings >> STEP_SHIFT
            sums[steps] += term.weight * self._saturated(postings, steps)
            touched.append(steps)
        if not touched:
            return np.empty(0, np.int64)
        scores = []
        for steps in touched:  # a step that comes up again has been zeroed by then
            scores.append(sums[steps])
            sums[steps] = 0
        every, score = np.concatenate(touched), np.concatenate(scores)
        return every[(places := best(score, count))[score[places] > 0]]

    def score(self, terms: Sequence[Term], steps: Array) -> tuple[Array, Array]:
        """Each step's BM25, and the weight of the terms that its best passage holds."""
        if not terms:
            return np.zeros(len(steps), np.float32), np.zeros(len(steps), np.float32)
        found = _found(terms, steps)
        weights = np.array([term.weight for term in terms], np.float32)
        used = _PASSAGE_BITS[_PASSAGE_BITS & np.bitwise_or.reduce(found, None) > 0]
        passages = [weights @ (found & bit > 0) for bit in used]
        return weights @ self._saturated(found, steps), np.max([np.zeros(len(steps)), *passages], 0)

    def raised(self, terms: Sequence[Term], steps: Array, span: int) -> Array:
        """Each step's BM25 for the terms that none of the `span` steps before it holds."""
        found = _found(terms, steps)
        for row, term in zip(found, terms, strict=True):
            first, own = (term.postings.searchsorted(each << STEP_SHIFT) for each in (steps - span, steps))
            row *= first == own
        scores: Array = np.array([term.weight for term in terms]) @ self._saturated(found, steps)
        return scores

    def coverage(self, terms: Sequence[Term], step: int, passages: Sequence[str]) -> Array:
        """The share of the terms' weight that each of a step's passages holds."""
        if len(passages) > PASSAGES:  # they share bits, so they must be read
            held = [set(split(passage, characters=True)) for passage in passages]
            holds = np.array([[term.text in each for each in held] for term in terms])
        else:
            holds = _found(terms, np.array([step])) & _PASSAGE_BITS[: len(passages)] > 0
        weights = np.array([term.weight for term in terms])
        shares: Array = weights @ holds.reshape(len(terms), len(passages)) / (weights.sum() or 1)
        return shares

    def state(self) -> dict[str, Array]:
        self._read(self._numbers)
        lists = [self._lists[term] for term in self._numbers]
        return {
            "terms": np.frombuffer(" ".join(self._numbers).encode(), np.uint8),
            "starts": np.cumsum([0, *map(len, lists)]),
            "postings": np.frombuffer(b"".join(lists), np.int64),
            "lengths": self._lengths.all,
            "held": self._held.whole(),
            "bounds": self._bounds.all,
        }

    def restore(self, state: State) -> None:
        self._saved, self._starts = Rows.of(state["postings"]), state["starts"]
        self._terms = state["terms"].tobytes().decode().split(" ")[: len(self._starts) - 1]
        self._numbers = {term: number for number, term in enumerate(self._terms)}
        self._held, self._bounds = Rows.of(state["held"]), Rows(state["bounds"])
        self._lengths, self._sums = Rows(state["lengths"]), Rows(np.zeros_like(state["lengths"]))
        self._total = float(state["lengths"].sum(dtype=np.float64))

    def _read(self, terms: Iterable[str]) -> None:
        """A saved term gets its list when it is first met."""
        for term in terms if len(self._lists) < len(self._numbers) else ():
            if term not in self._lists and (number := self._numbers.get(term)) is not None:
                places = np.arange(self._starts[number], self._starts[number + 1])
                self._lists[term] = array("q", self._saved.take(places).tobytes())

    def _count(self, number: int) -> int:
        """Of the steps that hold a term, without reading a saved list."""
        postings = self._lists.get(self._terms[number])
        return int(self._starts[number + 1] - self._starts[number]) if postings is None else len(postings)

    def _rarity(self, count: int) -> float:
        return math.log((len(self._lengths.all) + 1) / (count + 0.5))

    def _term(self, text: str, share: float) -> Term:
        postings = self._lists[text]
        return Term(text, share * self._rarity(len(postings)), np.frombuffer(postings, np.int64))

    def _saturated(self, postings: Array, steps: Array) -> Array:
        counts = (postings & MOST_COUNTED).astype(np.float32)
        damping = self._lengths.all[steps] * (_K1 * _B * len(self._lengths.all) / self._total) + _K1 * (
            1 - _B
        )
        saturated: Array = counts * (_K1 + 1) / (counts + damping)
        return saturated


def _found(terms: Sequence[Term], steps: Array) -> Array:
    """For each term and step, the posting or 0."""
    starts = steps << STEP_SHIFT
    nearest = [term.postings.take(term.postings.searchsorted(starts), mode="clip") for term in terms]
    found = np.array(nearest, np.int64).reshape(len(terms), len(steps))
    found *= found >> STEP_SHIFT == steps
    return found
