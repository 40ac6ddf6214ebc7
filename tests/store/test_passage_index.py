"""SQLite's word and vector indexes, across the point where rows are sealed, against plain scans."""

import math
import random
import sqlite3
from collections import Counter
from contextlib import closing, nullcontext, suppress
from datetime import UTC, datetime

import numpy as np
import pytest

from hardwon import StoreError
from hardwon.store import Store
from hardwon.store.sqlite import vectors, words

NOW = datetime(2030, 1, 2, tzinfo=UTC)
VOCABULARY = [f"w{n}" for n in range(200)] + ["超时", "𠀀𠀁"]


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(words, "SEGMENT", 100)
    monkeypatch.setattr("hardwon.store.words._LOOK_EVERY", 4)
    monkeypatch.setattr(vectors, "BLOCK", 256)
    monkeypatch.setattr(vectors, "SMALL", 600)
    monkeypatch.setattr(vectors, "LOOSE", 64)


@pytest.fixture
def stores(path):
    """A writer, and a reader that stands for another process."""
    with closing(Store.open(str(path))) as one, closing(Store.open(str(path))) as other:
        yield one, other


def fill(store, count, dice, scope="s"):
    """Returns the episode, and each passage's terms by its ref."""
    texts = [
        dice.choices(VOCABULARY, [1 / n for n in range(1, 203)], k=dice.randrange(30)) for _ in range(count)
    ]
    with store.write() as tx:
        episode = tx.episodes.add(scope, str(dice.random()), "task", "", NOW).ref
        tx.passages.add(scope, episode, dict(enumerate(texts)))
        added = tx.passages.without_vector(scope, limit=count, episode=episode)
    return episode, {passage.ref: texts[passage.step] for passage in added}


def embed(store, rows, scope="s"):
    with store.write() as tx:
        for ref, row in rows.items():
            tx.passages.add_vectors(scope, {ref: (str(ref), row.astype("<f4").tobytes())})


def bm25(texts, query):
    usual, scores = sum(map(len, texts.values())) / len(texts), Counter()
    for term in set(query):
        holders = {ref: min(terms.count(term), 3) for ref, terms in texts.items() if term in terms}
        rarity = math.log(1 + (len(texts) - len(holders) + 0.5) / (len(holders) + 0.5))
        for ref, often in holders.items():
            scores[ref] += rarity * often * 2.2 / (often + 1.2 * (0.25 + 0.75 * len(texts[ref]) / usual))
    return scores


def rows_of(path, table):
    with closing(sqlite3.connect(path)) as db:
        return db.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


@pytest.mark.parametrize("settled", [1, 99])
def test_words_rank_as_a_scan_does_while_the_store_grows_and_shrinks(stores, path, monkeypatch, settled):
    monkeypatch.setattr("hardwon.store.ranking._SETTLED", settled)
    (writer, reader), dice, texts, episodes = stores, random.Random(0), {}, []
    for turn in range(14):
        episode, added = fill(writer, dice.choice((1, 30, 250)), dice)
        fill(writer, 20, dice, "other")
        texts |= added
        episodes.append((episode, added))
        if turn % 4 == 3:
            episode, gone = episodes.pop(dice.randrange(len(episodes)))
            with writer.write() as tx:
                tx.passages.remove("s", episode)
            texts = {ref: terms for ref, terms in texts.items() if ref not in gone}
            with reader.read() as tx:
                assert {ref for ref, _ in tx.passages.match(["s"], VOCABULARY, 10**4)} == {
                    ref for ref in texts if texts[ref]
                }
            writer.database.scrub()
        query = [*dice.sample(VOCABULARY, 3), "w0", "𠀀𠀁", "absent"]
        expected = bm25(texts, query)
        with reader.read() as tx:
            found = tx.passages.match(["s"], query, 10)
            both = [ref for refs in tx.passages.holding("s", ["w0", "w3"], max(texts)) for ref in refs]
        assert [score for _, score in found] == pytest.approx(sorted(expected.values())[:-11:-1], rel=1e-4)
        assert all(expected[ref] == pytest.approx(score, rel=1e-4) for ref, score in found)
        assert both == [ref for ref in sorted(texts)[-2::-1] if {"w0", "w3"} <= set(texts[ref])]
    assert rows_of(path, "word_segments") > 5


def test_a_search_between_the_steps_of_a_purge_finds_each_passage_by_its_own_words(stores):
    (writer, reader), dice = stores, random.Random(0)
    (episode, _), (_, kept) = fill(writer, 130, dice), fill(writer, 170, dice)
    with writer.write() as tx:
        tx.passages.remove("s", episode)
    for term in ("w20", "w21", "w22"):
        with reader.read() as tx:
            found = {ref for ref, _ in tx.passages.match(["s"], [term], 999)}
        assert found == {ref for ref in kept if term in kept[ref]}
        with writer.write() as tx:
            tx.db.passage_index.purge()


