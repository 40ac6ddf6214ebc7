"""Failures as warnings: what went wrong, in runs of the same task, at the point that this one has reached."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from hardwon.classes import NamedTuple
from hardwon.memories.experience import names
from hardwon.memories.experience.destructive import harms
from hardwon.memories.experience.examples import Example, stages
from hardwon.memories.experience.milestones import Milestone, Milestones
from hardwon.memories.experience.similar_runs import SimilarRun, reliability
from hardwon.memories.experience.trajectory import ActionStep, Trajectory
from hardwon.records import Action
from hardwon.text import actions
from hardwon.text.failure_kinds import is_check, will_last


class Mistake(NamedTuple):
    """A step that failed, or, when `step.ok`, one that a failed run made and no successful run did."""

    similar: SimilarRun
    step: ActionStep
    phrase: names.Phrase
    done: frozenset[tuple[Milestone, int]]

    @property
    def action(self) -> Action:
        return self.similar.substitution.action(self.step.action)

    def concerns(self, trajectory: Trajectory) -> bool:
        """False if it names an id that the past run had read, and that the present one has not met."""
        past = self.similar.run.trajectory
        read = (
            new for old, new in zip(self.step.things, self.phrase.things, strict=True) if old in past.seen_at
        )
        return all(
            names.form(thing) != "id" or thing in trajectory.seen_at or thing in trajectory.task
            for thing in read
        )

    @property
    def relevance(self) -> float:
        # One step of a failed run is weak evidence of why it failed.
        return (
            self.similar.comparison.fit * (0.65 if self.step.ok else 0.85) * reliability(self.similar.lesson)
        )


def find_mistakes(
    similar_runs: Sequence[SimilarRun], examples: Sequence[Example], milestones: Milestones
) -> list[Mistake]:
    worked: set[tuple[object, ...]] = {(p.stage.done, p.similar.shapes[p.position]) for p in examples}
    sound = {action for _, action in worked}
    found = [
        mistake
        for similar in similar_runs
        for mistake in _along(similar, milestones, sound)
        if (mistake.done, mistake.phrase.shape()) not in worked
    ]
    return sorted(found, key=lambda mistake: -mistake.relevance)


def _along(similar: SimilarRun, milestones: Milestones, sound: set[object]) -> Iterator[Mistake]:
    steps = similar.run.trajectory.steps
    blamed = [n for n in range(len(steps)) if _would_fail_again(steps, n)]
    if similar.lesson.kind == "warning" and steps and steps[-1].ok:
        # Only a step that destroys something can have lost a run without an error of its own.
        unusual = [
            n
            for n, step in enumerate(steps)
            if step.ok and similar.shapes[n] not in sound and not step.reads and harms(step.action)
        ]
        # Beside successful runs, the first departure is the suspect. Alone, only the run's last change is.
        blamed += unusual[:1] if sound else [n for n in unusual if all(s.reads for s in steps[n + 1 :])]
    blamed = [n for n in blamed if steps[n].number not in similar.asides]
    counts: Counter[Milestone] = Counter()
    marks = []
    for n in range(max(blamed, default=-1) + 1):
        marks.append(milestones.reached_by(similar.phrases[n], counts) if steps[n].ok else None)
        counts.update(filter(None, marks[-1:]))
    along = stages(marks)
    for n in blamed:
        if not actions.interrupts(steps[n].action):
            yield Mistake(similar, steps[n], similar.phrases[n], along[n].done)


def _would_fail_again(steps: Sequence[ActionStep], n: int) -> bool:
    step = steps[n]
    if step.ok or step.reads or is_check(step.action) or not will_last(step.action, step.error):
        return False
    # If it worked later, the run has a fix to teach, which says more.
    return not any(later.ok and actions.same(later.action, step.action) for later in steps[n + 1 :])
