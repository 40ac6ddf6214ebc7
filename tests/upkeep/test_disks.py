"""A full disk, a folder that cannot be written, and who may read what is made."""

import multiprocessing
import os
import shutil
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from stores import failures, files, hardwon, mend, refused, view

from hardwon import Memory, StoreError

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")
FULL_DISK = Path(__file__).parents[1] / "full_disk.py"
NOBODY = 65534


def passes(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_files_that_may_not_grow_give_a_clear_error_and_lose_nothing(tmp_path):
    passes(sys.executable, FULL_DISK, tmp_path, "limit")


@pytest.mark.heavy
def test_a_full_disk_gives_a_clear_error_and_loses_nothing(tmp_path, missing):
    # The mount is seen only by the processes of this command, and goes with them.
    mounted = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=12m none "$0" && exec "$@"', tmp_path]
    if not shutil.which("unshare") or subprocess.run([*mounted, "true"]).returncode:
        missing("needs leave to mount a tmpfs in a namespace of its own")
    passes(*mounted, sys.executable, FULL_DISK, tmp_path, "tmpfs")


def as_a_user(template, scenario):
    """Root may write anywhere, so a child gives that up. It gets a folder of its own, with a store in it."""

    def child():
        with Memory("memory.db") as memory:  # it may be unable to import anything afterwards
            warm_up(memory)
        if os.getuid() == 0:
            for name in (".", *files()):
                os.chown(name, NOBODY, NOBODY)
            os.setgid(NOBODY)
            os.setuid(NOBODY)
        os.environ["HOME"] = str(Path.cwd())
        scenario()

    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        shutil.copy(template, "memory.db")
        (process := multiprocessing.get_context("fork").Process(target=child)).start()
        process.join()
    assert process.exitcode == 0


def warm_up(memory):
    for command in ("doctor", "export", "search yaml", "facts", "prune --dry-run"):
        hardwon(*command.split(), "--store", "memory.db")
    mend(memory, "warm")


@pytest.mark.parametrize(("name", "mode"), [(".", 0o500), ("memory.db", 0o400)])
def test_a_store_that_cannot_be_written_is_read_and_works_again_once_it_can(template, name, mode):
    def scenario():
        content = Path("memory.db").read_bytes()
        Path(name).chmod(mode)
        with Memory("memory.db") as memory:
            assert memory.search("item1")[0].episode == "run1" and failures(memory) == {}
            assert memory.preview("Run the yaml report").status == "spoke"
            with pytest.raises(StoreError, match="cannot be written: check the permissions"):
                memory.episode("More")
            guidance = memory.resume("run1").advise()
            assert guidance.status == "failed" and "cannot be written" in guidance.reason
            assert "run1" in hardwon("export", "--store", "memory.db").stdout
            assert "cannot be written" in hardwon("doctor", "--store", "memory.db", status=1).stdout
            for command in ("facts set a 1", "prune --older-than 0s", "doctor --rebuild"):
                refused(*command.split(), "--store", "memory.db", why="cannot be written")
            if name != ".":
                hardwon("doctor", "--backup", "copy.db", "--store", "memory.db")
                Path("copy.db").unlink()
            else:
                refused("facts", "set", "a", "1", "--store", "new.db", why="cannot be created: Permission")
            assert files() == ["memory.db"] and Path("memory.db").read_bytes() == content

            Path(name).chmod(0o700)

            mend(memory, "more")
            assert failures(memory) == {}

    as_a_user(template, scenario)


def test_a_reader_without_locks_never_returns_what_a_writer_changed_under_it(template):
    def scenario():
        Path().chmod(0o500)
        with Memory("memory.db") as reader:
            with pytest.raises(StoreError, match="written to while it was read"), reader._engine.store.read():
                Path().chmod(0o700)
                with Memory("memory.db") as writer:
                    writer.episode("Grow").record("cat log", "line " * 10_000)
                    written = view(writer)
                Path().chmod(0o500)
            assert view(reader) == written
        Path().chmod(0o700)

    as_a_user(template, scenario)


def test_all_that_is_made_beside_a_store_is_its_owners_alone_whatever_the_umask(tmp_path):
    before = os.umask(0)
    try:
        with Memory("deep/er/memory.db") as memory:
            mend(memory, "run")
            for command in ("export deep/a.jsonl.gz", "doctor --backup deep/a.db", "prune", "pause"):
                hardwon(*command.split(), "--store", "deep/er/memory.db")
            made = {file.name: stat.S_IMODE(file.stat().st_mode) for file in (tmp_path / "deep").rglob("*")}
    finally:
        os.umask(before)
    assert len(made) == 7 and {name for name, mode in made.items() if mode & 0o077} == set()
