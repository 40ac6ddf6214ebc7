"""What the providers do beyond calls and results, in the shapes of their SDKs' types."""

import json

import pytest
from proxying import ERROR, FIX, Agent, Chunks, calling, events, results, shape, story, teach_the_fix

BOUND = "messages.3.content.0: Invalid `signature` in `thinking` block."
BOUND += " The block is bound to a different conversation."
GATEWAYS_ERROR = b'data: {"error": {"code": 502}, "choices": []}\n\ndata: [DONE]\n\n'
DROP = {"prefix_mismatch_behavior": "drop_block"}


def whole(body, status=200):
    return Chunks([json.dumps(body).encode()], status, {"Content-Type": "application/json"})


def refusal(message):
    return whole({"type": "error", "error": {"type": "invalid_request_error", "message": message}}, 400)


def user(text):
    return {"role": "user", "content": text}


def only_story(memory):
    [episode] = [each for each in memory.episodes() if each.id != "teacher"]
    return story(memory, episode.id)


def test_erasing_a_reminder_does_not_end_a_conversation_whose_thinking_is_bound_to_it(proxy, memory):
    def answer(body):
        intact = len(body["messages"]) < 5 or FIX in json.dumps(body)
        dropped = body.get("thinking", {}).get("block_binding") == DROP
        return calling("python server.py") if intact or dropped else refusal(BOUND)

    teach_the_fix(memory)
    provider, client = proxy(answer)
    agent = Agent(client, "messages")
    agent.headers["anthropic-beta"] = "its-own"
    agent.turn(ERROR)
    assert agent.turn("a") == "spoke"
    memory.erase(episode="teacher")
    agent.turn("b", thinking={"type": "adaptive", "display": "summarized"})

    last = provider.requests[-1]
    assert last.body["thinking"] == {"type": "adaptive", "display": "summarized", "block_binding": DROP}
    assert last.headers["anthropic-beta"] == "its-own,thinking-binding-controls-2026-08-01"
    assert len(provider.requests) == len(only_story(memory)) + 1 == 4


def test_tokens_can_be_counted_without_the_reminders_that_the_thinking_is_bound_to(proxy):
    _, client = proxy(refusal(BOUND), whole({"input_tokens": 7}))
    assert client.post("/v1/messages/count_tokens", json={"messages": []}).json() == {"input_tokens": 7}


@pytest.mark.parametrize(
    ("message", "thinking"),
    [
        ("max_tokens: Field required", None),
        (BOUND, {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "error"}}),
        (BOUND, {"type": "disabled"}),
    ],
)
def test_any_other_refusal_comes_back_as_it_is(proxy, message, thinking):
    provider, client = proxy(refusal(message))
    response = Agent(client, "messages").post(thinking=thinking)
    assert (response.status_code, response.json()["error"]["message"]) == (400, message)
    assert len(provider.requests) == 1


@pytest.mark.parametrize("stream", [False, True])
def test_a_thread_that_anthropic_keeps_is_followed(proxy, memory, stream):
    teach_the_fix(memory)
    first = shape("messages", calling("python server.py"))
    provider, client = proxy(Chunks(events("messages", first)) if stream else whole(first), "Done")
    agent = Agent(client, "messages")
    agent.post(thread={"type": "create"})
    thread = {"type": "continue", "previous_message_id": first["id"]}
    agent.post(messages=results("messages", [("call_0", ERROR)]), thread=thread)

    assert only_story(memory) == [("python server.py", ERROR), ("assistant", "Done")]
    [result] = provider.requests[-1].body["messages"][0]["content"]
    assert FIX in result["content"]


@pytest.mark.parametrize("api", ["responses", "messages"])
def test_a_result_that_goes_to_the_models_program_is_left_as_it_is(proxy, memory, api):
    teach_the_fix(memory)
    reply = shape(api, calling("python server.py"))
    [call] = reply.get("output") or reply["content"]
    call["caller"] = {"type": "program" if api == "responses" else "code_execution_20260120"}
    provider, client = proxy(whole(reply), calling("ls"))
    agent = Agent(client, api)
    agent.turn(ERROR)
    assert agent.turn("a") == "silent"
    assert provider.bodies[-1] == agent.response.request.content
    assert only_story(memory)[0] == ("python server.py", ERROR)


def test_what_a_hosted_shell_did_within_one_reply_is_stored_once(proxy, memory):
    environment = {"type": "container_reference", "container_id": "c"}
    printed = {"stdout": "", "stderr": "no luck", "outcome": {"type": "exit", "exit_code": 2}}
    reply = shape("responses", calling(text="It failed."))
    reply["output"][:0] = [
        {"type": "shell_call", "call_id": "1", "action": {"commands": ["make"]}, "environment": environment},
        {"type": "shell_call_output", "call_id": "1", "output": [printed]},
    ]
    _, client = proxy(whole(reply), "Sorry")
    agent = Agent(client, "responses")
    agent.turn()
    agent.messages.append(user("Why?"))
    agent.turn()

    said = [("assistant", "It failed."), (["make"], "no luck"), ("user", "Why?"), ("assistant", "Sorry")]
    assert only_story(memory) == said
    assert memory.resume(agent.episodes[0]).steps()[1].ok is False


