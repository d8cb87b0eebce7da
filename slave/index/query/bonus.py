"""What a page earns for how it has the query's words: as typed, side by side, in one place."""

from typing import Any

import numpy as np

from common.messages.search import HAS, NEAR
from slave.index.columns import layout
from slave.index.columns.layout import COUNT_BITS, HEADINGS, LINE_STARTS, ROW_SHIFT, ROW_TOKENS
from slave.index.columns.lookup import SKIP_SHIFT
from slave.index.jit import (
    Array,
    Row,
    choose,
    count_ones,
    i32,
    i64,
    inlined,
    inner,
    leading_zeros,
    prefetch,
    u32,
)
from slave.index.query.lists import locate, lowest_bit, open_list, posting_of, read_positions
from slave.index.segment import LINKED, PAGE_COLUMNS

MAX_POSITIONS = 256  # Of one word on one page. Later ones earn nothing.
NEARBY_TOKENS = 8
# What the words have given a section or a line, in the slot that its number's low bits name.
# Should two that far apart share a slot, the later to be met takes it over.
TALLY_SLOTS = 1024
TALLY = np.dtype([("owner", "i4"), ("weight", "i4")])
# Two words' positions, two rows of tallies, each hit's posting of each word, and `gains`.
Scratch = tuple[Array, Array, Array, Array]
_COUNT_MASK = (1 << COUNT_BITS) - 1


@inner
def fill_gains(shape: Row, gains: Array) -> None:
    """Give what a word counts at each distance from its place. The last is for any further."""
    gains[0], gains[-1] = 1, 0
    for distance in range(1, NEARBY_TOKENS + 1):
        gains[distance] = shape.nearby / np.float32(distance)


@inner
def add_bonuses(
    part: Row,
    lookup: Row,
    plan: tuple[Array, Row],
    hits: Array,
    own: Array,
    lists: Array,
    scratch: Scratch,
) -> None:
    """Give their bonuses to the hits in the rows `own`, which are those of this segment.

    Nearly all that this reads is out of the processor's caches. So each stage is done for all
    the hits before the next, and asks for what that will read.
    """
    steps, shape = plan
    postings = scratch[2]
    for row in own:
        prefetch(part.heads + 4 * layout.HEAD_COLUMNS * hits[row].page)
        prefetch(part.pages + 8 * PAGE_COLUMNS * hits[row].page)
        prefetch(part.pages + 8 * (PAGE_COLUMNS * hits[row].page + PAGE_COLUMNS - 1))
        prefetch(part.card_offsets + 8 * hits[row].page)
    count = 0
    for step in steps:
        if step.op == NEAR:
            word = lists[count]
            open_list(lookup, step.key, word)
            word.weight, word.index = step.weight, step.arg
            for row in own:
                postings[row, count] = posting = posting_of(word, hits[row].page)
                prefetch(lookup.skips + 4 * (posting >> SKIP_SHIFT))
            count += 1
    for row in own:
        prefetch(part.rows + 4 * layout.COLUMNS * _head(part, hits[row].page, layout.FIRST_ROW))
        prefetch(part.cards + i64(part.card_offsets)[hits[row].page])
        for posting in postings[row, :count]:
            if posting >= 0:
                prefetch(lookup.positions + u32(lookup.skips)[posting >> SKIP_SHIFT])
    for step in steps:
        if step.op == HAS and open_list(lookup, step.key, lists[count]):
            for row in own:
                hits[row].bonus += step.weight * (locate(lists[count], hits[row].page) >= 0)
    for row in own:
        hit = hits[row]
        earned = hit.bonus + _by_places(
            part, lookup, shape, (hit.page, row), lists[:count], scratch
        )
        linked = i64(part.pages)[hit.page * PAGE_COLUMNS + LINKED] / 1000
        hit.bonus = int(earned * max(1 - shape.contents * linked, 0))


@inlined
def _head(part: Row, page: int, column: int) -> int:
    return i32(part.heads)[layout.HEAD_COLUMNS * page + column] + 0  # type: ignore[no-any-return]


@inner
def _by_places(
    part: Row, lookup: Row, shape: Row, hit: tuple[int, int], words: Array, scratch: Scratch
) -> float:
    page, row = hit
    positions, tallies, postings, gains = scratch
    text_start = _head(part, page, layout.TEXT_START)
    total = present = titled = section = last_count = 0
    pairs = early = 0.0
    line = np.float32(0)
    for index in range(len(words)):
        word, own = words[index], positions[index & 1]
        total += word.weight
        count = read_positions(lookup, postings[row, index], own)
        if count and last_count and word.index:
            last = positions[1 - (index & 1)]
            close = _closeness(last[:last_count], own[:count], word.index, gains)
            pairs += min(word.weight, words[index - 1].weight) * close / (close + 1)
        last_count = count
        if not count:
            continue
        own = own[:count]
        present += word.weight
        before = max(own[0] - text_start, 0)
        early += word.weight * shape.early_tokens / (shape.early_tokens + before)
        titled += word.weight if own[0] < text_start else 0
        sizes = word.weight, len(words), (row + 1) << COUNT_BITS
        section, line = _credit(part, page, own, sizes, shape, tallies, (section, line))
    best_line = max(line, float(titled) ** 2 * _brevity(text_start - 1, len(words), shape))
    earned: float = shape.adjacent * pairs + shape.early * early
    if present:
        earned += shape.section * section + shape.line * best_line / total
        earned += shape.coverage * present * (present / total) * (present / total)
    return earned


