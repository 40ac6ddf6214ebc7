"""The facts advisor. It reads the task, the user's messages and the draft, and never what a tool returned."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import islice

from hardwon.advisors.facts.stale_drafts import Stale, find_stale, uses
from hardwon.records import Action, Hint, Situation, ToolCall
from hardwon.search.facts import FactIndex
from hardwon.search.sentences import concerning, is_plain, restated
from hardwon.store import Store
from hardwon.store.facts import Retired
from hardwon.store.stored_fact import StoredFact
from hardwon.text import actions
from hardwon.text.chunks import sentences
from hardwon.text.patterns import regex
from hardwon.text.quoting import quote, without_guidance
from hardwon.text.words import digest

_MESSAGES = 2
_MOST_CHARACTERS = 4000
_MOST_SENTENCES = 8
_MOST_FACTS = 4
_MOST_CORRECTIONS = 3
_MOST_CONFLICTS = 2
_BELOW_A_CORRECTION = 0.9
_INTERJECTION = regex(r"^\w+, ")


class FactsAdvisor:
    name = "facts"

    def __init__(self, store: Store) -> None:
        self._store = store

    def propose(self, situation: Situation) -> list[Hint]:
        with self._store.read() as tx:
            if not tx.facts.exist(situation.scopes):
                return []
            index = FactIndex(tx.facts, situation.scopes, datetime.now(UTC))
            said = (step.observation for step in reversed(situation.steps) if step.role == "user")
            messages = list(islice(said, _MESSAGES))[::-1]
            requests = [without_guidance(text)[:_MOST_CHARACTERS] for text in (situation.task, *messages)]
            draft = situation.draft
            if draft is None or not (stale := find_stale(draft, "\n".join(requests), index)).values:
                return list(_statements(requests, draft, set(), index))
            settled = {each.key for each in stale.values}
            return [_correction(draft, stale, index.at), *_statements(requests, draft, settled, index)]


def _statements(
    requests: list[str], draft: Action | None, settled: set[str], index: FactIndex
) -> Iterator[Hint]:
    texts = requests if draft is None else [*requests, _spoken(draft)]
    relevance: dict[str, float] = {}
    for text in texts:
        for fact, score in concerning(text, index):
            relevance[fact.key] = max(score, relevance.get(fact.key, 0))
    if relevance:
        settled = settled | set(_disputed(requests[1:], index))
    for key in sorted(relevance, key=lambda key: (-relevance[key], key))[:_MOST_FACTS]:
        newest, *older = index.table.active(index.scopes, key, index.at)[: 1 + _MOST_CONFLICTS]
        # There is no news in a value that the agent has just been given, or is about to use.
        known = not older and any(uses(text, newest.value) for text in (requests[-1], draft or ""))
        if key not in settled and not known:
            yield Hint(
                id=digest(newest.id, *(fact.id for fact in older)),
                kind="fact",
                text=_statement(newest, older),
                sources=tuple(fact.cite(index.at) for fact in (newest, *older)),
                score=max(0.5, _BELOW_A_CORRECTION * relevance[key]),
            )


def _disputed(messages: Sequence[str], index: FactIndex) -> Iterator[str]:
    """The keys to which the user has just given another plain word.

    "The branch is release" may be as "the branch is broken", so it corrects nothing. Nor is it contradicted.
    """
    for sentence in islice((each for text in messages for each in sentences(text)), _MOST_SENTENCES):
        if not sentence.endswith("?") and (found := restated(_INTERJECTION.sub("", sentence), index)):
            fact, said = found
            if is_plain(fact.value) and said.lower() != fact.value.lower():
                yield fact.key


def _statement(newest: StoredFact, older: Sequence[StoredFact]) -> str:
    text = f"As of {newest.stated_at.date()}: {quote(newest.text, 240)}."
    if older:
        text += f" It may replace the earlier {' and '.join(quote(fact.text) for fact in older)}."
    return text


def _correction(draft: Action, stale: Stale, now: datetime) -> Hint:
    fixed = stale.corrected
    lines = [_revocation(each) for each in stale.values[:_MOST_CORRECTIONS]]
    cited = [fact for each in stale.values for fact in (each.successor, each.fact) if fact]
    return Hint(
        id=digest(actions.identity(draft), *(fact.id for fact in cited)),
        kind="stale_fact",
        text=" ".join(lines if fixed is None else [*lines, f"Corrected: {quote(fixed, 200)}."]),
        sources=tuple(fact.cite(now) for fact in cited),
        actions=() if fixed is None else (fixed,),
    )


def _revocation(stale: Retired) -> str:
    old = quote(stale.value, 60)
    if stale.successor is not None:
        return f"{quote(stale.successor.text, 100)} has replaced {old}."
    return (
        f"{old} was revoked for {quote(stale.key, 60)} ({quote(stale.fact.reason, 60)}), with no replacement."
    )


def _spoken(action: Action) -> str:
    """An action as words. The names of a call's arguments say what its values are."""
    names = [action.name, *action.arguments] if isinstance(action, ToolCall) else []
    return " ".join([*names, *actions.values(action)])
