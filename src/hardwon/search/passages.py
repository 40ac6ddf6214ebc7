"""The text and the terms by which a task or a step is found."""

from __future__ import annotations

from collections import Counter

from hardwon.records import Step
from hardwon.search.sentences.tokens import FUNCTION_WORDS
from hardwon.store import Transaction
from hardwon.store.episodes import StoredEpisode
from hardwon.store.passages import Passage
from hardwon.text import actions
from hardwon.text.quoting import without_guidance
from hardwon.text.words import terms, words

_MOST_REPEATS = 3  # more add nothing to a rank, and a log can repeat a word thousands of times


def index_terms(*texts: str) -> list[str]:
    counts = Counter(terms(without_guidance("\n".join(texts)), characters=True))
    return [term for term, count in counts.items() for _ in range(min(count, _MOST_REPEATS))]


def step_terms(step: Step) -> list[str]:
    return index_terms(signals_of(step), shown_by(step))


def telling(text: str) -> list[str]:
    """The terms of a text, without those that only hold an English sentence together."""
    return terms(" ".join(word for word in words(text) if word not in FUNCTION_WORDS))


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


def read_passage(tx: Transaction, passage: Passage) -> tuple[StoredEpisode, str]:
    episode = tx.episodes.get(passage.episode)
    assert episode is not None
    parts: tuple[object, ...] = episode.info.task, episode.info.observation
    if passage.step is not None:
        [step] = tx.episodes.steps(episode.ref, passage.step, passage.step + 1)
        parts = step.action, *step.signals.values(), step.observation, step.page
    return episode, without_guidance("\n".join(str(part) for part in parts if part))
