"""One private event loop on a thread of its own, so that a blocking call also works inside a running loop."""

from __future__ import annotations

import asyncio
import os
import threading
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")

_loops: dict[int, asyncio.AbstractEventLoop] = {}  # by process, since a fork leaves the thread behind


def run(work: Coroutine[Any, Any, T], timeout: float) -> T:
    """Raises `TimeoutError`, and cancels the work, when time is up."""
    if (pid := os.getpid()) not in _loops:
        loop = asyncio.new_event_loop()
        if _loops.setdefault(pid, loop) is loop:
            threading.Thread(target=loop.run_forever, name="hardwon-models", daemon=True).start()
        else:
            loop.close()
    future = asyncio.run_coroutine_threadsafe(work, _loops[pid])
    try:
        return future.result(timeout)
    finally:
        future.cancel()
