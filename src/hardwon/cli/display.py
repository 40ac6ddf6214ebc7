"""Progress bars and tables. Their libraries load on first use, since --json and hooks need neither."""

from __future__ import annotations

import shutil
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

from hardwon.text.quoting import printable

_BAR = "{desc} |{bar:30}| {n:,}/{total:,} {remaining}"
_COUNTER = "{desc} {n:,}"
_shown: list[Any] = []


class Advance(Protocol):
    def __call__(self, n: int = 1, /) -> None: ...


@contextmanager
def progress(description: str, total: int | None) -> Iterator[Advance]:
    """A bar on standard error, if that is a terminal. It is gone when the work ends."""
    if not sys.stderr.isatty():
        yield lambda n=1: None
        return

    from tqdm import tqdm

    # Its own thread and its lock between processes would be copied into every worker that is forked.
    tqdm.monitor_interval = 0
    tqdm.set_lock(threading.RLock())
    columns, rows = shutil.get_terminal_size()  # tqdm would hide on a terminal that does not tell its size
    layout = {"bar_format": _BAR if total else _COUNTER, "ncols": columns - 1, "nrows": rows, "leave": False}
    with tqdm(desc=printable(description), total=total, miniters=1, **layout) as bar:
        _shown.append(bar)
        try:
            yield lambda n=1: bar.update(n)
        finally:
            _shown.pop()


def make_room() -> None:
    """Clear the bars before a line is printed. They return below it as the work goes on."""
    for bar in _shown:
        bar.clear()


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Names on the left and figures on the right, between blank lines."""
    from tabulate import tabulate

    cells = [[printable(cell) for cell in row] for row in (headings, *rows)]
    sides = ("left", *["right"] * (len(headings) - 1))
    return f"\n{tabulate(cells, headers='firstrow', colalign=sides, disable_numparse=True)}\n"
