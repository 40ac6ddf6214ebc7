"""JSON as models write it: with raw line breaks, trailing commas or Python's spelling; never unfinished."""

from __future__ import annotations

import ast
import json
import re
import warnings
from typing import Any

STRING = r"""(?P<quote>["'])(?:\\.|(?!(?P=quote)).)*+(?P<end>(?P=quote))?"""
_SOURCE = "<a reply to hardwon>"
_CONSTANTS = {"true": True, "false": False, "null": None}
_BRACES = re.compile(rf"(?s)[{{}}]|{STRING}")


class _Constants(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Constant(_CONSTANTS[node.id]) if node.id in _CONSTANTS else node


def loads(text: str) -> Any:
    """Raises `ValueError`."""
    try:
        try:
            value = json.loads(text, strict=False)
        except ValueError:
            # Python would print a warning about "\d", or refuse it where warnings are errors.
            warnings.filterwarnings("ignore", module=_SOURCE)
            value = ast.literal_eval(_Constants().visit(ast.parse(text.strip(), _SOURCE, "eval")))
        return json.loads(json.dumps(value, allow_nan=False))  # only what JSON can hold
    except (SyntaxError, TypeError, RecursionError, MemoryError) as error:
        raise ValueError("not JSON") from error


def object_at(text: str, start: int) -> tuple[dict[str, Any], int] | None:
    """The object that opens at `start` and the place of its end, if it closes and can be read."""
    depth = 0
    for token in _BRACES.finditer(text, start):
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if depth == 0:
            try:
                value = loads(text[start : token.end()])
            except ValueError:
                return None
            return (value, token.end()) if isinstance(value, dict) else None
    return None
