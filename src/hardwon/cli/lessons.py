"""`hardwon lessons`."""

from __future__ import annotations

from itertools import groupby
from typing import Any, Literal, get_args

import click

from hardwon.cli import common
from hardwon.cli.common import counted
from hardwon.cli.rules.shared import acting_for, echo_rule, user_options
from hardwon.errors import NotFoundError
from hardwon.records import Lesson, LessonKind, LessonState
from hardwon.text.quoting import printable

_HEADINGS = {"fix": "Errors and their fixes", "procedure": "What worked", "warning": "What failed"}


@click.command("list")
@click.option("--kind", type=click.Choice(get_args(LessonKind)), help="Only lessons of this kind.")
@click.option(
    "--state",
    type=click.Choice([*get_args(LessonState), "all"]),
    default="active",
    show_default=True,
    help="Only lessons in this state.",
)
@click.option(
    "--search", metavar="WORDS", default="", help="Only those with these in an error, task, action or id."
)
@click.option("--markdown", is_flag=True, help="Print a section to review and paste into AGENTS.md.")
@common.page_options
@common.store_options
@common.inherit_option
@common.json_option
def list_lessons(
    kind: LessonKind | None,
    state: LessonState | Literal["all"],
    search: str,
    markdown: bool,
    limit: int,
    offset: int,
    store: str | None,
    scope: str | None,
    inherit: tuple[str, ...],
    as_json: bool,
) -> None:
    """List fixes, then procedures, then warnings, each newest first."""
    if markdown and (as_json or state != "active"):
        raise click.UsageError(
            "--markdown prints active lessons, so it goes with neither --json nor --state."
        )
    with common.open_memory(store, scope, inherit=inherit) as memory:
        wanted = None if state == "all" else state
        found = memory.lessons.list(kind=kind, state=wanted, query=search, limit=limit + 1, offset=offset)
    if as_json:
        common.echo_json(found[:limit])
    elif not found:
        common.warn(f"scope {memory.scope!r} has no such lessons")
    elif markdown:
        click.echo(_markdown(found[:limit], memory.scope))
        common.warn("read these before pasting them: they quote tool output, and agents obey AGENTS.md")
    else:
        for lesson in found[:limit]:
            common.echo_entry(lesson.id, _details(lesson, memory.scope), lesson.text)
    if len(found) > limit:
        common.warn(f"there are more: continue with --offset {offset + limit}")


@click.command()
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@click.option("--reason", default="", help="Why it is wrong. This is kept in its history.")
@common.store_options
@common.json_option
def revoke(ids: tuple[str, ...], reason: str, store: str | None, scope: str | None, as_json: bool) -> None:
    """Stop using lessons, even if they are learned again."""
    with common.open_memory(store, scope, if_missing="refuse") as memory:
        memory.lessons.revoke(*ids, reason=reason)
    _confirm(ids, "revoked", as_json)


@click.command()
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@common.store_options
@common.json_option
def restore(ids: tuple[str, ...], store: str | None, scope: str | None, as_json: bool) -> None:
    """Use revoked lessons again."""
    with common.open_memory(store, scope, if_missing="refuse") as memory:
        memory.lessons.restore(*ids)
    _confirm(ids, "active", as_json)


@click.command()
@click.argument("id")
@click.argument("text")
@common.store_options
@common.json_option
def reword(id: str, text: str, store: str | None, scope: str | None, as_json: bool) -> None:
    """Where a lesson applies, tell agents TEXT in its place. An empty TEXT undoes that."""
    with common.open_memory(store, scope, if_missing="refuse") as memory:
        memory.lessons.reword(id, text)
    if as_json:
        common.echo_json({"id": id, "reworded": bool(text.strip())})
    else:
        click.echo(f"Lesson {printable(id)} {'is reworded' if text.strip() else 'has its own words again'}.")


@click.command("rule")
@click.argument("id")
@user_options("Make it hold for every user of the scope.")
@common.store_options
@common.json_option
def make_rule(
    id: str, user: str | None, everyone: bool, store: str | None, scope: str | None, as_json: bool
) -> None:
    """Make a fix one of your rules, so that every session hears it. It quotes a tool, so read it first."""
    with common.open_memory(store, scope, if_missing="refuse") as memory:
        found = memory.lessons.list(kind="fix", query=id)
        if (lesson := next((each for each in found if each.id == id), None)) is None:
            raise NotFoundError(f"there is no active fix {id!r}: `hardwon lessons --kind fix` lists them")
        echo_rule(memory.rules.add(lesson.text, user=acting_for(memory, user, everyone)), memory, as_json)


@click.group(
    "lessons",
    commands=[list_lessons, revoke, restore, reword, make_rule],
    params=list(list_lessons.params),
    invoke_without_command=True,
)
@click.pass_context
def command(ctx: click.Context, /, **options: Any) -> None:
    """List, reword, revoke and restore what was learned. With no command, list it."""
    common.default_to(list_lessons, ctx, options)


def _markdown(lessons: list[Lesson], scope: str) -> str:
    lines = ["## Lessons from earlier runs"]
    for kind, group in groupby(lessons, lambda lesson: lesson.kind):
        lines += ["", f"### {_HEADINGS[kind]}", ""]
        for lesson in sorted(group, key=lambda lesson: -lesson.support):
            note = f"{lesson.id}: {_details(lesson, scope)}".replace(">", "&gt;")
            lines.append(printable(f"- {lesson.text} <!-- {note} -->"))
    return "\n".join(lines)


def _details(lesson: Lesson, scope: str) -> str:
    details = [lesson.kind, counted(lesson.support, "episode")]
    if lesson.helped or lesson.failed:
        details.append(f"helped {lesson.helped:,}, failed {lesson.failed:,}")
    if lesson.scope != scope:
        details.append(f"from {lesson.scope}")
    if lesson.state == "revoked":
        details.append(f"revoked: {lesson.reason}")
    return ", ".join(details)


def _confirm(ids: tuple[str, ...], state: LessonState, as_json: bool) -> None:
    if as_json:
        changed = [{"id": id, "state": state} for id in ids]
        common.echo_json(changed if ids[1:] else changed[0])
    for id in () if as_json else ids:
        click.echo(f"Lesson {printable(id)} is {state}.")
