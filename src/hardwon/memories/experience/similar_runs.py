"""A past run as a way of doing the present task, with the substitution that makes it one."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

from hardwon.classes import NamedTuple, dataclass, field
from hardwon.memories.experience import call_shapes, names
from hardwon.memories.experience.argument_types import TypedRun
from hardwon.memories.experience.freshness import Updates
from hardwon.memories.experience.guard import Past
from hardwon.memories.experience.searches import Searches, find_searches
from hardwon.memories.experience.substitution import Comparison, Substitution, arguments, mentions
from hardwon.memories.experience.table import StoredLesson
from hardwon.memories.experience.trajectory import OPENING, USER, Trajectory
from hardwon.records import StepSource
from hardwon.store.episodes import StoredEpisode
from hardwon.text.quoting import without_guidance
from hardwon.text.words import terms


def task_cue(task: str) -> list[str]:
    """Words and neighbouring pairs, so that a task of the same form outranks one with the same words."""
    single = terms(without_guidance(task)[:4000])[:150]
    return single + [f"{a}_{b}" for a, b in pairwise(single[:40])]


def reliability(lesson: StoredLesson) -> float:
    """1 until a lesson is reported to have failed, and then the lower the more often it has."""
    return math.pow((1 + lesson.helped) / (1 + lesson.helped + 2 * lesson.failed), 0.4)


@dataclass(frozen=True)
class PastRun:
    """What does not depend on the present task, and so can be kept between episodes."""

    episode: StoredEpisode
    trajectory: Trajectory
    wasted_steps: frozenset[int]  # by the index of the step

    @cached_property
    def searches(self) -> Searches:
        return find_searches(self.trajectory)

    @cached_property
    def looks(self) -> list[tuple[str, tuple[str, ...]]]:
        """The kind of each place that it searched, with the kinds of what showed there."""
        places, shown = {probe.place for probe in self.searches.probes.values()}, self.trajectory.sightings
        return [(names.kind(place), (*map(names.kind, shown.get(place, ())),)) for place in places]

    @cached_property
    def typed(self) -> TypedRun:
        return TypedRun(self.trajectory)

    @cached_property
    def given(self) -> set[tuple[call_shapes.Argument, str]]:
        """The values of its tool calls that worked."""
        calls = (step.action for step in self.trajectory.steps if step.ok)
        return {each for call in calls for each in call_shapes.arguments(call)}

    @cached_property
    def arguments(self) -> str:
        """Where the task's words took effect: in actions, and in the records that actions took ids from."""
        seen = self.trajectory.first_seen
        named = {thing for step in self.trajectory.steps for thing in step.things} & seen.keys()
        sources = {thing: seen[thing][0] for thing in named if names.form(thing) == "id"}
        picked = (
            record.text
            for thing, view in sorted(sources.items())
            if view.source not in (OPENING, USER)
            for record in view.records()
            if thing in record.things and len(record.things) < len(view.things)
        )
        kinds = sorted({names.kind(thing) for thing in named if names.label(thing)})
        used = arguments((step.action, step.verb) for step in self.trajectory.steps)
        return "\n".join([used, *picked, *kinds])


@dataclass(frozen=True)
class SimilarRun:
    """A past run, seen as a way of doing the present task."""

    run: PastRun
    lesson: StoredLesson
    comparison: Comparison
    updates: Updates = field(default_factory=Updates)

    @cached_property
    def substitution(self) -> Substitution:
        return Substitution(self.updates.pairs | self.comparison.pairs)

    @cached_property
    def phrases(self) -> list[names.Phrase]:
        """Each step's verb and things, substituted."""
        substitute = self.substitution.text

        def renamed(thing: str) -> str:
            """`web1` goes with `web` if the run saw it among others. `base64` is no `base`."""
            label = names.label(thing) if thing in self.run.trajectory.first_seen else ""
            word = thing.removesuffix(label)
            return substitute(word) + label if word.isalpha() else substitute(thing)

        steps = self.run.trajectory.steps
        things = {thing: renamed(thing) for thing in {thing for step in steps for thing in step.things}}
        return [
            names.Phrase(
                step.verb if step.verb.isalpha() else substitute(step.verb),
                tuple(map(things.__getitem__, step.things)),
            )
            for step in steps
        ]

    @cached_property
    def shapes(self) -> list[tuple[str, ...]]:
        return [phrase.shape() for phrase in self.phrases]

    @cached_property
    def weight(self) -> float:
        return reliability(self.lesson) ** 3 * math.sqrt(self.lesson.support)

    @cached_property
    def asides(self) -> frozenset[int]:
        """The steps that were wasted, or about something in the past task that this one does not have."""
        steps, opening = self.run.trajectory.steps, names.things(self.run.trajectory.task)[:1]
        lost = {word for word in self.comparison.lost if word.lower() not in names.FUNCTION_WORDS}
        lost = {word for word in lost if names.is_identifier(word) or len(word) > 2}

        def naming(texts: set[str], words: set[str]) -> set[str]:
            return {text for word in words for text in texts if mentions(text, word)}

        verbs = naming({step.verb for step in steps}, lost)
        # The opening word may have been reworded, unless the action is named after it.
        things = naming({thing for step in steps for thing in step.things}, lost.difference(opening))
        return self.run.wasted_steps.union(
            step.number for step in steps if step.verb in verbs or not things.isdisjoint(step.things)
        )

    @property
    def past(self) -> Past:
        return Past(self.run.episode, facts=self.updates.pairs.values())

    def source(self, step: int) -> StepSource:
        return StepSource(self.run.episode.info.id, step, self.lesson.scope, self.lesson.id)


class Neighbours(NamedTuple):
    successes: list[SimilarRun]
    failures: list[SimilarRun]
    related: list[PastRun]  # less alike, but they show where things tend to be
    loose: Sequence[SimilarRun] = ()  # every related success, however little of the task it explains

    @property
    def runs(self) -> list[PastRun]:
        """All that were read, some of them twice."""
        return [*self.related, *(similar.run for similar in self.loose)]
