"""Match a path as .gitignore does. A check stops work, so it must not err towards too much."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from hardwon.text.paths import alternatives
from hardwon.text.words import composed

_HOME = re.compile(r"^(?:~|\$HOME|\$\{HOME\})(?=/|$)")
_HERE = re.compile(r"^\$(?:PWD|\{PWD\})(?=/|$)")
_DRIVE = re.compile(r"^(?=[A-Za-z]:/)")
_LONGEST_PATH = 4096


def resolve(path: str, folder: str = "") -> str:
    """With forward slashes, and absolute if the folder is."""
    path = _HOME.sub(lambda _: os.path.expanduser("~"), path[:_LONGEST_PATH])  # noqa: PTH111
    path = posixpath.join(folder[:_LONGEST_PATH], _DRIVE.sub("/", _HERE.sub(".", path).replace("\\", "/")))
    return posixpath.normpath(path)


def is_inside(path: str, root: str) -> bool:
    """Whether a file may be the project's. With no root, any may be."""
    return not root or f"{path}/".startswith(f"{root.rstrip('/')}/")


def fits(globs: Iterable[str], path: str, root: str) -> bool:
    """Both are resolved. A glob with a slash inside starts at the root, if that is known."""
    path, root = composed(path), composed(root)
    return any(_fits(each, path, root) for glob in globs for each in alternatives(composed(glob)))


def _fits(glob: str, path: str, root: str) -> bool:
    anchored, glob = "/" in glob.rstrip("/"), resolve(glob)
    if glob.startswith("/") and path.startswith("/") and _begins(glob, path):
        return True
    if not is_inside(path, root):
        return False
    inner = path.removeprefix(root.rstrip("/")) if root else path
    anchored = anchored and bool(root or not path.startswith("/"))
    return _begins(glob if anchored else f"**/{glob}", inner)


def _begins(glob: str, path: str) -> bool:
    """Whether the path, or a folder above it, fits. A name may itself have brackets, as "[id].tsx" has."""
    names = [name for name in path.split("/") if name]
    reached = {0}
    for part in filter(None, glob.split("/")):
        if part == "**":
            reached = set(range(min(reached), len(names) + 1))
        else:
            reached = {
                n + 1 for n in reached if n < len(names) and (names[n] == part or fnmatchcase(names[n], part))
            }
        if not reached:
            return False
    return True
