"""The weights that training starts from."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from hardwon.lab.training.ranker.problems import Encoder
from hardwon.lab.training.ranker.settings import Settings
from hardwon.memories.history.recall.weights import PAIR, Shape, Weights

_HIDDEN = 16


def starting_weights(settings: Settings, encoder: Encoder) -> Weights:
    """For the vectors that this encoder has made."""
    paper = settings.start == "paper"
    weights = Weights.paper(encoder.sizes, settings.seed) if paper else _deepened(settings.seed)
    return replace(weights, encoders=encoder.names)


def _deepened(seed: int) -> Weights:
    """The default ranker, with edges and a hidden layer in their model, which as yet do nothing."""
    weights, random = Weights.untrained(), np.random.default_rng(seed)
    first, bias = random.normal(0, 1, (len(PAIR), _HIDDEN)), random.normal(0, 0.3, _HIDDEN)
    last, sides = np.zeros((_HIDDEN, 1)), np.array([1, -1])  # x is relu(x) - relu(-x)
    first[:, :2], bias[:2] = (weights.arrays[f"edge.0.{part}"] * sides / 4 for part in ("weight", "bias"))
    last[:2, 0] = 4 * sides
    edges = {"edge.0.weight": first, "edge.0.bias": bias, "edge.1.weight": last, "edge.1.bias": np.zeros(1)}
    return replace(weights.with_arrays(edges), shape=Shape())
