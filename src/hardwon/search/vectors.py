"""Vectors for passages. They are made off the write path, and a write never waits for or fails with them."""

from __future__ import annotations

import json
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from hardwon.errors import EmbedderError, StoreError
from hardwon.search.embedders import Embedder, OnnxEmbedder, name_of
from hardwon.search.passages import passage_text
from hardwon.store import Store, Transaction
from hardwon.store.database import AT_ONCE
from hardwon.store.passages import Passage
from hardwon.text.logs import Log
from hardwon.text.quoting import shorten
from hardwon.text.redact import redact
from hardwon.text.words import digest

_log = Log()
_FLOAT = np.dtype("<f4")
_BATCH, _BATCH_SECONDS = 32, 0.25  # a batch grows while the embedder is quicker than this
_EMBEDDED_CHARS = 2000
# A callable has no name to go by, and two models can give vectors of one size. What it makes of this tells.
_PROBE = "The deploy script failed with error 42, so we restored the quarterly backup."


class Vectors:
    def __init__(self, store: Store, embedder: Embedder, *, reembed: bool) -> None:
        self.name = name_of(embedder)
        self._store = store
        self._embedder = embedder
        self._reembed = reembed
        self._claim: str | None = None  # what the store says of its embedder, once we know it to be ours
        self._size = 0  # of a vector, if the claim tells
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
        left, size = limit or math.inf, _BATCH
        try:
            for scope in scopes:
                after = 0
                while left > 0:
                    with self._store.read() as tx:
                        batch = tx.passages.without_vector(scope, limit=size, after=after, episode=episode)
                    if not batch:
                        break
                    started = time.monotonic()
                    self._fill_batch(scope, batch)
                    after, left = batch[-1].ref, left - len(batch)
                    if progress:
                        progress(len(batch))
                    if len(batch) < size:
                        break
                    size = min(2 * size, AT_ONCE) if time.monotonic() < started + _BATCH_SECONDS else _BATCH
        except (EmbedderError, StoreError) as error:
            _log.warning("%s; some steps have no vector yet, and are found by their words", error)

    def of_query(self, query: str) -> bytes | None:
        try:
            if self._claim is None:
                self.ensure_ours()
            return self.embed([shorten(query, _EMBEDDED_CHARS)]).tobytes()
        except EmbedderError as error:
            _log.warning("%s; this search used words alone", error)
            return None

    def nearest(
        self, tx: Transaction, scopes: Sequence[str], query: bytes, limit: int
    ) -> list[tuple[int, float]]:
        """Passages by cosine."""
        try:
            self.require_claim(tx)
        except EmbedderError as error:
            _log.warning("%s; this search used words alone", error)
            return []
        return tx.passages.nearest(scopes, query, limit)

    def _fill_batch(self, scope: str, batch: list[Passage]) -> None:
        if self._claim is None:
            self.ensure_ours()
        texts = [shorten(passage_text(passage), _EMBEDDED_CHARS) for passage in batch]
        digests = [digest(text) for text in texts]
        with self._store.read() as tx:
            self.require_claim(tx)
            known: dict[str, bytes | None] = dict(tx.passages.known_vectors(digests))
        new = {name: text for name, text in zip(digests, texts, strict=True) if name not in known}
        try:
            known |= zip(new, map(bytes, self.embed([*new.values()])), strict=True)
        except EmbedderError:
            # One text that the embedder cannot take must not hold back the others for ever.
            self.embed([_PROBE])  # but an embedder that is down is not asked once for each
            known |= {name: self._embed_alone(text) for name, text in new.items()}
        made = {
            p.ref: (name, vector) for p, name in zip(batch, digests, strict=True) if (vector := known[name])
        }
        if not made:  # or each search would wait for the lock
            return
        with self._store.write([scope]) as tx:
            self.require_claim(tx)
            tx.passages.add_vectors(scope, made)

    def _embed_alone(self, text: str) -> bytes | None:
        try:
            return bytes(self.embed([text])[0].tobytes())
        except EmbedderError as error:
            _log.warning("%s; one step has no vector yet, and is found by its words", error)
            return None

    def embed(self, texts: list[str]) -> NDArray[np.float32]:
        if not texts:
            return np.empty((0, 0), np.float32)
        with blaming("the embedder"):
            return unit_rows("the embedder", self._embedder(texts), len(texts), self._size)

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
                    tx.passages.expect_vectors()
                    tx.passages.drop_vectors()
                    tx.derived.drop_embeddings()
                    tx.meta.set("embedder", claim)
        self._claim, self._size = claim, len(json.loads(claim).get("probe", ()))

    def ensure_ours(self) -> None:
        if self._claim is None:
            self._check(self._identify())
        with self._store.read() as tx:
            self.require_claim(tx)

    def require_claim(self, tx: Transaction) -> None:
        if tx.meta.check("embedder") != self._claim:
            raise EmbedderError("another process has re-embedded the store with a different embedder")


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
    lengths = np.sqrt(np.vecdot(rows, rows))[:, None]
    if not math.isfinite(lengths.sum()):
        raise EmbedderError(f"{encoder} gave a vector that is not finite")
    unit: NDArray[np.float32] = rows / np.maximum(lengths, 1e-12)
    return unit


def _binds(tx: Transaction, stored: dict[str, object]) -> bool:
    """A model that never gave a vector, such as one with a misspelt name, does not hold the store."""
    return "probe" in stored or tx.passages.has_vectors() or tx.derived.has_embeddings()


def _is_same(stored: dict[str, object], present: dict[str, object]) -> bool:
    if "probe" not in stored or "probe" not in present:
        return stored == present
    one, other = np.asarray(stored["probe"]), np.asarray(present["probe"])
    return one.shape == other.shape and float(np.linalg.norm(one - other)) < 0.05
