"""Words in any script, with no dictionary."""

from __future__ import annotations

import re
import unicodedata
from _blake2 import blake2b  # as in `hashlib`, which would load OpenSSL as well
from functools import lru_cache

# Thai, Lao, Tibetan, Myanmar, Khmer, kana, Han and Hangul: no spaces, or endings joined to the word.
UNSPACED = (
    "\u0e01-\u0e4e\u0e81-\u0ecd\u0f40-\u0fbc\u1000-\u103f\u1780-\u17d3\u3005\u3041-\u3096\u30a1-\u30fa\u30fc"
    "\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7a3\uf900-\ufaff\U00020000-\U0003134f"
)
# `\w` leaves out the vowel signs of Hebrew, Arabic and Indic scripts, which would cut their words apart.
MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0670\u0900-\u0963\u0981-\u0df3"

_ASCII_GAPS = bytes(code if chr(code).isalnum() else 32 for code in range(256))
# Kept as text, for `re` to compile on first use: these large classes would slow every start-up.
_WORD = rf"([{UNSPACED}]+)|((?:[^\W_{UNSPACED}]|[{MARKS}])+)"
_ACCENTS = "[\u0300-\u036f]"
_LONGEST_TERM = 64


def composed(name: str) -> str:
    """macOS keeps the accents of a file's name apart from their letters, and editors do not."""
    return unicodedata.normalize("NFC", name)


def fold(text: str) -> str:
    """Remove the differences that a reader would not count: case, width and accents."""
    if text.isascii():
        return text.lower()
    bare = re.sub(_ACCENTS, "", unicodedata.normalize("NFKD", text))
    return unicodedata.normalize("NFC", bare).casefold()


def words(text: str, *, characters: bool = False) -> list[str]:
    """The folded words of a text, in order.

    A script without spaces gives its overlapping pairs of characters. With `characters` it gives the single
    ones as well, which an index needs so that a query of one character can match.
    """
    text = fold(text)
    if text.isascii():
        return text.encode().translate(_ASCII_GAPS).decode().split()  # five times as fast as a pattern
    found: list[str] = []
    for run, word in re.findall(_WORD, text):
        if len(run) < 2:
            found.append(run or word)
            continue
        found.extend(run[i : i + 2] for i in range(len(run) - 1))
        if characters:
            found.extend(run)
    return found


@lru_cache(2**15)
def stem(word: str) -> str:
    """Drop the commonest English endings, so that "deployed" finds "deploys". Other words pass through."""
    if len(word) < 4 or not (word.isascii() and word.isalpha()):
        return word
    if word.endswith(("ies", "ied")) and len(word) > 4:
        return word[:-3] + "y"
    if word.endswith("s") and not word.endswith(("ss", "us", "is")):
        word = word[:-1]
    for ending in ("ing", "ed", "e"):
        if word.endswith(ending) and len(word) - len(ending) >= 3:
            word = word.removesuffix(ending)
            break
    return word[:-1] if len(word) > 3 and word[-1] == word[-2] else word


def terms(text: str, *, characters: bool = False) -> list[str]:
    """What a word index holds for a text, or is asked for."""
    found = words(text, characters=characters)
    if max(map(len, found), default=0) > _LONGEST_TERM:
        found = [word[:_LONGEST_TERM] for word in found]
    return list(map(stem, found))


def name_words(name: str) -> list[str]:
    """The words of a name in code, such as `getOrder` or `get_order`."""
    return words(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))


def digest(*parts: object) -> str:
    """A short, stable name for some content."""
    joined = "\x1f".join(map(str, parts)).encode("utf-8", "surrogatepass")
    return blake2b(joined, digest_size=8).hexdigest()


def count_tokens(text: str) -> int:
    """An estimate of what a model's tokenizer would count."""
    return -(-len(text.encode("utf-8", "surrogatepass")) // 3)
