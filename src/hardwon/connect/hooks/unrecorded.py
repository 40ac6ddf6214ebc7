"""What the user typed while the store could not be written. A later event takes it from the transcript.

The transcript cannot tell such words from those typed in a pause, so they are noted, by a digest alone.
"""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from hardwon.connect.hooks import transcript
from hardwon.connect.hooks.events import Event
from hardwon.text.location import is_url
from hardwon.text.words import digest

_KEPT = 30 * 86_400  # seconds, for a session that may yet be resumed


def folder() -> Path:
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")  # noqa: PTH111
    return Path(state, "hardwon")


def tidy() -> bool:
    """Delete old notes, and the folder once it is empty. Say whether any note still waits."""
    for note in folder().glob("*.unrecorded"):
        with suppress(OSError):
            if note.stat().st_mtime < time.time() - _KEPT:
                note.unlink()
    with suppress(OSError):
        folder().rmdir()
    return any(folder().glob("*.unrecorded"))


class Unrecorded:
    def __init__(self, session: str, store: str, scope: str) -> None:
        name = digest(session, store if is_url(store) else os.path.realpath(store), scope)
        self._file = folder() / f"{name}.unrecorded"

    def __bool__(self) -> bool:
        return os.path.exists(self._file)  # noqa: PTH110

    def note(self, texts: Iterable[str]) -> None:
        for typed in filter(None, texts):
            with suppress(OSError):
                self._file.parent.mkdir(0o700, parents=True, exist_ok=True)
                with self._file.open("a") as file:
                    print(digest(self._file.name, typed), file=file)
                tidy()

    def take(self, event: Event) -> Iterator[str]:
        """Oldest first. Each stays noted until the next is asked for, in case it fails to be stored again."""
        noted, found = self._file.read_text().split() if self else [], {}
        for text in transcript.user_texts(Path(event.transcript)) if noted else ():
            if (name := digest(self._file.name, text)) in noted:
                found[name] = text
            if found.keys() == set(noted):
                break
        # The transcript may lag, but not beyond the end of a turn.
        for name in [each for each in noted if each in found or event.kind == "stop"]:
            if name in found:
                yield found[name]
            noted.remove(name)
            self._file.write_text("".join(f"{each}\n" for each in noted)) if noted else self._file.unlink()
