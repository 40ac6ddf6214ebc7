"""The store's rules with those of the files, each of which stands for any stored rule that has its id."""

from __future__ import annotations

from collections.abc import Sequence, Set
from datetime import datetime, timedelta
from functools import cache

from hardwon.classes import replace
from hardwon.memories.rules.events import StoredRule
from hardwon.memories.rules.items import Item, RuleFile, holding, written
from hardwon.memories.rules.tables import Heard, RuleTables
from hardwon.records import Rule
from hardwon.store import Transaction


class RulesInForce(RuleTables):
    def __init__(self, tx: Transaction) -> None:
        super().__init__(tx)
        self._tx = tx

    def find(self, scopes: Sequence[str], id: str) -> StoredRule | None:
        found = (files := self._tx.rule_files) and files.scope in scopes and files.find(id)
        return self._rule(*found) if found else super().find(scopes, id)

    def said_at(self, rules: Set[tuple[str, str]], now: datetime) -> dict[tuple[str, str], datetime]:
        """For those of these scopes and ids that hold. Every turn asks, so each file is read only once."""
        said, files = {}, self._tx.rule_files
        for scope in {scope for scope, _ in rules}:
            ids = [id for each, id in rules if each == scope]
            stored = self.states(scope, ids, now)
            items = files.by_id() if files and files.scope == scope else {}
            changed_at = cache(RuleFile.changed_at)
            for id in ids:
                past = stored.get(id)
                if id not in items:
                    if past and past.holds:
                        said[scope, id] = past.said_at
                    continue
                file, item = items[id]
                if not ((end := item.expires_at) and end <= now):
                    known = past and self._is_locals(past.user) and past.said_at
                    said[scope, id] = known or _written_at(changed_at(file), item)
        return said

    def page(
        self,
        scopes: Sequence[str],
        state: str | None,
        user: str | None,
        now: datetime,
        limit: int,
        offset: int,
    ) -> list[StoredRule]:
        if not (items := written(self._tx, scopes, user, listing=True)):
            return super().page(scopes, state, user, now, limit, offset)
        ids = {item.id for _, item in items}
        stored = super().page(scopes, state, user, now, min(offset + limit + len(ids), 2**31 - 1), 0)
        rules = [each for each in stored if each.rule.id not in ids]
        rules += [rule for pair in items if state in (None, (rule := self._rule(*pair)).seen(now).state)]
        return sorted(rules, key=lambda each: (each.rule.created_at, each.rule.id))[offset : offset + limit]

    def heard(
        self, scopes: Sequence[str], user: str | None, now: datetime, *, with_paths: bool = False
    ) -> list[Heard]:
        stored = super().heard(scopes, user, now, with_paths=with_paths)
        if not (items := holding(self._tx, scopes, user)):
            return stored
        scope, ids = self._tx.rule_files.scope, {item.id for _, item in items}
        times = {file: int(file.changed_at().timestamp() * 10**6) for file in {file for file, _ in items}}
        return [
            *(
                Heard(scope, i.id, f.user, i.text, "active", "\n".join(i.paths), "", i.terms, 1, times[f], n)
                for n, (f, i) in enumerate(items, -len(items))
                if i.paths or not with_paths
            ),
            *(rule for rule in stored if rule.id not in ids),
        ]

    def counts(self, scope: str, now: datetime) -> dict[str, int]:
        counts = super().counts(scope, now)
        if written(self._tx, [scope], None, listing=True):
            counts["active"] = len(self.page([scope], "active", None, now, 2**31 - 1, 0))
        return counts

    def _rule(self, file: RuleFile, item: Item) -> StoredRule:
        """The store may know since when it has held, and from which words."""
        at = _written_at(file.changed_at(), item)
        rule = Rule(
            id=item.id,
            scope=self._tx.rule_files.scope,
            user=file.user,
            text=item.text,
            state="active",
            reason="",
            quote="",
            paths=tuple(item.paths),
            check=item.check,
            created_at=at,
            said_at=at,
            expires_at=item.expires_at,
            replaced_by=None,
            file=str(file.path),
        )
        known = super().find([rule.scope], item.id)
        if known and self._is_locals((past := known.rule).user):
            quote = past.quote * (past.text == item.text)
            rule = replace(
                rule, quote=quote, said=past.said, created_at=past.created_at, said_at=past.said_at
            )
        return StoredRule(rule=rule, heard=rule.text)

    def _is_locals(self, user: str | None) -> bool:
        return user in (None, self._tx.rule_files.local_user)


def _written_at(changed_at: datetime, item: Item) -> datetime:
    return changed_at - timedelta(microseconds=2**20 - item.start)  # in the order of the lines
