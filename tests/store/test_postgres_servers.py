"""Servers that share one PostgreSQL, and hold nothing of their own."""

import json
from contextlib import ExitStack

import postgres
import pytest
from fleet import Served, weather_faults
from proxying import ERROR, FIX, Provider, calling, run, teach_the_fix

from hardwon import Memory

pytestmark = pytest.mark.heavy
API = "/api/v1"


@pytest.fixture(scope="module")
def fleet(postgres_server):
    url = postgres_server.url()
    with ExitStack() as held:
        provider = held.enter_context(Provider(calling("python server.py")))
        flags = "--upstream", provider.url, "--memory-timeout", "600"
        servers = [held.enter_context(Served(url, *flags)) for _ in range(2)]
        yield held.enter_context(Memory(url)), provider, *servers


@pytest.fixture
def memory(fleet, request):
    return fleet[0].scoped(request.node.originalname)


@pytest.fixture
def servers(fleet, memory):
    def through(server):
        def ask(path, body=None, method="POST"):
            status, answer = server.ask(f"{API}{path}?scope={memory.scope}", body, method)
            return answer if status < 300 else status

        return ask

    return through(fleet[2]), through(fleet[3])


def meet_error(one, other):
    id = one("/episodes", {"task": "Start the server"})["id"]
    action = {"name": "shell", "arguments": {"command": "python server.py"}}
    assert other(f"/episodes/{id}/steps", {"action": action, "observation": ERROR}) == {"index": 0}
    return f"/episodes/{id}/advice"


def test_two_servers_lose_and_double_no_step_of_200_episodes_through_a_kill_a_restart_and_a_crash(
    postgres_server,
):
    with postgres.Server() as durable:
        found = weather_faults(durable, episodes=200, steps_between=200, scopes=4)
        assert "automatic recovery in progress" in durable.log() and "deadlock" not in durable.log()
    assert (found["finished"], found["lost"], found["doubled"]) == (200, 0, 0)
    assert found["stored"] == found["acknowledged"] >= 1000
    assert found["repeated_requests"]["no answer"]


def test_a_lesson_revoked_through_one_is_no_longer_said_by_the_other(memory, servers):
    one, other = servers
    teach_the_fix(memory)
    advice = meet_error(one, other)
    said = one(advice)
    assert FIX in said["text"] and other(advice) == said
    one(f"/lessons/{said['hints'][0]['sources'][0]['lesson']}/revoke", {"reason": "wrong"})
    assert other(advice)["status"] == other(meet_error(one, other))["status"] == "silent"


@pytest.mark.parametrize("change", ["revoke", "erase"])
def test_a_procedure_that_one_has_in_its_cache_goes_when_the_other_takes_it_away(memory, servers, change):
    one, other = servers
    taught = memory.episode("Publish the handbook", id=change)
    for command in ("make handbook", "upload handbook.pdf"):
        taught.record(command, "done")
    taught.finish(success=True)
    advice = f"/episodes/{one('/episodes', {'task': 'Publish the handbook'})['id']}/advice"
    assert "make handbook" in one(advice)["text"]
    if change == "erase":
        assert other("/erase", {"episode": change}) == {"erased": True}
        assert one(f"/episodes/{change}/steps", method="GET") == 404
    else:
        other(f"/lessons/{memory.lessons.list()[0].id}/revoke", {"reason": "wrong"})
    assert one(advice, {"refresh": True})["status"] == "silent"
    memory.erase(everything=True)


def test_a_fact_changed_through_one_is_what_the_other_reads_next(servers):
    one, other = servers
    for value in ("eu-west", "us-east"):
        one("/facts/region", {"value": value}, "PUT")
        assert other("/facts/region", method="GET")["value"] == value
        assert [hit["text"] for hit in other("/search", {"query": "region"})] == [f"region = {value}"]
    one("/facts/region/revoke", {"reason": "closed"})
    assert (other("/facts/region", method="GET"), other("/search", {"query": "region"})) == (404, [])


def test_an_id_that_is_erased_and_used_again_brings_nothing_back_from_a_cache(servers):
    one, other = servers
    for word in ("walrus", "penguin"):
        other("/episodes", {"task": "Look around", "id": "same"})
        other("/episodes/same/steps", {"action": "look", "observation": f"an animal: {word}"})
        [hit] = one("/episodes/same/recall", {"query": "animal"})
        assert word in hit["text"] and word in json.dumps(one("/episodes/same/steps", method="GET"))
        one("/episodes/same/advice")
        other("/erase", {"episode": "same"})
        assert one("/search", {"query": word}) == []


def test_either_proxy_continues_a_conversation_and_keeps_its_reminder(fleet):
    memory, provider, *servers = fleet
    teach_the_fix(memory)
    messages = [{"role": "user", "content": "Start the server"}]
    for server, result in zip([*servers, servers[0]], [ERROR, "started", ""], strict=True):
        _, reply = server.ask("/v1/chat/completions", {"model": "m", "messages": messages})
        said = reply["choices"][0]["message"]
        messages += [said, {"role": "tool", "tool_call_id": said["tool_calls"][0]["id"], "content": result}]
    assert [FIX.encode() in body for body in provider.bodies] == [False, True, True]
    followed, _ = memory.episodes()
    steps = memory.resume(followed.id).steps()
    assert [(s.action, s.observation) for s in steps[:2]] == [
        (run("python server.py"), o) for o in (ERROR, "started")
    ]


def test_no_server_shows_the_password(fleet):
    for server in fleet[2:]:
        assert server.ask("/health", method="GET") == (200, {"status": "ok", "memory": "ok", "reason": ""})
        assert postgres.PASSWORD not in "".join(server.said)
