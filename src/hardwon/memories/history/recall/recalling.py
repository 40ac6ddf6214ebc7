"""`episode.recall`. A graph is brought up to date when it is asked, so recording a step costs it nothing."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from hardwon.config import expand
from hardwon.errors import EmbedderError, InvalidInputError
from hardwon.memories.caching import Recent
from hardwon.memories.history.recall import saving
from hardwon.memories.history.recall.encoding import Encoding
from hardwon.memories.history.recall.graph import Edge, Graph
from hardwon.memories.history.recall.layer import fingerprint
from hardwon.memories.history.recall.observations import Observation, Query
from hardwon.memories.history.recall.table import Graphs
from hardwon.memories.history.recall.weights import Weights
from hardwon.records import Hit, Image, Step
from hardwon.search.image_encoders import ImageEncoder, Likeness
from hardwon.search.passages import shown_by
from hardwon.search.vectors import Vectors
from hardwon.store import Store
from hardwon.store.episodes import StoredEpisode
from hardwon.text.chunks import chunks
from hardwon.text.logs import Log
from hardwon.text.quoting import shorten, without_guidance
from hardwon.text.words import digest

_log = Log()
_Found = TypeVar("_Found")
_LAYOUT = 4  # raise it when a saved graph would no longer be the one that this code builds
_OPEN_GRAPHS = 16
_STEPS_AT_ONCE = 256
_WORTH_SAVING = 128  # steps that one call had to add
_SAVED_FOR_ONE_ADDED = 64  # steps, at about the same cost
_LONGEST_HEADING = 300


@dataclass(slots=True)
class _Open:
    graph: Graph
    rewrites: int  # the episode's, when the graph was last brought up to date


class History:
    def __init__(
        self, store: Store, vectors: Vectors | None, encoder: ImageEncoder | None, weights: Weights | None
    ) -> None:
        self._store = store
        self._weights = weights or Weights.untrained()
        self._encoding = Encoding(store, vectors, encoder or Likeness())
        # Trained weights get no vectors that they were trained without.
        served = {"text"} if self._weights.encoders is None else self._weights.encoders.keys() - {"image"}
        self._embedded = sorted(served & set(self._weights.shape.modalities)) if vectors else []
        # A new embedder needs no name here: it drops every saved graph.
        self._maker = digest(
            _LAYOUT, *_how_it_links(self._weights), self._encoding.encoder.name, *self._embedded
        )
        self._by_words = History(store, None, encoder, None) if vectors else None
        self._open: Recent[int, _Open] = Recent(_OPEN_GRAPHS, overhead=0)

    @classmethod
    def configured(
        cls, store: Store, vectors: Vectors | None, encoder: ImageEncoder | None, ranker: str | None
    ) -> History:
        if ranker is None:
            return cls(store, vectors, encoder, None)
        weights = Weights.load(expand(ranker))
        embedded = dict.fromkeys(("text", "signals"), vectors.name) if vectors else {}
        weights.require(embedded | {"image": (encoder or Likeness()).name})
        return cls(store, vectors, encoder, weights)

    def recall(self, episode: StoredEpisode, text: str, image: Image | None, k: int) -> list[Hit]:
        if image is not None and "image" not in self._weights.shape.modalities:
            raise InvalidInputError("the ranker was trained without images: recall by text, or use another")
        try:
            among_images = self._encoding.in_images(text, image)
        except EmbedderError as error:
            if image is not None:
                raise
            _log.warning("%s; this recall left images out", error)
            among_images = {}
        query = Query(without_guidance(text), among_images)
        try:
            return self._recall(episode, query, k)
        except EmbedderError as error:
            if self._by_words is None:
                raise
            _log.warning("%s; this recall used no embedder", error)
            return self._by_words._recall(episode, query, k)

    def edges(self, episode: StoredEpisode, steps: range) -> list[Edge] | None:
        """Those of text and signals among these steps, or None if the ranker has no edges."""
        if not self._weights.shape.edges:
            return None
        return self._with_graph(episode, lambda graph: graph.edges(steps), images=False)

    def _recall(self, episode: StoredEpisode, query: Query, k: int) -> list[Hit]:
        query = replace(query, vectors={**query.vectors, **self._query(episode, query.text).vectors})
        images = "image" in query.vectors
        return self._with_graph(episode, lambda graph: self._hits(episode, graph, query, k), images=images)

    def _with_graph(self, episode: StoredEpisode, use: Callable[[Graph], _Found], *, images: bool) -> _Found:
        def attempt(held: _Open) -> _Found:
            held.graph = self._caught_up(episode, held, images=images)
            found = use(held.graph)
            self._open.keep(episode.ref, held, 1)
            return found

        with self._open.turn(episode.ref):
            with suppress(saving.LostPageError):
                return attempt(self._open.take(episode.ref) or self._restored(episode))
            with suppress(saving.LostPageError):  # another process may have saved a later one
                return attempt(self._restored(episode))
            return attempt(_Open(self._empty(episode), episode.rewrites))

    def _hits(self, episode: StoredEpisode, graph: Graph, query: Query, k: int) -> list[Hit]:
        ranked = graph.rank(query, k)
        with self._store.read() as tx:
            steps = tx.episodes.chosen(episode.ref, [step for step, _ in ranked])
        passages = graph.passages(query, {n: chunks(shown_by(step)) for n, step in steps.items()})
        id, scope = episode.info.id, episode.info.scope
        texts = {n: "\n".join(filter(None, (_heading(step), passages.get(n)))) for n, step in steps.items()}
        return [
            Hit(id=f"{id}#{n}", text=texts[n], kind="step", score=score, scope=scope, episode=id, step=n)
            for n, score in ranked
            if n in texts
        ]

    def _query(self, episode: StoredEpisode, text: str, *, keep: bool = False) -> Query:
        vector = self._encoding.in_words(episode, text, keep=keep) if self._embedded else None
        return Query(text, {} if vector is None else dict.fromkeys(self._embedded, vector))

    def _caught_up(self, episode: StoredEpisode, held: _Open, *, images: bool) -> Graph:
        graph = held.graph
        if held.rewrites != episode.rewrites:
            with self._store.read() as tx:
                stale = tx.episodes.unchanged(episode.ref, len(graph), held.rewrites) < len(graph)
            graph = self._empty(episode) if stale else graph
        held.rewrites, first = episode.rewrites, len(graph)
        for start in range(first, episode.info.steps, _STEPS_AT_ONCE):
            with self._store.read() as tx:
                steps = tx.episodes.steps(episode.ref, start, start + _STEPS_AT_ONCE)
            # A call that still awaits its result, such as this very recall, would soon outdate the graph.
            while start + _STEPS_AT_ONCE >= episode.info.steps and steps and _is_pending(steps[-1]):
                steps.pop()
            self._add(episode, graph, steps)
        added = len(graph) - first + (self._add_images(episode, graph) if images else 0)
        if added >= max(_WORTH_SAVING, len(graph) / _SAVED_FOR_ONE_ADDED):
            self._save(episode, held, graph)
        return graph

    def _add(self, episode: StoredEpisode, graph: Graph, steps: Sequence[Step]) -> None:
        seen = [Observation.of(step) for step in steps]
        texts = [{m: each.texts(m) for m in self._embedded} for each in seen]
        vectors = self._encoding.texts(episode, [t for each in texts for part in each.values() for t in part])
        for each, parts in zip(seen, texts, strict=True):
            graph.add(replace(each, vectors={m: np.array([vectors[t] for t in parts[m]]) for m in parts}))

    def _add_images(self, episode: StoredEpisode, graph: Graph) -> int:
        with self._store.read() as tx:
            steps = tx.episodes.chosen(
                episode.ref, tx.images.steps(episode.ref, graph.images_due, len(graph))
            )
        vectors = self._encoding.images(episode, [image for step in steps.values() for image in step.images])
        for n, step in steps.items():
            rows = np.array([vectors[image.id] for image in step.images])
            graph.add_images(n, Observation.of(step, {"image": rows}))
        return len(steps)

    def _empty(self, episode: StoredEpisode) -> Graph:
        return Graph(self._weights, self._query(episode, without_guidance(episode.info.task), keep=True))

    def _restored(self, episode: StoredEpisode) -> _Open:
        def read(names: Sequence[str]) -> dict[str, bytes]:
            with self._store.read() as tx:
                return Graphs(tx).saved(episode.ref, self._maker, names)

        graph = self._empty(episode)
        if (state := saving.opened(read)) is None:
            return _Open(graph, episode.rewrites)
        graph.restore(state)
        return _Open(graph, int(state["rewrites"]))

    def _save(self, episode: StoredEpisode, held: _Open, graph: Graph) -> None:
        state = graph.state() | {"rewrites": np.array(held.rewrites)}
        self._encoding.keep(lambda tx: Graphs(tx).save(episode.ref, self._maker, saving.parts(state)))


def _how_it_links(weights: Weights) -> list[object]:
    """Weights that differ only in how they search and score can share a graph."""
    edges = (
        fingerprint(array.tobytes()) for name, array in weights.arrays.items() if name.startswith("edge.")
    )
    return [replace(weights.shape, reach=None, hits=1), *edges]


def _heading(step: Step) -> str:
    parts = map(str, filter(None, (step.action, *step.signals.values())))
    return " | ".join(shorten(without_guidance(part), _LONGEST_HEADING) for part in parts)


def _is_pending(step: Step) -> bool:
    return step.partial and not (step.observation or step.page or step.images)
