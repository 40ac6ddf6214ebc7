import asyncio
import sqlite3
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from pictures import png

from hardwon import AsyncMemory, Config, ConfigError, EmbedderError, InvalidInputError, Memory
from hardwon.memories.history.recall.weights import Weights

RED, BLUE = png((200, 30, 30)), png((20, 20, 220))


class Meanings:
    """A bag of words, in which a car is an automobile."""

    name = "meanings"

    def __init__(self):
        self.texts, self.down = [], False

    def __call__(self, texts):
        if self.down:
            raise ConnectionError("refused")
        self.texts += texts
        rows = np.zeros((len(texts), 256))
        for row, text in zip(rows, texts, strict=True):
            for word in text.lower().replace("automobile", "car").split():
                row[zlib.crc32(word.encode()) % 256] += 1
        return rows


class Colours:
    """Images and words in one space, as CLIP has them."""

    name = "colours"

    def __init__(self):
        self.encoded = 0

    def encode_images(self, images):
        self.encoded += len(images)
        return [[image == RED, image == BLUE, 0.1] for image in images]

    def encode_texts(self, texts):
        return [["red" in text, "blue" in text, 0.1] for text in texts]


def wander(episode, steps):
    for n in range(steps):
        episode.record(f"open shelf {n}", f"Shelf {n} holds boxes of paper.")


def steps(hits):
    return [hit.step for hit in hits]


def test_an_early_step_is_found_after_hundreds_of_others(memory):
    episode = memory.episode("Tidy up", id="run")
    episode.record("read note", "The spare key is under the flowerpot", signals={"url": "/notes/1"})
    wander(episode, 300)
    [hit] = episode.recall("Where is the spare key?")
    assert (hit.id, hit.kind, hit.episode, hit.step) == ("run#0", "step", "run", 0)
    assert hit.text == "read note | /notes/1\nThe spare key is under the flowerpot"
    assert [len(episode.recall("paper", k=k)) for k in (0, 3, 200, 1000)] == [0, 3, 200, 300]


def test_it_finds_nothing_where_nothing_fits_and_never_leaves_its_episode(memory):
    wander(memory.episode("Tidy up"), 3)
    episode = memory.episode("Tidy up")
    assert episode.recall("paper") == []
    episode.record("look", "A zebra")
    assert episode.recall("paper") == episode.recall("") == episode.recall("", image=RED) == []


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("数据库端口是五四三二", "端口"),
        ("nul \0 and \ud800 zebra", "zebra\0\ud800"),
        ("to be or not", "to be"),
    ],
)
def test_any_text_can_be_recalled(memory, text, query):
    episode = memory.episode("Read")
    episode.message(text, role="user")
    wander(episode, 3)
    assert episode.recall(query)[0].text == text


def test_a_name_that_looks_like_a_function_word_counts(memory):
    episode = memory.episode("Plan")
    for month in ("May", "June"):
        episode.record("look", f"The trip in {month} costs too much")
    assert episode.recall("What about the trip in May?")[0].step == 0


def test_signals_are_searched(memory):
    episode = memory.episode("Shop")
    for title in ("Checkout", "Basket"):
        episode.record("click", "Done", signals={"title": title})
    assert steps(episode.recall("checkout")) == [0]


@pytest.mark.parametrize("embedder", [None, Meanings()])
def test_boilerplate_does_not_dominate_and_a_long_page_gives_its_best_passage(path, embedder):
    frame = "".join(
        f"<li>Shop menu {n}: refund policy, shipping cost and account help</li>" for n in range(80)
    )
    with Memory(path, embedder=embedder) as memory:
        episode = memory.episode("Shop")
        for n in range(20):
            news = "The kettle refund was approved" if n == 4 else f"Offer number {n}"
            episode.record("click", "", html=f"{frame}<p>{news}</p>{frame}")
        hit = episode.recall("kettle refund policy shipping cost")[0]
    assert hit.step == 4 and "kettle refund" in hit.text and len(hit.text) < 1100


def test_of_two_looks_at_a_page_the_later_comes_first(memory):
    episode = memory.episode("Watch the price")
    for price in (10, 12):
        episode.record("open kettle", f"Kettle price {price}", signals={"url": "/kettle"})
        wander(episode, 30)
    assert steps(episode.recall("kettle price")) == [31, 0]


def chat(memory, *turns):
    episode = memory.episode("Chat")
    for turn in turns:
        if turn is None:
            wander(episode, 10)
        else:
            episode.message(turn, role="user")
    return episode


def test_the_turn_that_brings_a_subject_up_comes_before_one_that_only_goes_on_with_it(memory):
    episode = chat(memory, None, "I adopted a greyhound", "Yes", "Well", "Thanks, good greyhound tips", None)
    assert steps(episode.recall("greyhound")) == [10, 13]


