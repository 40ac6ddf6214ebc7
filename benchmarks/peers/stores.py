"""The three stores behind one interface. Each imports its library only when it is opened."""

import functools
import json
import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

Lookup = Callable[[Sequence[str]], object]  # texts to an array of their vectors
SIZE = 384
RUN = 20  # texts in an episode: its task, and then its steps
BATCH = 2000


def read(file: Path) -> list[str]:
    return [json.loads(line) for line in file.read_text().splitlines()]


class Hardwon:
    def __init__(self, folder: Path, lookup: Lookup, fsync: bool = True) -> None:
        from hardwon import Config, Memory

        self.memory = Memory(folder / "memory.db", embedder=lookup, config=Config(fsync=fsync))
        self.episode, self.written = None, 0

    @staticmethod
    def prepare(texts: list[str], file: Path) -> None:
        with file.open("w") as lines:
            for start in range(0, len(texts), RUN):
                task, *steps = texts[start : start + RUN]
                parts = (zip(("gpt", "human"), step.split("\n"), strict=True) for step in steps)
                turns = [{"from": who, "value": said} for part in parts for who, said in part]
                print(json.dumps({"id": f"run-{start}", "task": task, "turns": turns}), file=lines)

    def load(self, file: Path) -> None:
        from hardwon.admin.transfer import import_files

        [result] = import_files(self.memory, [file])
        assert result.error is None, result.error

    def write(self, text: str) -> None:
        if self.written % RUN == 0:
            self.episode = self.memory.episode(text)
        else:
            self.episode.record(*text.split("\n"))
        self.written += 1
        if self.written % RUN == 0:
            self.episode.finish()  # which stores the vectors

    def search(self, query: str) -> list[str]:
        return [hit.text for hit in self.memory.search(query, k=10)]

    def nearest(self, query: str) -> list[str]:
        """The vector half of a search, as deep as the search takes it. The word half is exact."""
        from hardwon.search.passages import passage_text

        engine = self.memory._engine
        with engine.store.read() as tx:
            refs = [ref for ref, _ in tx.passages.nearest(["default"], engine.vectors.of_query(query), 30)]
            return [passage_text(passage) for passage in tx.passages.get(refs[:10]).values()]

    def connection(self) -> AbstractContextManager:
        return self.memory._engine.store.database._exclusive()

    def close(self) -> None:
        self.memory.close()


class Peer:
    @staticmethod
    def prepare(texts: list[str], file: Path) -> None:
        file.write_text("".join(json.dumps(text) + "\n" for text in texts))

    def connection(self) -> AbstractContextManager:
        """To the SQLite file that its writes go to."""
        return self.database


class SqliteStore(Peer):
    def __init__(self, folder: Path, lookup: Lookup, pragmas: Sequence[str] = ()) -> None:
        import sqlite3

        from langgraph.store.sqlite import SqliteStore

        self.database = sqlite3.connect(folder / "store.db", check_same_thread=False, isolation_level=None)
        for pragma in pragmas:
            self.database.execute(f"PRAGMA {pragma}")
        index = {"dims": SIZE, "embed": lambda texts: lookup(texts).tolist(), "text_fields": ["text"]}
        self.store = SqliteStore(self.database, index=index)
        self.store.setup()

    def load(self, file: Path) -> None:
        from langgraph.store.base import PutOp

        puts = [PutOp(("agent",), f"{n:08}", {"text": text}) for n, text in enumerate(read(file))]
        for start in range(0, len(puts), BATCH):
            self.store.batch(puts[start : start + BATCH])

    def write(self, text: str) -> None:
        self.store.put(("agent",), os.urandom(8).hex(), {"text": text})

    def search(self, query: str) -> list[str]:
        return [item.value["text"] for item in self.store.search(("agent",), query=query, limit=10)]

    def close(self) -> None:
        self.database.close()


class Mem0(Peer):
    """With its default vector store, Qdrant in local mode, kept on disk."""

    def __init__(self, folder: Path, lookup: Lookup) -> None:
        os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=str(folder), OPENAI_API_KEY="unused")
        from types import SimpleNamespace

        from mem0 import Memory

        qdrant = {"path": str(folder / "qdrant"), "on_disk": True, "embedding_model_dims": SIZE}
        self.memory = Memory.from_config(
            {
                "vector_store": {"provider": "qdrant", "config": qdrant},
                "history_db_path": str(folder / "history.db"),
            }
        )
        self.database = self.memory.vector_store.client._client.collections["mem0"].storage.storage
        self.memory.embedding_model = SimpleNamespace(
            embed=lambda text, *_, **__: lookup([text]).tolist()[0],
            embed_batch=lambda texts, *_, **__: lookup(texts).tolist(),
        )

    def load(self, file: Path) -> None:
        """Straight into its vector store. `add` takes a list too, but commits twice for each message."""
        texts = read(file)
        for start in range(0, len(texts), BATCH):
            some = texts[start : start + BATCH]
            self.memory.vector_store.insert(
                vectors=self.memory.embedding_model.embed_batch(some),
                payloads=[{"data": text, "user_id": "agent"} for text in some],
                ids=[os.urandom(16).hex() for _ in some],
            )

    def write(self, text: str) -> None:
        self.memory.add(text, user_id="agent", infer=False)

    def search(self, query: str) -> list[str]:
        found = self.memory.search(query, filters={"user_id": "agent"}, top_k=10, threshold=0)
        return [each["memory"] for each in found["results"]]

    def close(self) -> None:
        self.memory.vector_store.client.close()


class Floor(Peer):
    """The least that SQLite can cost: a row of text and vector, with no index and no check."""

    def __init__(self, folder: Path, lookup: Lookup) -> None:
        import sqlite3

        self.database, self.lookup = sqlite3.connect(folder / "bare.db"), lookup
        if self.database.execute("SELECT 1 FROM sqlite_master").fetchall():  # quicker for single writes only
            self.database.execute("PRAGMA journal_mode = WAL")
        self.database.execute("CREATE TABLE IF NOT EXISTS texts (text, vector)")

    def write(self, text: str) -> None:
        with self.database:
            self.database.execute("INSERT INTO texts VALUES (?, ?)", (text, bytes(self.lookup([text]))))

    def load(self, file: Path) -> None:
        texts = read(file)
        with self.database:
            for start in range(0, len(texts), BATCH):
                some = texts[start : start + BATCH]
                rows = zip(some, map(bytes, self.lookup(some)), strict=True)
                self.database.executemany("INSERT INTO texts VALUES (?, ?)", rows)

    def close(self) -> None:
        self.database.close()


STORES = {
    "hardwon": Hardwon,
    "hardwon, no fsync": functools.partial(Hardwon, fsync=False),
    "SqliteStore": SqliteStore,
    "SqliteStore, WAL": functools.partial(SqliteStore, pragmas=["journal_mode = WAL"]),
    "SqliteStore, no fsync": functools.partial(
        SqliteStore, pragmas=["journal_mode = WAL", "synchronous = NORMAL"]
    ),
    "mem0": Mem0,
    "bare SQLite": Floor,
}
