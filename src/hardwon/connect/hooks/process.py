"""`hardwon hook AGENT`: one event in, one answer out. Nothing raises, since a status of 2 would block."""

from __future__ import annotations

import json
import os
import sys
import time
from collections.abc import Sequence
from contextlib import suppress

from hardwon.classes import replace
from hardwon.config import Config, default_store, expand
from hardwon.connect.hooks.agents import (
    AGENTS,
    MOST_TOKENS,
    RULE_SECONDS,
    STOP_SECONDS,
    STORE_SECONDS,
    Agent,
    replies,
    sender,
)
from hardwon.connect.hooks.events import Event, Payload, text
from hardwon.connect.hooks.unrecorded import Unrecorded
from hardwon.core import glance
from hardwon.core.controls import Controls
from hardwon.core.project import project_root, project_scope
from hardwon.errors import InvalidInputError, StoreError
from hardwon.memories.rules.sharing.files import RuleFiles
from hardwon.text.location import is_url, shown

_MOST_WARNINGS = 6
_SLOTS, _SLOT = 4096, 64  # of the file in which events are claimed, and the bytes of one
_USAGE = f"usage: hardwon hook {'|'.join(AGENTS)} [--store PATH] [--scope NAME]"


def run(arguments: Sequence[str]) -> None:
    event, guidance = None, ""
    notices: list[str] = []
    warnings: list[str] = []  # of lines in the user's files that are left out
    try:
        agent, flags = _parse(arguments)
        payload = _read_input()
        agent = sender(agent, payload)
        if event := agent.read(payload):
            guidance, notices = _handle(agent, event, payload, flags, warnings)
            if warnings and event.kind in ("start", "prompt") and _is_news(ascii((event.session, warnings))):
                told = _brief_list(warnings)
                print(*(f"hardwon: {each}" for each in told), sep="\n", file=sys.stderr, flush=True)
                notices = notices + told * (not event.headless)
    except Exception as error:  # noqa: BLE001 - memory never breaks the agent
        from hardwon.core.advice import describe

        with suppress(OSError, ValueError):
            print(f"hardwon: {describe(error)}", file=sys.stderr, flush=True)
        # The user hears of a fault once or twice a turn, not after every call.
        heard = event and event.kind in ("prompt", "stop") and not event.headless
        notices = [describe(error)] if heard else []
        if event and heard and _states_a_rule(event):
            notices.append("the rule in this reply may not be saved. To see: hardwon rules")
        if event and event.kind == "before" and not event.headless and _is_news(event.session):
            notices = [f"calls go through unchecked: {describe(error)}"]
    notice = "\n".join(f"hardwon: {each}" for each in notices)
    for answer in replies(agent, event, guidance, notice) if event else ():
        with suppress(OSError, ValueError):
            print(json.dumps(answer), flush=True)


def _brief_list(warnings: list[str]) -> list[str]:
    from hardwon.text.quoting import printable

    more = [f"and {len(warnings[_MOST_WARNINGS:])} more: hardwon rules lists them"]
    return [*map(printable, warnings[:_MOST_WARNINGS]), *more * (len(warnings) > _MOST_WARNINGS)]


def _claims(hook: object, event: object) -> bool:
    """Of the hooks that get one event, as the user's and the project's do, the first to claim it handles it.

    A hook that meets its own claim has been given a new event that reads like an earlier one.
    """
    who, what = (int.from_bytes(json.dumps(each).encode()) % (2**64 - 59) for each in (hook, event))
    now = int(time.time())
    with suppress(OSError, ValueError, AttributeError):  # Windows has no such lock
        name = f"{os.environ.get('TMPDIR') or '/tmp'}/hardwon-{os.getuid()}.events"
        with os.fdopen(os.open(name, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600), "r+b", 0) as file:
            if os.fstat(file.fileno()).st_uid == os.getuid():
                place = file.seek(what % _SLOTS * _SLOT)
                os.lockf(file.fileno(), os.F_LOCK, _SLOT)
                claimed, by, at = map(int, file.read(_SLOT).strip(b"\0").split() or (0, 0, 0))
                if claimed == what and by != who and now - at < STOP_SECONDS:
                    return False
                os.pwrite(file.fileno(), f"{what} {who} {now}".ljust(_SLOT).encode(), place)
    return True


def _is_news(session: str) -> bool:
    """True once for a session. The store cannot be asked to remember that it has failed."""
    from pathlib import Path
    from tempfile import gettempdir

    from hardwon.text.words import digest

    with suppress(OSError):
        Path(gettempdir(), f"hardwon-{digest(session, Path.cwd())}").touch(0o600, exist_ok=False)
        return True
    return False


def _parse(arguments: Sequence[str]) -> tuple[Agent, dict[str, str]]:
    """By hand, since a parser takes longer to load than most events take to handle."""
    words, names, flags = iter(arguments), [], {}
    for word in words:
        flag, joined, value = word.partition("=")
        if flag in ("--store", "--scope", "--from"):
            flags[flag] = value if joined else next(words, "")
        else:
            names.append(word)
    if len(names) != 1 or names[0] not in AGENTS or not all(flags.values()):
        raise InvalidInputError(_USAGE)
    return AGENTS[names[0]], flags


def _read_input() -> dict[str, object]:
    data = b"" if sys.stdin is None or sys.stdin.isatty() else sys.stdin.buffer.read()
    with suppress(ValueError, RecursionError):
        payload = json.loads(data.decode(errors="replace").removeprefix("\ufeff"), parse_constant=str)
        if isinstance(payload, dict):
            return payload
    raise InvalidInputError("standard input is not an event: the agent sends one JSON object there")


