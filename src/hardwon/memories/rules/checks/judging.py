"""Tell whether a call, or the finish of a turn, breaks a check."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import islice

from hardwon.classes import NamedTuple
from hardwon.errors import InvalidInputError
from hardwon.memories.rules.checks import commands
from hardwon.memories.rules.checks.effects import Edit, Effect, Place, Run, effects
from hardwon.memories.rules.checks.globs import fits, is_inside, resolve
from hardwon.memories.rules.checks.options import Check, given, pattern
from hardwon.records import Action, Step, ToolCall
from hardwon.text import shell
from hardwon.text.failures import looks_failed
from hardwon.text.patterns import regex
from hardwon.text.quoting import quote
from hardwon.text.words import digest

CHANGES = "it changes"  # and then the path
_SCRATCH = regex(r"^/dev/|^/tmp/[^/]*$|(?:^|/)\$")  # or a path in a variable, which could be anywhere
_FURTHEST = 2000  # steps that are looked back on
_SECONDS = 5  # for one call, after which it goes through as after any fault


class Breach(NamedTuple):
    what: str  # for the agent: how the check is broken
    offence: str  # the part of the call that breaks it, by which it is known when it is sent again


def is_prompt(step: Step) -> bool:
    return step.role == "user" and step.author != "program"


class Judge:
    """For one call, or with none for the finish. `earlier` gives the session's steps from the latest."""

    def __init__(self, action: Action | None, place: Place, earlier: Callable[[], Iterable[Step]]) -> None:
        self._action, self._place, self._earlier = action, place, earlier
        self._deadline = time.monotonic() + _SECONDS

    @cached_property
    def effects(self) -> list[Effect]:
        return [] if self._action is None else effects(self._action, self._place.folder)

    def breach(self, check: Check, paths: Sequence[str] = ()) -> Breach | None:
        """`paths` are the rule's, which narrow a check that has none of its own."""
        paths = given(check, "path") or paths
        if self._action is None:
            return self._at_finish(check, paths) if check.get("at_finish") else None
        found = []
        for n, effect in enumerate(self._in_time(self.effects)):
            if isinstance(effect, Edit):
                what = self._of_edit(check, effect) if not paths or self._fits(paths, effect.path) else ""
            elif not (what := self._forbidden(check, effect, paths)):
                named = any(_runs(each, effect, is_banned=False) for each in given(check, "when_run"))
                what = self._of_run(check, n, effect, paths) if named else ""
            if what and self._is_on_branch(check, effect.branch, effect.path):
                what += " on this branch" * ("on_branch" in check)
                found.append(Breach(what, digest(_offence(effect))))
        return Breach(found[0].what, "\n".join(each.offence for each in found)) if found else None

    def _in_time(self, some: Iterable[Effect]) -> Iterator[Effect]:
        for effect in some:
            if time.monotonic() > self._deadline:
                raise InvalidInputError("the call is too large to check against the rules in time")
            yield effect

    def _of_edit(self, check: Check, edit: Edit) -> str:
        if self._fits(given(check, "never_edit"), edit.path):
            return f"{CHANGES} {quote(edit.path.removeprefix(f'{self._place.root}/'))}"
        for source in given(check, "never_write") if edit.added and self._is_own(edit) else ():
            if (added := _count(source, edit.added)) and added > _count(
                source, self._place.read(edit.path) if edit.removed is None else edit.removed
            ):
                return f"it adds text that fits {quote(source)}"
        return ""

    def _forbidden(self, check: Check, run: Run, paths: Sequence[str]) -> str:
        named = next((each for each in given(check, "never_run") if _runs(each, run, is_banned=True)), None)
        return f"it runs {quote(named)}" if named and self._concerns(paths, run) else ""

    def _of_run(self, check: Check, n: int, run: Run, paths: Sequence[str]) -> str:
        concerned = self._concerns(paths, run)
        for needed in given(check, "needs") if concerned else ():
            if not any(_has(each, run) for choice in _choices(needed) for each in choice):
                return f"it lacks {quote(needed)}"

        def before() -> Iterator[tuple[Effect, bool | None]]:
            pipefail = any("pipefail" in each.words for each in map(_command, self.effects[:n]) if each)
            for effect in self._in_time(reversed(self.effects[:n])):
                # After `make test | tail &&` the rest runs, whether or not the tests pass.
                is_hidden = (command := _command(effect)) and command.operator == "|" and not pipefail
                yield effect, (_chain(effect) == _chain(run) and not is_hidden) or None
            yield from self._past(self._earlier())

        # With paths, a command that runs elsewhere is concerned only by the edits in them.
        if paths and not concerned and not any(self._counts(effect, paths) for effect, _ in before()):
            return ""
        return self._undone(check, before, before, paths)

    def _at_finish(self, check: Check, paths: Sequence[str]) -> Breach | None:
        def in_turn() -> Iterator[tuple[Effect, bool | None]]:
            for step in islice(self._earlier(), _FURTHEST):
                if is_prompt(step):
                    return
                yield from self._past([step])

        if not any(self._counts(effect, paths) for effect, _ in in_turn()):
            return None
        what = self._undone(check, lambda: self._past(self._earlier()), in_turn, paths)
        return Breach(what, "") if what and self._is_on_branch(check, None, self._place.folder) else None

    def _undone(
        self,
        check: Check,
        runs: Callable[[], Iterable[tuple[Effect, bool | None]]],
        edits: Callable[[], Iterable[tuple[Effect, bool | None]]],
        paths: Sequence[str],
    ) -> str:
        for needed in given(check, "run_first"):
            if not any(all(self._passed(each, runs(), paths) for each in c) for c in _choices(needed)):
                return f"{quote(needed)} has not passed since the last edit"
        for glob in given(check, "needs_edit"):
            if not any(self._counts(effect, [glob]) for effect, _ in edits()):
                return f"{quote(glob)} has not been edited"
        return ""

    def _passed(
        self, wanted: commands.Words, before: Iterable[tuple[Effect, bool | None]], paths: Sequence[str]
    ) -> bool:
        for effect, ok in before:
            if self._counts(effect, paths):
                return False
            if isinstance(effect, Run) and ok is not None and _is(wanted, effect, loosely=True):
                return ok
        return False

    def _past(self, steps: Iterable[Step]) -> Iterator[tuple[Effect, bool | None]]:
        """From the latest, each with whether it passed, if that is known."""
        for step in islice(steps, _FURTHEST):
            if step.action is None or step.stopped:
                continue
            done = effects(step.action, self._place.folder)
            if not step.ok and isinstance(done[0] if done else None, Run) and _chain(done[0]) is None:
                done = [each for each in done if isinstance(each, Run)]  # a tool that failed changed nothing
            for effect in self._in_time(reversed(done)):
                yield effect, None if isinstance(effect, Edit) else _outcome(effect, done[-1], step)

    def _counts(self, effect: Effect, paths: Sequence[str]) -> bool:
        if not isinstance(effect, Edit):
            return False
        return self._fits(paths, effect.path) if paths else self._is_own(effect)

    def _is_own(self, edit: Edit) -> bool:
        return is_inside(edit.path, self._place.root_of(edit.path)) and not _SCRATCH.search(edit.path)

    def _concerns(self, paths: Sequence[str], run: Run) -> bool:
        """Whether it runs in one of the paths, or names one."""
        what = run.what
        named = what.words[1:200] if isinstance(what, shell.Command) else what.arguments.values()
        places = (resolve(word, run.path) for word in (".", *named) if isinstance(word, str))
        return not paths or any(self._fits(paths, place) for place in places)

    def _fits(self, globs: Sequence[str], path: str) -> bool:
        return fits(globs, path, self._place.root_of(path))

    def _is_on_branch(self, check: Check, switched: str | None, path: str) -> bool:
        if not (wanted := given(check, "on_branch")):
            return True
        branch = switched or self._place.branch_at(path)
        return branch is not None and any(fnmatchcase(branch, each) for each in wanted)


