"""Round one of a query, in one call."""

import numpy as np

from common.messages.search import DATED, SCORE_TEXT, SHAPE, STACK_DEPTH, STEP, WINDOW, WORD
from slave.index.columns.postings import MAX_PAGES
from slave.index.jit import Array, Row, inner, kernel, u32
from slave.index.query import bonus, rank
from slave.index.query.hit_rows import HIT, hit_rows
from slave.index.query.lists import LINK_INDEX, LIST, TEXT_INDEX, fetch_keys, lowest_bit, open_list
from slave.index.query.match import match
from slave.index.query.rank import PAGE_ID, PLACE, PLACE_SHIFT, SCORE

SCORED_AT_ONCE = 512
PHRASE_COST = 4  # Of a posting of one of its words.
PAGE_MASK = (1 << PLACE_SHIFT) - 1


@kernel
def find(
    parts: Array,
    lookups: Array,
    plan: bytes,
    constants: bytes,
    options: tuple[int, bool, bool],
    facet_counts: Array,
) -> tuple[int, Array]:
    """Return the number of matches, and the best of them as `hit_rows` writes them."""
    depth, cards, explain = options
    steps, shape = np.frombuffer(plan, STEP), np.frombuffer(constants, SHAPE)[0]
    most = 0
    for part in parts:
        most = max(most, part.count)
    lists = np.empty(len(steps) + 1, LIST)
    stack = np.empty((STACK_DEPTH, (most + 63) >> 6), np.int64)
    sums, running = np.empty(most, np.int32), np.empty(most + WINDOW, np.uint16)
    heap = np.empty((depth, 3), np.int64)
    for row in range(len(heap)):
        heap[row, SCORE] = heap[row, PAGE_ID] = -1
    scratch = running, sums, np.empty(most, np.int32), np.empty(SCORED_AT_ONCE, np.float32)
    weight = rank.rank_weight(steps)

    total = 0
    for index in range(len(parts)):
        part = parts[index]
        fetch_keys(lookups[index], steps)
        matches = match(part, lookups[index], steps, lists, stack)
        if not matches:
            continue
        if not total:
            for page in range(most):
                sums[page] = 0
        total += matches
        wanted = stack[0][: (part.count + 63) >> 6]
        if len(facet_counts):
            _count_facets(part, wanted, facet_counts[index])
        scoring = lists[: rank.open_scoring(lookups[index], steps, lists)]
        # Every page gets the least PageRank, so only what some get beyond it is in doubt.
        least = rank.rank_score(part, part.lowest, weight)
        beyond = rank.rank_score(part, part.highest, weight) - least
        bounds = depth, heap[0, SCORE] - least, beyond
        count = rank.score_matches(part, scoring, shape, (wanted, matches), bounds, scratch)
        rank.collect(part, index, weight, count, scratch, heap)

    hits = np.empty(min(total, depth), HIT)
    _drain(heap, hits)
    window = min(len(hits), WINDOW)
    room = (
        np.empty((2, bonus.MAX_POSITIONS), np.int64),
        np.zeros((2, bonus.TALLY_SLOTS if total else 0), bonus.TALLY),
        np.empty((window, len(steps)), np.int64),
        np.empty(bonus.NEARBY_TOKENS + 2, np.float32),
    )
    bonus.fill_gains(shape, room[3])
    for index in range(len(parts)):
        part, count = parts[index], 0
        for row in range(window):
            running[count] = row
            count += hits[row].part == index
        if count:
            lookup = lookups[index, TEXT_INDEX]
            bonus.add_bonuses(part, lookup, (steps, shape), hits, running[:count], lists, room)
        if explain:
            scoring = lists[: rank.open_scoring(lookups[index], steps, lists)]
            for row in range(len(hits)):
                if hits[row].part == index:
                    running[0] = page = hits[row].page
                    for postings in scoring:
                        if postings.index == LINK_INDEX:
                            rank.add_list(part, postings, shape, running[:1], sums)
                    hits[row].anchors, sums[page] = sums[page], 0
                    hits[row].pagerank = rank.rank_score(part, page, weight)
    return total, hit_rows(parts, hits, cards)


@kernel
def effort(lookups: Array, plan: bytes) -> int:
    """Estimate a query's work in one segment, in postings to score."""
    # The array must stay in use, since a row of it keeps no reference to its memory.
    steps, lists = np.frombuffer(plan, STEP), np.empty(1, LIST)
    fetch_keys(lookups, steps)
    total = 0
    for step in steps:
        if step.op == DATED:
            total += MAX_PAGES
        elif step.op in (SCORE_TEXT, WORD):
            count = open_list(lookups[TEXT_INDEX], step.key, lists[0])
            total += count * (PHRASE_COST if step.op == WORD else 1)
    return total


@inner
def _count_facets(part: Row, matches: Array, counts: Array) -> None:
    for word in range(len(matches)):
        bits = matches[word]
        while bits:
            counts[u32(part.facets)[word << 6 | lowest_bit(bits)]] += 1
            bits &= bits - 1


@inner
def _drain(heap: Array, hits: Array) -> None:
    for row in range(len(heap) - 1, -1, -1):
        if row < len(hits):
            hit = hits[row]
            hit.score, hit.part = heap[0, SCORE], heap[0, PLACE] >> PLACE_SHIFT
            hit.page = heap[0, PLACE] & PAGE_MASK
            hit.bonus = hit.anchors = hit.pagerank = 0
        rank.offer(heap[: max(row, 1)], heap[row, SCORE], heap[row, PAGE_ID], heap[row, PLACE])
