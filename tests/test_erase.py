import sqlite3
from contextlib import closing

import pytest
from stores import stumble

from hardwon import Config, Hint, InvalidInputError, Memory, NotFoundError, StepSource, StoreError

MARK = "zqxjvwkp"


def traces(path):
    # The tail alone, since a word index stores a term without the start that it shares with the one before.
    return [file.name for file in path.parent.iterdir() if MARK[2:].encode() in file.read_bytes().lower()]


def mend(memory, id, *, package="yaml", detail="", flags=""):
    episode = memory.episode(f"Run the {package} report", id=id)
    episode.record("python report.py", f"ModuleNotFoundError: No module named '{package}' {detail}")
    episode.record(f"pip install {package}{flags}", "Installed")
    episode.record("python report.py", "Done")
    episode.finish(success=True)
    return episode


def test_an_erased_episode_leaves_no_bytes_though_another_connection_is_open(memory, path):
    for n in range(30):
        memory.episode(f"Other work {n}").record("ls", "files " * 200)
    episode = mend(memory, "private", flags=f" --index-url https://{MARK}.test")
    assert MARK in stumble(memory).text
    memory.lessons.revoke(memory.lessons.list()[0].id, reason=f"{MARK} is private")
    with Memory(path) as other:
        assert other.search(MARK) and traces(path)
        assert memory.erase(episode="private")
        assert traces(path) == other.search(MARK) == other.lessons.list(state=None) == []
        assert len(other.episodes()) == 31
    with pytest.raises(NotFoundError):
        episode.record("ls", "")
    assert not memory.erase(episode="private")


def test_a_lesson_that_others_taught_too_survives_without_the_erased_words(memory, path):
    mend(memory, "private", detail="at 918273645")
    mend(memory, "public", detail="at 11")
    assert memory.lessons.list(kind="fix")[0].support == 2
    memory.erase(episode="private")
    assert memory.lessons.list(kind="fix")[0].support == 1
    assert "pip install yaml" in stumble(memory).text
    with closing(sqlite3.connect(path)) as db:
        assert "918273645" not in str(db.execute("SELECT terms FROM lesson_words").fetchall())


def test_a_hint_that_quotes_an_episode_without_citing_it_goes_too(path):
    class Quoting:
        name = "quoting"

        def propose(self, situation):
            return [Hint(kind="note", text=f"Try `{MARK}`", sources=(StepSource("public", 0),))]

    with Memory(path, advisors=[Quoting()]) as memory:
        mend(memory, "public")
        mend(memory, "private", package=MARK)
        assert memory.episode("Build the site").advise().status == "spoke"
        memory.erase(episode="private")
        assert traces(path) == []


def test_vectors_go_with_their_episode(path):
    with Memory(path, embedder=lambda texts: [[1.0, len(text)] for text in texts]) as memory:
        mend(memory, "private")
        assert memory.search("anything")
        memory.erase(episode="private")
        assert memory._engine.store.database._cache == {}
        assert memory.search("anything") == []
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("SELECT count(*) FROM vectors").fetchone() == (0,)


def test_an_erased_key_leaves_neither_history_nor_hints_in_any_scope(memory, path):
    memory.facts.set("kept", 1)
    memory.facts.set("staging.host", f"{MARK}-1", source=MARK)
    memory.facts.set("staging.host", f"{MARK}-2")
    memory.facts.report("staging.host", ok=False, value=f"{MARK}-3")
    episode = memory.scoped("team", inherit=["default"]).episode("Reach the staging host")
    assert MARK in episode.advise().text
    assert MARK in episode.advise(draft=f"ssh {MARK}-1").text
    assert memory.erase(key="staging.host")
    assert (
        traces(path) == memory.facts.history("staging.host") == memory.facts.candidates("staging.host") == []
    )
    assert episode.advise().status == "silent"
    assert memory.facts.get("kept").value == 1


def test_what_an_episode_said_of_a_fact_goes_with_it(memory, path):
    memory.facts.set("staging.host", "db-7")
    memory.episode("Chat", id="private").message(f"The staging host is now {MARK}-1", role="user")
    memory.facts.report("staging.host", ok=True, value=f"{MARK}-1")
    assert MARK in memory.episode("Reach the staging host").advise().text
    memory.erase(episode="private")
    assert traces(path) == []
    assert [(fact.value, fact.state) for fact in memory.facts.history("staging.host")] == [("db-7", "active")]


def test_everything_means_everything_in_the_scope(memory, path):
    private = memory.scoped(MARK, inherit=["default"])
    mend(memory, "one")
    memory.facts.set("port", 1)
    mend(private, "one", package=MARK)
    private.facts.learn(f"The owner of billing is {MARK}")
    assert not private.erase(key="port")
    assert private.erase(everything=True)
    assert traces(path) == []
    assert memory.facts.get("port") and "pip install yaml" in stumble(memory).text


def test_an_erasure_that_a_reader_holds_up_says_so_and_can_be_completed(path):
    with Memory(path, config=Config(busy_timeout=0.05)) as memory, Memory(path) as other:
        memory.facts.set("name", MARK)
        with other._engine.store.read() as tx:
            tx.meta.revision()
            with pytest.raises(StoreError, match="erase again"):
                memory.erase(key="name")
        memory.erase(key="name")
        assert traces(path) == []


@pytest.mark.parametrize(
    "given", [{}, {"key": ""}, {"key": "port", "everything": True}, {"everything": "no"}]
)
def test_an_unclear_request_erases_nothing(memory, given):
    memory.facts.set("port", 1)
    with pytest.raises(InvalidInputError):
        memory.erase(**given)
    assert memory.facts.get("port")
