import subprocess
import sys
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

import hardwon
from hardwon import HardwonError, InvalidInputError, Memory, NotFoundError, StoreError, ToolCall


def test_importing_loads_nothing_heavy_and_touches_no_file(tmp_path):
    code = """
import os, sys
opened = []
events = ("open", "os.mkdir", "sqlite3.connect")
sys.addaudithook(lambda event, args: event in events and opened.append(args[0]))
import hardwon
assert all(".py" in file or "__pycache__" in file for file in opened if isinstance(file, str))
assert not os.listdir()
os.environ["HARDWON_STORE"] = "memory.db"
episode = hardwon.Memory().episode("task")
episode.record("ls", "ok")
assert episode.advise().status == "silent"
assert not {"numpy", "pydantic", "click", "rich", "asyncio"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", code], check=True, cwd=tmp_path)


def test_every_error_derives_from_hardwon_error():
    errors = [getattr(hardwon, name) for name in hardwon.__all__ if name.endswith("Error")]
    assert errors and all(issubclass(error, HardwonError) for error in errors)


@pytest.mark.parametrize(
    "arguments",
    [
        {"store": ""},
        {"store": 5},
        {"scope": ""},
        {"scope": None},
        {"scope": "x" * 513},
        {"inherit": [""]},
        {"inherit": 5},
        {"embedder": 5},
        {"embedder": ""},
        {"advisors": ["nonesuch"]},
        {"advisors": [object()]},
        {"advisors": [SimpleNamespace(name=None, propose=list)]},
        {"advisors": [type("Class", (), {"name": "uninstantiated", "propose": list})]},
        {"config": {"cooldown": 1}},
    ],
)
def test_a_bad_argument_is_refused_and_creates_nothing(tmp_path, arguments):
    with pytest.raises(InvalidInputError):
        Memory(**arguments)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "call",
    [
        lambda memory: memory.episode(" "),
        lambda memory: memory.episode(None),
        lambda memory: memory.episode("task", observation=5),
        lambda memory: memory.episode("task", id=""),
        lambda memory: memory.resume(None),
        lambda memory: memory.episodes(limit=-1),
        lambda memory: memory.episodes(offset="1"),
        lambda memory: memory.episodes(success="yes"),
        lambda memory: memory.scoped(""),
        lambda memory: memory.preview(""),
        lambda memory: memory.feedback("id", ok=None),
    ],
)
def test_a_bad_call_is_refused_and_stores_nothing(memory, call):
    with pytest.raises(InvalidInputError):
        call(memory)
    assert memory.episodes() == []


def test_an_id_continues_its_episode_after_the_store_is_reopened(path):
    with Memory(path) as memory:
        memory.episode("first wording", id="e").record("ls", "a")
    with Memory(path) as memory:
        again = memory.episode("second wording", id="e")
        assert (again.id, again.task, again.record("pwd", "/")) == ("e", "first wording", 1)
        assert memory.resume("e").info().steps == 2
        with pytest.raises(NotFoundError, match="'other'"):
            memory.resume("other")


def test_episodes_come_in_pages_newest_first(memory):
    for n in range(5):
        memory.episode("the same task", observation=str(n)).finish(success=n % 2 == 0)
    assert [info.observation for info in memory.episodes(limit=2, offset=1)] == ["3", "2"]
    assert [info.observation for info in memory.episodes(success=False)] == ["3", "1"]
    assert memory.episodes(offset=10**30) == []


def test_closing_a_scope_leaves_its_memory_open_but_not_the_reverse(memory):
    with memory.scoped("other") as other:
        episode = other.episode("task")
    assert (other.scope, memory.scope, memory.episodes()) == ("other", "default", [])

    memory.close()
    with pytest.raises(StoreError, match="closed"):
        episode.record("ls", "")
    assert episode.advise().status == "failed"


def test_a_preview_is_the_first_guidance_and_writes_nothing(memory, path):
    past = memory.episode("Deploy billing to staging")
    past.record("make build SERVICE=billing", "built")
    past.finish(success=True)
    before = path.with_name("memory.db-wal").read_bytes()

    preview = memory.preview("Deploy search to staging")

    assert path.with_name("memory.db-wal").read_bytes() == before
    assert preview.hints[0].actions[0] == "make build SERVICE=search"
    assert preview.text == memory.episode("Deploy search to staging").advise().text
    assert memory.preview("Write a poem").status == "silent"


@pytest.mark.parametrize("odd", ["a\0b", "a\ud800b", "a\udfff\ufdd00000"], ids=ascii)
def test_nul_and_lone_surrogates_pass_through_every_call(memory, odd):
    memory = memory.scoped(odd, inherit=[odd + "2"])
    call, error = ToolCall(odd, {odd: odd}), f"Error: the lock {odd} is held by another process"
    past = memory.episode(odd, observation=odd, id=odd)
    past.message(odd, role="user")
    past.record(call, error, call_id=odd, batch=odd)
    past.record(f"unlock {odd}", odd)
    past.record(call, odd)
    past.finish(success=True)

    episode = memory.episode(odd)
    episode.record(call, error)
    guidance = episode.advise(draft=odd, choices=[f"unlock {odd}", call])

    assert (guidance.status, guidance.reason) == ("spoke", "")
    assert b"\0" not in guidance.text.encode()
    assert guidance == episode.advise(draft=odd, choices=[f"unlock {odd}", call])
    assert guidance.hints[0].actions == (f"unlock {odd}", call)
    assert memory.preview(odd, odd).status != "failed"
    assert memory.resume(odd).steps()[1].observation == error
    assert memory.search(odd)[0].scope == odd
    memory.feedback(guidance.hints[0].id, ok=True)
    memory.lessons.revoke(memory.lessons.list()[0].id, reason=odd)
    assert memory.lessons.list(state="revoked")[0].reason == odd


@pytest.mark.parametrize(
    ("value", "cause"),
    [({"codes": {404: "gone"}}, "keys are text, not 404"), ([datetime(2026, 1, 5, tzinfo=UTC)], "isoformat")],
)
def test_a_value_that_is_not_json_is_refused_with_its_cause(value, cause):
    with Memory(":memory:") as memory, pytest.raises(InvalidInputError, match=cause):
        memory.facts.set("status", value)
