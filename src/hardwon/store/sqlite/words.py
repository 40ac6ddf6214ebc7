"""SQLite's side of the word index. A process keeps what it has read of it, in `Known`."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

from hardwon.store.database import Connection, Row
from hardwon.store.words import Segment, Words, in_all

if TYPE_CHECKING:
    from hardwon.store.ranking import Sealed

SEGMENT = 4096  # passages


class Known(Segment):
    searched = False
    sealed: Sealed | None = None


class SQLiteWords(Words):
    def __init__(self, db: Connection, scope: str, known: Known | None = None) -> None:
        super().__init__(db, scope, SEGMENT)
        self._known = known or Known()

    def fresh(self, terms: Sequence[str]) -> Segment:
        """Many a process searches only once, so the first time only its own terms are filed."""
        known = self._known
        if not known.searched:
            known.searched = True
            return Segment().extend(self._rows(0), set(terms))
        return known.extend(self._rows(known.passages[-1] if known.passages else 0))

    def _fresh_holding(self, terms: Sequence[str], below: int) -> list[int]:
        if self._known.searched:
            fresh = self.fresh(terms)
            return in_all(fresh.passages, [fresh.postings.get(term, ()) for term in terms], below)
        found = self._db.execute(  # a scan is quicker than filing them for one question
            "SELECT passage FROM fresh_words WHERE scope = ? AND passage < ? AND instr(terms, ?)"
            " AND NOT EXISTS (SELECT 1 FROM json_each(?)"
            " WHERE NOT instr(' ' || terms || ' ', ' ' || value || ' ')) ORDER BY passage DESC",
            *(self._scope, below, max(terms, key=len), json.dumps(terms)),
        )
        return [passage for (passage,) in found]

    def postings(self, segments: list[int], terms: Sequence[str]) -> list[Row]:
        return self._db.execute(
            "SELECT segment, t.key, places FROM json_each(?) s CROSS JOIN json_each(?) t CROSS JOIN postings"
            " WHERE segment = s.value AND term = t.value",
            *(str(segments), json.dumps(terms)),
        )
