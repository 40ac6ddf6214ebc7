"""A run's graph under any edge model, without adding its steps again.

The pairs that a node considers do not depend on the weights. So they are found once, and each new edge model
only chooses among them, as `Layer` does node by node.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hardwon.memories.history.recall.graph import Graph
from hardwon.memories.history.recall.observations import Observation, Query
from hardwon.memories.history.recall.rows import Array
from hardwon.memories.history.recall.scoring import Pairs, edge_logits
from hardwon.memories.history.recall.weights import MODALITIES, PAIR, Shape, Weights

_MOST_CONSIDERED = 48  # by one node; only a page of many passages has more, and then the likeliest are kept
_EDGE_COLUMNS = ("earlier", "later", "chances", "features")


class _Considered(NamedTuple):
    earlier: Array
    later: Array
    features: Array


class Skeleton:
    def __init__(self, steps: Iterable[Observation], task: Query, shape: Shape) -> None:
        wide = replace(shape, modalities=MODALITIES, edges=shape.edges and max(shape.edges, _MOST_CONSIDERED))
        graph = Graph(replace(Weights.untrained(), shape=wide), task)
        for step in steps:
            graph.add(step)
        self._task, self._state = task, graph.state()
        self._considered: dict[str, _Considered] = {}
        for modality in MODALITIES:
            earlier, _, _, features = (self._state[f"{modality}/{name}"] for name in _EDGE_COLUMNS)
            if earlier.size:
                self._considered[modality] = _Considered(
                    earlier[earlier >= 0], np.nonzero(earlier >= 0)[0], features[earlier >= 0]
                )
                self._state |= {f"{modality}/{name}": np.empty(0) for name in _EDGE_COLUMNS}

    def pairs(self, modality: str, weights: Weights, rows: Array | slice = slice(None)) -> Pairs:
        """Those that were considered, as these weights see them."""
        earlier, later, features = (column[rows] for column in self._considered[modality])
        both, ends = np.stack([earlier, later], 1), None
        if f"edge.ends.{modality}" in weights.arrays:
            centres, sketches = (self._state[f"{modality}/{name}"] for name in ("centres", "sketches"))
            vectors = centres if len(centres) else sketches
            ends = vectors[both].reshape(len(both), 2 * vectors.shape[1])
        return Pairs(self._state[f"{modality}/steps"][both], features, ends)

    def count(self, modality: str) -> int:
        return len(self._considered[modality].later) if modality in self._considered else 0

    def graph(self, weights: Weights) -> Graph:
        """To rank with: it shares its arrays, so nothing may be added to it."""
        state = dict(self._state)
        for modality in self._considered.keys() & set(
            weights.shape.modalities if weights.shape.edges else ()
        ):
            columns = zip(_EDGE_COLUMNS, self._edges(modality, weights), strict=True)
            state |= {f"{modality}/{name}": column for name, column in columns}
        graph = Graph(weights, self._task)
        graph.restore(state)
        return graph

    def _edges(self, modality: str, weights: Weights) -> tuple[Array, Array, Array, Array]:
        pairs, slots = self._considered[modality], weights.shape.edges
        size = len(self._state[f"{modality}/steps"]), slots
        earlier, later = np.full(size, -1), np.full(size, -1)
        chances, features = np.zeros(size, np.float32), np.zeros((*size, len(PAIR)), np.float32)

        logits = edge_logits(weights.arrays, modality, self.pairs(modality, weights))
        order = np.lexsort((-pairs.earlier, -logits, pairs.later))  # of equals, the nearest in time
        ranks = _ranks(pairs.later[order])
        kept, slot = order[ranks < slots], ranks[ranks < slots]
        node, other, chance = pairs.later[kept], pairs.earlier[kept], (1 + np.tanh(logits[kept] / 2)) / 2
        earlier[node, slot], chances[node, slot], features[node, slot] = other, chance, pairs.features[kept]

        # Each earlier node meets its edges in order of time, and drops its weakest. All do so at once.
        order, held = np.argsort(other, kind="stable"), np.full(size, -1, np.float32)
        turns = _ranks(other[order])
        for turn in range(turns.max(initial=-1) + 1):
            met = order[turns == turn]
            won = met[chance[met] >= held[other[met]].min(1)]
            place = other[won], held[other[won]].argmin(1)
            later[place], held[place] = node[won] * slots + slot[won], chance[won]
        return earlier, later, chances, features


def _ranks(owners: Array) -> Array:
    """Each row's place among those of its owner. The owners are sorted."""
    ranks: Array = np.arange(len(owners)) - owners.searchsorted(owners)
    return ranks
