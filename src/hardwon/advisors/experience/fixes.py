"""Fixes: a failed action, its error, and the later actions that got past it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from hardwon.advisors.experience import names
from hardwon.records import Action, Step
from hardwon.text import actions
from hardwon.text.failures import error_line
from hardwon.text.words import digest, terms, words

WINDOW = 16  # steps after a failure in which its fix may come
_MOST_STEPS = 3
_ALIKE = 0.55
# fmt: off
_ERROR_WORDS = frozenset({
    "error", "exception", "failed", "failure", "fatal", "not", "no", "such", "found", "cannot", "could", "can",
    "file", "directory", "command", "line", "exit", "code", "status", "invalid", "unknown", "bash", "sh", "bin",
    "usr", "named", "was", "has", "you", "run", "use", "try", "first",
})
# fmt: on


@dataclass(frozen=True, slots=True)
class Fix:
    failure: Step
    remedy: tuple[Step, ...]

    @property
    def failed_action(self) -> Action:
        return _action(self.failure)

    @property
    def actions(self) -> tuple[Action, ...]:
        return tuple(map(_action, self.remedy))

    @property
    def error(self) -> str:
        return error_line(self.failure.observation)

    @property
    def confirmed(self) -> bool:
        """Whether the action that failed, or one like it, was then seen to work."""
        return likeness(self.failed_action, self.actions[-1]) >= _ALIKE

    @property
    def id(self) -> str:
        steady = re.sub(r"\d{2,}", "0", self.error)
        return digest("fix", steady, *map(actions.identity, (self.failed_action, *self.actions)))

    @property
    def cue(self) -> list[str]:
        return failure_cue(self.failed_action, self.error)


def failure_cue(action: Action, error: str) -> list[str]:
    return terms(error) + action_cue(action)


def action_cue(action: Action) -> list[str]:
    verb, things = names.phrase(action)
    return [f"did_{term}" for term in terms(" ".join((verb, *things)))[:12]]


def likeness(one: Action, other: Action) -> float:
    """How far two actions are attempts at the same thing, from 0 to 1."""
    if actions.identity(one) == actions.identity(other):
        return 1.0
    a, b = names.phrase(one), names.phrase(other)
    left, right = (words(" ".join((verb, *things))) for verb, things in (a, b))
    if not (left and right):
        return 0.0
    same = sum(block.size for block in SequenceMatcher(None, left, right).get_matching_blocks())
    share = 2 * same / (len(left) + len(right))
    if a.verb == b.verb or a.verb in b.things:  # the same program, perhaps behind sudo or an interpreter
        return max(share, 0.9 * same / len(left)) if a.verb == b.verb else max(share, _ALIKE) * 0.99
    related = a.verb.startswith(b.verb) or b.verb.startswith(a.verb)
    return max(share, _ALIKE) if related and a.things == b.things else share * 0.6


def find_fix(failure: Step, later: Sequence[Step]) -> Fix | None:
    """The best account, so far, of how a run got past a failure."""
    failed, error = _action(failure), error_line(failure.observation)
    attempts = [
        step
        for step in later[:WINDOW]
        if step.action is not None
        and not (step.partial or actions.is_idle(step.action))
        and (step.batch is None or step.batch != failure.batch)
    ]
    same = actions.identity(failed)
    ends = [n for n, step in enumerate(attempts) if actions.identity(_action(step)) == same]
    # The same action meeting the same error again shows that nothing before it helped.
    if ends and not attempts[ends[0]].ok and error_line(attempts[ends[0]].observation) == error:
        return None
    reading = actions.only_reads(failed)
    ends = ends or [
        n
        for n, step in enumerate(attempts)
        if step.ok
        and likeness(failed, _action(step)) >= _ALIKE
        and (reading or not actions.only_reads(_action(step)))
    ]
    before = attempts[: ends[0]] if ends else attempts
    changes = [step for step in before if step.ok and not actions.only_reads(_action(step))]
    if ends and attempts[ends[0]].batch is not None:
        changes = [step for step in changes if step.batch != attempts[ends[0]].batch]
    telling = _telling(error) - set(words(names.phrase(failed).verb)[:1] if "not found" not in error else ())
    pointed = [step for step in changes if _touches(step, telling)]

    if not ends:
        # Nothing shows that it worked, so the step must answer the error in its own words, or follow at once.
        at_once = changes[:1] if changes and changes[0] is before[0] and not reading else []
        return Fix(failure, (step,)) if (step := next(iter(pointed or at_once), None)) else None
    end = attempts[ends[0]]
    if actions.identity(_action(end)) != same:
        return Fix(failure, (*pointed[-_MOST_STEPS:], end))
    # What was done last before the retry may be all that mattered, whatever it is called.
    remedy = pointed[-_MOST_STEPS:] or changes[-_MOST_STEPS:]
    if not end.ok:  # a new error: the first one is mended, but the retry is no part of the fix
        return Fix(failure, tuple(remedy)) if remedy else None
    return Fix(failure, (*remedy, end))


def _telling(error: str) -> set[str]:
    found = {word for word in words(error) if len(word) > 1 and not (word.isdigit() and len(word) < 3)}
    return found - _ERROR_WORDS - names.FUNCTION_WORDS


def _touches(step: Step, telling: set[str]) -> bool:
    verb, things = names.phrase(_action(step))
    named = words(" ".join((verb, *things)))
    return any(word == other or (len(word) > 3 and word in other) for word in telling for other in named)


def _action(step: Step) -> Action:
    assert step.action is not None
    return step.action
