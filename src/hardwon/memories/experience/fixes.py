"""Fixes: a failed action, its error, and the later actions that made that error go."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence, Set
from functools import cached_property

from hardwon.classes import dataclass
from hardwon.memories.experience import causes, names
from hardwon.memories.experience.copied import was_copied
from hardwon.memories.experience.differences import (
    Change,
    difference,
    parts,
    split_folder,
    trimmed,
    with_line,
)
from hardwon.memories.experience.messages import messages, resumed, without_messages
from hardwon.memories.experience.trajectory import is_action
from hardwon.memories.experience.trap_keys import keys_of, quoting_key
from hardwon.records import Action, Step
from hardwon.text import actions, shell
from hardwon.text.failure_kinds import is_check, is_passing, is_restore, unmasked
from hardwon.text.failures import cause_line
from hardwon.text.patterns import regex
from hardwon.text.words import digest, terms, words

WINDOW = 32  # steps after a failure in which its fix may come
_MOST_STEPS = 3
_MOST_WORDS = 40
_PORTABLE_CHARS = 300
_LOOKS = regex(r"(?:python[\d.]*|node|ruby) -[ce] |\| *(?:grep|jq|rg|wc)\b|--help\b")
_TEXT = regex(rf"""\n| (?:{"|".join(shell.MESSAGE_OPTIONS)}) ["']""")
_SCRIPT = regex(r"\.(?:py|sh|js|ts|rb|pl|R)$")
_MISSING = regex(r"(?i)(?:not|n.t) (?:be )?(?:find|found|locate|resolve|installed)|no module|missing|no such")
_INSTALLS = regex(r"(?<![\w/.-])(?:install|i|ci|sync|tidy)(?![\w/.-])")
_ROUTINE = regex(r"git (?:add|commit|push)\b")  # comes next whatever went before
_TIDIES = regex(r"(?<![a-z])(?:fix|fmt|format|write)(?![a-z])")
_NO_SUCH_CHECK = regex(r"(?i)not found|(?:missing|unknown|no such) (?:script|task|command)|no rule to make")
# fmt: off
_ERROR_WORDS = frozenset({
    "bash", "bin", "can", "cannot", "code", "command", "could", "directory", "error", "exception", "exit",
    "failed", "failure", "fatal", "file", "first", "found", "has", "invalid", "line", "named", "no", "not",
    "run", "sh", "status", "such", "try", "unknown", "use", "usr", "was", "you",
})
# fmt: on


@dataclass(frozen=True)
class Fix:
    failure: Step
    remedy: tuple[Step, ...]

    @property
    def failed_action(self) -> Action:
        return _action(self.failure)

    @cached_property
    def error(self) -> str:
        return cause_line(self.failure.observation)

    @cached_property
    def change(self) -> Change | None:
        """What was different about the retry. None if there was none, so that the fix is a guess."""
        return _change(self.failure, self.remedy[-1])

    @property
    def confirmed(self) -> bool:
        return self.change is not None

    @cached_property
    def preparation(self) -> tuple[Action, ...]:
        """What was done before the retry, without the folder that it shared with the failed action."""
        here, done = split_folder(self.failed_action)[0], []
        for step in self.remedy[:-1] if self.confirmed else self.remedy:
            folder, rest = split_folder(whole := trimmed(_action(step)))
            anywhere = folder.startswith("cd /") and is_restore(actions.command_line(rest))
            done.append(rest if folder == here or anywhere else whole)
        return tuple(done)

    def placed(self, steps: Sequence[Action], action: Action) -> list[Action]:
        """Its preparation, in the folder of this action."""
        here, there = (split_folder(each)[0] for each in (action, self.failed_action))
        return [
            with_line(step, here + actions.command_line(step))
            if here and there and split_folder(_action(past))[0] == there
            else step
            for step, past in zip(steps, self.remedy, strict=False)
        ]

    @cached_property
    def actions(self) -> tuple[Action, ...]:
        if self.change is None:
            return self.preparation
        retry = self.change.made_on(self.left_of(self.failed_action), self.error)
        return *self.preparation, retry or _action(self.remedy[-1])

    def left_of(self, action: Action) -> Action:
        """The part of a failed action that is to be tried again."""
        return resumed(action, _action(self.remedy[-1])) if self.confirmed else action

    @property
    def answers(self) -> bool:
        """Whether more speaks for it than that it came next."""
        first = self.remedy[0]
        return self.confirmed or _answers(first, self.failure) or _stands_in(first, self.failure)

    @property
    def id(self) -> str:
        """Equal where the same trap was mended alike, whatever the failed action was about."""
        gist = "guess" if self.change is None else self.change.gist
        return digest("fix", causes.pattern(self.failure), gist, *map(actions.identity, self.preparation))

    @property
    def cue(self) -> list[str]:
        return failure_cue(self.failure, self.error) + self.trap_keys

    @cached_property
    def trap_keys(self) -> list[str]:
        if change := self.change:
            where = " ".join(change.edits[0].command) if change.edits and not change.within else None
            return [quoting_key(change.quoted)] if change.quoted else keys_of(where or self.failed_action)
        return keys_of(self.failed_action, narrow=True) if self.confirmed and self.preparation else []


