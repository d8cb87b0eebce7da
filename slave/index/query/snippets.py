"""Round two of a query: each page's card, and its snippet, cut from one or two text blocks."""

import struct
from collections.abc import Sequence

import numpy as np

from common import blocks
from common.messages.search import Describe, Description
from slave.index.analysis import CLASSES, Tokens, learn_classes, tokens_in
from slave.index.jit import Array, inner, kernel
from slave.index.query import passages
from slave.index.query.passages import LEAD_TOKENS, MARKED_TOKENS, MARKED_WITH_NEXT
from slave.index.segment import Segment

WIDTH = 200  # In Latin letters. A Chinese character is two wide.
LEAD_WIDTH = 60
_CUT_HEAD = struct.Struct("<iii")
_CUT_COLUMNS = 3 + 2 * MARKED_TOKENS
_WIDE = 0x1100
_SENTENCE_ENDS = tuple(map(ord, ".!?。！？；"))
_NEWLINE, _SPACE = ord("\n"), ord(" ")


def describe(
    request: Describe, segments: Sequence[Segment], parts: Array, lookups: Array
) -> list[Description]:
    ids = request.snippets + request.cards
    table = np.zeros((len(ids), passages.COLUMNS), np.int64)
    marked = np.zeros((len(request.snippets), MARKED_TOKENS), np.uint8)
    page_ids = np.array(ids, np.int64)
    passages.choose_passages(parts, lookups, request.steps, page_ids, table, marked)

    excerpts: list[str] = []
    found, edges = [], [0]
    for page_id, passage in zip(ids, table.tolist(), strict=True):
        index, card, card_end, name, name_end, packed, head, start, end, _ = passage
        excerpt = ""
        if index >= 0:
            segment = segments[index]
            cards, names, tables = segment.views
            section = names[name:name_end].tobytes()
            page = Description(page_id, cards[card:card_end].tobytes(), section=section)
            found.append((len(excerpts), page))
            if start < end:
                excerpt = blocks.read(
                    tables[head:], segment.texts.fetch, packed, start, end
                ).decode()
        excerpts.append(excerpt)
        edges.append(edges[-1] + len(excerpt) + 1)

    if len(marked):
        text = "\n".join(excerpts).replace("\0", " ")
        cuts = np.empty((len(marked), _CUT_COLUMNS), np.int32)
        utf32 = text.encode("utf-32-le")
        while not _cut(utf32, CLASSES, np.array(edges), table, marked, cuts):
            learn_classes(utf32)
        text, rows = text.replace("\n", " "), cuts.tobytes()
        for row, page in found:
            if row < len(marked):
                start, end, count = _CUT_HEAD.unpack_from(rows, at := 4 * _CUT_COLUMNS * row)
                at += _CUT_HEAD.size
                page.snippet, page.marks = text[start:end], rows[at : at + 8 * count]
    return [page for _, page in found]


@kernel
def _cut(
    utf32: bytes, known: Array, edges: Array, table: Array, marked: Array, cuts: Array
) -> bool:
    """Write each snippet's start, end, number of marks and marks, unless a character is new."""
    tokens, classified = tokens_in(utf32, known)
    last = 0
    for row in range(len(cuts) if classified else 0):
        low, high = edges[row], edges[row + 1] - 1
        first = last
        while last < len(tokens.starts) and tokens.starts[last] < high:
            last += 1
        focus = first + table[row, passages.FOCUS]
        start = _opening(tokens, low, first, focus) if first <= focus < last else low
        end = _close(tokens, start, high, first, last)
        count, joining = 0, False
        out = cuts[row]
        for token in range(first, min(last, first + MARKED_TOKENS)):
            mark = marked[row, token - first]
            if joining:
                end = max(end, tokens.ends[token])  # Not in the middle of a marked word.
            if mark and start <= tokens.starts[token] < end:
                begin = tokens.starts[token] - start
                if not (count and (joining or out[2 + 2 * count] == begin)):
                    count += 1
                    out[1 + 2 * count] = begin
                out[2 + 2 * count] = min(tokens.ends[token], end) - start
            joining = mark == MARKED_WITH_NEXT and start <= tokens.starts[token] < end
        out[0], out[1], out[2] = start, end, count
    return classified


@inner
def _opening(tokens: Tokens, low: int, first: int, focus: int) -> int:
    """Go back from a token to its sentence's start, or if that is far, by a few words."""
    codes = tokens.codes
    fallback = start = tokens.starts[focus] + 0
    for token in range(focus, max(first, focus - LEAD_TOKENS) - 1, -1):
        if tokens.starts[focus] - tokens.starts[token] > LEAD_WIDTH:
            break
        start = tokens.starts[token] + 0
        gap = tokens.ends[token - 1] + 0 if token > first else low
        for at in range(start - 1, gap - 1, -1):
            ends_here = codes[at] >= _WIDE or codes[at + 1] == _SPACE
            if codes[at] == _NEWLINE or (ends_here and codes[at] in _SENTENCE_ENDS):
                opening = at + 1 + (codes[at + 1] == _SPACE)
                return opening if start - opening <= LEAD_WIDTH else start  # type: ignore[no-any-return]
        if token == first and focus - first < LEAD_TOKENS:
            return low if start - low <= LEAD_WIDTH else start
        if focus - token <= LEAD_TOKENS // 2 and (
            codes[start - 1] == _SPACE or codes[start] >= _WIDE
        ):
            fallback = start
    return fallback  # type: ignore[no-any-return]


@inner
def _close(tokens: Tokens, start: int, high: int, first: int, last: int) -> int:
    """Return where a snippet has its width, or where the token that it would cut ends."""
    end, width = start, 0
    while end < high and width < WIDTH:
        width += 2 if tokens.codes[end] >= _WIDE else 1
        end += 1
    for token in range(first, last):
        if tokens.starts[token] < end < tokens.ends[token]:
            end = tokens.ends[token] + 0
    while end > start and tokens.codes[end - 1] <= _SPACE:
        end -= 1
    return end
