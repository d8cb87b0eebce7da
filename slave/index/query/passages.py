"""Finding pages by id, and on each the run of tokens that best answers the query."""

import numpy as np

from common.messages.search import SHOW, STEP
from slave.index.columns.layout import OUTLINE_COLUMNS
from slave.index.columns.lookup import SKIP_SHIFT
from slave.index.jit import (
    Array,
    Pointer,
    Row,
    i32,
    i64,
    inlined,
    inner,
    kernel,
    prefetch,
    u8,
    u16,
    u32,
)
from slave.index.query.lists import (
    LIST,
    TEXT_INDEX,
    last_at_most,
    open_list,
    posting_of,
    read_positions,
)
from slave.index.segment import STOP_TOKENS

MAX_POSITIONS = 1024  # Of one key on one page.
MAX_MATCHES = 4096
MAX_KEYS = 1 << 10  # A match is its token's number times this, plus its list's index.
PASSAGE_TOKENS = 24
LEAD_TOKENS = 12  # How far before and after a passage's first match its snippet may reach.
REACH_TOKENS = 84
ENOUGH_STOPS, ENOUGH_BYTES = 3, 260  # Less than that reach fills a snippet, if it has both.
HEADING_GAIN = 1.25
ADJACENT_GAIN = 0.25
REPEAT_GAIN = 0.02

# Columns of a table of passages.
(
    SEGMENT,  # -1 if the page is not here.
    CARD_START,  # Spans of the segment's cards, names, packed texts and their tables.
    CARD_END,
    NAME_START,
    NAME_END,
    TEXT_START,
    TABLE_START,
    START,  # The bytes of the page's text that a snippet is cut from.
    END,
    FOCUS,  # The passage's first token, counted from START.
) = range(10)
COLUMNS = 10
MARKED_TOKENS = LEAD_TOKENS + REACH_TOKENS + 2 * STOP_TOKENS
MARKED, MARKED_WITH_NEXT = 1, 2


@kernel
def choose_passages(
    parts: Array, lookups: Array, plan: bytes, ids: Array, passages: Array, marked: Array
) -> None:
    """Fill in a row of `passages` for each id, and of `marked` for as many as it has rows."""
    steps = np.frombuffer(plan, STEP)
    lists = np.empty(len(steps) + 1, LIST)
    positions = np.empty(MAX_POSITIONS, np.int64)
    matches, counts = np.empty(MAX_MATCHES, np.int64), np.empty(len(lists), np.int64)
    pages: Array = np.empty(len(ids), np.int64)
    for row in range(len(ids)):
        passages[row, SEGMENT] = -1
    for index in range(len(parts)):
        part, lookup = parts[index], lookups[index, TEXT_INDEX]
        for row in range(len(ids)):
            pages[row] = _live_page(part, ids[row]) if passages[row, SEGMENT] < 0 else -1
        if not len(ids) or pages.max() < 0:
            continue
        keys = _open_shown(lookup, steps, lists)
        _fetch(part, lookup, lists[:keys], pages[: len(marked)])
        for row, page in enumerate(pages):
            if page < 0:
                continue
            cards = i64(part.card_offsets)
            passages[row, SEGMENT] = index
            passages[row, CARD_START], passages[row, CARD_END] = cards[page], cards[page + 1]
            if row < len(marked):
                count = _gather(part, lookup, lists[:keys], page, positions, matches)
                focus = _best_start(part, page, lists[:keys], matches[:count], counts)
                first = _locate(part, page, focus, passages[row])
                _mark(lists, matches[:count], first, marked[row])


@inner
def _fetch(part: Row, lookup: Row, lists: Array, pages: Array) -> None:
    """Ask the memory for what these pages' passages will need, so that the waits overlap."""
    for page in pages:
        prefetch(part.outline_offsets + 8 * page)
        prefetch(part.stop_offsets + 8 * page)
        prefetch(part.name_offsets + 8 * page)
    for postings in lists:
        for page in pages:
            posting = posting_of(postings, page) if page >= 0 else -1
            if posting >= 0:
                prefetch(lookup.positions + u32(lookup.skips)[posting >> SKIP_SHIFT])
    for page in pages:
        if page >= 0:
            prefetch(part.outlines + i64(part.outline_offsets)[page])
            prefetch(part.stops + i64(part.stop_offsets)[page])


@inner
def _outline_of(part: Row, page: int) -> tuple[Pointer, int]:
    """Return a page's outline, flat, and its number of sections."""
    offsets = i64(part.outline_offsets)
    size = offsets[page + 1] - offsets[page]
    return i32(part.outlines + offsets[page]), size // (4 * OUTLINE_COLUMNS)


@inlined
def _section_at(outline: Pointer, first: int, count: int, position: int) -> int:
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
def _live_page(part: Row, page_id: int) -> int:
    ids = i64(part.sorted_ids)
    at = last_at_most(ids, part.count, page_id)
    # Dead versions of the page may lie beside the live one.
    while at >= 0 and ids[at] == page_id:
        page: int = u16(part.by_id)[at] + 0
        if i64(part.live)[page >> 6] >> (page & 63) & 1:
            return page
        at -= 1
    return -1


