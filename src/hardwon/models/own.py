"""A user's own model, of which nothing is assumed: not its deadline, its types or its price."""

from __future__ import annotations

import contextvars
import queue
import threading
from numbers import Integral, Real

from hardwon.models import usage
from hardwon.models.adapter import Adapter
from hardwon.models.faults import CallError, explain, late
from hardwon.models.protocol import Model, ModelReply, ModelRequest
from hardwon.text.redact import redact


class Own(Adapter):
    def __init__(self, model: Model) -> None:
        self.name = redact(model.name)
        self._model = model
        self._rate: float | None = 0.0  # the most that a token has cost; the first reply tells

    def complete(self, request: ModelRequest) -> ModelReply:
        outcome: queue.SimpleQueue[object] = queue.SimpleQueue()

        def call() -> None:
            try:
                outcome.put(self._model.complete(request))
            except BaseException as error:  # noqa: BLE001 - the caller's thread reports it
                outcome.put(error)

        # A thread cannot be stopped, so a late one is left to finish. The context carries the user's tracing.
        threading.Thread(target=contextvars.copy_context().run, args=(call,), daemon=True).start()
        try:
            reply = outcome.get(timeout=request.timeout)
        except queue.Empty:
            raise late(self.name, request.timeout) from None
        if isinstance(reply, BaseException):
            raise explain(self.name, reply) from reply
        if not isinstance(reply, ModelReply):
            raise CallError(
                f"{self.name} returned a {type(reply).__name__}: return a ModelReply", billed=True
            )
        if field := _wrong_field(reply):
            raise CallError(f"{self.name} returned a ModelReply with unusable {field}", billed=True)
        tokens = sum(usage.of(request, reply))
        self._rate = None if reply.cost is None else max(self._rate or 0.0, reply.cost / max(1, tokens))
        return reply

    def price(self, input_tokens: int, output_tokens: int) -> float | None:
        return None if self._rate is None else self._rate * (input_tokens + output_tokens)


def _wrong_field(reply: ModelReply) -> str | None:
    def amount(value: object, kind: type) -> bool:
        return value is None or (isinstance(value, kind) and 0 <= value < 2**40)  # type: ignore[operator]

    sound = {
        "text": isinstance(reply.text, str),
        "calls": isinstance(reply.calls, tuple | list),
        "malformed": isinstance(reply.malformed, tuple | list),
        "input_tokens": amount(reply.input_tokens, Integral),
        "output_tokens": amount(reply.output_tokens, Integral),
        "cost": amount(reply.cost, Real),
    }
    return next((field for field, ok in sound.items() if not ok), None)
