"""All that decides a ranking: arrays that can be learned, the shape of the graph, and their file."""

from __future__ import annotations

import json
import math
import os
import zipfile
import zlib
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from hardwon.errors import ConfigError
from hardwon.memories.history.recall.postings import SKETCH
from hardwon.memories.history.recall.rows import Array
from hardwon.text.files import replacing

MODALITIES = ("text", "image", "signals")
# What the edge model sees of two nodes. `overlap` compares their words, and `gap` is a tenth of a logarithm.
PAIR = ("gap", "cosine", "overlap", "same_action", "same_place", *MODALITIES)
# How a step meets the query. The best match by words counts as 1. Six are of the steps nearby, and the last
# two of a user's turn: the query's words that it brings up afresh, and the other words of the best matches.
FEATURES = (
    "words",
    "passage",
    "signals",
    "task",
    "user",
    "words_before",
    "words_after",
    "words_around",
    "meaning_before",
    "meaning_after",
    "meaning_around",
    "raised",
    "related",
)
# What a node's edges say: a neighbour matches, a later step is like it, and the latest step is like it.
LINKS = ("support", "outdated", "present")

VERSION = 2
# By format: what changes its header and arrays into the next one's. Raising VERSION needs an entry here.
UPGRADES: dict[int, Callable[[dict[str, Any], dict[str, Array]], None]] = {
    1: lambda header, arrays: arrays.update(features=np.pad(arrays["features"], ((0, 0), (0, 2)))),
}
_LARGEST_FILE = 256 * 2**20


@dataclass(frozen=True, slots=True, kw_only=True)
class Shape:
    modalities: tuple[str, ...] = MODALITIES
    edges: int = 4  # the most that a node has to earlier nodes, and the most that it keeps from later ones
    recent: int = 20  # steps that are always candidates, for an edge and for a query
    leaf: int = 96
    branching: int = 64
    reach: int | None = 4096  # vectors compared on each level of the hierarchy; None scores every step
    hits: int = 48  # candidates from each search
    by_words: bool = True  # whether words find candidates, as vectors do
    clock: Literal["log", "linear"] = "log"  # an age is log(1 + steps / time_unit), or steps / time_unit
    time_unit: float = 1.0
    mixture: Literal["joint", "separate"] = "joint"  # one softmax over all nodes, or one for each modality

    def __post_init__(self) -> None:
        least = {"edges": 0, "recent": 1, "leaf": 4, "branching": 4, "hits": 1}
        for name, low in (least | ({} if self.reach is None else {"reach": 1})).items():
            if type(value := getattr(self, name)) is not int or not low <= value <= 2**20:
                raise ConfigError(f"{name} must be a whole number from {low} to {2**20}, not {value!r}")
        if not self.modalities or not set(self.modalities) <= set(MODALITIES):
            raise ConfigError(f"modalities must be some of {', '.join(MODALITIES)}")
        if self.clock not in ("log", "linear") or self.mixture not in ("joint", "separate"):
            raise ConfigError("clock must be 'log' or 'linear', and mixture 'joint' or 'separate'")
        if not 0 < self.time_unit < math.inf:
            raise ConfigError(f"time_unit must be above 0, not {self.time_unit!r}")