def test_of_two_turns_that_match_alike_the_one_on_the_subject_of_the_best_match_comes_first(memory):
    turns = "My aquarium tank has guppies", "Another tank for guppies", "Another tank for petrol"
    episode = chat(memory, *(each for turn in turns for each in (turn, None)))
    assert steps(episode.recall("aquarium tank")) == [0, 11, 22]


def test_the_task_breaks_a_tie(memory):
    episode = memory.episode("Buy the kettle")
    for thing in ("kettle", "toaster"):
        episode.record("look", f"{thing} price 10")
        wander(episode, 30)
    wander(episode, 30)
    assert episode.recall("price")[0].step == 0


def test_an_embedder_finds_by_meaning_and_reads_each_text_once_and_never_while_recording(path):
    embedder = Meanings()
    with Memory(path, embedder=embedder) as memory:
        episode = memory.episode("Look around", id="run")
        for _ in range(2):
            wander(episode, 5)
        episode.record("look", "a green car")
        assert "a green car" not in embedder.texts
        assert episode.recall("automobile")[0].step == 10
    with Memory(path, embedder=embedder) as memory:
        assert memory.resume("run").recall("automobile")[0].step == 10
    assert [embedder.texts.count(text) for text in ("a green car", "Shelf 1 holds boxes of paper.")] == [1, 1]


def test_recall_falls_back_on_words_while_the_embedder_is_down(path, caplog):
    embedder = Meanings()
    with Memory(path, embedder=embedder) as memory:
        episode = memory.episode("Look around")
        episode.record("look", "a green car")
        embedder.down = True
        assert (steps(episode.recall("car")), episode.recall("automobile")) == ([0], [])
        assert "used no embedder" in caplog.text
        embedder.down = False
        assert steps(episode.recall("automobile")) == [0]


def test_a_new_embedder_does_not_meet_the_old_ones_vectors(path):
    with Memory(path, embedder=Meanings()) as memory:
        wander(episode := memory.episode("Look around", id="run"), 130)
        episode.recall("shelf 7")
    with Memory(path, embedder=lambda texts: [[1, 2]] * len(texts), config=Config(reembed=True)) as memory:
        assert memory.resume("run").recall("shelf 7")[0].step == 7


def test_the_same_image_is_found_with_no_encoder(memory):
    episode = memory.episode("Look around")
    for image in (RED, BLUE, png((0, 200, 0))):
        episode.record("look", "A page", images=[image])
    assert [episode.recall("", image=image)[0].step for image in (RED, BLUE)] == [0, 1]


def test_the_page_that_a_query_names_comes_before_another_that_looks_more_like_its_image(memory):
    episode = memory.episode("Check the accounts")
    for account, image in (("alder", png((190, 40, 40))), ("birch", RED)):
        episode.record("open", "Balance", images=[image], signals={"url": f"/bank/{account}"})
    assert episode.recall("/bank/alder", image=RED)[0].step == 0


def test_an_old_copy_of_an_image_comes_before_a_new_one_that_is_nearly_the_same(path):
    encoder = Colours()
    encoder.encode_images = lambda images: [[1, 0.2 * (image == BLUE)] for image in images]
    encoder.encode_texts = None
    with Memory(path, image_encoder=encoder) as memory:
        episode = memory.episode("Look around")
        for image in (RED, *[BLUE] * 100):
            episode.record("look", "A page", images=[image])
        assert episode.recall("", image=RED)[0].step == 0


def test_an_encoder_of_both_images_and_words_finds_an_image_by_words(path):
    encoder = Colours()
    for _ in range(2):
        with Memory(path, image_encoder=encoder) as memory:
            episode = memory.episode("Look around", id="run")
            for n, image in enumerate((RED, BLUE, BLUE)):
                episode.record("look", "A page", images=[image], call_id=str(n))
            assert steps(episode.recall("red")) == [0]
    assert encoder.encoded == 2


def test_a_bad_image_encoder_is_named(path):
    with pytest.raises(InvalidInputError, match="image_encoder must be"):
        Memory(path, image_encoder=len)
    encoder = Colours()
    encoder.encode_images = lambda images: [1, 2, 3]
    with (
        Memory(path, image_encoder=encoder) as memory,
        pytest.raises(EmbedderError, match="the image encoder"),
    ):
        memory.episode("Look").recall("", image=RED)


