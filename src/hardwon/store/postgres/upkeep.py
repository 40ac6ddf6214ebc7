"""Looking after a store in PostgreSQL, and ridding its files of what was erased."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from hardwon.errors import StoreError
from hardwon.store import words
from hardwon.store.database import Connection, Row
from hardwon.store.postgres.index import PostgresIndex, PostgresWords
from hardwon.store.upkeep import Filing
from hardwon.text.logs import Log

if TYPE_CHECKING:
    from hardwon.store.postgres.database import PostgresDatabase

_log = Log()
_LARGEST_REWRITE = 64 * 2**20  # bytes; every server waits while a table is rewritten
_PAGE = 5000
_OURS = "relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema())"
# VACUUM keeps each row that an older transaction might still see, here or on a standby. Autovacuum has no
# role, and gives way.
_OLDER = """
SELECT pg_snapshot_xmin(pg_current_snapshot()) < mark OR EXISTS (
    SELECT 1 FROM pg_stat_activity WHERE coalesce(datname = current_database(), true)
    AND usesysid IS NOT NULL AND age(backend_xmin) > age(mark::xid)
) OR EXISTS (SELECT 1 FROM pg_replication_slots WHERE age(xmin) > age(mark::xid))
FROM (SELECT ?::xid8 AS mark) m
"""


class PostgresUpkeep:
    def __init__(self, database: PostgresDatabase) -> None:
        self._database = database

    def size(self) -> int:
        return sum(self._tables().values())

    def compact(self) -> None:
        self._purge()
        for table in self._tables():
            self._database.vacuum("FULL, ANALYZE", table)

    def scrub(self, wait: float) -> None:
        """A plain VACUUM frees a row's space without overwriting it, so tables are written anew."""
        self._purge()
        self._outlast_older_transactions(wait)
        large = []
        for table, size in self._tables().items():
            if size > _LARGEST_REWRITE:
                large.append(table)
            self._database.vacuum("INDEX_CLEANUP ON" if table in large else "FULL", table)
        if large:
            _log.warning(
                "what was erased can no longer be read, but its bytes may remain in the free space of %s:"
                " run 'hardwon prune' at a quiet time to remove them",
                ", ".join(large),
            )

    def damage(self) -> list[str]:
        """The server checks a page whenever it reads one, so every table is read."""
        invalid = f"SELECT relname FROM pg_index JOIN pg_class c ON c.oid = indexrelid WHERE {_OURS}"
        found = [f"index {name} is not valid" for (name,) in self._ask(f"{invalid} AND NOT indisvalid")]
        for table in self._tables():
            try:
                self._ask(f"SELECT sum(length(t::text)) FROM {table} t")
            except StoreError as error:
                found.append(f"table {table}: {error}")
        return found

    def reindex(self) -> None:
        for table in self._tables():
            with self._database.transaction(write=True) as db:
                db.execute(f"REINDEX TABLE {table}")

    def filed(self, db: Connection, index: Filing) -> Iterator[tuple[int, set[str]]]:
        if index == "passage_words":
            for scope in words.scopes(db):
                yield from PostgresWords(db, scope).filed()
            return
        sql = f"SELECT ref, terms FROM lesson_words WHERE ref > ? ORDER BY ref LIMIT {_PAGE}"
        after = 0
        while rows := db.execute(sql, after):
            yield from ((ref, set(terms)) for ref, terms in rows)
            after = rows[-1][0]

    def unreachable(self, db: Connection) -> int:
        return PostgresIndex(db).unreachable()

    def reset(self, index: Filing) -> None:
        with self._database.transaction(write=True) as db:
            if index == "passage_words":
                words.drop(db)
            else:
                db.execute("DELETE FROM lesson_words")

    def _purge(self) -> None:
        """Take what was removed out of the passages' index, a segment to each transaction."""
        more = True
        while more:
            with self._database.transaction(write=True) as db:
                more = words.purge(db)

    def _tables(self) -> dict[str, int]:
        """With the bytes of each, and of its indexes."""
        sql = f"SELECT relname, pg_total_relation_size(oid) FROM pg_class WHERE {_OURS} AND relkind = 'r'"
        return dict(self._ask(f"{sql} ORDER BY 1"))

    def _outlast_older_transactions(self, wait: float) -> None:
        deadline = time.monotonic() + wait
        [(mark,)] = self._ask("SELECT pg_snapshot_xmax(pg_current_snapshot())::text")
        while self._ask(_OLDER, mark)[0][0]:
            if time.monotonic() > deadline:
                raise StoreError(
                    f"{self._database.location} is being read, so its files still hold what was erased:"
                    " erase again when older transactions, and replication slots, have moved on"
                )
            time.sleep(0.02)

    def _ask(self, sql: str, *parameters: object) -> list[Row]:
        with self._database.transaction(write=False) as db:
            return db.execute(sql, *parameters)
