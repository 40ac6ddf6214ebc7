"""The proxy, as plain ASGI. A reply is passed on chunk by chunk as it came, and memory reads a copy."""

from __future__ import annotations

import asyncio
from concurrent.futures import Future
from urllib.parse import quote, unquote

import httpx
from starlette.requests import ClientDisconnect, Request

from hardwon.connect.proxy import thinking
from hardwon.connect.proxy.dialects import DIALECTS, Dialect
from hardwon.connect.proxy.handler import ProxiedRequest, RequestHandler
from hardwon.connect.proxy.upstream import Headers, Upstream, end_to_end
from hardwon.connect.server.callers import memory_for
from hardwon.connect.server.guard import (
    EPISODE_HEADER,
    Message,
    Receive,
    Send,
    excess_of,
    headers_of,
    named_user,
    send_error,
)
from hardwon.connect.server.monitor import Monitor
from hardwon.core.memory import Memory
from hardwon.errors import InvalidInputError
from hardwon.text import validation
from hardwon.text.logs import Log

MEMORY_HEADER = "x-hardwon-memory"

_log = Log()
_SUBAGENT_HEADERS = ("x-claude-code-agent-id", "x-openai-subagent")


class Proxy:
    """`episode` names the episode of every request that names none."""

    def __init__(
        self, memory: Memory, upstream: str, monitor: Monitor, *, timeout: float, episode: str | None = None
    ) -> None:
        self._episode = None if episode is None else validation.name("an episode's id", episode)
        self._upstream = Upstream(upstream)
        self._handler = RequestHandler(memory, monitor, timeout)

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        if ".." in scope["path"].replace("\\", "/").split("/"):
            raise InvalidInputError("the path leaves /v1/: take out its '..'")
        memory, named = memory_for(request), unquote(headers_of(scope).get(EPISODE_HEADER, ""))
        episode = validation.name("X-Hardwon-Episode", named) if named else self._episode
        user = named_user(scope)
        try:
            body = await request.body()
        except ClientDisconnect:
            return

        dialect = DIALECTS.get(scope["path"].rstrip("/")) if request.method == "POST" else None
        watch = None
        if dialect is not None:
            scope["hardwon.route"] = scope["path"].rstrip("/")
            if excess := excess_of(scope):
                proxied = self._handler.pass_over(body, excess)
            else:
                proxied = ProxiedRequest(body, of_subagent=any(map(headers_of(scope).get, _SUBAGENT_HEADERS)))
                await self._handler.prepare(memory, dialect, proxied, episode, user)
            watch, body = _Watch(self._handler, proxied, dialect), proxied.body

        # When the client leaves, the upstream's connection is closed, so that the model stops.
        relaying = asyncio.ensure_future(self._relay(scope, body, watch, send))
        leaving = asyncio.ensure_future(receive())
        try:
            await asyncio.wait([relaying, leaving], return_when=asyncio.FIRST_COMPLETED)
        finally:
            leaving.cancel()
            relaying.cancel()
            if watch:
                watch.abandon()
        await asyncio.wait([relaying])
        if not relaying.cancelled():
            relaying.result()

    async def close(self) -> None:
        await self._upstream.close()
        await asyncio.to_thread(self._handler.close)

    async def _relay(self, scope: Message, body: bytes, watch: _Watch | None, send: Send) -> None:
        target = scope["raw_path"] + (b"?" + scope["query_string"] if scope["query_string"] else b"")
        headers: Headers = scope["headers"]
        bound = scope["method"] == "POST" and scope["path"].rstrip("/") in thinking.PATHS
        if watch or bound:  # a compressor would hold events back, and memory could not read every kind
            headers = [pair for pair in headers if pair[0] != b"accept-encoding"]
            headers.append((b"accept-encoding", b"identity"))
        try:
            response = await self._upstream.send(scope["method"], target, headers, body)
            if bound and response.status_code == 400:
                response, refusal = await _buffered(response)
                if again := thinking.unbound(refusal, headers, body):
                    _log.warning(
                        "the model's earlier thinking is dropped, as what came before it has changed"
                    )
                    response = await self._upstream.send("POST", target, *again)
        except httpx.InvalidURL:
            raise InvalidInputError("the path or query is not a valid URL: percent-encode it") from None
        except httpx.HTTPError as error:
            if watch:
                await watch.settle()
            # Not the error's own words, which can quote a header and so a key.
            message = f"{self._upstream.url} gave no reply ({type(error).__name__}): check --upstream"
            _log.warning("%s", message)
            return await send_error(send, 502, "upstream", message, watch.headers() if watch else ())
        try:
            await _pass_on(response, watch, send)
        except httpx.HTTPError as error:
            # Returning with the body unfinished breaks the client's connection, as the upstream broke ours.
            _log.warning("%s broke off its reply (%s)", self._upstream.url, type(error).__name__)
            if watch:
                await watch.settle()
        finally:
            await response.aclose()
            response.stream = httpx.ByteStream(b"")  # or a cycle keeps the request's body in memory


async def _buffered(response: httpx.Response) -> tuple[httpx.Response, bytes]:
    """One that can still be passed on, and its bytes."""
    try:
        raw = b"".join([chunk async for chunk in response.aiter_raw()])
    finally:
        await response.aclose()
    return httpx.Response(
        response.status_code, headers=response.headers.raw, stream=httpx.ByteStream(raw)
    ), raw


async def _pass_on(response: httpx.Response, watch: _Watch | None, send: Send) -> None:
    headers = end_to_end(response.headers.raw)
    if watch:
        await watch.begin(response)
        headers += watch.headers()
    await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
    async for chunk in response.aiter_raw():
        if watch:
            await watch.see(chunk)
        await send({"type": "http.response.body", "body": chunk, "more_body": True})
    if watch:
        await watch.settle()
    await send({"type": "http.response.body", "body": b""})


class _Watch:
    """Has a reply recorded once, just before the client gets the bytes that end it."""

    def __init__(self, handler: RequestHandler, proxied: ProxiedRequest, dialect: Dialect) -> None:
        self._handler = handler
        self._proxied = proxied
        self._reply = dialect.reply()
        self._awaited: int | None = None  # bytes, where the length is known
        self._settled = False

    def headers(self) -> Headers:
        id = self._proxied.tracker.episode_id if self._proxied.tracker else None
        named = [(EPISODE_HEADER.encode(), quote(id, safe="", errors="replace").encode())] if id else []
        return [(MEMORY_HEADER.encode(), self._proxied.status.encode()), *named]

    async def begin(self, response: httpx.Response) -> None:
        described, length = response.headers, response.headers.get("content-length", "")
        self._reply.begin(described.get("content-type", ""), described.get("content-encoding", ""))
        self._awaited = int(length) if length.isdecimal() else None
        if not response.is_success:
            await self.settle()

    async def see(self, chunk: bytes) -> None:
        if self._settled:
            return
        self._reply.feed(chunk)
        if self._awaited is not None:
            self._awaited -= len(chunk)
        if self._reply.whole or self._awaited == 0:
            await self.settle()

    async def settle(self) -> None:
        noted = self.abandon()
        if noted and self._proxied.status != "failed":  # a memory that is failing delays a request only once
            await self._handler.wait(noted)

    def abandon(self) -> Future[None] | None:
        """Record what has come, without waiting."""
        if self._settled:
            return None
        self._settled = True
        self._reply.end()
        return self._handler.note(self._proxied, self._reply)
