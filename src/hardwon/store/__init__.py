"""The store. Each group of tables is written once, in portable SQL, over the `Database` Protocol."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module
from json import JSONDecodeError
from typing import TYPE_CHECKING, Any

from hardwon.errors import MissingExtraError, StoreError
from hardwon.store.database import Connection, Database
from hardwon.store.sqlite import SQLiteDatabase
from hardwon.text.location import is_postgres, is_url

if TYPE_CHECKING:
    from hardwon.store.assignments import Assignments
    from hardwon.store.audit import Audit
    from hardwon.store.bookmarks import Bookmarks
    from hardwon.store.browsing import Browsing
    from hardwon.store.derived import Derived
    from hardwon.store.episodes import Episodes
    from hardwon.store.erasure import Erasure
    from hardwon.store.images import Images
    from hardwon.store.ledger import Ledger
    from hardwon.store.lulls import Lulls
    from hardwon.store.meta import Meta
    from hardwon.store.notes import Notes
    from hardwon.store.passages import Passages
    from hardwon.store.redaction import Redaction
    from hardwon.store.retention import Retention
    from hardwon.store.spend import Spend
    from hardwon.store.tombstones import Tombstones

UNSCRUBBED = "unscrubbed"  # in `meta`, from an erasure's commit until the files are clean
_RECOVERY_WAIT = 0.5  # seconds


class Transaction:
    """Each group of tables is in the module of its name, which is imported on first use.

    A memory keeps the SQL for its own tables, over `db`.
    """

    audit: Audit
    bookmarks: Bookmarks
    browsing: Browsing
    derived: Derived
    episodes: Episodes
    erasure: Erasure
    images: Images
    ledger: Ledger
    assignments: Assignments
    lulls: Lulls
    meta: Meta
    notes: Notes
    passages: Passages
    redaction: Redaction
    retention: Retention
    spend: Spend
    tombstones: Tombstones

    def __init__(self, db: Connection, rule_files: Any) -> None:
        self.db, self.rule_files = db, rule_files

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            setattr(self, name, group := _group(name)(self.db))
            return group


@cache
def _group(name: str) -> Callable[[Connection], object]:
    if name not in Transaction.__annotations__:
        raise AttributeError(f"a transaction has no {name!r}")
    group: type = getattr(import_module(f"{__name__}.{name}"), Transaction.__annotations__[name])
    return group


class Store:
    rule_files: Any = None  # what this process reads beside it, which only the rules know how to use

    def __init__(self, database: Database) -> None:
        self.database = database

    @classmethod
    def open(
        cls, location: str, *, busy_timeout: float = 30.0, fsync: bool = True, create: bool = True
    ) -> Store:
        """Without `create`, a URL that holds no store is a `NotFoundError`. A file's caller can look."""
        if not is_url(location):
            return cls(SQLiteDatabase(location, busy_timeout=busy_timeout, fsync=fsync)).recovered()
        if not is_postgres(location):
            raise StoreError(
                f"{location.partition('://')[0]}:// stores are not supported: give the path of a file,"
                " or a postgresql:// URL"
            )
        try:
            from hardwon.store.postgres.database import PostgresDatabase
        except ImportError as error:
            raise MissingExtraError.needed_for("a store in PostgreSQL", "postgres") from error
        return cls(
            PostgresDatabase(location, busy_timeout=busy_timeout, fsync=fsync, create=create)
        ).recovered()

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        """A consistent view, which no writer blocks."""
        with self.database.transaction(write=False) as db:
            try:
                yield Transaction(db, self.rule_files)
            except JSONDecodeError as error:
                raise self._unreadable() from error

    @contextmanager
    def write(self, scopes: Sequence[str] = ()) -> Iterator[Transaction]:
        """One change: all of it is stored, or none.

        Given `scopes`, it must write only to the first and read only these: it may run beside other writers.
        """
        with self.database.transaction(write=True, scopes=scopes) as db:
            try:
                yield Transaction(db, self.rule_files)
            except JSONDecodeError as error:
                raise self._unreadable() from error

    def finish_erasing(self) -> None:
        """Rid the files of what an erasure deleted, unless that has been done."""
        with self.read() as tx:
            owed = tx.meta.get(UNSCRUBBED)
        if owed:
            self.database.scrub()
            with self.write() as tx:
                tx.meta.clear(UNSCRUBBED, owed)  # another erasure may have begun meanwhile

    def close(self) -> None:
        self.database.close()

    def recovered(self) -> Store:
        """An erasure may have been killed. If the store is busy or read-only, a later opening finishes it."""
        with suppress(StoreError), self.database.patience(_RECOVERY_WAIT):
            self.finish_erasing()
        return self

    def _unreadable(self) -> StoreError:
        return StoreError(f"{self.database.location} has a damaged row: 'hardwon doctor' says which")
