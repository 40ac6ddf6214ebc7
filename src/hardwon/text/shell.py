"""Parse a shell's command line into the simple commands that it runs.

Any text is accepted, in one pass: a quote, a bracket or a here-document that is left open ends with the line.
"""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import count, takewhile

from hardwon.classes import NamedTuple
from hardwon.text.patterns import regex

_BRACKETS = r"\((?>[^()]++|\([^()]*+\))*+\)"
_TOKEN = regex(
    r"(?P<space>[^\S\n]+)|(?P<continued>\\\r?\n)|(?P<escape>\\(?s:.))|(?P<quote>\")"
    r"|(?P<placeholder><\?>)|(?P<single>'[^']*+'?|\$'(?>[^'\\]|\\(?s:.))*+'?)"
    rf"|(?P<expansion>\$?\({_BRACKETS}\)|\$\{{[^{{}}$`\n]*+\}})|(?P<open>[$<>]?\(|`)|(?P<close>\))"
    r"|(?P<redirect>&>>?|<<[<-]?|[<>]&|>[>|]?|<>?)|(?P<operator>&&|\|[|&]?|[;&\n])"
    r"|(?P<text>[^\s'\"\\$`()<>|&;]++|.)"
)
_IN_QUOTES = regex(
    r"(?P<quote>\")|(?P<continued>\\\r?\n)|(?P<escape>\\[\"\\$`])"
    rf"|(?P<expansion>\$\({_BRACKETS}\))|(?P<open>\$\(|`)|(?P<text>[^\"\\$`]++|.)"
)
_ARGUMENTS = regex(_BRACKETS)  # as in `files=(a b)` and `click(3)`
_VARIABLE = regex(r"\w+\+?=")
_SHELL = regex(r"(?i)(?:^|[/\\])(?:(?:ba|da|z|k|a|t?c|fi|pw)?sh|powershell)(?:\.exe)?$")
_RUNS_SCRIPT = regex(r"-[a-z]{0,9}c[a-z]{0,9}|-Command")
_READS_INPUT = regex(r"(?: -[a-mo-z]*o \w+| -[a-mo-z]*| --login)*|(?: -\w+)* -\w*s .*")
CHANGE_OF_FOLDER = regex(r"""cd (?:"[^"]*"|[^\s;&|]+) && """)
_PREAMBLE = regex(rf"(?:{CHANGE_OF_FOLDER.pattern}|(?:source|\.) \S+ && )*")
MESSAGE_OPTIONS = frozenset({"-m", "-am", "--message", "--title", "--body"})  # their values are prose
_KEYWORDS = frozenset(
    {"!", "{", "}", "do", "done", "elif", "else", "esac", "fi", "if", "then", "until", "while"}
)
# Programs that run the rest of their arguments, each with its options that take a value.
_WRAPPERS = {
    "command": (),
    "doas": ("-u",),
    "env": ("-u", "-C", "--unset", "--chdir"),
    "exec": ("-a",),
    "nice": ("-n",),
    "nohup": (),
    "setsid": (),
    "stdbuf": ("-i", "-o", "-e"),
    "sudo": ("-u", "-g", "-h", "-p", "-C", "-D", "--user", "--group", "--chdir"),
    "time": ("-f", "-o"),
    "timeout": ("-k", "-s", "--kill-after", "--signal"),
    "xargs": ("-a", "-d", "-n", "-s", "-E", "-I", "-L", "-P"),
}
_DEEPEST = 4  # scripts inside `bash -c`, each of which is read again


class Command(NamedTuple):
    words: tuple[str, ...]  # the program and its arguments, unquoted; none for `A=1` or `> file`
    prefix: tuple[str, ...]  # the variables and wrappers in front, as in `A=1 sudo -u ann`
    writes: tuple[str, ...]  # the files that its output is redirected to
    operator: str  # what follows it: "&&", "||", "|", "&", ";" or nothing
    chain: int  # equal for the commands that only `&&` and pipes join
    subshells: tuple[int, ...] = ()  # a number for each that it is in, from the outermost
    document: str = ""  # the here-document or here-string that it reads


def parse(line: str) -> tuple[Command, ...]:
    """The commands in the order of running, with those in subshells, substitutions and a shell's script."""
    return _parsed(line)[0]


def commands(line: str) -> list[tuple[str, ...]]:
    """The words of each command that runs a program."""
    return [command.words for command in parse(line) if command.words]


def code(line: str) -> str:
    """The line without its comments, quoted text and here-documents."""
    return _parsed(line)[1]


@lru_cache(64)  # one step's advice asks about its line some twenty times
def _parsed(line: str) -> tuple[tuple[Command, ...], str]:
    parser = _Parser(line, count(), 0)
    # Codex gives a patch as a `command` too, and it runs nothing.
    return () if line.startswith("*** Begin Patch") else tuple(parser.commands), "".join(parser.code)


