"""The history advisor: an observation that the present step needs, and that has left the agent's sight.

It asks the store's word index, not the graph, so a short-lived process loads no numpy and builds nothing.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from hardwon.advisors.history.needs import Answer, Need, answers, needs
from hardwon.config import Config
from hardwon.records import Hint, Situation, Step, StepSource
from hardwon.search.passages import place_of, shown_by, signals_of, telling
from hardwon.store import Store
from hardwon.text import actions
from hardwon.text.quoting import quote
from hardwon.text.words import digest, fold

_FROM_A_SEARCH, _MOST_READ = 6, 16  # steps


class HistoryAdvisor:
    name = "history"

    def __init__(self, store: Store, config: Config) -> None:
        self._store = store
        self._window = config.history_window

    def propose(self, situation: Situation) -> Iterator[Hint]:
        if len(situation.steps) < 2 or situation.finishing:
            return
        for need in needs(situation):
            horizon, found = self._look_back(situation, need)
            best = _choose(situation, [a for n in found for a in answers(need, situation.steps[n])])
            if best and not _in_sight(situation, need, best[0], situation.steps[horizon:]):
                yield _hint(situation, need, best)

    def _look_back(self, situation: Situation, need: Need) -> tuple[int, list[int]]:
        """The first step that is still in sight, and earlier ones that hold some of the need's words."""
        steps = situation.steps
        with self._store.read() as tx:
            if (episode := tx.episodes.find(situation.scopes[0], situation.episode)) is None:
                return 0, []
            horizon = max(0, len(steps) - self._window, min(episode.compacted_at, len(steps) - 1))
            searches = need.searches() if horizon else []
            found = [
                n for s in searches for n in tx.passages.holding(episode.ref, s, horizon, _FROM_A_SEARCH)
            ]
        # The agent's own words are not evidence.
        return horizon, [n for n in dict.fromkeys(found) if steps[n].role in (None, "user")][:_MOST_READ]


def _choose(situation: Situation, found: Sequence[Answer]) -> list[Answer]:
    """The readings of the one thing that fits best, newest first. If several things fit, there are none."""
    if not found:
        return []
    steps, task = situation.steps, set(telling(situation.task))
    fit = {
        a: (a.covered, len(task.intersection(telling(f"{a.text} {signals_of(steps[a.step])}"))))
        for a in found
    }
    most = max(covered for covered, _ in fit.values())
    newest, *older = sorted((a for a in found if a.covered == most), key=lambda a: (-a.step, len(a.text)))
    rivals = [a for a in older if not _same_thing(steps, newest, a)]
    if not rivals:
        return [newest, *(a for a in older if a.step < newest.step)]
    # Only the task can tell which is meant.
    best = max(fit.values())
    favoured = [a for a in found if fit[a] == best]
    return _choose(situation, favoured) if len(favoured) <= len(older) else []


def _same_thing(steps: Sequence[Step], one: Answer, other: Answer) -> bool:
    if one.values <= other.values or other.values <= one.values:
        return True
    places = place_of(steps[one.step]), place_of(steps[other.step])
    return one.step != other.step and (places[0] == places[1] or one.frame == other.frame)


def _in_sight(situation: Situation, need: Need, answer: Answer, recent: Sequence[Step]) -> bool:
    """Whether the agent can see the value, or a later one, or has looked at the same place since."""
    place = place_of(situation.steps[answer.step])
    draft = "" if situation.draft is None else " ".join(actions.values(situation.draft))
    unseen = {value for value in answer.values if value not in fold(f"{situation.task}\n{draft}")}
    for step in reversed(recent):
        text = fold(f"{signals_of(step)}\n{shown_by(step)}")
        unseen = {value for value in unseen if value not in text}
        if not unseen or any(later.covered >= answer.covered for later in answers(need, step)):
            return True
    return False


def _hint(situation: Situation, need: Need, readings: Sequence[Answer]) -> Hint:
    newest, step = readings[0], situation.steps[readings[0].step]
    where = step.signals.get("url") or step.signals.get("title") or step.action
    source = "the user said" if where is None else f"{quote(where, 70)} showed"
    text = f"{len(situation.steps) - step.index} steps ago, {source}: {quote(newest.text.replace(chr(10), ' | '), 280)}"
    changed = next(
        (a for a in readings if not (a.values <= newest.values or newest.values <= a.values)), None
    )
    if changed:
        text += f" That is the newest reading; step {changed.step} had another."
    return Hint(
        # The same value may be needed again, once this hint has left the window too.
        id=digest(newest.step, newest.text),
        kind="history",
        text=text,
        sources=tuple(StepSource(situation.episode, a.step) for a in (newest, changed) if a),
        score=0.5 + 0.3 * newest.covered / len(need.terms),
    )