def test_a_call_that_is_completed_is_found_by_its_result(memory):
    episode = memory.episode("Build")
    episode.record("make", "compiling", call_id="1", partial=True)
    episode.record("test", "", call_id="2", partial=True)
    assert steps(episode.recall("compiling")) == [0]
    episode.record("make", "linked", call_id="1")
    episode.record("test", "passed", call_id="2")
    assert [steps(episode.recall(word)) for word in ("compiling", "linked", "passed")] == [[], [0], [1]]


def test_a_saved_graph_answers_and_grows_as_one_that_was_kept_in_memory(path):
    with Memory(path, embedder=Meanings()) as first, Memory(path, embedder=Meanings()) as second:
        wander(episode := first.episode("Tidy up", id="run"), 200)
        episode.recall("paper")
        with closing(sqlite3.connect(path)) as db:
            assert db.execute("SELECT 1 FROM graphs").fetchone()
        episode.message("Shelf 17 now holds a car", role="user")
        hits = episode.recall("shelf 17 automobile"), second.resume("run").recall("shelf 17 automobile")
    assert steps(hits[0]) == steps(hits[1]) and hits[0][0].step == 200
    assert [hit.score for hit in hits[0]] == pytest.approx([hit.score for hit in hits[1]], rel=1e-3)


@pytest.mark.parametrize("change", ["saved again", "DELETE FROM graphs", "UPDATE graphs SET state = x'00'"])
def test_a_graph_whose_unread_pages_have_changed_still_answers(path, monkeypatch, change):
    monkeypatch.setattr("hardwon.memories.history.recall.saving._PAGE_BYTES", 64)
    with Memory(path, embedder=Meanings()) as first, Memory(path, embedder=Meanings()) as second:
        wander(episode := first.episode("Tidy up", id="run"), 200)
        episode.recall("paper")
        assert second.resume("run").recall("shelf 17")[0].step == 17
        if change == "saved again":
            for _ in range(130):
                episode.record("look", "Shelf of dust")
            episode.recall("dust")
        else:
            with closing(sqlite3.connect(path)) as db, db:
                db.execute(change)
        assert steps(second.resume("run").recall("shelf 71")) == steps(episode.recall("shelf 71"))
        assert second.resume("run").recall("shelf 71")[0].step == 71


def test_a_saved_graph_can_grow_to_many_times_its_size(path):
    for size in (130, 600):
        with Memory(path, embedder=Meanings(), config=Config(fsync=False)) as memory:
            episode = memory.episode("Count", id="run")
            for n in range(episode.info().steps, size):
                episode.record("count", f"token{n} other{n * n} car")
            assert [episode.recall(f"token{n}")[0].step for n in (3, size - 1)] == [3, size - 1]


def test_threads_record_and_recall_at_once(memory):
    episode = memory.episode("Count")

    def work(n):
        return episode.record("count", f"token{n}") == episode.recall(f"token{n}")[0].step

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(40)))


def test_it_can_be_awaited(path):
    async def main():
        async with AsyncMemory(path) as memory, memory.episode("Look") as episode:
            await episode.record("look", "A zebra", images=[RED])
            [hit], [step] = await episode.recall("zebra"), await episode.steps()
            return hit.step, await episode.image(step.images[0].id)

    assert asyncio.run(main()) == (0, RED)


def test_weights_from_a_file_decide_the_order(path, tmp_path):
    Weights.untrained().with_arrays({"decay": [50]}).save(tmp_path / "forgetful.npz")
    (tmp_path / "hardwon.toml").write_text('ranker = "forgetful.npz"')
    for config, first in ((Config(), 0), (Config.load(), 1)):
        with Memory(path, config=config) as memory:
            episode = memory.episode("Look")
            episode.record("look", "green zebra")
            episode.record("look", "green grass")
            assert episode.recall("green zebra")[0].step == first


@pytest.mark.parametrize(
    ("encoders", "cause"),
    [
        ({"text": "big-model"}, "text encoder 'big-model', and this one is 'meanings'"),
        ({"image": "dino"}, "image encoder 'dino', and this one is 'colours'"),
    ],
)
def test_weights_for_another_encoder_are_refused_by_name(path, tmp_path, encoders, cause):
    replace(Weights.untrained(), encoders=encoders).save(file := tmp_path / "ranker.npz")
    with (
        Memory(path, embedder=Meanings(), image_encoder=Colours(), config=Config(ranker=str(file))) as memory,
        pytest.raises(ConfigError, match=cause),
    ):
        memory.episode("Look").recall("zebra")


@pytest.mark.parametrize("arguments", [{"query": None}, {"query": "a", "k": -1}, {"query": "a", "k": "3"}])
def test_a_bad_question_is_refused(memory, arguments):
    with pytest.raises(InvalidInputError):
        memory.episode("Look").recall(**arguments)
