"""How much each lesson and fact is used, and what the hold-out has measured of it."""

from __future__ import annotations

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, Literal, TypeAlias, TypeVar

from hardwon.retiring import evidence_of, weigh
from hardwon.sequential import Effect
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
_KEPT = 64
_ALWAYS = datetime.min.replace(tzinfo=UTC)

_Result = TypeVar("_Result")


class Trials:
    """An interval needs every trial, so each result is kept until there is another trial or outcome."""

    def __init__(self) -> None:
        self._kept: dict[tuple[str, str], tuple[object, Any]] = {}

    def of_memory(self, tx: Transaction, scope: str) -> Effect | None:
        def measure() -> Effect | None:
            evidence = weigh(tx.lots.trials_of(scope, Subject("episode"), _ALWAYS))
            return evidence.effect() if evidence else None

        return self._keeping(tx, scope, "episode", measure)

    def ranked(self, tx: Transaction, scope: str, unit: str, order: Order) -> list[Subject]:
        """The most tried, by how surely they help or, for "harm", how surely they harm."""
        subjects = tx.browsing.most_tried(scope, unit, _TRIED)

        def measure() -> list[Effect | None]:
            return [credit(tx, scope, subject) for subject in subjects]

        effects = zip(subjects, self._keeping(tx, scope, unit, measure), strict=True)
        places = {s: (e.high, e.mean) if order == "harm" else (-e.low, -e.mean) for s, e in effects if e}
        return sorted(places, key=places.__getitem__)

    def _keeping(self, tx: Transaction, scope: str, unit: str, measure: Callable[[], _Result]) -> _Result:
        stamp = tx.meta.revision(), tx.browsing.trials_stamp(scope)
        kept = self._kept.get((scope, unit))
        if kept is None or kept[0] != stamp:
            if len(self._kept) >= _KEPT:
                self._kept = {}
            kept = self._kept[scope, unit] = stamp, measure()
        result: _Result = kept[1]
        return result


def credit(tx: Transaction, scope: str, subject: Subject) -> Effect | None:
    evidence = evidence_of(tx, scope, subject)
    return evidence.effect() if evidence else None
