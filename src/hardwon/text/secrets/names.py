"""Tell whether a name is a secret's, and whether a value beside it could be one."""

from __future__ import annotations

from functools import lru_cache
from typing import Literal, TypeAlias

from hardwon.text.patterns import regex

Span: TypeAlias = tuple[int, int]
# "password" and "key" are secret whatever they hold, and only a password has spaces. A "code" is a few
# digits. Under a "doubtful" name, such as MAILGUN_KEY or tokenForAnn, only a random value is secret.
Kind: TypeAlias = Literal["password", "key", "code", "doubtful"]

CUES = (
    "pass",
    "secret",
    "token",
    "key",
    "pw",
    "credential",
    "auth",
    "cvv",
    "cvc",
    "pin",
    "psk",
    "security",
)

_WORDS = regex(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
# These read a name as its lower-case words, with a space between them.
_NAME = regex(
    r"(?:.*?)(?:(?P<password>pass ?(?:word|wort|wd|phrase|code)|(?:\w |require|db|pg|ssh|store|key)pass"
    r"|pwd| pw|\bpsk)"
    r"|(?P<key>secret(?: key(?: base)?)?|token|credentials?|api ?keys?|masterauth"
    r"|(?:access|account|app|auth|client|encryption|licen[cs]e|master|private|secret|signing|subscription)"
    r" ?key(?: data)?)|(?P<code>\b(?:cvv|cvc|pin|security code))|(?P<doubtful>\w key|\bauth|^pass|^pw))"
    r"(?P<suffix>(?: \w+)*)"
)
_WHICH_ONE = regex(r"(?: (?:\d+|v|prod|production|dev|staging|stage|test|live|local|old|new|value|b|base))*")
# A cursor, a tokenizer's setting or a row's key is named like a secret and is none.
_HARMLESS = regex(
    r"\b(?:page|next|continuation|sync|eos|bos|pad|unk|sep|cls|mask|max|unexpected|invalid|cancel(?:lation)?"
    r"|first|last|per|idempotency) ?token\b|^(?:is|has|use|show|no|needs|requires) |^(?:old)?pwd$"
    r"|\b(?:public|pub|publishable|cache|primary|foreign|sort|partition|idempotency|object|s 3|row|issue"
    r"|project|host|gpg|storage|query|dedupe?|group|map|index|unique|lookup) key\b"
)
# What follows the secret's word may show that the name is of something else, as in PASSWORD_FILE.
_ABOUT = regex(
    r" (?:file|path|dir|folder|url|uri|endpoint|host|port|name|id|ids|arn|ref|type|kind|env|var|header|field"
    r"|label|prefix|count|limit|length|len|size|min|max|usage|budget|cost|ttl|timeout|expir\w*|lifetime|at"
    r"|enabled|required|policy|regex|pattern|error|message|prompt|input|stdin|command|cmd|helper|provider"
    r"|store|source|method|mode|version|algorithm|authentication|reset|user|username|fingerprint|format)\b"
)
_PLACEHOLDER = regex(
    r"(?i)\$[A-Z_]\w*|\$[{(].*|%\w+%|%(?:\(\w+\))?[sdvq]|<[\w .-]*>?|\{\{.*|#?\{ *(?:[\w.\[\]]+ *)?\}?"
    r"|your[_-][a-z_-]+|[*•.…x_-]+|\$\d|\?|true|false|none|null|nil|undefined|str|string|\[?REDACTED\]?"
)
_RANDOM = regex(r"(?=\D*\d)(?=[^A-Za-z]*[A-Za-z])\S{8,}|(?=(?:.*?[a-z][A-Z]){4})(?!.*[a-z]{5})\S{12,}")
# Words, as in "utf-8", "src/app2.py", "release-2024" or "sha256Digest", with few digits among them.
_WORDY = regex(
    r"(?>(?:[A-Z]?[a-z]{2,}+|[A-Z]{2,}+|[vV]|[IO][nf]|I[sd]|[NT]o|A[st]|By|Or|Up)\d{0,4}+"
    r"|\d{1,4}+(?![A-Za-z])|[-_./:~@])++"
)


@lru_cache(maxsize=4096)
def kind_of(name: str) -> Kind | None:
    if not any(map(name.lower().__contains__, CUES)):
        return None
    words = " ".join(_WORDS.findall(name[-96:])).lower()
    if not (match := _NAME.fullmatch(words)) or (_HARMLESS.search(words) and name not in ("Pwd", "pwd")):
        return None
    suffix = match["suffix"]
    if suffix and (later := kind_of(suffix)) in ("password", "key"):  # as in AUTH_ADMIN_PASSWORD
        return later
    if _ABOUT.search(suffix):
        return None
    kinds: tuple[Kind, ...] = ("password", "key", "code", "doubtful")
    kind = next(kind for kind in kinds if match[kind])
    if _WHICH_ONE.fullmatch(suffix) or (kind == "password" and name.isupper()):
        return kind
    return None if kind == "code" or words.startswith(("auth ", "pass ")) else "doubtful"


def is_placeholder(value: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(value))


def looks_random(value: str) -> bool:
    value = value[:256]
    return bool(_RANDOM.fullmatch(value)) and not _WORDY.fullmatch(value) and "://" not in value


def could_be(kind: Kind, value: str) -> bool:
    """Whether a literal value, under a name of this kind, is to be masked."""
    if not value.strip() or is_placeholder(value):
        return False
    if kind == "code":
        return value.isdecimal() and 3 <= len(value) <= 8
    if kind == "doubtful":
        return looks_random(value)
    # A setting may name the variable that holds the secret.
    return not (value.isupper() and "_" in value and value.isidentifier() and kind_of(value))
