"""A store in PostgreSQL: two servers through faults, how fast it is written, and search beside SQLite's.

The database is a real one on loopback with its default durability, so every commit waits for the disk. The
texts are ALFWorld's recorded runs. The vectors are synthetic: clusters in 384 dimensions.

Usage: python benchmarks/postgresql.py [faults] [writes] [search] [--runs N] [--vectors N]
"""

import argparse
import json
import multiprocessing
import os
import random
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from itertools import chain, cycle, islice, product
from unittest.mock import patch

import numpy as np
from common import RESULTS, ROOT, TRAJECTORIES, calls, save, summary_ms

from hardwon import Config, Memory
from hardwon.admin.logs import Run, scan
from hardwon.search.passages import index_terms
from hardwon.store import Store
from hardwon.text.words import terms

sys.path.append(str(ROOT / "tests"))
from fleet import weather_faults
from postgres import Server

SECONDS, QUERIES, TRIES = 4, 100, 5


def faults() -> dict:
    """Acknowledging before the write is the control: it shows that a loss would be seen."""
    figures = {}
    for name, fsync in (("durable", "true"), ("control_without_fsync", "false")):
        settings = {"synchronous_commit": "off", "wal_writer_delay": "10s"}  # which only fsync overrides
        with patch.dict(os.environ, HARDWON_FSYNC=fsync), Server(**settings) as server:
            figures[name] = weather_faults(server, episodes=200, steps_between=400, scopes=4)
    return figures


def write(url: str, scope: str, runs: list[Run], together, advise: bool) -> tuple[list[float], float, float]:
    """The time of each step, and in all: how long the scope was locked, and this process's CPU time."""
    times, locked = [], []
    with Memory(url, scope=scope, config=Config()) as memory:
        store = memory._engine.store

        @contextmanager
        def measured(scopes=()):
            with Store.write(store, scopes) as tx:
                began = time.perf_counter()
                yield tx
            locked.append(time.perf_counter() - began)

        store.write = measured
        together.wait()
        end, cpu = time.perf_counter() + SECONDS, time.process_time()
        for run in cycle(runs):
            episode = memory.episode(run.task)
            for call in calls(run):
                started = time.perf_counter()
                episode.record(call.action, call.observation)
                if advise:
                    episode.advise()
                times.append(time.perf_counter() - started)
            episode.finish(success=True)
            if time.perf_counter() > end:
                break
    return times, sum(locked), time.process_time() - cpu


def writes(runs: list[Run]) -> dict:
    """From processes that do nothing else, and share the machine with the database.

    A scope can take no more steps a second than 1000 / locked_ms, however many machines there are.
    """
    figures = {"cores": multiprocessing.cpu_count()}
    with Server() as server, multiprocessing.Manager() as manager:
        for advise, (processes, scopes) in product((False, True), ((1, 1), (4, 1), (4, 4))):
            url, together = server.url(), manager.Barrier(processes)
            jobs = [(url, f"s{n % scopes}", runs[n::processes], together, advise) for n in range(processes)]
            with multiprocessing.Pool(processes) as pool:
                each, locked, cpu = zip(*pool.starmap(write, jobs, 1), strict=True)
            times = list(chain(*each))
            figures[f"record{' and advise' * advise}: {processes} processes, {scopes} scopes"] = {
                "per_second": len(times) / max(SECONDS, *map(sum, each)),
                "ms": summary_ms(times),
                "locked_ms": 1000 * sum(locked) / len(times),
                "client_cpu_ms": 1000 * sum(cpu) / len(times),
            }
    return figures


def timed(store: Store, question: Callable, queries: list) -> tuple[list, list[float]]:
    answers, times = [], []
    for query in queries:
        started = time.perf_counter()
        with store.read() as tx:
            answers.append(question(tx, query))
        times.append(time.perf_counter() - started)
    return answers, times


