"""The agents' own programs, with a scripted model. `make test-agents` fetches them."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from connect.hooks.real_agents import PROGRAMS, converse

from hardwon import Memory

pytestmark = pytest.mark.heavy
FOLDER = os.environ.get("CODING_AGENTS")
BUILD = "test -f ready || { echo 'Error: not prepared, run ./prepare'; exit 3; }"
RESUME = {"claude-code": ["--continue"], "codex": ["resume", "--last"], "gemini": ["--resume=latest"]}
# Ids and times, which differ between any two runs.
VARYING = re.compile(r'"\w*(?:id|_ms|timestamp)":\s*(?:"[^"]*"|[\d.]+)')
GEMINI = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
}


@pytest.fixture(params=PROGRAMS)
def talk(request, home, project, cli, missing):
    if not (FOLDER and shutil.which("bwrap")):
        missing("needs bubblewrap and the agents' programs: run make test-agents")
    agent = request.param
    (home / ".gemini").mkdir()
    (home / ".gemini/settings.json").write_text(json.dumps(GEMINI))
    for name, script in {"build": BUILD, "prepare": "touch ready"}.items():
        (project / name).write_text(f"#!/bin/sh\n{script}\n")
        (project / name).chmod(0o755)
    cli("install", agent, "--user")
    program = Path(FOLDER, "node_modules/.bin", PROGRAMS[agent])
    # Codex's switch for automation that vets its own hooks; a person trusts them with /hooks.
    flags = ["--dangerously-bypass-hook-trust"] * (agent == "codex")

    def talk(prompt, *script, more=(), **variables):
        asked, talk.output = converse(
            agent, program, home, project, prompt, script, [*flags, *more], variables
        )
        return asked

    talk.agent = agent
    return talk


@pytest.fixture
def rule(project):
    with Memory() as memory:
        return memory.rules.add("Sign every commit with the team key.", user=memory.local_user).text


def test_a_fix_reaches_the_model_and_the_finish_is_checked(talk, project):
    talk("Build the site", ["./build"], ["./prepare"], ["./build"], "Built.")
    (project / "ready").unlink()

    script = ["./build"], "Done.", ["./prepare"], "Now done."
    first, failed, stopped, _ = talk("Check the links", *script, HARDWON_CHECK="./build")

    assert "From memory" not in first
    assert "What got past it" in failed
    assert "The last check" in stopped and "The last check" not in failed
    with Memory() as memory:
        second, first = memory.episodes()
        assert [step.ok for step in memory.resume(first.id).steps() if step.action] == [False, True, True]
        assert (first.success, second.success) == (None, True)


@pytest.mark.parametrize("talk", ["claude-code", "codex"], indirect=True)
def test_the_essentials_and_the_brief_reach_the_model_after_compaction(talk, rule):
    if talk.agent == "codex":
        limit = ["--config=model_auto_compact_token_limit=15000"]
        asked = talk("Port the parser", ["./build"], "Done.", more=limit)
    else:
        talk("Port the parser", ["./build"], "Done.")
        talk("/compact", "Summary.", more=["--continue"])
        asked = talk("Go on", "Done.", more=["--continue"])

    assert "The task was: `Port the parser`" in asked[-1] and asked[-1].count(rule) == 1


def test_a_headless_run_hears_the_brief_and_prints_what_it_would_without_it(talk, rule, project, cli):
    (project / "pytest").write_text("#!/bin/sh\necho '1 failed'; exit 1\n")
    (project / "pytest").chmod(0o755)
    schema = '{"type": "object", "properties": {"fixed": {"type": "boolean"}}, "required": ["fixed"]}'
    (project / "schema.json").write_text(schema)
    reply = 'Done.\nRemember: Always use tabs. (you said: "always use tabs")'
    structured = {
        "claude-code": (
            ["--output-format=json", f"--json-schema={schema}"],
            [("StructuredOutput", {"fixed": False})],
        ),
        "codex": (["--json", "--output-schema=schema.json"], '{"fixed": false}'),
        "gemini": (["--output-format=stream-json"], reply),
    }

    def runs():
        """Each ends on a failing test, for which an attended agent would be sent back."""
        for more, ending in (([], reply), structured[talk.agent]):
            asked = talk("Fix the tests, and always use tabs", ["./pytest"], ending, "Sent back.", more=more)
            yield asked, VARYING.sub("", talk.output)

    hooked = list(runs())
    cli("install", talk.agent, "--user", "--undo")

    for (asked, output), (plain, expected) in zip(hooked, runs(), strict=True):
        assert output == expected and ("Done." in output or "fixed" in output) and len(asked) == len(plain)
        assert all(request.count(rule) == 1 and "Remember: RULE" not in request for request in asked)
    with Memory() as memory:
        assert [each.text for each in memory.rules.list()] == [rule]


def test_a_rule_is_learned_and_a_resumed_session_has_it_once(talk, rule):
    line = 'Done.\nRemember: Always use tabs. (you said: "always use tabs")'
    first, *_ = talk("Fix it, and always use tabs", line, "No check.", HARDWON_LEARN_RULES="ask")
    (resumed,) = talk("Go on", "Done.", more=RESUME[talk.agent], HARDWON_LEARN_RULES="ask")
    (later,) = talk("Something else", "Done.")

    assert first.count("Remember: RULE") == resumed.count("Remember: RULE") == resumed.count(rule) == 1
    assert "] Always use tabs." in later


@pytest.mark.parametrize("talk", ["claude-code", "codex"], indirect=True)
def test_a_subagent_hears_the_brief_and_is_not_asked(talk, rule):
    order = "Count the files"
    if talk.agent == "codex":
        script = (
            [("spawn_agent", {"task_name": "count", "message": order, "fork_turns": "none"})],
            ["sleep 8"],
        )
    else:
        script = ([("Agent", {"description": "Count", "prompt": order, "subagent_type": "Explore"})],)

    asked = talk("Tidy the project", *script, "Done.", HARDWON_LEARN_RULES="ask")

    own = [request for request in asked if "Tidy the project" not in request]
    assert own and all(
        request.count(rule) == 1 and "Remember" not in request.partition(rule)[2][:999] for request in own
    )


def test_what_the_agents_own_file_says_is_there_once(talk, rule, project):
    name = {"claude-code": "CLAUDE.md", "codex": "AGENTS.md", "gemini": "GEMINI.md"}[talk.agent]
    (project / "notes.md").write_text(rule)
    (project / name).write_text(rule if talk.agent == "codex" else "@./notes.md\n")

    assert [request.count(rule) for request in talk("Build the site", "Done.")] == [1]


def test_the_log_gives_what_the_hooks_recorded_and_adds_nothing_to_it(talk, project, cli, monkeypatch):
    monkeypatch.delenv("HARDWON_LEARN_RULES")
    # Codex fires no hook for a patch that does not apply.
    patch = [[("apply_patch", "*** Begin Patch\n*** Delete File: gone\n*** End Patch")]] * (
        talk.agent == "codex"
    )
    talk("Build the site", *patch, ["./build"], ["./prepare"], ["./build"], "Built.")
    talk("Now list it, and never use find", ["ls build"], ["ls nothing"], "Listed.", more=RESUME[talk.agent])

    def told(store):
        with Memory(project / ".hardwon" / store) as memory:
            (info,) = memory.episodes()
            steps = memory.resume(info.id).steps()
        return [(info.id, info.task, info.author)] + [
            (step.action, step.observation.strip(), step.ok, step.partial, step.author) for step in steps
        ]

    hooked = told("memory.db")
    imported = cli("import", "--store", project / ".hardwon/imported.db")
    cli("import")

    assert [step[2] for step in hooked[1:] if step[0]] == [False] * len(patch) + [
        False,
        True,
        True,
        True,
        False,
    ]
    assert told("imported.db") == told("memory.db") == hooked
    assert "skipped" not in imported.stderr
