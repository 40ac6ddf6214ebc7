"""A rule is what its events make it. They are the truth, so taking one away undoes just what it did."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any

from hardwon.classes import dataclass, field, replace
from hardwon.memories.rules.triggers import PENDING
from hardwon.records import Rule, RuleState, RuleVerb

DROPS = "Rule {} no longer holds."  # for an agent, and as the wording of a proposal to forget one
ABSENT = "which does not have it here"  # ends the reason of a stored rule that is now a file's
STATING: tuple[RuleVerb, ...] = ("added", "learned", "proposed", "edited")  # these carry a wording


@dataclass(frozen=True, slots=True, kw_only=True)
class Event:
    verb: RuleVerb
    at: datetime
    text: str = ""
    paths: tuple[str, ...] = ()
    expires: datetime | None = None
    check: Mapping[str, Any] | None = field(default=None, hash=False)
    quote: str = ""
    sentence: str = ""  # the user's, which agents hear beside a learned wording, and in a proposal's place
    reason: str = ""
    others: tuple[str, ...] = ()  # the rule that replaced it, or those that a proposal would replace
    episode: str | None = None  # where the user said it; None for what a person did directly
    step: int | None = None  # of their turn; None for the task
    reply: int | None = None  # the step of the agent's line


@dataclass(frozen=True, slots=True, kw_only=True)
class StoredRule:
    rule: Rule
    heard: str  # its text, the user's sentence, or nothing
    would_replace: tuple[str, ...] = ()

    @property
    def moved(self) -> bool:
        """Whether it holds wherever its file has it."""
        return self.rule.reason.endswith(ABSENT)

    def seen(self, now: datetime) -> Rule:
        """Expiry needs no write."""
        rule = self.rule
        expired = rule.state != "revoked" and rule.expires_at is not None and rule.expires_at <= now
        return replace(rule, state="revoked", reason="it expired") if expired else rule


def fold(
    scope: str, id: str, user: str | None, events: Iterable[Event]
) -> Iterator[tuple[Event, StoredRule]]:
    """The rule after each event. `said` is left to the caller, since it spans the earlier rules."""
    wording: Event | None = None
    standing: RuleState = "active"
    ending: Event | None = None
    moved: Event | None = None  # from then on it holds only while its file has it
    quote, created, said_at = "", None, None
    for event in events:
        if event.verb in STATING and (wording is None or event.verb == "edited"):
            wording, standing = event, "pending" if event.verb == "proposed" else "active"
        elif wording is None:
            continue
        elif event.verb in ("added", "learned", "approved"):
            standing = "active"
            if event.verb == "approved" and wording.check:
                wording = replace(wording, check={k: v for k, v in wording.check.items() if k != PENDING})
        elif event.verb == "checked":
            wording = replace(wording, check=event.check)
        elif event.verb in ("revoked", "forgotten", "replaced"):
            ending = event
        elif event.verb == "shared":
            moved = replace(event, reason=f"it was moved to {event.reason}, {ABSENT}")
        elif event.verb == "restored":
            ending = None
            if wording.expires is not None and wording.expires <= event.at:
                wording = replace(wording, expires=None)
        unconfirmed = event.verb == "proposed" and not event.sentence  # it must not make a rule the later one
        if event.verb in (*STATING, "repeated") and (event is wording or not unconfirmed):
            quote, said_at = event.quote or quote, event.at
        created = created or event.at
        pending, gone = standing == "pending", ending or moved
        rule = Rule(
            id=id,
            scope=scope,
            user=user,
            text=wording.text,
            state="revoked" if gone else standing,
            reason=gone.reason if gone else wording.reason * pending,
            quote=quote,
            paths=wording.paths,
            check=wording.check,
            created_at=created,
            said_at=said_at or created,
            expires_at=wording.expires,
            replaced_by=ending.others[0] if ending and ending.others else None,
        )
        heard = "" if gone else wording.sentence if pending else wording.text
        yield event, StoredRule(rule=rule, heard=heard, would_replace=wording.others * pending)
