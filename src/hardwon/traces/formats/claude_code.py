"""Claude Code transcripts: Anthropic messages in envelopes, one content block to a line."""

from __future__ import annotations

import re
from collections.abc import Iterator

from hardwon.traces.builder import RunBuilder
from hardwon.traces.formats.messages import read_message
from hardwon.traces.node import Node
from hardwon.traces.run import Call
from hardwon.traces.values import elements, read_flag, read_time

_BOOKKEEPING = {"summary": "leafUuid", "file-history-snapshot": "snapshot", "queue-operation": "operation"}
_NOT_SPOKEN = ("isMeta", "isCompactSummary", "isApiErrorMessage")
_ADDED = elements(
    "system-reminder",
    "task-notification",
    "user-prompt-submit-hook",
    "ide_[a-z_]+",
    "(?:local-)?command-[a-z]+",
    "bash-[a-z]+",
)
_INTERRUPTED = re.compile(r"^\[Request interrupted by user[a-z ]*\]$", re.MULTILINE)


def matches(log: Node) -> bool:
    return log.is_list and any(_is_message(line) or _is_bookkeeping(line) for line in log)


def read(log: Node) -> Iterator[RunBuilder]:
    """A run for each session in the log, and one for each subagent."""
    for (session, agent), lines in _threads(log).items():
        id = f"{session}/{agent}" if session and agent else session
        builder = RunBuilder(Node.listing(lines), id, is_subagent=bool(agent))
        for line in lines:
            if not any(read_flag(line[key]) for key in _NOT_SPOKEN):
                message, at = line["message"], read_time(line["timestamp"])
                read_message(builder, message, at, reply=message["id"].text(), user_words=user_words)
        # A subagent's words alone are in its parent's run already, as the result of a call.
        if builder.run.task or any(not agent or isinstance(event, Call) for event in builder.run.events):
            yield builder


def _is_message(line: Node) -> bool:
    return line.probe("type").word() in ("user", "assistant") and "role" in line["message"]


def _is_bookkeeping(line: Node) -> bool:
    key = _BOOKKEEPING.get(line.probe("type").word())
    return key is not None and key in line


def _threads(log: Node) -> dict[tuple[str, str], list[Node]]:
    """The messages of each (session, subagent)."""
    threads: dict[tuple[str, str], list[Node]] = {}
    agents: dict[str, str] = {}  # by the uuid of each line seen
    seen: set[tuple[str, str]] = set()
    session = ""
    for line in log:
        session, uuid = line["sessionId"].text() or session, line["uuid"].text()
        agent = line["parent_tool_use_id"].text()
        if read_flag(line["isSidechain"]):
            # Older versions give no agent id: a subagent is then known by the first line of its chain.
            agent = line["agentId"].text() or agents.get(line["parentUuid"].text()) or uuid or "subagent"
        if uuid:
            if (session, uuid) in seen:  # history that was written again on resuming
                continue
            seen.add((session, uuid))
            agents[uuid] = agent
        if "role" in line["message"] or line["type"].word() in ("user", "assistant"):
            threads.setdefault((session, agent), []).append(line)
    return threads


def user_words(text: str) -> str:
    # A slash command that prompts the model leads with its message; a local one, such as /clear, does not.
    if text.startswith("<command-message>"):
        return " ".join(_inside(tag, text) for tag in ("command-name", "command-args"))
    return _INTERRUPTED.sub("", _ADDED.sub("", text))


def _inside(tag: str, text: str) -> str:
    return text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0]
