"""A model that says what it was told to, for tests. It proves control flow, and never yields a score."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TypeAlias

from hardwon.errors import InvalidInputError
from hardwon.models.protocol import ModelReply, ModelRequest

_Line: TypeAlias = str | ModelReply | Exception


class ScriptedModel:
    """Gives its replies in order, and then repeats the last. `requests` keeps what it was asked.

    A reply is text, a `ModelReply`, an exception to raise, or a function from the request to one of those.
    """

    name = "scripted"

    def __init__(self, *replies: _Line | Callable[[ModelRequest], _Line]) -> None:
        if not replies or not all(isinstance(reply, _Line) or callable(reply) for reply in replies):
            raise InvalidInputError(
                "ScriptedModel takes one or more replies: text, a ModelReply, an exception or a function"
            )
        self.requests: list[ModelRequest] = []
        self._replies = replies
        self._asked = 0
        self._lock = threading.Lock()

    def complete(self, request: ModelRequest) -> ModelReply:
        with self._lock:
            reply = self._replies[min(self._asked, len(self._replies) - 1)]
            self._asked += 1
            self.requests.append(request)
        line = reply if isinstance(reply, _Line) else reply(request)
        if isinstance(line, Exception):
            raise line.with_traceback(None)  # or it would grow with each repeat
        return ModelReply(text=line) if isinstance(line, str) else line
