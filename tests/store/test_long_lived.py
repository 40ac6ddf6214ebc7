"""A Memory that stays open answers as one that was just opened, whatever was done to the store meanwhile."""

import multiprocessing
import random
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta

import numpy as np
import pytest

from hardwon import Config, Memory, ToolCall
from hardwon.admin.doctor.checkup import rebuild
from hardwon.admin.retention import Policy, prune
from hardwon.admin.transfer import export_file, import_files

WORDS = [f"w{n}" for n in range(40)]
TASKS = ["Deploy the {} service", "Refund order {} today", "Back up the {} database"]
USERS = [None, "ann", "bob"]


def embed(texts):
    return [np.random.default_rng(zlib.crc32(text.encode())).normal(size=32) for text in texts]


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    """A few dozen steps then go through every stage of the indexes."""
    for name, value in {
        "words._LOOK_EVERY": 2,
        "ranking._SETTLED": 3,
        "sqlite.words.SEGMENT": 24,
        "sqlite.vectors.BLOCK": 64,
        "sqlite.vectors.SMALL": 100,
        "sqlite.vectors.LOOSE": 16,
        "postgres.index.SEGMENT": 24,
    }.items():
        monkeypatch.setattr(f"hardwon.store.{name}", value)


class Changes:
    def __init__(self, dice, folder):
        self.dice, self.folder = dice, folder

    def words(self, count):
        return " ".join(self.dice.choices(WORDS, [1 / n for n in range(1, 41)], k=count))

    def some_episode(self, memory):
        return self.dice.choice([each.id for each in memory.episodes()] or [memory.episode("Idle").id])

    def run(self, memory):
        task = self.dice.choice(TASKS)
        episode = memory.episode(task.format(name := self.words(1)), user=self.dice.choice(USERS))
        for verb in self.dice.sample(["check", "build", "ship", "list"], 3):
            episode.record(ToolCall(verb, {"name": name, "note": self.words(1)}), self.words(6))
            episode.record("wait", "nothing yet")
        episode.record("poll", self.words(3), call_id="last", partial=True)
        episode.finish(success=self.dice.random() < 0.8)

    def complete(self, memory):
        memory.resume(self.some_episode(memory)).record("poll", self.words(4), call_id="last")

    def name_the_user(self, memory):
        for each in [each for each in memory.episodes() if each.user is None][:1]:
            memory.episode(each.task, id=each.id, user="ann")

    def set_a_fact(self, memory):
        memory.facts.set(self.words(1), self.words(2))

    def revoke(self, memory):
        for lesson in memory.lessons.list()[:1]:
            memory.lessons.revoke(lesson.id, reason="in doubt")

    def erase(self, memory):
        episode = {"episode": self.some_episode(memory)}
        memory.erase(**self.dice.choice([episode, episode, {"user": "bob"}, {"key": "w0"}]))

    def erase_and_import(self, memory):
        export_file(memory, file := self.folder / f"{self.dice.random()}.jsonl")
        memory.erase(everything=True)
        list(import_files(memory, [file], restore_erased=True))

    def prune(self, memory):
        prune(memory._engine.store, Policy(older_than=timedelta(0), scope=memory.scope))

    def rebuild(self, memory):
        rebuild(memory._engine.store)

    def roll_back(self, memory):
        with suppress(KeyError), memory._engine.store.write():
            memory.episode(self.words(5)).record("undone", self.words(5))
            memory.search("w0 undone")
            raise KeyError


def answers(memory, query):
    views = [memory.scoped("a"), memory.scoped("b", inherit=["a"])]
    found = [view.search(words, k=20) for view in views for words in (query, "wait\nnothing yet")]
    told = [view.preview(task.format("w1"), user="ann") for view in views for task in TASKS]
    return found + [(each.status, each.text, [hint.sources for hint in each.hints]) for each in told]


def opened(path, embedder=embed, **settings):
    return Memory(path, embedder=embedder, config=Config(fsync=False, **settings))


def in_a_fork(work):
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join()
    assert child.exitcode == 0


