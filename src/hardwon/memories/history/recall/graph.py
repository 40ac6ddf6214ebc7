"""The graph of one run: add each step as it comes, and rank the steps for a query."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hardwon.memories.history.recall import scoring
from hardwon.memories.history.recall.layer import Layer, fingerprint
from hardwon.memories.history.recall.observations import Observation, Query
from hardwon.memories.history.recall.postings import Term
from hardwon.memories.history.recall.rows import Array, Rows, State, best, look_up
from hardwon.memories.history.recall.scoring import Candidates, Nodes
from hardwon.memories.history.recall.weights import FEATURES, LINKS, MODALITIES, Weights
from hardwon.search.keywords import keywords
from hardwon.text.words import terms

_MOST_TERMS, _MOST_TASK_TERMS = 32, 8
_POSTINGS_FOR_A_VECTOR = 8  # how many cost as much to read
_SHORTLIST = 4  # times the hits: steps whose words are scored in full
_LEAST_COSINE = 0.15
_AROUND = np.array([-1, 1, -2, 2, -3, 3, -4, 4, -5, 5, -6, 6])
_NAME = re.compile(r"(?<=[\w,] )[A-Z]\w+")  # "in May", "the US"
_LEADERS = 10  # the hits of each search whose neighbours become candidates, and whose words are `related`


class Ranked(NamedTuple):
    step: int
    score: float  # its share of attention


class Edge(NamedTuple):
    earlier: int  # steps
    later: int
    modality: str
    chance: float


class _Hits(NamedTuple):
    """The best steps of one search, in order of time, and how strong each is."""

    steps: Array
    strengths: Array

    def at(self, steps: Array) -> Array:
        return look_up(self.steps, self.strengths, steps)


@dataclass(slots=True)
class _Search:
    """A query as one layer sees it."""

    layer: Layer
    terms: list[Term]
    probe: Array | None
    by_words: _Hits
    by_meaning: _Hits


class Graph:
    """Not safe to share between threads."""

    def __init__(self, weights: Weights, task: Query | None = None) -> None:
        self.weights = weights
        self._task = task or Query()
        self._task_terms = _wanted(self._task.text)
        self._layers = {modality: Layer(modality, weights) for modality in weights.shape.modalities}
        self._users = Rows(np.empty(0, np.float32))

    def __len__(self) -> int:
        return len(self._users.all)

    def add(self, seen: Observation) -> None:
        """Add the next step. In a modality, either every node has vectors or none has."""
        self._add_node("text", len(self), seen, seen.passages)
        self._add_node("signals", len(self), seen, (seen.signals,) if seen.signals else ())
        self.add_images(len(self), seen)
        self._users.extend([seen.user])

    def add_images(self, step: int, seen: Observation) -> None:
        """Images are slow to encode, so they may come after their steps, in order and from `images_due`."""
        self._add_node("image", step, seen, ())

    @property
    def images_due(self) -> int:
        layer = self._layers.get("image")
        return len(self) if layer is None else int(layer["steps"][-1:].sum()) + bool(len(layer["steps"]))

    def rank(self, query: Query, k: int = 10) -> list[Ranked]:
        """The best steps, and of equals the newest. A step that nothing ties to the query is left out."""
        found = self.candidates(query, k)
        if not len(found.steps):
            return []
        scores = scoring.scores(self.weights.arrays, self.weights.shape, found)
        order = np.argsort(scores, kind="stable")[::-1][:k]
        return list(map(Ranked, found.steps[order].tolist(), np.exp(scores[order]).tolist()))

    def candidates(self, query: Query, k: int = 10) -> Candidates:
        """The hits by words and by vectors, their neighbours in time and in the graph, and recent steps."""
        wanted = _wanted(query.text)
        searches = {
            m: self._search(layer, wanted, query, k)
            for m, layer in self._layers.items()
            if len(layer["steps"])
        }
        # An image that the query cannot be compared with says nothing.
        searches = {m: s for m, s in searches.items() if m != "image" or s.probe is not None}
        steps = self._gather(searches, k)
        top = max((float(s.by_words.strengths.max(initial=0)) for s in searches.values()), default=0) or 1.0
        features = self._features(searches, steps, top)
        nodes = {m: self._nodes(search, query, steps, top) for m, search in searches.items()}
        kept = np.flatnonzero(self._tied(features, nodes))
        nodes = {m: _only(each, kept) for m, each in nodes.items() if each.exists[kept].any()}
        return Candidates(
            steps[kept], (len(self) - 1 - steps[kept]).astype(np.float32), features[kept], nodes
        )

    def passages(self, query: Query, steps: Mapping[int, Sequence[str]]) -> dict[int, str]:
        """Which of each step's passages answers the query best."""
        chosen = {step: passages[0] for step, passages in steps.items() if passages}
        if (layer := self._layers.get("text")) is None:
            return chosen
        weighed, probe = layer.words.weigh(_wanted(query.text), _MOST_TERMS), self._probe(layer, query)
        for step, passages in steps.items():
            if len(passages) > 1:
                node = int(layer["steps"].searchsorted(step))
                fits = layer.words.coverage(weighed, node, passages)
                if probe is not None and len(rows := layer.rows(node)) == len(passages):
                    fits += layer.tree.vectors(rows) @ probe / layer["copies"][rows] ** 0.25
                chosen[step] = passages[int(fits.argmax())]
        return chosen

    def edges(self, steps: range) -> list[Edge]:
        """Those among these steps that count in a ranking, less those between images."""
        found: list[Edge] = []
        for modality in sorted(self._layers.keys() - {"image"}):
            layer = self._layers[modality]
            first, last = layer["steps"].searchsorted([steps.start, steps.stop])
            for node in range(first, last):
                found += [
                    Edge(int(layer["steps"][other]), int(layer["steps"][node]), modality, float(chance))
                    for other, chance in zip(layer["earlier"][node], layer["chances"][node], strict=True)
                    if other >= first and chance > 0.5
                ]
        return found

    def state(self) -> dict[str, Array]:
        """All that `restore` needs, in a new graph with the same weights."""
        layers = {f"{m}/{name}": a for m, layer in self._layers.items() for name, a in layer.state().items()}
        return layers | {"users": self._users.all}

    def restore(self, state: State) -> None:
        self._users = Rows(state["users"])
        for m, layer in self._layers.items():
            layer.restore({name.removeprefix(f"{m}/"): array for name, array in state.items()})

    def _add_node(self, modality: str, step: int, seen: Observation, texts: Sequence[str]) -> None:
        given = seen.vectors.get(modality, ())
        if modality in self._layers and (texts or len(given)):
            vectors = np.atleast_2d(np.asarray(given, np.float32)) if len(given) else None
            action, place = (fingerprint(text.encode(errors="replace")) for text in (seen.action, seen.place))
            passages = [terms(text, characters=True) for text in texts]
            self._layers[modality].add(step, passages, vectors, (action, place))

    def _probe(self, layer: Layer, query: Query) -> Array | None:
        modality = layer.modality
        if modality not in query.vectors or not len(layer.tree):
            return None
        task = self._task.vectors.get(modality)
        return np.asarray(
            scoring.probe(self.weights.arrays, modality, query.vectors[modality], task), np.float32
        )

    def _search(self, layer: Layer, wanted: list[str], query: Query, k: int) -> _Search:
        shape, probe = self.weights.shape, self._probe(layer, query)
        hits = max(shape.hits, k)
        weighed = layer.words.weigh(wanted, _MOST_TERMS) if shape.by_words else []
        budget = None if shape.reach is None else _POSTINGS_FOR_A_VECTOR * shape.reach
        nodes = np.sort(layer.words.search(weighed, _SHORTLIST * hits, budget))
        scores = layer.words.score(weighed, nodes)[0]
        places = np.sort(best(scores, hits))
        by_words = _Hits(layer["steps"][nodes[places]], scores[places])
        by_meaning = _Hits(nodes[:0], scores[:0])
        if probe is not None:
            nodes = np.unique(layer.nearest(probe, hits))
            products = layer.match(nodes, probe) @ probe
            # Above the weakest hit, so that a step loses little by just missing the list.
            by_meaning = _Hits(
                layer["steps"][nodes], (products - products.min()) / np.linalg.norm(probe).clip(1e-9)
            )
        return _Search(layer, weighed, probe, by_words, by_meaning)

    def _gather(self, searches: Mapping[str, _Search], k: int) -> Array:
        shape = self.weights.shape
        if shape.reach is None or k > max(shape.reach, shape.hits):
            return np.arange(len(self))
        parts = [np.arange(max(0, len(self) - shape.recent), len(self))]
        for search in searches.values():
            lists, layer = (search.by_words, search.by_meaning), search.layer
            leaders = np.concatenate([hits.steps[best(hits.strengths, _LEADERS)] for hits in lists])
            parts += [*(hits.steps for hits in lists), (leaders[:, None] + _AROUND[:4]).ravel()]
            if shape.edges:
                nodes = np.append(layer["steps"].searchsorted(leaders), len(layer["steps"]) - 1)
                edges, others = _edges(layer, nodes, shape.edges)
                parts.append(layer["steps"][others[(edges >= 0) & (layer["chances"].ravel()[edges] > 0.5)]])
        steps = np.unique(np.concatenate(parts))
        return steps[(steps >= 0) & (steps < len(self))]

    def _features(self, searches: Mapping[str, _Search], steps: Array, top: float) -> Array:
        columns = {"user": self._users.all[steps]}
        if signals := searches.get("signals"):
            nodes, exists = _find(signals.layer, steps)
            columns["signals"] = signals.layer.words.score(signals.terms, nodes)[0] * exists / top
        if text := searches.get("text"):
            nodes, exists = _find(text.layer, steps)
            words, passage = (part * exists for part in text.layer.words.score(text.terms, nodes))
            task = text.layer.words.weigh(self._task_terms, _MOST_TASK_TERMS)
            columns["words"] = words / top
            columns["passage"] = passage / max(top, sum(term.weight for term in text.terms))
            columns["task"] = (
                text.layer.words.score(task, nodes)[0] * exists / (sum(t.weight for t in task) or 1)
            )
            # Only of a user's turns: the pages of one site share so many words that it would mislead.
            if (said := columns["user"] * exists).any():
                raised = text.layer.words.raised(text.terms, nodes, int(_AROUND.max())) * said
                related = text.layer.words.score(_related(text), nodes)[0] * exists
                columns |= {"raised": raised / top, "related": related * said / (related.max() or 1)}
            for name, hits, scale in (("words", text.by_words, top), ("meaning", text.by_meaning, 1.0)):
                nearby = hits.at(steps[:, None] + _AROUND) / scale
                columns |= {f"{name}_before": nearby[:, 0], f"{name}_after": nearby[:, 1]}
                columns[f"{name}_around"] = nearby.max(1)
        features = np.zeros((len(steps), len(FEATURES)), np.float32)
        for name, column in columns.items():
            features[:, FEATURES.index(name)] = column
        return features

    def _nodes(self, search: _Search, query: Query, steps: Array, top: float) -> Nodes:
        layer, slots = search.layer, self.weights.shape.edges
        nodes, exists = _find(layer, steps)
        keys = wanted = task = None
        if search.probe is not None:
            keys = layer.match(nodes, search.probe)
            wanted, task = (_single(each.vectors.get(layer.modality)) for each in (query, self._task))
        edges, others = _edges(layer, nodes, slots)
        real = (edges >= 0) & exists[:, None]
        links, others = np.zeros((*edges.shape, len(LINKS)), np.float32), layer["steps"][others]
        links[..., 0] = np.maximum(search.by_words.at(others) / top, search.by_meaning.at(others))
        links[..., 1] = others > steps[:, None]
        links[..., 2] = others == len(self) - 1
        links *= real[..., None]
        distinct = np.unique(edges[real])
        places = distinct.searchsorted(edges * real)
        chances = layer["chances"].ravel()[distinct]
        return Nodes(exists, keys, wanted, task, layer.pairs(distinct), chances, places, links)

    def _tied(self, features: Array, found: Mapping[str, Nodes]) -> Array:
        """Whether each step shares a word with the query, is near it, or has an edge that counts for it."""
        tied: Array = features[:, FEATURES.index("words")] + features[:, FEATURES.index("signals")] != 0
        for modality, nodes in found.items():
            if nodes.keys is not None:
                mapped = f"query.{modality}" in self.weights.arrays  # then no cosine is too low
                tied |= nodes.exists & (mapped | (nodes.keys @ nodes.query >= _LEAST_COSINE))
            if len(nodes.chances):
                said = nodes.links @ (
                    self.weights.arrays["links"][MODALITIES.index(modality)] * [1, 0, 1] > 0
                )
                tied |= ((nodes.chances > 0.5)[nodes.edges] * said).any(1)
        return tied