forget = _parsed.cache_clear


def script_of(words: Sequence[str]) -> str | None:
    """The script in ["bash", "-lc", script]."""
    if not words or not _SHELL.search(words[0]):
        return None
    for n, word in enumerate(words[1:-1], 1):
        if _RUNS_SCRIPT.fullmatch(word):
            return words[n + 1]
        if not word.startswith("-") and not words[n - 1].endswith("o"):  # as in `-o pipefail`
            break
    return None


def split_folder(line: str) -> tuple[str, str]:
    """The `cd FOLDER && ` that opens a line, if any, and the rest."""
    return (found[0], line[found.end() :]) if (found := CHANGE_OF_FOLDER.match(line)) else ("", line)


def split_preamble(line: str) -> tuple[str, str]:
    """The changes of folder or environment that open a line, and the rest."""
    end = preamble.end() if (preamble := _PREAMBLE.match(line)) else 0
    return line[:end], line[end:]


class _Level:
    """The command that is being read. A substitution starts another inside it."""

    def __init__(self, opener: str, chain: int) -> None:
        self.opener, self.chain = opener, chain
        self.word: list[str] = []
        self.words: list[str] = []
        self.writes: list[str] = []
        self.redirect = ""  # the one that waits for its target
        self.quoted = False
        self.subshells = 0
        self.delimiters: list[str] = []
        self.document = ""
        self.last: int | None = None  # the place of the command that the next operator follows


