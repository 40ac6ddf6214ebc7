"""Fixes that were right where they were made, and would do harm if they were rebound."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from hardwon.advisors.experience.binding import mentions
from hardwon.advisors.experience.fixes import Fix
from hardwon.records import Action
from hardwon.text import shell
from hardwon.text.patterns import regex

_RM = regex(r"(?<![\w.-])rm ([^|;&\n]*)")
_RECURSIVE = regex(r"-[a-zA-Z]*[rR][a-zA-Z]*|--recursive")
_PINNED = regex(r"(?<![\w.-])([\w.-]++)(?:[=~<>]=|@[~^v]?)(\d[\w.]*)")
_FORCED_PUSH = regex(r"\bgit push\b[^|;&\n]{0,300}? (?:--force|-f\b|\+\w)")


def wipes_another_folder(fix: Fix, pairs: Mapping[str, str]) -> bool:
    """`rm -rf build` is no pattern for `rm -rf src`, unless it only retries the agent's own `rm`."""
    steps = fix.preparation if _RM.search(shell.command_line(fix.failed_action)) else fix.actions
    removals = (given for step in steps for given in _RM.findall(shell.command_line(step)))
    wiped = (given for given in removals if any(map(_RECURSIVE.fullmatch, given.split())))
    return any(mentions(given, old) for given in wiped for old in pairs)


def pins_another_package(fix: Fix, renamed: Mapping[str, str], pairs: Mapping[str, str]) -> bool:
    """The version of one package is not that of another."""
    pins = (pin for step in fix.preparation for pin in _PINNED.findall(shell.command_line(step)))
    return any(name in renamed and version not in pairs for name, version in pins)


def forces_another_branch(fix: Fix, remedy: Sequence[Action], failed: Action) -> bool:
    """To overwrite one branch is no reason to overwrite another, unless the agent was at it already."""
    return bool(_forced(remedy) - _forced(fix.actions)) and not _forced([failed])


def _forced(steps: Iterable[Action]) -> set[str]:
    return set(filter(_FORCED_PUSH.search, map(shell.command_line, steps)))
