"""The memory that a request may use. Every route gets its own from here, so none can cross a scope."""

from __future__ import annotations

from typing import Annotated, TypeAlias
from urllib.parse import unquote

from fastapi import Depends, Query, Request

from hardwon.connect.server.guard import SCOPE_HEADER, grant_of, headers_of
from hardwon.memory import Memory


def memory_for(request: Request, scope: str | None = None) -> Memory:
    """In `scope`, or else the one that the header names, or else the default of the server or the token."""
    memory: Memory = request.app.state.memory
    if scope is None and (named := headers_of(request.scope).get(SCOPE_HEADER)) is not None:
        scope = unquote(named)
    return memory.scoped(grant_of(request.scope).choose(scope, memory.scope), inherit=memory._scopes[1:])


async def _scoped(
    request: Request,
    scope: Annotated[str | None, Query(description="Or the header X-Hardwon-Scope.")] = None,
) -> Memory:
    return memory_for(request, scope)


Scoped: TypeAlias = Annotated[Memory, Depends(_scoped)]
