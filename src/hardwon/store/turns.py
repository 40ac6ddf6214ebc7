"""Long work in short transactions, so that other writers get their turn."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from hardwon.store import Store, Transaction

_Item = TypeVar("_Item")

# Waiting writers poll for the lock, so it has to be left free for a while, and not merely released.
HOLD_SECONDS = 0.1
PAUSE_SECONDS = 0.02


def in_turns(
    store: Store,
    items: Iterable[_Item],
    write: Callable[[Transaction, _Item], object],
    advance: Callable[[int], None] = lambda done: None,
) -> None:
    """Each item is written whole, or not at all."""
    waiting = deque(items)
    while before := len(waiting):
        with store.write() as tx:
            deadline = time.monotonic() + HOLD_SECONDS
            write(tx, waiting.popleft())
            while waiting and time.monotonic() < deadline:
                write(tx, waiting.popleft())
        advance(before - len(waiting))
        if waiting:
            time.sleep(PAUSE_SECONDS)
