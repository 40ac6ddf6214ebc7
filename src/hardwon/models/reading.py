"""Read what a model wrote: drop its thinking, and find the tool calls that it gave as text.

Nothing is ever completed. A call counts only if its own text closes it, so a cut-off one cannot pass.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeAlias

from hardwon.models import lenient
from hardwon.models.protocol import ModelReply, ModelRequest, Tool
from hardwon.records import ToolCall
from hardwon.text.quoting import quote

_Found: TypeAlias = ToolCall | str  # a call, or why it could not be read

_THOUGHT = "think|thinking|thought|reasoning"
_THINKING = re.compile(rf"(?ims)(?P<line>^[ \t]*)?<(?P<tag>{_THOUGHT})>.*?(?:(?P<closed></(?P=tag)>)|\Z)")
# Some chat templates open the block themselves, so the reply holds only its end.
_OPENED_BY_TEMPLATE = re.compile(
    rf"(?is)\A.*?(?:\n</(?:{_THOUGHT})>|</(?:{_THOUGHT})>(?=\s*(?:\n|\Z|[<{{`])))"
)
_FENCED = re.compile(r"(?is)```(?:json)?\s*([\[{].*[\]}])\s*```")

_NAMES, _ARGUMENTS = ("name", "tool", "function"), ("arguments", "parameters", "args", "input")
_JSON_CALL = (
    r"""\{\s*(?:["'](?:type|id)["']\s*:\s*["'][\w-]*["']\s*,\s*)*"""
    r"""["'](?:(?:name|tool|function)["']\s*:\s*["']|(?:arguments|parameters)["']\s*:)"""
)
_START = re.compile(
    rf"(?s)(?P<json>{_JSON_CALL})"
    r"|<function=(?P<function>[^>\s]*)>?(?P<body>.*?)(?:(?P<closed></function>)|(?=</?tool_call>|<function=)|\Z)"
    rf"|<tool_call>(?:(?!</?tool_call>|<function=|{_JSON_CALL}).)*(?:</tool_call>|(?=<tool_call>)|\Z)"
)
_NEXT = rf"</?tool_call>|```|<function=|{_JSON_CALL}"
_PARAMETER = re.compile(r"(?s)<parameter=([^<>\s]+)>\n?(.*?)\n?</parameter>")
_GAP = "\0"
# It also matches where no gap follows, so that a long run of spaces is scanned once.
_SCAFFOLD = re.compile(
    r'(?></?tool_call>|```(?:json)?|"\w+":|[\s\[\]{},])*+(?P<gap>\0(?:</?tool_call>|```|[\s\[\]},\0])*)?'
)
_MOST_BROKEN = 20  # each is scanned to the reply's end. A model that writes more is caught in a loop


def read(request: ModelRequest, reply: ModelReply) -> ModelReply:
    text = _THINKING.sub(lambda m: "" if m["closed"] or m["line"] is not None else m[0], reply.text)
    text = _OPENED_BY_TEMPLATE.sub("", text).strip()
    tools = {tool.name: tool for tool in request.tools}
    found = [
        _call(c.name, c.arguments, tools, reply.cut_off) if isinstance(c, ToolCall) else "it is no ToolCall"
        for c in reply.calls
    ]
    if tools:
        text, written = _take_calls(text, tools, reply.cut_off)
        found += [call for call in written if call not in found]  # some servers give a call both ways
    fenced = _FENCED.fullmatch(text)
    return replace(
        reply,
        text=fenced[1] if fenced and "```" not in fenced[1] else text,
        calls=tuple(call for call in found if isinstance(call, ToolCall)),
        malformed=(*map(str, reply.malformed), *(why for why in found if isinstance(why, str))),
    )


def _take_calls(text: str, tools: Mapping[str, Tool], cut_off: bool) -> tuple[str, list[_Found]]:
    """The text that is left, and the calls."""
    kept, found, position = "", [], 0
    for start, end, call in _written(text, tools, cut_off):
        kept += text[position:start] + _GAP
        found.append(call)
        position = end
    if found:
        text = _SCAFFOLD.sub(lambda match: "\n" if match["gap"] else match[0], kept + text[position:]).strip()
    return text, found


def _written(text: str, tools: Mapping[str, Tool], cut_off: bool) -> Iterator[tuple[int, int, _Found]]:
    """Each call is read alone, also in a list, so that a bad one costs only itself."""
    position = broken = 0
    while match := _START.search(text, position):
        start, position = match.span()
        if match["function"] is not None:
            yield start, position, _tagged_call(match, tools)
        elif not match["json"]:
            yield start, position, "a <tool_call> holds no call"
        elif parsed := lenient.object_at(text, start, cut_off=cut_off):
            value, position = parsed
            if call := _json_call(value, tools):
                yield start, position, call
        else:
            broken += 1
            position = _end_of_broken(text, start + 1, cut_off) if broken < _MOST_BROKEN else len(text)
            yield start, position, "a call is not valid JSON, or is incomplete"


def _end_of_broken(text: str, position: int, cut_off: bool) -> int:
    """Where the next call may start. One that the broken call only quotes must not be made."""
    for token in re.compile(rf"(?s)(?P<next>{_NEXT})|{lenient.STRING}").finditer(text, position):
        if token["next"]:
            return token.start()
        # A string that never ends, in a reply that did: the quotes are out of step, and tell nothing.
        if not token["end"] and not cut_off and (following := re.compile(_NEXT).search(text, position)):
            return following.start()
    return len(text)


def _json_call(value: dict[str, Any], tools: Mapping[str, Tool]) -> _Found | None:
    """None for an object that is plain data."""
    name = next((value.pop(key) for key in _NAMES if isinstance(value.get(key), str)), None)
    key = next((key for key in _ARGUMENTS if key in value), None)
    if key is None:  # the arguments may stand beside the name
        return _call(name, value, tools) if name in tools else None
    if key == "parameters" and "description" in value:
        return f"the definition of {quote(name, 40)} was repeated in place of a call"
    return _call(name, value[key], tools)


def _tagged_call(match: re.Match[str], tools: Mapping[str, Tool]) -> _Found:
    name, body = match["function"].strip("\"'"), match["body"]
    given = _PARAMETER.findall("".join(body.rpartition("</parameter>")[:2]))  # past it, none can close
    if not match["closed"] or len(given) != body.count("<parameter="):
        return f"the call of {quote(name, 40)} is incomplete"
    if not given or name not in tools:
        return _call(name, body, tools)
    schemas = tools[name].parameters.get("properties", {})
    return _call(name, {key: _typed(value, schemas.get(key, {})) for key, value in given}, tools)


def _typed(value: str, schema: Mapping[str, Any]) -> object:
    """This form writes every value as text, so only the schema tells 3 from "3"."""
    if "string" in schema.get("type", ()):
        return value
    try:
        [typed] = lenient.loads(f"[{value}]")  # alone, Python's True would not be read
    except ValueError:
        return value
    return typed


def _call(name: object, arguments: object, tools: Mapping[str, Tool], cut_off: bool = False) -> _Found:
    if not isinstance(name, str) or name not in tools:
        return f"there is no tool {quote(name, 40)}"
    with suppress(ValueError, TypeError, RecursionError):
        if not isinstance(arguments, str):
            arguments = json.dumps({} if arguments is None else arguments, default=dict)
        text = arguments.strip() or "{}"
        if (parsed := lenient.object_at(text, 0, cut_off=cut_off)) and parsed[1] == len(text):
            return ToolCall(name, parsed[0])
    return f"the arguments of {quote(name, 40)} are not a valid JSON object"
