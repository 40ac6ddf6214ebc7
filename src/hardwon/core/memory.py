"""The entry point: one scope's view of a store."""

from __future__ import annotations

import copy
import os
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Self

from hardwon.config import Config
from hardwon.core.engine import Engine
from hardwon.errors import InvalidInputError, NotFoundError
from hardwon.memories import Advisor
from hardwon.memories.protocol import Arrival
from hardwon.memories.rules.sharing.files import RuleFiles
from hardwon.records import LOCAL_USER, Author, EpisodeInfo, Guidance, Hit, Situation
from hardwon.search.embedders import Embedder
from hardwon.search.image_encoders import ImageEncoder
from hardwon.text import validation
from hardwon.text.location import is_url

# Each method imports what it alone needs: a process that only searches would spend half its time on the rest.
if TYPE_CHECKING:
    from hardwon.core.episode import Episode
    from hardwon.memories.experience.api import Lessons
    from hardwon.memories.facts.api import Facts
    from hardwon.memories.rules.api import Rules
    from hardwon.models.protocol import Model
    from hardwon.store.episodes import StoredEpisode


class Memory:
    """Memory for an agent. It is safe to share between threads, and its store between processes.

    `store` is a path; by default HARDWON_STORE, or `.hardwon/memory.db` at the root of the repository.
    Everything is written to `scope`. The scopes in `inherit` are read as well, and never written.
    `model` is a name such as "openai:gpt-4.1-mini", or a `Model` of your own; none is needed.
    `embedder` is "local", the name or folder of an ONNX encoder, or a callable from texts to vectors.
    `image_encoder` is "local", the name or folder of a vision model, or an `ImageEncoder` of your own.
    `advisors` holds names of built-in advisors and instances of your own; by default all the built-in ones.
    """

    def __init__(
        self,
        store: str | os.PathLike[str] | None = None,
        *,
        scope: str = "default",
        inherit: Iterable[str] = (),
        model: str | Model | None = None,
        embedder: str | Embedder | None = None,
        image_encoder: str | ImageEncoder | None = None,
        advisors: Iterable[str | Advisor] | None = None,
        config: Config | None = None,
    ) -> None:
        self._scopes = validation.scopes(scope, inherit)
        self._engine = Engine(store, model, embedder, advisors, config, image_encoder)
        self._owns_engine = True
        opened = self._engine.store
        opened.rule_files = RuleFiles.of(self._engine.config, opened.database.location, self.scope)

    @property
    def scope(self) -> str:
        return self._scopes[0]

    @property
    def local_user(self) -> str | None:
        """Who hooks and the command line act for. In PostgreSQL that is nobody, until `user` is set."""
        shared = is_url(self._engine.store.database.location)
        return self._engine.config.user or (None if shared else LOCAL_USER)

    @property
    def rules(self) -> Rules:
        from hardwon.memories.rules.api import Rules

        def fixes(query: str) -> dict[str, str]:
            return {fix.id: fix.text for fix in self.lessons.list(kind="fix", query=query, limit=2**31 - 1)}

        return Rules(self._engine.context, self._scopes, fixes)

    @property
    def lessons(self) -> Lessons:
        from hardwon.memories.experience.api import Lessons

        return Lessons(self._engine.context, self._scopes)

    @property
    def facts(self) -> Facts:
        from hardwon.memories.facts.api import Facts

        return Facts(self._engine.context, self._scopes)

    def scoped(self, name: str, *, inherit: Iterable[str] = ()) -> Self:
        """Another scope over the same connections and models. Closing it leaves them open."""
        other = copy.copy(self)
        other._scopes = validation.scopes(name, inherit)
        other._owns_engine = False
        return other

    def episode(
        self,
        task: str,
        *,
        observation: str = "",
        id: str | None = None,
        user: str | None = None,
        author: Author | None = None,
    ) -> Episode:
        """Start an episode, or continue the one with this id.

        `observation` is what the agent sees first, and `user` says whose conversation it is. `author`
        says who wrote the task, as in `Episode.message`.
        """
        from hardwon.core.recorder import Recorder

        task, observation = self._opening(task, observation)
        author = validation.author(author, task)
        id = os.urandom(6).hex() if id is None else validation.name("an episode's id", id)
        user = None if user is None else validation.name("the user", user)
        with self._engine.store.write(self._scopes) as tx:
            stored = tx.episodes.find(self.scope, id)
            if stored is None:
                recorder = Recorder(self._engine.memories, Arrival("live", self._scopes))
                stored = recorder.begin(tx, id, task, observation, datetime.now(UTC), user, author)
            elif user not in (None, stored.info.user):
                if stored.info.user is not None:
                    raise InvalidInputError(f"episode {id!r} belongs to another user: choose another id")
                stored = tx.episodes.assign(stored.ref, user)
        return self._handle(stored)

    def resume(self, id: str) -> Episode:
        """Continue an episode of this scope, whichever process started it."""
        with self._engine.store.read() as tx:
            stored = tx.episodes.find(self.scope, validation.name("an episode's id", id))
        if stored is None:
            raise NotFoundError(f"scope {self.scope!r} has no episode {id!r}: check the id and the scope")
        return self._handle(stored)

    def episodes(
        self, *, success: bool | None = None, user: str | None = None, limit: int = 100, offset: int = 0
    ) -> list[EpisodeInfo]:
        """A page of this scope's episodes, newest first; with `success` or `user`, only those."""
        with self._engine.store.read() as tx:
            page = tx.episodes.page(
                self._scopes[:1],
                success=None if success is None else validation.flag("success", success),
                user=None if user is None else validation.name("the user", user),
                limit=validation.count("limit", limit),
                offset=validation.count("offset", offset),
            )
        return [stored.info for stored in page]

    def search(self, query: str, *, k: int = 10) -> list[Hit]:
        """The `k` active facts, tasks and steps that best match the query."""
        from hardwon.core import search as hybrid

        query, k = (
            validation.text("the query", query, self._engine.config.max_text_chars),
            validation.count("k", k),
        )
        return hybrid.search(self._engine, self._scopes, query, k)

    def preview(self, task: str, observation: str = "", *, user: str | None = None) -> Guidance:
        """The guidance that a new episode of this user would get first. Nothing is written."""
        from hardwon.core import advice

        task, observation = self._opening(task, observation)
        user = None if user is None else validation.name("the user", user)
        situation = Situation(episode="", scopes=self._scopes, task=task, observation=observation, user=user)
        return advice.preview(self._engine, situation)

    def feedback(self, hint_id: str, *, ok: bool) -> None:
        """Say whether a hint that was shown helped. It counts for or against the lessons behind it."""
        ok = validation.flag("ok", ok)
        with self._engine.store.write() as tx:
            sources = tx.ledger.sources_of_shown(self.scope, validation.name("a hint's id", hint_id))
            if sources is None:
                raise NotFoundError(f"no hint {hint_id!r} was shown in scope {self.scope!r}: check the id")
            for name, memory in self._engine.memories.items():
                if own := [source for source in sources if source.memory == name]:
                    memory.credit(tx, self.scope, hint_id, own, ok)

    def erase(
        self,
        /,
        *,
        episode: str | None = None,
        key: str | None = None,
        user: str | None = None,
        everything: bool = False,
        rule: str | None = None,
        **item: str | None,
    ) -> bool:
        """Remove an episode, a key, a rule, all of a user's or this whole scope, with all derived from it.

        Says whether there was anything to remove. It rewrites the store's file, so it is slow on a large one.
        """
        from hardwon.core import erasure

        return erasure.erase(
            self._engine, self.scope, everything, episode=episode, key=key, user=user, rule=rule, **item
        )

    def close(self) -> None:
        if self._owns_engine:
            self._engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Memory {self._engine.store.database.location!r}, scope {self.scope!r}>"

    def _handle(self, stored: StoredEpisode) -> Episode:
        from hardwon.core.episode import Episode

        self._engine.advisors()  # made now, and not within the timeout of the first advice
        return Episode(self._engine, self._scopes, stored)

    def _opening(self, task: str, observation: str) -> tuple[str, str]:
        limit = self._engine.config.max_text_chars
        task = validation.text("the task", task, limit, required=True)
        return task, validation.text("the observation", observation, limit)
