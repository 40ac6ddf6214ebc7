"""`hardwon init`."""

from __future__ import annotations

import os
import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import click

from hardwon.admin.logs.discovery import find_logs
from hardwon.admin.recurring import Recurring, repeated_errors, repeated_statements
from hardwon.admin.review import turns_waiting
from hardwon.admin.transfer.origins import Unread
from hardwon.cli import common
from hardwon.cli.common import counted
from hardwon.cli.import_ import read_files
from hardwon.cli.install import left_to_do, tidy_notes, warn_if_unread
from hardwon.config import Config
from hardwon.connect.hooks import commands, installation, places, settings
from hardwon.connect.hooks.agents import AGENTS, Agent
from hardwon.core.project import checkout, project_root, project_scope, store_exists
from hardwon.errors import ConfigError, InvalidInputError
from hardwon.text.location import is_url, shown
from hardwon.text.quoting import printable

_STATEMENTS, _ERRORS = 10, 3


class _Hooks(NamedTuple):
    agent: Agent
    files: list[Path]
    changes: list[installation.Change]


@click.command("init")
@click.option("--yes", "-y", is_flag=True, help="Do not ask before changing files.")
@click.option(
    "--agent",
    "names",
    type=click.Choice(list(AGENTS)),
    multiple=True,
    help="Only this agent. Can be repeated. Default: those that you use.",
)
@click.option("--undo", is_flag=True, help="Take this project's hooks out again. What was learned stays.")
@common.json_option
def command(yes: bool, names: tuple[str, ...], undo: bool, as_json: bool) -> None:
    """Set this project up: add hooks for your coding agents, and learn from their logs of it.

    It shows what you have had to say more than once, and the errors that keep coming back. Run it again at
    any time, and after an upgrade.
    """
    if as_json and not yes:
        raise click.UsageError("--json cannot ask, so it needs --yes.")
    config = Config.load()
    store = common.locate(None, config)
    agents = [AGENTS[name] for name in dict.fromkeys(names)]
    agents = agents or [agent for agent in AGENTS.values() if undo or places.is_in_use(agent)]
    hooks = [each for agent in agents if (each := _plan(agent, undo))]
    if undo:
        _undo(hooks, store if store_exists(config, store) else "", yes, as_json)
    else:
        _set_up(hooks, config, store, yes, as_json, left_out=len(hooks) < len(agents))
    if len(hooks) < len(agents):
        sys.exit(1)


def _plan(agent: Agent, undo: bool) -> _Hooks | None:
    """One agent's broken settings do not keep the others from being set up."""
    try:
        if undo:
            files = installation.throughout_project(agent)
            return _Hooks(agent, files, installation.removing(agent, files))
        groups = [[places.user_file(agent)], places.project_files(agent)]
        wanted = [g for g in groups if any(settings.commands(settings.read(file), agent) for file in g)]
        # Copilot CLI reads neither Claude Code's plugins nor the user's settings.
        if not (wanted or places.has_plugin(agent)) or (agent.name == "claude-code" and places.has_copilot()):
            wanted.append(groups[1])
        changes = {each.path: each for group in wanted for each in installation.adding(agent, group)}
        return _Hooks(agent, list(dict.fromkeys(chain(*wanted))), list(changes.values()))
    except (ConfigError, OSError) as error:
        common.warn(f"{agent.title} is left out: {error}", label="error")
        return None


