"""The reminders advisor: what this run has learned and is losing sight of."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from hardwon.config import Config
from hardwon.records import Hint, Situation
from hardwon.store import Store

if TYPE_CHECKING:
    from hardwon.advisors.reminders.bank.keeper import Keeper
    from hardwon.models.meter import Meter


class RemindersAdvisor:
    name = "reminders"

    def __init__(self, store: Store, config: Config, model: Meter | None) -> None:
        self._keeper: Keeper | None = None
        if model is not None:
            from hardwon.advisors.reminders.bank import keeper  # of no use without a model

            self._keeper = keeper.Keeper(store, config, model)

    def propose(self, situation: Situation) -> Iterator[Hint]:
        signals: list[Hint] = []
        yield from signals
        if self._keeper is not None:
            yield from self._keeper.propose(situation, signals)

    def close(self) -> None:
        if self._keeper is not None:
            self._keeper.close()
