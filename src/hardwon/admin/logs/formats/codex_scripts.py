"""Codex's code mode: the model writes JavaScript that calls the tools, and the log says what that ran."""

from __future__ import annotations

import json
import re
import shlex
from datetime import datetime

from hardwon.admin.logs.builder import RunBuilder
from hardwon.admin.logs.node import Node
from hardwon.admin.logs.values import read_content, read_exit_code, read_flag
from hardwon.records import ToolCall
from hardwon.text.refusals import stop_of

_HEADER = re.compile(r"Script (\w+)[^\n]*\n(?:Wall time[^\n]*\n)?Output:\s*(?:Script error:\n)?")
_TOOL = re.compile(r"\btools\.(\w+)\s*\(")
_STRING = r'"(?>[^"\\\n]|\\.)*+"|`(?>[^`\\]|\\.)*+`'
_COMMAND = re.compile(rf"""\bcmd["']?\s*:\s*({_STRING})""")
_PATCH = re.compile(rf'(?=["`]\*\*\* Begin Patch)({_STRING})')


def command(line: str) -> ToolCall:
    """As Codex's hooks name it, so that a lesson from a log fits a live session."""
    return ToolCall("Bash", {"command": line})


def patch(text: str) -> ToolCall:
    return ToolCall("apply_patch", {"command": text})


def is_scripts(output: str) -> bool:
    return bool(_HEADER.match(output))


class Scripts:
    """Each thing that a script ran is a call. The script is one only if it says what nothing else does."""

    def __init__(self, builder: RunBuilder) -> None:
        self._builder = builder
        self.waiting: set[str] = set()  # the ids of the calls that start a script or wait for one
        self.code = ""  # of the latest
        self._patches: list[str] = []
        self._statuses: list[str] = []
        self._reply: object = None

    def start(self, id: str, code: str) -> None:
        self.waiting.add(id)
        self.code, self._patches, self._statuses = code, _literals(_PATCH, code), []
        self._reply = object() if "Promise.all" in code else None

    def ran(self, kind: str, id: str, item: Node, at: datetime | None) -> None:
        status, text = item["status"].word(), item["stdout"].text() + item["stderr"].text()
        ok = {"completed": True, "failed": False}.get(status, read_flag(item["success"]))
        if kind in ("commandexecution", "exec_command_end"):
            action, code = command(_command_line(item["command"])), read_exit_code(item["exit_code"])
            text, ok = item["aggregated_output"].text() or text, ok if code is None else code == 0
            text = text if text.strip() or not code else f"Process exited with code {code}"
        elif kind in ("filechange", "patch_apply_end"):
            names = "\n".join(f"*** Update File: {name}" for name in item["changes"].value or ())
            action = patch(self._patches.pop(0) if self._patches else names)
        elif kind == "mcptoolcall":
            arguments = item["arguments"].value if item["arguments"].is_object else {}
            action = ToolCall(f"mcp__{item['server'].text()}__{item['tool'].text()}", arguments)
            text = read_content(item["error"].probe("message") or item["result"].probe("content"))
        else:
            return
        self._statuses.append(status)
        self._builder.call(action, id, at, self._reply or object())
        self._builder.result(text, id, ok=ok, stopped="refused" if status == "declined" else None)

    def end(self, id: str, output: str, at: datetime | None) -> None:
        self.waiting.discard(id)
        header = _HEADER.match(output)
        state, text = (header[1], output[header.end() :]) if header else ("", output)
        tools = set(_TOOL.findall(self.code))
        stopped = "cancelled" if state == "terminated" else stop_of(text) if state != "completed" else None
        if state == "failed" or stopped:
            # A call that fails also throws.
            told = self._statuses[-1:] == ["declined"] or ("failed" in self._statuses and len(tools) == 1)
        else:  # a command that is still running is logged when it ends
            polls = tools == {"write_stdin"} or (tools == {"exec_command"} and '"session_id"' in text)
            told = bool(self._statuses) or state == "running" or polls
        if self.code and not told:
            self._builder.call(self._action(tools, text), id, at, object())
            self._builder.result(text, id, ok=False if state == "failed" else None, stopped=stopped)

    def _action(self, tools: set[str], output: str) -> ToolCall:
        if self._patches and (tools == {"apply_patch"} or output.startswith("apply_patch")):
            return patch(self._patches[0])
        commands = _literals(_COMMAND, self.code)
        if tools == {"exec_command"} and len(commands) == 1 and not self._statuses:
            return command(commands[0])
        return ToolCall("exec", {"input": self.code})


def _command_line(given: Node) -> str:
    words = [word.text() for word in given] if given.is_list else [given.text()]
    in_shell = len(words) > 2 and words[-2].lower() in ("-c", "-lc", "-command", "/c")
    return words[-1] if in_shell or len(words) == 1 else shlex.join(words)


def _literals(pattern: re.Pattern[str], code: str) -> list[str]:
    values = []
    for literal in pattern.findall(code):
        try:
            values.append(json.loads(literal))
        except ValueError:  # a template, or an escape that only JavaScript has
            values.append(literal[1:-1])
    return values
