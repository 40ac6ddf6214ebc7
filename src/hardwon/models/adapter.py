"""What the adapters and wrappers of this package have beyond the public Protocol."""

from __future__ import annotations

from abc import ABC, abstractmethod

from hardwon.models.protocol import ModelReply, ModelRequest


class Adapter(ABC):
    """A `Model` that can be trusted to keep its deadline."""

    name: str

    @abstractmethod
    def complete(self, request: ModelRequest) -> ModelReply: ...

    @abstractmethod
    def price(self, input_tokens: int, output_tokens: int) -> float | None:
        """What a call of this size costs in US dollars, or None if that is not known."""

    def load(self) -> None:  # noqa: B027 - most have nothing to load
        """Import and load what the first call needs, before its clock starts."""
