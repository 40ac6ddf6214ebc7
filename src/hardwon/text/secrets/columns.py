"""Find the values in a column that has a secret's name: in CSV, a query's result, or an INSERT."""

from __future__ import annotations

from collections.abc import Iterator

from hardwon.text.patterns import regex
from hardwon.text.secrets.names import Span, could_be, kind_of
from hardwon.text.secrets.values import Name, stands_out

_HEADER = regex(r"(?m)^[\w \"-]{0,60}+(?P<bar>[,|\t])(?>[\w \"-]{0,60}+(?P=bar)){0,60}+[\w \"-]{0,60}+\r?$")
_LINE = regex(r"\n([^\n]*+)")
_RULE = regex(r"[-+|=: \r]+")
_INSERT = regex(r"(?i)\((?P<names>[\w\s,\"`\[\]]{1,1000}+)\)\s{0,64}+values(?=\s{0,64}\()")
_FIELD = regex(
    r"\s{0,64}+(?:'(?P<text>(?>[^'\\]|''|\\.){0,4096}+)'|[^,()']{1,64}+(?:\([^()]{0,256}\))?)\s*+([,)])"
)
_ROW = regex(r"\s{0,64}+,?\s{0,64}+\(")


def by_column(text: str, lowered: str) -> Iterator[Span]:
    done = 0
    for header in _HEADER.finditer(text):
        names = header[0].split(header["bar"])
        if header.start() < done or not (secret := _secret_columns(names)):
            continue
        done = header.end()
        while line := _LINE.match(text, done):
            cells, at = line[1].split(header["bar"]), line.start(1)
            if len(cells) != len(names) and not _RULE.fullmatch(line[1]):
                break
            for number, cell in enumerate(cells):
                value, name = cell.strip(' "\r'), secret.get(number)
                if name and stands_out(name, value) and could_be(name.kind, value):
                    yield at + cell.index(value), at + cell.index(value) + len(value)
                at += len(cell) + 1
            done = line.end()
    if "insert into" in lowered:
        for insert in _INSERT.finditer(text):
            yield from _inserted(text, insert.end(), _secret_columns(insert["names"].split(",")))


def _secret_columns(names: list[str]) -> dict[int, Name]:
    kinds = ((number, name, kind_of(name)) for number, name in enumerate(names) if len(name.split()) <= 2)
    return {number: Name(name, kind, 0, "") for number, name, kind in kinds if kind and kind != "doubtful"}


def _inserted(text: str, at: int, secret: dict[int, Name]) -> Iterator[Span]:
    while secret and (row := _ROW.match(text, at)):
        at, number = row.end(), 0
        while field := _FIELD.match(text, at):
            if number in secret and field["text"] and could_be(secret[number].kind, field["text"]):
                yield field.span("text")
            at, number = field.end(), number + 1
            if field[2] == ")":
                break
