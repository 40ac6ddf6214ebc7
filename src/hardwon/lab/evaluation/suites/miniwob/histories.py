"""Long histories, composed from recorded visits, each ending in one task for every family."""

from __future__ import annotations

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hardwon.lab.evaluation.suites.miniwob.actor import act
from hardwon.lab.evaluation.suites.miniwob.visits import PICTURES, PageVisit, View

SEEN = ("phone-book", "click-tab-2-hard", "find-greatest", "click-shades")
HELD_OUT = ("search-engine", "email-inbox", "count-sides")
_ACCOUNTS = ("alder", "birch", "cedar", "elm", "hazel", "larch", "maple", "oak", "pine", "rowan")
_LEAST_DELAY = 3


@dataclass(frozen=True, slots=True)
class Split:
    families: tuple[str, ...]
    seeds: range  # of each family's pages
    lengths: tuple[int, ...]
    histories: int  # of each length


SPLITS = {
    "train": Split(SEEN, range(48), (50, 100), 100),
    "dev": Split(SEEN, range(1000, 1032), (100, 200), 40),
    "test": Split(SEEN + HELD_OUT, range(2000, 2040), (100, 300, 1000), 30),
}


@dataclass(frozen=True, slots=True)
class Step:
    view: View
    signals: dict[str, str]


@dataclass(frozen=True, slots=True)
class Task:
    """The page opens again as it did on its last visit, and now there is something to do on it."""

    visit: PageVisit
    query: str
    seed: int  # for the actor's guess, where what it reads is of no use
    evidence: frozenset[int]  # a label: it scores a ranking and never trains one

    @property
    def screenshot(self) -> bytes:
        return self.visit.views[0].screenshot

    def choose(self, read: Sequence[Step]) -> str:
        return act(self.visit.task, list(self.visit.outcomes), [step.view.seen for step in read], self.seed)


@dataclass(frozen=True, slots=True)
class History:
    id: str
    steps: tuple[Step, ...]
    tasks: tuple[Task, ...]


def _delay(length: int, draw: random.Random) -> float:
    """The steps since a visit. From 3 to 30 is as likely as from 30 to 300."""
    return math.exp(draw.uniform(math.log(_LEAST_DELAY), math.log(0.8 * length)))


def compose(visits: Sequence[PageVisit], split: Split) -> Iterator[History]:
    pools = {family: [visit for visit in visits if visit.family == family] for family in split.families}
    posable = [[visit for visit in pool if visit.evidence] for pool in pools.values()]
    for length in split.lengths:
        for number in range(split.histories):
            turn = split.lengths.index(length) * split.histories + number
            targets = [pool[turn % len(pool)] for pool in posable if pool]
            yield _history(f"{length}-{number}", split.seeds.start, length, targets, pools)


def _history(
    id: str, seed: int, length: int, targets: list[PageVisit], pools: dict[str, list[PageVisit]]
) -> History:
    draw = random.Random(f"{seed} {id}")
    line = _Timeline(length)
    draw.shuffle(targets)
    own = {target.family: draw.choice(_ACCOUNTS) for target in targets}

    def elsewhere(family: str) -> str:
        return draw.choice([account for account in _ACCOUNTS if account != own.get(family)])

    ages = [line.place(visit, own[visit.family], _delay(length, draw)) for visit in targets]
    for target, placed in zip(targets, ages, strict=True):
        family, oldest = target.family, placed[0]
        rivals = [v for v in pools[family] if (choice := target.suggests(v)) and not target.outcomes[choice]]
        for rival in draw.sample(rivals, min(len(rivals), draw.randint(1, 3))):
            if draw.random() < 0.5:  # the same address, before its values changed
                line.place(rival, own[family], draw.uniform(oldest, length), older_than=oldest)
            else:  # another account's, at any time
                line.place(rival, elsewhere(family), draw.uniform(0, length))
    others = [visit for pool in pools.values() for visit in pool if visit not in targets]
    while line.free:
        visit = draw.choice(others)
        line.fill(visit, elsewhere(visit.family))

    tasks = (
        Task(
            visit,
            f"{_address(visit, own[visit.family])}\n{visit.task}",
            draw.getrandbits(32),
            frozenset(length - 1 - placed[view] for view in visit.evidence),
        )
        for visit, placed in zip(targets, ages, strict=True)
    )
    return History(id, tuple(line.steps[age] for age in reversed(range(length))), tuple(tasks))


class _Timeline:
    """Places counted back from the end. A visit takes the nearest that are free, so visits interleave."""

    def __init__(self, length: int) -> None:
        self.free = list(range(length))
        self.steps: dict[int, Step] = {}

    def place(self, visit: PageVisit, account: str, age: float, older_than: int = -1) -> list[int]:
        """The ages of its views. It is left out if there is no room."""
        room, size = [free for free in self.free if free > older_than], len(visit.views)
        if len(room) < size:
            return []
        start = min(sum(free < age for free in room), len(room) - size)
        return self._take(visit, account, room[start : start + size])

    def fill(self, visit: PageVisit, account: str) -> None:
        self._take(visit, account, self.free[: len(visit.views)])

    def _take(self, visit: PageVisit, account: str, ages: list[int]) -> list[int]:
        signals = {"url": _address(visit, account), "title": visit.title}
        for age, view in zip(ages, reversed(visit.views), strict=False):
            self.steps[age] = Step(view, signals)
            self.free.remove(age)
        return ages[::-1]


def _address(visit: PageVisit, account: str) -> str:
    return f"{visit.family}.html" + ("" if visit.family in PICTURES else f"?account={account}")
