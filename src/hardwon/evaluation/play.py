"""Let an actor loose in one world, with memory beside it."""

from __future__ import annotations

from hardwon import Memory
from hardwon.evaluation.suite import Moment, Outcome
from hardwon.evaluation.world import Player, World
from hardwon.text.words import count_tokens


def play(world: World, memory: Memory, arm: str, actor: Player, max_steps: int) -> Outcome:
    """One episode of `memory`, which the caller has set up as `ARMS[arm]` says, or as it sees fit."""
    opening = world.observation
    episode = memory.episode(world.task, observation=opening)
    transcript: list[Moment] = []
    tokens = 0
    while not world.done and len(transcript) < max_steps:
        guidance = episode.advise(choices=world.choices)
        if guidance.status == "failed":  # silence that is really a fault would pass for a result
            return Outcome(score=0.0, steps=len(transcript), error=guidance.reason)
        action = actor.act(world.observation, world.choices, guidance)
        world.act(action)
        episode.record(action, world.observation, ok=world.ok)
        hints = tuple(hint.text for hint in guidance.hints)
        transcript.append(Moment(hints, action, world.observation, world.ok))
        tokens += count_tokens(guidance.text)
    episode.finish(success=world.score == 1, score=world.score)
    return Outcome(
        score=world.score,
        steps=len(transcript),
        spoke=sum(bool(moment.hints) for moment in transcript),
        tokens=tokens,
        parts=world.parts(),
        goal=world.task,
        opening=opening,
        transcript=tuple(transcript),
    )
