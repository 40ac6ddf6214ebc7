import re
import subprocess
import sys

import httpx
import pytest
from click.testing import CliRunner
from proxying import Agent, Provider, calling, story

from hardwon import Memory
from hardwon.cli import main
from hardwon.connect.server import running


def test_it_proxies_until_it_is_terminated(path, monkeypatch):
    monkeypatch.setenv("HARDWON_EPISODE", "given")
    with Provider(calling("ls")) as provider:
        command = [sys.executable, "-m", "hardwon", "serve", "--port", "0", "--store", path]
        command += ["--upstream", provider.url, "--memory-timeout", "60"]
        with subprocess.Popen(command, stderr=subprocess.PIPE) as server:
            try:
                url = re.search(r"http://127.0.0.1:\d+", server.stderr.readline().decode())[0]
                with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
                    assert client.get("/health").json()["status"] == "ok"
                    Agent(client).turn("a")
            finally:
                server.terminate()
            assert server.wait(60) == 0 and b"Traceback" not in server.stderr.read()
    with Memory(path) as memory:
        assert story(memory, "given") == [("ls", None)]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--host", "0.0.0.0"], "needs a token"),
        (["--upstream", "localhost"], "must be a URL"),
        (["--memory-timeout", "nan"], "must be a number"),
        (["--episode", "a"], "--episode needs --upstream"),
        ([], "choose another --host or --port"),
    ],
)
def test_a_mistake_is_one_line_and_creates_no_store(path, arguments, words):
    with running.listen("127.0.0.1", 0) as taken:
        port = str(taken.getsockname()[1])
        result = CliRunner().invoke(main, ["serve", "--port", port, "--store", str(path), *arguments])
    assert result.exit_code and words in result.stderr and result.stderr.count("\n") == 1
    assert not path.exists()
