"""Progress, measured in milestones: the steps that nearly every successful run of a task has in common."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from hardwon.classes import NamedTuple
from hardwon.memories.caching import remembered
from hardwon.memories.experience import names
from hardwon.memories.experience.similar_runs import SimilarRun

_AGREEMENT = 0.8


class Milestone(NamedTuple):
    verb: str
    words: frozenset[str]


class Milestones:
    def __init__(self, similar_runs: Sequence[SimilarRun], asked: set[str]) -> None:
        self._asked = asked
        self._shared = _shared_features(similar_runs, self._asked)
        self._by_verb: dict[str, set[Milestone]] = defaultdict(set)
        self._verbs = {phrase.verb for similar in similar_runs for phrase in similar.phrases}
        self._possible = {id(similar): self._candidates(similar) for similar in similar_runs}
        counts = [Counter(filter(None, marks)) for marks in self._possible.values()]
        marks = dict.fromkeys(mark for each in counts for mark in each)
        # A run that dropped something and fetched it again has no more milestones than the others.
        usual = {mark: sorted(each[mark] for each in counts)[len(counts) // 2] for mark in marks}
        self.total = +Counter(usual)
        for mark in self.total:
            self._by_verb[mark.verb].add(mark)

    def along(self, similar: SimilarRun) -> list[Milestone | None]:
        """The milestone that each step of a past run reached."""
        left = dict(self.total)
        marks: list[Milestone | None] = []
        for mark in self._possible[id(similar)]:
            if mark and left.get(mark):
                left[mark] -= 1
                marks.append(mark)
            else:
                marks.append(None)
        return marks

    def _candidates(self, similar: SimilarRun) -> list[Milestone | None]:
        marks: list[Milestone | None] = [None] * len(similar.shapes)
        for n in _useful(similar):
            if n not in similar.run.searches.probes:
                verb, *named = similar.shapes[n]
                words = frozenset(word for word in named if (verb, word) in self._shared)
                marks[n] = Milestone(verb, words) if words or (verb, "") in self._shared else None
        return marks

    def reached_by(self, phrase: names.Phrase, done: Counter[Milestone]) -> Milestone | None:
        """The milestone that a present action amounts to, though it may be worded otherwise."""
        words = _words(phrase.things)
        if phrase.verb in self._verbs:
            fitting = [mark for mark in self._by_verb.get(phrase.verb, ()) if self._covers(words, mark)]
            return max(fitting, key=lambda mark: (len(mark.words & words), sorted(mark.words)), default=None)
        due = (mark for mark in self.total if done[mark] < self.total[mark])
        return next((mark for mark in due if self.is_renamed(phrase, mark)), None)

    def is_renamed(self, phrase: names.Phrase, mark: Milestone) -> bool:
        """Whether a verb that no past run used does to the task's things just what this milestone did."""
        objects = mark.words & self._asked
        return (
            phrase.verb not in self._verbs
            and len(objects) > 1
            and _words(phrase.things) & self._asked == objects
        )

    def _covers(self, words: set[str], mark: Milestone) -> bool:
        matched = sum(map(len, mark.words & words))
        return mark.words & self._asked <= words and 2 * matched >= sum(map(len, mark.words))


def _shared_features(similar_runs: Sequence[SimilarRun], asked: set[str]) -> set[tuple[str, str]]:
    """The (verb, word) pairs that occur equally often in nearly all runs, and not while searching."""
    tallies: Counter[tuple[tuple[str, str], int]] = Counter()
    for similar in similar_runs:
        trajectory, searches = similar.run.trajectory, similar.run.searches
        useful = _useful(similar)
        counts = Counter(feature for n in useful for feature in _features(similar.shapes[n]))
        looks = {similar.shapes[n] for n in useful if n in searches.probes}
        incidental = {feature for shape in looks for feature in _features(shape)}
        # What the run copied from an observation will be something else next time.
        for n in useful if len(similar_runs) == 1 else searches.found.keys() & useful:
            verb, things = similar.phrases[n]
            copied = [
                new
                for old, new in zip(trajectory.steps[n].things, things, strict=True)
                if (
                    trajectory.seen_at.get(old, n + 1) <= n
                    and not names.label(old)
                    and len(similar_runs) == 1
                )
                or (n in searches.found and old == searches.found[n].place)
            ]
            incidental.update((verb, word) for word in _words(copied) - asked)
        tallies.update((feature, count) for feature, count in counts.items() if feature not in incidental)
    return {feature for (feature, _), runs in tallies.items() if runs >= _AGREEMENT * len(similar_runs)}


def _useful(similar: SimilarRun) -> list[int]:
    steps = enumerate(similar.run.trajectory.steps)
    return [n for n, step in steps if step.ok and step.number not in similar.asides]


@remembered(2**10)
def _features(shape: tuple[str, ...]) -> frozenset[tuple[str, str]]:
    return frozenset((shape[0], word) for word in ("", *shape[1:]))


def _words(things: Iterable[str]) -> set[str]:
    return {names.kind(thing) for thing in things}
