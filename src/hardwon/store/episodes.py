"""Episodes and their steps: the truth that everything else is derived from."""

from __future__ import annotations

import json
from collections.abc import Sequence
from datetime import datetime

from hardwon.classes import dataclass
from hardwon.errors import NotFoundError
from hardwon.records import Action, Author, EpisodeInfo, Image, Step, ToolCall
from hardwon.store.database import Connection, Row, decode_json, decode_time, in_batches, marks
from hardwon.store.meta import Meta
from hardwon.text import actions
from hardwon.text.redact import RULES, redact, redact_json

_EPISODE = (
    "ref, rewrites, compactions, compacted_at, tracked,"
    " id, scope, task, observation, steps, started_at, finished_at, success, score,"
    " user_id, author, redaction"
)
_STEP = (
    "step, action, observation, ok, role, call_id, batch, partial, at, page, signals, images, author, stopped"
)
_READ = f"{_STEP}, (SELECT redaction FROM episodes WHERE ref = episode)"

_FEW = 16


@dataclass(frozen=True, slots=True)
class StoredEpisode:
    ref: int
    rewrites: int  # rises when a stored step or its user changes, so that a cached copy can tell
    compactions: int
    compacted_at: int  # the number of steps at the latest one
    info: EpisodeInfo
    # Whether git tracks a log that it was imported from, which may then be someone else's. None: no such log.
    tracked: bool | None = None


