"""Keep our own advice fresh: no retired value from a past run.

In doubt a past action is withheld, which costs only a hint. So a value counts even as a piece of a name.
"""

from __future__ import annotations

from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import chain

from hardwon.classes import dataclass, field
from hardwon.memories import kinds
from hardwon.memories.experience import names
from hardwon.memories.experience.substitution import mentions
from hardwon.records import Action, FactSource
from hardwon.store import Transaction
from hardwon.text import actions
from hardwon.text.fact_values import can_replace, candidates
from hardwon.text.patterns import regex
from hardwon.text.words import terms

_NEVER = datetime.min.replace(tzinfo=UTC)
_PIECE = regex(r"[^\W_]+")


@dataclass(slots=True)
class Updates:
    """What has become of the values in some past actions."""

    pairs: dict[str, str] = field(default_factory=dict)  # to be substituted
    sources: dict[str, FactSource] = field(default_factory=dict)  # by new value
    gone: list[str] = field(default_factory=list)  # with no sure successor, so the action is withheld
    latest: datetime = _NEVER  # when the last of the values was retired

    def spoils(self, action: Action) -> bool:
        return _uses(action, self.gone)

    def is_stale(self, action: Action) -> bool:
        return _uses(action, [*self.gone, *self.pairs])

    def behind(self, suggested: Iterable[Action]) -> tuple[FactSource, ...]:
        """The facts whose values these actions were given."""
        suggested = list(suggested)
        return tuple(fact for new, fact in self.sources.items() if any(_uses(a, [new]) for a in suggested))


def find_updates(tx: Transaction, scopes: tuple[str, ...], used: Iterable[Action], task: str) -> Updates:
    """A value that the present task itself asks for is the user's choice, and is left alone."""
    updates, past = Updates(), list(used)

    def text() -> str:
        return "\n".join(dict.fromkeys(value[:1000] for value in actions.values(past)))

    retired = [each for memory in kinds() for each in memory.replaced(tx, scopes, lambda: _values(text()))]
    context = set(terms(f"{task[:2000]}\n{text()}")) if retired else set()
    for each in retired:
        if not each.value.strip():  # it would be found between any two words
            continue
        if each.value in updates.pairs or mentions(task, each.value):
            continue
        updates.latest = max(updates.latest, each.at)
        about = set(terms(each.key)) - set(terms(each.value)) - names.FUNCTION_WORDS
        if about & context and each.source and can_replace(each.value, each.present):
            updates.pairs[each.value] = each.present or ""
            updates.sources[each.present or ""] = each.source
        elif about & context or len(each.value) > 3:  # a short value with none of its key's words is chance
            updates.gone.append(each.value)
    updates.gone = [value for value in updates.gone if value not in updates.pairs]
    return updates


def _values(text: str) -> Iterable[str]:
    return chain(names.tokens(text), _PIECE.findall(text), candidates(text.splitlines()))


def _uses(action: Action, values: Iterable[str]) -> bool:
    return any(mentions(text, value) for value in values for text in actions.values(action))
