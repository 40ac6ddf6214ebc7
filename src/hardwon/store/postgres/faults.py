"""The server's errors, as one line that names the cause and the fix."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import psycopg

from hardwon.errors import StoreError
from hardwon.store.database import LOCKED

_UNREACHABLE = "cannot be reached ({}): check the URL, and that the server is running"
_CAUSES = {
    "25006": "cannot be written: connect to the primary, as a role that may write",
    "42501": "refuses this role ({}): grant it the right, or give it a schema of its own",
    "53100": "cannot grow: free some disk space on the server",
    "54000": "cannot index a name this long ({}): shorten the scope, id or key",
    "55P03": LOCKED,
    "XX001": "is damaged ({}): restore it from a backup or an export",
    "XX002": "has a damaged index ({}): run 'hardwon doctor --rebuild'",
}


@contextmanager
def translating(location: str) -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        said = error.diag.message_primary or str(error).partition("\n")[0]  # its details can quote a row
        code = error.sqlstate or ("08" if isinstance(error, psycopg.OperationalError) else "")
        cause = _UNREACHABLE if code.startswith(("08", "57P")) else _CAUSES.get(code, "failed: {}")
        raise StoreError(f"{location} {cause.format(' '.join(said.split()))}") from error
