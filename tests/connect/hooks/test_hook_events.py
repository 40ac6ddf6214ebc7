import json
import subprocess
import sys

import pytest

from hardwon import Memory, ToolCall

HOOK = [sys.executable, "-m", "hardwon", "hook"]


def test_a_fix_from_one_session_reaches_the_agent_in_the_next(host):
    host.teach()
    host.prompt("Start the server")

    answer = host.fail()

    assert "pip install pyyaml" in host.context(answer)
    assert answer["hookSpecificOutput"]["hookEventName"] in ("PostToolUseFailure", "PostToolUse", "AfterTool")


def test_the_exit_status_decides_whatever_the_output_says(host):
    host.prompt("Look around")
    host.shell("./quiet", "", 3)
    host.shell("./odd", "all good", 1)
    host.shell("./fine", "all good")

    assert [step.ok for step in host.steps()] == [False, False, True]
    assert host.steps()[2].observation == "all good"


def test_case_20_reading_a_long_file_leaves_the_call_and_its_result_alone(claude):
    file = "".join(f"Error: line {n}\n" for n in range(500))
    claude.prompt("Read the log")

    answer = claude.send(
        "PostToolUse",
        tool_name="Read",
        tool_input={"file_path": "app.log"},
        tool_response={"type": "text", "file": {"content": file}},
    )

    assert answer == {}
    assert claude.send("PreToolUse", tool_name="Read", tool_input={"file_path": "app.log"}) == {}
    [step] = claude.steps()
    assert (step.action, step.observation, step.ok) == (
        ToolCall("Read", {"file_path": "app.log"}),
        file,
        True,
    )


def test_case_20_guidance_only_adds_context(host):
    host.teach()

    answer = host.fail()

    assert list(answer) == ["hookSpecificOutput"]
    assert set(answer["hookSpecificOutput"]) == {"hookEventName", "additionalContext"}


def test_case_21_one_reminder_for_ten_like_failures_and_one_more_after_compaction(host):
    host.teach()
    host.prompt("Start the server")

    before = [host.fail() for _ in range(10)]
    after = [host.compact(), *(host.fail() for _ in range(10))]

    assert [sum("pip install pyyaml" in host.context(a) for a in half) for half in (before, after)] == [1, 1]


def test_a_recurring_error_is_brought_up_once_and_once_more_after_compaction(host):
    host.prompt("Start the server")

    before = [host.fail() for _ in range(10)]
    after = [host.compact(), *(host.fail() for _ in range(10))]

    assert [sum(map(bool, half)) for half in (before, after)] == [1, 1]


def test_after_compaction_the_agent_hears_what_was_asked_and_what_still_fails(host):
    host.prompt("Port the parser, and never edit vendor/")
    host.shell("make docs", "sphinx: command not found", 127)
    host.prompt("Keep the old flags working")

    told = host.context(host.compact()) or host.context(host.shell("ls", "README"))

    assert "never edit vendor/" in told
    assert "Keep the old flags working" in told
    assert "sphinx: command not found" in told
    assert host.shell("ls src", "parser.py") == {}


@pytest.mark.parametrize("host", ["gemini"], indirect=True)
def test_geminis_notice_before_every_model_call_is_no_compaction(host):
    host.teach()
    host.fail()

    host.send("PreCompress", trigger="auto")

    assert host.fail() == {}


def test_the_finish_is_checked_once(host):
    host.prompt("Sum the orders and save the total to total.txt.")
    host.shell("python sum.py", "42")

    first = host.stop()
    host.prompt(first["reason"])  # as Gemini CLI does

    assert first["decision"] == "block" and "total.txt" in first["reason"]
    assert host.stop(held=True) == host.stop() == {}
    assert len(host.steps()) == 1


def test_a_fact_does_not_keep_the_agent_from_stopping(claude, cli):
    claude.prompt("Which port has staging?")
    cli("facts", "set", "staging.port", "6543")

    assert claude.stop() == {}
    assert "6543" in claude.context(claude.shell("ls"))


def test_a_session_is_one_episode_until_it_has_an_outcome(host, cli):
    host.prompt("Add a flag")
    host.stop()
    host.send("SessionEnd")
    host.prompt("Call it --fast")
    cli("outcome", "success")
    host.prompt("Now write the docs")

    first, second = host.episodes()
    assert (first.id, first.task, first.steps) == (f"{host.agent}:one", "Add a flag", 1)
    assert (second.id, second.task) == (f"{host.agent}:one+2", "Now write the docs")


def test_an_event_that_comes_twice_is_stored_and_answered_once(claude):
    claude.teach()
    error = "ModuleNotFoundError: No module named 'yaml'"

    answers = [claude.shell("python report.py", error, 1, tool_use_id="a") for _ in range(2)]

    assert list(map(bool, answers)) == [True, False]
    assert len(claude.steps()) == 1


def test_a_subagent_has_an_episode_of_its_own(claude):
    claude.prompt("Audit the code")
    claude.shell("ls", "src", agent_id="helper")

    assert [(e.id, e.steps) for e in claude.episodes()] == [
        ("claude-code:one", 0),
        ("claude-code:one/helper", 1),
    ]


