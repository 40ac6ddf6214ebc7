"""What every agent's events come to."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

from hardwon.classes import NamedTuple
from hardwon.errors import InvalidInputError
from hardwon.records import Stop, ToolCall
from hardwon.text.harness import Sent
from hardwon.text.patterns import regex

Kind: TypeAlias = Literal["start", "prompt", "before", "calls", "compacted", "stop"]
Payload: TypeAlias = Mapping[str, Any]

_MEDIA = regex(r"image|audio|pdf|document")


class ReportedCall(NamedTuple):
    action: ToolCall
    result: str
    ok: bool | None = None
    id: str | None = None
    partial: bool = False
    stopped: Stop | None = None
    reason: str = ""  # that the person typed on refusing it


class Missed(NamedTuple):
    """Calls that had no event of their own."""

    calls: tuple[ReportedCall, ...] = ()
    prompt: str = ""  # that began their turn, if it is recent enough to be found


class Event(NamedTuple):
    kind: Kind
    name: str  # the agent's own, which a reply must repeat
    session: str
    subagent: str = ""
    prompt: Sent = Sent("", "")
    calls: tuple[ReportedCall, ...] = ()
    draft: ToolCall | None = None  # the call that is about to run
    missed: Missed = Missed()
    held: bool = False  # a hook has already kept the agent from stopping in this turn
    waiting: bool | None = None  # it stops while background work runs; None if the agent does not say
    reply: str = ""  # with which it stops
    cleared: bool = False  # it starts with an empty context, though the session may be an old one
    subagent_type: str = ""
    headless: bool = False
    transcript: str = ""  # its path

    @property
    def greets(self) -> bool:
        """Whether a person is starting a session."""
        return self.kind == "start" and not (self.subagent or self.headless)


def text(payload: Payload, key: str) -> str:
    value = payload.get(key)
    return value if isinstance(value, str) else ""


def event_name(payload: Payload) -> str:
    if not (name := text(payload, "hook_event_name").strip()):
        raise InvalidInputError("the event has no hook_event_name: pass on the agent's own JSON, unchanged")
    return name


def tool_call(payload: Payload) -> ToolCall:
    if not (name := text(payload, "tool_name").strip()):
        raise InvalidInputError("the event has no tool_name: check that the hook names the right agent")
    given = payload.get("tool_input")
    return ToolCall(name, given if isinstance(given, dict) else {} if given is None else {"input": given})


def content(value: object) -> str:
    """The text of a result, which may be a string, content parts, or any other JSON."""
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, list) and all(isinstance(part, dict | str) for part in value):
        return "\n".join(filter(None, map(content, value)))
    if isinstance(value, dict):
        if "inlineData" in value or _MEDIA.fullmatch(text(value, "type")):
            return f"[{text(value, 'type') or 'file'}]"
        if isinstance(value.get("content"), list):
            return content(value["content"])
        if isinstance(value.get("text"), str) and (len(value) == 1 or value.get("type") == "text"):
            return text(value, "text")
    return json.dumps(value, ensure_ascii=False)


def verdict(result: object) -> bool | None:
    """Whether a result says, in a field, that its call worked."""
    if not isinstance(result, dict):
        return None
    if result.get("isError") is True:  # an MCP tool's
        return False
    code = result.get("exit_code", result.get("exitCode"))
    return code == 0 if isinstance(code, int) else None


def output(result: object) -> str:
    """As `content`, but a command's streams are given as a terminal would show them."""
    if isinstance(result, dict) and (streams := [k for k in ("stdout", "output", "stderr") if k in result]):
        return "\n".join(filter(None, (content(result[stream]) for stream in streams)))
    return content(result)
