"""How often each caller may ask."""

from __future__ import annotations

from collections.abc import Hashable
from time import monotonic

BURST_SECONDS = 10  # a caller who has been quiet may use this much of the rate at once


class Rate:
    """A token bucket for each caller, kept as the time at which it will be full again."""

    def __init__(self, per_second: int) -> None:
        self._cost = 1 / per_second
        self._full_at: dict[Hashable, float] = {}

    def take(self, caller: Hashable) -> float:
        """0 if the caller may go on, and else the seconds until then. A refusal uses nothing up."""
        now = monotonic()
        full_at = max(now, self._full_at.get(caller, now)) + self._cost
        if (wait := full_at - now - BURST_SECONDS) > 0:
            return wait
        self._full_at[caller] = full_at
        return 0
