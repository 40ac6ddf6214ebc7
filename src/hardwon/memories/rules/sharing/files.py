"""The files of rules that a process reads beside its store.

Their rules are never copied into the store, which all branches and worktrees share. Every hook loads this
module, so it parses a file only when its bytes have changed.
"""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from hardwon.config import Config, default_store, expand, git_root, working_folder
from hardwon.errors import ConfigError
from hardwon.memories.rules.items import NAME as NAME
from hardwon.memories.rules.items import Item, RuleFile
from hardwon.records import LOCAL_USER
from hardwon.store import Transaction
from hardwon.text.location import IN_MEMORY, is_url
from hardwon.text.logs import Log
from hardwon.text.words import digest

_log = Log()


class RuleFiles:
    """Those of the person at this machine, which hold in one scope.

    A customer never hears them. Episodes with no user hear the project's, if the store is the project's own.
    """

    def __init__(self, config: Config, location: str, scope: str) -> None:
        self.scope, self.top = scope, git_root() or working_folder()
        self.local_user = config.user or (None if is_url(location) else LOCAL_USER)
        self.project = RuleFile(self.top / NAME, None)
        self.personal = RuleFile(_personal(), self.local_user) if self.local_user else None
        self.warns = True  # of each line that cannot be read
        self._location, self._configured = location, config.store or os.environ.get("HARDWON_STORE")
        on_disk = location != IN_MEMORY and not is_url(location)
        self._cache = Path(f"{expand(location).absolute()}.rules") if on_disk else None
        self._parsed: dict[Path, tuple[bytes, list[Item], list[str]]] = {}

    @classmethod
    def of(cls, config: Config, location: str, scope: str) -> RuleFiles | None:
        with suppress(ConfigError):  # the working folder is gone
            return cls(config, location, scope) if config.rule_files else None
        return None

    @staticmethod
    def exist() -> bool:
        return any(map(os.path.lexists, ((git_root() or working_folder()) / NAME, _personal())))

    @property
    def roots(self) -> list[Path]:
        """This worktree, and the main one."""
        return [self.top, default_store(self.top).parents[1]]

    @property
    def all(self) -> list[RuleFile]:
        """The project's comes last, since of two rules that conflict the later wins."""
        return [self.personal, self.project] if self.personal else [self.project]

    def items(self, user: str | None, *, listing: bool = False) -> list[tuple[RuleFile, Item]]:
        """Those that hold for a user. In a listing, no user stands for every user."""
        if user not in (None, self.local_user):
            return []
        files = self.all if user or listing else [self.project]
        found: dict[str, tuple[RuleFile, Item]] = {}
        for file in files:  # a repository, which anyone may have written, cannot hide a personal rule
            found |= {item.id: (file, item) for item in self._parse(file)[0] if item.id not in found}
        return list(found.values()) if found and (user or self._is_own_store()) else []

    def find(self, id: str) -> tuple[RuleFile, Item] | None:
        return self.by_id().get(id)

    def by_id(self) -> dict[str, tuple[RuleFile, Item]]:
        """Of two items with one id, the first."""
        return {item.id: (file, item) for file in self.all[::-1] for item in self._parse(file)[0][::-1]}

    def has(self, file: RuleFile, id: str) -> Item | None:
        return next((item for item in self._parse(file)[0] if item.id == id), None)

    def problems(self) -> list[str]:
        return [problem for file in self.all for problem in self._parse(file)[1]]

    def version(self) -> str:
        """Changes when a file does."""
        with suppress(ValueError):
            return digest(*(file.read() for file in self.all))
        return ""

    def forget(self) -> None:
        """Keep no copy of what a file once held."""
        self._parsed = {}
        if self._cache:
            self._cache.unlink(missing_ok=True)

    def _is_own_store(self) -> bool:
        own = self._configured or str(default_store(self.top))
        return own == self._location or os.path.realpath(own) == os.path.realpath(self._location)

    def _parse(self, file: RuleFile) -> tuple[list[Item], list[str]]:
        try:
            data, faults = file.read(), []
        except ValueError as error:
            data, faults = str(error).encode(), [f"{file.path} is not read: {error}"]
        if (known := self._parsed.get(file.path)) is None or known[0] != data:
            items, problems = self._cached(file, data) if data and not faults else ([], faults)
            known = self._parsed[file.path] = data, items, problems
            for problem in problems if self.warns else ():
                _log.warning("%s", problem)
        return known[1:]

    def _cached(self, file: RuleFile, data: bytes) -> tuple[list[Item], list[str]]:
        # Another release may read the same bytes in another way.
        path, stamp, kept = file.path, digest(data, Path(__file__).stat().st_mtime_ns), {}
        with suppress(OSError, ValueError, TypeError, LookupError):
            kept = dict(json.loads(self._cache.read_bytes())) if self._cache else {}
            if (entry := kept[str(path)])[0] == stamp:
                return [Item(*each) for each in entry[1]], entry[2]

        from hardwon.text.files import replacing

        items, faults = parse(file, data)
        problems = [f"{path}, line {number}: {fault}" for number, fault in faults]
        kept = {name: entry for name, entry in kept.items() if os.path.lexists(name)}
        if self._cache:
            with suppress(OSError), replacing(self._cache) as cache:
                cache.write(json.dumps(kept | {str(path): [stamp, items, problems]}).encode())
        return items, problems


def parse(file: RuleFile, data: bytes) -> tuple[list[Item], list[tuple[int, str]]]:
    from hardwon.memories.rules.sharing import markdown

    return markdown.parse(data, personal=file.user is not None)


def _personal() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or expand("~/.config"), "hardwon", NAME).absolute()


def files_in(tx: Transaction, scopes: Sequence[str]) -> RuleFiles | None:
    files: RuleFiles | None = tx.rule_files
    return files if files and files.scope in scopes else None
