"""Installs, plugins and teams, with the agents' own programs and a scripted model."""

import json
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from connect.hooks.real_agents import PROGRAMS, ROOT, converse, sandboxed
from connect.hooks.test_real_agents import BUILD, FOLDER, GEMINI

from hardwon import Memory

pytestmark = pytest.mark.heavy
RULE = "Sign every commit with the team key."
URL = "https://localhost/hardwon.git"  # which git is told to find on the disk, as not all take a file URL
SHIPPED = [".agents", ".claude-plugin", "commands", "hooks", "plugins"]
INSTALL = {
    "claude-code": [f"plugin marketplace add {URL}", "plugin install hardwon@hardwon"],
    "codex": [f"plugin marketplace add {URL}", "plugin add hardwon@hardwon"],
    "gemini": [f"extensions install {URL} --consent"],
}
REVIEW = {"claude-code": "/hardwon:review", "codex": "$hardwon:review", "gemini": "/hardwon:review"}
ON_PATH = {
    "PATH": f"{Path(sys.executable).parent}:{Path(shutil.which('node') or '').resolve().parent}:/usr/bin:/bin"
}


def git(folder, *words):
    person = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    return subprocess.run(
        ["git", *person, *words], cwd=folder, check=True, capture_output=True, text=True
    ).stdout


def commit(folder):
    git(folder, "add", ".")
    git(folder, "commit", "-m", "Snapshot")


class Machine:
    """A home folder with a project in it, which every agent trusts."""

    def __init__(self, home):
        self.home, self.project = home, home / "shop"
        self.project.mkdir(parents=True)
        settings = {
            ".gemini/settings.json": json.dumps(GEMINI),
            ".gemini/trustedFolders.json": json.dumps({str(home): "TRUST_FOLDER"}),
            ".codex/config.toml": f'[projects."{self.project}"]\ntrust_level = "trusted"\n',
            ".copilot/config.json": json.dumps({"trustedFolders": [str(self.project)]}),
            ".claude/settings.json": "{}",
        }
        for name, text in settings.items():
            (home / name).parent.mkdir(exist_ok=True)
            (home / name).write_text(text)

    def talk(self, agent, prompt, *script, folder="", more=(), **variables):
        flags = [*["--dangerously-bypass-hook-trust"] * (agent == "codex"), *more]
        asked, self.output = converse(
            agent, program(agent), self.home, self.project / folder, prompt, script, flags, variables
        )
        return asked

    def steps(self):
        """The calls and the user's turns of the latest episode."""
        with Memory(self.project / ".hardwon/memory.db") as memory:
            episode = memory.episodes()[0]
            return [step for step in memory.resume(episode.id).steps() if step.action or step.role == "user"]


def program(agent):
    return Path(FOLDER, "node_modules/.bin", PROGRAMS.get(agent, agent))


@pytest.fixture
def mine(home, missing, monkeypatch):
    if not (FOLDER and shutil.which("bwrap")):
        missing("needs bubblewrap and the agents' programs: run make test-agents")
    machine = Machine(home)
    git(machine.project, "init")
    monkeypatch.chdir(machine.project)
    return machine


@pytest.mark.parametrize("agent", PROGRAMS)
def test_a_plugin_from_a_git_url_tells_holds_and_reviews(mine, cli, agent):
    source = mine.home / "hardwon.git"
    for name in SHIPPED:
        shutil.copytree(ROOT / name, source / name)
    shutil.copy(ROOT / "gemini-extension.json", source)
    git(source, "init")
    commit(source)
    git(source, "config", "--file", mine.home / ".gitconfig", f"url.{source.as_uri()}.insteadOf", URL)
    for words in INSTALL[agent]:
        sandboxed([program(agent).resolve(), *words.split()], program(agent), mine.home, mine.project, {})
    cli("rules", "add", RULE, "--never-run", "touch marker")
    more = ["--config=features.plugins=true"] * (agent == "codex")

    first, held, _ = mine.talk(
        agent, REVIEW[agent], ["touch marker"], ["echo a"], "Done.", more=more, **ON_PATH
    )

    assert first.count(RULE) == 1 and "until nothing waits for review" in first
    assert "this call was not run" in held and not (mine.project / "marker").exists()
    assert json.loads(cli("init", "--yes", "--json", "--agent", agent).stdout)["changed"] == [
        str(mine.project / name)  # for Copilot CLI, which reads no plugin
        for name in (".claude/settings.json", ".claude/settings.local.json", ".git/info/exclude")
        if agent == "claude-code"
    ]


