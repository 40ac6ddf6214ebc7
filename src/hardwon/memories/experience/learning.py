"""Draw lessons from an episode, inside the transaction that changes it."""

from __future__ import annotations

from collections.abc import Sequence

from hardwon.memories.experience.credit import revive
from hardwon.memories.experience.fixes import WINDOW, find_fixes
from hardwon.memories.experience.table import Evidence, LessonTable
from hardwon.memories.experience.trajectory import is_action
from hardwon.records import EpisodeInfo, LessonKind, Step
from hardwon.store import Transaction
from hardwon.store.episodes import StoredEpisode
from hardwon.text import actions
from hardwon.text.failure_kinds import PIPED
from hardwon.text.quoting import without_guidance
from hardwon.text.words import digest


def learn_fixes(tx: Transaction, episode: StoredEpisode, changed: int) -> None:
    """Reconsider each failure that the steps from `changed` onwards could have mended."""
    first = tx.episodes.first_failure(episode.ref, max(0, changed - WINDOW), or_with=PIPED)
    if first is None or not any(map(is_action, tx.episodes.steps(episode.ref, changed))):
        return
    corrected = tx.db.execute("SELECT step FROM corrected_steps WHERE episode = ?", episode.ref)
    for failed, fix in find_fixes(tx.episodes.steps(episode.ref, first), {n for (n,) in corrected}).items():
        before = LessonTable(tx).fix_taught_by(episode.ref, failed)
        if before == (fix and LessonTable(tx).id_of(episode.info.scope, fix.id)):
            continue
        from hardwon.memories.experience.cues import refile  # a hook pays for each import

        LessonTable(tx).withdraw(episode.ref, ["fix"], failed)
        if fix:
            evidence = Evidence(episode.ref, failed, tuple(step.index for step in fix.remedy))
            LessonTable(tx).learn(episode.info.scope, fix.id, "fix", fix.cue, evidence)
            if fix.confirmed:
                revive(tx, episode.info.scope, fix.id)
        touched = (LessonTable(tx).ref_of(episode.info.scope, id) for id in (before, fix and fix.id) if id)
        refile(tx, filter(None, touched))


def learn_outcome(tx: Transaction, episode: StoredEpisode) -> None:
    from hardwon.memories.experience.similar_runs import task_cue  # a hook seldom has an outcome

    changed = LessonTable(tx).withdraw(episode.ref, ["procedure", "warning"])
    info = episode.info
    if info.success is not None and (lesson := outcome_lesson(info, tx.episodes.steps(episode.ref))):
        id, kind, step = lesson
        LessonTable(tx).learn(info.scope, id, kind, task_cue(info.task), Evidence(episode.ref, step))
        changed += 1
    if changed:
        tx.meta.revise()


def outcome_lesson(info: EpisodeInfo, steps: Sequence[Step]) -> tuple[str, LessonKind, int] | None:
    """A success is a procedure and a failure is a warning. Runs that did just the same share its id."""
    from hardwon.memories.experience.corrections import uncorrected

    taken = [step for step in (uncorrected(steps) if info.success else steps) if is_action(step)]
    if info.success is None or not any(step.ok or not info.success for step in taken):
        return None
    kind: LessonKind = "procedure" if info.success else "warning"
    done = (f"{step.ok}:{actions.identity(step.action or '')}" for step in taken)
    return digest(kind, without_guidance(info.task).strip(), *done), kind, taken[0].index
