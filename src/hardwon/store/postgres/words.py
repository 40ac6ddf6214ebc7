"""Word indexes: a GIN index finds the rows, and they are ranked by BM25 with SQLite's constants.

A row holds its terms as the keys of a JSON object, each with its count. A tsvector is limited to a megabyte,
and `ts_rank` takes no account of how rare a term is.
"""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from hardwon.store.database import Connection, WordIndex

_K1, _B = 1.2, 0.75
# Rarity is judged among this many of the newest rows. Exact counts would be rows that all writers wait for.
SAMPLE = 5000
_GLANCE = 500
# The terms of a query that a row has. `#>` unpacks a large row once, and not once for each term.
_FOUND = "(SELECT w.terms #> '{{}}' AS own OFFSET 0) o, unnest({}) q ({}) WHERE own ?? term"


class Sample(NamedTuple):
    rows: int
    first: int  # the oldest ref
    length: int  # of all the rows
    having: Counter[str]  # how many rows have each term


def sample(db: Connection, table: str, where: str, given: Sequence[object], terms: Sequence[str]) -> Sample:
    newest = f"SELECT * FROM {table} WHERE {where} ORDER BY ref DESC LIMIT {SAMPLE}"
    [(rows, first, length)] = db.execute(f"SELECT count(*), min(ref), sum(length) FROM ({newest}) w", *given)
    found = _FOUND.format("?::text[]", "term")
    having = db.execute(
        f"SELECT term, count(*) FROM {table} w, LATERAL (SELECT term FROM {found} OFFSET 0) found"
        f" WHERE {where} AND ref >= ? AND terms ??| ?::text[] GROUP BY term",
        *(list(terms), *given, first, list(terms)),
    )
    return Sample(rows, first or 0, length or 0, Counter(dict(having)))


def score(weights: Mapping[str, float], mean_length: float) -> tuple[str, tuple[object, ...]]:
    """An expression for a row called `w`, and its parameters."""
    damping = f"{_K1} * ({1 - _B} + {_B} * w.length::float8 / ?)"
    found = _FOUND.format("?::text[], ?::float8[]", "term, weight")
    return (
        f"(SELECT sum(weight * {_K1 + 1} / (1 + {damping} / (own -> term)::float8)) FROM {found})",
        (mean_length or 1.0, list(weights), list(weights.values())),
    )


def as_json(counts: Mapping[str, int]) -> str:
    return json.dumps(counts, ensure_ascii=False)


def matching(db: Connection, index: WordIndex, terms: Sequence[str]) -> tuple[str, object]:
    """As FTS5 ranks: a term that is asked for twice counts twice, and one that most rows have hardly does."""
    asked = Counter(terms)
    rows, _, length, having = sample(db, index, "true", (), list(asked))
    weights = {
        term: times * max(math.log((rows - having[term] + 0.5) / (having[term] + 0.5)), 1e-6)
        for term, times in asked.items()
    }
    expression, given = score(weights, length / (rows or 1))
    found = f"(SELECT ref, {expression} AS score FROM {index} w WHERE terms ??| ?::text[])"
    return found, (*given, list(asked))


def holding(db: Connection, index: WordIndex, terms: Sequence[str]) -> tuple[str, object]:
    """Callers want the newest. To walk the refs finds common terms soonest, and never ends for rare ones."""
    has = "terms ??& ?::text[]" + ("" if terms else " AND false")
    newest = f"SELECT terms FROM {index} ORDER BY ref DESC LIMIT {_GLANCE}"
    [(common,)] = db.execute(
        f"SELECT count(*) >= {_GLANCE // 100} FROM ({newest}) w WHERE {has}", list(terms)
    )
    return f"(SELECT {'ref' if common else 'ref + 0'} AS ref FROM {index} WHERE {has})", list(terms)
