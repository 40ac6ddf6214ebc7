"""What a scope holds, and how its memory has been doing."""

from __future__ import annotations

import json
from dataclasses import dataclass
from datetime import UTC, datetime

from hardwon.memory import Memory


@dataclass(frozen=True, slots=True, kw_only=True)
class Stats:
    store: str
    scope: str
    episodes: int
    successes: int
    failures: int
    steps: int
    facts: int  # the active ones
    lessons: dict[str, int]  # the active ones by kind, and the revoked
    ledger: dict[str, int]  # decisions by status, and the tokens of guidance
    last_failure: str | None
    embedder: str | None  # the one whose vectors the store holds
    missing_vectors: int


def collect(memory: Memory) -> Stats:
    store, scope = memory._engine.store, memory.scope
    with store.read() as tx:
        embedder = tx.meta.get("embedder")
        return Stats(
            store=store.database.location,
            scope=scope,
            **tx.episodes.counts(scope),
            facts=tx.facts.count(scope, datetime.now(UTC)),
            lessons=tx.lessons.counts(scope),
            ledger=tx.ledger.counts(scope),
            last_failure=tx.ledger.last_failure(scope),
            embedder=json.loads(embedder)["name"] if embedder else None,
            missing_vectors=tx.passages.count_without_vector([scope]) if embedder else 0,
        )
