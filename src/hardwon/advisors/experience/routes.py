"""Fetch the past runs whose task is like the present one, each with the rebinding that makes it so."""

from __future__ import annotations

import math
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

from hardwon.advisors.experience import names
from hardwon.advisors.experience.binding import (
    Binding,
    Comparison,
    arguments,
    compare,
    mentions,
    opening_word,
)
from hardwon.advisors.experience.fixes import flailing
from hardwon.advisors.experience.freshness import Updates, find_updates
from hardwon.advisors.experience.rewording import compare_reworded
from hardwon.advisors.experience.roles import Script
from hardwon.advisors.experience.searches import Searches, find_searches
from hardwon.advisors.experience.trail import OPENING, USER, Move, Trail
from hardwon.records import LessonKind, StepSource
from hardwon.store import Store, Transaction
from hardwon.store.episodes import StoredEpisode
from hardwon.store.lessons import StoredLesson
from hardwon.text.quoting import without_guidance
from hardwon.text.words import terms

_CANDIDATES: dict[LessonKind, int] = {"procedure": 60, "warning": 12}
_MOST_ROUTES = 16
_AMPLE = 24
_MOST_STEPS = 3000  # read for one task, whatever the size of the store
_LONGEST_RUN = 400
_CACHED_STEPS = 12_000
_LEAST_OVERLAP = 0.08
_MOST_DISTANT = 12
_SHORT_RUN = 30
_LEAST_FIT = 0.5
_MARGIN = 0.06  # runs that explain the task this much worse than the best are of another sort


def task_cue(task: str) -> list[str]:
    """Words and neighbouring pairs, so that a task of the same form outranks one with the same words."""
    single = terms(without_guidance(task)[:4000])[:150]
    return single + [f"{a}_{b}" for a, b in pairwise(single[:40])]


def credence(lesson: StoredLesson) -> float:
    """1 until a lesson is reported to have failed, and then the lower the more often it has."""
    return math.pow((1 + lesson.helped) / (1 + lesson.helped + 2 * lesson.failed), 0.4)


@dataclass(frozen=True)
class PastRun:
    """What does not depend on the present task, and so can be kept between episodes."""

    episode: StoredEpisode
    trail: Trail
    flailing: frozenset[int]  # by the index of the step

    @cached_property
    def searches(self) -> Searches:
        return find_searches(self.trail)

    @cached_property
    def script(self) -> Script:
        return Script(self.trail)

    @cached_property
    def arguments(self) -> str:
        """Where the task's words took effect: in actions, and in the records that actions took ids from."""
        seen = self.trail.first_seen
        named = {thing for move in self.trail.moves for thing in move.things} & seen.keys()
        sources = {thing: seen[thing][0] for thing in named if names.form(thing) == "id"}
        picked = (
            record.text
            for thing, view in sorted(sources.items())
            if view.source not in (OPENING, USER)
            for record in view.records()
            if thing in record.things and len(record.things) < len(view.things)
        )
        return "\n".join([arguments((move.action, move.verb) for move in self.trail.moves), *picked])


@dataclass(frozen=True)
class Route:
    """A past run, seen as a way of doing the present task."""

    run: PastRun
    lesson: StoredLesson
    comparison: Comparison
    updates: Updates = field(default_factory=Updates)

    @cached_property
    def binding(self) -> Binding:
        return Binding(self.updates.pairs | self.comparison.pairs)

    @cached_property
    def phrases(self) -> list[names.Phrase]:
        """Each move's verb and things, rebound."""
        rebind = self.binding.text
        return [
            names.Phrase(
                move.verb if move.verb.isalpha() else rebind(move.verb), tuple(map(rebind, move.things))
            )
            for move in self.run.trail.moves
        ]

    @cached_property
    def shapes(self) -> list[tuple[str, ...]]:
        return [phrase.shape() for phrase in self.phrases]

    @cached_property
    def weight(self) -> float:
        return credence(self.lesson) ** 3 * math.sqrt(self.lesson.support)

    @cached_property
    def _lost(self) -> list[tuple[str, bool]]:
        """Words of the past task that this one has nothing in place of, and whether each opened it."""
        opening = names.things(self.run.trail.task)[:1]
        lost = (word for word in self.comparison.lost if word.lower() not in names.FUNCTION_WORDS)
        return [(word, [word] == opening) for word in lost if names.is_identifier(word) or len(word) > 2]

    def is_aside(self, move: Move) -> bool:
        """Whether the move was flailing, or about something in the past task that this one does not have."""
        if move.step in self.run.flailing:
            return True
        # The opening word may have been reworded, unless the action is named after it.
        return any(
            mentions(move.verb, word) or (not opens and any(mentions(thing, word) for thing in move.things))
            for word, opens in self._lost
        )

    def source(self, step: int) -> StepSource:
        return StepSource(self.run.episode.info.id, step, self.lesson.scope, self.lesson.id)


