"""`hardwon import`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import Any

import click

from hardwon.admin.logs.discovery import find_logs
from hardwon.admin.transfer import FileResult, import_files
from hardwon.admin.transfer.origins import Unread
from hardwon.cli import common, display
from hardwon.cli.common import counted
from hardwon.cli.rules.review import waiting_note
from hardwon.config import Config
from hardwon.core.controls import Controls
from hardwon.core.memory import Memory
from hardwon.core.project import project_root, project_scope
from hardwon.errors import NotFoundError
from hardwon.text.quoting import printable


@click.command("import")
@click.argument("paths", metavar="[PATH]...", nargs=-1)
@click.option("--success", is_flag=True, help="Mark the runs that carry no outcome as successes.")
@click.option(
    "--user",
    metavar="NAME",
    help="Whose runs they are. Default: yours for a coding agent's logs, else nobody's.",
)
@click.option("--restore-erased", is_flag=True, help="Also import what has been erased from the store.")
@common.store_options
@common.embedder_option
@common.json_option
def command(
    paths: tuple[str, ...],
    success: bool,
    user: str | None,
    restore_erased: bool,
    store: str | None,
    scope: str | None,
    embedder: str | None,
    as_json: bool,
) -> None:
    """Learn from the recorded runs in files and folders, or restore an export.

    With no PATH, it finds the logs that coding agents have kept of this project, and reads the new ones.

    The format is told from the content. Importing a file again adds only what is new in it. An export returns
    to the scopes that it came from, unless --scope is given.
    """
    found = {} if paths else _find()
    rescope, inherit, files = scope is not None, [], []
    config = Config.load()
    if found and scope is None and (scope := project_scope(config, common.locate(store, config))):
        common.warn(f"importing into scope {scope!r}, as this project's hooks do: --scope chooses another")
        inherit = [config.scope]
    opened = common.open_memory(
        store, scope, inherit=inherit, embedder=embedder, vectors=True, if_missing="create"
    )
    with opened as memory:
        # These options say something new of logs that were read before.
        again = success or restore_erased or user is not None
        unread = Unread(memory, chain(*found.values()), all_of_them=again)
        new = set(unread.logs)
        for program, logs in found.items() if not as_json else ():
            number = len(new.intersection(logs))
            click.echo(f"{program}: {counted(len(logs), 'log')} ({number:,} new or changed)")
        for file in read_files(
            memory,
            paths or unread,
            success=success or None,
            user=user,
            rescope=rescope,
            restore_erased=restore_erased,
        ):
            files.append(file)
            if paths and not (file.error or as_json or file.format == "notes"):
                click.echo(_describe(file))
        waiting = "" if as_json else waiting_note(memory)

    totals = {
        name: sum(getattr(file, name) for file in files)
        for name in ("episodes", "added", "updated", "skipped", "steps", "facts", "without_outcome")
    }
    errors = [file.error for file in files if file.error]
    if as_json:
        common.echo_json(totals | {"errors": errors, "files": files, "found": found})
    elif len(errors) < len(files) or not files:
        click.echo(f"Added {counted(totals['added'], 'episode')} and {counted(totals['steps'], 'step')}.")
        if totals["facts"]:
            click.echo(f"Added or updated {counted(totals['facts'], 'fact')}.")
        if unknown := totals["without_outcome"]:
            click.echo(
                f"No outcome is known for {counted(unknown, 'episode')}, from which only fixes are learned."
                " --success marks runs that went well."
            )
        if waiting:
            click.echo(waiting)
    if errors:
        raise click.exceptions.Exit(1)


def read_files(memory: Memory, given: Sequence[str] | Unread, **options: Any) -> Iterator[FileResult]:
    """Import the files that were named, or the logs that were found, and warn of what goes wrong."""
    paths, found = (given.logs, True) if isinstance(given, Unread) else (given, False)
    options |= {"excludes": Controls.of(memory).excludes, "progress": None if found else display.progress}
    with display.progress("Reading logs", len(paths)) if found and paths else nullcontext() as advance:
        for file in import_files(memory, paths, found=found, **options):
            for note in file.notes:
                common.warn(note)
            if file.error:
                common.warn(str(file.error), label="error")
            elif isinstance(given, Unread):
                given.done(file.path)
            yield file
            if advance:
                advance(1)


def _find() -> dict[str, list[Path]]:
    root = project_root()
    if found := {program: logs for program, logs in find_logs(root).items() if logs}:
        return found
    raise NotFoundError(
        f"found no log of Claude Code, Codex, Gemini CLI, Entire or SpecStory for {root}:"
        " run this in the project's folder, or name the files or folders to import"
    )


def _describe(file: FileResult) -> str:
    parts = {
        "new": file.added,
        "updated": file.updated,
        "already stored": file.unchanged,
        "erased": file.skipped,
    }
    changes = ", ".join(f"{number:,} {what}" for what, number in parts.items() if number) or "empty"
    return f"{printable(str(file.path))}: {file.format}, {counted(file.episodes, 'episode')} ({changes})"
