import json
import subprocess
import tempfile

import pytest

from hardwon import Memory

UV = "no!! this repo is uv only"


def before(host, command, **fields):
    name, tool = ("BeforeTool", "run_shell_command") if host.agent == "gemini" else ("PreToolUse", "Bash")
    answer = host.send(name, tool_name=tool, tool_input={"command": command}, **fields)
    assert "allow" not in json.dumps(answer)
    return answer


def denial(answer):
    own = answer.get("hookSpecificOutput", {})
    if own.get("permissionDecision") == "deny":
        return own["permissionDecisionReason"]
    return answer["reason"] if answer.get("decision") == "deny" else ""


def test_a_call_is_held_once_for_each_agent_and_turn(host, cli):
    assert before(host, "npm install") == {}
    cli("rules", "add", "Use pnpm.", "--never-run", "npm install")
    host.prompt("Add left-pad")

    assert before(host, "pnpm install") == {}
    assert "Use pnpm." in denial(before(host, "npm install left-pad"))
    assert denial(before(host, "npm install left-pad", agent_id="helper"))
    again = before(host, "npm install left-pad")
    assert not denial(again) and "went ahead" in again["systemMessage"]
    host.prompt("And right-pad")
    assert denial(before(host, "npm install left-pad"))


@pytest.mark.parametrize("other", ["../other é", ".worktrees/fix"])
def test_a_check_holds_in_another_worktree_than_the_sessions(claude, cli, other):
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com"]
    for words in (["init"], ["commit", "--allow-empty", "-m", "a"], ["worktree", "add", "--detach", other]):
        subprocess.run([*git, *words], check=True, capture_output=True)
    cli("rules", "add", "Leave generated files alone.", "--never-edit", "gen/**")
    claude.prompt("Fix it on a branch")

    assert denial(before(claude, f"cd '{other}' && rm gen/a.py"))
    assert not denial(before(claude, f"rm '{other}/docs/gen/a.md' ../unrelated/gen/a.py"))


def test_each_prompt_of_a_headless_run_is_a_turn(claude, cli, monkeypatch):
    monkeypatch.setenv("CI", "true")
    monkeypatch.delenv("HARDWON_LEARN_RULES")
    cli("rules", "add", "Use pnpm.", "--never-run", "npm install")
    for prompt in ("One", "Two"):
        claude.prompt(prompt)
        assert denial(before(claude, "npm install"))


def test_the_edits_of_a_subagent_count_at_the_finish(host, cli):
    cli("rules", "add", "Test before you finish.", "--at-finish", "--run-first", "make test")
    host.prompt("Fix the parser")
    host.shell("make test")
    assert host.stop() == {}
    host.shell("echo 1 > parser.py", agent_id="helper")
    assert "Test before you finish." in host.stop()["reason"]
    host.shell("make test")
    assert host.stop(held=True) == {}


def test_an_agent_is_taught_checks_once_it_has_saved_a_rule(host, monkeypatch):
    monkeypatch.setenv("HARDWON_LEARN_RULES", "ask")
    assert "Check:" not in json.dumps([host.start(), host.prompt(UV)])
    answer = host.stop(reply=f'Remember: Install with uv, not pip. (you said: "{UV}")')
    with Memory() as memory:
        [rule] = memory.rules.list()
    assert f"Check: {rule.id}" in (answer.get("reason") or host.context(answer))

    answer = host.stop(held=True, reply=f'Check: {rule.id} --never-run "pip install"')
    assert list(answer) == ["systemMessage"] and "--no-check" in answer["systemMessage"]
    host.session = "two"
    assert UV in denial(before(host, "pip install x"))


def test_the_pause_and_shadow_mode_hold_nothing(claude, cli, monkeypatch):
    cli("rules", "add", "Use pnpm.", "--never-run", "npm install", "--strict")
    cli("pause")
    assert before(claude, "npm install") == {}
    cli("resume")
    monkeypatch.setenv("HARDWON_SHADOW", "true")
    assert list(before(claude, "npm install")) == ["systemMessage"]


def test_if_memory_fails_the_call_goes_through_and_the_user_is_told_once(
    host, project, monkeypatch, tmp_path
):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (project / ".hardwon").mkdir()
    (project / ".hardwon/memory.db").write_bytes(b"not a database" * 100)
    assert list(before(host, "ls")) == ["systemMessage"]
    assert before(host, "ls") == {}


def test_a_check_is_tried_on_the_past_and_edited(claude, cli):
    claude.prompt("Add left-pad")
    claude.shell("npm install left-pad")
    cli("rules", "add", "Use pnpm.", "--never-run", "npm install")
    with Memory() as memory:
        [rule] = memory.rules.list()

        assert "npm install left-pad" in cli("rules", "try", rule.id).output
        assert "left-pad" not in cli("rules", "try", "--never-run", "yarn").output
        for options, check in [
            (["--strict"], {"never_run": "npm install", "strict": True}),
            (["--never-edit", "package-lock.json"], {"never_edit": "package-lock.json", "strict": True}),
            (["--lenient"], {"never_edit": "package-lock.json"}),
            (["--no-check"], None),
        ]:
            cli("rules", "edit", rule.id, *options)
            assert memory.rules.get(rule.id).check == check
