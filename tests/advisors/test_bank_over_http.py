"""The memory agent through real SDKs and servers."""

import json

import pytest
from click.testing import CliRunner
from loopback import Answer, Refusal, Upstream

from hardwon import Config, Memory, ModelReply, ScriptedModel, ToolCall
from hardwon.cli import main

pytestmark = pytest.mark.heavy

TASK = "Write the totals to out.csv, with no header"
ENTRY = {"text": "out.csv must have no header", "steps": ["task"]}


@pytest.fixture(autouse=True)
def extra(require):
    require("pydantic_ai", "models")


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_both_phases_run_over_each_api(path, provider):
    edit = Answer(calls=(("save_knowledge", '{"text": "cut'), ("save_knowledge", ENTRY)))
    with (
        Upstream(edit, "<reminder>No header. [E1]</reminder>") as upstream,
        Memory(path, model=upstream.model(provider), config=Config(reminders="paper")) as memory,
    ):
        guidance = memory.episode(TASK).advise()
    assert "No header." in guidance.text
    assert [bool(request.body.get("tools")) for request in upstream.requests] == [True, False]


def test_case_23_a_model_that_always_answers_429_costs_little_and_stats_says_why(path):
    with (
        Upstream(Refusal(429, retry_after="0")) as upstream,
        Memory(path, model=upstream.model(), config=Config(token_cap=20_000)) as memory,
    ):
        episode = memory.episode(TASK)
        episode.record("cat dump.txt", "a line of the dump\n" * 280_000)
        statuses = set()
        for n in range(999):
            episode.record(f"process part{n}.csv", f"{n * 7} rows")
            statuses.add(episode.advise().status)
    spent = json.loads(CliRunner().invoke(main, ["stats", "--store", str(path), "--json"]).stdout)["model"]

    assert statuses == {"silent", "failed"}
    assert spent["input_tokens"] + spent["output_tokens"] < 20_000
    assert len(upstream.requests) < 30  # of a hundred rounds, each of which could have been tried three times
    assert max(len(str(request.body)) for request in upstream.requests) < 20_000
    assert spent["calls"] == spent["failed"] > 0 and "429" in spent["last_error"]


def test_both_phases_run_on_a_small_real_model_behind_a_real_server(path, model_server):
    """It is too small to be relied on for an entry, so the bank starts with one."""
    config = Config(reminders="paper", model_timeout=600)
    seed = ScriptedModel(ModelReply(calls=(ToolCall("save_knowledge", ENTRY),)), "<silent/>")
    with Memory(path, model=seed, config=config) as memory:
        memory.episode(TASK, id="run").advise()

    with Memory(path, model=model_server, config=config) as memory:
        episode = memory.resume("run")
        episode.record("echo name,total > out.csv", "")
        guidance = episode.advise()
        with memory._engine.store.read() as tx:
            calls = tx.spend.calls("default", episode._stored.ref)[2:]

    assert [call.purpose for call in calls] == ["bank", "reminder"]
    assert all(call.input_tokens > 100 and call.output_tokens > 0 for call in calls)
    assert bool(guidance.reason and guidance.status != "silent") == any(call.error for call in calls)
