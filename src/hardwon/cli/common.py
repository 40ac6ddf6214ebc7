"""What the commands share: options, opening the store, and output that is safe for a terminal."""

from __future__ import annotations

import dataclasses
import json
import math
import sys
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, TypeVar

import click
from click.core import ParameterSource

from hardwon.cli.display import make_room
from hardwon.config import Config, default_store, expand
from hardwon.core.accuracy import Accuracy
from hardwon.core.memory import Memory
from hardwon.core.project import hooked_scope, store_exists
from hardwon.errors import StoreError
from hardwon.text.location import IN_MEMORY, is_url, shown
from hardwon.text.quoting import counted as counted
from hardwon.text.quoting import printable

_Command = TypeVar("_Command", bound=Callable[..., object])

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
store_option = click.option(
    "--store",
    metavar="PATH",
    help="The store: a file or a postgresql:// URL. Default: .hardwon/memory.db at the repository's root.",
)
inherit_option = click.option(
    "--inherit", metavar="SCOPE", multiple=True, help="Read this scope as well. Can be repeated."
)
embedder_option = click.option(
    "--embedder", metavar="NAME", help="'local', or the name or folder of an ONNX sentence encoder."
)


class Number(click.FloatRange):
    """A finite one: to click, NaN is in every range."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail("it must be a number.", param, ctx)
        return number


def read_time(ctx: click.Context, parameter: click.Parameter, given: str | None) -> datetime | None:
    """A time with no zone is local."""
    try:
        parsed = None if given is None else datetime.fromisoformat(given)
        return parsed.astimezone() if parsed and parsed.tzinfo is None else parsed
    except (ValueError, OverflowError):
        raise click.BadParameter("expected an ISO 8601 time, such as 2026-01-31T09:30Z.") from None


def given(names: Iterable[str]) -> dict[str, str]:
    """The flags of those of the running command's options that are on the command line, by name."""
    ctx = click.get_current_context()
    flags = {param.name: param.opts[-1] for param in ctx.command.params}
    return {n: flags[n] for n in names if ctx.get_parameter_source(n) is ParameterSource.COMMANDLINE}


def refuse(names: Iterable[str], why: str) -> None:
    """Refuse options that would have no effect. A variable may be set for other commands' sake."""
    for flag in given(names).values():
        raise click.UsageError(f"{flag} {why}.")


def store_options(command: _Command) -> _Command:
    """`--store` and `--scope`, which are None unless given."""
    scope = click.option("--scope", metavar="NAME", help="The scope to work in. Default: 'default'.")
    return store_option(scope(command))


def store_flags(store: str | None, scope: str | None) -> list[str]:
    """The same options, for a process that starts in another folder."""
    if store and not is_url(store):
        store = str(expand(store).absolute())
    return [word for pair in (("--store", store), ("--scope", scope)) if pair[1] for word in pair if word]


def page_options(command: _Command) -> _Command:
    limit = click.option(
        "--limit", type=click.IntRange(min=1), default=100, show_default=True, help="The most to show."
    )
    offset = click.option("--offset", type=click.IntRange(min=0), default=0, help="Skip this many first.")
    return limit(offset(command))


def locate(store: str | None, config: Config) -> str:
    """An empty flag stays empty, to be refused: it is an unset variable, and no wish for the default."""
    return (config.store or str(default_store())) if store is None else store


def open_memory(
    store: str | None,
    scope: str | None,
    *,
    inherit: Sequence[str] = (),
    embedder: str | None = None,
    vectors: bool = False,
    if_missing: Literal["create", "empty", "quiet", "refuse"] = "empty",
) -> Memory:
    """Open the store that the flags name, or else the settings.

    Only a command that asks for `vectors` loads an embedder. By default a missing store reads as an empty
    one, so that a mistyped path leaves nothing behind.
    """
    config = Config.load()
    if not vectors:
        config = dataclasses.replace(config, embedder=None)
    is_named, store = store is not None or config.store, locate(store, config)
    if if_missing != "create" and not store_exists(config, store):
        check = "check the path. A" if is_named else "a"
        missing = f"there is no store at {shown(store)}: {check} recorded or imported run makes one"
        if if_missing == "refuse":
            raise StoreError(missing)
        if if_missing == "empty":
            warn(missing)
        store = IN_MEMORY
    if scope is None and (own := hooked_scope(config, store)):
        warn(f"working in scope {own!r}, which this project's hooks write to: --scope chooses another")
        scope, inherit = own, [*inherit, config.scope]
    scope = config.scope if scope is None else scope
    config = dataclasses.replace(config, store=store)  # so that the project's hardwon.md goes with it
    return Memory(store, scope=scope, inherit=inherit, embedder=embedder, config=config)


def default_to(command: click.Command, ctx: click.Context, options: dict[str, Any]) -> None:
    """The body of a group that runs one of its commands when none is named."""
    if ctx.invoked_subcommand is None:
        ctx.invoke(command, **options)
    else:  # options that came before the second word hold for it too
        assert isinstance(ctx.command, click.Group)
        taken = {param.name for param in ctx.command.commands[ctx.invoked_subcommand].params}
        refuse((name for name in options if name not in taken), f"is no option of {ctx.invoked_subcommand!r}")
        ctx.default_map = {ctx.invoked_subcommand: {name: options[name] for name in given(options)}}


def echo_json(value: object) -> None:
    """Dataclasses become objects, and times ISO 8601. The output is ASCII, so any text is safe in it."""
    click.echo(json.dumps(value, indent=2, default=_plain))


def echo_entry(id: str, details: str, *lines: str) -> None:
    """One item of a list. The id is never wrapped or cut, since it is there to be copied."""
    click.echo(f"{click.style(printable(id), bold=True)}  {click.style(printable(details), dim=True)}")
    for line in lines:
        click.echo(f"    {printable(line)}")


def minute(at: datetime) -> str:
    return f"{at:%Y-%m-%dT%H:%MZ}"


def warn(message: str, *, label: str = "note") -> None:
    """One line on standard error."""
    make_room()
    print(f"{label}: {printable(message)}", file=sys.stderr, flush=True)


def _plain(value: object) -> object:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, Path | Exception):
        return str(value)
    raise TypeError(f"a {type(value).__name__} has no JSON form")


def accuracy(measured: Iterable[Accuracy]) -> str:
    """As in "fix: 7 of 9 that were followed; missing_tool: 1 of 6 on drafts (now quiet)"."""
    parts = []
    for each in measured:
        what = "on drafts" if each.on_draft else "that were followed"
        lessons = f" (quiet lessons: {', '.join(each.quiet_lessons)})" if each.quiet_lessons else ""
        state = " (now quiet)" if each.quiet else lessons
        parts.append(f"{each.kind}: {each.right:,} of {each.right + each.wrong:,} {what}{state}")
    return "; ".join(parts)
