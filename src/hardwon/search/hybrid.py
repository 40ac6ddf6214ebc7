"""One ranking from words and vectors."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from hardwon.records import Hit
from hardwon.search.passages import passage_text
from hardwon.store import Store
from hardwon.store.passages import Passage
from hardwon.text.words import terms

if TYPE_CHECKING:
    from hardwon.search.vectors import Vectors

_MOST_TERMS = 64
_FUSION = 20  # reciprocal rank fusion: the larger, the less a first place counts
_FILL_AT_SEARCH = 512
_LEAST_COSINE = 0.15


def search_steps(
    store: Store, vectors: Vectors | None, scopes: Sequence[str], query: str, k: int
) -> list[Hit]:
    wanted = list(dict.fromkeys(terms(query)))[:_MOST_TERMS]
    depth = max(3 * k, 30)
    meaning = None
    if vectors and query.strip():
        vectors.fill(scopes, limit=_FILL_AT_SEARCH)
        meaning = vectors.of_query(query)

    with store.read() as tx:
        near = vectors.nearest(tx, scopes, meaning, depth) if vectors and meaning else []
        by_meaning = [pair for pair in near if pair[1] >= _LEAST_COSINE]
        scores: dict[int, float] = defaultdict(float)
        for ranking in (tx.passages.match(scopes, wanted, depth), by_meaning):
            for rank, (ref, _) in enumerate(ranking):
                scores[ref] += _FUSION / (_FUSION + rank)
        best = sorted(scores, key=lambda ref: -scores[ref])[:k]
        passages = tx.passages.get(best)
    return [_hit(passages[ref], scores[ref] / (2 if by_meaning else 1)) for ref in best if ref in passages]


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
