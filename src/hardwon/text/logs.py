"""Keep what hardwon logs to one line that is safe for a terminal, whichever handler writes it."""

from __future__ import annotations

import logging

from hardwon.text.quoting import printable


def escape_arguments(record: logging.LogRecord) -> bool:
    """A filter. A message is ours, and its arguments can quote a user, a tool or a model."""
    if isinstance(record.args, tuple):
        record.args = tuple(
            each if isinstance(each, int | float) else printable(str(each)) for each in record.args
        )
    return True
