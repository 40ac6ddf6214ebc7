"""Word indexes: a GIN index finds the rows, and they are ranked by BM25 as SQLite's FTS5 computes it.

A row holds its terms as the keys of a JSON object, each with its count. A tsvector is limited to a megabyte,
and `ts_rank` takes no account of how rare a term is.
"""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Iterable, Sequence

from hardwon.store.database import Connection, WordIndex

_K1, _B = 1.2, 0.75
# Rarity is judged among this many of the newest rows. Exact counts would be rows that all writers wait for.
_SAMPLE = 10_000


def file(db: Connection, index: WordIndex, rows: Iterable[tuple[int, Sequence[str]]]) -> None:
    db.execute_many(
        f"INSERT INTO {index} (ref, length, terms) VALUES (?, ?, ?::jsonb)",
        ((ref, len(terms), json.dumps(Counter(terms), ensure_ascii=False)) for ref, terms in rows),
    )


def holding(index: WordIndex, terms: Sequence[str]) -> tuple[str, object]:
    return f"(SELECT ref FROM {index} WHERE terms ??& ?::text[]{'' if terms else ' AND false'})", list(terms)


def matching(db: Connection, index: WordIndex, terms: Sequence[str]) -> tuple[str, object]:
    weights, mean_length = _weights(db, index, terms)
    score = (
        f"SELECT sum(weight * n * {_K1 + 1} / (n + {_K1} * ({1 - _B} + {_B} * length / ?::float8)))"
        " FROM (SELECT weight, (terms -> term)::float8 AS n FROM unnest(?::text[], ?::float8[]) q (term, weight)"
        " WHERE terms ?? term) found"
    )
    return (
        f"(SELECT ref, ({score}) AS score FROM {index} WHERE terms ??| ?::text[])",
        (mean_length, list(weights), list(weights.values()), list(weights)),
    )


def _weights(db: Connection, index: WordIndex, terms: Sequence[str]) -> tuple[dict[str, float], float]:
    """Of each term, with the mean length of a row. A term that is asked for twice counts twice."""
    asked = Counter(terms)
    [(rows, first, length)] = db.execute(
        "SELECT count(*), min(ref), sum(length)"
        f" FROM (SELECT ref, length FROM {index} ORDER BY ref DESC LIMIT {_SAMPLE}) newest"
    )
    having = dict(
        db.execute(
            f"SELECT term, count(*) FROM {index}, LATERAL (SELECT term FROM unnest(?::text[]) term"
            " WHERE terms ?? term OFFSET 0) found WHERE ref >= ? AND terms ??| ?::text[] GROUP BY term",
            *(list(asked), first, list(asked)),
        )
    )

    def rarity(n: int) -> float:
        return max(math.log((max(rows - n, 0) + 0.5) / (n + 0.5)), 1e-6)

    weights = {term: times * rarity(having.get(term, 0)) for term, times in asked.items()}
    return weights, length / rows if length else 1.0
