"""`hardwon stats`."""

from __future__ import annotations

from collections.abc import Mapping

import click

from hardwon.cli import common
from hardwon.proof import Proof
from hardwon.sequential import Effect
from hardwon.stats import ModelStats, collect
from hardwon.text.quoting import printable, shorten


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
        **_proof_rows(stats.proof),
        **_model_rows(stats.model),
        "Embedder": f"{stats.embedder} (missing vectors: {stats.missing_vectors:,})"
        if stats.embedder
        else "none",
    }
    width = max(map(len, rows))
    for label, value in rows.items():
        click.echo(f"{click.style(label.ljust(width), bold=True)}  {printable(value)}")
    for credit in stats.proof.credit:
        text = printable(shorten(credit.text, 100))
        click.echo(
            f"\n{credit.unit} {printable(credit.id)} ({credit.state}): {text}\n  {_effect(credit.effect)}"
        )


def _proof_rows(proof: Proof) -> dict[str, str]:
    effects = {"Effect of memory": proof.memory, "Effect of a hint": proof.hint}
    rows = {label: _effect(effect) for label, effect in effects.items() if effect}
    if proof.waiting:
        rows["No outcome yet"] = f"{common.counted(proof.waiting, 'episode')} of the comparison"
    return rows or {"Effect of memory": "not measured: set holdout to compare"}


def _effect(effect: Effect) -> str:
    arms = {"with": effect.shown, "without": effect.withheld}
    counts = (f"{name}: {arm.score or 0:.2f} over {arm.n:,}" for name, arm in arms.items())
    return (
        f"{effect.verdict}: {effect.mean:+.2f} ({effect.low:+.2f} to {effect.high:+.2f}; {', '.join(counts)})"
    )


def _model_rows(model: ModelStats) -> dict[str, str]:
    if not (model.calls or model.capped or model.stopped):
        return {"Model calls": "none"}
    cost = f"${model.cost:,.4f}" + (
        f" (calls with no known price: {model.unpriced:,})" if model.unpriced else ""
    )
    rows = {
        "Model calls": f"{model.calls:,} (failed: {model.failed:,}, episodes at a cap: {model.capped:,})",
        "Model tokens": _listed({"input": model.input_tokens, "output": model.output_tokens}),
        "Model cost": cost,
        "Model stopped": model.stopped,
        "Model error": model.last_error,
    }
    return {label: value for label, value in rows.items() if value}


def _listed(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name}: {number:,}" for name, number in counts.items())
