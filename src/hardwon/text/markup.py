"""The text that a reader would take from a page of HTML."""

from __future__ import annotations

import re
from html.parser import HTMLParser

_UNSEEN = frozenset({"script", "style", "template", "noscript"})
# fmt: off
_INLINE = frozenset({
    "abbr", "b", "bdi", "cite", "code", "em", "font", "i", "kbd", "mark", "q", "s", "samp", "small", "strong",
    "sub", "sup", "u", "var", "wbr",
})
# fmt: on
_SAME_LINE = frozenset({"a", "button", "dd", "img", "input", "label", "span", "td", "th", "time"})
_TOLD = ("aria-label", "alt", "placeholder")
_OPENS = re.compile(r"<[a-zA-Z/!?]")
_LONG_NUMBER = re.compile(r"&#[0-9]{100,};?")  # no character has it, and `int` may refuse to read it
_SPACES = re.compile(r"\s+")


def text_of(html: str) -> str:
    """A line for each block or table row, with what fields hold. Passwords and hidden fields are left out."""
    reader = _Reader()
    # Some versions of the parser raise at a marked section that they do not know.
    reader.feed(_LONG_NUMBER.sub("\ufffd", re.sub(r"<!\[(?!CDATA\[)", "<!-[", html)))
    # A tag or comment that never ends hides the rest, as in a browser. Older parsers try each "<" in it.
    if not _OPENS.match(reader.rawdata):
        reader.close()
    lines = (" ".join(line.split()) for line in "".join(reader.parts).split("\n"))
    return "\n".join(filter(None, lines))


class _Reader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._open = dict.fromkeys((*_UNSEEN, "pre"), 0)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._cross(tag, 1)
        given = {name: value or "" for name, value in attrs}
        kind = given.get("type", "").lower()
        told = [given.get(name, "") for name in _TOLD]
        if tag == "input" and kind not in ("password", "hidden", "checkbox", "radio"):
            told.append(given.get("value", ""))
        told += [f"[{state}]" for state in ("checked", "selected") if state in given]
        if any(told) and kind != "hidden":
            self.handle_data(f" {' '.join(dict.fromkeys(told))} ")

    def handle_endtag(self, tag: str) -> None:
        self._cross(tag, -1)

    def handle_data(self, data: str) -> None:
        if not any(map(self._open.get, _UNSEEN)):
            self.parts.append(data if self._open["pre"] else _SPACES.sub(" ", data))

    def _cross(self, tag: str, deeper: int) -> None:
        if tag in self._open:
            self._open[tag] = max(0, self._open[tag] + deeper)
        if tag not in _INLINE:
            self.parts.append(" " if tag in _SAME_LINE else "\n")
