from datetime import UTC, datetime, timedelta

import pytest

from hardwon import FactSource, ToolCall

FAILURE = "./app", "error: the port is taken"


def connect(name, port):
    return f"psql -h staging:{port} {name}", "ok"


def test_a_procedure_is_rebound_to_the_value_that_replaced_its_own(memory, run):
    memory.facts.set("staging.port", 5432)
    run("Vacuum the billing tables", connect("billing", 5432), success=True)
    running = run("Vacuum the search tables")
    assert running.advise().hints[0].actions == (connect("search", 5432)[0],)

    memory.facts.set("staging.port", 6543)
    for guidance in (running.advise(), run("Vacuum the search tables").advise()):
        [hint] = guidance.hints
        assert hint.actions == (connect("search", 6543)[0],)
        assert [source.key for source in hint.sources if isinstance(source, FactSource)] == ["staging.port"]
        assert "5432" not in hint.text


def test_a_number_in_a_tool_call_is_rebound_too(memory, run, advised):
    memory.facts.set("db.port", 5432)
    run("Vacuum the billing db", (ToolCall("vacuum", {"name": "billing", "port": 5432}), "ok"), success=True)
    memory.facts.set("db.port", 6543)
    assert advised(run("Vacuum the search db")) == [ToolCall("vacuum", {"name": "search", "port": 6543})]


def test_a_replaced_value_that_was_empty_is_not_found_between_all_others(memory, run, advised):
    deploy = ToolCall("deploy", {"label": "a - b", "prefix": "", "service": "billing"})
    memory.facts.set("billing.prefix", "")
    run("Deploy billing", (deploy, "ok"), success=True)
    memory.facts.set("billing.prefix", "v2")
    assert advised(run("Deploy billing")) == [deploy]
    assert advised(run("Deploy billing"), draft=deploy) == []


@pytest.mark.parametrize("end", ["revoked", "expired", "unsafe"])
def test_a_step_whose_value_has_no_successor_is_withheld(memory, run, advised, end):
    now = datetime.now(UTC)
    expires = now - timedelta(hours=1) if end == "expired" else None
    memory.facts.set("staging.port", 5432, at=now - timedelta(days=1), expires=expires)
    run("Vacuum the billing tables", connect("billing", 5432), success=True)
    if end == "revoked":
        memory.facts.revoke("staging.port", reason="staging is gone")
    if end == "unsafe":
        memory.facts.set("staging.port", "1; reboot")
    assert advised(run("Vacuum the search tables")) == []


def test_a_retired_value_that_the_task_asks_for_is_left_alone(memory, run, advised):
    memory.facts.set("staging.port", 5432)
    run("Probe port 5432 of web-1", ("probe web-1 5432", "ok"), success=True)
    memory.facts.set("staging.port", 6543)
    assert "probe web-2 5432" in advised(run("Probe port 5432 of web-2"))


def test_a_fix_is_rebound_and_then_withheld(memory, run, advised):
    failure = "pull app", "error: you are not logged in"
    memory.facts.set("registry.host", "old.example.com")
    run("An earlier task", failure, ("registry-login old.example.com", "ok"), ("pull app", "ok"))
    memory.facts.set("registry.host", "new.example.com")
    assert advised(run("Something else", failure)) == ["registry-login new.example.com", "pull app"]
    memory.facts.revoke("registry.host", reason="closed")
    assert advised(run("Something else", failure)) == []


@pytest.fixture
def follow(run, advised):
    """Teach a fix, and give a way to follow it in a new episode."""
    run("An earlier task", FAILURE, ("free-port", ""), ("./app", "up"))

    def again(*, works):
        episode = run("Something else", FAILURE)
        assert advised(episode) == ["free-port", "./app"]
        episode.record("free-port", "")
        episode.record("./app", "up" if works else FAILURE[1])

    return again


def test_a_fix_that_is_followed_and_keeps_failing_is_revoked_and_can_return(memory, run, advised, follow):
    follow(works=True)
    follow(works=False)
    [lesson] = memory.lessons.list()
    assert (lesson.helped, lesson.failed) == (1, 1)

    follow(works=False)
    assert advised(run("Something else", FAILURE)) == []
    [lesson] = memory.lessons.list(state="revoked")
    assert "kept failing" in lesson.reason

    run("It works again", FAILURE, ("free-port", ""), ("./app", "up"))
    assert advised(run("Something else", FAILURE)) == ["free-port", "./app"]


def test_a_fix_that_was_not_followed_is_not_blamed(memory, run, follow):
    for _ in range(3):
        episode = run("Something else", FAILURE)
        assert episode.advise().status == "spoke"
        episode.record(*FAILURE)
    [lesson] = memory.lessons.list()
    assert lesson.failed == 0


def test_a_fix_that_a_person_revoked_does_not_return_by_itself(memory, run, follow):
    memory.lessons.revoke(memory.lessons.list()[0].id, reason="it kills other programs")
    run("It works again", FAILURE, ("free-port", ""), ("./app", "up"))
    assert memory.lessons.list() == []
