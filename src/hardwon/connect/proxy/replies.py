"""Piece a reply together from a copy of its bytes, whether they come as one JSON object or as events."""

from __future__ import annotations

import json
import re
import zlib
from abc import ABC, abstractmethod
from collections import defaultdict
from contextlib import suppress
from typing import Any

_LINE_END = re.compile(rb"\r\n|\r|\n")
_MOST_BYTES = 128 * 2**20
_FAILED = ("error", "failed", "cancelled")
_JUNK = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


class Reply(ABC):
    """A reply that is not what its API promises costs what cannot be read of it, and raises nothing."""

    def __init__(self) -> None:
        self.id = ""
        self.whole = False  # its end has come
        self.streamed = False
        self._status = ""
        self._rest = bytearray()
        self._inflater: zlib._Decompress | None = None
        self._room = _MOST_BYTES

    @property
    def answered(self) -> bool:
        """False if the same request is likely to come again: it failed, or only warmed the prompt cache."""
        later = self._status in ("queued", "in_progress") and not self.streamed
        return self.whole and self._status not in _FAILED and (later or bool(self.messages()))

    def begin(self, content_type: str, encoding: str) -> None:
        self.streamed = "text/event-stream" in content_type.lower()
        if encoding.lower() in ("gzip", "deflate"):  # it was not asked for, and some gateways do it anyway
            self._inflater = zlib.decompressobj(32 + zlib.MAX_WBITS)

    def feed(self, chunk: bytes) -> None:
        if self._room <= 0:
            return
        with suppress(zlib.error):
            chunk = self._inflater.decompress(chunk, self._room) if self._inflater else chunk
            self._room -= len(chunk)
            if not self.streamed:
                self._rest += chunk
                return
            *ends, start = _LINE_END.split(chunk)
            for end in ends:
                self._read_line(bytes(self._rest + end))
                self._rest.clear()
            self._rest += start

    def end(self) -> None:
        """The upstream has sent all that it will."""
        if self.streamed:
            self._read_line(bytes(self._rest))
            return
        with suppress(*_JUNK):
            self._take(json.loads(self._rest))
            self.whole = True

    def _read_line(self, line: bytes) -> None:
        # All three APIs put an event's JSON, its type included, on one line.
        if line.startswith(b"data:"):
            with suppress(*_JUNK):
                if line[5:].strip() == b"[DONE]":
                    self.whole = True
                else:
                    self._add(json.loads(line[5:]))

    @abstractmethod
    def messages(self) -> list[Any]:
        """What has come so far, as the next request will hold it."""

    @abstractmethod
    def _take(self, body: dict[str, Any]) -> None: ...

    @abstractmethod
    def _add(self, event: dict[str, Any]) -> None: ...


class ChatReply(Reply):
    """Of several choices, the first."""

    def __init__(self) -> None:
        super().__init__()
        self._message: dict[str, Any] | None = None
        self._text: list[str] = []
        self._calls: list[dict[str, Any]] = []
        self._by_index: dict[object, dict[str, Any]] = {}
        self._finished = False

    def end(self) -> None:
        super().end()
        self.whole = self.whole or self._finished  # not every server sends [DONE]

    def messages(self) -> list[Any]:
        if self._message or not (self._text or self._calls):
            return [self._message] if self._message else []
        calls = [{"id": c["id"], "name": c["name"], "arguments": "".join(c["pieces"])} for c in self._calls]
        return [{"role": "assistant", "content": "".join(self._text), "tool_calls": calls}]

    def _take(self, body: dict[str, Any]) -> None:
        self._message = body["choices"][0]["message"] | {"role": "assistant"}
        self._status = str(body["choices"][0].get("finish_reason"))

    def _add(self, event: dict[str, Any]) -> None:
        if event.get("error"):  # a gateway reports it within the stream, and may still end that properly
            self._status = "error"
        for choice in event["choices"]:
            if choice.get("index"):
                continue
            delta = choice.get("delta") or {}
            if isinstance(text := delta.get("content") or delta.get("refusal"), str):
                self._text.append(text)
            legacy = [delta["function_call"]] if delta.get("function_call") else []
            for piece in delta.get("tool_calls") or legacy:
                self._add_to_call(piece)
            self._finished = self._finished or bool(choice.get("finish_reason"))

    def _add_to_call(self, piece: dict[str, Any]) -> None:
        call, id = self._by_index.get(piece.get("index")), piece.get("id")
        function = piece.get("function") or piece.get("custom") or piece
        name, arguments = function.get("name"), function.get("arguments") or function.get("input") or ""
        if call is None or (name and id and id != call["id"]):  # some servers give every call the index 0
            call = self._by_index[piece.get("index")] = {"id": id, "name": "", "pieces": []}
            self._calls.append(call)
        call["name"] = call["name"] or name
        call["pieces"].append(arguments if isinstance(arguments, str) else json.dumps(arguments))


class ResponsesReply(Reply):
    def __init__(self) -> None:
        super().__init__()
        self._items: dict[int, dict[str, Any]] = {}
        self._pieces: defaultdict[int, list[str]] = defaultdict(list)

    def messages(self) -> list[Any]:
        def field(item: dict[str, Any]) -> str:
            return "content" if "role" in item else "input" if "input" in item else "arguments"

        return [
            item | {field(item): "".join(self._pieces[n])} if n in self._pieces else item
            for n, item in self._items.items()
        ]

    def _take(self, body: dict[str, Any]) -> None:
        self.id, self._status = str(body["id"]), str(body.get("status"))
        if body.get("output"):  # some servers leave it out of the last event
            self._items = dict(enumerate(map(dict, body["output"])))
            self._pieces.clear()

    def _add(self, event: dict[str, Any]) -> None:
        match event["type"].removeprefix("response."):
            case "created":
                self._take(event["response"])
            case "completed" | "incomplete":
                self.whole = True
                self._take(event["response"])
            case "output_item.added" | "output_item.done":
                self._items[event["output_index"]] = dict(event["item"])
                self._pieces.pop(event["output_index"], None)
            case "output_text.delta" | "function_call_arguments.delta" | "custom_tool_call_input.delta":
                self._pieces[event["output_index"]].append(str(event["delta"]))


class CompactionReply(ResponsesReply):
    def messages(self) -> list[Any]:
        """Only the summary. What is kept beside it came in the request, and was recorded from there."""
        return [item for item in super().messages() if item.get("type") == "compaction"]


class MessagesReply(Reply):
    def __init__(self) -> None:
        super().__init__()
        self._blocks: dict[int, dict[str, Any]] = {}
        self._pieces: defaultdict[int, list[str]] = defaultdict(list)

    def messages(self) -> list[Any]:
        content = [
            block | {"text" if "text" in block else "input": "".join(self._pieces[n])}
            if n in self._pieces
            else block
            for n, block in self._blocks.items()
        ]
        return [{"role": "assistant", "content": content}] if content else []

    def _take(self, body: dict[str, Any]) -> None:
        self.id = str(body.get("id") or "")
        self._blocks = dict(enumerate(map(dict, body["content"])))

    def _add(self, event: dict[str, Any]) -> None:
        match event["type"]:
            case "message_start":  # a program's next call comes whole, within it
                self._take(event["message"])
            case "content_block_start":
                self._blocks[event["index"]] = dict(event["content_block"])
            case "content_block_delta":
                if piece := event["delta"].get("text") or event["delta"].get("partial_json"):
                    self._pieces[event["index"]].append(str(piece))
                elif event["delta"]["type"] == "compaction_delta":
                    self._blocks[event["index"]] |= event["delta"] | {"type": "compaction"}
            case "message_stop":
                self.whole = True
