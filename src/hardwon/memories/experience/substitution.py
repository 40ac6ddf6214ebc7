"""Find what differs between a past text and the present one, and substitute it in past actions."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from difflib import SequenceMatcher
from itertools import pairwise

from hardwon.classes import dataclass, field
from hardwon.memories.caching import remembered, remembered_if_short
from hardwon.memories.experience import intent, names
from hardwon.records import Action
from hardwon.text import actions
from hardwon.text.patterns import regex
from hardwon.text.redact import MASK
from hardwon.text.words import UNSPACED

_MOST_TOKENS = 300
_ORDER = 40  # tokens; a longer request tends to open with its scene, and not with its verb
_SEPARATORS = regex(r"[./_:@-]+"), regex(r"[./:@]+")
# A different opening word is a different request; a changed word says more than an added one.
_OPENING_WEIGHT = 4
_CHANGED_WEIGHT = 2
# fmt: off
_PREAMBLE = names.FUNCTION_WORDS | {
    "hi", "hello", "i", "d", "we", "you", "me", "can", "could", "would", "like", "want", "need", "help",
    "now",
}
# fmt: on
_REFUSAL = regex(r"(?i)^(?:please )?(?:do not|don.t|never)\b")
_QUOTED = regex(r"""(?<!\w)(["'`])([^"'`\n]{1,200})\1(?!\w)""")


class Substitution:
    """A substitution of whole names and of their parts, all made at once."""

    def __init__(self, pairs: Mapping[str, str]) -> None:
        self.pairs = dict(pairs)
        self._by_lower = {old.lower(): (old, new) for old, new in pairs.items()}
        longest_first = sorted(pairs, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(_whole, longest_first)), re.IGNORECASE) if pairs else None

    def text(self, text: str) -> str:
        """A mask is no name: two masks need not hide the same secret."""
        if not self._pattern:
            return text
        return MASK.join(self._pattern.sub(self._replace, part) for part in text.split(MASK))

    def action(self, action: Action) -> Action:
        """A program's plain name stays, even if something that was substituted had that name too."""
        if isinstance(action, str) and (verb := re.match(r"[A-Za-z]+ ", action)):
            return verb[0] + self.text(action[verb.end() :])
        return actions.rewrite(action, self.text) if self._pattern else action

    def _replace(self, match: re.Match[str]) -> str:
        found = match[0]
        old, new = self._by_lower.get(found.lower(), (found, found))
        if found == old:
            return new
        return new.upper() if found.isupper() else new.lower() if found.islower() else new


@dataclass(slots=True)
class Comparison:
    """How a past text relates to the present one. Amounts are weights of tokens, over both texts."""

    shared: float = 0.0
    substituted: float = 0.0
    unexplained: float = 0.0
    pairs: dict[str, str] = field(default_factory=dict)
    lost: list[str] = field(default_factory=list)  # past tokens with no counterpart
    gained: list[str] = field(default_factory=list)
    other_request: bool = False  # as "Stop nginx" is to "Start nginx", however much else is shared

    @property
    def explained(self) -> float:
        """1 when the texts are the same once substituted."""
        same = self.shared + self.substituted
        return same / (same + self.unexplained) if same else 0.0

    @property
    def fit(self) -> float:
        """As `explained`, but substituted words count less: with enough of them, any two texts are equal."""
        if self.other_request:
            return 0.0
        literal = self.shared / (self.shared + self.substituted) if self.shared else 0.0
        return self.explained * min(1.0, literal / 0.3) * (0.9 + 0.1 * literal)


def mentions(text: str, name: str) -> bool:
    """As a search for `_whole`, without compiling a pattern for each name."""
    name, text = name.lower(), text.lower()
    if (start := text.find(name)) < 0:
        return False
    before, after = _edge_patterns(name)
    while start >= 0 and not (before.match(text, start) and after.match(text, start + len(name))):
        start = text.find(name, start + 1)
    return start >= 0


def arguments(used: Iterable[tuple[Action, str]]) -> str:
    """Where a name can be substituted in some (action, verb)s: all but a plain verb, one action to a line."""
    lines = []
    for action, verb in used:
        text = _values(action)
        lines.append(text.replace(verb, "", 1) if verb.isalpha() and text.startswith(verb) else text)
    return "\n".join(lines)


@remembered_if_short
def _values(action: Action) -> str:
    return " ".join(value[:400] for value in actions.values(action))


def compare(past: str, present: str, used: str, *, request: bool = False) -> Comparison:
    """Align two texts. A token that differs is substituted if the past actions, `used`, mention it.

    A `request` opens with what is wanted, so its first word is seldom a thing to substitute.
    """
    result = Comparison()
    if request:
        refusals = bool(_REFUSAL.match(past)), bool(_REFUSAL.match(present))
        if refusals[0] != refusals[1] or intent.is_question(past) != intent.is_question(present):
            return result
        past, present = _pair_quotations(past, present, used, result)
    old_spans, new_spans = (names.token_spans(text[:8000])[:_MOST_TOKENS] for text in (past, present))
    old, new = [span[0] for span in old_spans], [span[0] for span in new_spans]
    first_old, first_new = _first_content(old), _first_content(new)
    if request and old and new and intent.are_synonyms(old[first_old], new[first_new]):
        new[first_new] = old[first_old]
    left_old: dict[int, int] = {}  # position of an unmatched token -> how heavily it counts
    left_new: dict[int, int] = {}

    def substitute(i: range, j: range) -> bool:
        before = past[old_spans[i[0]].start() : old_spans[i[-1]].end()]
        after = present[new_spans[j[0]].start() : new_spans[j[-1]].end()]
        if request and first_old in i and not _is_object(before, used):
            return False
        if any(" " in q[2] and after in q[2].split() for q in _QUOTED.finditer(present) if request):
            return False  # a part of a quoted name is another name
        if not can_stand_for(before, after) or not (found := substitutions(before, after, used)):
            return False
        result.pairs = found | result.pairs
        result.substituted += sum(weight(old[n]) for n in i) + sum(weight(new[n]) for n in j)
        for n in i:
            del left_old[n]
        for n in j:
            del left_new[n]
        return True

    for same, i, j in _blocks([token.lower() for token in old], [token.lower() for token in new]):
        if same:
            result.shared += 2 * sum(map(weight, old[i.start : i.stop]))
            continue
        heaviness = _CHANGED_WEIGHT if i and j else 1
        left_old |= dict.fromkeys(i, heaviness)
        left_new |= dict.fromkeys(j, heaviness)
        unspaced = bool(i) and len(old[i[0]]) == 1 and not old[i[0]].isascii()
        proper = all(new[n].istitle() for n in j)  # "San Francisco" is one name
        phrase = unspaced or (len(i) != len(j) and (len(i) > 1 or proper))
        whole = i and j and phrase and max(len(i), len(j)) <= 8
        if not (whole and substitute(i, j)):
            for a, b in _counterparts(old, i, new, j):
                substitute(range(a, a + 1), range(b, b + 1))

    # A reworded text moves its names about. Those that look alike still correspond.
    old_words, new_words = {token.lower() for token in old}, {token.lower() for token in new}
    forms = {b: names.form(new[b]) for b in left_new if new[b].lower() not in old_words}
    for a in [a for a in left_old if names.is_identifier(old[a]) and old[a].lower() not in new_words]:
        look = names.form(old[a])
        b = next((b for b, form in forms.items() if form == look and b in left_new), -1)
        if b >= 0 and old[a] not in result.pairs:
            substitute(range(a, a + 1), range(b, b + 1))

    sides = (
        (old, left_old, new_words, first_old, result.lost),
        (new, left_new, old_words, first_new, result.gained),
    )
    for tokens, left, elsewhere, first, missing in sides:
        for n, heaviness in left.items():
            if tokens[n].lower() in elsewhere:  # it only moved
                result.shared += weight(tokens[n]) / 2
                result.unexplained += weight(tokens[n]) / 2
            else:
                opening = request and n == first
                result.unexplained += weight(tokens[n]) * (_OPENING_WEIGHT if opening else heaviness)
                missing.append(tokens[n])
    if request and result.lost and result.gained and max(len(old), len(new)) <= _ORDER:
        other_verb = old[first_old] in result.lost and new[first_new] in result.gained
        result.other_request = other_verb or intent.are_opposed(result.lost, result.gained)
    return result


def _pair_quotations(past: str, present: str, used: str, result: Comparison) -> tuple[str, str]:
    """Substitute quoted phrases as wholes, whatever words they share, and take them out of both texts."""
    old, new = list(_QUOTED.finditer(past)), list(_QUOTED.finditer(present))
    for a, b in zip(old, new, strict=True) if len(old) == len(new) else ():
        if a[2] != b[2] and " " in a[2] + b[2] and mentions(used, a[2]):
            result.pairs[a[2]] = b[2]
            result.substituted += 2 * weight(a[2])
            past, present = past.replace(a[0], ""), present.replace(b[0], "")
    return past, present


def _blocks(old: list[str], new: list[str]) -> Iterator[tuple[bool, range, range]]:
    in_place = [a == b for a, b in zip(old, new, strict=False)]
    aligned = len(old) == len(new) and all(len(token) > 1 or token.isascii() for token in old)
    if not aligned or any(word in new for word, same in zip(old, in_place, strict=True) if not same):
        # A name that has changed sides, "from Paris" to "to Paris", is no anchor between the texts.
        before, after = ({b: a for a, b in pairwise(side) if a in ("from", "to")} for side in (old, new))
        moved = {w for w, side in before.items() if after.get(w, side) != side} - names.FUNCTION_WORDS
        matcher = SequenceMatcher(None, [None if w in moved else w for w in old], new, autojunk=False)
        if not aligned or sum(in_place) < sum(block.size for block in matcher.get_matching_blocks()):
            yield from (
                (tag == "equal", range(a, b), range(c, d)) for tag, a, b, c, d in matcher.get_opcodes()
            )
            return
    # The same sentence with other names in it, perhaps the same names in another order.
    for n, same in enumerate(in_place):
        yield same, range(n, n + 1), range(n, n + 1)


def _counterparts(old: list[str], i: range, new: list[str], j: range) -> Iterable[tuple[int, int]]:
    left = [a for a in i if old[a].lower() not in names.FUNCTION_WORDS or old[a] == "A"]
    right = [b for b in j if new[b].lower() not in names.FUNCTION_WORDS or new[b] == "A"]
    if len(left) == len(right):
        # In a long stretch of other words, only names that look alike are likely to correspond.
        pairs = list(zip(left, right, strict=True))
        return [
            (a, b) for a, b in pairs if len(left) <= 3 or names.form(old[a]) == names.form(new[b]) != "word"
        ]
    if min(len(left), len(right)) == 1 and max(len(left), len(right)) == 2:
        # One side adds a word, as in "billing" against "the search service".
        pairs = [(a, b) for a in left for b in right]
        return [max(pairs, key=lambda pair: names.form(old[pair[0]]) == names.form(new[pair[1]]))]
    return ()


@remembered(2**10)
def can_stand_for(old: str, new: str) -> bool:
    """A number stands for a number, an option for no name, and a phrase only for a phrase of plain words."""
    if " " in old or " " in new:
        return all(word.isalpha() and word not in names.FUNCTION_WORDS for word in f"{old} {new}".split())
    numbers = names.form(old) == "number", names.form(new) == "number"
    paths = "/" in old, "/" in new
    plain = not (old.startswith("-") or new.startswith("-"))
    return plain and numbers[0] == numbers[1] and (paths[0] == paths[1] or names.form(old) == names.form(new))


def substitutions(old: str, new: str, used: str) -> dict[str, str]:
    """The substitutions that the actions need, among the name and its parts ("q1" of "out/q1.csv")."""
    candidates = {old: new}
    if old.isalnum() and new.isalnum():  # it has no parts
        return candidates if mentions(used, old) else {}
    for separator in _SEPARATORS:
        before, after = separator.split(old), separator.split(new)
        if len(before) == len(after):
            candidates |= {a: b for a, b in zip(before, after, strict=True) if a != b and len(a) > 1 and b}
    old_folder, new_folder = old.rpartition("/")[0], new.rpartition("/")[0]
    old_file, new_file = old.rpartition("/")[2], new.rpartition("/")[2]
    stems = old_file.partition(".")[0], new_file.partition(".")[0]
    for a, b in ((old_folder, new_folder), (old_file, new_file), stems):
        if a != b and len(a) > 1 and b:
            candidates.setdefault(a, b)
    return {a: b for a, b in candidates.items() if mentions(used, a)}


def _whole(name: str) -> str:
    return re.escape(name).join(_edges(name))


@remembered(2**10)
def _edge_patterns(name: str) -> tuple[re.Pattern[str], ...]:
    return tuple(map(re.compile, _edges(name)))


def _edges(name: str) -> tuple[str, str]:
    """Patterns that keep a name from matching inside a longer word, and a short one in an option."""
    if not name.isascii() and re.search(f"[{UNSPACED}]", name):
        return "", ""
    if name.isdigit():
        return r"(?<![^\W_])(?<!\d\.)", r"(?![^\W_]|\.\d)"
    if len(name) < 3 and name.isalpha():
        return r"(?<![^\W_])(?<!\s-)(?<!\.)", r"(?![^\W_])"
    version = r"|\.\d" if name[-1:].isdigit() else ""  # python3 is no part of python3.13
    return r"(?<![^\W_])", rf"(?![^\W_]{version})"


def _is_object(word: str, used: str) -> bool:
    ends_an_action = any(line.rstrip().lower().endswith(f" {word.lower()}") for line in used.splitlines())
    # In these scripts the verb may come last.
    unspaced = not word.isascii() and len(word) > 1 and re.match(f"[{UNSPACED}]", word)
    return bool(unspaced) or names.is_identifier(word) or (ends_an_action and word.islower())


@remembered_if_short
def opening_word(request: str) -> str:
    """What is wanted, past any greeting."""
    tokens = [token.lower() for token in names.tokens(request[:200])]
    return tokens[_first_content(tokens)] if tokens else ""


def _first_content(tokens: list[str]) -> int:
    return next((n for n, token in enumerate(tokens) if token.lower() not in _PREAMBLE), 0)


@remembered(2**12)
def weight(token: str) -> int:
    """Longer words tend to be rarer, which is all that a store of two episodes can know of rarity."""
    return 2 if token.lower() in names.FUNCTION_WORDS else min(6, max(3, len(token)))
