"""A model that keeps failing gets a rest, twice as long each time. The store holds it for every process."""

from __future__ import annotations

import json
from datetime import UTC, datetime, timedelta

from hardwon.store import Transaction

_PATIENCE = 3  # failed questions in a row, each after its retries
_FIRST_REST, _LONGEST_REST = 30.0, 900.0
_LONGEST_ASKED = 86_400.0


class Breaker:
    def __init__(self, tx: Transaction, model: str, now: datetime) -> None:
        self._meta, self._model, self._now = tx.meta, model, now
        self._failures, until = json.loads(self._meta.get(f"rest:{model}") or "[0, 0]")
        self._until = datetime.fromtimestamp(until, UTC)

    def refusal(self) -> str | None:
        if self._now >= self._until:
            return None
        why = f"{self._failures} failures in a row" if self._failures >= _PATIENCE else "a Retry-After"
        return f"{self._model} is resting until {self._until:%Y-%m-%d %H:%M:%S} UTC, after {why}"

    def admit(self, timeout: float) -> None:
        """After a rest, one caller tries the model while the others stay away."""
        if self._failures >= _PATIENCE:
            self._save(self._failures, timeout)

    def answered(self) -> None:
        if self._failures:
            self._save(0, 0.0)

    def failed(self, retry_after: float) -> None:
        failures, rest = self._failures + 1, min(retry_after, _LONGEST_ASKED)
        if failures >= _PATIENCE:
            rest = max(rest, min(_FIRST_REST * 2 ** min(failures - _PATIENCE, 10), _LONGEST_REST))
        # A call that was already on its way does not shorten the rest that another was asked for.
        self._save(failures, max(rest, (self._until - self._now).total_seconds()))

    def _save(self, failures: int, rest: float) -> None:
        until = (self._now + timedelta(seconds=rest)).timestamp() if rest else 0
        self._meta.set(f"rest:{self._model}", json.dumps([failures, until]))
