"""One open transaction on PostgreSQL."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

from hardwon.store.database import Row, WordIndex, encode
from hardwon.store.postgres import words
from hardwon.store.postgres.driver import Driver, numbered
from hardwon.store.postgres.faults import translating
from hardwon.store.postgres.index import PostgresIndex


class PostgresConnection:
    def __init__(self, driver: Driver, location: str, *, writes: bool) -> None:
        self.writes = writes
        self._cursor, self._location = driver.cursor(), location

    @property
    def passage_index(self) -> PostgresIndex:
        return PostgresIndex(self)

    def execute(self, sql: str, *parameters: object) -> list[Row]:
        with translating(self._location):
            result = self._cursor.execute(numbered(sql), _values(parameters)).pgresult
            return self._cursor.fetchall() if result and result.nfields else []

    def execute_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        given = list(rows)
        if len(given) == 1:  # the usual case, for which a pipeline costs more than it saves
            self.execute(sql, *given[0])
        elif given:
            with translating(self._location):
                self._cursor.executemany(numbered(sql), map(_values, given))

    def index(self, index: WordIndex, ref: int, terms: Sequence[str]) -> None:
        sql = f"INSERT INTO {index} (ref, length, terms) VALUES (?, ?, ?::jsonb)"
        self.execute(sql, ref, len(terms), words.as_json(Counter(terms)))

    def unindex(self, index: WordIndex, refs: Iterable[int]) -> None:
        if given := list(refs):
            self.execute(f"DELETE FROM {index} WHERE ref = ANY (?::bigint[])", given)

    def matching(self, index: WordIndex, terms: Sequence[str]) -> tuple[str, object]:
        return words.matching(self, index, terms)

    def holding(self, index: WordIndex, terms: Sequence[str]) -> tuple[str, object]:
        return words.holding(self, index, terms)


def _values(parameters: Sequence[object]) -> list[object]:
    """A list is an array. A tuple holds the parameters of a subquery, which its caller takes for one."""
    values: list[object] = []
    for value in parameters:
        if isinstance(value, tuple):
            values += _values(value)
        else:
            values.append(list(map(encode, value)) if isinstance(value, list) else encode(value))
    return values
