"""What becomes of lessons when the episodes that taught them are erased or pruned."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime

from hardwon.memories.erasing import Erasing, Kept
from hardwon.memories.experience.credit import is_banned
from hardwon.memories.experience.cues import refile
from hardwon.memories.experience.summary import SOURCES
from hardwon.memories.experience.table import LessonTable
from hardwon.store import Transaction
from hardwon.store.database import decode_json, decode_time
from hardwon.store.ledger import SAID
from hardwon.store.tombstones import name

_UNTAUGHT = "NOT EXISTS (SELECT 1 FROM evidence WHERE lesson = ref)"
_SAID = f"h.ref = c.hint AND d.ref = h.decision AND {SAID}"
# Whether it has been taught, judged, restored, or said in any scope since a time.
_IN_USE = f"""
SELECT 1 FROM lessons l WHERE ref = ? AND (shown_at >= ?
    OR EXISTS (SELECT 1 FROM lesson_events WHERE lesson = l.ref AND at >= ?)
    OR EXISTS (SELECT 1 FROM evidence v JOIN episodes e ON e.ref = v.episode
        JOIN steps s ON s.episode = v.episode AND s.step = v.step
        WHERE v.lesson = l.ref AND (s.at >= ? OR e.finished_at >= ?))
    OR EXISTS (SELECT 1 FROM citations c CROSS JOIN hints h CROSS JOIN decisions d
        WHERE c.lesson = l.id AND c.scope = l.scope AND {_SAID} AND d.at >= ?))
"""


def erase(erasing: Erasing, ids: Sequence[str]) -> None:
    """A lesson that was banned stays so, should it be learned again."""
    tx, scope = erasing.tx, erasing.scope
    revoked = tx.db.execute("SELECT id FROM lessons WHERE scope = ? AND state = 'revoked'", scope)
    found = filter(None, (LessonTable(tx).find(scope, id, exact=False) for (id,) in revoked))
    banned = {lesson.ref: LessonTable(tx).names(lesson.ref) for lesson in found if is_banned(lesson)}
    touched: set[int] = set()
    for episode in (episodes := [*filter(None, (tx.episodes.find(scope, id) for id in ids))]):
        tx.db.execute(
            "DELETE FROM lesson_events WHERE event IN ('helped', 'failed') AND hint IN"
            " (SELECT h.id FROM decisions d JOIN hints h ON h.decision = d.ref WHERE d.episode = ?)",
            episode.ref,
        )
        touched |= _withdraw(tx, episode.ref)
    # Lessons without evidence are kept only for their history, which may speak of these episodes.
    gone = LessonTable(tx).delete(f"scope = ? AND {_UNTAUGHT}", scope) if episodes else set()
    refile(tx, touched - gone)
    erasing.bury(name("lesson", id) for ref in gone for id in banned.get(ref, ()))


def keeps(tx: Transaction, episode: int, idle_since: datetime | None) -> Kept | None:
    """A revoked lesson is recognised, when it is taught again, by the steps that taught it last."""
    rows = tx.db.execute(
        "SELECT l.ref, l.state, v.step, v.remedy, (SELECT count(*) FROM (SELECT 1 FROM evidence n"
        " WHERE n.lesson = v.lesson AND n.episode > v.episode LIMIT ?) newer)"
        " FROM evidence v JOIN lessons l ON l.ref = v.lesson WHERE v.episode = ?",
        *(SOURCES, episode),
    )
    states, steps = set(), []
    for lesson, state, step, remedy, newer in rows:
        if newer >= (SOURCES if state == "active" else 1):
            continue
        if state != "active" or idle_since is None or tx.db.execute(_IN_USE, lesson, *[idle_since] * 5):
            states.add(state)
            steps += [step, *decode_json(remedy, list)]
    return Kept("lesson" if "active" in states else "revoked", steps) if states else None


def note_showings(tx: Transaction, episode: int) -> None:
    """Its ledger is about to go, and lessons keep the time when they were last said."""
    for at, scope, id in tx.db.execute(
        "SELECT max(d.at), c.scope, c.lesson FROM decisions d CROSS JOIN hints h CROSS JOIN citations c"
        f" WHERE d.episode = ? AND {_SAID} AND c.lesson IS NOT NULL GROUP BY c.scope, c.lesson",
        episode,
    ):
        LessonTable(tx).shown(scope, id, decode_time(at))


def prune(tx: Transaction, episode: int) -> int:
    """Returns the number of lessons that it alone taught."""
    touched = _withdraw(tx, episode)
    gone = {each for ref in touched for each in LessonTable(tx).delete(f"ref = ? AND {_UNTAUGHT}", ref)}
    refile(tx, touched - gone)
    return len(gone)


def would_prune(tx: Transaction, episode: int, left: dict[int, int]) -> int:
    """`left` says how much evidence each lesson would still have."""
    gone = 0
    for (lesson,) in tx.db.execute("SELECT lesson FROM evidence WHERE episode = ?", episode):
        if lesson not in left:
            [(left[lesson],)] = tx.db.execute("SELECT count(*) FROM evidence WHERE lesson = ?", lesson)
        left[lesson] -= 1
        gone += not left[lesson]
    return gone


def _withdraw(tx: Transaction, episode: int) -> set[int]:
    return {
        ref for (ref,) in tx.db.execute("DELETE FROM evidence WHERE episode = ? RETURNING lesson", episode)
    }
