"""`hardwon stats`."""

from __future__ import annotations

from collections.abc import Mapping

import click

from hardwon.cli import common
from hardwon.stats import collect
from hardwon.text.quoting import printable


@click.command("stats")
@common.store_options
@common.json_option
def command(store: str | None, scope: str | None, as_json: bool) -> None:
    """Count what a scope holds, and what its agents were told."""
    with common.open_memory(store, scope) as memory:
        stats = collect(memory)
    if as_json:
        common.echo_json(stats)
        return

    unknown = stats.episodes - stats.successes - stats.failures
    outcomes = {"succeeded": stats.successes, "failed": stats.failures, "no outcome": unknown}
    rows = {
        "Store": stats.store,
        "Scope": stats.scope,
        "Episodes": f"{stats.episodes:,} ({_listed(outcomes)})",
        "Steps": f"{stats.steps:,}",
        "Facts": f"{stats.facts:,}",
        "Lessons": _listed(stats.lessons),
        "Guidance": _listed(stats.ledger),
        "Last failure": stats.last_failure or "none",
        "Embedder": f"{stats.embedder} (missing vectors: {stats.missing_vectors:,})"
        if stats.embedder
        else "none",
    }
    width = max(map(len, rows))
    for label, value in rows.items():
        click.echo(f"{click.style(label.ljust(width), bold=True)}  {printable(value)}")


def _listed(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name}: {number:,}" for name, number in counts.items())
