"""What a page earns for how it has the query's words: as typed, side by side, in one place."""

import numpy as np

from slave.index.jit import Array, Pointer, Row, count_ones, i32, i64, inner
from slave.index.query.lists import locate, lowest_bit, open_list, read_positions
from slave.index.segment import LINKED, OUTLINE_COLUMNS, PAGE_COLUMNS

MAX_POSITIONS = 512  # Of one word on one page. Later ones earn nothing.
NEARBY_TOKENS = 8
# What the words have given a section or a line. It has the slot of its start, less the high
# bits. Should two that far apart share a slot, the later to be met takes it over.
TALLY_SLOTS = 2048
TALLY = np.dtype([("owner", "i8"), ("weight", "f4"), ("words", "i4")])


@inner
def outline_of(part: Row, page: int) -> tuple[Pointer, int]:
    """Return a page's outline, flat, and its number of sections."""
    offsets = i64(part.outline_offsets)
    size = offsets[page + 1] - offsets[page]
    return i32(part.outlines + offsets[page]), size // (4 * OUTLINE_COLUMNS)


@inner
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
    """Scratch has room for two words' positions, the tallies, and a number for this page."""
    words, signs = lists
    positions, tallies, visit = scratch
    outline, section_count = outline_of(part, page)
    facts = i64(part.pages + 8 * page * PAGE_COLUMNS)
    text_start = outline[1] + 1
    total = pairs = present = early = section = line = dense = 0.0
    last_count = 0
    for index in range(len(words)):
        word, own = words[index], positions[index & 1]
        total += word.weight
        count = read_positions(lookup, word, page, own)
        own = own[:count]
        if count and last_count and word.index:
            close = _closeness(positions[1 - (index & 1)][:last_count], own, word.index, shape)
            pairs += min(word.weight, words[index - 1].weight) * close / (close + 1)
        last_count = count
        if not count:
            continue
        present += word.weight
        in_title = 0
        while in_title < count and own[in_title] < text_start:
            in_title += 1
        if in_title == count:
            continue
        own = own[in_title:]
        early += word.weight * shape.early_tokens / (shape.early_tokens + own[0] - text_start)
        section = max(
            section,
            _best_section(outline, section_count, own, word.weight, shape, tallies[0], visit),
        )
        a, b = _best_line(part, page, own, text_start, word.weight, shape, tallies[1], visit)
        line = max(line, a)
        dense = max(dense, b)
    earned = 0.0
    if present:
        earned = shape.adjacent * pairs + shape.early * early + shape.section * section
        earned += shape.coverage * present * (present / total) ** 2 + shape.line * dense / total
        earned += shape.line2 * line
    for sign in signs:
        earned += sign.weight if locate(sign, page) >= 0 else 0
    return int(earned * (1 - shape.contents * facts[LINKED] / 1000))


@inner
def _tally(tallies: Array, visit: int, start: int, weight: float) -> Row:
    tally = tallies[start & (TALLY_SLOTS - 1)]
    if tally.owner != visit << 32 | start:
        tally.owner, tally.weight, tally.words = visit << 32 | start, 0, 0
    tally.weight += weight
    tally.words += 1
    return tally


@inner
def _best_section(
    outline: Pointer,
    count: int,
    positions: Array,
    weight: int,
    shape: Row,
    tallies: Array,
    visit: int,
) -> float:
    best = 0.0
    at = section = 0
    while at < len(positions):
        section = section_at(outline, section, count, positions[at])
        row = OUTLINE_COLUMNS * section
        seen = 1 + shape.section_heading * (positions[at] < outline[row + 1])
        at += 1
        while at < len(positions) and (
            section + 1 == count or positions[at] < outline[row + OUTLINE_COLUMNS]
        ):
            at += 1
            seen += 1
        best = max(
            best, _tally(tallies, visit, section, weight * seen / (seen + shape.section_k)).weight
        )
    return best


@inner
def _best_line(
    part: Row,
    page: int,
    positions: Array,
    text_start: int,
    weight: int,
    shape: Row,
    tallies: Array,
    visit: int,
) -> tuple[float, float]:
    offsets = i64(part.line_offsets)
    starts, size = i64(part.lines + offsets[page]), (offsets[page + 1] - offsets[page]) >> 3
    best = dense = 0.0
    end = 0
    for position in positions:
        token = position - text_start
        if token < end or token >> 6 >= size:
            continue
        word = token >> 6
        bits = starts[word] & ~(-2 << (token & 63))
        while word and not bits:
            word -= 1
            bits = starts[word]
        for shift in (1, 2, 4, 8, 16, 32):
            bits |= bits >> shift
        start = (word << 6) + count_ones(bits) - 1
        word = token >> 6
        bits = starts[word] & (-2 << (token & 63))
        while word + 1 < size and not bits:
            word += 1
            bits = starts[word]
        end = (word << 6) + lowest_bit(bits)
        tally = _tally(tallies, visit, start, weight)
        others = max(end - start - tally.words, 0)
        best = max(best, tally.weight)
        dense = max(dense, tally.weight**2 * shape.line_tokens / (shape.line_tokens + others))
    return best, dense


@inner
def _closeness(firsts: Array, seconds: Array, gap: int, shape: Row) -> float:
    """Count 1 for each second word that is in its place after a first, and less if it is near."""
    close = 0.0
    at = 0
    for position in seconds:
        wanted = position - gap
        while at + 1 < len(firsts) and abs(firsts[at + 1] - wanted) <= abs(firsts[at] - wanted):
            at += 1
        distance = abs(firsts[at] - wanted)
        if distance == 0:
            close += 1
        elif distance <= NEARBY_TOKENS and firsts[at] != position:
            close += shape.nearby / distance
    return close
