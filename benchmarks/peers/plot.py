"""Four costs against the size of the store."""

from contextlib import suppress
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

COLOURS = {"hardwon": "#0b6e4f", "SqliteStore": "#d17a22", "SqliteStore, WAL": "#e8c08f", "mem0": "#5b5f97"}
PANELS = {
    "Search, median ms": lambda each: each["search_ms"]["median"],
    "Durable write, mean ms": lambda each: each["write_ms"]["mean"],
    "Import, ms a text": lambda each: 1000 / each["imported_per_second"],
    "New process to first search, s": lambda each: each["cold_start_seconds"],
}


def plot(results: dict[int, dict], file: Path) -> None:
    figure = Figure(figsize=(11, 3), layout="constrained")
    for axes, (title, cost) in zip(figure.subplots(1, len(PANELS)), PANELS.items(), strict=True):
        for name, colour in COLOURS.items():
            with suppress(KeyError):  # a variant has only its writes
                having = {
                    int(size): each["stores"] for size, each in results.items() if name in each["stores"]
                }
                axes.loglog(
                    [*having], [cost(each[name]) for each in having.values()], "o-", color=colour, label=name
                )
        axes.yaxis.set(major_formatter="{x:g}", minor_formatter="")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 3)))
        if synthetic := [int(size) for size, each in results.items() if each["synthetic"]]:
            axes.axvspan(min(synthetic) / 2, max(synthetic) * 2, color="#eeeeee", label="synthetic")
        axes.set_title(title, fontsize=10)
        axes.set_xlabel("Texts stored")
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(
        *figure.axes[1].get_legend_handles_labels(), loc="outside upper center", ncols=5, frameon=False
    )
    figure.savefig(file, dpi=100)
