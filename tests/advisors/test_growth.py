"""What keeps a step cheap in a large store and a long run. benchmarks/growth.py has the times."""

from contextlib import suppress
from itertools import product

import pytest
from stores import failures

from hardwon import Config, Memory
from hardwon.memories.caching import Recent
from hardwon.memories.experience import names, shortlist
from hardwon.memories.experience import table as lessons
from hardwon.store.episodes import Episodes

NO_YAML = "ModuleNotFoundError: No module named 'yaml'"


@pytest.fixture
def crowded(monkeypatch):
    """A handful of lessons are too many to score each."""
    monkeypatch.setattr(lessons, "_FEW", 4)
    monkeypatch.setattr(shortlist, "_AT_ONCE", 3)
    monkeypatch.setattr(shortlist, "_ENOUGH", 6)
    monkeypatch.setattr(shortlist, "_REACH", 6)


@pytest.fixture
def searches(monkeypatch):
    """The kinds of lesson that were searched for."""
    made, match = [], lessons.LessonTable.match

    def counted(table, scopes, kind, *rest):
        made.append(kind)
        return match(table, scopes, kind, *rest)

    monkeypatch.setattr(lessons.LessonTable, "match", counted)
    return made


def chores(memory, count):
    for n in range(count):
        episode = memory.episode(f"Rotate the log of job{n}")
        episode.record(f"logrotate job{n}.conf", "rotated")
        episode.finish(success=True)


def deployed(run, service):
    steps = (f"build {service}", "built"), (f"ship {service}", "shipped"), (f"announce {service}", "told")
    return run(f"Deploy the {service} service", *steps, success=True)


@pytest.mark.usefixtures("crowded")
def test_a_procedure_and_a_fix_are_still_found_behind_many_newer_lessons(memory, run, advised):
    deployed(run, "billing")
    run("Report", ("python report.py", NO_YAML), ("pip install pyyaml", "done"), ("python report.py", "ok"))
    chores(memory, 10)
    assert advised(memory.episode("Deploy the search service")) == ["build search"]
    assert advised(run("Report again", ("python report.py", NO_YAML)))[0] == "pip install pyyaml"


@pytest.mark.usefixtures("crowded")
def test_an_old_lesson_is_not_found_once_revoked_nor_from_another_scope(memory, run, advised):
    deployed(run, "billing")
    [lesson] = memory.lessons.list()
    other = memory.scoped("other")
    chores(memory, 6)
    chores(other, 6)
    assert advised(other.episode("Deploy the search service")) == []
    heir = memory.scoped("other", inherit=[memory.scope])
    assert advised(heir.episode("Deploy the search service")) == ["build search"]
    memory.lessons.revoke(lesson.id, reason="wrong")
    assert advised(memory.episode("Deploy the search service")) == []


def test_an_unrelated_outcome_costs_an_open_episode_no_search(memory, run, advised, searches):
    deployed(run, "billing")
    episode = memory.episode("Deploy the search service")
    assert advised(episode) == ["build search"]
    searches.clear()
    chores(memory, 2)
    episode.record("build search", "built")
    assert (advised(episode), searches) == (["ship search"], [])


def test_an_open_episode_hears_of_a_run_like_it_and_of_a_restored_lesson(memory, run, advised):
    episode = run("Deploy the search service", ("build search", "built"))
    assert advised(episode) == []
    deployed(run, "billing")
    assert advised(episode, refresh=True) == ["ship search"]

    [lesson] = memory.lessons.list()
    memory.lessons.revoke(lesson.id, reason="in doubt")
    episode.record("ship search", "shipped")
    assert advised(episode) == []
    memory.lessons.restore(lesson.id)
    assert advised(episode, refresh=True) == ["announce search"]


def test_an_open_episode_drops_a_run_that_another_process_erased(memory, path, run, advised):
    erased = deployed(run, "billing")
    deployed(run, "billing")  # the lesson stays, and rests on the other run
    newest = deployed(run, "billing")
    episode = memory.episode("Deploy the search service")
    assert episode.advise().hints[0].sources[0].episode == newest.id
    with Memory(path) as other:
        other.erase(episode=newest.id)
    episode.record("build search", "built")
    assert episode.advise().hints[0].sources[0].episode not in (newest.id, erased.id)


def test_a_resumed_episode_reads_only_its_new_and_changed_steps(memory):
    episode = memory.episode("Serve")
    episode.record("ls", "app.py")
    episode.record("serve", "starting", call_id="1", partial=True)
    first, _ = episode.steps()
    episode.record("serve", "listening", call_id="1")
    episode.record("curl localhost", "hello")
    steps = memory.resume(episode.id).steps()
    assert steps[0] is first
    assert [step.observation for step in steps] == ["app.py", "listening", "hello"]


def test_a_correction_reads_only_the_end_of_a_long_episode(memory, monkeypatch):
    monkeypatch.setattr("hardwon.memories.experience.corrections._REACH", 5)
    episode = memory.episode("Build it")
    for n in range(100):
        episode.record(f"cat {n}.txt", "text")
    episode.record("python a.py", NO_YAML)
    episode.record("pip install pyyaml", "Installed")
    episode.record("python a.py", "Done")
    assert memory.lessons.list(kind="fix")
    starts, read = [], Episodes.steps
    monkeypatch.setattr(
        Episodes, "steps", lambda t, ref, n=0, *a, **k: starts.append(n) or read(t, ref, n, *a, **k)
    )

    episode.message("No, never use pip.", role="user")

    assert min(starts) > 50 and not memory.lessons.list(kind="fix") and failures(memory) == {}


