"""`hardwon pause` and `hardwon resume`."""

from __future__ import annotations

from contextlib import ExitStack

import click

from hardwon.cli import common
from hardwon.config import Config, default_store, expand
from hardwon.connect.controls import Controls
from hardwon.store.location import is_url, shown
from hardwon.text.quoting import printable


def switch(name: str, summary: str) -> click.Command:
    @click.command(name, help=summary)
    @common.store_option
    @common.json_option
    def command(store: str | None, as_json: bool) -> None:
        config = Config.load()
        named = store or config.store
        store = named or str(default_store())
        with ExitStack() as held:
            if is_url(store):
                controls = Controls.of(
                    held.enter_context(common.open_memory(store, config.scope, if_missing="refuse"))
                )
            else:
                if name == "pause" and not expand(store).exists():  # before a project's first session
                    common.open_memory(
                        store, config.scope, if_missing="refuse" if named else "create"
                    ).close()
                controls = Controls(config, store)
            (controls.pause if name == "pause" else controls.resume)()
            store, paused = shown(store), controls.paused
        if as_json:
            common.echo_json({"store": store, "paused": paused})
        elif paused:
            click.echo(printable(f"Connectors record and say nothing for {store} until 'hardwon resume'."))
        else:
            click.echo(printable(f"Connectors are using {store}."))

    return command


command = switch("pause", "Have hooks, the proxy, MCP and adapters record and say nothing, in every scope.")