class Episodes:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def add(
        self,
        scope: str,
        id: str,
        task: str,
        observation: str,
        at: datetime,
        user: str | None = None,
        author: Author | None = None,
    ) -> StoredEpisode:
        [row] = self._db.execute(
            "INSERT INTO episodes (scope, id, task, observation, started_at, user_id, author, redaction)"
            f" VALUES (?, ?, ?, ?, ?, ?, ?, {RULES}) RETURNING {_EPISODE}",
            *(scope, id, task, observation, at, user, author),
        )
        return _episode(row)

    def assign(self, ref: int, user: str | None) -> StoredEpisode:
        [row] = self._db.execute(
            f"UPDATE episodes SET user_id = ?, rewrites = rewrites + 1 WHERE ref = ? RETURNING {_EPISODE}",
            *(user, ref),
        )
        Meta(self._db).revise()  # what may be quoted of a run depends on whose it is
        return _episode(row)

    def set_tracked(self, ref: int, tracked: bool) -> None:
        self._db.execute("UPDATE episodes SET tracked = ? WHERE ref = ?", tracked, ref)

    def begun(self, scopes: Sequence[str], at: datetime, task: str) -> list[StoredEpisode]:
        """Some of those that began with this task at this very time."""
        where = f"started_at = ? AND task = ? AND scope || '' IN {marks(scopes)} LIMIT {_FEW}"
        return list(
            map(
                _episode,
                self._db.execute(f"SELECT {_EPISODE} FROM episodes WHERE {where}", at, task, *scopes),
            )
        )

    def calls(
        self, scopes: Sequence[str], call_id: str, at: datetime | None = None
    ) -> list[tuple[int, Step]]:
        """Some of the steps that have this call id, and this time if one is given, with their episodes."""
        rows = self._db.execute(
            f"SELECT episode, {_READ} FROM steps WHERE call_id = ?{' AND at = ?' * bool(at)}"
            f" AND (SELECT scope FROM episodes WHERE ref = episode) IN {marks(scopes)} LIMIT {_FEW}",
            *(call_id, *filter(None, [at]), *scopes),
        )
        return [(row[0], _step(row[1:])) for row in rows]

    def find(self, scope: str, id: str) -> StoredEpisode | None:
        rows = self._db.execute(f"SELECT {_EPISODE} FROM episodes WHERE scope = ? AND id = ?", scope, id)
        return _episode(rows[0]) if rows else None

    def get(self, ref: int, *, raw: bool = False) -> StoredEpisode | None:
        """Unless `raw`, here and in `steps`, the text of an older release is redacted as it is read."""
        rows = self._db.execute(f"SELECT {_EPISODE} FROM episodes WHERE ref = ?", ref)
        return _episode(rows[0], raw) if rows else None

    def current(self, ref: int) -> StoredEpisode:
        if (episode := self.get(ref)) is None:
            raise NotFoundError("this episode has been erased: start another")
        return episode

    def are_current(self, copies: Sequence[StoredEpisode]) -> bool:
        """Whether none of a few has been erased, added to or rewritten."""
        refs = [each.ref for each in copies]
        rows = self._db.execute(
            f"SELECT ref, rewrites, steps FROM episodes WHERE ref IN {marks(refs)}", *refs
        )
        return set(rows) == {(each.ref, each.rewrites, each.info.steps) for each in copies}

    def page(
        self,
        scopes: Sequence[str],
        *,
        limit: int,
        offset: int = 0,
        success: bool | None = None,
        user: str | None = None,
    ) -> list[StoredEpisode]:
        """Newest first."""
        outcome, whose = ([] if each is None else [each] for each in (success, user))
        rows = self._db.execute(
            f"SELECT {_EPISODE} FROM episodes WHERE scope IN {marks(scopes)}"
            f"{' AND success = ?' * len(outcome)}{' AND user_id = ?' * len(whose)}"
            " ORDER BY ref DESC LIMIT ? OFFSET ?",
            *(*scopes, *outcome, *whose, limit, offset),
        )
        return [_episode(row) for row in rows]

    def refs(self, scope: str) -> list[int]:
        """Oldest first."""
        return [
            ref for (ref,) in self._db.execute("SELECT ref FROM episodes WHERE scope = ? ORDER BY ref", scope)
        ]

    def scopes(self) -> list[str]:
        return sorted(scope for (scope,) in self._db.execute("SELECT DISTINCT scope FROM episodes"))

    def finish(self, ref: int, success: bool | None, score: float | None, at: datetime) -> None:
        self._db.execute(
            "UPDATE episodes SET success = ?, score = ?, finished_at = coalesce(finished_at, ?)"
            " WHERE ref = ?",
            *(success, score, at, ref),
        )

    def compacted(self, ref: int, times: int = 1, step: int | None = None) -> None:
        """The agent's context was cut before `step`: by default, before the one to come."""
        self._db.execute(
            "UPDATE episodes SET compactions = compactions + ?, compacted_at = coalesce(?, steps)"
            " WHERE ref = ?",
            *(times, step, ref),
        )

    def append(self, ref: int, steps: Sequence[Step]) -> None:
        self._insert(ref, steps)
        self._db.execute("UPDATE episodes SET steps = steps + ? WHERE ref = ?", len(steps), ref)

    def replace(self, ref: int, step: Step) -> None:
        self._db.execute("DELETE FROM steps WHERE episode = ? AND step = ?", ref, step.index)
        self._insert(ref, [step])
        [(rewrite,)] = self._db.execute(
            "UPDATE episodes SET rewrites = rewrites + 1 WHERE ref = ? RETURNING rewrites", ref
        )
        self._db.execute(
            "UPDATE steps SET rewrite = ? WHERE episode = ? AND step = ?", rewrite, ref, step.index
        )

    def unchanged(self, ref: int, known: int, rewrites: int) -> int:
        """Of the first `known` steps, how many in a row are as they were at that count of rewrites."""
        changed = self._db.execute("SELECT step FROM steps WHERE episode = ? AND rewrite > ?", ref, rewrites)
        return min([known, *(step for (step,) in changed)])

    def steps(self, ref: int, start: int = 0, stop: int = 2**31 - 1, *, raw: bool = False) -> list[Step]:
        rows = self._db.execute(
            f"SELECT {_READ} FROM steps WHERE episode = ? AND step >= ? AND step < ? ORDER BY step",
            *(ref, start, stop),
        )
        return [_step(row, raw) for row in rows]

    def chosen(self, ref: int, indexes: Sequence[int]) -> dict[int, Step]:
        """In order of time."""
        rows = []
        for some in in_batches(sorted(indexes)):
            rows += self._db.execute(
                f"SELECT {_READ} FROM steps WHERE episode = ? AND step IN {marks(some)} ORDER BY step",
                ref,
                *some,
            )
        return {row[0]: _step(row) for row in rows}

    def turns(self, ref: int) -> list[int]:
        where = "(role = 'user' OR author IS NOT NULL)"
        sql = f"SELECT step FROM steps WHERE episode = ? AND {where} ORDER BY step + 0"  # by its own index
        return [step for (step,) in self._db.execute(sql, ref)]

    def first_failure(self, ref: int, start: int, or_with: str) -> int | None:
        """Or the first step whose action has this text."""
        has = "action LIKE '%' || ? || '%'"  # were the whole pattern bound, SQLite would compile at each call
        sql = f"SELECT min(step) FROM steps WHERE episode = ? AND step >= ? AND (ok = 0 OR {has})"
        first: int | None = self._db.execute(sql, ref, start, or_with)[0][0]
        return first

    def step_of_call(self, ref: int, call_id: str) -> Step | None:
        rows = self._db.execute(f"SELECT {_READ} FROM steps WHERE episode = ? AND call_id = ?", ref, call_id)
        return _step(rows[0]) if rows else None

    def prompting(self, ref: int) -> list[Action | None]:
        """The actions that may have an argument named "prompt"."""
        sql = "SELECT action FROM steps WHERE episode = ? AND action LIKE ?"
        return [load_action(action) for (action,) in self._db.execute(sql, ref, '%"prompt":%')]

    def time_of_step(self, scope: str, id: str, step: int) -> datetime | None:
        rows = self._db.execute(
            "SELECT at FROM episodes JOIN steps ON episode = ref WHERE scope = ? AND id = ? AND step = ?",
            *(scope, id, step),
        )
        return decode_time(rows[0][0]) if rows else None

    def counts(self, scope: str) -> dict[str, int]:
        [row] = self._db.execute(
            "SELECT count(*), sum(success), sum(1 - success), sum(steps) FROM episodes WHERE scope = ?", scope
        )
        return {
            name: n or 0 for name, n in zip(("episodes", "successes", "failures", "steps"), row, strict=True)
        }

    def _insert(self, ref: int, steps: Sequence[Step]) -> None:
        self._db.execute_many(
            f"INSERT INTO steps (episode, {_STEP}) VALUES (?{', ?' * len(_STEP.split())})",
            ((ref, *_row(step)) for step in steps),
        )


