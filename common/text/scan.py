"""Where tokens start and end, judged by the class of each character."""

import re
import unicodedata
from typing import Any, NamedTuple

# Classes of characters. Those up to MARK continue a word. 0 stands for "not looked up yet".
LETTER, DIGIT, MARK, UNSPACED = range(1, 5)
SPACE, NEWLINE, STOP, DASH, COLON, JOINER, PLUS, HASH, OTHER = range(5, 14)

# How a token follows the one before it.
APART = 0
PAIRED = 1  # Neighbours in a script that is written without spaces.
JOINED = 2  # As in `a.b`, `a::b` and `a-b`.
BROKEN = 3  # After a bracket, a bar, a colon or a free-standing dash.
NEW_LINE = 4

MAX_TOKEN_CHARS = 128  # A longer run of letters is cut into several tokens.

HAN = "\u3005-\u3007\u2e80-\u2fdf\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
KANA = "\u3040-\u30ff\u31f0-\u31ff\uff66-\uff9d"
HANGUL = "\u1100-\u115f\u3130-\u318f\uac00-\ud7a3"
_THAI_LAO_MYANMAR_KHMER = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
_UNSPACED = re.compile(f"[{HAN}{KANA}{HANGUL}{_THAI_LAO_MYANMAR_KHMER}]")
# Not marks to Unicode, yet part of the letter before: soft hyphens and joiners, the vowels and
# finals of decomposed Hangul, and half-width voicing signs.
_ATTACHED = re.compile("[\u00ad\u200c\u200d\u2060\u1160-\u11ff\uff9e\uff9f]")
_SIGNS = {"_": LETTER, "-": DASH, ":": COLON, "+": PLUS, "#": HASH, "\n": NEWLINE}
_SIGNS |= dict.fromkeys(".'’", JOINER) | dict.fromkeys("([|—–·»", STOP)


def class_of(code: int) -> int:
    char = chr(code)
    category = unicodedata.category(char)
    if category[0] == "M" or _ATTACHED.match(char):
        return MARK
    plain = unicodedata.normalize("NFKC", char)
    if category == "Nd":
        return DIGIT
    if char.isalnum() or (len(plain) == 1 and plain.isalnum()):
        return UNSPACED if _UNSPACED.match(char) else LETTER
    return _SIGNS.get(plain, SPACE if char.isspace() else OTHER)


def scan(classes: Any, starts: Any, ends: Any, ties: Any) -> int:
    """Write each token's span and its tie to the one before, and return how many there are.

    The arguments are sequences of integers, each as long as the text: lists here, and arrays
    where a slave has compiled this function.
    """
    size = len(classes)
    count = at = last_end = 0
    tie, last_unspaced = APART, False
    while at < size:
        kind = classes[at]
        if kind > UNSPACED or kind == MARK:
            if kind == SPACE and at > last_end:
                before = classes[at - 1]
                if before == COLON or (before == DASH and at > last_end + 1):
                    kind = STOP
            if kind == NEWLINE:
                tie = NEW_LINE
            elif kind == STOP:
                tie = max(tie, BROKEN)
            at += 1
            continue
        start = at
        at += 1
        gap, limit = start - last_end, min(size, start + MAX_TOKEN_CHARS)
        if kind == UNSPACED:
            while at < limit and classes[at] == MARK:
                at += 1
            if gap == 0 and last_unspaced:
                tie = PAIRED
        else:
            while at < limit and classes[at] <= MARK:
                at += 1
            sign = classes[start - 1] if gap else SPACE
            doubled = gap >= 2 and classes[start - 2] == sign
            if doubled and sign == DASH and (gap > 2 or count == 0):
                start -= 2  # --force
            elif count and not last_unspaced:
                single = gap == 1 and (sign == JOINER or sign == DASH)  # noqa: SIM109
                if single or (gap == 2 and doubled and sign == COLON):
                    tie = JOINED
            if at < size and classes[at] == HASH:
                if at - start == 1 and (at + 1 == size or classes[at + 1] != LETTER):
                    at += 1  # C#
            elif at + 1 < size and classes[at] == PLUS and classes[at + 1] == PLUS:
                at += 2  # C++
        starts[count] = start
        ends[count] = last_end = at
        ties[count] = tie
        count += 1
        tie = APART
        last_unspaced = kind == UNSPACED
    return count


class Token(NamedTuple):
    start: int
    end: int
    tie: int


class _Classes(dict[int, int]):
    def __missing__(self, code: int) -> int:
        self[code] = kind = class_of(code)
        return kind


_CLASSES = _Classes()


def tokens(text: str) -> list[Token]:
    starts, ends, ties = ([0] * len(text) for _ in range(3))
    count = scan(text.translate(_CLASSES).encode(), starts, ends, ties)
    return list(map(Token, starts[:count], ends, ties))


def is_unspaced(char: str) -> bool:
    return _CLASSES[ord(char)] == UNSPACED
