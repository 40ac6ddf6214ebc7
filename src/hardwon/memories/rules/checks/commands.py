"""Tell whether a command, or a call of a tool, is the one that a check names."""

from __future__ import annotations

import json
import posixpath
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import dropwhile

from hardwon.records import ToolCall
from hardwon.text import actions
from hardwon.text.words import composed

Words = Sequence[str]

_CLUSTER = re.compile(r"-([A-Za-z]{1,5})\d*")
_GIT_VALUED = frozenset({"-C", "-c", "--git-dir", "--work-tree", "--namespace"})
_MESSAGE = re.compile(r"-[a-z]{0,4}m|--message")  # of git, whose value is prose
_JOINED_MESSAGE = re.compile(r"(-[a-ln-z]{0,4}m)(.+)", re.DOTALL)
_INTERPRETER = re.compile(r"py|python[\d.]*|(?:ba|da|z)?sh|source|\.|node|ruby|perl")
_RUNS_ANYWAY = re.compile(r"-[BIeumx]{1,3}|-3[\d.]*")  # unlike `bash -n`, which only reads
_RUNNER = re.compile(
    r"(?:(?:uv|poetry|pdm|pipenv|pipx|hatch|pixi|conda|micromamba) run|(?:npm|pnpm|yarn|bundle) (?:exec|dlx)"
    r"|npx|bunx|uvx|pnpm|yarn) "
)
_RUNNER_VALUED = frozenset({"--with", "--from", "--extra", "--group", "--package", "--filter"})
_VERSION = re.compile(r"(?<=\w)@.*")
# Others, such as npm and cargo, hand the options after `--` on.
_ENDS_OPTIONS = frozenset({"chmod", "cp", "git", "grep", "ln", "mv", "rg", "rm", "sed", "touch"})
_TAKES_NONE = re.compile(r"--no-.*|--(?:quiet|silent|verbose|yes)|-q|.*=.*", re.DOTALL)
_MOST_WORDS = 2000


def begins(pattern: Words, words: Words) -> bool:
    """Whether a command begins with the pattern's words, and has its options anywhere."""
    if not words or not _is_program(pattern[0], words[0]):
        return False
    git, wanted, rest = _name(words[0]) == "git", list(pattern[1:]), _arguments(words)
    if wanted and "--help" in rest and "--help" not in wanted:  # a bare script may not know the option
        return False
    plain, flags = [], set()
    for before, word in zip(["", *wanted], wanted, strict=False):
        if _is_option(word):
            if not _has_option(word, rest):
                return False
        elif not (_is_option(before) and _has_option(f"{before}={word}", rest)):
            # It is no value of the option before it, so that option takes none.
            plain.append(word)
            flags.add(before)

    # Which options take a value is unknown, so a word after one is tried both as a value and as an argument.
    reached = {0}
    for before, word in zip(["", *rest], rest, strict=False):
        if len(plain) in reached or not reached:
            break
        if not _is_option(word):
            is_value = _is_option(before) and before not in flags and not _TAKES_NONE.fullmatch(before)
            if git and reached == {0} and before in _GIT_VALUED:
                continue
            kept = {n for n in reached if is_value and not (git and n == 0)}
            reached = kept | {n + 1 for n in reached if _is_word(plain[n], word)}
    return len(plain) in reached


def has(needed: Words, prefix: Words, words: Words) -> bool:
    """Whether a command has all these words, wherever they stand."""
    rest = _arguments(words)
    for before, word in zip(["", *needed], needed, strict=False):
        if _is_option(word):
            found = _has_option(word, rest)
        elif before.startswith("--") and "=" not in before:
            found = _has_option(f"{before}={word}", rest)
        else:
            found = any(_is_word(word, each) for each in (*prefix, *words[:_MOST_WORDS]))
        if not found:
            return False
    return True


def is_call(pattern: Words, call: ToolCall) -> bool:
    """By the tool's name, with or without its server's, and its arguments."""
    names = (call.name, call.name.rpartition("__")[2])
    return any(fnmatchcase(name, pattern[0]) for name in names) and has_arguments(pattern[1:], call)


def has_arguments(needed: Words, call: ToolCall) -> bool:
    """Each word is NAME=VALUE, the name of an argument that is set, or a value."""

    def is_given(word: str) -> bool:
        name, joined, wanted = word.lstrip("-").partition("=")
        value = call.arguments.get(name)
        if joined and name in call.arguments:
            texts = [json.dumps(value)] if isinstance(value, bool | None) else actions.values(value)
        else:
            texts, wanted = actions.values(call), word
        return bool(value and not joined) or any(_is_word(wanted, text) for text in texts)

    return all(map(is_given, needed))


