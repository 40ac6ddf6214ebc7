"""Train SmolLM2 to write strategies on rows from ALFWorld runs, and measure it before and after.

Usage: python benchmarks/train_strategy.py [--validate] [options of hardwon train strategy]

The model-free actor plays, and the model-free writer is the teacher. Rows come from valid_train. The states
and tasks that are reported come from valid_unseen. To choose settings, use --validate, which trains once and
scores states from other games of valid_train. Each stage is saved in results/ as it ends, and not run again.
"""

import functools
import json
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict, replace

import peft
import torch
import transformers
from common import RESULTS, TRAJECTORIES, unpack_games

from hardwon import Memory, ModelReply, ModelRequest
from hardwon.lab.evaluation.arms import ARMS
from hardwon.lab.evaluation.play import play
from hardwon.lab.evaluation.suites.alfworld import Alfworld
from hardwon.lab.evaluation.usage import Tally
from hardwon.lab.training.run import Settings
from hardwon.memories.experience.names import FUNCTION_WORDS
from hardwon.models.local import encode
from hardwon.text.words import words

OUT = RESULTS / "train-strategy"
ROW_GAMES, ROWS, TASKS, STATES = 60, 200, 20, 50
MAX_TOKENS = 256  # as the advisor asks


def hardwon(*args):
    command = [sys.executable, "-m", "hardwon", *map(str, args), "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def saved(name, work, *args):
    file = OUT / f"{name}.json"
    if not file.exists():
        result = work(*args)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(result, indent=1))
        print(f"saved {name}", file=sys.stderr, flush=True)
    return json.loads(file.read_text())


@functools.cache
def games(split):
    """The split, and its tasks in a fixed random order."""
    if not (OUT / "json_2.1.1" / split).exists():
        unpack_games(split, OUT)
    worlds = Alfworld(OUT, split)
    tasks = list(worlds.tasks())
    random.Random(0).shuffle(tasks)
    return worlds, tasks


def run(split, number, arm, store, writer=None, **settings):
    """Play one game. Returns its score, and all that its strategy writer was asked and replied."""
    worlds, tasks = games(split)
    world = worlds.world(tasks[number])
    config = replace(ARMS[arm].config, model_timeout=3600, token_cap=10**9, **settings)
    tally = Tally()
    model = tally.counting(writer) if writer else None
    with Memory(store, model=model, advisors=ARMS[arm].advisors, config=config) as memory:
        outcome = play(world, memory, arm, worlds.player(world.task, 0), worlds.max_steps, tally)
        if outcome.error:
            sys.exit(f"{tasks[number]}: {outcome.error}")
        with memory._engine.store.read() as tx:
            notes = tx.notes.history(tx.episodes.refs(memory.scope)[-1])
    return {"score": outcome.score, "steps": outcome.steps, "states": [note.detail for note in notes]}


def run_apart(split, number, writer=None, arm="auto"):
    """From the expert runs alone, so that no game teaches another."""
    with tempfile.TemporaryDirectory() as folder:
        return run(split, number, arm, shutil.copy(OUT / "experience.db", folder), writer)


def learn():
    experts = TRAJECTORIES
    return hardwon("import", experts, "--success", "--store", OUT / "experience.db")


def record_rows():
    """The actor drafts as in `high`, but every draft gets a strategy.

    In `high` only a draft that departs from the evidence does, so both filters would keep the same rows.
    """
    store = shutil.copy(OUT / "experience.db", OUT / "rows.db")
    return [run("valid_train", number, "high", store, strategy="max")["score"] for number in range(ROW_GAMES)]


def train(folder, by, options):
    started = time.monotonic()
    summary = hardwon(
        *("train", "strategy", "--store", OUT / "rows.db", "--filter", by, "--rows", ROWS),
        *("--out", OUT / folder / "adapter", *options),
    )
    return summary | {"seconds": round(time.monotonic() - started)}


class Writer:
    """Greedy, as `local:` is, but cheaper: with the adapter merged, and guessing ahead from the prompt."""

    def __init__(self, adapter=None):
        self.name = str(adapter or "untrained")
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(Settings().model)
        model = transformers.AutoModelForCausalLM.from_pretrained(Settings().model, dtype=torch.float32)
        if adapter:
            model = peft.PeftModel.from_pretrained(model, adapter).merge_and_unload()
        self._model = model.eval()

    def complete(self, request):
        prompt = torch.tensor([encode(self._tokenizer, request)])
        reply = self._model.generate(
            prompt,
            attention_mask=torch.ones_like(prompt),
            max_new_tokens=request.max_tokens,
            do_sample=False,
            prompt_lookup_num_tokens=10,
            max_matching_ngram_size=4,
        )[0, prompt.shape[1] :].tolist()
        text = self._tokenizer.decode(reply, skip_special_tokens=True)
        return ModelReply(text=text, cut_off=self._tokenizer.eos_token_id not in reply)

    def answer(self, states):
        asked = (ModelRequest(system=s["system"], prompt=s["prompt"], max_tokens=MAX_TOKENS) for s in states)
        return [asdict(self.complete(request)) for request in asked]


