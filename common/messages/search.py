"""What the master's query side and a shard's index say to each other.

A query travels as a table of steps that carries every weight, so a shard needs no statistics
of its own. Scores are integers, whose sums do not depend on the order of adding.
"""

import struct
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from common.page import Id

UNIT = 1 << 16  # A score of 1.
MAX_WEIGHT = 1 << 30  # Steps that would take a query past this much in all do not score.
WINDOW = 20  # How many of the cluster's best pages get the bonuses that need positions.
MAX_FETCH = 8192

STEP = np.dtype([("op", "<i4"), ("arg", "<i4"), ("key", "<i8"), ("weight", "<i8")])
step = struct.Struct("<iiqq").pack

# Steps that choose pages run a stack of page sets, which starts with the set of live pages.
PUSH = 0  # Push an empty set.
TEXT = 1  # Add to the top set the pages that have `key`.
LINKS = 2  # Add those with `key` in the text of a link to them.
WORD = 3  # A word of a phrase, `arg` positions after the phrase's start.
PHRASE = 4  # Add the pages that have the `arg` WORD steps before this one.
DATED = 5  # Add the pages whose date is at least `key` and less than `weight`.
AND, OR, NOT = 6, 7, 8  # Pop the top set, and combine it with the one below.
STACK_DEPTH = 6
# Steps that score. Each gives less than its `weight`.
SCORE_TEXT = 9
SCORE_LINKS = 10
SCORE_RANK = 11
NEAR = 12  # A query word, for the window's bonuses. It belongs `arg` after the one before.
HAS = 13  # A bonus for a page in the window that has `key`.
# A step for snippets: `key` is worth `weight`, and covers `arg` tokens.
SHOW = 14

# The constants of the score; `master.search.weights` explains them.
SHAPE = np.dtype(
    [
        (name, "<f4")
        for name in (
            *("title", "heading", "term", "k1", "b", "mean_length", "link_k"),
            *("adjacent", "nearby", "section", "section_heading", "section_k"),
            *("coverage", "contents", "early", "early_tokens", "line", "line_tokens"),
        )
    ]
)

SKETCH_BYTES = 32
# A hit is a row of big-endian 64-bit words, and then perhaps its page's card: the file type, URL
# and title, parted by newlines. Scores are inverted, so that plain bytes sort best first.
(
    SCORE_WORD,  # Without the bonus.
    ID_WORD,
    FINAL_WORD,  # With the bonus, which counts only if the page is in the cluster's window.
    TIE_WORD,  # The id again.
    ANCHORS_WORD,  # The shares of the score, if an explanation was asked for.
    PAGERANK_WORD,
    CANONICAL_WORD,  # The page's own id, if it names no other.
    NAME_WORD,  # Equal for pages with the same title and first heading.
    LENGTH_WORD,  # In tokens.
    SKETCH_WORD,  # From here, 64 minimum hashes of the text, of 4 bits each.
) = range(10)
HIT_BYTES = 8 * SKETCH_WORD + SKETCH_BYTES
ID, CANONICAL, NAME = (slice(8 * at, 8 * at + 8) for at in (ID_WORD, CANONICAL_WORD, NAME_WORD))
FINAL_ORDER = slice(8 * FINAL_WORD, 8 * TIE_WORD + 8)
CARD = slice(HIT_BYTES, None)
scores = struct.Struct(">qqq").unpack_from  # Both, still inverted, with the id between them.
shares = struct.Struct(f">{8 * ANCHORS_WORD}xqq").unpack_from
text_facts = struct.Struct(f">{8 * LENGTH_WORD}xq{SKETCH_BYTES}s").unpack_from
marks_of = struct.Struct("<ii").iter_unpack


def unscored_hit(page_id: int) -> bytes:
    return struct.pack(">qqqq", ~0, page_id, ~0, page_id).ljust(HIT_BYTES, b"\0")


class Find(Struct, array_like=True, tag=0):
    """Round one: a shard's `depth` best pages. Answered with `Found`."""

    steps: bytes
    shape: Annotated[bytes, Meta(min_length=SHAPE.itemsize, max_length=SHAPE.itemsize)]
    depth: Annotated[int, Meta(ge=1, le=MAX_FETCH)]
    cards: bool = False  # Whether the hits come with their cards, which saves round two.
    explain: bool = False
    facets: bool = False


class Found(Struct, array_like=True):
    total: int
    hits: list[Annotated[bytes, Meta(min_length=HIT_BYTES)]]
    facets: dict[str, int]  # By site, file type and language, parted by newlines.


class Describe(Struct, array_like=True, tag=1):
    """Round two. Answered with a list of `Description`, without the pages that are gone."""

    steps: bytes
    snippets: list[Id]  # Pages that need a snippet.
    cards: list[Id]  # Pages that need none.


class Description(Struct, array_like=True, gc=False):
    id: int
    card: bytes
    snippet: str = ""
    marks: bytes = b""  # See `marks_of`.
    section: bytes = b""  # Its anchor and heading, parted by a newline.


class Vocabulary(Struct, array_like=True):
    """Statistics of live pages: a shard's, or added up, the cluster's."""

    pages: int
    tokens: int
    keys: bytes  # int64, ascending: the STEM and PART keys.
    key_pages: bytes  # int32: how many pages have each.
    words: str  # Folded spellings, each ended by a newline.
    word_pages: bytes  # int32
