"""The store. Each group of tables is written once, in portable SQL, over the `Database` Protocol."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from hardwon.errors import StoreError
from hardwon.store.audit import Audit
from hardwon.store.bookmarks import Bookmarks
from hardwon.store.browsing import Browsing
from hardwon.store.database import Connection, Database
from hardwon.store.episodes import Episodes
from hardwon.store.erasure import Erasure
from hardwon.store.fact_log import FactLog
from hardwon.store.facts import FactTable
from hardwon.store.graphs import Graphs
from hardwon.store.images import Images
from hardwon.store.ledger import Ledger
from hardwon.store.lessons import LessonTable
from hardwon.store.lots import Lots
from hardwon.store.meta import Meta
from hardwon.store.notes import Notes
from hardwon.store.passages import Passages
from hardwon.store.retention import Retention
from hardwon.store.spend import Spend
from hardwon.store.sqlite import SQLiteDatabase


class Transaction:
    def __init__(self, db: Connection) -> None:
        self.meta = Meta(db)
        self.episodes = Episodes(db)
        self.images = Images(db)
        self.graphs = Graphs(db)
        self.passages = Passages(db)
        self.lessons = LessonTable(db)
        self.ledger = Ledger(db)
        self.bookmarks = Bookmarks(db)
        self.lots = Lots(db)
        self.notes = Notes(db)
        self.spend = Spend(db)
        self.facts = FactTable(db)
        self.fact_log = FactLog(db)
        self.erasure = Erasure(db)
        self.retention = Retention(db)
        self.audit = Audit(db)
        self.browsing = Browsing(db)


class Store:
    def __init__(self, database: Database) -> None:
        self.database = database

    @classmethod
    def open(cls, location: str, *, busy_timeout: float = 30.0) -> Store:
        scheme, is_url, _ = location.partition("://")
        if is_url:  # the rest may hold a password
            raise StoreError(f"{scheme}:// stores are not supported: give the path of a file")
        return cls(SQLiteDatabase(location, busy_timeout=busy_timeout))

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        """A consistent view, which no writer blocks."""
        with self.database.transaction(write=False) as db:
            yield Transaction(db)

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        """One change: all of it is stored, or none."""
        with self.database.transaction(write=True) as db:
            yield Transaction(db)

    def close(self) -> None:
        self.database.close()
