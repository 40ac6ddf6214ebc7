"""The arms of an interactive suite: how the memory is set in each."""

from __future__ import annotations

from dataclasses import dataclass, field

from hardwon import Config


@dataclass(frozen=True, slots=True)
class Arm:
    config: Config = field(default_factory=Config)  # the user's own settings never reach an arm
    advisors: tuple[str, ...] | None = None  # None: all the built-in ones


ARMS = {
    "off": Arm(advisors=()),
    "on": Arm(),
    "static": Arm(Config(retrieval="static", token_budget=2000)),  # one plan stands in for every later hint
    "adaptive": Arm(Config(cooldown=0)),
}
