"""The ledger: every decision of the gate, with the hints that it weighed.

What the agent did next is not copied here. It is the episode's step with the decision's index.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from datetime import datetime
from typing import Literal, TypeAlias

from hardwon.classes import NamedTuple, dataclass
from hardwon.records import Action, Hint, Situation, Source, Status, source_from
from hardwon.store.database import Connection, Row, decode_json, decode_time, in_batches, marks
from hardwon.store.episodes import dump_action, load_action
from hardwon.store.redaction import Redaction
from hardwon.text import actions
from hardwon.text.words import digest

Verdict: TypeAlias = Literal[
    "shown", "withheld", "unsourced", "irrelevant", "repeat", "quiet", "cooldown", "budget"
]

_DECISION = "step, compactions, request, draft, status, reason, tokens, seconds, at"
CITATION = "scope, episode, step, lesson, key, fact, state, memory"
_FIELDS = CITATION.replace("fact", "id").split(", ")  # of a source, as they are named there
_HINT = "ref, id, advisor, kind, text, actions, score, verdict, age"
# A withheld hint counts as said, so that a held-out episode logs just what it would have been told.
# Each of these two has a partial index, which serves a query that says so in the same words.
SAID = "h.verdict IN ('shown', 'withheld')"
FAULTY = "(d.status = 'failed' OR (d.status = 'spoke' AND d.reason != ''))"


@dataclass(frozen=True, slots=True)
class Entry:
    advisor: str
    hint: Hint
    verdict: Verdict
    age: float | None = None  # seconds since its newest source


@dataclass(frozen=True, slots=True, kw_only=True)
class Decision:
    step: int  # the index that the next step gets
    compactions: int
    request: str  # a digest of the arguments of `advise`
    draft: Action | None
    status: Status
    reason: str
    tokens: int
    seconds: float
    at: datetime
    entries: tuple[Entry, ...]


class Prediction(NamedTuple):
    """A hint that was said, or would have been if it were not quiet."""

    episode: str
    id: str
    advisor: str
    lesson: str | None
    failed: bool | None  # whether its draft failed; None unless that was run next, and has ended


def id_of(hint: Hint, advisor: str, situation: Situation) -> str:
    """By which the ledger knows a hint that was proposed."""
    return digest(situation.scopes[0], situation.episode, advisor, hint.kind, hint.id or hint.text)


class Ledger:
    def __init__(self, db: Connection) -> None:
        self._db, self._redaction = db, Redaction(db)

    def add(self, episode: int, d: Decision) -> None:
        [(decision,)] = self._db.execute(
            f"INSERT INTO decisions (episode, {_DECISION}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
            " RETURNING ref",
            *(episode, d.step, d.compactions, d.request, dump_action(d.draft)),
            *(d.status, d.reason, d.tokens, d.seconds, d.at),
        )
        for entry in d.entries:
            hint = entry.hint
            suggested = json.dumps([actions.to_json(action) for action in hint.actions], ensure_ascii=False)
            [(ref,)] = self._db.execute(
                "INSERT INTO hints (decision, id, advisor, kind, text, actions, score, verdict, age)"
                " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING ref",
                *(decision, hint.id, entry.advisor, hint.kind, hint.text),
                *(suggested, hint.score, entry.verdict, entry.age),
            )
            self._db.execute_many(
                f"INSERT INTO citations (hint, place, {CITATION}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                ((ref, place, *dump_source(s)) for place, s in enumerate(hint.sources)),
            )

    def decisions(self, episode: int) -> list[Decision]:
        rows = self._db.execute(
            f"SELECT ref, {_DECISION} FROM decisions WHERE episode = ? ORDER BY ref", episode
        )
        return [self._decision(row) for row in rows]

    def at_steps(self, episode: int, steps: Sequence[int]) -> list[Decision]:
        """Those that were made just before these steps, in order."""
        rows = self._db.execute(
            f"SELECT ref, {_DECISION} FROM decisions WHERE episode = ? AND step IN {marks(steps)}"
            " ORDER BY step, ref",
            *(episode, *steps),
        )
        return [self._decision(row) for row in rows]

    def latest(self, episode: int) -> Decision | None:
        rows = self._db.execute(
            f"SELECT ref, {_DECISION} FROM decisions WHERE episode = ? ORDER BY step DESC, ref DESC LIMIT 1",
            episode,
        )
        return self._decision(rows[0]) if rows else None

    def spoken(self, scope: str, limit: int) -> list[tuple[str, Decision]]:
        """The latest decisions that said something or withheld it, each with its episode's id."""
        columns = ", ".join(f"d.{column}" for column in _DECISION.split(", "))
        rows = self._db.execute(
            f"SELECT e.id, d.ref, {columns} FROM decisions d JOIN episodes e ON e.ref = d.episode"
            " WHERE e.scope = ? AND d.status IN ('spoke', 'withheld') ORDER BY d.ref DESC LIMIT ?",
            *(scope, limit),
        )
        return [(row[0], self._decision(row[1:])) for row in rows]

    def answer(self, episode: int, step: int, compactions: int, request: str) -> Decision | None:
        """The last answer to this very question, unless it was a failure."""
        rows = self._db.execute(
            f"SELECT ref, {_DECISION} FROM decisions WHERE episode = ? AND step = ? AND compactions = ?"
            " AND request = ? AND status != 'failed' ORDER BY ref DESC LIMIT 1",
            *(episode, step, compactions, request),
        )
        return self._decision(rows[0]) if rows else None

    def said(self, episode: int, compactions: int, ids: Sequence[str]) -> set[str]:
        """Which of these hints the agent still has in its context."""
        rows = self._db.execute(
            f"SELECT h.id FROM hints h CROSS JOIN decisions d WHERE h.id IN {marks(ids)} AND {SAID}"
            " AND d.ref = h.decision AND d.episode = ? AND d.compactions = ?",
            *(*ids, episode, compactions),
        )
        return {id for (id,) in rows}

    def said_since(
        self, episode: int, compactions: int, step: int
    ) -> list[tuple[int, str, tuple[Action, ...]]]:
        """The step, kind and actions of each hint that was said at this step or later."""
        rows = self._db.execute(
            "SELECT d.step, h.kind, h.actions FROM decisions d JOIN hints h ON h.decision = d.ref"
            f" WHERE d.episode = ? AND d.step >= ? AND d.compactions = ? AND {SAID} ORDER BY h.ref",
            *(episode, step, compactions),
        )
        return [(at, kind, _actions(stored)) for at, kind, stored in rows]

    def times_said(self, episode: int, compactions: int, kind: str, before: int) -> int:
        """How many hints of one kind were said before a step."""
        rows = self._db.execute(
            "SELECT count(*) FROM decisions d JOIN hints h ON h.decision = d.ref"
            f" WHERE d.episode = ? AND d.step < ? AND d.compactions = ? AND h.kind = ? AND {SAID}",
            *(episode, before, compactions, kind),
        )
        return int(rows[0][0])

    def shown_since(self, episode: int, step: int, kind: str) -> list[tuple[int, Hint]]:
        """The hints of one kind that were shown or quiet at this step or later, each with its step."""
        rows = self._db.execute(
            f"SELECT step, {_HINT} FROM (SELECT d.step, h.* FROM decisions d"
            " JOIN hints h ON h.decision = d.ref"
            " WHERE d.episode = ? AND d.step >= ? AND h.kind = ? AND h.verdict IN ('shown', 'quiet'))"
            " shown ORDER BY ref",
            *(episode, step, kind),
        )
        entries = self._entries([row[1:] for row in rows])
        return [(row[0], entry.hint) for row, entry in zip(rows, entries, strict=True)]

    def predictions(self, scope: str, kind: str, on_draft: bool, limit: int) -> list[Prediction]:
        """Newest first. Each counts once in its episode, as it would be said only once."""
        rows = self._db.execute(
            "SELECT e.id, h.id, h.advisor, c.lesson, e.ref, d.step, d.draft, e.success FROM hints h"
            " JOIN decisions d ON d.ref = h.decision JOIN episodes e ON e.ref = d.episode"
            " LEFT JOIN citations c ON c.hint = h.ref AND c.place = 0"
            " WHERE h.kind = ? AND h.verdict IN ('shown', 'withheld', 'quiet') AND e.scope || '' = ?"
            f" AND d.draft IS {'NOT' * on_draft} NULL ORDER BY h.ref DESC LIMIT ?",
            *(kind, scope, limit),
        )
        firsts = {row[1]: row for row in rows}
        found = []
        for episode, id, advisor, lesson, ref, step, draft, success in firsts.values():
            failed = self._failed(ref, step, load_action(draft) or "") if on_draft else None
            # A warning may be of a step that works, and loses the run.
            lost = failed is False and kind == "warning" and success == 0
            found.append(Prediction(episode, id, advisor, lesson, lost or failed))
        return found

    def _failed(self, episode: int, step: int, draft: Action) -> bool | None:
        """After another action it says nothing: the agent may have heeded the hint, and removed the cause."""
        rows = self._db.execute(
            "SELECT action, ok, partial, batch FROM steps WHERE episode = ? AND step >= ?"
            " AND action IS NOT NULL ORDER BY step LIMIT 8",
            *(episode, step),
        )
        for n, (action, ok, partial, batch) in enumerate(rows):
            if n and (batch is None or batch != rows[0][3]):
                break
            if actions.same(load_action(action) or "", draft):
                from hardwon.text.failure_kinds import hides_status  # a hook pays for each import

                return None if partial or (ok and hides_status(draft)) else not ok
        return None

    def shown_at(self, episode: int, step: int) -> list[tuple[datetime, Hint]]:
        """The hints that the agent was shown at this step, each with the time of its decision."""
        rows = self._db.execute(
            f"SELECT at, {_HINT} FROM (SELECT d.at, h.* FROM decisions d JOIN hints h ON h.decision = d.ref"
            " WHERE d.episode = ? AND d.step = ? AND h.verdict = 'shown') shown ORDER BY ref",
            *(episode, step),
        )
        entries = self._entries([row[1:] for row in rows])
        return [(decode_time(row[0]), entry.hint) for row, entry in zip(rows, entries, strict=True)]

    def sources_of_shown(self, scope: str, hint_id: str) -> tuple[Source, ...] | None:
        rows = self._db.execute(
            "SELECT h.ref FROM hints h CROSS JOIN decisions d CROSS JOIN episodes e WHERE h.id = ?"
            f" AND {SAID} AND h.verdict = 'shown' AND d.ref = h.decision AND e.ref = d.episode"
            " AND e.scope = ? ORDER BY h.ref DESC LIMIT 1",
            *(hint_id, scope),
        )
        return self._sources(rows[0])[rows[0][0]] if rows else None

    def counts(self, scope: str) -> dict[str, int]:
        rows = self._db.execute(
            "SELECT d.status, count(*), sum(d.tokens) FROM decisions d JOIN episodes e ON e.ref = d.episode"
            " WHERE e.scope = ? GROUP BY d.status",
            scope,
        )
        counts = {"spoke": 0, "silent": 0, "withheld": 0, "failed": 0} | {status: n for status, n, _ in rows}
        return counts | {"tokens": sum(tokens for _, _, tokens in rows)}

    def last_failure(self, scope: str) -> str | None:
        rows = self._db.execute(
            "SELECT d.reason FROM decisions d JOIN episodes e ON e.ref = d.episode"
            f" WHERE e.scope = ? AND {FAULTY} ORDER BY d.ref DESC LIMIT 1",
            scope,
        )
        return str(rows[0][0]) if rows else None

    def _decision(self, row: Row) -> Decision:
        ref, step, compactions, request, draft, status, reason, tokens, seconds, at = row
        hints = self._db.execute(
            f"SELECT {_HINT} FROM hints WHERE decision = ? ORDER BY ref",
            ref,
        )
        return Decision(
            step=step,
            compactions=compactions,
            request=request,
            draft=load_action(draft),
            status=status,
            reason=reason,
            tokens=tokens,
            seconds=seconds,
            at=decode_time(at),
            entries=tuple(self._entries(hints)),
        )

    def _entries(self, rows: Sequence[Row]) -> list[Entry]:
        """The hints must be of one episode. A brief is dozens, and a proxy reads it again at every turn."""
        sources, entries = self._sources([row[0] for row in rows]), []
        unmasked = bool(rows) and self._redaction.quotable("hints", rows[0][0]) is not None
        for ref, id, advisor, kind, text, suggested, score, verdict, age in rows:
            if unmasked and (known := self._redaction.quotable("hints", ref)):
                text = known.redact(text)
                suggested = json.dumps(known.redact_json(decode_json(suggested, list)))
            hint = Hint(
                id=id, kind=kind, text=text, sources=sources[ref], actions=_actions(suggested), score=score
            )
            entries.append(Entry(advisor, hint, verdict, age))
        return entries

    def _sources(self, hints: Sequence[int]) -> dict[int, tuple[Source, ...]]:
        sources: dict[int, tuple[Source, ...]] = dict.fromkeys(hints, ())
        for some in in_batches(hints):
            sql = f"SELECT hint, {CITATION} FROM citations WHERE hint IN {marks(some)} ORDER BY hint, place"
            for row in self._db.execute(sql, *some):
                sources[row[0]] += (load_source(row[1:]),)
        return sources


def dump_source(source: Source) -> Row:
    return tuple(getattr(source, name) if name in source.__match_args__ else None for name in _FIELDS)


def load_source(row: Row) -> Source:
    return source_from(dict(zip(_FIELDS, row, strict=True)))


def _actions(stored: str) -> tuple[Action, ...]:
    return () if stored == "[]" else tuple(map(actions.from_json, decode_json(stored, list)))
