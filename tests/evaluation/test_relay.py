import runpy
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

from hardwon import ModelRequest

relay = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/relay.py")))


def test_an_agent_reads_each_prompt_and_its_reply_arrives_as_typed(tmp_path):
    relay.prepare(folder := tmp_path / "a folder")
    model = relay.Relay(folder)

    def play():
        replies = [model.complete(ModelRequest(system="Be brief.", prompt=f"Step {n}")).text for n in (1, 2)]
        relay.close(model.box)
        return replies

    def answer(*words):
        command = [folder / "answer", model.box.name, *words]
        return subprocess.run(command, capture_output=True, text=True, check=True, timeout=60).stdout

    with ThreadPoolExecutor(1) as pool:
        played = pool.submit(play)
        while not relay.waiting(folder):
            time.sleep(0.01)
        prompts = [answer(), answer("100% of $HOME\\n"), answer("-n")]

    assert prompts == ["Be brief.\n\nStep 1\n", "Be brief.\n\nStep 2\n", f"{relay.OVER}\n"]
    assert played.result() == ["100% of $HOME\\n", "-n"]
    assert relay.waiting(folder) == []
