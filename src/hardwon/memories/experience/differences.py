"""The smallest change that turned a failing action into a working one, to be made again on another."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import product
from typing import Any

from hardwon.classes import NamedTuple
from hardwon.memories.caching import remembered, remembered_if_short
from hardwon.memories.experience.substitution import Substitution, mentions
from hardwon.memories.experience.trap_keys import SPECIAL
from hardwon.records import Action, ToolCall
from hardwon.text import actions, shell
from hardwon.text.patterns import regex

_LONGEST_LINE = 8000
_MOST_WORDS = 10  # added or removed; more than that is a new action, not a corrected one
_MOST_PARTS = 12
_RUNS = regex(r"\w+=.*|sudo|env|\w+x|run|exec|-m|--|(?:ba|z)?sh|python3?|node|pnpm|yarn|bun")
_HANDLES = frozenset({"add", "cat", "chmod", "chown", "cp", "install", "ls", "mkdir", "mv", "rm", "which"})
_WORD = regex(
    r"""(?s)"\$\(cat <<.*?\n[ \t]*+\)"|<<-? ?['"]?(\w++)['"]?.*?\n[ \t]*+\1\b|&&|\|\|?|[;\n]"""
    r"""|(?>"(?>\\.|[^"\\])*+"|'[^']*+'|\\.|[^\s;|&]|(?<=>)&)++"""
)
_TAKES_A_PATTERN = regex(r"(?:\s(?:-g|-i?(?:name|path)|--[\w-]+)|\b(?:git|rsync|scp) [^;|&]{0,400}) $")
_NAME = regex(r"\w+")
_UNKNOWN = regex(r"(?i)\b(?:column|field|key|property|relation|table)\W{1,3}(?:\w+\.)?(\w+)")
_OPERATORS = frozenset({"&&", "||", "|", ";", "\n"})
_NOISE = frozenset({"2>&1", "2>/dev/null", "\\\n"})
_PAGERS = frozenset({"cat", "head", "tail", "tee"})
# With these a call does less or says more, which hides an error and does not mend it.
_DIAGNOSTIC = regex(
    r"-[hkvx]+|--?(?:debug|dry-run|filter|grep|help|list|no-verify|only|run|verbose|version)(?:=.*)?"
)


class Part(NamedTuple):
    """A simple command, as it is written."""

    words: tuple[str, ...]
    spans: tuple[tuple[int, int], ...]


class Edit(NamedTuple):
    old: tuple[str, ...]
    new: tuple[str, ...]
    after: str | None  # the word that an insertion follows: empty at the start, None at the end
    command: tuple[str, ...]  # the one in which it was made


class Change(NamedTuple):
    """With nothing in it, the action was simply tried again."""

    edits: tuple[Edit, ...] = ()
    quoted: str = ""  # a word that had to be hidden from the shell
    arguments: tuple[tuple[str, Any, Any], ...] = ()  # of a tool: name, old and new, with None for none
    tool: str = ""  # that took the failed one's place
    within: str = ""  # the argument that the edits are made in, if not a command line
    renamed: tuple[str, ...] = ()  # a tool's argument, or a name inside a word: the old and the new

    def __bool__(self) -> bool:
        return any(self)

    @property
    def gist(self) -> str:
        """Equal for the same change to other arguments."""
        edits = [edit[:2] for edit in self.edits]
        return repr((_kind(self.quoted), edits, self.arguments, self.tool, *self.renamed))

    @property
    def added(self) -> str:
        given = (value for _, _, new in self.arguments for value in actions.values(new))
        return " ".join([*(word for edit in self.edits for word in edit.new), *given])

    def substituted(self, substitution: Substitution) -> Change:
        """What stood in for one name is no stand-in for another, so a replaced word stays."""

        def each(edit: Edit) -> Edit:
            old, new, command = (tuple(map(substitution.text, w)) for w in (edit.old, edit.new, edit.command))
            if edit.old and edit.new and not any(word in " ".join(edit.new) for word in edit.old):
                old = edit.old
            return Edit(old, new, edit.after and substitution.text(edit.after), command)

        def argument(name: str, old: Any, new: Any) -> tuple[str, Any, Any]:
            both = substitution.action(ToolCall("", {"old": old, "new": new}))
            assert isinstance(both, ToolCall)
            return name, both.arguments["old"] if str(old) in str(new) else old, both.arguments["new"]

        arguments = tuple(argument(*changed) for changed in self.arguments)
        return self._replace(edits=tuple(map(each, self.edits)), arguments=arguments)

    def made_on(self, action: Action, error: str | None = None) -> Action | None:
        """None if it has no place there."""
        if not self:
            return action
        if self.renamed:
            return None if (changed := _rename(action, *self.renamed)) == action else changed
        if self.within:
            given = {} if isinstance(action, str) else action.arguments
            text = _edit(old, self.edits) if isinstance(old := given.get(self.within), str) else None
            return ToolCall(getattr(action, "name", ""), {**given, self.within: text}) if text else None
        if self.edits or self.quoted:
            line = actions.command_line(action)
            text = _quote(line, self.quoted, error) if self.quoted else _edit(line, self.edits)
            return None if text in (None, line) else with_line(action, str(text))
        if isinstance(action, str) or any(
            action.arguments.get(name) != old for name, old, _ in self.arguments
        ):
            return None
        given = {**action.arguments, **{name: new for name, _, new in self.arguments}}
        return ToolCall(self.tool or action.name, {k: v for k, v in given.items() if v is not None})


