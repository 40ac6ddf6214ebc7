"""Take secrets out of text before it is stored.

Secrets are known by their shape or by the name beside them, never by entropy, which would also take the git
hashes and ids that an agent needs to remember.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from hardwon.text.patterns import regex

MASK = "[REDACTED]"

_SECRET_NAME = (
    r"(?:pass(?:word|wd|phrase)|secret|token|api[_ -]?key|[_.-]pass|[_.-]pwd|credentials?"
    r"|(?:access|account|auth|encryption|master|private|secret|signing|subscription)[_-]?key(?:_base)?)"
)
# A cursor or a tokenizer's setting is named like a secret and is none.
_HARMLESS_NAME = regex(
    r"(?i)(?:page|next|continuation|sync|eos|bos|pad|unk|sep|cls|mask|max|unexpected|invalid)[_ -]?token$"
)
_SECRET_KEY = regex(rf"(?i)(?:{_SECRET_NAME}|^pass|^authorization|^cookie)$")
_LOCATORS = ("selector", "locator", "element", "field", "label", "name", "target")
_FILLED = ("value", "text")
_PASSWORD = regex(r"(?i)passw(?:or)?d(?:\W{0,4}(?:input|field|(?:text)?box))?\W{0,4}$")
_PLACEHOLDER = regex(
    r"(?i)\$[{(]?[A-Z_]\w*[)}]?|<[\w -]*>?|\$?\{[{ ]*(?:[\w.]+[ }]*)?|\*+|true|false|none|null|str|string"
    r"|\[REDACTED\]?"
)
_EXPRESSION = regex(
    r"(?i)(?:[a-z_][\w.]*|\$)[(\[].*|(?:self|this|args|config|settings|os|process)\.[\w.]+|[<{].*|await"
)

# fmt: off
_KEY_CUES = (
    "sk-", "k_", "whsec_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "_pat_", "glpat-", "xox", "xapp-", "akia",
    "asia", "aiza", "ya29.", "hf_", "xai-", "npm_", "pypi-", "sg.", "eyj",
)
# fmt: on
# Each rule is (a cheap test for whether it can match, the pattern). Its group `secret` is what goes.
_RULES = [
    (
        ("private key",),
        # The body stops at the next dashes, so a block that was cut off before its end line goes too.
        r"(?P<secret>-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
        r"(?:(?:[^-]|-(?!----)){0,65536}+-----END [A-Z0-9 ]{0,40}-----|(?:(?:\s|\\[nr])*+[\w+/=]{16,}+)*+))",
    ),
    (("://",), r"://[^\s:/@]{0,256}:(?!\d+[/?#\"'])(?P<secret>[^\s/]{1,256})@"),
    (
        ("authorization", "bearer"),
        r"(?i)(?:authorization\\?[\"']?\s?[:=]\s?\\?[\"']?(?:bearer |basic |token |(?=[\w-]{20}))"
        r"|\bbearer (?=[\w.~+/-]{16}))(?P<secret>[\w.~+/=-]{6,})",
    ),
    (("cookie",), r"(?i)\bcookie[\"']?: ?[\"']?(?P<secret>[\w.-]{1,100}=[^\r\n\"']{8,})"),
    (("curl",), r"\bcurl\b[^\n]{0,300}? (?:-u|--user)[ =]?[\"']?[^\s:]{1,100}:(?P<secret>[^\s\"']+)"),
    (("mysql",), r"\bmysql\w{0,8} (?:[^\n|;&]{0,200}? )?-p[\"']?(?P<secret>[^\s\"']{3,})"),
    (("sshpass",), r"\bsshpass -p ?[\"']?(?P<secret>[^\s\"']+)"),
    (
        ("login",),
        r"\b(?:docker|podman|az) login (?:[^\n|;&]{0,200}? )?-p ?[\"']?(?![-$])(?P<secret>[^\s\"']{3,})",
    ),
    (('"auth"',), r'"auth": ?"(?![A-Z]?[a-z_/]+")(?P<secret>[\w+/]{12,}={0,2})"'),
    # What is typed into a form: fill("#password", "...").
    (
        ("passw",),
        r"(?i)\b(?:fill|type)\((?:\w+=)?([\"'])(?:(?!\1)[^\n]){0,100}?passw(?:or)?d(?:(?!\1)[^\n]){0,100}+\1,"
        r" ?(?:\w+=)?([\"'])(?P<secret>(?:(?!\2)[^\n]){1,256}+)\2",
    ),
    # Not the placeholder in a usage line, as in "--token TOKEN".
    (("--",), rf" --(?:[a-z]+-){{0,3}}{_SECRET_NAME} [\"']?(?![-<$]|[A-Z_]+\b)(?P<secret>[^\s\"']{{4,}})"),
    (
        _KEY_CUES,
        # A key starts a word, or follows an escaped line break or a colour code.
        r"(?:(?<![A-Za-z0-9_-])|(?<=\\[nrt])|(?<=\[\dm)|(?<=[\[;]\d\dm))(?P<secret>"
        r"sk-(?=[\w-]{0,80}[\dA-Z])[\w-]{16,}|sk-[a-z]{24,}|[sr]k_(?:live|test)_\w{10,}|whsec_\w{16,}"
        r"|gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{16,}|xox[a-z]-[\w-]{10,}|xapp-[\w-]{10,}"
        r"|(?:AKIA|ASIA)[A-Z0-9]{16}\b|AIza[\w-]{30,}|ya29\.[\w-]{20,}|hf_[A-Za-z0-9]{28,}|gsk_\w{20,}"
        r"|xai-[A-Za-z0-9]{30,}|npm_[A-Za-z0-9]{30,}|pypi-AgE[\w-]{30,}|SG\.[\w-]{16,}\.[\w-]{16,}"
        r"|eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*"
        r")",
    ),
    (("hooks.slack.com",), r"hooks\.slack\.com/services/(?P<secret>[\w/]{20,})"),
]
_ASSIGNMENT_CUES = ("pass", "secret", "token", "key", "pwd", "credential")
# On a line of an env file the value runs to the end, whatever punctuation it holds.
_ENV_LINE = (
    r"(?m)^(?:export )?(?P<name>[A-Z0-9_]{0,64}"
    rf"(?:(?=[A-Z_])(?i:{_SECRET_NAME})|(?<!PUBLIC)(?<!CACHE)_KEY(?==\S{{16}})))"
    r"=(?P<bare>(?![\"'`]|\$[{(])\S{4,}+)(?=\r?$)"
)
_ASSIGNMENT = (
    rf"(?i)(?P<name>{_SECRET_NAME})(?P<closed>\\?[\"'])?[ \t]{{0,3}}(?P<sign>=>|:=|=(?!=)|:(?!:))[ \t]{{0,3}}"
    r"(?:(?P<quote>[\"'])(?P<quoted>(?:\\.|(?!(?P=quote))[^\n\\]){1,4096}+)(?P=quote)"
    r"|\\\"(?P<escaped>(?:(?!\\\")[^\n]){1,4096}+)\\\""  # JSON inside a JSON string
    r"|(?P<bare>[^\s\"'\\,;&]{4,}))"
)
_CUES = {*_ASSIGNMENT_CUES, *(cue for cues, _ in _RULES for cue in cues)}


def redact(text: str) -> str:
    lowered = text.lower()
    for cue in _CUES:
        if cue in lowered:
            break
    else:
        return text
    for cues, pattern in _RULES:
        if any(cue in lowered for cue in cues):
            text = re.sub(pattern, _mask, text)
    if any(cue in lowered for cue in _ASSIGNMENT_CUES):
        text = re.sub(_ASSIGNMENT, _mask_assigned, re.sub(_ENV_LINE, _mask_variable, text))
    return text


def redact_json(value: Any, name: str = "") -> Any:
    """Redact every string in a JSON value, and the whole of any that is filed under a secret's name."""
    if isinstance(value, Mapping):
        filled = _FILLED if _is_a_password_field(value) else ()
        return {
            redact(key): redact_json(item, "password" if key in filled else key)
            for key, item in value.items()
        }
    if isinstance(value, list):
        # In a command given as a list, an option names the item after it.
        return [
            redact_json(item, before if isinstance(before, str) and before.startswith("--") else name)
            for before, item in pairwise([None, *value])
        ]
    secret = names_a_secret(name)
    if not isinstance(value, str):
        return MASK if secret and type(value) is int and "pass" in name.lower() else value
    return MASK if value and secret and not _PLACEHOLDER.fullmatch(value) else redact(value)


