"""The command that another runs in a container, or on another machine."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

from hardwon.classes import NamedTuple
from hardwon.text.patterns import regex

_CONTAINERS = regex(r"(?:docker|podman|nerdctl)(?:-compose)?")
# Most options of these programs take a value, and most of ssh's take none.
_SWITCH = regex(
    r"-[ditTPq]+|-[ditTPq]*+[^-].+|--.*=.*|--no-.*|--(?:build|debug|detach|dry-run|init|interactive|privileged|quiet.*"
    r"|read-only|remove-orphans|rm|service-ports|tty|use-aliases|compatibility|tls.*fy|tls)?"
)
_SSH_SWITCH = regex(r"--|-[46AaCfGgKkMNnqsTtVvXxYy]*(?:[BbcDEeFIiJLlmOoPpQRSWw].+)?")


class Remote(NamedTuple):
    starter: Sequence[str]  # the words in front
    line: str
    shares_files: bool  # as a container mostly does with the project


def started_by(words: Sequence[str], document: str) -> Remote | None:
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
        line = shlex.join(rest := _past_options(_past_options(rest[1:])[1:]))
    else:
        return None
    line += f" <<< {shlex.quote(document)}" * bool(document)
    # Whoever asks for "docker" or "docker compose" means these spellings too.
    starter = (words[0], *program.split("-"), *words[1 : len(words) - len(rest)])
    return Remote(starter, line, bool(_CONTAINERS.fullmatch(program)))


def _past_options(words: Sequence[str], *, ssh: bool = False) -> Sequence[str]:
    at = 0
    while at < len(words) and words[at].startswith("-"):
        at += 1 if (_SSH_SWITCH if ssh else _SWITCH).fullmatch(words[at]) else 2
    return words[at:]
