"""A copy of the store as of one moment, made while others write."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path

from hardwon.config import expand
from hardwon.errors import InvalidInputError
from hardwon.store.sqlite import SQLiteDatabase
from hardwon.text.files import sync


def back_up(database: SQLiteDatabase, name: str) -> Path:
    """The file appears whole or not at all, never in the place of another, and only its owner can read it."""
    path = expand(name)
    taken = InvalidInputError(f"{path} exists, and a backup never replaces a file: choose another name")
    if os.path.lexists(path):
        raise taken
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".hardwon-backup-") as folder:
            draft = Path(folder, "draft")
            draft.touch(0o600)
            database.upkeep().backup(draft)
            sync(draft)
            if os.path.lexists(path):
                raise taken
            draft.rename(path)
        sync(path.parent)
    except OSError as error:
        error.filename = str(path)  # and not the draft's name
        raise
    return path