def test_of_equal_passages_the_newest_come_first_whether_sealed_or_not(stores):
    (writer, reader), dice, same = stores, random.Random(0), ["w0", "w1", "w1", "w2", "w4", "w90", "rare"]
    for _ in range(12):
        episode, _ = fill(writer, 29, dice)
        with writer.write() as tx:
            tx.passages.add("s", episode, {29: same})
    with reader.read() as tx:
        for _ in range(2):
            refs, scores = zip(*tx.passages.match(["s"], same, 12), strict=True)
            assert refs == tuple(range(360, 0, -30)) and len(set(scores)) == 1


def test_a_reader_that_has_settled_scores_as_a_new_one_after_each_write(stores, path):
    (writer, reader), dice, query = stores, random.Random(0), ["w0", "w1", "w7", "w60"]
    fill(writer, 250, dice), fill(writer, 120, dice, "other")
    for turn in range(24):
        fill((writer, reader)[turn % 2], 1, dice, dice.choice(("s", "other")))
        for scopes in (["s"], ["s"], ["s", "other"]):
            with closing(Store.open(str(path))) as new, new.read() as first, reader.read() as tx:
                assert tx.passages.match(scopes, query, 400) == first.passages.match(scopes, query, 400)


def test_a_check_is_made_again_after_any_write_and_keeps_nothing_that_was_undone(stores):
    def seen():
        with stores[0].read() as tx:
            return tx.meta.check("name")

    assert seen() is None
    for store, value in zip(stores * 2, "abcd", strict=True):
        with store.write() as tx:
            tx.meta.set("name", value)
        assert seen() == seen() == value
    with suppress(KeyError), stores[0].read(), stores[0].write() as tx:
        tx.meta.set("name", "undone")
        assert seen() == "undone"
        raise KeyError
    assert seen() == "d"


def test_long_passages_are_sealed_sooner(stores, path, monkeypatch):
    monkeypatch.setattr("hardwon.store.words._CHARACTERS", 500)
    fill(stores[0], 40, random.Random(0))
    assert (rows_of(path, "word_segments"), rows_of(path, "fresh_words")) == (1, 0)


@pytest.mark.parametrize("within_a_read", [False, True])
def test_what_a_failed_write_saw_is_not_kept(stores, within_a_read):
    store, dice = stores[0], random.Random(0)
    with suppress(KeyError), store.read() if within_a_read else nullcontext(), store.write() as tx:
        _, added = fill(store, 5, dice)
        embed(store, dict.fromkeys(added, np.eye(8)[0]))
        assert tx.passages.match(["s"], VOCABULARY, 9) and tx.passages.nearest(["s"], bytes(32), 9)
        raise KeyError
    with store.read() as tx:
        assert tx.passages.match(["s"], VOCABULARY, 9) == tx.passages.nearest(["s"], bytes(32), 9) == []