@pytest.mark.parametrize("agent", PROGRAMS)
def test_hooks_for_the_user_and_the_project_run_once_from_a_subfolder(mine, cli, monkeypatch, agent):
    (mine.project / "packages/web").mkdir(parents=True)
    monkeypatch.chdir(mine.project / "packages/web")
    cli("install", agent)
    cli("rules", "add", RULE)
    cli("rules", "add", "Leave the marker alone.", "--never-run", "touch marker")

    assert RULE in mine.talk(agent, "Look around", "Done.", folder="packages/web")[0]

    cli("install", agent, "--user")
    *_, last = mine.talk(agent, "List it", ["touch marker"], ["echo a"], "Done.", folder="packages/web")

    assert last.count(RULE) == 1 and not list(mine.project.rglob("marker"))
    assert [step.observation.strip() for step in mine.steps() if not step.stopped] == ["a"]


def test_a_rule_given_to_one_agent_reaches_the_others_and_then_a_fresh_clone(mine, cli, tmp_path):
    rule = "Never run touch here."
    cli("init", "--yes")
    saved = f'Remember: {rule} (you said: "never run touch here") (check: --never-run "touch")'
    mine.talk("claude-code", "Hello, and never run touch here", saved, HARDWON_LEARN_RULES="ask")

    for agent in ("codex", "gemini", "copilot"):
        assert mine.talk(agent, "Tidy up", "Done.")[0].count(rule) == 1, agent

    (learned,) = json.loads(cli("rules", "--json").stdout)
    cli("rules", "share", learned["id"])
    commit(mine.project)
    theirs = Machine(tmp_path / "a teammate's home")
    git(theirs.home, "clone", mine.project, theirs.project)
    assert str(tmp_path) not in git(theirs.project, "show") and sys.prefix not in git(theirs.project, "show")

    for agent in (*PROGRAMS, "copilot"):
        _, held = theirs.talk(agent, "Tidy up", ["touch marker"], "Done.", **ON_PATH)
        assert "this call was not run" in held and not (theirs.project / "marker").exists(), agent
        assert "They said" not in held


def test_a_teammate_without_hardwon_is_not_disturbed(mine, cli):
    cli("install", "claude-code")
    shutil.rmtree(mine.home / ".local")

    more = ["--output-format=stream-json", "--verbose"]
    mine.talk("claude-code", "Tidy up", ["touch marker"], "Done.", more=more)

    ended = [
        line for line in map(json.loads, mine.output.splitlines()) if line.get("subtype") == "hook_response"
    ]
    assert ended and all((line["exit_code"], line["output"]) == (0, "") for line in ended)
    assert (mine.project / "marker").exists() and not (mine.project / ".hardwon").exists()


@pytest.mark.parametrize("agent", [*PROGRAMS, "copilot"])
def test_a_prompt_that_met_a_locked_store_is_taken_from_the_transcript(mine, cli, agent):
    def release():
        while not (mine.project / "begun").exists():
            time.sleep(0.05)
        other.close()

    cli("init", "--yes")
    Memory().close()
    other = sqlite3.connect(
        mine.project / ".hardwon/memory.db", isolation_level=None, check_same_thread=False
    )
    other.execute("BEGIN IMMEDIATE")
    threading.Thread(target=release, daemon=True).start()
    script = ["touch begun; sleep 1"], 'Done.\nRemember: Always use tabs. (you said: "always use tabs")'
    settings = {"HARDWON_LEARN_RULES": "quiet", "HARDWON_BUSY_TIMEOUT": "0.2"}
    mine.talk(agent, "Fix it, and always use tabs", *script, **settings)

    with Memory() as memory:
        assert [episode.task for episode in memory.episodes()] == ["Fix it, and always use tabs"]
        assert [rule.text for rule in memory.rules.list()] == ["Always use tabs."]


def test_copilot_records_hears_a_fix_saves_a_rule_and_is_sent_back(mine, cli):
    for name, script in {"build": BUILD, "prepare": "touch ready"}.items():
        (mine.project / name).write_text(f"#!/bin/sh\n{script}\n")
        (mine.project / name).chmod(0o755)
    cli("init", "--yes")
    saved = 'Built.\nRemember: Always use tabs. (you said: "always use tabs")'
    script = ["./build"], ["./prepare"], ["./build"], saved, "No check."
    mine.talk("copilot", "Build the site, and always use tabs", *script, HARDWON_LEARN_RULES="ask")
    assert [step.ok for step in mine.steps()] == [False, True, True]
    (mine.project / "ready").unlink()
    cli("rules", "add", "That file is generated.", "--never-edit", "*.gen")

    write = [("create", {"path": str(mine.project / "a.gen"), "file_text": "1"})]
    script = write, ["./build"], "Done.", ["./prepare"], "Now done."
    first, held, failed, stopped, _ = mine.talk(
        "copilot", "Check the links", *script, HARDWON_CHECK="./build"
    )

    assert "] Always use tabs." in first
    assert "it changes `a.gen`" in held and not (mine.project / "a.gen").exists()
    assert "What got past it" in failed
    assert "The last check" in stopped and "The last check" not in failed
