"""The options of a command that listens for HTTP."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import click

from hardwon.connect.server.access import MAX_BODY, MAX_RATE, Access

_Command = TypeVar("_Command", bound=Callable[..., object])
_MB = 2**20
_OPTIONS = (
    click.option("--host", default="127.0.0.1", show_default=True, help="Any but loopback needs a token."),
    click.option(
        "--token", envvar="HARDWON_TOKEN", show_envvar=True, help="Require this token. It opens every scope."
    ),
    click.option(
        "--token-file",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        envvar="HARDWON_TOKEN_FILE",
        show_envvar=True,
        help="Require one of these tokens: one on each line, followed by the scopes that it is tied to.",
    ),
    click.option("--allow-host", metavar="NAME", multiple=True, help="Answer to this name. Can be repeated."),
    click.option(
        "--max-body-mb",
        type=click.IntRange(min=1),
        default=MAX_BODY // _MB,
        show_default=True,
        help="Refuse larger requests.",
    ),
    click.option(
        "--max-rate",
        type=click.IntRange(min=1),
        default=MAX_RATE,
        show_default=True,
        help="Requests a second for each token. Past it, a request is refused, or proxied without memory.",
    ),
)


def access_options(command: _Command) -> _Command:
    """Adds the arguments of `access`."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def access(
    host: str,
    token: str | None,
    token_file: Path | None,
    allow_host: tuple[str, ...],
    max_body_mb: int,
    max_rate: int,
) -> Access:
    max_body = max_body_mb * _MB
    return Access.listening_on(
        host, token=token, token_file=token_file, hosts=allow_host, max_body=max_body, max_rate=max_rate
    )