def _handle(
    agent: Agent, event: Event, payload: Payload, flags: dict[str, str], warnings: list[str]
) -> tuple[str, list[str]]:
    folder, named = text(payload, "cwd"), flags.get("--store", "")
    named = named if not named or is_url(named) else str(expand(named).absolute())
    _enter(folder, os.environ.get("CLAUDE_PROJECT_DIR") if agent.name == "claude-code" else None)
    config = Config.load(warnings.append)
    store = named or config.store or str(default_store())
    # With its time in it, no event reads like another, so even one command that is run twice is told apart.
    hook = os.getpid() if "timestamp" in payload else flags
    if not _claims(hook, [payload, os.path.realpath(store), flags.get("--scope", config.scope)]):
        warnings.clear()
        return "", []
    if (controls := Controls(config, store)).paused:
        return "", _paused(event)
    on_disk = not is_url(store) and expand(store).exists()
    unbegun = event.kind in ("before", "compacted", "stop") and not (on_disk or is_url(store))
    if unbegun and not (event.kind == "before" and RuleFiles.exist()):  # `git clean` takes the store alone
        return "", []

    own = None if "--scope" in flags else project_scope(config, store)
    scopes = (own, config.scope) if own else (flags.get("--scope") or config.scope,)
    config = replace(_for_hooks(config, event), store=store)
    if on_disk and event.draft and glance.lets_pass(store, scopes, config, event.draft, folder):
        return "", []
    unrecorded = Unrecorded(agent.first_episode(event), store, scopes[0])
    if (
        on_disk
        and len(event.calls) == 1
        and not (config.model or config.strategy_model or event.calls[0].reason or unrecorded)
    ):
        from hardwon.connect.hooks.recording import as_step, wanted

        missed = [call.id or "" for call in wanted(event.missed.calls, controls, folder)]
        for call in wanted(event.calls, controls, folder) if event.calls[0].ok is not False else ():
            step = as_step(call, config.max_text_chars)
            if glance.records(store, scopes, config, agent.first_episode(event), step, missed):
                return "", []

    # Most events end above, and are spared these imports.
    from hardwon.connect.hooks.session import Session
    from hardwon.core.internal import Internal
    from hardwon.core.memory import Memory
    from hardwon.core.opening import briefly

    is_unpaused = not is_url(store)  # for certain. A database that is down may hold a pause
    try:
        with (
            briefly(),
            Memory(
                store,
                scope=scopes[0],
                inherit=scopes[1:],
                # What is left undone is a reason to send the agent back. A fact or a suggestion is not.
                advisors=["reminders"] if event.kind == "stop" else None,
                config=config,
            ) as memory,
        ):
            core = Internal(memory)
            warnings += core.take_file_problems()
            core.serve_one_draft() if event.kind == "before" else core.serve_one_event()
            # The hooks of parallel calls take turns, so that each is advised on its own step.
            with core.lock(ascii((event.session, event.subagent))):
                if is_url(store) and Controls.of(memory).paused:
                    return "", _paused(event)
                is_unpaused = True
                # The user's own shell may lack what the agent's settings give to its hooks.
                given = {
                    "--store": os.environ.get("HARDWON_STORE"),
                    "--scope": os.environ.get("HARDWON_SCOPE"),
                }
                flags.pop("--from", None)
                given |= flags | ({"--store": shown(store)} if named or given["--store"] else {})
                session = Session(
                    agent, event, memory, [w for pair in given.items() if pair[1] for w in pair if w]
                )
                return session.handle(folder, unrecorded.take(event)), session.notices
    except StoreError:
        # A headless run's prompt must not pass for a person's when the session is resumed.
        if is_unpaused and not (event.headless and config.learn_rules == "off"):
            answers = (call.reason for call in event.calls if not controls.excludes(call.action, folder))
            unrecorded.note([event.prompt.person, *answers])
        raise


def _states_a_rule(event: Event) -> bool:
    if not event.reply:
        return False
    from hardwon.memories.rules.lines import Line, read_lines

    return any(isinstance(line, Line) for line in read_lines(event.reply))


def _paused(event: Event) -> list[str]:
    return ["paused. To go on: hardwon resume"] * event.greets


def _for_hooks(config: Config, event: Event) -> Config:
    learning = config.learn_rules
    if learning == "auto":
        learning = "off" if event.headless else "ask"
    rule_budget = min(config.rule_budget, max(MOST_TOKENS - config.token_budget, MOST_TOKENS // 2))
    return replace(
        config,
        embedder=None,  # an encoder takes a second to load, and serves only searches
        image_encoder=None,
        background=False,
        busy_timeout=RULE_SECONDS
        if learning != "off" and _states_a_rule(event)
        else min(config.busy_timeout, STORE_SECONDS),
        learn_rules="off" if event.subagent else learning,
        rule_budget=rule_budget,
        token_budget=min(config.token_budget, MOST_TOKENS - rule_budget),
    )


def _enter(folder: str, project: str | None) -> None:
    """Go to the agent's folder, whose settings apply, unless it has wandered out of its project."""
    roots = []
    for place in filter(None, (project, folder)):
        with suppress(OSError, ValueError):
            os.chdir(place)
            roots.append(project_root())
    if project and len(set(roots)) > 1:
        os.chdir(project)
