"""Find the logs that coding agents have kept of one project."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from hardwon.admin.logs.documents import head
from hardwon.admin.logs.folders import trace_stem

_FOLDER = re.compile(r'(?<!\\)"cwd"\s*:\s*"((?>[^"\\]|\\.)*+)"')
_SLUG = 100  # characters that are compared, since Claude Code cuts a long name


def find_logs(root: Path) -> dict[str, list[Path]]:
    """By the program that wrote them, oldest first. `root` is the project's main worktree.

    A log belongs to the project if its session began in one of the worktrees, outside any repository that is
    nested there. A folder that is no repository has only its own.
    """
    trees = _worktrees(root.resolve())

    @cache
    def is_ours(folder: str) -> bool:
        place = Path(os.path.realpath(folder))
        for each in (place, *place.parents) if (root / ".git").exists() else (place,):
            if each in trees or os.path.lexists(each / ".git"):
                return each in trees and Path(folder).is_absolute()
        return False

    found = {
        "Claude Code": _claude_code(trees, is_ours),
        "Codex": _codex(is_ours),
        "Gemini CLI": _gemini(trees, is_ours),
        # These are copies, which say less than the agents' own logs.
        "Entire": (log for tree in trees for log in _logs(tree / ".entire/metadata", "*/full.jsonl*")),
        "SpecStory": (log for tree in trees for log in (tree / ".specstory/history").glob("*.md")),
    }
    return {name: sorted(set(filter(Path.is_file, logs)), key=_age) for name, logs in found.items()}


def _worktrees(root: Path) -> list[Path]:
    trees = [root]
    for link in (*root.glob(".git/worktrees/*/gitdir"), *root.glob("worktrees/*/gitdir")):
        with suppress(OSError, ValueError):
            trees.append((link.parent / os.fsdecode(link.read_bytes()).strip()).resolve().parent)
    return trees


def _claude_code(trees: Iterable[Path], is_ours: Callable[[str], bool]) -> Iterator[Path]:
    """A folder's name only narrows the search: /work/a-b and /work/a/b have the same one."""
    starts = tuple(_slug(str(tree))[:_SLUG] for tree in trees)
    for folder in _home("CLAUDE_CONFIG_DIR", ".claude").glob("projects/*"):
        if _slug(folder.name).startswith(starts):
            for log in _logs(folder, "*.jsonl*"):
                if is_ours(_began_in(log)):
                    yield log
                    yield from _logs(folder / (trace_stem(log.name) or ""), "subagents/**/agent-*.jsonl*")


def _codex(is_ours: Callable[[str], bool]) -> Iterator[Path]:
    for name in ("sessions", "archived_sessions"):
        logs = _logs(_home("CODEX_HOME", ".codex") / name, "**/rollout-*")
        yield from (log for log in logs if is_ours(_began_in(log)))


def _gemini(trees: Iterable[Path], is_ours: Callable[[str], bool]) -> Iterator[Path]:
    """Earlier versions name a project only by a hash of its path."""
    hashes = {hashlib.sha256(os.fsencode(tree)).hexdigest() for tree in trees}
    for folder in (_home("GEMINI_CLI_HOME", "") / ".gemini").glob("tmp/*"):
        if folder.name in hashes or is_ours(head(folder / ".project_root", 1 << 12).strip()):
            yield from _logs(folder / "chats", "**/*")


def _began_in(log: Path) -> str:
    """A long first prompt can come before the folder is named."""
    for size in (1 << 13, 1 << 24):
        if found := _FOLDER.search(head(log, size)):
            with suppress(ValueError):
                return str(json.loads(f'"{found[1]}"')).replace("\0", "")
    return ""


def _home(variable: str, name: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / name)


def _logs(folder: Path, pattern: str) -> Iterator[Path]:
    return (path for path in folder.glob(pattern) if trace_stem(path.name))


def _slug(path: str) -> str:
    """What is not ASCII becomes a varying number of hyphens."""
    return re.sub(r"[^a-zA-Z0-9]+", "-", path)


def _age(log: Path) -> tuple[float, Path]:
    try:
        return log.stat().st_mtime, log
    except OSError:  # an agent has just cleared it away
        return 0, log
