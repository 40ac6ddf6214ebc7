"""Whatever goes wrong in a call, as one line and with what a retry or a bill needs to know."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping
from datetime import UTC

from hardwon.errors import HardwonError, ModelError
from hardwon.text.quoting import printable, shorten
from hardwon.text.redact import redact


class CallError(ModelError):
    def __init__(
        self, message: str, *, passing: bool = False, retry_after: float = 0.0, billed: bool = False
    ) -> None:
        super().__init__(printable(shorten(redact(message), 300)))
        self.passing = passing  # another try may work
        self.retry_after = retry_after  # the seconds that the server asked for
        self.billed = billed  # the model may have done the work, and charged for it


def late(name: str, timeout: float) -> CallError:
    return CallError(f"{name} timed out after {timeout:.3g} s: raise model_timeout", billed=True)


def refused(name: str, status: int, detail: str, headers: Mapping[str, str]) -> CallError:
    """The two headers that are no standard are those that OpenAI's and Anthropic's own SDKs obey."""
    told = {header.lower(): value for header, value in headers.items()}
    usually = status in (408, 409, 429) or status >= 500
    return CallError(
        f"{name} answered HTTP {status}: {detail}",
        passing={"true": True, "false": False}.get(told.get("x-should-retry", ""), usually),
        retry_after=_seconds(told.get("retry-after-ms", "")) / 1000 or _seconds(told.get("retry-after", "")),
    )


def explain(name: str, error: BaseException) -> CallError:
    """The errors of HTTP clients and providers' SDKs carry their response, and are read by it."""
    if isinstance(error, CallError):
        return error
    response = getattr(error, "response", None)
    status, headers = getattr(response, "status_code", None), getattr(response, "headers", None)
    if isinstance(status, int) and isinstance(headers, Mapping):
        return refused(name, status, str(error), headers)
    detail = str(error) if isinstance(error, HardwonError) else f"{type(error).__name__}: {error}"
    return CallError(
        f"{name} failed: {detail}",
        passing=isinstance(error, ConnectionError),
        billed=isinstance(error, TimeoutError),
    )


def _seconds(retry_after: str) -> float:
    from email.utils import parsedate_to_datetime  # slow to import, and seldom needed

    try:
        seconds = float(retry_after)
    except ValueError:
        try:
            date = parsedate_to_datetime(retry_after)
        except (ValueError, OverflowError):
            return 0.0
        seconds = date.replace(tzinfo=date.tzinfo or UTC).timestamp() - time.time()
    return max(0.0, seconds) if math.isfinite(seconds) else 0.0
