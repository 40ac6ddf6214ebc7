"""Stores of any size, made of real runs of three kinds. growth.py measures them.

The real runs hold some 68,000 steps, so they are used again and again, each time with other names for what
they work on. A copy is then a new task with new errors, and teaches lessons of its own. The ledger and the
facts are made up, in proportion to the steps.
"""

import random
import re
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import count, islice
from pathlib import Path

from common import DATA, RESULTS, SCHEMA, TRAJECTORIES

from hardwon import Config, Hint, Memory, Step, StepSource
from hardwon.admin.logs import scan
from hardwon.admin.transfer.contents import Contents, WholeEpisode
from hardwon.admin.transfer.merging import Merge
from hardwon.admin.transfer.runs import check_runs
from hardwon.memories.experience.cues import cue_at
from hardwon.memories.experience.table import LessonTable
from hardwon.store.ledger import Decision, Entry
from hardwon.text import actions
from hardwon.text.words import digest

SOURCES = {  # each with its share of the steps
    "alfworld": (TRAJECTORIES, 0.7),
    "tau-bench": (DATA / "traces/tau-bench/gpt-4o-airline.json.gz", 0.2),
    "openhands": (DATA / "traces/openhands", 0.1),
}
RENAMED = 2  # of the words that the user gave and the actions used, beside the folders and ids
STEPS_PER_FACT = 100
ATTRIBUTES = "port", "owner", "folder", "version", "timeout"
AT_ONCE = 200  # episodes
SAMPLE, FIRST = 1000, 12  # lessons


@cache
def originals(kind: str) -> list[WholeEpisode]:
    runs = [run for file in scan([SOURCES[kind][0]]) for run in file.runs]
    random.Random(0).shuffle(runs)
    return check_runs(runs, "default", Config().max_text_chars, True, lambda done: None).episodes


@cache
def own_names(kind: str, number: int) -> list[str]:
    run = originals(kind)[number]
    said = " ".join([run.info.task, *(step.observation for step in run.steps if step.role == "user")])
    used = " ".join(value[:200] for step in run.steps for value in actions.values(step.action))
    verbs = {(actions.command(step.action or "") or "").partition(" ")[0] for step in run.steps}
    shared = set(re.findall(r"\w{4,}", said)).intersection(re.findall(r"\w{4,}", used)) - verbs
    folders_and_ids = re.findall(r"(?<=\s/)\w+|\b(?=\w*\d)[A-Z\d]{6}\b", f" {used}")
    return sorted(shared, key=lambda word: (-len(word), word))[:RENAMED] + sorted(set(folders_and_ids))


def ending(copy: int) -> str:
    return "x" + "".join("bcdfghklmn"[int(digit)] for digit in str(copy)) + "o" if copy else ""


def variant(kind: str, number: int, copy: int) -> WholeEpisode:
    """A real run, whose own names have an ending that only this copy gives them. Copy 0 is the run itself."""
    run, names = originals(kind)[number], own_names(kind, number)
    info = replace(run.info, id=f"{kind}-{number}-{copy}")
    if not (copy and names):
        return replace(run, info=info)
    pattern, longer = re.compile(rf"\b(?:{'|'.join(names)})\b"), rf"\g<0>{ending(copy)}"

    def rename(text: str) -> str:
        return pattern.sub(longer, text)

    def renamed(step: Step) -> Step:
        action = step.action and actions.rewrite(step.action, rename)
        return replace(step, action=action, observation=rename(step.observation))

    info = replace(info, task=rename(info.task), observation=rename(info.observation))
    return replace(run, info=info, steps=[renamed(step) for step in run.steps])


def mixture(first_copy: int = 0) -> Iterator[tuple[str, int, int]]:
    """Runs without end, as arguments of `variant`. The kind that is furthest behind its share is next."""
    steps: Counter[str] = Counter()
    turns = {kind: count() for kind in SOURCES}
    while True:
        kind = min(SOURCES, key=lambda kind: steps[kind] / SOURCES[kind][1])
        copy, number = divmod(next(turns[kind]), len(originals(kind)))
        steps[kind] += len(originals(kind)[number].steps)
        yield kind, number, first_copy + copy


