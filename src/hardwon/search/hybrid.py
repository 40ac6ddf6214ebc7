"""One ranking from words and vectors."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from hardwon.records import Hit
from hardwon.search.passages import read_passage
from hardwon.store import Store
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
    by_meaning: list[tuple[int, float]] = []
    if vectors and query.strip():
        vectors.fill(scopes, limit=_FILL_AT_SEARCH)
        by_meaning = [pair for pair in vectors.nearest(scopes, query, depth) if pair[1] >= _LEAST_COSINE]

    with store.read() as tx:
        scores: dict[int, float] = defaultdict(float)
        for ranking in (tx.passages.match(scopes, wanted, depth), by_meaning):
            for rank, (ref, _) in enumerate(ranking):
                scores[ref] += _FUSION / (_FUSION + rank)
        hits: list[Hit] = []
        for ref in sorted(scores, key=lambda ref: -scores[ref]):
            if len(hits) < k and (passage := tx.passages.get(ref)):
                episode, text = read_passage(tx, passage)
                id, step = episode.info.id, passage.step
                hits.append(
                    Hit(
                        id=id if step is None else f"{id}#{step}",
                        text=text,
                        kind="task" if step is None else "step",
                        score=scores[ref] / (2 if by_meaning else 1),
                        scope=episode.info.scope,
                        episode=id,
                        step=step,
                    )
                )
    return hits
