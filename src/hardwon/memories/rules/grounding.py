"""Check an agent's line: that the user typed its quote, and that its wording goes no further."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from hardwon.classes import NamedTuple
from hardwon.memories.rules.reversal import reverses
from hardwon.records import EpisodeInfo, Step
from hardwon.search.keywords import keywords
from hardwon.text.patterns import regex
from hardwon.text.prohibitions import NEGATION, prohibitions
from hardwon.text.quoting import shorten
from hardwon.text.tokens import DETERMINERS
from hardwon.text.typed import typed_words
from hardwon.text.words import UNSPACED, fold, words

_LONGEST_SENTENCE = 600
_FREE_WORDS = 4  # that a rule may add to the user's, since a correction seldom names its whole subject
_COPIED_WORDS = 3  # in a row, which show that wording was taken from somewhere

_SENTENCE_END = regex(
    r"(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\b\w\.)\s+|(?<=[。！？])|\n\s*\n|\n(?=\s*[-*•\d])"
)
_GAP = regex(r"\s*(?:\[(?:\.\.\.|…)\]|\.\.\.|…|[\"”]\s*(?:and|[,;/+])\s*[\"“])\s*")
_CLAUSE_END = regex(r"[;!?。；]|[.:,](?:\s|$)|\b(?:and|also|then|but)\b")
# Code, an option, or a word with a digit, a slash, a dot or the like inside it.
_LITERAL = regex(
    r"(?a)`([^`]+)`|(?<![\w-])(--?[A-Za-z][\w-]*|[\w~$.*/-]*(?:\d|[\w~*.][/\\@_=.|:]+[\w*~]|[\w*]/|/[\w*])[^\s`]*)"
)
_ACCENTED = regex("[\u00c0-\u036f\u1e00-\u1eff]+")  # which would cut a literal in two
_NEGATION = regex(rf"\bwithout\b|{NEGATION.pattern}")  # in folded text
_QUOTED = regex(r'"[^"]+"|[“„][^“”]+[“”]|«[^»]+»|「[^」]+」')
_PATH = regex(r"(?<![^\s`\"'“(])(?:[\w.-]+/)+([\w-][\w.-]*\.[A-Za-z]\w*)(?![\w/-])")
_LETTER_AND_DIGIT = regex(r"(?<=[a-z])(?=\d)|(?<=\d)(?=[a-z])")
_NUMBERS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_PARTICLES = frozenset({"up", "down", "out", "off", "back", "away"})
# A negation that forbids, unlike those of a complaint: "you didn't run it", "why don't you run it".
_FORBIDS = regex(
    r"(?<!why )(?<!you )\b(?:never|do ?n['’o]?t|nie|niemals|jamais|nunca|nooit|никогда)\b|不要|禁止"
)
_CLAUSES = regex(r"(?i)([,;] (?:and |then )*| and (?=always|never|.*(?:from now on|in future)))")
# Such a clause is no order, and may say when a rule holds or what the user thinks of it.
_CONTEXT = regex(
    r"\?$|^(?:if|when\w*|unless|until|except|but|only|in|for|on|before|after|because|i|we|you|it|this|that)\b"
)


class Statement(NamedTuple):
    """Where the user typed a quote."""

    step: int | None  # None: in the task
    turn: str  # all that they typed there
    sentence: str  # the whole sentences that the quote is from
    negated: bool  # the quote leaves out a "never" or the like that stands just before it
    reported: bool = False  # the user put it in quotation marks, and said something about it

    def besides(self, wording: str, quote: str) -> str:
        """What to tell with a rule's wording, unless that is just the same.

        The sentence may begin or end with an order for that moment, which later sessions must not follow.
        """
        parts, subject = _CLAUSES.split(self.sentence), set(keywords(f"{wording} {quote}"))
        kept = [
            n
            for n, clause in enumerate(map(fold, parts))
            if n % 2 == 0
            and (subject & {*keywords(clause)} or _NEGATION.search(clause) or _CONTEXT.search(clause))
        ]
        told = "".join(parts[kept[0] : kept[-1] + 1]) if kept else self.sentence
        return told * (words(wording) != words(told))


def find_quote(quote: str, episode: EpisodeInfo, steps: Sequence[Step]) -> Statement | None:
    """The latest turn that holds it."""
    turns: list[Step | EpisodeInfo] = [*reversed(steps), episode]
    for said in turns:
        if (turn := typed_words(said)) and (statement := locate(quote, turn)):
            return statement._replace(step=said.index if isinstance(said, Step) else None)
    return None


def locate(quote: str, turn: str) -> Statement | None:
    """Case, spacing and punctuation may differ, and words may be skipped by "…" or between two quotes."""
    quote, turn = (unicodedata.normalize("NFC", each) for each in (quote, turn))
    parts = [_pattern(part) for part in _GAP.split(quote) if words(part)]
    if not parts or not (span := _span(parts, turn)):
        return None
    start, end = span
    ends = [found.end() for found in _SENTENCE_END.finditer(turn)]
    first = max((at for at in ends if at <= start), default=0)
    last = min((at for at in ends if at >= end), default=len(turn))
    lead = _CLAUSE_END.split(turn[first:start])[-1].split()[-2:]
    sentence = shorten(" ".join(turn[first:last].split()), _LONGEST_SENTENCE)
    reported = any(
        quoted.start() < start and end < quoted.end() and len(words(sentence)) > len(words(quoted[0])) + 2
        for quoted in _QUOTED.finditer(turn)
    )
    return Statement(None, turn, sentence, bool(_NEGATION.search(fold(" ".join(lead)))), reported)


def as_typed(text: str, statement: Statement) -> str:
    """A file that the user named, without the folders that the agent added: those came from a tool."""
    paths = {found[0]: found[1] for found in _PATH.finditer(text)}
    names = list(paths.values())

    def typed(path: re.Match[str]) -> str:
        bare = re.search(rf"(?ai)(?<![\w/\\.-])(?:\./)?{re.escape(path[1])}(?![\w/-])", statement.turn)
        is_alone = names.count(path[1]) == 1 and text.count(path[1]) == text.count(path[0])
        return path[1] if bare and is_alone and path[0].removeprefix("./") not in statement.turn else path[0]

    return _PATH.sub(typed, text)


def goes_beyond(text: str, statement: Statement, others: Iterable[str], earlier: str = "") -> str:
    """Why the user must approve this wording, or nothing. `others` are the texts that they did not type.

    Those may quote the `earlier` wording that it changes, as a hold does, so its words show no copying.
    """
    turn, wanted = _spellings(statement.turn), keywords(text)
    known = set(keywords(turn))
    if statement.reported:
        return "you quoted its words, which may be someone else's"
    for literal in _literals(text):
        if not re.search(rf"(?<![a-z\d]){re.escape(fold(literal))}(?![a-z\d])", turn):
            return "it has a command, address, path or number that you did not type"
    if (statement.negated or _is_forbidden(wanted, statement.sentence)) and not _NEGATION.search(fold(text)):
        return "it drops the negation in what you typed"
    if reverses(text, statement.sentence):
        return "it seems to reverse what you typed"

    new = {word for word in wanted if not _among(word, known)}
    clauses = [set(keywords(clause)) for clause in _CLAUSE_END.split(text)]
    if (
        new == set(wanted)
        or len(new) > max(_FREE_WORDS, len(set(wanted) - new))
        or any(len(clause) > 1 and clause <= new for clause in clauses)
    ):
        return "it has a subject that your words do not"
    if _copied(
        wanted, new - {*keywords(earlier)} - _PARTICLES - _abbreviated(wanted, statement.turn), others
    ):
        return "its wording comes from a tool's output or a paste"
    return ""


def untyped(episode: EpisodeInfo, steps: Sequence[Step]) -> Iterator[str]:
    """All that the agent was shown. The user's turn is among it, but holds none of a rule's new words."""
    yield from (episode.task, episode.observation)
    yield from (f"{step.observation}\n{step.page}" for step in steps if step.role != "assistant")


def sentences(text: str) -> set[tuple[str, ...]]:
    """The words of each, so that two texts can be compared whatever their markup."""
    parts = _SENTENCE_END.split(re.sub(r"(?m)^\s*(?:#.*|[-*+•]\s|\d+[.)]\s)", "\n\n", text))
    return {tuple(word for word in words(part) if word not in DETERMINERS) for part in parts} - {()}


def stances(text: str) -> dict[str, bool]:
    """Its keywords, each with whether it comes after a negation in its clause."""
    found: dict[str, bool] = {}
    for clause in _CLAUSE_END.split(text):
        for n, part in enumerate(_NEGATION.split(fold(clause))):
            found |= dict.fromkeys(keywords(part), n > 0)
    return found


def _pattern(quote: str) -> re.Pattern[str]:
    pieces = re.findall(rf"[{UNSPACED}]|[^\W_{UNSPACED}]+", quote)
    edge = rf"[^\W_{UNSPACED}]"
    before, after = (
        f"(?{side}!{edge})" * bool(re.match(edge, p)) for side, p in (("<", pieces[0]), ("", pieces[-1]))
    )
    return re.compile(before + r"[\W_]{0,40}".join(map(re.escape, pieces)) + after, re.IGNORECASE)


def _span(parts: Sequence[re.Pattern[str]], turn: str) -> tuple[int, int] | None:
    spans = [(0, 0)]
    for part in parts:
        if not (found := part.search(turn, spans[-1][1])):
            return None
        spans.append(found.span())
    return spans[1][0], spans[-1][1]


def _literals(text: str) -> Iterator[str]:
    """Piece by piece, since `uv add` is in "add it with uv"."""
    for code, word in _LITERAL.findall(_ACCENTED.sub(lambda letters: fold(letters[0]), text)):
        for piece in (code or word).split():
            if (bare := piece.strip("\"'“”‘’()[].,;:!?。，*/")) and bare.lower() not in (
                "e.g",
                "i.e",
                "and/or",
            ):
                yield bare


def _spellings(turn: str) -> str:
    """Folded, and once more with "python3.12" and "up2date" taken apart and "two" as a digit."""
    folded = fold(turn)
    said = set(words(folded))
    digits = [str(n) for n, name in enumerate(_NUMBERS) if name in said]
    return " ".join([folded, _LETTER_AND_DIGIT.sub(" ", folded), *digits])


def _is_forbidden(wanted: Sequence[str], sentence: str) -> bool:
    """Whether a rule's words are just those of something that the sentence forbids."""
    return any(
        set(wanted) <= set(keywords(clause)) and each.is_in(wanted)
        for clause in _CLAUSE_END.split(fold(sentence))
        if _FORBIDS.search(clause)
        for each in prohibitions(clause)
    )


def _abbreviated(wanted: Sequence[str], turn: str) -> set[str]:
    """The words whose initials the user typed, as "PR" for "pull request"."""
    initials = "".join(word[0] for word in wanted)
    found = ((initials.find(short.lower()), len(short)) for short in re.findall(r"\b([A-Z]{2,3})s?\b", turn))
    return {word for at, length in found if at >= 0 for word in wanted[at : at + length]}


def _among(word: str, known: set[str]) -> bool:
    """A long word counts in any of its forms, whatever the language."""
    return word in known or (
        len(word) > 4 and word.isalpha() and any(other[:5] == word[:5] for other in known)
    )


def _copied(wanted: Sequence[str], new: set[str], others: Iterable[str]) -> bool:
    runs = (wanted[n : n + _COPIED_WORDS] for n in range(len(wanted) - 1))
    telltale = [f" {' '.join(run)} " for run in runs if len(new.intersection(run)) > 1]
    texts = (f" {' '.join(keywords(other))} " for other in others) if telltale else ()
    return any(run in text for text in texts for run in telltale)
