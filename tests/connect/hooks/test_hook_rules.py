"""Rules through the hooks: who is told, who is asked, and what is learned."""

import json
import os
import shlex
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import pytest

from hardwon import Memory
from hardwon.text.words import count_tokens

RULE = "Install packages with uv, not pip."
SAID = "No, install packages with uv, not pip"
LINE = f'Done.\n\nRemember: {RULE} (you said: "install packages with uv, not pip")'
ASKED = "Remember: RULE"
OWN_FILE = {"claude-code": "CLAUDE.md", "codex": "AGENTS.md", "gemini": "GEMINI.md"}


@pytest.fixture(autouse=True)
def by_default(home, monkeypatch):
    monkeypatch.delenv("HARDWON_LEARN_RULES")


def add(text=RULE, store=None, **more):
    with Memory(store) as memory:
        return memory.rules.add(text, user=memory.local_user, **more)


def active(store=None, scope="default"):
    with Memory(store, scope=scope) as memory:
        return [rule.text for rule in memory.rules.list() if rule.state == "active"]


def heard(host, *answers):
    return "\n".join(map(host.context, answers))


def test_what_is_said_once_is_told_to_the_next_session(host):
    assert ASKED in host.context(host.start())
    host.prompt(SAID)
    notice = host.stop(reply=LINE)["systemMessage"]
    host.session = "two"

    assert RULE in notice and "hardwon rules revoke" in notice
    assert RULE in host.context(host.start())
    assert [episode.id for episode in host.episodes()] == [f"{host.agent}:one"]


@pytest.mark.parametrize("starts", [True, False])
def test_a_context_hears_the_brief_once(host, starts, monkeypatch):
    monkeypatch.setenv("HARDWON_CHECK", "true")
    add()
    answers = ([host.start()] if starts else []) + [host.prompt("Build it"), host.shell("make"), host.stop()]
    answers += [host.start("resume"), host.prompt("Now ship it"), host.shell("make ship"), host.stop()]
    answers += [host.prompt("And again"), host.start("resume"), host.shell("make again")]

    assert len(host.episodes()) == 3
    assert RULE in host.context(answers[0])
    assert heard(host, *answers).count(RULE) == heard(host, *answers).count(ASKED) == 1


def test_a_resumed_session_hears_only_what_has_changed(host):
    old = add()
    host.start(), host.prompt("Build it"), host.stop()
    add("Sign every commit.")
    with Memory() as memory:
        memory.rules.revoke(old.id)

    told = heard(host, host.start("resume"), host.prompt("Go on"))

    assert told.count("Sign every commit.") == told.count(f"{old.id} no longer holds") == 1


@pytest.mark.parametrize("finished", [False, True])
@pytest.mark.parametrize("cleared", [False, True])
def test_the_brief_comes_again_after_a_cut(host, finished, cleared, monkeypatch):
    monkeypatch.setenv("HARDWON_CHECK", "true" * finished)
    add()
    host.start(), host.prompt("Build it"), host.shell("make"), host.stop(), host.start("resume")

    told = heard(host, host.start("clear") if cleared else host.compact(), host.prompt("Go on"))

    assert told.count(RULE) == told.count(ASKED) == 1


def test_a_subagent_is_told_once_and_is_neither_asked_nor_believed(claude):
    add("Sign every commit.")
    claude.start(), claude.prompt("Build it")
    own = {"agent_id": "a1", "agent_type": "general-purpose"}
    first = claude.send("SubagentStart", **own)
    told = heard(
        claude, first, claude.send("UserPromptSubmit", prompt=SAID, **own), claude.shell("ls", **own)
    )
    claude.send("Stop", last_assistant_message=LINE, **own)

    assert first["hookSpecificOutput"]["hookEventName"] == "SubagentStart"
    assert told.count("Sign every commit.") == 1 and "Remember" not in told
    assert active() == ["Sign every commit."]


def test_the_rules_of_an_inherited_scope_are_told(host, tmp_path):
    add(store=tmp_path / "all.db")
    host.flags = ["--store", str(tmp_path / "all.db")]

    assert heard(host, host.start(), host.prompt("Build it")).count(RULE) == 1


