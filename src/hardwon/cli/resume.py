"""`hardwon resume`."""

from __future__ import annotations

import click

from hardwon.cli import common
from hardwon.cli.pause import switch


@click.command("resume")
@common.store_option
@common.json_option
def command(store: str | None, as_json: bool) -> None:
    """End a pause."""
    switch(store, as_json, pause=False)