def difference(failed: Action, other: Action, error: str, output: str) -> Change | None:
    """What `other` changes that bears on the error. None if it is no attempt at the same thing."""
    if actions.identity(failed) == actions.identity(other):
        return Change()
    if (line := actions.command_line(failed)) and (later := actions.command_line(other)):
        if line == later:
            return None
        change = _of_lines(line, later, error, output)
        return _of_names(line, later, error) if change is None else change
    if isinstance(failed, str) or isinstance(other, str):
        return None
    old, new = failed.arguments, other.arguments
    if failed.name != other.name:
        return Change(tool=other.name) if old == new and mentions(error, failed.name) else None
    changed = [
        (name, old.get(name), new.get(name)) for name in {**old, **new} if old.get(name) != new.get(name)
    ]
    if actions.file_of(failed):  # what else a file's tool is given depends on the file
        files = [actions.file_of(action) for action in (failed, other)]
        changed = [each for each in changed if each[1] == files[0] and _base(files[0]) == _base(files[1])]
    for name, was, now in changed if len(changed) == 1 else ():
        if isinstance(was, str) and isinstance(now, str) and " " in was:  # a query, or some code
            change = _of_lines(was, now, error, output)
            return change._replace(within=name) if change and change.edits else None
    for gone, added in product(old.keys() - new.keys(), new.keys() - old.keys()) if len(changed) == 2 else ():
        if old[gone] == new[added]:
            return Change(renamed=(gone, added))
    named = [each for each in changed if any(mentions(error, str(word)) for word in each[:2] if word)]
    kept = named or (changed if len(changed) == 1 and None in changed[0][1:] else [])
    return Change(arguments=tuple(kept)) if kept else None


@remembered_if_short
def parts(line: str) -> tuple[Part, ...]:
    """Without what only trims or redirects the output."""
    found: list[tuple[str, list[re.Match[str]]]] = [("", [])]
    for word in _WORD.finditer(line[:_LONGEST_LINE]):
        if word[0] in _OPERATORS:
            found.append((word[0], []))
        elif word[0] not in _NOISE:
            found[-1][1].append(word)
    return tuple(
        Part(tuple(word[0] for word in each), tuple(word.span() for word in each))
        for operator, each in found
        if each and not (operator == "|" and each[0][0] in _PAGERS)
    )


def trimmed(action: Action) -> Action:
    """Without the `2>&1 | tail` at its end, and what a shell tool is given beside the line."""
    line = actions.command_line(action)
    if " " not in line or len(line) > _LONGEST_LINE or not (found := parts(line)):
        return action
    return with_line(action, line[: found[-1].spans[-1][1]])


def split_folder(action: Action) -> tuple[str, Action]:
    folder, rest = shell.split_folder(actions.command_line(action))
    return folder, with_line(action, rest) if folder else action


def with_line(action: Action, line: str) -> Action:
    if isinstance(action, str):
        return line
    old = actions.command_line(action)

    def put(value: Any) -> Any:
        if isinstance(value, list) and " ".join(map(str, value)).strip() == old:
            return ["sh", "-c", line]
        return [*map(put, value)] if isinstance(value, list) else line if str(value).strip() == old else value

    return ToolCall(action.name, {name: put(value) for name, value in action.arguments.items()})


def exposed(line: str) -> list[tuple[str, tuple[int, int]]]:
    """The paths and options in which a shell would read a bracket or a wildcard."""
    return [
        (word, span)
        for part in (parts(line) if SPECIAL.intersection(line) else ())
        for word, span in zip(part.words[1:], part.spans[1:], strict=True)
        if SPECIAL.intersection(word)
        and re.search(r"[/.=]", word)
        and not re.search(r"""["'\\$`]|^[(<>]""", word)
    ]