def test_no_budget_takes_an_answer_past_what_the_agents_show(claude, monkeypatch):
    for n in range(60):
        add(f"Service {n} is deployed by its own team, " + "and by nobody else, " * 10)
    monkeypatch.setenv("HARDWON_RULE_BUDGET", "50000")

    told = claude.context(claude.start())

    assert 5000 < len(told) < 7500 and "more rules are not listed" in told


@pytest.mark.parametrize("how", ["shadow", "pause"])
def test_shadow_mode_and_the_pause_withhold_the_brief(host, how, cli, monkeypatch):
    add()
    monkeypatch.setenv("HARDWON_SHADOW", "1") if how == "shadow" else cli("pause")

    assert not heard(host, host.start(), host.prompt("Build it"), host.compact(), host.shell("make")).strip()


@pytest.mark.parametrize("starts", [True, False])
@pytest.mark.parametrize("name", OWN_FILE.values())
def test_only_the_file_that_this_agent_reads_spares_a_rule(host, project, name, starts):
    add(), add("Sign every commit.")
    (project / name).write_bytes(f"\ufeff# Setup\r\n\r\n- {RULE}\r\n".encode())

    told = heard(host, host.start() if starts else {}, host.prompt("Build it"))

    assert (RULE in told) == (name != OWN_FILE[host.agent]) and "Sign every commit." in told


def test_imports_count_but_comments_and_code_do_not(claude, project):
    add(), add("Sign every commit."), add("Keep lines short.")
    (project / "CLAUDE.md").write_text("@AGENTS.md\n\n<!--\n\nSign every commit.\n\n-->\n\nSee ` @style.md `")
    (project / "AGENTS.md").write_text(f"@CLAUDE.md\n\n{RULE}")
    (project / "style.md").write_text("Keep lines short.")

    told = claude.context(claude.start())

    assert RULE not in told and "Sign every commit." in told and "Keep lines short." in told
    assert RULE in claude.context(claude.send("SubagentStart", agent_id="a", agent_type="Explore"))
    (project / "CLAUDE.md").unlink()
    assert RULE in claude.context(claude.start("resume"))


def test_a_quote_may_come_from_before_a_check_ended_the_episode(host, monkeypatch):
    monkeypatch.setenv("HARDWON_CHECK", "true")
    for prompt in (SAID, "Now the docs"):
        host.prompt(prompt), host.shell("make"), host.stop(reply="Done.")
    host.prompt("Thanks"), host.shell("make")

    assert RULE in host.stop(reply=LINE)["systemMessage"]
    assert host.stop(reply=LINE) == {}
    assert [episode.success for episode in host.episodes()] == [True] * 3 and active() == [RULE]
    with Memory() as memory:
        memory.erase(episode=f"{host.agent}:one")
    assert active() == []


def test_a_quote_from_another_session_saves_nothing(host):
    host.prompt(SAID)
    host.session = "two"
    host.prompt("Build it")

    assert host.stop(reply=LINE) == {} and active() == []


def test_the_command_that_is_shown_undoes_it_in_the_hooks_own_store(host, tmp_path, cli):
    store = tmp_path / "my store's.db"
    host.flags = ["--store", str(store), "--scope", "a team"]
    host.prompt(SAID)
    notice = host.stop(reply=LINE)["systemMessage"]
    assert active(store, "a team") == [RULE]

    cli(*shlex.split(notice.partition("To undo: hardwon")[2]))

    assert active(store, "a team") == []


@pytest.mark.parametrize("check", ["", "true"])
def test_the_agent_hears_once_what_was_wrong_with_a_line(host, check, monkeypatch):
    monkeypatch.setenv("HARDWON_CHECK", check)
    host.prompt(SAID), host.shell("make")

    assert host.stop(reply="Remember: use uv") == {} and not host.errors
    assert "saved nothing" in host.context(host.prompt("Go on"))
    host.shell("make"), host.stop(reply="Done.")
    assert "saved nothing" not in host.context(host.prompt("And on"))


