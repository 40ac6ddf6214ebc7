"""What pruning asks of the tables: how old an episode is, what rests on it, and how much room it takes."""

from __future__ import annotations

from datetime import datetime
from typing import NamedTuple

from hardwon.store.database import Connection, decode_json, decode_time
from hardwon.store.ledger import SAID

_ROW = 100  # bytes that a row and its entries in indexes take beside their text, roughly
_LAST_ACTIVE = """
SELECT ref, started_at, finished_at, (SELECT max(at) FROM steps WHERE episode = e.ref),
    (SELECT max(at) FROM decisions WHERE episode = e.ref) FROM episodes e
"""
# Text is stored about twice, since its words are filed as well.
_RUN = f"""
SELECT coalesce((SELECT sum({_ROW} + 2 * (length(observation) + length(page) + coalesce(length(action), 0)))
    FROM steps WHERE episode = e.ref), 0)
+ coalesce((SELECT sum({_ROW} + length(v.vector)) FROM passages p JOIN vectors v ON v.passage = p.ref
    WHERE p.episode = e.ref), 0)
FROM episodes e WHERE ref = ?
"""
_WORKINGS = f"""
SELECT (SELECT {2 * _ROW} * count(*) FROM decisions WHERE episode = e.ref)
+ coalesce((SELECT sum({4 * _ROW} + length(h.text) + length(h.actions)) FROM decisions d
    JOIN hints h ON h.decision = d.ref WHERE d.episode = e.ref), 0)
+ coalesce((SELECT sum({2 * _ROW} + length(text) + length(detail)) FROM notes WHERE episode = e.ref), 0)
+ (SELECT {4 * _ROW} * count(*) FROM bookmarks WHERE episode = e.ref)
+ coalesce((SELECT sum({_ROW} + length(vector)) FROM encodings WHERE episode = e.ref), 0)
+ coalesce((SELECT sum({_ROW} + length(state)) FROM graphs WHERE episode = e.ref), 0)
FROM episodes e WHERE ref = ?
"""
_SAID = f"h.ref = c.hint AND d.ref = h.decision AND {SAID}"
_IN_USE = f"""
SELECT 1 FROM lessons l WHERE ref = ? AND (shown_at >= ?
    OR EXISTS (SELECT 1 FROM lesson_events WHERE lesson = l.ref AND at >= ?)
    OR EXISTS (SELECT 1 FROM evidence v JOIN episodes e ON e.ref = v.episode
        JOIN steps s ON s.episode = v.episode AND s.step = v.step
        WHERE v.lesson = l.ref AND (s.at >= ? OR e.finished_at >= ?))
    OR EXISTS (SELECT 1 FROM citations c CROSS JOIN hints h CROSS JOIN decisions d
        WHERE c.lesson = l.id AND c.scope = l.scope AND {_SAID} AND d.at >= ?))
"""


class Teaching(NamedTuple):
    """One piece of an episode's evidence for a lesson."""

    lesson: int
    active: bool
    newer: int  # how much evidence from later episodes the lesson has, counted up to a limit
    steps: tuple[int, ...]


