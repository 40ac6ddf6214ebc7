"""One open transaction on PostgreSQL."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

from hardwon.store.database import Row, encode
from hardwon.store.postgres import schema, words
from hardwon.store.postgres.driver import Driver, numbered
from hardwon.store.postgres.faults import translating
from hardwon.store.postgres.index import PostgresIndex


class PostgresConnection:
    def __init__(self, driver: Driver, location: str, *, writes: bool) -> None:
        self.writes = writes
        self._cursor, self._location = driver.cursor(), location
        self._cache = None if writes else driver.cache  # a write may be undone

    @property
    def passage_index(self) -> PostgresIndex:
        return PostgresIndex(self, self._cache)

    def execute(self, sql: str, *parameters: object) -> list[Row]:
        with translating(self._location):
            result = self._cursor.execute(numbered(sql), _values(parameters)).pgresult
            return self._cursor.fetchall() if result and result.nfields else []

    def check(self, sql: str, *parameters: object) -> list[Row]:
        return self.execute(sql, *parameters)

    def execute_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        given = list(rows)
        if len(given) == 1:  # the usual case, for which a pipeline costs more than it saves
            self.execute(sql, *given[0])
        elif given:
            with translating(self._location):
                self._cursor.executemany(numbered(sql), map(_values, given))

    def define(self, step: str) -> None:
        schema.define(self, step)

    def file_cue(self, lesson: int, terms: Sequence[str]) -> None:
        sql = "INSERT INTO lesson_words (ref, length, terms) VALUES (?, ?, ?::jsonb)"
        self.execute(sql, lesson, len(terms), words.as_json(Counter(terms)))

    def drop_cues(self, lessons: Iterable[int]) -> None:
        if refs := list(lessons):
            self.execute("DELETE FROM lesson_words WHERE ref = ANY (?::bigint[])", refs)

    def cues_matching(self, terms: Sequence[str]) -> tuple[str, object]:
        return words.cues_matching(self, terms)

    def cues_holding(self, terms: Sequence[str]) -> tuple[str, object]:
        return words.cues_holding(self, terms)

    def cue_shares(self, terms: Sequence[str]) -> dict[str, float]:
        return words.cue_shares(self, terms)


def _values(parameters: Sequence[object]) -> list[object]:
    """A list is an array. A tuple holds the parameters of a subquery, which its caller takes for one."""
    values: list[object] = []
    for value in parameters:
        if isinstance(value, tuple):
            values += _values(value)
        else:
            values.append(list(map(encode, value)) if isinstance(value, list) else encode(value))
    return values
