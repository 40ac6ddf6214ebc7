"""Turn past runs into examples: in this state, with this much done, a successful run did this."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import Literal

from hardwon.classes import NamedTuple
from hardwon.memories.experience import names
from hardwon.memories.experience.milestones import Milestone, Milestones
from hardwon.memories.experience.similar_runs import SimilarRun
from hardwon.memories.experience.substitution import mentions
from hardwon.memories.experience.trajectory import OPENING, View

_AFTER = "(after) "
_DISPENSABLE = 0.1  # the weight of a step that other runs did without, in the same state


class Slot(NamedTuple):
    """One argument of a past action, described by where its value came from."""

    how: Literal["fixed", "any", "found", "copied", "place", "here"]
    value: str = ""
    source: str = ""  # of the view that first showed it
    context: tuple[str, str, str] = ("", "", "")
    beside: str = ""  # the word of the task that picked its record out of a list
    frame: tuple[str, str] = ("", "")  # what stood before and after it in the action's name for it
    whole: bool = True  # False where the action took only its label


class Pattern(NamedTuple):
    """An action with its arguments left open. Many past steps share one."""

    verb: str
    slots: tuple[Slot, ...]
    sought: str = ""
    reaches: Milestone | None = None


class Stage(NamedTuple):
    done: frozenset[tuple[Milestone, int]]  # one that is reached a second time is (milestone, 2)
    goal: tuple[Milestone, int] | None


class Example(NamedTuple):
    similar: SimilarRun
    position: int  # the step that it recommends
    pattern: Pattern
    stage: Stage
    cue: frozenset[str]  # the state that led to it
    weight: float
    on_path: bool  # False for a look into the wrong place, which teaches only how to look


def cue(views: Iterable[View], asked: set[str], renames: dict[str, str] | None = None) -> frozenset[str]:
    """A state's features. Labelled things are scenery, unless the task is about them."""
    features, renames = set(), renames or {}
    for view in views:
        features.add(_AFTER + view.source)
        plain, labelled = view.kinds()
        features.update(
            map(renames.get, plain, plain), asked.intersection(map(renames.get, labelled, labelled))
        )
        if view.source != OPENING and len(view.things) < 4:  # "status 503" is no scenery
            kinds = ((thing, names.kind(thing)) for thing in view.things if names.label(thing))
            features.update(thing.lower() for thing, kind in kinds if renames.get(kind, kind) not in asked)
    return frozenset(features - names.FUNCTION_WORDS)


def stages(marks: Sequence[Milestone | None]) -> list[Stage]:
    """For each step, what had been done before it and which milestone came next."""
    counts: Counter[Milestone] = Counter()
    reached: list[tuple[Milestone, int] | None] = []
    for mark in marks:
        if mark:
            counts[mark] += 1
        reached.append((mark, counts[mark]) if mark else None)
    goals = filter(None, reached)
    found, stage = [], Stage(frozenset(), next(goals, None))
    for here in reached:
        found.append(stage)
        stage = Stage(stage.done | {here}, next(goals, None)) if here else stage
    return found


def gather(similar_runs: Sequence[SimilarRun], milestones: Milestones, asked: set[str]) -> list[Example]:
    readings = [_Reading(similar, milestones, asked) for similar in similar_runs]
    # What runs did on setting out from one state. Whatever only some of them did, the state did not call for.
    peers: dict[object, list[set[object]]] = defaultdict(list)
    for reading in readings:
        for outset, shapes in reading.legs().items():
            peers[outset].append(shapes)
    needed = {outset: set.intersection(*legs) for outset, legs in peers.items()}
    return [example for reading in readings for example in reading.examples(needed, len(similar_runs) > 1)]


