"""`hardwon erase`."""

from __future__ import annotations

import sys

import click

from hardwon.cli import common
from hardwon.errors import NotFoundError
from hardwon.text.quoting import printable


@click.command("erase")
@click.option("--episode", metavar="ID", help="This episode, and what was learned from it alone.")
@click.option("--key", metavar="KEY", help="This fact, with its whole history.")
@click.option("--everything", is_flag=True, help="All that the scope holds.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask before erasing everything.")
@common.store_options
@common.json_option
def command(
    episode: str | None,
    key: str | None,
    everything: bool,
    yes: bool,
    store: str | None,
    scope: str | None,
    as_json: bool,
) -> None:
    """Remove something for good, with all that was derived from it. This cannot be undone."""
    if (episode is not None) + (key is not None) + everything != 1:
        raise click.UsageError("Give exactly one of --episode, --key and --everything.")
    what = "everything" if everything else f"fact {key!r}" if episode is None else f"episode {episode!r}"
    with common.open_memory(store, scope, if_missing="refuse") as memory:
        if everything and not yes:
            if not sys.stdin.isatty():
                raise click.UsageError("There is no terminal to ask on: confirm --everything with --yes.")
            click.confirm(f"Erase everything in scope {memory.scope!r}?", abort=True, err=True)
        found = memory.erase(episode=episode, key=key, everything=everything)
    if not found and not everything:
        raise NotFoundError(f"scope {memory.scope!r} has no {what}: check the name and the scope")
    if as_json:
        common.echo_json({"scope": memory.scope, "episode": episode, "key": key, "erased": found})
    elif found:
        click.echo(printable(f"Erased {what} in scope {memory.scope!r}."))
    else:
        common.warn(f"scope {memory.scope!r} holds nothing to erase: check its name")
