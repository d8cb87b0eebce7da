"""Which of a segment's pages match: the steps that choose pages, run on bitmaps."""

import numpy as np

from common.messages.search import AND, DATED, LINKS, NOT, OR, PHRASE, PUSH, TEXT
from slave.index.columns.postings import add_gap_byte
from slave.index.jit import Array, Row, choose, count_ones, i64, inlined, inner, u8, u16
from slave.index.query.lists import (
    LINK_INDEX,
    TEXT_INDEX,
    locate,
    open_list,
    span_of_positions,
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
    lists, rarest = lists[: len(words)], 0
    for word in range(len(words)):
        if not open_list(lookup, words[word].key, lists[word]):
            return
        lists[word].index = words[word].arg
        if lists[word].count < lists[rarest].count:
            rarest = word
    listed, lead = u16(lists[rarest].pages), lists[rarest].first
    for place in range(lists[rarest].count):
        page = listed[place] + 0
        if not allowed[np.uint64(page >> 6)] >> (page & 63) & 1:
            continue
        for cursor in lists:
            cursor.at = place if cursor.first == lead else locate(cursor, page)
            if cursor.at < 0:
                break
        else:
            for cursor in lists:
                cursor.at, cursor.end = span_of_positions(lookup, cursor.first + cursor.at)
                cursor.position = -1
            found = _in_a_row(lookup.positions, lists, rarest)
            pages[np.uint64(page >> 6)] |= found << (page & 63)


@inlined
def _in_a_row(data: int, cursors: Array, word: int) -> bool:
    """Advance each word in turn to where the phrase would need it, until all agree."""
    start = agreed = 0
    while agreed < len(cursors):
        cursor = cursors[np.uint64(word)]
        wanted, at, end = start + cursor.index, cursor.at, cursor.end
        # `reached` stays low within a gap, and before the first: one test serves for all three.
        reached, position, shift = cursor.position, max(cursor.position, 0), 0
        while reached < wanted:
            if at == end:
                return False
            position, shift = add_gap_byte(position, shift, u8(data)[at])
            reached = position - (shift << 40)
            at += 1
        cursor.position, cursor.at = position, at
        agreed = choose(position == wanted, agreed + 1, 1)
        start = position - cursor.index
        word = word + 1 if word + 1 < len(cursors) else 0
    return True
