"""What past runs of one task have to say at each of its steps: the nearest states vote on the next action."""

from __future__ import annotations

import functools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice, product, takewhile

from hardwon.classes import NamedTuple, dataclass, field
from hardwon.memories.experience import names
from hardwon.memories.experience.call_shapes import CallShapes, arguments
from hardwon.memories.experience.examples import Example, Pattern, Stage, cue, gather
from hardwon.memories.experience.guard import Past
from hardwon.memories.experience.lookups import Lookups
from hardwon.memories.experience.milestones import Milestones
from hardwon.memories.experience.present import FindRates, Present
from hardwon.memories.experience.similar_runs import Neighbours, SimilarRun, reliability
from hardwon.memories.experience.substitution import Substitution, mentions
from hardwon.memories.experience.trajectory import USER, Trajectory, View
from hardwon.memories.experience.workflow import Workflow
from hardwon.records import Action, StepSource
from hardwon.text import actions

_SHARPNESS = 6.0  # how much a likeness of observations counts
_PER_MILESTONE = 0.03  # what a vote keeps for each milestone by which its progress differs
_FARTHEST = 2
_ALREADY_DONE = 0.02
_NOT_YET_ASKED = 0.5  # the relevance of a step that past runs took only after hearing from the user
_MOST_FILLINGS = 200
_RUNNER_UP = 0.15  # of the best action's votes
_GROUNDED = 8


class Suggestion(NamedTuple):
    action: Action
    relevance: float
    examples: tuple[Example, ...]  # the nearest first

    @property
    def source(self) -> StepSource:
        nearest = self.examples[0]
        return nearest.similar.source(nearest.similar.run.trajectory.steps[nearest.position].number)


class _Group(NamedTuple):
    """Examples that always vote alike: one pattern, at one stage, after the same cue."""

    cue: frozenset[str]
    weight: float
    examples: list[Example]


@dataclass(slots=True)
class _Tally:
    total: float = 0.0
    distance: int = _FARTHEST
    groups: list[tuple[float, _Group]] = field(default_factory=list)