@pytest.mark.parametrize(("size", "lean"), [(384, 0), (100, 0), (384, 5)])
def test_sketches_find_what_a_scan_finds_even_when_all_vectors_lean_one_way(stores, path, size, lean):
    (writer, reader), dice = stores, np.random.default_rng(0)
    rows = dice.normal(size=(1520, 12)) @ dice.normal(size=(12, size)) / 3 + dice.normal(size=(1520, size))
    rows = rows + lean * dice.normal(size=size)
    rows = (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype("<f4")
    refs = np.array([*fill(writer, 1500, random.Random(0))[1]])
    for part in np.array_split(range(1500), 5):
        embed(writer, dict(zip(refs[part].tolist(), rows[part], strict=True)))
        with reader.read() as tx:
            assert tx.passages.nearest(["s"], rows[part[-1]].tobytes(), 1)[0][0] == refs[part[-1]]

    right = 0
    with reader.read() as tx:
        for query in rows[1500:]:
            found, exact = tx.passages.nearest(["s"], query.tobytes(), 30), rows[:1500] @ query
            right += len({ref for ref, _ in found[:10]} & set(refs[np.argsort(-exact)[:10]]))
            assert found[0][1] == pytest.approx(exact.max(), abs=1e-5)
        assert tx.passages.nearest(["other"], rows[0].tobytes(), 9) == []
    assert right >= 0.99 * 200 and rows_of(path, "vector_blocks") == 5


def test_sketches_find_the_few_vectors_that_differ_among_many_equal_ones(stores):
    (writer, reader), dice = stores, np.random.default_rng(0)
    rows = dice.normal(size=(3092, 384)).astype("<f4") / 384**0.5
    rows[:3072][dice.random(3072) < 0.9] = rows[0]
    refs = np.array([*fill(writer, 3072, random.Random(0))[1]])
    embed(writer, dict(zip(refs.tolist(), rows, strict=False)))
    right = 0
    with reader.read() as tx:
        for query in rows[3072:]:
            found, tenth = tx.passages.nearest(["s"], query.tobytes(), 30), np.sort(rows[:3072] @ query)[-10]
            right += sum(score > tenth - 1e-5 for _, score in found[:10])
    assert right >= 0.9 * 200


@pytest.mark.parametrize("count", [200, 500])
def test_of_equal_vectors_the_newest_come_first_at_every_search(stores, monkeypatch, count):
    monkeypatch.setattr(vectors, "BLOCK", 4096)
    rows = np.random.default_rng(0).normal(size=(count, 64)).astype("<f4") / 8
    rows[::2] = rows[0]
    refs = [*fill(stores[0], count, random.Random(0))[1]]
    embed(stores[0], dict(zip(refs, rows, strict=True)))
    for _ in range(4):
        with stores[1].read() as tx:
            assert [ref for ref, _ in tx.passages.nearest(["s"], rows[0].tobytes(), 9)] == refs[-2::-2][:9]


def test_a_process_that_goes_on_searching_sees_each_write_and_removal_as_its_scope_outgrows_its_copy(stores):
    (writer, reader), dice, rows, episodes = stores, np.random.default_rng(0), {}, []
    for turn in range(60):
        episode, added = fill(writer, 20, random.Random(turn))
        episodes.append((episode, added))
        new = dict(zip(added, dice.normal(size=(20, 64)).astype("<f4") / 8, strict=True))
        embed(writer, new)
        rows |= new
        if turn % 15 == 14:
            episode, gone = episodes.pop(dice.integers(len(episodes)))
            with writer.write() as tx:
                tx.passages.remove("s", episode)
            rows = {ref: row for ref, row in rows.items() if ref not in gone}
        for query in ([*rows.values()][-1], rows[dice.choice([*rows])]):
            with reader.read() as tx:
                found = [ref for ref, _ in tx.passages.nearest(["s"], query.tobytes(), 30)]
            assert found[:10] == sorted(rows, key=lambda ref: -rows[ref] @ query)[:10]


def test_a_removed_vector_is_gone_at_once_and_its_sketch_after_a_scrub(stores, path):
    (writer, reader), dice = stores, random.Random(0)
    (first, gone), (_, kept) = fill(writer, 300, dice), fill(writer, 300, dice)
    embed(writer, dict.fromkeys(gone, np.eye(8)[0]) | dict.fromkeys(kept, np.eye(8)[1]))
    query = np.eye(8, dtype="<f4")[0].tobytes()
    with reader.read() as tx:
        assert {ref for ref, _ in tx.passages.nearest(["s"], query, 9)} <= set(gone)
    with writer.write() as tx:
        tx.passages.remove("s", first)
    with reader.read() as tx:
        found = {ref for ref, _ in tx.passages.nearest(["s"], query, 100)}
        assert len(found) == 100 and found <= set(kept)
    writer.database.scrub()
    with closing(sqlite3.connect(path)) as db:
        [(centre,)] = db.execute("SELECT centre FROM vector_blocks").fetchall()
    assert np.frombuffer(centre, "<f4") == pytest.approx(vectors._turned(np.eye(8, dtype="<f4")[1]), abs=1e-5)


def test_the_turn_that_stored_sketches_rest_on_stays_as_it_is_and_keeps_products():
    rows = np.random.default_rng(0).normal(size=(2, 500)).astype("<f4")
    one, other = vectors._turned(rows)
    assert one @ other == pytest.approx(rows[0] @ rows[1], rel=1e-4)
    signs = np.packbits(vectors._turned(np.arange(1, 11, dtype="<f4") ** 1.5) > 0)
    assert signs.tobytes().hex()[:32] == "000000fffffffc000003fffffc00007f"


def test_other_processes_keep_their_copies_through_a_removal_elsewhere_but_not_a_scrub(stores):
    (writer, reader), dice = stores, random.Random(0)
    fill(writer, 5, dice)
    erased, _ = fill(writer, 5, dice, "other")

    def kept(*scopes):
        with reader.read() as tx:
            tx.passages.match(scopes, ["w0"], 9)
        return {scope: copy for (_, scope), (*_, copy) in reader.database._cache.items()}

    before = kept("s", "other")
    with writer.write() as tx:
        tx.passages.remove("other", erased)
    assert kept("s")["s"] is before["s"]
    writer.database.scrub()
    assert list(kept("s")) == ["s"]


def test_an_interrupted_search_leaves_no_half_filed_passage(stores, monkeypatch):
    (writer, reader), dice = stores, random.Random(0)
    texts = fill(writer, 20, dice)[1]

    def found():
        with reader.read() as tx:
            return {ref for ref, _ in tx.passages.match(["s"], VOCABULARY, 99)}

    def interrupt(segment, rows):
        segment.passages.append(rows[-1][0])
        raise KeyboardInterrupt

    found()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("hardwon.store.words.Segment.extend", interrupt)
        found()
    assert found() == found() == {ref for ref in texts if texts[ref]}


@pytest.mark.parametrize(
    "harm",
    [
        "UPDATE postings SET places = x'ffff'",
        "UPDATE word_segments SET lengths = x'01'",
        "UPDATE vector_blocks SET sketches = x'00'",
        "UPDATE vectors SET vector = x'0000803f' WHERE ref = 299",
    ],
)
def test_a_damaged_index_is_a_clear_error(stores, path, harm):
    embed(stores[0], dict.fromkeys(fill(stores[0], 300, random.Random(0))[1], np.eye(8)[0]))
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(harm)
    with pytest.raises(StoreError, match="damaged"), stores[1].read() as tx:
        tx.passages.match(["s"], ["w0"], 9)
        tx.passages.nearest(["s"], bytes(32), 9)
