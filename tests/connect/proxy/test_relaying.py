"""What passes through is unchanged, whatever becomes of memory."""

import gzip
import json
import logging
import sqlite3
import threading
from contextlib import closing

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from loopback import deaf_url
from proxying import ERROR, FIX, PATHS, Agent, Chunks, calling, events, serving, shape, story, teach_the_fix
from waiting import until

from hardwon import Config, ConfigError, Memory
from hardwon.admin.conversations.tracker import ConversationTracker
from hardwon.connect.proxy.dialects import DIALECTS
from hardwon.connect.proxy.upstream import checked_url
from hardwon.connect.server.access import Access, Grant
from hardwon.core.controls import Controls


def streaming(agent):
    body = {agent.key: agent.messages, "stream": True}
    return agent.client.stream("POST", PATHS[agent.api], json=body)


def test_case_19_interleaved_calls_stream_unbuffered_and_are_recorded_once(proxy, memory, api):
    whole = shape(api, calling("ls 日本", "pwd"))
    wire = b": ping\r\n\r\n" + b"".join(events(api, whole)).replace(b"\n", b"\r\n")
    pieces = [wire[n : n + 97] for n in range(0, len(wire), 97)]
    # The provider sends no piece until the client has the one before.
    arrived = [threading.Event() for _ in pieces]
    _, client = proxy(Chunks([part for pair in zip(pieces, arrived, strict=True) for part in pair]), "Done")
    agent, received = Agent(client, api), []
    with streaming(agent) as response:
        for chunk, event in zip(response.iter_raw(), arrived, strict=True):
            received.append(chunk)
            event.set()
    assert received == pieces
    id = response.headers["x-hardwon-episode"]
    assert story(memory, id) == [("ls 日本", None), ("pwd", None)]
    agent.take(whole, ["a", "b"])
    agent.post()
    assert story(memory, id) == [("ls 日本", "a"), ("pwd", "b"), ("assistant", "Done")]


def half_a_stream(api):
    sent = events(api, shape(api, calling("make test", text="Testing.")))
    return sent[: next(n for n, event in enumerate(sent) if b'{\\"command' in event) + 1]


def test_case_19_a_stream_that_the_upstream_drops_is_partial_until_the_retry(proxy, memory, api):
    half = half_a_stream(api)
    _, client = proxy(Chunks([*half, None]), calling("make test", text="Testing."), "Done")
    agent, received = Agent(client, api), []
    with pytest.raises(httpx.RemoteProtocolError), streaming(agent) as response:
        received.extend(response.iter_raw())
    assert b"".join(received) == b"".join(half)
    episode = memory.resume(response.headers["x-hardwon-episode"])
    assert [(step.role, step.partial) for step in episode.steps()] == [("assistant", True), (None, True)]

    agent.turn("ok")
    agent.post()
    assert story(memory, episode.id) == [
        ("assistant", "Testing."),
        ("make test", "ok"),
        ("assistant", "Done"),
    ]


def test_a_client_that_leaves_stops_the_upstream_and_leaves_a_partial_step(proxy, memory):
    provider, client = proxy(lambda body: Chunks([b"".join(half_a_stream("chat")), provider.hung_up]))
    with streaming(Agent(client)) as response:
        next(response.iter_raw())
    assert provider.hung_up.wait(60)
    steps = until(memory.resume(response.headers["x-hardwon-episode"]).steps)
    assert steps[-1].partial and steps[-1].action.name == "shell"


@pytest.mark.parametrize("status", [200, 307, 401, 429, 500])
def test_statuses_headers_and_bytes_come_back_unchanged(proxy, status):
    headers = {"Retry-After": "7", "X-Request-Id": "abc", "Set-Cookie": "a=b", "Location": "/v1/elsewhere"}
    provider, client = proxy(Chunks([b"\xff not json"], status, headers))
    response = Agent(client).post()
    assert (response.status_code, response.content) == (status, b"\xff not json")
    assert {name: response.headers[name] for name in headers} == headers
    assert len(response.headers.get_list("date")) == 1
    client.cookies.clear()
    assert Agent(client).post().status_code == status
    assert len(provider.requests) == 2 and "cookie" not in provider.requests[1].headers


def test_a_compressed_reply_is_passed_on_as_it_is_and_still_read(proxy, memory):
    packed = gzip.compress(json.dumps(shape("chat", calling("ls"))).encode())
    _, client = proxy(Chunks([packed], 200, {"Content-Encoding": "gzip", "Content-Length": len(packed)}))
    with streaming(Agent(client)) as response:
        assert b"".join(response.iter_raw()) == packed
    assert story(memory, response.headers["x-hardwon-episode"]) == [("ls", None)]


def test_other_paths_and_bodies_pass_through(proxy, memory):
    provider, client = proxy(Chunks([b"theirs"], 200, {}))
    for method, target, body in [
        ("GET", "/v1/models/org%2Fname?limit=1&a=%20", b""),
        ("DELETE", "/v1/files/1", b""),
        ("POST", "/v1/messages/count_tokens", b'{"messages": [{"role": "user", "content": "Hi"}]}'),
        ("POST", "/v1/chat/completions", b"\xff junk"),
        ("POST", "/v1/responses", b'{"input": 7}'),
    ]:
        assert client.request(method, target, content=body).content == b"theirs"
        assert (provider.requests[-1].path, provider.bodies[-1]) == (target, body)
    assert memory.episodes() == []
    assert client.get("/v1/%2e%2e/admin").status_code == 422


