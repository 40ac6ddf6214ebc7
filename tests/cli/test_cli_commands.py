import json
import os
import shlex
import sqlite3
import subprocess
import sys
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

import pytest
from click.testing import CliRunner
from run_logs import chat, mended, session, write_lines

from hardwon import Memory
from hardwon.admin.transfer import import_files
from hardwon.cli import main


def run(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


@pytest.fixture
def log(tmp_path):
    return write_lines(tmp_path / "runs.jsonl", [mended(success=True)])


@pytest.fixture
def filled(memory, log, path, monkeypatch):
    list(import_files(memory, [log]))
    monkeypatch.setenv("HARDWON_STORE", str(path))
    return memory


def test_it_prints_its_version(hardwon):
    assert hardwon("--version").stdout == f"hardwon {version('hardwon')}\n"


def test_help_loads_no_command_and_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "hardwon", "--help"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)

    assert "lessons" in run.stdout
    assert not {"numpy", "pydantic", "rich"} & set(run.stderr.split())


def test_a_bad_file_gets_one_line_and_the_others_still_import(hardwon, log):
    Path("bad.jsonl").write_text('{"messages": []}\n{oops\n')

    run = hardwon("import", "bad.jsonl", "missing.json", log, status=1)

    bad, missing = run.stderr.splitlines()
    assert "bad.jsonl: line 2" in bad
    assert "missing.json: cannot be read" in missing
    assert "Added 1 episode and 3 steps." in run.stdout


def test_import_reports_each_file_as_json(hardwon, log):
    report = hardwon.json("import", log, "missing.json", status=1)

    assert (report["added"], report["steps"], report["errors"]) == (1, 3, [report["files"][1]["error"]])
    assert [file["format"] for file in report["files"]] == ["messages", "unknown"]


def test_tau_bench_gives_200_episodes_and_84_successes_however_often_it_is_imported(hardwon, shared_data):
    for _ in range(2):
        hardwon("import", shared_data / "traces" / "tau-bench", "--success")

        stats = hardwon.json("stats")
        assert (stats["episodes"], stats["successes"]) == (200, 84)


def test_flags_win_over_variables_and_variables_over_the_file(hardwon, monkeypatch):
    Path("hardwon.toml").write_text('scope = "file"\n')
    assert hardwon.json("stats")["scope"] == "file"

    monkeypatch.setenv("HARDWON_SCOPE", "variable")
    assert hardwon.json("stats")["scope"] == "variable"
    assert hardwon.json("stats", "--scope", "flag")["scope"] == "flag"


def test_only_the_flag_moves_an_export_to_another_scope(hardwon, filled, monkeypatch):
    hardwon("export", "backup.jsonl.gz")
    monkeypatch.setenv("HARDWON_SCOPE", "variable")

    assert "--scope default" in hardwon("import", "backup.jsonl.gz", "--store", "copy.db").stderr
    hardwon("import", "backup.jsonl.gz", "--store", "copy.db", "--scope", "flag")

    lines = hardwon("export", "--store", "copy.db", "--all-scopes").stdout.splitlines()
    assert [json.loads(line)["scope"] for line in lines[1:-1]] == ["default", "flag"]


def test_an_empty_scope_never_replaces_an_export(filled):
    run("export", "backup.jsonl")
    before = Path("backup.jsonl").read_bytes()

    refused = run("export", "backup.jsonl", "--scope", "defualt")
    assert (refused.exit_code, Path("backup.jsonl").read_bytes()) == (1, before)
    assert "backup.jsonl was kept, since scope 'defualt' is empty" in refused.stderr
    assert "is empty" in run("export", "new.jsonl", "--scope", "defualt").stderr
    assert Path("new.jsonl").is_file()


def test_an_import_leaves_out_the_calls_that_are_excluded(memory, path):
    Path("hardwon.toml").write_text('exclude_paths = [".env"]')
    log = write_lines(
        Path("runs.jsonl"), [chat("Deploy", ("cat app/.env", "REGION=north"), ("make", "done"))]
    )

    assert "calls left out by exclude_tools or exclude_paths: 1" in run("import", log, "--store", path).stderr
    [info] = memory.episodes()
    assert [step.observation for step in memory.resume(info.id).steps()] == ["done"]


