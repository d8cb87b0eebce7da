"""One token's folded spelling, its stem and its parts."""

import functools
import re
import threading
import unicodedata

import opencc
import Stemmer

from common.text.keys import FORM, PART, STEM, key_of
from common.text.scan import HAN, is_unspaced

MAX_PARTS = 16
# Indexed like any word. But statistics cannot tell them from a subject: "how" is rare in a manual.
FUNCTION_WORDS = frozenset(
    """a about after all also am an and any are as at be been being but by can could did do does
    each for from had has have he her his how i if in into is it its may me more must my no not of
    on one only or other our she should so some such than that the their them then there these
    they this those to up was we were what when where which while who why will with would you
    your""".split()  # noqa: SIM905
)

_HAN = re.compile(f"[{HAN}]")
_CYRILLIC = re.compile("[а-я]+")
# Accents, Hebrew and Arabic vowel points, and what is invisible. Other marks spell the word.
_IGNORED = re.compile(
    "[\u0300-\u036f\u0591-\u05c7\u064b-\u0652\u00ad\u200c\u200d\u2060\ufe00-\ufe0f"
    "\U000e0100-\U000e01ef]"
)
_LETTERS_WITH_STROKES = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"}
)
_PIECES = re.compile(r"[^\W_]+")
_LETTERS_OR_DIGITS = re.compile(r"[^\W\d_]+|\d+")
# Before the capital in `aB`, `1Bc` and `ABcd`, but not in `URLs`.
_HUMP = re.compile(r"(?=[A-Z])(?:(?<=[a-z])|(?<=\d)(?=.[a-z])|(?<=[A-Z])(?=.[a-z]{2}))")


class _Stemmers(threading.local):
    """A stemmer keeps state while it works, so each thread has its own."""

    def __init__(self) -> None:
        self.english = Stemmer.Stemmer("english", 0).stemWord
        self.russian = Stemmer.Stemmer("russian", 0).stemWord


_stemmers = _Stemmers()


@functools.cache
def _simplifier() -> opencc.OpenCC:
    return opencc.OpenCC("t2s")


@functools.cache
def _simplified(char: str) -> str:
    # One character at a time, so that no neighbour can change how a character is indexed.
    return str(_simplifier().convert(char))


def _unaccented(text: str) -> str:
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", _IGNORED.sub("", unicodedata.normalize("NFKD", text)))


def fold(text: str) -> str:
    """Remove differences of case, width, accent, and Traditional or Simplified script."""
    if text.isascii():
        return text.lower()
    plain = _unaccented(_unaccented(text).casefold()).translate(_LETTERS_WITH_STROKES)
    return _HAN.sub(lambda found: _simplified(found[0]), plain)


def stem(folded: str) -> str:
    """Stem an English or a Russian word. Identifiers stay whole, but options lose their dashes."""
    word = folded.removeprefix("--")
    if word.isascii():
        return _stemmers.english(word) if word.isalpha() else word
    return _stemmers.russian(word) if _CYRILLIC.fullmatch(word) else word


def split(token: str) -> list[str]:
    """Return the folded words that an identifier is made of, or nothing for a plain word."""
    if token.isascii() and token.isalpha() and token[1:].islower():
        return []
    plain = _unaccented(token).removeprefix("--")
    if not (plain.isascii() or "_" in plain):
        return []
    words = _PIECES.findall(fold(_HUMP.sub("_", plain)))
    return words[:MAX_PARTS] if words and len(words[0]) < len(plain) else []


def capitals(token: str) -> str:
    """Return a word whose capitals mean something, as those of `NULL` and `LaTeX` do, or ""."""
    rest = token[1:]
    return _unaccented(token) if rest != rest.lower() else ""


def stem_key(folded: str) -> int:
    return key_of(stem(folded), STEM)


# Identifiers are many, but they are made of few words.
_piece_key = functools.lru_cache(maxsize=1 << 13)(stem_key)


def index_keys(token: str) -> tuple[str, list[int]]:
    """Return a token's folded spelling and all its keys: the stem, then parts, then forms."""
    folded = fold(token)
    own = stem_key(folded)
    if is_unspaced(token[0]):
        return folded, [own]
    keys = [own]
    cased = capitals(token)
    if cased or not (folded.isalpha() or folded.isdigit()):
        pieces = split(token)
        if not folded.isalpha() and (folded.isascii() or "_" in folded):
            # `MySQL8_host` is also found by `mysql8`, `mysql` and `8`.
            pieces += _PIECES.findall(folded) + _LETTERS_OR_DIGITS.findall(folded)
        stems = dict.fromkeys(map(_piece_key, pieces[: 3 * MAX_PARTS]))
        keys += [key | PART for key in stems if key != own]
    if cased:
        keys.append(key_of(cased, FORM))
    keys.append(key_of(folded, FORM))
    return folded, keys
