"""How much each lesson and fact is used, and what the hold-out has measured of it."""

from __future__ import annotations

import heapq
import threading
from collections import defaultdict
from typing import Literal, TypeAlias

from hardwon.retiring import evidence_of
from hardwon.sequential import Effect, Evidence
from hardwon.store import Transaction
from hardwon.store.lots import Subject

Order: TypeAlias = Literal["use", "help", "harm", "newest"]

ORDERS: dict[Order, str] = {
    "use": "Most used",
    "help": "Most helpful",
    "harm": "Most harmful",
    "newest": "Newest",
}
SPOKEN = 1000  # use is counted over so many of the latest times that memory spoke
_TRIED = 100
_SCOPES = 64


class Credit:
    """The evidence of one scope. An interval needs every trial, so they are read once and then added to."""

    def __init__(self, scope: str) -> None:
        self._scope = scope
        self._lock = threading.Lock()
        self._mark: tuple[int, int] | None = None
        self._checksum: object = None
        self._evidence: dict[Subject, Evidence] = defaultdict(Evidence)
        self._effects: dict[Subject, Effect] = {}
        self._restored: set[tuple[str, str]] = set()

    def catch_up(self, tx: Transaction) -> None:
        with self._lock:
            known, self._mark = self._mark, None  # so that a fault below leads to a fresh start
            if known is None or tx.lots.checksum(self._scope, known) != self._checksum:
                known, self._evidence, self._effects = None, defaultdict(Evidence), {}
            if (mark := tx.lots.mark(self._scope)) != known:
                for subject, chance, withheld, outcome, _ in tx.lots.trials_after(self._scope, known):
                    if outcome is not None:
                        self._evidence[subject].add(chance, withheld, outcome)
                        self._effects.pop(subject, None)
                self._checksum = tx.lots.checksum(self._scope, mark)
            self._mark, self._restored = mark, tx.browsing.restored()

    def of(self, tx: Transaction, subject: Subject) -> Effect | None:
        with self._lock:
            if subject not in self._evidence:
                return None
            if (subject.scope, subject.name) in self._restored:  # its earlier trials no longer count
                evidence = evidence_of(tx, self._scope, subject)
                return evidence.effect() if evidence else None
            if subject not in self._effects:
                self._effects[subject] = self._evidence[subject].effect()
            return self._effects[subject]

    def ranked(self, tx: Transaction, unit: str, order: Order) -> list[Subject]:
        """The most tried, by how surely they help or, for "harm", how surely they harm."""
        with self._lock:
            trials = {subject: len(each) for subject, each in self._evidence.items() if subject.unit == unit}
        effects = (
            (subject, self.of(tx, subject)) for subject in heapq.nlargest(_TRIED, trials, trials.__getitem__)
        )
        places = {s: (e.high, e.mean) if order == "harm" else (-e.low, -e.mean) for s, e in effects if e}
        return sorted(places, key=places.__getitem__)


class Trials:
    """The credit of the scopes that were lately looked at."""

    def __init__(self) -> None:
        self._kept: dict[str, Credit] = {}

    def credit(self, tx: Transaction, scope: str) -> Credit:
        if len(self._kept) > _SCOPES:
            self._kept = {}
        credit = self._kept.setdefault(scope, Credit(scope))
        credit.catch_up(tx)
        return credit
