"""What runs have in common when their tasks are free text, and no substitution turns one into another.

Such runs share no action, but they share types of step: search with the task's words, open the entry that
fits best, set what the task names, confirm. Those that nearly all of them took are the workflow.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from math import fsum

from hardwon.classes import dataclass
from hardwon.memories.experience import names
from hardwon.memories.experience.argument_types import ArgumentType, Entry, TypedRun, TypedStep, content
from hardwon.memories.experience.examples import Example, Pattern, Slot, Stage
from hardwon.memories.experience.similar_runs import SimilarRun, reliability
from hardwon.memories.experience.substitution import Comparison, Substitution, opening_word
from hardwon.memories.experience.trajectory import Trajectory, View
from hardwon.records import Action
from hardwon.text import actions
from hardwon.text.patterns import regex
from hardwon.text.words import terms

_NEAREST = 4
_FEWEST_RUNS = 3
_AGREEMENT = 0.75
_SUBSTITUTES = 0.9  # tasks that explain the present one this well are better served word for word
_REPRODUCED = 0.5  # how much of what past runs did a rule must give back, or it is not their rule
_LEAST_SHARE = 0.6  # of the wording that the past tasks have in common
_LEAST_COVER = 1 / 3  # of the steps of a typical run
_BEST_FIT = 0.85
_INERT = regex(r"\w[\w ./%+#@:-]*")


@dataclass(frozen=True)
class WorkflowStep:
    type: ArgumentType
    instances: list[tuple[SimilarRun, TypedStep]]  # the last time in each run, with a typical one first
    foreseeable: bool  # False where each run had an argument of its own, which only the agent can supply

    @cached_property
    def examples(self) -> list[Example]:
        return [_example(*instance) for instance in self.instances]

    @cached_property
    def in_order(self) -> bool | None:
        """Whether the list's own order gives back the past picks, or shared words do; None if neither."""
        lists = [(s.run.typed.entries(p.scene[-1], self.type.mark), p.argument) for s, p in self.instances]
        for in_order in (True, False):
            if _mean(_ranked(entries, in_order)[:1] == [pick] for entries, pick in lists) >= _REPRODUCED:
                return in_order
        return None


class Workflow:
    def __init__(self, steps: Sequence[WorkflowStep], trajectory: Trajectory) -> None:
        self._steps, self._trajectory, self._typed = steps, trajectory, TypedRun(trajectory)
        self._read = self._at = 0  # the parts followed so far, and the step that is due after them
        self._used: set[tuple[ArgumentType, str]] = set()  # the arguments that have had their turn
        self._due: dict[str, int] = {}  # the step that was due at each sight
        self.examples = [example for step in steps for example in step.examples]
        self.relevance = _mean(
            p.similar.comparison.fit * reliability(p.similar.lesson) for p in self.examples
        )

    def suggest(self, choices: Sequence[Action] | None) -> list[tuple[Action, list[Example]]]:
        """The ways to take the step that is due, best first."""
        self._catch_up()
        allowed = None if choices is None else {actions.identity(c).casefold(): c for c in choices}
        for step in self._steps[self._at :]:
            found = [
                action if allowed is None else allowed.get(actions.identity(action).casefold())
                for argument, action in self._fillings(step, checked=allowed is not None)
                if (step.type, argument) not in self._used
            ]
            ways = [(action, step.examples) for action in found if action]
            if step.type.how != "named":
                return ways
            if ways:  # each of them is wanted, so the others are no alternatives
                return ways[:1]
        return []

    def plan(self) -> tuple[SimilarRun, list[Action]] | None:
        """The steps that can be spelled before anything has been seen."""
        steps = [action for step in self._steps for _, action in self._fillings(step, checked=True)]
        return (self.examples[0].similar, steps) if steps else None

    def _catch_up(self) -> None:
        self._typed.catch_up()
        for part in self._typed.parts[self._read :]:
            self._due[part.scene[-1].text] = self._at
            n = self._step_of(part, self._at)
            if n is None:
                # A detour that comes back to an earlier sight undoes what was done since.
                seen = self._trajectory.steps[part.position].result
                self._at = self._due.get(seen.text, self._at) if len(seen.things) > 1 else self._at
                continue
            if part.type.how == "picked":
                self._used = {(kind, argument) for kind, argument in self._used if kind.how != "named"}
            if part.type.how in ("picked", "named"):
                self._used.add((part.type, part.argument))
            self._at = n if part.type.how == "named" else n + 1
        self._read = len(self._typed.parts)

    def _step_of(self, part: TypedStep, at: int) -> int | None:
        kinds = [step.type for step in self._steps]
        if part.type in kinds:
            return kinds.index(part.type)
        # An agent words its queries as it likes.
        free = (n for n, s in enumerate(self._steps) if s.type.how == "query" or not s.foreseeable)
        return next((n for n in free if kinds[n].verb == part.type.verb and n >= at), None)

    def _fillings(self, step: WorkflowStep, *, checked: bool) -> Iterator[tuple[str, Action]]:
        similar, part = step.instances[0]
        past = similar.run.trajectory.steps[part.position].action
        for argument in self._arguments(step, checked) if step.foreseeable else ():
            yield argument, Substitution({part.argument: argument}).action(past) if argument else past

    def _arguments(self, step: WorkflowStep, checked: bool) -> list[str]:
        """`checked`: only what is among the choices will be said."""
        typed, kind = self._typed, step.type
        match kind.how:
            case "query":
                return _query(step, self._trajectory.task)
            case "picked":
                entries = typed.entries(typed.scene[-1], kind.mark)
                return [] if step.in_order is None else _ranked(entries, step.in_order)
            case "named":
                named = [field for field, mark in typed.named(typed.scene).items() if (mark,) == kind.mark]
                return [field for field in named if checked or _INERT.fullmatch(field)]
            case "again":
                return [typed.picked] if typed.picked else []
            case "fixed":
                offered = all(_shows(part.scene, kind) for _, part in step.instances)
                return [""] if checked or not offered or _shows(typed.scene, kind) else []


