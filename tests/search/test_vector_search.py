import sys
from contextlib import closing
from pathlib import Path

import pytest

from hardwon import Config, EmbedderError, Memory, MissingExtraError, NotFoundError
from hardwon.admin.doctor.checkup import opened
from hardwon.store import Store

TOPICS = [("car", "automobile"), ("dog", "puppy"), ("backup", "snapshot"), ("tree", "oak")]


class Topics:
    """An embedder that knows a few synonyms, and fails for any text that holds `fails_on`."""

    def __init__(self, topics=TOPICS):
        self.topics = topics
        self.fails_on = None
        self.calls = []

    def __call__(self, texts):
        self.calls.append(texts)
        if self.fails_on is not None and any(self.fails_on in text for text in texts):
            raise ConnectionError("the service is down")
        return [[float(any(word in text for word in topic)) for topic in self.topics] for text in texts]


def texts(memory, query):
    return [hit.text for hit in memory.search(query)]


def stored(path):
    """A file's bytes, or the rows that an embedder writes to on a server."""
    if isinstance(path, Path):
        return path.read_bytes()
    with closing(Store.open(path)) as store, store.read() as tx:
        return [tx.db.execute(f"SELECT * FROM {name} ORDER BY 1") for name in ("meta", "passages", "vectors")]


def test_a_hit_by_words_and_meaning_comes_before_one_by_either(path):
    with Memory(path, embedder=Topics()) as memory:
        for task in ("wash the automobile", "park the car", "walk the dog"):
            memory.episode(task)
        assert texts(memory, "car") == ["park the car", "wash the automobile"]


def test_recording_embeds_nothing_and_each_distinct_text_is_embedded_once(path):
    embedder = Topics()
    with Memory(path, embedder=embedder) as memory:
        embedder.calls.clear()
        episode = memory.episode("walk")
        for _ in range(40):
            episode.record("call", "dog")
        assert embedder.calls == []
        episode.finish()
        assert [text for call in embedder.calls for text in call] == ["walk", "call\ndog"]


def test_case_05_a_step_completed_while_the_embedder_is_off_loses_its_old_text(path):
    with Memory(path, embedder=Topics()) as on, Memory(path) as off:
        on.episode("task", id="e").record("look", "a car", call_id="c", partial=True)
        assert texts(on, "automobile") == ["look\na car"]

        off.resume("e").record("look", "a dog", call_id="c")

        assert texts(off, "car") == texts(on, "car") == texts(on, "automobile") == []
        assert texts(on, "puppy") == ["look\na dog"]


def test_case_08_a_failed_embedding_loses_no_write_is_reported_and_is_filled_later(path, caplog):
    embedder = Topics()
    with Memory(path, embedder=embedder) as memory:
        embedder.fails_on = "dog"
        for task in ("the car", "the dog", "the tree"):
            memory.episode(task).finish(success=True)

        assert "the service is down" in caplog.text and "no vector yet" in caplog.text
        assert [texts(memory, word) for word in ("automobile", "puppy", "oak")] == [
            ["the car"],
            [],
            ["the tree"],
        ]
        assert texts(memory, "dog") == ["the dog"]

        embedder.fails_on = None
        assert texts(memory, "puppy") == ["the dog"]


def test_texts_that_the_embedder_refuses_hold_back_no_others(path):
    embedder = Topics()
    embedder.fails_on = "poison"
    with Memory(path, embedder=embedder) as memory:
        for task in [*(f"poison {n}" for n in range(40)), "the car"]:
            memory.episode(task)
        assert texts(memory, "automobile") == ["the car"]


def test_an_embedder_that_is_down_is_not_asked_once_for_each_text(path):
    embedder = Topics()
    with Memory(path, embedder=embedder) as memory:
        for n in range(40):
            memory.episode(f"car {n}")
        embedder.fails_on = ""
        assert texts(memory, "car")
        assert len(embedder.calls) < 5


@pytest.mark.parametrize("junk", [None, "text", [], [[]], [[float("nan")]], [[1.0], [1.0, 2.0]]])
def test_an_embedder_that_returns_junk_leaves_search_by_words(path, junk, caplog):
    with Memory(path, embedder=lambda texts: junk) as memory:
        memory.episode("the car").finish()
        assert texts(memory, "car") == ["the car"]
    assert "embedder" in caplog.text


@pytest.mark.parametrize("topics", [TOPICS[:3], TOPICS[::-1]], ids=["another size", "the same size"])
def test_case_09_another_embedder_is_caught_before_any_write_with_an_offer_to_reembed(path, topics):
    with Memory(path, embedder=Topics()) as memory:
        memory.episode("the car").finish()
    before = stored(path)

    with pytest.raises(EmbedderError, match="reembed=True"):
        Memory(path, embedder=Topics(topics))
    assert stored(path) == before

    with Memory(path, embedder=Topics()) as old:
        with Memory(path, embedder=Topics(topics), config=Config(reembed=True)) as new:
            assert texts(new, "automobile") == ["the car"]
        assert (texts(old, "automobile"), texts(old, "car")) == ([], ["the car"])


def test_a_missing_extra_names_the_install_command_and_creates_nothing(path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(MissingExtraError, match=r"pip install .*\[local\]"):
        Memory(path, embedder="local")
    with pytest.raises(NotFoundError, match="no store"), opened(str(path), Config()):
        pass


@pytest.mark.heavy
def test_the_local_embedder_finds_a_paraphrase_that_words_miss(path, require, caplog):
    require("onnxruntime", "local")
    wanted, query = "The physician prescribed antibiotics", "doctor gave medicine"
    with Memory(path) as words, Memory(path, embedder="local") as fused:
        for task in (wanted, "Rotate TLS certificates", "odd \0 \ud800 text", "long " * 5000, "数据库" * 900):
            words.episode(task)
        assert texts(words, query) == []
        assert texts(fused, query)[0] == wanted
    assert "no vector" not in caplog.text
    with pytest.raises(EmbedderError, match="MiniLM"):
        Memory(path, embedder=Topics())


@pytest.mark.heavy
def test_a_model_that_never_loaded_does_not_hold_the_store(path, tmp_path, require, caplog):
    require("onnxruntime", "local")
    (tmp_path / "empty").mkdir()
    with Memory(path, embedder=str(tmp_path / "empty")) as memory:
        memory.episode("the car").finish()
    assert "tokenizer.json" in caplog.text
    with Memory(path, embedder=Topics()) as memory:
        assert texts(memory, "automobile") == ["the car"]