@pytest.mark.parametrize("seed", [0, 1])
def test_search_and_previews_follow_every_kind_of_change(path, tmp_path, seed):
    changes = Changes(dice := random.Random(seed), tmp_path)
    rare = [changes.complete, changes.name_the_user, changes.set_a_fact, changes.revoke, changes.roll_back]
    rare += [changes.erase, changes.erase, changes.erase_and_import, changes.prune, changes.rebuild]
    turns = [changes.run] * 12 + rare
    with opened(path) as old, opened(path) as other, ThreadPoolExecutor(1) as thread:
        for change in [changes.run] * 6 + dice.sample(turns, len(turns)):
            thread.submit(change, dice.choice([old, other, other]).scoped(dice.choice("aaab"))).result()
            query = changes.words(4)
            with opened(path) as new:
                assert answers(old, query) == answers(new, query), change.__name__


@pytest.mark.skipif(sys.platform != "linux", reason="needs a safe fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_both_sides_of_a_fork_follow_what_the_child_does(path, tmp_path):
    changes = Changes(random.Random(0), tmp_path)

    def agrees(*some):
        for change in some:
            change(old.scoped("a"))
        with opened(path) as new:
            assert answers(old, "w0 w3") == answers(new, "w0 w3")

    with opened(path) as old:
        agrees(*[changes.run] * 6)
        in_a_fork(lambda: agrees(changes.erase, changes.run))
        agrees()


def test_vectors_that_were_made_again_are_read_again(path, tmp_path):
    changes = Changes(random.Random(0), tmp_path)
    with opened(path) as old:
        for _ in range(6):
            changes.run(old.scoped("a"))
        before = answers(old, "w0 w3")
        with opened(path, lambda texts: [row[:8] for row in embed(texts)], reembed=True) as other:
            answers(other, "w0 w3")
        with opened(path, None) as by_words:
            assert answers(old, "w0 w3") == answers(by_words, "w0 w3") != before
        opened(path, reembed=True).close()
        assert answers(old, "w0 w3") == before


def done(memory, task, *actions, success=True, **options):
    episode = memory.episode(task, **options)
    for action in actions:
        episode.record(action, "ok")
    episode.finish(success=success)
    return episode


def advised(episode):
    """At a new step, since an answer that was given is repeated."""
    episode.message("One moment", role="assistant")
    return [action for hint in episode.advise(refresh=True).hints for action in hint.actions]


@pytest.mark.parametrize("by_import", [False, True])
def test_a_run_that_is_found_to_be_a_customers_is_no_longer_quoted_to_others(
    memory, path, tmp_path, by_import
):
    task = "Sort out my subscription"
    past = done(memory, task, ToolCall("edit", {"diet": "vegan"}))
    export_file(memory, file := tmp_path / "runs.jsonl")
    running = memory.episode(task, user="bob")
    assert advised(running) == [ToolCall("edit", {"diet": "vegan"})]
    with Memory(path) as other:
        if by_import:
            list(import_files(other, [file], user="ann"))
        else:
            other.episode(task, id=past.id, user="ann")
    for episode in (memory.episode(task, user="cy"), running):
        assert advised(episode) == [ToolCall("edit", {"diet": "<?>"})]


def test_an_erased_run_that_only_showed_the_shape_of_a_value_counts_no_more(memory, path):
    done(memory, "Open order AB12", ToolCall("open", {"id": "AB12"}))
    erased = done(memory, "Open order history and print it", ToolCall("open", {"id": "7_7"}), success=False)
    running = memory.episode("Open order 5_5")
    before = advised(running)
    with Memory(path) as other:
        other.erase(episode=erased.id)
        assert advised(running) == advised(other.episode(running.task)) != before


def test_a_preview_goes_by_the_latest_runs(memory, path):
    for n, name in enumerate(f"{letter}ake" for letter in "bcfhjlnprstvwz"):
        memory.preview("Deploy the search service")
        done(memory, f"Deploy the {name} service", f"{'build' if n < 12 else 'make'} {name}")
    with Memory(path) as new:
        ours, theirs = (each.preview("Deploy the search service").text for each in (memory, new))
    assert ours and ours == theirs
