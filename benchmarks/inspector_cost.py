"""What each view of the inspector costs on a store of 100,000 steps, beside one of a tenth the size.

Usage: python benchmarks/inspector_cost.py [TRAJECTORIES]

The steps are ALFWorld's expert runs, taken again where they run out, and one episode has a twentieth of
them. The ledger is made up, as full as heavy use would leave it: a decision at every step, a hint at every
fourth, a model's call at every tenth, two trials in every episode, and a key for every hundred steps.
One rule with a check is older than them all.
"""

import itertools
import random
import shutil
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from common import RESULTS, SCHEMA, TRAJECTORIES, save
from fastapi.testclient import TestClient

from hardwon import Config, FactSource, Hint, Memory, StepSource, inspector
from hardwon.admin.logs import scan
from hardwon.admin.transfer.runs import check_runs
from hardwon.connect.app import create_app
from hardwon.core import recorder
from hardwon.memories.experience.browsing import LessonQueries
from hardwon.memories.protocol import Arrival
from hardwon.memories.rules.changes import Changes
from hardwon.memories.rules.events import Event
from hardwon.store.assignments import Assignment
from hardwon.store.ledger import Decision, Entry
from hardwon.store.notes import Note
from hardwon.store.spend import ModelCall

SIZES = (10_000, 100_000)
REPEATS = 7
START = datetime(2026, 1, 1, tzinfo=UTC)
VIEWS = {
    "overview": "",
    "overview, after a new outcome": "",
    "overview, after a corrected outcome": "",
    "episodes": "episodes",
    "episodes, filtered": "episodes?outcome=failed&memory=spoke",
    "episodes, searched": "episodes?q=open+fridge",
    "long episode, end": "episode?id=long",
    "long episode, middle": "episode?id=long&at={middle}",
    "long episode, with hints": "episode?id=long&only=hints&at={middle}",
    "long episode, failed": "episode?id=long&only=failures",
    "long episode, searched": "episode?id=long&q=go",
    "long episode, pulse": "pulse?id=long",
    "step": "step?id=long&n={middle}",
    "lessons, by use": "lessons",
    "lessons, by credit": "lessons?order=help",
    "lessons, by credit, after a new outcome": "lessons?order=help",
    "lessons, by credit, after a corrected outcome": "lessons?order=help",
    "lessons, searched": "lessons?q=clean&order=newest",
    "lessons, searched for a common action": "lessons?q=open",
    "lessons, searched for an action that none has": "lessons?q=chmod",
    "lessons, searched for part of an id": "lessons?q={part}",
    "the most used lesson": "lesson?id={lesson}",
    "facts, by use": "facts",
    "facts, as of a date": "facts?as_of=2026-01-01T01:00",
    "a key": "fact?key=host.0",
    "rules": "rules",
    "queue": "queue",
    "audit trail": "audit",
    "scopes": "scopes",
    "try it": "try",
}


def _recorder(memory):
    return recorder.Recorder(memory._engine.memories, Arrival("log", ("default",)))


