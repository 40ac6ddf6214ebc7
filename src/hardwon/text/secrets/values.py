"""Read the value after a secret's name, and tell it from code and from prose."""

from __future__ import annotations

from hardwon.classes import NamedTuple
from hardwon.text.patterns import regex
from hardwon.text.secrets.names import Kind, is_placeholder, kind_of, looks_random

REACH = 256  # characters read to judge a value, which keeps the time linear

# What `cat -n`, grep, diff, a comment or a list puts before a line.
_MARGIN = regex(r"(?:[^\s=\"']*:|[^\s=\"']*-\d+-)?[ \t\d→│|+<>#*/;-]*(?:(?:export|set|ENV|ARG) +)?")
_QUOTED = regex(
    r"[bruN@]?(?P<quote>\"\"\"|[\"'`])(?P<plain>(?>\\.|''(?=\w)|(?!(?P=quote))[^\n\\])++)(?:(?P=quote)|$)"
    r"|\\\"(?P<escaped>(?>(?!\\\")[^\n])++)\\\"|&quot;(?P<entity>[^\s&]++)&quot;"
    r"|[“‘](?P<curly>[^\n“‘”’]++)[”’]"
)
# Punctuation ends a value only where what follows is another setting, or nothing.
_BARE = regex(r"(?>[^\s\"'`\\,;&]|\\(?![nrt\"'\s])|[,;&](?![\s\"'\\&]|$|[\w. -]{1,40}[=:]))++")
_CLOSER = regex(r"[)\]}](?![A-Za-z0-9])")
_REST_OF_LINE = regex(r"\S++(?P<more>(?> ++(?![#\s])\S++){0,32}+)")
_COMMAND = regex(
    r" (?:-|\.{0,2}/|[|&;<>\\(]|\w+=)|^ +(?:\S+\.\w{1,3}\b|(?:psql|pg_\w+|mysql\w*|docker\S*|npm|npx|yarn"
    r"|pnpm|bun|node|python\S*|pytest|uv|make|go|cargo|java|mvn|gradle|bundle|rails|php|(?:ba|s)?sh|sudo)\b)"
)

_EXPRESSION = regex(
    r"(?:[A-Za-z_][\w.?:!]*+|\$)(?:\(\)|[(\[<](?:[\w.,:=*&$()\[\]<>{}|/-]*[(\[)\]>]|[\w.:=*&${/-]*)).*"
    r"|[*&!]?[A-Za-z_]\w*(?:(?:[?!]?\.|::|->)[A-Za-z_]\w*)+[!?]?"
    r"|[(\[{].*|<[A-Za-z/].*|[*&!:]\w+|&?[A-Za-z_.]+\{[A-Za-z]*:?|~?\.{0,2}/[\w./-]+"
)
_VARIABLE = regex(r"_*(?:[A-Za-z][a-z]+|[A-Z]{2,}+)(?:_[A-Za-z]++|[A-Z][a-z]++|[A-Z]{2,}+)*[!?]?")
_KEYWORD = regex(
    r"(?i)await|async|new|yield|lambda|function|typeof|not|yes|any|unknown|int|bool(?:ean)?|number|bytes|text"
    r"|varchar|optional|required|(?:secret)?str(?:ing)?|read|write|inherit|include|omit|same-origin"
)
_PASSPHRASE = regex(r"(?:[a-z\d]{2,20} ){2,11}[a-z\d]{2,20}(?=\r?\n|$| #)")
PROSE = regex(
    r"(?i)\b(?:the|an|and|or|if|not|is|to|of|for|with|when|from|must|please|your|here|first|again|below"
    r"|flag|option|argument|support|field|value|reset|password|failed)\b"
)
_STATE = regex(
    r"(?i)\w+(?:ed|ing|[ai]ble|ly|ive|ary|ory|al|ent|ant|less|ful)|(?:in|un)?(?:valid|correct|set|known|safe"
    r"|secure)|wrong|empty|blank|weak|strong|short|long|right|fine|good|okay|same|secret|hidden|shown|given"
    r"|gone|lost|here|there|below|above|private|public|stale|unique|random|reset|kept|read|that|this|what"
    r"|ready|done"
)
_TERM = regex(r"(?i)(?:base|sha|md|utf|aes|argon|pbkdf|scram-sha)-?\d\S*|\d+[-+]\S*")


