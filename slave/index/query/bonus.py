"""What a page earns for where its query words are: side by side, and in one section."""

from common.messages.search import NEAR
from slave.index.jit import Array, Pointer, Row, i32, i64, inner
from slave.index.postings import IN_TITLE
from slave.index.query.lists import open_list, read_positions
from slave.index.segment import LENGTH, LINKED, OUTLINE_COLUMNS, PAGE_COLUMNS

MAX_POSITIONS = 512  # Of one word on one page. Later ones earn nothing.
MAX_SECTIONS = 4096  # Later ones count as one.
NEARBY_TOKENS = 8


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
def open_words(lookup: Row, steps: Array, lists: Array) -> int:
    count = 0
    for step in steps:
        if step.op == NEAR:
            open_list(lookup, step.key, lists[count])
            lists[count].weight, lists[count].index = step.weight, step.arg
            count += 1
    return count


@inner
def bonus(
    part: Row, lookup: Row, words: Array, shape: Row, page: int, positions: Array, sections: Array
) -> int:
    """`positions` is room for two words' positions, and `sections` for the sections' scores."""
    outline, section_count = outline_of(part, page)
    section_count = min(section_count, MAX_SECTIONS)
    facts = i64(part.pages + 8 * page * PAGE_COLUMNS)
    page_end = outline[1] + 1 + facts[LENGTH]
    for section in range(section_count):
        sections[section] = 0
    pairs = best = present = total = 0.0
    last_count = 0
    for index in range(len(words)):
        word, own = words[index], positions[index & 1]
        count = read_positions(lookup, word, page, own)
        total += word.weight
        present += word.weight if count else 0
        if count and last_count and word.index:
            last = positions[1 - (index & 1)]
            close = _closeness(last[:last_count], own[:count], word.index, shape)
            pairs += min(word.weight, words[index - 1].weight) * close / (close + shape.k1)
        last_count = count
        at = section = 0
        while at < count:
            section = section_at(outline, section, section_count, own[at])
            row = OUTLINE_COLUMNS * section
            end = outline[row + OUTLINE_COLUMNS] if section + 1 < section_count else page_end
            named = int(own[at] < outline[row + 1])
            first = at
            at += 1
            while at < count and own[at] < end:
                at += 1
            length = max(end - outline[row], 0)
            weighed = (at - first - named) / (0.5 + 0.5 * length / shape.section_length)
            weighed += named * (
                shape.title if outline[row + 2] == IN_TITLE else shape.section_heading
            )
            sections[section] += word.weight * weighed / (weighed + shape.k1)
            best = max(best, sections[section])
    coverage = present * (present / total) ** 2 if present else 0.0
    earned = shape.adjacent * pairs + shape.section * best + shape.coverage * coverage
    prose = 1 - shape.contents * facts[LINKED] / 1000
    return int(earned * prose)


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
