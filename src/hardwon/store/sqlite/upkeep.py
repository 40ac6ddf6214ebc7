"""Looking after a SQLite file. Only the repair of damaged pages keeps other writers waiting for long."""

from __future__ import annotations

import sqlite3
import tempfile
import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from hardwon.errors import StoreError
from hardwon.store import words
from hardwon.store.database import Connection
from hardwon.store.sqlite import SQLiteDatabase
from hardwon.store.sqlite.files import BACKUP_ID
from hardwon.store.turns import PAUSE_SECONDS
from hardwon.store.upkeep import Filing

_PAGES = 500  # that one transaction moves or merges
_FEW_PAGES = 16  # fewer than an empty store has
_INDEXES = ("lesson_words", "fresh_words", "word_segments", "postings", "vector_blocks")
# Doctor makes these again too. Each comes after the one that it refers to.
_DERIVED = ("passages", "vectors", "encodings", "graphs", "evidence", "facts", "fact_terms", "index_versions")


class SQLiteUpkeep:
    def __init__(self, database: SQLiteDatabase) -> None:
        self._database = database

    def size(self) -> int:
        with self._database.transaction(write=False) as db:
            return int(
                db.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")[0][0]
            )

    def compact(self) -> None:
        self._purge()
        pages = -_PAGES  # starts a merge of everything, which a positive number continues
        while self._merge(pages):
            pages = _PAGES
            time.sleep(PAUSE_SECONDS)
        while self._shrink():
            time.sleep(PAUSE_SECONDS)
        with self._database._exclusive() as raw:
            raw.execute("PRAGMA wal_checkpoint(PASSIVE)")
        # To wait for a reader here would hold up the writers. The file then shrinks at a later checkpoint.
        with suppress(StoreError), self._database.patience(0), self._database._exclusive() as raw:
            raw.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def scrub(self) -> None:
        self._empty_journal()  # first too, so that a long reader costs each opening no rewrite
        self._purge()
        with self._database._exclusive() as raw:
            raw.execute("INSERT INTO lesson_words (lesson_words) VALUES ('optimize')")
            raw.execute("VACUUM")  # secure_delete can miss the copies that moving cells leaves in a page
        self._empty_journal()

    def _empty_journal(self) -> None:
        with self._database._exclusive() as raw:
            deadline = time.monotonic() + self._database._wait
            # SQLite waits for readers here, but not for another process's checkpoint.
            while raw.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()[0][0]:
                if time.monotonic() > deadline:
                    raise StoreError(
                        f"{self._database.location} is being read, so its files still hold what was"
                        " erased: when the reader is done, erase again or open the store"
                    )
                time.sleep(0.005)

    def damage(self) -> list[str]:
        with self._database.transaction(write=False) as db:
            lines = (line for (text,) in db.execute("PRAGMA integrity_check") for line in text.splitlines())
            if found := [line for line in lines if line != "ok" and not line.startswith("***")]:
                return found
            orphans = db.execute('SELECT DISTINCT "table", parent FROM pragma_foreign_key_check')
            return [f"rows of {table} refer to {parent} that are gone" for table, parent in orphans]

    def reindex(self) -> None:
        try:
            if not self.damage():  # which compares each index with its table
                return
        except StoreError as error:
            if not _is_damage(error.__cause__):
                raise
        self._salvage()

    def backup(self, path: Path) -> None:
        """Write the store as of one moment into an empty file."""
        with self._database._exclusive() as raw:
            try:
                raw.execute("VACUUM INTO ?", [str(path)])
                with closing(sqlite3.connect(path)) as copy:
                    copy.execute(f"PRAGMA application_id = {BACKUP_ID}")
            except sqlite3.OperationalError as error:
                raise StoreError(
                    f"the backup cannot be written ({error}): free some space, or choose another disk"
                ) from error

    def filed(self, db: Connection, index: Filing) -> Iterator[tuple[int, set[str]]]:
        return self._filed_lessons() if index == "lesson_words" else self._filed_passages()

    def unreachable(self, db: Connection) -> int:
        with self._database.transaction(write=False) as own:
            lost = 0
            for (scope,) in own.execute("SELECT DISTINCT scope FROM vectors"):
                reachable = own.passage_index.reachable(scope)
                rows = own.execute("SELECT passage FROM vectors WHERE scope = ?", scope)
                lost += sum(passage not in reachable for (passage,) in rows)
            return lost

    def reset(self, index: Filing) -> None:
        try:
            with self._database.transaction(write=True) as db:
                if index == "passage_words":
                    db.passage_index.drop_words()
                    db.execute("UPDATE vector_blocks SET stale = 1")  # so that `compact` makes them again
                else:  # FTS5 cannot empty a table that it cannot read
                    creation = db.execute("SELECT sql FROM sqlite_master WHERE name = 'lesson_words'")
                    db.execute("DROP TABLE lesson_words")
                    db.execute(creation[0][0])
        except StoreError as error:
            if not _is_damage(error.__cause__):
                raise
            self._salvage()

    def _filed_passages(self) -> Iterator[tuple[int, set[str]]]:
        with self._database.transaction(write=False) as db:
            if db.execute("SELECT 1 FROM word_segments WHERE length(passages) != 4 * length(lengths)"):
                raise StoreError("a segment has lost the lengths of its passages")
            for scope in words.scopes(db):
                yield from db.passage_index.filed(scope)

    def _filed_lessons(self) -> Iterator[tuple[int, set[str]]]:
        """FTS5's own check needs the write lock, so this reads the index itself and seeks each term in it."""
        with self._database.transaction(write=False) as db:
            for view in ("row", "instance"):
                table = f"temp.terms_by_{view} USING fts5vocab(main, lesson_words, {view})"
                db.execute(f"CREATE VIRTUAL TABLE IF NOT EXISTS {table}")
            sought = """SELECT 1 FROM lesson_words WHERE lesson_words MATCH '"' || term || '"'"""
            if db.execute(f"SELECT 1 FROM terms_by_row WHERE NOT EXISTS ({sought}) LIMIT 1"):
                raise StoreError("it holds terms that it cannot find")
            for ref, terms, measured in db.execute(
                "SELECT doc, group_concat(DISTINCT term), doc IN (SELECT id FROM lesson_words_docsize)"
                " FROM terms_by_instance GROUP BY doc"
            ):
                yield ref, set(terms.split(",")) if measured else set()  # ranking needs its length

    def _purge(self) -> None:
        """Take what was removed out of the passages' index."""
        while True:
            with self._database.transaction(write=True) as db:
                if not db.passage_index.purge():
                    self._database._cache.clear()
                    return
            time.sleep(PAUSE_SECONDS)

    def _merge(self, pages: int) -> bool:
        """FTS5 only marks a term as deleted, until it merges. Says whether there was anything to do."""
        with self._database._exclusive() as raw:
            before = raw.total_changes
            raw.execute("INSERT INTO lesson_words (lesson_words, rank) VALUES ('merge', ?)", [pages])
            return raw.total_changes - before > 1

    def _shrink(self) -> bool:
        """Says whether there is more to do."""
        with self._database._exclusive() as raw:
            raw.executescript(f"PRAGMA incremental_vacuum({_PAGES})")  # execute would stop after one page
            return all(raw.execute("SELECT * FROM pragma_freelist_count, pragma_auto_vacuum").fetchone())

    def _salvage(self) -> None:
        """Copy the rows into a new store, and that over this one. Damaged pages cannot even be dropped.

        Nothing changes unless every row of the truth could be read. The search indexes are left empty.
        """
        path = self._database._path
        assert path is not None
        with (
            tempfile.TemporaryDirectory(dir=path.parent, prefix=".hardwon-rebuild-") as folder,
            closing(SQLiteDatabase(str(Path(folder, "draft")), busy_timeout=self._database._wait)) as draft,
            draft._exclusive() as new,
            self._database._exclusive() as old,
            closing(sqlite3.connect(path)) as watch,
        ):
            made = {name for (name,) in new.execute("SELECT name FROM sqlite_master")}
            for name, sql in old.execute("SELECT name, sql FROM sqlite_master ORDER BY type DESC").fetchall():
                if name not in made and not name.startswith("sqlite_"):  # from a memory's own schema
                    new.execute(sql)
            tables = self._readable(new, old)
            new.execute("PRAGMA foreign_keys = OFF")
            new.execute("ATTACH ? AS old", [str(path)])
            with new:
                new.execute("BEGIN IMMEDIATE")
                copied = watch.execute("PRAGMA data_version").fetchall()
                _copy_rows(new, tables)
            new.execute("DETACH old")

            # The lock is free for a moment. From its first step on the copying holds it, and can be undone.
            def unless_written(status: int, remaining: int, total: int) -> None:
                if status == sqlite3.SQLITE_BUSY or (
                    remaining and watch.execute("PRAGMA data_version").fetchall() != copied
                ):
                    raise StoreError(f"{self._database.location} was written to meanwhile: rebuild it again")

            new.backup(old, pages=_FEW_PAGES, progress=unless_written)

    def _readable(self, new: sqlite3.Connection, old: sqlite3.Connection) -> list[str]:
        """The tables to copy. They are tried first, since a transaction cannot write after damage."""
        tables = []
        for (table,) in new.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            try:
                if not table.startswith(_INDEXES):
                    deque(old.execute(f"SELECT * FROM {table} NOT INDEXED"), maxlen=0)
                    tables.append(table)
            except sqlite3.DatabaseError as error:
                if not _is_damage(error):
                    raise
                if table not in _DERIVED:
                    raise StoreError(
                        f"{self._database.location} has damaged {table}, which cannot be made again:"
                        " restore it from a backup or an export"
                    ) from error
        return tables


def _copy_rows(new: sqlite3.Connection, tables: list[str]) -> None:
    for table in sorted(tables, key=lambda name: name == "sqlite_sequence"):  # which the others write to
        new.execute(f"DELETE FROM main.{table}")
        # Without the condition, SQLite would copy the indexes as they are.
        new.execute(f"INSERT INTO main.{table} SELECT * FROM old.{table} NOT INDEXED WHERE 1")
    for table in _DERIVED:
        for _, orphan, *_ in new.execute(f"PRAGMA main.foreign_key_check({table})").fetchall():
            new.execute(f"DELETE FROM main.{table} WHERE rowid = ?", [orphan])


def _is_damage(error: BaseException | None) -> bool:
    """A missing table, or a word index whose settings cannot be read, is a plain error to SQLite."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CONSTRAINT)
