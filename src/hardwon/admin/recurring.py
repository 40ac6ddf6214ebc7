"""What keeps coming back in a project's sessions."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import count, takewhile

from hardwon.admin.review import open_review
from hardwon.core.memory import Memory
from hardwon.memories.rules.review.repeats import may_last
from hardwon.text.shell import CHANGE_OF_FOLDER


@dataclass(frozen=True, slots=True)
class Recurring:
    text: str
    sessions: int


def repeated_statements(memory: Memory) -> list[Recurring]:
    """What the local person has told agents in several sessions, most often first. No model judges it."""
    repeats = [] if memory.local_user is None else open_review(memory).repeats()
    return _ranked([Recurring(each.text, each.sessions) for each in repeats if may_last(each)])


def repeated_errors(memory: Memory) -> list[Recurring]:
    """The fixes that several sessions had to find, most often first."""
    pages = takewhile(bool, (memory.lessons.list(kind="fix", offset=n) for n in count(0, 100)))
    fixes = (each for page in pages for each in page if each.support > 1)
    return _ranked(
        [Recurring(re.sub(f"`{CHANGE_OF_FOLDER.pattern}", "`", each.text), each.support) for each in fixes]
    )


def _ranked(found: list[Recurring]) -> list[Recurring]:
    return sorted(found, key=lambda each: -each.sessions)
