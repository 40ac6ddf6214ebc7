"""What our own surfaces may ask of a `Memory`, beyond its documented methods. None of it is promised."""

from __future__ import annotations

import os
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING, cast

from hardwon.config import expand
from hardwon.errors import StoreError
from hardwon.memories.protocol import IfNeeded
from hardwon.memories.transcripts import OnDemand
from hardwon.store.tombstones import Kind as Kind
from hardwon.store.tombstones import name
from hardwon.text import validation
from hardwon.text.location import is_url

if TYPE_CHECKING:
    from hardwon.core.advice import Answer
    from hardwon.core.episode import Episode
    from hardwon.core.memory import Memory
    from hardwon.records import Action, Step
    from hardwon.store.postgres.database import PostgresDatabase


class Internal:
    """Each method is whole in itself: a surface never sees the store, or holds a transaction."""

    def __init__(self, memory: Memory) -> None:
        self._engine = memory._engine
        self._store = memory._engine.store
        self.config = memory._engine.config
        self.scopes = memory._scopes  # its own, then those that it inherits
        self._user = memory.local_user
        self.location = self._store.database.location

    @property
    def has_model(self) -> bool:
        return self._engine.strategy_model is not None  # which is the chat model, unless it has its own

    @property
    def is_quick(self) -> bool:
        """Whether advice is all our own computation, with no model, encoder or user's advisor to wait for."""
        built_in = all(isinstance(advisor, str) for advisor in self._engine._wanted)
        return built_in and not (self.has_model or self._engine.vectors or self.config.image_encoder)

    def serve_one_event(self) -> None:
        """For a hook, before its first episode: load and read only what is used, and add the essentials."""
        from hardwon.memories.reminders.essentials import Essentials

        engine = self._engine
        if not self.has_model:
            engine._wanted = [
                IfNeeded(engine.memories[a]) if isinstance(a, str) else a for a in engine._wanted
            ]
            engine.transcripts, engine.takes_lulls = OnDemand(self._store), not is_url(self.location)
        engine._wanted.append(Essentials(self._store))

    def serve_one_draft(self) -> None:
        """For a hook before a call, where whatever is said holds the call: tell only known traps."""
        from hardwon.memories.experience.fix_hints import Traps

        self._engine._wanted = [Traps(self._store)] * (Traps.name in self._engine._wanted)
        self._engine.transcripts = OnDemand(self._store)

    def take_file_problems(self) -> list[str]:
        """What cannot be read in the files of rules, for a surface that tells the user by itself."""
        if (files := self._store.rule_files) is None:
            return []
        files.warns = False
        return list(files.problems())

    def advise(
        self, episode: Episode, *, finishing: bool, timeout: float | None, draft: Action | None = None
    ) -> Answer:
        """`Episode.advise`, with what became of the question."""
        return episode._answer(draft, None, finishing, False, timeout)

    def add_step(self, episode: Episode, step: Step) -> int:
        """Record a step that `validation` has made."""
        return episode._add(step)

    def has_call(self, episode: Episode, call_id: str) -> bool:
        with self._store.read() as tx:
            return tx.episodes.step_of_call(episode._stored.ref, call_id) is not None

    def has_replied(self, episode: Episode, reply: str) -> bool:
        """Whether its last step is this reply, or the one before a check is."""
        from hardwon.memories.reminders.essentials import is_check

        reply = validation.text("the reply", reply, self.config.max_text_chars)
        with self._store.read() as tx:
            stored = tx.episodes.current(episode._stored.ref)
            last = tx.episodes.steps(stored.ref, stored.info.steps - 2)
        said = [step for step in last if not is_check(step)][-1:]
        return any((step.role, step.observation) == ("assistant", reply) for step in said)

    def prepare_rules(
        self, id: str, previous: str | None, instructions: Callable[[], str], *, afresh: bool
    ) -> None:
        """Note what an episode's agent knows already: from the `previous` one, and from its own files."""
        from hardwon.memories.rules import sessions

        with self._store.write(self.scopes) as tx:
            if sessions.follow(tx, self.scopes[0], id, previous) or afresh:
                sessions.note_instructions(tx, self.scopes, id, self._user, instructions)

    def brief(self, id: str) -> str:
        """The rules that an episode, which need not have begun, has yet to hear."""
        from hardwon.core.gate import render
        from hardwon.memories.rules import sessions

        if self.config.shadow or self.config.placebo:  # the gate deals with them, at the first advice
            return ""
        with self._store.write(self.scopes) as tx:
            return render(sessions.open_session(tx, self.scopes, id, self._user, self.config))

    def count_known(self) -> tuple[int, int]:
        """The rules that the local person's agents are told, and the active fixes."""
        from hardwon.memories.experience.table import LessonTable
        from hardwon.memories.rules.in_force import RulesInForce

        with self._store.read() as tx:
            rules = RulesInForce(tx).heard(self.scopes, self._user, datetime.now(UTC))
            return len(rules), sum(LessonTable(tx).counts(scope)["fix"] for scope in self.scopes)

    def untell_rules(self, id: str) -> None:
        """The context of an episode that has yet to begin was cut."""
        from hardwon.memories.rules.tables import RuleTables

        with self._store.write(self.scopes) as tx:
            RuleTables(tx).drop_uses("episode", self.scopes[0], id)

    def rule_notices(self, episode: Episode, reply: int, options: Sequence[str]) -> list[str]:
        from hardwon.memories.rules import sessions

        with self._store.read() as tx:
            return sessions.notices(tx, self.scopes[0], episode.id, reply, options)

    def hold(self, session: str, id: str, call: Action | None, folder: str) -> tuple[str, list[str]]:
        """Why the call of an episode's agent, or with none its finish, is held, and what to tell the user."""
        from hardwon.memories.rules.checks import hooked

        if self.config.placebo:
            return "", []
        return hooked.hold(
            self._store, self.scopes, self._user, session, id, call, folder, shadow=self.config.shadow
        )

    def hold_call(self, id: str, call: Action) -> str:
        """Why a call in this episode is held, if it is."""
        from hardwon.memories.rules.checks import advising

        wanted = "rules" in self._engine._wanted
        return advising.hold(self._engine.context, self.scopes, id, call) if wanted else ""

    def request_checks(self, id: str) -> str:
        """What to ask an episode's agent, if it has saved a rule that has no check."""
        if self.config.learn_rules != "ask" or self.config.shadow or self.config.placebo:
            return ""
        from hardwon.memories.rules.checks.teaching import request

        with self._store.write(self.scopes) as tx:
            return request(tx, self.scopes[0], id)

    def was_scheduled(self, episode: Episode, prompt: str) -> bool:
        """Whether the agent had asked to be sent this prompt, so that no person typed it."""
        return episode._scheduled(prompt)

    def was_erased(self, kind: Kind, *which: str) -> bool:
        with self._store.read() as tx:
            return tx.tombstones.latest(self.scopes[0], name(kind, *which)) is not None

    def probe(self, scope: str, seconds: float) -> None:
        """Raise a `StoreError` unless this scope could be written within so long."""
        with self.patience(seconds), self._store.write([scope]):
            pass

    def patience(self, seconds: float) -> AbstractContextManager[None]:
        """Bound the time that this thread waits for a busy store."""
        return self._store.database.patience(seconds)

    def unflushed(self) -> AbstractContextManager[None]:
        """Let this thread's writes reach the disk with a later one."""
        return self._store.database.unflushed()

    @contextmanager
    def lock(self, key: str) -> Iterator[None]:
        """Keep out other processes that ask for this key. Where no lock can be had, it goes on without."""
        with ExitStack() as held:
            with suppress(ImportError, OSError, StoreError):
                if is_url(self.location):
                    held.enter_context(cast("PostgresDatabase", self._store.database).turn(key))
                elif os.path.isfile(path := os.path.realpath(expand(self.location))):  # noqa: PTH113
                    import fcntl

                    file = os.open(f"{path}.turns", os.O_CREAT | os.O_WRONLY, 0o600)
                    held.callback(os.close, file)
                    fcntl.lockf(file, fcntl.LOCK_EX, 1, zlib.crc32(key.encode()) >> 1)
            yield
