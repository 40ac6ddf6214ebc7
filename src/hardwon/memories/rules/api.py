"""`memory.rules`."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any, get_args

from hardwon.classes import replace
from hardwon.errors import InvalidInputError, NotFoundError
from hardwon.memories.protocol import Context
from hardwon.memories.rules.changes import Changes, checked_id, checked_paths, checked_text
from hardwon.memories.rules.checks.options import checked
from hardwon.memories.rules.events import DROPS, Event, StoredRule, fold
from hardwon.memories.rules.in_force import RulesInForce
from hardwon.memories.rules.sharing import block
from hardwon.memories.rules.sharing.files import NAME, files_in
from hardwon.memories.rules.sharing.moving import Mover
from hardwon.memories.rules.sharing.portable import without_folders
from hardwon.memories.rules.tables import RuleTables
from hardwon.memories.rules.triggers import PENDING
from hardwon.records import HeldCall, Rule, RuleEvent, RuleState, RuleStats
from hardwon.store import Transaction
from hardwon.text import validation


class Rules:
    """What should hold in later sessions. Inherited rules are read, and changed only in their scope."""

    def __init__(
        self, context: Context, scopes: tuple[str, ...], fixes: Callable[[str], Mapping[str, str]]
    ) -> None:
        self._store = context.store
        self._scopes, self._fixes = scopes, fixes

    def add(
        self,
        text: str,
        *,
        user: str | None = None,
        paths: Iterable[str] = (),
        check: Mapping[str, Any] | None = None,
        replaces: str | None = None,
        expires: datetime | None = None,
    ) -> Rule:
        """An active rule. With no `user` it holds for everyone in the scope.

        With `paths` it is told when a call first touches one. `replaces` is a rule to revoke for it.
        `check` says which calls to hold, as in {"never_run": "npm install"}.
        """
        text, paths = checked_text(text), checked_paths(paths)
        check = checked(check)
        user = None if user is None else validation.name("the user", user)
        with self._changing(replaces) as (changes, now):
            event = Event(
                verb="added", at=now, text=text, paths=paths, check=check, expires=_expiry(expires, now)
            )
            old = [] if replaces is None else [self._own(changes, replaces).rule]
            if old and old[0].replaced_by:
                raise InvalidInputError(
                    f"rule {old[0].id} has been replaced by {old[0].replaced_by}: name that one"
                )
            id = changes.state(user, event, [rule.id for rule in old]).rule.id
        return self.get(id)

    def get(self, id: str) -> Rule:
        with self._store.read() as tx:
            return self._find(RulesInForce(tx), id).seen(datetime.now(UTC))

    def list(
        self,
        *,
        state: RuleState | None = "active",
        user: str | None = None,
        limit: int = 100,
        offset: int = 0,
    ) -> builtins.list[Rule]:
        """A page of rules, oldest first. A state of None means any. With `user`, theirs and everyone's."""
        if state is not None and state not in get_args(RuleState):
            raise InvalidInputError(f"state must be one of {', '.join(get_args(RuleState))}, not {state!r}")
        user = None if user is None else validation.name("the user", user)
        limit, offset = validation.count("limit", limit), validation.count("offset", offset)
        with self._store.read() as tx:
            now = datetime.now(UTC)
            return [
                each.seen(now)
                for each in RulesInForce(tx).page(self._scopes, state, user, now, limit, offset)
            ]

    def edit(
        self,
        id: str,
        text: str | None = None,
        *,
        paths: Iterable[str] | None = None,
        expires: Any = ...,
        check: Any = ...,
    ) -> Rule:
        """Change what is given, under the same id. A pending rule is thereby approved."""
        text = None if text is None else checked_text(text)
        paths = None if paths is None else checked_paths(paths)
        with self._changing(id) as (changes, now):
            stored = self._own(changes, id)
            rule = stored.rule
            if rule.state == "revoked":
                raise InvalidInputError(f"rule {rule.id} is revoked: restore it first")
            event = Event(
                verb="edited",
                at=now,
                text=text or rule.text,
                paths=rule.paths if paths is None else paths,
                expires=rule.expires_at if expires is ... else _expiry(expires, now),
                check=rule.check if check is ... else checked(check),
            )
            self._settle(changes, stored, event)
        return self.get(id)

    def approve(self, id: str) -> Rule:
        """Make a pending rule active as it is worded, in the place of those that it would replace.

        A check that waits for approval is armed.
        """
        with self._changing(id) as (changes, now):
            stored = self._own(changes, id)
            if (rule := stored.seen(now)).state == "revoked":
                raise InvalidInputError(f"rule {rule.id} is revoked, since {rule.reason}: restore it first")
            if rule.state != "active" or PENDING in (rule.check or {}):
                self._settle(changes, stored, Event(verb="approved", at=now))
        return self.get(id)

    def revoke(self, id: str, *, reason: str = "") -> Rule:
        """Stop telling a rule, or reject a pending one. Its history stays. A file's rule leaves the file."""
        reason = validation.text("the reason", reason, 2000).strip() or "a person revoked it"
        with self._changing(id) as (changes, now):
            if (rule := self._own(changes, id).rule).state != "revoked":
                changes.log(rule.id, Event(verb="revoked", at=now, reason=reason))
        return self.get(id)

    def restore(self, id: str) -> Rule:
        """Bring a rule back as it was, in the place of any that replaced it. A pending one is approved."""
        with self._changing(id) as (changes, now):
            stored = self._own(changes, id)
            if (rule := stored.seen(now)).state == "pending":
                self._settle(changes, stored, Event(verb="approved", at=now))
            elif rule.state == "revoked":
                later = changes.successors(rule.id)[-1:]
                changes.log(rule.id, restored := Event(verb="restored", at=now))
                for other in later:
                    if self._own(changes, other).rule.state != "revoked":
                        changes.end(other, rule.id, restored)
        return self.get(id)

    def share(self, id: str, *, personal: bool = False) -> Rule:
        """Move an active rule, or copy a fix, into the project's hardwon.md, without the user's quoted words.

        With `personal`, the file is the one that holds in all of the local person's projects.
        """
        id, personal = checked_id(id), validation.flag("personal", personal)
        with self._changing(id) as (changes, now):
            if (mover := changes.mover) is None:
                raise InvalidInputError(f"no {NAME} is read for scope {self._scopes[0]!r}: see rule_files")
            if not (stored := changes.tables.find(self._scopes, id)) and (fix := self._fixes(id).get(id)):
                text = checked_text(without_folders(mover.portable_text(fix)))
                id = changes.state(mover.user, Event(verb="added", at=now, text=text)).rule.id
            elif (
                stored
                and without_folders(text := stored.rule.text) != text
                and text in self._fixes("").values()
            ):
                self.edit(id, without_folders(mover.portable_text(text)))
            if (rule := self._own(changes, id).seen(now)).state != "active":
                step = "approve" if rule.state == "pending" else "restore"
                raise InvalidInputError(f"rule {id} is {rule.state}, since {rule.reason}: {step} it first")
            if PENDING in (rule.check or {}):
                raise InvalidInputError(
                    f"the check of rule {id} waits for approval: approve or drop it first"
                )
            id = mover.share(rule, personal=personal)
        return self.get(id)

    def sync(self, *, shared: bool = False, remove: bool = False) -> builtins.list[Rule]:
        """Write the local person's rules into a marked block of AGENTS.md, and return them.

        With `shared`, only those of hardwon.md. A rule that ends later leaves the block by itself.
        """
        with self._store.write(self._scopes) as tx:
            if (files := files_in(tx, self._scopes)) is None:
                raise InvalidInputError(f"no file is read for scope {self._scopes[0]!r}: see rule_files")
            listed = [] if remove else self.list(user=files.local_user, limit=2**31 - 1)
            rules = [
                rule
                for rule in listed
                if block.belongs(rule, files)
                and rule.user in (None, files.local_user)
                and (rule.file or not shared)
            ]
            # A file's rules keep the order of its lines, which is the same for everyone.
            places = {item.id: n for n, (_, item) in enumerate(files.items(files.local_user))}
            rules.sort(key=lambda rule: places.get(rule.id, len(places)))
            block.write(files, rules)
        return rules

    def problems(self) -> builtins.list[str]:
        """What cannot be read in the files of rules, each with the number of its line."""
        with self._store.read() as tx:
            return files.problems() if (files := files_in(tx, self._scopes)) else []

    def history(self, id: str) -> builtins.list[RuleEvent]:
        """What happened to a rule, and to those before and after it, oldest first."""
        with self._store.read() as tx:
            rule = self._find(RulesInForce(tx), id).rule
            changes = Changes(tx, rule.scope)
            last = [rule.id, *changes.successors(rule.id)][-1]
            events = [
                RuleEvent(
                    id=each,
                    verb=event.verb,
                    at=event.at,
                    text=after.rule.text,
                    state="active" if after.moved else after.rule.state,
                    quote=event.quote,
                    reason=event.reason,
                    episode=event.episode,
                    step=event.step,
                )
                for each in (*reversed(changes.predecessors(last)), last)
                for event, after in fold(rule.scope, each, *changes.tables.events(rule.scope, each))
            ]
        return sorted(events, key=lambda event: event.at)

    def try_check(
        self, check: str | Mapping[str, Any], *, user: str | None = None
    ) -> builtins.list[HeldCall]:
        """The stored calls that a check, or that of the rule with this id, would have held. Oldest first."""
        from hardwon.memories.rules.checks.past import Past

        user = None if user is None else validation.name("the user", user)
        with self._store.read() as tx:
            rule = self._find(RulesInForce(tx), check).rule if isinstance(check, str) else None
            if not (tried := rule.check if rule else checked(check)):
                raise InvalidInputError(f"rule {rule.id} has no check" if rule else "the check is empty")
            whose = rule.user if rule and rule.user else user
            return Past(tx, self._scopes[0], whose).held(tried, rule.paths if rule else (), user)

    def stats(self, *, user: str | None = None) -> builtins.list[RuleStats]:
        """Whether each active rule was kept, the worst first. With `user`, theirs and everyone's."""
        from hardwon.memories.rules.checks.kept import kept

        user = None if user is None else validation.name("the user", user)
        with self._store.read() as tx:
            return kept(tx, self._scopes, user)

    @contextmanager
    def _changing(self, id: str | None) -> Iterator[tuple[_Changing, datetime]]:
        """A change to this rule, after which its file agrees, as do those of the rules that it ends."""
        with self._store.write(self._scopes) as tx:
            changes = _Changing(tx, self._scopes[0])
            if changes.mover and id is not None:
                changes.mover.adopt(checked_id(id))
            yield changes, datetime.now(UTC)
            if changes.mover:
                changes.mover.write()
            block.prune(tx, self._scopes)

    def _settle(self, changes: _Changing, stored: StoredRule, event: Event) -> None:
        """A person's word on a rule also ends those that it was waiting to replace."""
        id = stored.rule.id
        changes.log(id, event)
        for other in stored.would_replace:
            if (old := changes.standing(other)) and old.rule.state != "revoked":
                changes.end(other, id, event)
        if stored.rule.text == DROPS.format(" ".join(stored.would_replace)) and event.verb == "approved":
            changes.log(id, replace(event, verb="revoked", reason="it only dropped another rule"))

    def _find(self, tables: RuleTables, id: str) -> StoredRule:
        if (stored := tables.find(self._scopes, id := checked_id(id))) is None:
            raise NotFoundError(f"scope {self._scopes[0]!r} has no rule {id!r}: list them to see the ids")
        return stored

    def _own(self, changes: _Changing, id: str) -> StoredRule:
        if stored := changes.standing(checked_id(id)):
            return stored
        scope = self._find(changes.in_force, id).rule.scope
        raise InvalidInputError(f"rule {id} is inherited: change it in scope {scope!r}")


class _Changing(Changes):
    """A person's changes, which alone may reach the files."""

    def __init__(self, tx: Transaction, scope: str) -> None:
        super().__init__(tx, scope)
        self.in_force = RulesInForce(tx)
        self.mover = Mover(self, files) if (files := files_in(tx, [scope])) else None

    def standing(self, id: str) -> StoredRule | None:
        """The scope's own rule, as its file has it."""
        if self.mover:
            self.mover.adopt(id)
        return self.in_force.find([self.scope], id)


def _expiry(expires: object, now: datetime) -> datetime | None:
    if expires is None:
        return None
    if (at := validation.time("expires", expires)) <= now:
        raise InvalidInputError("expires must be in the future")
    return at