def test_an_import_does_not_store_again_a_session_that_the_hooks_recorded(memory, path):
    call = {"tool_name": "Bash", "tool_input": {"command": "make"}, "tool_use_id": "call_1"}
    for event in (
        {"hook_event_name": "UserPromptSubmit", "prompt": "Build it"},
        {"hook_event_name": "PostToolUse", "tool_response": {"stdout": "done"}, **call},
    ):
        words = ["hook", "claude-code", "--store", str(path)]
        CliRunner().invoke(main, words, input=json.dumps(event | {"session_id": "s1"}))
    calls = ("hardwon stats", "nothing yet"), ("make", "done")
    then = {"timestamp": memory.episodes()[0].started_at.isoformat()}  # what is earlier would be imported
    recorded = [line | then for line in session("Build it", *calls, id="s1")]
    other = session("Build it", *calls, id="s2")
    logs = write_lines(Path("s1.jsonl"), recorded), write_lines(Path("s2.jsonl"), other)

    assert "sessions left as the hooks recorded them: 1" in run("import", *logs, "--store", path).stderr
    assert {info.id: info.steps for info in memory.episodes()} == {"claude-code:s1": 1, "claude-code:s2": 2}


def test_search_stays_in_its_scope_unless_told_to_inherit(hardwon, filled):
    assert hardwon.json("search", "pyyaml", "--scope", "other") == []

    [hit] = hardwon.json("search", "install", "pyyaml", "-k", 1, "--scope", "other", "--inherit", "default")
    assert (hit["scope"], hit["step"]) == ("default", 1)


def test_a_lesson_is_revoked_and_restored_with_options_after_either_word(hardwon, filled, path, monkeypatch):
    monkeypatch.delenv("HARDWON_STORE")
    [fix] = hardwon.json("lessons", "--kind", "fix", "--store", path)

    hardwon("lessons", "--store", path, "revoke", fix["id"], "--reason", "pinned now")
    listed = hardwon("lessons", "--state", "revoked", "list", "--store", path).stdout
    assert listed.startswith(f"{fix['id']}  fix, 1 episode, revoked: pinned now\n")

    hardwon("lessons", "restore", fix["id"], "--store", path)
    assert filled.lessons.list(state="revoked") == []


def test_a_short_page_of_lessons_says_how_to_get_the_next(hardwon, filled):
    assert "--offset 1" in hardwon("lessons", "--limit", 1).stderr


def test_stats_shows_failures_and_missing_vectors(hardwon, filled, path):
    class Broken:
        name = "broken"

        def propose(self, situation):
            raise RuntimeError("out of order")

    with Memory(path, advisors=[Broken()], embedder=lambda texts: [[1.0, 0.0] for _ in texts]) as memory:
        memory.episode("Try").advise()

    stats = hardwon.json("stats")

    assert [stats[key] for key in ("episodes", "successes", "steps", "facts")] == [2, 1, 3, 0]
    assert (stats["lessons"]["fix"], stats["ledger"]["failed"]) == (1, 1)
    assert (stats["embedder"], stats["missing_vectors"]) == ("a callable", 5)
    assert "out of order" in hardwon("stats").stdout


def test_stored_text_reaches_the_terminal_as_plain_characters(hardwon, tmp_path):
    odd = "[bold]report[/red] \x1b[2J \x9b \ud800"
    log = write_lines(tmp_path / "\x1b[2J.jsonl", [chat(odd, ("make", odd), success=True)])

    shown = [hardwon(*args).stdout for args in (("import", log), ("search", "report"), ("lessons",))]

    assert all("\\x1b[2J" in text and "\x1b" not in text and "\x9b" not in text for text in shown)
    assert "[bold]report[/red]" in shown[1]


