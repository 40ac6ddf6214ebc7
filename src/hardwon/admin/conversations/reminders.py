"""Rebuild a conversation's reminders from the ledger, and withdraw those that no longer hold."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from datetime import datetime

from hardwon.core import gate
from hardwon.memories import standing
from hardwon.memories.experience.freshness import find_updates
from hardwon.memories.rules import reminded
from hardwon.records import RULE, RULE_NOTE, Hint, ItemSource
from hardwon.store import Transaction
from hardwon.store.bookmarks import Bookmark
from hardwon.store.episodes import StoredEpisode
from hardwon.text.quoting import enclose, enclose_rules, shorten

_WITHDRAWN = "Withdrawn: this earlier reminder no longer holds, so do not act on it: "
_QUOTED_CHARS = 240


class Reminders:
    """The hints that these bookmarks carry. One that was erased is gone from the ledger, and so from here."""

    def __init__(self, tx: Transaction, marks: Iterable[Bookmark]) -> None:
        self._tx = tx
        self._marks = list(marks)
        self._shown: dict[str, tuple[datetime, Hint]] = {}
        for mark in self._marks:
            if mark.hints and mark.episode is not None:
                for at, hint in tx.ledger.shown_at(mark.episode, mark.step):
                    if hint.id in mark.hints:
                        self._shown.setdefault(_name(mark, hint.id), (at, hint))

    def release_erased(self, scope: str) -> None:
        """A reminder is erased whole, so the other rules that it held are due again."""
        for mark in self._marks:
            erased = mark.hints and not self._hints(_name(mark, id) for id in mark.hints)
            if erased and mark.episode is not None and (episode := self._tx.episodes.get(mark.episode)):
                reminded.lost(self._tx, episode, mark.step)
                mark.hints = ()
                self._tx.bookmarks.put(scope, mark)

    def withdraw_lapsed(self, scopes: tuple[str, ...], episode: StoredEpisode | None) -> tuple[str, ...]:
        """The hints whose rule, lesson or fact has been revoked since, and that have yet to be withdrawn."""
        withdrawn = {name for mark in self._marks for name in mark.withdrawn}
        task = episode.info.task if episode else ""
        notes = {hint.text: at for at, hint in self._shown.values() if hint.kind == RULE_NOTE}
        shown = {name: each for name, each in self._shown.items() if name not in withdrawn}
        holding = standing(
            self._tx, [source for _, hint in shown.values() for source in hint.sources], scopes
        )

        def has_lapsed(at: datetime, hint: Hint) -> bool:
            if hint.actions and find_updates(self._tx, scopes, hint.actions, task).latest > at:
                return True
            if all(source in holding for source in hint.sources):
                return False
            return not any(notes.get(reminded.withdrawal(id), at) > at for id in _rules([hint]))

        names = tuple(name for name, each in shown.items() if has_lapsed(*each))
        if episode and (rules := _rules(self._hints(names))):
            reminded.withdrawn(self._tx, episode, rules)
        return names

    def texts(self, places: Mapping[int, Bookmark]) -> dict[int, str]:
        """What follows each exchange: the same text on every turn, so that prompt caches hold."""
        return {
            place: text
            for place, mark in places.items()
            if (mark.hints or mark.withdrawn) and (text := self._text(mark))
        }

    def _text(self, mark: Bookmark) -> str:
        ended = self._hints(mark.withdrawn)
        lapsed = [_WITHDRAWN + shorten(hint.text, _QUOTED_CHARS) for hint in ended if hint.kind != RULE]
        notes = list(map(reminded.withdrawal, _rules(ended)))
        reminder = gate.render(self._hints(_name(mark, id) for id in mark.hints))
        blocks = [enclose_rules([], notes) if notes else "", enclose(lapsed) if lapsed else "", reminder]
        return "\n\n".join(filter(None, blocks))

    def _hints(self, names: Iterable[str]) -> list[Hint]:
        return [self._shown[name][1] for name in names if name in self._shown]


def _rules(hints: Iterable[Hint]) -> list[str]:
    """The ids of the rules that they told."""
    sources = (hint.sources[0] for hint in hints if hint.kind == RULE)
    return list(dict.fromkeys(source.id for source in sources if isinstance(source, ItemSource)))


def _name(mark: Bookmark, hint_id: str) -> str:
    """After a compaction, one hint can be in a conversation twice."""
    return f"{mark.number}:{hint_id}"
