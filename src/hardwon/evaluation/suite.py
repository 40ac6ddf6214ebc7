"""What the runner needs from a suite."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from hardwon.evaluation.usage import Usage


@dataclass(frozen=True, slots=True)
class Moment:
    """One step of a run, with the hints that came before it."""

    hints: tuple[str, ...]
    action: str
    observation: str
    ok: bool | None
    spent: int  # model tokens, from the start of the run


@dataclass(frozen=True, slots=True, kw_only=True)
class Outcome:
    score: float
    steps: int = 0
    spoke: int = 0
    tokens: int = 0  # of guidance
    syntheses: int = 0  # strategies that were written
    usage: Usage = field(default_factory=Usage)
    parts: dict[str, float] = field(default_factory=dict)  # scores for parts of the task, by name
    goal: str = ""  # the task, as the actor read it
    opening: str = ""  # what it saw before its first step
    transcript: tuple[Moment, ...] = ()
    error: str | None = None


class Suite(Protocol):
    """It is sent to worker processes, so it must be picklable."""

    @property
    def name(self) -> str: ...

    @property
    def actor(self) -> str:
        """What acts, in words, to stand beside every figure."""

    @property
    def arms(self) -> Sequence[str]: ...

    def tasks(self) -> Sequence[str]:
        """The ids of its tasks, in a stable order."""

    def play(self, task: str, arm: str, store: Path, seed: int, previous: Outcome | None = None) -> Outcome:
        """Run one task in one arm. The store is this run's own copy, and `previous` is the last arm's run."""
