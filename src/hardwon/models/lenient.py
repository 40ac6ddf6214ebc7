"""JSON as models write it. json-repair would also complete a cut-off call, so that is ruled out first."""

from __future__ import annotations

import json
import re
from typing import Any

STRING = r"""(?P<quote>["'])(?>\\.|(?!(?P=quote)).)*+(?P<end>(?P=quote))?"""
_BRACES = re.compile(rf"(?s)[{{}}]|{STRING}")


def loads(text: str, *, cut_off: bool = False) -> Any:
    """Of a reply that was cut off, only valid JSON is read. Raises `ValueError`."""
    try:
        try:
            value = json.loads(text, strict=False)
        except ValueError:
            if cut_off:
                raise
            import json_repair  # slow to load

            value = json_repair.loads(text)
            if _words(json.dumps(value)) < _words(text):  # it can take quoted text for the real value
                raise
        return json.loads(json.dumps(value, allow_nan=False))  # only what JSON can hold
    except RecursionError as error:
        raise ValueError("nested too deeply") from error


def object_at(text: str, start: int, *, cut_off: bool) -> tuple[dict[str, Any], int] | None:
    """The object that opens at `start` and the place of its end, if it closes and can be read."""
    depth = 0
    for token in _BRACES.finditer(text, start):
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if depth == 0:
            try:
                value = loads(text[start : token.end()], cut_off=cut_off)
            except ValueError:
                return None
            return (value, token.end()) if isinstance(value, dict) else None
    return None


def _words(text: str) -> int:
    return len(re.findall(r"\b[a-z]{2,}", re.sub(r"\\(?:u\w{4}|.)|[^ -~]", " ", text), re.IGNORECASE))
