"""Index keys: 60 bits of hash above 3 bits that say what kind of thing was hashed."""

from xxhash import xxh3_64_intdigest

STEM = 0  # A word's stem, a character of an unspaced script, or a pair of such characters.
PART = 1  # The stem of a piece of an identifier.
JOIN = 2  # Two words with a joiner between them.
TITLE = 3  # A STEM or a PART, in the title.
FORM = 4  # A word unstemmed, or with its capitals. From here on, no positions.
WHOLE = 5  # All the words of a title, a heading, a defined term or a link's text, in any order.
FILTER = 6  # A site, a path, a file type or a language.
ADDRESS = 7  # A STEM or a PART, in the path of the URL.

KIND_BITS = 7
HASH_BITS = (1 << 63) - 1 - KIND_BITS


def key_of(text: str, kind: int) -> int:
    return xxh3_64_intdigest(text.encode(errors="replace")) & HASH_BITS | kind


def as_kind(key: int, kind: int) -> int:
    """Change a key's kind. Given a sum of stems and WHOLE, this makes their WHOLE key."""
    return key & HASH_BITS | kind


def pair_key(first: int, second: int, kind: int) -> int:
    return (first * 0x2545F4914F6CDD1D + second) & HASH_BITS | kind


def opener_key(stem: int) -> int:
    """Return the key of a word where it opens a line as a name does: `word (` or `word: `."""
    return (stem + KIND_BITS + 1) & HASH_BITS | WHOLE


def filter_key(name: str, value: str) -> int:
    return key_of(f"{name}:{value}", FILTER)