def test_a_call_that_comes_back_as_a_reference_gets_its_result(proxy, memory):
    _, client = proxy(calling("ls"), "Done")
    agent = Agent(client, "responses")
    agent.turn("a")
    agent.messages[1] = {"type": "item_reference", "id": "fc"}
    agent.turn()
    assert only_story(memory) == [("ls", "a"), ("assistant", "Done")]


def test_codexs_timings_are_left_out_and_a_command_that_still_runs_has_not_worked(proxy, memory):
    _, client = proxy(calling("make", "serve"), "Done")
    agent = Agent(client, "responses")
    wrapped = "Chunk ID: 5251\nWall time: 0.31 seconds\nProcess {}\nOutput:\n{}".format
    agent.turn(wrapped("exited with code 3", "not ready"), wrapped("running with session ID 7", ""))
    agent.turn()
    assert only_story(memory)[:2] == [("make", "not ready"), ("serve", None)]


def test_a_local_shells_result_names_its_call_by_id(proxy, memory):
    call = {"type": "local_shell_call", "id": "item", "call_id": "1", "action": {"command": ["ls"]}}
    _, client = proxy(whole({"id": "first", "output": [call]}), "Done")
    agent = Agent(client, "responses")
    agent.post()
    result = {"type": "local_shell_call_output", "id": "1", "output": "a"}
    agent.post(input=[result], previous_response_id="first")
    assert only_story(memory) == [(["ls"], "a"), ("assistant", "Done")]


@pytest.mark.parametrize("api", ["responses", "messages"])
def test_the_episode_goes_on_from_the_providers_summary_and_is_reminded_again(proxy, memory, api):
    teach_the_fix(memory)
    if api == "responses":
        summary = {"type": "compaction", "encrypted_content": "gAAA"}
        reply, restart = whole({"id": "r", "output": [summary]}), [user("Start the server"), summary]
    else:
        summary = {"type": "compaction", "content": "It will not start."}
        parts = [
            {"type": "content_block_start", "index": 0, "content_block": summary | {"content": None}},
            {"type": "content_block_delta", "index": 0, "delta": summary | {"type": "compaction_delta"}},
            {"type": "message_stop"},
        ]
        reply = Chunks([f"data: {json.dumps(part)}\n\n".encode() for part in parts])
        restart = [{"role": "assistant", "content": [summary]}, user("Go on")]
    provider, client = proxy(calling("python server.py"), reply, calling("python server.py"))
    agent = Agent(client, api)
    agent.turn(ERROR)
    assert agent.post().headers["x-hardwon-memory"] == "spoke"

    agent.messages = restart
    agent.turn(ERROR)
    agent.turn(ERROR)
    assert provider.bodies[-1].decode().count(FIX) == 1
    assert ("user", "Start the server") not in only_story(memory)


@pytest.mark.parametrize("headers", [{}, {"episode": "named"}])
@pytest.mark.parametrize("between_turns", [False, True])
def test_a_request_to_compact_is_recorded_unchanged_and_the_episode_goes_on(
    proxy, memory, headers, between_turns
):
    teach_the_fix(memory)
    kept = [user("Start the server"), user("Hurry")]
    compacted = whole({"id": "c", "output": [*kept, {"type": "compaction", "encrypted_content": "gAAA"}]})
    last, start = "It failed." if between_turns else calling("ls"), calling("python server.py")
    provider, client = proxy(start, last, compacted, start, "Done")
    agent = Agent(client, "responses", **headers)
    agent.turn(ERROR)
    agent.messages.append(kept[1])
    assert agent.turn(*[] if between_turns else ["a"]) == "spoke"

    response = client.post("/v1/responses/compact", json={"input": agent.messages}, headers=agent.headers)
    assert provider.bodies[-1] == response.request.content
    agent.messages = response.json()["output"] + [user("Try again")] * between_turns
    agent.turn(ERROR)
    agent.turn()

    assert provider.bodies[-1].decode().count(FIX) == 1
    failure = ("python server.py", ERROR)
    middle = [("assistant", "It failed."), ("user", "Try again")] if between_turns else [("ls", "a")]
    assert only_story(memory) == [failure, ("user", "Hurry"), *middle, failure, ("assistant", "Done")]


@pytest.mark.parametrize(
    ("api", "first"),
    [
        ("responses", whole({"id": "r", "status": "completed", "output": []})),
        ("responses", whole(shape("responses", calling(text="I wi")) | {"status": "failed"})),
        ("messages", whole({"id": "m", "content": [], "stop_reason": "max_tokens"})),
        ("chat", Chunks([b'data: {"choices": [{"delta": {"content": "I wi"}}]}\n\n', GATEWAYS_ERROR])),
    ],
)
def test_a_request_that_warms_the_cache_or_fails_with_status_200_opens_no_episode_of_its_own(
    proxy, memory, api, first
):
    _, client = proxy(first, "Done")
    agent = Agent(client, api)
    agent.post()
    agent.post()
    assert only_story(memory) == [("assistant", "Done")]


def test_a_reply_that_is_made_in_the_background_can_be_continued(proxy, memory):
    _, client = proxy(whole({"id": "slow", "status": "queued", "output": []}), "Done")
    agent = Agent(client, "responses")
    agent.post(background=True)
    agent.post(input="And stop it", previous_response_id="slow")
    assert only_story(memory) == [("user", "And stop it"), ("assistant", "Done")]