class Predictor:
    def __init__(self, neighbours: Neighbours, trajectory: Trajectory) -> None:
        self._shapes = CallShapes([*neighbours.related, *(each.run for each in neighbours.loose)])
        self._lookups = Lookups(neighbours.loose, self._shapes)
        self.workflow = None if self._lookups.examples else Workflow.find(neighbours.loose, trajectory)
        if self.workflow:  # these tasks differ by more than names, so a run that seems to fit is a fluke
            neighbours = Neighbours([], [], neighbours.related)
        self.neighbours = neighbours
        self._asked = {names.kind(thing) for thing in names.things(trajectory.task)} - names.FUNCTION_WORDS
        self.milestones = Milestones(neighbours.successes, self._asked)
        self.present = Present(trajectory, self.milestones, FindRates(neighbours.related))
        self.examples = gather(neighbours.successes, self.milestones, self._asked)

        self._by_stage = _groups(self.examples)
        self.examples += self.workflow.examples if self.workflow else self._lookups.examples
        states = {example.cue for example in self.examples if example.cue}
        spread = Counter(feature for state in states for feature in state)
        self._rarity = {feature: math.log(1 + len(states) / n) for feature, n in spread.items()}
        self._mass = {state: math.fsum(self._rarity[feature] for feature in state) for state in states}
        self._outdated = _outdated(neighbours.successes)
        self._won, self._lost = (
            Counter(
                action
                for similar in similar_runs
                for action in set(similar.shapes)
                for _ in range(min(similar.lesson.support, 10))
            )
            for similar_runs in (neighbours.successes, neighbours.failures)
        )

    def suggest(self, choices: Sequence[Action] | None, most: int = 3) -> list[Suggestion]:
        """Next actions, best first."""
        lookups = (Suggestion(*lookup) for lookup in self._lookups.suggest(self.present.trajectory))
        found = [
            lookup
            for lookup in sorted(lookups, key=lambda lookup: -lookup.relevance)
            if choices is None or lookup.action in choices
        ]
        sound = takewhile(lambda s: self.is_sound(s.action, s.examples[0]), self._suggest(choices, most))
        return found[:1] or list(sound)

    def is_sound(self, action: Action, example: Example) -> bool:
        """Whether each value has the shape of its argument, and none is what someone else asked for."""
        past, now = example.similar.run.trajectory, self.present.trajectory
        conversed = past.task != now.task and any(_waited(past, n) for n in range(example.position + 1))
        seen = "\n".join([now.task, *(view.text for view in now.views)]) if conversed else ""
        return all(
            self._shapes.fits(argument, value) and (not conversed or mentions(seen, value))
            for argument, value in arguments(action)
        )

    def _suggest(self, choices: Sequence[Action] | None, most: int) -> list[Suggestion]:
        if workflow := self.workflow:
            ways = (
                way for way in workflow.suggest(choices) if not self.present.rules_out(names.phrase(way[0]))
            )
            return [Suggestion(action, workflow.relevance, (*past,)) for action, past in islice(ways, most)]
        allowed = None if choices is None else {names.phrase(choice): choice for choice in choices}
        votes: dict[names.Phrase, float] = defaultdict(float)
        backing: dict[names.Phrase, tuple[float, _Tally]] = {}
        for pattern, tally in self._tally(choices is not None).items():
            # The fillings of one slot come best first, so a few of them are enough to find the top ones.
            for phrase, fit in islice(self._ground(pattern, allowed), max(most, _GROUNDED)):
                vote = tally.total * fit * (1.0 if pattern.sought else self._record(phrase))
                votes[phrase] += vote
                if vote > backing.get(phrase, (0.0,))[0]:
                    backing[phrase] = vote, tally
        ranked = sorted(backing, key=lambda phrase: -votes[phrase])[:most]
        ranked = [phrase for phrase in ranked if votes[phrase] >= _RUNNER_UP * votes[ranked[0]]]
        found: dict[str, Suggestion] = {}  # substituting a quoted text can make two phrases one action
        for phrase in ranked:
            suggestion = self._suggestion(phrase, backing[phrase][1], allowed)
            found.setdefault(actions.identity(suggestion.action), suggestion)
        return list(found.values())

    @property
    def sources(self) -> list[Past]:
        """The runs that any step of a plan may come from."""
        return [similar.past for similar in {id(p.similar): p.similar for p in self.examples}.values()]

    def _tally(self, checked: bool) -> dict[Pattern, _Tally]:
        done = self.present.done
        state = cue(self.present.trajectory.latest, self._asked).intersection(self._rarity)
        mass = math.fsum(self._rarity[feature] for feature in state)

        @functools.cache
        def likeness(past: frozenset[str]) -> float:
            shared = math.fsum(map(self._rarity.__getitem__, past & state))
            return math.exp(_SHARPNESS * (shared / (math.sqrt(mass * self._mass.get(past, 0)) or 1.0) - 1))

        unfinished = any(stage.goal and stage.goal not in done for stage in self._by_stage)
        tallies: dict[Pattern, _Tally] = defaultdict(_Tally)
        for stage, patterns in self._by_stage.items():
            distance = len(stage.done ^ done)
            behind = stage.goal in done
            # A step may have been taken too early. It is offered again only if the choices rule out the rest.
            # Nor does a run move on to a later stage past a step that has just failed.
            farthest = 0 if self.present.failed else _FARTHEST
            if distance > farthest or (behind and not (checked and unfinished)):
                continue
            nearness = _PER_MILESTONE**distance * (_ALREADY_DONE if behind else 1.0)
            for pattern, groups in patterns.items():
                tally = tallies[pattern]
                tally.distance = min(tally.distance, distance)
                for group in groups:
                    near = nearness * likeness(group.cue)
                    tally.total += near * group.weight
                    tally.groups.append((near, group))
        return tallies

    def _ground(
        self, pattern: Pattern, allowed: dict[names.Phrase, Action] | None
    ) -> Iterator[tuple[names.Phrase, float]]:
        options = [self.present.fill(slot, pattern.sought) for slot in pattern.slots]
        for filling in islice(product(*options), _MOST_FILLINGS):
            phrase = names.Phrase(pattern.verb, tuple(thing for thing, _ in filling))
            if (allowed is None or phrase in allowed) and self.present.allows(phrase):
                yield phrase, math.prod(fit for _, fit in filling)

    def _record(self, phrase: names.Phrase) -> float:
        """Nothing for an action that has stopped working, and less for one that failed runs took more."""
        won, lost = self._won[phrase.shape()], self._lost[phrase.shape()]
        return 0.0 if phrase in self._outdated else max(0.25, (won + 1) / (won + lost + 1))

    def _suggestion(
        self, phrase: names.Phrase, tally: _Tally, allowed: dict[names.Phrase, Action] | None
    ) -> Suggestion:
        shape = phrase.shape()
        # One example from each run, and first those that did just what is suggested.
        standing: dict[int, tuple[tuple[bool, float], Example]] = {}
        for near, group in tally.groups:
            for example in group.examples:
                merit = example.similar.shapes[example.position] == shape, near * example.weight
                if (held := standing.get(id(example.similar))) is None or merit > held[0]:
                    standing[id(example.similar)] = merit, example
        examples = tuple(p for _, p in sorted(standing.values(), key=lambda pair: pair[0], reverse=True))
        best = examples[0]
        action = allowed[phrase] if allowed is not None else spell(best, phrase)
        relevance = best.similar.comparison.fit * 0.85**tally.distance * reliability(best.similar.lesson)
        if all(_waited(p.similar.run.trajectory, p.position) for p in examples):
            relevance *= 1.0 if _heard(self.present.trajectory.latest) else _NOT_YET_ASKED
        return Suggestion(action, relevance, examples)


