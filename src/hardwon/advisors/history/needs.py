"""What the present step asks for, and the lines of an earlier one that would answer it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from hardwon.records import Situation, Step
from hardwon.search.passages import shown_by, telling
from hardwon.text import actions, shell
from hardwon.text.chunks import sentences
from hardwon.text.words import fold, terms

_MOST_NEEDS, _MOST_TERMS = 2, 8
_ENDS = 600  # characters at each end of a long text, which is where it asks
_LONGEST_REQUEST, _LONGEST_ANSWER, _MOST_LINES = 160, 240, 4
_MOST_PLACES = 12  # in one step; a word that it uses more often than this leads nowhere
_REQUEST = re.compile(
    r"(?i)(?:^|[:,]\s|\bplease\s|\b(?:must|to)\s(?=enter|provide))\W{0,3}"
    r"(?:(?:re-?)?enter|provide|specify|supply|fill in|type in|type(?= (?:the|your))|what is|what was)\s"
    r"|\s(?:is|are) (?:required|needed)\b|^missing required\b|^(?:what|which|where|who)\b.*\?$|？$|请输入"
)
# How one asks, which says nothing of what is asked for.
_ASKING = frozenset(
    terms(
        "please enter reenter re provide specify supply fill type required needed need missing error continue"
        " proceed tell remind give show remember recall again earlier saw see found said told mentioned know"
        " want like thanks thank yes here s t ll d m ve"
    )
)
_VALUE = re.compile(r"[\w@./-]*[\d@][\w@./-]*|(?:(?<=[:=：])|(?<=\bis )|(?<=\bwas )) ?[\w\"'`/][^\s,;]*")


@dataclass(frozen=True, slots=True)
class Need:
    terms: tuple[str, ...]

    @property
    def least(self) -> int:
        """The terms that an answer must hold."""
        return max(min(2, len(self.terms)), (len(self.terms) + 1) // 2)

    def searches(self) -> list[tuple[str, ...]]:
        pairs = [*pairwise(self.terms), *zip(self.terms, self.terms[2:], strict=False)][:_MOST_TERMS]
        return [self.terms, *pairs] if len(self.terms) > 2 else [self.terms]


@dataclass(frozen=True, slots=True)
class Answer:
    step: int
    text: str
    covered: int  # terms of the need
    values: frozenset[str]

    @property
    def frame(self) -> frozenset[str]:
        """Equal for two readings of one thing, whatever its value was."""
        return frozenset(terms(_VALUE.sub(" ", self.text)))


def needs(situation: Situation) -> list[Need]:
    """A draft names what it acts on, a user asks, and a page or a program asks for input."""
    last = situation.steps[-1]
    if (draft := situation.draft) is not None:
        # A command line or a file's content is complete as it stands.
        spelled = " ".join(actions.values(draft))
        asks = (
            []
            if shell.command_line(draft) and not isinstance(draft, str) or shell.file_of(draft)
            else [spelled]
        )
    elif last.role == "user":
        said = _sentences(last)
        asks = [s for s in said if s.endswith(("?", "？")) or _REQUEST.search(s)] or said[-1:] * (
            len(said) < 3
        )
    elif last.action is not None and not (shell.file_of(last.action) or _prints_files(last)):
        asks = [sentence for sentence in _sentences(last) if _is_request(sentence)]
    else:
        return []
    wanted = (
        tuple(dict.fromkeys(term for term in telling(ask) if term not in _ASKING))
        for ask in asks
        if len(ask) <= _LONGEST_REQUEST
    )
    return [Need(each) for each in dict.fromkeys(wanted) if 0 < len(each) <= _MOST_TERMS][-_MOST_NEEDS:]


def answers(need: Need, step: Step) -> Iterator[Answer]:
    """Each shortest run of lines that holds enough of the need's terms, and a value."""
    wanted, text = set(need.terms), shown_by(step)
    # A stem can end in a letter that its word lacks.
    starts = [term[:-1] if len(term) > 3 else term for term in wanted]
    if sum(start in folded for folded in [fold(text)] for start in starts) < need.least:
        return
    lines = sentences(text)
    places = [n for n, line in enumerate(map(fold, lines)) if any(start in line for start in starts)]
    for first in places if len(places) <= _MOST_PLACES else _fullest(places, lines, starts):
        covered, best = set[str](), None
        for last in range(first, min(first + _MOST_LINES, len(lines))):
            span = "\n".join(lines[first : last + 1])
            covered = wanted.intersection(terms(span[:_LONGEST_ANSWER], characters=True))
            if len(span) > _LONGEST_ANSWER or not covered or _is_request(lines[last]) or span.endswith("?"):
                break
            # The value stands with the last term that was found, or on the line after it.
            if best is None or len(covered) > best.covered:
                values = {v for value in _VALUE.findall(span) if (v := _plain(value)) and telling(v)}
                values = {value for value in values if not wanted.issuperset(terms(value))}
                if values and len(covered) >= need.least:
                    best = Answer(step.index, span, len(covered), frozenset(values))
        if best:
            yield best


def _fullest(places: list[int], lines: list[str], starts: list[str]) -> list[int]:
    """The lines that hold the rarest of the terms."""
    holding = ([n for n in places if start in fold(lines[n])] for start in starts)
    return min(filter(None, holding), key=len)[:_MOST_PLACES]


def _plain(value: str) -> str:
    return fold(value).strip(" .\"'`")


def _sentences(step: Step) -> list[str]:
    text = shown_by(step)
    return sentences(text if len(text) <= 2 * _ENDS else f"{text[:_ENDS]}\n{text[-_ENDS:]}")


def _is_request(sentence: str) -> bool:
    return len(sentence) <= _LONGEST_REQUEST and bool(_REQUEST.search(sentence))


def _prints_files(step: Step) -> bool:
    """What a file asks, it does not ask of whoever reads it."""
    assert step.action is not None
    return shell.command_line(step.action).split(" ", 1)[0] in ("cat", "grep", "head", "man", "rg", "tail")