def test_the_reply_is_read_from_the_transcript_if_the_event_lacks_it(claude, project):
    lines = [("assistant", "An old reply"), ("user", SAID), ("assistant", [{"type": "text", "text": LINE}])]
    log = "".join(json.dumps({"type": role, "message": {"content": said}}) + "\n" for role, said in lines)
    (project.parent / "rollout.jsonl").write_text(log)
    claude.prompt(SAID), claude.send("Stop")

    assert claude.steps()[-1].observation == LINE and active() == [RULE]


def test_asking_is_cheap(host):
    answers = [host.start(), *(host.prompt(f"Do part {n}") for n in range(3))]
    first, *others = (count_tokens(host.context(answer)) for answer in answers)

    assert 0 < first <= 120 and all(0 < each <= 30 for each in others)


@pytest.mark.parametrize(("setting", "asked", "learns"), [("", 0, 0), ("ask", 1, 1), ("quiet", 0, 1)])
def test_a_run_in_ci_is_told_and_only_a_setting_lets_it_teach(host, setting, asked, learns, monkeypatch):
    add("Sign every commit.")
    monkeypatch.setenv("CI", "true")
    monkeypatch.setenv("HARDWON_LEARN_RULES", setting)

    told = heard(host, host.start(), host.prompt(SAID))
    answer = host.stop(reply=LINE)

    assert "Sign every commit." in told and ("Remember" in told) == asked
    assert (RULE in active()) == bool(answer) == learns
    assert host.episodes()[0].author == ("typed" if learns else "program")


def test_only_the_users_own_check_sends_a_headless_run_back(host, monkeypatch):
    def finish(session):
        host.session = session
        host.prompt("Fix the tests"), host.shell("pytest", "1 failed", 1)
        return host.stop(reply="Done.").get("decision")

    assert finish("attended") == "block"
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    assert finish("headless") is None
    monkeypatch.setenv("HARDWON_CHECK", "false")
    host.session = "checked"
    host.prompt("Fix it"), host.shell("make")
    assert host.stop(reply="Done.")["decision"] == "block"


@pytest.mark.parametrize(
    ("variables", "asked"),
    [
        ({"CLAUDE_CODE_ENTRYPOINT": "sdk-cli"}, False),
        ({"CLAUDE_CODE_ENTRYPOINT": "cli", "CLAUDE_CODE_SESSION_ATTENDED": "0"}, False),
        ({"CLAUDE_CODE_ENTRYPOINT": "sdk-ts", "CLAUDE_CODE_SESSION_ATTENDED": "1"}, True),
        ({"CLAUDE_CODE_ENTRYPOINT": "claude-vscode", "CI": "false"}, True),
    ],
)
def test_claude_code_says_who_attends(claude, variables, asked, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)

    assert (ASKED in claude.context(claude.start())) == asked


@pytest.mark.skipif(os.name != "posix", reason="needs a terminal and a shell")
@pytest.mark.parametrize(
    ("agent", "words", "terminal", "asked"),
    [
        ("codex", ["--model", "m", "exec", "Build it"], True, False),
        ("codex", ["app-server"], False, True),
        ("gemini", ["--prompt=Build it"], True, False),
        ("gemini", ["--acp"], False, True),
        ("gemini", ["--yolo"], True, True),
    ],
)
def test_the_others_show_it_by_how_they_were_started(project, tmp_path, agent, words, terminal, asked):
    (tmp_path / "node").symlink_to("/bin/sh")
    event = json.dumps({"session_id": "one", "hook_event_name": "SessionStart", "source": "startup"})
    hook = shlex.join([sys.executable, "-m", "hardwon", "hook", agent])
    (tmp_path / agent).write_text(f"echo {shlex.quote(event)} | {hook}\ntrue\n")
    ends = os.openpty() if terminal else os.pipe()[::-1]

    output = subprocess.check_output([tmp_path / "node", tmp_path / agent, *words], stdin=ends[1], text=True)
    list(map(os.close, ends))

    assert (ASKED in output) == asked