def names_a_secret(name: str) -> bool:
    return bool(_SECRET_KEY.search(name)) and not _HARMLESS_NAME.search(name)


def _is_a_password_field(value: Mapping[str, Any]) -> bool:
    """As in {"selector": "#password", "value": ...}."""
    if value.keys().isdisjoint(_FILLED):
        return False
    return any(isinstance(said := value.get(key), str) and _PASSWORD.search(said[:200]) for key in _LOCATORS)


def _mask(match: re.Match[str], group: str = "secret") -> str:
    start, end = match.span(group)
    return match.string[match.start() : start] + MASK + match.string[end : match.end()]


def _mask_variable(match: re.Match[str]) -> str:
    harmless = _HARMLESS_NAME.search(match["name"]) or _PLACEHOLDER.fullmatch(match["bare"])
    return match[0] if harmless else _mask(match, "bare")


def _mask_assigned(match: re.Match[str]) -> str:
    group = next(group for group in ("quoted", "escaped", "bare") if match[group])
    value = match[group]
    name = match.string[max(0, match.start() - 64) : match.end("name")]
    if _HARMLESS_NAME.search(name) or _PLACEHOLDER.fullmatch(value):
        return match[0]
    if group == "bare":
        return match[0] if _is_code_or_prose(match, name) else _mask(match, group)
    # In input("Password: ") the quote ends a string, and does not open one.
    return match[0] if not match["closed"] and value[0] in "), " else _mask(match, group)


def _is_code_or_prose(match: re.Match[str], name: str) -> bool:
    value, after = match["bare"].rstrip(")]}:`"), match.string[match.end() : match.end() + 1]
    if _PLACEHOLDER.fullmatch(value) or _EXPRESSION.fullmatch(match["bare"]) or _EXPRESSION.fullmatch(value):
        return True
    if match["sign"] == ":":
        # In "invalid password: please retry" the colon is punctuation, and a sentence goes on after the word.
        return value.isalpha() and after == " "
    # Code passes a variable on under its own name: connect(password=password), token = reply.token.
    variable = value.partition(")")[0].rpartition(".")[2]
    return len(variable) >= len(match["name"]) and name.endswith(variable)
