"""Rank lessons that are too many to score each, at a cost that follows the cue and not their number."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from hardwon.store.database import K1, B, Connection, lesson_is

_AT_ONCE = 64  # lessons that one look-up brings
_ENOUGH = 256  # lessons to choose from
_MOST_LOOKS = 32

Cues = dict[int, set[str]]  # by lesson


def best(db: Connection, terms: Sequence[str], where: str, *parameters: object) -> list[int]:
    """Lessons that meet the condition, by BM25 over distinct terms. Of equals, the newest is first."""
    weights = {term: -math.log(share) for term, share in db.cue_shares(terms).items()}
    cues = _gather(db, sorted(weights, key=lambda term: -weights[term]), where, parameters)
    mean = sum(map(len, cues.values())) / max(1, len(cues))

    def score(cue: set[str]) -> float:
        shared = math.fsum(weights[term] for term in cue.intersection(weights))
        return shared / (1 + K1 * (1 - B + B * len(cue) / mean))

    return sorted(cues, key=lambda ref: (score(cues[ref]), ref), reverse=True)


def _gather(db: Connection, rarest_first: Iterable[str], where: str, parameters: Sequence[object]) -> Cues:
    """Require one term more until all who have them fit in a look-up, then begin again with the next term.

    So a lesson that has every term is found at any age, unless a look-up's worth of newer ones do too.
    """
    cues: Cues = {}
    required: list[str] = []
    newest: Cues = {}  # of those that have the required terms
    looks = 0
    for term in rarest_first:
        if newest and all(term in cue for cue in newest.values()):
            required.append(term)
            continue
        holding, query = db.cues_holding([*required, term])
        rows = db.execute(
            f"SELECT ref, terms FROM {holding} m WHERE {lesson_is(where)} ORDER BY ref DESC LIMIT ?",
            *(query, *parameters, _AT_ONCE),
        )
        found = {ref: cues.get(ref) or set(filed.split()) for ref, filed in rows}
        cues, looks = cues | found, looks + 1
        if found:
            required, newest = ([*required, term], found) if len(found) == _AT_ONCE else ([], {})
        if looks == _MOST_LOOKS or (len(cues) >= _ENOUGH and not required):
            break
    return cues