@dataclass(frozen=True)
class Neighbours:
    successes: list[Route]
    failures: list[Route]
    related: list[PastRun]  # less alike, but they show where things tend to be
    loose: Sequence[Route] = ()  # every related success, however little of the task it explains


class RouteFinder:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._cache: OrderedDict[int, PastRun] = OrderedDict()
        self._cached_steps = 0

    def near(self, scopes: tuple[str, ...], episode: str, task: str) -> Neighbours:
        task = without_guidance(task)
        cue = task_cue(task)
        found: dict[LessonKind, list[Route]] = {}
        distant: list[Route] = []
        with self._store.read() as tx:
            for kind, limit in _CANDIDATES.items():
                found[kind] = []
                budget = _MOST_STEPS
                for lesson in tx.lessons.match(scopes, kind, list(dict.fromkeys(cue)), limit):
                    past = tx.episodes.get(tx.lessons.evidence(lesson.ref, 1)[0].episode)
                    assert past is not None
                    if budget <= 0 or _are_enough(found[kind]):
                        break
                    if (past.info.scope, past.info.id) == (scopes[0], episode):
                        continue
                    near = _overlap(cue, task_cue(past.info.task)) >= _LEAST_OVERLAP
                    akin = kind == "procedure" and len(distant) < _MOST_DISTANT and _akin(past, task)
                    if akin or (near and _is_worth_reading(past, task)):
                        run = self._read(tx, past)
                        budget -= run.trail.length
                        route = Route(run, lesson, _relate(run.trail.task, task, run.arguments))
                        (found[kind] if near else distant).append(route)

        fitting = [
            route for routes in found.values() for route in routes if route.comparison.fit >= _LEAST_FIT
        ]
        successes = _closest([route for route in fitting if route.lesson.kind == "procedure"])
        bar = max((route.comparison.explained for route in successes), default=0.0)
        failures = _closest([route for route in fitting if route.lesson.kind == "warning"], bar)
        with self._store.read() as tx:
            used = (move.action for route in successes for move in route.run.trail.moves if move.ok)
            updates = find_updates(tx, scopes, used, task)
        return Neighbours(
            [replace(route, updates=updates) for route in successes],
            failures,
            [route.run for routes in found.values() for route in routes],
            found["procedure"] + distant,
        )

    def _read(self, tx: Transaction, episode: StoredEpisode) -> PastRun:
        run = self._cache.pop(episode.ref, None)
        self._cached_steps -= run.trail.length if run else 0
        if run is None or run.episode != episode:
            trail = Trail.start(without_guidance(episode.info.task), episode.info.observation)
            steps = tx.episodes.steps(episode.ref, 0, _LONGEST_RUN)
            trail.extend(steps)
            run = PastRun(episode, trail, frozenset() if all(step.ok for step in steps) else flailing(steps))
        self._cache[episode.ref] = run
        self._cached_steps += run.trail.length
        while self._cached_steps > _CACHED_STEPS:
            self._cached_steps -= self._cache.popitem(last=False)[1].trail.length
        return run


def _relate(past: str, task: str, used: str) -> Comparison:
    direct = compare(past, task, used, request=True)
    if direct.fit >= _LEAST_FIT:
        return direct
    reworded = compare_reworded(past, task, used)
    return reworded if reworded.fit >= _LEAST_FIT else direct


def _are_enough(routes: Sequence[Route]) -> bool:
    """No later run could explain the task better, and there are some more to tell where things are."""
    return len(routes) >= _AMPLE and sum(route.comparison.explained == 1 for route in routes) >= _MOST_ROUTES


def _is_worth_reading(past: StoredEpisode, task: str) -> bool:
    """A long run is read only if its task could fit, were its actions to use every name in it, or none."""
    if past.info.steps <= _SHORT_RUN:
        return True
    text = without_guidance(past.info.task)
    return _relate(text, task, text).fit >= _LEAST_FIT or compare_reworded(text, task, "").fit >= _LEAST_FIT


def _overlap(one: list[str], other: list[str]) -> float:
    return len(set(one) & set(other)) / max(1, len(set(one) | set(other)))


def _akin(past: StoredEpisode, task: str) -> bool:
    """The same request in other words may still share a routine. Only a short run is worth the look."""
    return past.info.steps <= _SHORT_RUN and opening_word(past.info.task) == opening_word(task)


def _closest(routes: list[Route], bar: float = 0.0) -> list[Route]:
    best = max([bar, *(route.comparison.explained for route in routes)])
    close = [route for route in routes if route.comparison.explained >= best - _MARGIN]
    return sorted(close, key=lambda route: -route.comparison.fit)[:_MOST_ROUTES]
