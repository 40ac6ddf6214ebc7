"""What the arguments of each tool have looked like in the calls that worked."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from hardwon.memories.caching import remembered_if_short
from hardwon.records import Action, ToolCall
from hardwon.text import actions

Argument = tuple[str, str]  # the names of a tool and of one of its arguments
_FEWEST_FOR_LENGTH = 4  # different values, all of one length


@remembered_if_short
def shape(value: str) -> str:
    """`ab_cd_12` is `a_0`, and `X4TQ` is `A`. Empty for words, paths and sentences, which vary freely."""
    parts = re.sub(r"[^\W_]+", lambda m: "0" if m[0].isdigit() else "A" if m[0].isupper() else "a", value)
    coded = re.search(r"\d|^[A-Z]+$", value) and not re.search(r"[\s/]", value)
    return re.sub(r"(\w)(?:[\W_]\1)+", r"\1", parts) if coded else ""


def arguments(action: Action) -> Iterator[tuple[Argument, str]]:
    """Each value of a tool call, at any depth, with its argument."""
    if isinstance(action, ToolCall) and actions.command(action) is None:
        yield from _inside(action.name, "", action.arguments)


def _inside(tool: str, key: str, value: Any) -> Iterator[tuple[Argument, str]]:
    if hasattr(value, "items") or isinstance(value, list):
        for name, item in ((key, item) for item in value) if isinstance(value, list) else value.items():
            yield from _inside(tool, name, item)
    else:
        yield from (((tool, key), text) for text in actions.values(value))


class CallShapes:
    def __init__(self, given: Iterable[tuple[Argument, str]]) -> None:
        values: dict[Argument, set[str]] = defaultdict(set)
        for argument, value in given:
            values[argument].add(value)
        self._known = {
            argument: (set(map(shape, each)), set(map(len, each)), len(each))
            for argument, each in values.items()
            if all(map(shape, each))
        }

    def fits(self, argument: Argument, value: str) -> bool:
        """An argument that has only taken ids or codes takes another of their shape, and nothing else."""
        if argument not in self._known:
            return True
        shapes, lengths, count = self._known[argument]
        sized = count >= _FEWEST_FOR_LENGTH and len(lengths) == 1 and shapes != {"0"}
        return (not sized or len(value) in lengths) and shape(value) in shapes
