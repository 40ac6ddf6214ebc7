"""What past runs of one task have to say at each of its steps: the nearest states vote on the next action."""

from __future__ import annotations

import functools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice, product, takewhile

from hardwon.classes import NamedTuple, dataclass, field
from hardwon.memories.experience import names
from hardwon.memories.experience.call_shapes import arguments
from hardwon.memories.experience.examples import Example, Pattern, cue
from hardwon.memories.experience.guard import Past
from hardwon.memories.experience.present import Present
from hardwon.memories.experience.similar_runs import reliability
from hardwon.memories.experience.substitution import Substitution, mentions
from hardwon.memories.experience.task_model import Group, TaskModel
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


@dataclass(slots=True)
class _Tally:
    total: float = 0.0
    distance: int = _FARTHEST
    groups: list[tuple[float, Group]] = field(default_factory=list)


class Predictor:
    def __init__(self, model: TaskModel, trajectory: Trajectory) -> None:
        self.model, self.examples = model, model.examples
        self.workflow = Workflow(model.workflow, trajectory) if model.workflow else None
        self.present = Present(trajectory, model.milestones, model.find_rates)

    def suggest(self, choices: Sequence[Action] | None, most: int = 3) -> list[Suggestion]:
        """Next actions, best first."""
        lookups = (Suggestion(*lookup) for lookup in self.model.lookups.suggest(self.present.trajectory))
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
            self.model.shapes.fits(argument, value) and (not conversed or mentions(seen, value))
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
                vote = tally.total * fit * (1.0 if pattern.sought else self.model.record(phrase))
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
        model, done = self.model, self.present.done
        state = cue(self.present.trajectory.latest, model.asked).intersection(model.rarity)
        mass = model.mass(state)

        @functools.cache
        def likeness(past: frozenset[str]) -> float:
            shared = model.mass(past & state)
            return math.exp(_SHARPNESS * (shared / (math.sqrt(mass * model.masses.get(past, 0)) or 1.0) - 1))

        unfinished = any(stage.goal and stage.goal not in done for stage in model.by_stage)
        tallies: dict[Pattern, _Tally] = defaultdict(_Tally)
        for stage, patterns in model.by_stage.items():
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
            if (allowed is None or phrase in allowed) and self.present.allows(phrase, pattern.sought):
                yield phrase, math.prod(fit for _, fit in filling)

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
