"""What every database must do, stated through the tables."""

import struct
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from hardwon import Hint, Step, StepSource, StoreError, ToolCall
from hardwon.memories.experience.browsing import LessonQueries
from hardwon.memories.experience.table import Evidence, LessonEvent, LessonTable
from hardwon.store.ledger import Decision, Entry

NOW = datetime(2030, 1, 2, 3, 4, 5, 678901, UTC)
TEXTS = ["plain", "a\0b", "\ud800", "\ud83d\ude00", "😀", "\ufdd0", "\ufdd00000", "'; -- ? %s \\u0000"]


def add(tx, id="e", scope="s"):
    return tx.episodes.add(scope, id, "task", "", NOW).ref


def decision(text, status="spoke", verdict="shown"):
    sources = (StepSource(text, 3, text, text), StepSource("e", 0, "s"))
    hint = Hint(id=text, kind=text, text=text, sources=sources, actions=(text, ToolCall(text)), score=0.7)
    return Decision(
        step=1,
        compactions=0,
        request="r",
        draft=ToolCall(text, {text: text}),
        status=status,
        reason=text,
        tokens=9,
        seconds=0.25,
        at=NOW,
        entries=(Entry(text, hint, verdict, 1.5),),
    )


@pytest.mark.parametrize("text", TEXTS, ids=ascii)
def test_any_string_comes_back_as_it_went_in(store, text):
    call = ToolCall(text, {text: [text, 2**70, 0.1, None, True]})
    steps = [
        Step(0, call, text, False, None, text, text, True, NOW),
        Step(1, None, text, role="user", at=NOW),
    ]
    with store.write() as tx:
        ref = tx.episodes.add(text, text, text, text, NOW).ref
        tx.episodes.append(ref, steps)
        tx.ledger.add(ref, decision(text))
        tx.meta.set(text, text)
    with store.read() as tx:
        info = tx.episodes.find(text, text).info
        assert {info.id, info.scope, info.task, info.observation, tx.meta.get(text)} == {text}
        assert tx.episodes.steps(ref) == steps
        assert tx.episodes.step_of_call(ref, text) == steps[0]
        assert tx.ledger.decisions(ref) == [decision(text)]


def test_ids_that_differ_at_all_are_different(store):
    with store.write() as tx:
        refs = [add(tx, id) for id in (*TEXTS, "a", "A", "a ", "\0")]
        assert tx.episodes.refs("s") == refs


@pytest.mark.parametrize("at", [NOW, datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)])
def test_times_keep_their_microseconds(store, at):
    with store.write() as tx:
        assert tx.episodes.add("s", "e", "task", "", at).info.started_at == at


@pytest.mark.parametrize("fault", [ValueError, KeyboardInterrupt])
def test_a_change_is_stored_whole_or_not_at_all(store, fault):
    with pytest.raises(fault), store.write() as tx:
        tx.passages.add("s", add(tx), {None: ["word"]})
        raise fault
    with store.write() as tx:
        assert tx.episodes.scopes() == []
        add(tx)
        assert tx.passages.match(["s"], ["word"], 5) == []


def test_an_id_is_unique_in_its_scope_only(store):
    with store.write() as tx:
        add(tx, scope="a")
        add(tx, scope="b")
    with pytest.raises(StoreError), store.write() as tx:
        add(tx, scope="a")


def test_a_step_needs_its_episode(store):
    with pytest.raises(StoreError), store.write() as tx:
        tx.episodes.append(404, [Step(0, "ls", "", at=NOW)])


def test_writers_take_turns(store):
    def revise(_):
        with store.write() as tx:
            tx.meta.revise()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(revise, range(100)))
    with store.read() as tx:
        assert tx.meta.revision() == 100


def test_a_closed_store_says_so(store):
    store.close()
    store.close()
    with pytest.raises(StoreError, match="closed"), store.read():
        pass


def test_episodes_are_paged_and_counted_by_scope_and_outcome(store):
    with store.write() as tx:
        for id, success in zip("abcd", (True, False, None, True), strict=True):
            tx.episodes.finish(add(tx, id), success, None, NOW)
        add(tx, scope="other")
        assert [e.info.id for e in tx.episodes.page(["s"], limit=2, offset=1)] == ["c", "b"]
        assert [e.info.id for e in tx.episodes.page(["s"], limit=9, success=True)] == ["d", "a"]
        assert tx.episodes.page([], limit=9) == []
        assert tx.episodes.counts("s") == {"episodes": 4, "successes": 2, "failures": 1, "steps": 0}


def test_passages_rank_by_shared_terms_within_a_scope(store):
    with store.write() as tx:
        ours, theirs = add(tx), add(tx, scope="other")
        tx.passages.add(
            "s", ours, dict(enumerate((["red", "超时"], ["red", "fox"], ["owl"], ["elk"], ["yak"])))
        )
        tx.passages.add("other", theirs, {0: ["red", "超时"]})
        found = tx.passages.match(["s"], ["red", "超时"], 9)
        assert [tx.passages.get([ref])[ref][1:4] for ref, _ in found] == [("s", "e", 0), ("s", "e", 1)]
        assert tx.passages.match(["s"], [], 9) == []


