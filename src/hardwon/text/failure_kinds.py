"""Failures that say little of the next try: passing errors, a harness's complaints, and checks."""

from __future__ import annotations

import re

from hardwon.classes import replace
from hardwon.records import Action, Step, ToolCall
from hardwon.text import actions, shell
from hardwon.text.failures import looks_failed
from hardwon.text.patterns import regex
from hardwon.text.quoting import shorten

_PASSING = regex(
    r"(?i)timed? ?out|temporar|try again|rate.?limit|too many requests|\b(?:429|50[234])\b|bad gateway"
    r"|connection (?:reset|closed|aborted|broken|error|lost)|connectionerror|socket hang up|hung up"
    r"|broken pipe|overloaded|\bnot (?:yet )?ready|\b(?:is|still) (?:starting|pending|busy)|please retry"
    r"|network (?:is |request |error|fail|unreach)|could(?: not|n.t) resolve|name resolution|no such host"
    r"|name or service not known|max retries|service unavailable|(?:unexpected|early) eof|failed to fetch"
    r"|\bE(?:CONNRESET|AI_AGAIN|NOTFOUND|NETUNREACH|HOSTUNREACH)\b"
)
_OTHER_PROCESS = regex(r"(?i)\block(?:ed|file)?\b|connect|\bbusy\b|\bin (?:use|progress)\b|\bunavailable")
_EDITOR = regex(r"(?i)edit|write|replace")
PIPED = "2>&1 | "  # which every action that hides its status has
_PAGED = regex(rf"{re.escape(PIPED)}(?:head|tail|tee)\b[^|;&]*$")
_RESTORES = regex(r"[\w.-]+ (?:install|i|ci|sync|mod (?:tidy|download))(?: --[\w-]+)*")
_NO_CHECKS = frozenset(
    {"cat", "cd", "chmod", "cp", "echo", "git", "ls", "mkdir", "mv", "rm", "sed", "test", "touch"}
)
_CHECK = regex(
    r"(?i)(?<![a-z])(?:(?:py|unit|c|vi)?tests?|(?:type)?check|verify|lint|build|make|tox|jest|mypy|tsc)(?![a-z])"
)


def is_passing(error: str) -> bool:
    """Whether it may well clear by itself, so that a working retry proves nothing of what came between."""
    return bool(_PASSING.search(shorten(error, 2000)))


def is_complaint(action: Action | None, error: str) -> bool:
    """Whether the harness refused the call, as with an edit of an unread file. Agents mend that at once."""
    name = action.name if isinstance(action, ToolCall) else ""
    edits = name == "apply_patch" or bool(action and actions.file_of(action) and _EDITOR.search(name))
    return edits or "<tool_use_error>" in error[:200]


def will_last(action: Action, error: str) -> bool:
    """Whether only the agent can end it: neither time, nor a read, nor another process that lets go."""
    outside = is_passing(error) or _OTHER_PROCESS.search(shorten(error, 600))
    return not (outside or is_complaint(action, error))


def hides_status(action: Action) -> bool:
    """`make test 2>&1 | tail` exits as `tail` does."""
    return bool(_PAGED.search(actions.command_line(action)[-400:]))


def unmasked(step: Step) -> Step:
    """Where a check hides its status, only its output tells that it failed."""
    action = step.action or ""
    paged = step.ok and not step.partial and hides_status(action)
    return replace(step, ok=False) if paged and is_check(action) and looks_failed(step.observation) else step


def is_restore(line: str) -> bool:
    """Whether it installs what the project declares, and nothing by name."""
    return bool(_RESTORES.fullmatch(line))


def is_check(action: Action) -> bool:
    """Whether it runs tests, a linter or a build. Those are run to see whether they fail."""
    if not (line := actions.command_line(action)):
        return isinstance(action, ToolCall) and bool(_CHECK.search(action.name))
    run = (words for words in shell.commands(line) if words[0] not in _NO_CHECKS and "install" not in words)
    return any(
        _CHECK.search(word.rpartition("/")[2]) for words in run for word in words[:3] if " " not in word
    )
