"""The values that cross hardwon's boundaries. All are immutable and know nothing of storage."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, TypeAlias

Role: TypeAlias = Literal["user", "assistant", "system"]
Status: TypeAlias = Literal["spoke", "silent", "withheld", "failed"]
LessonKind: TypeAlias = Literal["fix", "procedure", "warning"]
LessonState: TypeAlias = Literal["active", "revoked"]


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A call of a named tool with JSON arguments."""

    name: str
    arguments: Mapping[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        pairs = (
            f"{key}={json.dumps(value, ensure_ascii=False, default=str)}"
            for key, value in self.arguments.items()
        )
        return f"{self.name}({', '.join(pairs)})"

    def __hash__(self) -> int:
        return hash((self.name, frozenset(self.arguments)))


Action: TypeAlias = str | ToolCall


@dataclass(frozen=True, slots=True)
class Step:
    """An action with what came of it, or a turn of conversation.

    A turn has a `role` and no `action`; its text is in `observation`.
    """

    index: int
    action: Action | None
    observation: str
    ok: bool = True
    role: Role | None = None
    call_id: str | None = None
    batch: str | None = None
    partial: bool = False
    at: datetime | None = None


@dataclass(frozen=True, slots=True)
class EpisodeInfo:
    """An episode without its steps. `success` is None while the outcome is unknown."""

    id: str
    scope: str
    task: str
    observation: str
    steps: int
    started_at: datetime
    finished_at: datetime | None = None
    success: bool | None = None
    score: float | None = None


@dataclass(frozen=True, slots=True)
class StepSource:
    """A stored step that a hint or a lesson rests on, and the lesson drawn from it, if any."""

    episode: str
    step: int
    scope: str | None = None  # None: the scope of the episode being advised
    lesson: str | None = None


Source: TypeAlias = StepSource


@dataclass(frozen=True, slots=True, kw_only=True)
class Hint:
    """One thing worth saying.

    An advisor may leave `id` empty, or give two hints one `id` to mark them as the same advice. The gate
    replaces it with the id that `Memory.feedback` takes. `score` is the relevance, from 0 to 1.
    """

    kind: str
    text: str
    sources: tuple[Source, ...]
    actions: tuple[Action, ...] = ()
    score: float = 1.0
    id: str = ""


@dataclass(frozen=True, slots=True)
class Guidance:
    """The answer to `advise`. `text` is for the agent, and is empty unless `status` is "spoke"."""

    status: Status
    reason: str = ""
    text: str = ""
    hints: tuple[Hint, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Situation:
    """What an advisor sees: the episode so far, and the arguments of `advise`."""

    episode: str
    scopes: tuple[str, ...]  # the episode's own scope, then those it inherits
    task: str
    observation: str  # what the agent saw before its first step
    steps: tuple[Step, ...] = ()
    draft: Action | None = None
    choices: tuple[Action, ...] | None = None
    finishing: bool = False
    refresh: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Hit:
    """A search result. Scores order the hits of one search and mean nothing across searches."""

    id: str
    text: str
    kind: str
    score: float
    scope: str
    episode: str | None = None
    step: int | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Lesson:
    """Something learned from runs. `support` counts the episodes that taught it."""

    id: str
    scope: str
    kind: LessonKind
    state: LessonState
    reason: str
    text: str
    actions: tuple[Action, ...]
    sources: tuple[StepSource, ...]
    support: int
    helped: int
    failed: int
