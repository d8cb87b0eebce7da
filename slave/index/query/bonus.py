"""What a page earns for how it has the query's words: as typed, side by side, in one place."""

from typing import Any

import numpy as np

from slave.index.jit import Array, Pointer, Row, count_ones, i32, i64, inlined, inner, leading_zeros
from slave.index.query.lists import locate, lowest_bit, open_list, read_positions
from slave.index.segment import LINE_BITS, LINE_SHIFT, LINKED, OUTLINE_COLUMNS, PAGE_COLUMNS

MAX_POSITIONS = 256  # Of one word on one page. Later ones earn nothing.
NEARBY_TOKENS = 8
# What the words have given a section or a line, in the slot that its number's low bits name.
# Should two that far apart share a slot, the later to be met takes it over.
TALLY_SLOTS = 1024
TALLY = np.dtype([("owner", "i4"), ("weight", "i4")])
_VISIT_SHIFT = 24
_FLAGS = (1 << LINE_BITS) - 1


@inner
def outline_of(part: Row, page: int) -> tuple[Pointer, int]:
    """Return a page's outline, flat, and its number of sections."""
    offsets = i64(part.outline_offsets)
    size = offsets[page + 1] - offsets[page]
    return i32(part.outlines + offsets[page]), size // (4 * OUTLINE_COLUMNS)


@inlined
def section_at(outline: Pointer, first: int, count: int, position: int) -> int:
    """Return the section that a position is in, knowing that it is not before `first`."""
    if first + 1 == count or outline[OUTLINE_COLUMNS * (first + 1)] > position:
        return first
    size = count - first
    while size > 1:
        half = size >> 1
        first += half if outline[OUTLINE_COLUMNS * (first + half)] <= position else 0
        size -= half
    return first


@inner
def open_bonuses(lookup: Row, steps: Array, op: int, lists: Array) -> int:
    count = 0
    for step in steps:
        if step.op == op:
            open_list(lookup, step.key, lists[count])
            lists[count].weight, lists[count].index = step.weight, step.arg
            count += 1
    return count


@inner
def bonus(
    part: Row,
    lookup: Row,
    shape: Row,
    page: int,
    lists: tuple[Array, Array],
    scratch: tuple[Array, Array, int],
) -> int:
    """`lists` are the NEAR and the HAS lists.

    `scratch` is room for two words' positions, two rows of tallies, and a number above 0 that
    no other page has used in them.
    """
    words, signs = lists
    positions, tallies, visit = scratch
    outline, sections = outline_of(part, page)
    text_start = outline[1] + 1
    total = present = titled = section = last_count = 0
    pairs = early = line = 0.0
    for index in range(len(words)):
        word, own = words[index], positions[index & 1]
        total += word.weight
        count = read_positions(lookup, word, page, own)
        if count and last_count and word.index:
            last = positions[1 - (index & 1)]
            close = _closeness(last[:last_count], own[:count], word.index, shape)
            pairs += min(word.weight, words[index - 1].weight) * close / (close + 1)
        last_count = count
        if not count:
            continue
        own = own[:count]
        present += word.weight
        before = max(own[0] - text_start, 0)
        early += word.weight * shape.early_tokens / (shape.early_tokens + before)
        best = _best_section(outline, sections, own, word.weight, shape, tallies[0], visit)
        section = max(section, best)
        first = 0
        while first < count and own[first] < text_start:
            first += 1
        titled += word.weight if first else 0
        sizes = text_start, word.weight, len(words)
        line = max(line, _best_line(part, page, own[first:], sizes, shape, tallies[1], visit))
    line = max(line, float(titled) ** 2 * _brevity(text_start - 1, len(words), shape))
    earned = shape.adjacent * pairs + shape.early * early
    if present:
        earned += shape.section * section + shape.line * line / total
        earned += shape.coverage * present * (present / total) * (present / total)
    for sign in signs:
        earned += sign.weight if locate(sign, page) >= 0 else 0
    linked = i64(part.pages)[page * PAGE_COLUMNS + LINKED] / 1000
    return int(earned * (1 - shape.contents * linked))


