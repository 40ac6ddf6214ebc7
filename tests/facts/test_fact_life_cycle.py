import asyncio
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta, timezone

import pytest

from hardwon import AsyncMemory, InvalidInputError, Memory, NotFoundError

MONDAY = datetime(2024, 1, 1, 9, tzinfo=UTC)
TUESDAY, WEDNESDAY, THURSDAY = (MONDAY + timedelta(days=n) for n in (1, 2, 3))


def states(memory, key):
    return [(fact.value, fact.state) for fact in memory.facts.history(key)]


def test_case_01_only_the_new_value_is_recalled_and_the_old_is_history(memory):
    memory.facts.set("staging.port", 5432, at=MONDAY, source="runbook")
    memory.facts.set("staging.port", 6543, at=TUESDAY)

    assert memory.facts.get("staging.port").value == 6543
    assert [fact.value for fact in memory.facts.list()] == [6543]
    assert [hit.text for hit in memory.search("staging port 5432")] == ["staging.port = 6543"]
    then = memory.facts.get("staging.port", as_of=MONDAY)
    assert (then.value, then.state) == (5432, "active")
    assert memory.facts.get("staging.port", as_of=MONDAY - timedelta(seconds=1)) is None
    old, new = memory.facts.history("staging.port")
    assert (old.reason, old.replaced_by, old.revoked_at) == ("replaced by 6543", new.id, TUESDAY)
    assert old.sources == ("runbook",)


DIE_AT_STATEMENT = """
import os, signal, sys
from hardwon import Memory

memory, left = Memory(sys.argv[1]), int(sys.argv[2])

def count(statement):
    global left
    left -= statement.startswith(("INSERT", "UPDATE", "COMMIT"))
    if left == 0:
        os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))

memory._engine.store.database._raw.set_trace_callback(count)
memory.facts.set("port", 6543)
"""


def test_case_02_a_process_killed_during_a_replacement_leaves_one_active_value(memory, path):
    memory.facts.set("port", 5432)
    for statement in range(1, 50):
        if subprocess.run([sys.executable, "-c", DIE_AT_STATEMENT, path, str(statement)]).returncode == 0:
            break
        assert states(memory, "port") == [(5432, "active")]
        assert [hit.text for hit in memory.search("port")] == ["port = 5432"]
    assert statement > 4
    assert states(memory, "port") == [(5432, "revoked"), (6543, "active")]


def test_repeating_a_fact_adds_its_source_and_no_duplicate(memory):
    first = memory.facts.set("limits", {"a": 1, "b": [2]}, source="wiki")
    again = memory.facts.set("limits", {"b": (2,), "a": 1}, source="ticket")
    assert memory.facts.history("limits") == [again]
    assert (again.id, again.sources) == (first.id, ("wiki", "ticket"))


def test_values_that_python_calls_equal_are_different_facts(memory):
    for value in (1, True, 1.0, "1", None):
        memory.facts.set("flag", value)
    assert [repr(value) for value, _ in states(memory, "flag")] == ["1", "True", "1.0", "'1'", "None"]


def test_a_late_set_takes_its_place_in_the_past(memory):
    memory.facts.set("port", 3, at=WEDNESDAY)
    memory.facts.set("port", 1, at=MONDAY)
    late = memory.facts.set("port", 2, at=TUESDAY.astimezone(timezone(timedelta(hours=9))))
    assert (late.state, late.reason) == ("revoked", "replaced by 3")
    assert [memory.facts.get("port", as_of=day).value for day in (MONDAY, TUESDAY, THURSDAY)] == [1, 2, 3]


def test_a_late_set_does_not_outlast_a_later_repeat(memory):
    memory.facts.set("port", 1, at=MONDAY)
    memory.facts.set("port", 1, at=WEDNESDAY)
    memory.facts.set("port", 2, at=TUESDAY)
    assert states(memory, "port") == [(1, "revoked"), (2, "revoked"), (1, "active")]


def test_an_expired_fact_leaves_every_read_and_the_old_one_does_not_return(memory):
    memory.facts.set("pager.holder", "Ann", at=MONDAY)
    memory.facts.set("pager.holder", "Bob", at=TUESDAY, expires=WEDNESDAY)
    assert memory.facts.get("pager.holder") is None
    assert memory.facts.list() == memory.search("pager holder") == []
    assert memory.facts.get("pager.holder", as_of=TUESDAY).value == "Bob"
    assert memory.facts.history("pager.holder")[-1].reason == "expired"


def test_a_change_can_be_scheduled(memory):
    tomorrow = datetime.now(UTC) + timedelta(days=1)
    memory.facts.set("api.version", "v1")
    assert memory.facts.set("api.version", "v2", at=tomorrow).state == "pending"
    assert [hit.text for hit in memory.search("api version")] == ["api.version = v1"]
    assert memory.facts.get("api.version", as_of=tomorrow).value == "v2"


def test_a_revoked_value_keeps_its_reason_and_can_be_promoted_again(memory):
    memory.facts.set("port", 1)
    memory.facts.revoke("port", reason="the host was retired")
    assert memory.facts.get("port") is None
    assert memory.facts.list(state="revoked")[0].reason == "the host was retired"
    memory.facts.promote("port", 1)
    assert states(memory, "port") == [(1, "revoked"), (1, "active")]


