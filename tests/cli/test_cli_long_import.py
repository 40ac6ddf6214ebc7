import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from run_logs import chat, write_lines

from hardwon import Memory

RUNS, STEPS = 1000, 10


@pytest.fixture
def log(tmp_path):
    calls = [(f"make part{n}", f"built part {n}") for n in range(STEPS)]
    return write_lines(
        tmp_path / "long.jsonl", (chat(f"Build {n}", *calls, success=True) for n in range(RUNS))
    )


def wait_for_first_episode(memory, importer):
    while not memory.episodes(limit=1):
        assert importer.poll() is None, importer.stderr.read()
        time.sleep(0.005)


def test_case_13_others_use_the_store_during_an_import_that_is_killed_and_redone(hardwon, log, memory, path):
    stop = threading.Event()

    def read():
        with Memory(path) as reader:
            while not stop.wait(0.02):
                reader.search("built")
                assert all((info.steps, info.success) == (STEPS, True) for info in reader.episodes())

    with ThreadPoolExecutor(4) as pool, hardwon.start("import", log, "--store", path) as importer:
        readers = [pool.submit(read) for _ in range(4)]
        try:
            wait_for_first_episode(memory, importer)
            importer.kill()
            importer.wait()
        finally:
            stop.set()
    assert [reader.exception() for reader in readers] == [None] * 4
    stored = len(memory.episodes(limit=RUNS))
    assert 0 < stored < RUNS

    with hardwon.start("import", log, "--store", path) as importer:
        while importer.poll() is None:
            memory.scoped("agent").episode("Meanwhile")
            time.sleep(0.05)

        assert f"{stored:,} already stored" in importer.stdout.read()
    stats = hardwon.json("stats", "--store", path)
    assert (stats["episodes"], stats["successes"], stats["steps"]) == (RUNS, RUNS, RUNS * STEPS)


def test_ctrl_c_gives_no_traceback(hardwon, log, memory, path):
    def heed_interrupts():  # which a test run in the background would hand down as ignored
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with hardwon.start("import", log, "--store", path, preexec_fn=heed_interrupts) as importer:
        wait_for_first_episode(memory, importer)
        importer.send_signal(signal.SIGINT)

        assert importer.communicate()[1].strip() == ""
    assert importer.returncode == 130
