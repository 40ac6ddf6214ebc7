"""Memory's part in a proxied request, done on other threads and against the clock."""

from __future__ import annotations

import asyncio
import json
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from hardwon.admin.conversations.conversation import Conversation
from hardwon.admin.conversations.tracker import ConversationTracker
from hardwon.connect.proxy.dialects import Dialect, encoded
from hardwon.connect.proxy.replies import Reply
from hardwon.connect.proxy.users import user_of
from hardwon.connect.server.monitor import Monitor
from hardwon.core.advice import describe
from hardwon.core.controls import Controls
from hardwon.core.internal import Internal
from hardwon.core.memory import Memory
from hardwon.errors import HardwonError, StoreError
from hardwon.records import Guidance

_Result = TypeVar("_Result")
_BACKLOG = 1000  # writes that may wait, each holding a request's body
_SHORT_PATIENCE = 0.1  # seconds to wait for a store that has just failed
_AMPLE = 1.0  # seconds, several times the longest that the built-in advisors take without a model
_TIME_TO_FINISH = 0.1  # seconds that the advisors leave, for their answer to be logged and placed


class _TooSlowError(HardwonError):
    def __init__(self) -> None:
        super().__init__("memory did not answer in time: lighten the load, or raise --memory-timeout")


@dataclass(slots=True)
class ProxiedRequest:
    """One request. `body` is what goes upstream."""

    body: bytes
    status: str = "skipped"
    of_subagent: bool = False
    request: dict[str, Any] | None = None
    conversation: Conversation | None = None
    tracker: ConversationTracker | None = None


class RequestHandler:
    """None of its calls raises, or takes much longer than `timeout`. What is late is still recorded.

    Only a reply's record waits for the disk, and takes along what its request wrote. If the power fails
    before that, the client has had no answer, and its next request brings the same again.
    """

    def __init__(self, memory: Memory, monitor: Monitor, timeout: float) -> None:
        self._controls = Controls.of(memory)
        self._core = Internal(memory)
        self._monitor = monitor
        self._timeout = timeout
        # One thread writes, so a reply is stored after its request, and never waits behind advice.
        self._writer = ThreadPoolExecutor(1, "hardwon-record")
        self._backlog = threading.Semaphore(_BACKLOG)
        self._latest_write: list[Future[None]] = []
        self._store_failed = False
        # Without a model, advice is all computation, and more threads would only slow the streams.
        self._advisers = ThreadPoolExecutor(64 if self._core.has_model else 2, "hardwon-advise")

    async def prepare(
        self, memory: Memory, dialect: Dialect, proxied: ProxiedRequest, episode: str | None, user: str | None
    ) -> ProxiedRequest:
        started, body, fault = time.monotonic(), proxied.body, ""
        deadline = started + self._timeout
        try:
            await _until(
                deadline, self._write(lambda: self._catch_up(proxied, memory, dialect, episode, user))
            )
            if proxied.tracker and proxied.tracker.erased:
                proxied.status = "erased"
            elif proxied.tracker and proxied.tracker.paused:
                proxied.status = "paused"
            elif proxied.tracker and dialect.echoes:
                proxied.status = "silent"
            elif proxied.tracker:
                advice = self._advisers.submit(self._advise, proxied.tracker, deadline)
                guidance = await _until(deadline, advice)
                proxied.status = guidance.status
                fault = guidance.reason if guidance.status == "failed" else ""
        except Exception as error:  # noqa: BLE001 - the request goes on without memory
            proxied.status, fault = "failed", describe(error)
        try:
            proxied.body = body if dialect.echoes else _with_reminders(proxied, dialect)
        except Exception as error:  # noqa: BLE001 - and so it does if it cannot be rewritten
            proxied.status, fault = "failed", describe(error)
        self._monitor.handled(proxied.status, fault, time.monotonic() - started)
        return proxied

    def pass_over(self, body: bytes, why: str) -> ProxiedRequest:
        """The request goes on as it came. The conversation's next one brings what this one held."""
        self._monitor.handled("failed", why, 0)
        return ProxiedRequest(body, "failed")

    def note(self, proxied: ProxiedRequest, reply: Reply) -> Future[None]:
        """Have the reply recorded, as far as it has come."""

        def record() -> None:
            if proxied.tracker:
                proxied.tracker.replied(reply.messages(), id=reply.id, whole=reply.answered)

        return self._write(record)

    async def wait(self, noted: Future[None]) -> None:
        """So that whichever process gets the next request finds the reply."""
        with suppress(Exception):  # `_write` reports it
            await _until(time.monotonic() + self._timeout, noted)

    def close(self) -> None:
        """Waits for the writes that are pending."""
        self._advisers.shutdown(cancel_futures=True)
        self._writer.shutdown()

    def _write(self, work: Callable[[], None]) -> Future[None]:
        def run() -> None:
            try:
                # Half the time, which leaves the rest for reading the earlier reminders.
                with self._core.patience(_SHORT_PATIENCE if self._store_failed else self._timeout / 2):
                    work()
                self._store_failed = False
            except Exception as error:
                self._store_failed = isinstance(error, StoreError)
                self._monitor.failed(describe(error))
                raise
            finally:
                self._backlog.release()

        if self._backlog.acquire(blocking=False):
            self._latest_write = [queued := self._writer.submit(run)]
            return queued
        refused: Future[None] = Future()
        refused.set_exception(_TooSlowError())
        return refused

    def _catch_up(
        self, proxied: ProxiedRequest, memory: Memory, dialect: Dialect, episode: str | None, user: str | None
    ) -> None:
        try:
            request = json.loads(proxied.body)
        except (ValueError, RecursionError):
            return  # the provider will say what is wrong with it
        if not isinstance(request, dict):
            return
        if not (conversation := dialect.conversation(request, unattended=proxied.of_subagent)):
            return
        proxied.request, proxied.conversation = request, conversation
        user = user or user_of(request, memory.local_user)
        proxied.tracker = ConversationTracker(memory, self._controls, conversation, episode, user)
        try:
            with self._core.unflushed():
                proxied.tracker.catch_up()
        except StoreError:
            with suppress(StoreError), self._core.patience(_SHORT_PATIENCE):
                proxied.tracker.recall()
            raise

    def _advise(self, tracker: ConversationTracker, deadline: float) -> Guidance:
        # Recording comes first: a step that is lost costs more than a hint.
        wait(self._latest_write)
        left, quick = deadline - time.monotonic(), self._core.is_quick
        if left < self._timeout / (8 if quick else 4):  # a late start would only delay the next request's
            raise _TooSlowError
        left -= min(_TIME_TO_FINISH, self._timeout / 8)
        with self._core.unflushed():
            if quick and left > _AMPLE:  # a thread for each advisor would cost more than they do
                with self._core.patience(left):
                    return tracker.advise()
            return tracker.advise(left)


async def _until(deadline: float, work: Future[_Result]) -> _Result:
    """The work is never cancelled, whether the time runs out or the client leaves."""
    waited = asyncio.wrap_future(work)
    waited.add_done_callback(lambda done: done.cancelled() or done.exception())  # or asyncio would log it
    await asyncio.wait([waited], timeout=max(0.0, deadline - time.monotonic()))
    if not work.done():
        raise _TooSlowError
    return work.result()


def _with_reminders(proxied: ProxiedRequest, dialect: Dialect) -> bytes:
    """With nothing to add, these are the client's own bytes."""
    if not (proxied.tracker and proxied.tracker.reminders and proxied.request and proxied.conversation):
        return proxied.body
    return encoded(dialect.with_reminders(proxied.request, proxied.conversation, proxied.tracker.reminders))
