"""hardwon, mem0 and LangGraph's SqliteStore on the same texts and the same vectors, in one run.

Usage: python benchmarks/peers/run.py OUR_PYTHON PEERS_PYTHON [--sizes 10000,100000] [--stores NAMES]

Above 100,000 the corpus is synthetic, and only hardwon runs. Results are saved after each size.
"""

import argparse
import json
import math
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

sys.path.insert(1, str(Path(__file__).parents[1]))

import corpus
from common import RESULTS, save, summary_ms
from plot import plot
from stores import STORES, read

WRITES, ROUNDS = 840, 5  # in all, enough for hardwon to seal a segment and a block
REPORTED = 200  # queries; the others are for tuning
FILE = 100_000  # texts
PEERS = ("SqliteStore", "mem0")


def measure(size: int, names: list[str], our_python: str, peers_python: str) -> dict[str, dict[str, object]]:
    real = source = RESULTS / "peers/corpus"
    corpus.ensure(real)
    if size > corpus.TEXTS:
        corpus.enlarge(real, source := RESULTS / f"peers/synthetic-{size}", size)
        names = ["hardwon"]
    with (source / "texts.jsonl").open() as lines:
        texts = [json.loads(line) for line in islice(lines, size)]
    vectors = np.load(source / "texts.npy", mmap_mode="r")[:size]
    queries, asked = read(source / "queries.jsonl")[:REPORTED], np.load(source / "queries.npy")
    scores = asked[:REPORTED] @ vectors.T
    tenth = np.array([np.partition(row, -10)[-10] for row in scores]) - 1e-6  # a tie counts

    with tempfile.TemporaryDirectory(dir=RESULTS) as made:  # not in /tmp, which may be in memory
        folder = Path(made)

        def give(name: str, some: list[str], theirs: np.ndarray) -> None:
            (folder / f"{name}.jsonl").write_text("".join(json.dumps(text) + "\n" for text in some))
            np.save(folder / f"{name}.npy", np.vstack([theirs[: len(some)], asked[-1]]))

        def run(job: str, name: str) -> dict:
            python = our_python if name.startswith("hardwon") else peers_python
            command = [python, str(Path(__file__).with_name("worker.py")), job, name, made]
            done = subprocess.run(command, capture_output=True, text=True)
            if done.returncode:
                sys.exit(f"{job} failed for {name}:\n{done.stderr}")
            return json.loads(done.stdout.splitlines()[-1])

        give("texts", texts, vectors)
        for n, text in run("redacted", "hardwon")["changed"]:
            texts[n] = text
        give("texts", texts, vectors)
        rows = {text: n for n, text in enumerate(texts)}
        give("queries", queries, asked)
        (folder / "queries.bin").write_bytes(asked.tobytes())
        figures: dict[str, dict[str, object]] = {}
        floor = ["bare SQLite"] * (len(names) > 1)
        for name in names + floor:
            (folder / name).mkdir()
            for start in range(0, size, FILE):
                STORES[name].prepare(texts[start : start + FILE], folder / name / f"{start:08}.jsonl")
            figures[name] = {"imported_per_second": size / run("load", name)["seconds"]}
            for file in (folder / name).glob("*.jsonl"):
                file.unlink()
            figures[name]["disk_mb"] = sum(f.stat().st_size for f in (folder / name).rglob("*")) / 2**20

        # The stores take turns, so that a busy spell of the machine slows them alike.
        os.sync()  # or they would be timed while the disk catches up
        searches, starts = {name: [] for name in names}, {name: [] for name in names}
        for name in names * ROUNDS:
            if name == "mem0" and size > 10_000 and searches[name]:
                continue  # it reads every point to open, which takes too long to repeat
            searches[name].append(run("search", name))
            started = time.time()
            starts[name].append(run("cold", name)["at"] - started)
        for name in names:
            first, seconds = searches[name][0], [each for one in searches[name] for each in one["seconds"]]
            found = (run("nearest", name) if name == "hardwon" else first)["found"]
            right = [scores[n, rows[text]] >= tenth[n] for n, some in enumerate(found) for text in some]
            figures[name] |= {
                "search_ms": summary_ms(seconds),
                "first_ten_searches_seconds": statistics.median(
                    sum(one["seconds"][:10]) for one in searches[name]
                ),
                "recall_at_10": sum(right) / (10 * len(found)),
                "peak_mb": first["peak_mb"],
                "cold_start_seconds": statistics.median(starts[name]),
            }

        variants = [name for name in STORES if name not in names and name.partition(",")[0] in names]
        for name in variants:
            shutil.copytree(folder / name.partition(",")[0], folder / name)
        os.sync()
        writes = {name: [] for name in names + floor + variants}
        for turn, name in enumerate([*writes] * ROUNDS):
            if name == "mem0" and size > 10_000 and writes[name]:
                continue
            give("writes", [f"{text} {turn}" for text in texts[:WRITES]], vectors)
            written = run("write", name)
            writes[name] += written["seconds"]
            figures.setdefault(name, {})["durability"] = written["durability"]
        for name, seconds in writes.items():
            figures[name]["write_ms"] = summary_ms(seconds)
        give("writes", [f"{text} again" for text in texts[:WRITES]], vectors)
        for name in names:
            figures[name]["search_after_write_ms"] = summary_ms(run("mixed", name)["seconds"])
    return figures


def ratios(figures: dict[str, dict]) -> dict[str, float]:
    """How many times as fast hardwon is as whichever peer is the fastest at each thing.

    Writes are set against those that sync as hardwon's do, in whichever journal mode suits the peer.
    """

    def ratio(ours: str, figure: str, cost: Callable[[Any], float]) -> float:
        synced = figures[ours]["durability"]["synchronous"]
        alike = [
            each[figure]
            for name, each in figures.items()
            if name.startswith(PEERS) and figure in each and each["durability"]["synchronous"] == synced
        ]
        return min(map(cost, alike), default=math.nan) / cost(figures[ours][figure])

    found = {
        "search": ratio("hardwon", "search_ms", itemgetter("median")),
        "search_after_write": ratio("hardwon", "search_after_write_ms", itemgetter("median")),
        "cold_start": ratio("hardwon", "cold_start_seconds", float),
        "write": ratio("hardwon", "write_ms", itemgetter("mean")),
        "write_without_fsync": ratio("hardwon, no fsync", "write_ms", itemgetter("mean")),
        "import": ratio("hardwon", "imported_per_second", lambda rate: 1 / rate),
    }
    return {what: times for what, times in found.items() if not math.isnan(times)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("our_python")
    parser.add_argument("peers_python")
    parser.add_argument("--sizes", default="10000,100000,1000000")
    parser.add_argument("--stores", default="hardwon,SqliteStore,mem0")
    given = parser.parse_args()
    results = {}
    for size in map(int, given.sizes.split(",")):
        figures = measure(size, given.stores.split(","), given.our_python, given.peers_python)
        results[size] = {
            "synthetic": size > corpus.TEXTS,
            "stores": figures,
            "times_as_fast": ratios(figures),
        }
        save("peers", results)
        print(json.dumps({size: results[size]}), flush=True)
    plot(results, RESULTS / "peers.png")  # docs/peers.png is a copy of a whole run's