def _log(agent, start):
    at = {"timestamp": "2031-01-01T00:00:00Z"}
    turns = [("user", "Build it"), ("assistant", "Built."), ("user", SAID), ("assistant", LINE)]
    if agent == "claude-code":
        common = at | {"sessionId": "one", "entrypoint": start}
        return [common | {"type": role, "message": {"role": role, "content": said}} for role, said in turns]
    items = ({"type": "message", "role": r, "content": [{"type": "input_text", "text": t}]} for r, t in turns)
    meta = {"type": "session_meta", "payload": {"id": "one", "source": start}}
    return [at | meta, *(at | {"type": "response_item", "payload": item} for item in items)]


@pytest.mark.parametrize(
    ("agent", "start", "setting", "learns"),
    [
        ("claude-code", "cli", "", True),
        ("claude-code", "sdk-cli", "", False),
        ("claude-code", "sdk-cli", "ask", True),
        ("codex", "cli", "", True),
        ("codex", "exec", "", False),
    ],
)
def test_the_log_of_a_headless_run_teaches_nothing(
    project, tmp_path, cli, monkeypatch, agent, start, setting, learns
):
    monkeypatch.setenv("HARDWON_LEARN_RULES", setting)
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, _log(agent, start))))
    cli("import", tmp_path / "log.jsonl")

    assert active() == [RULE] * learns
    with Memory() as memory:
        assert memory.episodes()[0].author == ("typed" if learns else "program")


@pytest.mark.parametrize(
    ("history", "learns"),
    [
        (json.dumps([{"sessionId": "before-clear", "message": f"{SAID}, see  @a.md"}], indent=2), True),
        (json.dumps([{"sessionId": "one", "message": "Build it"}]), False),
        ("[]", False),
        ("[{", False),
        (None, False),
    ],
)
def test_geminis_log_teaches_only_from_prompts_in_its_history(project, tmp_path, cli, history, learns):
    turns = [("user", "Build it"), ("user", f"{SAID}, see @docs/a.md"), ("gemini", LINE)]
    lines = [{"sessionId": "one", "projectHash": "0"}, *({"type": k, "content": said} for k, said in turns)]
    (tmp_path / "chats").mkdir()
    (tmp_path / "chats/log.jsonl").write_text("\n".join(map(json.dumps, lines)))
    if history:
        (tmp_path / "logs.json").write_text(history)

    assert "count as a script's" in cli("import", tmp_path / "chats").stderr
    assert active() == [RULE] * learns


def test_a_session_that_is_imported_too_teaches_once(claude, tmp_path, cli):
    claude.start(), claude.prompt("Build it"), claude.stop(reply="Built.")
    claude.prompt(SAID), claude.stop(reply=LINE)
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, _log("claude-code", "cli"))))
    cli("import", tmp_path / "log.jsonl")

    assert [episode.steps for episode in claude.episodes()] == [3]
    with Memory() as memory:
        assert [len(memory.rules.history(rule.id)) for rule in memory.rules.list()] == [1]


def test_an_older_install_is_noticed_and_brought_up_to_date(project, cli):
    cli("install", "claude-code")
    file = project / ".claude/settings.json"
    new, old = json.loads(file.read_text()), json.loads(file.read_text())
    del old["hooks"]["SubagentStart"]
    old["hooks"]["SessionStart"][0]["matcher"] = "compact"
    file.write_text(json.dumps(old))
    add()

    assert "hardwon install claude-code" in cli("doctor").stdout
    cli("install", "claude-code")
    assert json.loads(file.read_text()) == new and "matcher" not in new["hooks"]["SessionStart"][0]


def test_a_reply_with_a_rule_outwaits_a_lock_or_says_that_it_could_not(host, monkeypatch):
    monkeypatch.setenv("HARDWON_BUSY_TIMEOUT", "0")
    host.prompt(SAID)
    path = host.project / ".hardwon/memory.db"
    with closing(sqlite3.connect(path, isolation_level=None, check_same_thread=False)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert "rule" not in host.stop(reply="Done.")["systemMessage"].rpartition("/")[2]
        with monkeypatch.context() as briefly:
            briefly.setattr("hardwon.connect.hooks.process.RULE_SECONDS", 0)
            assert "may not be saved" in host.stop(reply=LINE)["systemMessage"]
        (release := threading.Timer(0.3, other.rollback)).start()
        host.stop(reply=LINE)
        release.join()

    assert active() == [RULE]
