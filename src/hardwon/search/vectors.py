"""Vectors for passages. They are made off the write path, and a write never waits for or fails with them."""

from __future__ import annotations

import json
import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from hardwon.errors import EmbedderError, StoreError
from hardwon.search.embedders import Embedder, OnnxEmbedder, name_of
from hardwon.search.passages import read_passage
from hardwon.store import Store, Transaction
from hardwon.store.passages import Passage
from hardwon.text.quoting import shorten
from hardwon.text.redact import redact
from hardwon.text.words import digest

_log = logging.getLogger("hardwon")
_FLOAT = np.dtype("<f4")
_BATCH = 32
_EMBEDDED_CHARS = 2000
# A callable has no name to go by, and two models can give vectors of one size. What it makes of this tells.
_PROBE = "The deploy script failed with error 42, so we restored the quarterly backup."


@dataclass(slots=True)
class _Matrix:
    """One scope's vectors, with room to grow."""

    last: int = 0
    passages: list[int] = field(default_factory=list)
    rows: NDArray[np.float32] | None = None

    def append(self, new: NDArray[np.float32]) -> None:
        used = len(self.passages)
        if self.rows is None or used + len(new) > len(self.rows):
            grown = np.empty((int(1.5 * (used + len(new))), new.shape[1]), np.float32)
            if self.rows is not None:
                grown[:used] = self.rows[:used]
            self.rows = grown
        self.rows[used : used + len(new)] = new


class Vectors:
    def __init__(self, store: Store, embedder: Embedder, *, reembed: bool) -> None:
        self.name = name_of(embedder)
        self._store = store
        self._embedder = embedder
        self._reembed = reembed
        self._claim: str | None = None  # what the store says of its embedder, once we know it to be ours
        self._matrices: dict[str, _Matrix] = {}
        self._lock = threading.Lock()
        try:
            identity = self._identify()
        except EmbedderError as error:
            _log.warning("%s; search uses words alone until it works", error)
        else:
            self._check(identity)

    def fill(
        self,
        scopes: Sequence[str],
        *,
        episode: int | None = None,
        limit: int | None = None,
        progress: Callable[[int], None] | None = None,
    ) -> None:
        """Embed passages that lack a vector. A failure is logged, and they are tried again next time."""
        after = done = 0
        try:
            while limit is None or done < limit:
                with self._store.read() as tx:
                    batch = tx.passages.without_vector(scopes, limit=_BATCH, after=after, episode=episode)
                    texts = [shorten(read_passage(tx, passage)[1], _EMBEDDED_CHARS) for passage in batch]
                if not batch:
                    return
                self._fill_batch(batch, texts)
                after, done = batch[-1].ref, done + len(batch)
                if progress:
                    progress(len(batch))
        except (EmbedderError, StoreError) as error:
            _log.warning("%s; some steps have no vector yet, and are found by their words", error)

    def nearest(self, scopes: Sequence[str], query: str, limit: int) -> list[tuple[int, float]]:
        """Passages by cosine. Some may since have been replaced or erased."""
        try:
            self.ensure_ours()
            [wanted] = self.embed([shorten(query, _EMBEDDED_CHARS)])
        except EmbedderError as error:
            _log.warning("%s; this search used words alone", error)
            return []
        found: list[tuple[int, float]] = []
        with self._lock:
            for scope in scopes:
                matrix = self._load(scope)
                if matrix.rows is not None:
                    scores = matrix.rows[: len(matrix.passages)] @ wanted
                    best = np.argpartition(-scores, min(limit, len(scores) - 1))[:limit]
                    found += ((matrix.passages[n], float(scores[n])) for n in best)
        return sorted(found, key=lambda pair: (-pair[1], -pair[0]))[:limit]

    def drop_caches(self) -> None:
        with self._lock:
            self._matrices.clear()

    def _fill_batch(self, batch: list[Passage], texts: list[str]) -> None:
        self.ensure_ours()
        with self._store.read() as tx:
            known = {text: tx.passages.vector_of_text(digest(text)) for text in texts}
        new = [text for text, vector in known.items() if vector is None]
        try:
            known |= {text: row.tobytes() for text, row in zip(new, self.embed(new), strict=True)}
        except EmbedderError:
            # One text that the embedder cannot take must not hold back the others for ever.
            self.embed([_PROBE])  # but an embedder that is down is not asked once for each
            known |= {text: self._embed_alone(text) for text in new}
        with self._store.write() as tx:
            self.require_claim(tx)
            for passage, text in zip(batch, texts, strict=True):
                if (vector := known[text]) is not None:
                    tx.passages.add_vector(passage.ref, digest(text), vector)

    def _embed_alone(self, text: str) -> bytes | None:
        try:
            return bytes(self.embed([text])[0].tobytes())
        except EmbedderError as error:
            _log.warning("%s; one step has no vector yet, and is found by its words", error)
            return None

    def embed(self, texts: list[str]) -> NDArray[np.float32]:
        if not texts:
            return np.empty((0, 0), np.float32)
        size = len(json.loads(self._claim).get("probe", ())) if self._claim else 0
        with blaming("the embedder"):
            return unit_rows("the embedder", self._embedder(texts), len(texts), size)

    def _identify(self) -> dict[str, object]:
        if isinstance(self._embedder, OnnxEmbedder):
            return {"name": self._embedder.name}
        return {"name": "a callable", "probe": self.embed([_PROBE])[0].tolist()}

    def _check(self, identity: dict[str, object]) -> None:
        with self._store.read() as tx:
            claim = tx.meta.get("embedder")
        if claim is None or not _is_same(json.loads(claim), identity):
            with self._store.write() as tx:
                claim = tx.meta.get("embedder")
                if claim is None or not _is_same(json.loads(claim), identity):
                    if claim is not None and not self._reembed and _binds(tx, json.loads(claim)):
                        raise EmbedderError(
                            f"{self._store.database.location} holds vectors from another embedder"
                            f" ({json.loads(claim)['name']}): use that one, or re-embed with"
                            " Config(reembed=True) or HARDWON_REEMBED=1"
                        )
                    claim = json.dumps(identity)
                    tx.passages.drop_vectors()
                    tx.graphs.drop_embeddings()
                    tx.meta.set("embedder", claim)
        self._claim = claim

    def ensure_ours(self) -> None:
        if self._claim is None:
            self._check(self._identify())
        with self._store.read() as tx:
            self.require_claim(tx)

    def require_claim(self, tx: Transaction) -> None:
        if tx.meta.get("embedder") != self._claim:
            raise EmbedderError("another process has re-embedded the store with a different embedder")

    def _load(self, scope: str) -> _Matrix:
        matrix = self._matrices.setdefault(scope, _Matrix())
        with self._store.read() as tx:
            while rows := tx.passages.vectors(scope, after=matrix.last, limit=10_000):
                data = np.frombuffer(b"".join(vector for _, _, vector in rows), _FLOAT)
                matrix.append(data.reshape(len(rows), -1))
                matrix.passages += (passage for _, passage, _ in rows)
                matrix.last = rows[-1][0]
        return matrix