def find_workflow(similar_runs: Sequence[SimilarRun], task: str) -> list[WorkflowStep]:
    """From successful runs of related tasks, if most of them search or pick alike."""
    runs = {similar.run.trajectory.task: similar for similar in reversed(similar_runs)}
    fewest = max(_FEWEST_RUNS, len(runs) / 2)
    if task in runs or 2 * sum(run.comparison.explained < _SUBSTITUTES for run in runs.values()) < fewest:
        return []
    # Typing a run's steps takes time, and most stores hold no workflow: the nearest runs tell.
    if not (leading := Counter(kind for similar in similar_runs[:_NEAREST] for kind in _open_types(similar))):
        return []
    [(kind, _)] = leading.most_common(1)
    family = [similar for similar in reversed(runs.values()) if kind in _open_types(similar)]
    if len(family) < fewest:
        return []
    fit = _BEST_FIT * _likeness(task, family)
    if not fit or _median(similar.comparison.explained for similar in family) >= _SUBSTITUTES:
        return []
    comparison = Comparison(shared=fit, unexplained=1 - fit)
    steps = _steps([SimilarRun(similar.run, similar.lesson, comparison) for similar in family])
    # Runs that only set out alike, as coding runs do by looking at a file, have no workflow.
    spelled = sum(len(step.instances) for step in steps if step.foreseeable) / len(family)
    length = _median(len(similar.run.typed.parts) for similar in family)
    return steps if spelled >= _LEAST_COVER * length else []


def _open_types(similar: SimilarRun) -> list[ArgumentType]:
    kinds = (part.type for part in similar.run.typed.parts)
    return list(dict.fromkeys(kind for kind in kinds if kind.how in ("query", "picked")))


def _likeness(task: str, similar_runs: Sequence[SimilarRun]) -> float:
    """How much the task has of the wording that these tasks share; 0 if it asks for something else."""
    tasks = [similar.run.trajectory.task for similar in similar_runs]
    openings = Counter(map(opening_word, tasks))
    varied = 2 * sum(n == 1 for n in openings.values()) >= len(tasks)  # so a new opening means nothing
    refuses = not any(similar.comparison.explained for similar in similar_runs)
    if refuses or not (varied or opening_word(task) in openings):
        return 0.0
    spread = Counter(term for each in tasks for term in content(each))
    frame = {term for term, n in spread.items() if n >= _AGREEMENT * len(tasks)}
    share = len(frame & content(task)) / max(1, len(frame))
    return share if share >= _LEAST_SHARE else 0.0