def failure_cue(failure: Step, error: str) -> list[str]:
    verb, things = names.phrase(_action(failure))
    done = [f"did_{term}" for term in terms(" ".join((verb, *things)))[:12]]
    return terms(causes.cause_of(error)) + done + ["lacks_dependency"] * causes.lacks_dependency(failure)


def find_fixes(steps: Sequence[Step], corrected: Set[int] = frozenset()) -> dict[int, Fix | None]:
    """For each failed step, what made its error go, if that can be told and done again elsewhere."""
    found: dict[int, Fix | None] = {}
    for index, (fix, sure) in _accounts([*map(unmasked, steps)], WINDOW).items():
        teaches = fix and sure and causes.is_telling(fix.failure) and not _looks_back(fix)
        teaches = teaches and fix and corrected.isdisjoint(step.index for step in fix.remedy)
        found[index] = without_copied(fix, steps) if fix and teaches else None
    return found


def _looks_back(fix: Fix) -> bool:
    """A check is run with the work set aside to see whether it failed before, which mends nothing."""
    lines = (actions.command_line(_action(step)) for step in fix.remedy)
    return is_check(fix.failed_action) and any("git stash" in line for line in lines)


def without_copied(fix: Fix, run: Sequence[Step]) -> Fix | None:
    """A command that was only copied from a file or a page gets no credit when a passing error clears."""
    if not is_passing(fix.failure.observation):
        return fix
    kept = tuple(step for step in fix.remedy if not was_copied(step, fix.failed_action, run))
    return Fix(fix.failure, kept) if fix.remedy[-1] in kept else None


def wasted_steps(steps: Sequence[Step]) -> frozenset[int]:
    """The steps that a run spent casting about between a failure and its fix, and that were no part of it."""
    wasted: set[int] = set()
    useful: set[int] = set()
    attempts = {step.index: actions.identity(_action(step)) for step in steps if is_action(step)}
    began: dict[str, int] = {}
    accounts = _accounts(steps, 2 * WINDOW)
    for index, (fix, _) in accounts.items():
        failed = began.setdefault(attempts[index], index)  # it may have been retried in vain
        if fix is None or not fix.confirmed:
            continue
        remedy = {step.index for step in fix.remedy}
        if any(index < n < max(remedy) and attempts[n] == attempts[index] for n in accounts):
            continue
        del began[attempts[index]]
        if failed in wasted and max(remedy) not in useful:
            continue  # it mended something that it need not have tried
        useful |= remedy
        between = {n for n in attempts if failed < n < max(remedy)}
        # Unless a retry showed them to be useless, one or two more steps may be the procedure going on.
        wasted |= between if len(between - remedy) > 2 else {n for n in between if n < index}
    return frozenset((wasted - useful) | _copied_in_outages(steps))


def _copied_in_outages(steps: Sequence[Step]) -> set[int]:
    taken = [step for step in steps if is_action(step)]
    copied: set[int] = set()
    for n, failure in enumerate(taken):
        if not failure.ok and is_passing(failure.observation):
            failed = _action(failure)
            for step in taken[n + 1 : n + 1 + WINDOW]:
                if actions.same(_action(step), failed):
                    break
                if was_copied(step, failed, steps):
                    copied.add(step.index)
    return copied