def test_a_step_that_was_rolled_back_is_not_remembered(memory):
    episode = memory.episode("Serve")
    with suppress(KeyboardInterrupt), memory._engine.store.write():
        episode.record("ls", "undone")
        assert len(episode.steps()) == 1
        raise KeyboardInterrupt
    episode.record("ls", "kept")
    assert [step.observation for step in memory.resume(episode.id).steps()] == ["kept"]


def test_what_a_partial_step_showed_is_dropped_when_it_is_completed(memory):
    episode = memory.episode("Count the lines")
    episode.record("tokei .", "bash: tokei: command not found", call_id="1", partial=True)
    assert [hint.kind for hint in episode.advise(draft="tokei src").hints] == ["missing_tool"]
    episode.record("tokei .", "12 lines", call_id="1")
    assert not episode.advise(draft="tokei src", refresh=True).hints


def test_a_step_embeds_nothing(path):
    embedded = []

    def embed(texts):
        embedded.extend(texts)
        return [[1.0, len(text)] for text in texts]

    with Memory(path, embedder=embed, config=Config(history_window=1)) as memory:
        chores(memory, 2)
        embedded.clear()
        episode = memory.episode("Rotate the log of job9")
        for _ in range(3):
            assert episode.advise().status != "failed"
            episode.record("python report.py", NO_YAML)
    assert not embedded


def test_erasing_empties_the_caches_of_names(memory, run, advised):
    teacher = deployed(run, "billing")
    assert advised(memory.episode("Deploy the search service"))
    assert names.kind.cache_info().currsize
    memory.erase(episode=teacher.id)
    assert not names.kind.cache_info().currsize


def test_a_cache_lets_go_of_the_oldest_and_keeps_the_newest_whatever_its_size():
    recent = Recent(10, overhead=1)
    for key in "abc":
        recent.keep(key, key.upper(), 4)
    assert [recent.take(key) for key in "abb"] == [None, "B", None]
    recent.keep("d", "D", 99)
    assert [recent.take(key) for key in "cd"] == [None, "D"]


@pytest.mark.usefixtures("crowded")
def test_old_lessons_are_found_though_all_their_terms_are_common(memory, run, advised):
    for service in ("billing", "mail", "chat"):
        deployed(run, service)
    chores(memory, 6)
    assert advised(memory.episode("Deploy the search service")) == ["build search"]


def teach(memory, cues, kind="fix"):
    """Each cue is its lesson's id too, up to a `#`."""
    episode = memory.episode("Teach")
    with memory._engine.store.write() as tx:
        evidence = lessons.Evidence(tx.episodes.find(memory.scope, episode.id).ref, 0)
        for cue in cues:
            lessons.LessonTable(tx).learn(memory.scope, cue, kind, cue.partition("#")[0].split(), evidence)


def matched(memory, cue, limit):
    with memory._engine.store.read() as tx:
        return [each.id for each in lessons.LessonTable(tx).match([memory.scope], "fix", cue.split(), limit)]


@pytest.mark.usefixtures("crowded")
def test_a_lesson_of_any_age_is_first_for_its_cue_though_each_of_its_words_is_common(memory):
    services, regions = ("mail", "chat", "billing", "search"), ("east", "west", "north", "south")
    cues = [" ".join(each) for each in product(["deploy", "restart"], services, regions, ["test", "live"])]
    teach(memory, cues)
    assert [matched(memory, f"please {cue}", 1)[0] for cue in cues] == cues


@pytest.mark.usefixtures("crowded")
def test_old_lessons_with_one_cue_take_every_place_before_newer_ones_that_fit_less(memory):
    teach(memory, ["deploy mail #1", "deploy mail #2", "deploy mail #3"])
    teach(memory, [f"deploy job{n}" for n in range(20)])
    assert matched(memory, "deploy mail", 3) == ["deploy mail #3", "deploy mail #2", "deploy mail #1"]


@pytest.mark.usefixtures("crowded")
def test_a_lesson_is_not_buried_by_its_cue_in_another_scope_or_kind(memory):
    teach(memory, ["deploy mail"])
    teach(memory, [f"deploy mail #{n}" for n in range(10)], kind="warning")
    teach(memory.scoped("other"), [f"deploy mail #{n}" for n in range(10)])
    assert matched(memory, "deploy mail", 3) == ["deploy mail"]


@pytest.mark.usefixtures("crowded")
def test_words_that_no_lesson_or_an_unrelated_one_has_do_not_hide_the_best(memory):
    teach(memory, ["deploy mail east", "urgent call home", *(f"deploy job{n} east" for n in range(20))])
    unknown = " ".join(f"word{n}" for n in range(100))
    assert matched(memory, f"urgent {unknown} deploy mail east", 2) == [
        "deploy mail east",
        "urgent call home",
    ]
    assert matched(memory, unknown, 2) == matched(memory, "", 2) == []


def test_advice_reads_only_the_corrections_of_programs_that_it_suggests(memory, run, advised, monkeypatch):
    deployed(run, "billing")
    for _ in range(3):
        episode = run("Tidy up", ("rm -r cache", "removed"))
        episode.message("No, undo that", role="user")
    read, chosen = [], Episodes.chosen
    monkeypatch.setattr(Episodes, "chosen", lambda *given: read.append(given) or chosen(*given))
    assert (advised(memory.episode("Deploy the chat service")), read) == (["build chat"], [])
    run("Deploy the mail service", ("build chat", "built")).message("No, undo that", role="user")
    assert "build chat" not in advised(memory.episode("Deploy the chat service"))
