"""What a step of memory costs with 60,628 steps stored, beside one MiniLM embedding timed in the same run.

Usage: python benchmarks/step_cost.py [TRAJECTORIES]
"""

import json
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from hardwon import Config, Memory
from hardwon.search.embedders import OnnxEmbedder
from hardwon.traces import Call, Run, scan

ROOT = Path(__file__).parents[1]
TRAJECTORIES = ROOT.parent / "shared/data/alfworld/train_expert_trajectories.jsonl.gz"
EPISODES = 100
STATE_STEPS = 4  # with the task, about the 128 tokens that MiniLM is set to read


def main(trajectories: Path) -> dict[str, object]:
    runs = random.Random(0).sample(next(scan([trajectories])).runs, EPISODES)
    embed = OnnxEmbedder("local")
    embed(["warm up"])
    times: dict[str, list[float]] = {"step": [], "first_step": [], "embed_state": [], "embed_step": []}
    spoke = 0

    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder, "memory.db")
        started = time.perf_counter()
        command = [
            sys.executable,
            "-m",
            "hardwon",
            "import",
            str(trajectories),
            "--success",
            "--store",
            str(store),
        ]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        import_seconds = time.perf_counter() - started
        disk = store.stat().st_size

        # With no cooldown every step does the full work, whether or not the replayed action follows the hint.
        with Memory(store, config=Config(cooldown=0)) as memory:
            stored = sum(episode.steps for episode in memory.episodes(limit=10**9))
            for run in runs:
                episode = memory.episode(run.task, observation=run.observation)
                for n, call in enumerate(calls(run)):
                    started = time.perf_counter()
                    guidance = episode.advise()
                    episode.record(call.action, call.observation)
                    times["step"].append(time.perf_counter() - started)
                    times["first_step"] += times["step"][-1:] if n == 0 else []
                    assert guidance.status != "failed", guidance.reason
                    spoke += guidance.status == "spoke"
                # Episode by episode, so that a busy spell of the machine slows both alike.
                texts = [f"{call.action}\n{call.observation}" for call in calls(run)]
                state = "\n".join([run.task, *texts[-STATE_STEPS:]])
                for name, text in (("embed_state", state), ("embed_step", texts[len(texts) // 2])):
                    started = time.perf_counter()
                    embed([text])
                    times[name].append(time.perf_counter() - started)
                time.sleep(0.1)  # the embedder's threads spin for a while after each call

    median = {name: statistics.median(values) * 1000 for name, values in times.items()}
    return {
        "steps_stored": stored,
        "steps_timed": len(times["step"]),
        "share_spoken": spoke / len(times["step"]),
        "median_ms": median,
        "mean_step_ms": statistics.fmean(times["step"]) * 1000,
        "step_over_state_embedding": median["step"] / median["embed_state"],
        "step_over_step_embedding": median["step"] / median["embed_step"],
        "import_seconds": import_seconds,
        "peak_mb_with_embedder": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        "store_mb": disk / 2**20,
    }


def calls(run: Run) -> list[Call]:
    return [event for event in run.events if isinstance(event, Call)]


if __name__ == "__main__":
    report = json.dumps(main(Path(sys.argv[1]) if sys.argv[1:] else TRAJECTORIES), indent=2)
    (ROOT / "results").mkdir(exist_ok=True)
    (ROOT / "results/step_cost.json").write_text(report + "\n")
    print(report)
