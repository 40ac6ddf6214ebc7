"""A comparison of arms, for the terminal."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from rich import box
from rich.table import Table

from hardwon.cli.common import console, counted
from hardwon.errors import HardwonError
from hardwon.evaluation.report import Report

_SCORES = {"score": ".3f", "steps": ".1f", "spoke": ".1f", "tokens": ".1f"}
_SYNTHESES = {"syntheses": ".1f"}
_SPENDING = {
    "calls": ".1f",
    "input_tokens": ",.0f",
    "output_tokens": ",.0f",
    "malformed": ".1f",
    "cost": ".4f",
}


def print_report(report: Report) -> None:
    result = report.to_json()
    arms = result["arms"]
    out = console()
    out.print(f"{report.suite}: means over {counted(len(report.tasks), 'task')}, by {report.actor}")
    out.print(
        _table(arms, _SCORES | _SYNTHESES if any(arm["syntheses"] for arm in arms.values()) else _SCORES)
    )
    if any(arm["calls"] for arm in arms.values()):
        out.print(_table(arms, _SPENDING))
    for name, usage in report.preparation.items():
        cost = "" if usage.cost is None else f", ${usage.cost:.2f}"
        out.print(
            f"{name}, once beforehand: {counted(usage.calls, 'call')} ({usage.malformed:,} malformed),"
            f" {usage.input_tokens:,} tokens in and {usage.output_tokens:,} out{cost}"
        )
    if parts := next(iter(arms.values()))["parts"]:
        by_part = Table("part", *arms, box=box.SIMPLE_HEAD)
        for part in parts:
            by_part.add_row(part, *(f"{arm['parts'].get(part, 0):.3f}" for arm in arms.values()))
        out.print(by_part)
    for pair in result["pairs"]:
        out.print(
            f"{pair['arm']} against {pair['against']}: {pair['mean']:+.3f}, 95% interval {pair['low']:+.3f}"
            f" to {pair['high']:+.3f} (better on {pair['better']}, worse on {pair['worse']})"
        )


def _table(arms: Mapping[str, Mapping[str, Any]], formats: Mapping[str, str]) -> Table:
    table = Table("arm", box=box.SIMPLE_HEAD)
    for key in formats:
        table.add_column(key.replace("_", " "), justify="right")
    for name, arm in arms.items():
        table.add_row(name, *("-" if arm[key] is None else format(arm[key], formats[key]) for key in formats))
    return table


def require_no_errors(report: Report) -> None:
    if errors := report.errors():
        raise HardwonError(f"{counted(len(errors), 'run')} crashed and scored 0; the first was {errors[0]}")
