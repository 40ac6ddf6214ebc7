"""The faults that users of other memory tools report. Each has tests named `test_case_NN_...`, which live
beside the code that they hold: `pytest -k test_case_` runs them all, and `-k case_07` those of one."""

import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner
from run_logs import chat, write_lines

from hardwon.cli import main

CASES = {
    1: "a replaced value is still recalled",
    2: "a crash during a replacement leaves no value, or two",
    3: "facts that are both true revoke one another",
    4: "a change in other words leaves the stale value on top",
    5: "a replaced record is found by its old vector",
    6: "prompts, heartbeats and memory's own words are learned",
    7: "a model deletes a fact because it was repeated",
    8: "a failed embedding loses a write",
    9: "vectors of two embedders are mixed",
    10: "an unreadable reply passes for silence",
    11: "a store that cannot be written breaks the agent, or nobody hears of it",
    12: "writers in several processes lose items",
    13: "an import blocks readers, or cannot be redone after a kill",
    14: "a read crosses scopes",
    15: "short words are not found in scripts without spaces",
    16: "tool calls are dropped or reworded",
    17: "secrets are stored, logged or sent",
    18: "tool output gives orders",
    19: "the proxy buffers or garbles a stream",
    20: "a hook changes a tool's input or result",
    21: "a reminder nags",
    22: "reminders break the prompt cache",
    23: "a failing model is paid for without end",
    24: "a harmful lesson is never retired",
    25: "an evaluation finds a gain where there is none, or misses harm",
}


def test_every_case_has_a_test():
    code = "".join(file.read_text("utf-8") for file in Path(__file__).parent.rglob("test_*.py"))
    assert {int(number) for number in re.findall(r"(?m)^def test_case_(\d+)_", code)} == CASES.keys()


@pytest.mark.parametrize("replace", [False, True])
def test_case_04_one_change_in_five_wordings_never_leaves_the_old_value_on_top(memory, replace):
    old = memory.facts.learn("The staging database listens on port 5432")
    for wording in (
        "The staging database now listens on port 6543",
        "Staging database port changed to 6543",
        "We moved the staging database to port 6543",
        "The port of the staging database is 6543",
        "staging database port: 6543",
    ):
        memory.facts.learn(wording, replace=replace)

        *newer, last = memory.facts.search("staging database port")
        assert all("6543" in hit.text for hit in newer)
        if replace:
            assert (newer, [fact.value for fact in memory.facts.list()]) == ([], ["6543"])
        else:
            assert newer and last.text == old.text
            assert memory.facts.get(old.key).conflicts[-1] == old.text


def test_case_16_a_logged_call_with_null_content_changes_only_by_redaction_and_a_marked_cut(memory, path):
    command, fix, key = "deploy  --to 'eu west'", "deploy  --to 'eu west' --force", "sk-ant-" + "a1B2" * 10
    error, output = f"\tError: {key} holds the lock\r\n", "".join(f"line {n}\n" for n in range(20_000))
    log = chat("Deploy", (command, error), (fix, output))
    assert '"content": null' in json.dumps(log)

    file = write_lines(Path("log.json"), [log])
    assert CliRunner().invoke(main, ["import", str(file), "--store", str(path)]).exit_code == 0

    failed, retry = memory.resume(memory.episodes()[0].id).steps()
    assert [step.action.arguments for step in (failed, retry)] == [{"command": command}, {"command": fix}]
    assert (failed.observation, failed.ok) == (error.replace(key, "[REDACTED]"), False)
    head, cut, tail = re.split(r"\s*\[\D*([\d,]+) characters\D*\]\s*", retry.observation)
    assert output.startswith(head) and output.endswith(tail)
    assert int(cut.replace(",", "")) == pytest.approx(len(output) - len(head + tail), abs=2)
    assert [lesson.actions for lesson in memory.lessons.list()] == [(retry.action,)]
