"""Fetch the past runs whose task is like the present one, and tell when they must be fetched again."""

from __future__ import annotations

from collections.abc import Sequence
from weakref import WeakValueDictionary

from hardwon.classes import dataclass, replace
from hardwon.memories.caching import Recent, remembered
from hardwon.memories.experience.fixes import wasted_steps
from hardwon.memories.experience.freshness import Updates, find_updates
from hardwon.memories.experience.rewording import compare_reworded
from hardwon.memories.experience.similar_runs import Neighbours, PastRun, SimilarRun, task_cue
from hardwon.memories.experience.substitution import Comparison, compare, opening_word
from hardwon.memories.experience.table import LessonTable, StoredLesson
from hardwon.memories.experience.task_model import TaskModel
from hardwon.memories.experience.trajectory import Trajectory
from hardwon.records import LessonKind, Situation
from hardwon.store import Store, Transaction
from hardwon.store.episodes import StoredEpisode
from hardwon.text.quoting import without_guidance

_CANDIDATES: dict[LessonKind, int] = {"procedure": 60, "warning": 12}
_MOST_SIMILAR = 12
_AMPLE = 16
_MOST_STEPS = 3000  # read for one task, whatever the size of the store
_LONGEST_RUN = 400
_CACHED_STEPS = 30_000
_LEAST_OVERLAP = 0.08
_MOST_DISTANT = 12
_SHORT_RUN = 30
_LEAST_FIT = 0.5
_MARGIN = 0.06  # runs that explain the task this much worse than the best are of another sort
_MOST_NEW = 64  # lessons; with more, to search again costs less than to weigh each
_WELL_SUPPORTED = 10  # runs


@dataclass(frozen=True)
class Found:
    """The neighbours of a task, and the state of the store that they were last true to."""

    neighbours: Neighbours
    model: TaskModel
    revision: int
    ruling: int
    newest: dict[str, int]  # lesson of each scope


class RunFinder:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._runs: Recent[int, PastRun] = Recent(_CACHED_STEPS, overhead=1)
        # By what was searched for, and only for as long as some episode holds it.
        self._latest: WeakValueDictionary[object, Found] = WeakValueDictionary()

    def near(self, situation: Situation, before: Found | None = None) -> Found:
        """What was found `before` stays unless the store's changes bear on it, for a fleet's never stop."""
        scopes = situation.scopes
        with self._store.read() as tx:
            revision = tx.meta.revision()
            if before and before.revision == revision:
                return before
            ruling, task = LessonTable(tx).last_ruling(), without_guidance(situation.task)
            newest = {scope: LessonTable(tx).newest(scope) for scope in scopes}
            if before and ruling == before.ruling and _holds(tx, before, scopes, task):
                return replace(before, revision=revision, newest=newest)
            own = tx.episodes.find(scopes[0], situation.episode)
            key = scopes, task, own.ref if own and own.info.success is not None else None
            # Another episode of this task has just searched, in the store as it still is.
            found = self._latest.get(key)
            if found and found.revision == revision and _values_hold(tx, found.neighbours, scopes, task):
                return found
            neighbours = self._search(tx, *key)
        found = self._latest[key] = Found(neighbours, TaskModel(neighbours, task), revision, ruling, newest)
        return found

    def _search(self, tx: Transaction, scopes: tuple[str, ...], task: str, own: int | None) -> Neighbours:
        """An episode that has an outcome has a lesson, and is not advised by its `own`."""
        cue = list(dict.fromkeys(task_cue(task)))
        found: dict[LessonKind, list[SimilarRun]] = {}
        distant: list[SimilarRun] = []
        for kind, limit in _CANDIDATES.items():
            found[kind] = []
            budget = _MOST_STEPS
            for lesson in LessonTable(tx).match(scopes, kind, cue, limit):
                if budget <= 0 or _are_enough(found[kind]):
                    break
                past = _teacher(tx, lesson)
                if past.ref == own:
                    continue
                near = _is_near(past, task)
                akin = kind == "procedure" and len(distant) < _MOST_DISTANT and _akin(past, task)
                if akin or (near and (past.info.steps <= _SHORT_RUN or _could_fit(past, task))):
                    run = self._read(tx, past)
                    budget -= run.trajectory.length
                    similar = SimilarRun(run, lesson, _relate(run.trajectory.task, task, run.arguments))
                    (found[kind] if near else distant).append(similar)

        fitting = [
            similar
            for similar_runs in found.values()
            for similar in similar_runs
            if similar.comparison.fit >= _LEAST_FIT
        ]
        successes = _closest([similar for similar in fitting if similar.lesson.kind == "procedure"])
        bar = max((similar.comparison.explained for similar in successes), default=0.0)
        failures = _closest([similar for similar in fitting if similar.lesson.kind == "warning"], bar)
        updates = _updates(tx, scopes, successes, task)
        return Neighbours(
            [replace(similar, updates=updates) for similar in successes],
            failures,
            [similar.run for similar_runs in found.values() for similar in similar_runs],
            found["procedure"] + distant,
        )

    def _read(self, tx: Transaction, episode: StoredEpisode) -> PastRun:
        run = self._runs.take(episode.ref)
        if run is None or run.episode != episode:
            trajectory = Trajectory.start(without_guidance(episode.info.task), episode.info.observation)
            steps = tx.episodes.steps(episode.ref, 0, _LONGEST_RUN)
            if episode.info.success and any(step.role == "user" for step in steps):
                from hardwon.memories.experience.corrections import uncorrected

                steps = uncorrected(steps)
            trajectory.extend(steps)
            run = PastRun(
                episode, trajectory, frozenset() if all(step.ok for step in steps) else wasted_steps(steps)
            )
        self._runs.keep(episode.ref, run, run.trajectory.length)
        return run


