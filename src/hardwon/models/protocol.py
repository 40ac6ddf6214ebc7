"""What hardwon needs from a chat model. A provider's own types stay inside its adapter."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from hardwon.records import ToolCall


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    description: str
    parameters: Mapping[str, Any]  # a JSON Schema of an object


@dataclass(frozen=True, slots=True, kw_only=True)
class ModelRequest:
    """One question. There is no running chat: each request holds all that the model needs."""

    system: str
    prompt: str
    tools: tuple[Tool, ...] = ()
    max_tokens: int = 512
    temperature: float = 0.0
    timeout: float = 30.0  # seconds


@dataclass(frozen=True, slots=True, kw_only=True)
class ModelReply:
    """A count or a cost is None when the provider does not give it."""

    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    malformed: tuple[str, ...] = ()  # for each tool call that could not be read, why
    cut_off: bool = False  # it stopped at `max_tokens`
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None  # US dollars


@runtime_checkable
class Model(Protocol):
    """Pass an instance to `Memory(model=...)` to use a model that hardwon has no name for."""

    @property
    def name(self) -> str:
        """How the ledger and error messages refer to it."""

    def complete(self, request: ModelRequest) -> ModelReply:
        """Answer within `request.timeout`, or raise `ModelError`. It may be called from several threads."""
