"""Run every task in every arm, on the same seeds, each from the same clean state."""

from __future__ import annotations

import json
import multiprocessing
import random
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from dataclasses import asdict
from pathlib import Path

from hardwon.errors import HardwonError, InvalidInputError, MissingExtraError, ModelError
from hardwon.evaluation.report import Report
from hardwon.evaluation.suite import Outcome, Suite
from hardwon.evaluation.usage import Usage
from hardwon.text.words import digest


def choose(suite: Suite, arms: Sequence[str], limit: int | None, seed: int) -> list[str]:
    """Check the arms, and draw the tasks. A limit takes a random sample, as neighbours are alike."""
    if not arms or len(set(arms)) < len(arms) or not set(arms) <= set(suite.arms):
        raise InvalidInputError(
            f"cannot run the arms {','.join(arms)!r}: name one or more of {', '.join(suite.arms)}, each once"
        )
    tasks = list(suite.tasks())
    if limit is not None and limit < len(tasks):
        drawn = set(random.Random(seed).sample(tasks, limit))
        return [task for task in tasks if task in drawn]
    return tasks


def seed_of(task: str, seed: int) -> int:
    """The same in every arm, and whatever else is run."""
    return int(digest(seed, task), 16)


def compare(
    suite: Suite,
    tasks: Sequence[str],
    arms: Sequence[str],
    *,
    snapshot: Path | None = None,
    seed: int = 0,
    jobs: int = 1,
    out: Path | None = None,
    progress: Callable[[], object] = lambda: None,
    preparation: Mapping[str, Usage] | None = None,
) -> Report:
    """`snapshot` is a closed store. Every run gets a copy of its own, so none can teach another."""
    if out:
        out.mkdir(parents=True, exist_ok=True)
        (out / "report.json").unlink(missing_ok=True)
        (out / "runs.jsonl").write_text("")
    results: dict[str, dict[str, Outcome]] = {}
    pool = ProcessPoolExecutor(min(jobs, len(tasks)), mp_context=multiprocessing.get_context("spawn"))
    try:
        running = {pool.submit(_run_task, suite, task, arms, snapshot, seed): task for task in tasks}
        for future in as_completed(running):
            task = running[future]
            results[task] = future.result()
            if out:
                with (out / "runs.jsonl").open("a") as file:
                    for arm, outcome in results[task].items():
                        print(json.dumps({"task": task, "arm": arm, **asdict(outcome)}), file=file)
            progress()
    except BrokenProcessPool as error:
        raise HardwonError(
            f"a worker died after {len(results)} of {len(tasks)} tasks: if memory ran out, use fewer jobs"
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)

    outcomes = {arm: [results[task][arm] for task in tasks] for arm in arms}
    report = Report(suite.name, suite.actor, seed, tasks, outcomes, preparation or {})
    if out:
        (out / "report.json").write_text(json.dumps(report.to_json(), indent=2) + "\n")
    return report


def _run_task(
    suite: Suite, task: str, arms: Sequence[str], snapshot: Path | None, seed: int
) -> dict[str, Outcome]:
    outcomes, previous = {}, None
    for arm in arms:
        with tempfile.TemporaryDirectory(prefix="hardwon-") as folder:
            store = Path(folder, "memory.db")
            if snapshot:
                shutil.copyfile(snapshot, store)
            try:
                outcome = suite.play(task, arm, store, seed_of(task, seed), previous)
            except (
                ModelError,
                MissingExtraError,
            ) as error:  # it says nothing of the arm, so there is no score
                raise ModelError(f"the comparison stopped at {task} ({arm}): {error}") from None
            except Exception as error:  # noqa: BLE001 - a crash is a result, and dropping it would bias the arm
                outcome = Outcome(score=0.0, error=f"{type(error).__name__}: {error}")
        outcomes[arm] = previous = outcome
    return outcomes