def _accounts(steps: Sequence[Step], window: int) -> dict[int, tuple[Fix | None, bool]]:
    # An interruption fails by design, and mends nothing.
    taken = [step for step in steps if is_action(step) and not actions.interrupts(_action(step))]
    return {
        step.index: _account(
            step, [s for s in taken[n + 1 : n + 1 + window] if s.index <= step.index + window]
        )
        for n, step in enumerate(taken)
        if not step.ok
    }


def _account(failure: Step, after: list[Step]) -> tuple[Fix | None, bool]:
    """How the run got past a failure, and whether nothing else, such as an edit, could have done it."""
    reads = actions.only_reads(_action(failure))
    if reads and not causes.cause(failure):  # a search that found nothing has its answer
        return None, False
    since: list[Step] = []  # the last try that failed
    tried, end = failure, None
    for step in (step for step in after if not _ran_together(step, failure)):
        change = _change(failure, step)
        if (change is not None or not step.ok) and causes.recurs(failure, step):
            since, tried = [], step
        elif change is None or (change and _only_prepares(step, change, failure, after)):
            since.append(step)
        elif not change or causes.ran(step):
            end = step
            break
    changes = [step for step in since if step.ok and _may_mend(step, failure)]
    changes = [step for step in changes if not (end and _ran_together(step, end))]
    changes = [*{actions.identity(trimmed(_action(step))): step for step in changes}.values()]
    changes.sort(key=lambda step: step.index)
    pointed = _pointed_at(failure, changes, since)

    if end is None:
        return _guess(failure, tried, since, changes), True
    named = [step for step in pointed if not _is_edit(step) or _is_portable(step)]
    if change := _change(failure, end):
        replaced = (edit.old[0] for edit in change.edits if edit.old)
        blamed = change.quoted or any(
            old in causes.cause(failure) for old in (*replaced, *change.renamed[:1])
        )
        return Fix(failure, (*([] if change.quoted else named), end)), bool(blamed) or changes == named
    edited = any(map(_is_edit, changes))
    if passing := is_passing(causes.cause(failure)):  # it may have cleared by itself, and no file had a part
        changes = [s for s in changes if not any(map(names.is_identifier, names.phrase(_action(s)).things))]
    if remedy := pointed or changes[-_MOST_STEPS:]:
        if edited:
            sure = named == remedy and all(_is_edit(step) or _installs(step) for step in named)
        else:
            sure = bool(pointed) or len(changes) <= _MOST_STEPS
        return Fix(failure, (*remedy, end)), sure
    # Someone else may have stepped in, or a change in one batch with either try.
    alone = all(actions.only_reads(_action(s)) for s in after if tried.index < s.index < end.index)
    at_once = end.index - tried.index <= len(since) + 2 and actions.same(_action(end), _action(failure))
    return Fix(failure, (end,)) if end.ok and (passing or (alone and at_once)) else None, not edited


def _only_prepares(step: Step, change: Change, failure: Step, after: Sequence[Step]) -> bool:
    """`git stash` is much like `git pull`, but took no place of it if the pull comes next."""
    following = [later for later in after if later.index > step.index][:1]
    again = any(later.ok and actions.same(_action(later), _action(failure)) for later in following)
    return again and any(edit.old and edit.new for edit in change.edits)


def _guess(failure: Step, tried: Step, since: Sequence[Step], changes: Sequence[Step]) -> Fix | None:
    """With no retry nothing shows that it worked. So it must answer the error, or have come at once."""
    if not changes or (actions.only_reads(_action(failure)) and "No such file" in failure.observation):
        return None  # that look has its answer
    if _stands_in(first := changes[0], failure):
        return Fix(failure, (first,))
    if _is_edit(first) or _runs_another_file(first, failure):
        return None
    at_once = (
        first is since[0] and first.index <= tried.index + 2 and not actions.only_reads(_action(failure))
    )
    if is_check(_action(failure)):  # what follows a failed check is mostly the next thing to do
        replaces = _NO_SUCH_CHECK.search(causes.cause(failure)) and is_check(_action(first))
        mends = _TIDIES.search(actions.command_line(_action(first))) or _installs(first)
        at_once = bool(first in since[:3] if replaces else at_once and mends)
    if not actions.command_line(_action(first)):  # a tool that is given something new is the next job
        at_once &= all(
            value in f"{failure.action} {failure.observation}" for value in actions.values(first.action)
        )
    at_once &= not _ROUTINE.match(actions.command_line(_action(first)))
    moves_on = not set(keys_of(_action(failure))).isdisjoint(keys_of(_action(first)))
    return Fix(failure, (first,)) if (at_once or _answers(first, failure)) and not moves_on else None


