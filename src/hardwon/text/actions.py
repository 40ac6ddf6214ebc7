"""Treat text actions and tool calls alike."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from hardwon.records import Action, ToolCall
from hardwon.text import shell
from hardwon.text.patterns import regex
from hardwon.text.quoting import without_guidance
from hardwon.text.words import name_words, words

# fmt: off
_READING_PROGRAMS = frozenset({
    "cat", "date", "df", "diff", "du", "echo", "env", "file", "find", "free", "grep", "head", "hexdump", "id",
    "less", "ls", "lsof", "man", "netstat", "nl", "od", "printenv", "ps", "pwd", "rg", "ss", "stat",
    "strings", "tail", "tree", "type", "uname", "wc", "whereis", "which", "whoami", "xxd",
})
_READING_VERBS = frozenset({
    "describe", "diff", "find", "get", "glob", "grep", "help", "list", "log", "logs", "ls", "read", "search",
    "show", "status", "view",
})
# After these comes a subcommand. After any other word, "search" or "logs" may be what it works on.
_WITH_SUBCOMMANDS = frozenset({
    "apk", "apt", "apt-cache", "aws", "az", "brew", "bun", "bundle", "cargo", "composer", "conda", "dnf",
    "docker", "docker-compose", "dotnet", "fly", "gcloud", "gem", "gh", "git", "go", "hardwon", "helm",
    "heroku", "hg", "jj", "kubectl", "mamba", "micromamba", "minikube", "npm", "nvm", "oc", "ollama",
    "pdm", "pip", "pipx", "pm2", "pnpm", "podman", "poetry", "rustup", "snap", "supervisorctl", "svn",
    "systemctl", "terraform", "tmux", "ufw", "uv", "vagrant", "yarn", "yum",
})
_SETTING_VERBS = frozenset({"add", "create", "delete", "remove", "set", "update"})  # as in `status_set`
_IDLE = frozenset({"heartbeat", "keepalive", "noop", "think", "todowrite"})
# What comes with a command line, and has no bearing on what it does.
_INCIDENTAL = frozenset({
    "description", "duration", "explanation", "justification", "max_output_length", "max_output_tokens",
    "prefix_rule", "security_risk", "thought", "timeout", "timeout_ms", "yield_time_ms",
})
# fmt: on
_COMMAND_ARGUMENTS = ("command", "cmd", "keystrokes")
_SHELL_TOOL = regex(r"(?i)(?:(?:bash|shell|terminal|exec|execute|run|local|command|cmd)[_-]?)+")
_WRITING_OPTIONS = frozenset({"-delete", "-exec", "-execdir", "-fprint", "-ok", "--output"})
_DOWNLOADS = frozenset({("go", "get"), ("terraform", "get")})
_VERSION = regex(r"(?<=^pip)[\d.]+")
_NUMBER = regex(r"-?(?:0|[1-9][0-9]{0,300})(?:\.[0-9]+)?(?:e[+-]?[0-9]{1,3})?")
_INTERRUPTS = ("C-c", "^C", "\x03")


def to_json(action: Action) -> Any:
    return action if isinstance(action, str) else {"name": action.name, "arguments": action.arguments}


def from_json(value: Any) -> Action:
    return value if isinstance(value, str) else ToolCall(value["name"], value["arguments"])


def identity(action: Action) -> str:
    """Equal for two actions that do the same, however they were described, timed or laid out."""
    what, settings = _essence(action)
    return what + json.dumps(settings, sort_keys=True, ensure_ascii=False) if settings else what


def same(one: Action, other: Action) -> bool:
    """As equal identities, but a setting that only one command line comes with, such as a folder, is open."""
    (what, settings), (other_what, others) = _essence(one), _essence(other)
    return what == other_what and all(others.get(name, value) == value for name, value in settings.items())


def _essence(action: Action) -> tuple[str, dict[str, Any]]:
    """What is done, and the settings that a command line is run with."""
    if isinstance(action, str):
        return action.strip(), {}
    line = command_line(action)
    # A single word may be a mode of some tool, whose `description` is then a value like any other.
    if _SHELL_TOOL.fullmatch(action.name) and command(action) is not None and not file_of(action):
        what = line
    elif " " in line:
        what = f"{action.name}: {line}"
    else:
        return action.name + json.dumps(action.arguments, sort_keys=True, ensure_ascii=False), {}
    return what, {
        k: v for k, v in action.arguments.items() if k not in _INCIDENTAL and k not in _COMMAND_ARGUMENTS
    }


def command(action: Action) -> str | None:
    """The command line of a text action or of a shell tool's call."""
    if isinstance(action, str):
        return action
    # A shell with one argument takes its command there, whatever that is called.
    is_bare = len(action.arguments) == 1 and action.name.lower() in ("bash", "shell", "terminal")
    for name in action.arguments if is_bare else _COMMAND_ARGUMENTS:
        value = action.arguments.get(name)
        if isinstance(value, list) and value:
            given = [str(word) for word in value]
            if (script := shell.script_of(given)) is not None:
                return script
            quoted = ("'" + w.replace("'", "'\\''") + "'" if len(w.split()) > 1 else w for w in given[1:])
            return " ".join([given[0], *quoted])
        if isinstance(value, str):
            return value
    return None


def command_line(action: Action) -> str:
    """What the action gives a shell, if anything. An editor's `command` is only a mode."""
    return "" if file_of(action) else (command(action) or "").strip()


def file_of(action: Action) -> str:
    """The file that a tool call reads or edits, if it names one."""
    if isinstance(action, ToolCall):
        for name in ("path", "file_path", "filename"):
            if isinstance(value := action.arguments.get(name), str):
                return value
    return ""


def is_typed(action: Action | None) -> bool:
    """Whether it is keys for a terminal. Those of one reply follow one another with no words between."""
    return isinstance(action, ToolCall) and "keystrokes" in action.arguments


def interrupts(action: Action) -> bool:
    return command_line(action) in _INTERRUPTS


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
        name = name_words(action.name.rpartition("__")[2])
        return not _READING_VERBS.isdisjoint(name[:1]) and _SETTING_VERBS.isdisjoint(name[1:2])
    parsed = shell.parse(line)
    if any(file != "/dev/null" for each in parsed for file in each.writes):
        return False
    run = [each.words for each in parsed if each.words and not _prepares(each)]
    return bool(run) and all(map(_reads, run))


def _prepares(each: shell.Command) -> bool:
    return each.words[0] == "cd" or (each.words[0] in ("source", ".") and each.operator == "&&")


def _reads(given: tuple[str, ...]) -> bool:
    """Judge one command by its first two words, and by the options that make a reader write."""
    opening = given[:2]
    if opening[-1] in ("--help", "--version"):
        return True
    writes = any(word.partition("=")[0] in _WRITING_OPTIONS for word in given)
    if opening == ("sed", "-n"):
        return not any(word.startswith(("-i", "--in-place")) for word in given)
    if opening[0] == "sort":
        return not writes and not any(word[:1] == "-" != word[1:2] and "o" in word for word in given)
    if writes:
        return False
    program = _VERSION.sub("", opening[0].rpartition("/")[2].removesuffix(".exe"))
    if program in _WITH_SUBCOMMANDS:
        return opening[-1] in _READING_VERBS and (program, opening[-1]) not in _DOWNLOADS
    return opening[0] in _READING_PROGRAMS or opening[0] in _READING_VERBS
