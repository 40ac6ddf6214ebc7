"""What is typed while the store is locked is recorded later. What is typed in a pause is not."""

import os
import sqlite3
from contextlib import closing, contextmanager

import pytest
from claude_lines import call, line, told, write

from hardwon import Memory
from hardwon.connect.hooks.unrecorded import Unrecorded

SAID = "No, install packages with uv, not pip"
LINE = f'Done.\n\nRemember: Install packages with uv, not pip. (you said: "{SAID}")'


@pytest.fixture(autouse=True)
def impatient(home, monkeypatch):
    monkeypatch.setenv("HARDWON_BUSY_TIMEOUT", "0")


@contextmanager
def locked(host):
    with closing(sqlite3.connect(host.project / ".hardwon/memory.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        yield


def logged(agent, prompt):
    return {
        "claude-code": line("user", prompt),
        "codex": {"payload": {"role": "user", "content": [{"type": "input_text", "text": prompt}]}},
        "gemini": {"type": "user", "content": [{"text": prompt}, {"text": "<hook_context>a</hook_context>"}]},
    }[agent]


def test_prompts_that_met_a_lock_are_recorded_once_and_in_order_and_teach_their_rule(host, home):
    host.prompt("Build it"), host.shell("make"), host.shell("make docs")
    with locked(host):
        assert "locked" in host.prompt("Add requests")["systemMessage"]
        host.prompt(SAID)
        host.shell("uv lock")
    (note,) = home.rglob("*.unrecorded")
    assert "requests" not in note.read_text()
    write(host._transcript, *(logged(host.agent, each) for each in ("Build it", "Add requests", SAID)))
    host.shell("uv add requests"), host.shell("uv sync"), host.stop(reply=LINE)

    assert told(host.steps()) == [True, True, ("typed", "Add requests"), ("typed", SAID), True, True]
    assert not note.exists()
    with Memory() as memory:
        assert [rule.state for rule in memory.rules.list()] == ["active"]


def test_a_first_prompt_that_met_a_lock_is_the_task(host):
    host.start()
    with locked(host):
        host.prompt(SAID)
    write(host._transcript, logged(host.agent, SAID))
    host.prompt("Go on")

    assert [episode.task for episode in host.episodes()] == [SAID]
    assert told(host.steps()) == [("typed", "Go on")]


def test_a_transcript_that_lags_is_asked_again_until_the_turn_ends(host, home):
    host.prompt("Build it")
    with locked(host):
        host.prompt("Never logged"), host.prompt(SAID)
    host.shell("uv sync")
    write(host._transcript, logged(host.agent, SAID))
    host.stop()

    assert told(host.steps()) == [True, ("typed", SAID)] and not list(home.rglob("*.unrecorded"))


def test_a_prompt_of_a_pause_stays_out_though_the_store_was_locked(host, cli):
    host.prompt("Build it")
    with locked(host):
        host.prompt(SAID)
        cli("pause")
        host.prompt("Something private")
        cli("resume")
    write(host._transcript, logged(host.agent, SAID), logged(host.agent, "Something private"))
    host.stop()

    assert told(host.steps()) == [("typed", SAID)]


def answer_while_locked(claude):
    asked = {"questions": [{"question": "Which?", "options": [{"label": "pip"}]}]}
    given = asked | {"answers": {"Which?": SAID}}
    claude.start()
    write(claude._transcript, logged(claude.agent, "Install it"))
    with locked(claude):
        claude.prompt("Install it")
        claude.send("PostToolUse", tool_name="AskUserQuestion", tool_input=asked, tool_response=given)
    result = f'User has answered your questions: "Which?"="{SAID}". You can now continue with them.'
    answered = call("q", result, tool="AskUserQuestion", given=asked, toolUseResult=given)
    write(claude._transcript, logged(claude.agent, "Install it"), *answered)
    claude.stop()


def test_an_answer_that_met_a_lock_is_recorded(claude):
    answer_while_locked(claude)

    assert told(claude.steps()) == [("typed", SAID)]


def test_an_answer_to_an_excluded_tool_stays_out_though_the_store_was_locked(claude):
    (claude.project / "hardwon.toml").write_text('exclude_tools = ["AskUserQuestion"]')
    answer_while_locked(claude)

    assert told(claude.steps()) == []


def test_the_note_of_a_session_that_never_went_on_is_deleted_in_time(claude, home):
    claude.start()
    for claude.session in ("abandoned", "recent", "present"):
        with locked(claude):
            claude.prompt(SAID)
        if claude.session == "abandoned":
            os.utime(old := next(home.rglob("*.unrecorded")), (0, 0))

    assert not old.exists() and len(list(home.rglob("*.unrecorded"))) == 2


@pytest.mark.parametrize("undo", [("init", "--undo", "--yes"), ("install", "claude-code", "--undo")])
def test_undoing_keeps_a_note_that_waits_and_leaves_nothing_once_it_is_stored(claude, cli, home, undo):
    claude.prompt("Build it")
    with locked(claude):
        claude.prompt(SAID)
    write(claude._transcript, logged("claude-code", "Build it"), logged("claude-code", SAID))

    assert "stays: it notes prompts" in cli(*undo).stderr
    claude.stop()
    assert ("typed", SAID) in told(claude.steps())
    assert not cli(*undo).stderr and not (home / ".local/state/hardwon").exists()


def test_a_note_for_a_database_is_found_from_another_folder(tmp_path, monkeypatch):
    session = "claude-code:one", "postgresql://localhost/memory", "default"
    Unrecorded(*session).note([SAID])
    (tmp_path / "src").mkdir()
    monkeypatch.chdir(tmp_path / "src")

    assert Unrecorded(*session)