@contextmanager
def blaming(encoder: str) -> Iterator[None]:
    try:
        yield
    except EmbedderError:
        raise
    except Exception as error:  # the user's code, which may raise anything
        raise EmbedderError(f"{encoder} failed: {type(error).__name__}: {redact(str(error))}") from error


def unit_rows(encoder: str, given: object, count: int, size: int = 0) -> NDArray[np.float32]:
    """What an encoder gave for `count` inputs, checked and scaled. A `size` of 0 admits any."""
    rows = np.asarray(given, _FLOAT)
    if rows.ndim != 2 or len(rows) != count or not rows.size or size not in (0, rows.shape[1]):
        raise EmbedderError(f"{encoder} gave an array of shape {rows.shape} for {count} inputs")
    if not np.isfinite(rows).all():
        raise EmbedderError(f"{encoder} gave a vector that is not finite")
    unit: NDArray[np.float32] = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)
    return unit


def _binds(tx: Transaction, stored: dict[str, object]) -> bool:
    """A model that never gave a vector, such as one with a misspelt name, does not hold the store."""
    return "probe" in stored or tx.passages.has_vectors() or tx.graphs.has_embeddings()


def _is_same(stored: dict[str, object], present: dict[str, object]) -> bool:
    if "probe" not in stored or "probe" not in present:
        return stored == present
    one, other = np.asarray(stored["probe"]), np.asarray(present["probe"])
    return one.shape == other.shape and float(np.linalg.norm(one - other)) < 0.05
