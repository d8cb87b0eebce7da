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
_HUMP = re.compile(r"(?<=[a-z\d])(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")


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
    plain = _unaccented(token).removeprefix("--")
    words = _PIECES.findall(_HUMP.sub("_", plain))
    if words == [plain] or not (plain.isascii() or "_" in plain):
        return []
    return [fold(word) for word in words[:MAX_PARTS]]


def capitals(token: str) -> str:
    """Return a word whose capitals mean something, as those of `NULL` and `LaTeX` do, or ""."""
    rest = token[1:]
    return _unaccented(token) if rest != rest.lower() else ""


def index_keys(token: str) -> tuple[str, list[int]]:
    """Return a token's folded spelling and all its keys: the stem, then parts, then the form."""
    folded = fold(token)
    stemmed = stem(folded)
    keys = [key_of(stemmed, STEM)]
    if not (token.isalpha() and (token.islower() or token.istitle())):
        # `MySQL8_host` is also found by `mysql8`, `mysql` and `8`.
        parts = [*split(token), *_PIECES.findall(folded), *_LETTERS_OR_DIGITS.findall(folded)]
        if folded.isascii() or "_" in folded:
            stems = dict.fromkeys(map(stem, dict.fromkeys(parts[: 3 * MAX_PARTS])))
            keys += [key_of(part, PART) for part in stems if part != stemmed]
    if cased := capitals(token):
        keys.append(key_of(cased, FORM))
    if not is_unspaced(token[0]):
        keys.append(key_of(folded, FORM))
    return folded, keys
