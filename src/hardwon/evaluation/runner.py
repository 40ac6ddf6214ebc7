"""Run every task in every arm, on the same seeds, each from the same clean state."""

from __future__ import annotations

import json
import random
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from hardwon.errors import InvalidInputError, MissingExtraError, ModelError
from hardwon.evaluation.journal import Journal
from hardwon.evaluation.page import write_page
from hardwon.evaluation.report import Report
from hardwon.evaluation.study import Study
from hardwon.evaluation.suite import Job, Outcome, Slot, Suite
from hardwon.evaluation.usage import Usage
from hardwon.evaluation.workers import Lost, Pool
from hardwon.text.quoting import shorten
from hardwon.text.redact import redact
from hardwon.text.words import digest

_STORE = "memory.db"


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


def seed_of(task: str, seed: int, repeat: int = 0) -> int:
    """The same in every arm, and whatever else is run."""
    return int(digest(seed, task, *([repeat] if repeat else [])), 16)


def compare(
    suite: Suite,
    tasks: Sequence[str],
    arms: Sequence[str],
    *,
    snapshot: Path | None = None,
    repeats: int = 1,
    seed: int = 0,
    jobs: int = 1,
    timeout: float | None = None,
    out: Path | None = None,
    identity: str | None = None,
    progress: Callable[[], object] = lambda: None,
    preparation: Mapping[str, Usage] | None = None,
) -> Report:
    """`snapshot` is a closed store. Every run gets a copy of its own, so none can teach another.

    `identity` stands for the suite, its data and the snapshot. With it, the runs in `out` are resumed.
    `progress` is called when a task has been run in all arms, and so `repeats` times for each.
    """
    with ExitStack() as stack:
        scratch = Path(
            stack.enter_context(tempfile.TemporaryDirectory(prefix="hardwon-", ignore_cleanup_errors=True))
        )
        if isinstance(suite, Study):
            arms = suite.arrange(arms, tasks)
            suite = replace(suite, experience=snapshot, shelf=(out or scratch).absolute() / "stores")
        study = suite if isinstance(suite, Study) else None
        journal = Journal(out, identity and digest(identity, arms, seed, timeout)) if out else None
        for old in (out / "report.json", out / "report.html") if out else ():
            old.unlink(missing_ok=True)
        pool: Pool[_Running] = stack.enter_context(Pool(partial(_play, suite), fresh=study is not None))
        session = _Session(pool, jobs, scratch, journal, study, seed, timeout)

        teaching = [
            run for stage in (study.teaching(tasks) if study else ()) for run in session.run(stage).items()
        ]
        slots = [Slot(task, repeat) for task in tasks for repeat in range(repeats)]
        done = session.run([[Job(slot, arm, snapshot) for arm in arms] for slot in slots], progress)

    runs = {arm: {slot: done[slot, arm] for slot in slots if (slot, arm) in done} for arm in arms}
    report = Report(
        *(suite.name, suite.actor, seed, tasks, runs, preparation or {}),
        teaching={(slot.task, role): outcome for (slot, role), outcome in teaching},
        labels=study.labels(tasks) if study else {},
    )
    if out:
        (out / "report.json").write_text(json.dumps(report.to_json(), indent=2) + "\n")
        write_page(report, out / "report.html")
    return report


@dataclass(slots=True)
class _Chain:
    """Runs that are made one after another, since each may depend on those before it."""

    waiting: list[Job]
    done: dict[tuple[Slot, str], Outcome] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class _Running:
    chain: _Chain
    job: Job
    store: Path


@dataclass(frozen=True, slots=True)
class _Session:
    pool: Pool[_Running]
    jobs: int
    scratch: Path
    journal: Journal | None
    study: Study | None
    seed: int
    timeout: float | None

    def run(
        self, sequences: Iterable[Sequence[Job]], progress: Callable[[], object] = lambda: None
    ) -> dict[tuple[Slot, str], Outcome]:
        chains = [_Chain(list(sequence)) for sequence in sequences]
        ready = chains[::-1]
        while ready or len(self.pool):
            if not ready or len(self.pool) >= self.jobs:
                ready.append(self._collect())
            elif not self._advance(ready.pop()):
                progress()
        return {key: outcome for chain in chains for key, outcome in chain.done.items()}

    def _advance(self, chain: _Chain) -> bool:
        """Start the chain's next run that is neither saved nor needless, and say whether there was one."""
        while chain.waiting:
            planned = chain.waiting.pop(0)
            earlier = {arm: outcome for (slot, arm), outcome in chain.done.items() if slot == planned.slot}
            job: Job | None = replace(planned, previous=next(reversed(earlier.values()), None))
            if job and self.study:
                job = self.study.adapt(job, earlier)
            if job and self.journal and (saved := self.journal.find(job)):
                chain.done[job.slot, job.arm] = saved
            elif job:
                store = Path(tempfile.mkdtemp(dir=self.scratch), _STORE)
                if job.start:
                    shutil.copyfile(job.start, store)
                seed = seed_of(job.slot.task, self.seed, job.slot.repeat)
                self.pool.start(_Running(chain, job, store), (job, store, seed), self.timeout or job.timeout)
                return True
        return False

    def _collect(self) -> _Chain:
        running, outcome = self.pool.finished()
        job = running.job
        if isinstance(outcome, BaseException):
            raise outcome
        if isinstance(outcome, Lost):
            outcome = Outcome(score=0.0, error=outcome.reason, hung=outcome.hung, seconds=outcome.seconds)
        if self.study:
            outcome = self.study.review(job, running.store, outcome)
        shutil.rmtree(running.store.parent, ignore_errors=True)
        if self.journal:
            self.journal.add(job, outcome)
        running.chain.done[job.slot, job.arm] = outcome
        return running.chain


def _play(suite: Suite, job: Job, store: Path, seed: int) -> Outcome | BaseException:
    """In a worker. An exception that it returns stops the comparison."""
    started = time.perf_counter()
    try:
        outcome = suite.play(job.slot.task, job.arm, store, seed, job.previous)
    except (ModelError, MissingExtraError) as error:  # it says nothing of the arm, so there is no score
        return ModelError(f"the comparison stopped at {job.slot.task} ({job.arm}): {error}")
    except KeyboardInterrupt:
        return KeyboardInterrupt()
    except BaseException as error:  # noqa: BLE001 - a crash is a result, and dropping it would bias the arm
        outcome = Outcome(score=0.0, error=shorten(redact(f"{type(error).__name__}: {error}"), 600))
    return replace(outcome, seconds=outcome.seconds or time.perf_counter() - started)
