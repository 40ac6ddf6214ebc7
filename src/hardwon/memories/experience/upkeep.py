"""Derive the lessons from the episodes again, and check that they are what that would give."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

from hardwon.classes import NamedTuple
from hardwon.memories.experience import corrections, identity
from hardwon.memories.experience.cues import cue_of, refile
from hardwon.memories.experience.fixes import find_fixes
from hardwon.memories.experience.learning import outcome_lesson
from hardwon.memories.experience.similar_runs import task_cue
from hardwon.memories.experience.table import Evidence, LessonTable
from hardwon.memories.flaws import Flaw, named, run, runs
from hardwon.records import LessonKind, Step
from hardwon.store import Transaction
from hardwon.store.episodes import StoredEpisode
from hardwon.store.upkeep import Upkeep

_RULING = (
    "(SELECT {} FROM lesson_events WHERE lesson = lessons.ref AND event IN ('revoked', 'restored')"
    " ORDER BY ref DESC LIMIT 1)"
)
_REVOKED = f"{_RULING.format('event')} = 'revoked'"
_STATE = f"CASE WHEN {_REVOKED} THEN 'revoked' ELSE 'active' END"
_REASON = f"CASE WHEN {_REVOKED} THEN {_RULING.format('reason')} ELSE '' END"


class Taught(NamedTuple):
    digest: str
    kind: LessonKind
    cue: Sequence[str]
    evidence: Evidence


def taught(episode: StoredEpisode, steps: Sequence[Step]) -> dict[int | None, Taught]:
    """Each fix by the step that failed, and the lesson of the outcome by None."""
    ref, info = episode.ref, episode.info
    lessons: dict[int | None, Taught] = {
        failed: Taught(fix.id, "fix", fix.cue, Evidence(ref, failed, tuple(s.index for s in fix.remedy)))
        for failed, fix in find_fixes(steps, corrections.corrected(steps).keys()).items()
        if fix
    }
    if lesson := outcome_lesson(info, steps):
        lessons[None] = Taught(lesson[0], lesson[1], task_cue(info.task), Evidence(ref, lesson[2]))
    return lessons


def relearn(ref: int, tx: Transaction, *, masked: bool = False) -> None:
    """Lessons keep their order, histories and ids. Once `masked`, no id stays that came from a secret."""
    if (found := run(tx, ref)) is None:
        return
    scope, lessons = found[0].info.scope, taught(*found)
    corrections.store(tx, ref, corrections.corrected(found[1]))
    before = {None if kind != "fix" else step: id for id, kind, step, _ in _stored(tx, ref)}
    tx.db.execute("DELETE FROM evidence WHERE episode = ?", ref)
    for each in lessons.values():
        LessonTable(tx).learn(scope, each.digest, each.kind, each.cue, each.evidence)
    for place, each in lessons.items():
        if (old := before.get(place)) and old != each.digest:
            identity.succeed(tx, scope, old, each.digest)
        if masked and (lesson := LessonTable(tx).ref_of(scope, each.digest)):
            identity.rename(tx, scope, lesson, each.digest, forget=True)
    ids = [*before.values(), *(each.digest for each in lessons.values())]
    touched = set(filter(None, (LessonTable(tx).ref_of(scope, id) for id in ids)))
    refile(tx, touched)
    LessonTable(tx).drop_unused(touched)


def check_lessons(tx: Transaction) -> Iterator[Flaw]:
    for episode, steps in runs(tx):
        wanted = {
            (LessonTable(tx).id_of(episode.info.scope, digest), kind, step, str(list(remedy)))
            for digest, kind, _, (_, step, remedy) in taught(episode, steps).values()
        }
        if wanted != set(_stored(tx, episode.ref)):
            yield Flaw(
                f"{named(episode)} teaches other lessons than are stored", partial(relearn, episode.ref)
            )
    sql = f"SELECT ref, scope, id FROM lessons WHERE state != {_STATE} OR reason != {_REASON} ORDER BY ref"
    for ref, scope, id in tx.db.execute(sql):
        text = f"lesson {id} of scope {scope!r} is not in the state that its history gives"
        yield Flaw(text, partial(_restate, ref))


def check_cues(upkeep: Upkeep, tx: Transaction) -> Iterator[Flaw]:
    filed = dict(upkeep.filed(tx.db, "lesson_words"))
    for ref, scope, id in tx.db.execute("SELECT ref, scope, id FROM lessons ORDER BY ref"):
        # The runs that teach one lesson may differ in a word, and it is filed under those of any of them.
        terms, cue = filed.pop(ref, set()), cue_of(tx, ref)
        if cue and terms.isdisjoint(cue):
            yield Flaw(f"lesson {id} of scope {scope!r} is not filed under its words")
    if filed:
        yield Flaw(f"lessons that are gone and still filed: {len(filed):,}")


def _stored(tx: Transaction, episode: int) -> list[tuple[str, LessonKind, int, str]]:
    sql = "SELECT id, kind, step, remedy FROM evidence JOIN lessons ON ref = lesson WHERE episode = ?"
    return tx.db.execute(sql, episode)


def _restate(ref: int, tx: Transaction) -> None:
    tx.db.execute(f"UPDATE lessons SET state = {_STATE}, reason = {_REASON} WHERE ref = ?", ref)