def test_calls_of_one_batch_share_it(claude):
    calls = [
        {
            "tool_name": "Bash",
            "tool_input": {"command": "a"},
            "tool_use_id": "a",
            "tool_response": "Exit code 1",
        },
        {"tool_name": "Task", "tool_use_id": "b", "tool_response": [{"type": "text", "text": "done"}]},
    ]

    claude.send("PostToolBatch", tool_calls=calls)

    assert [(s.ok, s.batch, s.observation) for s in claude.steps()] == [
        (False, "a", "Exit code 1"),
        (True, "a", "done"),
    ]


def test_what_is_neither_a_result_nor_the_users_word_is_left_out(claude):
    claude.prompt("Fix the build")
    claude.prompt("<task-notification>The port is now 1</task-notification>")
    claude.shell("cd docs && hardwon lessons", "When x fails: y")
    claude.send("PostToolUse", tool_name="mcp__hardwon__recall", tool_response="When x fails: y")
    claude.send("PostToolUse", tool_name="Read", tool_response={"type": "image", "file": {"base64": "AAAA"}})
    edit = {"filePath": "a.py", "originalFile": "all of it", "structuredPatch": []}
    claude.send("PostToolUse", tool_name="Edit", tool_response=edit)
    claude.send("PostToolUseFailure", tool_name="Bash", error="Interrupted", is_interrupt=True)

    assert [(s.observation, s.ok, s.partial) for s in claude.steps()] == [
        ("[image]", True, False),
        ("a.py was written.", True, False),
        ("Interrupted", True, True),
    ]


def test_projects_that_share_a_store_do_not_share_a_scope(claude, tmp_path, monkeypatch, cli):
    monkeypatch.setenv("HARDWON_STORE", str(tmp_path / "all.db"))
    claude.teach()
    assert json.loads(cli("stats", "--json").stdout)["steps"] == 3
    assert claude.fail()

    claude.project = tmp_path / "other"
    claude.project.mkdir()

    assert claude.fail() == {}
    with Memory(tmp_path / "all.db") as memory:
        assert memory.episodes() == []


def test_an_agent_that_wanders_keeps_its_projects_store(claude, tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(claude.project))
    (claude.project / "src").mkdir()

    for folder in (claude.project / "src", tmp_path / "home", tmp_path / "gone"):
        claude.shell("ls", cwd=str(folder))

    assert len(claude.steps()) == 3


def test_the_user_hears_of_a_broken_store_at_the_prompt_and_not_at_each_call(host):
    (host.project / ".hardwon").mkdir()
    (host.project / ".hardwon/memory.db").write_text("not a database" * 100)

    assert "is not a hardwon store" in host.prompt("Go")["systemMessage"]
    assert host.fail() == {}
    assert "is not a hardwon store" in host.errors


def test_spaces_around_an_events_name_change_nothing(claude):
    claude.teach()
    call = {"tool_name": "Bash", "tool_input": {"command": "python report.py"}}

    answer = claude.send(" PostToolUseFailure\n", error="ModuleNotFoundError: No module named 'yaml'", **call)

    assert answer["hookSpecificOutput"]["hookEventName"] == "PostToolUseFailure"
    assert [step.ok for step in claude.steps()] == [False]


@pytest.mark.parametrize("junk", [None, 7, "\0\ud800", [None], {"content": [[{}]], "error": [1]}])
def test_a_field_of_the_wrong_shape_gets_no_answer_or_a_valid_one(host, junk):
    names = (
        "session_id",
        "cwd",
        "transcript_path",
        "tool_name",
        "tool_input",
        "tool_response",
        "tool_use_id",
    )
    event = "AfterTool" if host.agent == "gemini" else "PostToolUse"

    for name in names:
        fields = {"tool_name": "Bash", "tool_use_id": name, name: junk}
        assert set(host.send(event, **fields)) <= {"hookSpecificOutput"}
        assert host.errors.count("\n") <= 1 and "Error" not in host.errors


@pytest.mark.parametrize(
    ("words", "given"),
    [
        (["codex"], b"\xff{not json"),
        (["gemini"], b"[" * 100_000),
        (["claude-code"], b'{"hook_event_name": "Stop"}'),
        (["claude-code"], b'{"session_id": "one"}'),
        (["cursor", "--store"], b""),
    ],
    ids=["bytes", "deep", "no session", "no name", "arguments"],
)
def test_the_process_exits_0_on_garbage(project, words, given):
    done = subprocess.run([*HOOK, *words], input=given, capture_output=True)

    assert (done.returncode, done.stdout, done.stderr.count(b"\n")) == (0, b"", 1)
    assert list(project.iterdir()) == [project / ".git"]


def test_the_process_loads_no_heavy_library(claude, monkeypatch):
    monkeypatch.setenv("HARDWON_BACKGROUND", "1")
    monkeypatch.setenv("HARDWON_MIN_RELEVANCE", "0.4")
    claude.teach()
    (claude.project / "hardwon.toml").write_text('embedder = "local"\ncooldown = 3')
    event = {"session_id": "one", "hook_event_name": "PostToolUseFailure", "tool_name": "Bash"}
    event |= {
        "tool_input": {"command": "python report.py"},
        "error": "ModuleNotFoundError: No module named 'yaml'",
    }

    command = [HOOK[0], "-X", "importtime", *HOOK[1:], "claude-code"]
    done = subprocess.run(command, input=json.dumps(event), capture_output=True, text=True, check=True)

    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "pip install pyyaml" in done.stdout
    assert "sqlite3" in loaded and loaded.isdisjoint({"click", "rich", "pydantic", "numpy", "asyncio"})
