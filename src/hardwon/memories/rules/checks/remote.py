"""The command that another runs in a container, or on another machine."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from itertools import pairwise

from hardwon.classes import NamedTuple
from hardwon.memories.rules.checks.globs import is_inside, resolve
from hardwon.text.patterns import regex

_CONTAINERS = regex(r"(?:docker|podman|nerdctl)(?:-compose)?")
# Most options of these programs take a value, and most of ssh's take none.
_SWITCH = regex(
    r"-[ditTPq]+|-[ditTPq]*+[^-].+|--.*=.*|--no-.*|--(?:build|debug|detach|dry-run|init|interactive|privileged|quiet.*"
    r"|read-only|remove-orphans|rm|service-ports|tty|use-aliases|compatibility|tls.*fy|tls)?"
)
_SSH_SWITCH = regex(r"--|-[46AaCfGgKkMNnqsTtVvXxYy]*(?:[BbcDEeFIiJLlmOoPpQRSWw].+)?")
_WORKDIR = regex(r"(?:--workdir=?|-[ditTPq]*w=?)(.*)")
# Where a container is taken to have the project: a usual place, or any top folder that is not the system's.
_MOUNT = regex(
    r"(?:/(?:usr/src|home/[^/]+|opt|srv|workspaces)/[^/]+|/var/www(?:/html)?|\$[^/]*"
    r"|/(?!(?:data|dev|etc|home|mnt|opt|root|run|tmp|usr|var)(?:/|$))[^/]+)(?=/|$)"
)


class Remote(NamedTuple):
    starter: Sequence[str]  # the words in front
    line: str
    shares_files: bool  # as a container mostly does with the project
    folder: str  # the one on this machine that stands for where it runs


def started_by(words: Sequence[str], document: str, folder: str) -> Remote | None:
    """`document` is the command's input, which a shell at the other end reads."""
    program, rest = words[0].rpartition("/")[2] if words else "", words[1:]
    if program == "ssh":
        rest = _past_options(_past_options(rest, ssh=True)[1:], ssh=True)
        line = " ".join(rest) or "sh"
    elif program in ("kubectl", "oc") and "--" in rest and {"exec", "run"} & set(rest[: rest.index("--")]):
        line = shlex.join(rest := rest[rest.index("--") + 1 :])
    elif _CONTAINERS.fullmatch(program):
        rest = _past_options(rest)
        if rest and rest[0] in ("compose", "container"):
            rest = _past_options(rest[1:])
        if not rest or rest[0] not in ("exec", "run"):
            return None
        named = _past_options(rest[1:])
        folder = _working_folder(rest[1 : len(rest) - len(named)], folder)
        line = shlex.join(rest := _past_options(named[1:]))
    else:
        return None
    line += f" <<< {shlex.quote(document)}" * bool(document)
    # Whoever asks for "docker" or "docker compose" means these spellings too.
    starter = (words[0], *program.split("-"), *words[1 : len(words) - len(rest)])
    return Remote(starter, line, bool(_CONTAINERS.fullmatch(program)), folder)


def _working_folder(options: Sequence[str], folder: str) -> str:
    for word, following in pairwise([*options, ""]):
        if option := _WORKDIR.fullmatch(word):
            given = option[1] or following
            mount = None if is_inside(given, folder or ".") else _MOUNT.match(given)
            return resolve(f".{given[mount.end() :]}" if mount else given, folder)
    return folder


def _past_options(words: Sequence[str], *, ssh: bool = False) -> Sequence[str]:
    at = 0
    while at < len(words) and words[at].startswith("-"):
        at += 1 if (_SSH_SWITCH if ssh else _SWITCH).fullmatch(words[at]) else 2
    return words[at:]
