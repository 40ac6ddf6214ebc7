"""Add to a store what it lacks of a file's contents. Doing so twice changes nothing more."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from hardwon.admin.transfer import sessions, skipping
from hardwon.admin.transfer.contents import Contents, ScopeSpend, WholeEpisode
from hardwon.admin.transfer.matching import find_place, settles
from hardwon.admin.transfer.skipping import Erased
from hardwon.core.recorder import Recorder
from hardwon.memories import made
from hardwon.memories.importing import Importing
from hardwon.memories.protocol import Arrival, Context
from hardwon.records import LOCAL_USER, Step
from hardwon.store import Transaction
from hardwon.store.audit import NO_SCOPE, ErasureNote
from hardwon.store.episodes import StoredEpisode
from hardwon.store.ledger import Decision
from hardwon.store.notes import Note
from hardwon.store.spend import ModelCall
from hardwon.store.tombstones import Tombstone, name
from hardwon.store.turns import in_turns
from hardwon.text.progress import Advance
from hardwon.text.words import digest


class Merge:
    """One file's way into the store. With `into`, everything goes to that scope instead of its own.

    With `sessions`, a run that was advised as it went is left alone: hooks record other steps than a log.
    What sessions share is stored once, and one that is in any of the `others` scopes stays there.
    What has been erased from the store is skipped, unless `restore`.
    """

    def __init__(
        self,
        context: Context,
        contents: Contents,
        into: str | None,
        *,
        sessions: bool = False,
        others: Sequence[str] = (),
        exported: bool = False,
        restore: bool = False,
    ) -> None:
        self.added: set[int] = set()  # refs of episodes
        self.changed: set[int] = set()
        self.steps = 0
        self.skipped = 0  # episodes that had been erased
        self.without_outcome: set[int] = set()
        origins = [each.info.scope for each in contents.episodes] + [
            each.scope for _, each in contents.records
        ]
        origins += [each.scope for each in contents.spends]
        origins += [each.scope for each in contents.erasures if each.scope != NO_SCOPE]
        self.scopes = {scope: into or scope for scope in origins}
        self.importing = Importing(self.scopes, restore)
        self.remarks = self.importing.remarks
        self._store, self._memories = context.store, made(context)
        self._contents = contents
        self._into = into
        self._others = others if sessions else ()
        self._sessions, self._exported, self._restore = sessions, exported, restore
        self._refs: dict[tuple[str, str], int] = {}  # by the scope and id in the file

    def run(self, advance: Advance) -> None:
        episodes = self._contents.episodes
        in_turns(self._store, episodes, self._merge_episode, advance)
        # After all episodes, since a hint can cite, and a lesson rest on, any of them.
        in_turns(
            self._store,
            (e for e in episodes if e.decisions or e.notes or e.calls or e.lots or e.bookmarks),
            self._merge_ledger,
        )
        in_turns(self._store, self._contents.records, self._merge_record)
        in_turns(self._store, self._contents.spends, self._merge_spend)
        in_turns(self._store, self._contents.erasures, self._merge_erasure)
        in_turns(self._store, self._contents.tombstones, self._merge_tombstone)

    def _merge_episode(self, tx: Transaction, episode: WholeEpisode) -> None:
        scopes = [self.scopes[episode.info.scope], *self._others]
        scope = next((each for each in scopes if tx.episodes.find(each, episode.info.id)), scopes[0])
        if self._sessions and sessions.hooked(tx, scopes, episode.info.id):
            self.remarks["sessions left as the hooks recorded them"] += 1
            if (earlier := sessions.before_hooks(tx, scopes, episode)) is None:
                return
            episode = earlier
        views = [Erased(tx, {episode.info.scope: each}) for each in scopes]
        if self._restore:
            views[0].forget(episode)
        elif any(each.run(episode, session=self._sessions, exported=self._exported) for each in views):
            self.skipped += 1
            self.remarks[skipping.RUNS] += 1
            return
        for each in scopes if self._sessions and not self._restore else ():
            if (rest := sessions.after_erased(tx, each, episode)) is not episode:
                self.remarks[skipping.SHARED] += 1
                if not ((episode := rest).steps or rest.opening):
                    self.skipped += not tx.episodes.find(scope, rest.info.id)
                    return
        if scope != scopes[0]:
            self.remarks[f"sessions that stay in the scope that has them, {scope}"] += 1
        id, stored, known = find_place(tx, scope, episode, any_user=self._sessions)
        repeats = self._sessions and (stored is None or episode.continued)
        if repeats and (news := sessions.news(tx, scope, scopes, episode)):
            for ref, old, new in news.results:
                other = tx.episodes.current(ref)
                self._recorder(other.info.scope, episode).complete(tx, other, old, new)
                self.changed.add(ref)
            episode, id, known = news.episode, episode.info.id, ()
            stored = tx.episodes.find(scope, id)
            if stored is None and not (episode.steps or episode.opening):
                return
        self._write(tx, scope, id, episode, stored, known)

    def _write(
        self,
        tx: Transaction,
        scope: str,
        id: str,
        episode: WholeEpisode,
        stored: StoredEpisode | None,
        known: Sequence[Step],
    ) -> None:
        """`known` are the first of the episode's steps, as they are stored."""
        info, writer = episode.info, self._recorder(scope, episode)
        if stored is None:
            opening = info.task, info.observation, info.started_at
            stored = writer.begin(tx, id, *opening, info.user, info.author)
            self.added.add(stored.ref)
            if id != info.id:
                self.remarks["runs stored under a new id, since another run has theirs"] += 1
        elif info.user not in (None, stored.info.user):
            if stored.info.user in (None, LOCAL_USER):  # which a coding agent's log was only presumed to be
                stored = tx.episodes.assign(stored.ref, info.user)
                self.changed.add(stored.ref)
            else:
                self.remarks["sessions that stay with the user whom they were first imported for"] += 1
        self.importing.episodes[info.scope, info.id], self._refs[info.scope, info.id] = id, stored.ref

        for old, new in zip(known, episode.steps, strict=False):
            if _says_more(new, old):
                writer.complete(tx, stored, old, new)
                self.changed.add(stored.ref)
        if new_steps := episode.steps[len(known) :]:
            writer.append(tx, stored, new_steps)
            self.steps += len(new_steps)
            self.changed.add(stored.ref)
        if episode.compactions > stored.compactions:
            tx.episodes.compacted(stored.ref, episode.compactions - stored.compactions, episode.compacted_at)
            self.changed.add(stored.ref)
        # A tracked copy that adds nothing casts no doubt on what is stored.
        wrote = stored.ref in self.added or stored.ref in self.changed
        if wrote and episode.tracked is not None and not stored.tracked:
            tx.episodes.set_tracked(stored.ref, episode.tracked)
        self._merge_outcome(tx, stored.ref, episode)

    def _recorder(self, scope: str, episode: WholeEpisode) -> Recorder:
        version = self._contents.version
        arrival = Arrival("export" if self._exported else "log", (scope,), episode.tracked, version)
        return Recorder(self._memories, arrival)

    def _merge_outcome(self, tx: Transaction, ref: int, episode: WholeEpisode) -> None:
        stored = tx.episodes.current(ref)
        old, new = stored.info, episode.info
        if old.success is not None or (old.score is not None and episode.presumed):
            # It may be a correction, which importing the same file again must not undo.
            if new.success not in (None, old.success) and not episode.presumed:
                self.remarks["runs whose stored outcome was kept, though the file gives another"] += 1
        elif new.finished_at is not None and (
            old.finished_at is None
            or new.success is not None
            or (old.score is None and new.score is not None)
        ):
            self._recorder(old.scope, episode).finish(tx, stored, new.success, new.score, new.finished_at)
            self.changed.add(ref)
        if old.success is None and new.success is None:
            self.without_outcome.add(ref)

    def _merge_ledger(self, tx: Transaction, episode: WholeEpisode) -> None:
        if (place := self._refs.get((episode.info.scope, episode.info.id))) is None:
            return
        ref = tx.episodes.current(place).ref
        episode = episode if self._restore else Erased(tx, self.scopes).without_quotations(episode)
        known = {(decision.at, decision.step, decision.request) for decision in tx.ledger.decisions(ref)}
        for decision in episode.decisions:
            if (decision.at, decision.step, decision.request) not in known:
                tx.ledger.add(ref, self._repointed(decision))
                self.changed.add(ref)
        self._merge_notes(tx, ref, episode.notes)
        for lot in episode.lots:
            tx.assignments.add(ref, replace(lot, scope=self.scopes.get(lot.scope, lot.scope)))
        kept = {(mark.thread, mark.number) for mark in tx.bookmarks.of_episode(ref)}
        for mark in episode.bookmarks:
            if (mark.thread, mark.number) not in kept:  # a stored one may know of a later reply
                tx.bookmarks.put(self.scopes[episode.info.scope], replace(mark, episode=ref))
        if _merge_calls(tx, self.scopes[episode.info.scope], ref, episode.calls):
            self.changed.add(ref)

    def _merge_notes(self, tx: Transaction, ref: int, notes: Sequence[Note]) -> None:
        known: defaultdict[object, list[Note]] = defaultdict(list)
        for note in tx.notes.history(ref):
            known[note.at, note.kind, note.text].append(note)
        for note in notes:
            if not (twins := known[note.at, note.kind, note.text]):
                tx.notes.add(ref, replace(note, sources=tuple(map(self.importing.moved, note.sources))))
                self.changed.add(ref)
            elif (twin := twins.pop(0)).revoked_step is None and note.revoked_step is not None:
                tx.notes.revoke(ref, [twin.number], note.revoked_step, note.reason)
                self.changed.add(ref)

    def _merge_spend(self, tx: Transaction, spend: ScopeSpend) -> None:
        calls = [call for call in spend.calls if not self._scope_erased(tx, spend.scope, call.at)]
        _merge_calls(tx, self.scopes[spend.scope], None, calls)

    def _merge_erasure(self, tx: Transaction, note: ErasureNote) -> None:
        if not self._scope_erased(tx, note.scope, note.at):
            tx.audit.note(note._replace(scope=self.scopes.get(note.scope, NO_SCOPE)))

    def _merge_tombstone(self, tx: Transaction, stone: Tombstone) -> None:
        tx.tombstones.put([stone._replace(scope=digest(self._into)) if self._into else stone])

    def _scope_erased(self, tx: Transaction, scope: str, at: datetime) -> bool:
        return self.importing.erased(tx, scope, at, name("scope"))

    def _repointed(self, decision: Decision) -> Decision:
        entries = (
            replace(
                entry, hint=replace(entry.hint, sources=tuple(map(self.importing.moved, entry.hint.sources)))
            )
            for entry in decision.entries
        )
        return replace(decision, entries=tuple(entries))

    def _merge_record(self, tx: Transaction, owned: tuple[str, Any]) -> None:
        self._memories[owned[0]].merge(tx, owned[1], self.importing)


def _merge_calls(tx: Transaction, scope: str, episode: int | None, calls: Sequence[ModelCall]) -> bool:
    """Says whether any was new."""
    stored = Counter((call.at, call.purpose) for call in tx.spend.calls(scope, episode))
    for call in calls:
        stored[call.at, call.purpose] -= 1
        if stored[call.at, call.purpose] < 0:
            tx.spend.add(scope, episode, call)
    return min(stored.values(), default=0) < 0


def _says_more(new: Step, old: Step) -> bool:
    if (new.partial, new.stopped) != (old.partial, old.stopped):
        return settles(new, old)
    # A call is known to have run beside another only once the log holds both.
    joined_batch = old.batch is None and new.batch is not None
    # A log's screenshots may be brought later than the log.
    return (
        joined_batch
        or len(new.images) > len(old.images)
        or (old.partial and len(new.observation) > len(old.observation))
    )
