"""The rules' SQL."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, Literal, TypeAlias

from hardwon.classes import NamedTuple
from hardwon.memories.rules.events import Event, StoredRule
from hardwon.memories.rules.triggers import PENDING, triggers
from hardwon.records import Rule
from hardwon.store import Transaction
from hardwon.store.database import Row, decode_json, decode_time, in_batches, marks
from hardwon.store.lulls import Lulls

UseVerb: TypeAlias = Literal[
    "told",  # the note is a digest of what was heard
    "known",  # the agent's own instructions say it
    "withdrawn",  # the agent has heard that it no longer holds
    "asked",  # for rules; it names none
    "shown",  # a turn, to a reviewer. The note is the batch, and the part of the turn
    "judged",  # a turn, or the sentence of it that the note names
    "refused",  # a line of a reply saved nothing, and the note says why
    "offered",  # the agent was asked for its check
    "held",  # the note is a digest of the call, the first step of its turn, and a count
    "passed",  # a call that had been held went through
    "unheld",  # shadow mode let a call through
    "repeated",  # the user had to state a file's rule
    "follows",  # the note is the id of the episode that came before in the same session
]

_EVENT = "verb, at, text, paths, expires, checks, quote, sentence, reason, others, episode, step, reply"
_RULE = (
    "scope, id, user_id, text, state, reason, quote, paths, checks, said, created_at, said_at, expires_at,"
    " replaced_by, heard, would_replace"
)
_USE = "episode, compactions, step, verb, rule, note, at"
_UNEXPIRED = "(expires_at IS NULL OR expires_at > ?)"


class Heard(NamedTuple):
    """What the brief needs of a rule. Every prompt reads all of a user's, so nothing here is parsed."""

    scope: str
    id: str
    user: str | None
    text: str
    state: str
    paths: str  # one to a line
    would_replace: str
    terms: str
    said: int
    said_at: int
    place: int  # among the files' rules, which count up to 0; that of a stored rule is 0
    sentence: str = ""  # the user's, if it is to be told too


class State(NamedTuple):
    user: str | None
    said_at: datetime
    holds: bool


class Use(NamedTuple):
    episode: str
    compactions: int
    step: int
    verb: UseVerb
    rule: str
    note: str
    at: datetime


