"""SQLite's side of the word index."""

from __future__ import annotations

import json
from collections.abc import Sequence

from hardwon.store.database import Connection, Row
from hardwon.store.words import Known, Words, in_all

SEGMENT = 4096  # passages


class SQLiteWords(Words):
    def __init__(self, db: Connection, scope: str, known: Known | None = None) -> None:
        super().__init__(db, scope, SEGMENT, known)

    def _fresh_holding(self, terms: Sequence[str], below: int) -> list[int]:
        if self.known.searched:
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
