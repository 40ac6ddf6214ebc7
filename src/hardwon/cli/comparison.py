"""A comparison of arms, for the terminal."""

from __future__ import annotations

from rich import box
from rich.table import Table

from hardwon.cli.common import console, counted
from hardwon.errors import HardwonError
from hardwon.evaluation.report import Report


def print_report(report: Report) -> None:
    result = report.to_json()
    arms = result["arms"]
    table = Table("arm", box=box.SIMPLE_HEAD)
    for heading in ("score", "steps", "spoke", "tokens"):
        table.add_column(heading, justify="right")
    for name, arm in arms.items():
        table.add_row(
            name, f"{arm['score']:.3f}", *(f"{arm[mean]:.1f}" for mean in ("steps", "spoke", "tokens"))
        )

    out = console()
    out.print(f"{report.suite}: means over {counted(len(report.tasks), 'task')}, by {report.actor}")
    out.print(table)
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


def require_no_errors(report: Report) -> None:
    if errors := report.errors():
        raise HardwonError(f"{counted(len(errors), 'run')} crashed and scored 0; the first was {errors[0]}")