def build(path: Path, size: int, trajectories: Path) -> None:
    runs = check_runs(next(scan([trajectories])).runs, "default", 10_000, True, lambda n=1: None).episodes
    draw, lessons, stored = random.Random(0), [], 0
    with Memory(path, config=Config(fsync=False)) as memory:
        for n in range(size // 100):
            for value in range(3):
                memory.facts.set(f"host.{n}", f"db-{n}-{value}", at=START + timedelta(minutes=3 * n + value))
            if n % 3 == 0:
                memory.facts.propose(f"host.{n}", f"db-{n}-next")
        for n, run in enumerate(itertools.cycle(runs)):
            last, steps = stored >= size * 0.95, run.steps
            if last:
                steps = list(itertools.islice((step for each in runs for step in each.steps), size // 20))
                steps = [replace(step, ok=k % 15 > 0, call_id=None) for k, step in enumerate(steps)]
            at = START + timedelta(minutes=n)
            with memory._engine.store.write() as tx:
                id = "long" if last else f"run-{n}"
                episode = _recorder(memory).begin(tx, id, run.info.task, run.info.observation, at)
                _recorder(memory).append(tx, episode, steps)
                if lessons:
                    advise(tx, episode.ref, len(steps), lessons, size // 100, draw, at)
                if last:
                    return
                _recorder(memory).finish(tx, tx.episodes.current(episode.ref), draw.random() < 0.8, None, at)
                taught = LessonQueries(tx).taught(episode.ref, 1)
                lessons += [StepSource(id, step, "default", lesson) for lesson, _, step in taught]
            stored += len(steps)


def advise(tx, episode, steps, lessons, keys, draw, at) -> None:
    def popular(count):  # the first is drawn most
        return int(count ** draw.random()) - 1

    for unit, owner, name in (
        ("episode", "", ""),
        ("lesson", "default", lessons[popular(len(lessons))].lesson),
    ):
        tx.assignments.add(episode, Assignment(unit, owner, name, "", 0.1, draw.random() < 0.1, at))
    for step in range(steps):
        sources = (lessons[popular(len(lessons))], FactSource(f"host.{popular(keys)}", "0", "default"))
        hint = Hint(
            id=f"{episode}.{step}", kind="next_step", text="Next came `go to desk 1`.", sources=sources
        )
        entries = () if step % 4 else (Entry("experience", hint, "shown", 60.0),)
        asked = {"step": step, "compactions": 0, "request": "", "draft": None, "seconds": 0.01, "at": at}
        said = {"status": "spoke" if entries else "silent", "reason": "", "tokens": 40 * len(entries)}
        tx.ledger.add(episode, Decision(**asked, **said, entries=entries))
        if step % 10 == 0:
            usage = {"input_tokens": 900, "output_tokens": 60, "cost": 0.0004}
            call = ModelCall(purpose="bank", model="m", step=step, outcome="answered", at=at, **usage)
            tx.spend.add("default", episode, call)
            note = Note(kind="status", text=f"At step {step}", sources=sources[:1], step=step, at=at)
            tx.notes.add(episode, replace(note, revoked_step=step + 10))


def main(trajectories: Path) -> dict[str, object]:
    RESULTS.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        sites = []
        for size in SIZES:
            if not (path := RESULTS / f"inspector_{size}_{SCHEMA}.db").exists():
                (unfinished := path.with_suffix(".part")).unlink(missing_ok=True)
                build(unfinished, size, trajectories)
                unfinished.rename(path)
            copy = shutil.copy(path, stack.enter_context(tempfile.TemporaryDirectory()))  # some views write
            memory = stack.enter_context(Memory(copy, config=Config(fsync=False)))
            inspector.mount(app := create_app(memory))
            client = stack.enter_context(TestClient(app, base_url="http://localhost/inspector/"))
            with memory._engine.store.write() as tx:
                rule = Event(verb="added", at=START, text="Use uv.", check={"never_run": "pip install"})
                Changes(tx, "default").state(None, rule)
                (_, lesson), *_ = tx.browsing.uses("default", "lesson", 1000)
            sites.append((memory, client, {"middle": size // 40, "lesson": lesson, "part": lesson[2:9]}))
        tasks = [episode.task for episode in sites[0][0].episodes(limit=REPEATS + 1, offset=300)]
        views = {}
        for name, page in VIEWS.items():
            # By turns, so that a busy spell of the machine slows both alike. The first round warms up.
            rounds = [[visit(*site, name, page, task) for site in sites] for task in tasks][1:]
            small, large = (round(1000 * statistics.median(times), 1) for times in zip(*rounds, strict=True))
            views[name] = {"small_ms": small, "large_ms": large, "ratio": round(large / small, 2)}
    return views


def visit(memory, client, places, name, page, task) -> float:
    """Seconds of CPU, from the request to the whole page."""
    if "new outcome" in name:
        with memory._engine.store.write() as tx:
            now = datetime.now(UTC)
            stored = _recorder(memory).begin(tx, now.isoformat(), task, "", now)
            for subject in (("episode", "", ""), ("lesson", "default", places["lesson"])):
                tx.assignments.add(stored.ref, Assignment(*subject, "", 0.1, False, now))
            _recorder(memory).finish(tx, stored, True, None, now)
    elif "corrected outcome" in name:
        episode = memory.resume("run-1")
        episode.finish(success=not episode.info().success)
    started = time.process_time()
    if page == "try":
        response = client.post(page, data={"task": task}, headers={"origin": "http://localhost"})
    else:
        response = client.get(page.format(**places))
    response.raise_for_status()
    return time.process_time() - started


if __name__ == "__main__":
    report = main(Path(sys.argv[1]) if sys.argv[1:] else TRAJECTORIES)
    save("inspector_cost", report)
    for view, cost in report.items():
        print(f"{view:42}{cost['small_ms']:8} ms{cost['large_ms']:8} ms{cost['ratio']:7}")