class Retention:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def by_age(self, scope: str | None) -> list[tuple[datetime, int]]:
        """When each episode was last active, with its ref. Oldest first."""
        only = [] if scope is None else [scope]
        return sorted(self._last_active("WHERE scope = ?" * len(only), *only))

    def last_active(self, episode: int) -> datetime:
        return self._last_active("WHERE ref = ?", episode)[0][0]

    def teachings(self, episode: int, most: int) -> list[Teaching]:
        rows = self._db.execute(
            "SELECT l.ref, l.state, v.step, v.remedy, (SELECT count(*) FROM (SELECT 1 FROM evidence n"
            " WHERE n.lesson = v.lesson AND n.episode > v.episode LIMIT ?) newer)"
            " FROM evidence v JOIN lessons l ON l.ref = v.lesson WHERE v.episode = ?",
            *(most, episode),
        )
        return [
            Teaching(lesson, state == "active", newer, (step, *decode_json(remedy, list)))
            for lesson, state, step, remedy, newer in rows
        ]

    def evidence(self, lesson: int) -> int:
        return int(self._db.execute("SELECT count(*) FROM evidence WHERE lesson = ?", lesson)[0][0])

    def in_use(self, lesson: int, since: datetime) -> bool:
        """Whether it has been taught, judged, restored, or said in any scope since then."""
        return bool(self._db.execute(_IN_USE, lesson, *[since] * 5))

    def cited_by_facts(self, at: datetime) -> list[tuple[str, str, int | None]]:
        """The scope, episode and step behind each fact that has not ended. A source in words may be an id."""
        rows = self._db.execute("SELECT scope, sources FROM facts WHERE ended_at > ? AND sources != ''", at)
        return [
            (scope, source, None) if isinstance(source, str) else (scope, source[0], source[1])
            for scope, sources in rows
            for source in decode_json(sources, list)
        ]

    def cited_since(self, scope: str, id: str, since: datetime) -> list[int | None]:
        """The steps of an episode from which a fact has been stated since then."""
        rows = self._db.execute(
            "SELECT step FROM fact_events WHERE scope = ? AND at >= ? AND verb NOT IN ('report', 'borrow')"
            " AND source = ?",
            *(scope, since, id),
        )
        return [step for (step,) in rows]

    def run_bytes(self, episode: int) -> int:
        """An estimate for its steps, with their words and vectors."""
        return int(self._db.execute(_RUN, episode)[0][0])

    def working_bytes(self, episode: int) -> int:
        """An estimate for what `drop_workings` deletes. It is 0 only if there is nothing to delete."""
        return int(self._db.execute(_WORKINGS, episode)[0][0])

    def image_bytes(self, episode: int) -> dict[int, int]:
        """By step. An image that several steps show is shared out among them."""
        uses = "SELECT count(*) FROM (SELECT 1 FROM image_uses WHERE image = i.ref LIMIT 1000) uses"
        rows = self._db.execute(
            f"SELECT u.step, sum(1 + length(i.data) / ({uses}))"
            " FROM image_uses u JOIN images i ON i.ref = u.image WHERE u.episode = ? GROUP BY u.step",
            episode,
        )
        return {step: int(size) for step, size in rows}

    def fact_bytes(self) -> int:
        """An estimate: an event's text is also in its fact, and in the terms of that."""
        sizes = f"{3 * _ROW} + 3 * (length(key) + coalesce(length(json), 0))"
        return int(self._db.execute(f"SELECT coalesce(sum({sizes}), 0) FROM fact_events")[0][0])

    def drop_workings(self, episode: int) -> None:
        """Delete what served an episode while it ran. Its lessons keep the time when they were last said."""
        said = self._db.execute(
            "SELECT max(d.at), c.scope, c.lesson FROM decisions d CROSS JOIN hints h CROSS JOIN citations c"
            f" WHERE d.episode = ? AND {_SAID} AND c.lesson IS NOT NULL GROUP BY c.scope, c.lesson",
            episode,
        )
        for at, scope, id in said:
            self.shown(scope, id, decode_time(at))
        for table in ("decisions", "notes", "bookmarks", "encodings", "graphs"):
            self._db.execute(f"DELETE FROM {table} WHERE episode = ?", episode)

    def shown(self, scope: str, lesson: str, at: datetime) -> None:
        sql = "UPDATE lessons SET shown_at = ? WHERE scope = ? AND id = ? AND coalesce(shown_at, 0) < ?"
        self._db.execute(sql, at, scope, lesson, at)

    def showings(self, scope: str) -> dict[str, datetime]:
        """When lessons were last said, for those whose hints have been pruned from the ledger."""
        rows = self._db.execute(
            "SELECT id, shown_at FROM lessons WHERE scope = ? AND shown_at IS NOT NULL"
            " AND EXISTS (SELECT 1 FROM evidence WHERE lesson = ref)",
            scope,
        )
        return {id: decode_time(at) for id, at in rows}

    def drop_spend(self, scope: str | None, before: datetime) -> None:
        """Of the calls that belong to no episode."""
        sql = "DELETE FROM spend WHERE episode IS NULL AND at < ? AND scope = coalesce(?, scope)"
        self._db.execute(sql, before, scope)

    def _last_active(self, where: str, *parameters: object) -> list[tuple[datetime, int]]:
        return [
            (decode_time(max(time for time in times if time is not None)), ref)
            for ref, *times in self._db.execute(f"{_LAST_ACTIVE} {where}", *parameters)
        ]
