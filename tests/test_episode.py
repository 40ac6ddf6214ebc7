from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest

from hardwon import InvalidInputError, ToolCall

ENDLESS = {}
ENDLESS["again"] = ENDLESS


@pytest.fixture
def episode(memory):
    return memory.episode("Deploy billing")


def outcome(episode):
    return episode.info().success, episode.info().score


def test_steps_and_turns_share_one_numbering_from_zero(episode):
    assert [episode.message("go", role="user"), episode.record("ls", "a.txt")] == [0, 1]
    steps = [(step.index, step.role, step.action, step.observation) for step in episode.steps()]
    assert steps == [(0, "user", None, "go"), (1, None, "ls", "a.txt")]


def test_a_step_keeps_its_time_and_its_own_copy_of_the_arguments(episode):
    at, arguments = datetime(2030, 1, 1, 9, tzinfo=timezone(timedelta(hours=9))), {"paths": ["a"]}
    episode.record(ToolCall("read", arguments), "text", at=at, ok=np.bool_(False))
    arguments["paths"].append("b")
    [step] = episode.steps()
    assert step.action == ToolCall("read", {"paths": ["a"]})
    assert step.at == datetime(2030, 1, 1, tzinfo=UTC) and step.ok is False


def test_a_repeated_call_id_is_stored_once(episode):
    assert [episode.record("ls", seen, call_id="c") for seen in ("first", "second")] == [0, 0]
    episode.finish()
    assert episode.record("ls", "redelivered", call_id="c") == 0
    assert [step.observation for step in episode.steps()] == ["first"]


def test_a_partial_step_is_completed_in_place_for_every_handle(memory, episode):
    episode.record("make", "compil", call_id="c", partial=True)
    episode.record("ls", "")
    assert episode.steps()[0].partial
    assert memory.resume(episode.id).record("make", "compiled", call_id="c") == 0
    assert [(step.observation, step.partial) for step in episode.steps()] == [
        ("compiled", False),
        ("", False),
    ]


def test_a_huge_result_is_stored_with_a_marked_cut(episode):
    episode.record(ToolCall("write", {"text": "y" * 100_000}), "start " + "x" * 5_000_000 + " end")
    [step] = episode.steps()
    assert step.observation.startswith("start") and step.observation.endswith("end")
    for text in (step.observation, step.action.arguments["text"]):
        assert len(text) <= 64_000 and "[hardwon cut" in text


def test_case_16_a_command_its_error_and_its_fix_are_recorded_unchanged(memory, episode):
    error = "  fatal: no upstream branch\r\n\tuse --set-upstream\n"
    episode.record(ToolCall("bash", '{"command": "git push"}'), error)
    episode.record(ToolCall("bash", {"command": "git push --set-upstream origin main"}), None)

    failed, retry = episode.steps()
    assert (failed.action.arguments, failed.observation, failed.ok) == ({"command": "git push"}, error, False)
    assert (retry.observation, retry.ok) == ("", True)
    [fix] = memory.lessons.list()
    assert (fix.kind, fix.actions) == ("fix", (retry.action,))


@pytest.mark.parametrize(
    "change",
    [
        {"action": None},
        {"action": {"name": "ls"}},
        {"action": ToolCall("")},
        {"action": ToolCall("t", "{not json")},
        {"action": ToolCall("t", [1])},
        {"action": ToolCall("t", {1: 2})},
        {"action": ToolCall("t", {"a": object()})},
        {"action": ToolCall("t", {"a": float("nan")})},
        {"action": ToolCall("t", ENDLESS)},
        {"observation": b"bytes"},
        {"ok": "false"},
        {"ok": np.array([True, False])},
        {"call_id": ""},
        {"batch": 1.5},
        {"partial": None},
        {"at": datetime.fromisoformat("2030-01-01")},
        {"at": "yesterday"},
    ],
)
def test_a_bad_step_is_refused_and_stores_nothing(episode, change):
    with pytest.raises(InvalidInputError):
        episode.record(**{"action": "ls", "observation": ""} | change)
    assert episode.steps() == ()


@pytest.mark.parametrize(("text", "role"), [("hi", "tool"), ("hi", None), (None, "user")])
def test_a_bad_turn_is_refused(episode, text, role):
    with pytest.raises(InvalidInputError):
        episode.message(text, role=role)


@pytest.mark.parametrize(
    "arguments",
    [
        {"draft": 5},
        {"choices": "ls"},
        {"choices": [None]},
        {"choices": 5},
        {"finishing": "no"},
        {"timeout": -1},
    ],
)
def test_bad_arguments_fail_advice_and_do_not_raise(episode, arguments):
    guidance = episode.advise(**arguments)
    assert (guidance.status, guidance.text, guidance.hints) == ("failed", "", ())
    assert guidance.reason


def test_leaving_with_neither_finishes_nor_fails(memory):
    with pytest.raises(ZeroDivisionError), memory.episode("task") as episode:
        raise ZeroDivisionError
    assert (episode.info().finished_at, episode.info().success) == (None, None)
    assert episode.record("ls", "") == 0


def test_an_outcome_can_come_late_and_be_corrected(episode):
    episode.finish()
    ended = episode.info().finished_at
    assert ended and outcome(episode) == (None, None)
    episode.finish(success=True, score=0.9)
    episode.finish()
    assert outcome(episode) == (True, 0.9)
    episode.finish(success=False)
    assert outcome(episode) == (False, None)
    assert episode.info().finished_at == ended


@pytest.mark.parametrize(("score", "success"), [(1, True), (0, False), (0.5, None)])
def test_only_a_full_or_empty_score_implies_an_outcome(episode, score, success):
    episode.finish(score=score)
    assert outcome(episode) == (success, score)


@pytest.mark.parametrize(
    "arguments", [{"score": 2}, {"score": float("nan")}, {"score": "1"}, {"success": "no"}]
)
def test_a_bad_outcome_is_refused(episode, arguments):
    with pytest.raises(InvalidInputError):
        episode.finish(**arguments)
    assert episode.info().finished_at is None


def test_a_finished_episode_takes_no_more_steps(episode):
    episode.finish(success=True)
    with pytest.raises(InvalidInputError, match="has finished"):
        episode.record("ls", "")
