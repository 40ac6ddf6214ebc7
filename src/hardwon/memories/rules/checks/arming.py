"""Give a rule the check that an agent wrote for it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from hardwon.classes import replace
from hardwon.errors import InvalidInputError
from hardwon.memories.rules.changes import Changes
from hardwon.memories.rules.checks.judging import CHANGES
from hardwon.memories.rules.checks.options import LISTS, Check, checked, given
from hardwon.memories.rules.checks.past import Past, session_of
from hardwon.memories.rules.events import Event, StoredRule
from hardwon.memories.rules.grounding import stances
from hardwon.memories.rules.triggers import PENDING
from hardwon.records import HeldCall, Rule
from hardwon.search.keywords import keywords
from hardwon.store import Transaction
from hardwon.text import actions, shell
from hardwon.text.quoting import counted

_RELAXING = re.compile(
    r"(?i)\b(?:except|unless|only|if|when|may|can|fine|ok|okay|allowed|optional|longer|anymore|need)\b"
)
_REASON = re.compile(r"(?i)(?<=\S),? (?:since|because)\b[^;]*")  # may name what no longer holds
_UNDOING = re.compile(
    r"un(?:install|link|set|do|stage)|remove|rm|prune|purge|reset|restore|revert|rollback|pop|down"
)
_EARLIER = timedelta(days=1)  # before the user spoke, where the breach that they spoke of is looked for


def from_agent(text: str) -> dict[str, Any]:
    if not (check := checked(text)):
        raise InvalidInputError("its check is empty")
    if check.get("strict"):
        raise InvalidInputError("only a person can make a check strict")
    return check


def arm(
    tx: Transaction, rule: Rule, check: Check, cause: Event, since: datetime, past: Past | None
) -> StoredRule:
    """It waits for approval if it would have held work that was let stand `since` the user spoke."""
    calls = (past or Past(tx, rule.scope, rule.user, since - _EARLIER)).held(check, rule.paths)
    breaches = {call.reason for call in calls if call.at < since}
    own = session_of(cause.episode or "")
    accepted = sum(
        call.ok and not (session_of(call.episode) == own and _undoes(call, breaches, check))
        for call in calls
        if call.at >= since
    )
    event = Event(verb="checked", at=cause.at, check=check, episode=cause.episode, reply=cause.reply)
    if accepted:
        reason = f"it would have held {counted(accepted, 'call')} made since you stated the rule"
        event = replace(event, check={**check, PENDING: True}, reason=reason)
    return Changes(tx, rule.scope).log(rule.id, event)


def _undoes(call: HeldCall, breaches: set[str], check: Check) -> bool:
    """To take back an edit or a command, an agent may have to break the check once more."""
    if call.reason.startswith(CHANGES) and call.reason in breaches:
        return True
    named = " ".join(value for name in LISTS for value in given(check, name)).split()
    commands = shell.commands(actions.command_line(call.action or ""))
    return any(_UNDOING.fullmatch(word) and word not in named for words in commands for word in words[:4])


def inherited(text: str, old: Sequence[Rule]) -> Check | None:
    """The check of an earlier wording, if the new one still forbids, or asks for, what that check names."""
    for rule in old:
        if not rule.check or rule.check.get("strict"):
            continue
        before, after = (stances(_REASON.sub("", each)) for each in (rule.text, text))
        named = keywords(" ".join(value for name in LISTS for value in given(rule.check, name)))
        subject = {word: before[word] for word in named if word in before}
        if any(subject.values()) and not rule.check.keys() & {"when_run", "at_finish"}:
            subject = {word: True for word, negated in subject.items() if negated}
        stands = subject.items() <= after.items() if subject else before == after
        if stands and _relaxations(text) <= _relaxations(rule.text):
            return rule.check
    return None


def _relaxations(text: str) -> set[str]:
    return set(_RELAXING.findall(text.lower()))
