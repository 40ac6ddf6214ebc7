"""Read actions and observations as the things that they name: files, services, ids, "gate B"."""

from __future__ import annotations

import re

from hardwon.classes import NamedTuple
from hardwon.memories.caching import remembered, remembered_if_short
from hardwon.records import Action, ToolCall
from hardwon.text import actions, shell
from hardwon.text.patterns import regex
from hardwon.text.words import MARKS, UNSPACED

# fmt: off
FUNCTION_WORDS = frozenset({
    "a", "an", "and", "as", "at", "by", "for", "from", "in", "into", "is", "it", "its", "my", "of", "on",
    "onto", "or", "our", "please", "that", "the", "then", "this", "to", "with",
})
# fmt: on

# No quote, space or shell operator can be part of a token, so a token copied out of tool output is inert.
_GOES_ON = r"[.:]{0,3}+[\w/~#@+%-]"
_TOKEN = rf"\.{{0,3}}+[\w/~#@-](?>{_GOES_ON}){{0,200}}+"
_ASCII_TOKEN = regex(_TOKEN)
# These name nothing by themselves, so they belong to the word before them.
_BARE_LABEL = r"(?:#?\d{1,3}|[A-HJ-Z]\d{0,3})"
_ASCII_THING = regex(rf"[A-Za-z]{{2,40}}+ {_BARE_LABEL}(?!{_GOES_ON})|{_TOKEN}")
_LETTER = rf"(?![{UNSPACED}])[\w/~#@+%{MARKS}-]"
_MIXED_TOKEN = regex(rf"[{UNSPACED}]|\.{{0,3}}+{_LETTER}(?>[.:]{{0,3}}+{_LETTER}){{0,200}}+")
_IDENTIFIER = regex(r"\d|\w[._/@-]\w|^[/~]")
_WORDS, _LABEL = r"[^\W\d_]{2,}+(?>[_-][^\W\d_]{2,}+(?!\d))*+", r"[^\W_]*?\d[^\W_]*+|[^\W_]"
_LABEL_LAST = regex(rf"(?P<kind>{_WORDS})(?:[ _#:-]+|\.(?=\d+$)|(?=\d+$))(?P<label>{_LABEL})")
_LABEL_FIRST = regex(rf"(?P<label>\d+)[_-](?P<kind>{_WORDS})")

_LONGEST_VALUE = 120
_MOST_ARGUMENTS = 24


class Phrase(NamedTuple):
    """An action as a verb and the things that follow it."""

    verb: str
    things: tuple[str, ...]

    def shape(self) -> tuple[str, ...]:
        """The action without its labels."""
        return (self.verb, *map(kind, self.things))


def token_spans(text: str) -> list[re.Match[str]]:
    """A script without spaces gives one token for each character."""
    return list((_ASCII_TOKEN if text.isascii() else _MIXED_TOKEN).finditer(text))


def tokens(text: str) -> list[str]:
    return (_ASCII_TOKEN if text.isascii() else _MIXED_TOKEN).findall(text)


def things(text: str) -> list[str]:
    """Tokens, with a word and its label taken as one name, as are runs of unspaced script."""
    if text.isascii():
        return _ASCII_THING.findall(text)
    found: list[str] = []
    end = -2
    for match in token_spans(text):
        token, start = match[0], match.start()
        if start == end and not (token.isascii() or found[-1].isascii()):
            found[-1] += token
        elif start == end + 1 and text[end] == " " and _is_label_of(found[-1], token):
            found[-1] += f" {token}"
        else:
            found.append(token)
        end = match.end()
    return found


def _is_label_of(word: str, token: str) -> bool:
    return len(word) > 1 and word.isalpha() and bool(re.fullmatch(_BARE_LABEL, token))


@remembered_if_short
def phrase(action: Action) -> Phrase:
    line = actions.command(action)
    if isinstance(action, ToolCall) and (line is None or " " not in line):
        values = list(actions.values(action))
        # A file's content or a paragraph names nothing that tells this action from another.
        short = [value for value in values if len(value) <= _LONGEST_VALUE and "\n" not in value.strip()]
        verb, rest = action.name, "\n".join(short or (value[:400] for value in values))
    else:
        # The other arguments of a shell tool (a timeout, a description) say nothing of what it does.
        # A file that is sourced stays, since it is one of the things that an action needs.
        verb, _, rest = shell.split_folder((line or "").strip()[:800])[1].partition(" ")
        if opening := re.match(r"(\w+)([(\[].*)", verb):
            verb, rest = opening[1], f"{opening[2]} {rest}"
    return Phrase(verb, tuple(things(rest)[:_MOST_ARGUMENTS]))


@remembered(2**14)
def label(thing: str) -> str:
    """What tells it from others of its kind, however that is written: "gate B", "web-01", "pod_7d9f"."""
    return parts["label"] if (parts := _parts(thing)) else ""


def _parts(thing: str) -> re.Match[str] | None:
    return None if thing.isalpha() else _LABEL_LAST.fullmatch(thing) or _LABEL_FIRST.fullmatch(thing)


@remembered(2**14)
def is_identifier(thing: str) -> bool:
    """Whether it names one particular thing, as a path, an id or a number does and a plain word does not."""
    coded = len(thing) > 3 and thing.isascii() and thing.isupper()
    return coded or bool(_IDENTIFIER.search(thing) or label(thing))


@remembered(2**14)
def kind(thing: str) -> str:
    """What is left of a name without its label."""
    return (parts["kind"] if (parts := _parts(thing)) else thing).lower()


@remembered(2**14)
def form(thing: str) -> str:
    """The look of a name, by which two ids, two paths or two files of one type resemble each other."""
    if "@" in thing:
        return "address"
    if extension := re.search(r"\.[A-Za-z]\w{0,7}$", thing):
        return extension[0].lower()
    if re.fullmatch(r"[\d.]+", thing):
        return "number"
    if "/" in thing:
        return "path"
    return "id" if is_identifier(thing) else "word"
