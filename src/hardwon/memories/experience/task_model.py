"""What past runs show about a task, before any step of it. The task's episodes share it."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain

from hardwon.classes import NamedTuple
from hardwon.memories.experience import names
from hardwon.memories.experience.call_shapes import CallShapes
from hardwon.memories.experience.examples import Example, Pattern, Stage, gather
from hardwon.memories.experience.lookups import Lookups
from hardwon.memories.experience.milestones import Milestones
from hardwon.memories.experience.present import FindRates
from hardwon.memories.experience.similar_runs import Neighbours, SimilarRun
from hardwon.memories.experience.trajectory import USER
from hardwon.memories.experience.warnings import find_mistakes
from hardwon.memories.experience.workflow import find_workflow


class Group(NamedTuple):
    """Examples that always vote alike: one pattern, at one stage, after the same cue."""

    cue: frozenset[str]
    weight: float
    examples: list[Example]


class TaskModel:
    def __init__(self, neighbours: Neighbours, task: str) -> None:
        self.related = neighbours.related
        self.shapes = CallShapes(set().union(*(run.given for run in neighbours.runs)))
        self.lookups = Lookups(neighbours.loose, self.shapes)
        self.workflow = [] if self.lookups.examples else find_workflow(neighbours.loose, task)
        # A workflow's tasks differ by more than names, so a run that seems to fit is a fluke.
        successes, failures = ([], []) if self.workflow else (neighbours.successes, neighbours.failures)
        self.asked = {names.kind(thing) for thing in names.things(task)} - names.FUNCTION_WORDS
        self.milestones = Milestones(successes, self.asked)
        self.find_rates = FindRates(neighbours.related)
        self.examples = gather(successes, self.milestones, self.asked)
        self.by_stage = _groups(self.examples)
        self.examples += [each for step in self.workflow for each in step.examples] or self.lookups.examples
        self.mistakes = find_mistakes(successes + failures, self.examples, self.milestones)

        states = {example.cue for example in self.examples if example.cue}
        spread = Counter(feature for state in states for feature in state)
        self.rarity = {feature: math.log(1 + len(states) / n) for feature, n in spread.items()}
        self.masses = {state: self.mass(state) for state in states}
        self._outdated = _outdated(successes)
        self._won, self._lost = _taken(successes), _taken(failures)

    def mass(self, features: frozenset[str]) -> float:
        """An exact sum, since a set's order differs between processes and would decide a tie."""
        return math.fsum(map(self.rarity.__getitem__, features))

    def record(self, phrase: names.Phrase) -> float:
        """Nothing for an action that has stopped working, and less for one that failed runs took more."""
        won, lost = self._won[phrase.shape()], self._lost[phrase.shape()]
        return 0.0 if phrase in self._outdated else max(0.25, (won + 1) / (won + lost + 1))


def _taken(similar_runs: Sequence[SimilarRun]) -> Counter[tuple[str, ...]]:
    """How many runs took each action."""
    taken = ([*set(similar.shapes)] * min(similar.lesson.support, 10) for similar in similar_runs)
    return Counter(chain.from_iterable(taken))


def _outdated(successes: Sequence[SimilarRun]) -> set[names.Phrase]:
    """Actions that failed when a successful run last tried them, or whose value the user has changed."""
    worked: dict[names.Phrase, bool] = {}
    told: dict[tuple[str, ...], set[names.Phrase]] = {}  # by what is left without the user's values
    for similar in sorted(successes, key=lambda similar: similar.run.episode.ref):
        trajectory, latest = similar.run.trajectory, defaultdict(set)
        heard = any(view.source == USER for view in trajectory.views)
        for phrase, step in zip(similar.phrases, trajectory.steps, strict=True):
            worked[phrase] = step.ok
            if heard and step.ok and any(map(trajectory.was_told, phrase.things)):
                frame = tuple("" if trajectory.was_told(thing) else thing for thing in phrase.things)
                latest[phrase.verb, *frame].add(phrase)
        for frame, phrases in latest.items():
            worked |= dict.fromkeys(told.get(frame, set()) - phrases, False)
        told |= latest
    return {phrase for phrase, ok in worked.items() if not ok}


def _groups(examples: Sequence[Example]) -> dict[Stage, dict[Pattern, list[Group]]]:
    alike: dict[tuple[Stage, Pattern, frozenset[str]], list[Example]] = defaultdict(list)
    for example in examples:
        alike[example.stage, example.pattern, example.cue].append(example)
    found: dict[Stage, dict[Pattern, list[Group]]] = defaultdict(lambda: defaultdict(list))
    for (stage, pattern, state), members in alike.items():
        found[stage][pattern].append(Group(state, sum(member.weight for member in members), members))
    return found