@inlined
def _tally(tallies: Array, visit: int, number: int, weight: int) -> int:
    tally = tallies[number & (TALLY_SLOTS - 1)]
    owner = visit << _VISIT_SHIFT | number & ((1 << _VISIT_SHIFT) - 1)
    total: int = tally.weight * (tally.owner == owner) + weight
    tally.owner, tally.weight = owner, total
    return total


@inlined
def _best_section(
    outline: Pointer,
    count: int,
    positions: Array,
    weight: int,
    shape: Row,
    tallies: Array,
    visit: int,
) -> int:
    """Credit each section that has the word, by how often and whether its heading has it."""
    best = at = section = 0
    while at < len(positions):
        position = positions[np.uint64(at)]
        section = section_at(outline, section, count, position)
        row = OUTLINE_COLUMNS * section
        end = outline[row + OUTLINE_COLUMNS] if section + 1 < count else 1 << 62
        first = at
        at += 1
        while at < len(positions) and positions[np.uint64(at)] < end:
            at += 1
        seen = np.float32(at - first) + shape.section_heading * (position < outline[row + 1])
        share = seen / (seen + shape.section_k)
        best = max(best, _tally(tallies, visit, section, int(np.float32(weight) * share)))
    return best


@inlined
def _best_line(
    part: Row,
    page: int,
    positions: Array,
    sizes: tuple[int, int, int],
    shape: Row,
    tallies: Array,
    visit: int,
) -> float:
    """Credit each line that has the word, once. Return the most that one of them is worth.

    `sizes` are the text's first position, the word's weight, and the query's number of words.
    """
    text_start, weight, query_size = sizes
    offsets = i64(part.line_offsets)
    lines, final = i64(part.lines + offsets[page]), ((offsets[page + 1] - offsets[page]) >> 3) - 1
    best, last = np.float32(0), -1
    for position in positions:
        token = position - text_start
        entry, bit = min(token >> LINE_SHIFT, final), token & LINE_BITS - 1
        line = (lines[entry] >> LINE_BITS) + count_ones(lines[entry] & ~(-2 << bit))
        worth = np.float32(_tally(tallies, visit, line, weight * (line != last))) ** 2
        last = line
        if worth > best:
            flags = lines[entry] & _FLAGS
            behind = (flags << LINE_BITS | lines[max(entry - 1, 0)] & _FLAGS) << LINE_BITS - 1 - bit
            ahead = (flags | lines[min(entry + 1, final)] << LINE_BITS) >> bit + 1
            length = leading_zeros(behind | 1 << LINE_BITS - 1) + lowest_bit(ahead | 1 << LINE_BITS)
            best = max(best, worth * _brevity(length + 1, query_size, shape))
    return best  # type: ignore[return-value]


@inlined
def _brevity(length: int, query_size: int, shape: Row) -> Any:
    return shape.line_tokens / (shape.line_tokens + np.float32(max(length - query_size, 0)))


@inlined
def _closeness(firsts: Array, seconds: Array, gap: int, shape: Row) -> float:
    """Count 1 for each second word that is in its place after a first, and less if it is near.

    The two lists are walked as in a merge, and each neighbouring pair in it counts.
    """
    close = np.float32(0)
    first = second = 0
    while first < len(firsts) and second < len(seconds):
        apart = seconds[np.uint64(second)] - gap - firsts[np.uint64(first)]
        distance = abs(apart)
        near = (distance <= NEARBY_TOKENS) & (apart != -gap)
        gain = np.float32(1) if distance == 0 else shape.nearby / np.float32(distance)
        close += gain if near else np.float32(0)
        first += apart >= 0
        second += apart <= 0
    return close  # type: ignore[return-value]