class _Reading:
    """One similar run, with what is known of each of its steps."""

    def __init__(self, similar: SimilarRun, milestones: Milestones, asked: set[str]) -> None:
        self._similar, self._asked = similar, asked
        self._trajectory, self._searches = similar.run.trajectory, similar.run.searches
        self._marks = milestones.along(similar)
        self._stages = stages(self._marks)
        self._renames = {old.lower(): new.lower() for old, new in similar.substitution.pairs.items()}
        self._cues = [cue(step.before, asked, self._renames) for step in self._trajectory.steps]
        words = dict.fromkeys([*self._renames, *map(str.lower, names.things(self._trajectory.task))])
        self._wanted = [word for word in words if self._renames.get(word, word) in asked]
        first: dict[Stage, frozenset[str]] = {}
        self._outsets = [(s, first.setdefault(s, c)) for s, c in zip(self._stages, self._cues, strict=True)]

    def legs(self) -> dict[object, set[object]]:
        legs: dict[object, set[object]] = defaultdict(set)
        for n, step in enumerate(self._trajectory.steps):
            legs[self._outsets[n]].update([self._similar.shapes[n]] if step.ok else [])
        return legs

    def examples(self, needed: dict[object, set[object]], compared: bool) -> Iterator[Example]:
        patterns: dict[int, Pattern] = {}
        for n, step in enumerate(self._trajectory.steps):
            probe, mark = self._searches.probes.get(n), self._marks[n]
            detour = n in self._searches.detours
            if not step.ok or step.number in self._similar.asides:
                continue
            if detour and probe and not (probe.opens or any(map(names.is_identifier, step.shown))):
                continue
            if not probe and not (mark and compared) and step.reads and not self._informs(n):
                continue
            dispensable = not (mark or probe or self._prepares(n)) and (
                self._similar.shapes[n] not in needed[self._outsets[n]]
            )
            position = probe.found_at if probe and probe.opens else n
            if position not in patterns:  # each wrong place is taught by the look into the right one
                patterns[position] = self._pattern(position)
            yield Example(
                similar=self._similar,
                position=position,
                pattern=patterns[position],
                stage=self._stages[n],
                cue=self._cues[n],
                weight=self._similar.weight * (_DISPENSABLE if dispensable else 1.0),
                on_path=not (detour or dispensable),
            )

    def _informs(self, n: int) -> bool:
        """Whether a look at the world was about the task, or showed something that a later step named."""
        later = {thing for step in self._trajectory.steps[n + 1 :] for thing in step.things}
        new = {
            thing
            for thing in self._trajectory.steps[n].shown & later
            if self._trajectory.seen_at[thing] == n + 1
        }
        known = names.FUNCTION_WORDS.union(map(str.lower, names.things(self._trajectory.task)))
        named = " ".join(self._similar.phrases[n].things)
        last = not any(step.ok and not step.reads for step in self._trajectory.steps) and n + 1 == len(
            self._marks
        )
        return (
            last
            or any(thing.lower() not in known for thing in new)
            or any(mentions(named, word) for word in self._asked)
        )

    def _prepares(self, n: int) -> bool:
        """Whether the very next step acts on the labelled thing that this one did."""
        following = self._trajectory.steps[n + 1].things if n + 1 < len(self._marks) else ()
        return any(names.label(thing) and thing in following for thing in self._trajectory.steps[n].things)

    def _pattern(self, n: int) -> Pattern:
        step, (verb, things) = self._trajectory.steps[n], self._similar.phrases[n]
        probe = self._searches.probes.get(n)
        slots = tuple(self._slot(n, old, new) for old, new in zip(step.things, things, strict=True))
        sought = names.kind(self._similar.substitution.text(probe.sought)) if probe else ""
        return Pattern(verb, slots, sought if sought in self._asked else "", self._marks[n])

    def _slot(self, n: int, old: str, new: str) -> Slot:
        search = self._searches.probes.get(n) or self._searches.found.get(n)
        seen = self._trajectory.seen_at.get(old, n + 1) <= n
        if search and old == search.place and not search.opens:
            return Slot("here")
        if not seen or old.lower() in names.FUNCTION_WORDS:
            return self._framed(n, old, new) or Slot("fixed", new)
        view, place = self._trajectory.first_seen[old]
        if search and old == search.place:
            listed = view.source == OPENING and names.label(old)
            if not listed and self._beside(old, view):  # the task said which one, so it was no search
                return Slot("copied", new, view.source, view.context(place), self._beside(old, view))
            return Slot(
                "place", "#" if listed else old, view.source, ("", "", "") if listed else view.context(place)
            )
        if names.label(old) and mentions(self._trajectory.task, old):
            return Slot("fixed", new)
        if new.lower() in self._asked or (new != old and names.form(old) != "id"):
            return Slot("fixed", new)
        kind = names.kind(new)
        # A list tells things of one kind apart by their records. Elsewhere any one of the kind will do.
        others = (t for r in view.records() if old not in r.things for t in r.things if names.label(t))
        if (
            names.label(old)
            and (view.source == OPENING or kind in self._asked)
            and (names.kind(old) not in map(names.kind, others) or self._beside(old, view) in ("", kind))
        ):
            return Slot("found" if search and old == search.sought else "any", kind)
        return self._copied(old, new)._replace(beside=self._beside(old, view))

    def _copied(self, old: str, new: str) -> Slot:
        view, place = self._trajectory.first_seen[old]
        far, near, after = (self._renames.get(word, word) for word in view.context(place))
        return Slot("copied", new, view.source, (far, near, after))

    def _framed(self, n: int, old: str, new: str) -> Slot | None:
        """A name that ends in what has just come to light, as `17` and `jobs/17.log` do after "job 17"."""
        file = old.rpartition("/")[2]
        parts = dict.fromkeys(filter(None, (file, file.partition(".")[0], names.label(old))))
        for part, view in product(parts, self._trajectory.steps[n].before):
            if view.source == OPENING or part not in new or part not in view.text:
                continue
            for thing in (thing for thing in view.things if part in (thing, names.label(thing))):
                if self._trajectory.seen_at[thing] == n and not mentions(self._trajectory.task, part):
                    before, _, after = new.rpartition(part)
                    return self._copied(thing, thing)._replace(frame=(before, after), whole=part == thing)
        return None

    def _beside(self, thing: str, view: View) -> str:
        if not names.is_identifier(thing):
            return ""
        records = view.records()
        rivals = [
            r for r in records if thing not in r.things and names.form(thing) in map(names.form, r.things)
        ]
        own = next((record.text for record in records if thing in record.things), "") if rivals else thing
        for word in self._wanted:
            if mentions(own, word) and not any(mentions(rival.text, word) for rival in rivals):
                return self._renames.get(word, word)
        return ""
