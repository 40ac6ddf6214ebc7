"""MemoryAgentBench's FactConsolidation (Hu, Wang and McAuley): later sentences override earlier ones.

It scores retrieval, not a reader's accuracy: whether the first hit holds the answer to a single-hop question,
and whether any of ten does for a multi-hop one.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hardwon import Config, Memory
from hardwon.errors import InvalidInputError, MissingExtraError
from hardwon.evaluation.suite import Outcome
from hardwon.traces import read_documents

_PREFIX = "factconsolidation_"


class _Set(NamedTuple):
    sentences: tuple[str, ...]
    questions: list[tuple[str, list[str]]]  # each with the answers that count


class FactConsolidation:
    name = "factconsolidation"
    actor = "retrieval alone, with no model and no reader"
    arms = ("off", "on", "keep-both", "append-only")

    def __init__(self, data: Path | None, split: str | None) -> None:
        if data is None:
            raise InvalidInputError(
                "factconsolidation needs --data: the Conflict_Resolution file or its folder"
            )
        self._data = data.absolute()
        sets = _load(self._data)
        self._names = [
            name for name in sets if split is None or set(split.split("_")) <= set(name.split("_"))
        ]
        if not self._names:
            raise InvalidInputError(f"{data} has no split {split!r}: it holds {', '.join(sets)}")

    def tasks(self) -> Sequence[str]:
        return [f"{name}/{n}" for name in self._names for n in range(len(_load(self._data)[name].questions))]

    def play(self, task: str, arm: str, store: Path, seed: int) -> Outcome:
        name, number = task.split("/")
        sentences, questions = _load(self._data)[name]
        question, answers = questions[int(number)]
        memory = _told(() if arm == "off" else sentences, arm)
        search = memory.search if arm == "append-only" else memory.facts.search
        hits = search(question, k=10)[: 1 if name.startswith("sh") else 10]
        score = float(any(answer.lower() in hit.text.lower() for answer in answers for hit in hits))
        return Outcome(score=score, steps=1, parts={name: score})


@functools.lru_cache(16)
def _told(sentences: tuple[str, ...], arm: str) -> Memory:
    """A search changes nothing, so the questions about one list of sentences can share its memory."""
    memory = Memory(":memory:", config=Config())
    log = memory.episode("…")
    for sentence in sentences:
        if arm == "append-only":
            log.message(sentence, role="assistant")
        else:
            memory.facts.learn(sentence, replace=arm == "on")
    return memory


@functools.cache
def _load(data: Path) -> dict[str, _Set]:
    files = (
        [data] if data.is_file() else [*data.rglob("Conflict_Resolution*.parquet")] or [*data.glob("*.json*")]
    )
    try:
        sets = {
            source.removeprefix(_PREFIX): _Set(
                tuple(re.findall(r"(?m)^\d+\. (.+?)\r?$", row["context"])),
                list(zip(row["questions"], row["answers"], strict=True)),
            )
            for file in sorted(files)
            for row in _rows(file)
            if (source := row["metadata"]["source"]).startswith(_PREFIX)
        }
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InvalidInputError(
            f"{data} is not in MemoryAgentBench's layout ({error!r}): check --data"
        ) from error
    if not sets or not all(each.sentences for each in sets.values()):
        raise InvalidInputError(f"{data} holds no numbered FactConsolidation sentences: check --data")
    return dict(sorted(sets.items(), key=lambda item: (len(item[1].sentences), item[0])))


def _rows(file: Path) -> list[Any]:
    if file.suffix != ".parquet":
        values = [document.value for document in read_documents(file)]
        return values[0] if isinstance(values[0], list) else values
    try:
        from pyarrow import parquet
    except ImportError:
        raise MissingExtraError.needed_for("A Parquet file", "parquet") from None
    return list(parquet.read_table(file).to_pylist())
