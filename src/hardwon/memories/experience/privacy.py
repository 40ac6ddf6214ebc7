"""Take the person out of an action that comes from someone else's run, and leave the method.

Each word is judged by where it came from. It stays if the present run holds it too, or if it is method:
a program, an option, an argument's name, or a plain word that the agent came up with by itself. What the
other person said or their records showed, and what looks like a name, an id or a sentence, becomes `<?>`.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from hardwon.memories.experience.substitution import mentions
from hardwon.memories.experience.vocabulary import EVERYDAY, PERSONAL, PROSE
from hardwon.records import Action, Step, ToolCall
from hardwon.text import actions, shell
from hardwon.text.patterns import regex
from hardwon.text.words import MARKS, name_words

PLACEHOLDER = "<?>"

_WORD = rf"[\w{MARKS}]++(?>[.@+:%'’-]{{1,2}}[\w{MARKS}]++)*+"
_WORDS = regex(_WORD)
_PARTS = regex(
    r"""(?P<here><<-?\s?['"]?(?P<end>\w++)['"]?)(?P<rest>[^\n]*+)\n"""
    r"(?P<document>.*?)(?:^[ \t]*+(?P=end)$|\Z)"
    r"""|(?P<quote>["'])(?P<quoted>(?>\\.|(?!(?P=quote)).)*+)(?P=quote)"""
    rf"|(?P<open><[\w?]+>)|(?<!\S)\#(?P<comment>[^\n]*)|(?P<word>{_WORD})",
    re.DOTALL | re.MULTILINE,
)
_STARTS_A_COMMAND = regex(r"(?:^|[|;&\n]|\$\()\s*(?:(?:sudo|\w+=\S*)\s+)*(?:[\w.~/-]*/)?$")
# A script may be named after a person, but `make` is a program even if the task said "make".
_PROGRAM = regex(r"[a-z]+\d?|[A-Z][a-z]+-[A-Z][A-Za-z]+")
_BEFORE_CODE = regex(r"(?:-l?[ce]|--eval|--command|\b(?:ssh|sqlite3) \S+) $")
# A package's name is public, whoever suggested it.
_INSTALLS = regex(
    r"\b(?:pip\d?|npm|pnpm|yarn|bun|uv|poetry|conda|apt|apt-get|brew|cargo|gem) (?:install|add) [\w =.-]*$"
)
_LABEL = regex(r"""([\w-]+)(?:\\?["']?\s?[=:]\s?\\?["']?|(?<=\w) ["']?)$""")
_HOME = regex(r"(?:/home/|[/\\]Users[/\\]|~|(?<!\S)@|(?<!\S)-[uU] ?)$")
_SETTING = regex(r"[a-z]++(?>[._:+-]{1,2}[a-z]++)*+(?:\d{1,3}(?:\.\d+)*|@v?[\d.]+|@latest|:\d{2,5})?")
_SMALL_NUMBER = regex(r"\d{1,3}(?:\.\d{1,2}){0,2}[a-zA-Z]{0,2}|127\.0\.0\.1|0\.0\.0\.0")
_PROJECT_FILE = regex(
    r"(?<![\w./-])(?:[\w./-]{1,200}\.(?:py|sh|js|ts|rb|pl|lock|toml)|requirements\.txt|package\.json)\b"
)
_KEY = regex(r"[a-z][A-Za-z]*")
_DIGIT_GROUPS = regex(r"\d{2} $|^ \d{2}")
_REPEATED = regex(r"<\?>(?:[ ,]+<\?>)+")
_LONGEST_WORD = 64
_LONGEST_CODE = 2000  # characters; a hint could not show more


def is_personal(word: str, opening: str, steps: Sequence[Step]) -> bool:
    """Whether in a past run the person said it, or the agent had read it before it first wrote it."""
    said = (step.observation for step in steps if step.role in ("user", "system"))
    if any(mentions(text, word) for text in (opening, *said)):
        return True
    read: list[str] = []
    for step in steps:
        if any(mentions(value, word) for value in actions.values(step.action)):
            # A page that spells out the command is a manual, and the name of a script belongs to the project.
            command = shell.split_preamble(actions.command_line(step.action or ""))[1]
            read = [text.replace(command, "") if " " in command else text for text in read]
            break
        if step.role is None and mentions(text := f"{step.observation}\n{step.page}", word):
            read.append(text)
    return any(mentions(_PROJECT_FILE.sub("", text), word) for text in read)


class Mask:
    def __init__(self, task: str, holds: Callable[[str], bool], is_personal: Callable[[str], bool]) -> None:
        """`task` and `holds` tell of the present run, and `is_personal` of the past one."""
        self._task, self._holds, self._is_personal = task, holds, is_personal

    def action(self, action: Action, *, customer: bool = False) -> Action:
        """In a named customer's call even a plain word may be their circumstances, such as "diabetic"."""
        if isinstance(action, str):
            return self._code(action)
        line = actions.command(action)
        return ToolCall(action.name, self._value(action.arguments, "", line, customer))

    def error(self, line: str) -> str:
        """A tool's wording cannot be told from the circumstances that it reports, so little of it stays."""
        masked = _WORDS.sub(lambda word: word[0] if self._is_known(word[0]) else PLACEHOLDER, line)
        return _REPEATED.sub(PLACEHOLDER, masked) if _WORDS.search(masked) else ""

    def _value(self, value: Any, key: str, line: str | None, labelled: bool = False) -> Any:
        if isinstance(value, Mapping):  # a nested key may be data, as an id is in a table of accounts
            return {
                name if not key or _KEY.fullmatch(name) else self._text(name): self._value(
                    item, name, line, labelled or _is_label(name)
                )
                for name, item in value.items()
            }
        if isinstance(value, list):
            if key in ("command", "cmd") and value:
                return [self._code(str(word), program=n == 0) for n, word in enumerate(value)]
            return [self._value(item, key, line, labelled) for item in value]
        if value is None or isinstance(value, bool):
            return value
        if not isinstance(value, str):
            return value if self._stays(str(value), labelled) else PLACEHOLDER
        if value == line or key == "sql":
            return self._code(value)
        return self._text(value, labelled)

    def _text(self, text: str, labelled: bool = False) -> str:
        """A value: one word or path, JSON, or free text, which stays or goes as a whole."""
        found = _WORDS.findall(text)
        if text.lstrip().startswith(("{", "[")) or len(text.split()) < 2:
            return self._code(text, program=False, labelled=labelled)
        if self._holds(text.strip()) or all(
            len(w.encode()) < 2 or w in EVERYDAY or mentions(self._task, w) for w in found
        ):
            return text
        return PLACEHOLDER

    def _code(self, line: str, *, program: bool = True, labelled: bool = False) -> str:
        if len(line) > _LONGEST_CODE:
            return PLACEHOLDER
        if not PROSE.isdisjoint(shell.code(line).lower().split()):
            labelled = True

        def masked(part: re.Match[str]) -> str:
            before, after = line[max(0, part.start() - 200) : part.start()], line[part.end() : part.end() + 3]
            if part["here"]:
                opening = part["here"] + self._code(part["rest"], program=False)
                return f"{opening}\n{self._text(part['document'], True).rstrip()}\n{part['end']}"
            if part["comment"] is not None:
                return "#" + self._text(part["comment"], True)
            if part["open"]:
                return part[0]
            named = labelled or _follows_label(before)
            if quote := part["quote"]:
                inner = part["quoted"]
                if after.startswith(":") and re.fullmatch(r"[A-Za-z_]+", inner):  # a key in JSON
                    return part[0]
                is_code = _BEFORE_CODE.search(before)
                return quote + (self._code(inner) if is_code else self._text(inner, named)) + quote
            word = part["word"]
            is_option = re.search(r"(?<!\S)--?$", before) and re.fullmatch(r"[A-Za-z][A-Za-z-]*\d?", word)
            is_variable = re.fullmatch(r"[A-Za-z_]+", word) and (
                after[:1] == "=" or before.endswith(("$", "${"))
            )
            alone = word == line.strip()  # it may be an answer, such as a name
            is_program = program and not (alone or after.startswith("/")) and _STARTS_A_COMMAND.search(before)
            if is_option or is_variable or (is_program and _PROGRAM.fullmatch(word)):
                return word
            if not named and _INSTALLS.search(before) and _SETTING.fullmatch(word) and after[:1] != "/":
                return word
            named = named or (word.isdigit() and any(map(_DIGIT_GROUPS.search, (before[-3:], after))))
            return word if self._stays(word, named) else PLACEHOLDER

        return _REPEATED.sub(PLACEHOLDER, _PARTS.sub(masked, line))

    def _stays(self, word: str, labelled: bool) -> bool:
        if self._is_known(word):
            return True
        if labelled or len(word) > _LONGEST_WORD:
            return False
        if _SMALL_NUMBER.fullmatch(word):
            return not self._is_personal(word)
        # Substitution makes new words of old ones, as `q2.parquet` or `SEARCH_HOME`.
        pieces = re.findall(r"[^\W_]+", word)
        unknown = [piece for piece in pieces if not self._is_known(piece)]
        rest = "_".join(unknown) if len(unknown) < len(pieces) else word
        if not any(map(str.isalpha, word)) or (rest and not any(map(_SETTING.fullmatch, (rest, word)))):
            return False
        if len(pieces) > 1 and (("@" in word and rest != word) or self._is_personal(word)):
            return False
        return not any(len(piece) > 1 and self._is_personal(piece) for piece in unknown)

    def _is_known(self, word: str) -> bool:
        return word.lower() in EVERYDAY or self._holds(word)


def _follows_label(before: str) -> bool:
    """As in `--user ann`, `name=ann`, `"city": "oslo"` and `/home/ann`."""
    # Neither a program nor the "to" of "go to" is a label.
    label = None if re.fullmatch(r"\w+ ", before) or before.endswith(" to ") else _LABEL.search(before[-60:])
    return bool(_HOME.search(before) or (label and _is_label(label[1])))


def _is_label(name: str) -> bool:
    parts = name_words(name)
    return any(part.rstrip("0123456789") in PERSONAL or part.removesuffix("s") in PERSONAL for part in parts)
