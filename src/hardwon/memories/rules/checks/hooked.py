"""Checks for a coding agent's hooks, which read no episode unless a check needs to."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from hardwon.config import default_store, git_root, working_folder
from hardwon.memories.rules.checks import queries
from hardwon.memories.rules.triggers import FINISH, may_break, searched
from hardwon.records import Action
from hardwon.store import Store, Transaction


def may_hold(
    tx: Transaction, scopes: tuple[str, ...], user: str | None, call: Action | None, folder: str
) -> bool:
    text = FINISH if call is None else searched(call, folder)
    armed = queries.armed(tx, scopes, user, datetime.now(UTC))
    return any(may_break(words, text) for *_, words in armed) or bool(queries.guarded(tx, scopes, user, call))


def hold(
    store: Store,
    scopes: tuple[str, ...],
    user: str | None,
    session: str,
    episode: str,
    call: Action | None,
    folder: str,
    *,
    shadow: bool,
) -> tuple[str, list[str]]:
    """Why it is held, if it is, and what to tell the user. With no `call`, the agent claims to be done."""
    with store.read() as tx:
        if not may_hold(tx, scopes, user, call, folder):
            return "", []

        from hardwon.memories.rules.checks import holding
        from hardwon.memories.rules.checks.effects import Place
        from hardwon.memories.rules.checks.globs import resolve

        here, root = Path(folder or working_folder()), git_root() or working_folder()
        # The agent's paths may go through a link, as /tmp does on macOS.
        root = next((each for each in (here, *here.parents) if each.resolve() == root), root)
        worktrees = tuple(resolve(str(each)) for each in _worktrees(root))
        place = Place(resolve(str(root)), resolve(str(here)), is_present=True, worktrees=worktrees)
        caller = holding.Caller(
            scopes, user, episode, lambda: queries.session_steps(tx, scopes[0], session), place, hooked=True
        )
        verdicts = holding.judge(tx, caller, call)
    if not verdicts:
        return "", []
    with store.write(scopes) as tx:
        return holding.settle(tx, scopes[0], verdicts, shadow=shadow)


def _worktrees(top: Path) -> Iterator[Path]:
    """An agent can work in any of them without leaving the folder that it started in."""
    yield (main := default_store(top).parents[1])
    for link in main.glob(".git/worktrees/*/gitdir"):
        with suppress(OSError):
            yield (link.parent / os.fsdecode(link.read_bytes()).strip()).parent
