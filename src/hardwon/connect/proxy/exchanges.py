"""A list of API messages as exchanges: what the model said, and what it was told in return."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from hardwon.records import Action, ToolCall
from hardwon.text.quoting import without_guidance
from hardwon.text.words import digest
from hardwon.traces.builder import UNKNOWN_TOOL, RunBuilder
from hardwon.traces.faults import Fault
from hardwon.traces.formats import claude_code, codex
from hardwon.traces.formats.messages import read_message
from hardwon.traces.node import Node
from hardwon.traces.run import Call, Turn

_RANDOM_ID = 16  # characters from which a call's id is a provider's random one, and no counter
_UNREPEATABLE_TEXT = 200
# Each request repeats all earlier exchanges, which need not be read again. This holds digests only.
_digested: dict[str, tuple[str, str]] = {}
_MOST_DIGESTED = 50_000


class Exchange:
    """A reply of the model, and the results or words that follow it. The first exchange has no reply.

    `awaited` holds the ids and actions of calls that only the provider has kept.
    """

    def __init__(self, messages: list[Any], awaited: Iterable[tuple[str, Action]] = ()) -> None:
        builder = RunBuilder(Node(None))
        builder.run.task = "-"  # so that all the user's words come as turns
        for id, action in awaited:
            builder.call(action, id)
        for message in messages:
            with suppress(Fault):  # the provider judges what is valid; the other messages still count
                read_message(builder, Node(message), None, user_words=_own_words)
        turns = [event for event in builder.run.events if isinstance(event, Turn)]
        calls = [event for event in builder.run.events if isinstance(event, Call)]
        self.messages = messages
        self.said = "\n".join(turn.text for turn in turns if turn.role == "assistant")
        self.heard = "\n\n".join(turn.text for turn in turns if turn.role == "user")
        self.calls = [call for call in calls if not _is_stray(call)]
        self.results = [call.observation for call in calls]

    @property
    def reply(self) -> str:
        """A digest of the model's part. Clients reformat arguments, and drop the words beside a call."""
        made = [(call.call_id, _spelled(call.action)) for call in self.calls]
        return digest(*made) if made else digest("".join(self.said.split()))

    @property
    def is_unrepeatable(self) -> bool:
        """Whether no other conversation would get the same reply."""
        has_random_id = any(len(call.call_id or "") >= _RANDOM_ID for call in self.calls)
        return has_random_id or (not self.calls and len(self.said) >= _UNREPEATABLE_TEXT)

    def answered_ids(self) -> list[str]:
        return [id for message in self.messages if isinstance(id := message.get("call_id"), str)]

    def images(self) -> dict[str | None, list[bytes]]:
        """By the id of the call that returned them. The user's go to the last call: a tool's often cannot."""
        found: dict[str | None, list[bytes]] = {}
        for id, image in _images(self.messages, self.calls[-1].call_id if self.calls else None):
            found.setdefault(id, []).append(image)
        return found


class Conversation:
    """The exchanges of one request. The system's messages are left out, since they often hold the time.

    `after` is the id of a reply, or if `named` of a conversation, that the provider keeps and this continues.
    """

    def __init__(self, messages: Sequence[Any], *, after: str = "", named: bool = False) -> None:
        self.after, self.named = after, named
        self.ends: list[int] = []  # the place of each exchange's last message, which a reminder follows
        self._groups: list[list[Any]] = [[]]
        for place, message in enumerate(messages):
            if not isinstance(message, dict) or message.get("role") in ("system", "developer"):
                continue
            if not _is_reply(message):
                self.ends[len(self._groups) - 1 :] = [place]
            elif len(self.ends) == len(self._groups):
                self._groups.append([])
            self._groups[-1].append(message)
        # The start of a reply, which the model is to continue.
        self.begun = self._groups.pop() if len(self._groups) > len(self.ends) else []
        self._read: dict[int, Exchange] = {}

        self.links: list[str] = []  # a digest of each exchange, which outlasts the clearing of old results
        self.chains: list[str] = []  # a digest of each exchange together with all before it
        chain = after
        for place in range(len(self)):
            link, results = self._digests(place)
            chain = digest(chain, link, results)
            self.links.append(link)
            self.chains.append(chain)

    def __len__(self) -> int:
        return len(self.ends)

    def __getitem__(self, place: int) -> Exchange:
        place = range(len(self))[place]
        if place not in self._read:
            self._read[place] = Exchange(self._groups[place])
        return self._read[place]

    def _digests(self, place: int) -> tuple[str, str]:
        key = digest(json.dumps(self._groups[place], default=repr))
        if (known := _digested.get(key)) is None:
            if len(_digested) >= _MOST_DIGESTED:
                _digested.clear()
            exchange = self[place]
            known = _digested[key] = digest(exchange.reply, exchange.heard), digest(*exchange.results)
        return known


def _is_reply(message: dict[str, Any]) -> bool:
    if "role" in message:
        return bool(message["role"] == "assistant")
    return not str(message.get("type")).endswith(("_output", "_response"))


def _is_stray(call: Call) -> bool:
    return call.call_id is None and call.action == ToolCall(UNKNOWN_TOOL)


def _own_words(text: str) -> str:
    """Without what a coding agent's harness adds to the user's message."""
    return codex.user_words(claude_code.user_words(without_guidance(text)))


def _spelled(action: Action) -> str:
    return action if isinstance(action, str) else json.dumps([action.name, action.arguments], sort_keys=True)


def _images(value: Any, id: str | None) -> Iterator[tuple[str | None, bytes]]:
    """Only those that are in the request itself: an address is never fetched."""
    if isinstance(value, list):
        for item in value:
            yield from _images(item, id)
    elif isinstance(value, dict):
        id = str(value.get("tool_use_id") or value.get("tool_call_id") or value.get("call_id") or id)
        part = Node(value)
        url = part["image_url"].probe("url").value or part["image_url"].value
        data = part["source"].probe("data").value if part["type"].word() == "image" else None
        if isinstance(url, str) and url.startswith("data:"):
            data = url.partition(";base64,")[2]
        if data and isinstance(data, str):
            with suppress(ValueError):
                yield id, base64.b64decode(data)
        yield from _images(value.get("content") or value.get("output"), id)
