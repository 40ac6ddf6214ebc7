"""The running episode, and what a past action's open arguments would be in it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import islice

from hardwon.memories.experience import names
from hardwon.memories.experience.examples import Slot
from hardwon.memories.experience.milestones import Milestone, Milestones
from hardwon.memories.experience.similar_runs import PastRun
from hardwon.memories.experience.substitution import mentions
from hardwon.memories.experience.trajectory import OPENING, USER, Trajectory, View

_UNCONFIRMED = 0.6
_SEEN_THERE = 10.0
_ALREADY_SEARCHED = 0.002
_PRIOR_LOOKS = 2.0
_PRIOR_RATE = 0.05
_RECENT_VIEWS = 30


class FindRates:
    """How often a look into each kind of place showed a thing, in related runs."""

    def __init__(self, runs: Sequence[PastRun]) -> None:
        self._runs = runs
        self._rates: dict[str, dict[str, float]] = {}

    def rate(self, sought: str, place: str) -> float:
        if sought not in self._rates:
            looks = Counter(where for run in self._runs for where, _ in run.looks)
            finds = Counter(where for run in self._runs for where, shown in run.looks if sought in shown)
            self._rates[sought] = {
                where: (finds[where] + _PRIOR_RATE * _PRIOR_LOOKS) / (count + _PRIOR_LOOKS)
                for where, count in looks.items()
            }
        return self._rates[sought].get(names.kind(place), _PRIOR_RATE)


class Present:
    def __init__(self, trajectory: Trajectory, milestones: Milestones, find_rates: FindRates) -> None:
        self.trajectory = trajectory
        self._milestones = milestones
        self._find_rates = find_rates
        self._read = 0
        self._fillings: dict[tuple[Slot, str], list[tuple[str, float]]] = {}
        self._counts: Counter[Milestone] = Counter()
        self._handled: list[str] = []  # what the steps that reached a milestone named
        self.done: frozenset[tuple[Milestone, int]] = frozenset()
        self.tried: set[names.Phrase] = set()  # since progress was last made
        self.failed: set[names.Phrase] = set()  # since the world last changed

    def catch_up(self) -> None:
        for step in self.trajectory.steps[self._read :]:
            phrase = names.Phrase(step.verb, step.things)
            if not step.ok:
                self.failed.add(phrase)
                continue
            if not step.reads:
                self.failed.clear()
            mark = self._milestones.reached_by(phrase, self._counts)
            if mark and self._counts[mark] < self._milestones.total[mark]:
                self._counts[mark] += 1
                self.done |= {(mark, self._counts[mark])}
                self._handled += step.things
                self.tried.clear()
            self.tried.add(phrase)
        self._read = len(self.trajectory.steps)
        self._fillings.clear()

    def allows(self, phrase: names.Phrase, sought: str = "") -> bool:
        return (phrase not in self.tried or self.has_passed(phrase, sought)) and not self.rules_out(phrase)

    def rules_out(self, phrase: names.Phrase) -> bool:
        retracted = (mentions(thing, word) for word in self.trajectory.retracted for thing in phrase.things)
        return phrase in self.failed or any(retracted)

    def has_passed(self, look: names.Phrase, sought: str) -> bool:
        """Whether the run saw what it seeks in the place of this look, and then went elsewhere."""
        place = look.things[-1] if look.things else ""
        there = any(self._is_fresh(thing, sought) for thing in self.trajectory.sightings.get(place, ()))
        return bool(sought) and there and place not in self.trajectory.steps[-1].things

    def is_at_hand(self, thing: str) -> bool:
        return thing in self._handled or thing in self.trajectory.opening.things

    def fill(self, slot: Slot, sought: str) -> list[tuple[str, float]]:
        """The values that a slot could take now, each with how well it fits, best first."""
        if (slot, sought) not in self._fillings:
            options = self._options(slot, sought).items()
            self._fillings[slot, sought] = sorted(options, key=lambda option: -option[1])
        return self._fillings[slot, sought]

    def _options(self, slot: Slot, sought: str) -> dict[str, float]:
        match slot.how:
            case "fixed":
                return {slot.value: 1.0}
            case "here":
                last = self.trajectory.steps[-1].things[-1:] if self.trajectory.steps else ()
                return dict.fromkeys(last, 1.0)
            case "found":
                return {thing: 1.0 for thing in self._in_view() if self._is_fresh(thing, slot.value)}
            case "any":
                return self._any(slot.value)
            case "copied":
                copied = self._copied(slot).items()
                parts = ((value if slot.whole else names.label(value), fit) for value, fit in copied)
                return {part.join(slot.frame): fit for part, fit in parts if part}
            case "place":
                return self._places(slot, sought)

    def _in_view(self) -> list[str]:
        if not self.trajectory.steps:
            return [thing for view in self.trajectory.latest for thing in view.things]
        step = self.trajectory.steps[-1]
        return [thing for thing in step.result.things if thing in step.shown]

    def _is_fresh(self, thing: str, kind: str) -> bool:
        return names.kind(thing) == kind and thing not in self._handled

    def _any(self, kind: str) -> dict[str, float]:
        """First the one that the run has been dealing with."""
        named = self.trajectory.steps[-1].things if self.trajectory.steps else ()
        known = dict.fromkeys([*reversed(self._handled), *named, *self.trajectory.first_seen])
        alike = (thing for thing in known if names.label(thing) and names.kind(thing) == kind)
        return {thing: 1 / rank for rank, thing in enumerate(alike, 1)}

    def _copied(self, slot: Slot) -> dict[str, float]:
        views = self._views_like(slot)
        if slot.beside and views:
            records = [r for view in views for r in view.records() if mentions(r.text, slot.beside)]
            listed = (thing for record in records for thing in _counterparts(slot, record))
            return dict.fromkeys(islice(listed, 1), 1.0)
        for view in views:
            if slot.value in view.things:
                return {slot.value: 1.0}
            if found := _counterparts(slot, view):
                return {found[0]: 1.0}
        if slot.value in self.trajectory.first_seen:
            return {slot.value: 1.0}
        # Another run's id would act on another run's thing. A word or a path may well hold again.
        return {} if names.form(slot.value) in ("id", "number", "address") else {slot.value: _UNCONFIRMED}

    def _places(self, slot: Slot, sought: str) -> dict[str, float]:
        if slot.value == "#":
            places = [thing for thing in self.trajectory.opening.things if names.label(thing)]
        else:
            view = next(iter(self._views_like(slot)), View.of("", ""))
            alike = [thing for thing in view.things if names.form(thing) == names.form(slot.value) != "word"]
            same_kind = [thing for thing in view.things if names.kind(thing) == names.kind(slot.value)]
            likeliest = same_kind or _counterparts(slot, view)
            places = likeliest + alike[:20] or list(self._copied(slot))
        scores = {}
        for rank, place in enumerate(dict.fromkeys(places)):
            shown = self.trajectory.sightings.get(place)
            rate = self._find_rates.rate(sought, place)
            if shown is None:
                scores[place] = rate if slot.value == "#" else rate / (1 + rank)
            elif any(self._is_fresh(thing, sought) for thing in shown):
                scores[place] = _SEEN_THERE
            else:
                scores[place] = _ALREADY_SEARCHED * rate
        best = max([_ALREADY_SEARCHED, *scores.values()])
        return {place: score / best for place, score in scores.items()}

    def _views_like(self, slot: Slot) -> list[View]:
        """Where the present run has seen what the past run took the value from, newest first."""
        if slot.source == OPENING:
            return [self.trajectory.opening]
        views = [
            view for view in reversed(self.trajectory.views[-_RECENT_VIEWS:]) if view.source == slot.source
        ]
        return [*views, View.of(USER, self.trajectory.task)] if slot.source == USER else views


def _counterparts(slot: Slot, view: View) -> list[str]:
    """Things that stand where the past value stood. A plain word needs more of its context to match."""
    look = names.form(slot.value)
    far, near, after = slot.context
    scored = []
    for place, thing in enumerate(view.things):
        if names.form(thing) == look and thing.lower() not in names.FUNCTION_WORDS:
            here = view.context(place)
            named = bool(slot.beside) and mentions(thing, slot.beside) and mentions(slot.value, slot.beside)
            scored.append((4 * named + 2 * (here[1] == near) + (here[0] == far) + (here[2] == after), thing))
    least = 3 if look == "word" else 0 if len(scored) == 1 or slot.beside else 2
    return [thing for score, thing in sorted(scored, key=lambda pair: -pair[0]) if score >= least]
