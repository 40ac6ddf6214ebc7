"""PostgreSQL's `PassageIndex`. Nothing of it is kept in a process."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence

from hardwon.store.database import MOST_REPEATS
from hardwon.store.postgres import words
from hardwon.store.postgres.vectors import VectorIndex
from hardwon.text.words import digest

TAG = " "  # begins no word
_CANDIDATES = 8000  # older passages that one search may score, in each scope
_PROBES = 16
# GIN finds these. The sum keeps the planner from walking an index of refs instead.
_OLDER = "FROM passage_words WHERE terms ??& {} AND ref + 0 < ? AND scope || '' = ?"


class PostgresIndex(VectorIndex):
    def add(self, scope: str, entries: Sequence[tuple[int, Sequence[str]]]) -> None:
        def filed(terms: Sequence[str]) -> str:
            return words.as_json(
                {term: min(n, MOST_REPEATS) for term, n in Counter(terms).items()} | {_tag(scope): 1}
            )

        self._db.execute_many(
            "INSERT INTO passage_words (ref, scope, length, terms) VALUES (?, ?, ?, ?::jsonb)",
            ((ref, scope, len(terms), filed(terms)) for ref, terms in entries),
        )

    def remove(self, scope: str, passages: Sequence[int]) -> None:
        if passages:
            self._db.execute("DELETE FROM passage_words WHERE ref = ANY (?::bigint[])", list(passages))
            self._remove_vectors(scope, passages)

    def match(self, scopes: Sequence[str], terms: Sequence[str], limit: int) -> list[tuple[int, float]]:
        """Exact up to SAMPLE passages in a scope. Of older ones, only the likeliest are scored."""
        wanted = list(dict.fromkeys(terms))
        samples = {
            scope: words.sample(self._db, "passage_words", "scope = ?", [scope], wanted) for scope in scopes
        }
        rows = sum(each.rows for each in samples.values())
        having = sum((each.having for each in samples.values()), Counter[str]())
        weights = {term: math.log1p((rows - having[term] + 0.5) / (having[term] + 0.5)) for term in wanted}
        length = sum(each.length for each in samples.values()) / (rows or 1)

        found = []
        for scope, sample in samples.items():
            candidates = "SELECT * FROM passage_words WHERE scope = ? AND ref >= ? AND terms ??| ?::text[]"
            chosen: list[object] = [scope, sample.first, wanted]
            if sample.rows == words.SAMPLE:
                candidates += " UNION ALL SELECT * FROM passage_words WHERE ref = ANY (?::bigint[])"
                chosen.append(self._likeliest(scope, wanted, sample))
            sql, given = words.scored(f"({candidates})", weights, length)
            found += self._db.execute(f"{sql} ORDER BY 2 DESC, 1 DESC LIMIT ?", *given, *chosen, limit)
        return sorted(found, key=lambda pair: (-pair[1], -pair[0]))[:limit]

    def holding(self, scope: str, terms: Sequence[str], below: int, limit: int) -> list[int]:
        """Common terms are soon met among the newest passages, and rare ones have few rows in GIN."""
        newest = f"FROM passage_words WHERE scope = ? AND ref < ? ORDER BY ref DESC LIMIT {words.SAMPLE}"
        sql = f"SELECT ref FROM (SELECT * {newest}) w WHERE terms ??& ?::text[] ORDER BY ref DESC LIMIT ?"
        rows = self._db.execute(sql, scope, below, list(terms), limit)
        if len(rows) < limit:
            sql = f"SELECT ref {_OLDER.format('?::text[]')} ORDER BY ref + 0 DESC LIMIT ?"
            rows = self._db.execute(sql, [_tag(scope), *terms], below, scope, limit)
        return [ref for (ref,) in rows]

    def _likeliest(self, scope: str, terms: Sequence[str], sample: words.Sample) -> list[int]:
        """GIN cannot rank. So each rare term fetches its passages, narrowed by others while they are many."""
        rarest = sorted(terms, key=lambda term: sample.having[term])[:_PROBES]
        others = sorted(sample.having, key=lambda term: (sample.having[term], term))
        share = _CANDIDATES // len(rarest) if rarest else 0
        sql = f"SELECT ref {_OLDER.format('?::text[]')} LIMIT ?"
        found: set[int] = set()
        for term in rarest:
            needed = [_tag(scope), term]
            for other in (*(other for other in others if other != term), None):
                rows = self._db.execute(sql, needed, sample.first, scope, share)
                if len(rows) < share or other is None:
                    break
                needed.append(other)
            found.update(ref for (ref,) in rows)
        return sorted(found)


def _tag(scope: str) -> str:
    """A term that all of a scope's passages have, so that GIN can leave out the others."""
    return TAG + digest(scope)
