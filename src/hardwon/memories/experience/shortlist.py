"""Rank lessons that are too many to score each, at a cost that follows the cue and not their number."""

from __future__ import annotations

import math
from collections.abc import Sequence

from hardwon.records import LessonKind, LessonState
from hardwon.store.database import K1, B, Connection, Row, lesson_is, marks

_AT_ONCE = 64  # lessons that one look-up brings
_REACH, _ALL = 500, 2**31 - 1  # lessons of any kind that it reads for them
_ENOUGH = 256  # lessons to choose from
_MOST_LOOKS = 32

Cues = dict[int, set[str]]  # by lesson


class Shortlist:
    def __init__(self, db: Connection, scopes: Sequence[str], kind: LessonKind, state: LessonState) -> None:
        self._db, self._scopes, self._kind, self._state = db, scopes, kind, state

    def ranked(self, terms: Sequence[str]) -> list[int]:
        """By BM25 over distinct terms. Of equals, the newest is first."""
        weights = {term: -math.log(share) for term, share in self._db.cue_shares(terms).items()}
        cues = self._gather(sorted(weights, key=lambda term: -weights[term]), weights.keys() == set(terms))
        mean = sum(map(len, cues.values())) / max(1, len(cues))

        def score(cue: set[str]) -> float:
            shared = math.fsum(weights[term] for term in cue.intersection(weights))
            return shared / (1 + K1 * (1 - B + B * len(cue) / mean))

        return sorted(cues, key=lambda ref: (score(cues[ref]), ref), reverse=True)

    def _gather(self, rarest_first: Sequence[str], whole: bool) -> Cues:
        """Require one term more until their holders fit in a look-up, then begin again with the next term.

        While an unseen lesson may have the `whole` cue, the look-ups reach back to any age.
        """
        cues: Cues = {}
        required: list[str] = []
        newest: Cues = {}  # of those that have the required terms
        looks = 0
        for term in rarest_first:
            if newest and all(term in cue for cue in newest.values()):
                required += [term] * whole
                continue
            rows = self._holding([*required, term], _ALL if whole else _REACH)
            found = {ref: cues.get(ref) or set(filed.split()) for ref, filed in rows}
            full = len(found) == _AT_ONCE
            cues, looks, whole = cues | found, looks + 1, whole and full
            if found:
                required, newest = ([*required, term], found) if full else ([], {})
            if looks == _MOST_LOOKS or (len(cues) >= _ENOUGH and not required):
                break
        return cues

    def _holding(self, terms: Sequence[str], reach: int) -> list[Row]:
        """The newest lessons with all of the terms. To sort them again would read the whole `reach`."""
        holding, query = self._db.cues_holding(terms)
        within = lesson_is(f"scope IN {marks(self._scopes)} AND state = ?")
        return self._db.execute(
            f"SELECT ref, terms FROM (SELECT * FROM {holding} m WHERE {within} ORDER BY ref DESC LIMIT ?) m"
            f" WHERE {lesson_is('kind = ?')} LIMIT ?",
            *(query, *self._scopes, self._state, reach, self._kind, _AT_ONCE),
        )
