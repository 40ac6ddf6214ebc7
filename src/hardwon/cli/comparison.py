"""A comparison of arms, for the terminal."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from rich import box
from rich.table import Column, Table

from hardwon.cli.common import console, counted
from hardwon.errors import HardwonError
from hardwon.evaluation.report import Report

_FEW_ARMS = 6  # more do not fit side by side, and have too many pairs to read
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
        cells = [["", *parts]]
        cells += ([name, *(f"{arm['parts'].get(p, 0):.3f}" for p in parts)] for name, arm in arms.items())
        headings, *rows = cells if len(arms) > _FEW_ARMS else zip(*cells, strict=True)
        by_part = Table(*(Column(heading, overflow="fold") for heading in headings), box=box.SIMPLE_HEAD)
        for row in rows:
            by_part.add_row(*row)
        out.print(by_part)
    first = next(iter(arms))
    for pair in result["pairs"]:
        if len(arms) > _FEW_ARMS and pair["against"] != first:
            continue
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