def _outdated(successes: Sequence[SimilarRun]) -> set[names.Phrase]:
    """Actions that failed when a successful run last tried them, or whose value the user has changed."""
    worked: dict[names.Phrase, bool] = {}
    told: dict[tuple[str, ...], set[names.Phrase]] = {}  # by what is left without the user's values
    for similar in sorted(successes, key=lambda similar: similar.run.episode.ref):
        trajectory, latest = similar.run.trajectory, defaultdict(set)
        for phrase, step in zip(similar.phrases, trajectory.steps, strict=True):
            worked[phrase] = step.ok
            frame = tuple("" if trajectory.was_told(thing) else thing for thing in phrase.things)
            if step.ok and frame != phrase.things:
                latest[phrase.verb, *frame].add(phrase)
        for frame, phrases in latest.items():
            worked |= dict.fromkeys(told.get(frame, set()) - phrases, False)
        told |= latest
    return {phrase for phrase, ok in worked.items() if not ok}


def _groups(examples: Sequence[Example]) -> dict[Stage, dict[Pattern, list[_Group]]]:
    alike: dict[tuple[Stage, Pattern, frozenset[str]], list[Example]] = defaultdict(list)
    for example in examples:
        alike[example.stage, example.pattern, example.cue].append(example)
    found: dict[Stage, dict[Pattern, list[_Group]]] = defaultdict(lambda: defaultdict(list))
    for (stage, pattern, state), members in alike.items():
        found[stage][pattern].append(_Group(state, sum(member.weight for member in members), members))
    return found


def _waited(trajectory: Trajectory, step: int) -> bool:
    """What the user adds before the agent has begun is a part of the request, and no answer to wait for."""
    return _heard(trajectory.steps[step].before) and (step > 0 or trajectory.asked)


def _heard(views: Sequence[View]) -> bool:
    return any(view.source == USER for view in views)


def spell(example: Example, phrase: names.Phrase) -> Action:
    """The past action, word for word, with the present task's names and the present run's things in it."""
    step = example.similar.run.trajectory.steps[example.position]
    substitute = example.similar.substitution.text
    changed = {
        old: new for old, new in zip(step.things, phrase.things, strict=True) if new != substitute(old)
    }
    return Substitution(example.similar.substitution.pairs | changed).action(step.action)
