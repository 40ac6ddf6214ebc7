"""Agents that call no tools: the model writes its action, and the result comes back as the user's message."""

import json

import pytest
from proxying import ERROR, FIX, Agent, story

RUN = "python report.py"


def typed(*commands):
    return json.dumps({"analysis": "Next.", "commands": [{"keystrokes": f"{each}\n"} for each in commands]})


# How each writes a command, and how it returns the output.
STYLES = {
    "terminus": (typed, lambda command, text: f"New Terminal Output:\nroot@box:/app# {command}\n{text}"),
    "mini-swe-agent": (
        "THOUGHT: Next.\n\n```mswea_bash_command\n{}\n```".format,
        lambda _, text: f"<returncode>{int(text == ERROR)}</returncode>\n<output>\n{text}\n</output>",
    ),
    "hermes": (
        lambda command: f"<tool_call>{json.dumps({'name': 'sh', 'arguments': {'cmd': command}})}</tool_call>",
        lambda _, text: f"<tool_response>\n{text}\n</tool_response>",
    ),
    "react": (
        "Thought: Next.\nAction: shell\nAction Input: {}".format,
        lambda _, text: f"Observation: {text}",
    ),
    "numbered react": (
        "Action 1: {}\nObservation 1: it worked\nAction 2: finish".format,
        lambda _, text: f"Observation 1: {text}",
    ),
}


def converse(proxy, api, task, turns):
    provider, client = proxy(*(said for said, _ in turns), "Done")
    agent = Agent(client, api, task)
    for _, heard in turns:
        agent.turn()
        agent.messages.append({"role": "user", "content": heard})
    agent.turn()
    assert len(set(agent.episodes)) == 1
    return agent.episodes[0], provider.bodies[-1].decode()


@pytest.mark.parametrize(
    ("style", "api"), list(zip(STYLES, ["chat", "responses", "messages"] * 2, strict=False))
)
def test_one_run_teaches_the_next_a_fix_and_no_output_passes_for_the_users(proxy, memory, style, api):
    write, answer = STYLES[style]
    turns = [(write(c), answer(c, text)) for c, text in ((RUN, ERROR), (FIX, "Installed"), (RUN, "Written"))]
    first, _ = converse(proxy, api, "Run the monthly report", turns)
    steps = memory.resume(first).steps()
    assert [step.ok for step in steps if step.action] == [False, True, True]
    assert [step.role for step in steps if step.role] == ["assistant"] * 4

    _, sent = converse(proxy, api, "Run the weekly report", turns[:1])
    assert FIX in sent


@pytest.mark.parametrize(
    ("said", "heard"),
    [
        (f"Try this:\n```bash\n{RUN}\n```", f"I got {ERROR}"),
        ("The chart is flat.", "Observation: it rises in May"),
        ("Action: buy the dip", "No, sell"),
    ],
)
def test_a_person_who_answers_a_suggestion_is_no_tool(proxy, memory, said, heard):
    id, _ = converse(proxy, "chat", "Help me", [(said, heard)])
    assert story(memory, id) == [("assistant", said), ("user", heard), ("assistant", "Done")]


def test_terminus_has_its_task_without_the_instructions_and_its_commands_in_order(proxy, memory):
    prompt = "Answer in JSON.\n\nTask Description:\nRun the report\n\nCurrent terminal state:\nroot@box:/app#"
    outputs = {"cd app": "", RUN: ERROR, "ls": "report.py"}
    screen = "".join(f"\nroot@box:/app# {command}\n{text}" for command, text in outputs.items())
    claim = json.dumps({"commands": [], "task_complete": True}), "Current terminal state:\n\nAre you sure?"
    id, _ = converse(proxy, "chat", prompt, [(typed(*outputs), f"New Terminal Output:{screen}"), claim])

    episode = memory.resume(id)
    assert episode.task == "Run the report"
    calls = [(step.ok, step.batch) for step in episode.steps() if step.role != "assistant"]
    assert calls == [(True, None), (False, "1"), (True, "1")]