@inlined
def _credit(
    part: Row,
    page: int,
    positions: Array,
    sizes: tuple[int, int, int],
    shape: Row,
    tallies: Array,
    best: tuple[int, Any],
) -> tuple[int, Any]:
    """Credit a word to its sections, by how often and whether in a heading, and once to its lines.

    `sizes` are the word's weight, the query's number of words, and the page's mark in the
    tallies. `best` and the result are the most that a section, and a line, is worth so far.
    """
    weight, query_size, visit = sizes
    best_section, best_line = best
    sections, lines = tallies[0], tallies[1]
    text_start, first = _head(part, page, layout.TEXT_START), _head(part, page, layout.FIRST_ROW)
    final = _head(part, page, layout.LAST_ROW) - first
    rows = part.rows + 4 * layout.COLUMNS * first
    for position in positions:
        prefetch(rows + 4 * layout.COLUMNS * (position - text_start >> ROW_SHIFT))
    at = 0
    while at < len(positions) and positions[np.uint64(at)] < text_start:
        at += 1
    last_section = last_line = -1
    seen, others = np.float32(at) + shape.section_heading, 0
    if at:  # The title is the heading of section 0.
        last_section, others = 0, _tally(sections, visit)
        total = others + int(np.float32(weight) * (seen / (seen + shape.section_k)))
        best_section = max(best_section, _set_tally(sections, visit, total))
    # Without branches, since no processor could foretell where a section or a line ends.
    for position in positions[at:]:
        token = position - text_start
        number, bit = min(token >> ROW_SHIFT, final), token & ROW_TOKENS - 1
        flags, before = _cell(rows, number, LINE_STARTS), _cell(rows, number, layout.BEFORE)
        so_far = ~(-2 << bit)

        started = _cell(rows, number, layout.SECTION_STARTS) & so_far
        section = (before >> COUNT_BITS) + count_ones(started)
        owner, goes_on = visit | section & _COUNT_MASK, section == last_section
        opening = shape.section_heading * np.float32(_cell(rows, number, HEADINGS) >> bit & 1)
        seen = choose(goes_on, seen, opening) + np.float32(1)
        others = choose(goes_on, others, _tally(sections, owner))
        total = others + int(np.float32(weight) * (seen / (seen + shape.section_k)))
        best_section = max(best_section, _set_tally(sections, owner, total))
        last_section = section

        line = before + count_ones(flags & so_far) & _COUNT_MASK
        total = _tally(lines, visit | line) + weight * (line != last_line)
        worth = np.float32(_set_tally(lines, visit | line, total)) ** 2
        last_line = line
        if worth > best_line:
            earlier = _cell(rows, max(number - 1, 0), LINE_STARTS)
            later = _cell(rows, min(number + 1, final), LINE_STARTS)
            behind = (flags << ROW_TOKENS | earlier) << ROW_TOKENS - 1 - bit | 1 << ROW_TOKENS - 1
            ahead = (flags | later << ROW_TOKENS) >> bit + 1 | 1 << ROW_TOKENS
            length = leading_zeros(behind) + lowest_bit(ahead) + 1
            best_line = max(best_line, worth * _brevity(length, query_size, shape))
    return best_section, best_line


@inlined
def _cell(rows: int, row: int, column: int) -> int:
    return np.int64(u32(rows)[layout.COLUMNS * row + column])  # type: ignore[return-value]


@inlined
def _tally(tallies: Array, owner: int) -> int:
    tally = tallies[np.uint64(owner & TALLY_SLOTS - 1)]
    return tally.weight * (tally.owner == owner)  # type: ignore[no-any-return]


@inlined
def _set_tally(tallies: Array, owner: int, weight: int) -> int:
    tally = tallies[np.uint64(owner & TALLY_SLOTS - 1)]
    tally.owner, tally.weight = owner, weight
    return weight


@inlined
def _brevity(length: int, query_size: int, shape: Row) -> Any:
    return shape.line_tokens / (shape.line_tokens + np.float32(max(length - query_size, 0)))


@inner
def _closeness(firsts: Array, seconds: Array, gap: int, gains: Array) -> float:
    """Count 1 for each second word that is in its place after a first, and less if it is near.

    The two lists are walked as in a merge, and each neighbouring pair in it counts.
    """
    close = np.float32(0)
    first = second = 0
    while first < len(firsts) and second < len(seconds):
        apart = seconds[np.uint64(second)] - gap - firsts[np.uint64(first)]
        distance = choose(apart == -gap, NEARBY_TOKENS + 1, min(abs(apart), NEARBY_TOKENS + 1))
        close += gains[np.uint64(distance)]
        first += apart >= 0
        second += apart <= 0
    return close  # type: ignore[return-value]
