"""In a conversation the first request says little, and the next step follows from the ids that come up.

Where successful runs usually looked up an id that came up in a certain way, the same lookup is offered.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from hardwon.classes import NamedTuple
from hardwon.memories.caching import remembered
from hardwon.memories.experience import names
from hardwon.memories.experience.call_shapes import Argument, CallShapes, arguments, shape
from hardwon.memories.experience.examples import Example, Pattern, Slot, Stage
from hardwon.memories.experience.similar_runs import SimilarRun, reliability
from hardwon.memories.experience.substitution import Comparison
from hardwon.memories.experience.trajectory import USER, ActionStep, Trajectory, View
from hardwon.records import Action, ToolCall
from hardwon.text.words import stem, terms

_FEWEST_RUNS = 2
_REACH = 64  # texts or steps that are read of a run: the first of a past one, the last of the present


class _Id(NamedTuple):
    value: str
    argument: Argument  # that it would fit
    source: str
    label: tuple[str, str]  # the words before it, or before its list
    calls: int  # made by the time that it came up


class _Chance(NamedTuple):
    argument: Argument
    source: str
    after: str  # the latest call since the id came up, if any
    beside: frozenset[Argument]  # the other sorts of id that the user has given, which may make it needless


class Lookups:
    def __init__(self, successes: Sequence[SimilarRun], shapes: CallShapes) -> None:
        self._shapes = shapes
        chats = [past for past in successes if any(view.source == USER for view in past.run.trajectory.views)]
        made = [_lookup(step) for past in chats for step in past.run.trajectory.steps]
        self._arguments = sorted({lookup[0] for lookup in made if lookup})
        self._labels: set[str] = set()
        self._had: Counter[_Chance] = Counter()
        self._took: dict[_Chance, float] = defaultdict(float)
        self._examples: dict[_Chance, list[Example]] = defaultdict(list)
        for past in chats if self._arguments else ():
            self._learn(SimilarRun(past.run, past.lesson, Comparison()))
        self._examples = {
            chance: each for chance, each in self._examples.items() if len(each) >= _FEWEST_RUNS
        }
        self.examples = [example for each in self._examples.values() for example in each]

    def suggest(self, trajectory: Trajectory) -> Iterator[tuple[Action, float, tuple[Example, ...]]]:
        """Each lookup that is due, with how often past runs made it next."""
        recent = self._ids(trajectory, max(0, len(trajectory.views) - _REACH)) if self.examples else ()
        ids = list(filter(self._is_labelled, recent))
        for chance, (id, *_) in _chances(ids, trajectory.steps).items():
            (tool, key), rate = chance.argument, self._took[chance] / max(1, self._had[chance])
            if chance in self._examples and 2 * rate > 1:
                yield ToolCall(tool, {key: id.value}), rate, tuple(self._examples[chance])

    def _is_labelled(self, id: _Id) -> bool:
        """Other things may have the same shape, as a flight and a booking do."""
        return id.label[-1] in self._labels or not set(terms(id.argument[1])).isdisjoint(id.label)

    def _learn(self, similar: SimilarRun) -> None:
        steps, ids = similar.run.trajectory.steps[:_REACH], list(self._ids(similar.run.trajectory, 0))
        first: dict[_Chance, int] = {}
        for n, lookup in enumerate([*map(_lookup, steps), None]):
            for chance, unused in _chances(ids, steps[:n]).items():
                self._had[chance] += 1
                if labels := {id.label[-1] for id in unused if (id.argument, id.value) == lookup}:
                    first.setdefault(chance, n)
                    self._took[chance] += reliability(similar.lesson)
                    self._labels |= labels
        for chance, n in first.items():
            pattern, stage = Pattern(steps[n].verb, (Slot("found", "?"),)), Stage(frozenset(), None)
            self._examples[chance].append(Example(similar, n, pattern, stage, frozenset(), 1.0, False))

    def _ids(self, trajectory: Trajectory, start: int) -> Iterator[_Id]:
        views = trajectory.views[start:] if start else [View.of(USER, trajectory.task), *trajectory.views[1:]]
        calls = len(trajectory.steps) - sum(view.source != USER for view in views)
        for view in views[:_REACH]:
            calls += view.source != USER
            for thing, label in _codes(view.things):
                fitting = (each for each in self._arguments if self._shapes.fits(each, thing))
                yield from (_Id(thing, each, view.source, label, calls) for each in fitting)


@remembered(2**10)
def _codes(things: tuple[str, ...]) -> list[tuple[str, tuple[str, str]]]:
    """The things that could be ids, each with the two words before it."""
    found = []
    far = near = ""
    for thing in things:
        if names.is_identifier(thing) and shape(thing):
            found.append((thing, (far and stem(far), near and stem(near))))
        elif len(thing) > 1 and (word := thing.lower()) not in names.FUNCTION_WORDS:
            far, near = near, word
    return found


def _lookup(step: ActionStep) -> tuple[Argument, str] | None:
    """The argument and its value, if the step read something by one id."""
    given = list(arguments(step.action)) if step.ok and step.reads else []
    if len(given) != 1 or not isinstance(step.action, ToolCall):
        return None
    (_, key), value = given[0]
    return given[0] if shape(value) and step.action.arguments == {key: value} else None


def _chances(ids: Sequence[_Id], steps: Sequence[ActionStep]) -> dict[_Chance, list[_Id]]:
    """The ids that have come up by the end of these steps, and that none of them used."""
    used = {thing for step in steps[-_REACH:] for thing in step.things}
    known = [id for id in ids if id.calls <= len(steps)]
    told = frozenset(id.argument for id in known if id.source == USER)
    alike: dict[tuple[Argument, str, str], list[_Id]] = defaultdict(list)
    for id in known:
        # Once the user has said which one is meant, there is no list to go through.
        if id.value not in used and (id.source == USER or id.argument not in told):
            alike[id.argument, id.source, steps[-1].verb if id.calls < len(steps) else ""].append(id)
    return {
        _Chance(argument, source, after, told - {argument} if source == USER else frozenset()): each
        for (argument, source, after), each in alike.items()
    }