class Name(NamedTuple):
    text: str
    kind: Kind
    end: int
    before: str  # on its line

    @property
    def is_password(self) -> bool:
        return self.kind == "password" or self.text in ("pass", "pw")

    @property
    def starts_line(self) -> bool:
        return bool(_MARGIN.fullmatch(self.before))


class Value(NamedTuple):
    text: str
    start: int
    quoted: bool = False

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def value_at(text: str, at: int) -> Value | None:
    """A long bare value is read only in part: `whole` reads the rest, once it is known to be secret."""
    if quoted := _QUOTED.match(text, at):
        group = next(group for group in ("plain", "escaped", "entity", "curly") if quoted[group])
        return Value(quoted[group], quoted.start(group), quoted=True)
    if not (bare := _BARE.match(text, at, at + REACH)):
        return None
    for closer in _CLOSER.finditer(bare[0]):  # of a bracket that was opened before the name
        head = bare[0][: closer.start()]
        if head.count("([{"[")]}".index(closer[0])]) <= head.count(closer[0]):
            return Value(head, at)
    return Value(bare[0], at)


def whole(text: str, value: Value) -> Value:
    if value.quoted or len(value.text) != REACH or not (bare := _BARE.match(text, value.start)):
        return value
    return Value(bare[0], value.start)


def to_end_of_line(text: str, name: Name, at: int) -> Value | None:
    """In a file of settings a value holds any punctuation. A password holds spaces too, but no command."""
    if name.kind in ("code", "doubtful") and not ((head := value_at(text, at)) and looks_random(head.text)):
        return value_at(text, at)
    if not (line := _REST_OF_LINE.match(text, at)):
        return None
    spaced = name.kind == "password" and not _COMMAND.search(line["more"])
    return Value(text[at : line.end() if spaced else line.start("more")].removesuffix(";"), at)


def is_expression(word: str) -> bool:
    """As in get_password() or settings.token. A password may hold a bracket or a dot too."""
    if not _EXPRESSION.fullmatch(word):
        return False
    head = word.partition("(")[0].partition("[")[0]
    unclosed = head not in (word, "") and word[-1].isalnum() and _has_digit(word)
    return not unclosed and not looks_random(head.strip("*&!:"))


def is_code(text: str, name: Name, sign: str, value: Value) -> bool:
    """Whether a bare value that is assigned to a name is an expression, a type, a variable or prose."""
    word, after = value.text.rstrip(":."), text[value.end : value.end + 2]
    if is_placeholder(word) or _KEYWORD.fullmatch(word) or not any(map(str.isalnum, word)):
        return True
    if word.isdecimal():
        return name.kind == "key" and len(word) < 8  # a count of tokens
    if not _VARIABLE.fullmatch(word) or looks_random(word):
        return is_expression(word)
    one_word = word.isalpha() and (word.islower() or word.istitle())
    if _letters(name.text).endswith(_letters(word)) or (not one_word and kind_of(word)):
        return True  # connect(password=password), token = api_token
    if sign == "=":  # an option, a query string or a connection string, unless it is an argument of a call
        in_call = name.before.count("(") > name.before.count(")") or after[:1] == ","
        return in_call and (name.starts_line or name.before.endswith(("(", "( ", ", ")))
    # A line of YAML or INI ends with its value. Code and prose go on.
    if after.strip() and after[0] not in "\r\n" and after not in (" #", "\\n"):
        phrase = name.kind == "password" and name.starts_line and _PASSPHRASE.match(text, value.start)
        return not phrase or bool(PROSE.search(phrase[0]))
    if "=" in sign:
        return not (one_word and name.starts_line) or name.text.startswith(("self.", "this."))
    return name.kind != "password" and not (name.starts_line and word.islower())


def stands_out(name: Name, word: str) -> bool:
    """From the words of a sentence: people choose passwords such as hunter2, and machines make keys."""
    if is_expression(word):
        return False
    if name.kind == "code" or looks_random(word):
        return True
    if not name.is_password or len(word) < 6 or " " in word or _TERM.fullmatch(word):
        return False
    return _has_digit(word) or any(sign in word[:-1] for sign in "!@#$%^&*+")


def is_plain_password(word: str) -> bool:
    """A word that can end "the password is", and is no state, as "required" is."""
    last = word.rpartition("-")[2]
    return len(word) >= 4 and word.replace("-", "").isalpha() and not _STATE.fullmatch(last)


def _letters(name: str) -> str:
    return name.lower().replace("_", "")


def _has_digit(word: str) -> bool:
    return any(map(str.isdigit, word))
