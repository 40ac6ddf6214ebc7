"""The memories. They do not import one another, and they do not decide what is said."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from hardwon.memories.protocol import Advisor, Context, Lifecycle
from hardwon.records import RULE

if TYPE_CHECKING:
    from datetime import datetime

    from hardwon.records import Hint, Situation, Source
    from hardwon.store import Transaction

__all__ = ["MEMORIES", "Advisor", "allowed", "kinds", "made", "owner", "standing", "stands"]

MEMORIES = {
    "rules": "hardwon.memories.rules.lifecycle:RulesMemory",
    "experience": "hardwon.memories.experience.lifecycle:Experience",
    "reminders": "hardwon.memories.reminders.lifecycle:Reminders",
    "facts": "hardwon.memories.facts.lifecycle:FactsMemory",
    "history": "hardwon.memories.history.lifecycle:HistoryMemory",
}


def kinds() -> list[type[Lifecycle]]:
    return [_load(path) for path in MEMORIES.values()]


def made(context: Context) -> dict[str, Lifecycle]:
    return {kind.name: kind(context) for kind in kinds()}


def owner(memory: str | None) -> type[Lifecycle]:
    """The memory of this name. What belongs to none, such as a bare step, gets the defaults."""
    return _load(MEMORIES[memory]) if memory in MEMORIES else Lifecycle


def stands(tx: Transaction, sources: Sequence[Source], scopes: Sequence[str]) -> bool:
    """Whether all the sources are still as they were cited."""
    return standing(tx, sources, scopes).keys() == set(sources)


def standing(
    tx: Transaction, sources: Sequence[Source], scopes: Sequence[str]
) -> dict[Source, datetime | None]:
    """Those that are still as they were cited, each with when it was stated if its memory knows."""
    found: dict[Source, datetime | None] = {}
    for name in dict.fromkeys(source.memory for source in sources):
        found |= owner(name).standing(tx, [each for each in sources if each.memory == name], scopes)
    return found


def allowed(tx: Transaction, hints: Sequence[Hint], situation: Situation) -> list[Hint]:
    """Without those that go against the user's wishes."""
    others = [hint for hint in hints if not hint.kind.startswith(RULE)]
    barred = [hint for kind in kinds() if others for hint in kind.forbids(tx, others, situation)]
    return [hint for hint in hints if hint not in barred]


@cache
def _load(path: str) -> type[Lifecycle]:
    module, name = path.split(":")
    kind: type[Lifecycle] = getattr(import_module(module), name)
    return kind