@dataclass(frozen=True, slots=True, eq=False)
class Weights:
    """The rows of an array follow `MODALITIES`. M is a modality, and d the size of its vectors.

    | Array | Shape | |
    |---|---|---|
    | `features`, `links` | (3, FEATURES), (3, LINKS) | what each adds to a node's logit |
    | `vectors` | (3,) | what the product of query and key adds |
    | `task` | (1,) | the share of the task in the query's vector |
    | `decay` | (3,) or (1,) | what a unit of age takes away |
    | `modality` | (3,) | logits of the modalities' shares |
    | `nearness` | (3, 3, 3) | optional: what it adds that a modality is near at, before or after a step |
    | `query.M`, `key.M` | (d, any) | optional, as a pair; without them, the identity |
    | `edge.N.weight`, `edge.N.bias` | (in, out), (out,) | layers from PAIR to one logit, with ReLU between |
    | `edge.ends.M` | (2 d, out) | optional: the two nodes' vectors, as more input to layer 0 |

    `encoders` names, by modality, the encoder that the weights were made for. A modality that it leaves out
    was trained without one. It is None for weights that suit any.
    """

    arrays: Mapping[str, Array]
    shape: Shape = field(default_factory=Shape)
    encoders: Mapping[str, str] | None = None

    def __post_init__(self) -> None:
        arrays = {name: np.array(array, np.float32) for name, array in self.arrays.items()}
        object.__setattr__(self, "arrays", arrays)
        wanted = _shapes(arrays)
        for name in sorted(arrays.keys() | wanted.keys()):
            if name not in arrays or arrays[name].shape != wanted.get(name):
                raise ConfigError(f"the ranker's array {name!r} is missing, unknown or of the wrong shape")
            if not np.isfinite(arrays[name]).all():
                raise ConfigError(f"the ranker's array {name!r} is not finite")
        if (arrays["decay"] < 0).any():
            raise ConfigError("the ranker's decay rates must not be negative")

    @classmethod
    def untrained(cls) -> Self:
        """The default, and where training starts. A step is ranked, roughly, by the best of its logits for
        text, image and signals. It builds no edges: its edge model, which would join a page to its earlier
        visits, is there for training.

        Pages go stale faster than what was said. Screens look much alike, so a place that the query names
        outweighs a likeness, and a copy of the query's image outweighs age.
        """
        text = {"words": 3.0, "passage": 4.0, "signals": 2.0, "task": 0.6}
        text |= {"user": 2.5, "words_before": -0.3, "words_after": 0.7, "words_around": 1.2}
        text |= {"raised": 2.0, "related": 2.0}
        image, signals = {"signals": 30.0, "passage": 8.0, "task": 0.6}, {"signals": 6.0, "passage": 6.0}
        nearness = np.zeros((3, 3, 3))
        nearness[MODALITIES.index("image"), MODALITIES.index("image"), 0] = 1.0
        arrays = {
            "features": _table(FEATURES, text, image, signals),
            "links": _table(LINKS, {}, {}, {}),
            "vectors": np.array([20.0, 20.0, 0.0]),
            "task": np.array([0.05]),
            "decay": np.array([0.02, 0.2, 0.2]),
            "modality": np.zeros(3),
            "nearness": nearness,
            "edge.0.weight": _table(PAIR, {"overlap": 12.0, "same_place": 3.0}).T,
            "edge.0.bias": np.array([-10.0]),
        }
        return cls(arrays, Shape(edges=0))

    @classmethod
    def paper(cls, sizes: Mapping[str, int], seed: int = 0) -> Self:
        """The paper's starting point, for encoders of these sizes. Its edge model is random until trained.

        Departures: edges stay within a modality, its projection to 512 numbers is folded into the maps and
        the first layer, the gap is a logarithm, and the present step's neighbours are favoured, not alone.
        """
        random = np.random.default_rng(seed)
        arrays: dict[str, Array] = {
            "features": _table(FEATURES, {}, {}, {}),
            "links": _table(LINKS, *[{"present": 4.0}] * 3),
            "vectors": np.full(3, 1 / (0.1 * math.sqrt(512))),
            "task": np.zeros(1),
            "decay": np.array([0.11, 0.47, 0.23]),
            "modality": np.zeros(3),
        }
        for n, (wide, narrow) in enumerate(pairwise((len(PAIR), 512, 256, 1))):
            arrays[f"edge.{n}.weight"] = random.normal(0, wide**-0.5, (wide, narrow))
            arrays[f"edge.{n}.bias"] = np.zeros(narrow)
        for modality, size in ({"text": SKETCH, "signals": SKETCH} | dict(sizes)).items():
            arrays[f"edge.ends.{modality}"] = random.normal(0, 0.5, (2 * size, 512))
        for modality, size in sizes.items():
            arrays[f"query.{modality}"] = arrays[f"key.{modality}"] = np.eye(size)
        tree = Shape(edges=20, leaf=20, branching=4, reach=8, hits=10)
        return cls(arrays, replace(tree, by_words=False, clock="linear", mixture="separate"))

    def with_arrays(self, arrays: Mapping[str, ArrayLike]) -> Self:
        return replace(self, arrays={**self.arrays, **{name: np.asarray(a) for name, a in arrays.items()}})

    def require(self, encoders: Mapping[str, str]) -> None:
        """Refuse encoders other than those that the weights were made for."""
        for modality in self.shape.modalities if self.encoders is not None else ():
            ours, theirs = (self.encoders or {}).get(modality), encoders.get(modality)
            if ours not in (None, theirs):
                present = "there is none" if theirs is None else f"this one is {theirs!r}"
                raise ConfigError(
                    f"the ranker was made for the {modality} encoder {ours!r}, and {present}:"
                    " use that encoder, or train the ranker again"
                )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write numpy's .npz: plain arrays, and a header in JSON."""
        encoders = None if self.encoders is None else dict(self.encoders)
        header = json.dumps({"format": VERSION, "shape": asdict(self.shape), "encoders": encoders})
        with replacing(Path(path), 0o644) as file:  # it holds no text of any run
            np.savez(file, header=np.frombuffer(header.encode(), np.uint8), **self.arrays)  # type: ignore[arg-type]

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        try:
            with zipfile.ZipFile(path) as archive:
                if sum(member.file_size for member in archive.infolist()) > _LARGEST_FILE:
                    raise ValueError("it is too large")
            with np.load(path, allow_pickle=False) as file:
                arrays = dict(file)
            header = json.loads(arrays.pop("header").tobytes())
            if header["format"] not in range(1, VERSION + 1):
                raise ConfigError(f"it has format {header['format']!r}: upgrade hardwon")
            for older in range(header["format"], VERSION):
                UPGRADES[older](header, arrays)
            shape = Shape(**header["shape"] | {"modalities": tuple(header["shape"]["modalities"])})
            return cls(arrays, shape, None if header["encoders"] is None else dict(header["encoders"]))
        except ConfigError as error:
            raise ConfigError(f"{path}: {error}") from None
        except (OSError, zipfile.BadZipFile, zlib.error, *_MALFORMED) as error:
            cause = getattr(error, "strerror", None) or error
            raise ConfigError(
                f"{path} cannot be read as a ranker ({cause}): name a file from `hardwon train ranker`"
            ) from error


