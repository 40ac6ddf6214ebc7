"""Tell whether a call names a path that fits a user's wildcards, at any depth and in any case."""

from __future__ import annotations

import fnmatch
import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from itertools import islice

from hardwon.records import Action
from hardwon.text import actions
from hardwon.text.patterns import regex
from hardwon.text.words import composed

_QUOTED = regex(r"""'([^'\n]+)'|"([^"\n]+)\"""")
_WORD = regex(r"""(?:\\ |[^\s'"`=:,;|&<>()@])+""")
_HOME = regex(r"^(?:~|\$HOME|\$\{HOME\})(?=/|$)")
_BRACES = regex(r"\{([^{}]*,[^{}]*)\}")
# A comma outside braces, with a wildcard or a folder's slash beside it. "Smith, Ann/" is one name.
_COMMA = regex(r"(?:(?<=[*/]),|,(?= ?[^\s{}]*\*))(?![^{]*\})")
_MOST_ALTERNATIVES = 64
_LONGEST_PATH = 4096


class PathPatterns:
    def __init__(self, patterns: Iterable[str], root: str = "") -> None:
        """`root` is the project's folder: one in /srv/data does not fit the pattern "data" whole."""
        # A space may be in a name, or stand between two patterns. To try both errs towards too much.
        spelled = (each for pattern in patterns for each in alternatives(pattern))
        globs = [_glob(each) for whole in spelled for each in {whole, *_listed(whole)}]
        self._anywhere = any_of(f"*/{glob.strip('/')}/*" for glob in globs)
        self._absolute = any_of(f"{glob}/*" for glob in globs if glob.startswith("/"))
        self._root = re.compile(f"(?:^| ){re.escape(_normal(root, '') if root else '')}/")

    def named_in(self, action: Action, folder: str = "") -> bool:
        """`folder` is where the call runs, if that is known."""
        return any(self.fit(word, folder) for word in set(_words(action)))

    def fit(self, path: str, folder: str = "") -> bool:
        path = f"{_normal(path, folder)}/"
        inside = self._anywhere and self._anywhere.match(f"/{self._root.sub('/', path)}")
        return bool(inside or (self._absolute and self._absolute.match(path)))


def alternatives(pattern: str) -> Iterator[str]:
    """The patterns that "*.{ts,tsx}" or "gen/**, dist/**" stands for."""
    parts = filter(None, map(str.strip, _COMMA.split(pattern)))
    return islice((each for part in parts for each in _spelled(part)), _MOST_ALTERNATIVES)


def any_of(patterns: Iterable[str]) -> re.Pattern[str] | None:
    either = "|".join(map(fnmatch.translate, patterns))
    return re.compile(either, re.IGNORECASE) if either else None


def _spelled(glob: str) -> Iterator[str]:
    if not (braces := _BRACES.search(glob)):
        yield glob
        return
    for choice in braces[1].split(","):
        yield from _spelled(glob[: braces.start()] + choice + glob[braces.end() :])


def _listed(pattern: str) -> list[str]:
    """The words of ".env customers/", where a path seems to end or begin at a space. "My Files/" has none."""
    parted = re.search(r"(?:/|[.*][^\s/]*)\s|\s[.*~/]", pattern)
    return [word for word in pattern.split() if word.strip("./*~")] if parted else []


def _glob(pattern: str) -> str:
    """A pattern matches whole names anywhere in a path, so its outer wildcard folders say nothing."""
    return _normal(pattern, "").removeprefix("**/").removesuffix("/**").replace("/**/", "*/")


def _words(action: Action) -> Iterator[str]:
    """Everything that might be a path. No tool's arguments are known here, so it errs towards too much."""
    for value in actions.values(action):
        if "\n" not in value and len(value) <= _LONGEST_PATH:
            yield value
        yield from (single or double for single, double in _QUOTED.findall(value))
        yield from (word.replace("\\ ", " ") for word in _WORD.findall(value))


def _normal(path: str, folder: str) -> str:
    path = _HOME.sub(lambda _: os.path.expanduser("~"), path).replace("\\", "/")  # noqa: PTH111
    return composed(posixpath.normpath(posixpath.join(folder.replace("\\", "/"), path)))
