"""The one server that the proxy forwards to. Nothing in a request can name another."""

from __future__ import annotations

from collections.abc import Iterable
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import TypeAlias

import httpx

from hardwon.connect.server.access import is_loopback
from hardwon.errors import ConfigError

Headers: TypeAlias = list[tuple[bytes, bytes]]

_HOP_BY_HOP = (
    b"connection keep-alive proxy-authenticate proxy-authorization te trailer transfer-encoding upgrade"
)
_SET_AFRESH = (b"host", b"content-length", b"expect")
# A model may think for minutes. The client's own timeout holds, since its leaving ends the request.
_TIMEOUT = httpx.Timeout(None, connect=10.0).as_dict()


class Upstream:
    def __init__(self, url: str) -> None:
        self.url = checked_url(url)
        self._client = httpx.AsyncClient(
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=32, keepalive_expiry=30),
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=())),  # one caller's are not another's
            trust_env=not is_loopback(self.url.host),
        )

    async def send(self, method: str, target: bytes, headers: Headers, body: bytes) -> httpx.Response:
        """`target` is a path with its query, as it was sent. The response is unread, and must be closed."""
        kept = [
            (name, value)
            for name, value in end_to_end(headers)
            if name not in _SET_AFRESH and not name.startswith(b"x-hardwon-")
        ]
        url = self.url.copy_with(raw_path=self.url.raw_path.rstrip(b"/") + target)
        request = httpx.Request(method, url, headers=kept, content=body, extensions={"timeout": _TIMEOUT})
        return await self._client.send(request, stream=True)

    async def close(self) -> None:
        await self._client.aclose()


def end_to_end(headers: Iterable[tuple[bytes, bytes]]) -> Headers:
    """Without the headers that speak of one connection only."""
    lowered = [(name.lower(), value) for name, value in headers]
    named = b" ".join(value.lower().replace(b",", b" ") for name, value in lowered if name == b"connection")
    dropped = {*_HOP_BY_HOP.split(), *named.split()}
    return [(name, value) for name, value in lowered if name not in dropped]


def checked_url(given: str) -> httpx.URL:
    try:
        # A client's base URL often ends in /v1, which each request brings along.
        url = httpx.URL(given.rstrip("/").removesuffix("/v1"))
        usable = url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) < 2**16
    except (httpx.InvalidURL, ValueError):
        usable = False
    if not usable or url.userinfo or url.query or url.fragment:
        raise ConfigError(  # without the URL, which may hold a password
            "the upstream must be a URL such as https://api.openai.com, with no password or query"
        )
    return url