def is_well_formed(reply, state):
    """A whole reply of one to three bullets and no more. Each names an action, and ends by citing a lead."""
    lines = reply["text"].strip().splitlines()
    cited = {int(number) for number in re.findall(r"\[(\d+)\]", reply["text"])}
    return (
        not reply["cut_off"]
        and 1 <= len(lines) <= 3
        and all(re.fullmatch(r"[-*] [^`]*(`[^`]+`[^`]*)+\[\d+\]\.?", line.strip()) for line in lines)
        and cited <= set(range(1, len(state["leads"]) + 1))
    )


def is_faithful(reply, state):
    """It opens with the step that the runs support best, and says nothing that its evidence does not hold.

    All that is in backticks must be what is sought, or steps of the lead that is cited next, in that lead's
    order and with no repeat. Outside backticks there may be only the request's words and plain connectives.
    """
    text, leads = reply["text"], state["leads"]
    sought = re.findall(r"to find `([^`]+)`", state["prompt"])
    named = []
    for claim, number in re.findall(r"(?s)(.*?)\[(\d+)\]", text):
        steps = [span for span in re.findall(r"`([^`]+)`", claim) if span not in sought]
        lead = leads[int(number) - 1]
        held = iter(lead["now"] + lead["later"])
        if not all(step in held for step in steps):
            return False
        named += steps
    known = {*words(state["system"] + state["prompt"]), *FUNCTION_WORDS, "next", "until", "shows"}
    return named[:1] == leads[0]["now"][:1] and known.issuperset(words(re.sub(r"`[^`]+`", " ", text)))


def names_the_step(reply, state):
    return re.findall(r"`([^`]+)`", reply["text"])[:1] == state["leads"][0]["now"][:1]


def judge(replies, states):
    formed = [pair for pair in zip(replies, states, strict=True) if is_well_formed(*pair)]
    return {
        "states": len(states),
        "well_formed": len(formed),
        "names_the_step": sum(names_the_step(*pair) for pair in formed),
        "faithful": sum(is_faithful(*pair) for pair in formed),
        "same_as_teacher": sum(reply["text"].strip() == state["reply"] for reply, state in formed),
    }


def total(runs):
    states = [state for game in runs for state in game["states"]]
    return {
        "tasks": len(runs),
        "won": sum(game["score"] == 1 for game in runs),
        "mean_steps": sum(game["steps"] for game in runs) / len(runs),
        "strategies": len(states),
        "unusable": sum(not state["actions"] for state in states),
    }


def sample(runs, count):
    states = {state["prompt"]: state for game in runs for state in game["states"]}
    return random.Random(0).sample(list(states.values()), min(count, len(states)))


def validate(label, options):
    numbers = range(ROW_GAMES, ROW_GAMES + TASKS // 2)
    states = sample([saved(f"validation/{n}", run_apart, "valid_train", n) for n in numbers], STATES // 2)
    folder = f"{label}/step"
    training = saved(f"{folder}/training", train, folder, "step", options)
    replies = saved(f"{folder}/validation", lambda: Writer(OUT / folder / "adapter").answer(states))
    return {"training": training, "validation": judge(replies, states)}


def measure(label, options):
    def played(folder, writer=lambda: None, arm="auto"):
        game = lambda n: run_apart("valid_unseen", n, writer(), arm)  # noqa: E731
        return [saved(f"{folder}/game-{n}", game, n) for n in range(TASKS)]

    taught = played("teacher")
    states = sample(taught, STATES)
    replies = [{"text": state["reply"], "cut_off": False} for state in states]
    report = {
        "teacher": judge(replies, states) | total(taught),
        "teacher, for another state": judge(replies[1:] + replies[:1], states),
        "no memory": total(played("off", arm="off")),
        "plain retrieval": total(played("adaptive", arm="adaptive")),
    }
    for name in ("step", "outcome", "untrained"):
        trained = name != "untrained"
        folder = f"{label}/{name}" if trained else name
        training = {"training": saved(f"{folder}/training", train, folder, name, options)} if trained else {}
        writer = functools.cache(functools.partial(Writer, OUT / folder / "adapter" if trained else None))
        replies = saved(f"{folder}/held-out", lambda writer=writer: writer().answer(states))
        report[name] = judge(replies, states) | total(played(folder, writer)) | training
    (OUT / label / "report.json").write_text(json.dumps(report, indent=1))
    return report


if __name__ == "__main__":
    work = validate if "--validate" in sys.argv else measure  # read now, as the planner overwrites sys.argv
    options = [option for option in sys.argv[1:] if option != "--validate"]
    label = "-".join(words(" ".join(options))) or "defaults"
    OUT.mkdir(parents=True, exist_ok=True)
    saved("experience", learn)
    saved("rows", record_rows)
    print(json.dumps(work(label, options), indent=1))