class RuleTables:
    def __init__(self, tx: Transaction) -> None:
        self._db = tx.db

    def log(self, scope: str, id: str, user: str | None, e: Event) -> None:
        self._db.execute(
            f"INSERT INTO rule_events (scope, rule, user_id, {_EVENT}) VALUES {marks(range(16))}",
            *(scope, id, user, e.verb, e.at, e.text, "\n".join(e.paths), e.expires, _json(e.check)),
            *(e.quote, e.sentence, e.reason, " ".join(e.others), e.episode, e.step, e.reply),
        )
        if e.episode and e.verb in ("learned", "proposed"):
            # A turn may state several rules, and one that is dropped must not be heard beside another.
            turn = "scope = ? AND episode = ? AND coalesce(step, -1) = ?"
            self._db.execute(
                f"UPDATE rule_events SET sentence = quote WHERE {turn} AND verb = 'learned'"
                f" AND sentence != '' AND EXISTS (SELECT 1 FROM rule_events WHERE {turn} AND rule != ?"
                " AND verb IN ('learned', 'proposed'))",
                *(scope, e.episode, -1 if e.step is None else e.step) * 2,
                id,
            )

    def events(self, scope: str, id: str) -> tuple[str | None, list[Event]]:
        """Its user, and its events from the oldest."""
        rows = self._db.execute(
            f"SELECT user_id, {_EVENT} FROM rule_events WHERE scope = ? AND rule = ? ORDER BY at, ref",
            scope,
            id,
        )
        return rows[0][0] if rows else None, [_event(row[1:]) for row in rows]

    def events_in(self, scope: str, episode: str, reply: int | None = None) -> list[tuple[str, Event]]:
        """What an episode, or one reply in it, did. Each comes with its rule's id."""
        only = [] if reply is None else [reply]
        rows = self._db.execute(
            f"SELECT rule, {_EVENT} FROM rule_events WHERE scope = ? AND episode = ?"
            f"{' AND reply = ?' * len(only)} ORDER BY ref",
            *(scope, episode, *only),
        )
        return [(row[0], _event(row[1:])) for row in rows]

    def ids(self, scope: str, user: str | None = None) -> list[str]:
        only = [] if user is None else [user]
        sql = f"SELECT DISTINCT rule FROM rule_events WHERE scope = ?{' AND user_id = ?' * len(only)}"
        return sorted(id for (id,) in self._db.execute(sql, scope, *only))

    def all_ids(self) -> list[tuple[str, str]]:
        return sorted(
            self._db.execute("SELECT scope, rule FROM rule_events UNION SELECT scope, id FROM rules")
        )

    def drop_events(self, scope: str, id: str) -> None:
        self._db.execute("DELETE FROM rule_events WHERE scope = ? AND rule = ?", scope, id)

    def put(self, stored: StoredRule, terms: Iterable[str]) -> None:
        r = stored.rule
        self.drop(r.scope, r.id)
        armed = triggers(r.check) if r.check and r.state == "active" and not r.check.get(PENDING) else []
        self._db.execute(
            f"INSERT INTO rules ({_RULE}, terms, triggers) VALUES {marks(range(18))}",
            *(r.scope, r.id, r.user, r.text, r.state, r.reason, r.quote, "\n".join(r.paths), _json(r.check)),
            *(r.said, r.created_at, r.said_at, r.expires_at, r.replaced_by),
            *(stored.heard, " ".join(stored.would_replace), " ".join(terms), "\n".join(armed)),
        )

    def drop(self, scope: str, id: str) -> None:
        self._db.execute("DELETE FROM rules WHERE scope = ? AND id = ?", scope, id)
        Lulls(self._db).end()

    def find(self, scopes: Sequence[str], id: str) -> StoredRule | None:
        return next(iter(self._select(f"scope IN {marks(scopes)} AND id = ?", *scopes, id)), None)

    def states(self, scope: str, ids: Sequence[str], now: datetime) -> dict[str, State]:
        select = f"SELECT id, user_id, said_at, state != 'revoked' AND {_UNEXPIRED} FROM rules"
        return {
            id: State(user, decode_time(said_at), bool(holds))
            for some in in_batches(ids)
            for id, user, said_at, holds in self._db.execute(
                f"{select} WHERE scope = ? AND id IN {marks(some)}", now, scope, *some
            )
        }

    def replaced_by(self, scope: str, id: str) -> list[str]:
        sql = "SELECT id FROM rules WHERE scope = ? AND replaced_by = ? ORDER BY id"
        return [other for (other,) in self._db.execute(sql, scope, id)]

    def alike(self, scope: str, user: str | None, terms: Iterable[str], now: datetime) -> list[StoredRule]:
        """The user's standing rules that are filed under just these terms."""
        where = f"scope = ? AND terms = ? AND state != 'revoked' AND {_UNEXPIRED}"
        return [each for each in self._select(where, scope, " ".join(terms), now) if each.rule.user == user]

    def page(
        self,
        scopes: Sequence[str],
        state: str | None,
        user: str | None,
        now: datetime,
        limit: int,
        offset: int,
    ) -> list[StoredRule]:
        """Oldest first. With a user, theirs and everyone's."""
        where, given = [f"scope IN {marks(scopes)}"], list[object](scopes)
        if state is not None:
            where.append(f"(CASE WHEN {_UNEXPIRED} THEN state ELSE 'revoked' END) = ?")
            given += [now, state]
        if user is not None:
            where.append("(user_id IS NULL OR user_id = ?)")
            given.append(user)
        return self._select(
            f"{' AND '.join(where)} ORDER BY created_at, id LIMIT ? OFFSET ?", *given, limit, offset
        )

    def heard(
        self, scopes: Sequence[str], user: str | None, now: datetime, *, with_paths: bool = False
    ) -> list[Heard]:
        select = (
            "SELECT scope, id, user_id, heard, state, paths, would_replace, terms, said, said_at, 0"
            f" FROM rules WHERE scope IN {marks(scopes)} AND {'paths' if with_paths else 'heard'} != ''"
            f" AND heard != '' AND {_UNEXPIRED} AND user_id"
        )
        sql = f"{select} IS NULL UNION ALL {select} = ?"
        return [Heard(*row) for row in self._db.execute(sql, *scopes, now, *scopes, now, user or "")]

    def sentence(self, scope: str, id: str) -> str:
        """The user's, of which an agent made the rule, unless a person has given or approved its wording."""
        rows = self._db.execute(
            "SELECT verb, sentence FROM rule_events WHERE scope = ? AND rule = ?"
            " AND verb IN ('learned', 'added', 'edited', 'approved') ORDER BY at, ref",
            *(scope, id),
        )
        return rows[-1][1] if rows and all(verb == "learned" for verb, _ in rows) else ""

    def counts(self, scope: str, now: datetime) -> dict[str, int]:
        rows: list[Any] = self._db.execute(
            f"SELECT state, count(*) FROM rules WHERE scope = ? AND {_UNEXPIRED} GROUP BY state", scope, now
        )
        return {state: dict(rows).get(state, 0) for state in ("active", "pending")}

    def use(self, scope: str, uses: Iterable[Use]) -> None:
        self._db.execute_many(
            f"INSERT INTO rule_uses (scope, {_USE}) VALUES {marks(range(8))} ON CONFLICT DO NOTHING",
            ((scope, *use) for use in uses),
        )

    def uses(self, scope: str, episode: str | None = None) -> list[Use]:
        """An episode's, or the whole scope's."""
        only = [] if episode is None else [episode]
        rows = self._db.execute(
            f"SELECT {_USE} FROM rule_uses WHERE scope = ?{' AND episode = ?' * len(only)}"
            " ORDER BY episode, compactions, step, verb, rule, note",
            *(scope, *only),
        )
        return [Use._make((*row[:-1], decode_time(row[-1]))) for row in rows]

    def session(self, scope: str, episode: str) -> list[str]:
        """An episode's id, and then those of the earlier ones of its session."""
        ids = [episode]
        for id in ids:
            sql = "SELECT note FROM rule_uses WHERE scope = ? AND episode = ? AND verb = 'follows'"
            ids += [earlier for (earlier,) in self._db.execute(sql, scope, id) if earlier not in ids]
        return ids

    def drop_known(self, scope: str, episode: str) -> None:
        sql = "DELETE FROM rule_uses WHERE scope = ? AND episode = ? AND verb = 'known'"
        self._db.execute(sql, scope, episode)

    def drop_uses(self, column: Literal["episode", "rule", "scope"], scope: str, value: str) -> None:
        self._db.execute(f"DELETE FROM rule_uses WHERE scope = ? AND {column} = ?", scope, value)

    def _select(self, where: str, *parameters: object) -> list[StoredRule]:
        return list(map(_rule, self._db.execute(f"SELECT {_RULE} FROM rules WHERE {where}", *parameters)))


