"""Match a present failure to the fixes of earlier ones, and rebind them to it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hardwon.advisors.experience import names
from hardwon.advisors.experience.binding import Binding, arguments, compare, mentions
from hardwon.advisors.experience.fixes import Attempt, Fix, action_cue, failure_cue
from hardwon.advisors.experience.routes import credence
from hardwon.records import Action, Situation, StepSource
from hardwon.store import Transaction
from hardwon.store.episodes import StoredEpisode
from hardwon.store.lessons import Evidence, StoredLesson
from hardwon.text import actions

_CANDIDATES = 12
_UNCONFIRMED = 0.75
_VAGUE = 14  # an error with less shared text than this could come from anything
# Line numbers, times, addresses, hashes and temporary files differ between two meetings with one error.
_INCIDENTAL = re.compile(
    r"[\d.:,TZ+-]+(?:m?s|[kKMG]i?B)?|(?:0x)?[\da-f-]{7,}|.*/tmp\w*/.*|/tmp/.*|.*:\d+(?::\d+)?"
)
_STATUS = re.compile(r"(?i)\b(?:http|status|code|errno|error)\W{1,3}(\d{1,5})\b|^([45]\d\d)\b")


@dataclass(frozen=True, slots=True)
class Remedy:
    fix: Fix
    actions: tuple[Action, ...]
    relevance: float
    lesson: StoredLesson
    sources: tuple[StepSource, ...]


def load_fix(tx: Transaction, evidence: Evidence) -> tuple[StoredEpisode, Fix]:
    episode = tx.episodes.get(evidence.episode)
    assert episode is not None
    failure, *remedy = (
        tx.episodes.steps(episode.ref, n, n + 1)[0] for n in (evidence.step, *evidence.remedy)
    )
    return episode, Fix(failure, tuple(remedy))


def find_remedies(tx: Transaction, situation: Situation, action: Action, error: str | None) -> list[Remedy]:
    """Fixes for this action's error, best first. With no error yet, fixes for this very action failing."""
    cue = action_cue(action) if error is None else failure_cue(action, error)
    found = sorted(_matches(tx, situation, cue, action, error), key=lambda remedy: -remedy.relevance)
    # Lessons from different tasks that come to the same actions here back each other.
    merged: dict[tuple[str, ...], list[Remedy]] = {}
    for remedy in found:
        merged.setdefault(tuple(map(actions.identity, remedy.actions)), []).append(remedy)
    groups = sorted(merged.values(), key=lambda group: -_merit(group))
    return [
        Remedy(
            best.fix,
            best.actions,
            best.relevance,
            best.lesson,
            best.sources + tuple(r.sources[0] for r in rest[:2]),
        )
        for best, *rest in groups
    ]


def _merit(group: Sequence[Remedy]) -> float:
    support = sum(remedy.lesson.support + remedy.lesson.helped for remedy in group)
    return float(group[0].relevance * support**0.2 * 0.97 ** len(group[0].actions))


def _matches(
    tx: Transaction, situation: Situation, cue: list[str], action: Action, error: str | None
) -> Iterator[Remedy]:
    for lesson in tx.lessons.match(situation.scopes, "fix", list(dict.fromkeys(cue)), _CANDIDATES):
        episode, fix = load_fix(tx, tx.lessons.evidence(lesson.ref, 1)[0])
        if error is None:
            adapted = _foresee(fix, action)
        else:
            adapted = _adapt(fix, episode.info.task, situation.task, action, error)
        if adapted is None:
            continue
        remedy, fit = adapted
        sources = tuple(
            StepSource(episode.info.id, step.index, lesson.scope, lesson.id)
            for step in (fix.remedy[0], fix.failure)
        )
        yield Remedy(
            fix, remedy, fit * credence(lesson) * (1.0 if fix.confirmed else _UNCONFIRMED), lesson, sources
        )


def _foresee(fix: Fix, draft: Action) -> tuple[tuple[Action, ...], float] | None:
    """Only an action that had to be replaced is wrong in itself. One that worked on a retry may work now."""
    failed = actions.identity(fix.failed_action)
    replaced = fix.confirmed and actions.identity(fix.actions[-1]) != failed
    return (fix.actions, 0.8) if replaced and actions.identity(draft) == failed else None


def _adapt(
    fix: Fix, past_task: str, task: str, action: Action, error: str
) -> tuple[tuple[Action, ...], float] | None:
    if _STATUS.findall(fix.error) != _STATUS.findall(error):
        return None
    retry = [actions.identity(step) == actions.identity(fix.failed_action) for step in fix.actions]
    used = arguments(
        (step, names.phrase(step).verb) for step, again in zip(fix.actions, retry, strict=True) if not again
    )
    past_line, line = (
        " ".join(actions.values(actions.command(a) or a))[:800] for a in (fix.failed_action, action)
    )
    in_actions = compare(past_line, line, used)
    in_tasks = compare(past_task, task, used, request=True)
    # A name that the error merely echoes from the command is no part of what went wrong.
    in_errors = compare(fix.error, error, f"{used}\n{past_line}")
    if _differs(in_errors.lost, past_line, past_task) or _differs(in_errors.gained, line, task):
        return None
    echoed = {old: new for old, new in in_errors.pairs.items() if not mentions(used, old)}
    if _differs(list(echoed.values()), line, task):
        return None
    alike = max(Attempt(fix.failed_action).likeness(Attempt(action)), in_actions.fit)
    same_verb = names.phrase(fix.failed_action).verb == names.phrase(action).verb
    if in_errors.shared < _VAGUE and not (
        same_verb and alike >= 0.5 and in_errors.shared >= in_errors.rebound
    ):
        return None

    pairs = (in_tasks.pairs if in_tasks.fit >= 0.5 else {}) | (in_actions.pairs if alike >= 0.3 else {})
    pairs |= {old: new for old, new in in_errors.pairs.items() if " " not in new}
    # "pyyaml" was the fix for "yaml", and says nothing about another module.
    if any(len(old) > 3 and old.lower() in used.lower() and not mentions(used, old) for old in echoed):
        return None
    binding = Binding(pairs)
    remedy = tuple(
        action if again else binding.action(step) for step, again in zip(fix.actions, retry, strict=True)
    )
    if not any(retry) and actions.identity(remedy[-1]) == actions.identity(action) and len(remedy) == 1:
        return None  # it is what has just failed
    return remedy, 0.8 + 0.2 * alike


def _differs(tokens: Sequence[str], line: str, task: str) -> bool:
    """Whether any of these tokens of an error is a real difference, not chance or an echo of the request."""
    return any(
        not (
            _INCIDENTAL.fullmatch(token)
            or token.lower() in names.FUNCTION_WORDS
            or token.lower() in ("bash", "sh", "zsh", "line", "/bin/sh", "/bin/bash", "/usr/bin/bash")
            or mentions(line, token.rpartition("/")[2] or token)
            or mentions(task, token)
        )
        for token in tokens
    )
