"""What every model is wrapped in: retries within one deadline, one kind of error, and the reply read."""

from __future__ import annotations

import random
import time
from dataclasses import replace

from hardwon.models.adapter import Adapter
from hardwon.models.faults import explain
from hardwon.models.protocol import ModelReply, ModelRequest
from hardwon.models.reading import read

_TRIES = 3
_FIRST_PAUSE = 0.5


class Dependable(Adapter):
    def __init__(self, inner: Adapter) -> None:
        self.name = inner.name
        self._inner = inner

    def load(self) -> None:
        try:
            self._inner.load()
        except Exception as error:
            raise explain(self.name, error) from error

    def complete(self, request: ModelRequest) -> ModelReply:
        request = replace(request, system=_sendable(request.system), prompt=_sendable(request.prompt))
        self.load()
        deadline, tries = time.monotonic() + request.timeout, 0
        while True:
            try:
                return read(request, self._inner.complete(request))
            except Exception as error:
                fault, tries = explain(self.name, error), tries + 1
                pause = max(fault.retry_after, _FIRST_PAUSE * 2 ** (tries - 1) * random.uniform(0.5, 1))
                left = deadline - time.monotonic() - pause
                if not fault.passing or tries == _TRIES or left < _FIRST_PAUSE:
                    fault.passing = False  # or a wrapper round this one would multiply the tries
                    if fault is error:
                        raise
                    raise fault from error
            time.sleep(pause)
            request = replace(request, timeout=left)

    def price(self, input_tokens: int, output_tokens: int) -> float | None:
        return self._inner.price(input_tokens, output_tokens)


def _sendable(text: str) -> str:
    """The store keeps lone surrogates, which neither UTF-8 nor a tokenizer takes."""
    return text.encode(errors="replace").decode()
