"""Search in PostgreSQL: as SQLite ranks, right within a scope, and through the indexes."""

import random
import re
from datetime import UTC, datetime

import numpy as np
import pytest
from proxying import ERROR, FIX, run, teach_the_fix

from hardwon import Memory
from hardwon.memories.experience.table import Evidence, LessonTable
from hardwon.memories.experience.trap_keys import known_traps

pytestmark = pytest.mark.heavy
WORDS = [f"w{n}" for n in range(400)]


@pytest.fixture
def stores(url):
    with Memory(url) as ours, Memory(":memory:") as sqlite:
        yield ours._engine.store, sqlite._engine.store


def texts(count, seed, longest=30):
    """Words as often as in a language."""
    draw, often = random.Random(seed), [1 / rank for rank in range(1, len(WORDS) + 1)]
    return [draw.choices(WORDS, often, k=draw.randint(2, longest)) for _ in range(count)]


def fill(store, scope, terms):
    with store.write() as tx:
        episode = tx.episodes.add(scope, "e", "task", "", datetime.now(UTC)).ref
        tx.passages.add(scope, episode, dict(enumerate(terms)))
    return episode


def ask(stores, question):
    for store in stores:
        with store.read() as tx:
            yield question(tx)


def test_passages_and_lessons_are_scored_as_sqlite_scores_them(stores):
    for store in stores:
        episode = fill(store, "a", texts(200, 0))
        fill(store, "b", texts(50, 1))
        with store.write() as tx:
            for n, cue in enumerate(texts(200, 2)):
                LessonTable(tx).learn("a", str(n), "fix", cue, Evidence(episode, n))
    for query in texts(20, 3, longest=8):
        for scopes in (["a"], ["b", "a"]):
            ours, theirs = ask(stores, lambda tx, s=scopes, q=query: dict(tx.passages.match(s, q, 999)))
            assert theirs and ours == pytest.approx(theirs, rel=1e-5)
        ours, theirs = ask(
            stores, lambda tx, q=query: [x.id for x in LessonTable(tx).match(["a"], "fix", q, 10)]
        )
        assert theirs and ours == theirs


def test_cues_are_not_searched_again_for_each_lesson_once_the_tables_are_analyzed(url, postgres_server):
    with Memory(url) as memory:
        store = memory._engine.store
        episode = fill(store, "s", [])
        with store.write() as tx:
            for n in range(300):
                for each in (episode, tx.episodes.add("s", str(n), "task", "", datetime.now(UTC)).ref):
                    LessonTable(tx).learn("s", str(n), "fix", [f"w{n}", "trap_make"], Evidence(each, n))
        postgres_server.sql("VACUUM ANALYZE lessons, lesson_words, evidence", url)
        with store.read() as tx:
            searches = "SELECT pg_stat_get_xact_numscans('lesson_words_by_term'::regclass)"
            [(before,)] = tx.db.execute(searches)
            assert [each.id for each in LessonTable(tx).match(["s"], "fix", ["w7"], 9)] == ["7"]
            assert known_traps(tx, ["s"], "make all")
            assert tx.db.execute(searches)[0][0] - before < 10


@pytest.fixture
def small_segments(monkeypatch):
    monkeypatch.setattr("hardwon.store.postgres.index.SEGMENT", 60)
    monkeypatch.setattr("hardwon.store.words._LOOK_EVERY", 4)


def test_sealed_passages_are_found_as_sqlite_finds_them_and_a_scrub_takes_out_the_removed(
    stores, small_segments
):
    for store in stores:
        fill(store, "other", [["needle"]])
        episode = fill(store, "s", [["needle", "w0"], ["secret"], *texts(700, 0), ["needle", "超时"]])
        with store.write() as tx:
            tx.passages.remove("s", episode, 1)
            tx.passages.remove("s", episode, 699)
        with store.read() as tx:
            assert tx.passages.match(["s"], ["secret"], 9) == []
        store.database.scrub()
    for query in [["needle"], ["超时", "absent"], *texts(30, 1, longest=6)]:
        ours, theirs = ask(stores, lambda tx, q=query: dict(tx.passages.match(["s"], q, 999)))
        assert theirs and ours == pytest.approx(theirs, rel=1e-5)
        ours, theirs = ask(stores, lambda tx, q=query: list(tx.passages.holding("s", q[:2], 2**62)))
        assert ours == theirs
    with stores[0].read() as tx:
        assert tx.db.execute("SELECT term FROM postings WHERE term IN ('needle', 'secret')") == [("needle",)]
    with stores[0].write() as tx:
        tx.passages.remove("s", episode)
        assert tx.db.execute("SELECT term FROM postings UNION SELECT scope FROM word_segments") == []