def _outcome(run: Run, last: Effect, step: Step) -> bool | None:
    """A line's status is that of its last chain. After `make test | tail`, only the output can tell."""
    operator = run.what.operator if isinstance(run.what, shell.Command) else ""
    if step.partial or operator == "&":
        return None
    if _chain(run) == _chain(last) and operator != "|":
        return step.ok
    return not looks_failed(step.observation) and (step.ok or _chain(run) != _chain(last))


def _command(effect: Effect) -> shell.Command | None:
    return effect.what if isinstance(effect, Run) and isinstance(effect.what, shell.Command) else None


def _chain(effect: Effect) -> int | None:
    return command.chain if (command := _command(effect)) else None


def _choices(text: str) -> list[list[commands.Words]]:
    """The commands of "a && b || c", as [[a, b], [c]]."""
    choices: list[list[commands.Words]] = [[]]
    for command in shell.parse(text):
        choices[-1].append(command.prefix + command.words)
        choices += [[]] if command.operator == "||" else []
    return [choice for choice in choices if choice]


def _runs(named: str, run: Run, *, is_banned: bool) -> bool:
    wanted = _choices(named)[0][0]
    return _is(wanted, run, by_runner=not is_banned or commands.is_a_task(wanted))


def _is(wanted: commands.Words, run: Run, *, by_runner: bool = True, loosely: bool = False) -> bool:
    if isinstance(run.what, ToolCall):
        return commands.is_call(wanted, run.what)
    prefix, words = run.what.prefix[:64], run.what.words
    wrapped = [prefix[n:] + words for n, word in enumerate(prefix) if word.endswith(wanted[0])]
    started = [words, *(commands.behind_runner(words) if by_runner else ())]
    spellings = [each for some in started for each in commands.spellings(some, run.path)]
    scripts = commands.scripts(words) if loosely else []
    return any(commands.begins(wanted, each) for each in (*spellings, *scripts, *wrapped))


def _has(needed: commands.Words, run: Run) -> bool:
    if isinstance(run.what, ToolCall):
        return commands.has_arguments(needed, run.what)
    return commands.has(needed, run.what.prefix, run.what.words)


def _count(source: str, text: str) -> int:
    return sum(1 for _ in islice(pattern(source).finditer(text.encode(errors="replace").decode()), 200))


def _offence(effect: Effect) -> str:
    if isinstance(effect, Edit):
        return f"{effect.path} {effect.added}"
    return str(effect.what) if isinstance(effect.what, ToolCall) else " ".join(effect.what.words)
