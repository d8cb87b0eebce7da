"""Round two of a query: each page's card, and its snippet, cut from one or two text blocks."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from common.messages.search import STEP, Describe, Description
from slave.index.analysis import Tokens, tokenise
from slave.index.columns import blocks
from slave.index.jit import Array, inner, kernel
from slave.index.query import passages
from slave.index.query.passages import LEAD_TOKENS, MARKED_TOKENS, MARKED_WITH_NEXT
from slave.index.segment import Segment

WIDTH = 200  # In Latin letters. A Chinese character is two wide.
LEAD_WIDTH = 60
_WIDE = 0x1100
_SENTENCE_ENDS = tuple(map(ord, ".!?。！？；"))
_NEWLINE, _SPACE = ord("\n"), ord(" ")


def describe(
    request: Describe, segments: Sequence[Segment], parts: Array, lookups: Array
) -> list[Description]:
    ids = request.snippets + request.cards
    table = np.zeros((len(ids), passages.COLUMNS), np.int64)
    marked = np.zeros((len(request.snippets), MARKED_TOKENS), np.uint8)
    steps = np.frombuffer(request.steps, STEP)
    passages.choose_passages(parts, lookups, steps, np.array(ids, np.int64), table, marked)

    found, excerpts = [], []
    for row, (index, page, first, last, start, end, _, name_block, name) in enumerate(
        table.tolist()
    ):
        excerpt = ""
        if index >= 0:
            segment = segments[index]
            description = Description(ids[row], str(segment.cards.row(page), "utf-8"))
            found.append((row, description))
            if row < len(marked):
                text = segment.texts.row(page)
                for block in range(first, last + 1):
                    pieces = blocks.read(text, block)
                    excerpt += pieces[0]
                    if block == name_block:
                        description.anchor, _, description.heading = pieces[name].partition("\n")
        excerpts.append(excerpt[start:end])

    if len(marked):
        text_of_all = "\n".join(excerpts)
        edges = np.array([0, *accumulate([len(excerpt) + 1 for excerpt in excerpts])])
        cuts = np.empty((len(marked), 3 + 2 * MARKED_TOKENS), np.int64)
        most = _cut(tokenise(text_of_all), edges, table, marked, cuts)
        rows = cuts[:, : 3 + 2 * most].tolist()
        for row, description in found:
            if row < len(rows):
                start, end, count, *marks = rows[row]
                description.snippet = text_of_all[start:end].replace("\n", " ")
                description.marks = list(zip(marks[: 2 * count : 2], marks[1::2], strict=False))
    return [description for _, description in found]


@kernel
def _cut(tokens: Tokens, edges: Array, table: Array, marked: Array, cuts: Array) -> int:
    """Write each snippet's start, end, number of marks and marks. Return the most marks."""
    most = last = 0
    for row in range(len(cuts)):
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
        most = max(most, count)
    return most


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