@remembered(2**7)  # each new step has those since the failure compared with it again
def _of_lines(failed: str, other: str, error: str, output: str) -> Change | None:
    old, new = ([part.words for part in parts(line)] for line in (failed, other))
    hidden = {bare for part in new for word in part if (bare := re.sub(r"""["'\\]""", "", word)) != word}
    if quoted := [word for word, _ in exposed(failed) if word in hidden]:
        return Change(quoted=next((word for word in quoted if word in error), quoted[0]))

    pairs = _counterparts(old[:_MOST_PARTS], new[:_MOST_PARTS])
    if not (run := [a for a in sorted(pairs) if old[a][0] != "cd"]):
        return None
    edits = [edit for a, b in sorted(pairs.items()) for edit in _edits(old[a], new[b])]
    if any(_DIAGNOSTIC.fullmatch(w) and w not in output.split() for edit in edits for w in edit.new[:1]):
        return None
    dropped = [words for a, words in enumerate(old) if a not in pairs]
    kept = [edit for edit in edits if _answers(edit, error, output)]
    kept += [Edit((*cd, "&&"), (), "", cd) for cd in dropped if cd[0] == "cd" and _blames(error, cd[-1])]
    # With no sign from the error, a change counts only if nothing else is different.
    others = [edit for edit in edits if edit not in kept]
    lost = [n for n, words in enumerate(old) if n not in pairs and words[0] != "cd"]
    if not kept and (not all(map(_is_setting, others)) or any(n > run[0] or others for n in lost)):
        return None
    if not kept:
        before = [part for b, part in enumerate(new[: pairs[run[0]]]) if b not in pairs.values()]
        before = [part for part in before if not actions.only_reads(" ".join(part))]
        # What is set aside in front, as by `git stash`, is put back behind.
        behind = [part for part in new[pairs[run[-1]] + 1 :] if any(part[:2] == each[:2] for each in before)]
        if lost and not before:
            return None
        front = tuple(word for part in before for word in (*part, "&&"))
        kept = others + [Edit((), front, "", old[run[0]])] * bool(front)
        kept += [Edit((), ("&&", *part), None, old[run[-1]]) for part in behind]
    return Change(tuple(kept)) if sum(len(edit.old + edit.new) for edit in kept) <= _MOST_WORDS else None


def _of_names(failed: str, other: str, error: str) -> Change | None:
    """A field or a column that the error does not know, and the like one that took its place."""
    old, new = (_NAME.findall(line[:_LONGEST_LINE]) for line in (failed, other))
    if not (found := _UNKNOWN.search(error)) or (name := found[1]) in new or name not in old:
        return None
    matcher = SequenceMatcher(None, old, new, autojunk=False)
    for _, i1, i2, j1, j2 in matcher.get_opcodes() if matcher.ratio() >= 0.7 else ():
        if old[i1:i2] == [name] and j2 - j1 == 1:
            return Change(renamed=(name, new[j1]))
    return None


def _rename(action: Action, old: str, new: str) -> Action:
    if line := actions.command_line(action):
        renamed = re.sub(rf"(?<![\w/-]){re.escape(old)}(?![\w/.-])", lambda _: new, line)
        return action if renamed == line else with_line(action, renamed)
    if isinstance(action, str) or new in action.arguments:
        return action
    return ToolCall(
        action.name, {new if key == old else key: value for key, value in action.arguments.items()}
    )


def _counterparts(old: Sequence[tuple[str, ...]], new: Sequence[tuple[str, ...]]) -> dict[int, int]:
    """The most alike first, as far as they keep their order."""
    pairs: dict[int, int] = {}
    scored = ((-likeness(x, y), a, b) for a, x in enumerate(old) for b, y in enumerate(new))
    for score, a, b in sorted(scored):
        if score <= -0.5 and all((a - c) * (b - d) > 0 for c, d in pairs.items()):
            pairs[a] = b
    return pairs


def _edits(old: tuple[str, ...], new: tuple[str, ...]) -> Iterator[Edit]:
    for tag, i1, i2, j1, j2 in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if tag != "equal":
            yield Edit(
                old[i1:i2], new[j1:j2], "" if i1 == 0 else None if i1 == len(old) else old[i1 - 1], old
            )


def likeness(old: Sequence[str], new: Sequence[str]) -> float:
    """A command is like itself behind a wrapper, but not like `chmod` or `pkill` given its program."""
    shared = len({*map(_base, old)} & {*map(_base, new)})
    handles = not _HANDLES.isdisjoint(new[:3]) and _HANDLES.isdisjoint(old[:3])
    if old[0] in new[1:] and _RUNS.fullmatch(new[new.index(old[0], 1) - 1]) and not handles:
        return max(0.6, 2 * shared / (len(old) + len(new)))
    if handles or (_base(old[0]) != _base(new[0]) and old[0] in new[1:] and shared == 1):
        return 0.0
    return max(2 * shared / (len(old) + len(new)), 0.6 * (len(old) == shared), 0.5 * (old[:2] == new[:2]))