def test_progress_shows_on_a_terminal_and_leaves_standard_output_alone(hardwon, log, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    screen, terminal = os.openpty()
    with hardwon.start("import", log, "--json", stderr=terminal) as process:
        assert json.load(process.stdout)["added"] == 1

    os.write(terminal, b"end\n")  # so that the read cannot wait for ever
    assert b"runs.jsonl" in os.read(screen, 1 << 16)
    os.close(screen)
    os.close(terminal)


def test_importing_a_backup_says_what_to_do(hardwon):
    hardwon("facts", "set", "port", "1")
    hardwon("doctor", "--backup", "monday.db")
    assert "hardwon export --store FILE" in hardwon("import", "monday.db", status=1).stderr


@pytest.mark.parametrize("command", [("stats",), ("search", "x"), ("lessons",)])
def test_reading_a_missing_store_says_so_and_creates_nothing(hardwon, tmp_path, command):
    note = hardwon(*command).stderr
    assert "there is no store at" in note and "check the path" not in note
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("args", "status", "cause"),
    [
        (("export", "out.jsonl", "--store", "typo.db"), 1, "there is no store at typo.db"),
        (("export", "nowhere/out.jsonl"), 1, "nowhere/out.jsonl: No such file or directory"),
        (("export", "--all-scopes", "--scope", "a"), 2, "not both"),
        (("lessons", "restore", "nope"), 1, "has no lesson 'nope'"),
        (("stats", "--scope", ""), 1, "a scope must be"),
        (("search", "x", "-k", 0), 2, "-k"),
        (("serch",), 2, "Did you mean 'search'?"),
        (("--json", "stats"), 2, "Options follow the command's name"),
    ],
)
def test_a_mistake_gets_one_line(hardwon, filled, args, status, cause):
    [line] = hardwon(*args, status=status).stderr.splitlines()
    assert cause in line


@pytest.mark.parametrize(
    ("words", "why"),
    [
        ("facts --prefix a set port 1", "--prefix is no option of 'set'"),
        ("lessons --inherit team restore x", "--inherit is no option of 'restore'"),
        ("mcp --max-rate 5", "--max-rate needs --http"),
        ("replay log.json --scope a", "--scope needs --store"),
        ("train strategy --export rows.jsonl --max-tokens 9", "--max-tokens needs --out"),
        ("train strategy --rows 5", "--rows needs --out or --export"),
        ("eval persistence --timeout nan", "must be a number"),
        ("eval persistence --temperature nan", "must be a number"),
        ("install codex --store ''", "cannot be empty"),
        ("install codex --scope ''", "scope must be"),
        ("pause --store ''", "must be a path"),
        ("resume --store typo.db", "there is no store at typo.db"),
    ],
)
def test_an_option_that_would_have_no_effect_is_refused(tmp_path, words, why):
    result = run(*shlex.split(words))

    assert result.exit_code and why in result.stderr
    assert list(tmp_path.iterdir()) == []


def test_a_pause_can_be_ended_after_its_store_is_gone(path):
    Memory(path).close()
    assert run("pause", "--store", path).exit_code == 0
    path.unlink()

    assert run("resume", "--store", path).exit_code == 0
    assert not Path(f"{path}.paused").exists()


@pytest.mark.parametrize("words", [("erase", "--everything", "--yes"), ("replay", "runs.jsonl")])
def test_a_mistyped_scope_does_not_pass_in_silence(filled, path, words):
    result = run(*words, "--store", path, "--scope", "typo")

    assert result.exit_code == 0 and "scope 'typo'" in result.stderr and "Erased" not in result.stdout


@pytest.mark.parametrize("kind", ["text", "foreign", "newer"])
def test_a_file_that_is_not_a_store_of_ours_is_refused_untouched(hardwon, log, path, kind):
    if kind == "text":
        path.write_text("my notes\n" * 100)
    else:
        if kind == "newer":
            Memory(path).close()
        with closing(sqlite3.connect(path)) as database:
            database.execute("PRAGMA user_version = 99" if kind == "newer" else "CREATE TABLE mine (x)")
    before = {file: file.read_bytes() for file in path.parent.iterdir()}

    [line] = hardwon("import", log, "--store", path, status=1).stderr.splitlines()

    assert ("newer hardwon" if kind == "newer" else "not a hardwon store") in line
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == before


@pytest.mark.parametrize("command", ["export", "lessons", "stats"])
def test_a_closed_pipe_ends_a_command_quietly(hardwon, filled, command):
    with hardwon.start(command) as process:
        process.stdout.close()

        assert process.stderr.read() == ""


def test_the_stats_of_a_missing_store_name_the_one_that_was_asked_for():
    assert json.loads(run("stats", "--store", "typo.db", "--json").stdout)["store"] == "typo.db"