def words(ours: Store, sqlite: Store, runs: list[Run]) -> dict:
    """Many steps have equal scores, so ours are judged by the scores that SQLite gives them."""
    for store in (ours, sqlite):
        for n, run in enumerate(runs):
            with store.write() as tx:
                episode = tx.episodes.add("s", str(n), run.task, "", datetime.now(UTC)).ref
                steps = {i: index_terms(str(c.action), c.observation) for i, c in enumerate(calls(run))}
                tx.passages.add("s", episode, {None: index_terms(run.task), **steps})
    asked = random.Random(0).choices(runs, k=QUERIES)
    texts = [run.task if n % 2 else str(calls(run)[-1].action) for n, run in enumerate(asked)]
    queries = [list(dict.fromkeys(terms(text))) for text in texts]

    def best(tx, query: list[str]) -> list[tuple[int, float]]:
        return tx.passages.match(["s"], query, 30)

    found, _ = timed(ours, best, queries)
    # In turns, and the quickest of several tries, so that a busy machine slows both alike.
    times = [[min(timed(store, best, [query] * TRIES)[1]) for store in (ours, sqlite)] for query in queries]
    ms, sqlite_ms = (summary_ms(each) for each in zip(*times, strict=True))
    ranked, _ = timed(sqlite, lambda tx, query: tx.passages.match(["s"], query, 10**6), queries)
    shares = []
    for some, whole in zip(found, ranked, strict=True):
        scores = dict(whole)
        shares.append(sum(scores[ref] for ref, _ in some[:10]) / sum(score for _, score in whole[:10]))
    return {
        "passages": sum(1 + len(calls(run)) for run in runs),
        "ms": ms,
        "sqlite_ms": sqlite_ms,
        "share_of_sqlites_top_10_score": {"mean": statistics.fmean(shares), "least": min(shares)},
    }


def vectors(store: Store, size: int) -> dict:
    """Recall against an exact scan, in a scope with three quarters of the vectors and in another."""
    draw = np.random.default_rng(0)
    centres = draw.normal(size=(200, 384))

    def some(count: int) -> np.ndarray:
        rows = centres[draw.integers(len(centres), size=count)] + draw.normal(size=(count, 384))
        return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype("<f4")

    scopes, figures = {"large": some(size * 3 // 4), "small": some(size // 4)}, {}
    refs: dict[str, list[int]] = {scope: [] for scope in scopes}
    started = time.perf_counter()
    for scope, rows in scopes.items():
        for start in range(0, len(rows), 250):
            with store.write() as tx:
                episode = tx.episodes.add(scope, str(start), "task", "", datetime.now(UTC)).ref
                tx.passages.add(scope, episode, {n: ["word"] for n in range(len(rows[start : start + 250]))})
                new = [passage.ref for passage in tx.passages.without_vector(scope, limit=250)]
                made = {ref: (str(ref), row.tobytes()) for ref, row in zip(new, rows[start:], strict=False)}
                tx.passages.add_vectors(scope, made)
                refs[scope] += new
    figures["added_per_second"] = size / (time.perf_counter() - started)
    for scope, rows in scopes.items():
        queries = list(some(QUERIES))
        found, times = timed(store, lambda tx, q, s=scope: tx.passages.nearest([s], q.tobytes(), 30), queries)
        best = [{refs[scope][n] for n in np.argsort(-rows @ query)[:10]} for query in queries]
        recall = [len(true & dict(got[:10]).keys()) / 10 for true, got in zip(best, found, strict=True)]
        figures[scope] = {
            "vectors": len(rows),
            "ms": summary_ms(times),
            "recall_at_10": statistics.fmean(recall),
        }
    return figures


def search(runs: list[Run], size: int) -> dict:
    with Server(shared_buffers="256MB") as server:
        with closing(Store.open(server.url())) as ours, closing(Store.open(":memory:")) as sqlite:
            by_words = words(ours, sqlite, runs)
        with closing(Store.open(server.url())) as store:
            return {"words": by_words, "vectors": vectors(store, size)}


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=["faults", "writes", "search"])
    parser.add_argument("--runs", type=int, default=None)
    parser.add_argument("--vectors", type=int, default=20_000)
    options = parser.parse_args()
    runs = list(islice((run for file in scan([TRAJECTORIES]) for run in file.runs), options.runs))
    parts = {
        "faults": faults,
        "writes": lambda: writes(runs),
        "search": lambda: search(runs, options.vectors),
    }
    earlier = RESULTS / "postgresql.json"
    figures = json.loads(earlier.read_text()) if earlier.exists() else {}
    for name in options.parts:
        figures[name] = parts[name]()
        text = save("postgresql", figures)
    print(text)


if __name__ == "__main__":
    main()
