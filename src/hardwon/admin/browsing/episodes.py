"""Episodes: the list with its search, and one episode step by step."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from hardwon.core.access import engine_of, read
from hardwon.core.memory import Memory
from hardwon.errors import NotFoundError
from hardwon.memories.experience.browsing import LessonQueries
from hardwon.records import Action, EpisodeInfo, Status, Step
from hardwon.store import Transaction
from hardwon.store.browsing import LAST as LAST
from hardwon.store.ledger import Decision
from hardwon.store.notes import ENTRIES, Note
from hardwon.text import actions
from hardwon.text.words import terms

if TYPE_CHECKING:
    from hardwon.memories.history.recall.graph import Edge

_MOST_TERMS = 16
_MATCHES = 400  # read for one page
_EXCERPTS = 2  # of an episode
_TAUGHT = 6
_AHEAD = 3  # steps
_SHORTEST_PART = 4  # of an id; fewer characters are in many by chance


class Listed(NamedTuple):
    info: EpisodeInfo
    running: bool
    statuses: Sequence[Status]
    matching: Mapping[int, Step]
    more: bool  # other steps match too


class Cursor(NamedTuple):
    """Where a page of the list begins."""

    before: int
    skip: int = 0  # the last episode of the page before. While `before` is LAST, it was found by its id


class Moment(NamedTuple):
    number: int
    step: Step | None  # None: it is yet to be taken
    decisions: Sequence[Decision]
    next_action: Action | None  # after a hint; the agent may say a few words first

    def followed(self, suggested: Sequence[Action]) -> bool:
        return self.next_action is not None and any(actions.same(self.next_action, a) for a in suggested)


def wanted(query: str) -> list[str]:
    return list(dict.fromkeys(terms(query)))[:_MOST_TERMS]


def page(
    memory: Memory, query: str, filters: tuple[str, str], start: Cursor, size: int
) -> tuple[list[Listed], Cursor | None]:
    """The newest episodes that pass the filters on outcome and status, and where the next page begins."""
    with read(memory) as tx:
        if query:
            found, following = _search(tx, memory.scope, query, filters, start, size)
        else:
            refs = tx.browsing.episodes(memory.scope, *filters, start.before, size + 1)
            found, following = (
                {ref: [] for ref in refs[:size]},
                Cursor(refs[size - 1]) if refs[size:] else None,
            )
        return [_listed(tx, ref, steps) for ref, steps in found.items()], following


def image(memory: Memory, id: str) -> bytes | None:
    with read(memory) as tx:
        return tx.images.data(memory.scope, id)


class Timeline:
    """One episode. `stamp` changes whenever there is more of it to show."""

    def __init__(self, memory: Memory, id: str) -> None:
        with read(memory) as tx:
            if (stored := tx.episodes.find(memory.scope, id)) is None:
                raise NotFoundError(f"scope {memory.scope!r} has no episode {id!r}: it may have been erased")
            decided, self.running = tx.browsing.last_decision(stored.ref), tx.browsing.is_running(stored.ref)
        self._memory, self._ref, self.info = memory, stored.ref, stored.info
        self.stamp = f"{self.info.steps}.{stored.rewrites}.{decided}.{bool(self.info.finished_at)}"

    def steps(self, start: int, stop: int) -> Sequence[Step]:
        with read(self._memory) as tx:
            return tx.episodes.steps(self._ref, start, stop)

    def edges(self, steps: range) -> list[Edge] | None:
        """Those that `recall` has among these steps, or None with a ranker that builds none."""
        if (engine := engine_of(self._memory)).config.ranker is None:
            return None  # and numpy is not loaded
        with read(self._memory) as tx:
            episode = tx.episodes.current(self._ref)
        return engine.history.edges(episode, steps)

    def moments(self, indexes: Sequence[int]) -> list[Moment]:
        with read(self._memory) as tx:
            steps, decisions = tx.episodes.chosen(self._ref, indexes), tx.ledger.at_steps(self._ref, indexes)
            spoken = {decision.step for decision in decisions if decision.status == "spoke"}

            def next_action(n: int) -> Action | None:
                coming = tx.episodes.steps(self._ref, n, n + _AHEAD) if n in spoken else ()
                return next((step.action for step in coming if step.action is not None), None)

            return [
                Moment(n, steps.get(n), [d for d in decisions if d.step == n], next_action(n))
                for n in indexes
            ]

    def matching(self, words: Sequence[str], before: int, limit: int) -> list[int]:
        with read(self._memory) as tx:
            return tx.passages.steps_holding(self._ref, words, before, limit)

    def marked(self, start: int, limit: int, *, hinted: bool) -> list[int]:
        """The steps that got a hint, or else those that failed."""
        with read(self._memory) as tx:
            return (tx.browsing.hinted_steps if hinted else tx.browsing.failed_steps)(self._ref, start, limit)

    def notes(self, index: int) -> Sequence[Note]:
        """The strategy and the bank, as they stood at this step."""
        with read(self._memory) as tx:
            return tx.notes.standing(self._ref, ("strategy", "status", *ENTRIES), index)

    def taught(self) -> list[tuple[str, str, int]]:
        with read(self._memory) as tx:
            return LessonQueries(tx).taught(self._ref, _TAUGHT)

    def is_held_out(self) -> bool:
        with read(self._memory) as tx:
            return any(
                each.withheld for each in tx.assignments.of_episode(self._ref) if each.unit == "episode"
            )


def _search(
    tx: Transaction, scope: str, query: str, filters: tuple[str, str], start: Cursor, size: int
) -> tuple[dict[int, list[int]], Cursor | None]:
    """The matching steps of each episode. Those with the query in their id come first."""
    named = tx.episodes.find(scope, query) if start == Cursor(LAST) and not any(filters) else None
    found: dict[int, list[int]] = {named.ref: []} if named else {}
    if start.before == LAST and len(query) >= _SHORTEST_PART:
        for ref in tx.browsing.episodes(scope, *filters, start.skip or LAST, size + 1, query):
            if ref not in found and len(found) == size:
                return found, Cursor(LAST, next(reversed(found)))
            found[ref] = []
    matches = tx.browsing.matches(scope, wanted(query), *filters, *start, _MATCHES)
    for n, (passage, episode, step) in enumerate(matches, 1):
        if n == _MATCHES or (episode not in found and len(found) == size):
            # The next page leaves out the rest of the last episode, which might fill it.
            return found, Cursor(passage + 1, next(reversed(found)))
        found.setdefault(episode, []).extend([] if step is None else [step])
    return found, None


def _listed(tx: Transaction, ref: int, steps: Sequence[int]) -> Listed:
    episode = tx.episodes.get(ref)
    assert episode is not None
    matching = tx.episodes.chosen(ref, steps[:_EXCERPTS])
    return Listed(
        episode.info, tx.browsing.is_running(ref), tx.browsing.statuses(ref), matching, len(steps) > _EXCERPTS
    )
