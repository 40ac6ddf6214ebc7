"""The evidence for a strategy: how past runs went on from a state like this one, adapted to this task."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice, takewhile, zip_longest

from hardwon.memories.experience import names
from hardwon.memories.experience.examples import Example, Slot
from hardwon.memories.experience.guard import Guard
from hardwon.memories.experience.next_action import Predictor, Suggestion, spell
from hardwon.memories.experience.plan import closer_look
from hardwon.records import Action, Source

_HORIZON = 8  # later steps that a lead tells of


@dataclass(frozen=True, slots=True, kw_only=True)
class Lead:
    task: str  # the past run's; empty if that was someone else's
    now: tuple[Action, ...]  # the next step, and for a search the closer look that the place needs
    later: tuple[Action, ...]  # what this run has yet to see stands in angle brackets
    sought: str  # what `now` looks for, if it is a search
    relevance: float
    sources: tuple[Source, ...]


def find_leads(predictor: Predictor, suggestions: Sequence[Suggestion], k: int, guard: Guard) -> list[Lead]:
    """Up to `k` leads, each from another run. Every suggestion gets one before any gets a second."""
    used: set[int] = set()

    def unused(suggestion: Suggestion) -> Iterator[tuple[Suggestion, Example]]:
        for example in suggestion.examples:
            if id(example.similar) not in used:
                used.add(id(example.similar))
                yield suggestion, example

    picked = [pair for turn in zip_longest(*map(unused, suggestions)) for pair in turn if pair]
    return [_lead(predictor, suggestion, example, guard) for suggestion, example in picked[:k]]


def _lead(predictor: Predictor, suggestion: Suggestion, example: Example, guard: Guard) -> Lead:
    similar, pattern = example.similar, example.pattern
    filled = list(zip(names.phrase(suggestion.action).things, pattern.slots, strict=False))
    places = (thing for thing, slot in filled if slot.how == "place")
    looks = [action for place in places for action in closer_look(predictor, place)]
    now = (suggestion.action, *guard.suggested(looks, predictor.sources))

    ahead = (
        p for p in predictor.examples if p.similar is similar and p.on_path and p.position > example.position
    )
    # The rest of this search is in `now`. Past the next one, too little is known to plan.
    rest = (p for p in ahead if not (p.pattern.sought and p.stage == example.stage and pattern.sought))
    # What this step seeks or takes is what the later ones work on, and not the last of its kind.
    taken = {slot.value: thing for thing, slot in filled if slot.how == "found"}
    new = {pattern.sought: f"<{pattern.sought}>"} | taken
    foreseen = (_foresee(predictor, p, new) for p in takewhile(lambda p: not p.pattern.sought, rest))
    later: list[Action] = []
    for action, _ in islice(groupby(foreseen), _HORIZON):
        if action in later:  # the run went round, and what it did next depended on what it found
            break
        later.append(action)
    # What comes first may change the folder or the branch that a later step acts on.
    later = guard.suggested([*now, *later], [similar.past])[len(now) :]
    return Lead(
        task=guard.task(similar.run.episode.info),
        now=now,
        later=tuple(later),
        sought=pattern.sought,
        relevance=suggestion.relevance,
        sources=(
            similar.source(similar.run.trajectory.steps[example.position].number),
            *similar.updates.behind([*now, *later]),
        ),
    )


def _foresee(predictor: Predictor, example: Example, new: dict[str, str]) -> Action:
    def value(slot: Slot) -> str:
        if slot.how == "any" and slot.value in new:
            return new[slot.value]
        known = [] if slot.how in ("here", "found", "place") else predictor.present.fill(slot, "")
        if known and slot.how == "fixed":
            return known[0][0]
        # One that was on show from the start will do, and a blank would leave the step undone.
        if known and slot.how == "any" and predictor.present.is_at_hand(known[0][0]):
            return known[0][0]
        if slot.how == "copied" and known and known[0][1] == 1:
            return known[0][0]
        return f"<{slot.value}>" if slot.how in ("found", "any") else "<?>"

    return spell(example, names.Phrase(example.pattern.verb, tuple(map(value, example.pattern.slots))))
