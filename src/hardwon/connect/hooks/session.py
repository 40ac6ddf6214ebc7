"""A coding agent's session as episodes: each lasts until its outcome, however often it is resumed."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Sequence
from itertools import count

from hardwon.connect.hooks import recording
from hardwon.connect.hooks.agents import ADVICE_SECONDS, AGENTS, CHECK_SECONDS, Agent, Aside
from hardwon.connect.hooks.events import Event, Missed, ReportedCall
from hardwon.core.controls import Controls
from hardwon.core.episode import Episode
from hardwon.core.internal import Internal
from hardwon.core.memory import Memory
from hardwon.core.project import checkout
from hardwon.errors import NotFoundError
from hardwon.memories.reminders.essentials import CHECK, UNTITLED, is_check
from hardwon.memories.transcripts import latest_turns
from hardwon.records import RULE_NOTE, Author, Step, ToolCall
from hardwon.text import actions, harness, validation
from hardwon.text.quoting import counted, enclose_rules


class Session:
    """Handles one event. What the user should be told gathers in `notices`.

    `options` are those with which a command of theirs reaches this store and scope.
    """

    def __init__(self, agent: Agent, event: Event, memory: Memory, options: Sequence[str]) -> None:
        self._agent, self._event, self._memory, self._options = agent, event, memory, options
        self._core = Internal(memory)
        self._config = self._core.config
        # Nobody is known to have typed a headless run's prompt, unless the setting says to learn from it.
        self._author: Author | None = (
            "program" if event.headless and self._config.learn_rules == "off" else None
        )
        self.notices: list[str] = []
        self._erased = False
        self._episodes: list[Episode] = []  # the session's, oldest first
        self._open, self._next_id = self._find()

    def handle(self, folder: str, unrecorded: Iterable[str]) -> str:
        """The guidance for the agent, if any. `folder` is where its tools run.

        `unrecorded` is what the user typed at earlier events, which could not be stored.
        """
        for typed in unrecorded:
            if not self._erased:
                self._take_prompt(harness.Sent(typed, ""))
        if self._event.kind == "before":  # an erased session is not recorded, but the user's rules still hold
            return self._hold(self._event.draft, folder) or self._foresee(self._event.draft, folder)
        if self._erased:
            if self._event.kind == "prompt" and not self._event.headless:
                self.notices.append("this session was erased, so it is not recorded: start a new one")
            return ""
        if self._open and self._event.missed.calls:
            self._catch_up(self._open, self._event.missed, folder)
        match self._event.kind:
            case "start":
                if self._event.cleared:
                    self._cut()
                if self._event.greets:
                    self.notices.append(self._greeting())
                # Gemini CLI would print it as a part of the prompt, so there it waits for the prompt.
                return "" if self._event.headless and self._agent.name == "gemini" else self._brief()
            case "prompt":
                if not (self._episodes or self._event.headless or self._event.subagent):
                    self._mention_upgrade()
                episode = self._take_prompt(self._event.prompt)
                return self._advise(episode) if episode else ""
            case "calls":
                return self._record(self._wanted(self._event.calls, folder))
            case "compacted":
                self._cut()
                if self._event.name != "SessionStart":  # Gemini CLI takes no context until its next event
                    return ""
                self._prepare(afresh=True)
                return self._advise(self._open) if self._open else self._brief()
            case "stop":
                return self._stop(folder)

    def _find(self) -> tuple[Episode | None, str]:
        """The unfinished episode if there is one, and its id or else that for a new one."""
        session, first = f"{self._agent.name}:{self._event.session}", self._agent.first_episode(self._event)
        for number in count(1):
            id = first if number == 1 else f"{first}+{number}"
            try:
                episode = self._memory.resume(id)
            except NotFoundError:
                if not self._core.was_erased("episode", id):
                    break
                self._erased = True  # unless a later episode of the session stands
                continue
            self._erased = False
            self._episodes.append(episode)
            if episode.info().finished_at is None:
                return episode, id
        if self._event.subagent and id == first:
            self._erased = self._core.was_erased("episode", session)
        return None, id

    def _begin(self, task: str, author: Author | None) -> Episode:
        self._prepare(afresh=False)
        self._open = self._memory.episode(task, id=self._next_id, user=self._memory.local_user, author=author)
        self._episodes.append(self._open)
        return self._open

    def _going_on(self) -> Episode:
        """The episode for what the agent does without a new prompt."""
        if self._open or not self._episodes:
            return self._open or self._begin(UNTITLED, "program")
        latest = self._episodes[-1].info()
        return self._begin(latest.task, latest.author)

    def _greeting(self) -> str:
        rules, fixes = self._core.count_known()
        state = "in shadow mode" if self._config.shadow else "on"
        return (
            f"{state}, with {counted(rules, 'rule')} and {fixes:,} known {'fix' if fixes == 1 else 'fixes'}"
        )

    def _mention_upgrade(self) -> None:
        """At the first prompt, since the hooks of an earlier release do not run at the start."""
        if not sys.argv[0].endswith("__main__.py"):  # they ran `python -m`, so others are spared the search
            return
        from hardwon.connect.hooks import places

        agent = AGENTS.get(self._agent.name, AGENTS["claude-code"])
        for origin in sorted({places.origin(agent, path) for path in places.outdated(agent)}):
            command = f"hardwon install {agent.name}{' --user' * bool(origin)}"
            self.notices.append(f"its hooks are out of date, so calls may go unchecked. Run: {command}")

    def _prepare(self, *, afresh: bool) -> None:
        """Note what the agent has in its context, so that no rule is told twice."""

        def instructions() -> str:
            from hardwon.connect.hooks import instructions

            return instructions.of(self._agent.name, self._event.subagent_type)

        previous = next((each.id for each in reversed(self._episodes) if each is not self._open), None)
        self._core.prepare_rules(self._next_id, previous, instructions, afresh=afresh)

    def _brief(self) -> str:
        self._prepare(afresh=True)
        return self._core.brief(self._next_id)

    def _cut(self) -> None:
        if self._episodes:
            self._episodes[-1].compacted()
        if not self._open:
            self._core.untell_rules(self._next_id)

    def _take_prompt(self, sent: harness.Sent) -> Episode | None:
        person, program = sent
        scheduled = (self._core.was_scheduled(each, person) for each in self._episodes)
        if person and (self._event.subagent or any(scheduled)):
            person, program = "", f"{program}\n{person}".strip()
        episode = self._open
        if program and episode:
            episode.message(program, role="system", author="program")
        elif program:
            episode = self._begin(program, "program")
        if person and episode:
            episode.message(person, role="user", author=self._author)
        elif person:
            episode = self._begin(person, self._author)
        return episode if person or program else None

    def _wanted(self, calls: Sequence[ReportedCall], folder: str) -> list[ReportedCall]:
        return recording.wanted(calls, Controls.of(self._memory), folder)

    def _catch_up(self, episode: Episode, missed: Missed, folder: str) -> None:
        calls = self._wanted(
            [c for c in missed.calls if not self._core.has_call(episode, c.id or "")], folder
        )
        if not calls:
            return
        if missed.prompt and not self._event.subagent:  # a turn that went by in a pause stays out
            turns = [episode.task, *(step.observation for step in latest_turns(episode.steps()))]
            if validation.text("the prompt", missed.prompt, self._config.max_text_chars) not in turns:
                return
        for call, following in zip(calls, [*calls[1:], None], strict=True):
            episode.record(call.action, call.result, ok=call.ok, call_id=call.id, stopped=call.stopped)
            reason = harness.split(call.reason).person
            if reason and not (following and following.reason == call.reason):
                episode.message(reason, role="user", author=self._author)

    def _record(self, calls: Sequence[ReportedCall]) -> str:
        if not calls:
            return ""
        episode = self._going_on()
        known, batch = episode.info().steps, calls[0].id if len(calls) > 1 else None
        steps = (recording.as_step(call, self._config.max_text_chars, batch) for call in calls)
        stored = [self._core.add_step(episode, step) for step in steps]
        for call, index in zip(calls, stored, strict=True):
            if index >= known and (answer := harness.split(call.reason).person):
                episode.message(answer, role="user", author=self._author)
        # With no new step the answer would be the last one, which the agent has heard.
        return self._advise(episode) if max(stored) >= known else ""

    def _stop(self, folder: str) -> str:
        self._take_reply(self._event.reply)
        if (episode := self._open) is None:
            return ""
        passed = None if self._event.waiting else self._check(episode)
        # Sending a headless run back changes its output, so only the user's own check does that.
        lets_go = self._event.held or self._event.waiting or (self._event.headless and passed is not False)
        advice = "" if lets_go else self._advise(episode, finishing=True)
        held = self._hold(None, folder)
        guidance = "\n".join(filter(None, (held and enclose_rules([], [held]), advice)))
        if passed is not None and not guidance:
            episode.finish(success=passed)
        if not guidance and (request := self._core.request_checks(episode.id)):
            return Aside(request) if self._agent.name == "claude-code" else request
        return guidance

    def _hold(self, call: ToolCall | None, folder: str) -> str:
        """Why the call, or with none the finish, is held."""
        session = f"{self._agent.name}:{self._event.session}"
        reason, notices = self._core.hold(session, self._next_id, call, folder)
        if not (self._event.headless and self._config.shadow):
            self.notices += notices
        return reason

    def _foresee(self, call: ToolCall | None, folder: str) -> str:
        """A refusal shows in a headless run's output, so there the fix waits for the error."""
        if (
            not (call and self._open)
            or self._event.headless
            or Controls.of(self._memory).excludes(call, folder)
        ):
            return ""
        guidance, decision = self._core.advise(self._open, finishing=False, timeout=None, draft=call)
        fix = guidance.text if decision else ""
        return fix and f"{fix}\nThe call was not run. If it is right as it is, send it again."

    def _take_reply(self, reply: str) -> None:
        if not reply or not self._episodes or self._core.has_replied(self._episodes[-1], reply):
            return
        if self._open or re.search(r"(?i)(?:remember|forget|check)\W{0,4}[:：]", reply):
            episode = self._going_on()
            index = episode.message(reply, role="assistant")
            self.notices += self._core.rule_notices(episode, index, self._options)

    def _check(self, episode: Episode) -> bool | None:
        """The check's verdict on the work as it stands. Answering a question is no work, nor is waiting."""
        if not self._config.check:
            return None
        steps = episode.steps()
        last = next(filter(_changes_or_checks, reversed(steps)), None)
        if last is None or (last.partial and self._event.waiting is None):
            return None
        if is_check(last):
            return last.ok

        from hardwon.connect.hooks.check import run_check  # subprocess is slow to load
        from hardwon.memories.reminders.finishing import is_unfinished

        passed, output = run_check(self._config.check, checkout(), CHECK_SECONDS)
        if not passed and is_unfinished(episode.info(), steps):
            return None
        action = ToolCall(self._agent.shell, {"command": self._config.check})
        episode.record(action, output, ok=passed, call_id=f"{CHECK}{len(steps)}")
        return passed

    def _advise(self, episode: Episode, *, finishing: bool = False) -> str:
        # Only a model can take long, and a deadline costs a thread for each advisor.
        timeout = ADVICE_SECONDS if self._core.has_model else None
        guidance, decision = self._core.advise(episode, finishing=finishing, timeout=timeout)
        if decision is None:  # the agent has heard this answer already
            return ""
        if guidance.status == "withheld" and self._config.shadow and not self._event.headless:
            hints = [entry.hint for entry in decision.entries if entry.verdict == "withheld"]
            said = (hint.text for hint in hints if hint.kind != RULE_NOTE)
            self.notices += [f"in shadow mode, it would have said: {text}" for text in said]
        return guidance.text


def _changes_or_checks(step: Step) -> bool:
    if step.action is None or step.stopped or actions.is_idle(step.action):
        return False
    return is_check(step) or not actions.only_reads(step.action)