def _wanted(text: str) -> list[str]:
    """The words that make a question of it would match every other question, so they are left out."""
    return [*keywords(text), *terms(" ".join(_NAME.findall(text)))] or terms(text)


def _related(search: _Search) -> list[Term]:
    """What the best hits speak of, in words that the query lacks."""
    steps, strengths = (each[np.sort(best(search.by_words.strengths, _LEADERS))] for each in search.by_words)
    asked = {term.text for term in search.terms}
    return search.layer.words.related(_find(search.layer, steps)[0], strengths, asked, _MOST_TERMS)


def _find(layer: Layer, steps: Array) -> tuple[Array, Array]:
    """The steps' nodes, and whether each has one. One that has none is given another's."""
    nodes = np.minimum(layer["steps"].searchsorted(steps), len(layer["steps"]) - 1)
    return nodes, layer["steps"][nodes] == steps


def _edges(layer: Layer, nodes: Array, slots: int) -> tuple[Array, Array]:
    """For each node and slot, the edge or -1, and the node at its other end."""
    if not slots:
        return (np.empty((len(nodes), 0), np.int64),) * 2
    earlier, later = layer["earlier"][nodes], layer["later"][nodes]
    own = np.where(earlier < 0, -1, nodes[:, None] * slots + np.arange(slots))
    return np.hstack([own, later]), np.hstack([earlier, later // slots])


def _single(vector: Array | None) -> Array | None:
    return None if vector is None else np.asarray(vector, np.float32)


def _only(nodes: Nodes, kept: Array) -> Nodes:
    keys = None if nodes.keys is None else nodes.keys[kept]
    return replace(
        nodes, exists=nodes.exists[kept], keys=keys, edges=nodes.edges[kept], links=nodes.links[kept]
    )
