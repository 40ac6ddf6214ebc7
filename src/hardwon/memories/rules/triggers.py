"""Words of which a call must hold one to break a check. They are stored, so most calls need no parser."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from hardwon.records import ToolCall
from hardwon.text.words import composed

FINISH = "(finish)"  # stands for the call when an agent claims to be done
PENDING = "pending"  # the key that marks an agent's check as waiting for approval
# Each tool that writes, and each way to write from a shell, has one of these in its name, arguments or line.
_WRITING = (
    "edit",
    "writ",
    "patch",
    "replace",
    "creat",
    "insert",
    "append",
    "content",
    "new",
    ">",
    "tee",
    "-i",
)
_ANY = " "
_UNQUOTED = dict.fromkeys(map(ord, "'\"\\"))


def given(check: Mapping[str, Any], name: str) -> list[str]:
    value = check.get(name) or []
    return [value] if isinstance(value, str) else list(value)


def triggers(check: Mapping[str, Any]) -> list[str]:
    from hardwon.text import paths, shell

    found = [FINISH] * bool(check.get("at_finish")) + ["hardwon"] * bool(check.get("strict"))
    for command in (*given(check, "never_run"), *given(check, "when_run")):
        words = shell.commands(command)[0]
        found.append(longest_word(" ".join(words[1:2] if words[1:] and words[1].isalpha() else words[:1])))
    found += (longest_word(each) for glob in given(check, "never_edit") for each in paths.alternatives(glob))
    found += _WRITING if "never_write" in check else ()
    return sorted(set(found))


def searched(call: object, folder: str = "") -> str:
    """The text in which to look for them. `call` is an action, perhaps as JSON values."""
    return composed(f"{folder} {' '.join(_texts(call))}").replace("\\\n", "").translate(_UNQUOTED).lower()


def may_break(stored: str, text: str) -> bool:
    """`stored` has a check's triggers, one to a line."""
    return bool(stored) and any(word in text for word in stored.split("\n"))


def longest_word(pattern: str) -> str:
    """Of a pattern's runs of letters. A program's own folder, or the user's, need not be in the call."""
    plain = re.sub(r"\[[^\]]*\]|\{[^}]*\}|\$\w+", "*", composed(pattern).lower())
    runs = re.findall(r"[^\W_]+", plain.rstrip("/*").rpartition("/")[2])
    return max(runs, key=len, default=_ANY)


def _texts(value: object) -> Iterator[str]:
    waiting = [value]
    while waiting:
        if isinstance(each := waiting.pop(), Mapping):
            waiting += [*each, *each.values()]
        elif isinstance(each, ToolCall):
            waiting += [each.name, each.arguments]
        elif isinstance(each, list | tuple):
            waiting += each
        else:
            yield str(each)
