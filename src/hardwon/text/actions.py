"""Treat text actions and tool calls alike."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from hardwon.records import Action, ToolCall
from hardwon.text.quoting import without_guidance
from hardwon.text.words import words

# fmt: off
_READING_PROGRAMS = frozenset({
    "cat", "date", "df", "diff", "du", "echo", "env", "file", "find", "free", "grep", "head", "hexdump", "id",
    "less", "ls", "lsof", "man", "netstat", "od", "printenv", "ps", "pwd", "rg", "ss", "stat", "strings",
    "tail", "tree", "type", "uname", "wc", "whereis", "which", "whoami", "xxd",
})
_READING_VERBS = frozenset({
    "describe", "diff", "find", "get", "glob", "grep", "help", "list", "log", "logs", "ls", "read", "search",
    "show", "status", "view",
})
# What follows these is a file's name, even when it is "logs" or "status".
_WRITING_PROGRAMS = frozenset({"cp", "ln", "mkdir", "mv", "rm", "rmdir", "tee", "touch"})
_IDLE = frozenset({"heartbeat", "keepalive", "noop", "think", "todowrite"})
# fmt: on
_COMMAND_ARGUMENTS = ("command", "cmd", "keystrokes")
_SHELL = re.compile(r"(?i)(?:^|[/\\])(?:[a-z]{0,2}sh|powershell)(?:\.exe)?$")
_RUNS_SCRIPT = re.compile(r"-[a-z]*c[a-z]*|-Command")
_HARMLESS_REDIRECT = re.compile(r"[12&]?>\s?(?:/dev/null|&[12])")
_WRITES = re.compile(r">|-delete\b|-exec\b")
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,300})(?:\.[0-9]+)?(?:e[+-]?[0-9]{1,3})?")
_SEPARATOR = re.compile(r"&&|\|\|?|;|\n")


def to_json(action: Action) -> Any:
    return action if isinstance(action, str) else {"name": action.name, "arguments": action.arguments}


def from_json(value: Any) -> Action:
    return value if isinstance(value, str) else ToolCall(value["name"], value["arguments"])


def identity(action: Action) -> str:
    """Equal for two actions that differ only in outer white space or in the order of arguments."""
    if isinstance(action, str):
        return action.strip()
    return f"{action.name}{json.dumps(action.arguments, sort_keys=True, ensure_ascii=False)}"


def same(one: Action, other: Action) -> bool:
    """Whether two actions do the same, whatever timeout or description came with a command line."""
    line = (command(one) or "").strip()
    return identity(one) == identity(other) or (" " in line and line == (command(other) or "").strip())


def command(action: Action) -> str | None:
    """The command line of a text action or of a shell tool's call."""
    if isinstance(action, str):
        return action
    for name in _COMMAND_ARGUMENTS:
        value = action.arguments.get(name)
        if isinstance(value, list) and value:
            return _line_of([str(word) for word in value])
        if isinstance(value, str):
            return value
    return None


def _line_of(arguments: list[str]) -> str:
    """The script of ["bash", "-lc", script], and any other list as it would be typed."""
    wrapped = len(arguments) > 2 and _SHELL.search(arguments[0]) and _RUNS_SCRIPT.fullmatch(arguments[-2])
    return arguments[-1] if wrapped else " ".join(arguments)


def values(value: Any) -> Iterator[str]:
    """The strings and numbers inside an action or a JSON value."""
    if isinstance(value, ToolCall):
        yield from values(value.arguments)
    elif isinstance(value, Mapping):
        for key in sorted(value):
            yield from values(value[key])
    elif isinstance(value, list):
        for item in value:
            yield from values(item)
    elif value is not None and not isinstance(value, bool):
        yield str(value)


def rewrite(action: Action, change: Callable[[str], str]) -> Action:
    """Apply `change` to every value of an action. Names of tools and of arguments stay."""
    if isinstance(action, str):
        return change(action)
    return ToolCall(action.name, _rewrite(action.arguments, change))


def _rewrite(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, Mapping):
        return {key: _rewrite(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_rewrite(item, change) for item in value]
    if isinstance(value, str):
        return change(value)
    if isinstance(value, int | float) and not isinstance(value, bool):
        changed = change(str(value))
        return json.loads(changed) if _NUMBER.fullmatch(changed) else changed
    return value


def is_idle(action: Action) -> bool:
    """Whether the action does nothing: it is empty, keeps a connection alive, or echoes our own guidance."""
    if isinstance(action, ToolCall):
        return "".join(words(action.name)) in _IDLE
    action = without_guidance(action).strip()
    return not action or (len(action) < 20 and "".join(words(action)) in _IDLE)


def only_reads(action: Action) -> bool:
    """Whether the action is known to look at the world without changing it."""
    line = command(action)
    if line is None:
        assert isinstance(action, ToolCall)
        name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", action.name.rpartition("__")[2])
        return not _READING_VERBS.isdisjoint(words(name)[:1])
    line = _HARMLESS_REDIRECT.sub("", line)
    if _WRITES.search(line):
        return False
    parts = [part.split()[:2] for part in _SEPARATOR.split(line) if part.strip()]
    parts = [part for part in parts if part[0] != "cd"]
    return bool(parts) and all(map(_reads, parts))


def _reads(opening: list[str]) -> bool:
    """Judge one command by its first two words."""
    if opening[-1] in ("--help", "--version"):
        return True
    if opening[0] in _WRITING_PROGRAMS or (opening[0] == "env" and opening[1:]) or opening == ["go", "get"]:
        return False
    return opening[0] in _READING_PROGRAMS or not _READING_VERBS.isdisjoint(opening)