def _stands_in(step: Step, failure: Step) -> bool:
    """Whether it delivers the failed command's message, and no other text, in another way."""
    bare = actions.command_line(without_messages(_action(step), of=_action(failure)))
    return (
        bool(messages(failure.action))
        and "…" in bare
        and len(bare) <= _PORTABLE_CHARS
        and len(parts(bare)) == 1
        and not any(" " in word or "\n" in word for word in parts(bare)[0].words)
    )


def _answers(step: Step, failure: Step) -> bool:
    """Whether it installs what is missing, is what the output proposes, or acts on what the error names."""
    error, (verb, things) = causes.cause(failure), names.phrase(_action(step))
    return bool(
        (_installs(step) and _MISSING.search(error))
        or (things and " ".join((verb, *things[:2])) in failure.observation)
        or (things and len(things) <= 3 and names.is_identifier(things[-1]) and things[-1] in error)
    )


def _change(failure: Step, later: Step) -> Change | None:
    failed, other = _action(failure), _action(later)
    change = difference(resumed(failed, other), other, causes.cause(failure), failure.observation[-4000:])
    looks = change and not change.quoted and actions.only_reads(other) and not actions.only_reads(failed)
    return None if looks else change


def _may_mend(step: Step, failure: Step) -> bool:
    """A shell's error is not mended by a tool that keeps notes, nor by a look at it."""
    action, line = _action(step), actions.command_line(_action(step))
    if actions.only_reads(action) or (_LOOKS.search(line) and not _is_edit(step)) or "--no-verify" in line:
        return False
    return bool(line) or _is_edit(step) or " " not in actions.command_line(_action(failure))


def _is_edit(step: Step) -> bool:
    """Whether it carries a file's text, a script or a message, which are of use only once."""
    line = actions.command_line(_action(step))
    return bool(actions.file_of(_action(step))) or len(line) > _PORTABLE_CHARS or bool(_TEXT.search(line))


def _is_portable(edit: Step) -> bool:
    file, text = actions.file_of(_action(edit)), " ".join(actions.values(edit.action))
    return (
        file[:1].isalnum() and ":" not in file and len(text) <= _PORTABLE_CHARS and "\n" not in text.strip()
    )


def _installs(step: Step) -> bool:
    return any(
        _INSTALLS.search(" ".join(part.words[1:4])) for part in parts(actions.command_line(_action(step)))
    )


def _runs_another_file(step: Step, failure: Step) -> bool:
    verb, things = names.phrase(_action(step))
    return any(
        f.rpartition("/")[2] not in causes.cause(failure) for f in filter(_SCRIPT.search, (verb, *things))
    )


def _pointed_at(failure: Step, changes: Sequence[Step], everything: Sequence[Step]) -> list[Step]:
    """The changes that name what the error names. A word counts the less, the more of the steps use it."""
    error = causes.cause(failure)
    distinctive = {word for word in words(error) if len(word) > 1 and not (word.isdigit() and len(word) < 3)}
    distinctive -= _ERROR_WORDS | names.FUNCTION_WORDS
    if "not found" not in error:  # a program signs its errors with its name
        distinctive.discard(names.phrase(_action(failure)).verb)

    def named(step: Step) -> set[str]:
        verb, things = names.phrase(_action(step))
        own = words(" ".join((verb, *things)))[:_MOST_WORDS]
        found = {word for word in distinctive if word in (" ".join(own) if len(word) > 3 else own)}
        return found | ({""} if not actions.only_reads(_action(step)) and _answers(step, failure) else set())

    names_in = {step.index: named(step) for step in everything} if changes else {}
    spread = Counter(word for found in names_in.values() for word in found)
    scores = [sum(1 / spread[word] for word in names_in[step.index]) for step in changes]
    bar = max(0.3, max(scores, default=0.0) / 2)
    return [step for step, score in zip(changes, scores, strict=True) if score >= bar][-_MOST_STEPS:]


def _ran_together(one: Step, other: Step) -> bool:
    return one.batch is not None and one.batch == other.batch


def _action(step: Step) -> Action:
    assert step.action is not None
    return step.action
