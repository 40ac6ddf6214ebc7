"""The reminders advisor: what this run has learned and is losing sight of."""

from __future__ import annotations

import os
import threading
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Protocol

from hardwon.advisors.reminders.deeds import REACH
from hardwon.advisors.reminders.finishing import Requirements, failing_check
from hardwon.advisors.reminders.missing import MissingTools
from hardwon.advisors.reminders.recurring import Recurrences
from hardwon.advisors.reminders.repeats import loop, repeated_failure
from hardwon.config import Config
from hardwon.records import Hint, Situation, Step
from hardwon.store import Store

if TYPE_CHECKING:
    from hardwon.advisors.reminders.bank.keeper import Keeper
    from hardwon.models.meter import Meter

_OPEN_EPISODES = 256


class _Tracker(Protocol):
    """A reminder that needs the whole run, and so takes it in a step at a time."""

    def see(self, steps: Sequence[Step], step: Step) -> None: ...

    def is_due(self, situation: Situation) -> bool:
        """Whether it could have anything to say, as far as can be told without its state."""

    def hints(self, situation: Situation) -> Iterator[Hint]: ...


class _Watch:
    """What has been worked out for a running episode. All of it can be derived again from the steps."""

    def __init__(self, task: str) -> None:
        self._task = task
        self._steps: tuple[Step, ...] = ()
        self._seen: dict[_Tracker, int] = {MissingTools(): 0, Recurrences(): 0, Requirements(task): 0}

    def follows(self, situation: Situation) -> bool:
        """False once a step that it has seen was completed or erased."""
        known, now = self._steps, situation.steps
        if situation.task != self._task or len(now) < len(known):
            return False
        # An episode reads all its steps afresh when one is rewritten, so the last vouches for the others.
        return not known or now[len(known) - 1] is known[-1] or now[: len(known)] == known

    def hints(self, situation: Situation) -> Iterator[Hint]:
        steps = self._steps = situation.steps
        for tracker, seen in self._seen.items():
            due = tracker.is_due(situation)
            # A process that meets a long run for the first time reads it only if there is a reason to.
            if due or len(steps) - seen <= REACH:
                for step in steps[seen:]:
                    tracker.see(steps, step)
                self._seen[tracker] = len(steps)
            if due:
                yield from tracker.hints(situation)


class RemindersAdvisor:
    name = "reminders"

    def __init__(self, store: Store, config: Config, model: Meter | None) -> None:
        self._keeper: Keeper | None = None
        if model is not None:
            from hardwon.advisors.reminders.bank import keeper  # of no use without a model

            self._keeper = keeper.Keeper(store, config, model)
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._pid = os.getpid()
        self._watches: OrderedDict[tuple[str, str], _Watch] = OrderedDict()
        self._lock = threading.Lock()

    def propose(self, situation: Situation) -> Iterator[Hint]:
        signals = self._signals(situation)
        yield from signals
        if self._keeper is not None:
            yield from self._keeper.propose(situation, signals)

    def close(self) -> None:
        if self._keeper is not None:
            self._keeper.close()

    def _signals(self, situation: Situation) -> list[Hint]:
        hints = self._tracked(situation)
        if situation.draft is not None:
            if not any(hint.kind == "missing_tool" for hint in hints):
                hints += repeated_failure(situation, situation.draft)
            # A warning about the draft already quotes the error that it would meet again.
            warned = {hint.sources[0] for hint in hints if hint.kind != "recurring_error"}
            hints = [h for h in hints if h.kind != "recurring_error" or h.sources[0] not in warned]
        return [*hints, *(failing_check(situation) if situation.finishing else loop(situation))]

    def _tracked(self, situation: Situation) -> list[Hint]:
        if self._pid != os.getpid():  # a fork may have caught another thread halfway through
            self._start_afresh()
        key = situation.scopes[0], situation.episode
        with self._lock:
            watch = self._watches.pop(key, None)  # taken out, so that a fault or a thread cannot spoil it
        if watch is None or not watch.follows(situation):
            watch = _Watch(situation.task)
        hints = list(watch.hints(situation))
        with self._lock:
            self._watches[key] = watch
            if len(self._watches) > _OPEN_EPISODES:
                self._watches.popitem(last=False)
        return hints
