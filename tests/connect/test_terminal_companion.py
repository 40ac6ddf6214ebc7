import asyncio
import sqlite3
from contextlib import closing

from hardwon import Config, Memory, ToolCall
from hardwon.connect.terminal import Companion


def typed(*lines):
    return [ToolCall("bash_command", {"keystrokes": f"{line}\n", "duration": 1.0}) for line in lines]


async def turn(companion, **outputs):
    screen = "".join(f"me@box:~$ {line}\n{output}\n" for line, output in outputs.items())
    await companion.record("", typed(*outputs), screen, claim=False)


def play(script, folder, store=None, **settings):
    """Run a script between the start and the stop of a trial. Returns its events and its summary."""

    async def main():
        folder.mkdir(exist_ok=True)
        companion = Companion(folder.name, folder, store, Config(**settings))
        await companion.start(f"Do {folder.name}", "")
        await script(companion)
        summary = await companion.stop()
        return companion.take_events(), summary

    return asyncio.run(main())


def steps(folder):
    with Memory(folder / "memory.db") as memory:
        return memory.resume(folder.name).steps()


def test_a_fix_and_its_retry_in_one_batch_help_with_an_error_in_the_middle_of_another(tmp_path, path):
    async def learn(companion):
        await turn(companion, **{"./report": "error: the font cache is stale"})
        await turn(companion, **{"fonts rebuild": "", "./report": "done"})

    async def meet(companion):
        await turn(companion, **{"./report": "error: the font cache is stale", "sync": ""})
        await companion.advise(finishing=False)
        await companion.advise(finishing=False)

    play(learn, tmp_path / "first", path)
    [event], _ = play(meet, tmp_path / "second", path)

    assert "fonts rebuild" in event["text"]


def test_a_command_is_not_judged_when_an_earlier_one_of_its_batch_may_change_things(tmp_path):
    async def script(companion):
        await turn(companion, jq="bash: jq: command not found")
        assert not await companion.objects_to(typed("apt-get install -y jq", "jq . a.json"))
        assert await companion.objects_to(typed("ls", "jq . a.json"))
        assert not await companion.objects_to(typed("ls", "jq . a.json"))

    assert play(script, tmp_path)[1]["held"] == 1


def test_output_that_arrives_while_the_agent_waits_is_recorded_and_a_bare_claim_is_not(tmp_path):
    async def script(companion):
        await companion.record("", [], "error: the build broke", claim=False)
        await companion.record("", [], "error: the build broke", claim=True)

    play(script, tmp_path)

    assert [(step.observation, step.ok) for step in steps(tmp_path)] == [("error: the build broke", False)]


def test_the_next_instruction_of_a_task_in_several_steps_continues_its_episode(tmp_path):
    async def script(companion):
        await turn(companion, ls="a.txt")
        await companion.stop()
        await companion.start("Now delete a.txt", "")

    play(script, tmp_path)

    assert [step.role for step in steps(tmp_path)] == [None, "user"]


def test_a_store_that_is_locked_costs_a_step_and_is_reported(tmp_path):
    async def script(companion):
        with closing(sqlite3.connect(tmp_path / "memory.db")) as other:
            other.execute("BEGIN IMMEDIATE")
            await turn(companion, ls="a.txt")
        await turn(companion, pwd="/app")

    [event], summary = play(script, tmp_path, busy_timeout=0)

    assert (event["on"], event["status"], summary["failures"]) == ("record", "failed", 1)
    assert "locked" in summary["last_failure"] and len(steps(tmp_path)) == 1
