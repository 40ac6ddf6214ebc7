"""Any `Worlds` as a suite, with every arm."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hardwon import Memory
from hardwon.evaluation.arms import ARMS
from hardwon.evaluation.play import play
from hardwon.evaluation.suite import Outcome
from hardwon.evaluation.world import Worlds


@dataclass(frozen=True, slots=True)
class Interactive:
    worlds: Worlds
    arms = tuple(ARMS)

    @property
    def name(self) -> str:
        return self.worlds.name

    @property
    def actor(self) -> str:
        return self.worlds.actor

    def tasks(self) -> Sequence[str]:
        return self.worlds.tasks()

    def play(self, task: str, arm: str, store: Path, seed: int) -> Outcome:
        world = self.worlds.world(task)
        with Memory(store, advisors=ARMS[arm].advisors, config=ARMS[arm].config) as memory:
            return play(world, memory, arm, self.worlds.player(world.task, seed), self.worlds.max_steps)