def test_what_a_connection_keeps_of_a_scope_follows_each_write_removal_and_scrub(stores, small_segments):
    episodes = [fill(store, "s", texts(10, 0)) for store in stores]
    for turn in range(1, 40):
        for store, episode in zip(stores, episodes, strict=True):
            with store.write() as tx:
                tx.passages.add("s", episode, dict(enumerate(texts(10, turn), 10 * turn)))
                if turn % 4 == 0:  # in turns, one that is not yet sealed and an old one
                    tx.passages.remove("s", episode, 10 * turn - 1 if turn % 8 else turn)
            if turn % 9 == 0:
                store.database.scrub()
        for query in texts(3, turn, longest=6):
            ours, theirs = ask(stores, lambda tx, q=query: set(dict(tx.passages.match(["s"], q, 999))))
            assert ours == theirs


def unit(rows):
    return (rows / np.linalg.norm(rows, axis=-1, keepdims=True)).astype("<f4")


def embed_all(store, scope, rows):
    fill(store, scope, [["word"]] * len(rows))
    with store.write() as tx:
        refs = [passage.ref for passage in tx.passages.without_vector(scope, limit=len(rows))]
        for start in range(0, len(refs), 500):
            some = zip(refs[start : start + 500], rows[start:], strict=False)
            tx.passages.add_vectors(scope, {ref: (str(ref), row.tobytes()) for ref, row in some})
    return np.array(refs)


@pytest.mark.parametrize("exact", [20, 2000], ids=["by the graph", "by a scan"])
def test_a_small_scope_gets_its_own_nearest_beside_a_large_one(stores, monkeypatch, exact):
    monkeypatch.setattr("hardwon.store.postgres.vectors.EXACT", exact)
    draw, (store, _) = np.random.default_rng(0), stores
    embed_all(store, "large", unit(draw.normal(size=(1500, 16))))
    refs = embed_all(store, "small", rows := unit(draw.normal(size=(60, 16))))
    shared = 0
    with store.read() as tx:
        for query in unit(draw.normal(size=(20, 16))):
            found = dict(tx.passages.nearest(["small"], query.tobytes(), 10))
            cosines = dict(zip(refs, rows @ query, strict=True))
            assert len(found) == 10 and found == pytest.approx({ref: cosines[ref] for ref in found}, abs=2e-3)
            shared += len(found.keys() & set(refs[np.argsort(-rows @ query)[:10]]))
        assert len(tx.passages.nearest(["small"], query.tobytes(), 5000)) == 60
    assert shared >= 190


@pytest.mark.parametrize("size", [3, 4096])
def test_a_vector_that_passages_share_is_found_until_the_last_of_them_goes(stores, size):
    store, vector = stores[0], unit(np.ones(size))
    refs = embed_all(store, "s", [vector] * 3).tolist()
    for step in range(3):
        with store.write() as tx:
            assert [ref for ref, _ in tx.passages.nearest(["s"], vector.tobytes(), 9)] == refs[step:][::-1]
            tx.passages.remove("s", 1, step)
    with store.database.transaction(write=False) as db:
        assert db.execute("SELECT * FROM vector_points") == []


def test_steps_advice_and_searches_go_through_indexes(url, monkeypatch, small_segments):
    from hardwon.store.postgres.connection import PostgresConnection

    monkeypatch.setattr("hardwon.store.postgres.vectors.EXACT", 50)
    draw, execute, plans = np.random.default_rng(0), PostgresConnection.execute, []

    def explaining(db, sql, *parameters):
        if sql.startswith(("SELECT", "WITH", "UPDATE", "DELETE")) and "pg_" not in sql:
            plans.extend((line, sql) for (line,) in execute(db, f"EXPLAIN {sql}", *parameters))
        return execute(db, sql, *parameters)

    with Memory(url, embedder=lambda given: draw.normal(size=(len(given), 8))) as memory:
        teach_the_fix(memory)
        memory.facts.set("region", "north")
        past = memory.episode("Read the texts")
        for text in texts(300, 0):
            past.record("read", " ".join(text))
        past.finish(success=True)
        with memory._engine.store.database.transaction(write=True) as db:
            db.execute("ANALYZE fresh_words, postings, vector_points")
        monkeypatch.setattr(PostgresConnection, "execute", explaining)
        episode = memory.episode("Read the texts for the region")
        episode.record(run("python report.py"), ERROR, call_id="c1")
        assert FIX in episode.advise().text
        episode.finish(success=True)
        assert memory.search("w7 w300 region")

    assert [sql for line, sql in plans if "Seq Scan" in line] == []
    used = set(re.findall(r"(?:using|Index Scan on) (\w+)", "\n".join(line for line, _ in plans)))
    assert used >= {"postings_pkey", "vector_points_by_distance", "vectors_by_content"}
    assert used & {"steps_by_call", "steps_by_call_alone"}