@pytest.mark.parametrize(
    ("passing", "state"),
    [
        ({"supporting", "counterfactual", "unrelated"}, "active"),
        ({"supporting", "unrelated"}, "active"),
        ({"supporting"}, "pending"),
        ({"counterfactual", "unrelated"}, "pending"),
    ],
)
def test_a_trial_needs_the_supporting_case_and_one_more(memory, passing, state):
    memory.facts.set("port", 1)
    memory.facts.propose("port", 2)
    assert memory.facts.promote("port", 2, trial=passing.__contains__).state == state
    assert memory.facts.get("port").value == (2 if state == "active" else 1)


def test_facts_are_listed_in_pages_by_key(memory):
    for key in ("b.2", "a%", "b.1", "c"):
        memory.facts.set(key, 0)
    assert [fact.key for fact in memory.facts.list(limit=2, offset=1)] == ["b.1", "b.2"]
    assert [fact.key for fact in memory.facts.list(prefix="b.")] == ["b.1", "b.2"]


@pytest.mark.parametrize(
    "call",
    [
        lambda facts: facts.set("", 2),
        lambda facts: facts.set(" ", 2),
        lambda facts: facts.set(None, 2),
        lambda facts: facts.set("port", float("nan")),
        lambda facts: facts.set("port", {1: 2}),
        lambda facts: facts.set("port", 10**5000),
        lambda facts: facts.set("port", 2, at=MONDAY.replace(tzinfo=None)),
        lambda facts: facts.set("port", 2, at="Monday"),
        lambda facts: facts.set("port", 2, at=TUESDAY, expires=MONDAY),
        lambda facts: facts.set("port", 2, expires=MONDAY),
        lambda facts: facts.set("port", 2, source=7),
        lambda facts: facts.get("port", as_of=0),
        lambda facts: facts.report("port", ok="no"),
        lambda facts: facts.report("port", ok=False, at=datetime.now(UTC) + timedelta(days=1)),
        lambda facts: facts.revoke("port", reason=""),
        lambda facts: facts.promote("port", 1, trial=True),
        lambda facts: facts.promote("port", 1, trial=lambda case: "yes"),
        lambda facts: facts.learn(" \n"),
        lambda facts: facts.list(state="stale"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(memory, call):
    fact = memory.facts.set("port", 1)
    with pytest.raises(InvalidInputError):
        call(memory.facts)
    assert memory.facts.list(state=None) == [fact]


@pytest.mark.parametrize(
    "call",
    [
        lambda facts: facts.revoke("port", reason="gone"),
        lambda facts: facts.report("port", ok=True),
        lambda facts: facts.promote("port", 1),
    ],
)
def test_what_was_never_stored_cannot_be_changed(memory, call):
    with pytest.raises(NotFoundError):
        call(memory.facts)


@pytest.mark.parametrize("text", ["a\x00b", "\ud800", "\ud83d\ude00", "\ufdd00000", "端口", "'; --", "%_"])
def test_any_string_can_be_a_key_a_value_a_source_or_a_sentence(memory, text):
    memory.facts.set(text, {text: text}, source=text)
    fact = memory.facts.get(text)
    assert (fact.key, fact.value, fact.sources) == (text, {text: text}, (text,))
    assert memory.facts.list(prefix=text) == [fact]
    assert memory.facts.get(memory.facts.learn(f"The sign says {text} in red").key).text.count(text) == 1


def test_secrets_never_reach_the_store(memory, path):
    token = "ghp_" + "a1B2" * 9
    memory.facts.set("db.password", "hunter2hunter2")
    memory.facts.set("door.secret", 73920184)
    memory.facts.set("aws.credentials", {"pair": "zqxjkvbw"})
    memory.facts.set("db.url", "postgres://app:s3cr3tpw@db/app", source=f"curl {token}")
    memory.facts.set(f"owner of {token}", "Ann")
    memory.facts.set(f"owner of {token}x", "Bob")
    memory.facts.learn("The password for staging is correcthorse.")
    stored = b"".join(file.read_bytes() for file in path.parent.iterdir())
    for secret in ("hunter2", "73920184", "zqxjkvbw", "s3cr3tpw", token, "correcthorse"):
        assert secret.encode() not in stored
    owner = memory.facts.get(f"owner of {token}")
    assert owner.value == memory.facts.get(owner.key).value == "Ann"


def test_writers_that_race_leave_one_active_value(path):
    def write(n):
        with Memory(path) as memory:
            for turn in range(20):
                memory.facts.set("port", n * 100 + turn)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(write, range(3)))
    with Memory(path) as memory:
        assert [state for _, state in states(memory, "port")] == ["revoked"] * 59 + ["active"]


def test_the_same_calls_can_be_awaited(path):
    async def use():
        async with AsyncMemory(path) as memory:
            await memory.facts.set("port", 1)
            assert (await memory.facts.get("port")).value == 1
            assert await memory.erase(key="port")
            public = {name for name in dir(memory._inner.facts) if not name.startswith("_")}
            assert public <= set(dir(memory.facts))

    asyncio.run(use())
