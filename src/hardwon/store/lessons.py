"""Lessons. A lesson holds no text of its own: it points at the steps that taught it."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple, TypeAlias

from hardwon.records import LessonKind, LessonState
from hardwon.store.database import Connection, decode_time, marks

EventName: TypeAlias = Literal["revoked", "restored", "helped", "failed"]

_LESSON = (
    "l.ref, l.scope, l.id, l.kind, l.state, l.reason,"
    " (SELECT count(DISTINCT episode) FROM evidence WHERE lesson = l.ref),"
    " (SELECT count(*) FROM lesson_events WHERE lesson = l.ref AND event = 'helped'),"
    " (SELECT count(*) FROM lesson_events WHERE lesson = l.ref AND event = 'failed')"
)
# A lesson whose evidence was withdrawn is kept for its events, in case it is learned again.
_TAUGHT = "EXISTS (SELECT 1 FROM evidence WHERE lesson = l.ref)"


@dataclass(frozen=True, slots=True)
class StoredLesson:
    ref: int
    scope: str
    id: str
    kind: LessonKind
    state: LessonState
    reason: str
    support: int
    helped: int
    failed: int


class Evidence(NamedTuple):
    episode: int
    step: int  # for a fix, the step that failed
    remedy: tuple[int, ...] = ()  # for a fix, the steps that mended it


class LessonEvent(NamedTuple):
    event: EventName
    reason: str
    hint: str | None
    at: datetime


class LessonTable:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def learn(self, scope: str, id: str, kind: LessonKind, cue: Sequence[str], evidence: Evidence) -> None:
        """Add evidence to a lesson, creating it if it is new. `cue` holds the terms that bring it to mind."""
        rows = self._db.execute("SELECT ref FROM lessons WHERE scope = ? AND id = ?", scope, id)
        if not rows:
            rows = self._db.execute(
                "INSERT INTO lessons (scope, id, kind) VALUES (?, ?, ?) RETURNING ref", scope, id, kind
            )
            self._db.index("lesson_words", rows[0][0], cue)
        self._db.execute(
            "INSERT INTO evidence (lesson, episode, step, remedy) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING",
            *(rows[0][0], evidence.episode, evidence.step, json.dumps(evidence.remedy)),
        )

    def refile(self, lesson: int, cue: Sequence[str]) -> None:
        self._db.unindex("lesson_words", [lesson])
        self._db.index("lesson_words", lesson, cue)

    def withdraw(self, episode: int, kinds: Sequence[LessonKind], step: int | None = None) -> int:
        """Take back an episode's evidence, and say how many lessons lost some."""
        only = [] if step is None else [step]
        rows = self._db.execute(
            f"DELETE FROM evidence WHERE episode = ?{' AND step = ?' * len(only)}"
            f" AND (SELECT kind FROM lessons WHERE ref = lesson) IN {marks(kinds)} RETURNING lesson",
            *(episode, *only, *kinds),
        )
        for (ref,) in rows:
            if self._db.execute(
                "DELETE FROM lessons WHERE ref = ? AND NOT EXISTS (SELECT 1 FROM evidence WHERE lesson = ?)"
                " AND NOT EXISTS (SELECT 1 FROM lesson_events WHERE lesson = ?) RETURNING ref",
                *(ref, ref, ref),
            ):
                self._db.unindex("lesson_words", [ref])
        return len(rows)

    def find(self, scope: str, id: str) -> StoredLesson | None:
        rows = self._db.execute(
            f"SELECT {_LESSON} FROM lessons l WHERE scope = ? AND id = ? AND {_TAUGHT}", scope, id
        )
        return StoredLesson(*rows[0]) if rows else None

    def fix_taught_by(self, episode: int, step: int) -> str | None:
        rows = self._db.execute(
            "SELECT id FROM evidence JOIN lessons ON ref = lesson"
            " WHERE episode = ? AND step = ? AND kind = 'fix'",
            *(episode, step),
        )
        return str(rows[0][0]) if rows else None

    def page(
        self,
        scopes: Sequence[str],
        kinds: Sequence[LessonKind],
        states: Sequence[LessonState],
        *,
        limit: int,
        offset: int = 0,
    ) -> list[StoredLesson]:
        """Fixes first, and within each kind the newest first."""
        rows = self._db.execute(
            f"SELECT {_LESSON} FROM lessons l WHERE scope IN {marks(scopes)} AND kind IN {marks(kinds)}"
            f" AND state IN {marks(states)} AND {_TAUGHT} ORDER BY kind, ref DESC LIMIT ? OFFSET ?",
            *(*scopes, *kinds, *states, limit, offset),
        )
        return [StoredLesson(*row) for row in rows]

    def match(
        self,
        scopes: Sequence[str],
        kind: LessonKind,
        terms: Sequence[str],
        limit: int,
        state: LessonState = "active",
    ) -> list[StoredLesson]:
        """The lessons whose cues are most like these terms, best first."""
        found, query = self._db.matching("lesson_words", terms)
        rows = self._db.execute(
            f"SELECT {_LESSON} FROM (SELECT l.*, m.score FROM {found} m CROSS JOIN lessons l"
            f" WHERE l.ref = m.ref AND scope IN {marks(scopes)} AND kind = ? AND state = ?"
            f" ORDER BY m.score DESC, l.ref DESC LIMIT ?) l"
            f" WHERE {_TAUGHT} ORDER BY l.score DESC, l.ref DESC",
            *(query, *scopes, kind, state, limit),
        )
        return [StoredLesson(*row) for row in rows]

    def evidence(self, lesson: int, limit: int) -> list[Evidence]:
        """Newest first."""
        rows = self._db.execute(
            "SELECT episode, step, remedy FROM evidence WHERE lesson = ?"
            " ORDER BY episode DESC, step DESC LIMIT ?",
            *(lesson, limit),
        )
        return [Evidence(episode, step, tuple(json.loads(remedy))) for episode, step, remedy in rows]

    def log(self, lesson: int, event: LessonEvent) -> None:
        """Record what happened to a lesson. A second verdict on one hint corrects the first."""
        if event.hint is not None:
            self._db.execute("DELETE FROM lesson_events WHERE lesson = ? AND hint = ?", lesson, event.hint)
        self._db.execute(
            "INSERT INTO lesson_events (lesson, event, reason, hint, at) VALUES (?, ?, ?, ?, ?)",
            lesson,
            *event,
        )
        if event.event in ("revoked", "restored"):
            state, reason = ("revoked", event.reason) if event.event == "revoked" else ("active", "")
            self._db.execute("UPDATE lessons SET state = ?, reason = ? WHERE ref = ?", state, reason, lesson)

    def events(self, lesson: int) -> list[LessonEvent]:
        rows = self._db.execute(
            "SELECT event, reason, hint, at FROM lesson_events WHERE lesson = ? ORDER BY ref", lesson
        )
        return [LessonEvent(event, reason, hint, decode_time(at)) for event, reason, hint, at in rows]

    def with_events(self, scope: str) -> list[tuple[int, str]]:
        """The ref and id of each lesson that has a history."""
        return self._db.execute(
            "SELECT ref, id FROM lessons l WHERE scope = ?"
            f" AND EXISTS (SELECT 1 FROM lesson_events WHERE lesson = l.ref) AND {_TAUGHT} ORDER BY id",
            scope,
        )

    def counts(self, scope: str) -> dict[str, int]:
        rows = self._db.execute(
            "SELECT CASE state WHEN 'active' THEN kind ELSE state END, count(*) FROM lessons l"
            f" WHERE scope = ? AND {_TAUGHT} GROUP BY 1",
            scope,
        )
        return {"fix": 0, "procedure": 0, "warning": 0, "revoked": 0} | dict(rows)