def store_of(size: int) -> Path:
    """It is kept in results/ for as long as the schema stays the same. Measure a copy."""
    path = RESULTS / f"growth_{size}_{SCHEMA}.db"
    if not path.exists():
        RESULTS.mkdir(exist_ok=True)
        for stale in RESULTS.glob(f"growth_{size}_*"):
            stale.unlink()
        with Memory(unfinished := path.with_suffix(".part"), config=Config(fsync=False)) as memory:
            fill(memory, size)
        unfinished.rename(path)
    return path


def fill(memory: Memory, size: int) -> None:
    rng, runs, stored, facts = random.Random(0), mixture(), 0, 0
    while stored < size:
        batch = []
        for kind, number, copy in islice(runs, AT_ONCE):
            batch.append(with_ledger(variant(kind, number, copy)))
            stored += len(batch[-1].steps)
            while facts < stored // STEPS_PER_FACT and (names := own_names(kind, number)):
                key = f"{rng.choice(names)}{ending(copy)}.{rng.choice(ATTRIBUTES)}"
                memory.facts.set(key, f"{ending(facts + 1)}-{rng.randrange(10_000)}")
                facts += 1
            if stored >= size:
                break
        Merge(memory._engine.context, Contents(batch), None).run(lambda done: None)
        print(f"\rStoring {stored:,} of {size:,} steps", end="", file=sys.stderr)
    print(file=sys.stderr)


def with_ledger(run: WholeEpisode) -> WholeEpisode:
    """A decision before each step, and a hint in every third."""

    def decision(n: int, step: Step) -> Decision:
        source = StepSource(run.info.id, n, run.info.scope)
        hint = Hint(
            id=digest(run.info.id, n), kind="next_step", text=str(step.action)[:200], sources=(source,)
        )
        entries = () if n % 3 else (Entry("experience", hint, "shown"),)
        return Decision(
            step=n,
            compactions=0,
            request="",
            draft=None,
            status="spoke" if entries else "silent",
            reason="",
            tokens=0,
            seconds=0.0,
            at=step.at or run.info.started_at,
            entries=entries,
        )

    return replace(run, decisions=[decision(n, step) for n, step in enumerate(run.steps)])


def contents(memory: Memory) -> dict[str, int]:
    """What a store holds, to show that every part of it grows."""
    with memory._engine.store.database.transaction(write=False) as db:
        tables = "steps", "episodes", "decisions", "hints", "facts"
        counts = {table: db.execute(f"SELECT count(*) FROM {table}")[0][0] for table in tables}
        return counts | dict(db.execute("SELECT kind, count(*) FROM lessons GROUP BY kind"))


def found_again(memory: Memory) -> dict[str, dict[str, float]]:
    """Of lessons of every age, the share that a task or error that taught them brings up among its first 12.

    `behind_equals` is the share whose place is taken by 12 with the very same cue, as it must be for some.
    """
    rng, picker, shares = random.Random(0), random.Random(1), {}
    with memory._engine.store.read() as tx:
        for kind in ("procedure", "fix"):
            lessons = LessonTable(tx).page([memory.scope], [kind], ["active"], limit=10**9)
            sample, counts = rng.sample(lessons, min(SAMPLE, len(lessons))), Counter[str]()
            for lesson in sample:
                taught = picker.choice(LessonTable(tx).evidence(lesson.ref, 10**9))
                cue = list(dict.fromkeys(cue_at(tx, taught)))
                best = [each.ref for each in LessonTable(tx).match([memory.scope], kind, cue, FIRST)]
                if lesson.ref in best:
                    counts["found"] += 1
                else:
                    latest = (LessonTable(tx).evidence(ref, 1)[0] for ref in best)
                    equals = sum(set(cue_at(tx, each)) == set(cue) for each in latest)
                    counts["behind_equals" if equals == FIRST else "lost"] += 1
            shares[kind] = {way: counts[way] / len(sample) for way in ("found", "behind_equals", "lost")}
    return shares
