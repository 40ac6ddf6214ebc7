"""The experience advisor: what worked in earlier runs, from the state that this one is in."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING

from hardwon.config import Config
from hardwon.memories.caching import Recent, continues, settled
from hardwon.memories.experience import fix_hints, names, wording
from hardwon.memories.experience.finder import Found, RunFinder
from hardwon.memories.experience.freshness import find_updates
from hardwon.memories.experience.guard import Guard
from hardwon.memories.experience.next_action import Predictor, Suggestion
from hardwon.memories.experience.plan import make_plan
from hardwon.memories.experience.reviewed import reworded
from hardwon.memories.experience.trajectory import Trajectory, is_action
from hardwon.records import Action, Hint, Situation, Step
from hardwon.store import Store
from hardwon.text import actions
from hardwon.text.quoting import without_guidance
from hardwon.text.words import digest

if TYPE_CHECKING:
    from hardwon.memories.experience.strategy.strategist import Strategist
    from hardwon.models.meter import Meter

_SOURCES = 3
_ALTERNATIVES = 3
_LONG_RUN = 15  # actions
_WHOLE_FILE = 800  # characters of an action


class _Notes:
    """What has been worked out for a running episode. All of it can be derived again."""

    def __init__(self, found: Found, trajectory: Trajectory, steps: tuple[Step, ...]) -> None:
        self.found, self.trajectory, self.steps = found, trajectory, steps
        self.predictor = Predictor(found.model, trajectory)
        self.mistakes = found.model.mistakes


class ExperienceAdvisor:
    name = "experience"

    def __init__(self, store: Store, config: Config, model: Meter | None = None) -> None:
        self._store = store
        self._static = config.retrieval == "static"
        mode = config.strategy or ("auto" if model else "none")
        self._strategist: Strategist | None = None
        if mode != "none":
            from hardwon.memories.experience.strategy import strategist  # a hook pays for each import

            self._strategist = strategist.Strategist(store, config, mode, model)
        self._most = max(_ALTERNATIVES, config.strategy_k if self._strategist else 0)
        self._finder = RunFinder(store)
        self._notes: Recent[tuple[tuple[str, ...], str, str, str], _Notes] = Recent()

    def propose(self, situation: Situation) -> Iterator[Hint]:
        return reworded(self._store, self._propose(situation))

    def _propose(self, situation: Situation) -> Iterator[Hint]:
        guard = Guard(self._store, situation)
        if self._static:
            if not any(map(is_action, situation.steps)):
                with self._caught_up(situation) as notes:
                    plan = list(self._plan(notes.predictor, situation, guard))
                yield from plan
            return

        yield from fix_hints.at_start(self._store, situation)
        fixes = [*fix_hints.at_errors(self._store, situation, guard)]
        if fixes := [*fixes, *fix_hints.at_draft(self._store, situation, guard)]:  # the procedure waits
            yield from fixes
            return
        strategist = self._strategist if situation.episode else None  # a preview has no episode
        with self._caught_up(situation) as notes:
            warnings = list(self._warning(notes, situation, guard))
            suggestions = self._suggest(notes.predictor, situation, guard)
            next_step = list(self._next_step(suggestions[:_ALTERNATIVES], notes.predictor, situation, guard))
            review = strategist.review(situation, notes.predictor, suggestions, guard) if strategist else None
        yield from warnings
        yield from strategist.advise(situation, review, next_step) if strategist and review else next_step

    def is_idle(self, situation: Situation) -> bool:
        """Whether its last advice found no past run to go by, which no later step can change."""
        key = situation.scopes, situation.episode, situation.task, situation.observation
        if (notes := self._notes.take(key)) is None:
            return False
        self._notes.keep(key, notes, len(notes.steps))
        return not (notes.predictor.examples or notes.mistakes)

    @contextmanager
    def _caught_up(self, situation: Situation) -> Iterator[_Notes]:
        key = situation.scopes, situation.episode, situation.task, situation.observation
        with self._notes.turn(key):
            notes = self._notes.take(key)
            # First steps are slow. One at a time, a burst gets some done in time and holds up no other step.
            with nullcontext() if notes else self._notes.turn("first steps"):
                notes = self._brought_up_to_date(notes, situation)
            yield notes
            self._notes.keep(key, notes, len(notes.steps))

    def _brought_up_to_date(self, notes: _Notes | None, situation: Situation) -> _Notes:
        # A preview has no episode, and stands for a new one each time.
        found = self._finder.near(situation, notes.found if notes and situation.episode else None)
        if notes is None or not continues(situation.steps, notes.steps):
            notes = _Notes(
                found, Trajectory.start(without_guidance(situation.task), situation.observation), ()
            )
        elif found.model is not notes.found.model:
            notes = _Notes(found, notes.trajectory, notes.steps)
        notes.found = found
        if notes.predictor.examples or notes.mistakes:
            steps = settled(situation.steps)  # a partial step is not yet in the trajectory
            notes.trajectory.extend(steps[len(notes.steps) :])
            notes.predictor.present.catch_up()
            notes.steps = steps
        return notes

    def _suggest(self, predictor: Predictor, situation: Situation, guard: Guard) -> list[Suggestion]:
        suggestions = predictor.suggest(situation.choices, self._most) if predictor.examples else []
        spoiled = self._stale([suggestion.action for suggestion in suggestions], situation)
        passed: dict[str, Suggestion] = {}  # masking can make two actions one
        for suggestion in suggestions:
            safe = guard.suggested([suggestion.action], [suggestion.examples[0].similar.past])
            if safe and suggestion.action not in spoiled:
                passed.setdefault(actions.identity(safe[0]), suggestion._replace(action=safe[0]))
            elif not passed:  # the second best is no stand-in for the best
                break
        return list(passed.values())

    def _next_step(
        self, suggestions: list[Suggestion], predictor: Predictor, situation: Situation, guard: Guard
    ) -> Iterator[Hint]:
        if not suggestions or any(_is_draft(suggestion.action, situation) for suggestion in suggestions):
            return
        best = suggestions[0]
        if len(best.examples) == 1 and _is_incidental(best, situation):
            return
        steps = (
            p.similar.source(p.similar.run.trajectory.steps[p.position].number)
            for p in best.examples[:_SOURCES]
        )
        cited = dict.fromkeys((*steps, *(other.source for other in suggestions[1:])))
        yield Hint(
            id=digest(actions.identity(best.action), len(predictor.present.done)),
            kind="next_step",
            text=wording.next_step(suggestions, guard.task(best.examples[0].similar.run.episode.info)),
            sources=(*cited, *best.examples[0].similar.updates.behind(s.action for s in suggestions)),
            actions=tuple(suggestion.action for suggestion in suggestions),
            score=best.relevance,
        )

    def _stale(self, suggested: list[Action], situation: Situation) -> list[Action]:
        """Those that use a retired value. It is asked at every step, since a value can expire at any."""
        if not suggested:
            return []
        with self._store.read() as tx:
            return list(
                filter(find_updates(tx, situation.scopes, suggested, situation.task).is_stale, suggested)
            )

    def _warning(self, notes: _Notes, situation: Situation, guard: Guard) -> Iterator[Hint]:
        if not notes.mistakes or situation.finishing:
            return
        present = notes.predictor.present
        possible = situation.choices if situation.draft is None else (situation.draft,)
        shapes = None if possible is None else {names.phrase(action).shape() for action in possible}
        for mistake in notes.mistakes:
            due = mistake.done == present.done or (situation.draft is not None and mistake.step.ok)
            met = situation.draft is None and (
                mistake.phrase in present.tried or mistake.phrase in present.failed
            )
            if (
                due
                and not met
                and mistake.concerns(present.trajectory)
                and (shapes is None or mistake.phrase.shape() in shapes)
            ):
                past = mistake.similar.past
                action, line = guard.masked(mistake.action, [past]), mistake.step.error
                if situation.draft is None and "<?>" in str(action):  # the agent would not know the step
                    continue
                line = line if guard.is_own(past.episode.info) else mistake.similar.substitution.text(line)
                error = None if mistake.step.ok else guard.error(line, past, action)
                yield Hint(
                    id=digest(mistake.phrase.shape(), situation.draft is None),
                    kind="warning",
                    text=wording.warning(action, guard.task(past.episode.info), error),
                    sources=(mistake.similar.source(mistake.step.number),),
                    score=mistake.relevance,
                )
                return

    def _plan(self, predictor: Predictor, situation: Situation, guard: Guard) -> Iterator[Hint]:
        if not (found := make_plan(predictor)) or self._stale(found[1], situation):
            return
        similar = found[0]
        if steps := guard.suggested(found[1], predictor.sources):
            yield Hint(
                id="plan",
                kind="plan",
                text=wording.plan(guard.task(similar.run.episode.info), steps),
                sources=(
                    similar.source(similar.run.trajectory.steps[0].number),
                    *similar.updates.behind(steps),
                ),
                actions=tuple(steps),
                score=similar.comparison.fit,
            )


def _is_incidental(suggestion: Suggestion, situation: Situation) -> bool:
    """One run is too little to go by for a whole file's text, or for how it happened to look around."""
    explored = (
        len(suggestion.examples[0].similar.run.trajectory.steps) > _LONG_RUN and situation.choices is None
    )
    looks = actions.only_reads(suggestion.action) and (explored or situation.draft is not None)
    return looks or len(str(suggestion.action)) > _WHOLE_FILE


def _is_draft(action: Action, situation: Situation) -> bool:
    return situation.draft is not None and names.phrase(action) == names.phrase(situation.draft)
