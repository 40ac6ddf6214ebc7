"""A model-free actor. It sees the task, the allowed actions and the guidance, and is the same in every arm."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Sequence

from hardwon import Guidance
from hardwon.text.words import words

DESCRIPTION = "a model-free actor that follows hints, and otherwise tries what shares words with the task"


class Actor:
    def __init__(self, task: str, seed: int) -> None:
        self._wanted = {word for word in words(task) if len(word) > 2}
        self._random = random.Random(seed)
        self._tries: Counter[str] = Counter()
        self._advice: list[str] = []
        self._offered: set[str] = set()

    def act(self, choices: Sequence[str], guidance: Guidance) -> str:
        if advice := [str(action) for hint in guidance.hints for action in hint.actions]:
            self._advice = advice
        action = self._follow(choices, fresh=bool(advice)) or self._explore(choices)
        self._tries[action] += 1
        self._offered = set(choices)
        return action

    def _follow(self, choices: Sequence[str], *, fresh: bool) -> str | None:
        """Work down the latest advice. Advice that has aged is a plan, and is read less literally."""
        if not fresh:
            # When a later step of the plan has just become possible, the steps before it have served.
            opened = [choice for choice in choices if choice not in self._offered and not self._tries[choice]]
            for n, advised in enumerate(self._advice):
                if self._concerns(advised) and (action := self._closest(advised, opened)):
                    del self._advice[: n + 1]
                    return action
        for n, advised in enumerate(self._advice):
            if action := advised if advised in choices else None if fresh else self._closest(advised, choices):
                del self._advice[: n + 1]
                return action
            if not fresh and self._concerns(advised):
                break  # the rest of the plan depends on this step
        return None

    def _concerns(self, action: str) -> bool:
        """Whether the object of the action is a thing that the task names."""
        named = _content(action)[1:]
        return bool(named) and named[0] in self._wanted

    def _closest(self, advised: str, choices: Sequence[str]) -> str | None:
        if advised in choices:
            return advised
        said = _content(advised)
        alike = [
            choice
            for choice in choices
            if (named := _content(choice))[:2] == said[:2] and (self._concerns(advised) or named == said)
        ]
        return min(alike, key=lambda choice: (_content(choice) != said, self._tries[choice]), default=None)

    def _explore(self, choices: Sequence[str]) -> str:
        def appeal(choice: str) -> tuple[int, int, float]:
            return -self._tries[choice], len(self._wanted.intersection(words(choice))), self._random.random()

        return max(choices, key=appeal)


def _content(action: str) -> list[str]:
    return [word for word in words(action) if not word.isdigit()]
