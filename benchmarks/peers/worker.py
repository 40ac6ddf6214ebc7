"""One measurement of one store, in a process of its own. It runs in the store's environment.

Usage: python worker.py JOB STORE FOLDER. The folder holds what `run.py` prepared; a line of JSON is printed.
"""

import json
import sys
import time
from pathlib import Path

from stores import RUN, SIZE, STORES, Lookup, read

LONGEST_SEARCHING = 2.0  # seconds, unless ten queries take longer


def lookup(stem: Path) -> tuple[list[str], Lookup]:
    """Texts, and an embedder that has their vectors ready. Any other text gets the same as in `cold`."""
    import numpy as np

    texts = read(stem.with_suffix(".jsonl"))
    vectors, rows = np.load(stem.with_suffix(".npy")), {text: n for n, text in enumerate(texts)}
    assert len(vectors) == len(texts) + 1
    return texts, lambda wanted: vectors[[rows.get(text, -1) for text in wanted]]


def redacted(name: str, folder: Path) -> dict[str, object]:
    """The texts that hardwon would change. Another version, or another Python, may have made the corpus."""
    from hardwon.text.redact import redact

    texts = enumerate(read(folder / "texts.jsonl"))
    return {"changed": [(n, stored) for n, text in texts if (stored := redact(text)) != text]}


def load(name: str, folder: Path) -> dict[str, object]:
    _, embed = lookup(folder / "texts")
    store = STORES[name](folder / name, embed)
    if name.startswith("hardwon"):
        import hardwon.admin.transfer  # noqa: F401 - the others have imported all that they need by now
    started = time.perf_counter()
    for file in sorted((folder / name).glob("*.jsonl")):
        store.load(file)
    store.close()
    return {"seconds": time.perf_counter() - started}


def search(name: str, folder: Path) -> dict[str, object]:
    queries, embed = lookup(folder / "queries")
    store = STORES[name](folder / name, embed)
    seconds, found = [], []
    for query in queries:
        started = time.perf_counter()
        found.append(store.search(query))
        seconds.append(time.perf_counter() - started)
        if len(seconds) >= 10 and sum(seconds) > LONGEST_SEARCHING:
            break
    assert all(len(texts) == 10 for texts in found)
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    store.close()
    return {"seconds": seconds, "found": found, "peak_mb": int(status["VmHWM"].split()[0]) / 1024}


def nearest(name: str, folder: Path) -> dict[str, object]:
    queries, embed = lookup(folder / "queries")
    store = STORES[name](folder / name, embed)
    found = [store.nearest(query) for query in queries]
    store.close()
    return {"found": found}


def write(name: str, folder: Path) -> dict[str, object]:
    texts, embed = lookup(folder / "writes")
    store = STORES[name](folder / name, embed)
    seconds = []
    for text in texts:
        started = time.perf_counter()
        store.write(text)
        seconds.append(time.perf_counter() - started)
    with store.connection() as database:
        durability = {
            pragma: database.execute(f"PRAGMA {pragma}").fetchone()[0]
            for pragma in ("journal_mode", "synchronous")
        }
    store.close()
    return {"seconds": seconds[RUN:], "durability": durability}  # the first ones wait for imports


def mixed(name: str, folder: Path) -> dict[str, object]:
    """A search after each write, which must first take that in."""
    texts, embed = lookup(folder / "writes")
    store = STORES[name](folder / name, embed)
    seconds = []
    for text in texts[:200]:
        store.write(text)
        started = time.perf_counter()
        store.search(text)
        seconds.append(time.perf_counter() - started)
        if len(seconds) >= 10 and sum(seconds) > LONGEST_SEARCHING:
            break
    store.close()
    return {"seconds": seconds}


def cold(name: str, folder: Path) -> dict[str, object]:
    """It imports nothing that the store does not."""
    query, stored = read(folder / "queries.jsonl")[0], (folder / "queries.bin").read_bytes()

    def embed(texts: list[str]) -> memoryview:
        return memoryview(stored[: 4 * SIZE] if texts == [query] else stored[-4 * SIZE :]).cast(
            "f", (1, SIZE)
        )

    assert len(STORES[name](folder / name, embed).search(query)) == 10
    return {"at": time.time()}


if __name__ == "__main__":
    job, name, folder = sys.argv[1:]
    jobs = {each.__name__: each for each in (redacted, load, search, nearest, write, mixed, cold)}
    print(json.dumps(jobs[job](name, Path(folder))))