class _Parser:
    def __init__(self, line: str, chains: count[int], depth: int, chain: int | None = None) -> None:
        self.commands: list[Command] = []
        self.code: list[str] = []
        self._line, self._chains, self._depth = line, chains, depth
        self._levels = [_Level("", next(chains) if chain is None else chain)]
        # Of the here-documents that begin on the next line, each with the place of its command.
        self._delimiters: list[tuple[str, int]] = []
        self._subshells: list[int] = []
        at = 0
        while at < len(line):
            at = self._read(at)
        while self._levels:
            self._end_command("")
            self._levels.pop()
        if depth < _DEEPEST:  # only now are the here-documents known
            pairs = zip([None, *self.commands], self.commands, strict=False)
            self.commands = [each for before, command in pairs for each in self._opened(command, before)]

    def _opened(self, command: Command, before: Command | None) -> Iterator[Command]:
        """A shell gives way to the script that it is fed, and `find` comes with what it runs."""
        words, scripts = command.words, []
        if words[:1] == ("find",):
            rest, start = iter(words), "".join(word for word in words[1:2] if not word.startswith("-"))
            for _ in filter(("-exec", "-execdir").__contains__, rest):
                given = takewhile(lambda word: word not in (";", "+"), rest)
                scripts.append(shlex.join(f"{start or '.'}/{{}}" if w == "{}" else w for w in given))
        elif script := _fed_script(command, before):
            scripts = [script]
        if command.writes or not scripts or words[0] == "find":
            yield command
        for script in scripts:
            inner = self._inside(script, command.prefix, words[0], command.subshells, command.chain)
            yield from (*inner[:-1], *(each._replace(operator=command.operator) for each in inner[-1:]))

    def _inside(
        self, script: str, prefix: tuple[str, ...], program: str, within: tuple[int, ...], chain: int
    ) -> list[Command]:
        inner = _Parser(script, self._chains, self._depth + 1, chain).commands
        around, shell = (*prefix[:64], program), (*within, next(self._chains))
        return [
            each._replace(prefix=around + each.prefix, subshells=shell + each.subshells) for each in inner
        ]

    def _read(self, at: int) -> int:
        """Take in the token that starts here, and say where the next one does."""
        level = self._levels[-1]
        token = (_IN_QUOTES if level.quoted else _TOKEN).match(self._line, at)
        assert token
        kind, text = token.lastgroup, token[0]
        if text[0] == "#" and not (level.word or level.quoted):
            return self._end_of_line(at)
        if text == "(" and level.word and not level.quoted and (whole := _ARGUMENTS.match(self._line, at)):
            kind, text = "text", whole[0]
        hidden = level.quoted or kind in ("quote", "single", "escape", "continued")
        self.code.append(" " if hidden else text)

        if kind in ("text", "expansion", "placeholder"):
            level.word.append(text)
        elif kind == "space":
            self._end_word()
        elif kind == "escape":
            level.word.append(text[1])
        elif kind == "single":
            level.word.append(text.partition("'")[2].removesuffix("'"))
        elif kind == "quote":
            level.quoted = not level.quoted
            level.word.append("")
        elif kind == "redirect":
            if "".join(level.word).isdigit() and not level.redirect:  # the 2 of `2>`
                level.word.clear()
            self._end_word()
            level.redirect = text
        elif kind == "operator":
            self._end_command({"\n": ";", "|&": "|"}.get(text, text))
            if text == "\n":
                return self._skip_documents(at + 1)
        elif kind != "continued":
            self._bracket(text)
        return at + len(text)

    def _bracket(self, text: str) -> None:
        level = self._levels[-1]
        if text == "(" or (text == ")" and level.subshells):
            self._end_command("")
            level.subshells += 1 if text == "(" else -1
            self._subshells.append(next(self._chains)) if text == "(" else self._subshells.pop()
        elif level.opener and text == ("`" if level.opener == "`" else ")"):
            self._end_command("")
            del self._subshells[-1 - self._levels.pop().subshells :]
        elif text == ")":  # it ends a pattern of a `case`
            level.word, level.words = [], []
        else:
            level.word.append("$()")
            self._levels.append(_Level(text, next(self._chains)))
            self._subshells.append(self._levels[-1].chain)

    def _end_word(self) -> None:
        level = self._levels[-1]
        if not level.word:
            return
        word, redirect = "".join(level.word), level.redirect
        level.word, level.redirect = [], ""
        if redirect in ("<<", "<<-"):
            level.delimiters.append(word)
        elif redirect == "<<<":
            level.document = word
        elif ">" in redirect and not (redirect == ">&" and (word.isdigit() or word == "-")):
            level.writes.append(word)
        elif word == "{" and level.words and (level.words[0] == "function" or level.words[-1].endswith("()")):
            level.words = []
        elif not redirect and (level.words or word not in _KEYWORDS):
            level.words.append(word)

    def _end_command(self, operator: str) -> None:
        self._end_word()
        level = self._levels[-1]
        prefix, words = _unwrap([] if level.words[:1] in (["for"], ["case"]) else level.words)
        script = " ".join(words[1:]) if words[:1] == ("eval",) else script_of(words)
        within = tuple(self._subshells[:_DEEPEST])
        if script is not None and self._depth < _DEEPEST:
            self.commands += (inner := self._inside(script, prefix, words[0], within, level.chain))
            if inner:
                prefix, words, level.chain, level.last = (), (), inner[-1].chain, len(self.commands) - 1
        if words or prefix or level.writes:
            level.last = len(self.commands)
            self.commands.append(
                Command(words, prefix, tuple(level.writes), "", level.chain, within, level.document)
            )
        self._delimiters += [(word, len(self.commands) - 1) for word in level.delimiters]
        level.delimiters, level.document = [], ""
        # A new line after `&&` follows no command, and so ends no chain.
        if operator and (level.last is not None or level.words):
            if level.last is not None:
                self.commands[level.last] = self.commands[level.last]._replace(operator=operator)
            level.last, level.chain = None, level.chain if operator in ("&&", "|") else next(self._chains)
        level.words, level.writes, level.redirect = [], [], ""

    def _skip_documents(self, at: int) -> int:
        for delimiter, place in self._delimiters:
            first, end = at, len(self._line)
            while at < len(self._line):
                start, at = at, self._end_of_line(at) + 1
                if self._line[start:at].strip() == delimiter:
                    end = start
                    break
            if place >= 0:
                self.commands[place] = self.commands[place]._replace(document=self._line[first:end])
        self._delimiters = []
        return at

    def _end_of_line(self, at: int) -> int:
        return len(self._line) if (end := self._line.find("\n", at)) < 0 else end


def _fed_script(command: Command, before: Command | None) -> str:
    """What a shell with no script of its own reads: its here-document, or text that is piped in."""
    words = command.words
    if not (words and _SHELL.search(words[0]) and _READS_INPUT.fullmatch(" ".join(["", *words[1:9]]))):
        return ""
    if command.document or not before or before.operator != "|":
        return command.document
    return (
        " ".join(before.words[1:])
        if before.words[:1] == ("echo",)
        else before.document * (before.words == ("cat",))
    )


def _unwrap(words: list[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The variables and wrappers in front of a program, and the rest."""
    start = 0
    while start < len(words):
        name, end = words[start].rpartition("/")[2], start + 1
        if not _VARIABLE.match(words[start]):
            if name not in _WRAPPERS or (name == "command" and words[end : end + 1] in (["-v"], ["-V"])):
                break
            while end < len(words) and words[end].startswith("-"):
                end += 2 if words[end] in _WRAPPERS[name] else 1
            end += name == "timeout"  # its duration
            if end >= len(words):  # it runs nothing, so it is the program
                break
        start = end
    return tuple(words[:start]), tuple(words[start:])
