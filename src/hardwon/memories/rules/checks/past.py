"""Try a check on the stored calls."""

from __future__ import annotations

import heapq
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cache, partial

from hardwon.classes import NamedTuple
from hardwon.config import git_root
from hardwon.memories.rules.checks import queries
from hardwon.memories.rules.checks.effects import Place, switches_to
from hardwon.memories.rules.checks.globs import resolve
from hardwon.memories.rules.checks.judging import Judge, is_prompt
from hardwon.memories.rules.checks.options import Check
from hardwon.memories.rules.triggers import may_break, searched, triggers
from hardwon.records import HeldCall, Step
from hardwon.store import Transaction
from hardwon.text import actions, shell
from hardwon.text.patterns import regex

MOST_STEPS = 20_000  # the latest, of the episodes that are read
_BRANCH = regex(r"(?m)^(?:On branch (\S+)$|\[(\S+) (?:\(root-commit\) )?[0-9a-f]{7,40}\] )")


class _Session(NamedTuple):
    id: str
    user: str | None
    steps: Sequence[Step]
    texts: Sequence[str]  # in which triggers are looked for
    root: str


class Past:
    """Read once, for any number of checks."""

    def __init__(
        self,
        tx: Transaction,
        scope: str,
        user: str | None,
        since: datetime | None = None,
        room: int = MOST_STEPS,
    ) -> None:
        self._sessions: list[_Session] = []
        root = resolve(str(top)) if (top := git_root()) else ""
        for ref, id, whose, length in queries.episodes(tx, scope, user, since, room):
            steps = tx.episodes.steps(ref, max(0, length - room))
            texts = ["" if s.action is None else searched(actions.to_json(s.action)) for s in steps]
            is_here = any(f"{root.lower()}/" in text for text in texts)  # no folder is stored
            self._sessions.insert(0, _Session(id, whose, steps, texts, root * is_here))
            if (room := room - len(steps)) <= 0:
                break

    def held(
        self, check: Check, paths: Sequence[str] = (), user: str | None = None, since: datetime | None = None
    ) -> list[HeldCall]:
        """Oldest first."""
        families: dict[str, list[_Session]] = {}
        ids = {session.id for session in self._sessions}
        for session in self._sessions:
            families.setdefault(_family(session, ids), []).append(session)
        return [
            call
            for session in self._sessions
            if user in (None, session.user)
            for call in _held(session, families[_family(session, ids)], check, paths)
            if since is None or call.at >= since
        ]


def session_of(episode: str) -> str:
    """What a session shares with its subagents ("session/…") and its later episodes ("session+2")."""
    return episode.partition("/")[0].partition("+")[0]


def _family(session: _Session, ids: set[str]) -> str:
    return first if (first := session_of(session.id)) in ids else session.id


def _time(step: Step) -> datetime:
    assert step.at
    return step.at


def _held(
    session: _Session, family: Sequence[_Session], check: Check, paths: Sequence[str]
) -> Iterator[HeldCall]:
    steps, words, branch = session.steps, "\n".join(triggers(check)), None
    is_subagent = any(session.id.startswith(f"{each.id}/") for each in family)

    @cache
    def others() -> list[Step]:
        calls = (step for each in family if each is not session for step in each.steps if step.action)
        return sorted(calls, key=_time)

    def before(end: int, at: datetime) -> Iterator[Step]:
        theirs = (others()[n] for n in reversed(range(bisect_left(others(), at, key=_time))))
        return heapq.merge((steps[n] for n in reversed(range(end))), theirs, key=_time, reverse=True)

    for n, step in enumerate(steps):
        assert step.at
        if step.action is not None and not step.stopped:
            switched, shown = _branches(step) if "on_branch" in check else (None, None)
            place = Place(session.root, session.root, branch=branch if switched else shown or branch)
            if may_break(words, session.texts[n]) and (
                breach := Judge(step.action, place, partial(before, n, step.at)).breach(check, paths)
            ):
                yield HeldCall(session.id, step.index, step.at, step.action, breach.what, step.ok)
            branch = switched or shown or branch
        # The last turn of all may still be under way, unless the agent has replied.
        ends = is_prompt(steps[n + 1]) if n + 1 < len(steps) else step.role == "assistant"
        if ends and check.get("at_finish") and not is_subagent:
            finish = Judge(
                None, Place(session.root, session.root, branch=branch), partial(before, n + 1, step.at)
            )
            if breach := finish.breach(check, paths):
                yield HeldCall(session.id, step.index, step.at, None, breach.what, True)


def _branches(step: Step) -> tuple[str | None, str | None]:
    """No branch is stored, so: the one that a step switched to, and the one that git's output shows."""
    line = actions.command_line(step.action or "")
    if "git" not in line or not step.ok:
        return None, None
    switched = [branch for words in shell.commands(line) if (branch := switches_to(words))]
    shown = _BRANCH.search(step.observation)
    return switched[-1] if switched else None, (shown[1] or shown[2]) if shown else None
