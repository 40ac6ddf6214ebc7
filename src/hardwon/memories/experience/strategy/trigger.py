"""Tell from the run itself that a strategy has stopped serving. An agent tends to explain that away."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from typing import Literal, TypeAlias

from hardwon.memories.experience import names
from hardwon.memories.experience.milestones import Milestone
from hardwon.memories.experience.next_action import Predictor, Suggestion
from hardwon.memories.experience.trajectory import ActionStep
from hardwon.records import Action, Step

Sign: TypeAlias = Literal["new request", "failed", "repeated", "surprised", "no progress", "outrun"]

_PATIENCE = 4  # steps in a row that neither follow the strategy nor reach a milestone
_REACH = 64  # steps that are read back
_FAMILIAR = 0.3  # the least share of an observation's words that past runs saw after a like action
_FEWEST_WORDS = 3


def find_sign(
    planned: Sequence[Action], since: Sequence[Step], predictor: Predictor, suggestions: Sequence[Suggestion]
) -> Sign | None:
    """`since` holds the steps after the strategy was written, and `suggestions` what is retrieved now."""
    if any(step.role == "user" for step in since[-_REACH:]):
        return "new request"
    steps = [
        step
        for step in predictor.present.trajectory.steps[-_REACH:]
        if since and step.number >= since[0].index
    ]
    if not steps:
        return None
    last = steps[-1]
    if not last.ok:
        return "failed"
    if _is_repeat(last, predictor):
        return "repeated"
    if _is_surprising(last, predictor):
        return "surprised"
    plan = [names.phrase(action) for action in planned]
    astray = [
        m for m in steps[-_PATIENCE:] if _phrase(m) not in plan and not _milestone(_phrase(m), predictor)
    ]
    if len(astray) == _PATIENCE:
        return "no progress"
    if suggestions and not _foresees(_ahead(plan, steps, predictor), suggestions[0], predictor):
        return "outrun"
    return None


def _ahead(
    plan: Sequence[names.Phrase], steps: Sequence[ActionStep], predictor: Predictor
) -> list[names.Phrase]:
    """What is left of a plan. Reaching one of its milestones settles all that was to lead there."""
    ahead = list(plan)
    for phrase in map(_phrase, steps):
        marks = [_milestone(step, predictor) for step in ahead]
        if (mark := _milestone(phrase, predictor)) and mark in marks:
            del ahead[: marks.index(mark) + 1]
        elif phrase in ahead:
            ahead.remove(phrase)
    return ahead


def _foresees(ahead: Sequence[names.Phrase], best: Suggestion, predictor: Predictor) -> bool:
    """Whether what past runs did from this state is still to come in the strategy, in some form."""
    phrase = names.phrase(best.action)
    if mark := _milestone(phrase, predictor):
        return any(mark == _milestone(step, predictor) for step in ahead)
    pattern = best.examples[0].pattern
    if any(slot.how == "place" for slot in pattern.slots):
        if predictor.present.has_passed(phrase, pattern.sought):
            return phrase in ahead[:1]
        looks = takewhile(lambda step: not _milestone(step, predictor), ahead)
        return any(step.verb == phrase.verb for step in looks)  # any place that is left will do
    return any(step.shape() == phrase.shape() for step in ahead)


def _is_repeat(step: ActionStep, predictor: Predictor) -> bool:
    """The same action with the same result, and no milestone in between."""
    earlier = reversed(predictor.present.trajectory.steps[-_REACH:-1])
    fruitless = takewhile(lambda other: not _milestone(_phrase(other), predictor), earlier)
    return any((other.action, other.result) == (step.action, step.result) for other in fruitless)


def _is_surprising(step: ActionStep, predictor: Predictor) -> bool:
    """What a read shows differs every time. What a change answers with should look as it did before."""
    seen = set(map(names.kind, step.shown)) - names.FUNCTION_WORDS
    seen = {word for word in seen if not names.is_identifier(word)}
    past = [
        m for run in predictor.model.related for m in run.trajectory.steps if m.verb == step.verb and m.ok
    ]
    if step.reads or len(seen) < _FEWEST_WORDS or not past:
        return False
    known = {names.kind(thing) for m in past for thing in m.result.things}
    return len(seen & known) < _FAMILIAR * len(seen)


def _milestone(phrase: names.Phrase, predictor: Predictor) -> Milestone | None:
    return predictor.model.milestones.reached_by(phrase, Counter())


def _phrase(step: ActionStep) -> names.Phrase:
    return names.Phrase(step.verb, step.things)
