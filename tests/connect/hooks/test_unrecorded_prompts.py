"""What is typed while the store is locked is recorded later. What is typed in a pause is not."""

import sqlite3
from contextlib import closing, contextmanager

import pytest
from claude_lines import call, line, told, write

from hardwon import Memory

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


def test_an_answer_that_met_a_lock_is_recorded(claude):
    asked = {"questions": [{"question": "Which?", "options": [{"label": "pip"}]}]}
    given = asked | {"answers": {"Which?": SAID}}
    claude.prompt("Install it")
    with locked(claude):
        claude.send("PostToolUse", tool_name="AskUserQuestion", tool_input=asked, tool_response=given)
    result = f'User has answered your questions: "Which?"="{SAID}". You can now continue with them.'
    write(claude._transcript, *call("q", result, tool="AskUserQuestion", given=asked, toolUseResult=given))
    claude.stop()

    assert told(claude.steps()) == [("typed", SAID)]
