"""Small logs for the tests of import, export and the command line."""

import json


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path


def chat(task, *calls, **outcome):
    """A run as OpenAI messages, from (command, result) pairs."""
    messages = [{"role": "user", "content": task}]
    for n, (command, result) in enumerate(calls):
        function = {"name": "bash", "arguments": json.dumps({"command": command})}
        call = {"id": f"call_{n}", "type": "function", "function": function}
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": f"call_{n}", "content": result})
    return {"messages": messages, **outcome}


def mended(task="Run the report", **outcome):
    """A run that meets an error and gets past it."""
    return chat(
        task,
        ("python report.py", "ModuleNotFoundError: No module named 'yaml'"),
        ("pip install pyyaml", "Successfully installed pyyaml"),
        ("python report.py", "wrote report.html"),
        **outcome,
    )


def session(task, *calls, id="s1"):
    """The lines of a Claude Code log, which keeps its id as it grows. A result of None has yet to come."""
    turns = [("user", task)]
    for n, (command, result) in enumerate(calls):
        use = {"type": "tool_use", "id": f"call_{n}", "name": "Bash", "input": {"command": command}}
        turns.append(("assistant", [use]))
        if result is not None:
            turns.append(("user", [{"type": "tool_result", "tool_use_id": f"call_{n}", "content": result}]))
    return [
        {
            "type": role,
            "sessionId": id,
            "uuid": f"u{n}",
            "timestamp": f"2025-03-01T10:00:{n:02}Z",
            "message": {"id": f"m{n}", "role": role, "content": content},
        }
        for n, (role, content) in enumerate(turns)
    ]
