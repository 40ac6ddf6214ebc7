"""Search the active facts of some scopes."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from hardwon.records import Hit
from hardwon.search import sentences
from hardwon.store import Transaction
from hardwon.store.facts import FactTable
from hardwon.store.stored_fact import StoredFact


@dataclass(frozen=True, slots=True)
class FactIndex:
    """The facts that some scopes see at one moment, as `sentences` asks for them."""

    table: FactTable
    scopes: Sequence[str]
    at: datetime

    def counts(self, terms: Collection[str]) -> dict[str, int]:
        return self.table.term_counts(self.scopes, terms, sentences.COUNT_CAP)

    def having(self, terms: Sequence[str], limit: int) -> list[StoredFact]:
        return self.table.having(self.scopes, terms, self.at, limit)

    def size(self) -> int:
        return self.table.newest()


def search_facts(tx: Transaction, scopes: Sequence[str], query: str, k: int) -> list[Hit]:
    now = datetime.now(UTC)
    return [
        Hit(
            id=fact.id,
            text=fact.text,
            kind="fact",
            score=score,
            scope=fact.scope,
            key=fact.key,
            chain=tuple(tx.facts.show(scopes, link, now) for link in chain),
        )
        for fact, score, chain in sentences.search(query, FactIndex(tx.facts, scopes, now), k)
    ]
