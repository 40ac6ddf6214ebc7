"""A comparison of arms, for the terminal."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from rich import box
from rich.table import Column, Table
from rich.text import Text

from hardwon.cli.common import console, counted, warn
from hardwon.errors import HardwonError
from hardwon.evaluation import wording
from hardwon.evaluation.report import Report
from hardwon.text.quoting import printable, shorten

_FEW_ARMS = 6  # more have too many pairs to read
_MOST_REGRESSIONS = 10
_STYLES = {"helps": "bold green", "harms": "bold red", "not yet known": "bold"}


def print_report(report: Report) -> None:
    result, out = report.to_json(), console()
    out.print(
        printable(f"{report.suite}: means over {counted(len(report.tasks), 'task')}, by {report.actor}")
    )
    tables = [make(result) for make in (wording.scores, wording.spending, wording.parts, wording.mechanism)]
    tables += (wording.groups(result, "ability", arm) for arm in report.treatments)
    for cells in tables:
        if cells.rows:
            out.print(_table(cells))
    for line in (*wording.remarks(result), *_other_pairs(report, result), *_regressions(result)):
        out.print(printable(line), soft_wrap=True)
    # The verdicts on memory come last, where the eye lands.
    for arm in sorted(report.deltas, key=report.treatments.__contains__):
        delta, tried = report.deltas[arm], arm in report.treatments
        verdict = Text(delta["verdict"], _STYLES[delta["verdict"]] if tried else "")
        figures = f"{arm} against {report.baseline}: {wording.interval(delta)}, {wording.chance(delta)}: "
        outlook = wording.outlook(delta) if tried else ""
        out.print(Text.assemble(figures, verdict, f". {outlook}".rstrip()), soft_wrap=True)


def point_to(page: Path) -> None:
    warn(page.resolve().as_uri(), label="report")


def require_no_errors(report: Report) -> None:
    if errors := report.errors():
        raise HardwonError(f"{counted(len(errors), 'run')} crashed and scored 0; the first was {errors[0]}")


def require_no_harm(report: Report) -> None:
    for arm in report.harmful():
        raise HardwonError(f"{arm} harms, against {report.baseline}: {wording.interval(report.deltas[arm])}")


def _table(cells: wording.Table) -> Table:
    first, *others = map(printable, cells.headings)
    figures = (Column(heading, justify="right", overflow="fold") for heading in others)
    table = Table(Column(first, overflow="fold"), *figures, box=box.SIMPLE_HEAD, collapse_padding=True)
    for row in cells.rows:
        table.add_row(*map(printable, row))
    return table


def _other_pairs(report: Report, result: wording.Json) -> Iterator[str]:
    for pair in result["pairs"] if len(report.treatments) < _FEW_ARMS else ():
        if {pair["arm"], pair["against"]} <= set(report.treatments):
            yield f"{pair['arm']} against {pair['against']}: {wording.interval(pair)}"


def _regressions(result: wording.Json) -> Iterator[str]:
    worse = result["regressions"]
    for each in worse[:_MOST_REGRESSIONS]:
        cause = "".join(f", after: {shorten(hint['text'], 120)}" for hint in each["hints"][:1])
        yield f"worse in {each['arm']}: {each['task']}, {each['baseline']:.2f} to {each['score']:.2f}{cause}"
    if len(worse) > _MOST_REGRESSIONS:
        yield f"and {len(worse) - _MOST_REGRESSIONS:,} more, which --json lists"
