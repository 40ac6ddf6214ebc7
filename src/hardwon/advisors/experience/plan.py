"""Static retrieval: everything that past runs can say about a task before its first step, as one plan."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from hardwon.advisors.experience import names
from hardwon.advisors.experience.playbook import Playbook, spell
from hardwon.advisors.experience.precedents import Precedent, shape
from hardwon.advisors.experience.routes import Route
from hardwon.records import Action

_MOST_PLACES = 18


def make_plan(playbook: Playbook) -> tuple[Route, list[Action]] | None:
    """The most typical run without its detours. Where it searched, the plan lists the likeliest places."""
    by_route: dict[int, list[Precedent]] = {}
    for precedent in playbook.precedents:
        if precedent.on_route:
            by_route.setdefault(id(precedent.route), []).append(precedent)
    if not by_route:
        return None

    def outline(steps: list[Precedent]) -> tuple[object, ...]:
        return tuple(
            shape(p.route.phrases[p.move]) for p in steps if not (p.pattern.sought or p.pattern.reaches)
        )

    def merit(steps: list[Precedent]) -> tuple[float, int, float]:
        return steps[0].route.comparison.explained, outlines[outline(steps)], steps[0].route.comparison.fit

    outlines = Counter(map(outline, by_route.values()))
    best = max(by_route.values(), key=merit)
    return best[0].route, [action for precedent in best for action in _actions(playbook, precedent)]


def _actions(playbook: Playbook, precedent: Precedent) -> Iterator[Action]:
    hows = [slot.how for slot in precedent.pattern.slots]
    if "place" in hows:
        at = hows.index("place")
        places = playbook.present.fill(precedent.pattern.slots[at], precedent.pattern.sought)
        for place in sorted(places, key=lambda place: -places[place])[:_MOST_PLACES]:
            yield _with(precedent, at, place)
            yield from _closer_look(playbook, place)
    elif not precedent.pattern.sought:
        yield spell(precedent, precedent.route.phrases[precedent.move])


def _closer_look(playbook: Playbook, place: str) -> Iterator[Action]:
    """What past runs had to do, in a place of this kind, before they could see what it held."""
    for precedent in playbook.precedents:
        hows = [slot.how for slot in precedent.pattern.slots]
        if precedent.pattern.sought and "here" in hows:
            past = precedent.route.run.trail.moves[precedent.move].things[hows.index("here")]
            if names.kind(past) == names.kind(place):
                yield _with(precedent, hows.index("here"), place)
                return


def _with(precedent: Precedent, at: int, thing: str) -> Action:
    verb, things = precedent.route.phrases[precedent.move]
    return spell(precedent, names.Phrase(verb, (*things[:at], thing, *things[at + 1 :])))