_MALFORMED = (LookupError, TypeError, ValueError, AttributeError, EOFError, MemoryError, RuntimeError)


def _table(columns: tuple[str, ...], *rows: Mapping[str, float]) -> Array:
    return np.array([[row.get(column, 0.0) for column in columns] for row in rows])


def _shapes(arrays: Mapping[str, Array]) -> dict[str, tuple[int, ...]]:
    """The shapes that the arrays must have, given the sizes that they are free to choose."""

    def free(name: str) -> tuple[int, ...]:
        return arrays[name].shape if name in arrays and arrays[name].ndim == 2 else (0, 0)

    shapes = {"features": (3, len(FEATURES)), "links": (3, len(LINKS)), "vectors": (3,), "modality": (3,)}
    shapes |= {"task": (1,), "decay": (1,) if np.size(arrays.get("decay", ())) == 1 else (3,)}
    shapes |= {"nearness": (3, 3, 3)} if "nearness" in arrays else {}
    layers = max(1, sum(name.endswith(".bias") for name in arrays))
    widths = [len(PAIR), *(free(f"edge.{n}.weight")[1] for n in range(layers - 1)), 1]
    for n, (wide, narrow) in enumerate(pairwise(widths)):
        shapes |= {f"edge.{n}.weight": (wide, narrow), f"edge.{n}.bias": (narrow,)}
    for modality in MODALITIES:
        if (query := f"query.{modality}") in arrays:
            shapes[query] = shapes[f"key.{modality}"] = free(query)
        if (ends := f"edge.ends.{modality}") in arrays:
            shapes[ends] = (free(ends)[0], widths[1])
    return shapes
