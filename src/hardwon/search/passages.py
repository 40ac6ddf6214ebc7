"""The text and the terms by which a task or a step is found."""

from __future__ import annotations

from hardwon.records import Step
from hardwon.store.passages import Passage
from hardwon.text import actions
from hardwon.text.quoting import without_guidance
from hardwon.text.words import terms


def index_terms(*texts: str) -> list[str]:
    return terms(without_guidance("\n".join(texts)), characters=True)


def step_terms(step: Step) -> list[str]:
    return index_terms(signals_of(step), shown_by(step))


def shown_by(step: Step) -> str:
    """What was seen or said."""
    return without_guidance(f"{step.observation}\n{step.page}" if step.page else step.observation)


def signals_of(step: Step) -> str:
    """What was done, and where."""
    # Not the printed call, whose escapes would join an "n" to the first word of every line.
    parts = getattr(step.action, "name", ""), *actions.values(step.action), *step.signals.values()
    return without_guidance("\n".join(filter(None, parts)))


def place_of(step: Step) -> str:
    """Equal for two looks at one thing: the page's address and title, or else the action."""
    page = " ".join(filter(None, map(step.signals.get, ("url", "title"))))
    return page or ("" if step.action is None else actions.identity(step.action))


def passage_text(passage: Passage) -> str:
    return without_guidance("\n".join([str(part) for part in passage.parts if part]))
