"""AdaMEM's comparison, with a large model as the agent: no memory, one plan, each step, and equal tokens.

    python benchmarks/large_model.py run alfworld|hotpotqa FOLDER [--tasks N] [--jobs N]
    python benchmarks/large_model.py waiting FOLDER

While `run` waits, give each token from `waiting` to a fresh agent, in these words:

    Run `FOLDER/answer TOKEN`. It prints a prompt. Reply with `FOLDER/answer TOKEN "YOUR REPLY"`, which prints
    the next; go on until it says to stop. Do the task as well as you can, and find things out by its actions
    rather than from memory. Run nothing else and read no files.

The prompts are those of `hardwon eval --model`, which is the way for a model that has an API. One that has
been answered gets the same reply again, as under greedy decoding. So arms differ only where their prompts do,
and a second `run` asks only what a change to the memory has changed.

ALFWorld's memory holds the expert runs. HotpotQA's holds the agent's own runs on the train split, which come
first. Its questions have nothing in common, so one agent may take all the tokens that wait at one time.
"""

import argparse
import functools
import tempfile
from dataclasses import dataclass
from pathlib import Path

import relay
from common import DATA, RESULTS, TRAJECTORIES, unpack_games

from hardwon import Config, Memory
from hardwon.admin.transfer import import_files
from hardwon.cli.comparison import print_report
from hardwon.lab.evaluation import runner
from hardwon.lab.evaluation.interactive import Interactive
from hardwon.lab.evaluation.practice import remember
from hardwon.lab.evaluation.settings import Settings
from hardwon.lab.evaluation.suite import Outcome
from hardwon.lab.evaluation.suites.alfworld import Alfworld
from hardwon.lab.evaluation.suites.hotpotqa import Hotpotqa
from hardwon.lab.evaluation.usage import Decoding
from hardwon.lab.evaluation.world import Worlds

# On HotpotQA our memory is silent, so the control is matched with examples that are always shown.
ARMS = {
    "alfworld": ("off", "static", "adaptive", "matched"),
    "hotpotqa": ("off", "static", "adaptive", "synapse", "matched"),
}
TASKS = {"alfworld": 18, "hotpotqa": 50}
PRACTICE, PRACTISING = 150, 3  # questions, agents

workers_relay = functools.cache(relay.Relay)


@dataclass(frozen=True, slots=True)
class Relayed(Interactive):
    folder: Path = Path()
    fresh: bool = True  # an agent for each run, and not one for each worker
    actor = "a large language model"

    def play(self, task: str, arm: str, store: Path, seed: int, previous: Outcome | None = None) -> Outcome:
        model = (relay.Relay if self.fresh else workers_relay)(self.folder)
        settings = Settings(model=model, decoding=Decoding(cache=self.folder / "replies"))
        outcome = Interactive(self.worlds, settings, self.indexes).play(task, arm, store, seed, previous)
        if self.fresh:
            relay.close(model.box)
        return outcome


def practise(memory: Memory, train: Relayed) -> None:
    tasks = runner.choose(train, ["off"], PRACTICE, 0)
    practice = runner.compare(train, tasks, ["off"], jobs=PRACTISING)
    print_report(practice)
    remember(memory, practice)


def run(name: str, folder: Path, count: int, jobs: int) -> None:
    relay.prepare(folder)
    with tempfile.TemporaryDirectory() as scratch:
        snapshot = Path(scratch, "experience.db")
        with Memory(snapshot, config=Config(fsync=False)) as memory:
            worlds: Worlds
            if name == "alfworld":
                unpack_games("valid_unseen", scratch)
                worlds = Alfworld(Path(scratch), "valid_unseen")
                [imported] = import_files(memory, [TRAJECTORIES], success=True, rescope=True)
                assert not imported.error, imported.error
            else:
                worlds = Hotpotqa(DATA / name, "dev")
                practise(memory, Relayed(Hotpotqa(DATA / name, "train"), folder=folder, fresh=False))
                for box in (folder / "boxes").iterdir():
                    relay.close(box)
        suite, arms = Relayed(worlds, indexes=Path(scratch), folder=folder), ARMS[name]
        for arm in arms:
            suite.build_index(arm, snapshot)
        tasks = runner.choose(suite, arms, count, 0)
        out = RESULTS / f"large-model-{name}"
        print_report(runner.compare(suite, tasks, arms, snapshot=snapshot, jobs=jobs, out=out))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    verbs = parser.add_subparsers(dest="verb", required=True)
    running = verbs.add_parser("run")
    running.add_argument("suite", choices=TASKS)
    running.add_argument("--tasks", type=int)
    running.add_argument("--jobs", type=int, default=8, help="runs that wait for an agent at once")
    for verb in (running, verbs.add_parser("waiting")):
        verb.add_argument("folder", type=lambda name: Path(name).resolve())
    given = parser.parse_args()
    if given.verb == "run":
        run(given.suite, given.folder, given.tasks or TASKS[given.suite], given.jobs)
    else:
        print(*relay.waiting(given.folder), sep="\n")
