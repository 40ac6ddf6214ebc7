"""`hardwon install`."""

from __future__ import annotations

import difflib
from collections.abc import Sequence
from pathlib import Path

import click

from hardwon.cli import common
from hardwon.connect.hooks import installation, places, settings, unrecorded
from hardwon.connect.hooks.agents import AGENTS, Agent
from hardwon.text import validation
from hardwon.text.location import shown
from hardwon.text.quoting import printable

_COLOURS = {"+": "green", "-": "red"}


@click.command("install")
@click.argument("name", metavar="AGENT", type=click.Choice(list(AGENTS)))
@click.option("--user", is_flag=True, help="For all your projects, in the settings in your home folder.")
@click.option(
    "--settings", "path", type=click.Path(dir_okay=False, path_type=Path), help="In this settings file."
)
@click.option("--undo", is_flag=True, help="Take the hooks out again. What was learned stays.")
@click.option("--dry-run", is_flag=True, help="Show the change, and do not make it.")
@common.store_options
@common.json_option
def command(
    name: str,
    user: bool,
    path: Path | None,
    undo: bool,
    dry_run: bool,
    store: str | None,
    scope: str | None,
    as_json: bool,
) -> None:
    """Add hardwon's hooks to this project's settings for AGENT: claude-code, codex or gemini.

    Run it again after an upgrade. The hooks keep their --store and --scope, unless you give either.
    """
    if user and path:
        raise click.UsageError("Give only one of --user and --settings.")
    # A hook that cannot work says so only where nobody looks.
    if store == "":
        raise click.UsageError("--store cannot be empty.")
    if scope is not None:
        validation.scope("the scope", scope)
    if store and not undo and shown(store) != store:
        raise click.UsageError(
            "The password would be written into the settings: leave it out of the URL, and put it in"
            " ~/.pgpass or PGPASSWORD."
        )
    agent = AGENTS[name]
    files = [path] if path else [places.user_file(agent)] if user else places.project_files(agent)
    flags = common.store_flags(store, scope)
    changes = installation.removing(agent, files) if undo else installation.adding(agent, files, flags)
    if not dry_run:
        installation.apply(changes)
        installation.update_link(files, claim=not undo)
        if undo:
            tidy_notes()
    if not undo:
        warn_if_unread(agent, files)

    lines = [
        line
        for file, before, after in changes
        for line in difflib.unified_diff(
            before.splitlines(), after.splitlines(), str(file), str(file), lineterm=""
        )
    ]
    if as_json:
        written = bool(changes) and not dry_run
        common.echo_json({"agent": name, "settings": files[0], "changed": written, "diff": "\n".join(lines)})
        return
    for line in lines:
        click.secho(printable(line.expandtabs(4)), fg=_COLOURS.get(line[0]))
    changed = " and ".join(str(each.path) for each in changes if each.path in files) or files[0]
    if not changes:
        ending = f"{files[0]} {'has no hooks of hardwon' if undo else 'already has the hooks'}."
    elif dry_run:
        ending = "Nothing was changed."
    elif undo:
        ending = f"Removed the hooks from {changed}."
    else:
        rest = left_to_do(agent, for_project=not (user or path))
        ending = f"Changed {changed}. To undo that, add --undo. {rest}"
    click.echo(printable(ending.strip()))


def tidy_notes() -> None:
    """A note that waits may be any project's, and is all that lets its prompt be stored."""
    if unrecorded.tidy():
        common.warn(
            f"{unrecorded.folder()} stays: it notes prompts that hooks will store if their sessions go on"
        )


def warn_if_unread(agent: Agent, files: Sequence[Path]) -> None:
    if remedy := places.switched_off(agent):
        common.warn(f"{agent.title} has all hooks switched off: {remedy}", label="warning")
    for file in files:
        if fault := settings.unreadable(settings.read(file), agent):
            common.warn(f"{agent.title} cannot read {file}, so no hook there runs: {fault}", label="warning")


def left_to_do(agent: Agent, *, for_project: bool) -> str:
    if agent.name == "gemini" and for_project:
        return "Gemini CLI reads them only if it starts here. For all folders: hardwon install gemini --user"
    return agent.afterwards
