"""Read from an agent's transcript what its events leave out, such as the calls that were refused."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from hardwon.connect.hooks.events import Missed, Payload, ReportedCall, content, text, tool_call
from hardwon.records import ToolCall
from hardwon.text import actions, harness
from hardwon.text.refusals import ASK, answers_in, read_denial, stop_of

_TAIL = 2**21  # bytes of a transcript in which recent calls are looked for
_BLOCK = 2**16
_WRITTEN_WITHIN = 3.0  # seconds
_RESULTS = 16  # after which a call's hook looks no further back, since theirs did
_UNSEEN = (
    b"Script failed",
    b"Script terminated",
    b"rejected by user",
    b"aborted by user",
    b"verification failed",
)


def recent_lines(transcript: Path, tail: int = _TAIL) -> Iterator[bytes]:
    """Newest first. There are none if it cannot be read."""
    with suppress(OSError, ValueError):
        if transcript.is_file():
            with transcript.open("rb") as file:
                size, rest = os.fstat(file.fileno()).st_size, b""
                for end in range(size, max(0, size - tail), -_BLOCK):
                    start = file.seek(max(0, end - _BLOCK))
                    rest, *lines = (file.read(end - start) + rest).split(b"\n")
                    yield from filter(bytes.strip, reversed(lines))
                yield from filter(bytes.strip, [rest])


def of_copilot(session: str) -> str:
    return (
        f"{os.environ.get('COPILOT_HOME') or Path.home() / '.copilot'}/session-state/{session}/events.jsonl"
    )


def _lags(transcript: Path) -> bool:
    """Copilot CLI writes its log a little later. It has caught up once it shows the start of this hook."""
    for line in map(_parse, islice(recent_lines(transcript), 20)):
        if line.get("type") in ("hook.start", "hook.end") and isinstance(line.get("data"), dict):
            return (line["type"], line["data"].get("hookType")) != ("hook.start", "agentStop")
    return False


def final_reply(payload: Payload) -> str:
    """Copilot CLI and older versions of Claude Code leave it out of the event."""
    for field in ("last_assistant_message", "prompt_response"):
        if field in payload:
            return text(payload, field).strip().removesuffix("[no response text]")
    said: list[str] = []
    transcript, deadline = Path(text(payload, "transcript_path")), time.monotonic() + _WRITTEN_WITHIN
    while _lags(transcript) and time.monotonic() < deadline:
        time.sleep(0.02)
    for line in map(_parse, recent_lines(transcript)):
        if line.get("type") == "assistant.message" and isinstance(line.get("data"), dict):
            return text(line["data"], "content").strip()
        if line.get("type") in ("user", "user.message") and not line.get("isSidechain"):
            break
        if line.get("type") == "assistant" and not (line.get("isSidechain") or line.get("isApiErrorMessage")):
            said[:0] = (text(block, "text") for block in _blocks(line))
    return "\n".join(filter(None, said)).strip()


def user_texts(transcript: Path) -> Iterator[str]:
    """Newest first, each text that could be a prompt or an answer, in any agent's format. Few are."""
    for raw in recent_lines(transcript, 16 * _TAIL):
        if b'"user' in raw and (b'"tool_use_id"' not in raw or b'"answers"' in raw):
            asked = (line := _parse(raw)).get("toolUseResult")
            for each in actions.values(line):
                yield (
                    answers_in(ToolCall(ASK, asked), each)
                    if isinstance(asked, dict)
                    else harness.split(each).person
                )


def stopped_calls(payload: Payload) -> Missed:
    """Those of the turn that this event belongs to or, for a prompt, follows."""
    path, subagent = Path(text(payload, "transcript_path")), text(payload, "agent_id")
    if subagent and path.name:
        path = path.with_suffix("") / "subagents" / f"agent-{subagent}.jsonl"
    failed: dict[str, tuple[Payload, str]] = {}  # by id, until the call is found
    calls: list[ReportedCall] = []
    results = 0
    for raw in recent_lines(path):
        # Most lines are long, and of no concern.
        is_result = b'"tool_use_id"' in raw
        results += is_result
        if results > _RESULTS and "tool_name" in payload and not (calls or failed):
            break
        if not (
            (b'"is_error":true' in raw or b'"is_error": true' in raw)
            if is_result
            else b'"user"' in raw or any(id.encode(errors="replace") in raw for id in failed)
        ):
            continue
        line = _parse(raw)
        if line.get("type") not in ("user", "assistant") or (line.get("isSidechain") and not subagent):
            continue
        blocks = list(_blocks(line))
        for block in reversed(blocks):
            if block.get("is_error") is True and (id := text(block, "tool_use_id").strip()):
                failed[id] = line, content(block.get("content"))
            elif (id := text(block, "id")) in failed and (name := text(block, "name").strip()):
                envelope, result = failed.pop(id)
                stopped, reason = read_denial(envelope, result, name)
                action = tool_call({"tool_name": name, "tool_input": block.get("input")})
                calls += (
                    [ReportedCall(action, result, id=id, stopped=stopped, reason=reason)] if stopped else []
                )
        if line["type"] == "user" and not (is_result or line.get("isMeta")):
            prompt = harness.split(*(text(block, "text") for block in blocks)).person
            is_present = not calls and prompt == harness.split(text(payload, "prompt")).person
            if prompt and not is_present:
                return Missed(tuple(reversed(calls)), prompt)
    return Missed(tuple(reversed(calls)))


def codex_calls(payload: Payload) -> Missed:
    """Codex also fires none for a patch that does not apply, or a script that fails by itself."""
    lines: list[bytes] = []
    commands, is_due = 0, False
    for raw in [] if text(payload, "agent_id") else recent_lines(Path(text(payload, "transcript_path"))):
        lines.append(raw)
        # What came before the last command but this one was seen by that command's hook.
        commands += b'"CommandExecution"' in raw and b'"declined"' not in raw
        is_due = is_due or any(sign in raw for sign in _UNSEEN)
        if (commands > 1 and not is_due) or b'"user.text"' in raw or b'"type":"user_message"' in raw:
            break
    if not is_due:
        return Missed()

    from hardwon.admin.logs import run  # the readers are slow to load
    from hardwon.admin.logs.faults import Fault
    from hardwon.admin.logs.formats import codex
    from hardwon.admin.logs.node import Node

    with suppress(Fault):
        for builder in codex.read(Node([_parse(raw) for raw in reversed(lines)])):
            calls = [
                ReportedCall(each.action, each.observation, each.ok, each.call_id, stopped=stopped)
                for each in builder.run.events
                if isinstance(each, run.LoggedCall) and isinstance(each.action, ToolCall) and each.call_id
                if (stopped := each.stopped or (None if each.ok else stop_of(each.observation)))
                or (each.ok is False and each.action.name in ("apply_patch", "exec"))
            ]
            return Missed(tuple(calls), builder.run.task)
    return Missed()


def _parse(raw: bytes) -> Payload:
    with suppress(ValueError, RecursionError):
        if isinstance(line := json.loads(raw), dict):
            return line
    return {}


def _blocks(line: Payload) -> Iterator[dict[str, Any]]:
    message = line.get("message")
    given = message.get("content") if isinstance(message, dict) else None
    for block in given if isinstance(given, list) else [{"text": given}]:
        if isinstance(block, dict):
            yield block