def _answers(edit: Edit, error: str, output: str) -> bool:
    """Whether it replaces what the error blames, adds an option that the output proposes, or is a wrapper."""
    if not edit.old:
        proposed = edit.new[0].startswith("-") and len(edit.new[0]) > 1 and edit.new[0] in output.split()
        return proposed or edit.after == ""
    word = edit.old[0].strip("\"'")
    if edit.after != "" and word[:1] != "-" and (not edit.new or re.search(r"\w[/.]\w", word)):
        particular = "." in _base(word) or edit.command[0] == "cd"
        # To take another file, or to leave one out, is to move on. It may have been somewhere else, though.
        return _blames(error, word) and particular and _base(word) in map(_base, edit.new)
    return _blames(error, word)


def _blames(error: str, word: str) -> bool:
    """A plain word can be in an error by chance, so there it must be set off."""
    bare = word.lstrip("-").partition("=")[0]
    if len(word) < 2 or not bare or not mentions(error, bare):
        return False
    set_off = rf"""(?i)(?:['"`]|\b(?:un\w+|invalid|illegal|no such) .*){bare}|{bare}(?::| is | not |\W*$)"""
    return not word.isalpha() or bool(re.search(set_off, error))


def _is_setting(edit: Edit) -> bool:
    """A program, an option or a plain word is how a thing is done. A path or a text is what it is done to."""
    changed = (*edit.old, *edit.new)
    if edit.after == "":
        return len(edit.old) <= 2
    if str(edit.after).startswith("--") and len(changed) <= 2:
        return True
    if len(edit.old) == len(edit.new) == 1 and " " in edit.old[0]:  # a quoted query, a little reworded
        return likeness(*(word[1:-1].split() or [""] for word in changed)) > 0.8
    options = all(words[0].startswith("-") and len(words) <= 3 for words in (edit.old, edit.new) if words)
    return options or (not edit.old and all(map(str.isalpha, changed)))


def _base(word: str) -> str:
    return word.strip("\"'").rstrip("/").rpartition("/")[2]


def _kind(word: str) -> tuple[bool, list[str]]:
    return word.startswith("-"), sorted(SPECIAL.intersection(word))[-1:]


def _quote(line: str, example: str, error: str | None) -> str:
    """A wildcard that the error does not name may be wanted, and so is one that stands for files."""
    for word, (start, end) in reversed(exposed(line)):
        if "*" in word and word[0] != "-" and not _TAKES_A_PATTERN.search(line[:start]):
            continue
        named = error is not None and word in error
        wild = not {"*", "?"}.isdisjoint(word)
        if named or (_kind(word) == _kind(example) and not (wild and error and word[0] != "-")):
            line = f"{line[:start]}'{word}'{line[end:]}"
    return line


def _edit(line: str, edits: Sequence[Edit]) -> str | None:
    cuts = []
    for edit in edits:
        places = [(place, part) for part in parts(line) if (place := _place(edit, part, line))]
        if not places:
            return None
        alike = max(
            places,
            key=lambda each: (each[1].words[0] == edit.command[0], likeness(edit.command, each[1].words)),
        )
        cuts.append(alike[0])
    for start, end, text in sorted(cuts, reverse=True):
        line = line[:start] + text + line[end:] if text else line[:start] + line[end:].lstrip(" ")
    return line.strip()


def _place(edit: Edit, part: Part, line: str) -> tuple[int, int, str] | None:
    """A replacement is placed by the words that it replaces, an insertion by the word before it."""
    words, spans, new = part.words, part.spans, " ".join(edit.new)
    if edit.old[-1:] == ("&&",):
        return (
            (spans[0][0], line.find("&&", spans[-1][1]) + 2, "")
            if f"{' '.join(words)} &&" == " ".join(edit.old) and "&&" in line[spans[-1][1] :]
            else None
        )
    if edit.old:
        size = len(edit.old)
        at = next((n for n in range(len(words)) if words[n : n + size] == edit.old), None)
        return None if at is None else (spans[at][0], spans[at + size - 1][1], new)
    if words[0] == "cd" or mentions(line, new):
        return None
    if edit.after == "":
        # `git pull origin main` in front of `git push origin main` follows the push to wherever it goes.
        past, own = ("".join(f" {w}" for w in each[2:] if w[0] != "-") for each in (edit.command, words))
        new = new.replace(f"{past} &&", f"{own} &&") if past and words[:2] == edit.command[:2] else new
        return spans[0][0], spans[0][0], f"{new} "
    if words[0] != edit.command[0] or (edit.after and edit.after not in words):
        return None
    end = spans[words.index(edit.after) if edit.after else -1][1]
    return end, end, f" {new}"
