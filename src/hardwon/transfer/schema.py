"""The records of an export. Each converts from and to the store's own, so both ways are in one place."""

from __future__ import annotations

import sys
from datetime import datetime
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    model_validator,
)

from hardwon.engine import intake
from hardwon.records import (
    Action,
    EpisodeInfo,
    FactSource,
    FactState,
    Hint,
    Role,
    Status,
    Step,
    StepSource,
    ToolCall,
)
from hardwon.store.ledger import Decision, Entry, Verdict
from hardwon.store.lessons import EventName, LessonEvent
from hardwon.text.redact import redact
from hardwon.transfer.contents import LessonHistory, WholeEpisode


def _time(value: object) -> datetime:
    try:
        parsed = datetime.fromisoformat(value if isinstance(value, str) else "")
    except ValueError:
        raise ValueError("expected an ISO 8601 time, such as 2026-01-31T09:30:00Z") from None
    return intake.time("it", parsed)


def _whole(value: object) -> object:
    """Some tools rewrite 1 as 1.0."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _action(value: object) -> Action:
    if isinstance(value, dict) and value.keys() == {"name", "arguments"}:
        value = ToolCall(**value)
    elif not isinstance(value, str):
        raise ValueError("expected text, or an object with name and arguments")
    return intake.action("it", value, sys.maxsize)


# An export may have been edited, so it is redacted like any other input. It is not cut again.
Text: TypeAlias = Annotated[str, AfterValidator(redact)]
Name: TypeAlias = Annotated[str, AfterValidator(lambda value: intake.name("it", value))]
Time: TypeAlias = Annotated[datetime, PlainValidator(_time)]
Deed: TypeAlias = Annotated[Action, PlainValidator(_action)]
Whole: TypeAlias = Annotated[int, Field(ge=-(2**31), lt=2**31), BeforeValidator(_whole)]
Count: TypeAlias = Annotated[Whole, Field(ge=0)]
Share: TypeAlias = Annotated[float, Field(ge=0, le=1)]


class Record(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def of(cls, source: object, /, **given: Any) -> Self:
        """From a stored value with fields of the same names. What is stored needs no checking."""
        names = (name for name in cls.model_fields if name not in given and name != "type")
        return cls.model_construct(**given, **{name: getattr(source, name) for name in names})

    def fields(self, *without: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in type(self).model_fields if name not in without}


class StepRecord(Record):
    action: Deed | None
    observation: Text
    ok: bool
    role: Role | None
    call_id: Name | None
    batch: Name | None
    partial: bool
    at: Time

    @model_validator(mode="after")
    def _is_deed_or_turn(self) -> Self:
        if (self.action is None) == (self.role is None):
            raise ValueError("a step has either an action or a role")
        return self


class SourceRecord(Record):
    scope: Name
    episode: str
    step: Whole
    lesson: str | None


class FactSourceRecord(Record):
    scope: Name
    key: str
    id: str
    state: FactState


def _source(value: object) -> SourceRecord | FactSourceRecord:
    cites_fact = isinstance(value, dict) and "key" in value
    return (FactSourceRecord if cites_fact else SourceRecord).model_validate(value)


class HintRecord(Record):
    id: Name
    advisor: str
    kind: Name
    text: Text
    actions: list[Deed]
    score: Share
    verdict: Verdict
    age: float | None
    sources: list[Annotated[SourceRecord | FactSourceRecord, PlainValidator(_source)]]

    @classmethod
    def dump(cls, entry: Entry) -> Self:
        sources = [
            (FactSourceRecord if isinstance(s, FactSource) else SourceRecord).of(s)
            for s in entry.hint.sources
        ]
        return cls.of(
            entry.hint, advisor=entry.advisor, verdict=entry.verdict, age=entry.age, sources=sources
        )

    def load(self) -> Entry:
        sources = tuple(
            FactSource(**s.fields()) if isinstance(s, FactSourceRecord) else StepSource(**s.fields())
            for s in self.sources
        )
        hint = Hint(
            id=self.id,
            kind=self.kind,
            text=self.text,
            score=self.score,
            actions=(*self.actions,),
            sources=sources,
        )
        return Entry(self.advisor, hint, self.verdict, self.age)


class DecisionRecord(Record):
    step: Count
    compactions: Count
    request: str
    draft: Deed | None
    status: Status
    reason: Text
    tokens: Count
    seconds: float
    at: Time
    hints: list[HintRecord]

    @classmethod
    def dump(cls, decision: Decision) -> Self:
        return cls.of(decision, hints=[HintRecord.dump(entry) for entry in decision.entries])

    def load(self) -> Decision:
        return Decision(**self.fields("hints"), entries=tuple(hint.load() for hint in self.hints))


class EpisodeRecord(Record):
    type: Literal["episode"] = "episode"
    scope: Name
    id: Name
    task: Annotated[str, AfterValidator(lambda task: intake.text("it", task, sys.maxsize, required=True))]
    observation: Text
    started_at: Time
    finished_at: Time | None
    success: bool | None
    score: Share | None
    compactions: Count
    steps: list[StepRecord]
    decisions: list[DecisionRecord]

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        calls = [step.call_id for step in self.steps if step.call_id is not None]
        if len(set(calls)) < len(calls):
            raise ValueError("two steps have the same call_id")
        if self.finished_at is None and (self.success, self.score) != (None, None):
            raise ValueError("an episode with an outcome needs finished_at")
        return self

    @classmethod
    def dump(cls, episode: WholeEpisode) -> Self:
        return cls.of(
            episode.info,
            compactions=episode.compactions,
            steps=[StepRecord.of(step) for step in episode.steps],
            decisions=[DecisionRecord.dump(decision) for decision in episode.decisions],
        )

    def load(self) -> WholeEpisode:
        return WholeEpisode(
            EpisodeInfo(**self.fields("type", "compactions", "steps", "decisions"), steps=len(self.steps)),
            [Step(index, **step.fields()) for index, step in enumerate(self.steps)],
            self.compactions,
            [decision.load() for decision in self.decisions],
        )


class EventRecord(Record):
    event: EventName
    reason: Text
    hint: Name | None
    at: Time


class LessonRecord(Record):
    type: Literal["lesson"] = "lesson"
    scope: Name
    id: Name
    events: list[EventRecord]

    @classmethod
    def dump(cls, history: LessonHistory) -> Self:
        return cls.of(history, events=[EventRecord.of(event) for event in history.events])

    def load(self) -> LessonHistory:
        return LessonHistory(self.scope, self.id, [LessonEvent(**event.fields()) for event in self.events])


class EndRecord(Record):
    """The last line. It counts the records before it, so that a file cut at a line's end is noticed."""

    type: Literal["end"] = "end"
    records: Count
