"""Regular expressions that are compiled on first use. A hook loads a hundred, and uses a third of them.

In any pattern, a group with a possessive repeat must be atomic. Otherwise Python before 3.11.5, such as
Debian 12's, keeps the characters that its last, failed try had read.
"""

from __future__ import annotations

import re
from typing import Any, cast


class _Deferred:
    def __init__(self, source: str, flags: int) -> None:
        self.pattern, self._flags = source, flags

    def __getattr__(self, name: str) -> Any:
        """Called once for each method, which is then found without it."""
        found = vars(self)[name] = getattr(re.compile(self.pattern, self._flags), name)
        return found


def regex(source: str, flags: int = 0) -> re.Pattern[str]:
    """As `re.compile`, for a constant. Call its methods: the functions of `re` will not take it."""
    return cast("re.Pattern[str]", _Deferred(source, flags))
