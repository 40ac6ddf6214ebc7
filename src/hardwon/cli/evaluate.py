"""`hardwon eval`: run a built-in suite in several arms, and compare them."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from pathlib import Path

import click

from hardwon import Config, InvalidInputError, Memory
from hardwon.cli.common import counted, echo_json, json_option, progress, warn
from hardwon.cli.comparison import print_report, require_no_errors
from hardwon.evaluation import runner
from hardwon.evaluation.interactive import Interactive
from hardwon.evaluation.practice import remember
from hardwon.evaluation.suite import Suite
from hardwon.evaluation.suites import SUITES, open_suite
from hardwon.transfer import import_files

_PATH = click.Path(exists=True, path_type=Path)


@click.command("eval")
@click.argument("name", metavar="SUITE", type=click.Choice(list(SUITES)))
@click.option("--data", type=_PATH, help="The suite's official file or folder.")
@click.option("--split", help="The part of the data to run. Default: the suite's test split.")
@click.option(
    "--experience",
    type=_PATH,
    multiple=True,
    help="Runs to learn from first; those with no outcome count as successes. Can be repeated.",
)
@click.option("--learn", type=click.IntRange(min=1), help="First play this many tasks of the train split.")
@click.option("--arms", default="off,on", show_default=True, help="The arms, with the baseline first.")
@click.option("--limit", type=click.IntRange(min=1), help="Run a random sample of this many tasks.")
@click.option("--seed", type=int, default=0, show_default=True, help="For the sample and the actor.")
@click.option("--jobs", type=click.IntRange(min=1), default=1, show_default=True, help="Worker processes.")
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="A folder to save the runs in.")
@json_option
def command(
    name: str,
    data: Path | None,
    split: str | None,
    experience: Sequence[Path],
    learn: int | None,
    arms: str,
    limit: int | None,
    seed: int,
    jobs: int,
    out: Path | None,
    as_json: bool,
) -> None:
    """Run the same tasks on the same seeds in each arm. Your own store is neither read nor written."""
    suite = open_suite(name, data, split)
    chosen = [arm.strip() for arm in arms.split(",")]
    tasks = runner.choose(suite, chosen, limit, seed)
    with tempfile.TemporaryDirectory(prefix="hardwon-") as folder:
        snapshot = Path(folder, "experience.db")
        _learn(snapshot, experience)
        if learn:
            _practise(snapshot, suite, data, learn, seed, jobs)
        with progress(f"Running {name}", len(tasks)) as advance:
            report = runner.compare(
                suite, tasks, chosen, snapshot=snapshot, seed=seed, jobs=jobs, out=out, progress=advance
            )
    if as_json:
        echo_json(report.to_json())
    else:
        print_report(report)
    require_no_errors(report)


def _practise(store: Path, suite: Suite, data: Path | None, count: int, seed: int, jobs: int) -> None:
    if not isinstance(suite, Interactive):
        raise InvalidInputError(f"{suite.name} has no train split: leave out --learn")
    train = open_suite(suite.name, data, suite.worlds.train_split)
    tasks = runner.choose(train, ["off"], count, seed)
    with progress("Practising", len(tasks)) as advance:
        practice = runner.compare(train, tasks, ["off"], seed=seed, jobs=jobs, progress=advance)
    with Memory(store, config=Config()) as memory:
        remember(memory, practice)
    won = sum(run.score == 1 for run in practice.outcomes["off"])
    warn(f"learned from {counted(len(tasks), 'run')} of its own, of which {won:,} succeeded")


def _learn(store: Path, experience: Sequence[Path]) -> None:
    with Memory(store, config=Config()) as memory:
        for result in import_files(memory, experience, success=True, rescope=True, progress=progress):
            if result.error:
                raise result.error
            warn(f"learned from {counted(result.episodes, 'run')} in {result.path}")
