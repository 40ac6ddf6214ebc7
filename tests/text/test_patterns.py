import ast
import re
from pathlib import Path

import hardwon

TOKEN = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\((?:\?>)?|\)(?:(?:[*+?]|\{[\d,]+\})\+)?")


def has_unsafe_repeat(pattern):
    opened = []
    for token in TOKEN.findall(pattern):
        if token[0] == "(":
            opened.append(token)
        elif token[0] == ")" and opened and opened.pop() != "(?>" and token != ")":
            return True
    return False


def strings(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.JoinedStr):
            yield "".join(part.value if isinstance(part, ast.Constant) else "1" for part in node.values)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value


def test_a_group_with_a_possessive_repeat_is_atomic_so_that_early_pythons_match_it_rightly():
    assert has_unsafe_repeat(r'"(?:(?!")[^)])*+"') and not has_unsafe_repeat(r'"(?>(?!")[^)])*+"')
    files = Path(hardwon.__file__).parent.rglob("*.py")
    assert [text for file in files for text in strings(file) if has_unsafe_repeat(text)] == []
