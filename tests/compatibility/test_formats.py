"""The files in samples/ were written by the releases that their folders name, and never change."""

import gzip
import io
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner
from compatibility import sample
from compatibility.record import SAMPLES, VERSIONS

from hardwon import Config, Memory
from hardwon.admin.transfer import export_stream, import_files
from hardwon.cli import main

each_sample = pytest.mark.parametrize("folder", sorted(SAMPLES.iterdir()), ids=lambda folder: folder.name)


def unpacked(folder):
    (path := Path("old.db")).write_bytes(gzip.decompress((folder / "store.db.gz").read_bytes()))
    path.chmod(0o600)
    return path


def query(path, sql):
    with closing(sqlite3.connect(path)) as database:
        return database.execute(sql).fetchall()


def within(old, new):
    """A later format may add fields, and nothing else."""
    if isinstance(old, dict):
        return all(key in new and within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(within, old, new))
    return old == new


def assert_whole(memory, folder):
    export_stream(memory, export := io.BytesIO(), all_scopes=True)
    texts = gzip.decompress((folder / "export.jsonl.gz").read_bytes()), export.getvalue()
    old, new = ([json.loads(line) for line in text.splitlines()[1:-1]] for text in texts)
    assert [record for record in old if not any(within(record, other) for other in new)] == []
    # A lesson whose digest has changed gets a record, which holds only its id.
    added = [record for record in new if not any(within(other, record) for other in old)]
    assert all(each["type"] == "lesson" and each["aliases"] and not each["events"] for each in added)
    assert len(new) - len(added) == len(old) > 10
    sample.check(memory, version=int(folder.name.split("-")[0].removeprefix("store")))


def test_the_present_formats_have_a_sample_that_fills_every_table():
    assert (SAMPLES / VERSIONS).is_dir(), "make one with `make promises`"
    old, schema = unpacked(SAMPLES / VERSIONS), "SELECT name, sql FROM sqlite_master ORDER BY name"
    Memory("new.db").close()
    assert query(old, schema) == query("new.db", schema), "a released migration never changes: add another"

    tables = query(old, "SELECT name FROM pragma_table_list WHERE schema = 'main' AND type != 'shadow'")
    empty = [table for (table,) in tables if not query(old, f"SELECT 1 FROM {table} LIMIT 1")]
    assert empty == [], "fill it in sample.py"


@each_sample
def test_a_store_opens_whole_and_sound(folder):
    with Memory(path := unpacked(folder), embedder=sample.embedder) as memory:
        assert_whole(memory, folder)
    checked = CliRunner().invoke(main, ["doctor", "--store", str(path), "--json"])
    assert json.loads(checked.stdout)["ok"], checked.stdout


@each_sample
def test_a_backup_leaves_a_store_and_its_copy_as_their_release_wrote_them(folder):
    def held(path):
        tables = query(path, "SELECT name, sql FROM sqlite_master ORDER BY name")
        return query(path, "PRAGMA user_version"), tables, query(path, "SELECT * FROM steps")

    before = held(path := unpacked(folder))
    made = CliRunner().invoke(main, ["doctor", "--store", str(path), "--backup", "copy.db"])
    assert made.exit_code == 0, made.output
    assert held(path) == held("copy.db") == before
    with Memory("copy.db", embedder=sample.embedder) as memory:
        assert_whole(memory, folder)


@each_sample
@pytest.mark.parametrize("place", ["path", pytest.param("url", marks=pytest.mark.heavy)])
def test_an_export_imports_whole_into_either_database(folder, place, request):
    with Memory(request.getfixturevalue(place)) as memory:
        assert [file.error for file in import_files(memory, [folder / "export.jsonl.gz"])] == [None]
        assert_whole(memory, folder)


@each_sample
def test_a_ranker_still_ranks(folder):
    with Memory(unpacked(folder), config=Config(ranker=str(folder / "ranker.npz"))) as memory:
        assert memory.resume("parcel").recall("pickup code")[0].step == 0