def spellings(words: Words, folder: str) -> list[Words]:
    """`bash up.sh` runs up.sh, `python -m pip` runs pip, and in ops/ `./up.sh` is ops/up.sh."""
    found = [words]
    if words and _INTERPRETER.fullmatch(_name(words[0])):
        script = tuple(dropwhile(_RUNS_ANYWAY.fullmatch, words[1:]))
        found += [script] * bool(script)
    if words and (found[1:] or "/" in words[0]):
        found.append((posixpath.join(folder, found[-1][0]), *found[-1][1:]))
    return found


def behind_runner(words: Words) -> Iterator[Words]:
    """What `uv run` or `npx` may start. A word after one of its options is tried as a program too."""
    if not words or not (runner := _RUNNER.match(" ".join([_name(words[0]), *words[1:2], ""]))):
        return
    rest = words[runner[0].count(" ") :]
    for n, (before, word) in enumerate(zip(["--", *rest[:20]], rest, strict=False)):
        if not (_is_option(word) or before in _RUNNER_VALUED):
            yield (_VERSION.sub("", word), *rest[n + 1 :])
            if before == "--" or not _is_option(before) or _TAKES_NONE.fullmatch(before):
                return


def is_a_task(pattern: Words) -> bool:
    """Unlike a ban on `pytest` or `python app.py`, which is mostly one on running it without its runner."""
    return len(pattern) > 1 and not _INTERPRETER.fullmatch(_name(pattern[0]))


def scripts(words: Words) -> list[Words]:
    """What else a command has run: `npm run test` is `npm test`, and `make lint test` is `make test`."""
    if words[1:2] in (("run",), ("exec",)):
        return [words[2:], (words[0], *words[2:])]
    if words and _name(words[0]) == "make":
        return [(words[0], target) for target in words[2:20]]
    return [(*words[:1], "run", *words[1:])]


def _arguments(words: Words) -> list[str]:
    """A commit's message, and a name after `--`, no longer look like options."""
    rest = words[1:_MOST_WORDS]
    if "--" in rest and _name(words[0]) in _ENDS_OPTIONS:
        end = rest.index("--") + 1
        rest = [*rest[:end], *(f"./{word}" if _is_option(word) else word for word in rest[end:])]
    if not words or _name(words[0]) != "git" or not {"commit", "tag", "merge"} & set(rest[:5]):
        return list(rest)
    found: list[str] = []
    for word in rest:
        joined = _JOINED_MESSAGE.fullmatch(word)
        for part in joined.groups() if joined and not (found and _MESSAGE.fullmatch(found[-1])) else [word]:
            found.append(f" {part}" if found and _MESSAGE.fullmatch(found[-1]) and _is_option(part) else part)
    return found


def _has_option(option: str, rest: Words) -> bool:
    name, joined, value = option.partition("=")
    letters: set[str] = set()
    for word, following in zip(rest, [*rest[1:], ""], strict=False):
        found, attached, given = word.partition("=")
        if _is_option(word) and fnmatchcase(found, name):
            if not joined or _is_word(value, given if attached else following):
                return True
        elif cluster := _CLUSTER.fullmatch(word):
            if joined and name[1:] == word[-1] and _is_word(value, following):
                return True
            letters.update(cluster[1])
    return not joined and bool(re.fullmatch(r"-[A-Za-z]{1,3}", name)) and letters.issuperset(name[1:])


def _is_option(word: str) -> bool:
    return word.startswith("-") and word != "-"


def _is_word(wanted: str, word: str) -> bool:
    wanted, word = composed(wanted), composed(word)
    same = wanted.rstrip("/").removeprefix("./") == word.rstrip("/").removeprefix("./")
    return (same and bool(word)) or fnmatchcase(word[:10_000], wanted)


def _is_program(wanted: str, word: str) -> bool:
    wanted, word = posixpath.normpath(composed(wanted)), composed(word)
    if "/" in wanted:
        return f"/{posixpath.normpath(word)}".endswith(f"/{wanted.lstrip('/')}")
    return fnmatchcase(_name(word), _name(wanted))


def _name(program: str) -> str:
    return program.replace("\\", "/").rpartition("/")[2].removesuffix(".exe").removesuffix(".cmd")
