"""The SQLite file: who may read it, what is refused, and how it is migrated."""

import os
import sqlite3
import stat
from contextlib import closing

import pytest
from stores import sql

from hardwon import Memory, StoreError
from hardwon.store import Store, migrations

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


def refused_untouched(path, why):
    def files():
        return {file.name: file.read_bytes() for file in path.parent.iterdir()}

    before = files()
    with pytest.raises(StoreError, match=why) as error:
        Memory(path)
    assert str(path) in str(error.value) and "\n" not in str(error.value)
    assert files() == before


@pytest.fixture
def existing(path):
    with Memory(path) as memory:
        memory.episode("old task", id="old")
    return path


@pytest.mark.parametrize("content", [b"x", b"notes\n", b"\0" * 4096, b"{}" * 9000], ids=len)
def test_a_file_that_is_no_database_is_refused(path, content):
    path.write_bytes(content)
    refused_untouched(path, "not a hardwon store")


@pytest.mark.parametrize("mode", ["delete", "wal"])
@pytest.mark.parametrize(
    "made", ["CREATE TABLE meta (a)", "PRAGMA application_id = 7", "PRAGMA user_version = 1"]
)
def test_the_database_of_another_program_is_refused(path, mode, made):
    sql(path, f"PRAGMA journal_mode = {mode}")
    sql(path, made)
    refused_untouched(path, "not a hardwon store")


def test_a_store_from_a_newer_version_is_refused(existing):
    sql(existing, "PRAGMA user_version = 9999")
    refused_untouched(existing, "newer hardwon.*upgrade")


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:5000], lambda data: data[:100] + b"\xff" * (len(data) - 100)],
    ids=["cut short", "overwritten"],
)
def test_a_damaged_store_is_refused(existing, damage):
    existing.write_bytes(damage(existing.read_bytes()))
    refused_untouched(existing, "damaged")


def test_an_empty_file_becomes_a_store_in_wal_mode(path):
    path.touch()
    Memory(path).close()
    assert sql(path, "PRAGMA journal_mode") == [("wal",)]


@pytest.mark.parametrize("location", [".", "file/memory.db", "nul\0.db", "x" * 5000], ids=range(4))
def test_a_path_that_cannot_hold_a_store_is_a_store_error(tmp_path, location):
    (tmp_path / "file").touch()
    with pytest.raises(StoreError):
        Memory(location)


def test_an_unsupported_url_is_refused_without_showing_its_password():
    with pytest.raises(StoreError, match="not supported") as error:
        Memory("nosuch://app:hunter2@/main")
    assert "hunter2" not in str(error.value)


@posix
@pytest.mark.parametrize("name", ["a b?mode=ro#.db", "file:a.db", "记忆.db", "~no such user.db"])
def test_a_path_is_taken_literally(tmp_path, name):
    Memory(name).close()
    assert (tmp_path / name).stat().st_size


@posix
def test_only_the_owner_can_read_the_store_its_journal_and_its_folder(tmp_path):
    folder = tmp_path / "new"
    with Memory(folder / "memory.db") as memory:
        memory.episode("task")
        assert [stat.S_IMODE(file.stat().st_mode) for file in folder.iterdir()] == [0o600] * 3
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700


@posix
def test_a_store_created_through_a_link_is_as_private(tmp_path, path):
    (tmp_path / "link").symlink_to(path)
    Memory("link").close()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_migration_runs_once_and_keeps_the_data(existing, monkeypatch):
    monkeypatch.setattr(migrations, "MIGRATIONS", (*migrations.MIGRATIONS, "CREATE TABLE extra (ref {key})"))
    Memory(existing).close()
    with Memory(existing) as memory:
        assert memory.resume("old").task == "old task"
    assert sql(existing, "SELECT * FROM extra") == []
    assert sql(existing, "PRAGMA user_version") == [(len(migrations.MIGRATIONS),)]


def test_a_migration_that_fails_midway_changes_nothing(existing, monkeypatch):
    broken = "CREATE TABLE extra (a INTEGER); DELETE FROM episodes; SELECT * FROM absent"
    with monkeypatch.context() as patch:
        patch.setattr(migrations, "MIGRATIONS", (*migrations.MIGRATIONS, broken))
        refused_untouched(existing, "absent")
    with Memory(existing) as memory:
        assert memory.resume("old").task == "old task"


def test_an_old_sqlite_is_named_and_nothing_is_created(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.31.1")
    with pytest.raises(StoreError, match=r"SQLite 3\.31\.1: use one that has 3\.35 or later"):
        Memory(tmp_path / "memory.db")
    assert not list(tmp_path.iterdir())


def test_a_bound_on_waiting_holds_again_after_an_inner_one():
    def wait():
        with store.database.transaction(write=False) as db:
            return db.execute("PRAGMA busy_timeout")[0][0]

    with closing(Store.open(":memory:", busy_timeout=30)) as store:
        with store.database.patience(0):
            with store.database.patience(3600):
                assert wait() == 30_000
            assert wait() == 0
        assert wait() == 30_000
