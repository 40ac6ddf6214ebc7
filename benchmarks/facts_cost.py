"""What `facts.set` and `facts.get` cost as a store grows, beside one MiniLM embedding.

    python benchmarks/facts_cost.py [--sizes 10000 100000] [--rounds 30]

It needs the 'local' extra. The stores and the embedder take turns, so that a busy machine slows all alike.
Half of the timed `set`s replace a value and half add a key.
"""

from __future__ import annotations

import argparse
import os
import platform
import random
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from common import Yardstick, save

from hardwon import Memory

CALLS_PER_ROUND = 100
EMBEDDINGS_PER_ROUND = 5
TEXTS = {
    "fact": "service4711.port = 6543",
    "step": (
        "psql -h staging-db.internal -p 5432 -U billing -f migrations/0042_add_invoices.sql\n"
        'psql: error: connection to server at "staging-db.internal" (10.0.4.17), port 5432 failed: Connection'
        " refused\nIs the server running on that host and accepting TCP/IP connections?"
    ),
}


def key(n: int) -> str:
    return f"service{n // 4}.{('port', 'owner', 'replicas', 'timeout')[n % 4]}"


def timed(call: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    call(*arguments)
    return 1000 * (time.perf_counter() - start)


def measure(sizes: list[int], rounds: int, folder: Path) -> dict[str, list[float]]:
    rng, yardstick = random.Random(0), Yardstick()
    times = defaultdict(list)
    with ExitStack() as stack:
        stores = {size: stack.enter_context(Memory(folder / f"{size}.db")).facts for size in sizes}
        for size, facts in stores.items():
            print(f"Storing {size:,} facts", file=sys.stderr)
            for n in range(size):
                facts.set(key(n), rng.randrange(10**6))
        for turn in range(rounds):
            for size, facts in stores.items():
                for call in range(CALLS_PER_ROUND):
                    n = rng.randrange(size) if call % 2 else size + (turn * CALLS_PER_ROUND + call) // 2
                    times[f"set_{size}"].append(timed(facts.set, key(n), rng.randrange(10**6)))
                for _ in range(CALLS_PER_ROUND):
                    times[f"get_{size}"].append(timed(facts.get, key(rng.randrange(size))))
            yardstick.time(TEXTS, EMBEDDINGS_PER_ROUND)
    return times | {f"embed_{name}": [1000 * s for s in each] for name, each in yardstick.seconds.items()}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--sizes", type=int, nargs=2, default=[10_000, 100_000])
    parser.add_argument("--rounds", type=int, default=30)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        times = measure(options.sizes, options.rounds, Path(folder))

    small, large = options.sizes
    results: dict[str, object] = {"machine": f"{platform.machine()}, {os.cpu_count()} cores"}
    for average in (statistics.median, statistics.mean):
        ms = {name: average(samples) for name, samples in times.items()}
        results[average.__name__] = {
            "ms": {name: round(value, 4) for name, value in ms.items()},
            "growth": {
                call: round(ms[f"{call}_{large}"] / ms[f"{call}_{small}"], 2) for call in ("set", "get")
            },
            **{
                f"share_of_embedding_a_{text}": {
                    call: round(ms[f"{call}_{large}"] / ms[f"embed_{text}"], 3) for call in ("set", "get")
                }
                for text in TEXTS
            },
        }
    print(save("facts_cost", results))


if __name__ == "__main__":
    main()
