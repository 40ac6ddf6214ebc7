"""Read a shell's command line far enough to tell which programs it runs."""

from __future__ import annotations

import re

from hardwon.records import Action, ToolCall
from hardwon.text import actions

# Quotes and here-documents may be left open, so that no text is scanned twice.
_DATA = re.compile(
    r"""<<-?[ ]?['"]?(\w+)['"]?(?P<rest>[^\n]*).*?(?:^[ \t]*\1$|\Z)"""
    r"""|'[^']*'?|"(?:\\.|[^"\\])*"?|\\.|(?<!\S)#[^\n]*""",
    re.DOTALL | re.MULTILINE,
)
_SEPARATOR = re.compile(r"[|;\n(`]|(?<![<>])&(?!>)")
_PREFIX = re.compile(r"\w+=.*|-.*|[\d.]+[smh]?|[!{]|sudo|time|timeout|nohup|env|exec|xargs|then|else|do")
_PREAMBLE = re.compile(r"(?:(?:cd|source|\.) \S+ && )*")
_INTERRUPTS = ("C-c", "^C", "\x03")


def command_line(action: Action) -> str:
    """What the action gives a shell, if anything. An editor's `command` is only a mode."""
    return "" if file_of(action) else (actions.command(action) or "").strip()


def file_of(action: Action) -> str:
    """The file that a tool call reads or edits, if it names one."""
    if isinstance(action, ToolCall):
        for name in ("path", "file_path", "filename"):
            if isinstance(value := action.arguments.get(name), str):
                return value
    return ""


def split_preamble(line: str) -> tuple[str, str]:
    """The changes of folder or environment that open a line, and the rest."""
    end = preamble.end() if (preamble := _PREAMBLE.match(line)) else 0
    return line[:end], line[end:]


def is_typed(action: Action | None) -> bool:
    """Whether it is keys for a terminal. Those of one reply follow one another with no words between."""
    return isinstance(action, ToolCall) and "keystrokes" in action.arguments


def interrupts(action: Action) -> bool:
    return command_line(action) in _INTERRUPTS


def only_looks(action: Action) -> bool:
    """As `only_reads`, but not misled by a preamble or by what is in quotes."""
    line = command_line(action)
    return actions.only_reads(code(split_preamble(line)[1]) if line else action)


def code(line: str) -> str:
    """The line without its comments, quoted strings and here-documents."""
    return _DATA.sub(lambda match: match["rest"] or " ", line)


def commands(line: str) -> list[list[str]]:
    """The words of each simple command, starting from its program."""
    found = []
    for part in _SEPARATOR.split(code(line)):
        words = part.replace(")", " ").split()
        start = next((n for n, word in enumerate(words) if not _PREFIX.fullmatch(word)), None)
        if start is not None:
            found.append(words[start:])
    return found
