"""Tell whether an agent's wording of a rule says the opposite of the user's sentence."""

from __future__ import annotations

from collections.abc import Iterator

from hardwon.search.keywords import keywords
from hardwon.text.patterns import regex
from hardwon.text.prohibitions import NEGATION, Prohibition, prohibitions
from hardwon.text.words import fold, terms, words

# All of these are for folded text.
_CLAUSE = regex(r"(?:(?!\b(?:and|but|then)\b)[^,;!?.:。；]|[.:](?!\s|$))+\??|\b(?:and|but|then)\b")
_PREFERS = regex(
    r"(\b(?:prefer\w*|favou?r|use|choose|pick)\b[^,;]{1,60}?) (?:over|in place of)\b"
    r"|(\bprefer (?!not|never|you|us|it|them)\S+) to(?= [^\s,;]+(?:$|[,;]| for\b))"
)
_SKIPS = regex(r"^(?:\W|always|please|just)*(?:skip|omit)\b")
_INTERJECTION = regex(
    r"^\W*(?:no|stop)\b(?= (?:use|run|keep the|we|i|you|it|the|this|that|just|always|please)\b)"
)
# Its negation forbids nothing, as in "you didn't run it", and with none it orders nothing.
_REMARK = regex(
    r"\b(?:why|again|still|there|need|you(?! (?:must|should|may|can|to))|cannot"
    r"|(?:is|are|was|were|did|does|has|have|wo|ca) ?n['’o]?t)\b|\?$"
)
_CONDITION = regex(r"\b(?:without|unless|until|before|after|if|when|except|just|only|ohne|sans|sin)\b")
# With these a wording can name a thing, and have no negation, and still be against it.
_AGAINST = regex(
    r"\b(?:replac|remov|drop|delet|exclud|refrain|prohibit|disallow|deprecat|(?:ban|off|from|free|(?:with)?out)\b)"
    r"|\b(?:minimi[sz]e|zero|clear of)\b|^\W*(?:ask|wait|let)\b|\bonly\b.*\b(?:when|if|after|once)\b"
)
_CHOOSES = regex(r"(?:\W|always|please|just)*(?:use|run|go|prefer|choose|pick)\b")
_ONE_WAY = regex(r"\b(?:directly|plain|bare|raw|by hand|manually)\b")  # is forbidden, and others are not
_ORDERS = frozenset(keywords("please only just use using run ever"))


def reverses(text: str, sentence: str) -> bool:
    """It asks for what the sentence forbids, or forbids just what it orders."""
    mine, theirs = list(_clauses(text)), list(_clauses(sentence))
    asked = terms(" ".join(_plain(each) for each in mine if not _AGAINST.search(each)))
    banned = [ban for each in mine if not _CONDITION.search(each) for ban in prohibitions(each)]
    named = [ban for each in mine for ban in prohibitions(each)]
    wanted = terms(" ".join(map(_plain, theirs)))
    # One that has all of what they want instead names the other thing only beside it.
    instead = (set(keywords(each)) - _ORDERS for each in map(_plain, theirs) if _CHOOSES.match(each))
    agrees = any(each and each <= set(asked) for each in instead)
    is_remark = False
    for clause in theirs:
        # "You edited main, not the branch" is one remark.
        is_remark = bool(_REMARK.search(clause)) or (is_remark and clause.split()[:1] == ["not"])
        if is_remark:
            continue
        if not NEGATION.search(clause):
            if len(words(clause)) > 1 and any(_is_just(ban, clause) for ban in banned):
                return True
        elif agrees or _CONDITION.search(clause) or (_ONE_WAY.search(clause) and not _ONE_WAY.search(text)):
            continue
        elif any(
            ban.is_in(asked) and not ban.is_in(wanted) and not any(ban.is_in(_whole(n)) for n in named)
            for ban in prohibitions(clause)
        ):
            return True
    return False


def may_reverse(text: str, sentence: str) -> bool:
    """Whether the two negate different things, so that only a reader can tell if they agree."""
    mine, theirs = (
        {word for clause in _clauses(each) for ban in prohibitions(clause) for word in ban.subject}
        for each in (text, sentence)
    )
    return bool(mine or theirs) and mine.isdisjoint(theirs)


def _clauses(text: str) -> Iterator[str]:
    for clause in _CLAUSE.findall(_PREFERS.sub(r"\1\2, not", fold(text))):
        yield _SKIPS.sub("never", _INTERJECTION.sub("", clause))


def _plain(clause: str) -> str:
    """What comes before any negation, unless that is what it forbids, as in "pip is banned"."""
    before = NEGATION.split(clause)[0]
    return "" if any(ban.is_in(terms(before)) for ban in prohibitions(clause)) else before


def _whole(ban: Prohibition) -> tuple[str, ...]:
    return ban.subject + ban.rest


def _is_just(ban: Prohibition, clause: str) -> bool:
    said = set(keywords(clause)) - _ORDERS
    return bool(said) and said == set(_whole(ban)) - _ORDERS