def _steps(similar_runs: Sequence[SimilarRun]) -> list[WorkflowStep]:
    by_type: dict[ArgumentType, dict[int, tuple[SimilarRun, TypedStep]]] = defaultdict(dict)
    by_verb: dict[str, dict[int, tuple[SimilarRun, TypedStep]]] = defaultdict(dict)
    for n, similar in enumerate(similar_runs):
        for part in similar.run.typed.parts:
            by_type[part.type][n] = by_verb[part.type.verb][n] = similar, part

    def chances(kind: ArgumentType) -> int:
        """Not every task names an option, and a run cannot be held to have passed over none."""
        if kind.how != "named":
            return len(similar_runs)
        scripts = (similar.run.typed for similar in similar_runs)
        return max(2, sum(kind.mark[0] in typed.named(typed.parts[-1].scene).values() for typed in scripts))

    steps = [
        _step(kind, list(instances.values()))
        for kind, instances in by_type.items()
        if len(instances) >= _AGREEMENT * chances(kind)
    ]
    steps += [
        WorkflowStep(ArgumentType("fixed", verb, ("",)), list(instances.values()), False)
        for verb, instances in by_verb.items()
        if len(instances) >= _AGREEMENT * len(similar_runs) and all(step.type.verb != verb for step in steps)
    ]
    return sorted(steps, key=lambda step: sum(_follows(step, other) for other in steps))


def _step(kind: ArgumentType, instances: list[tuple[SimilarRun, TypedStep]]) -> WorkflowStep:
    """Types overlook long values, such as a file's content. Where those differ, no run's can be reused."""

    def rest(similar: SimilarRun, part: TypedStep) -> str:
        action = similar.run.trajectory.steps[part.position].action
        action = Substitution({part.argument: ""}).action(action) if part.argument else action
        return (actions.command(action) or actions.identity(action)).casefold()

    rests = [rest(*each) for each in instances]
    [(usual, n)] = Counter(rests).most_common(1)
    instances.insert(0, instances.pop(rests.index(usual)))
    return WorkflowStep(kind, instances, 2 * n > len(instances))


def _follows(step: WorkflowStep, other: WorkflowStep) -> bool:
    steps = {id(similar): part.position for similar, part in other.instances}
    gaps = [part.position - steps[id(similar)] for similar, part in step.instances if id(similar) in steps]
    return bool(gaps) and _median(gaps) > 0


def _query(step: WorkflowStep, task: str) -> list[str]:
    """The task's words, without those that past queries tended to leave out."""
    pairs = [(set(terms(s.run.trajectory.task)), set(terms(part.argument))) for s, part in step.instances]
    kept = Counter(word for asked, said in pairs for word in asked & said)
    left = Counter(word for asked, said in pairs for word in asked - said)
    dropped = {word for word, n in left.items() if n > max(1, kept[word])}
    if _mean(len(asked & said) / max(1, len(asked - dropped)) for asked, said in pairs) < _REPRODUCED:
        return []
    tokens = (match[0].lstrip("-") for match in names.token_spans(task[:400]))
    query = " ".join(token for token in tokens if set(terms(token)) - dropped)
    return [query] if query else []


def _ranked(entries: Sequence[Entry], in_order: bool) -> list[str]:
    return [
        id for id, shared in (entries if in_order else sorted(entries, key=lambda e: -e.shared)) if shared
    ]


def _shows(scene: Sequence[View], kind: ArgumentType) -> bool:
    return bool(kind.rest) and {thing.lower() for view in scene for thing in view.things} >= set(kind.rest)


def _example(similar: SimilarRun, part: TypedStep) -> Example:
    step = similar.run.trajectory.steps[part.position]
    slots = tuple(
        Slot("fixed", t) if t.lower() in part.type.rest else Slot("found", "?") for t in step.things
    )
    return Example(
        similar, part.position, Pattern(step.verb, slots), Stage(frozenset(), None), frozenset(), 1.0, True
    )


# The `statistics` module brings fractions, decimals and random numbers, and a hook pays for each import.
def _mean(numbers: Iterable[float]) -> float:
    listed = list(numbers)
    return fsum(listed) / len(listed)


def _median(numbers: Iterable[float]) -> float:
    ordered = sorted(numbers)
    return (ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2
