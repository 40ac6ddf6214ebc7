"""A check as plain data, and as the options that say the same on a command line or in a file."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from hardwon.errors import InvalidInputError
from hardwon.memories.rules.triggers import PENDING
from hardwon.memories.rules.triggers import given as given
from hardwon.text import shell
from hardwon.text.patterns import regex
from hardwon.text.quoting import printable, shorten
from hardwon.text.redact import redact

Check: TypeAlias = Mapping[str, Any]

# Each takes a text or a list. The first four hold on any of theirs; the next three ask for all.
LISTS = (
    "never_run", "never_edit", "never_write", "when_run", "needs", "run_first", "needs_edit",
    "on_branch", "path",
)  # fmt: skip
FLAGS = ("at_finish", "strict")

HOLDING = ("never_run", "never_edit", "never_write", "when_run", "at_finish")
_LONGEST = 300  # characters of one value
_MOST_VALUES = 32
_QUOTED = regex(r"[“„‘«].*|'[^' ]*'")  # cmd.exe hands on single quotes


def is_armed(check: Check | None) -> bool:
    return bool(check and not check.get(PENDING))


def checked(check: object) -> dict[str, Any] | None:
    """It in its stored form, or an `InvalidInputError` with the reason. Options in a text are read too."""
    if isinstance(check, str):
        check = _read(check)
    if check is not None and not isinstance(check, Mapping):
        raise InvalidInputError('a check must be a mapping, such as {"never_run": "npm install"}')
    clean: dict[str, Any] = {}
    for key, value in (check or {}).items():
        name = str(key).lstrip("-").replace("-", "_")
        if name not in (*LISTS, *FLAGS, PENDING):
            known = ", ".join(LISTS + FLAGS)
            raise InvalidInputError(f"a check has no {shorten(printable(name), 40)!r}: it can have {known}")
        if name in FLAGS and not isinstance(value, bool | None):
            raise InvalidInputError(f"a check's {name} must be true or false")
        if name in FLAGS and value:
            clean[name] = True
        elif name in LISTS and value is not None and (values := _values(name, value)):
            clean[name] = values if values[1:] else values[0]
    if clean:
        _refuse_misfits(clean)
    return clean or None


def written(check: Check) -> str:
    """As options, which `checked` reads back."""
    words = ["--at-finish"] if check.get("at_finish") else []
    for name in LISTS:
        words += [f"{option(name)} {_quoted(value)}" for value in given(check, name)]
    return " ".join(words + ["--strict"] * bool(check.get("strict")))


def option(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def pattern(source: str) -> Any:
    """RE2 takes time in proportion to the text, whatever the pattern."""
    import re2

    settings = re2.Options()
    settings.log_errors = False
    try:
        return re2.compile(f"(?m){source}", settings)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace").replace("(?m)", "")
        raise InvalidInputError(
            f"--never-write has a bad pattern ({printable(reason)}): it takes RE2's syntax,"
            " which has no look-around or back-reference"
        ) from error


def _quoted(value: str) -> str:
    return f'"{value}"' if not set(value) & set('"\\$`') else shlex.quote(value)


def _read(text: str) -> dict[str, Any]:
    if '"' not in text:
        text = text.translate(str.maketrans("“”„", '"""'))
    try:
        words = iter(shlex.split(text.replace("\xa0", " ").strip().strip("`")))
    except ValueError as error:
        raise InvalidInputError("a check has a quote that is not closed") from error
    check: dict[str, Any] = {}
    for word in words:
        flag, joined, value = word.partition("=")
        if not flag.startswith("--"):
            raise InvalidInputError(
                'a check is made of options with quoted values: --never-run "npm install"'
            )
        name = flag[2:].replace("-", "_")
        if name in LISTS:
            check.setdefault(name, []).append(value if joined else next(words, ""))
        else:
            check[name] = True
            if name not in (*FLAGS, PENDING):  # `checked` names it, which says more than its value would
                break
    return check


def _values(name: str, value: object) -> list[str]:
    values: list[Any] = list(value) if isinstance(value, list | tuple) else [value]
    if len(values) > _MOST_VALUES:
        raise InvalidInputError(f"{option(name)} can be given {_MOST_VALUES} times")
    for each in values:
        if not isinstance(each, str) or not each.strip():
            raise InvalidInputError(f"{option(name)} needs a text that is not empty")
        if len(each) > _LONGEST or printable(each) != each:
            raise InvalidInputError(f"{option(name)} takes one line of at most {_LONGEST} characters")
        is_pattern = name == "never_write" and set(each) & set("\\[*+|")  # it may well describe a secret
        if not is_pattern and redact(each) != each:
            raise InvalidInputError(f"{option(name)} seems to hold a secret: leave it out")
        _refuse_bad_pattern(name, each)
    return list(dict.fromkeys(each if name == "never_write" else each.strip() for each in values))


def _refuse_bad_pattern(name: str, value: str) -> None:
    if name == "never_write" and pattern(value).search(""):
        raise InvalidInputError("--never-write has a pattern that fits even an empty text")
    if name != "never_write" and _QUOTED.fullmatch(value):
        raise InvalidInputError(f'{option(name)} has quotes that the shell did not read: type plain " marks')
    if name in ("never_edit", "needs_edit", "path"):
        if not value.strip("./ "):
            raise InvalidInputError(f'{option(name)} takes a path such as "gen/**", or "**" for any file')
        if value.startswith("!"):
            raise InvalidInputError(
                f"{option(name)} takes no exception with !: name the paths that it is for"
            )
    if name not in ("never_run", "when_run", "needs", "run_first"):
        return
    try:
        shlex.split(value)
    except ValueError as error:
        raise InvalidInputError(f"{option(name)} has a quote that is not closed") from error
    if any(word[0] in "–—−" and word[1:2].isalpha() for word in value.split()):
        raise InvalidInputError(f"{option(name)} has a typographic dash: type - or -- before an option")
    commands = shell.parse(value)
    joiners: Iterable[str] = {"run_first": ("&&", "||"), "needs": ("||",)}.get(name, ())
    if not commands or any(c.writes or c.subshells or c.operator not in ("", *joiners) for c in commands):
        raise InvalidInputError(
            f"{option(name)} takes the words of one command, with no pipe, list or redirection:"
            " give it again for another"
        )
    if name != "needs" and any(not c.words or c.words[0].startswith("-") for c in commands):
        raise InvalidInputError(
            f'{option(name)} must begin with a program or a tool, as in "git push --force"'
        )


def _refuse_misfits(check: Check) -> None:
    timed = "when_run" in check or "at_finish" in check
    if "needs" in check and "when_run" not in check:
        raise InvalidInputError("--needs goes with --when-run, which names the command")
    if not timed and ("run_first" in check or "needs_edit" in check):
        raise InvalidInputError("--run-first and --needs-edit go with --when-run or --at-finish")
    if not check.keys() & set(HOLDING):
        raise InvalidInputError(f"a check needs one of {', '.join(map(option, HOLDING))}")
    if "at_finish" in check and not check.keys() & {"run_first", "needs_edit"}:
        raise InvalidInputError("--at-finish needs --run-first or --needs-edit")
    if timed and not check.keys() & {"needs", "run_first", "needs_edit"}:
        raise InvalidInputError("--when-run needs --needs, --run-first or --needs-edit: else use --never-run")