def _json(value: object) -> str | None:
    return None if value is None else json.dumps(value, ensure_ascii=False, sort_keys=True)


def _time(stored: int | None) -> datetime | None:
    return None if stored is None else decode_time(stored)


def _event(row: Row) -> Event:
    verb, at, text, paths, expires, check, quote, sentence, reason, others, episode, step, reply = row
    return Event(
        verb=verb,
        at=decode_time(at),
        text=text,
        paths=tuple(paths.splitlines()),
        expires=_time(expires),
        check=check and decode_json(check, dict),
        quote=quote,
        sentence=sentence,
        reason=reason,
        others=tuple(others.split()),
        episode=episode,
        step=step,
        reply=reply,
    )


def _rule(row: Row) -> StoredRule:
    scope, id, user, text, state, reason, quote, paths, check, said, created, said_at, expires, successor = (
        row[:14]
    )
    rule = Rule(
        id=id,
        scope=scope,
        user=user,
        text=text,
        state=state,
        reason=reason,
        quote=quote,
        paths=tuple(paths.splitlines()),
        check=check and decode_json(check, dict),
        said=said,
        created_at=decode_time(created),
        said_at=decode_time(said_at),
        expires_at=_time(expires),
        replaced_by=successor,
    )
    return StoredRule(rule=rule, heard=row[14], would_replace=tuple(row[15].split()))
