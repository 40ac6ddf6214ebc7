"""A run, past or present, read as steps: what each action named and what it brought into view."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import filterfalse

from hardwon.classes import NamedTuple, dataclass, field
from hardwon.memories.caching import remembered, remembered_if_short
from hardwon.memories.experience import names
from hardwon.records import Action, Step
from hardwon.text import actions
from hardwon.text.failures import error_line
from hardwon.text.patterns import regex
from hardwon.text.quoting import shorten, without_guidance

OPENING = "(opening)"  # the source of what was in view before any action
USER = "(user)"
_RETRACTION = regex(r"(?i)(?:, not|instead of|rather than) (?:(?:to|on|in|the) )*([\w./-]*\w)")
_READ_CHARS = 3000  # of an observation's head and tail
_is_idle, _only_reads = remembered_if_short(actions.is_idle), remembered_if_short(actions.only_reads)


def is_action(step: Step) -> bool:
    """Whether a step is an action that can teach something."""
    return step.action is not None and not step.partial and not _is_idle(step.action)


@remembered_if_short
def _things(text: str) -> tuple[str, ...]:
    return tuple(names.things(text))


@dataclass(slots=True)
class View:
    """A text that the agent saw. `source` is the verb of the action that showed it, `OPENING` or `USER`."""

    source: str
    text: str
    things: tuple[str, ...]
    _kinds: tuple[tuple[str, ...], tuple[str, ...]] | None = field(default=None, compare=False)

    def __hash__(self) -> int:
        return hash(self.text)

    @classmethod
    def of(cls, source: str, text: str) -> View:
        text = shorten(without_guidance(text), _READ_CHARS)
        return cls(source, text, _things(text))

    def kinds(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Of the things that have no label, and of those that have one."""
        if self._kinds is None:
            plain, labelled = filterfalse(names.label, self.things), filter(names.label, self.things)
            self._kinds = (*{*map(names.kind, plain)},), (*{*map(names.kind, labelled)},)
        return self._kinds

    @remembered(2**7)
    def records(self) -> tuple[View, ...]:
        """The objects of a JSON list, or else the lines."""
        parts = self.text.split("}") if self.text.count("}") > 1 else self.text.splitlines()
        return (self,) if parts == [self.text] else tuple(View.of(self.source, part) for part in parts)

    def context(self, place: int) -> tuple[str, str, str]:
        """The two things before this one and the one after, by which its counterpart is known elsewhere."""
        far, near, after = (
            names.kind(self.things[n]) if 0 <= n < len(self.things) else ""
            for n in (place - 2, place - 1, place + 1)
        )
        return far, near, after


class ActionStep(NamedTuple):
    number: int  # its index among all of the episode's steps
    action: Action
    verb: str
    things: tuple[str, ...]
    ok: bool
    error: str
    before: tuple[View, ...]  # what was seen since the step before
    result: View
    shown: frozenset[str]  # things in the result that the action itself did not name

    @property
    def reads(self) -> bool:
        return _only_reads(self.action)


@dataclass(slots=True)
class Trajectory:
    task: str
    opening: View
    steps: list[ActionStep] = field(default_factory=list)
    views: list[View] = field(default_factory=list)
    latest: tuple[View, ...] = ()  # what was seen since the last step
    first_seen: dict[str, tuple[View, int]] = field(default_factory=dict)
    seen_at: dict[str, int] = field(default_factory=dict)  # thing -> steps made when it came into view
    sightings: dict[str, set[str]] = field(default_factory=dict)  # thing -> what acting on it showed
    retracted: set[str] = field(default_factory=set)  # words of the task that the user has taken back
    length: int = 0  # steps read, of every sort
    spoke: bool = False  # whether the agent has said anything
    asked: bool = False  # whether it heard from the user after speaking, and before it first acted

    @classmethod
    def start(cls, task: str, observation: str) -> Trajectory:
        trajectory = cls(task, View.of(OPENING, observation))
        trajectory._see(trajectory.opening)
        return trajectory

    def extend(self, steps: Iterable[Step]) -> None:
        for step in steps:
            self.length += 1
            self.spoke |= step.role == "assistant"
            if step.role == "user":
                self.asked |= self.spoke and not self.steps
                self._see(View.of(USER, step.observation))
                denied = _RETRACTION.findall(self.latest[-1].text)
                self.retracted |= set(denied).intersection(names.things(self.task)) - names.FUNCTION_WORDS
            elif step.action is not None and is_action(step):
                self._add(step, step.action)

    def was_told(self, thing: str) -> bool:
        """Whether the run first heard of it from the user, after the task."""
        view = self.first_seen.get(thing, (self.opening,))[0]
        return view.source == USER and thing not in self.task

    def _add(self, step: Step, action: Action) -> None:
        verb, things = names.phrase(action)
        result = View.of(verb, step.observation)
        shown = frozenset(result.things).difference(things)
        error = "" if step.ok else error_line(step.observation)
        self.steps.append(
            ActionStep(step.index, action, verb, things, step.ok, error, self.latest, result, shown)
        )
        self.latest = ()
        self._see(result)
        if step.ok:
            for thing in things:
                if names.is_identifier(thing) or thing == things[-1]:
                    self.sightings.setdefault(thing, set()).update(shown)

    def _see(self, view: View) -> None:
        self.views.append(view)
        self.latest = (*self.latest[-2:], view)
        for place, thing in enumerate(view.things):
            if thing not in self.first_seen:
                self.first_seen[thing] = view, place
                self.seen_at[thing] = len(self.steps)
