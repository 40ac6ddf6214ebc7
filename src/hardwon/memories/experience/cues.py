"""The terms under which a lesson is filed."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress

from hardwon.memories.experience.fix_matching import load_fix
from hardwon.memories.experience.similar_runs import task_cue
from hardwon.memories.experience.table import Evidence, LessonTable
from hardwon.memories.flaws import UNREADABLE
from hardwon.store import Transaction

_LATEST = 3  # failures, beside the first. A longer cue ranks lower for each of them


def cue_of(tx: Transaction, lesson: int) -> list[str]:
    """Different calls may meet one error and teach one fix, which each of them must then bring to mind."""
    cue: list[str] = []
    table = LessonTable(tx)
    with suppress(*UNREADABLE):  # a repair refiles a lesson before it has mended all of its evidence
        taught = table.evidence(lesson, _LATEST) + table.evidence(lesson, 1, oldest=True)
        for evidence in dict.fromkeys(taught):
            cue += [term for term in cue_at(tx, evidence) if term not in cue]
            if not evidence.remedy:  # the runs of any other lesson had one task
                break
    return cue


def cue_at(tx: Transaction, evidence: Evidence) -> list[str]:
    with suppress(*UNREADABLE):
        if episode := tx.episodes.get(evidence.episode):
            return load_fix(tx, evidence)[1].cue if evidence.remedy else task_cue(episode.info.task)
    return []


def refile(tx: Transaction, lessons: Iterable[int]) -> None:
    """Their evidence has changed, and no word of a step that has gone may stay."""
    for lesson in lessons:
        LessonTable(tx).refile(lesson, cue_of(tx, lesson))
