"""One ranking from facts, words and vectors."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from hardwon.classes import replace
from hardwon.core.engine import Engine
from hardwon.records import Hit
from hardwon.search.passages import passage_text
from hardwon.store import Transaction
from hardwon.store.passages import Passage
from hardwon.text.words import terms

_MOST_TERMS = 64
_FUSION = 20  # reciprocal rank fusion: the larger, the less a first place counts
_FILL_AT_SEARCH = 512
_LEAST_COSINE = 0.15
_Ranking = list[tuple[int, float]]


def search(engine: Engine, scopes: Sequence[str], query: str, k: int) -> list[Hit]:
    vectors = engine.vectors if query.strip() else None
    meaning = vectors.of_query(query) if vectors else None
    with engine.store.read() as tx:
        if not (vectors and tx.passages.lack_vectors(scopes)):
            return _search(engine, tx, scopes, query, meaning, k)
    vectors.fill(scopes, limit=_FILL_AT_SEARCH)
    with engine.store.read() as tx:
        return _search(engine, tx, scopes, query, meaning, k)


def _search(
    engine: Engine, tx: Transaction, scopes: Sequence[str], query: str, meaning: bytes | None, k: int
) -> list[Hit]:
    depth = max(3 * k, 30)
    near = engine.vectors.nearest(tx, scopes, meaning, depth) if engine.vectors and meaning else []
    by_words = tx.passages.match(scopes, list(dict.fromkeys(terms(query)))[:_MOST_TERMS], depth)
    steps = _fuse(tx, by_words, [pair for pair in near if pair[1] >= _LEAST_COSINE], k)
    known = [hit for memory in engine.memories.values() for hit in memory.search(tx, scopes, query, k)]
    return _blend(known, steps, k)


def _fuse(tx: Transaction, by_words: _Ranking, by_meaning: _Ranking, k: int) -> list[Hit]:
    scores: dict[int, float] = defaultdict(float)
    for ranking in (by_words, by_meaning):
        for rank, (ref, _) in enumerate(ranking):
            scores[ref] += _FUSION / (_FUSION + rank)
    best = sorted(scores, key=scores.__getitem__, reverse=True)[:k]
    passages = tx.passages.get(best)
    return [_hit(passages[ref], scores[ref] / (2 if by_meaning else 1)) for ref in best if ref in passages]


def _blend(known: list[Hit], steps: list[Hit], k: int) -> list[Hit]:
    """What is true now comes before what was once seen, but takes no more than half the places from it."""
    if not (first := known[: max(k - len(steps), (k + 1) // 2)]):
        return steps
    return [*first, *(replace(hit, score=hit.score * first[-1].score) for hit in steps[: k - len(first)])]


def _hit(passage: Passage, score: float) -> Hit:
    id, step = passage.episode, passage.step
    return Hit(
        id=id if step is None else f"{id}#{step}",
        text=passage_text(passage),
        kind="task" if step is None else "step",
        score=score,
        scope=passage.scope,
        episode=id,
        step=step,
    )