@inner
def _open_shown(lookup: Row, steps: Array, lists: Array) -> int:
    count = 0
    for step in steps:
        if step.op == SHOW and count < MAX_KEYS and open_list(lookup, step.key, lists[count]):
            lists[count].weight, lists[count].index = step.weight, step.arg
            count += 1
    return count


@inner
def _gather(
    part: Row, lookup: Row, lists: Array, page: int, positions: Array, matches: Array
) -> int:
    """Merge the lists' positions in the text into `matches`."""
    text_start = _outline_of(part, page)[0][1] + 1
    count = 0
    for key in range(len(lists)):
        posting = posting_of(lists[key], page)
        new = read_positions(lookup, posting, positions[: len(matches) - count])
        first = 0
        while first < new and positions[first] < text_start:
            first += 1
        old = count
        count += new - first
        for at in range(new - 1, first - 1, -1):
            match = (positions[at] - text_start) * MAX_KEYS + key
            while old and matches[old - 1] > match:
                old -= 1
                matches[old + at - first + 1] = matches[old]
            matches[old + at - first] = match
    return count


@inner
def _best_start(part: Row, page: int, lists: Array, matches: Array, counts: Array) -> int:
    """Slide a window over each section's matches, and return where the weightiest starts."""
    outline, sections = _outline_of(part, page)
    for key in range(len(lists)):
        counts[key] = 0
    best, focus, text_start = 0.0, 0, outline[1] + 1
    weight = end = section = 0
    for start in range(len(matches)):
        token, key = matches[start] // MAX_KEYS, matches[start] % MAX_KEYS
        section = _section_at(outline, section, sections, text_start + token)
        row, limit = OUTLINE_COLUMNS * section, token + PASSAGE_TOKENS
        if section + 1 < sections:
            limit = max(min(limit, outline[row + OUTLINE_COLUMNS] - text_start), token + 1)
        while end < len(matches) and matches[end] // MAX_KEYS < limit:
            entering = matches[end] % MAX_KEYS
            weight += 0 if counts[entering] else lists[entering].weight
            counts[entering] += 1
            end += 1
        score = weight * (1 + REPEAT_GAIN * min(end - start, 5))
        if end > start + 1 and matches[start + 1] // MAX_KEYS == token + lists[key].index:
            score += ADJACENT_GAIN * min(
                lists[key].weight, lists[matches[start + 1] % MAX_KEYS].weight
            )
        # A heading at the very top names the page, as the hit's title already does.
        if outline[row] > text_start and text_start + token < outline[row + 1]:
            score *= HEADING_GAIN
        if score > best:
            best, focus = score, token
        counts[key] -= 1
        weight -= 0 if counts[key] else lists[key].weight
    return focus


@inner
def _locate(part: Row, page: int, focus: int, passage: Array) -> int:
    """Find the text around a token, and its section's name. Return the first token of that text."""
    offsets = i64(part.stop_offsets)
    stops = i32(part.stops + offsets[page])
    last = (offsets[page + 1] - offsets[page]) // 4 - 1
    first = min(max(focus - LEAD_TOKENS, 0) // STOP_TOKENS, max(last - 1, 0))
    after = min(focus // STOP_TOKENS + 1, last)
    end = min(after + ENOUGH_STOPS, last)
    furthest = min((focus + REACH_TOKENS) // STOP_TOKENS + 1, last)
    while end < furthest and stops[end] - stops[after] < ENOUGH_BYTES:
        end += 1
    passage[TEXT_START] = i64(part.text_offsets)[page]
    passage[TABLE_START] = i64(part.table_offsets)[page]
    if i64(part.text_offsets)[page + 1] > passage[TEXT_START]:  # Or its record was damaged.
        passage[START], passage[END] = stops[first], stops[end]
    passage[FOCUS] = focus - first * STOP_TOKENS

    outline, sections = _outline_of(part, page)
    section = _section_at(outline, 0, sections, outline[1] + 1 + focus)
    offsets = i64(part.name_offsets)
    passage[NAME_START] = at = offsets[page] + max(outline[OUTLINE_COLUMNS * section + 2], 0)
    while at < offsets[page + 1] and u8(part.names)[at]:
        at += 1
    passage[NAME_END] = at
    return first * STOP_TOKENS


@inner
def _mark(lists: Array, matches: Array, first: int, marked: Array) -> None:
    for match in matches:
        token, width = match // MAX_KEYS - first, lists[match % MAX_KEYS].index
        if token >= len(marked):
            break
        for at in range(max(token, 0), min(token + width, len(marked))):
            marked[at] = max(marked[at], MARKED_WITH_NEXT if at + 1 < token + width else MARKED)
