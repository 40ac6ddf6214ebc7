"""Gemini CLI sessions: one JSON object or, from later versions, a header line and then messages."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from hardwon.admin.logs.builder import RunBuilder
from hardwon.admin.logs.documents import read_documents, records
from hardwon.admin.logs.node import Node
from hardwon.admin.logs.run import Run, Turn
from hardwon.admin.logs.values import read_content, read_time, read_tool_call
from hardwon.errors import TraceError
from hardwon.text import gemini_output, harness
from hardwon.text.refusals import stop_of

_EXIT_CODE = re.compile(r"^Exit Code: (-?\d{1,10})$", re.MULTILINE)
_NOTICES = ("", "info", "warning", "error")
_STATUSES = {"success": True, "error": False}


def matches(log: Node) -> bool:
    return log.is_list and any(_is_header(line) or line.probe("type").word() == "gemini" for line in log)


def read(log: Node) -> Iterator[RunBuilder]:
    for session, lines in _sessions(log).items():
        builder = RunBuilder(Node.listing(lines), session)
        builder.saw(read_time(lines[0]["startTime"]))
        builder.unattended = lines[0]["kind"].word() == "subagent"
        for message in _messages(lines):
            _read_message(builder, message)
        if builder.run.task or builder.run.events:
            yield builder


def context(lines: Sequence[Node]) -> list[Node]:
    """The line that says whose session the next ones belong to."""
    return [line for line in lines if _is_header(line)][-1:]


def mark_headless(runs: Iterable[Run], log: Path) -> None:
    """A log reads the same either way, but what is typed at the terminal is also in the prompt history."""
    typed: frozenset[str] = frozenset()
    for folder in (each for each in log.absolute().parents[:2] if each.name == "chats"):
        with suppress(OSError, TraceError):
            history = folder.with_name("logs.json")
            typed = _history(history, history.stat().st_mtime_ns)
    for run in runs:
        for turn in (*run.events, run.opening and run.opening[1]):
            if isinstance(turn, Turn) and turn.role == "user":
                turn.headless = _as_sent(turn.text) not in typed


@lru_cache(1)
def _history(path: Path, changed: int) -> frozenset[str]:
    """Whichever session they are filed under, since `/clear` may leave the old one's id."""
    entries = (each.value for each in records(read_documents(path)) if isinstance(each.value, dict))
    return frozenset(_as_sent(harness.split(str(each.get("message"))).person) for each in entries)


def _as_sent(prompt: str) -> str:
    """Without the files that it names, whose paths are rewritten."""
    return " ".join(word for word in prompt.split() if "@" not in word)


def _is_header(line: Node) -> bool:
    return "sessionId" in line and "projectHash" in line


def _sessions(log: Node) -> dict[str, list[Node]]:
    sessions: dict[str, list[Node]] = {}
    session = ""
    for line in log:
        session = line["sessionId"].text() or session
        sessions.setdefault(session, []).append(line)
    return sessions


def _messages(lines: list[Node]) -> list[Node]:
    """A message is updated by writing it again. Those that the user rewound stay: their calls did run."""
    latest: dict[object, Node] = {}
    for line in lines:
        for message in [line] if "type" in line else line["messages"] or line["$set"]["messages"]:
            latest[message["id"].text() or object()] = message
    return list(latest.values())


def _read_message(builder: RunBuilder, message: Node) -> None:
    kind, at = message["type"].word(), read_time(message["timestamp"])
    if kind == "user":
        for part in _parts(message["content"]):
            response = part.probe("functionResponse")
            if builder.awaits(response["id"].text()):  # else the call's own record has given it
                _answer(builder, response["id"].text(), _output(part), "")
        builder.user(_words(message), at)
    elif kind == "gemini":
        builder.assistant(_words(message), at)
        reply = object()
        for call in message["toolCalls"]:
            action, id = read_tool_call(call["name"], call["args"]), call["id"].text()
            builder.call(action, id, read_time(call["timestamp"]) or at, reply)
            status = call["status"].word()
            if call["result"] or status in _STATUSES or status == "cancelled":
                _answer(builder, id, "\n".join(filter(None, map(_output, _parts(call["result"])))), status)
    elif kind not in _NOTICES:
        builder.skip("messages", kind)


def _answer(builder: RunBuilder, id: str, text: str, status: str) -> None:
    # What a hook adds follows the wrapping.
    text, ok, partial = (
        gemini_output.unwrap(text.partition("\n\n<hook_context>")[0]),
        _STATUSES.get(status),
        False,
    )
    # The status says only that the shell ran; the tool appends how the command ended.
    if ok is not False and builder.tool_of(id) == "run_shell_command":
        codes = _EXIT_CODE.findall(text)
        text, ended_well, partial = gemini_output.read_command(text)
        ok = ended_well if ended_well is not None else int(codes[-1]) == 0 if codes else ok
    stopped = (stop_of(text) or "cancelled") if status == "cancelled" else None
    builder.result(text, id, ok=ok, partial=partial or bool(stopped), stopped=stopped)


def _parts(content: Node) -> list[Node]:
    return list(content) if content.is_list else [content]


def _words(message: Node) -> str:
    parts = (part for part in _parts(message["content"]) if not part.probe("thought"))
    return "\n".join(filter(None, map(_text, parts)))


def _text(part: Node) -> str:
    if "inlineData" in part or "fileData" in part:
        return "[file]"
    return (part["text"] if part.is_object else part).text()


def _output(part: Node) -> str:
    if "functionResponse" not in part:
        return _text(part)
    response = part["functionResponse"]["response"]
    return read_content(next((response[key] for key in ("error", "output") if key in response), response))
