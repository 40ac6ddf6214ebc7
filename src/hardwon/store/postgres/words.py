"""Word indexes: a GIN index finds the rows, and they are ranked by BM25.

A row holds its terms as the keys of a JSON object, each with its count. A tsvector is limited to a megabyte,
and `ts_rank` takes no account of how rare a term is.
"""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from hardwon.store.database import K1, B, Connection

# Rarity is judged among this many of the newest rows. Exact counts would be rows that all writers wait for.
SAMPLE = 5000
_GLANCE = 500
_OWN = "w.terms #> '{}' AS own"  # unpacks a large row once, and not once for each term


class Sample(NamedTuple):
    rows: int
    first: int  # the oldest ref
    length: int  # of all the rows
    having: Counter[str]  # how many rows have each term


def sample(db: Connection, table: str, where: str, given: Sequence[object], terms: Sequence[str]) -> Sample:
    counts = ", ".join(["count(*) FILTER (WHERE own ?? ?::text)"] * len(terms))
    [(rows, first, length, having)] = db.execute(
        f"SELECT count(*), min(ref), sum(length), ARRAY[{counts}]::bigint[] FROM"
        f" (SELECT ref, length, {_OWN} FROM {table} w WHERE {where} ORDER BY ref DESC LIMIT {SAMPLE}) w",
        *(*terms, *given),
    )
    return Sample(rows, first or 0, length or 0, +Counter(dict(zip(terms, having, strict=True))))


def scored(rows: str, weights: Mapping[str, float], mean_length: float) -> tuple[str, tuple[object, ...]]:
    """A query for the `ref` and `score` of rows, and the parameters that come before those of `rows`.

    A sum that is written out is several times as quick as a subquery over the terms.
    """
    parts = ["0", *["coalesce(?::float8 / (1 + damping / (own -> ?::text)::float8), 0)"] * len(weights)]
    while len(parts) > 1:  # in pairs, since the server's stack limits how deep an expression may be
        parts = [f"({' + '.join(parts[n : n + 2])})" for n in range(0, len(parts), 2)]
    damping = f"{K1 * (1 - B)}::float8 + w.length * {K1 * B / (mean_length or 1)}::float8"
    return (
        f"SELECT ref, {parts[0]} AS score FROM {rows} w,"
        f" LATERAL (SELECT {_OWN}, {damping} AS damping OFFSET 0) o",
        tuple(each for term, weight in weights.items() for each in (weight * (K1 + 1), term)),
    )


def as_json(counts: Mapping[str, int]) -> str:
    return json.dumps(counts, ensure_ascii=False)


def cues_matching(db: Connection, terms: Sequence[str]) -> tuple[str, object]:
    """As FTS5 ranks: a term that is asked for twice counts twice, and one that most rows have hardly does."""
    asked = Counter(terms)
    rows, _, length, having = sample(db, "lesson_words", "true", (), list(asked))
    weights = {
        term: times * max(math.log((rows - having[term] + 0.5) / (having[term] + 0.5)), 1e-6)
        for term, times in asked.items()
    }
    found, given = scored("lesson_words", weights, length / (rows or 1))
    return f"({found} WHERE terms ??| ?::text[])", (*given, list(asked))


def cues_holding(db: Connection, terms: Sequence[str]) -> tuple[str, object]:
    """Callers want the newest. To walk the refs finds common terms soonest, and never ends for rare ones."""
    has = "terms ??& ?::text[]" + ("" if terms else " AND false")
    newest = f"SELECT terms FROM lesson_words ORDER BY ref DESC LIMIT {_GLANCE}"
    [(common,)] = db.execute(
        f"SELECT count(*) >= {_GLANCE // 100} FROM ({newest}) w WHERE {has}", list(terms)
    )
    return f"(SELECT {'ref' if common else 'ref + 0'} AS ref FROM lesson_words WHERE {has})", list(terms)
