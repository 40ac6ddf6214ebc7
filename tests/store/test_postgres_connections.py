"""PostgreSQL under other writers, forks, restarts and a network that fails."""

import socket
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext, suppress

import postgres
import pytest

from hardwon import Config, Memory, StoreError
from hardwon.store import Store

pytestmark = pytest.mark.heavy


class Relay:
    """Stands between a client and the server, and can lose the answer to a commit, or every answer."""

    def __init__(self, port):
        self._listener, self._port = socket.create_server(("127.0.0.1", 0)), port
        self.port = self._listener.getsockname()[1]
        self.cut_commit = self.mute = False
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                ends = client, socket.create_connection(("127.0.0.1", self._port))
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=self._pass, args=pair, daemon=True).start()

    def _pass(self, source, target):
        with source, suppress(OSError):
            while data := source.recv(65536):
                if self.cut_commit and b"C\0\0\0\x0bCOMMIT\0" in data:  # the server's word that it is done
                    self.cut_commit = False
                    break
                if not self.mute:
                    target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def relayed(postgres_server, url):
    with closing(Relay(postgres_server.port)) as relay:
        direct = f":{postgres_server.port}/"
        with Memory(url.replace(direct, f":{relay.port}/")) as memory:
            yield relay, memory.episode("task")
            relay.mute = False


@contextmanager
def writing(url, scopes=()):
    with closing(Store.open(url)) as other, other.write(scopes) as tx:
        yield tx


def test_a_commit_whose_answer_is_lost_says_so_and_is_not_doubled_by_a_repeat(relayed):
    relay, episode = relayed
    relay.cut_commit = True
    with pytest.raises(StoreError, match=r"may or may not be stored.*same id or call_id"):
        episode.record("deploy", "done", call_id="c1")
    assert len(episode.steps()) == 1
    assert episode.record("deploy", "done", call_id="c1") == 0
    assert len(episode.steps()) == 1


def test_advice_with_a_timeout_does_not_wait_for_a_server_that_hangs(relayed):
    relay, episode = relayed
    relay.mute = True
    guidance = episode.advise(timeout=0.05)
    assert guidance.status == "failed" and "does not answer" in guidance.reason


def test_a_restart_goes_unnoticed_and_an_outage_is_named_and_then_over(postgres_server, caplog):
    with postgres.Server(fsync="off") as server, Memory(server.url()) as memory:
        episode = memory.episode("task")
        with ThreadPoolExecutor(4) as threads:  # so that several connections go stale
            list(threads.map(lambda n: episode.record(f"step {n}", "ok"), range(8)))
        server.stop()
        server.start()
        assert episode.record("after", "ok") == 8

        server.stop(immediate=True)
        database = memory._engine.store.database
        with pytest.raises(StoreError, match="cannot be reached") as error, database.patience(0.5):
            episode.record("during", "ok")
        assert postgres.PASSWORD not in f"{error.value}{caplog.text}" and not caplog.records
        server.start()
        assert episode.record("at last", "ok") == 9


@pytest.mark.parametrize(("busy_timeout", "timeout"), [(0.05, None), (1_000_000, 0.05)])
def test_a_locked_store_fails_advice_and_blocks_no_reader(url, busy_timeout, timeout):
    with Memory(url) as patient:
        patient.episode("kept", id="e")
        with Memory(url, config=Config(busy_timeout=busy_timeout)) as memory, writing(url):
            guidance = memory.resume("e").advise(timeout=timeout)
            assert guidance.status == "failed" and "locked" in guidance.reason
            assert patient.search("kept")
        assert patient.resume("e").advise().status == "silent"


