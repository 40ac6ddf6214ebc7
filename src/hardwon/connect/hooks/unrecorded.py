"""What the user typed while the store could not be written. A later event takes it from the transcript.

The transcript cannot tell such words from those typed in a pause, so they are noted, by a digest alone.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from hardwon.connect.hooks import transcript
from hardwon.connect.hooks.events import Event
from hardwon.text.words import digest


class Unrecorded:
    """`session` is all that names one: the agent's id for it, the store and the scope."""

    def __init__(self, *session: str) -> None:
        state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")  # noqa: PTH111
        self._file = Path(state, "hardwon", f"{digest(*session)}.unrecorded")

    def __bool__(self) -> bool:
        return os.path.exists(self._file)  # noqa: PTH110

    def note(self, event: Event) -> None:
        for typed in filter(None, (event.prompt.person, *(call.reason for call in event.calls))):
            with suppress(OSError):
                self._file.parent.mkdir(0o700, parents=True, exist_ok=True)
                with self._file.open("a") as file:
                    print(digest(self._file.name, typed), file=file)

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
