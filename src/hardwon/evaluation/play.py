"""Let the actor loose in a world, with memory beside it or without."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from hardwon import Config, Memory
from hardwon.evaluation.actor import Actor
from hardwon.evaluation.suite import Moment, Outcome
from hardwon.text.words import count_tokens

# The user's own settings never reach an arm.
ARMS = {
    "off": Config(),
    "on": Config(),
    "static": Config(retrieval="static", token_budget=2000),  # one plan stands in for every later hint
    "adaptive": Config(cooldown=0),
}


class World(Protocol):
    task: str
    observation: str
    choices: Sequence[str]
    ok: bool | None  # of the last action, where the world tells
    won: bool

    def act(self, action: str) -> None: ...


def play(world: World, arm: str, store: Path, seed: int, max_steps: int) -> Outcome:
    actor = Actor(world.task, seed)
    transcript: list[Moment] = []
    tokens = 0
    with Memory(store, advisors=() if arm == "off" else None, config=ARMS[arm]) as memory:
        episode = memory.episode(world.task, observation=world.observation)
        while not world.won and world.choices and len(transcript) < max_steps:
            guidance = episode.advise(choices=world.choices)
            if guidance.status == "failed":  # silence that is really a fault would pass for a result
                return Outcome(score=0.0, steps=len(transcript), error=guidance.reason)
            action = actor.act(world.observation, world.choices, guidance)
            world.act(action)
            episode.record(action, world.observation, ok=world.ok)
            transcript.append(Moment(tuple(hint.text for hint in guidance.hints), action, world.observation))
            tokens += count_tokens(guidance.text)
        episode.finish(success=world.won)
    return Outcome(
        score=float(world.won),
        steps=len(transcript),
        spoke=sum(bool(moment.hints) for moment in transcript),
        tokens=tokens,
        transcript=tuple(transcript),
    )