def _set_up(
    hooks: Sequence[_Hooks], config: Config, store: str, yes: bool, as_json: bool, left_out: bool
) -> None:
    logs = list(chain(*find_logs(project_root()).values()))
    steps = _changing("Add or update the hooks of", hooks)
    link, program = commands.link(), installation.own_program()
    if hooks and program and os.name != "nt" and os.path.realpath(link) != os.path.realpath(program):
        steps.append(f"Let the hooks find this hardwon: {_short(link)}")
    if logs and not store_exists(config, store):
        steps.append(f"Learn from {counted(len(logs), 'log')} of this project: {_short(store)}")
    _ask(steps, yes, as_json)

    for each in hooks:  # each is planned again, since several may change git's list of ignored files
        installation.apply((_plan(each.agent, False) or each).changes)
        warn_if_unread(each.agent, each.files)
    if hooks:
        installation.update_link([file for each in hooks for file in each.files], claim=True)

    read, waiting = 0, 0
    statements: list[Recurring] = []
    errors: list[Recurring] = []
    if logs or store_exists(config, store):
        scope = project_scope(config, store)
        inherit = [config.scope] * bool(scope)
        with common.open_memory(store, scope, inherit=inherit, vectors=True, if_missing="create") as memory:
            read = sum(not file.error for file in read_files(memory, Unread(memory, logs)))
            waiting = turns_waiting(memory)
            statements, errors = repeated_statements(memory)[:_STATEMENTS], repeated_errors(memory)[:_ERRORS]

    following = _next_step(bool(hooks), left_out, waiting)
    if as_json:
        agents = [each.agent.name for each in hooks]
        found = {"logs": len(logs), "read": read, "statements": statements, "errors": errors}
        common.echo_json({"agents": agents, "changed": _paths(hooks), **found, "next": following})
        return
    titles = [each.agent.title for each in hooks]
    titles += ["Copilot CLI"] * ("Claude Code" in titles and places.has_copilot())
    click.echo(f"Hooks are installed for {', '.join(titles)}." if hooks else "No hooks were installed.")
    for each in hooks:
        if each.changes and (rest := left_to_do(each.agent, for_project=_is_for_project(each))):
            click.echo(f"  {rest}")
    if logs:
        click.echo(f"Found {counted(len(logs), 'log')} of this project, and read {read:,} new or changed.")
    else:
        click.echo("Found no logs of this project.")
    if waiting and not statements:
        click.echo(
            "No standing wish comes back there in the same words. A review also finds those said once."
        )
    _show({"You have said these more than once:": statements, "These errors keep coming back:": errors})
    click.echo(f"\n{click.style('Next:', bold=True)} {printable(following)}")


def _undo(hooks: Sequence[_Hooks], store: str, yes: bool, as_json: bool) -> None:
    _ask(_changing("Remove the hooks of", hooks), yes, as_json)
    for each in hooks:
        installation.apply(installation.removing(each.agent, each.files))
    if _paths(hooks):
        installation.update_link([], claim=False)
    tidy_notes()
    if as_json:
        common.echo_json({"changed": _paths(hooks)})
        return
    click.echo("The hooks are removed." if _paths(hooks) else "This project has no hooks of hardwon.")
    for agent, _, _ in hooks:
        if installation.has_hooks(places.user_file(agent)):
            click.echo(f"Those for all your projects stay: hardwon install {agent.name} --user --undo")
    if store:
        click.echo(printable(f"What was learned stays in {_short(store)}."))


def _is_for_project(hooks: _Hooks) -> bool:
    return places.user_file(hooks.agent) not in hooks.files


def _paths(hooks: Sequence[_Hooks]) -> list[Path]:
    return list(dict.fromkeys(change.path for each in hooks for change in each.changes))


def _changing(verb: str, hooks: Sequence[_Hooks]) -> list[str]:
    return [
        f"{verb} {agent.title}: {', '.join(_short(change.path) for change in changes)}"
        for agent, _, changes in hooks
        if changes
    ]


def _ask(steps: Sequence[str], yes: bool, as_json: bool) -> None:
    if not steps or as_json:
        return
    click.echo("\n".join(printable(f"- {step}") for step in steps))
    try:
        agreed = yes or click.confirm("Go on?", default=True)
    except click.Abort:
        if sys.stdin.isatty():
            raise
        click.echo()
        raise InvalidInputError("nobody answered, so nothing was changed: give --yes to go on") from None
    if not agreed:
        click.echo("Nothing was changed.")
        sys.exit(1)
    click.echo()


def _show(lists: Mapping[str, Sequence[Recurring]]) -> None:
    for heading, found in lists.items():
        if found:
            click.secho(f"\n{heading}", bold=True)
        for each in found:
            click.echo(f"{each.sessions:>4} sessions  {printable(each.text)}")


def _next_step(has_hooks: bool, left_out: bool, waiting: int) -> str:
    program = "hardwon" if shutil.which("hardwon") else shlex.quote(installation.own_program() or "hardwon")
    if left_out:
        return f"mend the settings that the error names, and run {program} init again."
    if not has_hooks:
        return f"name your agent, as in: {program} init --agent claude-code (or codex, or gemini)"
    if waiting:
        return (
            f'start your agent here, and say "Run {program} rules review and do what it says."'
            f" It looks for rules in the {counted(waiting, 'message')} that you have typed."
        )
    return "start your agent here. When you correct it, later sessions are told."


def _short(place: str | Path) -> str:
    if is_url(str(place)):
        return shown(str(place))
    for folder, name in ((checkout(), ""), (Path.home(), "~/")):
        if Path(place).is_relative_to(folder):
            return name + Path(place).relative_to(folder).as_posix()
    return str(place)