def _holds(tx: Transaction, before: Found, scopes: tuple[str, ...], task: str) -> bool:
    """Whether its runs, lessons and values are as they were, and no lesson since could add much."""
    held = before.neighbours
    if not tx.episodes.are_current([run.episode for run in held.runs]):
        return False
    was = {r.run.episode.ref: _standing(r.lesson) for r in (*held.loose, *held.failures)}
    now = {ref: _standing(lesson) for ref, lesson in LessonTable(tx).taught_by(list(was))}
    new = [each for scope in scopes for each in LessonTable(tx).after(scope, before.newest[scope], _MOST_NEW)]
    if was != now or len(new) >= _MOST_NEW or not _values_hold(tx, held, scopes, task):
        return False
    return not any(_adds(lesson, _teacher(tx, lesson), held, task) for lesson in new if lesson.kind != "fix")


def _values_hold(tx: Transaction, held: Neighbours, scopes: tuple[str, ...], task: str) -> bool:
    """A value can expire with no change to the store."""
    return not held.successes or _updates(tx, scopes, held.successes, task) == held.successes[0].updates


def _standing(lesson: StoredLesson) -> StoredLesson:
    return replace(lesson, support=min(lesson.support, _WELL_SUPPORTED))


def _adds(lesson: StoredLesson, past: StoredEpisode, held: Neighbours, task: str) -> bool:
    worked, near = lesson.kind == "procedure", _is_near(past, task)
    if worked and len(held.loose) < _MOST_DISTANT:  # it may complete a workflow, however ill it fits
        return near or _akin(past, task)
    rivals = held.successes if worked else held.failures
    enough = sum(similar.comparison.explained == 1 for similar in rivals) >= _MOST_SIMILAR
    # The latest run of the very same task has the last word on what still works.
    return near and (without_guidance(past.info.task) == task or (not enough and _could_fit(past, task)))


def _teacher(tx: Transaction, lesson: StoredLesson) -> StoredEpisode:
    past = tx.episodes.get(LessonTable(tx).evidence(lesson.ref, 1)[0].episode)
    assert past is not None
    return past


def _updates(tx: Transaction, scopes: tuple[str, ...], successes: Sequence[SimilarRun], task: str) -> Updates:
    used = (step.action for similar in successes for step in similar.run.trajectory.steps if step.ok)
    return find_updates(tx, scopes, used, task)


def _relate(past: str, task: str, used: str) -> Comparison:
    direct = compare(past, task, used, request=True)
    if direct.fit >= _LEAST_FIT:
        return direct
    reworded = compare_reworded(past, task, used)
    return reworded if reworded.fit >= _LEAST_FIT else direct


def _are_enough(similar_runs: Sequence[SimilarRun]) -> bool:
    """No later run could explain the task better, and there are some more to tell where things are."""
    return (
        len(similar_runs) >= _AMPLE
        and sum(similar.comparison.explained == 1 for similar in similar_runs) >= _MOST_SIMILAR
    )


def _could_fit(past: StoredEpisode, task: str) -> bool:
    """Whether an unread run's task would fit, were its actions to use every name in it, or none."""
    text = without_guidance(past.info.task)
    return _relate(text, task, text).fit >= _LEAST_FIT or compare_reworded(text, task, "").fit >= _LEAST_FIT


@remembered(2**8)
def _cue(task: str) -> frozenset[str]:
    return frozenset(task_cue(task))


def _is_near(past: StoredEpisode, task: str) -> bool:
    ours, theirs = _cue(task), _cue(past.info.task)
    return len(ours & theirs) / max(1, len(ours | theirs)) >= _LEAST_OVERLAP


def _akin(past: StoredEpisode, task: str) -> bool:
    """The same request in other words may still share a workflow. Only a short run is worth the look."""
    return past.info.steps <= _SHORT_RUN and opening_word(past.info.task) == opening_word(task)


def _closest(similar_runs: list[SimilarRun], bar: float = 0.0) -> list[SimilarRun]:
    best = max([bar, *(similar.comparison.explained for similar in similar_runs)])
    close = [similar for similar in similar_runs if similar.comparison.explained >= best - _MARGIN]
    return sorted(close, key=lambda similar: -similar.comparison.fit)[:_MOST_SIMILAR]
