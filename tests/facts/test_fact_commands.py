import json
from datetime import UTC, datetime
from pathlib import Path

import pytest
from click.testing import CliRunner

from hardwon import Memory
from hardwon.cli import main


@pytest.fixture
def run(path):
    def invoke(*words, store=path, status=0):
        result = CliRunner().invoke(main, [*words, "--store", str(store)])
        assert result.exit_code == status, result.output
        return json.loads(result.stdout) if "--json" in words else result.output

    return invoke


def test_facts_are_set_listed_revoked_and_traced(run):
    run("facts", "set", "port", "5432", "--at", "2024-01-01T09:00Z")
    run("facts", "set", "port", "6543")
    assert [fact["value"] for fact in run("facts", "--json")] == [6543]
    assert run("stats", "--json")["facts"] == 1
    assert run("search", "port", "--json")[0]["chain"][0]["value"] == 6543
    run("facts", "revoke", "port", "--reason", "closed")
    assert run("facts", "list", "--json") == []
    history = run("facts", "history", "port")
    assert "replaced by 6543" in history and "revoked: closed" in history


@pytest.mark.parametrize(("given", "value"), [("3.10", "3.10"), ("NaN", "NaN"), ("[1]", [1]), ("a b", "a b")])
def test_a_value_is_json_only_where_nothing_is_lost_by_it(run, given, value):
    assert run("facts", "set", "key", given, "--json")["value"] == value


def test_mistakes_are_one_line(run, memory):
    assert "ISO 8601" in run("facts", "set", "port", "1", "--at", "Monday", status=2)
    assert "no fact 'port'" in run("facts", "history", "port", status=1)
    assert "no episode 'x'" in run("erase", "--episode", "x", status=1)
    assert "exactly one" in run("erase", status=2)


def test_erasing_everything_needs_a_confirmation(run, memory):
    memory.facts.set("port", 1)
    run("erase", "--everything", status=2)
    assert memory.facts.get("port")
    run("erase", "--everything", "--yes")
    assert memory.facts.history("port") == []


def test_an_export_restores_facts_whole_and_only_once(run, memory, tmp_path):
    memory.facts.set("staging.port", 5432, at=datetime(2024, 1, 1, tzinfo=UTC), source="wiki")
    memory.facts.set("odd\x00\ud800", None, expires=datetime(2999, 1, 1, tzinfo=UTC))
    memory.facts.learn("CI tests on 3.11")
    memory.facts.learn("CI tests on 3.12")
    episode = memory.episode("Chat")
    episode.message("The staging port is now 6543", role="user")
    assert episode.advise(draft="psql -p 5432").status == "spoke"
    memory.facts.report("staging.port", ok=False)
    memory.facts.propose("staging.port", 7000)
    memory.scoped("other").facts.set("port", 1)

    copy = tmp_path / "copy.db"
    run("export", "all.jsonl", "--all-scopes")
    assert [run("import", "all.jsonl", "--json", store=copy)["facts"] for _ in range(2)] == [4, 0]
    assert run("export", "--all-scopes", store=copy) == Path("all.jsonl").read_text()
    with Memory(copy) as restored:
        assert restored.facts.list(state=None) == memory.facts.list(state=None)
        restored.facts.report("staging.port", ok=False)
        assert restored.facts.get("staging.port") is None


@pytest.mark.parametrize(
    "damage", [('"value": "1"', '"value": "{"'), ('"value": "1"', '"value": null'), ('"set"', '"report"')]
)
def test_a_damaged_fact_in_an_export_is_refused(run, memory, tmp_path, damage):
    memory.facts.set("port", 1)
    Path("bad.jsonl").write_text(run("export").replace(*damage))
    assert "line 2" in run("import", "bad.jsonl", store=tmp_path / "copy.db", status=1)
