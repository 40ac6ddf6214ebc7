"""The commands and the hooks, where the store is a URL."""

import json
import re
import subprocess
import sys
from pathlib import Path

import postgres
import pytest
from click.testing import CliRunner
from fleet import Served
from manual.blocks import parse
from proxying import ERROR, FIX, serving, teach_the_fix
from run_logs import chat, write_lines

from hardwon import Memory, inspector
from hardwon.cli import main

pytestmark = pytest.mark.heavy
ROOT = Path(__file__).parents[2]


@pytest.fixture
def hardwon(url):
    def run(*words, status=0, event=None):
        result = CliRunner().invoke(main, [*map(str, words), "--store", url], input=json.dumps(event))
        assert result.exit_code == status and postgres.PASSWORD not in result.output, result.output
        return result.output

    return run


@pytest.fixture
def memory(url):
    with Memory(url) as memory:
        teach_the_fix(memory)
        yield memory


def test_a_command_that_only_reads_creates_no_store(hardwon, postgres_server, url):
    assert "there is no store at postgresql://hardwon@" in hardwon("stats")
    for words in (["export", "copy.jsonl"], ["pause"], ["doctor"]):
        assert "no store" in hardwon(*words, status=1)
    assert postgres_server.sql("SELECT current_schema()", url) == [(None,)]


def test_the_commands_work_and_leave_no_file_or_password_behind(hardwon, memory, tmp_path):
    assert json.loads(hardwon("stats", "--json"))["steps"] == 3
    assert FIX in hardwon("search", "pyyaml") and FIX in hardwon("lessons")
    hardwon("doctor", "--rebuild")
    hardwon("prune")
    hardwon("export", "copy.jsonl")
    assert "PGPASSWORD" in hardwon("install", "claude-code", status=2)
    assert [file.name for file in tmp_path.iterdir()] == ["copy.jsonl"]
    assert postgres.PASSWORD not in (tmp_path / "copy.jsonl").read_text()


def test_a_replay_starts_from_a_copy(hardwon, memory, tmp_path):
    log = write_lines(tmp_path / "run.jsonl", [chat("Start it", ("python server.py", ERROR), ("ls", ""))])
    [said] = json.loads(hardwon("replay", log, "--json"))["reminders"]
    assert FIX in said["text"] and len(memory.episodes()) == 1


def test_a_pause_holds_for_every_server(hardwon, memory):
    step = {"action": "ls", "observation": ""}
    with serving(memory) as client:
        inspector.mount(client.app, ())
        for command, state, index in (("pause", "paused", None), ("resume", "ok", 3)):
            hardwon(command)
            assert client.get("/health").json()["memory"] == state
            assert client.post("/api/v1/episodes/teacher/steps", json=step).json() == {"index": index}
            page = client.get(f"{inspector.ROOT}/").text
            assert ("Memory is paused" in page) == (state == "paused") and postgres.PASSWORD not in page


def test_hooks_learn_in_the_scope_of_their_project_unless_paused(hardwon, memory, tmp_path):
    def hook(name, **fields):
        event = {"session_id": "one", "cwd": str(tmp_path), "hook_event_name": name, **fields}
        return hardwon("hook", "claude-code", event=event)

    failure = {"tool_name": "Bash", "tool_input": {"command": "python server.py"}, "error": ERROR}
    hook("UserPromptSubmit", prompt="Start the server")
    hardwon("pause")
    assert hook("PostToolUseFailure", tool_use_id="a", **failure) == ""
    hardwon("resume")
    assert FIX in hook("PostToolUseFailure", tool_use_id="b", **failure)
    assert [info.steps for info in memory.scoped(str(tmp_path.resolve())).episodes()] == [1]
    assert "which this project's hooks write to" in hardwon("stats")


def test_the_image_and_the_compose_file_give_commands_that_work(url, require):
    """Neither is built here, so their words are held to the parser, and the health check to a server."""
    require("yaml", "dev-heavy")
    import yaml

    check, default = map(json.loads, re.findall(r"CMD (\[.*\])", (ROOT / "Dockerfile").read_text()))
    services = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]
    for words in (default, services["one"]["command"], services["two"]["command"]):
        parse(main, words)
    with Served(url) as server:
        subprocess.run([sys.executable, "-c", check[2].replace("8765", str(server.port))], check=True)
