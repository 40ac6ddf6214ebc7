"""What a call does, in order: the commands that it runs and the files that it changes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise, takewhile
from pathlib import Path
from typing import TypeAlias

from hardwon.classes import NamedTuple
from hardwon.memories.rules.checks.globs import is_inside, resolve
from hardwon.memories.rules.checks.remote import started_by
from hardwon.records import Action, ToolCall
from hardwon.text import actions, shell
from hardwon.text.patterns import regex
from hardwon.text.words import words

_PATHS = ("file_path", "path", "filename", "notebook_path", "target_file", "filePath", "absolute_path")
_NEW = ("new_string", "new_str", "newText", "newString", "new_source", "code_edit", "insert_text")
_OLD = ("old_string", "old_str", "oldText", "oldString")
_WHOLE = ("content", "contents", "file_text")
_FOLDERS = ("workdir", "cwd", "dir_path", "directory")
_EDITING = frozenset({"append", "create", "delete", "edit", "insert", "remove", "replace", "write"})
_SHELLS = frozenset({"bash", "exec", "sh", "shell", "terminal"})
_PATCH = "*** Begin Patch"
_PATCHED = regex(r"\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)")
_IN_PLACE = regex(r"-[a-zA-Z0]{0,3}i\S{0,8}|--in-place\S*")
_SUBSTITUTION = regex(r"s([/|#,@])((?>(?!\1)[^\\]|\\.)*+)\1((?>(?!\1)[^\\]|\\.)*+)\1")
_ADDRESS = regex(r"(?:^|(?<=[;,{]))\s*/(?>[^/\\]|\\.)*+/")  # the lines that a script of sed looks for
_FILE = regex(r"\.(?:[a-wyz][a-z]*)?$")  # unlike the branches release/1.2 and 3.x
_CAPITAL = regex(r"(?<=[a-z])(?=[A-Z])")
_CHDIR = regex(r"(?m)(?:\benv\n-C\n?|^-D\n|^--chdir[=\n])(.+)")  # of env or sudo, with a word to a line
_LARGEST_FILE = 2**22
_DEEPEST = 3  # machines, each reached from the one before


class Place(NamedTuple):
    """Where a call runs. Both paths are resolved, or empty if unknown."""

    root: str = ""
    folder: str = ""
    is_present: bool = False  # the call has yet to run, so files and branches can be read from the disk
    branch: str | None = None
    worktrees: tuple[str, ...] = ()  # of the same repository

    def root_of(self, path: str) -> str:
        """The top of the worktree that a path is in."""
        around = (each for each in (self.root, *self.worktrees) if is_inside(path, each))
        return max(around, key=len, default=self.root)

    def branch_at(self, path: str) -> str | None:
        if not self.is_present:
            return self.branch
        with suppress(OSError, ValueError, StopIteration):
            here = Path(_native(path)).absolute()
            git = next(each / ".git" for each in (here, *here.parents) if (each / ".git").exists())
            if git.is_file():  # a linked worktree
                git = git.parent / git.read_text("utf-8").removeprefix("gitdir:").strip()
            return (git / "HEAD").read_text("utf-8").strip().partition("refs/heads/")[2] or None
        return None

    def read(self, path: str) -> str:
        with suppress(OSError, ValueError):
            file = Path(_native(path))
            if self.is_present and self.root and file.is_file() and file.stat().st_size < _LARGEST_FILE:
                return file.read_text("utf-8", errors="replace")
        return ""


class Run(NamedTuple):
    what: shell.Command | ToolCall
    path: str  # the folder that it runs in
    branch: str | None = None  # if the same line has switched to one before it


class Edit(NamedTuple):
    path: str
    added: str = ""
    removed: str | None = ""  # None: all that the file held
    branch: str | None = None


Effect: TypeAlias = Run | Edit


def effects(action: Action, folder: str = "") -> list[Effect]:
    found: list[Effect] = []
    line = actions.command_line(action)
    if isinstance(action, ToolCall):
        folder = resolve(_first(action, _FOLDERS), folder)
        if not (line and action.name.lower() in _SHELLS):
            found += [Run(action, folder), *_of_tool(action, folder)]
    else:
        found += _of_patch(action, folder)
    return [*found, *_of_line(line, folder)]


def switches_to(given: Sequence[str]) -> str | None:
    """The branch that a command of git checks out."""
    if given[:1] != ("git",) or given[1:2] not in (("checkout",), ("switch",)) or "--" in given:
        return None
    names = [word for word in given[2:] if not word.startswith("-") or word == "-"]
    creates = {"-b", "-B", "-c", "-C", "--create", "--orphan"} & set(given)
    return names[0] if names and (creates or (len(names) == 1 and not _FILE.search(names[0]))) else None


def _of_tool(call: ToolCall, folder: str) -> Iterator[Edit]:
    if not (path := _first(call, _PATHS)):
        for value in actions.values(call):
            yield from _of_patch(value, folder)
        return
    path, changes = resolve(path, folder), call.arguments.get("edits")
    for change in changes if isinstance(changes, list) else [call.arguments]:
        each = ToolCall(call.name, change if isinstance(change, dict) else {})
        mode = _first(each, ("command",)) or call.name.rpartition("__")[2]
        if any(isinstance(each.arguments.get(name), str) for name in _NEW):
            yield Edit(path, _first(each, _NEW), _first(each, _OLD))
        elif _EDITING.intersection(words(_CAPITAL.sub(" ", mode).replace("_", " "))):
            yield Edit(path, _first(each, _WHOLE), None)


def _of_patch(text: str, folder: str) -> Iterator[Edit]:
    if not text.lstrip().startswith(_PATCH):
        return
    files: list[tuple[str, list[str], list[str]]] = []
    for line in text.splitlines():
        if named := _PATCHED.match(line):
            files.append((resolve(named[1].strip(), folder), [], []))
        elif files and line[:1] in ("+", "-"):
            (files[-1][1] if line[0] == "+" else files[-1][2]).append(line[1:])
    yield from (Edit(path, "\n".join(added), "\n".join(removed)) for path, added, removed in files)


def _of_line(line: str, folder: str, depth: int = 0) -> Iterator[Effect]:
    folders: dict[tuple[int, ...], str] = {(): folder}  # by subshell
    branch, piped, left = None, "", [folder]
    found: list[str] = []  # by a `find` that hands its files on
    for command in shell.parse(line):
        within, given = command.subshells, command.words
        shells = next(folders[within[:n]] for n in range(len(within), -1, -1) if within[:n] in folders)
        here = resolve(moved[1], shells) if (moved := _CHDIR.search("\n".join(command.prefix))) else shells
        if given[:2] == ("git", "-C") and given[2:]:
            here, given = resolve(given[2], here), ("git", *given[3:])
        program = given[0].rpartition("/")[2] if given else ""
        text = " ".join(given[1:]) if program in ("echo", "printf") else command.document or piped
        text = text if program in ("echo", "printf", "cat", "tee") else ""
        # Its own output is written before it ends, so `make test > log` leaves no edit after the test.
        for path in command.writes:
            yield Edit(resolve(path, shells), text, "", branch)
        if program == "apply_patch":
            yield from _of_patch(command.document or " ".join(given[1:]), here)
        for path, added, removed in _written(program, _with_files(given[1:], command.prefix, found), text):
            yield Edit(resolve(path, here), added, removed, branch)
        if depth < _DEEPEST:
            yield from _elsewhere(command, here, depth)
        yield Run(command, here, branch)
        if program == "popd" or given == ("cd", "-"):
            folders[within] = left.pop() if left else folder
        elif program in ("cd", "pushd"):
            folders[within] = resolve(given[-1] if given[1:] else "~", here)
            left.append(here)
        branch = switches_to(given) or branch
        piped = text if command.operator == "|" else ""
        found = _found(given[1:]) if program == "find" else found * ("find" in command.prefix)


def _elsewhere(command: shell.Command, folder: str, depth: int) -> Iterator[Effect]:
    """What it runs in a container or on another machine. That ends as the command itself does."""
    if not (remote := started_by(command.words, command.document, folder)):
        return
    inner = list(_of_line(remote.line, remote.folder, depth + 1))
    last = next((e.what for e in reversed(inner) if isinstance(e, Run)), None)
    # With the slash, a check can need these words, and yet takes none of them for a program.
    prefix = (*command.prefix, *(f"{word}/" for word in remote.starter))
    for effect in inner:
        if isinstance(effect, Edit):
            yield from [effect] * remote.shares_files
        elif isinstance(each := effect.what, shell.Command) and isinstance(last, shell.Command):
            chain = command.chain if each.chain == last.chain else -1
            operator = command.operator if each is last else each.operator
            yield effect._replace(
                what=each._replace(prefix=prefix + each.prefix, chain=chain, operator=operator)
            )


def _with_files(given: tuple[str, ...], prefix: Sequence[str], found: Sequence[str]) -> tuple[str, ...]:
    """The arguments of a command that `find` runs, or feeds through `xargs`."""
    if not found or {"find", "xargs"}.isdisjoint(prefix):
        return given
    if not any(word.endswith("{}") for word in given):
        return (*given, *found) if "xargs" in prefix else given
    return tuple(each for word in given for each in (found if word.endswith("{}") else [word]))


def _found(given: Sequence[str]) -> list[str]:
    """Paths that stand for the files that `find` gives, with its patterns for their names."""
    given = given[1:] if given and given[0] in ("-H", "-L", "-P") else given
    starts = [*takewhile(lambda word: word[:1] not in "-(!", given)] or ["."]
    padded = ["", *given, "", ""]
    tests = [
        (test.lstrip("-i"), pattern)
        for before, test, pattern, after in zip(padded, padded[1:], padded[2:], padded[3:], strict=False)
        if before not in ("!", "-not") and after != "-prune"
    ]
    names = [pattern for test, pattern in tests if test == "name"] or ["*"]
    paths = [pattern.removeprefix("*/") for test, pattern in tests if test in ("path", "wholename")]
    return paths or [f"{start}/{name}" for start in starts[:20] for name in names[:20]]


def _written(program: str, given: Sequence[str], text: str) -> list[tuple[str, str, str]]:
    """The files that a plain command changes, with what it adds and removes where the line shows that."""
    if program == "git" and given[:1] in (("rm",), ("mv",)) and "--cached" not in given:
        program, given = given[0], given[1:]
    plain = [word for word in given if word and not word.startswith("-")]
    if program in ("sed", "perl") and any(map(_IN_PLACE.fullmatch, given)):
        scripts = [b for a, b in pairwise(given) if a[:1] == "-" and a[-1] == "e"]
        scripts = [each for each in scripts if each[:1] not in "-"] or plain[:1]
        files = dict.fromkeys(plain).keys() - scripts
        changes = [found for script in scripts for found in _SUBSTITUTION.findall(script[:2000])]
        removed, added = ("\n".join(change[n] for change in changes).replace("\\", "") for n in (1, 2))
        added = added if changes else "\n".join(_ADDRESS.sub("", script[:2000]) for script in scripts)
        return [(path, added, removed) for path in plain if path in files]
    if program in ("cp", "install", "ln", "mv", "rsync") and plain[1:]:
        *sources, target = plain
        if program != "rsync" and (folder := dict(pairwise(given)).get("-t")):
            sources, target = [each for each in plain if each != folder], f"{folder}/"
        is_folder = target.endswith("/") or target == "." or sources[1:]
        paths = [f"{target}/{each.rpartition('/')[2]}" for each in sources] if is_folder else [target]
        paths += sources * (program == "mv")
    elif program in ("curl", "wget"):
        output = "-o" if program == "curl" else "-O"
        paths = [b for a, b in pairwise(given) if a in (output, "--output") and b != "-"]
    elif program == "find":
        paths = _found(given) * ("-delete" in given)
    elif program == "dd":
        paths = [word[3:] for word in plain if word.startswith("of=")]
    else:
        paths = plain if program in ("rm", "tee", "touch", "truncate", "unlink") else []
    return [(path, text, "") for path in paths]


def _first(call: ToolCall, names: Sequence[str]) -> str:
    return next((value for name in names if isinstance(value := call.arguments.get(name), str)), "")


def _native(path: str) -> str:
    return path[1:] if path[2:3] == ":" else path  # "/C:/code"
