"""What a ranker is trained on: histories, queries, and a reward for whatever is retrieved. No labels."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hardwon.lab.evaluation.encodings import Encoders
from hardwon.lab.evaluation.long_runs import LongRun, RecallQuestion
from hardwon.lab.training.ranker.linking import Skeleton
from hardwon.memories.history.recall.graph import Graph
from hardwon.memories.history.recall.observations import Observation, Query
from hardwon.memories.history.recall.rows import Array
from hardwon.memories.history.recall.weights import Shape, Weights
from hardwon.records import Step
from hardwon.search.embedders import name_of
from hardwon.search.vectors import blaming, unit_rows
from hardwon.text.chunks import LONGEST
from hardwon.text.quoting import shorten

Reward = Callable[[tuple[int, ...]], float]  # from the retrieved steps, best first, to a number from 0 to 1


@dataclass(frozen=True, slots=True)
class Problem:
    query: Query
    reward: Reward


@dataclass(frozen=True, slots=True)
class Case:
    """One history, and what is asked at its end."""

    steps: Sequence[Observation]
    problems: Sequence[Problem]
    task: Query = field(default_factory=Query)
    _skeletons: dict[tuple[int, ...], Skeleton] = field(default_factory=dict, repr=False, compare=False)

    def skeleton(self, shape: Shape) -> Skeleton:
        key = bool(shape.edges), shape.recent, shape.leaf, shape.branching
        if key not in self._skeletons:
            self._skeletons[key] = Skeleton(self.steps, self.task, shape)
        return self._skeletons[key]

    def graph(self, weights: Weights) -> Graph:
        return self.skeleton(weights.shape).graph(weights)


def rewards(weights: Weights, cases: Iterable[Case], k: int) -> list[float]:
    """Of each problem, when nothing is drawn at random, as in `episode.recall`."""
    return [
        problem.reward(tuple(hit.step for hit in graph.rank(problem.query, k)))
        for case in cases
        for graph in [case.graph(weights)]
        for problem in case.problems
    ]


class Encoder:
    """Makes cases of runs, with the vectors that `episode.recall` would use. Each is worked out once."""

    def __init__(self, encoders: Encoders) -> None:
        self._encoders = encoders
        self._vectors: dict[str, dict[Any, Array]] = {"text": {}, "image": {}}
        self.sizes: dict[str, int] = {}  # of each modality that has had a vector

    @property
    def names(self) -> dict[str, str]:
        text, image = self._encoders.text, self._encoders.image
        return {m: image.name if m == "image" else name_of(text) for m in self.sizes}  # type: ignore[arg-type]

    def case(self, run: LongRun) -> Case:
        problems = [
            Problem(self._query(q), functools.cache(functools.partial(run.reward, q))) for q in run.questions
        ]
        return Case([self._observation(step) for step in run.steps], problems, self._in_words(run.task))

    def _observation(self, step: Step) -> Observation:
        seen = Observation.of(step)
        vectors = {modality: self._encode(modality, seen.texts(modality)) for modality in ("text", "signals")}
        vectors["image"] = self._encode("image", [image.data for image in step.images])
        return replace(seen, vectors={m: rows for m, rows in vectors.items() if len(rows)})

    def _in_words(self, text: str) -> Query:
        rows = self._encode("text", [shorten(text.strip(), LONGEST)] * bool(text.strip()))
        return Query(text, dict.fromkeys(("text", "signals"), rows[0]) if len(rows) else {})

    def _query(self, question: RecallQuestion) -> Query:
        query = self._in_words(question.query)
        if question.image is not None:
            rows = self._encode("image", [question.image])
        else:
            encode = getattr(self._encoders.image, "encode_texts", None)
            with blaming("the image encoder"):
                given = encode([shorten(question.query, LONGEST)]) if encode else None
            if given is None:
                return query
            rows = unit_rows("the image encoder", given, 1)
        return replace(query, vectors={**query.vectors, "image": rows[0]})

    def _encode(self, modality: str, inputs: Sequence[Any]) -> Array:
        pictures = modality == "image"
        encode = self._encoders.image.encode_images if pictures else self._encoders.text
        if encode is None or not inputs:
            return np.empty(0)
        known, who = self._vectors["image" if pictures else "text"], f"the {modality} encoder"
        if new := [each for each in dict.fromkeys(inputs) if each not in known]:
            with blaming(who):
                known |= zip(new, unit_rows(who, encode(new), len(new)), strict=True)
        self.sizes[modality] = len(known[inputs[0]])
        return known[inputs[0]][None] if len(inputs) == 1 else np.array([known[each] for each in inputs])