def test_keys_are_forwarded_and_never_kept_while_our_token_is_not_forwarded(proxy, path, caplog):
    caplog.set_level(logging.DEBUG, "hardwon")
    provider, client = proxy(calling("ls"), access=Access(tokens={"our-own-token": Grant()}))
    agent = Agent(client, token="our-own-token")
    keys = {"authorization": "Bearer opaque-one", "x-api-key": "opaque-two"}
    agent.headers |= keys
    agent.turn("a")
    assert keys.items() <= provider.requests[0].headers.items()
    agent.headers = {"authorization": "Bearer our-own-token"}
    agent.turn("b")
    assert "our-own-token" not in str(provider.requests)
    kept = b"".join(file.read_bytes() for file in path.parent.glob("memory.db*"))
    assert (
        b"opaque" not in kept + caplog.text.encode() + client.get("/metrics", headers=agent.headers).content
    )


def test_an_upstream_that_is_down_gives_a_502(memory):
    with deaf_url() as url, serving(memory, upstream=url) as client:
        agent = Agent(client)
        assert [agent.post().status_code for _ in range(2)] == [502, 502]
    assert "--upstream" in agent.response.json()["error"]["message"]
    assert len(memory.episodes()) == 1


@pytest.mark.parametrize(
    "url", ["", "localhost:80", "ftp://localhost", "http://me:secret@localhost", "http://localhost:port"]
)
def test_an_unusable_upstream_is_refused_without_being_quoted(url):
    with pytest.raises(ConfigError, match="must be a URL") as refusal:
        checked_url(url)
    assert "secret" not in str(refusal.value)


def test_case_11_a_store_that_cannot_be_written_costs_no_reply_reminder_or_step(proxy, memory, path):
    teach_the_fix(memory)
    provider, client = proxy(calling("python server.py"), calling("ls"))
    agent = Agent(client)
    agent.turn(ERROR)
    agent.turn("a")

    def writable(state):
        with memory._engine.store.database.transaction(write=False) as db:
            db.execute(f"PRAGMA query_only = {not state}")  # permissions would not stop root

    writable(False)
    assert agent.turn("b") == "failed"
    assert FIX in provider.bodies[-1].decode()
    health = client.get("/health").json()
    assert health["memory"] == "failed" and "cannot be written" in health["reason"]
    assert "hardwon_memory_healthy 0.0" in client.get("/metrics").text

    writable(True)
    assert agent.turn("c") != "failed"
    assert client.get("/health").json()["memory"] == "ok"
    [id] = set(agent.episodes)
    assert [output for _, output in story(memory, id)] == [ERROR, "a", "b", None]


def test_a_locked_store_does_not_hold_the_request(proxy, path):
    _, client = proxy("Hello", memory_timeout=0.1)
    with closing(sqlite3.connect(path, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert Agent(client).turn() == "failed"
        assert "locked" in client.get("/health").json()["reason"]


def test_a_turn_waits_for_the_disk_once_and_with_its_last_write(proxy, tmp_path):
    with Memory(tmp_path / "flushed.db", config=Config(fsync=True)) as memory:
        teach_the_fix(memory)
        _, client = proxy(calling("python report.py"), "Hello", memory=memory)
        agent, statements = Agent(client), []
        agent.turn(ERROR)
        memory._engine.store.database._raw.set_trace_callback(statements.append)
        assert agent.turn() == "spoke"
        seen = [each for each in statements if each == "BEGIN IMMEDIATE" or "synchronous" in each]
    waits, flushing = [], True
    for each in seen:
        flushing = each.endswith("FULL") if "synchronous" in each else flushing
        waits += [flushing] * each.startswith("BEGIN")
    assert waits == [False, False, False, True]  # the request, the advice, its place, and the reply


def test_a_slow_advisor_does_not_hold_the_request(proxy, path):
    done = threading.Event()

    class Slow:
        name = "slow"

        def propose(self, situation):
            done.wait(60)
            return []

    with Memory(path, advisors=[Slow()]) as memory:
        _, client = proxy("Hello", memory=memory, memory_timeout=1)
        assert Agent(client).turn() == "failed"
        done.set()
        assert until(lambda: [episode for episode in memory.episodes() if episode.steps == 1])


VOCABULARY = """role content type tool_calls function name arguments id tool_call_id tool_use_id call_id
output input text user assistant tool tool_use tool_result function_call function_call_output image image_url
source data caller"""
WORDS = st.sampled_from(VOCABULARY.split())
JUNK = st.recursive(
    st.none() | st.integers() | st.floats() | WORDS | st.just(""),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=5),
    max_leaves=8,
)
ROLES = st.sampled_from(["user", "assistant", "tool"])
MESSAGES = st.lists(JUNK | st.fixed_dictionaries({"role": ROLES, "content": JUNK}), max_size=5)


@settings(max_examples=60)
@given(messages=MESSAGES, reply=JUNK, dialect=st.sampled_from(list(DIALECTS.values())))
def test_junk_in_a_request_or_a_reply_is_no_fault_of_memory(memory, messages, reply, dialect):
    conversation = dialect.conversation({dialect.key: messages})
    read = dialect.reply()
    read.feed(
        json.dumps({"id": 1, "choices": [{"message": reply}], "output": reply, "content": reply}).encode()
    )
    read.end()
    if conversation:
        tracker = ConversationTracker(memory, Controls.of(memory), conversation)
        tracker.catch_up()
        tracker.replied(read.messages())
        assert memory.resume(tracker.episode_id)
