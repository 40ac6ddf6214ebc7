"""Lessons. Unless a person rewords it, a lesson holds no text: it points at the steps that taught it."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Literal, TypeAlias

from hardwon.classes import NamedTuple, dataclass
from hardwon.memories.experience.shortlist import Shortlist
from hardwon.records import LessonKind, LessonState
from hardwon.store import Transaction
from hardwon.store.database import decode_json, decode_time, lesson_is, marks
from hardwon.store.tombstones import Tombstones, name

EventName: TypeAlias = Literal["revoked", "restored", "reworded", "helped", "failed"]

_FEW, _FEW_OF_A_KIND = 5000, 1000  # lessons, of which `match` scores every one

_EVENTS = "(SELECT event FROM lesson_events WHERE lesson = l.ref ORDER BY ref DESC{0}) latest"
_COUNTED = (
    "l.ref, l.scope, l.id, l.kind, l.state, l.reason,"
    " (SELECT count(*) FROM (SELECT DISTINCT episode FROM evidence WHERE lesson = l.ref{0}) taught),"
    f" (SELECT count(*) FROM {_EVENTS} WHERE event = 'helped'),"
    f" (SELECT count(*) FROM {_EVENTS} WHERE event = 'failed'),"
    " coalesce((SELECT reason FROM lesson_events WHERE lesson = l.ref AND event = 'reworded'"
    " ORDER BY ref DESC LIMIT 1), '')"
)
_LESSON = _COUNTED.format("")
# For advice, which must cost no more as a fleet teaches and follows one lesson again and again.
_WEIGHED = _COUNTED.format(" LIMIT 1000")
# A lesson whose evidence was withdrawn is kept for its events, in case it is learned again.
_TAUGHT = "EXISTS (SELECT 1 FROM evidence WHERE lesson = l.ref)"
# By its id, or by another digest that it has had. The parameters are the scope and that name, twice.
_NAMED = (
    "l.ref = coalesce((SELECT ref FROM lessons WHERE scope = ? AND id = ?),"
    " (SELECT lesson FROM lesson_aliases WHERE scope = ? AND id = ?))"
)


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
    wording: str  # a person's, if they gave one


class Evidence(NamedTuple):
    episode: int
    step: int  # for a fix, the step that failed
    remedy: tuple[int, ...] = ()  # for a fix, the steps that mended it


_REVOKED_BEFORE = "it had been revoked when the runs that taught it were erased"


class LessonEvent(NamedTuple):
    event: EventName
    reason: str  # or the new wording
    hint: str | None
    at: datetime

    @property
    def is_ruling(self) -> bool:
        return self.event in ("revoked", "restored")


class LessonTable:
    def __init__(self, tx: Transaction) -> None:
        self._db = tx.db

    def learn(self, scope: str, id: str, kind: LessonKind, cue: Sequence[str], evidence: Evidence) -> None:
        """Add evidence to a lesson, creating it if it is new. `cue` holds the terms that bring it to mind."""
        rows = self._db.execute(f"SELECT ref, {_TAUGHT} FROM lessons l WHERE {_NAMED}", *(scope, id) * 2)
        if rows and not rows[0][1]:  # it had no step to take its cue from when the index was last rebuilt
            self.refile(rows[0][0], cue)
        elif not rows:
            rows = self._db.execute(
                "INSERT INTO lessons (scope, id, kind) VALUES (?, ?, ?) RETURNING ref", scope, id, kind
            )
            self._db.file_cue(rows[0][0], cue)
            if at := Tombstones(self._db).latest(scope, name("lesson", id)):
                self.log(rows[0][0], LessonEvent("revoked", _REVOKED_BEFORE, None, at))
        self._db.execute(
            "INSERT INTO evidence (lesson, episode, step, remedy) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING",
            *(rows[0][0], evidence.episode, evidence.step, json.dumps(evidence.remedy)),
        )

    def refile(self, lesson: int, cue: Sequence[str]) -> None:
        self._db.drop_cues([lesson])
        self._db.file_cue(lesson, cue)

    def withdraw(self, episode: int, kinds: Sequence[LessonKind], step: int | None = None) -> int:
        """Take back an episode's evidence, and say how many lessons lost some."""
        only = [] if step is None else [step]
        rows = self._db.execute(
            f"DELETE FROM evidence WHERE episode = ?{' AND step = ?' * len(only)}"
            f" AND (SELECT kind FROM lessons WHERE ref = lesson) IN {marks(kinds)} RETURNING lesson",
            *(episode, *only, *kinds),
        )
        self.drop_unused(ref for (ref,) in rows)
        return len(rows)

    def drop_unused(self, lessons: Iterable[int]) -> None:
        """Delete those that have no evidence, no history and no other name."""
        used = (
            f"SELECT 1 FROM {t} WHERE lesson = ?" for t in ("evidence", "lesson_events", "lesson_aliases")
        )
        where = f"ref = ? AND NOT EXISTS ({' UNION ALL '.join(used)})"
        for ref in lessons:
            self.delete(where, *[ref] * 4)

    def delete(self, where: str, *parameters: object) -> set[int]:
        refs = {
            ref
            for (ref,) in self._db.execute(f"DELETE FROM lessons WHERE {where} RETURNING ref", *parameters)
        }
        self._db.drop_cues(refs)
        return refs

    def ref_of(self, scope: str, name: str) -> int | None:
        rows = self._db.execute(f"SELECT ref FROM lessons l WHERE {_NAMED}", *(scope, name) * 2)
        return int(rows[0][0]) if rows else None

    def id_of(self, scope: str, digest: str) -> str:
        """The id of the lesson that has this digest, or that it would get."""
        rows = self._db.execute(f"SELECT id FROM lessons l WHERE {_NAMED}", *(scope, digest) * 2)
        return str(rows[0][0]) if rows else digest

    def names(self, lesson: int) -> list[str]:
        """Its id, and then its aliases."""
        rows = self._db.execute("SELECT id FROM lessons WHERE ref = ?", lesson)
        rows += self._db.execute("SELECT id FROM lesson_aliases WHERE lesson = ? ORDER BY id", lesson)
        return [id for (id,) in rows]

    def alias(self, scope: str, lesson: int, names: Iterable[str]) -> None:
        """Of these names, it gets those that no lesson has."""
        for id in (each for each in names if self.ref_of(scope, each) is None):
            self._db.execute(
                "INSERT INTO lesson_aliases (scope, id, lesson) VALUES (?, ?, ?)", scope, id, lesson
            )

    def shown(self, scope: str, id: str, at: datetime) -> None:
        sql = "UPDATE lessons SET shown_at = ? WHERE ref = ? AND coalesce(shown_at, 0) < ?"
        self._db.execute(sql, at, self.ref_of(scope, id), at)

    def find(self, scope: str, id: str, *, exact: bool = True) -> StoredLesson | None:
        """Unless `exact`, its counts stop where they do for advice."""
        columns = _LESSON if exact else _WEIGHED
        rows = self._db.execute(
            f"SELECT {columns} FROM lessons l WHERE {_NAMED} AND {_TAUGHT}", *(scope, id) * 2
        )
        return StoredLesson(*rows[0]) if rows else None

    def is_active(self, scope: str, id: str) -> bool:
        sql = f"SELECT 1 FROM lessons l WHERE {_NAMED} AND state = 'active' AND {_TAUGHT}"
        return bool(self._db.execute(sql, *(scope, id) * 2))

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
        within = f"scope IN {marks(scopes)} AND state = ?"
        wanted, given = f"{within} AND kind = ?", (*scopes, state, kind)
        [(some, many)] = self._db.execute(
            f"SELECT EXISTS (SELECT 1 FROM lessons WHERE {wanted}),"
            f" EXISTS (SELECT 1 FROM lessons WHERE {wanted} LIMIT 1 OFFSET ?)"
            f" OR EXISTS (SELECT 1 FROM lessons WHERE {within} LIMIT 1 OFFSET ?)",
            *(*given, *given, _FEW_OF_A_KIND, *scopes, state, _FEW),
        )
        if not some:
            return []
        if many:
            refs = Shortlist(self._db, scopes, kind, state).ranked(terms)[:limit]
        else:
            found, query = self._db.cues_matching(terms)
            sql = f"SELECT ref FROM {found} m WHERE {lesson_is(wanted)} ORDER BY score DESC, ref DESC LIMIT ?"
            refs = [ref for (ref,) in self._db.execute(sql, query, *given, limit)]
        sql = f"SELECT {_WEIGHED} FROM lessons l WHERE ref IN {marks(refs)} AND {_TAUGHT}"
        lessons = {row[0]: StoredLesson(*row) for row in self._db.execute(sql, *refs)}
        return [lessons[ref] for ref in refs if ref in lessons]

    def get(self, ref: int) -> StoredLesson:
        return StoredLesson(*self._db.execute(f"SELECT {_WEIGHED} FROM lessons l WHERE ref = ?", ref)[0])

    def often_met(
        self, scope: str, user: str, but: str, runs: int
    ) -> tuple[int, list[tuple[StoredLesson, Evidence, int]]]:
        """The number of a user's latest runs, and the fixes that several of them taught, with how many."""
        sql = "SELECT ref FROM episodes WHERE scope = ? AND user_id = ? AND id != ? ORDER BY ref DESC LIMIT ?"
        latest = [ref for (ref,) in self._db.execute(sql, scope, user, but, runs)]
        sql = f"SELECT lesson, episode, step, remedy FROM evidence WHERE episode IN {marks(latest)}"
        taught: dict[int, dict[int, Evidence]] = {}
        for lesson, episode, step, remedy in sorted(self._db.execute(sql, *latest)) if latest else ():
            if steps := tuple(decode_json(remedy, list)):
                taught.setdefault(lesson, {})[episode] = Evidence(episode, step, steps)
        return len(latest), [
            (found, each[max(each)], len(each))
            for lesson, each in sorted(taught.items(), key=lambda pair: -len(pair[1]))
            if len(each) > 1 and (found := self.get(lesson)).state == "active"
        ]

    def taught_by(self, episodes: Sequence[int]) -> list[tuple[int, StoredLesson]]:
        """Each of these episodes that has an outcome's lesson, with that lesson."""
        rows = self._db.execute(
            f"SELECT e.episode, {_WEIGHED} FROM evidence e CROSS JOIN lessons l"
            f" WHERE e.episode IN {marks(episodes)} AND l.ref = e.lesson AND l.kind != 'fix'",
            *episodes,
        )
        return [(row[0], StoredLesson(*row[1:])) for row in rows]

    def after(self, scope: str, ref: int, limit: int) -> list[StoredLesson]:
        """Active lessons that are newer than this one."""
        rows = self._db.execute(
            f"SELECT {_WEIGHED} FROM lessons l WHERE scope = ? AND state = 'active'"
            f" AND ref > ? AND {_TAUGHT} LIMIT ?",
            *(scope, ref, limit),
        )
        return [StoredLesson(*row) for row in rows]

    def newest(self, scope: str) -> int:
        """By scope, since only within one do refs commit in their order."""
        sql = "SELECT coalesce(max(ref), 0) FROM lessons WHERE scope = ? AND state = 'active'"
        return int(self._db.execute(sql, scope)[0][0])

    def last_ruling(self) -> int:
        """Changes whenever a lesson is revoked, restored or reworded."""
        return int(
            self._db.execute("SELECT coalesce(max(at), 0) FROM lesson_events WHERE hint IS NULL")[0][0]
        )

    def evidence(self, lesson: int, limit: int, *, oldest: bool = False) -> list[Evidence]:
        """Newest first, unless `oldest`."""
        order = "ASC" if oldest else "DESC"
        rows = self._db.execute(
            "SELECT episode, step, remedy FROM evidence WHERE lesson = ?"
            f" ORDER BY episode {order}, step {order} LIMIT ?",
            *(lesson, limit),
        )
        return [Evidence(episode, step, tuple(decode_json(remedy, list))) for episode, step, remedy in rows]

    def log(self, lesson: int, event: LessonEvent) -> None:
        """Record what happened to a lesson. A second verdict on one hint corrects the first."""
        if event.hint is not None:
            self._db.execute("DELETE FROM lesson_events WHERE lesson = ? AND hint = ?", lesson, event.hint)
        self._db.execute(
            "INSERT INTO lesson_events (lesson, event, reason, hint, at) VALUES (?, ?, ?, ?, ?)",
            lesson,
            *event,
        )
        if event.is_ruling:
            state, reason = ("revoked", event.reason) if event.event == "revoked" else ("active", "")
            self._db.execute("UPDATE lessons SET state = ?, reason = ? WHERE ref = ?", state, reason, lesson)

    def events(self, lesson: int, latest: int = 2**31 - 1) -> list[LessonEvent]:
        """Oldest first."""
        rows = self._db.execute(
            "SELECT event, reason, hint, at FROM lesson_events WHERE lesson = ? ORDER BY ref DESC LIMIT ?",
            *(lesson, latest),
        )
        return [LessonEvent(event, reason, hint, decode_time(at)) for event, reason, hint, at in rows[::-1]]

    def counts(self, scope: str) -> dict[str, int]:
        rows = self._db.execute(
            "SELECT CASE state WHEN 'active' THEN kind ELSE state END, count(*) FROM lessons l"
            f" WHERE scope = ? AND {_TAUGHT} GROUP BY 1",
            scope,
        )
        return {"fix": 0, "procedure": 0, "warning": 0, "revoked": 0} | dict(rows)
