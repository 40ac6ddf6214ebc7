"""The text that a command carries, such as a commit's message. It is written for one occasion."""

from __future__ import annotations

from itertools import pairwise

from hardwon.memories.experience.differences import likeness, parts, with_line
from hardwon.records import Action
from hardwon.text import actions, shell


def messages(action: Action | None) -> dict[str, str]:
    """Each with its quotes, by its option."""
    found = (pair for part in parts(actions.command_line(action or "")) for pair in pairwise(part.words))
    return {option: text for option, text in found if option in shell.MESSAGE_OPTIONS and text[0] in "\"'"}


def without_messages(action: Action, of: Action | None = None) -> Action:
    """With a mark in place of each of its own messages, or of those of another action."""
    line = bare = actions.command_line(action)
    for text in messages(of or action).values():
        bare = bare.replace(text, '"…"')
    return action if bare == line else with_line(action, bare)


def resumed(action: Action, retry: Action) -> Action:
    """What is left of `commit && push`, if the retry that worked did not commit again."""
    line = actions.command_line(action)
    own, again = parts(line), parts(actions.command_line(retry))
    done = [n for n, part in enumerate(own[:-1]) if set(part.words[2:]) & shell.MESSAGE_OPTIONS]
    if not done or any(each.words[:2] == own[done[0]].words[:2] for each in again):
        return action
    rest = own[done[0] + 1 :]
    if not messages(action) or not any(likeness(a.words, b.words) >= 0.5 for a in rest for b in again):
        return action
    moves = "".join(f"{' '.join(part.words)} && " for part in own[: done[0]] if part.words[0] == "cd")
    return with_line(action, moves + line[rest[0].spans[0][0] :])
