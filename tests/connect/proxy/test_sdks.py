"""The official clients, with nothing changed but the base URL."""

import json

import pytest
from proxying import ERROR, FIX, calling, results, serving, story

pytestmark = pytest.mark.heavy

SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}}


def chat(url, messages, stream):
    from openai import OpenAI

    completions = OpenAI(base_url=f"{url}/v1", api_key="key").chat.completions
    tools = [{"type": "function", "function": {"name": "shell", "parameters": SCHEMA}}]
    if stream:
        with completions.stream(model="m", messages=messages, tools=tools) as events:
            reply = events.get_final_completion()
    else:
        reply = completions.create(model="m", messages=messages, tools=tools)
    message = reply.choices[0].message
    return [message], [(call.id, json.loads(call.function.arguments)) for call in message.tool_calls or []]


def responses(url, messages, stream):
    from openai import OpenAI

    api = OpenAI(base_url=f"{url}/v1", api_key="key").responses
    tools = [{"type": "function", "name": "shell", "parameters": SCHEMA}]
    if stream:
        with api.stream(model="m", input=messages, tools=tools) as events:
            reply = events.get_final_response()
    else:
        reply = api.create(model="m", input=messages, tools=tools)
    calls = [item for item in reply.output if item.type == "function_call"]
    return reply.output, [(call.call_id, json.loads(call.arguments)) for call in calls]


def messages(url, messages, stream):
    from anthropic import Anthropic

    api = Anthropic(base_url=url, api_key="key").messages
    request = {"model": "m", "max_tokens": 99, "messages": messages}
    request["tools"] = [{"name": "shell", "input_schema": SCHEMA}]
    if stream:
        with api.stream(**request) as events:
            reply = events.get_final_message()
    else:
        reply = api.create(**request)
    calls = [(block.id, block.input) for block in reply.content if block.type == "tool_use"]
    return [{"role": "assistant", "content": reply.content}], calls


def converse(url, api, stream, task):
    """A tool-using loop, on a machine where Python lacks a module until it is installed."""
    ask, history, installed = globals()[api], [{"role": "user", "content": task}], False
    while True:
        said, calls = ask(url, history, stream)
        if not calls:
            return
        outputs = []
        for id, arguments in calls:
            installed = installed or arguments["command"] == FIX
            outputs.append(
                (id, ERROR if arguments["command"].startswith("python") and not installed else "ok")
            )
        history += [*said, *results(api, outputs)]


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
def test_a_fix_learned_in_one_conversation_reaches_the_model_in_the_next(require, proxy, memory, api, stream):
    require("openai", "models")
    require("anthropic", "models")
    first = [calling("pwd", "python report.py"), calling(FIX), calling("python report.py"), "Written."]
    provider, client = proxy(*first, calling("python server.py"), "I see.")
    converse(str(client.base_url), api, stream, "Run the monthly report")
    converse(str(client.base_url), api, stream, "Start the server")

    before, after = (body.decode() for body in provider.bodies[4:])
    assert FIX not in before and FIX in after
    _, learned = memory.episodes()
    assert story(memory, learned.id) == [
        ("pwd", "ok"),
        ("python report.py", ERROR),
        (FIX, "ok"),
        ("python report.py", "ok"),
        ("assistant", "Written."),
    ]


def test_a_real_model_server_is_given_the_reminder(model_server, memory):
    from openai import OpenAI

    name, _, url = model_server.removeprefix("openai:").partition("@")
    memory.facts.set("staging.port", 6543)
    question = [{"role": "user", "content": "What is the staging port?"}]
    request = {"model": name, "messages": question, "max_tokens": 8, "temperature": 0}
    direct = OpenAI(base_url=url, api_key="none").chat.completions.create(**request)

    with serving(memory, upstream=url) as client:
        completions = OpenAI(base_url=f"{client.base_url}/v1", api_key="none").chat.completions
        whole = completions.with_raw_response.create(**request)
        chunks = list(completions.create(**request, stream=True))

    assert whole.headers["x-hardwon-memory"] == "spoke"
    assert whole.parse().usage.prompt_tokens > direct.usage.prompt_tokens
    streamed = "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices)
    said = [streamed, whole.parse().choices[0].message.content]
    assert [story(memory, episode.id) for episode in memory.episodes()] == [
        [("assistant", text.strip())] for text in said
    ]
