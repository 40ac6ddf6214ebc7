"""What only one of the frameworks does."""

import asyncio

import pytest
from proxying import story

pytestmark = pytest.mark.heavy


@pytest.fixture
def pydantic_agent(require, memory):
    require("pydantic_ai", "pydantic-ai")
    from pydantic_ai import Agent
    from pydantic_ai.messages import ModelResponse
    from pydantic_ai.models.function import FunctionModel

    from hardwon.connect.frameworks.pydantic_ai import MemoryCapability

    def make(*parts, **options):
        script = iter(parts)
        model = FunctionModel(lambda *_: ModelResponse([next(script)]))
        return Agent(model, capabilities=[MemoryCapability(memory)], **options)

    return make


@pytest.fixture
def filtered(require, memory):
    require("agents", "openai-agents")
    from agents.run import CallModelData, ModelInputData

    from hardwon.connect.frameworks.openai_agents import MemoryFilter

    def run(*items):
        data = CallModelData(ModelInputData(list(items), None), agent=None, context=None)
        return asyncio.run(MemoryFilter(memory)(data)).input

    return run


def test_a_call_that_was_denied_did_not_work(pydantic_agent, memory):
    from pydantic_ai import DeferredToolRequests, DeferredToolResults, Tool
    from pydantic_ai.messages import TextPart, ToolCallPart

    def shell(command: str):
        raise AssertionError

    agent = pydantic_agent(
        *(ToolCallPart("shell", {"command": "make clean"}, "1"), TextPart("Very well")),
        tools=[Tool(shell, requires_approval=True)],
        output_type=[str, DeferredToolRequests],
    )
    history = agent.run_sync("Tidy up").all_messages()
    agent.run_sync(message_history=history, deferred_tool_results=DeferredToolResults(approvals={"1": False}))
    [episode] = memory.episodes()
    assert story(memory, episode.id) == [("make clean", None), ("assistant", "Very well")]


def test_an_answer_that_a_validator_sent_back_and_the_next_are_two_turns(pydantic_agent, memory):
    from pydantic_ai import ModelRetry
    from pydantic_ai.messages import TextPart

    agent = pydantic_agent(TextPart("Five"), TextPart("4"))

    @agent.output_validator
    def in_digits(answer):
        if not answer.isdigit():
            raise ModelRetry("Use digits")
        return answer

    agent.run_sync("Add two and two")
    [episode] = memory.episodes()
    assert story(memory, episode.id) == [("assistant", "Five"), ("assistant", "4")]


def test_a_tool_that_timed_out_failed(filtered, memory):
    from agents.tool import default_tool_timeout_error_message

    late = default_tool_timeout_error_message(tool_name="shell", timeout_seconds=2)
    filtered(
        {"role": "user", "content": "Build it"},
        {"type": "function_call", "call_id": "1", "name": "shell", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "1", "output": late},
    )
    [episode] = memory.episodes()
    assert [step.ok for step in memory.resume(episode.id).steps()] == [False]


def test_a_history_that_the_provider_keeps_starts_no_empty_episodes(filtered, memory, caplog):
    result = {"type": "function_call_output", "call_id": "1", "output": "a"}
    assert filtered(result) == [result]
    assert not memory.episodes()
    assert "use the proxy" in caplog.text