def dump_action(action: Action | None) -> str | None:
    return None if action is None else json.dumps(actions.to_json(action), ensure_ascii=False)


def load_action(stored: str | None) -> Action | None:
    return None if stored is None else actions.from_json(decode_json(stored, str, dict))


def redact_action(action: Action | None) -> Action | None:
    if isinstance(action, ToolCall):
        return ToolCall(action.name, redact_json(action.arguments))
    return action and redact(action)


def load_signals(stored: str | None) -> dict[str, str]:
    return decode_json(stored, dict) if stored else {}


def _episode(row: Row, raw: bool = False) -> StoredEpisode:
    id, scope, task, observation, steps, started, finished, success, score, user, author, rules = row[5:]
    if rules < RULES and not raw:
        task, observation = redact(task), redact(observation)
    info = EpisodeInfo(
        id=id,
        scope=scope,
        task=task,
        observation=observation,
        steps=steps,
        started_at=decode_time(started),
        finished_at=None if finished is None else decode_time(finished),
        success=None if success is None else bool(success),
        score=score,
        user=user,
        author=author,
    )
    return StoredEpisode(row[0], row[1], row[2], row[3], info, None if row[4] is None else bool(row[4]))


def _row(step: Step) -> Row:
    images = [(image.id, image.media_type, image.width, image.height) for image in step.images]
    return (
        *(step.index, dump_action(step.action), step.observation, step.ok, step.role),
        *(step.call_id, step.batch, step.partial, step.at, step.page),
        json.dumps(step.signals, ensure_ascii=False) if step.signals else None,
        json.dumps(images) if images else None,
        *(step.author, step.stopped),
    )


def _step(row: Row, raw: bool = False) -> Step:
    index, action, observation, ok, role, call_id, batch, partial, at, page, signals, images = row[:12]
    author, stopped, rules = row[12:]
    done, named = load_action(action), load_signals(signals)
    if rules < RULES and not raw:
        done, named, observation, page = (
            redact_action(done),
            redact_json(named),
            redact(observation),
            redact(page),
        )
    return Step(
        index,
        done,
        observation,
        bool(ok),
        role,
        call_id,
        batch,
        bool(partial),
        decode_time(at),
        page,
        named,
        tuple(Image(*image) for image in decode_json(images, list)) if images else (),
        author,
        stopped,
    )
