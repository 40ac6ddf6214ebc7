"""The coding agents: where their settings are, what their events mean, and how each is answered."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from hardwon.classes import NamedTuple
from hardwon.connect.hooks import headless, results, transcript
from hardwon.connect.hooks.events import (
    Event,
    Kind,
    Missed,
    Payload,
    ReportedCall,
    event_name,
    text,
    tool_call,
)
from hardwon.errors import InvalidInputError
from hardwon.text import harness

# Each wait of a hook ends before the agent would kill its process.
STORE_SECONDS = 10
RULE_SECONDS = 300  # for the store, at a stop whose reply has a rule that no later event would bring again
ADVICE_SECONDS = 15
HOOK_SECONDS = 30
CHECK_SECONDS = 570
STOP_SECONDS = CHECK_SECONDS + HOOK_SECONDS
MOST_TOKENS = 2400  # of one answer. Claude Code cuts it at 10,000 characters, and Codex at 2,500 tokens


class Hook(NamedTuple):
    kind: Kind
    only: tuple[str, str] | None = None  # the field that the agent's matcher tests, and the value wanted
    installed: bool = True


class Agent(NamedTuple):
    name: str
    title: str
    folder: str  # of its settings, in a project and in the home folder
    file: str
    hooks: Mapping[str, Hook]
    calls: Callable[[Payload], Iterator[ReportedCall]]
    shell: str
    is_headless: Callable[[Payload], bool]
    ticks: int = 1  # the units of its timeouts in a second
    afterwards: str = ""  # what the user has yet to do after installing
    missed: Callable[[Payload], Missed] = lambda payload: Missed()
    transcript: Callable[[str], str] = lambda session: ""  # its path, where an event does not give it

    def first_episode(self, event: Event) -> str:
        return "/".join(filter(None, (f"{self.name}:{event.session}", event.subagent)))

    def read(self, payload: Payload) -> Event | None:
        """None for an event that means nothing to memory."""
        name, session = event_name(payload), text(payload, "session_id").strip()
        hook = self.hooks.get(name)
        if hook is None or (hook.only and payload.get(hook.only[0]) != hook.only[1]):
            return None
        if not session:
            raise InvalidInputError(f"the event has no session_id: check that it comes from {self.title}")
        prompt = text(payload, "prompt") if hook.kind == "prompt" else ""
        source = text(payload, "source") if hook.kind == "start" else ""
        return Event(
            "compacted" if source == "compact" else hook.kind,
            name,
            session,
            subagent=text(payload, "agent_id"),
            prompt=harness.split(prompt) if prompt else harness.Sent("", ""),
            calls=tuple(self.calls(payload)) if hook.kind == "calls" else (),
            draft=tool_call(payload) if hook.kind == "before" else None,
            missed=Missed() if hook.kind == "before" else self.missed(payload),
            held=payload.get("stop_hook_active") is True,
            waiting=_is_waiting(payload.get("background_tasks")),
            reply=transcript.final_reply(payload) if hook.kind == "stop" else "",
            cleared=source == "clear",
            subagent_type=text(payload, "agent_type"),
            headless=headless.in_ci() or self.is_headless(payload),
            transcript=text(payload, "transcript_path") or self.transcript(session),
        )


def _is_waiting(tasks: object) -> bool | None:
    if not isinstance(tasks, list):
        return None
    return any(isinstance(t, dict) and t.get("status", "running") in ("running", "pending") for t in tasks)


class Aside(str):
    """Guidance at a stop that finds no fault. Claude Code shows a block as an error, but takes context."""

    __slots__ = ()


def replies(agent: Agent, event: Event, guidance: str, notice: str) -> list[dict[str, Any]]:
    """One to a line. `guidance` is for the model and `notice` for the user. No call is changed or allowed."""
    if agent is not COPILOT:
        answers = [_reply(event, guidance, notice)]
    elif guidance and event.kind not in ("before", "stop"):
        answers = [*_progress(notice), {"additionalContext": guidance}]
    else:
        answers = [*_progress(notice), _reply(event, guidance, "")]
    return list(filter(None, answers))


def _progress(notice: str) -> list[dict[str, Any]]:
    return [{"type": "progress", "message": line} for line in notice.splitlines()]


def _reply(event: Event, guidance: str, notice: str) -> dict[str, Any]:
    answer: dict[str, Any] = {"systemMessage": notice} if notice else {}
    if guidance and event.name == "BeforeTool":
        answer |= {"decision": "deny", "reason": guidance}
    elif guidance and event.kind == "before":
        denial = {"permissionDecision": "deny", "permissionDecisionReason": guidance}
        answer["hookSpecificOutput"] = {"hookEventName": event.name, **denial}
    elif guidance and event.kind == "stop" and not isinstance(guidance, Aside):
        answer |= {"decision": "block", "reason": guidance}
    elif guidance:
        answer["hookSpecificOutput"] = {"hookEventName": event.name, "additionalContext": guidance}
    return answer


_COMMON = {
    "UserPromptSubmit": Hook("prompt"),
    "PreToolUse": Hook("before"),
    "PostToolUse": Hook("calls"),
    "SessionStart": Hook("start"),
    "SubagentStart": Hook("start"),
    "Stop": Hook("stop"),
}
AGENTS = {
    agent.name: agent
    for agent in (
        Agent(
            "claude-code",
            "Claude Code",
            ".claude",
            "settings.json",
            _COMMON | {"PostToolUseFailure": Hook("calls"), "PostToolBatch": Hook("calls", installed=False)},
            results.from_claude_code,
            shell="Bash",
            is_headless=headless.claude_code,
            missed=transcript.stopped_calls,
        ),
        Agent(
            "codex",
            "Codex",
            ".codex",
            "hooks.json",
            _COMMON,
            results.from_codex,
            shell="Bash",
            is_headless=headless.codex,
            afterwards="Codex runs them once you have trusted them with /hooks.",
            missed=transcript.codex_calls,
        ),
        Agent(
            "gemini",
            "Gemini CLI",
            ".gemini",
            "settings.json",
            {
                "SessionStart": Hook("start"),
                "BeforeAgent": Hook("prompt"),
                "BeforeTool": Hook("before"),
                "AfterTool": Hook("calls"),
                # With "auto" it fires before every call of the model, whether or not anything is then cut.
                "PreCompress": Hook("compacted", ("trigger", "manual")),
                "AfterAgent": Hook("stop"),
            },
            results.from_gemini,
            shell="run_shell_command",
            is_headless=headless.gemini,
            ticks=1000,
        ),
    )
}
# It runs the project's hooks for Claude Code, so nothing is installed for it.
COPILOT = AGENTS["claude-code"]._replace(
    name="copilot",
    title="Copilot CLI",
    is_headless=headless.copilot,
    missed=lambda payload: Missed(),
    transcript=transcript.of_copilot,
)


def sender(named: Agent, payload: Payload) -> Agent:
    """The variable alone would also be there for a Claude Code that Copilot CLI has started."""
    is_copilot = "timestamp" in payload and "COPILOT_PROJECT_DIR" in os.environ
    return COPILOT if named.name == "claude-code" and is_copilot else named
