"""Read the calls of an event, in each agent's dialect."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from hardwon.connect.hooks.events import Call, Payload, content, event_name, output, text, tool_call, verdict
from hardwon.records import ToolCall

_TAIL = 2**21  # bytes of a transcript in which the latest call is looked for


def from_claude_code(payload: Payload) -> Iterator[Call]:
    name = event_name(payload)
    if name == "PostToolBatch":  # its results are as the model sees them, with no word on how they went
        batch = payload.get("tool_calls")
        for each in filter(lambda each: isinstance(each, dict), batch if isinstance(batch, list) else ()):
            yield Call(tool_call(each), content(each.get("tool_response")), id=_id(each))
    elif name == "PostToolUseFailure":
        stopped = payload.get("is_interrupt") is True  # by the user, which is no fault of the call's
        yield Call(tool_call(payload), content(payload.get("error")), stopped, _id(payload), stopped)
    else:
        result = payload.get("tool_response")
        fields = result if isinstance(result, dict) else {}
        unfinished = bool(fields.get("interrupted") or fields.get("backgroundTaskId"))
        if isinstance(file := fields.get("file"), dict) and "content" in file:
            seen = content(file["content"])
        elif "structuredPatch" in fields:  # an edit's result repeats the whole file, before and after
            seen = f"{text(fields, 'filePath')} was written."
        elif "updated_file" in fields:  # and so does a notebook's
            seen = text(fields, "error") or f"{text(fields, 'notebook_path')} was written."
        elif fields.get("isImage") is True:
            seen = "[image]"
        else:
            seen = output(result)
        ok = verdict(result) is not False and not ("updated_file" in fields and fields.get("error"))
        yield Call(tool_call(payload), seen, ok, _id(payload), unfinished)


def from_codex(payload: Payload) -> Iterator[Call]:
    result, id = payload.get("tool_response"), _id(payload)
    seen, ok = output(result), verdict(result)
    if wrapped := re.match(r"Exit code: (-?\d{1,10})\n(?:.*\n){0,3}?Output:\n?", seen):
        seen, ok = seen[wrapped.end() :], int(wrapped[1]) == 0
    elif ok is None and id and (transcript := text(payload, "transcript_path")):
        ok = _codex_verdict(Path(transcript), id)
    yield Call(tool_call(payload), seen, ok, id)


def from_gemini(payload: Payload) -> Iterator[Call]:
    action, result = tool_call(payload), payload.get("tool_response")
    fields = result if isinstance(result, dict) else {"llmContent": result}
    seen, error = content(fields.get("llmContent")), fields.get("error")
    seen = seen.removeprefix("<untrusted_context>\n").removesuffix("\n</untrusted_context>")
    if error:
        message = content(error.get("message") if isinstance(error, dict) else error)
        yield Call(action, seen if message in seen else f"{message}\n{seen}".strip(), ok=False)
    elif action.name == "run_shell_command":
        yield _gemini_command(action, seen)
    else:
        yield Call(action, seen, ok=True)


def _gemini_command(action: ToolCall, seen: str) -> Call:
    """The tool's last lines say how the command ended. They leave out an exit code of 0."""
    if seen.startswith("Command was automatically cancelled"):
        return Call(action, seen, ok=False)
    if seen.startswith(("Command was cancelled by user", "Command moved to background")):
        return Call(action, seen, ok=True, partial=True)
    # The label would hide the first line's wording, and process ids would make every error look new.
    lines = re.sub(r"\AOutput: (?:\(empty\)$)?", "", seen, flags=re.MULTILINE).split("\n")
    whole = lines[-1].startswith("Process Group PGID: ")
    while lines and lines[-1].startswith(("Process Group PGID: ", "Background PIDs: ")):
        lines.pop()
    failed = bool(lines and re.fullmatch(r"Exit Code: -?[1-9]\d*|Signal: \w+", lines[-1]))
    return Call(action, "\n".join(lines).lstrip("\n"), False if failed else whole or None)


def _id(payload: Payload) -> str | None:
    return text(payload, "tool_use_id").strip() or None


def _codex_verdict(transcript: Path, id: str) -> bool | None:
    """The event leaves out a command's exit code, but by then the transcript has it."""
    with suppress(OSError, ValueError):
        if not transcript.is_file():
            return None
        with transcript.open("rb") as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - _TAIL))
            lines = file.read().splitlines()
        wanted = id.encode()
        for line in reversed(lines):
            if wanted in line and b'"exit_code"' in line:
                with suppress(ValueError, LookupError, TypeError):
                    item = json.loads(line)["payload"]["item"]
                    if item["id"] == id:
                        return verdict(item)
    return None
