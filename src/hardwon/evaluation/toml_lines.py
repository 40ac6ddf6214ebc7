"""A TOML file that can say on which line a key stands. tomllib keeps no positions."""

from __future__ import annotations

import tomllib
from bisect import bisect_left
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

from hardwon.errors import ConfigError

Key: TypeAlias = tuple[str | int, ...]


class Document:
    def __init__(self, path: Path) -> None:
        self.path, self.folder = path, path.absolute().parent
        try:
            self._lines = path.read_text("utf-8-sig").split("\n")
            self.data = tomllib.loads("\n".join(self._lines))
        except OSError as error:
            raise ConfigError(f"{path}: {error.strerror}") from error
        except ValueError as error:
            raise ConfigError(f"{path}: not valid TOML: {error}") from error

    def find(self, key: Key) -> Any:
        """None if it is not there."""
        return _find(self.data, key)

    def get(self, key: Key, kind: type, wanted: str) -> Any:
        if (value := self.find(key)) is not None and not isinstance(value, kind):
            raise self.error(key, f"must be {wanted}")
        return value

    def error(self, key: Key, problem: str) -> ConfigError:
        """A key that is missing is placed at the table that lacks it."""
        name = ".".join(part for part in key if isinstance(part, str))
        while self.find(key) is None:
            key = key[:-1]
        lines = range(1, len(self._lines) + 1)
        line = lines[bisect_left(lines, True, key=lambda n: _find(self._through(n), key) is not None)]
        return ConfigError(f"{self.path}:{line}: {name} {problem}")

    def _through(self, line: int) -> dict[str, Any]:
        """What the file has said by the end of the statement that this line belongs to."""
        for end in range(line, len(self._lines)):
            with suppress(tomllib.TOMLDecodeError):
                return tomllib.loads("\n".join(self._lines[:end]))
        return self.data


def _find(value: Any, key: Key) -> Any:
    try:
        for part in key:
            value = value[part]
    except (LookupError, TypeError):
        return None
    return value
