"""Draw lessons from an episode, inside the transaction that changes it."""

from __future__ import annotations

from hardwon.advisors.experience.fixes import WINDOW, find_fix
from hardwon.advisors.experience.routes import task_cue
from hardwon.records import LessonKind, Step
from hardwon.store import Transaction
from hardwon.store.episodes import StoredEpisode
from hardwon.store.lessons import Evidence
from hardwon.text import actions
from hardwon.text.quoting import without_guidance
from hardwon.text.words import digest


def is_deed(step: Step) -> bool:
    """Whether a step is an action that can teach something."""
    return step.action is not None and not step.partial and not actions.is_idle(step.action)


def learn_fixes(tx: Transaction, episode: StoredEpisode, changed: int) -> None:
    """Reconsider each failure that the steps from `changed` onwards could have mended."""
    first = tx.episodes.first_failure(episode.ref, max(0, changed - WINDOW))
    if first is None:
        return
    steps = tx.episodes.steps(episode.ref, first)
    for n, step in enumerate(steps):
        if step.ok or not is_deed(step):
            continue
        fix = find_fix(step, steps[n + 1 : n + 1 + WINDOW])
        if tx.lessons.fix_taught_by(episode.ref, step.index) == (fix.id if fix else None):
            continue
        tx.lessons.withdraw(episode.ref, ["fix"], step.index)
        if fix:
            evidence = Evidence(episode.ref, step.index, tuple(later.index for later in fix.remedy))
            tx.lessons.learn(episode.info.scope, fix.id, "fix", fix.cue, evidence)


def learn_outcome(tx: Transaction, episode: StoredEpisode) -> None:
    """A success is a procedure and a failure is a warning. Runs that did just the same share one lesson."""
    changed = tx.lessons.withdraw(episode.ref, ["procedure", "warning"])
    info = episode.info
    deeds = (
        [step for step in tx.episodes.steps(episode.ref) if is_deed(step)] if info.success is not None else []
    )
    if any(step.ok or not info.success for step in deeds):
        kind: LessonKind = "procedure" if info.success else "warning"
        done = (f"{step.ok}:{actions.identity(step.action or '')}" for step in deeds)
        id = digest(kind, without_guidance(info.task).strip(), *done)
        tx.lessons.learn(info.scope, id, kind, task_cue(info.task), Evidence(episode.ref, deeds[0].index))
        changed += 1
    if changed:
        tx.meta.revise()
