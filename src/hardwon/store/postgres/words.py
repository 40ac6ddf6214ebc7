"""The index of lessons' cues: a GIN index finds the rows, and they are ranked by BM25.

A row holds its terms as the keys of a JSON object, each with its count. A tsvector is limited to a megabyte,
and `ts_rank` takes no account of how rare a term is.
"""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Mapping, Sequence

from hardwon.store.database import K1, B, Connection, Row

# Rarity is judged among this many of the newest rows. Exact counts would be rows that all writers wait for.
SAMPLE = 5000
_GLANCE, _COMMON = 500, 5  # the newest rows, and the holders among them of a common term
_OWN = "w.terms #> '{}' AS own"  # unpacks a large row once, and not once for each term


def _scored(weights: Mapping[str, float], mean_length: float) -> tuple[str, tuple[object, ...]]:
    """A query for the `ref` and `score` of lessons, and its parameters.

    A sum that is written out is several times as quick as a subquery over the terms.
    """
    parts = ["0", *["coalesce(?::float8 / (1 + damping / (own -> ?::text)::float8), 0)"] * len(weights)]
    while len(parts) > 1:  # in pairs, since the server's stack limits how deep an expression may be
        parts = [f"({' + '.join(parts[n : n + 2])})" for n in range(0, len(parts), 2)]
    damping = f"{K1 * (1 - B)}::float8 + w.length * {K1 * B / (mean_length or 1)}::float8"
    return (
        f"SELECT ref, {parts[0]} AS score FROM lesson_words w,"
        f" LATERAL (SELECT {_OWN}, {damping} AS damping OFFSET 0) o",
        tuple(each for term, weight in weights.items() for each in (weight * (K1 + 1), term)),
    )


def as_json(counts: Mapping[str, int]) -> str:
    return json.dumps(counts, ensure_ascii=False)


def _sampled(db: Connection, terms: Sequence[str], size: int) -> Row:
    """Of the newest rows: their number, their length in all, and how many have each term."""
    counts = ", ".join(["count(*) FILTER (WHERE own ?? ?::text)"] * len(terms))
    return db.execute(
        f"SELECT count(*), coalesce(sum(length), 0), ARRAY[{counts}]::bigint[] FROM"
        f" (SELECT length, {_OWN} FROM lesson_words w ORDER BY ref DESC LIMIT {size}) w",
        *terms,
    )[0]


def cue_shares(db: Connection, terms: Sequence[str]) -> dict[str, float]:
    """A term that is common in the newest rows is judged by them, and the holders of others are counted."""
    rows, _, having = _sampled(db, terms, _GLANCE)
    common = {term: held / rows for term, held in zip(terms, having, strict=True) if held >= _COMMON}
    counted = db.execute(
        "SELECT term, count(*)::float8 / (SELECT max(ref) FROM lesson_words) FROM unnest(?::text[]) term,"
        f" LATERAL (SELECT FROM lesson_words WHERE terms ?? term LIMIT {_GLANCE}) held GROUP BY term",
        [term for term in terms if term not in common],
    )
    shares = common | dict(counted)
    return {term: shares[term] for term in terms if term in shares}


def cues_matching(db: Connection, terms: Sequence[str]) -> tuple[str, object]:
    """As FTS5 ranks: a term that is asked for twice counts twice, and one that most rows have hardly does."""
    asked = Counter(terms)
    rows, length, having = _sampled(db, list(asked), SAMPLE)
    weights = {
        term: times * max(math.log((rows - held + 0.5) / (held + 0.5)), 1e-6)
        for (term, times), held in zip(asked.items(), having, strict=True)
    }
    found, given = _scored(weights, length / (rows or 1))
    return f"({found} WHERE terms ??| ?::text[])", (*given, list(asked))


def cues_holding(db: Connection, terms: Sequence[str]) -> tuple[str, object]:
    """Callers want the newest. To walk the refs finds common terms soonest, and never ends for rare ones."""
    has = "terms ??& ?::text[]" + ("" if terms else " AND false")
    newest = f"SELECT terms FROM lesson_words ORDER BY ref DESC LIMIT {_GLANCE}"
    [(common,)] = db.execute(f"SELECT count(*) >= {_COMMON} FROM ({newest}) w WHERE {has}", list(terms))
    ref, spaced = (
        "ref" if common else "ref + 0",
        "array_to_string(ARRAY(SELECT jsonb_object_keys(terms)), ' ')",
    )
    return f"(SELECT {ref} AS ref, {spaced} AS terms FROM lesson_words WHERE {has})", list(terms)
