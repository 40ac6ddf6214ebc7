"""Keeps open files from crossing a fork."""

from __future__ import annotations

import os
import threading
import weakref
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hardwon.store.sqlite import SQLiteDatabase


class _Forks:
    """No connection to a file is open while the process forks; each reconnects on its next use.

    SQLite keeps one record of a file's locks for the whole process. A child inherits the record but not the
    locks, so even with a new connection it would write to a journal that its parent is free to delete.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._databases: weakref.WeakSet[SQLiteDatabase] = weakref.WeakSet()
        self._paused: list[SQLiteDatabase] = []
        self._watching = False

    def watch(self, database: SQLiteDatabase) -> None:
        with self._lock:
            if not self._watching and hasattr(os, "register_at_fork"):
                os.register_at_fork(
                    before=self._pause, after_in_parent=self._resume, after_in_child=self._reset
                )
                self._watching = True
            self._databases.add(database)

    def _pause(self) -> None:
        self._lock.acquire()
        self._paused = [database for database in self._databases if database.pause()]

    def _resume(self) -> None:
        while self._paused:
            self._paused.pop().resume()
        self._lock.release()

    def _reset(self) -> None:
        for database in self._databases:
            database.forked()
        self._paused = []
        self._lock.release()


watch = _Forks().watch
