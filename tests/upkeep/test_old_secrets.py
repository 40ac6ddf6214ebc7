"""A store that an older release wrote, with secrets that its rules did not know."""

import json
import re
from pathlib import Path

import pytest
from stores import embed, hardwon

from hardwon import Hint, Memory, StepSource, ToolCall
from hardwon.core.recollection import recollect
from hardwon.memories.experience.table import LessonTable
from hardwon.memories.facts.stored import without_secrets
from hardwon.text import redact
from hardwon.text.quoting import quote

SECRET, OTHER, CARD = "Vb8nQ4xTz61KmWc3Hy7d", "Pj5sLr92GfXe4Ua8Nk1w", "4242424242424242"
ERROR = "psql: error: connection to server failed: no password supplied"


def connect(secret):
    return f"aws configure set --profile {'staging-' * 14}eu aws_secret_access_key {secret}"


class Quoting:
    name = "quoting"

    def propose(self, situation):
        text = f"It was {quote(connect(SECRET), 40)}"
        return [Hint(kind="note", text=text, sources=(StepSource("first", 1),))]


def leaks(*texts):
    said = " ".join(map(str, texts)).lower()
    return [secret for secret in (SECRET, OTHER, CARD) if secret[-8:].lower() in said]


@pytest.fixture
def older(path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(redact, "_spans", lambda text: [])
        patch.setattr(redact, "_kind", lambda name: None)
        patch.setattr("hardwon.store.episodes.RULES", 0)
        with Memory(path, embedder=embed, advisors=["experience", Quoting()]) as memory:
            for id, secret in (("first", SECRET), ("second", SECRET), ("third", OTHER)):
                episode = memory.episode(f"Migrate the database, and bill card {CARD}", id=id)
                episode.record("migrate up", ERROR, ok=False)
                episode.record(connect(secret), "", ok=True)
                episode.record("migrate up", "done", ok=True, signals={"title": f"API_KEY_2={secret}"})
                episode.record(ToolCall("save", {"api_key_2": secret}), f"DB_PASSWORD_PROD={secret}")
                episode.message(f"Thanks, {secret} worked", role="user")
                episode.finish(success=True)
            memory.facts.set("DB_PASSWORD_PROD", SECRET)
            memory.facts.set(f"card {CARD}", "is Ann's")
            memory.facts.learn(f"With DB_PASSWORD_PROD={OTHER} the region is Frankfurt")
            running = memory.episode("Migrate the database", id="running")
            running.record("migrate up", ERROR, ok=False)
            assert leaks(running.advise().text)
    without_secrets.cache_clear()
    return path


def secrets_check(store, *flags):
    report = json.loads(hardwon("doctor", "--json", "--store", store, *flags).stdout)
    return next(each for each in report["checks"] if each["check"] == "secrets")


def test_no_secret_is_in_what_an_agent_is_told(older):
    with Memory(older) as memory:
        episode = memory.episode("Migrate the database, and set DB_PASSWORD_PROD and the region")
        episode.record("migrate up", ERROR, ok=False)
        fresh, replayed = episode.advise(), memory.resume("running").advise()
        hits = memory.search("configure staging aws_secret_access_key DB_PASSWORD_PROD", k=4)
        in_its_place = set(re.findall(r"access_key \[([^\s`]+)]", fresh.text))
        assert in_its_place and in_its_place <= {"REDACTED", "<?>"}  # and no word of the new task
        assert "aws configure" in fresh.text and "It was" in replayed.text and hits
        assert not leaks(fresh.text, [hint.actions for hint in fresh.hints], memory.search("region", k=1))
        assert not leaks(replayed, memory.lessons.list(), memory.facts.get("DB_PASSWORD_PROD"))
        assert not leaks(hits, recollect(memory, "configure staging", 3), memory.resume("first").task)


def test_an_export_holds_none_of_a_facts(older):
    lines = hardwon("export", "--store", older).stdout.splitlines()
    facts = [line for line in lines if json.loads(line).get("type") == "fact"]
    assert len(facts) == 3 and not leaks(*facts)


def test_doctor_finds_them_and_masks_them_everywhere_on_request(older):
    found = secrets_check(older)
    assert found["status"] == "warning" and "3 episodes, 3 facts" in found["text"] and not leaks(found)
    if isinstance(older, Path):
        assert len(leaks(older.read_bytes())) == 3
    with Memory(older, embedder=embed) as memory:  # its journal stays while it is open
        lessons = len(memory.lessons.list())
        assert secrets_check(older, "--redact")["status"] == "ok"
        if isinstance(older, Path):
            assert not leaks(*(file.read_bytes() for file in older.parent.glob("memory.db*")))
        assert not leaks(hardwon("export", "--all-scopes", "--store", older).stdout)
        assert 0 < len(memory.lessons.list()) < lessons  # those that differed only in a secret are one
        assert memory.search("configure staging")[0].episode and len(memory.facts.list()) == 3


def test_an_open_episode_stops_quoting_a_secret_that_doctor_has_masked(older):
    task = "Open the vault"
    with Memory(older) as memory:
        past = memory.episode(task, user="ann")
        past.record("vault status", "sealed")
        past.record("vault open", f"error: {SECRET} was refused", ok=False)  # no rule knows it without a name
        past.finish(success=False)
        episode = memory.episode(task, user="ann")
        episode.advise()
        secrets_check(older, "--redact")
        episode.record("vault status", "sealed")
        guidance = episode.advise(draft="vault open")
        assert "was refused" in guidance.text and not leaks(guidance)


@pytest.mark.parametrize("episode", ["first", "third"])
def test_a_revoked_lesson_stays_revoked_when_masking_changes_its_id(older, episode):
    with Memory(older) as memory:
        with memory._engine.store.read() as tx:
            id = LessonTable(tx).fix_taught_by(tx.episodes.find("default", episode).ref, 0)
        memory.lessons.revoke(id, reason="wrong profile")
        secrets_check(older, "--redact")
        [fix] = memory.lessons.list(kind="fix", state="revoked")
        assert fix.id != id and not memory.lessons.list(kind="fix", state="active")