def test_a_removed_passage_takes_its_words_and_vector_with_it(store):
    with store.write() as tx:
        episode = add(tx)
        tx.passages.add("s", episode, {0: ["word"]})
        [passage] = tx.passages.without_vector("s", limit=9)
        vector = struct.pack("<2f", 0, 1)
        tx.passages.add_vectors("s", {passage.ref: ("digest", vector)})
        assert tx.passages.known_vectors(["digest", "other"]) == {"digest": vector}
        assert tx.passages.count_without_vector(["s"]) == 0
        assert tx.passages.nearest(["s"], vector, 9) == [(passage.ref, 1.0)]

        tx.passages.remove("s", episode, 0)
        tx.passages.add_vectors("s", {passage.ref: ("digest", vector)})  # too late
        assert tx.passages.match(["s"], ["word"], 9) == tx.passages.nearest(["s"], vector, 9) == []


def test_a_lesson_lasts_as_long_as_its_evidence_and_a_revocation_outlasts_both(store):
    with store.write() as tx:
        first, second = add(tx, "first"), add(tx, "second")
        for episode in (first, first, second):
            LessonTable(tx).learn("s", "id", "fix", ["cue"], Evidence(episode, 0, (1, 2)))
        [lesson] = LessonTable(tx).match(["s"], "fix", ["cue"], 9)
        assert lesson.support == 2
        assert LessonTable(tx).evidence(lesson.ref, 1) == [Evidence(second, 0, (1, 2))]

        LessonTable(tx).log(lesson.ref, LessonEvent("revoked", "wrong", None, NOW))
        for episode in (first, second):
            LessonTable(tx).withdraw(episode, ["fix"])
        assert LessonTable(tx).find("s", "id") is None

        LessonTable(tx).learn("s", "id", "fix", ["cue"], Evidence(first, 0))
        assert LessonTable(tx).find("s", "id").state == "revoked"
        assert LessonTable(tx).match(["s"], "fix", ["cue"], 9) == []


def test_the_ledger_knows_what_was_said_and_keeps_no_failure_as_an_answer(store):
    with store.write() as tx:
        episode = add(tx)
        tx.ledger.add(episode, decision("said"))
        tx.ledger.add(episode, decision("dropped", "failed", "budget"))
        assert tx.ledger.answer(episode, 1, 0, "r") == decision("said")
        assert tx.ledger.said(episode, 0, ["said", "dropped"]) == {"said"}
        assert tx.ledger.said(episode, 1, ["said"]) == set()
        assert tx.ledger.last_failure("s") == "dropped"
        assert tx.ledger.counts("s") == {"spoke": 1, "silent": 0, "withheld": 0, "failed": 1, "tokens": 18}


def test_steps_and_episodes_are_found_by_their_words_hints_and_decisions(store):
    with store.write() as tx:
        quiet, advised = add(tx, "quiet"), add(tx, "advised")
        for episode in (advised, quiet):
            tx.passages.add("s", episode, {None: ["red"], 0: ["red", "fox"], 1: ["owl"], 2: ["fox", "red"]})
        tx.ledger.add(advised, decision("said"))
        LessonTable(tx).learn("s", "id", "fix", ["cue"], Evidence(advised, 0, (1, 2)))
    with store.read() as tx:
        assert tx.passages.steps_holding(advised, ["red", "fox"], 9, 9) == [2, 0]
        assert tx.browsing.episodes("s", "running", "spoke", 2**62, 9) == [advised]
        assert tx.browsing.hinted_steps(advised, 0, 9) == [1]
        assert LessonQueries(tx).remedy(LessonTable(tx).find("s", "id").ref, advised, 0) == [1, 2]
        assert tx.ledger.spoken("s", 9) == [("advised", decision("said"))]


def test_derived_rows_can_be_set_right(store):
    with store.write() as tx:
        episode = add(tx)
        tx.episodes.append(episode, [Step(4, "ls", "", at=NOW)])
        tx.derived.recount(episode)
        assert tx.episodes.get(episode).info.steps == 5

        tx.passages.add("s", episode, {4: ["word"]})
        [passage] = tx.passages.without_vector("s", limit=9)
        tx.passages.add_vectors("s", {passage.ref: ("digest", struct.pack("<2f", 0, 1))})
        assert tx.passages.has_vectors() and not tx.derived.has_embeddings()
        tx.derived.drop_vectors_unlike(12)
        assert not tx.passages.has_vectors()


def test_only_the_thread_that_asks_writes_without_waiting_for_the_disk(store):
    def waits():
        with store.write(["s"]) as tx:
            on_server = store.database.location.startswith("postgres")
            sql = "SELECT current_setting('synchronous_commit')" if on_server else "PRAGMA synchronous"
            return tx.db.execute(sql)[0][0] not in ("off", 1)

    with store.database.unflushed(), ThreadPoolExecutor(1) as other:
        assert (waits(), other.submit(waits).result(), waits()) == (False, True, False)
    assert waits()
