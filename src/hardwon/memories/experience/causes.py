"""The cause of a failure: its words without who reported it and where, and whether it has gone."""

from __future__ import annotations

from hardwon.memories.caching import remembered
from hardwon.records import Action, Step
from hardwon.text import actions, shell
from hardwon.text.failure_kinds import is_complaint
from hardwon.text.failures import cause_line, fingerprint
from hardwon.text.patterns import regex
from hardwon.text.words import words

_REPORTER = regex(
    r"^(?:.{0,200}?(?<![^\s:])(?i:error|fatal)(?: [A-Z]+\d+)?: +(?=\S)"
    r"|(?:.{0,80}? )?(?:-?(?:\S*/)?(?:(?:ba|da|z)?sh|python[\d.]*)|\(eval\))"
    r"(?::[a-z]+)?(?::\d+)?: (?:(?:line )?\d+: )?)"
)
_PLACE = regex(r"""(?<=\w['"`]) (?:(?:imported )?from|in|at|or) [^:]*$""")
_GENERIC_WORDS = """
    a an and assert assertion assertionerror be build code command error errors exception exit exited expect
    expected fail failed failure false fatal found in is job none process received run running script status
    step task test tests the to tobe toequal true with problem problems warning warnings file files
"""
_GENERIC = frozenset(_GENERIC_WORDS.split())
_LACKS = regex(
    r"""(?i)cannot find (?:module|package) ['"]@?\w|no module named|could not locate executable"""
    r"|node_modules/\.bin/|(?<!\S)([\w.-]+): (?:command )?not found$|command not found: (\S+)"
)
_NOT_STARTED = regex(
    r"(?i)command not found|: not found$|no such file or directory|no matches found|permission denied|^usage:"
    r"|(?:invalid|unrecognized|unknown|illegal|unexpected) (?:option|argument|command|flag|token)"
)


def cause_of(line: str) -> str:
    return _PLACE.sub("", _REPORTER.sub("", line.strip()))


def cause(step: Step) -> str:
    return _cause_in(step.observation)


@remembered(64)
def _cause_in(output: str) -> str:
    return cause_of(cause_line(output))


def pattern(step: Step) -> str:
    """Equal for one error whichever of the call's own words it repeats."""
    given = {word.strip("\"'") for value in actions.values(step.action) for word in value[:4000].split()}
    return fingerprint(" ".join("_" if w.strip("\"'`:,") in given else w for w in cause(step).split()))


def is_telling(step: Step) -> bool:
    """Not if it says only that something failed, or is a harness's complaint, which is mended at once."""
    said = (word for word in words(cause(step)) if not word.isdigit())
    # A failed edit as such may tell: a folder can be missing, or a file locked.
    return not is_complaint(None, step.observation) and not _GENERIC.issuperset(said)


def lacks_dependency(failure: Step) -> bool:
    """A program that the agent typed itself is missing from the machine, not from the project."""
    found = _LACKS.search(cause(failure))
    return found is not None and programs(failure.action or "").isdisjoint(found.groups())


def programs(action: Action) -> set[str]:
    return {words[0] for words in shell.commands(actions.command_line(action))} - {"cd", "head", "tail"}


def recurs(failure: Step, later: Step) -> bool:
    """A pipe can hide a failure, so the output of a call that worked is searched too."""
    if not later.ok and pattern(later) == pattern(failure):
        return True
    return len(error := cause(failure)) > 12 and error in later.observation


def ran(step: Step) -> bool:
    """Whether it got far enough for the absence of an earlier error to mean something."""
    return step.ok or not _NOT_STARTED.search(cause(step))
