"""The terms under which a trap is filed, so that one look-up and no parser clears a draft that has none."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from hardwon.records import Action, ToolCall
from hardwon.store.database import lesson_is, marks
from hardwon.text import actions

if TYPE_CHECKING:
    from hardwon.store import Transaction

SPECIAL = frozenset("[(*?")  # to a shell, in a word that is not quoted
_MOST = 16  # commands of a line, and traps for a draft


def keys_of(action: Action, *, narrow: bool = False) -> list[str]:
    """One for each program that it runs, with the subcommand or, if `narrow`, with two more words."""
    heads = _heads(action)
    heads = [head for head in heads if head[0] != "cd"] or heads
    return [_key(head[: 3 if narrow else 1 + "".join(head[1:2]).isalpha()]) for head in heads]


def quoting_key(word: str) -> str:
    return f"trap_quote{ord(max(SPECIAL.intersection(word)))}"


def draft_keys(draft: Action) -> set[str]:
    """Every key under which a trap for this call may be filed."""
    keys = {_key(head[:n]) for head in _heads(draft) for n in (1, 2, 3)}
    paths = re.findall(r"\S*[/.=]\S*", _unquoted(draft)) if SPECIAL.intersection(str(draft)) else ()
    return keys | {quoting_key(path) for path in paths if SPECIAL.intersection(path)}


def known_traps(tx: Transaction, scopes: Sequence[str], draft: Action) -> list[int]:
    """The newest fixes that two runs have taught, and that may concern this call."""
    if not tx.db.execute(
        f"SELECT 1 FROM lessons WHERE scope IN {marks(scopes)} AND kind = 'fix' LIMIT 1", *scopes
    ):
        return []
    found, query = tx.db.cues_matching(sorted(draft_keys(draft)) or ["trap_"])
    trap = lesson_is(
        f"scope IN {marks(scopes)} AND kind = 'fix' AND state = 'active'"
        " AND (SELECT min(episode) FROM evidence WHERE lesson = l.ref)"
        " < (SELECT max(episode) FROM evidence WHERE lesson = l.ref)"
    )
    sql = f"SELECT ref FROM {found} m WHERE {trap} ORDER BY ref DESC LIMIT ?"
    return [ref for (ref,) in tx.db.execute(sql, query, *scopes, _MOST)]


def _heads(action: Action) -> list[list[str]]:
    if not actions.command_line(action):
        return [[action.name]] if isinstance(action, ToolCall) else []
    commands = re.split(r"[;|&\n]", re.sub(r"\d?>\S+|(?<!\S)\w+=\S*", " ", _unquoted(action)))
    return [words[:3] for command in commands if (words := command.split())][:_MOST]


def _unquoted(action: Action) -> str:
    return re.sub(r""""[^"]*"|'[^']*'|\S{300}""", " ", actions.command_line(action)[:4000])


def _key(words: Sequence[str]) -> str:
    return "trap_" + re.sub(r"[^a-z\d]", "", "".join(words).lower())[:48]
