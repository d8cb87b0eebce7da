"""Which of a segment's pages match: the steps that choose pages, run on bitmaps."""

from common.messages.search import AND, DATED, LINKS, NOT, OR, PHRASE, PUSH, TEXT
from slave.index.columns.postings import read_varint
from slave.index.jit import Array, Row, count_ones, i64, inlined, inner, u8, u16
from slave.index.query.lists import (
    LINK_INDEX,
    TEXT_INDEX,
    locate,
    open_list,
    open_positions,
)
from slave.index.segment import DATE, PAGE_COLUMNS


@inner
def match(part: Row, lookups: Array, steps: Array, lists: Array, stack: Array) -> int:
    """Leave the matching pages in `stack[0]`, and return how many there are."""
    words = lookups[TEXT_INDEX].words
    live, matches = i64(part.live), stack[0]
    total = 0
    for word in range(words):
        matches[word] = live[word]
        total += count_ones(live[word])
    top = 0
    for at in range(len(steps)):
        step, pages = steps[at], stack[top]
        if step.op == PUSH and top + 1 < len(stack):
            top += 1
            pages = stack[top]
            for word in range(words):
                pages[word] = 0
        elif top == 0:
            continue
        elif step.op == TEXT or step.op == LINKS:
            lookup = lookups[LINK_INDEX if step.op == LINKS else TEXT_INDEX]
            if open_list(lookup, step.key, lists[0]):
                _add_list(lists[0], pages, words)
        elif step.op == PHRASE and 0 < step.arg <= at:
            _add_phrase(lookups[TEXT_INDEX], steps[at - step.arg : at], lists, matches, pages)
        elif step.op == DATED:
            for page in range(part.count):
                date = i64(part.pages)[page * PAGE_COLUMNS + DATE]
                pages[page >> 6] |= (step.key <= date < step.weight) << (page & 63)
        elif step.op == OR and top > 1:
            top -= 1
            below = stack[top]
            for word in range(words):
                below[word] |= pages[word]
        elif step.op == AND or step.op == NOT:
            top -= 1
            below, flip, left = stack[top], -1 if step.op == NOT else 0, 0
            for word in range(words):
                below[word] &= pages[word] ^ flip
                left += count_ones(below[word])
            total = total if top else left
            if not total:
                break
    return total


@inner
def _add_list(postings: Row, pages: Array, words: int) -> None:
    if postings.bitmap:
        bitmap = i64(postings.bitmap)
        for word in range(words):
            pages[word] |= bitmap[word]
    else:
        listed = u16(postings.pages)
        for place in range(postings.count):
            pages[listed[place] >> 6] |= 1 << (listed[place] & 63)


@inner
def _add_phrase(lookup: Row, words: Array, lists: Array, allowed: Array, pages: Array) -> None:
    rarest = 0
    for word in range(len(words)):
        if not open_list(lookup, words[word].key, lists[word]):
            return
        if lists[word].count < lists[rarest].count:
            rarest = word
    listed = u16(lists[rarest].pages)
    for place in range(lists[rarest].count):
        page = listed[place] + 0
        if not allowed[page >> 6] >> (page & 63) & 1:
            continue
        for word in range(len(words)):
            lists[word].at = place if word == rarest else locate(lists[word], page)
            if lists[word].at < 0:
                break
        else:
            for word in range(len(words)):
                open_positions(lookup, lists[word], lists[word].at)
            if _in_a_row(lookup, words, lists):
                pages[page >> 6] |= 1 << (page & 63)


@inlined
def _in_a_row(lookup: Row, words: Array, lists: Array) -> bool:
    """Advance each word in turn to where the phrase would need it, until all agree."""
    data = u8(lookup.positions)
    for word in range(len(words)):
        if lists[word].at == lists[word].end:
            return False
        lists[word].position, lists[word].at = read_varint(data, lists[word].at)
    start = agreed = word = 0
    while agreed < len(words):
        cursor = lists[word]
        position, at, wanted = cursor.position, cursor.at, start + words[word].arg
        while position < wanted:
            if at == cursor.end:
                return False
            gap, at = read_varint(data, at)
            position += gap
        cursor.position, cursor.at = position, at
        agreed = agreed + 1 if position == wanted else 1
        start = position - words[word].arg
        word = word + 1 if word + 1 < len(words) else 0
    return True