@pytest.mark.parametrize(
    ("held", "wanted", "waits"),
    [
        (["a"], ["b"], False),
        (["a", "shared"], ["b", "shared"], False),
        (["a"], ["a"], True),
        (["a", "shared"], ["shared"], True),
        (["shared"], ["a", "shared"], True),
        (["a"], [], True),
        ([], ["a"], True),
    ],
)
def test_writers_wait_for_each_other_only_where_one_writes_what_the_other_reads(url, held, wanted, waits):
    refused = pytest.raises(StoreError, match="locked") if waits else nullcontext()
    with closing(Store.open(url, busy_timeout=60)) as store:
        patience = store.database.patience(0.05 if waits else 60)
        with writing(url, held), refused, patience, store.write(wanted) as tx:
            tx.meta.set("written", "yes")
        with store.read() as tx:
            assert tx.meta.get("written") == (None if waits else "yes")


def test_recording_advising_and_finishing_wait_for_no_other_scope(url):
    with Memory(url) as memory, writing(url, ["another"]):
        episode = memory.episode("task")
        episode.record("ls", "ok")
        assert episode.advise().status == "silent"
        episode.finish(success=True)


def test_a_turn_keeps_out_its_own_name_and_nothing_else(url):
    with Memory(url) as memory, closing(Store.open(url)) as other, other.database.turn("session"):
        database = memory._engine.store.database
        with database.turn("another"):
            assert memory.erase(episode=memory.episode("task").id)
        with pytest.raises(StoreError, match="locked"), database.patience(0.05), database.turn("session"):
            pass


def test_a_database_that_is_read_only_refuses_writes_and_can_be_searched(url):
    with Memory(url) as memory:
        memory.episode("kept")
    with Memory(f"{url}&options=-c%20default_transaction_read_only%3Don") as memory:
        with pytest.raises(StoreError, match="cannot be written"):
            memory.episode("task")
        assert memory.search("kept")


def test_a_reader_sees_one_moment(url):
    with closing(Store.open(url)) as store, store.read() as tx:
        assert tx.meta.get("name") is None
        with writing(url) as other:
            other.meta.set("name", "value")
        assert tx.meta.get("name") is None


def test_a_change_that_goes_on_after_a_failed_statement_is_not_acknowledged(url):
    with closing(Store.open(url)) as store:
        with pytest.raises(StoreError, match="none of it was stored"), store.write() as tx:
            tx.meta.set("name", "value")
            with suppress(StoreError), store.database.transaction(write=True) as db:
                db.execute("SELECT 1 / 0")
        with store.read() as tx:
            assert tx.meta.get("name") is None


def test_many_threads_share_a_few_connections(postgres_server, url):
    with Memory(f"{url}&application_name=counted") as memory, ThreadPoolExecutor(40) as threads:
        episode = memory.episode("task")
        indexes = threads.map(lambda n: episode.record("ls", "ok", call_id=str(n // 2)), range(120))
        assert sorted(indexes) == sorted([*range(60)] * 2)
        [(count,)] = postgres_server.sql(
            "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'counted'"
        )
        assert 1 <= count <= 10


def test_processes_that_start_together_migrate_once(url):
    together = threading.Barrier(6)

    def start(n):
        together.wait()
        with Memory(url) as memory:
            memory.episode("task", id=str(n))

    with ThreadPoolExecutor(6) as threads:
        list(threads.map(start, range(6)))
    with Memory(url) as memory:
        assert sorted(info.id for info in memory.episodes()) == list("012345")


def test_forked_children_leave_the_connections_of_their_parent_alone(url):
    program = """
        import os, sys, threading, warnings
        from hardwon import Memory
        warnings.simplefilter("ignore", DeprecationWarning)
        memory = Memory(sys.argv[1])
        episode = memory.episode("task")
        writer = threading.Thread(target=lambda: [episode.record("thread", "ok") for _ in range(100)])
        writer.start()
        for n in range(4):
            if os.fork() == 0:
                if n % 2:
                    episode.record("child", "ok")
                if n < 2:
                    memory.close()
                sys.exit()
        writer.join()
        print([os.wait()[1] for _ in range(4)], len(episode.steps()))
    """
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(program), url], capture_output=True, text=True, timeout=300
    )
    assert (done.stdout.strip(), done.stderr) == ("[0, 0, 0, 0] 102", "")
