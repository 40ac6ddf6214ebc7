"""Run an app under uvicorn."""

from __future__ import annotations

import gc
import logging
import signal
import socket
import threading
import webbrowser
from contextlib import suppress

import uvicorn

from hardwon.connect.server.guard import App
from hardwon.errors import ConfigError


def listen(host: str, port: int) -> socket.socket:
    """Opened here and not by uvicorn, so that a busy port is one clear error and port 0 can be reported."""
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(
            "127.0.0.1" if host == "localhost" else host, port, type=socket.SOCK_STREAM
        )[0]
        bound = socket.create_server(address, family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (")[0].lower()
        raise ConfigError(
            f"cannot listen on {host}:{port} ({cause}): choose another --host or --port"
        ) from None
    # asyncio turns off Nagle's algorithm, which holds a small chunk for 40 ms, only if the protocol is named.
    return socket.socket(family, kind, protocol, bound.detach())


def url_of(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def serve(app: App, listener: socket.socket, *, browse: bool = False) -> None:
    """Until Ctrl-C or SIGTERM. With `browse`, its first page is opened in the user's browser."""
    if browse:  # in a thread, since opening a browser in the terminal returns only when that ends
        threading.Thread(target=webbrowser.open, args=(url_of(listener),), daemon=True).start()
    # uvicorn raises the signal again once it has drained, and the store has yet to be closed then.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    gc.set_threshold(10_000)  # or a burst of new episodes spends a quarter of its time in full collections
    with suppress(KeyboardInterrupt):
        server_for(app).run([listener])


def server_for(app: App) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        log_level="warning",
        access_log=False,  # a query can hold a key
        server_header=False,  # these two come from the upstream
        date_header=False,
        proxy_headers=False,
        ws="none",
        timeout_keep_alive=75,  # longer than clients keep a connection, so none is closed in use
        timeout_graceful_shutdown=10,
    )
    logging.getLogger("uvicorn.error").addFilter(_is_news)
    return uvicorn.Server(config)


def _is_news(record: logging.LogRecord) -> bool:
    """The proxy leaves a reply unfinished on purpose when the upstream does, and has said so."""
    return "without completing response" not in str(record.msg)
