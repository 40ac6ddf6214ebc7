"""The clock stands still unless a test moves it."""

import gzip
import json

import pytest
from proxying import Agent, Provider, calling, serving, story
from starlette.testclient import TestClient

from hardwon.connect.server import rate
from hardwon.connect.server.access import MAX_RATE, Access, Grant

BURST = rate.BURST_SECONDS


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    now = [1000.0]
    monkeypatch.setattr(rate, "monotonic", lambda: now[0])
    return now


def statuses(client, times, token="", path="/api/v1/episodes"):
    return [client.get(path, headers={"x-hardwon-token": token}).status_code for _ in range(times)]


def test_past_the_rate_a_request_is_refused_until_the_time_that_it_is_told(memory, clock):
    with serving(memory, access=Access(max_rate=1)) as client:
        assert statuses(client, BURST + 5) == [200] * BURST + [429] * 5
        refusal = client.post("/api/v1/episodes", json={"task": "One more"})
        assert refusal.json()["error"]["type"] == "rate_limited" and "--max-rate" in refusal.text
        assert memory.episodes() == []
        assert statuses(client, 1, path="/health") + statuses(client, 1, path="/metrics") == [200, 200]

        clock[0] += int(refusal.headers["retry-after"])
        assert statuses(client, 2) == [200, 429]
        clock[0] += 3600
        assert statuses(client, BURST + 1) == [200] * BURST + [429]


def test_no_caller_uses_up_the_rate_of_another(memory):
    access = Access(tokens={"token-of-ann": Grant(), "token-of-bob": Grant()}, max_rate=1)
    with serving(memory, access=access) as client:
        assert statuses(client, BURST + 1, "wrong") == [401] * (BURST + 1)
        for token in access.tokens:
            assert statuses(client, BURST + 1, token) == [200] * BURST + [429]
        assert client.get("/api/v1/episodes", auth=("ann", "token-of-ann")).status_code == 429


def test_past_the_rate_the_proxy_relays_without_memory_and_catches_up_later(memory, clock):
    with (
        Provider(calling("ls"), calling("pwd"), "Done") as provider,
        serving(memory, upstream=provider.url, access=Access(max_rate=1)) as client,
    ):
        agent = Agent(client, episode="e")
        assert agent.turn("a.txt") == "silent"
        statuses(client, BURST)
        assert agent.turn("/srv") == "failed"
        assert "--max-rate" in client.get("/health").json()["reason"]
        assert story(memory, "e") == [("ls", None)]

        clock[0] += 1
        assert agent.turn() == "silent"
        assert story(memory, "e")[:2] == [("ls", "a.txt"), ("pwd", "/srv")]


@pytest.mark.heavy
def test_mcp_over_http_has_the_same_rate(memory, require):
    require("mcp", "mcp")
    from hardwon.connect import mcp

    listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    with TestClient(mcp.create_app(memory, Access(max_rate=1)), base_url="http://localhost") as client:
        *served, refused = (client.post("/mcp", json=listing) for _ in range(BURST + 1))
    assert all("recall" in response.text for response in served)
    assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")


def test_the_default_carries_200_episodes_that_each_record_and_ask_twice_a_second(clock):
    limit = rate.Rate(MAX_RATE)
    for _ in range(60):
        assert not any(limit.take("anyone") for _ in range(200 * 4))
        clock[0] += 1


def test_a_compressed_or_deeply_nested_body_is_refused_unopened(memory):
    headers = {"content-type": "application/json"}
    with serving(memory) as client:
        packed = gzip.compress(json.dumps({"task": "Unpack me"}).encode())
        for body, more in (packed, {"content-encoding": "gzip"}), (b"[" * 100_000, {}):
            assert client.post("/api/v1/episodes", content=body, headers=headers | more).status_code == 400
    assert memory.episodes() == []


def test_the_proxy_relays_such_a_body_as_it_came(memory):
    packed = gzip.compress(json.dumps({"messages": [{"role": "user", "content": "Go"}]}).encode())
    with (
        Provider("Hello", "Hello") as provider,
        serving(memory, upstream=provider.url) as client,
    ):
        for body in packed, b"[" * 100_000:
            response = client.post("/v1/chat/completions", content=body)
            assert (response.headers["x-hardwon-memory"], provider.bodies[-1]) == ("skipped", body)
