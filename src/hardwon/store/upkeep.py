"""What looking after a store needs from its database, beyond SQL."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, Protocol, TypeAlias

from hardwon.store.database import Connection

Filing: TypeAlias = Literal["passage_words", "lesson_words"]


class Upkeep(Protocol):
    """Get one from `Database.upkeep`. Other processes may write during any of these."""

    def size(self) -> int:
        """In bytes, with the space that `compact` would give back."""

    def compact(self) -> None:
        """Give the space of what was deleted back to the file system."""

    def damage(self) -> list[str]:
        """What the database's own check of its pages, indexes and references finds, a line for each."""

    def reindex(self) -> None:
        """Make the database's own indexes again from the rows, unless it can tell that they are sound."""

    def filed(self, db: Connection, index: Filing) -> Iterator[tuple[int, set[str]]]:
        """Each ref in a word index, with the terms by which a search would find it."""

    def unreachable(self, db: Connection) -> int:
        """How many rows of `vectors` no search could find."""

    def reset(self, index: Filing) -> None:
        """Put an empty word index in the place of one that may be too damaged to read."""
