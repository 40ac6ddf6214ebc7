"""Find where an action may hold a fact's value, and tell whether another can be put in its place."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from hardwon.records import Action
from hardwon.text import actions
from hardwon.text.patterns import regex

_MOST_PARTS = 8
# The scripts from Thai onwards have no spaces, so there a value can begin at any character.
_LETTER = r"(?:(?=[\x00-\u0dff])\w)"
# A value is never a piece of one of these: "3.11" is not in "3.11.2", nor "main" in "main.py".
_PART = regex(rf"(?P<lead>[-/.~$@#]*+)(?P<body>{_LETTER}+(?:[.-]{_LETTER}+)*|\w)(?P<tail>[/+%]*)")
_SYNTAX = regex(r"[^\w./:@%+~=,-]")  # what may mean something to a shell


def candidates(texts: Sequence[str]) -> Iterator[str]:
    """Whatever in the texts could be a value, the shortest first."""
    yield from texts
    split = [(text, [*map(_bounds, _PART.finditer(text))]) for text in texts]
    for length in range(_MOST_PARTS):
        split = [(text, parts) for text, parts in split if len(parts) > length]
        yield from (
            text[start:end]
            for text, parts in split
            for (starts, _), (_, ends) in zip(parts, parts[length:], strict=False)
            for start in starts
            for end in ends
        )


def _bounds(part: re.Match[str]) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Where a value may start in it, and where one may end."""
    (lead, tail), (start, end) = part.span(), part.span("body")
    return (lead, start) if lead < start else (start,), (end, tail) if end < tail else (end,)


def uses(action: Action, value: str | None) -> bool:
    if not value:
        return False
    return any(value in text and re.search(whole([value]), text) for text in actions.values(action))


def can_replace(old: str, new: str | None) -> bool:
    """Whether a command line keeps its structure with the new value in place of the old."""
    return bool(new) and set(_SYNTAX.findall(new or "")) <= set(old)


def whole(values: Iterable[str]) -> str:
    """A pattern for any of the values, standing by itself."""
    either = "|".join(map(re.escape, sorted(values, key=len, reverse=True)))
    return rf"(?<!{_LETTER})(?<!{_LETTER}[.-])(?:{either})(?!(?<={_LETTER})[.-]?{_LETTER})"
