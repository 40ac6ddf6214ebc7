"""Events in the shapes that the real agents were seen to send, handed to the hook in this process."""

import io
import json
import os
import sys
from pathlib import Path

import pytest
from stores import hardwon

from hardwon import Memory
from hardwon.connect.hooks import process

AGENTS = ["claude-code", "codex", "gemini"]
ERROR = "ModuleNotFoundError: No module named 'yaml'"


class Host:
    def __init__(self, agent, project, capsys, monkeypatch):
        self.agent, self.project, self.session, self.flags = agent, project, "one", []
        self._capsys, self._monkeypatch = capsys, monkeypatch
        self._transcript = project.parent / "rollout.jsonl"

    def send(self, name, **fields):
        common = {"session_id": self.session, "cwd": str(self.project), "hook_event_name": name}
        event = common | {"transcript_path": str(self._transcript)} | fields
        self._monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(json.dumps(event).encode())))
        process.run([self.agent, *self.flags])
        output, self.errors = self._capsys.readouterr()
        return json.loads(output or "{}")

    def prompt(self, prompt):
        return self.send("BeforeAgent" if self.agent == "gemini" else "UserPromptSubmit", prompt=prompt)

    def shell(self, command, output="", status=0, **fields):
        id = fields.pop("tool_use_id", os.urandom(4).hex())
        fields["tool_input"] = {"command": command}
        if self.agent == "gemini":
            lines = [f"Output: {output or '(empty)'}", *[f"Exit Code: {status}"] * bool(status)]
            text = "\n".join(["<untrusted_context>", *lines, "Process Group PGID: 7", "</untrusted_context>"])
            fields["tool_response"] = {"llmContent": text}
            return self.send("AfterTool", tool_name="run_shell_command", **fields)
        fields |= {"tool_name": "Bash", "tool_use_id": id}
        if self.agent == "codex":
            item = {"type": "CommandExecution", "id": id, "exit_code": status}
            with self._transcript.open("a") as file:
                print(json.dumps({"type": "event_msg", "payload": {"item": item}}), file=file)
            return self.send("PostToolUse", tool_response=output, **fields)
        if status:
            return self.send("PostToolUseFailure", error=f"Exit code {status}\n{output}", **fields)
        return self.send("PostToolUse", tool_response={"stdout": output, "stderr": ""}, **fields)

    def fail(self):
        return self.shell("python report.py", ERROR, 1)

    def teach(self):
        """An earlier session, which got past the error."""
        self.session = "earlier"
        self.prompt("Run the monthly report")
        self.fail()
        self.shell("pip install pyyaml", "Successfully installed pyyaml")
        self.shell("python report.py", "Report written")
        self.session = "one"

    def compact(self):
        if self.agent == "gemini":
            return self.send("PreCompress", trigger="manual")
        return self.send("SessionStart", source="compact")

    def start(self, source="startup"):
        return self.send("SessionStart", source=source)

    def stop(self, held=False, reply=""):
        if self.agent == "gemini":
            return self.send("AfterAgent", stop_hook_active=held, prompt_response=reply)
        return self.send("Stop", stop_hook_active=held, last_assistant_message=reply or None)

    def episodes(self):
        """Oldest first."""
        with Memory(self.project / ".hardwon/memory.db") as memory:
            return memory.episodes()[::-1]

    def steps(self):
        with Memory(self.project / ".hardwon/memory.db") as memory:
            return memory.resume(memory.episodes()[0].id).steps()

    @staticmethod
    def context(answer):
        return answer.get("hookSpecificOutput", {}).get("additionalContext", "")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch, clean_surroundings):
    """No test sees or changes the settings of whoever runs it."""
    for name in ("CLAUDE_CONFIG_DIR", "CLAUDE_PROJECT_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.delenv(name, raising=False)
    for name in ("COPILOT_HOME", "COPILOT_PROJECT_DIR", "XDG_STATE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HARDWON_LEARN_RULES", "quiet")  # the request for rules has tests of its own
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    Path.home().mkdir()
    return Path.home()


@pytest.fixture
def project(tmp_path, monkeypatch, home):
    (tmp_path / "project/.git").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


@pytest.fixture(params=AGENTS)
def host(request, project, capsys, monkeypatch):
    return Host(request.param, project, capsys, monkeypatch)


@pytest.fixture
def claude(project, capsys, monkeypatch):
    return Host("claude-code", project, capsys, monkeypatch)


@pytest.fixture
def cli():
    return hardwon
